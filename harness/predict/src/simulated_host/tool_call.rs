//! One tool call in the simulated host.

use super::edits::Change;
use super::payloads::Firing;
use super::payloads::firing;
use super::payloads::input_field;
use super::prediction::Prediction;
use super::session::SimulatedHost;
use crate::error::TestError;
use crate::rules;
use crate::rules::Call;
use hostcontract_base::json::FieldPath;
use hostcontract_cases::{Action, Trigger};
use hostcontract_tables::Effect;
use hostcontract_tables::Meaning;
use hostcontract_tables::choices::HookAsks;
use serde_json::Value;

pub(super) fn goes_ahead(prediction: &Prediction) -> bool {
    matches!(prediction.effect, Effect::Runs | Effect::Rewritten)
}

impl SimulatedHost<'_> {
    /// A tool call: its hooks, the project's rules, a request for permission, and with `ends` the event that follows it.
    pub(super) fn call(&mut self, trigger: &Trigger, firings: &[Firing], ends: bool) -> Result<Prediction, TestError> {
        let (before, is_a_request) = match &trigger.action {
            Action::Permission(command) => (self.firings(&trigger.with(Action::Shell(command.clone())))?, true),
            _ => (firings.to_vec(), false),
        };
        if let Change::Refused(why) = self.change_by(&trigger.action) {
            return Ok(Prediction::without_claim(
                Effect::Unknown,
                format!("the host refuses this call before any hook runs, because {why}"),
            ));
        }
        let is_ruled_first = |call: &Call| {
            self.contract
                .fact(|facts| &facts.denied_first)
                .is_some_and(|tools| call.names.iter().any(|name| tools.contains(name)))
        };
        let first = before.first().and_then(|firing| self.as_call(firing)).filter(is_ruled_first);
        if let Some((Effect::Blocked, why)) =
            first.and_then(|call| rules::judge(self.contract, &self.loaded.rules, &call))
        {
            self.log.is_by_a_rule = true;
            return Ok(Prediction::without_claim(Effect::Blocked, why + ", before any hook runs"));
        }
        let mut decided = self.fire(trigger, &before)?;
        let Some(mut call) =
            before.into_iter().next().filter(|_| !matches!(decided.effect, Effect::Blocked | Effect::Unknown))
        else {
            return Ok(decided);
        };
        let given = call.payload.clone();
        self.replace_input(&mut call, &decided);
        // A hook may leave out what the model only says about the call.
        let is_as_given = |key: &str| {
            call.payload[key]
                .as_object()
                .is_some_and(|now| !now.is_empty() && now.iter().all(|(name, value)| given[key][name] == *value))
        };
        if decided.effect == Effect::Rewritten
            && decided.replacement.is_some()
            && input_field(self.contract).is_some_and(is_as_given)
        {
            decided = Prediction {
                grants: decided.grants,
                ..Prediction::without_claim(Effect::Runs, "a hook returns the input unchanged")
            };
        }
        let ruling = self.ruling(&call);
        // Such a host takes a hook's ask or allow in place of its own request.
        let is_settled = self.is_always_requested(&call) && (decided.grants || decided.effect == Effect::Asks);
        let is_put_to_hooks = is_a_request && !is_settled
            || ruling.is_some()
            || decided.effect == Effect::Asks
                && self.contract.chooses(|facts| &facts.hook_asks, HookAsks::PermissionHooks);
        if let Some((effect, why)) = ruling {
            self.log.is_by_a_rule = true;
            let ruled = Prediction::without_claim(effect, why);
            if effect != Effect::Asks {
                return Ok(ruled);
            }
            decided = Prediction { replacement: decided.replacement, ..ruled };
        }
        if is_put_to_hooks && let Some(request) = self.sequel(trigger, &call, Meaning::PermissionRequest)? {
            let request = if is_a_request && decided.replacement.is_none() { firings.to_vec() } else { vec![request] };
            let answer = self.fire(trigger, &request)?;
            self.replace_input(&mut call, &answer);
            self.log.is_by_a_rule &= answer.effect == Effect::Asks;
            if answer.replacement.is_some() && self.ruling(&call).is_some() {
                let why = "a hook rewrote the call to one that a permission rule may match; test it on the real host";
                return Ok(Prediction::without_claim(Effect::Unknown, why));
            }
            decided = match answer.effect {
                Effect::Asks if decided.effect == Effect::Asks => decided,
                Effect::Runs if decided.replacement.is_some() => Prediction { effect: Effect::Rewritten, ..answer },
                _ => answer,
            };
        }
        if !is_put_to_hooks
            && goes_ahead(&decided)
            && !decided.grants
            && self.is_always_requested(&call)
            && let Some(request) = self.sequel(trigger, &call, Meaning::PermissionRequest)?
        {
            let answer = self.fire(trigger, &[request])?;
            decided = if matches!(answer.effect, Effect::Blocked | Effect::Unknown) { answer } else { decided };
        }
        if !is_put_to_hooks && goes_ahead(&decided) && !decided.grants && self.would_a_request_matter(trigger, &call)? {
            let why = "the host may ask for permission by itself, which would trigger a hook that could change the result; test it on the real host";
            return Ok(Prediction::without_claim(Effect::Unknown, why));
        }
        self.log.input = input_field(self.contract).map(|key| call.payload[key].clone());
        match decided.effect {
            Effect::Runs => self.apply(&trigger.action),
            Effect::Rewritten => {
                self.progress.are_files_unknown |= !matches!(self.change_by(&trigger.action), Change::None)
            }
            _ => {}
        }
        if ends && goes_ahead(&decided) {
            let after = self.sequel(trigger, &call, Meaning::ToolAfter)?;
            self.fire(trigger, after.as_slice())?;
        }
        Ok(decided)
    }

    /// The event that a host fires once the calls of one answer have ended, here for the one call in `call`.
    pub(super) fn end_of_calls(&self, trigger: &Trigger, call: &Firing) -> Result<Option<Firing>, TestError> {
        let Some(event) = self.contract.event_that_means(Meaning::ToolBatch) else { return Ok(None) };
        let lists = event.shape.members.iter().filter_map(|(key, shape)| Some((key, shape.items.as_ref()?)));
        let real = lists.map(|(key, item)| {
            let value_of =
                |key: &String| call.payload.get(key).filter(|value| !value.is_object() || self.is_input(key));
            let output = Value::from(trigger.details.output_text());
            let members = item.members.iter().map(|(key, _)| (key.clone(), value_of(key).unwrap_or(&output).clone()));
            (FieldPath::key(key), Value::from(vec![Value::from_iter(members)]))
        });
        let folder = &self.workspace.folder;
        Ok(Some(firing(self.contract, trigger, &event.name, real.collect(), Vec::new(), folder, &|_, _| 0)?))
    }

    fn is_input(&self, key: &str) -> bool {
        input_field(self.contract) == Some(key)
    }

    /// Fires that event after `decided`, which stands unless a hook then ends the turn.
    pub(super) fn end_calls(
        &mut self,
        trigger: &Trigger,
        firings: &[Firing],
        decided: Prediction,
    ) -> Result<Prediction, TestError> {
        let is_heard = self.is_whole && self.handlers().iter().any(|hook| hook.means == Some(Meaning::ToolBatch));
        let Some(call) = firings.first().filter(|_| is_heard && decided.effect != Effect::Unknown) else {
            return Ok(decided);
        };
        let Some(end) = self.end_of_calls(trigger, call)? else { return Ok(decided) };
        let why = format!("a {} hook may end the turn after the call; test it on the real host", end.event);
        Ok(if goes_ahead(&self.fire(trigger, &[end])?) {
            decided
        } else {
            Prediction::without_claim(Effect::Unknown, why)
        })
    }

    fn as_call(&self, firing: &Firing) -> Option<Call> {
        let mut call = Call::of(self.contract, &firing.payload, &self.workspace.folder)?;
        let target = call.path.as_ref().and_then(|path| self.workspace.target_of(path));
        (call.home, call.target) = (Some(self.workspace.home.clone()), target);
        call.current = self.around.current_folder.clone();
        Some(call)
    }

    fn ruling(&self, call: &Firing) -> Option<(Effect, String)> {
        rules::judge(self.contract, &self.loaded.rules, &self.as_call(call)?)
    }

    /// Whether a hook would change or refuse the call, or fail, if the host asked for permission of its own accord.
    fn would_a_request_matter(&mut self, trigger: &Trigger, call: &Firing) -> Result<bool, TestError> {
        let is_harmless =
            trigger.action.command().is_some_and(rules::only_looks) || matches!(trigger.action, Action::Spawn(_));
        let asks_always = self.contract.fact(|facts| &facts.always_requests).is_some();
        let Some(request) =
            self.sequel(trigger, call, Meaning::PermissionRequest)?.filter(|_| !is_harmless && !asks_always)
        else {
            return Ok(false);
        };
        let (runs, heard, delay) = (self.log.runs.len(), self.log.heard, self.log.delay);
        let answer = self.fire(trigger, &[request])?;
        let own = &self.log.runs[runs..];
        let matters =
            !matches!(answer.effect, Effect::Asks | Effect::Runs) || own.iter().any(|run| run.failure.is_some());
        // A hook in the background is still waited for by its place among the runs.
        if !own.iter().any(|run| run.is_in_background) {
            self.log.runs.truncate(runs);
        }
        (self.log.heard, self.log.delay) = (heard, delay);
        Ok(matters)
    }

    fn is_always_requested(&self, call: &Firing) -> bool {
        let name = self.contract.table.identity.tool.as_ref().and_then(|key| call.payload[key].as_str());
        let tool = self.contract.table.tools.iter().find(|tool| name.is_some_and(|name| tool.name.matches(name)));
        self.contract
            .fact(|facts| &facts.always_requests)
            .zip(tool)
            .is_some_and(|(meanings, tool)| meanings.contains(&tool.means))
    }

    fn replace_input(&self, call: &mut Firing, prediction: &Prediction) {
        if let Some((key, input)) = input_field(self.contract).zip(prediction.replacement.as_ref()) {
            call.payload[key] = input.clone();
        }
    }

    /// The event of that meaning for the same tool and input as `call`.
    fn sequel(&self, trigger: &Trigger, call: &Firing, means: Meaning) -> Result<Option<Firing>, TestError> {
        let Some(event) = self.contract.event_that_means(means) else { return Ok(None) };
        let keys = self.contract.table.identity.tool.as_deref().into_iter().chain(input_field(self.contract));
        let real: Vec<(FieldPath, Value)> = keys.map(|key| (FieldPath::key(key), call.payload[key].clone())).collect();
        Ok(Some(firing(
            self.contract,
            trigger,
            &event.name,
            real,
            call.subjects.clone(),
            &self.workspace.folder,
            &|_, _| 0,
        )?))
    }
}
