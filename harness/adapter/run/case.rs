//! Runs one case on one target, and judges it.

use super::live::{FailedHook, LiveCheck, Remarks};
use super::options::Options;
use super::robust;
use super::simulation::Simulation;
use crate::adapter::error::TestError;
use crate::adapter::host::{Answer, Exit};
use crate::adapter::results::{CaseResult, Results};
use crate::adapter::spec::{Case, Spec};
use crate::finding::{Finding, Severity};
use crate::table::Effect;
use crate::toml_file::FileError;

pub(super) struct CaseRun<'a> {
    pub spec: &'a Spec,
    pub simulation: &'a Simulation<'a>,
    pub case: &'a Case,
    pub options: &'a Options<'a>,
}

impl CaseRun<'_> {
    pub fn add_to(&self, all: &mut Results) -> Result<(), TestError> {
        let (simulation, step) = (self.simulation, &self.case.step);
        let answer = simulation.predict(step)?;
        let mut result = self.predicted(&answer)?;
        let failed = answer.runs.iter().filter_map(|run| {
            let (label, place) = (Some(run.handler.label()), run.handler.place.clone());
            Some(FailedHook { label, place, event: run.event.clone(), failure: run.failure.clone()? })
        });
        let mut failed = failed.collect();
        let remarks = LiveCheck { simulation, step, answer: &answer, result: &mut result, failed: &mut failed }
            .run(self.options)?;
        all.hooks_started += answer.runs.len() + remarks.hooks_started;

        result.hook_failed = !failed.is_empty();
        let is_met = step.expect.is_none_or(|expected| expected == result.effect)
            && result.effect != Effect::Unknown
            && result.hook_failed == step.hook_fails;
        result.ok = is_met != result.known_failure.is_some();
        let label = format!("{} on {}", crate::text::clip(&self.case.name, 60), result.target);
        if is_met && result.known_failure.is_some() {
            let message = format!("{label} is listed as a known failure, and now passes");
            all.report(
                Finding::new(Severity::Error, &self.spec.file.path, message).help("take it out of `known_failure`"),
            );
        }
        self.report_live(all, &label, &result, remarks);
        self.report_hooks(all, &label, &result, &answer, failed);
        if self.options.robust {
            let failing_variants = robust::probe(simulation, step, &answer, &label)?;
            result.upsets = failing_variants.len();
            result.ok &= failing_variants.is_empty();
            all.findings.extend(failing_variants);
        }
        all.results.push(result);
        Ok(())
    }

    fn predicted(&self, answer: &Answer) -> Result<CaseResult, FileError> {
        let (contract, case, prediction) = (self.simulation.contract, self.case, &answer.prediction);
        let by_id = |id: &String| contract.table.claims.iter().find(|claim| claim.id == *id);
        let claim = prediction.claims.last().and_then(by_id);
        let grades = claim
            .into_iter()
            .chain(prediction.seconded_by.as_ref().and_then(by_id))
            .filter_map(|claim| contract.grade(claim, claim.statements_for(contract.profile).next()?).transpose());
        Ok(CaseResult {
            target: format!("{}@{}", contract.table.name, contract.version),
            case: case.name.clone(),
            effect: prediction.effect,
            ok: false,
            expected: case.step.expect,
            context: prediction.context,
            why: prediction.why.clone(),
            claim: claim.map(|claim| claim.id.clone()),
            grade: grades.collect::<Result<Vec<_>, _>>()?.into_iter().min(),
            observed: false,
            relayed: false,
            hook_failed: false,
            is_failure_meant: case.step.hook_fails,
            upsets: 0,
            path: self.simulation.adapter.path.clone(),
            known_failure: case.known_failure(contract).cloned(),
        })
    }

    fn report_live(&self, all: &mut Results, label: &str, result: &CaseResult, remarks: Remarks) {
        let finding = |severity, message: String| Finding::new(severity, &result.path, message);
        for refusal in &remarks.refusals {
            let message = format!("{} {}", result.target, crate::text::clip(refusal, 400));
            all.report(
                finding(Severity::Error, message).so("none of its hooks run").help("correct what the host names"),
            );
        }
        if let Some(predicted) = remarks.wrong_prediction {
            let message =
                format!("{label}: the table predicts `{predicted}`, and the real host gave `{}`", result.effect);
            let warning = finding(Severity::Warning, message)
                .so("the real host's result counts, and a test without --live gets this case wrong");
            all.report(warning.help(
                "unless the hook answers differently each time, this is a fault of hostcontract; please report it",
            ));
        }
        let Some(obstacle) = remarks.obstacle else { return };
        if result.relayed {
            let note = finding(Severity::Note, format!("the relay was used, because {obstacle}"));
            all.report(note.so("the real host got a harmless substitute and the hooks' replies, but did not read the config or start the hooks itself"));
        } else {
            let error = finding(Severity::Error, format!("{label} was not tried on the real host, because {obstacle}"));
            all.report_unchecked(
                error
                    .so("its result is only a prediction")
                    .help("the relay cannot show this case; drop --live, or remove that obstacle"),
            );
        }
    }

    fn report_hooks(
        &self,
        all: &mut Results,
        label: &str,
        result: &CaseResult,
        answer: &Answer,
        failed: Vec<FailedHook>,
    ) {
        let at = |finding: Finding, place: &Option<(std::path::PathBuf, u64)>| match place {
            Some((path, line)) => Finding { path: path.clone(), ..finding.at(*line, 1) },
            None => finding,
        };
        // What the host drops is an error, unless the case says that this very effect is meant.
        let is_meant = result.known_failure.is_some() || result.expected == Some(result.effect);
        for run in answer.runs.iter().filter(|run| run.reply.as_ref().is_none_or(|reply| reply.exit != Exit::Timeout)) {
            for dropped in &run.prediction.dropped {
                let severity = if is_meant { Severity::Warning } else { Severity::Error };
                let finding = Finding::new(severity, &result.path, format!("{label}: {}", dropped.why))
                    .so(format!("the effect is `{}`", result.effect))
                    .help(&dropped.fix);
                all.report(at(
                    Finding { claim: Some(dropped.claim.clone()), pointer: dropped.pointer.clone(), ..finding },
                    &run.handler.place,
                ));
            }
        }
        for FailedHook { label: hook, place, event, failure } in
            failed.into_iter().filter(|_| !self.case.step.hook_fails)
        {
            let severity = if result.known_failure.is_some() { Severity::Warning } else { Severity::Error };
            let hook = hook.map_or("a hook".to_owned(), |hook| format!("the hook `{hook}`"));
            let finding =
                Finding::new(severity, &result.path, format!("{label}: {hook} fails on {event} ({})", failure.what));
            let by_hand = || {
                let host = &self.simulation.contract.table.name;
                format!(
                    "try it by hand on the payload that `hostcontract show {host} {event} --example` prints; if it is meant to fail, add `hook_fails = true` to the case"
                )
            };
            all.report(at(
                finding
                    .so("it does not do its work, whatever becomes of the action")
                    .help(failure.help.unwrap_or_else(by_hand)),
                &place,
            ));
        }
    }
}
