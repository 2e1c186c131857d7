//! Compares the answers to one case with what it expects.

use crate::differences_from_real_use;
use crate::judge::{Judge, Source};
use crate::results::{CaseResult, HookTrace, Results};
use crate::step_findings::{StepFindings, escaped_rule};
use crate::trial::{Trial, label};
use crate::without_hooks::look_for_texts;
use hostcontract_base::FileError;
use hostcontract_cases::{Case, CaseStep, Spec, StepOutput};
use hostcontract_live::Shown;
use hostcontract_predict::TestError;
use hostcontract_predict::simulated_host::Answer;
use hostcontract_report::Code;
use hostcontract_report::{Finding, Severity};
use hostcontract_tables::{Effect, Grade};

pub(crate) struct CaseRun<'a, 'h> {
    pub spec: &'a Spec,
    pub judge: &'a Judge<'a, 'h>,
    pub case: &'a Case,
}

fn traces(answer: &Answer) -> Vec<HookTrace> {
    answer.runs.iter().enumerate().map(|(place, run)| HookTrace::of(run, place < answer.lead_up)).collect()
}

impl CaseRun<'_, '_> {
    /// Why the step's effect does not count, if it does not.
    fn doubt(
        &self,
        step: &CaseStep,
        answer: &Answer,
        (shown, anyway): (Option<&Shown>, Option<&Shown>),
        output: &mut StepOutput,
    ) -> Option<String> {
        let undecided =
            shown.and_then(|shown| look_for_texts(step, shown, anyway, &answer.runs[answer.lead_up..], output));
        let effect = answer.prediction.effect;
        differences_from_real_use::of_the_place(self.judge.simulation.contract, answer).or_else(|| {
            let why = undecided.filter(|_| effect != Effect::Unknown && step.expect.is_none_or(|own| own == effect))?;
            Some(format!("the effect on the real host was `{effect}`, but {why}"))
        })
    }

    /// Each result is ok if its step is as expected.
    pub(crate) fn results(&self, trial: &Trial) -> Result<Vec<CaseResult>, TestError> {
        let mut all = Vec::new();
        for (index, (step, answer)) in self.case.steps.iter().zip(&trial.answers).enumerate() {
            let (mut result, mut output) = (self.result(index, step, answer)?, answer.output.clone());
            let mut shown = None;
            match &trial.source {
                Source::Host(observed) => {
                    (result.observed, result.grade, shown) = (true, Some(Grade::Live), observed.shown[index].as_ref());
                    result.simulated_hooks = trial.explanation.get(index).map(traces).unwrap_or_default();
                    result.hook_failed |= !observed.listing.refusals.is_empty();
                }
                Source::Nothing(_) => result.is_unanswered = true,
                Source::Prediction | Source::Fallback(_) => {}
            }
            let anyway = trial.shown_anyway.get(index).and_then(Option::as_ref);
            let mut doubt = self.doubt(step, answer, (shown, anyway), &mut output);
            if !trial.is_observed() {
                doubt = differences_from_real_use::of_a_cut_text(step, answer).or(doubt);
                doubt = differences_from_real_use::of_the_background(step, answer).or(doubt);
            }
            if !trial.is_observed() && result.effect != Effect::Unknown {
                let earlier = &self.case.steps[..index];
                doubt = doubt.or_else(|| {
                    differences_from_real_use::of_the_transcript(self.judge.simulation.contract, earlier, answer)
                });
            }
            (result.misses, result.texts) = (step.assertions.misses(&output), output.texts);
            result.ok = step.expect.is_none_or(|expected| expected == result.effect)
                && result.hook_failed == step.hook_fails
                && result.misses.is_empty();
            if matches!(&trial.source, Source::Host(observed) if observed.lacks_reports) {
                let failed =
                    trial.explanation.get(index).and_then(|own| own.runs.iter().find(|run| run.failure.is_some()));
                doubt = doubt.or(failed.map(|run| format!("{} fails when it is run without the host, and in a terminal the host does not report whether a hook failed", run.handler.in_words())));
            }
            let refused = answer.runs[answer.lead_up..].iter().find_map(|run| run.refused.first());
            // With what it was refused, the hook might have done what is expected.
            if let Some(attempt) =
                refused.filter(|_| !result.ok && !result.hook_failed && result.effect != Effect::Unknown)
            {
                doubt.get_or_insert(format!(
                    "the effect was `{}`, which fails the case, but the sandbox may be the cause: a hook tried to {attempt}, and the sandbox refused that",
                    result.effect
                ));
            }
            if let Some(why) = doubt {
                (result.effect, result.claim, result.why) = (Effect::Unknown, None, why);
            }
            if result.effect == Effect::Unknown {
                (result.ok, result.observed, result.by, result.misses) = Default::default();
                result.grade = result.grade.filter(|_| result.claim.is_some());
            }
            all.push(result);
        }
        Ok(all)
    }

    /// `finding`, pointing at the case.
    fn pointing(&self, finding: Finding) -> Finding {
        let keys = self.case.steps.first().map(|step| &step.keys[..step.keys.len().min(2)]).unwrap_or_default();
        match self.spec.file.follow(keys).1.filter(|_| !keys.is_empty()) {
            Some(line) => Finding { path: self.spec.file.path.clone(), ..finding.at(line as u64, 1) },
            None => finding,
        }
    }

    /// Reports what the host would not load, and why it gave no answer.
    pub(crate) fn report_the_source(&self, all: &mut Results, source: &Source) {
        let (contract, path) = (self.judge.simulation.contract, &self.judge.simulation.adapter.path);
        let name = format!("{} on {}", hostcontract_base::text::clip(&self.case.name, 100), contract.build_name());
        match source {
            Source::Prediction => {}
            Source::Host(observed) => crate::listing::compare(&self.judge.simulation, &observed.listing, all),
            Source::Fallback(obstacle) if !self.judge.real_hosts.is_some_and(|hosts| hosts.are_required()) => {
                let subject = if all.is_a_check_up {
                    format!("a hook on {} was run without the host", contract.build_name())
                } else {
                    format!("the result of {name} is predicted")
                };
                all.note(format!("{subject}, because {obstacle}"));
            }
            Source::Fallback(obstacle) => {
                let message = format!("{name} was not tried on the real host, because {obstacle}");
                let finding = self.pointing(Finding::new(Code::NotObserved, Severity::Error, path, message));
                match all.is_a_check_up {
                    true => all.report(Finding { severity: Severity::Warning, ..finding }),
                    false => {
                        all.report_unchecked(finding.so("its result is only a prediction").help(
                            "run this case without --live, or change what keeps it from running on the real host",
                        ))
                    }
                }
            }
            Source::Nothing(why) => {
                let finding = Finding::new(Code::NotTested, Severity::Error, path, format!("{name}: {why}"));
                all.report_unchecked(self.pointing(finding).so("this case has no result"));
            }
        }
    }

    pub(crate) fn add_to(&self, all: &mut Results, mut trial: Trial) -> Result<(), TestError> {
        let contract = self.judge.simulation.contract;
        let (results, known_failure) = (self.results(&trial)?, self.case.known_failure(contract));
        let is_met = results.iter().all(|result| result.ok);
        if is_met && known_failure.is_some() {
            let message = format!(
                "{} on {} is listed as a known failure, but it now passes",
                hostcontract_base::text::clip(&self.case.name, 60),
                contract.build_name()
            );
            all.report(
                Finding::new(Code::KnownFailurePasses, Severity::Error, &self.spec.file.path, message)
                    .help("remove that host from the case's `known_failure`"),
            );
        }
        self.report_the_source(all, &trial.source);
        let mut has_failed = false;
        let mut failing_variants = std::mem::take(&mut trial.failing_variants).into_iter();
        for (index, (mut result, answer)) in results.into_iter().zip(&trial.answers).enumerate() {
            all.count_starts(&result.target, &answer.runs, trial.is_observed());
            all.guards_tested += answer.runs.len() + usize::from(result.by.is_some() || result.is_unanswered);
            // An unknown result does not show the failure, unless it only follows from it.
            has_failed |= !result.ok && result.effect != Effect::Unknown;
            if known_failure.is_some() && (is_met || !result.ok && has_failed) {
                (result.known_failure, result.ok) = (known_failure.cloned(), !is_met);
            }
            let findings = StepFindings { contract, label: label(contract, self.case, index), result: &result };
            findings.of_the_sandbox(all, answer);
            let failures = answer.runs.iter().filter(|_| !result.is_failure_meant);
            let others = trial.elsewhere.iter().filter(|other| other.step == index);
            for finding in (findings.of_replies(answer, trial.explanation.get(index)).into_iter())
                .chain(failures.filter_map(|run| {
                    findings.of_a_failure(run, "; if it is meant to fail, add `hook_fails = true` to the case")
                }))
                .chain(escaped_rule(&self.judge.simulation, &self.case.steps[index].trigger, answer))
                .chain(others.map(|other| findings.of_another_surface(other)))
            {
                all.report(finding);
            }
            let failing_variants = failing_variants.next().unwrap_or_default();
            result.upsets = failing_variants.len();
            result.ok &= failing_variants.is_empty();
            all.findings.extend(failing_variants);
            all.results.push(result);
        }
        for finding in trial.loops {
            all.report(finding);
        }
        Ok(())
    }

    fn result(&self, index: usize, step: &CaseStep, answer: &Answer) -> Result<CaseResult, FileError> {
        let (contract, prediction) = (self.judge.simulation.contract, &answer.prediction);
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
            by: answer.by,
            asked: answer.asked,
            is_unanswered: false,
            hook_failed: answer.runs.iter().any(|run| run.failure.is_some()),
            is_failure_meant: step.hook_fails,
            known_failure: None,
            upsets: 0,
            texts: Default::default(),
            misses: Vec::new(),
            hooks: traces(answer),
            simulated_hooks: Vec::new(),
            path: self.judge.simulation.adapter.path.clone(),
            keys: step.keys.clone(),
        })
    }
}
