//! Finds and merges all that a target would load for an adapter.

use super::adapter::{Adapter, Loose, ProjectHooks, files_matching};
use super::document::{Document, Format, shown};
use super::handler::{Handler, Origin, Scope};
use super::plugin::Plugin;
use super::reader::Reader;
use super::settings;
use super::unchecked_settings::switched_off_plugin;
use super::unchecked_settings::unchecked_in;
use super::unchecked_settings::{Unchecked, unread_files};
use crate::rules::{Condition, PrefixRule, Rule};
use hostcontract_base::FileError;
use hostcontract_base::text_file::read_text;
use hostcontract_report::Code;
use hostcontract_report::{Finding, Severity};
use hostcontract_sandbox::copy::InstalledCopy;
use hostcontract_tables::Meaning;
use hostcontract_tables::choices::PluginHooks;
use hostcontract_tables::{ConfigKind, ConfigSection, Contract, Effect, Folders, KeyPlace, ServerList, Tables, Target};
use serde_json::Value;
use std::path::{Path, PathBuf};

/// An MCP server of the project or of a plugin.
#[derive(Debug, Clone)]
pub struct Server {
    /// As the host calls it.
    pub name: String,
    /// As its file calls it.
    pub key: String,
    pub entry: Value,
    pub plugin: Option<Plugin>,
}

#[derive(Debug, Clone, Default)]
pub struct Loaded {
    /// The files of which the host loads no hook, because of a mistake or a switch.
    pub lost: Vec<PathBuf>,
    /// Every file that was read.
    pub files: Vec<PathBuf>,
    pub handlers: Vec<Handler>,
    /// The sound entries of files that the host drops.
    pub dropped: Vec<Handler>,
    /// The hooks that a setting switches off.
    pub switched_off: Vec<Handler>,
    /// What makes the host drop or misread hooks.
    pub findings: Vec<Finding>,
    pub variables: Vec<(String, String)>,
    pub servers: Vec<Server>,
    /// Whether a mistake keeps the host from starting.
    pub is_fatal: bool,
    pub rules: Vec<Rule>,
    /// The permission mode that the settings give, if it is a plain one.
    pub mode: Option<String>,
    /// The names of the project's own agents.
    pub agents: Vec<String>,
    /// The names of the skills and commands that were found.
    pub skills: Vec<String>,
    pub unchecked: Vec<Unchecked>,
}

impl Loaded {
    /// The server that its file calls `key`. The project's own comes before a plugin's.
    pub fn server(&self, key: &str) -> Option<&Server> {
        self.servers.iter().rev().filter(|server| server.key == key).min_by_key(|server| server.plugin.is_some())
    }
}

pub struct Loader<'a> {
    tables: &'a Tables,
    pub(super) contract: &'a Contract<'a>,
    /// Whose files are being read.
    pub(super) origin: Origin,
    /// The home that `~` stands for.
    home: Option<PathBuf>,
    pub(super) installed: Option<InstalledCopy>,
    /// Where relative commands start.
    pub(super) folder: &'a Path,
    /// The files of settings that the host has accepted, the ones that count last.
    settings: Vec<Document>,
    pub(super) loaded: Loaded,
}

impl<'a> Loader<'a> {
    fn new(tables: &'a Tables, contract: &'a Contract<'a>, folder: &'a Path) -> Self {
        Self {
            tables,
            contract,
            folder,
            origin: Origin::Project,
            home: None,
            installed: None,
            settings: Vec::new(),
            loaded: Loaded::default(),
        }
    }

    pub fn load(tables: &Tables, contract: &Contract<'_>, adapter: &Adapter) -> Result<Loaded, FileError> {
        let mut loaded = match adapter.lender {
            None => Loader::new(tables, contract, &adapter.folder).adapter(adapter)?,
            Some(_) => Loaded::default(),
        };
        let (lender, taken) = contract.translated_hooks().unzip();
        let lender = lender.and_then(|lender| tables.contract(&Target::of_host(lender)).ok());
        if let Some(lender) = lender.filter(|_| adapter.lender.is_some() || adapter.project_hooks == ProjectHooks::All)
        {
            let plugins = adapter.plugins.iter().filter(|_| adapter.lender.is_some()).cloned().collect();
            let lent = Loader::new(tables, &lender, &adapter.folder).adapter(&Adapter {
                plugins,
                home: None,
                ..adapter.clone()
            })?;
            let tools: Vec<_> =
                lender.table.tools.iter().map(|tool| (tool.means.clone(), tool.name.to_string())).collect();
            let is_borrowed = |handler: &Handler| {
                handler.scope.is_none() && taken.zip(handler.means).is_some_and(|(taken, means)| taken.contains(&means))
            };
            let borrowed = lent.handlers.into_iter().filter(is_borrowed);
            loaded.files.extend(lent.files);
            loaded.handlers.extend(borrowed.map(|handler| Handler {
                event: None,
                borrowed_tools: tools.clone(),
                ..handler
            }));
        }
        if adapter.is_on_windows {
            loaded.handlers = loaded
                .handlers
                .iter()
                .filter_map(|handler| crate::windows::as_started_there(contract, handler))
                .collect();
        }
        Ok(loaded)
    }

    /// Reads the one file at `path` as what it is: a plugin's manifest or hooks file, front matter, or settings.
    pub(crate) fn load_file(tables: &Tables, contract: &Contract<'_>, path: &Path) -> Result<Loaded, FileError> {
        let whole = std::path::absolute(path).unwrap_or_else(|_| path.to_owned());
        let mut loader = Loader::new(tables, contract, Adapter::project_of(contract, &whole).unwrap_or(Path::new("")));
        match Adapter::plugin_of(contract, &whole) {
            _ if contract.has_only_functions() => loader.file_of_functions(&whole)?,
            Some(plugin) if plugin.manifest.as_ref() == Some(&whole) => loader.plugin(&plugin, &[])?,
            Some(plugin) => loader.plugin_file(path, &plugin)?,
            None => loader.loose_file(path)?,
        }
        loader.finish()
    }

    pub(super) fn section(&self, path: &Path) -> Result<&'a ConfigSection, FileError> {
        self.contract.table.config.as_ref().ok_or_else(|| {
            FileError::new(
                path,
                format!("hostcontract does not know where {} keeps its hooks", self.contract.table.title),
                "add a [config] section to the files that describe that host",
            )
        })
    }

    /// Has `read` go through `document`, and keeps what it finds. Gives `None` if the host drops the file.
    pub(super) fn reading<T>(
        &mut self,
        document: &Document,
        template: Handler,
        read: impl FnOnce(&mut Reader<'_>) -> T,
    ) -> Result<Option<T>, FileError> {
        let mut reader = Reader::new(self.tables, self.contract, self.section(&document.path)?, document, template);
        let result = read(&mut reader);
        let entries = reader.handlers.iter().filter(|_| !reader.is_lost);
        let unchecked = entries.filter_map(|handler| {
            let unchecked = unchecked_in(self.contract, KeyPlace::Handler, &handler.entry, &document.path)?;
            Some(Unchecked { scope: handler.scope.clone(), ..unchecked })
        });
        self.loaded.unchecked.extend(unchecked.chain(reader.unchecked.take()));
        self.loaded.files.push(document.path.clone());
        self.loaded.lost.extend(reader.is_lost.then(|| document.path.clone()));
        self.loaded.findings.append(&mut reader.findings);
        if reader.is_lost { &mut self.loaded.dropped } else { &mut self.loaded.handlers }.append(&mut reader.handlers);
        Ok((!reader.is_lost).then_some(result))
    }

    pub(super) fn handler(&self, plugin: Option<&Plugin>) -> Handler {
        Handler {
            plugin: plugin.cloned(),
            origin: self.origin,
            home: self.home.clone(),
            installed: self.installed.clone(),
            ..Handler::new("", self.folder)
        }
    }

    fn adapter(mut self, adapter: &Adapter) -> Result<Loaded, FileError> {
        self.installed = adapter.installed.clone();
        if let Some(home) = &adapter.home {
            self.home = Some(home.folder.clone());
            self.users_files(home)?;
        }
        if adapter.loose.is_some() && self.contract.has_only_functions() {
            let message = format!(
                "{} supports only hooks that are functions, so it cannot run a command or a hooks file",
                self.contract.table.title
            );
            return Err(FileError::new(
                &adapter.path,
                message,
                "name the project with --project, or the package with --plugin",
            ));
        }
        match &adapter.loose {
            Some(Loose::File(path)) => self.loose_file(path)?,
            // The event of a command depends on the case.
            Some(Loose::Command(..)) | None => {}
        }
        if adapter.project_hooks != ProjectHooks::None {
            self.project(adapter)?;
        }
        adapter.plugins.iter().try_for_each(|plugin| self.plugin(plugin, &adapter.plugins))?;
        let switches =
            self.settings.iter().filter_map(|file| switched_off_plugin(self.contract, file, &adapter.plugins));
        self.loaded.unchecked.extend(switches);
        if let Some(file) = adapter.named_file.as_ref().filter(|file| !self.loaded.files.contains(file)) {
            let finding = Finding::new(
                Code::FileNotRead,
                Severity::Error,
                file,
                format!("{} does not read this plugin's hooks from this file", self.contract.table.title),
            );
            self.loaded
                .findings
                .push(finding.so("none of its hooks run").help("name the file under `hooks` in the plugin's manifest"));
        }
        if adapter.home.as_ref().is_some_and(|home| home.is_the_users) {
            self.managed_files()?;
        }
        self.finish()
    }

    fn loose_file(&mut self, path: &Path) -> Result<(), FileError> {
        let document = Document::read(path)?;
        if document.format == Format::FrontMatter {
            return self.front_matter(&document, self.handler(None));
        }
        let is_alike = |name: &str| Path::new(name).extension() == path.extension();
        let rows = self.contract.facts(|facts| &facts.file, None);
        let is_its_place = |row: &&hostcontract_tables::ConfigFile| path.ends_with(&row.path);
        let files = || rows.iter().map(|row| &row.value);
        let row = files().find(is_its_place).or_else(|| files().find(|row| is_alike(&row.path)));
        self.settings_file(document, row.is_some_and(|row| row.has_settings), row.is_some_and(|row| row.is_fatal), true)
    }

    pub(super) fn settings_file(
        &mut self,
        mut document: Document,
        has_settings: bool,
        is_fatal: bool,
        takes_hooks: bool,
    ) -> Result<(), FileError> {
        let key = &self.section(&document.path)?.keys.events;
        if let Some(root) = document.root.as_object_mut().filter(|_| !takes_hooks) {
            root.shift_remove(key);
        }
        // Beside files of settings, the switch in a file of hooks is about that file alone.
        let is_apart = !has_settings && Adapter::file_rows(self.contract).iter().any(|row| row.has_settings);
        let own_switch = settings::off_switch(self.contract, std::slice::from_ref(&document)).filter(|_| is_apart);
        let is_accepted = self.reading(&document, self.handler(None), |reader| {
            for (_, key) in own_switch.iter() {
                reader.switched_off(key, "runs none of the hooks in this file");
            }
            if has_settings {
                reader.when_lost = "ignores the whole file: its hooks do not run, and its permission rules and other settings do not apply";
            }
            if is_fatal {
                reader.when_lost = "refuses the whole file and does not start";
            }
            reader.hooks_file(has_settings);
            reader.settings();
        })?;
        self.loaded.is_fatal |= is_fatal && is_accepted.is_none();
        if has_settings && is_accepted.is_some() {
            self.loaded.unchecked.extend(unchecked_in(
                self.contract,
                KeyPlace::Setting,
                &document.root,
                &document.path,
            ));
        }
        self.settings.extend(is_accepted.filter(|()| !is_apart).map(|()| document));
        Ok(())
    }

    fn project(&mut self, adapter: &Adapter) -> Result<(), FileError> {
        let contract = self.contract;
        for (path, row) in adapter.project_files(contract).into_iter().filter(|(path, _)| path.is_file()) {
            let takes_hooks = matches!(&adapter.project_hooks, ProjectHooks::All)
                || adapter.project_hooks == ProjectHooks::Only(path.clone());
            if takes_hooks || row.has_settings {
                self.settings_file(Document::read(&path)?, row.has_settings, row.is_fatal, takes_hooks)?;
            }
        }
        for folder in adapter.folders(Folders::RootToStart) {
            let matching =
                |pattern: Option<&String>| pattern.map(|pattern| files_matching(folder, pattern)).unwrap_or_default();
            matching(contract.fact(|facts| &facts.prefix_rules)).iter().try_for_each(|path| self.prefix_rules(path))?;
            if let Some(list) = contract.fact(|facts| &facts.servers) {
                self.servers(folder, list, None);
            }
            if adapter.project_hooks != ProjectHooks::All {
                continue;
            }
            self.skills(folder, None)?;
            self.functions_in(folder, false)?;
            self.loaded.unchecked.extend(unread_files(folder, &contract.table.plain.unread_files));
            self.agents(&matching(contract.fact(|facts| &facts.agent_file)))?;
        }
        Ok(())
    }

    pub(super) fn agents(&mut self, files: &[PathBuf]) -> Result<(), FileError> {
        for path in files {
            let document = Document::read(path)?;
            let stated = document.root["name"].as_str();
            // A host may still make something of front matter that is no valid YAML.
            let line = document.text.lines().find_map(|line| line.strip_prefix("name:")).map(str::trim);
            let Some(name) = stated.or(line.filter(|_| document.syntax_error.is_some())) else { continue };
            self.loaded.agents.push(name.to_owned());
            self.front_matter(&document, Handler { scope: Some(Scope::Agent(name.to_owned())), ..self.handler(None) })?;
        }
        Ok(())
    }

    /// The skills and commands of a project or a plugin.
    pub(super) fn skills(&mut self, folder: &Path, plugin: Option<&Plugin>) -> Result<(), FileError> {
        let prefix = plugin.map(|plugin| format!("{}:", plugin.name)).unwrap_or_default();
        let skips_commands =
            plugin.is_some() && self.contract.chooses(|facts| &facts.plugin_hooks, PluginHooks::ExceptInCommands);
        let skills = self.contract.fact(|facts| &facts.skill_file).map(|pattern| (pattern, false));
        let commands = self.contract.fact(|facts| &facts.command_file).map(|pattern| (pattern, skips_commands));
        for (pattern, is_skipped) in skills.into_iter().chain(commands) {
            // A plugin and the folder of the user's settings are laid out as the folder of a project's settings is.
            let pattern = pattern
                .split_once('/')
                .filter(|_| plugin.is_some() || self.origin == Origin::User)
                .map_or(&**pattern, |(_, rest)| rest);
            for path in files_matching(folder, pattern) {
                // A command in a subfolder is called `folder:name`.
                let start = folder.join(pattern.split('*').next().unwrap_or_default());
                let named = if pattern.ends_with("*.md") { path.with_extension("") } else { path.with_file_name("") };
                let parts = named.strip_prefix(start).unwrap_or(&named).iter().map(|part| part.to_string_lossy());
                let name = format!("{prefix}{}", hostcontract_base::text::join(parts, ":"));
                self.loaded.skills.push(name.clone());
                if is_skipped {
                    self.skipped_command(&Document::read(&path)?)?;
                    continue;
                }
                let scope = Some(Scope::Skill(name));
                self.front_matter(&Document::read(&path)?, Handler { scope, ..self.handler(plugin) })?;
            }
        }
        Ok(())
    }

    fn front_matter(&mut self, document: &Document, template: Handler) -> Result<(), FileError> {
        let (key, first) = (&self.section(&document.path)?.keys.events, self.loaded.handlers.len());
        let place = if matches!(template.scope, Some(Scope::Agent(_))) { KeyPlace::Agent } else { KeyPlace::Skill };
        let invalid = document.syntax_error.as_ref().filter(|_| template.scope.is_some());
        let invalid = invalid.map(|_| {
            Unchecked::of(format!(
                "the effect of front matter that is not valid YAML, as in {}",
                document.path.display()
            ))
        });
        let has_a_command = place == KeyPlace::Skill
            && self.contract.table.plain.skill_commands.iter().any(|start| document.text.contains(start));
        let command = has_a_command
            .then(|| Unchecked::of(format!("whether the command in {} succeeds", document.path.display())));
        let unchecked =
            invalid.or(command).or_else(|| unchecked_in(self.contract, place, &document.root, &document.path));
        let unchecked = unchecked.filter(|_| template.scope.is_some());
        self.loaded
            .unchecked
            .extend(unchecked.map(|unchecked| Unchecked { scope: template.scope.clone(), ..unchecked }));
        if let Some(events) = document.root.get(key) {
            self.reading(document, template, |reader| {
                reader.kind = ConfigKind::FrontMatter;
                reader.syntax();
                reader.events(events, &format!("/{key}"));
            })?;
        } else if let Some(finding) = super::front_matter::misplaced(&document.path, &document.text, key) {
            self.loaded.findings.push(finding);
        } else if let Some(error) =
            document.syntax_error.as_ref().filter(|_| document.text.contains(&format!("\n{key}:")))
        {
            let finding =
                Finding::new(Code::ConfigMistake, Severity::Warning, &document.path, &error.message).at(error.line, 1);
            self.loaded.findings.push(
                finding
                    .so("hostcontract cannot predict what the hooks in this file do")
                    .help("put quotes around a value that has a colon"),
            );
        }
        if place == KeyPlace::Skill {
            self.warn_of_missed_events(first);
        }
        // A subagent's turn ends in an event of its own.
        let of_agents =
            self.loaded.handlers[first..].iter_mut().filter(|handler| matches!(handler.scope, Some(Scope::Agent(_))));
        for handler in of_agents.filter(|handler| handler.means == Some(Meaning::TurnStop)) {
            handler.means = Some(Meaning::AgentStop);
            handler.event = self.contract.event_that_means(Meaning::AgentStop).map(|event| event.name.clone());
        }
        Ok(())
    }

    /// `first` is the place of the skill's first hook.
    fn warn_of_missed_events(&mut self, first: usize) {
        for handler in self.loaded.handlers[first..].iter().filter(|own| own.is_missed_in_a_skill(self.contract)) {
            let (host, event) = (&self.contract.table.title, handler.event.as_deref().unwrap_or_default());
            let message = format!("{host} does not run a skill's {event} hooks");
            let finding = handler.pointing(Finding::new(Code::ConfigMistake, Severity::Warning, self.folder, message));
            self.loaded.findings.push(
                finding.so("this hook never runs").help("move it to the settings, or to the plugin's file of hooks"),
            );
        }
    }

    fn prefix_rules(&mut self, path: &Path) -> Result<(), FileError> {
        let rule = |condition, effect, text| Rule { condition, effect, text, file: shown(path) };
        // A host may pass over a file of rules that is a link.
        let rules = match PrefixRule::parse_all(&read_text(path)?).filter(|_| !path.is_symlink()) {
            Some(rules) => rules
                .into_iter()
                .map(|(own, effect)| rule(Condition::Prefix(own.clone()), effect, own.to_string()))
                .collect(),
            None => vec![rule(Condition::Unreadable, Effect::Blocked, "prefix_rule".to_owned())],
        };
        self.loaded.rules.extend::<Vec<_>>(rules);
        Ok(())
    }

    pub(super) fn servers(&mut self, folder: &Path, list: &ServerList, plugin: Option<&Plugin>) {
        let files = [Some(folder.join(&list.path)), plugin.and_then(|plugin| plugin.manifest.clone())];
        let template = self.contract.fact(|facts| &facts.plugin_server_name).map_or("{server}", String::as_str);
        for (place, file) in files.into_iter().flatten().enumerate() {
            let root = Document::read(&file).map(|document| document.root).unwrap_or_default();
            // A plugin's own file of servers may leave the key out.
            let pointer = if root.get(&list.key).is_none() && plugin.is_some() && place == 0 {
                String::new()
            } else {
                format!("/{}", list.key)
            };
            for (key, entry) in root.pointer(&pointer).and_then(Value::as_object).into_iter().flatten() {
                let slot = |slot: &str| {
                    if slot == "plugin" { plugin.map(|plugin| plugin.name.clone()) } else { Some(key.clone()) }
                };
                let name = if plugin.is_some() { hostcontract_base::text::fill(template, slot) } else { key.clone() };
                self.loaded.servers.push(Server {
                    name,
                    key: key.clone(),
                    entry: entry.clone(),
                    plugin: plugin.cloned(),
                });
            }
        }
    }

    fn finish(mut self) -> Result<Loaded, FileError> {
        let (contract, documents) = (self.contract, std::mem::take(&mut self.settings));
        if let Some((document, key)) = settings::off_switch(contract, &documents)
            && self
                .reading(document, self.handler(None), |reader| {
                    reader.switched_off(&key, "switches hooks off, so none of its hooks run, in any file")
                })?
                .is_none()
        {
            self.loaded.switched_off.append(&mut self.loaded.handlers);
        }
        let setting = contract.fact(|facts| &facts.plain_modes).map(|modes| &modes.setting);
        let mut modes = documents
            .iter()
            .rev()
            .filter_map(|document| hostcontract_base::json::at_keys(&document.root, setting?)?.as_str());
        self.loaded.mode = modes.next().map(str::to_owned);
        self.loaded.variables = settings::variables(contract, &documents);
        self.loaded.rules.extend(documents.iter().flat_map(|document| settings::permission_rules(contract, document)));
        Ok(self.loaded)
    }
}
