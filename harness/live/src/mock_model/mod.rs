//! The stand-in model: an HTTP server on loopback that answers as the scenario says.

mod decisions;
mod delivery;

mod facts;
mod faults;
mod identify;
mod kept_request;
mod listener;
mod model_api;
mod observing;
mod request_texts;
mod responses;
mod results;
mod script_runner;
mod scripted_agent;

mod tools;

pub use kept_request::{CallResult, ModelMessage, ModelRequest, OfferedTool};
pub(crate) use listener::{Asked, serve};
pub(crate) use model_api::{Action, Block, Message, ModelApi, Request, RequestKind, ToolResult};
pub(crate) use script_runner::task_in;

use crate::protocol::{Outcome, Plan};
use hostcontract_tables::Channel;

use responses::Shared;
use script_runner::ScriptRunner;
use serde_json::Value;
use std::hash::BuildHasher;
use std::io;
use std::path::PathBuf;
use std::sync::{Arc, Mutex};

/// What marks the command that the hook of a `denied` step denies.
pub(crate) const DENIED_WORD: &str = "hostcontract-to-be-denied";

/// What marks the command about which the hook of a `hook_decides` step decides. It leaves a file of this name.
pub(crate) const DECIDED_WORD: &str = "hostcontract-to-be-decided";

/// What marks the command on which the hook of a `failing_hook` step fails. It leaves a file of this name.
pub(crate) fn failing_word(keys: &serde_json::Map<String, Value>) -> String {
    format!("hostcontract-failing-{:x}", foldhash::quality::FixedState::default().hash_one(keys))
}

/// The marker in a skill's body, by which the stand-in sees that the skill was loaded.
pub(crate) fn skill_marker(name: &str) -> String {
    format!("[[skill:{name}]]")
}

pub(crate) struct StandIn {
    url: String,
    shared: Arc<Shared>,
}

impl StandIn {
    pub(crate) async fn serve(
        model_api: &'static dyn ModelApi,
        plan: Arc<Plan>,
        settings_file: PathBuf,
        scripts: crate::scenario::Scripts,
    ) -> io::Result<Self> {
        let (url, mut requests) = serve(model_api, Arc::clone(&plan)).await?;
        let shared = Arc::new(Shared {
            model_api,
            runner: Mutex::new(ScriptRunner::new(model_api, Arc::clone(&plan), scripts)),
            plan,
            settings_file,
        });
        let answering = Arc::clone(&shared);
        tokio::spawn(async move {
            while let Some(asked) = requests.recv().await {
                tokio::spawn(asked.respond(Arc::clone(&answering)));
            }
        });
        Ok(Self { url, shared })
    }

    pub(crate) fn url(&self) -> &str {
        &self.url
    }

    pub(crate) fn begin_turn(&self, index: usize) {
        self.shared.runner().begin_turn(index);
    }

    /// Gives what the turn's requests showed, as members for the record of its process.
    pub(crate) fn end_turn(&self, as_planned: bool) -> Value {
        self.shared.runner().end_turn(as_planned)
    }

    /// The first turn that an orchestrator has not yet asked for.
    pub(crate) fn next_turn(&self) -> Option<usize> {
        self.shared.runner().open_turns().next()
    }

    /// The moment at which an orchestrator's host is to be killed next, if nothing else can give the cue now.
    pub(crate) fn awaited_kill(&self) -> Option<crate::scenario::Moment> {
        self.shared.runner().awaited_kill().map(|(_, moment)| moment)
    }

    /// Settles the step that has just had an orchestrator's host killed. `has_died` is false if no process of it was known.
    pub(crate) fn note_kill(&self, has_died: bool) {
        self.shared.runner().note_kill(has_died);
    }

    /// A test has killed the host, which cannot take the rest of its steps.
    pub(crate) fn cut_turns_short(&self) {
        self.shared.runner().agents.iter_mut().filter(|agent| agent.id.is_some()).for_each(|agent| agent.cut_short());
    }

    /// Whether the model is silent, and waits to be interrupted.
    pub(crate) fn is_silent(&self) -> bool {
        self.shared.runner().is_silent()
    }

    pub(crate) fn unanswered_prompts(&self) -> usize {
        self.shared.runner().unanswered_prompts
    }

    /// The number of the latest turn, counted from 1.
    pub(crate) fn turn(&self) -> usize {
        self.shared.runner().turn_number()
    }

    /// Writes the model channel, and adds to `outcome` what the stand-in knows.
    pub(crate) fn finish(&self, outcome: &mut Outcome) -> io::Result<()> {
        let facts = self.shared.runner().finish(outcome);
        std::fs::write(
            self.shared.plan.scratch.channel(Channel::Model),
            facts.iter().map(|fact| format!("{fact}\n")).collect::<String>(),
        )
    }
}
