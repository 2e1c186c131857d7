//! The values that steps take.

use hostcontract_tables::Meaning;
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

/// A hook that adds context.
#[derive(Debug, Clone, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub struct HookAdds {
    /// The hook's event: `session.start`, `prompt.submit`, `tool.before`, `tool.after` or `agent.start`.
    pub event: Meaning,
    /// The name of a text under `[text]`.
    pub text: String,
}

/// One call of an MCP tool.
#[derive(Debug, Clone, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub struct Call {
    /// The name of a server under `[server]`.
    pub server: String,
    /// The name of the tool.
    pub tool: String,
    /// The arguments. In a string, `{TOOL.N.PATH}` is replaced with a value from that tool's Nth result. The step fails
    /// if there is no such value.
    #[serde(default)]
    pub input: serde_json::Map<String, serde_json::Value>,
}

/// One call of any tool, by the name that the model is offered.
#[derive(Debug, Clone, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub struct ToolCall {
    /// The name of the tool, as the model sees it.
    pub name: String,
    /// The arguments.
    #[serde(default)]
    pub input: serde_json::Map<String, serde_json::Value>,
}

/// When the host is killed.
#[derive(Debug, Clone, Copy, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "snake_case")]
pub enum Moment {
    /// It is killed as soon as the session has an id.
    Start,
    /// It is killed during a shell command, after it has saved the call in the transcript.
    Tool,
}

/// A new file.
#[derive(Debug, Clone, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub struct Edit {
    /// The path, relative to the folder that the host is started in.
    pub path: String,
    /// The text of the file.
    pub content: String,
}

/// A tool of the test MCP server.
#[derive(Debug, Clone, Copy, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "snake_case")]
pub enum McpTool {
    /// The tool succeeds.
    Echo,
    /// The tool fails.
    Fail,
    /// The tool succeeds after half a second.
    Slow,
    /// The tool first asks the user a question (an elicitation).
    Ask,
}

/// Subagents that are spawned at once.
#[derive(Debug, Clone, Default, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub struct Spawn {
    /// The names of subagents under `[agent]`.
    pub agents: Vec<String>,
    /// If `true`, the parent continues at once, and waits only before its last message.
    #[serde(default)]
    pub background: bool,
    /// If `true`, the subagent may spawn itself, and the host must refuse at its depth limit.
    #[serde(default)]
    pub until_refused: bool,
    /// The type of the subagents. The default is the host's usual type.
    pub agent_type: Option<String>,
    /// On Codex, how much of the parent's conversation they start with: `"none"`, `"all"`, or a number of turns in
    /// quotes.
    pub fork_turns: Option<String>,
}

/// What starts a compaction.
#[derive(Debug, Clone, Copy, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "snake_case")]
pub enum Compaction {
    /// The user asks for it. This must be the only step of its turn.
    Manual,
    /// The model reports a full context.
    Auto,
}

/// A file that the host watches.
#[derive(Debug, Clone, Copy, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "snake_case")]
pub enum Touched {
    /// The file is the host's settings.
    Settings,
    /// The file is one that a hook asked the host to watch.
    Watched,
}

/// Why set-up hooks run.
#[derive(Debug, Clone, Copy, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "snake_case")]
pub enum SetupKind {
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
    pub fn fires(self) -> &'static [Meaning] {
        match self {
            Self::Settings => &[Meaning::ConfigChange],
            Self::Watched => &[Meaning::FileChange],
        }
    }
}

/// A call that the host's client has to allow or deny.
#[derive(Debug, Clone, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "snake_case")]
pub enum Attempt {
    /// Run this command.
    Shell(String),
    /// Create this file.
    Edit(Edit),
    /// Call this MCP tool.
    Call(Call),
    /// Call any tool of the host.
    Tool(ToolCall),
}

/// What a hook says about a call.
#[derive(Debug, Clone, Copy, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "snake_case")]
pub enum Decision {
    Ask,
    Defer,
    Deny,
}

/// A temporary failure of the model's API.
#[derive(Debug, Clone, Copy, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub struct Fault {
    /// How the API fails.
    pub kind: FaultKind,
    /// How many requests in a row fail. The default is 1.
    #[serde(default = "one")]
    pub times: u32,
    /// How long a stall lasts, or how long `retry-after` asks the host to wait. The default is 1.
    #[serde(default = "one")]
    pub seconds: u32,
}

fn one() -> u32 {
    1
}

/// How the model fails.
#[derive(Debug, Clone, Copy, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "snake_case")]
pub enum FaultKind {
    /// It answers with status 500.
    ServerError,
    /// It answers with status 429 and a `retry-after` header.
    RateLimit,
    /// It reports that it is overloaded.
    Overloaded,
    /// The connection breaks after the answer has begun.
    CutStream,
    /// The answer begins, pauses, and continues.
    Stall,
}

/// What a user can close.
#[derive(Debug, Clone, Copy, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "snake_case")]
pub enum Closed {
    Terminal,
}
