//! Sample payloads.

use super::profile::Mask;
use super::{Contract, FieldRow, Shape, TargetError};
use crate::json::{JsonType, Tape};
use serde_json::{Value, json};

pub(crate) fn sample_of(json_type: JsonType) -> Value {
    match json_type {
        JsonType::String => json!("example"),
        JsonType::Integer => json!(0),
        JsonType::Number => json!(0.5),
        JsonType::Boolean => json!(false),
        JsonType::Object => json!({}),
        JsonType::Array => json!([]),
        JsonType::Null => Value::Null,
    }
}

fn sample(row: &FieldRow) -> Value {
    let constant = || match row.equals.as_ref()? {
        Value::String(_) => Some(row.constant()?.sample().into()),
        other => Some(other.clone()),
    };
    let known = || row.values.first().map(|value| json!(value));
    row.example
        .clone()
        .or_else(constant)
        .or_else(known)
        .or_else(|| row.types.iter().next().map(sample_of))
        .unwrap_or_default()
}

impl Contract<'_> {
    /// A root's payload for `event`, with its required fields and those that the table has an example of.
    pub fn example(&self, event: &str) -> Result<Value, TargetError> {
        let (_, event) = self.event(event)?;
        let identity = &self.table.identity;
        let profile = self.sides().filter(|side| side & event.mask != 0).last().unwrap_or(self.profile);
        let mut payload = json!({ &identity.event: event.name });
        // Rows may depend on values that an earlier round filled in.
        for _ in 0..3 {
            let text = payload.to_string();
            let Ok(so_far) = Tape::of(&text) else { break };
            let in_subagent = identity.agent.as_ref().map(|field| payload.get(field).is_some());
            let filler = Filler { profile, so_far: &so_far, in_subagent };
            let tool_name = identity.tool.as_ref().and_then(|field| so_far.root().get(field)?.as_str());
            let tool = tool_name.and_then(|name| self.table.tools.iter().find(|tool| tool.name.matches(name)));
            filler.fill(&event.shape, &mut payload);
            if let Some(tool) = tool {
                filler.refine(&tool.shape, &mut payload);
            }
        }
        if let Some(stated) = identity.version.as_ref().and_then(|field| payload.get_mut(field)) {
            *stated = json!(self.version);
        }
        Ok(payload)
    }
}

struct Filler<'a> {
    profile: Mask,
    so_far: &'a Tape<'a>,
    in_subagent: Option<bool>,
}

impl Filler<'_> {
    fn row<'s>(&self, shape: &'s Shape) -> Option<&'s FieldRow> {
        shape.field.as_ref()?.row_for(self.profile, self.so_far.root(), self.in_subagent)
    }

    fn fill(&self, shape: &Shape, value: &mut Value) {
        let Some(object) = value.as_object_mut() else { return };
        for (key, member) in &shape.members {
            if let Some(row) = self.row(member).filter(|row| row.is_required() || row.example.is_some()) {
                object.entry(key).or_insert_with(|| sample(row));
            }
            if let Some(inner) = object.get_mut(key) {
                self.fill(member, inner);
            }
        }
    }

    /// Gives the fields that the event has the form that they have for one tool.
    fn refine(&self, tool: &Shape, payload: &mut Value) {
        for (key, member) in &tool.members {
            let Some(value) = payload.get_mut(key) else { continue };
            if let Some(row) = self.row(member) {
                *value = sample(row);
            }
            self.fill(member, value);
        }
    }
}
