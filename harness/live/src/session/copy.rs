//! Gets the copy of a project ready for the real host. The files under test stay as they are.

use super::servers::{ServerFile, server_files};
use super::task::Task;
use crate::mcp::plain_name;
use crate::protocol::{ProjectSession, ProjectStep, Purpose, Scratch};
use hostcontract_cases::{Action, CaseStep, Trigger};
use hostcontract_predict::config::tool_names;
use hostcontract_predict::config::{Adapter, Document, Handler, Loose, Plugin, ProjectHooks, Server};
use hostcontract_predict::simulated_host::firings;
use hostcontract_predict::simulated_host::handlers_for;
use hostcontract_predict::simulated_host::input_field;
use hostcontract_predict::simulated_host::input_key;
use hostcontract_predict::simulated_host::{Surroundings, Workspace};
use hostcontract_tables::Meaning;
use hostcontract_tables::{ActionKind, Folders, HandlerKind};
use indexmap::{IndexMap, IndexSet};
use serde_json::json;
use std::path::{Path, PathBuf};
use std::{fs, io};

/// The tools of each server.
type Servers = IndexMap<String, Vec<String>>;

pub(super) struct ProjectCopy<'a> {
    pub task: Task<'a>,
    pub workspace: &'a mut Workspace,
    pub scratch: &'a Scratch,
}

impl ProjectCopy<'_> {
    /// A config that is in no place of the host's becomes the user's own, byte for byte. A bare command gets one.
    fn user_config(&self) -> io::Result<Option<(String, Vec<u8>)>> {
        let (Some(loose), Some(section)) = (&self.task.adapter.loose, &self.task.contract.table.config) else {
            return Ok(None);
        };
        Ok(Some(match loose {
            Loose::File(path) => (path.to_string_lossy().to_lowercase(), fs::read(path)?),
            Loose::Command(command, timeout) => {
                let (keys, mut events) = (&section.keys, json!({}));
                for handler in
                    handlers_for(self.task.contract, command, *timeout, self.task.case, &self.task.adapter.folder)
                        .map_err(io::Error::other)?
                {
                    let mut entry = section.entry_for(command);
                    if let Some(timeout) = timeout {
                        let own = if section.grouped { &mut entry[&keys.handlers][0] } else { &mut entry };
                        own[&keys.timeout] =
                            json!((timeout.as_secs_f64() / section.timeout_unit.in_seconds(1.0)) as u64);
                    }
                    if let Some(matcher) = handler.matcher {
                        entry[&keys.matcher] = json!(matcher);
                    }
                    events[handler.event.unwrap_or_default()] = json!([entry]);
                }
                (section.user.clone(), json!({ &keys.events: events }).to_string().into_bytes())
            }
        }))
    }

    /// The configs that are not under test keep their settings and lose their hooks. Not every build has a switch for that.
    fn remove_other_hooks(&self, is_a_proof: bool) -> io::Result<()> {
        let Some(section) = &self.task.contract.table.config else { return Ok(()) };
        let is_under_test = |path: &PathBuf| match &self.task.adapter.project_hooks {
            ProjectHooks::All => !is_a_proof,
            ProjectHooks::Only(kept) => path == kept && !is_a_proof,
            ProjectHooks::None => false,
        };
        // The case may have made some of the files.
        let [folder, root] =
            [&self.task.adapter.folder, &self.task.adapter.root].map(|path| self.workspace.prepared(path));
        let prepared = Adapter { folder, root, ..self.task.adapter.clone() };
        for (file, _) in prepared.project_files(self.task.contract) {
            let path = &self.task.adapter.root.join(file.strip_prefix(&prepared.root).unwrap_or(&file));
            let Some(document) = Document::read(&file).ok().filter(|_| !is_under_test(path)) else { continue };
            let mut root = document.root.clone();
            if root.as_object_mut().and_then(|root| root.shift_remove(&section.keys.events)).is_some() {
                self.workspace
                    .sandbox
                    .write(&self.workspace.sandbox.inside(path), Document::text_for(&file, &root).as_bytes())?;
            }
        }
        Ok(())
    }

    /// Where a host can install `plugin` from.
    fn source_of(&self, plugin: &Plugin) -> Plugin {
        Plugin { folder: self.scratch.plugins().join(&plugin.market).join(&plugin.name), ..plugin.clone() }
    }

    /// Where the host finds the module of `handler`, and what reports call it.
    fn module_of(&self, handler: &Handler) -> Option<(PathBuf, String)> {
        let (module, root) = (handler.module()?, &self.task.adapter.root);
        let moved = |from: &Path, to: PathBuf| Some(to.join(module.strip_prefix(from).ok()?));
        let in_the_project = || module.starts_with(root).then(|| self.workspace.sandbox.inside(module));
        let in_a_plugin =
            || handler.plugin.as_ref().and_then(|plugin| moved(&plugin.folder, self.source_of(plugin).folder));
        let in_the_home = || moved(handler.home.as_deref().unwrap_or("~".as_ref()), self.scratch.home());
        let place = in_the_project().or_else(in_a_plugin).or_else(in_the_home).unwrap_or(module.to_owned());
        Some((place, handler.function_owner()?.to_owned()))
    }

    /// Every file of the project, of `plugins` and of the case's home that has MCP servers.
    fn server_files(&self, plugins: &[Plugin]) -> Vec<ServerFile> {
        let sandbox = &self.workspace.sandbox;
        let of_project =
            self.task.adapter.folders(Folders::RootToStart).into_iter().map(|folder| sandbox.inside(folder));
        let hidden = of_project.chain([self.scratch.home()]).flat_map(|folder| server_files(sandbox, &folder, false));
        hidden.chain(plugins.iter().flat_map(|plugin| server_files(sandbox, &plugin.folder, true))).collect()
    }

    /// The key in its file and the host's name of the server that a case calls `written`, however that is spelt.
    fn server(&self, written: &str, files: &[ServerFile]) -> Option<(String, String)> {
        let known = self
            .task
            .loaded
            .server(written)
            .into_iter()
            .chain(&self.task.loaded.servers)
            .map(|server| (&server.key, &server.name));
        let all = known.chain(files.iter().flat_map(|file| &file.servers).map(|(key, _)| (key, key)));
        let is_alike =
            |(key, name): &(&String, &String)| [key, name].iter().any(|own| plain_name(own) == plain_name(written));
        all.filter(is_alike).min_by_key(|(key, _)| *key != written).map(|(key, name)| (key.clone(), name.clone()))
    }

    /// Puts stubs in the place of all servers, and has `steps` call them by the host's names.
    /// Gives the servers that have to be added, each with its tools, or why a call cannot be sent.
    fn stub_servers(&self, steps: &mut [ProjectStep], files: &[ServerFile]) -> io::Result<Result<Servers, String>> {
        let server_key = self.task.contract.table.config.as_ref().map_or("", |config| &config.keys.server);
        let is_a_hook =
            |server: &&Server| self.task.loaded.handlers.iter().any(|handler| handler.entry[server_key] == server.name);
        let of_hooks: Vec<&Server> = self.task.loaded.servers.iter().filter(is_a_hook).collect();
        let unchangeable = files.iter().filter(|file| !file.can_be_changed()).flat_map(|file| &file.servers);
        let kept: Vec<&String> = of_hooks
            .iter()
            .flat_map(|server| [&server.key, &server.name])
            .chain(unchangeable.map(|(key, _)| key))
            .collect();
        let (mut replaced, mut added) = (Servers::new(), Servers::new());
        for action in steps.iter_mut().map(|step| step.trigger.action.call_mut()) {
            let could_reach = |name: &&&String| match &*action {
                Action::Mcp { server, tool, .. } => format!("_{}_", plain_name(&format!("{server} {tool}")))
                    .contains(&format!("_{}_", plain_name(name))),
                Action::Tool { name: tool, .. } => {
                    plain_name(tool).contains("mcp")
                        || !tool_names(self.task.contract).iter().any(|known| known == tool)
                }
                _ => false,
            };
            if let Some(name) = kept.iter().find(could_reach) {
                return Ok(Err(format!(
                    "the call could reach the real server `{name}`, which a hook or an agent's file needs"
                )));
            }
            let Action::Mcp { server, tool, .. } = action else { continue };
            match self.server(server, files) {
                Some((key, name)) => {
                    replaced.entry(key).or_default().push(tool.clone());
                    *server = name;
                }
                None => added.entry(server.clone()).or_default().push(tool.clone()),
            }
        }
        let kept = Vec::from_iter(of_hooks.iter().map(|server| server.key.as_str()));
        for file in files.iter().filter(|file| file.can_be_changed()) {
            file.stub((&self.workspace.sandbox, self.scratch), &replaced, &kept)?;
        }
        // A file may have a server that this host does not load, and then the stub has to come from elsewhere.
        replaced.retain(|key, _| self.task.loaded.server(key).is_none());
        added.extend(replaced);
        Ok(Ok(added))
    }

    fn obstacle(&self, action: &Action) -> Option<String> {
        let workspace = &self.workspace;
        // A sandbox keeps the real file from the host.
        let is_open = workspace.sandbox.access().real_files;
        match action {
            Action::Read(path) if is_open && !workspace.can_read(Path::new(path)) => {
                Some(format!("with no sandbox, the host would read the real {path}"))
            }
            Action::Edit { path, .. } if is_open && !workspace.holds(Path::new(path)) => {
                Some(format!("with no sandbox, the host would write the real {path}"))
            }
            _ => None,
        }
    }

    /// A tool that the case calls by name, as the host has to be asked for it.
    fn call_of(&self, trigger: &Trigger, (name, input): (&str, &serde_json::Value), files: &[ServerFile]) -> Action {
        let is_mcp = |tool: &&hostcontract_tables::Tool| tool.means == "mcp" && tool.name.matches(name);
        let parts = self.task.contract.table.tools.iter().find(is_mcp).and_then(|tool| match tool.name.literals() {
            [start, joint, _] => {
                // A server's own name may have the joint in it.
                let rest = name.strip_prefix(start)?;
                let splits = || {
                    rest.match_indices(joint.as_str()).map(|(place, _)| (&rest[..place], &rest[place + joint.len()..]))
                };
                splits().filter(|(server, _)| self.server(server, files).is_some()).last().or(splits().next())
            }
            _ => None,
        });
        let first = firings(self.task.contract, &trigger.with(trigger.action.call().clone()), &self.workspace.folder)
            .ok()
            .and_then(|all| all.into_iter().next());
        let input = first
            .zip(input_field(self.task.contract))
            .map_or(input.clone(), |(firing, key)| firing.payload[key].clone());
        parts.map_or(Action::Tool { name: name.to_owned(), input: input.clone() }, |(server, tool)| Action::Mcp {
            server: server.to_owned(),
            tool: tool.to_owned(),
            input,
        })
    }

    fn step(&self, earlier: &[CaseStep], step: &CaseStep, servers: &[ServerFile]) -> ProjectStep {
        // A file outside the project always needs its dummy.
        let is_inside = step.trigger.action.path().is_some_and(|path| {
            !path.starts_with(['/', '~'])
                && !path.contains("..")
                && self
                    .task
                    .adapter
                    .folder
                    .join(path)
                    .ancestors()
                    .find(|own| own.symlink_metadata().is_ok())
                    .is_some_and(|own| own.canonicalize().is_ok_and(|real| real.starts_with(&self.task.adapter.root)))
        });
        let is_written = is_inside
            && earlier
                .iter()
                .any(|own| own.written_path().is_some() && own.written_path() == step.trigger.action.path());
        let mut trigger =
            if is_written { self.workspace.place_as_it_is(&step.trigger) } else { self.workspace.place(&step.trigger) };
        if let Action::Tool { name, input } = trigger.action.call() {
            *trigger.action.call_mut() = self.call_of(&trigger, (name, input), servers);
        }
        trigger.details.folder =
            trigger.details.folder.map(|folder| self.workspace.path_of(&folder).to_string_lossy().into_owned());
        let files = step.assertions.files.keys().map(|path| (path.clone(), self.workspace.path_of(path)));
        ProjectStep {
            trigger,
            model_verdict: step.model_verdict.clone(),
            files: files.collect(),
            result_check: step.result_check.clone(),
        }
    }

    pub(super) fn steps(&self, servers: &[ServerFile]) -> Vec<ProjectStep> {
        let all = &self.task.case.steps;
        all.iter().enumerate().map(|(place, step)| self.step(&all[..place], step, servers)).collect()
    }

    /// Gives what the supervisor has to know, or why an action cannot be sent.
    pub(super) fn prepare(
        &mut self,
        purpose: Purpose,
        around: &Surroundings,
    ) -> io::Result<Result<ProjectSession, String>> {
        let (Task { contract, adapter, loaded, case }, is_a_proof) = (self.task, purpose == Purpose::ProofOfTheStub);
        let mut handlers = loaded.handlers.clone();
        if let Some(Loose::Command(command, timeout)) = &adapter.loose {
            handlers
                .extend(handlers_for(contract, command, *timeout, case, &adapter.folder).map_err(io::Error::other)?);
        }
        if let Some(handler) = around.unsafe_handler(contract, &handlers) {
            return Ok(Err(format!(
                "{} would start a shell with no script, which runs the command under test",
                handler.in_words()
            )));
        }
        self.remove_other_hooks(is_a_proof)?;
        let may_call_a_server =
            case.triggers().any(|trigger| matches!(trigger.action.call(), Action::Mcp { .. } | Action::Tool { .. }));
        let needs_servers =
            !is_a_proof && (may_call_a_server || handlers.iter().any(|handler| handler.kind == HandlerKind::McpTool));
        let mut plugins = Vec::new();
        for plugin in adapter.plugins.iter().filter(|plugin| !is_a_proof && !plugin.is_installed) {
            // A package in the project may need the dependencies in the folders above it.
            if contract.has_only_functions() && plugin.folder.starts_with(&adapter.root) {
                plugins.push(Plugin { folder: self.workspace.sandbox.inside(&plugin.folder), ..plugin.clone() });
                continue;
            }
            let source = self.source_of(plugin);
            self.workspace.copy_plugin(contract, plugin, &source.folder)?;
            plugins.push(source);
        }
        // A host can be told not to start a project's servers, but not every host a plugin's.
        let has_servers = loaded.servers.iter().any(|server| server.plugin.is_some());
        let files = if needs_servers {
            self.server_files(&plugins)
        } else {
            let with_servers = plugins.iter().filter(|_| has_servers);
            with_servers.flat_map(|plugin| server_files(&self.workspace.sandbox, &plugin.folder, true)).collect()
        };
        let mut steps = self.steps(&files);
        let added_servers = match steps.iter().find_map(|step| self.obstacle(step.trigger.action.call())) {
            Some(obstacle) => Err(obstacle),
            None => self.stub_servers(&mut steps, &files)?,
        };
        let added_servers = match added_servers {
            Ok(servers) => servers.into_iter().collect(),
            Err(obstacle) => return Ok(Err(obstacle)),
        };
        Ok(Ok(ProjectSession {
            folder: self.workspace.folder.clone(),
            root: self.workspace.sandbox.inside(&adapter.root),
            loads_project: adapter.project_hooks != ProjectHooks::None,
            user_config: self.user_config()?,
            has_functions: !is_a_proof && handlers.iter().any(|handler| handler.kind == HandlerKind::Function),
            modules: handlers
                .iter()
                .filter_map(|handler| self.module_of(handler))
                .collect::<IndexSet<_>>()
                .into_iter()
                .collect(),
            fetched_packages: handlers.iter().filter_map(Handler::fetched_package).map(str::to_owned).collect(),
            has_installed_plugins: !is_a_proof && adapter.plugins.iter().any(|plugin| plugin.is_installed),
            plugins,
            earlier_installs: None,
            steps,
            variables: Vec::new(),
            added_servers,
            purpose,
            needs_servers,
            has_real_shell: case.preparation.has_real_shell,
            mode: case.mode.clone().filter(|_| !is_a_proof),
            has_no_hooks: is_a_proof || handlers.is_empty() && adapter.loose.is_none(),
            may_hook_requests: (handlers.iter().chain(&loaded.dropped))
                .any(|handler| handler.means == Some(Meaning::PermissionRequest)),
            input_field: input_field(self.task.contract).unwrap_or_default().to_owned(),
            command_key: input_key(self.task.contract, ActionKind::Shell, "{text}").unwrap_or_default(),
        }))
    }
}
