//! Gets the copy of a project ready for the real host. The files under test stay as they are.

use crate::adapter::{Action, Adapter, Case, Document, Loaded, Loose, Plugin, ProjectHooks, Step, Trigger, Workspace};
use crate::live::mcp::stub_endpoint;
use crate::live::protocol::{ProjectSession, ProjectStep, Scratch};
use crate::table::{ActionKind, Contract};
use indexmap::IndexMap;
use serde_json::json;
use std::path::{Path, PathBuf};
use std::{fs, io};

pub(super) struct ProjectCopy<'a> {
    pub contract: &'a Contract<'a>,
    pub adapter: &'a Adapter,
    pub loaded: &'a Loaded,
    pub case: &'a Case,
    pub workspace: &'a Workspace,
    pub scratch: &'a Scratch,
}

impl ProjectCopy<'_> {
    /// A config that is in no place of the host's becomes the user's own, byte for byte. A bare command gets one.
    fn user_config(&self) -> io::Result<Option<(String, Vec<u8>)>> {
        let (Some(loose), Some(section)) = (&self.adapter.loose, &self.contract.table.config) else { return Ok(None) };
        Ok(Some(match loose {
            Loose::File(path) => (path.to_string_lossy().to_lowercase(), fs::read(path)?),
            Loose::Command(command, timeout) => {
                let (keys, mut events) = (&section.keys, json!({}));
                for handler in self
                    .contract
                    .handlers_for(command, *timeout, self.case, &self.adapter.folder)
                    .map_err(io::Error::other)?
                {
                    let mut entry = section.entry_for(command);
                    if let Some(timeout) = timeout {
                        let own = if section.grouped { &mut entry[&keys.handlers][0] } else { &mut entry };
                        own[&keys.timeout] =
                            json!((timeout.as_secs_f64() / section.timeout_unit.in_seconds(1.0)) as u64);
                    }
                    handler.matcher.into_iter().for_each(|matcher| entry[&keys.matcher] = json!(matcher));
                    events[handler.event.unwrap_or_default()] = json!([entry]);
                }
                (section.user.clone(), json!({ &keys.events: events }).to_string().into_bytes())
            }
        }))
    }

    /// The configs that are not under test keep their settings and lose their hooks. Not every build has a switch for that.
    fn remove_other_hooks(&self, is_control: bool) -> io::Result<()> {
        let Some(section) = &self.contract.table.config else { return Ok(()) };
        let is_under_test = |path: &PathBuf| match &self.adapter.project_hooks {
            ProjectHooks::All => !is_control,
            ProjectHooks::Only(kept) => path == kept && !is_control,
            ProjectHooks::None => false,
        };
        // The case may have made some of the files.
        let [folder, root] = [&self.adapter.folder, &self.adapter.root].map(|path| self.workspace.prepared(path));
        let prepared = Adapter { folder, root, ..self.adapter.clone() };
        for (file, _) in prepared.project_files(self.contract) {
            let path = &self.adapter.root.join(file.strip_prefix(&prepared.root).unwrap_or(&file));
            let Some(document) = Document::read(&file).ok().filter(|_| !is_under_test(path)) else { continue };
            let mut root = document.root.clone();
            if root.as_object_mut().and_then(|root| root.shift_remove(&section.keys.events)).is_some() {
                self.workspace
                    .sandbox
                    .write(&self.workspace.sandbox.inside(path), document.text_with(&root).as_bytes())?;
            }
        }
        Ok(())
    }

    /// Where a host can install `plugin` from.
    fn source_of(&self, plugin: &Plugin) -> Plugin {
        Plugin { folder: self.scratch.0.join("plugins").join(&plugin.market).join(&plugin.name), ..plugin.clone() }
    }

    /// Puts the stub in the place of the server that `key` names. Gives the host's name for it, if the project has it.
    fn replace_server(&self, key: &str, tools: &[String]) -> io::Result<Option<String>> {
        let Some(server) = self.loaded.server(key) else { return Ok(None) };
        let document = Document::read(&server.file).map_err(io::Error::other)?;
        let mut root = document.root.clone();
        root.pointer_mut(&server.pointer)
            .into_iter()
            .for_each(|entry| *entry = stub_endpoint(self.scratch, tools).settings());
        match server.plugin.as_ref().and_then(|plugin| Some((plugin, server.file.strip_prefix(&plugin.folder).ok()?))) {
            Some((plugin, inside)) => fs::write(self.source_of(plugin).folder.join(inside), document.text_with(&root))?,
            None => self
                .workspace
                .sandbox
                .write(&self.workspace.sandbox.inside(&server.file), document.text_with(&root).as_bytes())?,
        }
        Ok(Some(server.name.clone()))
    }

    fn obstacle(&self, action: &Action) -> Option<String> {
        let Self { workspace, loaded, .. } = self;
        let keys = &self.contract.table.config.as_ref()?.keys;
        match action {
            Action::Read(path) if !workspace.can_read(Path::new(path)) => {
                Some(format!("{path} cannot be replaced with a copy"))
            }
            Action::Edit { path, .. } if !workspace.can_write(Path::new(path)) => {
                Some(format!("{path} cannot be written in a copy"))
            }
            Action::Mcp { server, .. } => {
                let name = &loaded.server(server)?.name;
                let is_called = loaded.handlers.iter().any(|handler| handler.entry[&keys.server] == *name);
                is_called.then(|| format!("a handler calls the server `{server}`, which a stub has to replace"))
            }
            _ => None,
        }
    }

    /// A tool that the case calls by name, as the host has to be asked for it.
    fn call_of(&self, trigger: &Trigger, name: &str, input: &serde_json::Value) -> Action {
        let is_mcp = |tool: &&crate::table::Tool| tool.means == "mcp" && tool.name.matches(name);
        let parts = self.contract.table.tools.iter().find(is_mcp).and_then(|tool| match tool.name.literals() {
            [start, joint, _] => name.strip_prefix(start)?.split_once(joint.as_str()),
            _ => None,
        });
        let first = self
            .contract
            .firings(&trigger.with(trigger.action.call().clone()), &self.workspace.folder)
            .ok()
            .and_then(|all| all.into_iter().next());
        let input =
            first.zip(self.contract.input_field()).map_or(input.clone(), |(firing, key)| firing.payload[key].clone());
        parts.map_or(Action::Tool { name: name.to_owned(), input: input.clone() }, |(server, tool)| Action::Mcp {
            server: server.to_owned(),
            tool: tool.to_owned(),
            input,
        })
    }

    fn step(&self, step: &Step) -> ProjectStep {
        let mut trigger = self.workspace.place(&step.trigger);
        if let Action::Tool { name, input } = step.trigger.action.call() {
            *trigger.action.call_mut() = self.call_of(&step.trigger, name, input);
        }
        trigger.details.folder =
            trigger.details.folder.map(|folder| self.workspace.path_of(&folder).to_string_lossy().into_owned());
        let files = step
            .assertions
            .files
            .keys()
            .map(|path| (path.clone(), self.workspace.file_named(path, &self.scratch.home())));
        ProjectStep { trigger, model_verdict: step.model_verdict.clone(), files: files.collect() }
    }

    /// Gives what the supervisor has to know, or why an action cannot be sent.
    pub fn prepare(&self, is_control: bool) -> io::Result<Result<ProjectSession, String>> {
        let (adapter, mut steps) = (self.adapter, Vec::from_iter(self.case.steps.iter().map(|step| self.step(step))));
        if let Some(obstacle) = steps.iter().find_map(|step| self.obstacle(step.trigger.action.call())) {
            return Ok(Err(obstacle));
        }
        self.remove_other_hooks(is_control)?;
        let mut tools = IndexMap::<String, Vec<String>>::new();
        for step in &steps {
            if let Action::Mcp { server, tool, .. } = step.trigger.action.call() {
                tools.entry(server.clone()).or_default().push(tool.clone());
            }
        }
        // Without hooks, a plugin matters only for the tools that it brings.
        let brings_tools =
            !tools.is_empty() || self.case.triggers().any(|trigger| trigger.skill.is_some() || trigger.agent.is_some());
        let plugins: Vec<&Plugin> = adapter.plugins.iter().filter(|_| !is_control || brings_tools).collect();
        plugins.iter().try_for_each(|plugin| self.workspace.copy_plugin(plugin, &self.source_of(plugin).folder))?;
        let mut added_servers = Vec::new();
        for (key, tools) in tools {
            let Some(name) = self.replace_server(&key, &tools)? else {
                added_servers.push((key, tools));
                continue;
            };
            for step in &mut steps {
                if let Action::Mcp { server, .. } = step.trigger.action.call_mut()
                    && *server == key
                {
                    *server = name.clone();
                }
            }
        }
        Ok(Ok(ProjectSession {
            folder: self.workspace.folder.clone(),
            root: self.workspace.sandbox.inside(&adapter.root),
            loads_project: adapter.project_hooks != ProjectHooks::None,
            user_config: self.user_config()?,
            plugins: plugins.into_iter().map(|plugin| self.source_of(plugin)).collect(),
            steps,
            variables: Vec::new(),
            added_servers,
            is_control,
            has_no_hooks: is_control || self.loaded.handlers.is_empty() && adapter.loose.is_none(),
            input_field: self.contract.input_field().unwrap_or_default().to_owned(),
            command_key: self.contract.input_key(ActionKind::Shell, "{text}").unwrap_or_default(),
        }))
    }
}
