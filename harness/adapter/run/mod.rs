//! Runs a spec's cases on its targets.

mod handlers;
mod robust;
mod scope;

use super::config::Handler;
use super::error::TestError;
use super::host::{Answer, Crash, SimulatedHost};
use super::lint::check_used_fields;
use super::results::{CaseResult, Results};
use super::spec::{ANY_HOST, Case, Spec, Trigger};
use crate::finding::{Finding, Severity, Status};
use crate::table::{Contract, Effect, Grade, Tables, Target};
use crate::toml_file::FileError;
use std::path::PathBuf;

/// Tries a trigger on the real host, with these handlers installed.
pub type Observer<'a> = dyn Fn(&Contract<'_>, &Trigger, &[Handler]) -> Result<Effect, TestError> + 'a;

/// How to test.
#[derive(Default)]
#[non_exhaustive]
pub struct Options<'a> {
    /// Whether to try every legal form of each payload too.
    pub robust: bool,
    /// With one, the real host has the last word.
    pub live: Option<&'a Observer<'a>>,
}

impl Spec {
    fn cases_for(&self, target: &Target) -> impl Iterator<Item = &Case> {
        self.cases.iter().filter(|case| case.hosts.as_ref().is_none_or(|hosts| hosts.contains(&target.host)))
    }

    /// Runs every case on every target. No action under test is ever taken.
    pub fn run(&self, tables: &Tables, options: &Options<'_>) -> Result<Results, TestError> {
        let mut all = Results::default();
        for target in &self.targets {
            let contract = tables.contract(target)?;
            all.findings.extend(check_used_fields(self, &contract));
            if self.cases_for(target).next().is_none() {
                continue;
            }
            let (handlers, path) = self.handlers(tables, &contract, &mut all.findings)?;
            for case in self.cases_for(target) {
                let host = SimulatedHost::new(&contract, &handlers)?;
                let answer = host.ask(&contract.firings(&case.trigger, &host.workspace())?, "")?;
                let mut result = result(&contract, target, case, &answer)?;
                let label = format!("{} on {}", crate::text::clip(&case.name, 60), result.target);
                if let Some(observe) = options.live {
                    all.findings.extend(confirm(observe, &host, case, answer.course, &mut result)?.map(|message| {
                        Finding::new(Severity::Warning, path, format!("{label}: {message}"))
                            .so("the offline result for such a reply may be wrong")
                            .help("unless the hook answers differently each time, correct the table")
                    }));
                }
                let is_met =
                    case.expect.is_none_or(|expected| expected == result.effect) && result.effect != Effect::Unknown;
                result.ok = is_met != result.known_failure.is_some();
                if is_met && result.known_failure.is_some() {
                    all.findings.push(
                        Finding::new(
                            Severity::Error,
                            &self.file.path,
                            format!("{label} is listed as a known failure, and now passes"),
                        )
                        .help("take it out of `known_failure`"),
                    );
                }
                // What the host drops is an error, unless the case says that this very effect is meant.
                let severity = if result.ok && case.expect.is_some() { Severity::Warning } else { Severity::Error };
                all.findings.extend(answer.prediction.dropped.iter().map(|dropped| {
                    let finding = Finding::new(severity, path, format!("{label}: {}", dropped.why))
                        .so(format!("the effect is `{}`", result.effect))
                        .help(&dropped.fix);
                    Finding { claim: Some(dropped.claim.clone()), pointer: dropped.pointer.clone(), ..finding }
                }));
                all.findings.extend(answer.crash.as_ref().map(|Crash { command, event, reply }| {
                    let (command, failure, host) =
                        (crate::text::clip(command, 80), reply.failure(), &contract.table.name);
                    let message = format!("{label}: the hook `{command}` fails on {event} ({failure})");
                    let sample = format!("`hostcontract show {host} {event} --example` prints such a payload");
                    Finding::new(severity, path, message)
                        .help(sample + "; if the hook needs your own home and folder, add --in-place")
                }));
                if options.robust {
                    let failing_variants = robust::probe(&host, &case.trigger, &answer, &label, path)?;
                    result.upsets = failing_variants.len();
                    result.ok &= failing_variants.is_empty();
                    all.findings.extend(failing_variants);
                }
                result.path = path.to_owned();
                all.results.push(result);
            }
            if options.robust {
                all.findings.extend(self.as_borrowed(tables, &contract)?);
            }
        }
        all.findings.sort_by_key(|finding| finding.severity);
        Ok(all)
    }

    /// What changes when another host runs the hooks that it finds in the settings of `lender`.
    fn as_borrowed(&self, tables: &Tables, lender: &Contract<'_>) -> Result<Vec<Finding>, TestError> {
        let name = &lender.table.name;
        let borrowers = tables
            .iter()
            .filter(|table| table.config.as_ref().is_some_and(|config| config.borrows.as_ref() == Some(name)));
        let hooks =
            self.hooks.get(name).or_else(|| self.hooks.get(ANY_HOST)).map(|hooks| (name.clone(), hooks.clone()));
        let alone = Self { hooks: hooks.into_iter().collect(), uses: Default::default(), ..self.clone() };
        let mut findings = Vec::new();
        for borrower in borrowers {
            let target = Target::of_host(borrower.name());
            let contract = tables.contract(&target)?;
            let cases: Vec<Case> = self
                .cases_for(lender.target())
                .filter(|case| contract.firings(&case.trigger, &self.project).is_ok())
                .map(|case| Case { hosts: None, ..case.clone() })
                .collect();
            let run = |target| {
                Self { targets: vec![target], cases: cases.clone(), ..alone.clone() }.run(tables, &Options::default())
            };
            let (usual, borrowed) = (run(lender.target().clone())?.results, run(target)?.results);
            for (usual, borrowed) in
                usual.iter().zip(borrowed).filter(|(usual, borrowed)| usual.effect != borrowed.effect)
            {
                let severity = if borrowed.effect == Effect::Unknown { Severity::Warning } else { Severity::Error };
                let message = format!(
                    "{}: when {} runs the hook from the settings of {}, the effect turns from `{}` to `{}`",
                    usual.case, borrower.title, lender.table.title, usual.effect, borrowed.effect
                );
                findings.push(Finding::new(severity, &self.file.path, message).so(borrowed.why).help(format!(
                    "it gets the payloads of {} then; have the hook check the payload to see which host sent it",
                    borrower.title
                )));
            }
        }
        Ok(findings)
    }

    /// One `cargo test` test for each target and case, and one for each target's `uses`. Give them to `libtest_mimic::run`.
    pub fn trials(&self, tables: Tables) -> Vec<libtest_mimic::Trial> {
        let tables = std::sync::Arc::new(tables);
        let mut trials = Vec::new();
        for target in &self.targets {
            let of_target = Self { targets: vec![target.clone()], ..self.clone() };
            let cases = self.cases_for(target).map(|case| {
                (case.name.clone(), Self { cases: vec![case.clone()], uses: Default::default(), ..of_target.clone() })
            });
            let uses =
                (!self.uses.is_empty()).then(|| ("uses".to_owned(), Self { cases: Vec::new(), ..of_target.clone() }));
            for (name, spec) in cases.chain(uses) {
                let tables = std::sync::Arc::clone(&tables);
                trials.push(libtest_mimic::Trial::test(
                    format!("{target}::{}", crate::text::printable(&name)),
                    move || {
                        let results = spec.run(&tables, &Options::default())?;
                        if results.status() == Status::Held {
                            Ok(())
                        } else {
                            Err(results.text(crate::report::Colour::Off).into())
                        }
                    },
                ));
            }
        }
        trials
    }
}

fn result(contract: &Contract<'_>, target: &Target, case: &Case, answer: &Answer) -> Result<CaseResult, FileError> {
    let prediction = &answer.prediction;
    let by_id = |id: &String| contract.table.claims.iter().find(|claim| claim.id == *id);
    let claim = prediction.claims.last().and_then(by_id);
    let grades = claim
        .into_iter()
        .chain(prediction.seconded_by.as_ref().and_then(by_id))
        .filter_map(|claim| contract.grade(claim, claim.statements_for(contract.profile).next()?).transpose());
    let grade = grades.collect::<Result<Vec<_>, _>>()?.into_iter().min();
    let known_failure =
        [target.to_string(), target.host.clone()].iter().find_map(|name| case.known_failures.get(name)).cloned();
    Ok(CaseResult {
        target: format!("{}@{}", target.host, contract.version),
        case: case.name.clone(),
        effect: prediction.effect,
        ok: false,
        expected: case.expect,
        context: prediction.context,
        why: prediction.why.clone(),
        claim: claim.map(|claim| claim.id.clone()),
        grade,
        observed: false,
        upsets: 0,
        path: PathBuf::new(),
        known_failure,
    })
}

/// Replaces the predicted effect with the observed one. Says so if they differ.
fn confirm(
    observe: &Observer<'_>,
    host: &SimulatedHost<'_>,
    case: &Case,
    course: Effect,
    result: &mut CaseResult,
) -> Result<Option<String>, TestError> {
    let effect = observe(host.contract, &case.trigger, host.handlers)?;
    // Hosts refuse some things by themselves, and that must not pass for the hook's doing.
    if effect != course && observe(host.contract, &case.trigger, &[])? != course {
        return Err(TestError::Live(
            format!("on {} the effect is not `{course}` even with no hook installed, so this run cannot show what the hook does; try another action", result.target)
                .into(),
        ));
    }
    let predicted = std::mem::replace(&mut result.effect, effect);
    (result.observed, result.grade) = (true, Some(Grade::Live));
    if predicted != effect {
        (result.why, result.claim) = ("the real host did this".to_owned(), None);
    }
    Ok((predicted != effect && predicted != Effect::Unknown)
        .then(|| format!("the table predicts `{predicted}`, and the real host gave `{effect}`")))
}
