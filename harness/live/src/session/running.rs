//! A real host that runs in a copy of the project, and takes one case at a time.

use super::copy::ProjectCopy;
use super::reuse::{Needs, has_left_nothing};
use super::task::Task;
use crate::drivers;
use crate::error::{LiveError, doing};
use crate::observation::{NotObserved, Observation, Seen};
use crate::protocol::{Answer, CaseSteps, Opening, ProjectSession, ProjectStep, Purpose};
use crate::run::{HomeGuard, Options, Prepared, Supervisor};
use crate::scenario::Scenario;
use hostcontract_cases::{Action, Assertions, Case, CaseStep};
use hostcontract_predict::TestError;
use hostcontract_predict::config::{Loaded, Loader};
use hostcontract_predict::lint::source_texts;
use hostcontract_predict::simulated_host::input_field;
use hostcontract_predict::simulated_host::{Confinement, Surroundings, Workspace};
use hostcontract_sandbox::Activity;
use hostcontract_sandbox::{Attempt, Refusal, files};
use hostcontract_tables::{Effect, Tables};
use std::path::Path;

/// A host keeps its earlier sessions in memory.
const MOST_CASES: usize = 50;

pub(super) type Attempted<T> = Result<Result<T, NotObserved>, TestError>;

/// Its fields end in this order.
pub(super) struct Running<'t> {
    supervisor: Supervisor,
    workspace: Workspace,
    prepared: Prepared<'t>,
    /// Only where no sandbox keeps the host from the user's real home.
    guard: Option<HomeGuard>,
    /// `None` if it was started for one case alone.
    pub needs: Option<Needs>,
    loaded: Option<Loaded>,
    /// With what its processes had done by then.
    opened: Option<(Opening, Option<Activity>)>,
    cases: usize,
}

impl From<LiveError> for TestError {
    fn from(error: LiveError) -> Self {
        match error {
            LiveError::Target(error) => Self::Target(error),
            other => Self::Live(other.into()),
        }
    }
}

/// Corrects `seen` for a step whose file lies outside the copy, where the sandbox has made the tool fail.
fn allow_for_the_sandbox(step: &CaseStep, seen: &mut Seen, workspace: &Workspace, refusals: &[Refusal]) {
    let (Action::Edit { path, .. } | Action::Read(path)) = &step.trigger.action else { return };
    let file = workspace.path_of(path);
    let real = files::real_path(&file).unwrap_or_default();
    // It may be about a folder that had to be made first.
    let is_about_it =
        |refusal: &Refusal| matches!(&refusal.attempt, Attempt::Write(Some(own)) if real.starts_with(own));
    // Not every host reports an edit that has failed, but the sandbox has seen it try.
    if seen.may_have_failed && matches!(step.trigger.action, Action::Edit { .. }) && refusals.iter().any(is_about_it) {
        (seen.effect, seen.sign) = (Effect::Runs, "tried to write the file".to_owned());
    }
    let Assertions { texts, files, .. } = &step.assertions;
    seen.hides_its_file = matches!(step.trigger.action, Action::Read(_)) && workspace.hidden_files.contains(&real);
    if !workspace.holds(&file)
        && seen.effect == Effect::Runs
        && (!files.is_empty() || texts.keys().any(|key| *key != "input"))
    {
        let sign = "started the tool, but the sandbox kept it from the file outside the project, so what would happen next is not known";
        (seen.effect, seen.sign) = (Effect::Unknown, sign.to_owned());
    }
}

impl<'t> Running<'t> {
    /// It does not wait for the host. What that installs is kept in `installs` for later cases.
    pub(super) fn start(
        tables: &'t Tables,
        task: Task<'_>,
        purpose: Purpose,
        options: &Options,
        installs: Option<&Path>,
    ) -> Attempted<Self> {
        let Task { contract, adapter, case, .. } = task;
        let options = &Options { network: adapter.has_network(case), ..options.clone() };
        let scenario = Scenario::for_triggers(contract, case.triggers());
        let mut prepared = Prepared::new(tables, &contract.open_target(), &scenario, options)?;
        let (scratch, copying) = (prepared.plan.scratch.clone(), || doing("copy", &adapter.root));
        let mut workspace =
            Workspace::new(contract, (adapter, task.loaded), Confinement::CopyForAHost, &prepared.folder, case)
                .map_err(copying())?;
        if case.preparation.has_real_shell && workspace.sandbox.access() != Default::default() {
            let obstacle = "a command is really run only inside the sandbox, and without network access";
            return Ok(Err(NotObserved::Obstacle(obstacle.to_owned())));
        }
        let driver = drivers::of(&prepared.plan.host)?;
        let guard = workspace.sandbox.access().real_files.then(|| HomeGuard::watch(driver));
        let mut around = Surroundings::new(&workspace.folder, &scratch.home(), &scratch.temp(), false);
        let search_path = format!("{}:{}", prepared.plan.users_path, prepared.plan.search_path);
        let mut own = indexmap::IndexMap::<_, _>::from_iter(
            Surroundings::without_retries().into_iter().filter(|_| !options.network),
        );
        own.extend(workspace.variables(&case.preparation, &search_path)?);
        around.variables.extend(own.clone());
        workspace
            .prepare(contract, adapter, &case.preparation, &around.variables)
            .map_err(|cause| TestError::Preparation { case: case.name.clone(), cause })?;
        let as_prepared =
            || Loader::load_from(tables, contract, adapter, &workspace.prepared(&adapter.root), &scratch.home());
        let loaded = workspace.is_prepared.then(as_prepared).transpose()?;
        let task = Task { loaded: loaded.as_ref().unwrap_or(task.loaded), ..task };
        around.variables.extend(task.loaded.variables.clone());
        let mut copy = ProjectCopy { task, workspace: &mut workspace, scratch: &scratch };
        let project = match copy.prepare(purpose, &around).map_err(copying())? {
            Ok(project) => ProjectSession {
                variables: own.into_iter().collect(),
                earlier_installs: installs.filter(|_| !project.plugins.is_empty()).map(Path::to_owned),
                ..project
            },
            Err(obstacle) => return Ok(Err(NotObserved::Obstacle(obstacle))),
        };
        (prepared.plan.project, prepared.plan.search_path) = (Some(project), search_path);
        let supervisor = Supervisor::start(&prepared.plan, &workspace.sandbox)?;
        let needs = Needs::of(adapter, case).filter(|_| purpose == Purpose::Case && !prepared.plan.is_in_a_terminal());
        Ok(Ok(Self { supervisor, workspace, prepared, guard, needs, loaded, opened: None, cases: 0 }))
    }

    fn answer(&mut self, options: &Options) -> Attempted<Answer> {
        let answer = self.supervisor.answer(&options.cancel)?;
        let refused = |what, help| Err(LiveError::Refused { what, help }.into());
        if let Some(changed) = self.guard.as_ref().and_then(HomeGuard::finding) {
            return refused(
                format!("{} changed during the run", changed.path.display()),
                "look at the file, and run again",
            );
        }
        match answer {
            Answer::Ran(_) => refused("the run was stopped".to_owned(), "run it again"),
            Answer::NotObserved(NotObserved::HostFailed(how)) => {
                let remark = self.prepared.managed.remark().map(|remark| format!("; {remark}")).unwrap_or_default();
                Ok(Err(NotObserved::HostFailed(self.workspace.with_real_paths(&how) + &remark)))
            }
            Answer::NotObserved(obstacle) => Ok(Err(obstacle)),
            other => Ok(Ok(other)),
        }
    }

    fn keep_the_install(&self) {
        let (scratch, project) = (&self.prepared.plan.scratch, self.prepared.plan.project.as_ref());
        if let Some((installs, name)) = project.and_then(|own| own.earlier_installs.as_ref()).zip(scratch.0.file_name())
        {
            // There is none if the host has refused a plugin, or an earlier one was used.
            let _ = std::fs::rename(scratch.installed(), installs.join(name));
        }
    }

    /// Waits until the host has loaded the project.
    pub(super) fn opening(&mut self, options: &Options) -> Attempted<Opening> {
        if self.opened.is_none() {
            match self.answer(options)? {
                Ok(Answer::Opened(opening)) => {
                    self.keep_the_install();
                    self.opened = Some((opening, self.needs.as_ref().and_then(|_| self.workspace.sandbox.activity())));
                }
                Ok(_) => return Err(LiveError::Supervisor("it sent an unexpected message".to_owned()).into()),
                Err(why) => return Ok(Err(why)),
            }
        }
        Ok(Ok(self.opened.as_ref().map(|(opening, _)| opening.clone()).unwrap_or_default()))
    }

    /// Whether a command that got past the stub would still be kept from the network and from the user's files.
    pub(crate) fn is_confined(&self) -> bool {
        self.workspace.sandbox.access() == Default::default()
    }

    fn is_the_host(&self, program: &Path) -> bool {
        let names = drivers::of(&self.prepared.plan.host)
            .map(|driver| [driver.programs(), driver.helpers()].concat())
            .unwrap_or_default();
        program.file_name().is_some_and(|name| names.iter().any(|own| name == *own))
            || self.prepared.plan.program.canonicalize().is_ok_and(|own| own == program)
    }

    fn steps(&mut self, task: Task<'_>) -> Vec<ProjectStep> {
        match (&self.needs, &self.prepared.plan.project) {
            (None, Some(project)) => project.steps.clone(),
            _ => ProjectCopy { task, workspace: &mut self.workspace, scratch: &self.prepared.plan.scratch }.steps(&[]),
        }
    }

    /// `None` if the case needs a new process.
    pub(super) fn take(&mut self, task: Task<'_>, options: &Options) -> Attempted<Option<Observation>> {
        self.take_from(0, task, options)
    }

    /// The steps before `first` have been taken in this session already.
    pub(super) fn take_from(
        &mut self,
        first: usize,
        task: Task<'_>,
        options: &Options,
    ) -> Attempted<Option<Observation>> {
        let Opening { mut listing, has_own_sandbox, .. } = match self.opening(options)? {
            Ok(opening) => opening,
            Err(why) => return Ok(Err(why)),
        };
        let steps = match first {
            0 => CaseSteps::New(self.steps(task)),
            _ => {
                // Placing an earlier step again would bring back a file that has gone since.
                let case = &Case { steps: task.case.steps[first..].to_vec(), ..task.case.clone() };
                CaseSteps::Further(
                    ProjectCopy {
                        task: Task { case, ..task },
                        workspace: &mut self.workspace,
                        scratch: &self.prepared.plan.scratch,
                    }
                    .steps(&[]),
                )
            }
        };
        self.supervisor.send(&steps)?;
        self.cases += 1;
        let mut steps = match self.answer(options)? {
            Ok(Answer::Seen(steps)) => steps,
            Ok(_) => return Ok(Ok(None)),
            Err(why) => return Ok(Err(why)),
        };
        // The supervisor's own children are the host's, whatever they are called.
        let driver = drivers::of(&self.prepared.plan.host)?;
        let is_of_the_host = |Refusal { program, commands, .. }: &Refusal| {
            self.is_the_host(program)
                || commands.len() <= 2
                || commands.iter().any(|line| driver.starts_for_itself(line))
        };
        let (of_the_host, refusals): (Vec<_>, _) =
            self.supervisor.refusals.take().into_iter().partition(is_of_the_host);
        let workspace = &self.workspace;
        for (step, seen) in task.case.steps[first..].iter().zip(&mut steps) {
            allow_for_the_sandbox(step, seen, workspace, &of_the_host);
            let own = seen.payloads.iter().filter(|(_, is_lead_up)| !is_lead_up);
            let input = own.filter_map(|(payload, _)| payload.get(input_field(task.contract)?)).next();
            seen.misleading_folders =
                input.map(|input| workspace.misleading_folders(&input.to_string())).unwrap_or_default();
            seen.output.change_texts(|text| workspace.with_real_paths(text));
            let shown = seen.shown.iter_mut();
            let shown = shown.flat_map(|shown| {
                [&mut shown.screen, &mut shown.request, &mut shown.earlier_request, &mut shown.system_prompt]
            });
            shown.chain([&mut seen.sign]).for_each(|text| *text = workspace.with_real_paths(text));
        }
        for error in listing.errors.iter_mut() {
            *error = workspace.with_real_paths(error);
        }
        Ok(Ok(Some(Observation { listing, steps, refusals, loaded: self.loaded.clone(), has_own_sandbox })))
    }

    /// Whether it can take another case after the one that gave `observation`.
    pub(crate) fn can_go_on(&self, task: Task<'_>, observation: &Observation) -> bool {
        let Some((opening, Some(start))) = &self.opened else { return false };
        let reads_the_transcript = || {
            let handlers = task.loaded.handlers.iter().flat_map(|handler| source_texts(task.contract, handler));
            handlers.into_iter().any(|text| text.to_lowercase().contains("transcript"))
        };
        let has_left_nothing = |now: Activity| {
            has_left_nothing(start, &now, &self.prepared.plan.scratch, &|program| self.is_the_host(program))
        };
        opening.can_renew
            && self.cases < MOST_CASES
            && observation.steps.iter().all(|seen| seen.effect != Effect::Unknown)
            && !(self.cases == 1 && opening.marks_renewals && reads_the_transcript())
            && self.workspace.sandbox.activity().is_some_and(has_left_nothing)
    }
}
