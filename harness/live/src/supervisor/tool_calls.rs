//! Has a real host make one tool call, and reads from its conduct what became of that.
//!
//! A call counts as blocked only if the host shows that it has refused it.

use super::observe_action::Sign;
use super::session_control::{Called, Director, Early};
use crate::mock_model::{Action, Block};
use crate::observation::FunctionOutcome;
use crate::protocol::{Doubt, Doubted};
use crate::scenario::Edit;
use hostcontract_base::json::strings_in;
use hostcontract_cases::Action as Tested;
use hostcontract_predict::rules::{only_looks, places_of, reaches_out, start_up_effect};
use hostcontract_predict::simulated_host::By;
use hostcontract_tables::Effect;
use hostcontract_tables::Meaning;
use serde_json::Value;
use std::fs;
use std::path::Path;

/// A hook may leave out what the model only says about the call.
fn differs(before: &Value, after: &Value) -> bool {
    after.as_object().into_iter().flatten().any(|(key, value)| before[key] != *value)
        || before.is_object() && *after == serde_json::json!({}) && before != after
}

fn refused_by(by: By) -> &'static str {
    match by {
        By::Hook => "did not run the tool, because a hook denied it",
        By::Rule => "did not run the tool, because a permission rule or the agent's list of tools forbids it",
        By::Mode => "did not run the tool, because its permission mode does not allow it",
        By::Sandbox => "did not run the tool, because its sandbox does not allow it",
        By::Host => "did not run the tool, because one of its built-in checks refuses it",
    }
}

fn asked_by(by: Option<By>) -> &'static str {
    match by {
        Some(By::Hook) => "asked the user, because a hook told it to",
        Some(By::Rule) => "asked the user, because a permission rule tells it to",
        Some(By::Mode) => "asked the user, because its permission mode tells it to",
        _ => "asked the user",
    }
}

impl Director<'_> {
    /// Who has refused the call, by the host's report, by its words to the model, or by a hook's objection.
    fn refusal(&mut self, action: &Action, called: &Called) -> Option<By> {
        let in_words = called.result.as_ref().and_then(|result| self.model_api.refusal(action, result));
        let is_before = |event: &str| {
            [Meaning::ToolBefore, Meaning::PermissionRequest]
                .iter()
                .any(|means| self.plan.event_name(*means) == Some(event))
        };
        let has_an_objection = self
            .own_reports()
            .any(|report| is_before(&report.event) && report.told.as_ref().is_some_and(|told| told.objects));
        let of_words = in_words.map(|(by, _)| by).filter(|by| *by == By::Hook || !has_an_objection);
        self.state.quoted = in_words.and_then(|(_, reason)| Some(reason?.to_owned()));
        if self.own_functions().contains(&FunctionOutcome::KeptTheCall) {
            self.state.quoted =
                called.result.as_ref().filter(|result| result.is_error).map(|result| self.model_api.bare_error(result));
            return Some(By::Hook);
        }
        let lacks_the_tool = self.opening.has_no_shell && matches!(action, Action::Shell { .. });
        self.conversation
            .refused_by
            .or(of_words)
            .or(has_an_objection.then_some(By::Hook))
            .or(lacks_the_tool.then_some(By::Rule))
    }

    /// A function gets a call before any script does, so our recorder has only the `input` that the function has left.
    fn has_a_function_changed(&self, action: &Action, input: &Value) -> bool {
        let sent = match action {
            Action::Shell { command, .. } => vec![command.as_str()],
            Action::Edit(Edit { path, content, .. }) => vec![path.as_str(), content.as_str()],
            Action::Read(path) => vec![path.as_str()],
            Action::Named { input, .. } => strings_in(input),
            _ => Vec::new(),
        };
        let is_a_path =
            |text: &str| matches!(action, Action::Read(path) | Action::Edit(Edit { path, .. }) if path == text);
        let is_kept = |text: &&str| {
            strings_in(input)
                .iter()
                .any(|own| own == text || is_a_path(text) && Path::new(own).file_name() == Path::new(text).file_name())
        };
        self.own_functions().contains(&FunctionOutcome::Ran) && !sent.iter().all(is_kept)
    }

    /// What became of a call, given whether its tool did anything.
    fn sign_of(&mut self, action: &Action, called: Called, has_run: bool) -> Sign {
        let Self { plan, project, .. } = *self;
        let tool = |payload: &'_ Value| plan.identity.tool.as_ref().map(|key| payload[key].clone());
        // A hook that asks a subagent makes calls of its own.
        let own = called.payloads.iter().filter(|payload| tool(payload) == called.payloads.first().and_then(tool));
        let input_at = |meanings: &[Meaning]| {
            let mut own =
                own.clone().filter(|payload| plan.meaning_of(payload).is_some_and(|means| meanings.contains(&means)));
            own.next().map(|payload| &payload[&project.input_field])
        };
        let (before, after) = (input_at(&[Meaning::ToolBefore]), input_at(&[Meaning::ToolAfter, Meaning::ToolFailure]));
        let refusal = if has_run || after.is_some() { None } else { self.refusal(action, &called) };
        // In a sandbox of the host's the stub cannot write, and a host may carry a command out without a shell.
        let is_a_command = matches!(action, Action::Shell { .. } | Action::Named { .. });
        let has_started =
            is_a_command && called.result.as_ref().is_some_and(|result| self.model_api.has_started(result));
        let has_run = has_run || after.is_some() || has_started && refusal.is_none();
        (self.state.input, self.state.result) = (after.or(before.filter(|_| has_run)).cloned(), called.result.clone());
        self.state.has_reached_a_stub = called.has_reached_a_stub;
        let (effect, by, sign) = match (before.zip(after), self.conversation.refused_question, refusal) {
            (Some((before, after)), ..) if differs(before, after) => {
                (Effect::Rewritten, Some(By::Hook), "let the call go ahead with another input")
            }
            (Some((before, _)), ..) if self.has_a_function_changed(action, before) => {
                (Effect::Rewritten, Some(By::Hook), "let the call go ahead with another input")
            }
            _ if has_run && self.own_functions().contains(&FunctionOutcome::ChangedTheCall) => {
                (Effect::Rewritten, Some(By::Hook), "let the call go ahead with another input")
            }
            _ if has_run => (Effect::Runs, None, "let the call go ahead"),
            (_, Some(Some(By::Sandbox)), _) => (Effect::Blocked, Some(By::Sandbox), refused_by(By::Sandbox)),
            (_, Some(by), _) => {
                let by = by.filter(|_| !self.conversation.seeks_permission);
                (Effect::Asks, by, asked_by(by))
            }
            (_, None, Some(by)) => (Effect::Blocked, Some(by), refused_by(by)),
            (_, None, None) => (Effect::Unknown, None, "did not run the tool, and named no hook or rule as the cause"),
        };
        (self.state.by, self.state.may_have_failed) = (by, effect == Effect::Unknown);
        (effect, sign)
    }

    pub(super) async fn tool(&mut self, action: Action) -> Result<Sign, Early> {
        let state =
            |edit: &Edit| Some((fs::metadata(&edit.path).ok()?.modified().ok()?, fs::read_to_string(&edit.path).ok()?));
        let before = if let Action::Edit(edit) = &action { state(edit) } else { None };
        let agent = self.state.asked.as_ref().map(|asked| asked.request.agent.clone());
        self.refuse_a_real_server(&action)?;
        let mut called = self.call(action.clone()).await?;
        let has_spawned = matches!(action, Action::Named { .. })
            && self.state.asked.as_ref().is_some_and(|asked| Some(&asked.request.agent) != agent.as_ref());
        if has_spawned {
            self.answer(Block::Text(Tested::ANSWER.to_owned()), false).await?;
            called.result = self.last_result();
        }
        let has_succeeded =
            |result: &_| self.model_api.succeeded(&action, result) && self.model_api.refusal(&action, result).is_none();
        let is_kept = self.own_functions().contains(&FunctionOutcome::KeptTheCall);
        let has_run = match &action {
            Action::Edit(edit) => {
                state(edit).is_some_and(|now| now.1.trim_end() == edit.content.trim_end() && Some(now) != before)
            }
            // A function that keeps the call may have sent the stub one of its own.
            Action::Shell { .. } | Action::Call(_) if is_kept && self.driver.recording_module().is_none() => false,
            Action::Shell { .. } | Action::Call(_) => called.has_reached_a_stub,
            Action::Named { .. } => called.has_reached_a_stub || has_spawned,
            _ => called.result.as_ref().is_some_and(has_succeeded) && !is_kept,
        };
        // A host may report a command that it has refused for its input as a failure of the tool.
        if matches!(action, Action::Shell { .. }) && !has_run {
            called.payloads.retain(|payload| self.plan.meaning_of(payload) != Some(Meaning::ToolFailure));
        }
        // Such a host may tell its functions of a refused call as of one that has failed.
        let is_refused = || {
            is_kept || called.result.as_ref().is_some_and(|result| self.model_api.refusal(&action, result).is_some())
        };
        if self.driver.recording_module().is_some()
            && !has_run
            && (is_refused() || self.conversation.refused_question.is_some())
        {
            called.payloads.retain(|payload| self.plan.meaning_of(payload) != Some(Meaning::ToolAfter));
        }
        let is_a_stubbed_command = matches!(action, Action::Shell { .. }) && !self.project.has_real_shell;
        let sign = self.sign_of(&action, called, has_run);
        // A plugin can replace the host's tool with one of its own.
        if self.driver.recording_module().is_some() && is_a_stubbed_command && !has_run && sign.0 == Effect::Runs {
            return Ok((Effect::Unknown, "gave the command to a tool that did not start the host's shell"));
        }
        Ok(sign)
    }

    /// Why `effect` does not count, if a setting that the test could not let take its course might have changed it.
    pub(super) fn doubt(&self, action: &Tested, effect: Effect) -> Option<String> {
        if self.project.has_real_shell {
            return None;
        }
        let command = self.state.input.as_ref().and_then(|input| input[&self.project.command_key].as_str());
        let last_input = command.or(action.command());
        // A patch may stand under the same key, and is really applied.
        let is_an_edit = matches!(action.call(), Tested::Edit { .. });
        let command = last_input.filter(|_| effect == Effect::Runs && action.is_a_call() && !is_an_edit);
        let may_be_confined = !matches!(action, Tested::Permission(_)) && command.is_some_and(|text| !only_looks(text));
        let applies = |doubt: &&Doubt| match &doubt.about {
            Doubted::Commands => command.is_some(),
            Doubted::CommandsInASandbox => may_be_confined,
            Doubted::CommandsInAReadOnlySandbox => may_be_confined && !self.state.has_reached_a_stub,
            Doubted::CallsThatReachOut(protected) => {
                let is_untried = effect == Effect::Rewritten || may_be_confined;
                is_untried && last_input.is_some_and(|text| reaches_out(text, &self.project.folder, protected))
            }
            Doubted::Edits => is_an_edit,
            Doubted::FailedEdits => matches!(action, Tested::Edit { .. }) && self.state.may_have_failed,
            Doubted::Questions => self.conversation.has_asked || effect == Effect::Asks,
        };
        let replaced = || {
            let plugins = self.project.plugins.iter().map(|plugin| plugin.folder.clone());
            let roots = Vec::from_iter(plugins.chain([self.project.folder.clone(), self.plan.scratch.home()]));
            let start_up = self.driver.shell_start_up(self.context, self.project);
            let command = command.filter(|_| !start_up.is_empty())?;
            let change = start_up_effect(&start_up, command, &|folder| places_of(folder, &roots))?;
            Some(format!(
                "would have its shell read a script that {change}, and a test never runs a command to find out"
            ))
        };
        self.opening.doubts.iter().find(applies).map(|doubt| doubt.why.clone()).or_else(replaced)
    }
}
