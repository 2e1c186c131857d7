//! Reads from a tool's result what came of the step that called it.

use super::model_api::{Action, Request, ToolResult};
use super::script_runner::ScriptRunner;
use super::scripted_agent::{AgentState, Pending};
use super::{failing_word, skill_marker};
use crate::mcp::{Exchange, Traffic, answer_to, value_of_text};
use crate::protocol::ShellExits;
use crate::scenario::{Call, Permissions, Step};
use hostcontract_base::text::clip;
use hostcontract_tables::{Channel, Meaning};
use serde_json::{Value, json};

static ANY_COMMAND: Action = Action::Shell { command: String::new(), asks: false };

impl ScriptRunner {
    /// Whether `action` calls a server that the orchestrator brings, whose traffic nobody sees.
    fn is_the_orchestrators(&self, action: &Action) -> bool {
        matches!(action, Action::Call(call) if self.plan.scenario.server.get(&call.server).is_some_and(|server| server.of_orchestrator))
    }

    /// Logs those calls in the place of a proxy. If the log cannot be written, what is expected of it fails.
    pub(super) fn note_unseen_calls(&self, calls: &[Call]) {
        for call in calls.iter().filter(|call| self.is_the_orchestrators(&Action::Call((*call).clone()))) {
            let _ = Traffic::add(&self.plan.scratch, &call.server, &Exchange::Call { tool: call.tool.clone() });
        }
    }

    /// The same for a result, as the model got it.
    fn note_unseen_result(&self, pending: &Pending, result: &ToolResult) {
        let Action::Call(call) = &pending.action else { return };
        let position = pending.id.rsplit('_').next().and_then(|number| number.parse().ok()).unwrap_or(0);
        let value = value_of_text(self.model_api.bare_output(result).trim(), position);
        let is_error = !self.model_api.succeeded(&pending.action, result);
        let exchange = Exchange::Result { tool: call.tool.clone(), value, is_error, took: Default::default() };
        let _ = Traffic::add(&self.plan.scratch, &call.server, &exchange);
    }

    /// Where an API marks no errors, they are plain words, and no hook hears of a success.
    pub(super) fn has_worked(&self, index: usize, action: &Action, result: &ToolResult) -> bool {
        let is_a_success = |payload: &Value| self.plan.meaning_of(payload) == Some(Meaning::ToolAfter);
        let is_data = || serde_json::from_str::<Value>(&result.text).is_ok_and(|data| data.is_object());
        if matches!(action, Action::Named { .. }) && self.model_api.has_started(result) {
            return self.model_api.succeeded(&ANY_COMMAND, result);
        }
        // The words of an error are not known for every tool, but hooks hear of each failure.
        let is_a_failure = |payload: &Value| self.plan.meaning_of(payload) == Some(Meaning::ToolFailure);
        if matches!(action, Action::Named { .. }) && self.new_results(index).last().is_some_and(is_a_failure) {
            return false;
        }
        self.model_api.succeeded(action, result)
            || matches!(action, Action::Named { .. })
                && !result.is_error
                && (is_data() || self.new_results(index).iter().any(is_a_success))
    }

    /// For a call that the host reports as a success: why its command cannot count as one.
    pub(super) fn hidden_failure(&self, call: &Pending, result: Option<&ToolResult>) -> Option<&'static str> {
        let tools = self.model_api.tools_that_hide_exit_codes();
        let command = match &call.action {
            Action::Shell { command, .. } if !tools.is_empty() => command,
            // A command in the background has no exit code yet.
            Action::Named { name, input } if tools.contains(&name.as_str()) => {
                let is_in_the_background =
                    |(key, value): (&String, &Value)| key.contains("background") && value == true;
                input["command"]
                    .as_str()
                    .filter(|_| !input.as_object().into_iter().flatten().any(is_in_the_background))?
            }
            _ => return None,
        };
        let payloads = self.plan.scratch.records(Channel::Hooks);
        let is_in_the_background = |payload: &Value| self.model_api.has_a_background_task(payload, &call.id);
        if result.is_some_and(|own| self.model_api.has_left_it_running(own))
            || payloads.iter().any(is_in_the_background)
        {
            return Some(
                "its command took so long that the host moved it to the background, so its exit code is not known",
            );
        }
        let has_failed = payloads.iter().filter_map(|payload| self.model_api.has_failed(payload, &call.id)).max();
        match has_failed.or_else(|| ShellExits(&self.plan.scratch).has_failed(command, call.exits_before)) {
            Some(true) => Some("its command exited with an error"),
            None if self.plan.orchestrator.is_some() => Some(
                "its exit code is not known, because hooks are off and its shell did not log it; that needs bash with \
                 hostcontract's BASH_ENV, and an unchanged command without `exec` or `trap`",
            ),
            _ => None,
        }
    }

    pub(super) fn take_result(&mut self, index: usize, call: &Pending, result: &ToolResult, request: &Request) {
        let step = call.step.map(|step| match self.agents[index].steps[step].clone() {
            Step::Approve(attempt) => attempt.into(),
            other => other,
        });
        let is_a_command = matches!(step, Some(Step::Shell(_)));
        if let Some(waiting) = call.step.zip(self.model_api.wait_for_command(result))
            && (is_a_command || matches!(step, Some(Step::Tool(_))))
        {
            self.agents[index].follow_up = Some(waiting);
            return;
        }
        // The result may be that of a call which has only waited for the command.
        let has_worked = self.has_worked(index, if is_a_command { &ANY_COMMAND } else { &call.action }, result);
        let hidden_failure = if has_worked { self.hidden_failure(call, Some(result)) } else { None };
        let has_succeeded = has_worked && hidden_failure.is_none();
        if self.plan.keeps_requests {
            self.worked.insert(call.id.clone(), has_succeeded);
        }
        let Some((step_index, step)) = call.step.zip(step) else { return };
        if matches!(step, Step::HookDecides(_)) {
            return self.settle_hook_decision(index, step_index, true);
        }
        let answer = clip(result.text.trim(), 200).into_owned();
        let is_last = self.agents[index].pending.is_empty();
        if matches!(step, Step::Call(_) | Step::Tool(_) | Step::Shell(_)) {
            let bytes = self.model_api.bare_output(result).len();
            self.note("result", index, json!({ "bytes": bytes, "worked": has_succeeded }));
        }
        let observed = match &step {
            Step::Offered(server) => Some(self.compare_tools(index, server, request)),
            Step::Shell(command) if self.was_replaced(index, command) => {
                Some(Err("another command ran in its place".to_owned()))
            }
            Step::Reject(_) => Some(self.judge_rejection(index, call, Some(result))),
            Step::Call(_) if self.is_the_orchestrators(&call.action) => {
                self.note_unseen_result(call, result);
                let verdict = if self.model_api.succeeded(&call.action, result) {
                    Ok(())
                } else {
                    Err(format!("the host answered: {answer}"))
                };
                if let Step::Call(calls) = &step
                    && is_last
                {
                    Some(verdict.and(self.review_calls(index, calls, &answer)))
                } else {
                    Some(verdict)
                }
            }
            Step::Call(calls) if is_last => Some(self.review_calls(index, calls, &answer)),
            Step::Call(_) => return,
            Step::FailingHook(keys) => {
                let (hook_ran, tool_ran) = (
                    self.plan.scratch.0.join(failing_word(keys)).exists(),
                    self.model_api.succeeded(&call.action, result),
                );
                self.note("failing_hook", index, json!({ "entry": keys, "hook_ran": hook_ran, "tool_ran": tool_ran }));
                Some(Ok(()))
            }
            Step::Denied(reason) => {
                // A host may end the sentence its own way.
                let reason = reason.trim_end_matches('.');
                self.note("denied", index, json!({ "result": answer.replace(reason, "{reason}") }));
                // Whether a host passes the reason on is a claim of its table. An orchestrator has to.
                let lacks_the_reason = self.plan.orchestrator.is_some() && !result.text.contains(reason);
                let is_denied = !lacks_the_reason && !self.model_api.succeeded(&call.action, result);
                Some(if is_denied { Ok(()) } else { Err(format!("the host answered: {answer}")) })
            }
            _ => None,
        };
        if let Some(verdict) = observed {
            return self.agents[index].settle(step_index, verdict);
        }

        let worked = match &call.action {
            Action::Mcp { tool, tag } => result.text.contains(&answer_to(tool.name(), tag)),
            Action::Skill(name) => {
                request.text.contains(&skill_marker(name)) && self.model_api.succeeded(&call.action, result)
            }
            Action::Edit(edit) => std::fs::read_to_string(self.place_of(index, &edit.path))
                .is_ok_and(|content| content.trim_end() == edit.content.trim_end()),
            _ => has_worked,
        };
        let permissions = self.permissions(index);
        let is_to_be_denied =
            matches!(step, Step::Shell(_)) && matches!(permissions, Permissions::Auto | Permissions::Unattended);
        let mut verdict = match &step {
            _ if worked && is_to_be_denied => {
                Err("the command ran, but with this turn's `permissions` it should have been denied".to_owned())
            }
            _ if !worked && !is_to_be_denied => Err(format!("the host answered: {answer}")),
            Step::Shell(_) | Step::Tool(_) => {
                hidden_failure.map_or(Ok(()), |why| Err(format!("{why}; the model got this output: {answer}")))
            }
            _ => Ok(()),
        };
        match (call.child.filter(|_| !worked), &step) {
            (Some(child), Step::Spawn(spawn)) => {
                self.agents[child].state = AgentState::Refused;
                self.refusals.extend(spawn.until_refused.then_some(self.agents[index].depth));
                // A type that does not exist is refused in other words than a spawn that is too deep.
                if spawn.agent_type.is_none() {
                    self.note(
                        "refused",
                        index,
                        json!({ "call": call.id, "offered": self.agents[index].offered_spawn, "result": answer }),
                    );
                }
                verdict = verdict.or_else(|failure| if spawn.until_refused { Ok(()) } else { Err(failure) });
            }
            // Whether these happened shows later.
            (_, Step::Compact(_) | Step::ReportTokens(_)) if worked => return,
            (_, Step::Interrupt(_) | Step::Kill(_)) => return,
            (_, Step::Shell(_)) if permissions == Permissions::Unattended => self.note("unattended", index, json!({})),
            _ => {
                let text = if let Step::Shell(command) = &step { Some(command) } else { None };
                self.note("step", index, json!({ "step": step.kind(), "call": call.id, "text": text }));
            }
        }
        self.agents[index].settle(step_index, verdict);
    }
}
