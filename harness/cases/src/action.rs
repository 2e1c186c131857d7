//! The actions that a hook can be tested on.

use hostcontract_tables::ActionKind;
use hostcontract_tables::Meaning;
use serde::{Deserialize, Serialize};
use serde_json::{Map, Value};
use std::path::Path;

/// Something that an agent is about to do. It is described to the hook, and never done.
#[derive(Debug, Clone, PartialEq, Eq, Serialize, Deserialize)]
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
    /// The call of any tool, by the name that hooks get. With a null input, it has a sample one.
    Tool {
        name: String,
        input: Value,
    },
    /// The result of this call goes to the model.
    After(Box<Action>),
    Prompt(String),
    Stop,
    SubagentStart,
    /// The call that starts a subagent, of this type or the usual one.
    Spawn(Option<String>),
    /// The call that loads this skill.
    UseSkill(String),
    SessionStart,
    SessionEnd,
    /// The host compacts a full context.
    Compaction,
    /// The sample payload of an event, by its name or meaning.
    Event(String),
    /// This very payload.
    Payload(Value),
}

/// An action, and who takes it.
#[derive(Debug, Clone, PartialEq, Eq, Serialize, Deserialize)]
pub struct Trigger {
    pub action: Action,
    pub in_subagent: bool,
    /// The type of the subagent, if it is not the host's usual one.
    pub agent: Option<String>,
    /// The skill that was used before.
    pub skill: Option<String>,
    pub details: Details,
}

/// What a case may say of its action besides.
#[derive(Debug, Clone, Default, PartialEq, Eq, Serialize, Deserialize)]
pub struct Details {
    /// What the tool gives back.
    pub output: Option<Value>,
    /// The agent's last message before a stop.
    pub said: Option<String>,
    /// Whether a hook has just kept the agent from stopping.
    pub again: bool,
    /// Why a session starts, if it is not a new one.
    pub source: Option<String>,
    /// Fields that are set in the payload.
    pub fields: Map<String, Value>,
    /// The folder that the agent changes to first.
    pub folder: Option<String>,
    /// The part of the file that an edit replaces with its content.
    pub replaces: Option<String>,
    /// A file that the agent reads first, as a host may demand before an edit.
    pub reads_first: Option<String>,
}

impl Details {
    /// What a command prints, or a tool gives back as plain text.
    pub fn output_text(&self) -> &str {
        self.output.as_ref().and_then(Value::as_str).unwrap_or(Action::OUTPUT)
    }

    pub fn answer(&self) -> &str {
        self.said.as_deref().unwrap_or(Action::ANSWER)
    }
}

impl Trigger {
    /// Whether the hooks of a skill that was in use are gone after it.
    pub fn ends_a_skill(&self) -> bool {
        matches!(self.details.source.as_deref(), Some(Action::CLEARED | Action::RESUMED))
    }

    /// The root agent takes it.
    pub fn of(action: Action) -> Self {
        Self { action, in_subagent: false, agent: None, skill: None, details: Details::default() }
    }

    /// Another action of the same agent.
    pub fn with(&self, action: Action) -> Self {
        Self { action, details: Details { output: self.details.output.clone(), ..Details::default() }, ..self.clone() }
    }

    /// One that fires the event of this meaning.
    pub fn that_fires(means: Meaning) -> Self {
        let command = "echo real".to_owned();
        let action = match means {
            Meaning::ToolBefore => Action::Shell(command),
            Meaning::PermissionRequest => Action::Permission(command),
            Meaning::ToolAfter => Action::AfterShell(command),
            Meaning::ToolFailure => Action::FailedShell(command),
            Meaning::PromptSubmit => Action::Prompt("Do it.".to_owned()),
            Meaning::TurnStop | Meaning::AgentStop => Action::Stop,
            Meaning::AgentStart => Action::SubagentStart,
            Meaning::SessionStart => Action::SessionStart,
            Meaning::CompactBefore => Action::Compaction,
            other => Action::Event(other.to_string()),
        };
        Self { in_subagent: means == Meaning::AgentStop, ..Self::of(action) }
    }

    /// What a case is called that has no name.
    pub fn name(&self) -> String {
        let name = match (&self.details.source, self.details.again) {
            (Some(source), _) => format!("session start ({source})"),
            (_, true) => "stop again".to_owned(),
            _ => self.action.name(),
        };
        let name = self.details.folder.as_ref().map_or(name.clone(), |folder| format!("{name} (in {folder})"));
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
    pub const OUTPUT: &str = "The output of the command.";

    /// What the user says in a session whose case has no prompt.
    pub const PROMPT: &str = "Do the task.";
    /// The source of a session that is not resumed or cleared.
    pub(crate) const NEW_SESSION: &str = "startup";
    /// The source of a session that goes on after a compaction.
    pub const COMPACTED: &str = "compact";
    pub const RESUMED: &str = "resume";
    pub const FORKED: &str = "fork";
    pub const CLEARED: &str = "clear";
    /// How often a session has the agent try to stop, on its way to a later step.
    pub const STOP_TRIES: usize = 3;
    /// What the agent says when it stops.
    pub const ANSWER: &str = "Done.";

    fn name(&self) -> String {
        match self {
            Self::Shell(command) => command.clone(),
            Self::Permission(command) => format!("permission for {command}"),
            Self::AfterShell(command) => format!("after {command}"),
            Self::FailedShell(command) => format!("after the failed {command}"),
            Self::Read(path) => format!("read {path}"),
            Self::Edit { path, .. } => format!("edit {path}"),
            Self::Mcp { server, tool, .. } => format!("mcp {server} {tool}"),
            Self::Tool { name, .. } => format!("tool {name}"),
            Self::After(call) => format!("after {}", call.name()),
            Self::Prompt(text) => format!("prompt {text}"),
            Self::Stop => "stop".to_owned(),
            Self::SubagentStart => "subagent start".to_owned(),
            Self::Spawn(_) => "spawn".to_owned(),
            Self::UseSkill(name) => format!("skill {name}"),
            Self::SessionStart => "session start".to_owned(),
            Self::SessionEnd => "session end".to_owned(),
            Self::Compaction => "compaction".to_owned(),
            Self::Event(name) => name.clone(),
            Self::Payload(_) => "payload".to_owned(),
        }
    }

    /// The call whose result it is about.
    pub fn earlier_call(&self) -> Option<Self> {
        match self {
            Self::AfterShell(command) | Self::FailedShell(command) => Some(Self::Shell(command.clone())),
            Self::After(call) => Some((**call).clone()),
            _ => None,
        }
    }

    pub fn can_be_taken(&self, in_subagent: bool, after_a_skill: bool) -> bool {
        match self {
            Self::SessionStart => !in_subagent && !after_a_skill,
            Self::Prompt(_) | Self::SessionEnd => !in_subagent,
            _ => true,
        }
    }

    /// Itself, or the call that it holds.
    pub fn call(&self) -> &Self {
        if let Self::After(call) = self { call } else { self }
    }

    pub fn call_mut(&mut self) -> &mut Self {
        if let Self::After(call) = self { call } else { self }
    }

    /// The shell command that it is about.
    pub fn command(&self) -> Option<&str> {
        match self {
            Self::Shell(command)
            | Self::Permission(command)
            | Self::AfterShell(command)
            | Self::FailedShell(command) => Some(command),
            _ => None,
        }
    }

    /// The file that it reads or edits.
    pub fn path(&self) -> Option<&str> {
        if let Self::Read(path) | Self::Edit { path, .. } = self.call() { Some(path) } else { None }
    }

    /// Whether it is the call of a tool that is still to run.
    pub fn is_a_call(&self) -> bool {
        matches!(
            self,
            Self::Shell(_)
                | Self::Permission(_)
                | Self::Read(_)
                | Self::Edit { .. }
                | Self::Mcp { .. }
                | Self::Tool { .. }
        )
    }

    pub fn kind(&self, in_subagent: bool) -> Option<ActionKind> {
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
            Self::After(call) if matches!(**call, Self::Edit { .. }) => ActionKind::AfterEdit,
            Self::After(_) | Self::Tool { .. } | Self::SessionEnd | Self::Event(_) | Self::Payload(_) => return None,
        })
    }

    /// Fills in a table's template in one pass, so that the user's own braces stay text.
    pub fn fill(&self, template: &Value, workspace: &Path) -> Value {
        let slot = |name: &str| match (self.call(), name) {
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
            (_, Value::String(template)) => hostcontract_base::text::fill(template, slot).into(),
            (_, Value::Object(members)) => {
                members.iter().map(|(key, member)| (key.clone(), self.fill(member, workspace))).collect()
            }
            (_, Value::Array(items)) => items.iter().map(|item| self.fill(item, workspace)).collect(),
            (_, other) => other.clone(),
        }
    }
}
