//! A run of a hook that a real host has made, and has told of.

use super::failure::{Failure, failure_of};
use super::hook_run::HookRun;
use super::launcher::{Launcher, Obstacle, Surroundings};
use super::payloads::Firing;
use super::payloads::as_received_by;
use super::payloads::input_field;
use super::prediction::Prediction;
use super::prediction::predict_for;
use super::reply::Reply;
use crate::config::Handler;
use hostcontract_base::json::FieldPath;
use hostcontract_tables::Meaning;
use hostcontract_tables::{Contract, HandlerKind};
use std::path::Path;

impl Surroundings {
    /// For looking at a hook's files. Nothing is started with these.
    pub fn of_the_real_files(folder: &Path) -> Self {
        Self { is_in_place: true, ..Self::new(folder, Path::new("~"), Path::new("~"), false) }
    }

    /// The first of `handlers` that would start a shell with no script, which runs the command under test.
    pub fn unsafe_handler<'h>(&self, contract: &Contract<'_>, handlers: &'h [Handler]) -> Option<&'h Handler> {
        handlers.iter().filter(|handler| handler.kind == HandlerKind::Command).find(|handler| {
            let launcher = Launcher::new(contract, handler, handler.event.as_deref().unwrap_or_default(), self);
            matches!(launcher, Err(Obstacle::BareShell))
        })
    }
}

impl Firing {
    /// An event whose payload is not known.
    pub fn unrecorded(event: &str, means: Meaning) -> Self {
        let (payload, real, subjects, is_first, is_verbatim) = Default::default();
        Self { event: event.to_owned(), means, payload, real, subjects, is_first, is_verbatim }
    }
}

/// A recorded `firing`, with the fields marked that describe its call, and for hooks in any dialect.
pub fn about_its_action(contract: &Contract<'_>, firing: Firing) -> Firing {
    let keys = contract.table.identity.tool.as_deref().into_iter().chain(input_field(contract));
    let real = keys.filter_map(|key| Some((FieldPath::key(key), firing.payload.get(key)?.clone()))).collect();
    Firing { real, is_verbatim: false, ..firing }
}

impl HookRun {
    pub fn started(contract: &Contract<'_>, handler: &Handler, firing: &Firing) -> Self {
        let mut firing =
            if firing.payload.is_null() { firing.clone() } else { as_received_by(contract, firing, handler) };
        // A recorded payload has also been given the keys of the usual dialect, which its hook did not get.
        if let Some(((_, event), fields)) = contract.event(&firing.event).ok().zip(firing.payload.as_object_mut()) {
            let is_unsent_name = |key: &str| {
                key == contract.table.identity.event
                    && contract.table.has_unnamed_events
                    && event.shape.member(key).is_none()
            };
            fields.retain(|key, _| event.key(key) == key && !is_unsent_name(key));
            for (path, _) in &mut firing.real {
                *path = path.first_key().map_or(path.clone(), |key| FieldPath::key(event.key(key)));
            }
        }
        Self::without_reply(handler, &firing, Prediction::without_claim(firing.course(), ""))
    }

    /// Without `has_output`, the reply has only how the hook ended and what the host said of that.
    pub fn take_reply(&mut self, contract: &Contract<'_>, around: &Surroundings, reply: Reply, has_output: bool) {
        let (handler, firing) = (&self.handler, &self.firing);
        let launcher = Launcher::new(contract, handler, &firing.event, around).ok();
        self.failure = failure_of(contract, &Path::to_owned, handler, launcher.as_ref(), &reply);
        if has_output {
            let sample = || contract.example(&firing.event).unwrap_or_default();
            let payload = Some(firing.payload.clone()).filter(|payload| !payload.is_null()).unwrap_or_else(sample);
            self.prediction = predict_for(contract, &firing.event, &payload, &reply, &handler.entry);
            self.failure = self.failure.take().or_else(|| Failure::on_this_event(&self.prediction, &reply));
            if self.prediction.effect != firing.course() && handler.is_in_the_background(contract, &firing.event) {
                self.prediction = Prediction::without_claim(firing.course(), Self::NOT_AWAITED);
            } else if !self.prediction.added.is_empty() && handler.is_in_the_background(contract, &firing.event) {
                self.prediction.why =
                    "the hook runs in the background, so the model gets its text later or never".to_owned();
            }
        }
        self.reply = Some(reply);
    }
}
