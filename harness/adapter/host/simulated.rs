//! Runs an adapter's hooks on one payload after another, as one target would.

use super::launcher::Launcher;
use super::payloads::Firing;
use super::prediction::Prediction;
use super::process;
use super::reply::{Exit, Reply};
use crate::adapter::config::Handler;
use crate::json::FieldPath;
use crate::system::process::{End, OUTPUT_LIMIT};
use crate::table::{Contract, Effect};
use crate::text::{clip, join};
use std::io;
use std::path::PathBuf;

/// What came of one case.
#[derive(Debug)]
pub(in crate::adapter) struct Answer {
    pub prediction: Prediction,
    /// The first hook that failed in a way that means nothing to the host.
    pub crash: Option<Crash>,
    /// The place of the first firing that a hook heard.
    pub heard: usize,
    /// The effect with no hook at all.
    pub course: Effect,
}

#[derive(Debug)]
pub(in crate::adapter) struct Crash {
    pub command: String,
    pub event: String,
    pub reply: Reply,
}

pub(in crate::adapter) struct SimulatedHost<'a> {
    pub contract: &'a Contract<'a>,
    pub handlers: &'a [Handler],
    scratch: tempfile::TempDir,
}

/// Of several hooks' effects, the one that counts. Any counts for more than leaving the action to its `course`.
fn weight(effect: Effect, course: Effect) -> u8 {
    [course, Effect::Runs, Effect::Rewritten, Effect::Asks, Effect::Unknown, Effect::Blocked]
        .iter()
        .position(|known| *known == effect)
        .unwrap_or(0) as u8
}

impl<'a> SimulatedHost<'a> {
    pub fn new(contract: &'a Contract<'a>, handlers: &'a [Handler]) -> io::Result<Self> {
        let scratch = tempfile::Builder::new().prefix("hostcontract-").tempdir()?;
        ["home", "workspace"].iter().try_for_each(|name| std::fs::create_dir(scratch.path().join(name)))?;
        Ok(Self { contract, handlers, scratch })
    }

    pub fn workspace(&self) -> PathBuf {
        self.handlers
            .iter()
            .find(|handler| handler.in_place)
            .map_or_else(|| self.scratch.path().join("workspace"), |handler| handler.project.clone())
    }

    /// Gives each of `firings` to the hooks that hear it, after `prefix`, until one blocks.
    pub fn ask(&self, firings: &[Firing], prefix: &str) -> io::Result<Answer> {
        let (mut deciding, mut dropped, mut crash, mut heard) = (None::<Prediction>, Vec::new(), None, None);
        let course = firings.first().map_or(Effect::Runs, Firing::course);
        let rank = |prediction: &Prediction| (weight(prediction.effect, course), prediction.context);
        for (place, firing) in firings.iter().enumerate() {
            if deciding.as_ref().is_some_and(|prediction| prediction.effect == Effect::Blocked) {
                break;
            }
            for handler in self.handlers.iter().filter(|handler| firing.runs(self.contract, handler)) {
                let (mut prediction, reply) = self.run(handler, firing, prefix)?;
                heard.get_or_insert(place);
                let failed = reply.filter(|reply| !self.is_an_answer(reply.exit));
                crash = crash.or(failed.map(|reply| Crash {
                    command: handler.command.clone(),
                    event: firing.event.clone(),
                    reply,
                }));
                dropped.append(&mut prediction.dropped);
                deciding = deciding.filter(|earlier| rank(earlier) >= rank(&prediction)).or(Some(prediction));
            }
        }
        let unheard = || {
            let missing = |firing: &Firing| match firing.subjects.first() {
                Some(subject) if self.handlers.iter().any(|handler| firing.is_heard_by(handler)) => {
                    format!("no {} hook has a matcher for {}", firing.event, clip(subject, 80))
                }
                _ => format!("no {} hook is configured", firing.event),
            };
            Prediction::without_claim(course, join(firings.iter().map(missing), ", and "))
        };
        Ok(Answer {
            prediction: Prediction { dropped, ..deciding.unwrap_or_else(unheard) },
            crash,
            heard: heard.unwrap_or(0),
            course,
        })
    }

    /// Whether a hook says something by exiting like this: 0, or a code by which a rule of the host decides.
    fn is_an_answer(&self, exit: Exit) -> bool {
        let Exit::Code(code) = exit else { return false };
        let deciding = self.contract.table.hook_claims.replies.iter().filter(|(.., row)| {
            row.effect.is_some_and(|effect| ![Effect::Runs, Effect::Asks].contains(&effect))
                && !row.only_if.0.keys().any(|path| path.pointer().starts_with("/handler"))
        });
        let mut codes =
            deciding.filter_map(|(.., row)| row.only_if.0.get(&FieldPath::key("exit"))).flat_map(|codes| codes.iter());
        code == 0 || codes.any(|own| own.to_string() == code.to_string())
    }

    fn run(&self, handler: &Handler, firing: &Firing, prefix: &str) -> io::Result<(Prediction, Option<Reply>)> {
        let unknown = |why: &str| Prediction::without_claim(Effect::Unknown, why);
        if handler.command.is_empty() {
            return Ok((
                unknown("one of the hooks is not a shell command, and only shell commands can be run offline"),
                None,
            ));
        }
        let launcher = Launcher::new(self.contract, handler, &self.scratch.path().join("home"), &self.workspace());
        let ran = process::run(
            launcher.command(&launcher.locate(&handler.command)),
            launcher.streams,
            format!("{prefix}{}\n", firing.payload).as_bytes(),
            handler.timeout,
        )?;
        let reply = Reply::of(&ran);
        let prediction = match ran.end {
            End::Flooded => {
                unknown(&format!("the hook wrote more than the limit of {} MiB, and was ended", OUTPUT_LIMIT >> 20))
            }
            _ if ran.is_held_open => unknown(
                "the hook left a child that keeps its output open, which a host may wait for until the time-out; redirect the child's output",
            ),
            _ => self.contract.predict_for(&firing.payload, &reply, &handler.entry),
        };
        Ok((prediction, Some(reply)))
    }
}
