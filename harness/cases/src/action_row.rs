//! The actions of a case that are written as tables.

use crate::action::{Action, Details};
use crate::short_or_table::Either;
use schemars::JsonSchema;
use serde::Deserialize;
use serde_json::{Map, Value};

#[derive(Debug, Clone, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub(crate) struct CommandRow {
    /// The command.
    command: String,
    /// What the command printed.
    stdout: Option<String>,
}

#[derive(Debug, Clone, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub(crate) struct EditRow {
    /// The path of the file. It may start with `~/`.
    path: String,
    /// The whole new text of the file. Give either this, or `old` and `new`.
    content: Option<String>,
    /// The text to replace. The host then uses its editing tool, such as `Edit`. A missing file is created with this
    /// text.
    old: Option<String>,
    /// The text that replaces `old`.
    new: Option<String>,
}

#[derive(Debug, Clone, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub(crate) struct McpRow {
    /// The name of the server.
    server: String,
    /// The name of the tool.
    tool: String,
    /// The arguments of the call.
    #[serde(default)]
    input: Map<String, Value>,
    /// A made-up result for the tool. With it, the case tests the hooks that run after the call.
    output: Option<Value>,
}

#[derive(Debug, Clone, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub(crate) struct ToolRow {
    /// The name of the tool, as hooks receive it.
    name: String,
    /// The arguments of the call.
    input: Option<Map<String, Value>>,
    /// A made-up result for the tool. With it, the case tests the hooks that run after the call.
    output: Option<Value>,
}

#[derive(Debug, Clone, Default, Deserialize, JsonSchema)]
#[serde(default, deny_unknown_fields)]
pub(crate) struct StopRow {
    /// The agent's last message.
    pub said: Option<String>,
    /// If `true`, a hook has just kept the agent from stopping.
    pub again: bool,
}

/// The path of a read or an edit starts in the project anyway.
pub(crate) fn in_the_project(path: String) -> String {
    path.strip_prefix("{project}/").map_or(path.clone(), str::to_owned)
}

pub(crate) fn after(command: Either<String, CommandRow>, action: fn(String) -> Action) -> (Action, Details) {
    match command {
        Either::Short(command) => (action(command), Details::default()),
        Either::Long(CommandRow { command, stdout }) => {
            (action(command), Details { output: stdout.map(Value::from), ..Details::default() })
        }
    }
}

fn call(action: Action, output: Option<Value>) -> (Action, Details) {
    (if output.is_some() { Action::After(action.into()) } else { action }, Details { output, ..Details::default() })
}

impl EditRow {
    /// Whether it has either `content` or both `old` and `new`.
    pub(crate) fn is_sound(&self) -> bool {
        match (&self.content, &self.old, &self.new) {
            (None, Some(old), Some(new)) => !old.is_empty() && old != new,
            (_, old, new) => old.is_none() && new.is_none(),
        }
    }

    pub(crate) fn into_action(self, is_done: bool) -> (Action, Details) {
        let edit =
            Action::Edit { path: in_the_project(self.path), content: self.content.or(self.new).unwrap_or_default() };
        (if is_done { Action::After(edit.into()) } else { edit }, Details { replaces: self.old, ..Details::default() })
    }
}

impl McpRow {
    pub(crate) fn into_action(self) -> (Action, Details) {
        call(Action::Mcp { server: self.server, tool: self.tool, input: self.input.into() }, self.output)
    }
}

impl ToolRow {
    pub(crate) fn into_action(self) -> (Action, Details) {
        call(Action::Tool { name: self.name, input: self.input.into() }, self.output)
    }
}
