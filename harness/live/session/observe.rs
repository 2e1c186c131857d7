//! One case on the real host: a run with the hooks, and a control run without them.

use super::copy::ProjectCopy;
use crate::adapter::{
    Action, Adapter, Assertions, Case, Confinement, Loaded, Seen, Step, Surroundings, Trigger, Workspace,
};
use crate::live::error::{LiveError, doing};
use crate::live::protocol::{Ending, ProjectSession};
use crate::live::run::{Options, Prepared};
use crate::live::scenario::Scenario;

use crate::system::{Attempt, Refusal, files};
use crate::table::{ActionKind, Contract, Effect, Tables};

/// The events that such a session can bring about, besides those of the actions.
const EVENTS: [&str; 8] = [
    "tool.batch",
    "task.create",
    "task.complete",
    "compact.after",
    "session.end",
    "message.display",
    "model.request.before",
    "model.request.after",
];

pub(super) struct Session<'a> {
    pub tables: &'a Tables,
    pub contract: &'a Contract<'a>,
    pub adapter: &'a Adapter,
    pub loaded: &'a Loaded,
    pub case: &'a Case,
    pub options: &'a Options,
}

/// Corrects `seen` for a step whose file lies outside the copy, where the sandbox has made the tool fail.
fn allow_for_the_sandbox(step: &Step, seen: &mut Seen, workspace: &Workspace, refusals: &[Refusal]) {
    let (Action::Edit { path, .. } | Action::Read(path)) = &step.trigger.action else { return };
    let file = workspace.path_of(path);
    let real = files::real_path(&file).unwrap_or_default();
    // It may be about a folder that had to be made first.
    let is_about_it =
        |refusal: &Refusal| matches!(&refusal.attempt, Attempt::Write(Some(own)) if real.starts_with(own));
    // Not every host reports an edit that has failed, but the sandbox has seen it try.
    if seen.effect == Effect::Blocked
        && matches!(step.trigger.action, Action::Edit { .. })
        && refusals.iter().any(is_about_it)
    {
        (seen.effect, seen.sign) = (Effect::Runs, "tried to write the file".to_owned());
    }
    seen.is_outside = !workspace.sandbox.holds(&file);
    let Assertions { texts, files, .. } = &step.assertions;
    if seen.is_outside && seen.effect == Effect::Runs && (!files.is_empty() || texts.keys().any(|key| *key != "input"))
    {
        let sign = "started the tool, but the sandbox kept it from the file outside the project, so what would follow is not known";
        (seen.effect, seen.sign) = (Effect::Unknown, sign.to_owned());
    }
}

fn compare_with_the_control(step: &Step, seen: &mut Seen, control: &Seen) {
    let is_told_alike = control.told == seen.told;
    let is_on_a_file = matches!(step.trigger.action, Action::Edit { .. } | Action::Read(_));
    // Settings that switch all hooks off also silence ours, which would have reported that the tool failed by itself.
    if is_on_a_file
        && is_told_alike
        && !seen.told.is_empty()
        && (seen.effect, control.effect) == (Effect::Blocked, Effect::Runs)
    {
        (seen.effect, seen.sign) = (Effect::Runs, "ran the tool, which failed as it does without hooks".to_owned());
    }
    seen.is_without_hooks_too =
        is_told_alike && seen.effect == control.effect && !matches!(seen.effect, Effect::Unknown);
}

impl Session<'_> {
    fn meaning<'t>(&'t self, trigger: &'t Trigger) -> Option<&'t str> {
        let Action::Event(name) = &trigger.action else { return None };
        Some(self.contract.event(name).map_or(name, |(_, event)| &event.means))
    }

    fn obstacle(&self, trigger: &Trigger) -> Option<&'static str> {
        let (action, meaning) = (trigger.action.call(), self.meaning(trigger));
        let is_of_another_source = trigger
            .details
            .source
            .as_deref()
            .is_some_and(|source| ![Action::RESUMED, Action::CLEARED, Action::COMPACTED].contains(&source));
        if matches!(action, Action::Payload(_))
            || meaning.is_some_and(|means| !EVENTS.contains(&means))
            || !trigger.details.fields.is_empty()
            || is_of_another_source
        {
            return Some("a live session cannot bring this event or payload about");
        }
        if let Action::Tool { name, input } = action {
            let has_a_stub =
                self.contract.table.tools.iter().any(|tool| {
                    tool.name.matches(name) && ["shell", "file.edit", "mcp"].contains(&tool.means.as_str())
                });
            if !has_a_stub
                && self.contract.input_key(ActionKind::Shell, "{text}").is_some_and(|key| input.get(key).is_some())
            {
                return Some("this tool would really run its command");
            }
        }
        None
    }

    /// What the host did in each step, or why it cannot be asked in this way.
    pub fn observe(&self) -> Result<Result<Vec<Seen>, String>, LiveError> {
        if let Some(obstacle) = self.case.triggers().find_map(|trigger| self.obstacle(trigger)) {
            return Ok(Err(obstacle.to_owned()));
        }
        // The control also proves the stub of the shell, which has to come before any command of the user's.
        let early_control =
            match self.case.triggers().any(ProjectSession::sends_a_command).then(|| self.run(true)).transpose()? {
                Some(Err(obstacle)) => return Ok(Err(obstacle)),
                control => control.and_then(Result::ok),
            };
        let mut seen = match self.run(false)? {
            Ok(seen) => seen,
            obstacle => return Ok(obstacle),
        };
        if seen.iter().any(|step| !matches!(step.effect, Effect::Runs | Effect::Unknown)) {
            let control = early_control.map_or_else(|| self.run(true), |control| Ok(Ok(control)))?;
            for ((seen, control), step) in seen.iter_mut().zip(control.unwrap_or_default()).zip(&self.case.steps) {
                compare_with_the_control(step, seen, &control);
            }
        }
        Ok(Ok(seen))
    }

    fn run(&self, is_control: bool) -> Result<Result<Vec<Seen>, String>, LiveError> {
        let Self { tables, contract, adapter, loaded, case, options } = self;
        let options = &Options { network: adapter.has_network(case), ..(*options).clone() };
        let mut prepared = Prepared::new(
            tables,
            &contract.open_target(),
            &Scenario::for_triggers(contract, case.triggers()),
            options,
        )?;
        let (scratch, copying) = (prepared.plan.scratch.clone(), || doing("copy", &adapter.root));
        let mut workspace =
            Workspace::new(adapter, Confinement::CopyForAHost, &prepared.folder, case).map_err(copying())?;
        let mut variables = Surroundings::new(&workspace.folder, &scratch.home(), &scratch.temp(), false).variables;
        let search_path = format!("{}:{}", prepared.plan.users_path, prepared.plan.search_path);
        let mut own = indexmap::IndexMap::<_, _>::from_iter(
            Surroundings::without_retries().into_iter().filter(|_| !options.network),
        );
        own.extend(case.preparation.variables_in(&workspace.folder, &search_path));
        variables.extend(own.clone());
        workspace
            .prepare(&case.preparation, &scratch.home(), &variables)
            .map_err(doing("prepare the case in", &adapter.root))?;
        let mut copy = ProjectCopy { contract, adapter, loaded, case, workspace: &mut workspace, scratch: &scratch };
        let project = match copy.prepare(is_control).map_err(copying())? {
            Ok(project) => ProjectSession { variables: own.into_iter().collect(), ..project },
            Err(obstacle) => return Ok(Err(obstacle)),
        };
        let plan = &mut prepared.plan;
        (plan.project, plan.search_path) = (Some(project), search_path);
        let mut outcome = prepared.supervise_in(&workspace.sandbox, options)?;
        for (step, seen) in case.steps.iter().zip(outcome.seen.iter_mut().flatten().flatten()) {
            allow_for_the_sandbox(step, seen, &workspace, &prepared.refused_the_host);
            seen.output.change_texts(|text| workspace.with_real_paths(text));
            let shown = seen
                .shown
                .iter_mut()
                .flat_map(|shown| [&mut shown.screen, &mut shown.request, &mut shown.earlier_request]);
            shown.chain([&mut seen.told]).for_each(|text| *text = workspace.with_real_paths(text));
        }
        let refused = |what: String, help| LiveError::Refused { what, help };
        if let Some(changed) = prepared.guard.finding() {
            return Err(refused(
                format!("{} changed during the run", changed.path.display()),
                "look at the file, and run again",
            ));
        }
        outcome.seen.ok_or_else(|| match outcome.ending {
            Ending::HostFailed { detail, .. } => refused(
                format!(
                    "{} {} did not finish the session: {detail}{}",
                    contract.table.title,
                    contract.version,
                    prepared.managed.remark().map(|remark| format!("; {remark}")).unwrap_or_default()
                ),
                "correct what it names, or try `hostcontract live` on this target",
            ),
            _ => refused("the run was stopped".to_owned(), "run it again"),
        })
    }
}
