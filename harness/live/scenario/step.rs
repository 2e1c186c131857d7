//! The steps of a scenario.

use crate::table::Ability;
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};
use std::fmt;

/// One thing that an agent does, or that is done to it.
#[derive(Debug, Clone, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "snake_case")]
pub(in crate::live) enum Step {
    /// Say this.
    Say(String),
    /// Run this command, which must succeed. It really runs, in the workspace.
    Shell(String),
    /// Create a file in the workspace.
    Edit(Edit),
    /// Read this file of the workspace.
    Read(String),
    /// Call this tool of the probe.
    Mcp(McpTool),
    /// Use the plugin's skill of this name.
    Skill(String),
    /// Spawn subagents, all in one message.
    Spawn(Spawn),
    /// Compact the conversation. A manual compaction is a turn of its own.
    Compact(Compaction),
    /// Answer with this HTTP status, which ends the turn.
    Error(u16),
    /// From here on, wait this many milliseconds between the blocks of a message.
    PaceMs(u64),
    /// Create a task with this subject, and complete it.
    Task(String),
    /// Enter a worktree of this name, and remove it.
    Worktree(String),
    /// Change a file behind the host's back while the model thinks.
    Touch(Touched),
    /// Interrupt the host during a shell command that would take this many seconds, which ends the turn.
    Interrupt(u32),
    /// Start the turn with the command for the plugin's skill of this name.
    SkillCommand(String),
    /// Start the host with its set-up hooks.
    Setup(SetupKind),
    /// Switch to this model before the prompt.
    SwitchModel(String),
    /// Add this folder of the workspace before the prompt.
    AddDirectory(String),
    /// Send these texts with the prompt, as context entries.
    Entries(Vec<String>),
    /// During this turn, have a hook add a text.
    HookAdds(HookAdds),
    /// These texts must be in the agent's request by now, whole and in this order.
    Reached(Vec<String>),
    /// Call these tools, all in one message. Each must succeed.
    Call(Vec<Call>),
    /// Compare the tools that this server advertises with those that the model is offered.
    Offered(String),
    /// Kill the host, which ends the turn.
    Kill(Moment),
    /// Ask for a shell command that a hook denies with this reason.
    Denied(String),
    /// Ask for a shell command whose hook fails, and has these keys in its entry.
    FailingHook(serde_json::Map<String, serde_json::Value>),
    /// Report this many tokens with a shell call, and see whether the host compacts.
    ReportTokens(u32),
}

/// A hook that adds context.
#[derive(Debug, Clone, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub(in crate::live) struct HookAdds {
    /// The meaning of its event.
    pub event: String,
    /// A key of `[text]`.
    pub text: String,
}

/// One call of an MCP tool.
#[derive(Debug, Clone, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub(in crate::live) struct Call {
    /// A key of `[server]`.
    pub server: String,
    pub tool: String,
    /// In a string, `{TOOL.N.PATH}` is a value from that tool's result number N.
    #[serde(default)]
    pub input: serde_json::Map<String, serde_json::Value>,
}

/// When the host is killed.
#[derive(Debug, Clone, Copy, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "snake_case")]
pub(in crate::live) enum Moment {
    /// As soon as the session has an id.
    Start,
    /// During a shell command, once that is in the transcript.
    Tool,
}

/// A new file.
#[derive(Debug, Clone, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub(in crate::live) struct Edit {
    /// Relative to the workspace.
    pub path: String,
    pub content: String,
}

/// A tool of the probe.
#[derive(Debug, Clone, Copy, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "snake_case")]
pub(in crate::live) enum McpTool {
    /// Succeeds.
    Echo,
    /// Fails.
    Fail,
    /// Succeeds after half a second.
    Slow,
    /// Asks the user a question first.
    Ask,
}

/// Subagents that are spawned at once.
#[derive(Debug, Clone, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub(in crate::live) struct Spawn {
    /// Keys of `[agent]`.
    pub agents: Vec<String>,
    /// Go on at once, and wait for them only before the last message.
    #[serde(default)]
    pub background: bool,
    /// The agent may spawn itself, and the host must refuse at its depth limit.
    #[serde(default)]
    pub until_refused: bool,
}

/// What starts a compaction.
#[derive(Debug, Clone, Copy, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "snake_case")]
pub(in crate::live) enum Compaction {
    /// The user.
    Manual,
    /// The model, by reporting a full context.
    Auto,
}

/// A file that the host watches.
#[derive(Debug, Clone, Copy, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "snake_case")]
pub(in crate::live) enum Touched {
    /// Its settings.
    Settings,
    /// A file of the workspace that a hook asks it to watch.
    Watched,
}

/// Why set-up hooks run.
#[derive(Debug, Clone, Copy, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "snake_case")]
pub(in crate::live) enum SetupKind {
    Init,
    Maintenance,
}

impl McpTool {
    pub const ALL: [Self; 4] = [Self::Echo, Self::Fail, Self::Slow, Self::Ask];

    pub fn name(self) -> &'static str {
        match self {
            Self::Echo => "echo",
            Self::Fail => "fail",
            Self::Slow => "slow",
            Self::Ask => "ask",
        }
    }
}

impl Touched {
    pub fn fires(self) -> &'static [&'static str] {
        match self {
            Self::Settings => &["config.change"],
            Self::Watched => &["file.change"],
        }
    }
}

impl Step {
    pub fn spawn(&self) -> Option<&Spawn> {
        if let Self::Spawn(spawn) = self { Some(spawn) } else { None }
    }

    /// What a table may say that its host lacks, to excuse this step.
    pub fn ability(&self) -> Option<Ability> {
        Some(match self {
            Self::Read(_) => Ability::Read,
            Self::Mcp(McpTool::Ask) => Ability::Elicit,
            Self::Mcp(_) | Self::Call(_) | Self::Offered(_) => Ability::Mcp,
            Self::Entries(_) => Ability::Entries,
            Self::Skill(_) => Ability::Skill,
            Self::Compact(Compaction::Manual) => Ability::CompactManual,
            Self::Task(_) => Ability::Task,
            Self::Worktree(_) => Ability::Worktree,
            Self::Touch(_) => Ability::Watch,
            Self::Interrupt(_) => Ability::Interrupt,
            Self::SkillCommand(_) => Ability::SkillCommand,
            Self::Setup(_) => Ability::Setup,
            Self::SwitchModel(_) => Ability::SwitchModel,
            Self::AddDirectory(_) => Ability::AddDirectory,
            _ => return None,
        })
    }

    /// The meanings of the events that it must fire, on a target that has them.
    pub fn fires(&self) -> &'static [&'static str] {
        match self {
            Self::Say(_)
            | Self::PaceMs(_)
            | Self::Entries(_)
            | Self::HookAdds(_)
            | Self::Reached(_)
            | Self::Offered(_)
            | Self::Kill(_) => &[],
            Self::Shell(_) | Self::Skill(_) | Self::Denied(_) | Self::FailingHook(_) | Self::ReportTokens(_) => {
                &["tool.before"]
            }
            Self::Mcp(McpTool::Fail) => &["tool.before", "tool.failure"],
            Self::Mcp(McpTool::Ask) => &["tool.before", "elicit.request", "elicit.result"],
            Self::Edit(_) | Self::Read(_) | Self::Mcp(_) | Self::Call(_) => &["tool.before", "tool.after"],
            Self::Spawn(_) => &["agent.start", "agent.stop"],
            Self::Compact(_) => &["compact.before", "compact.after"],
            Self::Error(_) => &["turn.failure"],
            Self::Task(_) => &["task.create", "task.complete"],
            Self::Worktree(_) => &["worktree.create", "worktree.remove"],
            Self::Touch(touched) => touched.fires(),
            Self::Interrupt(_) => &["turn.interrupt"],
            Self::SkillCommand(_) => &["prompt.expand", "skill.shell.before"],
            Self::Setup(_) => &["session.setup"],
            Self::SwitchModel(_) => &["model.switch.before", "model.switch.after"],
            Self::AddDirectory(_) => &["directory.add"],
        }
    }

    /// Whether the driver takes it while it starts the turn.
    pub fn is_at_launch(&self) -> bool {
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

    pub fn ends_the_turn(&self) -> bool {
        matches!(self, Self::Error(_) | Self::Interrupt(_) | Self::Kill(_) | Self::Compact(Compaction::Manual))
    }

    /// Whether only the stand-in can bring it about.
    pub fn is_scripted_only(&self) -> bool {
        matches!(
            self,
            Self::Error(_)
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
        ) || self.spawn().is_some_and(|spawn| spawn.until_refused)
    }

    /// Whether it takes hostcontract's own driver of the host, which an orchestrator replaces.
    pub fn needs_the_driver(&self) -> bool {
        self.is_at_launch()
            || matches!(
                self,
                Self::Interrupt(_)
                    | Self::Kill(Moment::Start)
                    | Self::Denied(_)
                    | Self::FailingHook(_)
                    | Self::Skill(_)
            )
    }

    /// The meaning of the event on which it puts a hook.
    pub fn hooked_event(&self) -> Option<&str> {
        match self {
            Self::HookAdds(adds) => Some(&adds.event),
            Self::Denied(_) | Self::FailingHook(_) => Some("tool.before"),
            Self::Kill(Moment::Start) => Some("session.start"),
            _ => None,
        }
    }

    /// The keys of `[text]` that it names.
    pub fn texts(&self) -> &[String] {
        match self {
            Self::Entries(names) | Self::Reached(names) => names,
            Self::HookAdds(adds) => std::slice::from_ref(&adds.text),
            _ => &[],
        }
    }

    /// The keys of `[server]` that it names.
    pub fn servers(&self) -> Vec<&String> {
        match self {
            Self::Call(calls) => calls.iter().map(|call| &call.server).collect(),
            Self::Offered(server) => vec![server],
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

impl fmt::Display for Step {
    fn fmt(&self, out: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::Spawn(spawn) => write!(out, "spawn {}", spawn.agents.join(", ")),
            Self::Call(calls) => write!(out, "call {}", crate::text::join(calls.iter().map(|call| &call.tool), ", ")),
            Self::Entries(_) | Self::HookAdds(_) | Self::Reached(_) => {
                write!(out, "{} {}", self.kind(), self.texts().join(", "))
            }
            Self::Edit(edit) => write!(out, "edit {}", edit.path),
            other => {
                let (kind, value) = other.written();
                write!(out, "{kind} {}", crate::text::clip(&value.to_string(), 60))
            }
        }
    }
}
