//! The actions that a hook can be tested on.

use crate::table::ActionKind;
use serde::{Deserialize, Serialize};
use serde_json::Value;
use std::path::Path;

/// Something that an agent is about to do. It is described to the hook, and never done.
#[derive(Debug, Clone, PartialEq, Eq, Serialize, Deserialize)]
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
    /// The call that starts a subagent, of this type or the usual one.
    Spawn(Option<String>),
    /// The call that loads this skill.
    UseSkill(String),
    SessionStart,
    /// The host compacts a full context.
    Compaction,
    /// The sample payload of an event, by its name or meaning.
    Event(String),
    /// This very payload.
    Payload(Value),
}

/// An action, and who takes it.
#[derive(Debug, Clone, PartialEq, Eq, Serialize, Deserialize)]
#[allow(missing_docs)]
pub struct Trigger {
    pub action: Action,
    pub in_subagent: bool,
    /// The type of the subagent, if it is not the host's usual one.
    pub agent: Option<String>,
    /// The skill that was used before.
    pub skill: Option<String>,
}

impl Trigger {
    /// The root agent takes it.
    pub fn of(action: Action) -> Self {
        Self { action, in_subagent: false, agent: None, skill: None }
    }

    /// Another action of the same agent.
    pub(crate) fn with(&self, action: Action) -> Self {
        Self { action, ..self.clone() }
    }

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
        Self { in_subagent: means == "agent.stop", ..Self::of(action) }
    }

    /// What a case is called that has no name.
    pub(crate) fn name(&self) -> String {
        let name = match &self.action {
            Action::Shell(command) => command.clone(),
            Action::Permission(command) => format!("permission for {command}"),
            Action::AfterShell(command) => format!("after {command}"),
            Action::FailedShell(command) => format!("after the failed {command}"),
            Action::Read(path) => format!("read {path}"),
            Action::Edit { path, .. } => format!("edit {path}"),
            Action::Mcp { server, tool, .. } => format!("mcp {server} {tool}"),
            Action::Prompt(text) => format!("prompt {text}"),
            Action::Stop => "stop".to_owned(),
            Action::SubagentStart => "subagent start".to_owned(),
            Action::Spawn(_) => "spawn".to_owned(),
            Action::UseSkill(name) => format!("skill {name}"),
            Action::SessionStart => "session start".to_owned(),
            Action::Compaction => "compaction".to_owned(),
            Action::Event(name) => name.clone(),
            Action::Payload(_) => "payload".to_owned(),
        };
        let name = self.skill.as_ref().map_or(name.clone(), |skill| format!("{name} (after the skill {skill})"));
        match &self.agent {
            Some(agent) => format!("{name} (in the subagent {agent})"),
            None if self.in_subagent => name + " (in a subagent)",
            None => name,
        }
    }
}

impl Action {
    /// What a command prints in a test, where it is never run.
    pub(crate) const OUTPUT: &str = "The output of the command.";

    /// What the user says in a session whose case has no prompt.
    pub(crate) const PROMPT: &str = "Do the task.";
    /// What the agent says when it stops.
    pub(crate) const ANSWER: &str = "Done.";

    /// The shell command that it is about.
    pub(crate) fn command(&self) -> Option<&str> {
        match self {
            Self::Shell(command)
            | Self::Permission(command)
            | Self::AfterShell(command)
            | Self::FailedShell(command) => Some(command),
            _ => None,
        }
    }

    /// The file that it reads or edits.
    pub(crate) fn path(&self) -> Option<&str> {
        if let Self::Read(path) | Self::Edit { path, .. } = self { Some(path) } else { None }
    }

    /// Whether it is the call of a tool that is still to run.
    pub(crate) fn is_a_call(&self) -> bool {
        matches!(self, Self::Shell(_) | Self::Permission(_) | Self::Read(_) | Self::Edit { .. } | Self::Mcp { .. })
    }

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
            Self::Spawn(_) => ActionKind::Spawn,
            Self::UseSkill(_) => ActionKind::Skill,
            Self::SessionStart => ActionKind::SessionStart,
            Self::Compaction => ActionKind::Compaction,
            Self::Event(_) | Self::Payload(_) => return None,
        })
    }

    /// Fills in a table's template in one pass, so that the user's own braces stay text.
    pub(in crate::adapter) fn fill(&self, template: &Value, workspace: &Path) -> Value {
        let slot = |name: &str| match (self, name) {
            (
                Self::Shell(text)
                | Self::Permission(text)
                | Self::AfterShell(text)
                | Self::FailedShell(text)
                | Self::Prompt(text)
                | Self::UseSkill(text)
                | Self::Spawn(Some(text))
                | Self::Edit { content: text, .. },
                "text",
            ) => Some(text.clone()),
            (Self::Edit { path, .. } | Self::Read(path), "path") => {
                Some(workspace.join(path).components().collect::<std::path::PathBuf>().to_string_lossy().into_owned())
            }
            (Self::Edit { path, content }, "patch") => {
                Some(format!("{path}\n{}", content.lines().map(|line| format!("+{line}\n")).collect::<String>()))
            }
            (Self::Spawn(None), "text") => Some(String::new()),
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
