//! One session of the simulated host: its copy, its hooks, and firing an event at them.

use super::background::Background;
use super::combine::{combine, weight};
use super::hook_run::HookRun;
use super::host_files;
use super::launcher::{Launcher, Surroundings};
use super::matching::Matching;
use super::payloads::Firing;
use super::payloads::firings;
use super::payloads::handlers_for;
use super::payloads::with_whole_path;
use super::prediction::Prediction;
use super::runner::{Left, Runner};
use super::workspace::{Confinement, Workspace};
use crate::config::unchecked_around;
use crate::config::{Adapter, Handler, Loaded, Loader, Loose, Unchecked};
use crate::error::TestError;
use hostcontract_base::json::FieldPath;
use hostcontract_cases::{Action, Case, ModelVerdict, Trigger};
use hostcontract_report::Severity;
use hostcontract_sandbox::process::Process;
use hostcontract_tables::choices::PayloadPaths;

use hostcontract_base::text_file::read_text;
use hostcontract_tables::{Contract, Effect, Tables};
use serde_json::Value;
use std::borrow::Cow;
use std::time::Duration;

/// How far a session has come.
#[derive(Debug, Default)]
pub(super) struct Progress {
    pub has_started: bool,
    pub is_in_a_turn: bool,
    pub was_stop_blocked: bool,
    /// Whether a compaction has begun, and its later events are still to fire.
    pub is_compacting: bool,
    pub skill: Option<String>,
    /// Whether a tool has changed files in a way that is not simulated.
    pub are_files_unknown: bool,
}

/// What is noted while one step is taken.
#[derive(Debug, Default)]
pub(super) struct StepLog {
    pub runs: Vec<HookRun>,
    /// How many of those only led up to the action.
    pub lead_up: usize,
    pub heard: Option<usize>,
    pub is_by_a_rule: bool,
    /// What the last tool got.
    pub input: Option<Value>,
    pub delay: Duration,
    pub model_verdict: Option<ModelVerdict>,
}

pub struct SimulatedHost<'a> {
    pub contract: &'a Contract<'a>,
    pub(super) loaded: Cow<'a, Loaded>,
    handlers: Vec<Handler>,
    pub(super) is_whole: bool,
    /// What the case brings that the table has not checked.
    pub(super) unchecked: Vec<Unchecked>,
    /// The text of each file of settings, as it was loaded.
    pub(super) settings: Vec<Option<Vec<u8>>>,
    mode: Option<String>,
    pub(super) progress: Progress,
    pub(super) log: StepLog,
    /// What comes before each payload.
    pub prefix: String,
    /// A field that each payload is sent without.
    pub left_out: Option<FieldPath>,
    pub(super) background: Background<(usize, Launcher)>,
    /// What hooks have left running. It lasts as long as the session.
    children: Vec<Process>,
    pub(super) around: Surroundings,
    pub workspace: Workspace,
    _scratch: hostcontract_sandbox::ScratchFolder,
}

impl<'a> SimulatedHost<'a> {
    /// Leaves the other hooks out of this session.
    pub fn keep_hooks(&mut self, is_kept: fn(&Handler) -> bool) {
        self.handlers.retain(is_kept);
    }

    pub fn new(
        tables: &Tables,
        contract: &'a Contract<'a>,
        (adapter, loaded): (&Adapter, &'a Loaded),
        case: &Case,
        confinement: Confinement,
    ) -> Result<Self, TestError> {
        let scratch = hostcontract_sandbox::ScratchFolder::new()?;
        let real = scratch.path().to_owned();
        let (home, temporary) = (real.join("home"), real.join("tmp"));
        [&home, &temporary].into_iter().try_for_each(std::fs::create_dir)?;
        let mut workspace = Workspace::new(contract, (adapter, loaded), confinement, &scratch, case)?;
        let mut around = Surroundings::new(&workspace.folder, &home, &temporary, workspace.is_in_place);
        if !workspace.sandbox.access().network {
            around.variables.extend(Surroundings::without_retries());
        }
        let search_path = around.variables.get("PATH").cloned().unwrap_or_default();
        around.variables.extend(workspace.variables(&case.preparation, &search_path)?);
        workspace
            .prepare(contract, adapter, &case.preparation, &around.variables)
            .map_err(|cause| TestError::Preparation { case: case.name.clone(), cause })?;
        let loaded = match workspace.is_prepared {
            true => {
                Cow::Owned(Loader::load_from(tables, contract, adapter, &workspace.prepared(&adapter.root), &home)?)
            }
            false => Cow::Borrowed(loaded),
        };
        let unchecked = unchecked_around(contract, case, &home);
        around.variables.extend(loaded.variables.clone());
        host_files::install_plugins(contract, &adapter.plugins, &around, &mut workspace)?;
        if let Some(text) = &case.preparation.transcript {
            host_files::start_transcript(contract, &mut around, text)?;
        }

        let mut handlers = loaded.handlers.clone();
        if let Some(Loose::Command(command, timeout)) = &adapter.loose {
            handlers.extend(handlers_for(contract, command, *timeout, case, &adapter.folder)?);
        }
        let (progress, log, prefix, left_out, background, children) = Default::default();
        let (is_whole, mode) = (adapter.is_whole, case.mode.clone().or(loaded.mode.clone()));
        Ok(Self {
            contract,
            loaded,
            handlers,
            is_whole,
            unchecked,
            settings: workspace.settings(contract),
            mode,
            progress,
            log,
            prefix,
            left_out,
            background,
            children,
            around,
            workspace,
            _scratch: scratch,
        })
    }

    pub fn handlers(&self) -> &[Handler] {
        &self.handlers
    }

    /// `trigger` with its paths in the copy, and its server under the host's name for it.
    pub fn place(&self, trigger: &Trigger) -> Trigger {
        let mut trigger = trigger.clone();
        if let Action::Read(path) | Action::Edit { path, .. } = trigger.action.call_mut()
            && self.contract.chooses(|facts| &facts.paths, PayloadPaths::DotsResolved)
            && !path.ends_with('/')
        {
            *path = hostcontract_sandbox::files::tidy(&self.workspace.path_of(path)).to_string_lossy().into_owned();
        }
        let mut trigger = self.workspace.place(&trigger);
        match trigger.action.call_mut() {
            Action::Read(path) if self.workspace.can_read(std::path::Path::new(path)) => {
                trigger.details.output =
                    read_text(&self.workspace.sandbox.readable(std::path::Path::new(path))).ok().map(Value::from);
            }
            Action::Mcp { server, .. } => {
                *server = self.loaded.server(server).map_or(server.clone(), |own| own.name.clone())
            }
            Action::Tool { input, .. } => *input = with_whole_path(self.contract, input, &self.workspace.folder),
            _ => {}
        }
        trigger
    }

    pub fn firings(&self, trigger: &Trigger) -> Result<Vec<Firing>, TestError> {
        Ok(firings(self.contract, trigger, &self.workspace.folder)?)
    }

    /// Starts all the hooks that hear each of `firings` together, until one event is blocked.
    pub(super) fn fire(&mut self, trigger: &Trigger, firings: &[Firing]) -> Result<Prediction, TestError> {
        let course = firings.first().map_or(Effect::Runs, Firing::course);
        let mode = self.contract.fact(|facts| &facts.plain_modes).zip(self.mode.as_ref());
        let dress = |firing: &Firing| {
            let mut firing = host_files::dressed(self.contract, &self.around, firing, trigger);
            if let Some((modes, mode)) = mode.filter(|(modes, _)| !trigger.details.fields.contains_key(&modes.field))
                && let Some(field) =
                    firing.payload.get_mut(&modes.field).filter(|_| !matches!(trigger.action, Action::Payload(_)))
            {
                *field = mode.as_str().into();
            }
            firing
        };
        let firings: Vec<Firing> = firings.iter().map(dress).collect();
        let hearing =
            Matching { contract: self.contract, handlers: &self.handlers, trigger, folder: &self.workspace.folder };
        let mut decided = None::<Prediction>;
        for (place, firing) in firings.iter().enumerate() {
            let (handlers, uncertain) = hearing.handlers(firing);
            let runner = Runner {
                contract: self.contract,
                sandbox: &self.workspace.sandbox,
                around: &self.around,
                servers: &self.loaded.servers,
                model_verdict: self.log.model_verdict.as_ref(),
                firing,
                prefix: &self.prefix,
                left_out: self.left_out.as_ref(),
            };
            let first = self.log.runs.len();
            for (run, left) in runner.run_together(&handlers)? {
                match left {
                    Left::Nothing => {}
                    Left::Children(process) => self.children.push(process),
                    Left::Background(process, launcher) => {
                        self.background.keep((self.log.runs.len(), launcher), process, run.handler.timeout)
                    }
                }
                self.log.runs.push(run);
                self.log.heard.get_or_insert(place);
            }
            let times = self.log.runs[first..].iter().map(|run| run.elapsed);
            self.log.delay +=
                if self.log.runs.get(first).is_some_and(|run| self.contract.combining(&run.firing.event).is_in_order())
                {
                    times.sum()
                } else {
                    times.max().unwrap_or_default()
                };
            let in_doubt = uncertain.first().map(|handler| {
                Prediction::without_claim(
                    Effect::Unknown,
                    format!(
                        "hostcontract cannot predict whether the call matches the condition of `{}`; test it on the real host",
                        handler.label()
                    ),
                )
            });
            let all = decided
                .take()
                .into_iter()
                .chain(combine(self.contract, &self.log.runs[first..], course))
                .chain(in_doubt);
            decided = all.rev().max_by_key(|prediction| (weight(prediction.effect, course), prediction.context));
            if decided.as_ref().is_some_and(|prediction| prediction.effect == Effect::Blocked) {
                break;
            }
        }
        let are_some_dropped = self.loaded.findings.iter().any(|finding| finding.severity == Severity::Error);
        Ok(decided.unwrap_or_else(|| Prediction::without_claim(course, hearing.why_none(&firings, are_some_dropped))))
    }
}
