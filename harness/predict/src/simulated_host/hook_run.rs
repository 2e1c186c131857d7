//! One run of one handler.

use super::failure::Failure;
use super::payloads::Firing;
use super::prediction::Prediction;
use super::reply::{Exit, Reply};
use crate::config::Handler;
use hostcontract_sandbox::Access;
use hostcontract_sandbox::{Attempt, Refusal};

use std::time::Duration;

#[derive(Debug, Clone)]
pub struct HookRun {
    pub handler: Handler,
    pub firing: Firing,
    /// `None` if it was not run, or has not ended.
    pub reply: Option<Reply>,
    /// Whether a real host has run it, and has told only whether it counts as failed.
    pub lacks_output: bool,
    pub elapsed: Duration,
    pub failure: Option<Failure>,
    /// What the host would do if this were its only hook.
    pub prediction: Prediction,
    pub is_in_background: bool,
    /// The first attempt of each kind that the sandbox has seen and refused.
    pub refused: Vec<Attempt>,
    /// What it was refused, as far as the sandbox or the hook's own words tell.
    pub obstacle: Option<Attempt>,
}

impl HookRun {
    pub const NOT_AWAITED: &str = "the hook runs in the background, so the host does not wait for its decision";

    pub(crate) fn without_reply(handler: &Handler, firing: &Firing, prediction: Prediction) -> Self {
        let (reply, lacks_output, elapsed, failure, is_in_background, refused, obstacle) = Default::default();
        let (handler, firing) = (handler.clone(), firing.clone());
        Self { handler, firing, reply, lacks_output, elapsed, failure, prediction, is_in_background, refused, obstacle }
    }

    /// Notes what the sandbox has refused it. If it has failed, that is the first cause to look at.
    pub fn note_refusals(&mut self, refusals: &[Refusal], access: Access) {
        for Refusal { attempt, .. } in refusals {
            let is_new = self.refused.iter().all(|earlier| !earlier.is_like(attempt));
            self.refused.extend(is_new.then(|| attempt.clone()));
        }
        let Some(reply) = &self.reply else { return };
        let said = reply.attempt(access);
        let is_said = |attempt: &&Attempt| said.as_ref().is_some_and(|said| said.is_like(attempt));
        self.obstacle = self.refused.iter().find(is_said).or(self.refused.first()).or(said.as_ref()).cloned();
        if let Some((failure, attempt)) = self.failure.as_mut().zip(self.obstacle.as_ref())
            && (said.is_some() || failure.help.is_none() || reply.exit == Exit::Timeout)
        {
            *failure = Failure::at_the_sandbox(std::mem::take(&mut failure.what), attempt);
        }
    }

    pub fn can_hold_a_call_up(&self) -> bool {
        self.firing.means.precedes_an_action()
    }

    pub fn was_started(&self) -> bool {
        self.is_in_background || self.reply.is_some() && self.handler.kind != hostcontract_tables::HandlerKind::Model
    }
}
