//! One run of one handler.

use super::failure::Failure;
use super::payloads::Firing;
use super::prediction::Prediction;
use super::reply::Reply;
use crate::adapter::config::Handler;
use std::time::Duration;

#[derive(Debug, Clone)]
pub(in crate::adapter) struct HookRun {
    pub handler: Handler,
    pub firing: Firing,
    /// `None` if it was not run, or has not ended.
    pub reply: Option<Reply>,
    pub elapsed: Duration,
    pub failure: Option<Failure>,
    /// What the host would do if this were its only hook.
    pub prediction: Prediction,
    pub is_in_background: bool,
    /// Whether running it would run the command under test.
    pub is_unsafe: bool,
}

impl HookRun {
    pub fn was_started(&self) -> bool {
        self.is_in_background || self.reply.is_some() && self.handler.kind != crate::table::HandlerKind::Model
    }
}
