//! Finds the modules that a host loads by itself: in its folders, in its settings, and in npm packages.

use super::source::{files_of_a_module, line_at};
use crate::config::adapter::files_matching;
use crate::config::document::shown;
use crate::config::load::Loader;
use crate::config::plugin::Plugin;
use crate::rules::{Condition, Rule};
use hostcontract_base::FileError;
use hostcontract_base::json::strings_in;
use hostcontract_base::text_file::read_text;
use hostcontract_report::{Code, Finding, Severity};
use hostcontract_sandbox::files::tidy;
use hostcontract_tables::{Contract, Effect, FunctionPackage, FunctionSettings};
use regex::regex;
use serde_json::Value;
use std::path::{Path, PathBuf};

const MANIFEST: &str = "package.json";

/// What a file of settings holds. Hosts that run functions allow comments in it.
pub fn settings_in(path: &Path) -> Result<Value, FileError> {
    let parsed = jsonc_parser::parse_to_serde_value(&read_text(path)?, &Default::default());
    parsed.map_err(|cause| FileError::new(path, format!("the file is not valid JSON: {cause}"), "correct the JSON"))
}

fn is_a_module(path: &Path) -> bool {
    path.is_file() && regex!(r"\.[cm]?[jt]sx?$").is_match(&path.to_string_lossy())
}

fn matching(folder: &Path, patterns: &[String]) -> Vec<PathBuf> {
    patterns.iter().flat_map(|pattern| files_matching(folder, pattern)).filter(|path| path.is_file()).collect()
}

/// The modules of the folder at `path`, which has no manifest that names any.
fn modules_in_a_folder(path: &Path) -> Vec<PathBuf> {
    let patterns = [["index.ts", "index.js"].map(str::to_owned), ["*.[jt]s", "*/index.[jt]s"].map(str::to_owned)];
    let [index, others] = patterns.map(|patterns| matching(path, &patterns));
    if index.is_empty() { others } else { index[..1].to_vec() }
}

/// The modules that the package in `folder` names, whether or not they have been built.
fn modules_of_a_package(package: &FunctionPackage, folder: &Path) -> Vec<PathBuf> {
    let manifest = settings_in(&folder.join(MANIFEST)).unwrap_or_default();
    let is_a_name = |value: &&Value| value.is_string() || value.is_array();
    let Some(named) = package.keys.iter().filter_map(|key| manifest.pointer(key)).find(is_a_name) else {
        let mut usual = package.usual_files.iter().map(|pattern| matching(folder, std::slice::from_ref(pattern)));
        return usual.find(|files| !files.is_empty()).unwrap_or_default();
    };
    let names = strings_in(named);
    let paths = |name: &str| match name.contains('*') {
        true => files_matching(folder, name.trim_start_matches("./")),
        false => vec![tidy(&folder.join(name))],
    };
    let left_out = Vec::from_iter(names.iter().filter_map(|name| name.strip_prefix(['!', '-'])).flat_map(paths));
    let listed = names.iter().filter(|name| !name.starts_with(['!', '-'])).flat_map(|name| paths(name));
    let modules = listed.flat_map(|path| if path.is_dir() { modules_in_a_folder(&path) } else { vec![path] });
    modules.filter(|path| !left_out.contains(path) && (is_a_module(path) || !path.exists())).collect()
}

/// Whether `folder` is an npm package that brings functions for this host.
pub(crate) fn is_its_package(contract: &Contract<'_>, folder: &Path) -> bool {
    let Some(package) = contract.fact(|facts| &facts.function_package) else { return false };
    let Ok(manifest) = settings_in(&folder.join(MANIFEST)) else { return false };
    let words = strings_in(&manifest["keywords"]).into_iter().chain(manifest["name"].as_str());
    let words = Vec::from_iter(words.flat_map(|word| word.split(['/', '@', ' ']).chain(word.split(['-', '/', '@']))));
    let has_a_function = |module: &PathBuf| {
        // What is not built yet is judged by its sources.
        let sources = ["src/index.ts", "src/plugin.ts", "index.ts"].map(str::to_owned);
        let sources = if module.exists() { vec![module.clone()] } else { matching(folder, &sources) };
        sources.iter().map(|source| files_of_a_module(source)).any(|files| {
            let mut imports = files.iter().flat_map(|(_, text)| regex!(r#"["']@[\w-]+/plugin\b"#).find_iter(text));
            super::registers_a_known_event(contract, &files)
                || imports.any(|name| package.own_words.iter().any(|word| name.as_str().contains(word)))
        })
    };
    package.own_keys.iter().any(|key| manifest.pointer(key).is_some())
        || package.own_words.iter().any(|own| words.contains(&own.as_str()))
            && modules_of_a_package(package, folder).iter().any(has_a_function)
}

/// The files in `folder` by which the host takes it for a project: its modules, and its settings.
pub(crate) fn project_files_in(contract: &Contract<'_>, folder: &Path) -> Vec<PathBuf> {
    let settings = contract.fact(|facts| &facts.function_settings).map(|settings| &settings.files);
    let patterns = [contract.fact(|facts| &facts.function_files), settings];
    patterns.into_iter().flatten().flat_map(|patterns| matching(folder, patterns)).collect()
}

fn rules_in(value: &Value, name: &str, file: &Path, rules: &mut Vec<Rule>) {
    let mut add = |effect| {
        let text = format!("{name}: {value}");
        rules.push(Rule { condition: Condition::Unreadable, effect, text, file: shown(file) });
    };
    match value {
        _ if *value == "deny" || value["effect"] == "deny" => add(Effect::Blocked),
        _ if *value == "ask" || value["effect"] == "ask" => add(Effect::Asks),
        Value::Object(members) => {
            members.iter().for_each(|(key, member)| rules_in(member, &format!("{name}.{key}"), file, rules))
        }
        Value::Array(items) => items.iter().for_each(|item| rules_in(item, name, file, rules)),
        _ => {}
    }
}

impl Loader<'_> {
    fn missing_module(&mut self, module: &Path, named_in: &Path, is_built: bool) {
        let (severity, help) = match is_built {
            true => (Severity::Warning, "build the package first, or pass the command that builds it with --install"),
            false => (Severity::Error, "write the module's path relative to the folder of this file"),
        };
        let message = format!("the module {} does not exist", shown(module).display());
        let finding = Finding::new(Code::CannotStart, severity, &shown(named_in), message);
        self.loaded.findings.push(finding.so("none of its functions run").help(help));
    }

    fn modules_at(&mut self, path: &Path, named_in: &Path, plugin: Option<&Plugin>) {
        let path = &self.installed.as_ref().map_or(path.to_owned(), |installed| installed.in_the_copy(path));
        let package = self.contract.fact(|facts| &facts.function_package).filter(|_| path.is_dir());
        let mut modules = package.map_or(vec![path.to_owned()], |package| modules_of_a_package(package, path));
        if modules.is_empty() && plugin.is_none() {
            modules = modules_in_a_folder(path);
        }
        for module in modules {
            match module.is_file() {
                true => self.module(&module, plugin),
                false => self.missing_module(&module, named_in, package.is_some()),
            }
        }
    }

    pub(in crate::config) fn package(&mut self, plugin: &Plugin) {
        self.modules_at(&plugin.folder, &plugin.folder.join(MANIFEST), Some(plugin));
    }

    fn settings_of_functions(&mut self, settings: &FunctionSettings, file: &Path) -> Result<(), FileError> {
        let root = match settings_in(file) {
            Ok(root) => root,
            Err(error) => {
                let finding = Finding::new(Code::ConfigMistake, Severity::Error, &shown(file), &error.message);
                self.loaded.findings.push(finding.so("the host cannot read these settings").help(error.help));
                return Ok(());
            }
        };
        let at = |key: &String| hostcontract_base::json::at_keys(&root, key);
        self.loaded.files.push(shown(file));
        for key in &settings.rules {
            rules_in(at(key).unwrap_or(&Value::Null), key, file, &mut self.loaded.rules);
        }
        for entry in settings.lists.iter().filter_map(at).filter_map(Value::as_array).flatten() {
            // An entry may have options beside its name.
            let names = [entry, &entry[0], &entry["source"], &entry["package"]];
            let Some(name) =
                names.into_iter().find_map(Value::as_str).filter(|name| !name.starts_with(['!', '-', '~']))
            else {
                continue;
            };
            let path = name.trim_start_matches('+').trim_start_matches("file://");
            let is_fetched = match &settings.fetched[..] {
                [] => !path.starts_with(['.', '/']),
                starts => starts.iter().any(|start| name.starts_with(start)),
            };
            if is_fetched {
                let text = read_text(file)?;
                self.fetched_package(name, (shown(file), line_at(&text, text.find(name).unwrap_or(0))));
            } else if path.contains('*') {
                for path in files_matching(&file.with_file_name(""), path.trim_start_matches("./")) {
                    self.modules_at(&path, file, None);
                }
            } else if !path.starts_with("builtin:") {
                self.modules_at(&tidy(&file.with_file_name("").join(path)), file, None);
            }
        }
        Ok(())
    }

    /// Loads the one module or file of settings at `path`.
    pub(in crate::config) fn file_of_functions(&mut self, path: &Path) -> Result<(), FileError> {
        match self.contract.fact(|facts| &facts.function_settings).filter(|_| !is_a_module(path)) {
            Some(settings) => self.settings_of_functions(settings, path),
            None => {
                self.module(path, None);
                Ok(())
            }
        }
    }

    /// Loads what the host finds in the folder of a project, or with `is_the_users` in that of the user's settings.
    pub(in crate::config) fn functions_in(&mut self, folder: &Path, is_the_users: bool) -> Result<(), FileError> {
        let contract = self.contract;
        if let Some(settings) = contract.fact(|facts| &facts.function_settings) {
            let files = matching(folder, if is_the_users { &settings.user_files } else { &settings.files });
            files.iter().try_for_each(|file| self.settings_of_functions(settings, file))?;
        }
        let patterns = match is_the_users {
            true => contract.fact(|facts| &facts.function_user_files),
            false => contract.fact(|facts| &facts.function_files),
        };
        for file in matching(folder, patterns.map_or(&[], Vec::as_slice)) {
            match file.ends_with(MANIFEST) {
                true => self.modules_at(&file.with_file_name(""), &file, None),
                false => self.module(&file, None),
            }
        }
        Ok(())
    }
}
