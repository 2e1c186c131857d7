//! A running host in a user's project: over pipes, where it reports to its client, or in a terminal.

use super::client::{Client, News};
use super::process::HostProcess;
use super::terminal::HostTerminal;
use crate::protocol::Plan;
use crate::scenario::Step;
use hostcontract_predict::simulated_host::Reply;
use hostcontract_tables::Meaning;
use serde_json::Value;
use std::io;
use std::time::{Duration, Instant, SystemTime};

/// A screen that is being drawn can look idle for a moment.
const STILLNESS: Duration = Duration::from_millis(300);

/// A screen can lag behind the turn, and a host can be busy with its own start. So with one sign of two, it is watched for longer.
const LONG_STILLNESS: Duration = Duration::from_secs(3);

pub enum Connection {
    Pipes(Box<HostProcess>, Box<dyn Client>),
    Terminal(Box<Watched>),
}

/// A host in a terminal, where only the screen and the recorder tell how a turn stands.
pub struct Watched {
    host: HostTerminal,
    /// How many prompts the recorder had when the turn was entered. `None` once it has the prompt, or the model was asked.
    recorded_before: Option<usize>,
    /// Whether the screen has shown the host at work since then.
    was_at_work: bool,
    has_a_dialog: bool,
    idle_since: Option<Instant>,
}

impl Watched {
    async fn next(&mut self, plan: &Plan) -> io::Result<News> {
        loop {
            self.host.tick().await?;
            let has_a_dialog = self.host.shows_a_dialog();
            if std::mem::replace(&mut self.has_a_dialog, has_a_dialog) != has_a_dialog {
                return Ok(if has_a_dialog {
                    News::Question { id: Value::Null, by: self.host.asker() }
                } else {
                    News::QuestionWithdrawn
                });
            }
            let is_at_work = has_a_dialog || self.host.is_busy();
            self.was_at_work |= is_at_work;
            self.recorded_before.take_if(|before| plan.payloads_that_mean(&[Meaning::PromptSubmit]).len() > *before);
            let stillness = if self.was_at_work && self.recorded_before.is_none() { STILLNESS } else { LONG_STILLNESS };
            if is_at_work {
                self.idle_since = None;
            } else if self.idle_since.get_or_insert_with(Instant::now).elapsed() > stillness {
                return Ok(News::TurnEnded);
            }
        }
    }
}

impl Connection {
    pub(super) fn terminal(host: HostTerminal) -> Self {
        Self::Terminal(Box::new(Watched {
            host,
            recorded_before: None,
            was_at_work: true,
            has_a_dialog: false,
            idle_since: None,
        }))
    }

    /// What a user would see, if there is a screen.
    pub fn screen(&self) -> Option<String> {
        if let Self::Terminal(watched) = self { Some(watched.host.screen()) } else { None }
    }

    pub(crate) fn tells_all_texts(&self) -> bool {
        matches!(self, Self::Pipes(_, client) if client.tells_all_texts())
    }

    pub async fn prompt(&mut self, plan: &Plan, text: &str) -> io::Result<()> {
        match self {
            Self::Pipes(host, client) => host.send(&client.prompt(text)).await,
            // The interface would run it, or take it for a command of its own.
            Self::Terminal(_) if text.trim_start().starts_with(['!', '/']) || text.trim().is_empty() => {
                return Err(io::Error::new(
                    io::ErrorKind::Unsupported,
                    "in a terminal, hostcontract does not type a prompt that is empty, or starts with `!` or `/`",
                ));
            }
            Self::Terminal(watched) => {
                watched.recorded_before = Some(plan.payloads_that_mean(&[Meaning::PromptSubmit]).len());
                (watched.was_at_work, watched.idle_since) = (false, None);
                watched.host.enter(text).await?;
            }
        }
        Ok(())
    }

    /// The model has been asked, so the turn has begun and is not over.
    pub(crate) fn note_request(&mut self) {
        if let Self::Terminal(watched) = self {
            (watched.recorded_before, watched.idle_since) = (None, None);
        }
    }

    /// Clears the conversation. The host answers as it ends a turn.
    pub async fn clear(&mut self) -> io::Result<()> {
        match self {
            Self::Pipes(host, client) => host.send(&client.clear()).await,
            Self::Terminal(watched) => {
                watched.idle_since = None;
                watched.host.enter(Step::CLEAR).await?;
            }
        }
        Ok(())
    }

    /// Sends the message of the client's that `message` picks. Says whether there is a client.
    pub async fn send(&mut self, message: fn(&mut dyn Client) -> Value) -> bool {
        let Self::Pipes(host, client) = self else { return false };
        host.send(&message(&mut **client)).await;
        true
    }

    /// When the last news came.
    pub(crate) fn heard_at(&self) -> SystemTime {
        if let Self::Pipes(host, _) = self { host.heard_at } else { SystemTime::now() }
    }

    /// The id by which the session is resumed. In a terminal it is not known where hooks are off.
    pub fn session(&self, plan: &Plan) -> String {
        match self {
            Self::Pipes(_, client) => client.session(),
            Self::Terminal(_) => {
                let last = plan.payloads().pop().unwrap_or_default();
                last[&plan.identity.session].as_str().unwrap_or_default().to_owned()
            }
        }
    }

    /// What the host has to say next, or `None` once it has ended. It may be cancelled without loss.
    pub async fn next(&mut self, plan: &Plan) -> io::Result<Option<News>> {
        match self {
            Self::Pipes(host, client) => {
                while let Some(message) = host.next_message().await? {
                    if let Some(news) = client.hear(&message) {
                        return Ok(Some(news));
                    }
                }
                Ok(None)
            }
            Self::Terminal(watched) => Ok(watched.next(plan).await.ok()),
        }
    }

    pub async fn answer(&mut self, id: &Value, is_allowed: bool) -> io::Result<()> {
        match self {
            Self::Pipes(host, client) => host.send(&client.answer(id, is_allowed)).await,
            Self::Terminal(watched) => watched.host.answer(is_allowed).await?,
        }
        Ok(())
    }

    pub async fn decline(&mut self, refusal: &Value) {
        if let Self::Pipes(host, _) = self {
            host.send(refusal).await;
        }
    }

    /// Has the host end its session.
    pub async fn leave(&mut self) -> io::Result<()> {
        match self {
            Self::Pipes(host, _) => host.close_stdin(),
            Self::Terminal(watched) => _ = watched.host.leave().await?,
        }
        Ok(())
    }

    /// The hooks whose failure the host has reported only on standard error, each with its event.
    pub fn failures(&self, plan: &Plan) -> io::Result<Vec<(String, Reply)>> {
        let Self::Pipes(_, client) = self else { return Ok(Vec::new()) };
        Ok(client.failures_in(&String::from_utf8_lossy(&std::fs::read(plan.scratch.stderr())?)))
    }
}
