//! A run of a hook that a real host has made, and has told of.

use super::failure::{Failure, failure_of};
use super::hook_run::HookRun;
use super::launcher::{Launcher, Obstacle, Surroundings};
use super::payloads::Firing;
use super::prediction::Prediction;
use super::reply::Reply;
use crate::adapter::config::Handler;
use crate::json::FieldPath;
use crate::table::{Contract, HandlerKind};
use std::path::Path;

impl Surroundings {
    /// For looking at a hook's files. Nothing is started with these.
    pub(in crate::adapter) fn of_the_real_files(folder: &Path) -> Self {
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
    pub(in crate::adapter) fn unrecorded(event: &str, means: &str) -> Self {
        let (payload, real, subjects, is_first, is_verbatim) = Default::default();
        Self { event: event.to_owned(), means: means.to_owned(), payload, real, subjects, is_first, is_verbatim }
    }
}

impl Contract<'_> {
    /// A recorded `firing`, with the fields marked that describe its call, and for hooks in any dialect.
    pub(in crate::adapter) fn about_its_action(&self, firing: Firing) -> Firing {
        let keys = self.table.identity.tool.as_deref().into_iter().chain(self.input_field());
        let real = keys.filter_map(|key| Some((FieldPath::key(key), firing.payload.get(key)?.clone()))).collect();
        Firing { real, is_verbatim: false, ..firing }
    }
}

impl HookRun {
    pub fn started(contract: &Contract<'_>, handler: &Handler, firing: &Firing) -> Self {
        let firing = if firing.payload.is_null() { firing.clone() } else { contract.as_heard_by(firing, handler) };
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
            self.prediction = contract.predict_for(&firing.event, &payload, &reply, &handler.entry);
            self.failure = self.failure.take().or_else(|| Failure::on_this_event(&self.prediction, &reply));
        }
        self.reply = Some(reply);
    }
}
