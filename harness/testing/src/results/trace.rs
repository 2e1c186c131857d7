//! What one hook got, what it answered, and what the host made of that.

use hostcontract_base::text::clip;
use hostcontract_predict::simulated_host::{Exit, HookRun, Reply};
use hostcontract_tables::{Effect, HandlerKind};
use serde::Serialize;
use serde_json::{Value, json};

/// One run of one hook.
#[derive(Debug, Clone, PartialEq, Eq, Serialize)]
pub struct HookTrace {
    /// Its event.
    pub event: String,
    /// Its command, or the start of it.
    pub command: String,
    /// What it got, or null if a real host has not shown that.
    pub payload: Value,
    /// What it answered. `None` if it was not started, or had not ended.
    pub reply: Option<Reply>,
    /// What the host would do if this were its only hook.
    pub effect: Effect,
    /// The reason for that.
    pub why: String,
    /// How long it took.
    pub milliseconds: u64,
    /// The fields of the payload that describe the action.
    #[serde(skip)]
    action: Value,
    #[serde(skip)]
    lacks_output: bool,
    /// Whether it only led up to the action, and did so without failing.
    #[serde(skip)]
    pub(super) is_beside_the_point: bool,
}

impl HookTrace {
    pub fn of(run: &HookRun, is_lead_up: bool) -> Self {
        let mut action = json!({});
        for (path, value) in run.firing.real.iter() {
            path.put(&mut action, Some(value));
        }
        let is_plain = |text: &str| !text.is_empty() && !text.starts_with('{');
        let is_unread = run.prediction.effect == Effect::Runs
            && run.prediction.added.is_empty()
            && run.prediction.dropped.is_empty()
            && run.prediction.message.is_none()
            && !run.lacks_output
            && run.handler.kind == HandlerKind::Command
            && run.reply.as_ref().is_some_and(|reply| reply.exit == Exit::Code(0) && is_plain(reply.stdout.trim()));
        let short = |text: &str| clip(text, 20_000).into_owned();
        Self {
            event: run.firing.event.clone(),
            command: run.handler.label(),
            payload: run.firing.payload.clone(),
            reply: run.reply.as_ref().map(|reply| Reply {
                exit: reply.exit,
                stdout: short(&reply.stdout),
                stderr: short(&reply.stderr),
            }),
            effect: run.prediction.effect,
            why: run.prediction.why.clone()
                + if is_unread { ", and on this event the model does not get what it printed" } else { "" },
            milliseconds: run.elapsed.as_millis() as u64,
            action,
            lacks_output: run.lacks_output,
            is_beside_the_point: is_lead_up && run.failure.is_none() && run.prediction.effect == Effect::Runs,
        }
    }

    /// Unless it `is_whole`, the payload is cut down to the action, and each text to a few lines.
    pub(super) fn lines(&self, is_whole: bool) -> Vec<String> {
        let limit = if is_whole { usize::MAX } else { 400 };
        let row = |name: &str, text: &str| {
            Some(text.trim()).filter(|text| !text.is_empty()).map(|text| format!("  {name:7} {}", clip(text, limit)))
        };
        let reply = self.reply.as_ref();
        let end = reply.map(|reply| match reply.exit {
            Exit::Code(0) if self.lacks_output => "not reported by this host".to_owned(),
            Exit::Code(code) => code.to_string(),
            Exit::Signal => "by a signal".to_owned(),
            Exit::Timeout => "timed out".to_owned(),
        });
        let rows = [
            Some(format!(
                "{} hook{}",
                self.event,
                if self.command.is_empty() { String::new() } else { format!(" `{}`", self.command) }
            )),
            row("got", &if is_whole || self.action == json!({}) { &self.payload } else { &self.action }.to_string())
                .filter(|_| !self.payload.is_null()),
            reply.and_then(|reply| row("stdout", &reply.stdout)),
            reply.and_then(|reply| row(if self.lacks_output { "report" } else { "stderr" }, &reply.stderr)),
            end.and_then(|end| {
                row("exit", &if is_whole { format!("{end}, after {} ms", self.milliseconds) } else { end })
            }),
            row("effect", &format!("{}: {}", self.effect, self.why)).filter(|_| !self.why.is_empty()),
        ];
        rows.into_iter().flatten().collect()
    }
}
