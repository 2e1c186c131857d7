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
mod extra_hooks;
mod install;
mod process;
mod streaming;
mod terminal;
mod terminal_turn;
mod turn;

pub(super) use client::{News, Said, Told};
pub(super) use common::{Guarded, UNPACKED};
pub(super) use connection::Connection;
pub(super) use context::{CUE_POLL, Launch, RunContext, Session};
pub(super) use driver::{Driver, Sdk};
pub(super) use process::{isolated_command, isolated_variables};

use super::error::LiveError;

pub(super) fn of(host: &str) -> Result<&'static dyn Driver, LiveError> {
    match host {
        "claude" => Ok(&claude::Claude),
        "codex" => Ok(&codex::Codex),
        "copilot" => Ok(&copilot::Copilot),
        "cursor" => Ok(&cursor::Cursor),
        _ => Err(LiveError::NoDriver { host: host.to_owned() }),
    }
}
