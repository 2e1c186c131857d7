//! The script runner's steps in which a client, a user or a hook decides on a call.

use super::DECIDED_WORD;
use super::model_api::{Action, ToolResult};
use super::script_runner::ScriptRunner;
use super::scripted_agent::Pending;
use crate::protocol::StepState;
use crate::scenario::{Attempt, Edit, Step};
use hostcontract_base::json::strings_in;
use hostcontract_base::text::clip;
use hostcontract_predict::simulated_host::By;
use hostcontract_tables::Meaning;
use serde_json::{Value, json};
use std::path::PathBuf;

const RESULT_EVENTS: [Meaning; 2] = [Meaning::ToolAfter, Meaning::ToolFailure];

impl ScriptRunner {
    /// Where the file of `edit` is. An orchestrator may start a session in any folder, which then only hooks tell.
    pub(super) fn place_of(&self, index: usize, path: &str) -> PathBuf {
        let (plan, session) = (&self.plan, self.agents[self.root_of(index)].id.as_deref());
        let mut prompts = plan.orchestrator.iter().flat_map(|_| plan.payloads_that_mean(&[Meaning::PromptSubmit]));
        let own = prompts.rfind(|payload| payload[&plan.identity.session].as_str() == session);
        own.and_then(|payload| Some(PathBuf::from(payload["cwd"].as_str()?)))
            .unwrap_or_else(|| plan.workspace())
            .join(path)
    }

    /// An orchestrator may start the host in any folder, and `path` is relative to that.
    pub(super) fn path_to_send(&self, index: usize, path: String) -> String {
        if self.plan.orchestrator.is_some() { self.place_of(index, &path).to_string_lossy().into_owned() } else { path }
    }

    pub(super) fn edit_action(&self, index: usize, edit: Edit) -> Action {
        Action::Edit(Edit { path: self.path_to_send(index, edit.path), ..edit })
    }

    /// The payloads that say that a tool of this agent has run.
    pub(super) fn results_of(&self, index: usize) -> Vec<Value> {
        let (mut results, identity) = (self.plan.payloads_that_mean(&RESULT_EVENTS), &self.plan.identity);
        let sender = |payload: &Value| {
            identity.agent.as_ref().and_then(|key| payload.get(key)).unwrap_or(&payload[&identity.session]).clone()
        };
        results.retain(|payload| sender(payload).as_str() == self.agents[index].id.as_deref());
        results
    }

    /// Those since its last calls went out.
    pub(super) fn new_results(&self, index: usize) -> Vec<Value> {
        self.results_of(index).into_iter().skip(self.agents[index].results_before).collect()
    }

    /// Whether hooks show that an orchestrator has had another command run in place of this one.
    pub(super) fn was_replaced(&self, index: usize, command: &str) -> bool {
        let results = self.plan.orchestrator.as_ref().map(|_| self.new_results(index)).unwrap_or_default();
        !results.is_empty()
            && !results.iter().flat_map(hostcontract_base::json::strings_in).any(|text| text.contains(command.trim()))
    }

    /// Gets ready to tell whether the call of a `reject` step runs.
    pub(super) fn begin_rejection(&mut self, index: usize, attempt: &Attempt) -> Result<(), String> {
        if let Attempt::Edit(edit) = attempt
            && self.place_of(index, &edit.path).exists()
        {
            return Err(format!(
                "{} exists already, and a host may refuse to replace a file for that reason alone; name a new file, or call the host's editing tool with `tool`",
                edit.path
            ));
        }
        if let Attempt::Edit(edit) = attempt
            && self
                .place_of(index, &edit.path)
                .ancestors()
                .find(|above| above.exists())
                .is_some_and(|above| !above.is_dir())
        {
            return Err(format!("{} lies below a file, so the edit would fail even if it were allowed", edit.path));
        }
        std::fs::write(self.plan.scratch.rejection(), "").map_err(|cause| cause.to_string())
    }

    /// A call that ran and failed was not rejected.
    pub(super) fn judge_rejection(
        &self,
        index: usize,
        call: &Pending,
        result: Option<&ToolResult>,
    ) -> Result<(), String> {
        let _ = std::fs::remove_file(self.plan.scratch.rejection());
        let has_run = match &call.action {
            Action::Edit(edit) => self.place_of(index, &edit.path).exists() || !self.new_results(index).is_empty(),
            action => {
                let shows_it = |result| self.has_worked(index, action, result) || self.model_api.has_started(result);
                result.is_some_and(shows_it) || !self.new_results(index).is_empty()
            }
        };
        let answer =
            result.map(|result| format!("; the host answered: {}", clip(result.text.trim(), 200))).unwrap_or_default();
        let is_known = |tool: &str| {
            let tool = tool.replace('-', "_");
            let name = |payload: &Value| Some(payload[self.plan.identity.tool.as_ref()?].as_str()?.replace('-', "_"));
            self.plan
                .payloads_that_mean(&[Meaning::ToolBefore])
                .iter()
                .filter_map(name)
                .any(|name| name.ends_with(&tool))
        };
        match &call.action {
            _ if has_run => Err(format!("the call should have been refused, but it was started{answer}")),
            // A rule may refuse a call before any hook hears of it.
            action @ Action::Named { .. }
                if matches!(result.and_then(|own| self.model_api.refusal(action, own)), Some((By::Rule, _))) =>
            {
                Ok(())
            }
            Action::Named { name, .. } if !is_known(name) => Err(format!(
                "the host turned down the call of `{name}` before any permission was checked, so check the tool's name and input{answer}"
            )),
            Action::Call(call) if !is_known(&call.tool) => Err(format!(
                "the host has no tool `{}`, so the call was neither approved nor rejected{answer}",
                call.tool
            )),
            _ => Ok(()),
        }
    }

    /// Settles a decision after which the host did not ask the model again.
    pub(super) fn settle_last_decision(&mut self, index: usize) {
        let (agent, scratch) = (&self.agents[index], &self.plan.scratch);
        let Some((call, step)) = agent.pending.first().and_then(|call| Some((call, call.step?))) else { return };
        if !matches!(agent.states[step], StepState::NotReached | StepState::CutShort) {
            return;
        }
        let was_refused = || {
            self.model_api.reports_denial(scratch, &call.id)
                || agent.turn.as_ref().is_some_and(|turn| self.model_api.was_cancelled_at_a_question(scratch, turn))
        };
        match &agent.steps[step] {
            Step::Reject(_) if scratch.question().exists() || was_refused() => {
                let verdict = self.judge_rejection(index, call, None);
                self.agents[index].settle(step, verdict);
            }
            Step::HookDecides(_) => self.settle_hook_decision(index, step, false),
            Step::Approve(_) | Step::Shell(_) | Step::Edit(_) | Step::Tool(_) | Step::Call(_)
                if self.plan.orchestrator.is_some() && was_refused() =>
            {
                self.agents[index].settle(step, Err("the call was refused, which ended the turn".to_owned()));
            }
            // A host at its limit of turns runs the call, and then asks the model no more.
            Step::Approve(_) | Step::Shell(_) | Step::Edit(_) | Step::Tool(_) if self.plan.orchestrator.is_some() => {
                let results = self.plan.payloads_that_mean(&RESULT_EVENTS);
                let Some(own) = results.iter().find(|payload| strings_in(payload).contains(&call.id.as_str())) else {
                    return;
                };
                let has_failed = self.plan.meaning_of(own) == Some(Meaning::ToolFailure);
                let verdict = match self.hidden_failure(call, None) {
                    _ if has_failed => Err("the tool failed".to_owned()),
                    Some(why) => Err(why.to_owned()),
                    // Where a failure has no event of its own, only the model would have been told.
                    None if self.plan.event_name(Meaning::ToolFailure).is_none() => {
                        Err("the tool ran, but the turn ended before the model got its result, so that is not known"
                            .to_owned())
                    }
                    None => Ok(()),
                };
                self.agents[index].settle(step, verdict);
            }
            _ => {}
        }
    }

    pub(super) fn settle_hook_decision(&mut self, index: usize, step: usize, goes_on: bool) {
        let Step::HookDecides(decision) = self.agents[index].steps[step] else { return };
        let scratch = &self.plan.scratch;
        let has_decided = scratch.step_hook(self.root_of(index), step).with_extension("ran").exists();
        let (ran, asked) = (std::fs::remove_file(scratch.0.join(DECIDED_WORD)).is_ok(), scratch.question().exists());
        self.note(
            "hook_decision",
            index,
            json!({ "decision": decision, "tool_ran": ran, "user_asked": asked, "turn_goes_on": goes_on }),
        );
        self.agents[index]
            .settle(step, if has_decided { Ok(()) } else { Err("the hook that decides never ran".to_owned()) });
    }
}
