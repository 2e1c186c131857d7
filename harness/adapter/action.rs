//! The actions that a hook is tested on, and the payloads that a target sends for them.

use super::hooks::Handler;
use crate::json::FieldPath;
use crate::table::{ActionKind, Contract, Effect, TargetError};
use serde_json::{Value, json};
use std::path::Path;

/// Something that an agent is about to do. It is described to the hook, and never done.
#[derive(Debug, Clone, PartialEq, Eq)]
#[non_exhaustive]
#[allow(missing_docs)]
pub enum Action {
    Shell(String),
    /// The host is about to ask the user whether this command may run.
    Permission(String),
    /// The result of this command goes to the model.
    AfterShell(String),
    /// The same, of a command that failed.
    FailedShell(String),
    /// The file at this path is read.
    Read(String),
    Edit {
        path: String,
        content: String,
    },
    Mcp {
        server: String,
        tool: String,
        input: Value,
    },
    Prompt(String),
    Stop,
    SubagentStart,
    SessionStart,
    /// The host compacts a full context.
    Compaction,
    /// The sample payload of an event, by its name or meaning.
    Event(String),
    /// This very payload.
    Payload(Value),
}

/// An action, and who takes it.
#[derive(Debug, Clone, PartialEq, Eq)]
#[allow(missing_docs)]
pub struct Occasion {
    pub action: Action,
    pub in_subagent: bool,
}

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

impl Occasion {
    /// One that fires the event of this meaning.
    pub fn that_fires(means: &str) -> Self {
        let command = "echo real".to_owned();
        let action = match means {
            "tool.before" => Action::Shell(command),
            "permission.request" => Action::Permission(command),
            "tool.after" => Action::AfterShell(command),
            "tool.failure" => Action::FailedShell(command),
            "prompt.submit" => Action::Prompt("Do it.".to_owned()),
            "turn.stop" | "agent.stop" => Action::Stop,
            "agent.start" => Action::SubagentStart,
            "session.start" => Action::SessionStart,
            "compact.before" => Action::Compaction,
            other => Action::Event(other.to_owned()),
        };
        Self { action, in_subagent: means == "agent.stop" }
    }
}

impl Action {
    pub(crate) fn kind(&self, in_subagent: bool) -> Option<ActionKind> {
        Some(match self {
            Self::Shell(_) => ActionKind::Shell,
            Self::Permission(_) => ActionKind::Permission,
            Self::AfterShell(_) => ActionKind::AfterShell,
            Self::FailedShell(_) => ActionKind::FailedShell,
            Self::Read(_) => ActionKind::Read,
            Self::Edit { .. } => ActionKind::Edit,
            Self::Mcp { .. } => ActionKind::Mcp,
            Self::Prompt(_) => ActionKind::Prompt,
            Self::Stop if in_subagent => ActionKind::SubagentStop,
            Self::Stop => ActionKind::Stop,
            Self::SubagentStart => ActionKind::SubagentStart,
            Self::SessionStart => ActionKind::SessionStart,
            Self::Compaction => ActionKind::Compaction,
            Self::Event(_) | Self::Payload(_) => return None,
        })
    }

    /// Fills in a table's template in one pass, so that the user's own braces stay text.
    fn fill(&self, template: &Value, workspace: &Path) -> Value {
        let slot = |name: &str| match (self, name) {
            (
                Self::Shell(text)
                | Self::Permission(text)
                | Self::AfterShell(text)
                | Self::FailedShell(text)
                | Self::Prompt(text)
                | Self::Edit { content: text, .. },
                "text",
            ) => Some(text.clone()),
            (Self::Edit { path, .. } | Self::Read(path), "path") => {
                Some(workspace.join(path).to_string_lossy().into_owned())
            }
            (Self::Edit { path, content }, "patch") => {
                Some(format!("{path}\n{}", content.lines().map(|line| format!("+{line}\n")).collect::<String>()))
            }
            (Self::Mcp { server, .. }, "server") => Some(server.clone()),
            (Self::Mcp { tool, .. }, "tool") => Some(tool.clone()),
            (Self::Mcp { input, .. }, "input_text") => Some(input.to_string()),
            _ => None,
        };
        match (self, template) {
            (Self::Mcp { input, .. }, _) if template == "{input}" => input.clone(),
            (_, Value::String(template)) => crate::text::fill(template, slot).into(),
            (_, Value::Object(members)) => {
                members.iter().map(|(key, member)| (key.clone(), self.fill(member, workspace))).collect()
            }
            (_, other) => other.clone(),
        }
    }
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
    /// The events that this target fires for `occasion`, in order.
    #[doc(hidden)]
    pub fn firings(&self, occasion: &Occasion, workspace: &Path) -> Result<Vec<Firing>, TargetError> {
        self.varied_firings(occasion, workspace, &|_, _| 0)
    }

    /// As [`firings`](Self::firings), with the fields that do not describe the action chosen as in [`payload`](Self::payload).
    pub(crate) fn varied_firings(
        &self,
        occasion: &Occasion,
        workspace: &Path,
        choose: &dyn Fn(&str, usize) -> usize,
    ) -> Result<Vec<Firing>, TargetError> {
        let Occasion { action, in_subagent } = occasion;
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
