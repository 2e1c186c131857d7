//! Words what went wrong in one step: failed hooks and dropped replies.

use crate::other_interfaces::Elsewhere;
use crate::results::{CaseResult, Results};
use crate::simulation::Simulation;
use hostcontract_cases::Trigger;
use hostcontract_predict::rules;
use hostcontract_predict::simulated_host::{
    Answer, Context, Exit, HookRun, Prediction, Reply, firings, misspelt_key, predict_for,
};
use hostcontract_report::Code;
use hostcontract_report::{Finding, Severity};
use hostcontract_tables::{Contract, Effect};

pub(crate) struct StepFindings<'a> {
    pub contract: &'a Contract<'a>,
    /// What each message starts with.
    pub label: String,
    pub result: &'a CaseResult,
}

/// A warning if `run` denies a call, and gives its reason only to the user.
pub(crate) fn lost_reason(label: &str, run: &HookRun) -> Option<Finding> {
    let Prediction { effect, reason, message, dropped, .. } = &run.prediction;
    let is_lost = *effect == Effect::Blocked
        && reason.is_none()
        && message.is_some()
        && dropped.is_empty()
        && run.can_hold_a_call_up();
    let message = format!(
        "{label}: {} blocks the call, but gives the model no reason, because its message goes only to the user",
        run.handler.in_words()
    );
    let finding = Finding::new(Code::ReplyDropped, Severity::Warning, ".".as_ref(), message);
    let finding = finding
        .so("the model is not told why, and may try again in another way")
        .help("also give that text as the reason of the decision");
    is_lost.then(|| run.handler.pointing(finding))
}

/// A warning if the host passes over a key of the reply that is nearly one of its own.
pub(crate) fn misspelling(contract: &Contract<'_>, label: &str, run: &HookRun) -> Option<Finding> {
    let reply = run.reply.as_ref().filter(|_| run.prediction.dropped.is_empty())?;
    let (written, known) = misspelt_key(contract, &run.firing.event, &reply.stdout)?;
    let message =
        format!("{label}: {} replies with the key `{written}`, which the host does not know", run.handler.in_words());
    let finding = Finding::new(Code::ReplyDropped, Severity::Warning, ".".as_ref(), message);
    Some(
        run.handler
            .pointing(finding.so("the host ignores that key, and shows no message").help(format!("write `{known}`"))),
    )
}

/// A warning if a rule denies the call of `trigger`, and it goes ahead since a hook has rewritten it.
pub(crate) fn escaped_rule(simulation: &Simulation<'_>, trigger: &Trigger, answer: &Answer) -> Option<Finding> {
    let Simulation { contract, adapter, loaded, .. } = simulation;
    (answer.prediction.effect == Effect::Rewritten && trigger.action.is_a_call()).then_some(())?;
    let first = firings(contract, trigger, &adapter.folder).ok()?.into_iter().next()?;
    let (effect, why) =
        rules::judge(contract, &loaded.rules, &rules::Call::of(contract, &first.payload, &adapter.folder)?)?;
    let message =
        format!("a hook rewrites `{}`, so it runs although {why}", hostcontract_base::text::clip(&trigger.name(), 60));
    let finding = Finding::new(Code::RuleEscaped, Severity::Warning, &adapter.path, message)
        .so("the host compares its permission rules with the rewritten call, which this rule does not match")
        .help("add a rule for the rewritten form, or have the hook leave denied calls as they are");
    let hook = answer.runs[answer.lead_up..].iter().find(|run| run.prediction.effect == Effect::Rewritten);
    (effect == Effect::Blocked).then(|| hook.map_or(finding.clone(), |run| run.handler.pointing(finding)))
}

impl StepFindings<'_> {
    /// A hook meets the same refusal in many cases, and it is reported for the first.
    pub(crate) fn of_the_sandbox(&self, all: &mut Results, answer: &Answer) {
        for finding in crate::sandbox_refusals::findings(answer, &self.result.path) {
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
    pub(crate) fn of_replies(&self, answer: &Answer, explanation: Option<&Answer>) -> Vec<Finding> {
        let Self { label, result, .. } = self;
        let answer = match explanation.map(|predicted| (predicted, predicted.prediction.effect)) {
            Some((predicted, effect)) if effect == answer.prediction.effect => predicted,
            None | Some((_, Effect::Unknown)) => answer,
            Some((_, effect)) => return vec![self.of_a_wrong_prediction(effect)],
        };
        let is_meant = result.known_failure.is_some() || result.expected == Some(result.effect);
        let answered =
            answer.runs.iter().filter(|run| run.reply.as_ref().is_none_or(|reply| reply.exit != Exit::Timeout));
        let all = answered.flat_map(|run| run.prediction.dropped.iter().map(move |dropped| (run, dropped)));
        all.map(|(run, dropped)| {
            let severity = if is_meant || dropped.is_harmless { Severity::Warning } else { Severity::Error };
            let finding = Finding::new(Code::ReplyDropped, severity, &result.path, format!("{label}: {}", dropped.why))
                .so(match run.prediction.effect {
                    _ if run.prediction.context == Context::Cut => "the model gets only a part of the text",
                    Effect::Runs if !run.can_hold_a_call_up() => "the reply has no effect",
                    Effect::Runs => "the host does not act on this, and the action goes ahead",
                    Effect::Blocked => "the action is blocked, which may not be what the hook meant",
                    Effect::Asks => "the host asks the user, which may not be what the hook meant",
                    _ => "the host does not do all that the hook asks for",
                })
                .help(&dropped.fix);
            run.handler.pointing(Finding {
                claim: Some(dropped.claim.clone()),
                pointer: dropped.pointer.clone(),
                ..finding
            })
        })
        .chain(answer.runs[answer.lead_up..].iter().filter_map(|run| lost_reason(label, run)))
        .chain(answer.runs.iter().filter_map(|run| misspelling(self.contract, label, run)))
        .collect()
    }

    fn of_a_wrong_prediction(&self, predicted: Effect) -> Finding {
        let Self { label, result, .. } = self;
        let message = format!(
            "{label}: hostcontract predicted `{predicted}`, but the effect on the real host was `{}`",
            result.effect
        );
        Finding::new(Code::WrongPrediction, Severity::Warning, &result.path, message)
            .so("the real host's result is the one that counts; with --offline, this case would get the wrong result")
            .help("unless the hook replies differently each time, this is a bug in hostcontract; please report it")
    }

    pub(crate) fn of_another_surface(&self, Elsewhere { condition, effect, why, .. }: &Elsewhere) -> Finding {
        let Self { label, result, .. } = self;
        let message = format!(
            "{label}: the effect is `{}` in a headless session, but `{effect}` with {condition}",
            result.effect
        );
        Finding::new(Code::SurfacesDiffer, Severity::Warning, &result.path, message)
            .so(format!("with {condition}, {why}"))
            .help(format!("have the hook give a reply that works in both interfaces, or test the other one with --with {condition}"))
    }

    /// `None` if the hook has not failed. `further_help` ends the help where the cause is not known.
    pub(crate) fn of_a_failure(&self, run: &HookRun, further_help: &str) -> Option<Finding> {
        let (Self { contract, label, result }, failure, event) = (self, run.failure.as_ref()?, &run.firing.event);
        let severity = if result.known_failure.is_some() { Severity::Warning } else { Severity::Error };
        let hook = run.handler.in_words();
        let has_refused = run.prediction.effect == Effect::Blocked
            && run.reply.as_ref().is_some_and(|reply| {
                let silent = Reply { stdout: String::new(), ..reply.clone() };
                !reply.stdout.is_empty()
                    && predict_for(contract, event, &run.firing.payload, &silent, &run.handler.entry).effect
                        != Effect::Blocked
            });
        let of_a_guard = if has_refused {
            "; a hook that prints its decision should exit with 0"
        } else if run.can_hold_a_call_up() {
            "; to block an action, a guard has to use exit code 2 or print a decision"
        } else {
            ""
        };
        let by_hand = format!(
            "run the hook by hand on the payload that `hostcontract show {} {event} --example` prints{of_a_guard}{further_help}",
            contract.table.name
        );
        let finding = Finding::new(
            Code::HookFailed,
            severity,
            &result.path,
            match run.handler.function_owner() {
                Some(_) => format!("{label}: {hook} fails ({})", failure.what),
                None => format!("{label}: {hook} fails on {event} ({})", failure.what),
            },
        );
        let finding = finding
            .so(match run.prediction.effect {
                Effect::Blocked if run.obstacle.is_some() => {
                    "the hook may have failed rather than decided, so its block does not count"
                }
                Effect::Blocked if has_refused => {
                    "this version still obeys the refusal that the hook printed, but other hosts and versions may not"
                }
                Effect::Blocked => "the action is blocked because the hook failed, and not because it decided so",
                Effect::Runs if run.can_hold_a_call_up() => {
                    "the host treats the hook as failed, and the hook does not stop the action"
                }
                _ => "the host treats the hook as failed",
            })
            .help(failure.help.clone().unwrap_or(by_hand));
        Some(run.handler.pointing(finding))
    }
}
