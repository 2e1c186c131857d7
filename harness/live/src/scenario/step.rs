//! The steps of a scenario.

use super::step_values::{
    Attempt, Call, Closed, Compaction, Decision, Edit, Fault, HookAdds, McpTool, Moment, SetupKind, Spawn, ToolCall,
    Touched,
};
use hostcontract_tables::Ability;
use hostcontract_tables::Meaning;
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};
use std::fmt;

/// One thing that an agent does, or that is done to it.
#[derive(Debug, Clone, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "snake_case")]
pub enum Step {
    /// The model says this text.
    Say(String),
    /// The model streams a text in these pieces.
    Stream(Vec<String>),
    /// The model thinks this text before its next step.
    Think(String),
    /// The model calls any tool that the host offers. The call must succeed.
    Tool(ToolCall),
    /// The model runs this command. It really runs, inside the sandbox, and it must succeed.
    Shell(String),
    /// The model creates a file.
    Edit(Edit),
    /// The model reads this file. A relative path starts at the host's folder.
    Read(String),
    /// The model calls this tool of the test MCP server.
    Mcp(McpTool),
    /// The model uses the plugin skill with this name.
    Skill(String),
    /// The model spawns subagents in one message, and waits for them.
    Spawn(Spawn),
    /// The host compacts the conversation.
    Compact(Compaction),
    /// The model's API answers with this HTTP status, which ends the turn.
    Error(u16),
    /// From here on, the model waits this many milliseconds between the blocks of a message. Subagents inherit the
    /// pace.
    PaceMs(u64),
    /// The model creates a task with this subject, and completes it.
    Task(String),
    /// The model enters a worktree with this name, and removes it.
    Worktree(String),
    /// A file changes while the model thinks.
    Touch(Touched),
    /// The host is interrupted during a command that would take this many seconds. This ends the turn. If you run
    /// your own program, this step is the same as `interrupt_model`.
    Interrupt(u32),
    /// The turn starts with the command for the plugin skill with this name.
    SkillCommand(String),
    /// The host starts with its set-up hooks.
    Setup(SetupKind),
    /// The host switches to this model before the prompt.
    SwitchModel(String),
    /// The host adds this folder of the workspace before the prompt.
    AddDirectory(String),
    /// Sends these texts with the prompt, as Codex's `additionalContext` entries. The step is skipped on Claude Code.
    Entries(Vec<String>),
    /// A hook adds a text during this turn.
    HookAdds(HookAdds),
    /// Names of texts under `[text]` that the model must have received by now. They must be complete, and in this
    /// order. The system prompt counts as coming first.
    Reached(Vec<String>),
    /// The model calls these MCP tools in one message. Each call must succeed.
    Call(Vec<Call>),
    /// The model must be offered this server's tools with their full descriptions. If the host hides tools until the
    /// model searches for them, the mock model searches first.
    Offered(String),
    /// The host is killed. This ends the turn.
    Kill(Moment),
    /// A hook denies a command with this reason. The run records what the model is told.
    Denied(String),
    /// A hook with these keys in its entry fails before a command. The run records whether the command ran.
    FailingHook(serde_json::Map<String, serde_json::Value>),
    /// The model reports this many used tokens. The run records whether the host compacts.
    ReportTokens(u32),
    /// The model makes a call that must be allowed and must succeed.
    Approve(Attempt),
    /// The model makes a call that must not run.
    Reject(Attempt),
    /// A hook gives this decision about a command. The run records what the host does.
    HookDecides(Decision),
    /// Names of texts under `[text]` that the model must not receive at any point in this turn, even after this
    /// step. Earlier turns of the same session count too, and so do the model's own words and tool calls.
    /// Subagents must not receive the text either, unless they have a `reached` step for it.
    NotReached(Vec<String>),
    /// The model's API fails for a short time, and then works again. The host's own retries stay on.
    Fault(Fault),
    /// The host is interrupted while the model is silent for this many seconds. This ends the turn.
    InterruptModel(u32),
    /// In a terminal, the user types `/clear`, `/compact`, `/exit` or `!COMMAND` in place of a prompt. The command must
    /// succeed.
    Type(String),
    /// The user closes the terminal window in place of a prompt.
    Close(Closed),
}

impl Step {
    pub(crate) const CLEAR: &str = "/clear";
    pub(crate) const COMPACT: &str = "/compact";
    pub const EXIT: &str = "/exit";

    /// Whether it is only words, which go out with the next message.
    pub(crate) fn is_words(&self) -> bool {
        matches!(self, Self::Say(_) | Self::Stream(_) | Self::Think(_))
    }

    pub fn spawn(&self) -> Option<&Spawn> {
        if let Self::Spawn(spawn) = self { Some(spawn) } else { None }
    }

    /// What a table may say that its host lacks, to excuse this step.
    pub fn ability(&self) -> Option<Ability> {
        Some(match self {
            Self::Read(_) => Ability::Read,
            Self::Type(_) | Self::Close(_) => Ability::Terminal,
            Self::Spawn(Spawn { fork_turns: Some(_), .. }) => Ability::ForkTurns,
            Self::Spawn(Spawn { background: true, .. }) => Ability::Background,
            Self::Spawn(_) => Ability::Subagents,
            Self::HookAdds(_) | Self::Denied(_) | Self::FailingHook(_) | Self::HookDecides(_) => Ability::CommandHooks,
            Self::Mcp(McpTool::Ask) => Ability::Elicit,
            Self::Mcp(_) | Self::Call(_) | Self::Offered(_) => Ability::Mcp,
            Self::Entries(_) => Ability::Entries,
            Self::Skill(_) => Ability::Skill,
            Self::Compact(Compaction::Manual) => Ability::CompactManual,
            Self::Compact(Compaction::Auto) => Ability::CompactInATurn,
            Self::Error(_) => Ability::GiveUp,
            Self::Task(_) => Ability::Task,
            Self::Worktree(_) => Ability::Worktree,
            Self::Touch(_) => Ability::Watch,
            Self::Interrupt(_) | Self::InterruptModel(_) => Ability::Interrupt,
            Self::SkillCommand(_) => Ability::SkillCommand,
            Self::Setup(_) => Ability::Setup,
            Self::SwitchModel(_) => Ability::SwitchModel,
            Self::AddDirectory(_) => Ability::AddDirectory,
            _ => return None,
        })
    }

    /// The meanings of the events that it must fire, on a target that has them.
    pub fn fires(&self) -> &'static [Meaning] {
        match self {
            Self::Say(_)
            | Self::Stream(_)
            | Self::Think(_)
            | Self::Tool(_)
            | Self::PaceMs(_)
            | Self::Entries(_)
            | Self::HookAdds(_)
            | Self::Reached(_)
            | Self::Offered(_)
            | Self::NotReached(_)
            | Self::Fault(_)
            | Self::Reject(_)
            | Self::Type(_)
            | Self::Close(_)
            | Self::InterruptModel(_)
            | Self::Kill(_) => &[],
            Self::Approve(Attempt::Tool(_)) => &[],
            Self::Approve(_) | Self::HookDecides(_) => &[Meaning::ToolBefore],
            Self::Shell(_) | Self::Skill(_) | Self::Denied(_) | Self::FailingHook(_) | Self::ReportTokens(_) => {
                &[Meaning::ToolBefore]
            }
            Self::Mcp(McpTool::Fail) => &[Meaning::ToolBefore, Meaning::ToolFailure],
            Self::Mcp(McpTool::Ask) => {
                &[Meaning::ToolBefore, Meaning::ElicitRequest, Meaning::ElicitResult, Meaning::Notification]
            }
            Self::Edit(_) | Self::Read(_) | Self::Mcp(_) | Self::Call(_) => &[Meaning::ToolBefore, Meaning::ToolAfter],
            Self::Spawn(_) => &[Meaning::AgentStart, Meaning::AgentStop],
            Self::Compact(_) => &[Meaning::CompactBefore, Meaning::CompactAfter],
            Self::Error(_) => &[Meaning::TurnFailure],
            Self::Task(_) => &[Meaning::TaskCreate, Meaning::TaskComplete],
            Self::Worktree(_) => &[Meaning::WorktreeCreate, Meaning::WorktreeRemove],
            Self::Touch(touched) => touched.fires(),
            Self::Interrupt(_) => &[Meaning::TurnInterrupt],
            Self::SkillCommand(_) => &[Meaning::PromptExpand, Meaning::SkillShellBefore],
            Self::Setup(_) => &[Meaning::SessionSetup],
            Self::SwitchModel(_) => &[Meaning::ModelSwitchBefore, Meaning::ModelSwitchAfter],
            Self::AddDirectory(_) => &[Meaning::DirectoryAdd],
        }
    }

    /// Whether the driver takes it while it starts the turn.
    pub(crate) fn is_at_launch(&self) -> bool {
        matches!(
            self,
            Self::SkillCommand(_)
                | Self::Setup(_)
                | Self::SwitchModel(_)
                | Self::AddDirectory(_)
                | Self::Entries(_)
                | Self::HookAdds(_)
        )
    }

    pub(crate) fn ends_the_turn(&self) -> bool {
        matches!(self, Self::Error(_) | Self::Kill(_)) || self.is_an_interrupt() || self.replaces_the_prompt()
    }

    pub(crate) fn is_an_interrupt(&self) -> bool {
        matches!(self, Self::Interrupt(_) | Self::InterruptModel(_))
    }

    /// Whether the user does it in place of sending a prompt, so that it is a turn of its own.
    pub(crate) fn replaces_the_prompt(&self) -> bool {
        matches!(self, Self::Compact(Compaction::Manual) | Self::Type(_) | Self::Close(_))
    }

    /// Whether the host's process is gone after it.
    pub(crate) fn ends_the_process(&self) -> bool {
        matches!(self, Self::Kill(_) | Self::Close(_)) || matches!(self, Self::Type(text) if text == Self::EXIT)
    }

    /// The call that it has somebody decide on.
    pub fn attempt(&self) -> Option<&Attempt> {
        if let Self::Approve(attempt) | Self::Reject(attempt) = self { Some(attempt) } else { None }
    }

    /// Whether only the mock model can make it happen.
    pub(crate) fn is_scripted_only(&self) -> bool {
        matches!(
            self,
            Self::Stream(_)
                | Self::Think(_)
                | Self::Tool(_)
                | Self::Error(_)
                | Self::PaceMs(_)
                | Self::Touch(_)
                | Self::Interrupt(_)
                | Self::Compact(Compaction::Auto)
                | Self::Entries(_)
                | Self::HookAdds(_)
                | Self::Reached(_)
                | Self::Offered(_)
                | Self::Kill(_)
                | Self::Denied(_)
                | Self::FailingHook(_)
                | Self::ReportTokens(_)
                | Self::Approve(_)
                | Self::Reject(_)
                | Self::HookDecides(_)
                | Self::NotReached(_)
                | Self::Fault(_)
                | Self::InterruptModel(_)
                | Self::Type(_)
                | Self::Close(_)
        ) || self.spawn().is_some_and(|spawn| spawn.until_refused)
    }

    /// Whether it takes hostcontract's own driver of the host, which an orchestrator replaces.
    pub(crate) fn needs_the_driver(&self) -> bool {
        self.is_at_launch()
            || matches!(
                self,
                Self::Denied(_)
                    | Self::FailingHook(_)
                    | Self::HookDecides(_)
                    | Self::Skill(_)
                    | Self::Type(_)
                    | Self::Close(_)
            )
    }

    /// The meaning of the event on which it puts a hook.
    pub fn hooked_event(&self) -> Option<Meaning> {
        match self {
            Self::HookAdds(adds) => Some(adds.event),
            Self::Denied(_) | Self::FailingHook(_) | Self::HookDecides(_) => Some(Meaning::ToolBefore),
            Self::Kill(Moment::Start) => Some(Meaning::SessionStart),
            _ => None,
        }
    }

    /// The keys of `[text]` that it names.
    pub fn texts(&self) -> &[String] {
        match self {
            Self::Entries(names) | Self::Reached(names) | Self::NotReached(names) => names,
            Self::HookAdds(adds) => std::slice::from_ref(&adds.text),
            _ => &[],
        }
    }

    /// The keys of `[server]` that it names.
    pub fn servers(&self) -> Vec<&String> {
        match self {
            Self::Call(calls) => calls.iter().map(|call| &call.server).collect(),
            Self::Offered(server) => vec![server],
            Self::Approve(Attempt::Call(call)) | Self::Reject(Attempt::Call(call)) => vec![&call.server],
            _ => Vec::new(),
        }
    }

    /// Its key in a scenario file, and its value.
    fn written(&self) -> (String, serde_json::Value) {
        let table = serde_json::to_value(self).ok().and_then(|value| value.as_object().cloned());
        table.into_iter().flatten().next().unwrap_or_default()
    }

    pub fn kind(&self) -> String {
        self.written().0
    }
}

impl From<Attempt> for Step {
    fn from(attempt: Attempt) -> Self {
        match attempt {
            Attempt::Shell(command) => Self::Shell(command),
            Attempt::Edit(edit) => Self::Edit(edit),
            Attempt::Call(call) => Self::Call(vec![call]),
            Attempt::Tool(call) => Self::Tool(call),
        }
    }
}

impl fmt::Display for Step {
    fn fmt(&self, out: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::Spawn(spawn) => write!(out, "spawn {}", spawn.agents.join(", ")),
            Self::Call(calls) => {
                write!(out, "call {}", hostcontract_base::text::join(calls.iter().map(|call| &call.tool), ", "))
            }
            Self::Entries(_) | Self::HookAdds(_) | Self::Reached(_) | Self::NotReached(_) => {
                write!(out, "{} {}", self.kind(), self.texts().join(", "))
            }
            Self::Tool(call) => write!(out, "tool {}", call.name),
            Self::Edit(edit) => write!(out, "edit {}", edit.path),
            Self::Approve(attempt) | Self::Reject(attempt) => {
                write!(out, "{} {}", self.kind(), Self::from(attempt.clone()))
            }
            Self::Fault(fault) => write!(out, "fault {}", serde_json::json!(fault.kind)),
            other => {
                let (kind, value) = other.written();
                write!(out, "{kind} {}", hostcontract_base::text::clip(&value.to_string(), 60))
            }
        }
    }
}
