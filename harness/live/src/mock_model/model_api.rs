//! What the stand-in hears and says, apart from any one model API.

use crate::protocol::{Plan, Scratch};
use crate::scenario::{Call, Edit, McpTool};
use axum::http::HeaderMap;
use hostcontract_predict::simulated_host::By;
use hostcontract_tables::Version;
use serde_json::Value;
use std::collections::HashMap;

#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum RequestKind {
    Turn,
    Compaction,
    /// A hook asks the model whether the action may go ahead.
    Verdict,
    /// A question that the host asks for itself.
    Side,
}

#[derive(Debug, Clone, Default)]
pub struct ToolResult {
    pub text: String,
    /// Whether the host marks it as an error. Not every API can.
    pub is_error: bool,
}

#[derive(Debug)]
pub struct Request {
    pub kind: RequestKind,
    /// The id by which hooks know the agent that asks.
    pub agent: String,
    pub turn: Option<String>,
    /// The results in the conversation so far, by the id of their call.
    pub results: HashMap<String, ToolResult>,
    pub offers_spawn: bool,
    /// The last message of the user, without what the host has added to it.
    pub prompt: String,
    /// The build that sends it, by its own word.
    pub build: Option<Version>,
    pub body: Value,
    /// The whole request, to look for markers in. It holds the host's prompts, and is never stored.
    pub text: String,
}

/// A tool call.
#[derive(Debug, Clone)]
pub enum Action {
    Shell {
        command: String,
        asks: bool,
    },
    Edit(Edit),
    Read(String),
    Mcp {
        tool: McpTool,
        tag: String,
    },
    Call(Call),
    /// Any tool, with the name and input that hooks get.
    Named {
        name: String,
        input: Value,
    },
    /// Asks for the tools that the host keeps from the model until then.
    FindTools {
        server: String,
        tools: Vec<String>,
    },
    /// A skill of the probe's plugin.
    Skill(String),
    /// A skill of the user's, by its whole name.
    UseSkill(String),
    /// The answer to a hook that asks the model.
    Verdict(Value),
    Spawn {
        name: String,
        prompt: String,
        background: bool,
        /// Without it, the host's usual one.
        agent_type: Option<String>,
        fork_turns: Option<String>,
    },
    /// Waits for these children, or where the host has no tool for that, only keeps the turn going.
    Wait(Vec<String>),
    CreateTask(String),
    /// By its number in the session.
    CompleteTask(usize),
    EnterWorktree(String),
    LeaveWorktree,
}

#[derive(Debug, Clone)]
pub enum Block {
    Text(String),
    /// A text that is streamed in these pieces.
    Pieces(Vec<String>),
    Thinking(String),
    Call {
        id: String,
        action: Action,
    },
}

#[derive(Debug, Clone, Default)]
pub struct Message {
    pub id: String,
    pub blocks: Vec<Block>,
    /// Whether to report so many tokens that the host compacts.
    pub fills_context: bool,
    /// A number of tokens to report instead.
    pub tokens: Option<u32>,
}

/// A model API, as one host speaks it.
pub trait ModelApi: Sync {
    /// `None` for a path that is not the model's.
    fn read(&self, path: &str, headers: &HeaderMap, body: Value, text: String) -> Option<Request>;

    /// The body of a streamed answer to `request`, in the parts that a pause may come between: its opening, each block, and its end.
    fn write(&self, plan: &Plan, request: &Value, message: &Message) -> Vec<String>;

    /// The media type of that body.
    fn content_type(&self, request: &Value) -> &'static str;

    /// The status and body by which this API says that it is overloaded.
    fn overloaded(&self) -> (u16, Value);

    /// Whether `result` is that of a command which was started, however it ended.
    fn has_started(&self, result: &ToolResult) -> bool;

    /// Whether the host has told its client that the call with this id was denied.
    fn reports_denial(&self, scratch: &Scratch, call: &str) -> bool;

    /// Whether the client has answered the last question of `turn` by ending that turn.
    fn was_cancelled_at_a_question(&self, _: &Scratch, _turn: &str) -> bool {
        false
    }

    /// The body of an answer with an error status.
    fn error(&self, status: u16, message: &str) -> Value;

    /// Who has refused the call, if the host's words in `result` say so, and the reason that they quote from a hook.
    fn refusal<'r>(&self, action: &Action, result: &'r ToolResult) -> Option<(By, Option<&'r str>)>;

    /// Whether `result` shows that `action` worked.
    fn succeeded(&self, action: &Action, result: &ToolResult) -> bool;

    /// Whether the model uses a skill through a tool for that.
    fn has_a_skill_tool(&self) -> bool {
        true
    }

    /// If `result` says that its command is still running: the call that waits for it a little longer.
    fn wait_for_command(&self, _result: &ToolResult) -> Option<Action> {
        None
    }

    /// Whether the host has stopped waiting for the command, and reports that as a success.
    fn has_left_it_running(&self, _result: &ToolResult) -> bool {
        false
    }

    /// The same, by a hook's payload about the call `id`.
    fn has_a_background_task(&self, _payload: &Value, _id: &str) -> bool {
        false
    }

    /// The shell tools whose result can look like a success although their command has exited with an error.
    fn tools_that_hide_exit_codes(&self) -> &'static [&'static str] {
        &[]
    }

    /// Whether the command of the call `id` has exited with an error. `None` if this hook payload does not say.
    fn has_failed(&self, _payload: &Value, _id: &str) -> Option<bool> {
        None
    }

    /// `result` without what the host has put around it.
    fn bare_output(&self, result: &ToolResult) -> String;
    /// The text of a result that is an error, without what the host puts around it.
    fn bare_error(&self, result: &ToolResult) -> String {
        self.bare_output(result)
    }

    /// What `request` tells the model of one MCP tool.
    fn offered(&self, request: &Value, server: &str, tool: &str) -> Option<Value>;

    /// How the model gives `verdict` to the hook that sent `request`.
    fn verdict(&self, _request: &Value, verdict: Value) -> Block {
        Block::Text(verdict.to_string())
    }

    /// How the model ends a turn with `text`. Where that takes a call, it has this id.
    fn last_answer(&self, _request: &Value, _id: String, text: String) -> Block {
        Block::Text(text)
    }

    /// All the blocks of the user's last message, where a program can send several.
    fn whole_prompt(&self, request: &Request) -> String {
        request.prompt.clone()
    }

    /// Whether a command has to ask to leave the host's own sandbox before anybody is asked about it.
    fn asks_only_on_request(&self, _request: &Value) -> bool {
        false
    }

    /// Whether a full context is summarised in a request beside the turn's next, and not before it.
    fn compacts_aside(&self) -> bool {
        false
    }

    /// The host's id for the subagent that this call has spawned, where requests do not carry it.
    fn spawned_by(&self, _: &Scratch, _call: &str) -> Option<String> {
        None
    }

    /// Whether the model has a tool that blocks until a child ends.
    fn can_wait(&self) -> bool;
}
