//! Answers the stand-in's HTTP requests as the script runner decides.

use super::model_api::{Message, ModelApi, Request, RequestKind};
use super::script_runner::{NextStep, ScriptRunner};
use crate::protocol::Plan;
use crate::scenario::{Fault, FaultKind, Touched};
use axum::body::Body;
use axum::http::{StatusCode, header};
use axum::response::{IntoResponse, Response};
use futures_util::{Stream, StreamExt, stream};
use hostcontract_tables::Channel;
use serde_json::{Value, json};
use std::io;
use std::path::PathBuf;
use std::sync::{Arc, Mutex, MutexGuard, PoisonError};
use std::time::Duration;

const POLL: Duration = Duration::from_millis(5);
/// A watcher starts late and waits for a file to settle, so a file is changed again after this long, this often.
const TOUCH_PATIENCE: Duration = Duration::from_secs(2);
const TOUCHES: u32 = 5;

pub(super) fn failure(status: u16, body: &Value) -> Response {
    let status = StatusCode::from_u16(status).unwrap_or(StatusCode::BAD_REQUEST);
    (status, [(header::CONTENT_TYPE, "application/json")], body.to_string()).into_response()
}

pub(super) struct Shared {
    pub model_api: &'static dyn ModelApi,
    pub plan: Arc<Plan>,
    pub settings_file: PathBuf,
    pub runner: Mutex<ScriptRunner>,
}

impl Shared {
    pub(super) fn runner(&self) -> MutexGuard<'_, ScriptRunner> {
        self.runner.lock().unwrap_or_else(PoisonError::into_inner)
    }

    /// Changes a file until a hook reports it. If none does, the run's expectations say so.
    async fn touch(&self, touched: Touched) -> io::Result<()> {
        let Plan { scratch, events, .. } = &*self.plan;
        let file = if touched == Touched::Settings { self.settings_file.clone() } else { scratch.watched_file() };
        let names: Vec<String> = events
            .iter()
            .filter(|event| touched.fires().contains(&event.means))
            .map(|event| json!(event.name).to_string())
            .collect();
        let reports = || {
            std::fs::read_to_string(scratch.channel(Channel::Hooks))
                .map_or(0, |hooks| names.iter().map(|name| hooks.matches(name).count()).sum())
        };
        let before = reports();
        for _ in 0..TOUCHES {
            hostcontract_base::append_line(&file, b"")?;
            let reported = async {
                while reports() == before {
                    tokio::time::sleep(10 * POLL).await;
                }
            };
            if tokio::time::timeout(TOUCH_PATIENCE, reported).await.is_ok() {
                break;
            }
        }
        Ok(())
    }
}

/// A silence of the model. It is dropped early if the host hangs up.
struct Silence {
    shared: Arc<Shared>,
    agent: usize,
    has_lasted: bool,
}

impl Drop for Silence {
    fn drop(&mut self) {
        self.shared.runner().end_silence(self.agent, self.has_lasted);
    }
}

impl Shared {
    fn streamed(&self, request: &Request, parts: impl Stream<Item = io::Result<String>> + Send + 'static) -> Response {
        ([(header::CONTENT_TYPE, self.model_api.content_type(&request.body))], Body::from_stream(parts)).into_response()
    }

    fn say(self: Arc<Self>, agent: usize, request: &Request, message: &Message, pace: Duration) -> Response {
        let parts = self.model_api.write(&self.plan, &request.body, message);
        let (stall, shared) = (self.runner().take_stall(agent), Arc::clone(&self));
        let send = move |(index, part)| {
            let shared = Arc::clone(&shared);
            async move {
                if let Some((length, fact)) = stall.filter(|_| index == 1) {
                    tokio::time::sleep(length).await;
                    shared.runner().end_stall(agent, fact);
                }
                if index > 0 && !pace.is_zero() {
                    tokio::time::sleep(pace).await;
                }
                Ok(part)
            }
        };
        self.streamed(request, stream::iter(parts.into_iter().enumerate()).then(send))
    }

    /// Sends all of `message` but its end, which follows after `length` unless the host has hung up by then.
    fn fall_silent(self: Arc<Self>, agent: usize, request: &Request, message: &Message, length: Duration) -> Response {
        let mut parts = self.model_api.write(&self.plan, &request.body, message);
        let (end, silence) =
            (parts.pop().unwrap_or_default(), Silence { shared: Arc::clone(&self), agent, has_lasted: false });
        let end = async move {
            let mut silence = silence;
            // An orchestrator has to find the moment by itself.
            if silence.shared.plan.orchestrator.is_none() {
                std::fs::write(silence.shared.plan.scratch.cue(), "")?;
            }
            tokio::time::sleep(length).await;
            silence.has_lasted = true;
            drop(silence);
            Ok(end)
        };
        self.streamed(request, stream::iter(parts).map(Ok).chain(stream::once(end)))
    }

    fn fail(&self, request: &Request, fault: Fault) -> Response {
        let error = |status| failure(status, &self.model_api.error(status, "a scripted fault"));
        match fault.kind {
            FaultKind::RateLimit => ([(header::RETRY_AFTER, fault.seconds.to_string())], error(429)).into_response(),
            FaultKind::Overloaded => {
                let (status, body) = self.model_api.overloaded();
                failure(status, &body)
            }
            FaultKind::CutStream => {
                let empty = Message { id: "msg_cut".to_owned(), ..Message::default() };
                let opening = self.model_api.write(&self.plan, &request.body, &empty).into_iter().take(1);
                // The server sends what it has only once the body has nothing more at hand.
                let cut = async {
                    tokio::time::sleep(10 * POLL).await;
                    Err(io::ErrorKind::ConnectionAborted.into())
                };
                self.streamed(request, stream::iter(opening).map(Ok).chain(stream::once(cut)))
            }
            FaultKind::ServerError | FaultKind::Stall => error(500),
        }
    }
}

pub(super) async fn respond(shared: Arc<Shared>, request: &Request) -> Response {
    let model_api = shared.model_api;
    let refuse = |status: u16, message: &str| failure(status, &model_api.error(status, message));
    if request.kind == RequestKind::Verdict {
        return refuse(400, "the mock model answers only what the scenario scripts");
    }
    let agent = shared.runner().hear(request);
    if shared.plan.keeps_requests {
        let line = json!(shared.runner().kept(agent, request)).to_string();
        if let Err(cause) = hostcontract_base::append_line(&shared.plan.scratch.requests(), line.as_bytes()) {
            return refuse(400, &cause.to_string());
        }
    }
    loop {
        let next_step = shared.runner().next_step(agent, request);
        match next_step {
            NextStep::Say(message, pace) => return shared.say(agent, request, &message, pace),
            NextStep::FallSilent(message, length) => return shared.fall_silent(agent, request, &message, length),
            NextStep::Fault(fault) => return shared.fail(request, fault),
            // A host that tries again need not wait before it gives up.
            NextStep::Fail(status) => {
                return ([(header::RETRY_AFTER, "0")], refuse(status, "a scripted error")).into_response();
            }
            NextStep::Hold => tokio::time::sleep(POLL).await,
            NextStep::Touch(touched) => {
                if let Err(cause) = shared.touch(touched).await {
                    return refuse(400, &cause.to_string());
                }
            }
        }
    }
}
