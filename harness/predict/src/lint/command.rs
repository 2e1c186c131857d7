//! Reads a handler's command line for what keeps it from starting.

use crate::config::{Adapter, Document, Handler, Plugin, Scope, files_matching, shown};
use crate::rules::Script;
use crate::windows::command_key;
use hostcontract_base::text::{clip, shell_word};
use hostcontract_report::Code;
use hostcontract_report::{Finding, Fix, Severity};
use hostcontract_tables::Meaning;
use hostcontract_tables::choices::ExecuteBit;
use hostcontract_tables::choices::HandlerRole;
use hostcontract_tables::choices::HookFolder;
use hostcontract_tables::choices::PluginHookFolder;
use hostcontract_tables::{Contract, Table, Tables, Target};
use std::path::{Path, PathBuf};

const INTERPRETERS: [&str; 15] =
    ["sh", "bash", "zsh", "dash", "node", "bun", "deno", "tsx", "python", "python3", "py", "uv", "ruby", "perl", "php"];
pub(super) const FOLDER_SLOTS: [&str; 4] = ["{workspace}", "{root}", "{plugin}", "{plugin_data}"];
/// The folders that a build or a package manager fills.
const BUILT: [&str; 7] = ["dist", "build", "out", "target", "node_modules", ".venv", "venv"];
const REPOSITORY_ROOT: &str = "$(git rev-parse --show-toplevel)";

pub(super) struct CommandLine<'a> {
    pub contract: &'a Contract<'a>,
    pub handler: &'a Handler,
    pub script: Script,
    pub arguments: Option<Vec<String>>,
}

/// The file that a command runs.
pub(super) struct Program {
    pub word: String,
    is_interpreted: bool,
}

impl<'a> CommandLine<'a> {
    pub(super) fn of(contract: &'a Contract<'a>, handler: &'a Handler) -> Self {
        let arguments = contract
            .handler_key(HandlerRole::Arguments, None)
            .and_then(|key| serde_json::from_value(handler.entry[key].clone()).ok());
        Self { contract, handler, script: Script::parse(&handler.command), arguments }
    }

    /// Every variable that the host can give a hook, with its template.
    pub(crate) fn variables_of(contract: &Contract<'_>) -> Vec<(String, String)> {
        contract
            .facts(|facts| &facts.variable, None)
            .into_iter()
            .map(|row| (row.name.clone(), row.value.clone()))
            .collect()
    }

    /// Of the variables that hold `slot`, the one that most hosts set, since they may share the file.
    pub(super) fn variable_for(&self, tables: &Tables, slot: &str) -> Option<String> {
        let hosts_with = |name: &String| {
            tables.iter().filter(|table| table.hook_claims.facts.variable.iter().any(|row| row.name == *name)).count()
        };
        let names = Self::variables_of(self.contract)
            .into_iter()
            .filter(|(_, template)| template == slot)
            .map(|(name, _)| name);
        names.rev().max_by_key(hosts_with)
    }

    /// Whether the project or plugin is made for the host of `table` too, so that `script` may also run there.
    pub(super) fn is_shared_with(&self, tables: &Tables, table: &Table, script: &Path) -> bool {
        let Ok(other) = tables.contract(&Target::of_host(table.name())) else { return false };
        let whole = script.canonicalize().unwrap_or_default();
        let inside = self.handler.project.canonicalize().ok().and_then(|project| whole.strip_prefix(project).ok());
        let name = inside.unwrap_or(script).to_string_lossy();
        match &self.handler.plugin {
            Some(plugin) => Plugin::at(&other, &plugin.folder).is_made_for(&other),
            None => Adapter::own_file_rows(&other)
                .iter()
                .flat_map(|row| files_matching(&self.handler.project, &row.path))
                .any(|file| hostcontract_base::text_file::read_text(&file).is_ok_and(|text| text.contains(&*name))),
        }
    }

    pub(super) fn plugin_folder(&self) -> Option<PathBuf> {
        let skill = self.handler.place.as_ref().filter(|_| matches!(self.handler.scope, Some(Scope::Skill(_))));
        self.handler
            .plugin
            .as_ref()
            .map(|plugin| plugin.folder.clone())
            .or(skill.map(|(file, _)| file.with_file_name("")))
    }

    /// `None` for a file that is in no project.
    fn project_folder(&self) -> Option<&Path> {
        Some(self.handler.project.as_path()).filter(|folder| *folder != Path::new("") && self.handler.plugin.is_none())
    }

    /// The file that `word` names, if that can be told from the files under test.
    pub(super) fn resolve(&self, word: &str) -> Option<PathBuf> {
        let folder_of = |template: &str| match template {
            "{workspace}" => self.project_folder().map(Path::to_owned),
            "{root}" => {
                self.project_folder().map(|folder| hostcontract_sandbox::repository::root_of(folder).to_owned())
            }
            "{plugin}" => self.plugin_folder(),
            _ => None,
        };
        let mut starts: Vec<(String, Option<PathBuf>)> = Self::variables_of(self.contract)
            .into_iter()
            .flat_map(|(name, template)| {
                [format!("${{{name}}}/"), format!("${name}/")].map(|start| (start, folder_of(&template)))
            })
            .collect();
        starts.push((
            format!("{REPOSITORY_ROOT}/"),
            self.project_folder().and_then(hostcontract_sandbox::repository::around).map(Path::to_owned),
        ));
        starts.extend(["~/", "$HOME/", "${HOME}/"].map(|start| (start.to_owned(), self.handler.home.clone())));
        // Only where the hook's own home is known does a full path mean a file of this machine.
        starts.push(("/".to_owned(), self.handler.home.as_ref().map(|_| "/".into())));
        let own_folder =
            self.contract.handler_key(HandlerRole::Folder, None).and_then(|key| self.handler.entry[key].as_str());
        let is_in_plugin = self.handler.plugin.is_some()
            && self.contract.chooses(|facts| &facts.folder_of_plugin_hooks, PluginHookFolder::Plugin);
        starts.push((
            String::new(),
            match own_folder {
                Some(own) => folder_of("{workspace}").filter(|_| !own.contains('$')).map(|folder| folder.join(own)),
                None => folder_of(if is_in_plugin { "{plugin}" } else { "{workspace}" }),
            },
        ));
        let (folder, rest) =
            starts.into_iter().find_map(|(start, folder)| Some((folder, word.strip_prefix(&start)?)))?;
        let is_plain = !rest.contains(['$', '`', '*', '~', '%', '\\', ':']) && !rest.starts_with('/');
        let file: PathBuf = folder.filter(|_| is_plain)?.join(rest).components().collect();
        Some(self.handler.installed.as_ref().map_or(file.clone(), |installed| installed.in_the_copy(&file)))
    }

    pub(super) fn commands(&self) -> Vec<Vec<String>> {
        match &self.arguments {
            Some(arguments) => vec![[self.handler.command.clone()].into_iter().chain(arguments.clone()).collect()],
            None => self.script.commands.iter().map(|command| command.words.clone()).collect(),
        }
    }

    /// `None` unless the line is one command, since another may check for the file, make it, or change the folder.
    pub(super) fn program(&self) -> Option<Program> {
        let [words] = &self
            .commands()
            .into_iter()
            .filter(|words| !REPOSITORY_ROOT.contains(&words.join(" ")))
            .collect::<Vec<_>>()[..]
        else {
            return None;
        };
        let (first, rest) = words.split_first()?;
        let is_interpreted = INTERPRETERS.contains(&first.rsplit('/').next()?);
        let is_a_script =
            |word: &&String| !word.starts_with('-') && (word.contains('/') || Path::new(word).extension().is_some());
        let has_code = rest
            .iter()
            .take_while(|word| !is_a_script(word))
            .any(|word| word.starts_with('-') && !["-u", "-3", "--script", "--quiet", "-q"].contains(&word.as_str()));
        let word = if is_interpreted {
            rest.iter().find(is_a_script).filter(|_| !has_code)?
        } else {
            Some(first).filter(|word| word.contains('/'))?
        };
        Some(Program { word: word.clone(), is_interpreted })
    }

    pub(super) fn finding(&self, code: Code, severity: Severity, message: String) -> Finding {
        self.finding_at(None, code, severity, message)
    }

    /// One about that `key` of the entry, or else about its command.
    pub(super) fn finding_at(&self, key: Option<&str>, code: Code, severity: Severity, message: String) -> Finding {
        let path = self.handler.place.as_ref().map_or(Path::new("hook"), |(path, _)| path);
        let usual = self.contract.table.config.as_ref().map_or("", |config| &config.keys.command);
        let spellings =
            self.contract.facts(|facts| &facts.key_spellings, None).into_iter().filter(|row| row.name == usual);
        let written = spellings.flat_map(|row| &row.value).find(|own| self.handler.entry.get(own).is_some());
        let for_windows = command_key(self.contract, self.handler).filter(|_| self.handler.is_in_powershell);
        let written = for_windows.or(written);
        let (key, finding) =
            (key.or(written.map(String::as_str)).unwrap_or(usual), Finding::new(code, severity, path, message));
        Document::read(path)
            .map_or(finding.clone(), |document| document.pointing(finding, &format!("{}/{key}", self.handler.pointer)))
    }

    fn missing_script(&self, file: &Path) -> Finding {
        let message = format!("the hook's script {} does not exist", shell_word(shown(file)));
        let folder = self.plugin_folder().unwrap_or(self.handler.project.clone());
        let is_ignored =
            hostcontract_sandbox::repository::git(&folder, &["check-ignore", "-q", &file.to_string_lossy()]);
        let is_built = file
            .strip_prefix(&folder)
            .is_ok_and(|inside| inside.iter().any(|part| BUILT.iter().any(|name| part == *name)));
        let siblings =
            std::fs::read_dir(file.with_file_name("")).into_iter().flatten().flatten().map(|entry| entry.file_name());
        let recased = siblings.into_iter().find(|name| name.eq_ignore_ascii_case(file.file_name().unwrap_or_default()));
        let (severity, consequence, help) = match recased {
            Some(name) => (
                Severity::Error,
                "the hook cannot start on Linux, where file names are case-sensitive",
                format!("write {}", shell_word(name)),
            ),
            None if self.handler.home.is_none() && (is_built || matches!(is_ignored, Ok(Ok(_)))) => (
                Severity::Warning,
                "the hook cannot start until a build step or an installer has created the script",
                "commit the file, or name the command that creates it with --install or `install`".to_owned(),
            ),
            None => (Severity::Error, "the hook cannot start", "correct the path, or add the file".to_owned()),
        };
        self.finding(Code::CannotStart, severity, message).so(consequence).help(help)
    }

    /// A path in one person's home, in a file that others use too.
    fn personal_path(&self, word: &str) -> Option<Finding> {
        let is_shared =
            self.handler.home.is_none() && !self.handler.place.as_ref()?.0.to_string_lossy().contains(".local.");
        regex::regex!(r"^/(?:Users|home)/[^/]+/").find(word).filter(|_| is_shared)?;
        let finding = self.finding(
            Code::CannotStart,
            Severity::Warning,
            format!("the hook's script {} is in one user's home folder", shell_word(word)),
        );
        Some(
            finding
                .so("the hook cannot start for anybody else")
                .help("start the path with the host's variable for the project's or the plugin's folder"),
        )
    }

    fn cannot_start(&self) -> Option<Finding> {
        let Program { word, is_interpreted } = self.program()?;
        let Some(file) = self.resolve(&word) else { return self.personal_path(&word) };
        let name = shell_word(shown(&file));
        let needs_the_bit =
            !is_interpreted && !self.contract.chooses(|facts| &facts.execute_bit, ExecuteBit::SetByHost);
        match file.metadata() {
            Err(_) => Some(self.missing_script(&file)),
            Ok(own) if needs_the_bit && own.is_file() && hostcontract_sandbox::files::lacks_the_execute_bit(&own) => {
                let finding = self.finding(
                    Code::CannotStart,
                    Severity::Error,
                    format!("the hook's script {name} is not executable"),
                );
                Some(Finding {
                    fix: Some(Fix::MakeExecutable(file)),
                    ..finding.so("the hook cannot start").help(format!("run `chmod +x {name}`"))
                })
            }
            Ok(_) => None,
        }
    }

    fn unquoted(&self) -> Option<Finding> {
        let folders = Self::variables_of(self.contract)
            .into_iter()
            .filter(|(_, template)| FOLDER_SLOTS.contains(&template.as_str()));
        let names: Vec<String> = folders.map(|(name, _)| name).collect();
        let mut split: Vec<_> = self
            .script
            .expansions
            .iter()
            .filter(|found| found.is_split && self.arguments.is_none() && names.contains(&found.name))
            .collect();
        split.sort_by_key(|found| std::cmp::Reverse(found.span.start));
        let mut quoted = self.handler.command.clone();
        for found in split.iter() {
            quoted.insert(found.span.end, '"');
            quoted.insert(found.span.start, '"');
        }
        let finding = self.finding(
            Code::UnquotedPath,
            Severity::Warning,
            format!("`${}` is not in double quotes", split.last()?.name),
        );
        let finding = finding
            .so("if the folder's path contains a space, the shell splits it and the hook cannot start")
            .help(format!("write `{}`", clip(&quoted, 200)));
        Some(Finding { fix: Some(Fix::Value(quoted.into())), ..finding })
    }

    fn relative(&self, tables: &Tables) -> Option<Finding> {
        let word = self.program().map(|program| program.word).filter(|word| !word.starts_with(['$', '/', '~']))?;
        let (host, is_in_plugin) = (
            &self.contract.table.title,
            self.contract.chooses(|facts| &facts.folder_of_plugin_hooks, PluginHookFolder::Plugin)
                && self
                    .contract
                    .handler_key(HandlerRole::Folder, None)
                    .is_none_or(|key| self.handler.entry[key].is_null()),
        );
        let (slot, consequence) = match &self.handler.plugin {
            Some(plugin) if !is_in_plugin && plugin.folder.join(&word).is_file() => {
                ("{plugin}", format!("{host} runs this hook in the user's project, where the script is not found"))
            }
            None if self.contract.chooses(|facts| &facts.folder, HookFolder::FollowsCd)
                && self.handler.means != Some(Meaning::SessionStart)
                && self.resolve(&word)?.is_file() =>
            {
                (
                    "{workspace}",
                    format!(
                        "{host} runs hooks in the folder that the agent last changed to, so after a `cd` the script is not found"
                    ),
                )
            }
            _ => return None,
        };
        let right = format!("\"${{{}}}\"/{}", self.variable_for(tables, slot)?, word.trim_start_matches("./"));
        let words: Vec<&str> = self.handler.command.split(' ').collect();
        let fixed = (self.arguments.is_none() && words.iter().filter(|own| **own == word).count() == 1).then(|| {
            hostcontract_base::text::join(words.iter().map(|own| if *own == word { &right } else { *own }), " ")
        });
        let finding = self.finding(
            Code::RelativePath,
            if slot == "{plugin}" { Severity::Error } else { Severity::Warning },
            format!("the path {} is relative", clip(&word, 100)),
        );
        Some(Finding {
            fix: fixed.map(|line| Fix::Value(line.into())),
            ..finding.so(consequence).help(format!("write `{right}`"))
        })
    }

    /// In the plugin's own repository, the project's folder is the plugin's, which hides this mistake.
    fn in_the_wrong_folder(&self, tables: &Tables) -> Option<Finding> {
        let (plugin, word) = (self.handler.plugin.as_ref()?, self.program()?.word);
        let of_the_project = Self::variables_of(self.contract)
            .into_iter()
            .filter(|(_, slot)| ["{workspace}", "{root}"].contains(&&**slot));
        let mut starts = of_the_project.flat_map(|(name, _)| [format!("${{{name}}}/"), format!("${name}/")]);
        let rest =
            starts.find_map(|start| word.strip_prefix(&start)).filter(|rest| plugin.folder.join(rest).is_file())?;
        let message = format!(
            "the script {} belongs to the plugin, but the hook looks for it in the user's project",
            clip(rest, 100)
        );
        let help = format!("write `\"${{{}}}\"/{rest}`", self.variable_for(tables, "{plugin}")?);
        Some(
            self.finding(Code::RelativePath, Severity::Error, message)
                .so("the hook cannot start in any project but this one")
                .help(help),
        )
    }

    pub(super) fn findings(&self, tables: &Tables) -> impl Iterator<Item = Finding> {
        [self.cannot_start(), self.unquoted(), self.relative(tables), self.in_the_wrong_folder(tables)]
            .into_iter()
            .flatten()
    }
}
