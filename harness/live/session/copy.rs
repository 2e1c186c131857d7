//! Gets the copy of a project ready for the real host. The files under test stay as they are.

use crate::adapter::{Action, Adapter, Document, Loaded, Loose, Plugin, ProjectHooks, Step, Workspace};
use crate::live::mcp::stub_endpoint;
use crate::live::protocol::{ProjectSession, Scratch};
use crate::system::sandbox::{Links, copy_folder};
use crate::table::Contract;
use serde_json::json;
use std::path::Path;
use std::{fs, io};

pub(super) struct ProjectCopy<'a> {
    pub contract: &'a Contract<'a>,
    pub adapter: &'a Adapter,
    pub loaded: &'a Loaded,
    pub step: &'a Step,
    pub workspace: &'a Workspace,
    pub scratch: &'a Scratch,
}

impl ProjectCopy<'_> {
    /// A config that is in no place of the host's becomes the user's own, byte for byte. A bare command gets one.
    fn user_config(&self) -> io::Result<Option<(String, String)>> {
        let (Some(loose), Some(section)) = (&self.adapter.loose, &self.contract.table.config) else { return Ok(None) };
        Ok(Some(match loose {
            Loose::File(path) => (path.to_string_lossy().to_lowercase(), fs::read_to_string(path)?),
            Loose::Command(command, timeout) => {
                let handler = self
                    .contract
                    .handler_for(command, *timeout, &self.step.trigger, &self.adapter.folder)
                    .map_err(io::Error::other)?;
                let (keys, mut entry) = (&section.keys, section.entry_for(command));
                if let Some(timeout) = timeout {
                    let own = if section.grouped { &mut entry[&keys.handlers][0] } else { &mut entry };
                    own[&keys.timeout] = json!((timeout.as_secs_f64() / section.timeout_unit.in_seconds(1.0)) as u64);
                }
                handler.matcher.into_iter().for_each(|matcher| entry[&keys.matcher] = json!(matcher));
                let event = handler
                    .means
                    .and_then(|means| self.contract.event_that_means(&means))
                    .map_or("", |event| &event.name);
                (section.user.clone(), json!({ &keys.events: { event: [entry] } }).to_string())
            }
        }))
    }

    /// Where one config is under test, the others keep their settings and lose their hooks.
    fn remove_other_hooks(&self) -> io::Result<()> {
        let (ProjectHooks::Only(kept), Some(section)) = (&self.adapter.project_hooks, &self.contract.table.config)
        else {
            return Ok(());
        };
        for (path, _) in self.adapter.project_files(self.contract).iter().filter(|(path, _)| path != kept) {
            let Ok(document) = Document::read(path) else { continue };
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
    fn replace_server(&self, key: &str, tool: &str) -> io::Result<Option<String>> {
        let Some(server) = self.loaded.server(key) else { return Ok(None) };
        let document = Document::read(&server.file).map_err(io::Error::other)?;
        let mut root = document.root.clone();
        root.pointer_mut(&server.pointer)
            .into_iter()
            .for_each(|entry| *entry = stub_endpoint(self.scratch, tool).settings());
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

    /// Gives what the supervisor has to know, or why the action cannot be sent.
    pub fn prepare(&self, is_control: bool) -> io::Result<Result<ProjectSession, String>> {
        let (adapter, mut trigger) = (self.adapter, self.workspace.place(&self.step.trigger));
        if let Some(obstacle) = self.obstacle(&trigger.action) {
            return Ok(Err(obstacle));
        }
        self.remove_other_hooks()?;
        // Without hooks, a plugin matters only for the tools that it brings.
        let brings_tools =
            matches!(trigger.action, Action::Mcp { .. }) || trigger.skill.is_some() || trigger.agent.is_some();
        let plugins: Vec<&Plugin> = adapter.plugins.iter().filter(|_| !is_control || brings_tools).collect();
        for plugin in &plugins {
            copy_folder(
                &plugin.folder,
                &self.source_of(plugin).folder,
                Links::Followed,
                &[&plugin.folder.join(".git"), &self.scratch.0],
            )?;
        }
        let mut added_server = None;
        if let Action::Mcp { server, tool, .. } = &mut trigger.action {
            match self.replace_server(server, tool)? {
                Some(name) => *server = name,
                None => added_server = Some(server.clone()),
            }
        }
        Ok(Ok(ProjectSession {
            folder: self.workspace.folder.clone(),
            root: self.workspace.sandbox.inside(&adapter.root),
            loads_project: adapter.project_hooks != ProjectHooks::None,
            user_config: self.user_config()?,
            plugins: plugins.into_iter().map(|plugin| self.source_of(plugin)).collect(),
            trigger,
            model_verdict: self.step.model_verdict.clone(),
            added_server,
            is_control,
            input_field: self.contract.input_field().unwrap_or_default().to_owned(),
        }))
    }
}
