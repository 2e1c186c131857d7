//! Holds a prediction against the real host, which has the last word.

use super::options::{Observer, Options, Seen};
use super::simulation::Simulation;
use crate::adapter::error::TestError;
use crate::adapter::host::{Answer, Confinement, Failure, SimulatedHost, diagnose};
use crate::adapter::results::CaseResult;
use crate::adapter::spec::Step;
use crate::table::{Effect, Grade, HandlerKind};

/// A hook that failed.
pub(super) struct FailedHook {
    /// `None` where only the real host reported it.
    pub label: Option<String>,
    pub place: Option<(std::path::PathBuf, u64)>,
    pub event: String,
    pub failure: Failure,
}

/// What a live test adds to its result.
#[derive(Default)]
pub(super) struct Remarks {
    /// The prediction, if the real host did something else.
    pub wrong_prediction: Option<Effect>,
    /// Why the relay had to be used.
    pub obstacle: Option<String>,
    pub hooks_started: usize,
    /// What the host would not load.
    pub refusals: Vec<String>,
}

pub(super) struct LiveCheck<'a> {
    pub simulation: &'a Simulation<'a>,
    pub step: &'a Step,
    pub answer: &'a Answer,
    pub result: &'a mut CaseResult,
    pub failed: &'a mut Vec<FailedHook>,
}

impl LiveCheck<'_> {
    /// Replaces the predicted effect and failures with those of the real host.
    pub fn run(mut self, options: &Options<'_>) -> Result<Remarks, TestError> {
        let Simulation { contract, adapter, loaded, .. } = self.simulation;
        let predicted = self.result.effect;
        let mut remarks = Remarks::default();
        let Some(relay) =
            options.live.filter(|_| !loaded.is_fatal && !self.answer.runs.iter().any(|run| run.is_unsafe))
        else {
            return Ok(remarks);
        };
        match options.real_host.map(|real_host| real_host(contract, adapter, loaded, self.step)).transpose()? {
            Some(Ok(seen)) => {
                (remarks.hooks_started, remarks.refusals) = (seen.hooks.len(), seen.refusals.clone());
                self.take(seen);
            }
            other => {
                remarks.obstacle = other.and_then(Result::err);
                self.relay(relay)?;
                // A caller that brings only an observer gets the result that it always got.
                self.result.observed = self.result.relayed && options.real_host.is_none();
            }
        }
        if self.result.effect != predicted {
            (self.result.claim, self.result.context) = Default::default();
            remarks.wrong_prediction =
                Some(predicted).filter(|_| ![predicted, self.result.effect].contains(&Effect::Unknown));
        }
        Ok(remarks)
    }

    fn take(&mut self, seen: Seen) {
        let (contract, result) = (self.simulation.contract, &mut *self.result);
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
        (result.observed, result.grade) = (true, Some(Grade::Live));

        // The host does not say which command failed, and the prediction knows more about why.
        let failure = |(event, reply): &(String, _)| {
            let commands = crate::text::join(self.answer.runs.iter().map(|run| &run.handler.command), " ");
            Some(FailedHook {
                label: None,
                place: None,
                event: event.clone(),
                failure: diagnose(contract, Some(&commands), reply, None)?,
            })
        };
        let mut reported: Vec<FailedHook> = seen.hooks.iter().filter_map(failure).collect();
        let is_in_background =
            |hook: &FailedHook| self.answer.runs.iter().any(|run| run.event == hook.event && run.is_in_background);
        self.failed.retain(|hook| {
            let is_reported = seen.hooks.iter().any(|(event, _)| *event == hook.event);
            !is_reported || is_in_background(hook) || reported.iter().any(|own| own.event == hook.event)
        });
        reported.retain(|own| !self.failed.iter().any(|hook| hook.event == own.event));
        self.failed.append(&mut reported);
    }

    /// The real host gets a harmless substitute, and the replies of the hooks that the table says it would start.
    fn relay(&mut self, observe: &Observer<'_>) -> Result<(), TestError> {
        let Simulation { contract, adapter, loaded, .. } = self.simulation;
        let mut host = SimulatedHost::new(contract, adapter, loaded, self.step, Confinement::PlainCopy)?;
        let is_reached = host.lead_up()?.is_none();
        let handlers: Vec<_> = host.firings(&host.trigger)?.iter().flat_map(|firing| host.launches(firing)).collect();
        let decides_alone =
            self.answer.runs.iter().filter(|run| run.prediction.effect == self.result.effect).all(|run| {
                handlers.iter().any(|handler| handler.command == run.handler.command)
                    || self.result.effect == self.answer.course
            });
        let can_be_relayed =
            handlers.iter().all(|handler| handler.kind == HandlerKind::Command && handler.launch.is_some());
        if !is_reached
            || !decides_alone
            || !can_be_relayed
            || self.answer.is_by_a_rule
            || self.result.effect == Effect::Unknown && handlers.is_empty()
        {
            return Ok(());
        }
        let (effect, course) = (observe(contract, &host.trigger, &handlers)?, self.answer.course);
        if effect != course && observe(contract, &host.trigger, &[])? != course {
            let target = &self.result.target;
            return Err(TestError::Live(
                format!("on {target} the effect is not `{course}` even with no hook installed, so this run cannot show what the hook does; try another action").into(),
            ));
        }
        if std::mem::replace(&mut self.result.effect, effect) != effect {
            self.result.why = "the real host did this with the hooks' replies".to_owned();
        }
        self.result.relayed = true;
        Ok(())
    }
}
