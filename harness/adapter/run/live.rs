//! Holds a prediction against the real host, which has the last word.

use super::options::{Seen, Shown};
use super::simulation::Simulation;
use crate::adapter::config::Handler;

use crate::adapter::host::{Answer, Exit, Failure, HookRun, diagnose};
use crate::adapter::results::CaseResult;
use crate::adapter::spec::{Case, StepOutput, Texts};
use crate::system::sandbox::Access;
use crate::table::{Effect, Grade, HandlerKind};

/// The events on which every host that can be run reports each hook to its client.
const REPORTED_EVENTS: [&str; 8] = [
    "session.start",
    "prompt.submit",
    "tool.before",
    "tool.after",
    "tool.failure",
    "turn.stop",
    "agent.start",
    "agent.stop",
];

/// A hook that failed.
pub(super) struct FailedHook {
    /// `None` where only the real host reported it.
    pub handler: Option<Handler>,
    pub event: String,
    pub failure: Failure,
}

/// What a live test adds to its result.
#[derive(Default)]
pub(super) struct Remarks {
    /// What the table predicts, and what the real host did instead.
    pub wrong_prediction: Option<String>,
    /// The events on which the real host started no hook, though the table says that it would.
    pub silent_events: Vec<String>,
    /// Why the real host could not be asked.
    pub obstacle: Option<String>,
    /// Whether the host could only confirm the predicted texts, and not say what it got.
    pub only_confirms_texts: bool,
    pub hooks_started: usize,
    /// What the host would not load.
    pub refusals: Vec<String>,
}

pub(super) struct LiveCheck<'a> {
    pub simulation: &'a Simulation<'a>,
    pub case: &'a Case,
    pub answer: &'a Answer,
    pub result: &'a mut CaseResult,
    pub failed: &'a mut Vec<FailedHook>,
    pub output: &'a mut StepOutput,
}

impl LiveCheck<'_> {
    /// Replaces the predicted effect and failures with those of the real host.
    /// `seen` is what it did, or why it could not be asked.
    pub fn run(mut self, seen: Result<Seen, String>) -> Remarks {
        let (predicted, mut remarks) = (self.result.effect, Remarks::default());
        match seen {
            Ok(seen) => {
                (remarks.hooks_started, remarks.refusals) = (seen.hooks.len(), seen.refusals.clone());
                remarks.only_confirms_texts = seen.shown.is_some();
                remarks.silent_events = self.silent_events(&seen);
                self.take(seen);
                if !remarks.silent_events.is_empty() {
                    let events = crate::text::join(&remarks.silent_events, " or ");
                    (self.result.claim, self.result.context, self.result.why) =
                        (None, Default::default(), format!("the real host started no hook on {events}"));
                    self.result.hooks.retain(|hook| !remarks.silent_events.contains(&hook.event));
                    self.failed.retain(|hook| !remarks.silent_events.contains(&hook.event));
                    remarks.wrong_prediction =
                        Some(format!("that a hook runs on {events}, and the real host started none"));
                }
            }
            Err(obstacle) => remarks.obstacle = Some(obstacle),
        }
        if self.result.effect != predicted {
            (self.result.claim, self.result.context) = Default::default();
            let is_known = ![predicted, self.result.effect].contains(&Effect::Unknown);
            remarks.wrong_prediction =
                is_known.then(|| format!("`{predicted}`, and the real host gave `{}`", self.result.effect));
        }
        remarks
    }

    /// Hosts do not report in time on hooks in the background.
    fn silent_events(&self, seen: &Seen) -> Vec<String> {
        let is_reported = |run: &&HookRun| {
            run.handler.kind == HandlerKind::Command
                && run.was_started()
                && !run.is_in_background
                && run.failure.is_none()
                && REPORTED_EVENTS.contains(&run.firing.means.as_str())
                && !(seen.is_outside && run.firing.means == "tool.after")
        };
        let predicted =
            self.answer.runs[self.answer.lead_up..].iter().filter(is_reported).map(|run| run.firing.event.clone());
        let silent: indexmap::IndexSet<String> = predicted
            .filter(|event| {
                seen.effect != Effect::Unknown
                    && seen.shown.is_none()
                    && !seen.hooks.iter().any(|(own, _)| own == event)
            })
            .collect();
        silent.into_iter().collect()
    }

    fn take(&mut self, mut seen: Seen) {
        if let Some(shown) = &seen.shown {
            shown.confirm(self.output, &mut seen.output);
        }
        let (contract, result) = (self.simulation.contract, &mut *self.result);
        let usual =
            |name: &str| contract.event(name).map_or(name.to_owned(), |(_, event)| event.usual_name().to_owned());
        let host = format!("{} {}", contract.table.title, contract.version);
        // Hosts refuse some things by themselves, and that must not pass for the doing of a hook or a rule.
        if seen.is_without_hooks_too && seen.effect != self.answer.course && !self.answer.is_by_a_rule {
            result.effect = Effect::Unknown;
            result.why =
                format!("{host} {} even with hooks switched off, so this run cannot show what they do", seen.sign);
            result
                .why
                .extend((!seen.told.is_empty()).then(|| format!("; it said: {}", crate::text::clip(&seen.told, 200))));
        } else if seen.effect != result.effect {
            (result.effect, result.why) = (seen.effect, format!("{host} {}", seen.sign));
        }
        (result.observed, result.grade, *self.output) = (true, Some(Grade::Live), std::mem::take(&mut seen.output));
        self.doubt_a_block(&seen);

        // The host does not say which command failed, and the prediction knows more about why.
        let failure = |(event, reply): &(String, _)| {
            let commands = crate::text::join(
                self.answer.runs.iter().map(|run| format!("{} {}", run.handler.command, run.handler.entry)),
                " ",
            );
            Some(FailedHook {
                handler: None,
                event: event.clone(),
                failure: diagnose(contract, Some(&commands), reply, None)?,
            })
        };
        let mut reported: Vec<FailedHook> = seen.hooks.iter().filter_map(failure).collect();
        let is_in_background = |hook: &FailedHook| {
            self.answer.runs.iter().any(|run| run.firing.event == hook.event && run.is_in_background)
        };
        self.failed.retain(|hook| {
            let is_reported = seen.hooks.iter().any(|(event, _)| usual(event) == usual(&hook.event));
            let is_an_answer =
                |run: &HookRun| run.firing.event == hook.event && run.failure.is_some() && !run.prediction.fails;
            let is_untold = seen.reports_only_failures && self.answer.runs.iter().any(is_an_answer);
            !is_reported
                || is_untold
                || hook.failure.is_at_the_sandbox
                || is_in_background(hook)
                || reported.iter().any(|own| usual(&own.event) == usual(&hook.event))
        });
        reported.retain(|own| !self.failed.iter().any(|hook| usual(&hook.event) == usual(&own.event)));
        self.failed.append(&mut reported);
    }

    /// The real host is in the same sandbox as the prediction, so a hook that only fails at it is no guard there either.
    fn doubt_a_block(&mut self, seen: &Seen) {
        let access = Access { network: self.simulation.adapter.has_network(self.case), real_files: false };
        // Where the prediction has the same effect, its control has shown that to be a decision.
        let mut objecting = seen
            .hooks
            .iter()
            .filter(|(_, reply)| reply.exit != Exit::Code(0) && self.answer.prediction.effect != seen.effect);
        let attempt = self.answer.held_up_by.clone().or_else(|| objecting.find_map(|(_, reply)| reply.attempt(access)));
        if let Some(attempt) = attempt.filter(|_| matches!(self.result.effect, Effect::Blocked | Effect::Asks)) {
            (self.result.effect, self.result.why) = (Effect::Unknown, super::refusals::why_unknown(&attempt));
        } else if seen.is_outside
            && self.result.effect == Effect::Blocked
            && self.answer.prediction.effect == Effect::Runs
        {
            let why = "the real host did not run the tool, but that may be because the sandbox keeps it and its hooks from the file outside the project";
            (self.result.effect, self.result.why) = (Effect::Unknown, why.to_owned());
        }
    }
}

impl Shown {
    /// Takes over the lines of the predicted texts that the model or the user really got.
    fn confirm(&self, predicted: &StepOutput, seen: &mut StepOutput) {
        let squashed = |text: &str| text.split_whitespace().collect::<String>();
        let is_on_screen = |line: &str| squashed(&self.screen).contains(&squashed(line));
        let is_new = |line: &str| {
            let words = line.trim().trim_end_matches('.');
            self.request.matches(words).count() > self.earlier_request.matches(words).count()
        };
        let kept = |text: &Option<String>, is_there: &dyn Fn(&str) -> bool| {
            Texts::joined(text.iter().flat_map(|text| text.lines()).filter(|line| is_there(line)))
        };
        seen.texts.reason = kept(&predicted.texts.reason, &|line| is_new(line) || is_on_screen(line));
        seen.texts.context = kept(&predicted.texts.context, &is_new);
        seen.texts.message = kept(&predicted.texts.message, &is_on_screen);
        seen.delay = predicted.delay;
    }
}

impl Remarks {
    /// The runs of the simulated host that the real one has not contradicted.
    pub fn confirmed(&self, answer: &Answer) -> Vec<HookRun> {
        answer.runs.iter().filter(|run| !self.silent_events.contains(&run.firing.event)).cloned().collect()
    }
}
