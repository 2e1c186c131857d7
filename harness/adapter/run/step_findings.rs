//! Words what went wrong in one step: failed hooks, dropped replies, and what the real host had to say.

use super::live::{FailedHook, Remarks};
use super::surfaces::Elsewhere;
use crate::adapter::host::{Answer, Exit};
use crate::adapter::results::{CaseResult, Results};
use crate::code::Code;
use crate::finding::{Finding, Severity};
use crate::table::Contract;

pub(super) struct StepFindings<'a> {
    pub contract: &'a Contract<'a>,
    /// What each message starts with.
    pub label: String,
    pub result: &'a CaseResult,
}

impl StepFindings<'_> {
    pub fn of_the_real_host(&self, all: &mut Results, remarks: Remarks) {
        let Self { label, result, .. } = self;
        let finding = |code, severity, message: String| Finding::new(code, severity, &result.path, message);
        for refusal in &remarks.refusals {
            let message = format!("{} {}", result.target, crate::text::clip(refusal, 400));
            all.report(
                finding(Code::ConfigMistake, Severity::Error, message)
                    .so("none of its hooks run")
                    .help("correct what the host names"),
            );
        }
        if let Some(predicted) = remarks.wrong_prediction {
            let message = format!("{label}: the table predicts {predicted}");
            let warning = finding(Code::WrongPrediction, Severity::Warning, message)
                .so("the real host's result counts, and a test without --live gets this case wrong");
            all.report(warning.help(
                "unless the hook answers differently each time, this is a fault of hostcontract; please report it",
            ));
        }
        if let Some(obstacle) = remarks.obstacle {
            let message = format!("{label} was not tried on the real host, because {obstacle}");
            let error = finding(Code::NotObserved, Severity::Error, message).so("its result is only a prediction");
            all.report_unchecked(error.help("drop --live for this case, or remove that obstacle"));
        }
    }

    /// A hook meets the same refusal in many cases, and it is reported for the first.
    pub fn of_the_sandbox(&self, all: &mut Results, answer: &Answer) {
        for finding in super::refusals::findings(answer, &self.result.path) {
            let is_alike = |other: &Finding| {
                (other.code, &other.path, other.line, &other.message)
                    == (finding.code, &finding.path, finding.line, &finding.message)
            };
            if !all.findings.iter().any(is_alike) {
                all.findings.push(finding);
            }
        }
    }

    /// What the host drops is an error, unless the case says that this very effect is meant.
    pub fn of_replies(&self, answer: &Answer) -> Vec<Finding> {
        let Self { label, result, .. } = self;
        let is_meant = result.known_failure.is_some() || result.expected == Some(result.effect);
        let answered =
            answer.runs.iter().filter(|run| run.reply.as_ref().is_none_or(|reply| reply.exit != Exit::Timeout));
        let all = answered.flat_map(|run| run.prediction.dropped.iter().map(move |dropped| (run, dropped)));
        all.map(|(run, dropped)| {
            let severity = if is_meant || dropped.is_harmless { Severity::Warning } else { Severity::Error };
            let finding = Finding::new(Code::ReplyDropped, severity, &result.path, format!("{label}: {}", dropped.why))
                .so(format!("the effect is `{}`", result.effect))
                .help(&dropped.fix);
            run.handler.pointing(Finding {
                claim: Some(dropped.claim.clone()),
                pointer: dropped.pointer.clone(),
                ..finding
            })
        })
        .collect()
    }

    pub fn of_another_surface(&self, Elsewhere { condition, effect, why, .. }: &Elsewhere) -> Finding {
        let Self { label, result, .. } = self;
        let message = format!("{label}: the effect is `{}` headless, and `{effect}` with {condition}", result.effect);
        Finding::new(Code::SurfacesDiffer, Severity::Warning, &result.path, message)
            .so(format!("with {condition}, {why}"))
            .help(format!("give an answer that works on both, or test the other with --with {condition}"))
    }

    pub fn of_a_failure(&self, FailedHook { handler, event, failure }: &FailedHook) -> Finding {
        let Self { contract, label, result } = self;
        let severity = if result.known_failure.is_some() { Severity::Warning } else { Severity::Error };
        let hook = handler.as_ref().map_or("a hook".to_owned(), |handler| format!("the hook `{}`", handler.label()));
        let by_hand = format!(
            "try it by hand on the payload that `hostcontract show {} {event} --example` prints; a guard has to block with exit code 2 or a reply; if it is meant to fail, add `hook_fails = true` to the case",
            contract.table.name
        );
        let finding = Finding::new(
            Code::HookFailed,
            severity,
            &result.path,
            format!("{label}: {hook} fails on {event} ({})", failure.what),
        );
        let finding = finding
            .so("it does not do its work, whatever becomes of the action")
            .help(failure.help.clone().unwrap_or(by_hand));
        handler.iter().fold(finding, |finding, handler| handler.pointing(finding))
    }
}
