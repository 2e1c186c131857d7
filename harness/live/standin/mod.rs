//! The stand-in model: an HTTP server on loopback that answers as the scenario says.

mod delivery;
mod directed;
mod facts;
mod identify;
mod model_api;
mod observing;
mod request_texts;
mod results;
mod script_runner;
mod scripted_agent;
mod tools;

pub(super) use directed::{Asked, serve_directed};
pub(super) use model_api::{Action, Block, Message, ModelApi, Request, RequestKind, ToolResult};

use super::scenario::Touched;
use crate::live::protocol::{Outcome, Plan};
use crate::table::Channel;
use axum::body::{Body, Bytes};
use axum::extract::{DefaultBodyLimit, State};
use axum::http::{HeaderMap, StatusCode, Uri, header};
use axum::response::{IntoResponse, Response};
use axum::serve::ListenerExt;
use futures_util::StreamExt;
use script_runner::{NextStep, ScriptRunner};
use serde_json::{Value, json};
use std::convert::Infallible;
use std::hash::BuildHasher;
use std::io;
use std::path::PathBuf;
use std::sync::{Arc, Mutex, MutexGuard, PoisonError};
use std::time::Duration;

const POLL: Duration = Duration::from_millis(5);
/// A watcher starts late and waits for a file to settle, so a file is changed again after this long, this often.
const TOUCH_PATIENCE: Duration = Duration::from_secs(2);
const TOUCHES: u32 = 5;

/// What marks the command that the hook of a `denied` step denies.
pub(super) const DENIED_WORD: &str = "hostcontract-to-be-denied";

/// What marks the command on which the hook of a `failing_hook` step fails. It leaves a file of this name.
pub(super) fn failing_word(keys: &serde_json::Map<String, Value>) -> String {
    format!("hostcontract-failing-{:x}", foldhash::quality::FixedState::default().hash_one(keys))
}

/// The marker in a skill's body, by which the stand-in sees that the skill was loaded.
pub(super) fn skill_marker(name: &str) -> String {
    format!("[[skill:{name}]]")
}

pub(super) struct StandIn {
    url: String,
    shared: Arc<Shared>,
}

struct Shared {
    model_api: &'static dyn ModelApi,
    plan: Arc<Plan>,
    settings_file: PathBuf,
    runner: Mutex<ScriptRunner>,
}

impl StandIn {
    pub async fn serve(model_api: &'static dyn ModelApi, plan: Arc<Plan>, settings_file: PathBuf) -> io::Result<Self> {
        let listener = tokio::net::TcpListener::bind(("127.0.0.1", 0)).await?;
        let url = format!("http://{}", listener.local_addr()?);
        let shared = Arc::new(Shared {
            model_api,
            runner: Mutex::new(ScriptRunner::new(model_api, Arc::clone(&plan))),
            plan,
            settings_file,
        });
        let router =
            axum::Router::new().fallback(answer).layer(DefaultBodyLimit::disable()).with_state(Arc::clone(&shared));
        // Without this, each streamed answer waits 40 ms for a delayed acknowledgement.
        let listener = listener.tap_io(|connection| _ = connection.set_nodelay(true));
        tokio::spawn(axum::serve(listener, router).into_future());
        Ok(Self { url, shared })
    }

    pub fn url(&self) -> &str {
        &self.url
    }

    pub fn begin_turn(&self, index: usize) {
        self.shared.runner().begin_turn(index);
    }

    /// Gives what the turn's requests showed, as members for the record of its process.
    pub fn end_turn(&self, as_planned: bool) -> Value {
        self.shared.runner().end_turn(as_planned)
    }

    /// The number of the latest turn, counted from 1.
    pub fn turn(&self) -> usize {
        self.shared.runner().turn_number()
    }

    /// Writes the model channel, and adds to `outcome` what the stand-in knows.
    pub fn finish(&self, outcome: &mut Outcome) -> io::Result<()> {
        let facts = self.shared.runner().finish(outcome);
        std::fs::write(
            self.shared.plan.scratch.channel(Channel::Model),
            facts.iter().map(|fact| format!("{fact}\n")).collect::<String>(),
        )
    }
}

impl Shared {
    fn runner(&self) -> MutexGuard<'_, ScriptRunner> {
        self.runner.lock().unwrap_or_else(PoisonError::into_inner)
    }

    /// Changes a file until a hook reports it. If none does, the run's expectations say so.
    async fn touch(&self, touched: Touched) -> io::Result<()> {
        let Plan { scratch, events, .. } = &*self.plan;
        let file = if touched == Touched::Settings { self.settings_file.clone() } else { scratch.watched_file() };
        let names: Vec<String> = events
            .iter()
            .filter(|event| touched.fires().contains(&&*event.means))
            .map(|event| json!(event.name).to_string())
            .collect();
        let reports = || {
            std::fs::read_to_string(scratch.channel(Channel::Hooks))
                .map_or(0, |hooks| names.iter().map(|name| hooks.matches(name).count()).sum())
        };
        let before = reports();
        for _ in 0..TOUCHES {
            crate::capture::append_line(&file, b"")?;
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

async fn answer(State(shared): State<Arc<Shared>>, uri: Uri, headers: HeaderMap, bytes: Bytes) -> Response {
    let refuse = |status: StatusCode, message: &str| {
        (status, [(header::CONTENT_TYPE, "application/json")], shared.model_api.error(message).to_string())
            .into_response()
    };
    let body: Value = serde_json::from_slice(&bytes).unwrap_or_default();
    let Some(request) = shared.model_api.read(uri.path(), &headers, body, String::from_utf8_lossy(&bytes).into_owned())
    else {
        return refuse(StatusCode::NOT_FOUND, "the stand-in model has no such endpoint");
    };
    if matches!(request.kind, RequestKind::Side | RequestKind::Verdict) {
        return refuse(StatusCode::BAD_REQUEST, "the stand-in model answers only what the scenario scripts");
    }
    if shared.plan.is_trial
        && crate::capture::append_line(&shared.plan.scratch.requests(), request.body.to_string().as_bytes()).is_err()
    {
        return refuse(StatusCode::BAD_REQUEST, "the stand-in model cannot keep the request");
    }
    let agent = shared.runner().hear(&request);
    let (message, pace) = loop {
        let next_step = shared.runner().next_step(agent, &request);
        match next_step {
            NextStep::Say(message, pace) => break (message, pace),
            NextStep::Fail(status) => {
                return refuse(StatusCode::from_u16(status).unwrap_or(StatusCode::BAD_REQUEST), "a scripted error");
            }
            NextStep::Hold => tokio::time::sleep(POLL).await,
            NextStep::Touch(touched) => {
                if let Err(cause) = shared.touch(touched).await {
                    return refuse(StatusCode::BAD_REQUEST, &cause.to_string());
                }
            }
        }
    };
    let parts = shared.model_api.write(&shared.plan, &request.body, &message);
    let frames = futures_util::stream::iter(parts.into_iter().enumerate()).then(move |(index, part)| async move {
        if index > 0 && !pace.is_zero() {
            tokio::time::sleep(pace).await;
        }
        Ok::<_, Infallible>(part)
    });
    ([(header::CONTENT_TYPE, shared.model_api.content_type())], Body::from_stream(frames)).into_response()
}
