//! One step on the real host: a run with the hooks, and a control run without them.

use super::copy::ProjectCopy;
use crate::adapter::{Action, Adapter, Confinement, Loaded, Seen, Step, Workspace};
use crate::live::error::{LiveError, doing};
use crate::live::protocol::{Ending, Isolation};
use crate::live::run::{Options, Prepared};
use crate::live::scenario::{Compaction, Scenario, Step as ScenarioStep};
use crate::system::sandbox::{Sandbox, Walls};
use crate::table::{Contract, Effect, Tables};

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
    pub step: &'a Step,
    pub options: &'a Options,
}

impl Session<'_> {
    fn meaning(&self) -> Option<&str> {
        let Action::Event(name) = &self.step.trigger.action else { return None };
        Some(self.contract.event(name).map_or(name, |(_, event)| &event.means))
    }

    /// What the host has to be set up for.
    fn scenario(&self) -> Scenario {
        let step = match (&self.step.trigger.action, self.meaning()) {
            (Action::Compaction, _) | (_, Some("compact.after")) => ScenarioStep::Compact(Compaction::Auto),
            (_, Some("task.create" | "task.complete")) => ScenarioStep::Task(String::new()),
            _ => ScenarioStep::Say(String::new()),
        };
        Scenario::of_steps(vec![step], self.step.trigger.in_subagent)
    }

    /// What the host did, or why it cannot be asked in this way.
    pub fn observe(&self) -> Result<Result<Seen, String>, LiveError> {
        let action = &self.step.trigger.action;
        if matches!(action, Action::Payload(_)) || self.meaning().is_some_and(|means| !EVENTS.contains(&means)) {
            return Ok(Err("a live session cannot bring this event or payload about".to_owned()));
        }
        // A hook can turn even a harmless call of these tools into any other.
        let needs_walls =
            !matches!(
                action,
                Action::Prompt(_) | Action::SessionStart | Action::Stop | Action::SubagentStart | Action::Mcp { .. }
            ) && !matches!(self.meaning(), Some("task.create" | "task.complete" | "session.end" | "message.display"));
        if needs_walls && !Sandbox::can_have_walls() {
            return Ok(Err("this system gives no namespaces to run the real action behind".to_owned()));
        }
        // The control also proves the stub of the shell, which has to come before any command of the user's.
        let early_control = match action.command().map(|_| self.run(true)).transpose()? {
            Some(Err(obstacle)) => return Ok(Err(obstacle)),
            control => control.and_then(Result::ok),
        };
        let mut seen = match self.run(false)? {
            Ok(seen) => seen,
            obstacle => return Ok(obstacle),
        };
        if !matches!(seen.effect, Effect::Runs | Effect::Unknown) {
            let control = early_control.map_or_else(|| self.run(true), |control| Ok(Ok(control)))?;
            seen.is_without_hooks_too =
                control.is_ok_and(|control| (control.effect, &control.told) == (seen.effect, &seen.told));
        }
        Ok(Ok(seen))
    }

    fn run(&self, is_control: bool) -> Result<Result<Seen, String>, LiveError> {
        let Self { tables, contract, adapter, loaded, step, options } = self;
        let mut prepared = Prepared::new(tables, &contract.open_target(), &self.scenario(), options)?;
        let (scratch, copying) = (prepared.plan.scratch.clone(), || doing("copy", &adapter.root));
        let confinement = Confinement::Copy(Walls::WritesAndNetwork);
        let workspace =
            Workspace::new(adapter, confinement, &scratch.0, step.trigger.action.path()).map_err(copying())?;
        let copy = ProjectCopy { contract, adapter, loaded, step, workspace: &workspace, scratch: &scratch };
        let project = match copy.prepare(is_control).map_err(copying())? {
            Ok(project) => project,
            Err(obstacle) => return Ok(Err(obstacle)),
        };
        let plan = &mut prepared.plan;
        (plan.project, plan.search_path) = (Some(project), format!("{}:{}", plan.users_path, plan.search_path));
        if workspace.sandbox.walls() == Walls::WritesAndNetwork {
            // The sandbox is the namespace.
            plan.isolation = Isolation::Proxy;
        }
        let outcome = prepared.supervise_in(&workspace.sandbox, options)?;
        let refused = |what: String, help| LiveError::Refused { what, help };
        if let Some(changed) = prepared.guard.finding() {
            return Err(refused(
                format!("{} changed during the run", changed.path.display()),
                "look at the file, and run again",
            ));
        }
        outcome.seen.ok_or_else(|| match outcome.ending {
            Ending::HostFailed { detail, .. } => refused(
                format!("{} {} did not finish the session: {detail}", contract.table.title, contract.version),
                "correct what it names, or try `hostcontract live` on this target",
            ),
            _ => refused("the run was stopped".to_owned(), "run it again"),
        })
    }
}
