//! The only code that knows a host by name: its package, settings, launch and model API.

mod claude;
mod client;
mod codex;
mod common;
mod connection;
mod context;
mod copilot;
mod cursor;
mod driver;
mod earlier_installs;
mod extra_hooks;
mod install;
mod messages_api;
mod opencode;
mod pi;
mod process;
mod recording_module;
mod request_parts;
mod streaming;
mod terminal;
mod terminal_turn;
mod turn;

pub(crate) use client::{News, Said, Told};
pub(crate) use common::Guarded;
pub(crate) use common::UNPACKED;
pub(crate) use connection::Connection;
pub(crate) use context::CUE_POLL;
pub(crate) use context::{Launch, RunContext, Session};
pub(crate) use driver::{Driver, Sdk};
pub(crate) use process::isolated_command;
pub(crate) use process::isolated_variables;
pub(crate) use request_parts::parts_of_a_request;

pub use recording_module::{RECORDER_HEADING, recorder_module};

use crate::error::LiveError;

pub(crate) fn of(host: &str) -> Result<&'static dyn Driver, LiveError> {
    match host {
        "claude" => Ok(&claude::Claude),
        "codex" => Ok(&codex::Codex),
        "copilot" => Ok(&copilot::Copilot),
        "cursor" => Ok(&cursor::Cursor),
        "opencode" => Ok(&opencode::OpenCode),
        "pi" => Ok(&pi::Pi),
        _ => Err(LiveError::NoDriver { host: host.to_owned() }),
    }
}
