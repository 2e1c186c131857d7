//! The real hosts of one test: their builds, and the processes that wait for further cases.

use super::builds;
use super::builds::{Build, HostNeed};
use super::obstacles::obstacle;
use super::reuse::{Needs, can_follow};
use super::running::{Attempted, Running};
use super::task::Task;
use crate::error::LiveError;
use crate::observation::{NotObserved, Observation};
use crate::protocol::{ProjectSession, Purpose};
use crate::run::Options;
use hostcontract_cases::{Action, Case, Preparation, Trigger};
use hostcontract_predict::TestError;
use hostcontract_predict::config::{Adapter, Loaded};
use hostcontract_sandbox::ScratchFolder;
use hostcontract_tables::{Contract, Tables, Target};
use std::sync::atomic::{AtomicBool, Ordering};
use std::sync::{Mutex, MutexGuard, OnceLock, PoisonError};

/// Set, it gives each case a process of its own, and its own installation of the plugins.
const NO_REUSE: &str = "HOSTCONTRACT_NO_REUSE";

/// Each process that waits holds its memory and a copy of the project.
const WAITING_PER_CORE: usize = 3;

pub struct Hosts<'t> {
    tables: &'t Tables,
    options: Options,
    wanted: HostNeed,
    /// Whether a core is left to start a host ahead of its case.
    has_a_spare_core: bool,
    found: Mutex<Vec<(Target, Result<Build, String>)>>,
    waiting: Mutex<Vec<Running<'t>>>,
    /// What came of proving the stub in the project, by how that was prepared.
    proofs: Mutex<Vec<(Preparation, Result<(), NotObserved>)>>,
    /// What hosts have installed for earlier cases.
    installs: OnceLock<Option<ScratchFolder>>,
    /// Whether the last case has left something behind, so that the next will most likely do so too.
    uses_hosts_up: AtomicBool,
    may_reuse: AtomicBool,
    /// Whether each case is the one before with a further step.
    is_one_session: bool,
    session: Mutex<Option<OpenSession<'t>>>,
}

/// A host that waits for a further step.
struct OpenSession<'t> {
    running: Running<'t>,
    /// The steps that it was set up for come first.
    taken: Vec<Trigger>,
    observation: Observation,
}

fn locked<T>(mutex: &Mutex<T>) -> MutexGuard<'_, T> {
    mutex.lock().unwrap_or_else(PoisonError::into_inner)
}

/// Gives the value of an [`Attempted`], or returns why there is none.
macro_rules! observed {
    ($attempted:expr) => {
        match $attempted? {
            Ok(value) => value,
            Err(why) => return Ok(Err(why)),
        }
    };
}

impl<'t> Hosts<'t> {
    pub fn new(tables: &'t Tables, options: Options, wanted: HostNeed, has_a_spare_core: bool) -> Self {
        let (found, waiting, proofs, uses_hosts_up) = Default::default();
        let may_reuse = AtomicBool::new(std::env::var_os(NO_REUSE).is_none());
        Self {
            tables,
            options,
            wanted,
            has_a_spare_core,
            found,
            waiting,
            proofs,
            installs: OnceLock::new(),
            uses_hosts_up,
            may_reuse,
            is_one_session: false,
            session: Mutex::default(),
        }
    }

    /// Hosts that keep the session of a case open, and go on in it when that case comes again with a further step.
    pub fn for_one_session(tables: &'t Tables, options: Options) -> Self {
        Self {
            is_one_session: true,
            may_reuse: AtomicBool::new(false),
            ..Self::new(tables, options, HostNeed::Always, false)
        }
    }

    /// `None` if the last step needs a host that is set up otherwise, which then takes all the steps again.
    fn go_on(&self, task: Task<'_>) -> Attempted<Option<Observation>> {
        let (Some(mut open), Some(last)) = (locked(&self.session).take(), task.case.triggers().last()) else {
            return Ok(Ok(None));
        };
        if open.taken.len() + 1 < task.case.steps.len() || !can_follow(task.adapter, &open.taken, last) {
            return Ok(Ok(None));
        }
        let Some(further) = observed!(open.running.take_from(open.taken.len(), task, &self.options)) else {
            return Ok(Ok(None));
        };
        open.taken.push(last.clone());
        open.observation.steps.extend(further.steps);
        open.observation.refusals.extend(further.refusals);
        Ok(Ok(Some(locked(&self.session).insert(open).observation.clone())))
    }

    fn start(&self, task: Task<'_>, purpose: Purpose) -> Attempted<Running<'t>> {
        let is_its_build = |(build, _): &Build| {
            build.host == task.contract.table.name && build.version.as_ref() == Some(&task.contract.version)
        };
        let builds = Vec::from_iter(locked(&self.found).iter().filter_map(|(_, build)| build.clone().ok()));
        let program = builds.into_iter().find(is_its_build).and_then(|(_, program)| program);
        let new_folder = || std::env::var_os(NO_REUSE).is_none().then(ScratchFolder::new)?.ok();
        let installs = if task.adapter.plugins.is_empty() { &None } else { self.installs.get_or_init(new_folder) };
        let options = Options { program, ..self.options.clone() };
        Running::start(self.tables, task, purpose, &options, installs.as_ref().map(ScratchFolder::path))
    }

    /// A case that changes the project may change how commands are started, and so needs a proof of its own.
    fn prove_the_stub(&self, task: Task<'_>) -> Attempted<()> {
        let prove = || {
            let mut running = observed!(self.start(task, Purpose::ProofOfTheStub));
            Ok(running.take(task, &self.options)?.map(drop))
        };
        let preparation = &task.case.preparation;
        if preparation.setup.is_some() && !preparation.is_shared {
            return prove();
        }
        let mut proofs = locked(&self.proofs);
        if let Some((_, earlier)) = proofs.iter().find(|(earlier, _)| earlier == preparation) {
            return Ok(earlier.clone());
        }
        prove().inspect(|outcome| proofs.push((preparation.clone(), outcome.clone())))
    }

    fn waiting_for(&self, needs: &Option<Needs>) -> Option<Running<'t>> {
        let mut waiting = locked(&self.waiting);
        let place = waiting.iter().position(|running| running.needs == *needs)?;
        Some(waiting.remove(place))
    }

    fn observe(&self, task: Task<'_>) -> Attempted<Observation> {
        let Task { contract, adapter, case, .. } = task;
        // The judge may also try a variant of the steps so far, which is no part of the session.
        let is_longer = self.is_one_session
            && locked(&self.session).as_ref().is_none_or(|open| open.taken.len() < case.steps.len());
        if is_longer && let Some(observation) = observed!(self.go_on(task)) {
            return Ok(Ok(observation));
        }
        let sends_a_command = !case.preparation.has_real_shell && case.triggers().any(ProjectSession::sends_a_command);
        let is_verified = contract.table.verified().contains(&contract.version);
        if sends_a_command && !is_verified {
            observed!(self.prove_the_stub(task));
        }
        let may_reuse = self.may_reuse.load(Ordering::Relaxed);
        let mut running = match self.waiting_for(&Needs::of(adapter, case)) {
            Some(running) => running,
            None => observed!(self.start(task, Purpose::Case)),
        };
        let opening = observed!(running.opening(&self.options));
        if sends_a_command && is_verified && !(opening.is_stub_certain && running.is_confined()) {
            observed!(self.prove_the_stub(task));
        }
        // A file that a case reads is made for it, and must not be there for the next.
        let makes_a_file = case.triggers().any(|trigger| matches!(trigger.action, Action::Read(_)));
        let starts_the_next = self.has_a_spare_core && self.uses_hosts_up.load(Ordering::Relaxed);
        if may_reuse && starts_the_next && running.needs.is_some() && !opening.runs_hooks_at_once && !makes_a_file {
            let next = observed!(self.start(task, Purpose::Case));
            locked(&self.waiting).push(next);
        }
        let Some(observation) = observed!(running.take(task, &self.options)) else {
            self.may_reuse.store(false, Ordering::Relaxed);
            locked(&self.waiting).clear();
            drop(running);
            return self.observe(task);
        };
        if is_longer {
            let taken = case.triggers().cloned().collect();
            *locked(&self.session) = Some(OpenSession { running, taken, observation: observation.clone() });
            return Ok(Ok(observation));
        }
        let goes_on = self.may_reuse.load(Ordering::Relaxed) && running.can_go_on(task, &observation);
        self.uses_hosts_up.store(!goes_on, Ordering::Relaxed);
        if goes_on {
            let mut waiting = locked(&self.waiting);
            waiting.insert(0, running);
            waiting.truncate(std::thread::available_parallelism().map_or(1, usize::from) * WAITING_PER_CORE);
        }
        Ok(Ok(observation))
    }

    /// The build that judges `target`, or why none can.
    pub fn find(&self, target: &Target) -> Result<Result<Target, String>, TestError> {
        let mut found = locked(&self.found);
        let build = match found.iter().find(|(earlier, _)| earlier == target) {
            Some((_, build)) => build.clone(),
            None => builds::find(self.tables, target, &self.options, self.wanted)?,
        };
        found.push((target.clone(), build.clone()));
        match build {
            Err(what) if self.are_required() => {
                Err(LiveError::Refused { what, help: "remove --live to get predicted results" }.into())
            }
            build => Ok(build.map(|(target, _)| target)),
        }
    }

    /// Whether the user has ruled a prediction out.
    pub fn are_required(&self) -> bool {
        self.wanted == HostNeed::Always
    }

    /// Has the host take the steps of `case` in a fresh copy of the user's own files.
    pub fn take(
        &self,
        contract: &Contract<'_>,
        adapter: &Adapter,
        loaded: &Loaded,
        case: &Case,
    ) -> Attempted<Observation> {
        let transcript = case
            .preparation
            .transcript
            .as_ref()
            .map(|_| "a real host writes its own transcript, and cannot be given the case's");
        match transcript.or_else(|| case.triggers().find_map(|trigger| obstacle(contract, trigger))) {
            Some(obstacle) => Ok(Err(NotObserved::Obstacle(obstacle.to_owned()))),
            None => self.observe(Task { contract, adapter, loaded, case }),
        }
    }

    /// Ends the hosts that were kept for further cases of the same adapter.
    pub fn end_sessions(&self) {
        locked(&self.waiting).clear();
        locked(&self.proofs).clear();
        self.uses_hosts_up.store(false, Ordering::Relaxed);
    }
}
