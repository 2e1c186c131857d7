//! Runs one case on one target, and judges it.

use super::live::{FailedHook, LiveCheck, Remarks};
use super::options::{RealHost, Seen};
use super::simulation::Simulation;
use super::step_findings::StepFindings;
use super::surfaces::{Elsewhere, other_effects};
use super::{refusals, robust, stop_loop};
use crate::adapter::error::TestError;
use crate::adapter::host::Answer;
use crate::adapter::results::{CaseResult, HookTrace, Results};
use crate::adapter::spec::{Case, Miss, Spec, Step};
use crate::code::Code;
use crate::file_error::FileError;
use crate::finding::{Finding, Severity};
use crate::table::Effect;

/// All of a case that can be done beside other cases.
pub(super) struct Trial {
    /// One for each step, as in the next two.
    pub answers: Vec<Answer>,
    /// `None` if no real host was asked.
    seen: Option<Result<Vec<Seen>, String>>,
    failing_variants: Vec<Vec<Finding>>,
    loops: Vec<Finding>,
    elsewhere: Vec<Elsewhere>,
}

impl Trial {
    pub fn new(
        simulation: &Simulation<'_>,
        case: &Case,
        real_host: Option<&RealHost<'_>>,
        is_robust: bool,
    ) -> Result<Self, TestError> {
        let Simulation { contract, adapter, loaded, .. } = simulation;
        let mut trial = Self {
            answers: simulation.predict(case)?,
            seen: None,
            failing_variants: Vec::new(),
            loops: Vec::new(),
            elsewhere: Vec::new(),
        };
        refusals::tell_apart(simulation, case, &mut trial.answers)?;
        trial.elsewhere = other_effects(simulation, case, &trial.answers)?;
        trial.seen = real_host
            .filter(|_| trial.may_go_live(simulation))
            .map(|real_host| real_host(contract, adapter, loaded, case))
            .transpose()?;
        if is_robust {
            let probe =
                |(index, answer)| robust::probe(simulation, (case, index), answer, &label(simulation, case, index));
            trial.failing_variants = trial.answers.iter().enumerate().map(probe).collect::<Result<_, _>>()?;
            trial.loops =
                trial.answers.last().map_or(Ok(Vec::new()), |last| stop_loop::check(simulation, case, last))?;
        }
        Ok(trial)
    }

    fn may_go_live(&self, simulation: &Simulation<'_>) -> bool {
        !simulation.loaded.is_fatal && !self.answers.iter().flat_map(|answer| &answer.runs).any(|run| run.is_unsafe)
    }
}

fn label(simulation: &Simulation<'_>, case: &Case, index: usize) -> String {
    format!("{} on {}", crate::text::clip(&case.step_name(index), 100), simulation.contract.build_name())
}

/// One step, once the real host has had its word.
pub(super) struct Judged {
    pub result: CaseResult,
    pub failed: Vec<FailedHook>,
    pub remarks: Remarks,
}

pub(super) struct CaseRun<'a> {
    pub spec: &'a Spec,
    pub simulation: &'a Simulation<'a>,
    pub case: &'a Case,
}

impl CaseRun<'_> {
    /// Each result is ok if its step is as expected.
    pub fn judge(&self, trial: &Trial) -> Result<Vec<Judged>, TestError> {
        let Self { simulation, case, .. } = self;
        let mut all = Vec::new();
        for (index, (step, answer)) in case.steps.iter().zip(&trial.answers).enumerate() {
            let (mut result, mut output) = (self.predicted(index, step, answer)?, answer.output.clone());
            let failed = answer.runs.iter().filter_map(|run| {
                Some(FailedHook {
                    failure: run.failure.clone()?,
                    handler: Some(run.handler.clone()),
                    event: run.firing.event.clone(),
                })
            });
            let (mut failed, mut remarks) = (failed.collect(), Remarks::default());
            if let Some(seen) = &trial.seen {
                let seen = seen.as_ref().map(|steps| steps[index].clone()).map_err(String::clone);
                remarks = LiveCheck {
                    simulation,
                    case,
                    answer,
                    result: &mut result,
                    failed: &mut failed,
                    output: &mut output,
                }
                .run(seen);
            }
            if let Some(why) = super::place::doubt(simulation.contract, answer) {
                (result.effect, result.claim, result.why) = (Effect::Unknown, None, why);
            }
            let is_known = result.effect != Effect::Unknown;
            result.misses = if is_known { step.assertions.misses(&output) } else { Vec::new() };
            let keys =
                |misses: &[Miss]| Vec::from_iter(misses.iter().map(|miss| miss.key).filter(|key| *key != "within_ms"));
            let (predicted, seen) = (keys(&step.assertions.misses(&answer.output)), keys(&result.misses));
            if let Some(key) = predicted
                .iter()
                .chain(&seen)
                .find(|key| predicted.contains(key) != seen.contains(key))
                .filter(|_| is_known && answer.prediction.effect == result.effect)
            {
                if remarks.only_confirms_texts && ["reason", "context", "message"].contains(key) {
                    let why = format!(
                        "the real host gave `{}`, but a terminal does not show the predicted `{key}`, and reports no other; test that text headless",
                        result.effect
                    );
                    (result.effect, result.why, result.misses) = (Effect::Unknown, why, Vec::new());
                } else {
                    remarks.wrong_prediction.get_or_insert(format!("another `{key}` than the real host gave"));
                }
            }
            (result.hook_failed, result.texts) = (!failed.is_empty(), output.texts);
            result.ok = result.effect != Effect::Unknown
                && step.expect.is_none_or(|expected| expected == result.effect)
                && result.hook_failed == step.hook_fails
                && result.misses.is_empty();
            let refused = answer.runs[answer.lead_up..].iter().find_map(|run| run.refused.first());
            // With what it was refused, the hook might have done what is expected.
            if let Some(attempt) =
                refused.filter(|_| !result.ok && !result.hook_failed && result.effect != Effect::Unknown)
            {
                result.why = format!(
                    "in the sandbox the effect is `{}`, which does not pass, but a hook tried to {attempt}, and the sandbox refused that",
                    result.effect
                );
                (result.effect, result.claim, result.misses) = (Effect::Unknown, None, Vec::new());
            }
            all.push(Judged { result, failed, remarks });
        }
        Ok(all)
    }

    pub fn add_to(&self, all: &mut Results, trial: Trial) -> Result<(), TestError> {
        let (judged, known_failure) = (self.judge(&trial)?, self.case.known_failure(self.simulation.contract));
        let is_met = judged.iter().all(|step| step.result.ok);
        if is_met && known_failure.is_some() {
            let message = format!(
                "{} on {} is listed as a known failure, and now passes",
                crate::text::clip(&self.case.name, 60),
                self.simulation.contract.build_name()
            );
            all.report(
                Finding::new(Code::KnownFailurePasses, Severity::Error, &self.spec.file.path, message)
                    .help("take it out of `known_failure`"),
            );
        }
        let mut failing_variants = trial.failing_variants.into_iter();
        for (index, (Judged { mut result, failed, remarks }, answer)) in
            judged.into_iter().zip(&trial.answers).enumerate()
        {
            let runs = remarks.confirmed(answer);
            all.hooks_started += runs.len() + remarks.hooks_started;
            all.count_starts(&result.target, &runs);
            if known_failure.is_some() && (is_met || !result.ok) {
                (result.known_failure, result.ok) = (known_failure.cloned(), !is_met);
            }
            let findings = StepFindings {
                contract: self.simulation.contract,
                label: label(self.simulation, self.case, index),
                result: &result,
            };
            findings.of_the_real_host(all, remarks);
            findings.of_the_sandbox(all, answer);
            findings
                .of_replies(answer)
                .into_iter()
                .chain(failed.iter().filter(|_| !result.is_failure_meant).map(|hook| findings.of_a_failure(hook)))
                .for_each(|finding| all.report(finding));
            trial
                .elsewhere
                .iter()
                .filter(|other| other.step == index)
                .for_each(|other| all.report(findings.of_another_surface(other)));
            let failing_variants = failing_variants.next().unwrap_or_default();
            result.upsets = failing_variants.len();
            result.ok &= failing_variants.is_empty();
            all.findings.extend(failing_variants);
            all.results.push(result);
        }
        trial.loops.into_iter().for_each(|finding| all.report(finding));
        Ok(())
    }

    fn predicted(&self, index: usize, step: &Step, answer: &Answer) -> Result<CaseResult, FileError> {
        let (contract, prediction) = (self.simulation.contract, &answer.prediction);
        let by_id = |id: &String| contract.table.claims.iter().find(|claim| claim.id == *id);
        let claim = prediction.claims.last().and_then(by_id);
        let grades = claim
            .into_iter()
            .chain(prediction.seconded_by.as_ref().and_then(by_id))
            .filter_map(|claim| contract.grade(claim, claim.statements_for(contract.profile).next()?).transpose());
        Ok(CaseResult {
            target: contract.build_name(),
            case: self.case.step_name(index),
            effect: prediction.effect,
            ok: false,
            expected: step.expect,
            context: prediction.context,
            why: prediction.why.clone(),
            claim: claim.map(|claim| claim.id.clone()),
            grade: grades.collect::<Result<Vec<_>, _>>()?.into_iter().min(),
            observed: false,

            hook_failed: false,
            is_failure_meant: step.hook_fails,
            known_failure: None,
            upsets: 0,
            texts: Default::default(),
            misses: Vec::new(),
            hooks: answer
                .runs
                .iter()
                .enumerate()
                .map(|(place, run)| HookTrace::of(run, place < answer.lead_up))
                .collect(),
            path: self.simulation.adapter.path.clone(),
            keys: step.keys.clone(),
        })
    }
}
