//! The events that an action fires on a target, and their payloads.

use crate::adapter::config::Handler;
use crate::adapter::spec::{Action, Trigger};
use crate::json::FieldPath;
use crate::table::{Contract, Effect, TargetError};
use serde_json::{Value, json};
use std::path::Path;

/// One event that an action fires.
#[derive(Debug, Clone)]
pub struct Firing {
    /// The event's name.
    pub event: String,
    /// What the hook gets.
    pub payload: Value,
    pub(crate) means: String,
    /// The fields that describe the action.
    pub(crate) real: Vec<(FieldPath, Value)>,
    /// What matchers are tested against.
    pub(crate) subjects: Vec<String>,
    pub(crate) is_first: bool,
}

fn move_into(value: &mut Value, workspace: &Path) {
    match value {
        Value::String(text) if text == "/workspace" => *text = workspace.to_string_lossy().into_owned(),
        Value::Array(items) => items.iter_mut().for_each(|item| move_into(item, workspace)),
        _ => {}
    }
}

impl Firing {
    /// What becomes of the action if no hook has a say.
    pub(crate) fn course(&self) -> Effect {
        if self.means == "permission.request" { Effect::Asks } else { Effect::Runs }
    }

    /// A bare command is taken to be installed for the action's first event.
    pub(crate) fn is_heard_by(&self, handler: &Handler) -> bool {
        handler.means.as_ref().map_or(self.is_first, |means| *means == self.means)
    }

    pub(crate) fn runs(&self, contract: &Contract<'_>, handler: &Handler) -> bool {
        let matches = |matcher: &String| {
            self.subjects
                .iter()
                .chain(&handler.aliases_of(contract, &self.subjects))
                .any(|subject| contract.table.matcher_matches(matcher, subject))
        };
        self.is_heard_by(handler) && (self.subjects.is_empty() || handler.matcher.as_ref().is_none_or(matches))
    }
}

impl Contract<'_> {
    /// The events that this target fires for `trigger`, in order.
    #[doc(hidden)]
    pub fn firings(&self, trigger: &Trigger, workspace: &Path) -> Result<Vec<Firing>, TargetError> {
        self.varied_firings(trigger, workspace, &|_, _| 0)
    }

    /// As [`firings`](Self::firings), with the fields that do not describe the action chosen as in [`payload`](Self::payload).
    pub(crate) fn varied_firings(
        &self,
        trigger: &Trigger,
        workspace: &Path,
        choose: &dyn Fn(&str, usize) -> usize,
    ) -> Result<Vec<Firing>, TargetError> {
        let Trigger { action, in_subagent } = trigger;
        let (table, identity) = (self.table, &self.table.identity);
        let firing = |is_first, event: &str, real: Vec<(FieldPath, Value)>, subjects| {
            let mut fixed = json!({});
            real.iter().for_each(|(path, value)| path.put(&mut fixed, Some(value)));
            if let Some(agent) = identity.agent.as_ref().filter(|_| *in_subagent) {
                fixed[agent] = json!("a0000000000000001");
            }
            let mut payload = self.payload_with(event, &fixed, choose)?;
            payload
                .as_object_mut()
                .into_iter()
                .flatten()
                .filter(|(key, _)| fixed.get(key).is_none())
                .for_each(|(_, value)| move_into(value, workspace));
            Ok(Firing {
                event: event.to_owned(),
                means: self.event(event)?.1.means.clone(),
                payload,
                real,
                subjects,
                is_first,
            })
        };
        let Some(kind) = action.kind(*in_subagent) else {
            let name = match action {
                Action::Payload(payload) => payload[&identity.event].as_str().unwrap_or_default(),
                Action::Event(name) => {
                    table.events.iter().find(|event| event.means == *name).map_or(name, |event| &event.name)
                }
                _ => "",
            };
            let mut firing: Firing = firing(true, name, Vec::new(), Vec::new())?;
            if let Action::Payload(payload) = action {
                firing.payload = payload.clone();
            }
            firing
                .subjects
                .extend(identity.tool.as_ref().and_then(|key| firing.payload[key].as_str()).map(str::to_owned));
            return Ok(vec![firing]);
        };
        let none = || TargetError {
            message: format!("the table of {} has no hook for the action `{kind}`", table.title),
            help: "leave this host out with --host, or with the `hosts` of the case".to_owned(),
        };
        let rows = table.actions.get(&kind).ok_or_else(none)?.iter().enumerate();
        rows.map(|(index, row)| {
            let real =
                row.set.iter().map(|(path, template)| (path.clone(), action.fill(template, workspace))).collect();
            let subjects = row
                .matches
                .iter()
                .filter_map(|subject| Some(action.fill(&json!(subject), workspace).as_str()?.to_owned()))
                .collect();
            firing(index == 0, &row.event, real, subjects)
        })
        .collect()
    }
}
