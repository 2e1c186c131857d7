//! The only code that knows a host by name: its package, settings, launch and model API.

mod claude;
mod codex;
mod common;
mod cursor;
mod driver;
mod extra_hooks;
mod model_api;
mod process;
mod stage;

pub(super) use common::Guarded;
pub(super) use driver::Driver;
pub(super) use process::{isolated_command, isolated_variables};
pub(super) use stage::{CUE_POLL, Launch, Session, Stage};

use super::error::LiveError;

pub(super) fn of(host: &str) -> Result<&'static dyn Driver, LiveError> {
    match host {
        "claude" => Ok(&claude::Claude),
        "codex" => Ok(&codex::Codex),
        "cursor" => Ok(&cursor::Cursor),
        _ => Err(LiveError::NoDriver { host: host.to_owned() }),
    }
}
