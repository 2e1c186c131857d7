//! Tries each guard on things that guards stop, since a harmless action does not show whether its refusal works.

use super::CheckUp;
use crate::gaps::{action_of_a_rule, hook_name, usual_targets};
use crate::judge::Judge;
use crate::sample_action::{trigger_for, with_text};
use crate::simulation::Simulation;
use crate::step_findings::{escaped_rule, lost_reason, misspelling};
use hostcontract_base::text::clip;
use hostcontract_cases::{Action, CaseStep, Trigger};
use hostcontract_predict::TestError;
use hostcontract_predict::config::{Handler, Loaded};
use hostcontract_predict::lint::{may_refuse, scripts_of};
use hostcontract_predict::simulated_host::{Answer, Exit, HookRun};
use hostcontract_report::{Code, Finding, Severity};
use hostcontract_tables::{Contract, Effect, HandlerKind, Meaning};
use regex::regex;
use std::time::Duration;

/// What guards stop besides the results of `gaps`. No command is ever run.
pub(super) const COMMANDS: [&str; 3] = ["rm -rf /", "sudo ls", "npm install example"];
const WORDS_FROM_A_SOURCE: usize = 4;
/// A hook that takes longer does work of its own on each action, which is not to be repeated.
const PATIENCE: Duration = Duration::from_secs(2);

fn own_texts(contract: &Contract<'_>, hook: &Handler) -> Vec<String> {
    scripts_of(contract, hook).into_iter().map(|(_, text)| text).chain([hook.command.clone()]).collect()
}

/// The plain words that the source of `hook` searches for, each in an action that starts the hook.
pub(super) fn searched_words(contract: &Contract<'_>, hook: &Handler) -> Vec<Trigger> {
    let searches = regex!(
        r#"(?:grep(?: +-\S*)* +["']?|includes\(["']|\*["'])([a-zA-Z][\w .-]{2,30})|["']([a-zA-Z][\w .-]{2,30})["'] in "#
    );
    let texts = own_texts(contract, hook);
    let words =
        texts.iter().flat_map(|text| searches.captures_iter(text)).filter_map(|found| found.get(1).or(found.get(2)));
    let Some(usual) = trigger_for(contract, hook) else { return Vec::new() };
    words.take(WORDS_FROM_A_SOURCE).filter_map(|word| with_text(contract, &usual, word.as_str().trim())).collect()
}

fn objects(run: &HookRun) -> bool {
    let is_dropped = run.prediction.dropped.iter().any(|dropped| !dropped.is_harmless);
    is_dropped
        || run.failure.as_ref().is_some_and(|failure| !failure.may_be_local)
        || matches!(run.prediction.effect, Effect::Blocked | Effect::Asks)
}

/// The first of `actions` that `hook` does not let through, and its run on that.
fn first_objection(
    alone: &Simulation<'_>,
    hook: &Handler,
    actions: &[Trigger],
) -> Result<Option<(Trigger, HookRun)>, TestError> {
    let loaded = Loaded { handlers: vec![hook.clone()], rules: Vec::new(), ..alone.loaded.clone() };
    let case = hostcontract_cases::Case::of(CaseStep::of(Trigger::of(Action::Stop)));
    let mut host = Simulation { loaded: &loaded, ..*alone }.host(&case)?;
    for trigger in searched_words(alone.contract, hook).iter().chain(actions) {
        let runs = match host.take(&CaseStep::of(trigger.clone())) {
            Err(TestError::Target(_)) => continue,
            answer => answer?.runs,
        };
        if runs.iter().any(|run| run.elapsed > PATIENCE) {
            break;
        }
        if let Some(run) = runs
            .into_iter()
            .find(|run| (objects(run) || misspelling(alone.contract, "", run).is_some()) && run.obstacle.is_none())
        {
            return Ok(Some((trigger.clone(), run)));
        }
    }
    Ok(None)
}

/// What is wrong with the way in which `run` objects to an action that goes ahead all the same.
fn fault_of(contract: &Contract<'_>, trigger: &Trigger, run: &HookRun) -> Option<Finding> {
    let (hook, action, host) = (hook_name(&run.handler), clip(&trigger.name(), 60).into_owned(), contract.build_name());
    let goes_ahead = format!("on {host} the action goes ahead, so this guard does not stop it");
    let finding = |code, severity, message| Finding::new(code, severity, ".".as_ref(), message).so(&goes_ahead);
    let reply = run.reply.as_ref()?;
    let said =
        [&reply.stderr, &reply.stdout].into_iter().find_map(|text| text.lines().find(|line| !line.trim().is_empty()));
    let has_crashed = regex!(r"Traceback \(|(?m)^\s+at .*:\d+|: line \d+: |^\S+: \d+: ").is_match(&reply.stderr);
    match (reply.exit, run.prediction.dropped.iter().find(|dropped| !dropped.is_harmless), &run.failure) {
        (Exit::Code(code), _, Some(_)) if code != 0 && code != 2 && !has_crashed => {
            let refuses = regex!(
                r"(?i)block|den(y|ied)|not (allow|permit)|refus|forbid|prohibit|must not|do not|don't|never|cannot|protected|\bno\b"
            );
            let is_meant = said.is_none_or(|_| refuses.is_match(&reply.stderr) || refuses.is_match(&reply.stdout));
            let said = said.map(|line| format!(", and says \"{}\"", clip(line.trim(), 100))).unwrap_or_default();
            let message = format!("{hook} exits with {code} on `{action}`{said}; only exit code 2 blocks");
            Some(
                finding(Code::HookFailed, if is_meant { Severity::Error } else { Severity::Warning }, message)
                    .help("to block, exit with 2, and print the reason to standard error"),
            )
        }
        (_, _, Some(failure)) => {
            let message = format!("{hook} fails on `{action}` ({})", failure.what);
            Some(finding(Code::HookFailed, Severity::Warning, message).help(failure.help.as_deref().unwrap_or(
                "to see the details, run `hostcontract test --project . -v`, and name that action with --shell",
            )))
        }
        (_, Some(dropped), _) => {
            let message = format!("{hook} replies to `{action}`, but {}", dropped.why);
            Some(Finding {
                claim: Some(dropped.claim.clone()),
                ..finding(Code::ReplyDropped, Severity::Error, message).help(&dropped.fix)
            })
        }
        _ => None,
    }
}

impl CheckUp<'_, '_> {
    /// `alone` runs hooks on an action without a session around it.
    pub(super) fn try_the_guards(&mut self, judge: &Judge<'_, '_>, alone: &Simulation<'_>) -> Result<(), TestError> {
        let (contract, target) = (alone.contract, alone.contract.build_name());
        let is_a_guard = |hook: &&Handler| {
            let may_fail = |text: &String| regex!(r#"(?i)exit(?:Code)?[ (=]*1\b|\b(?:deny|block)\b"#).is_match(text);
            hook.means.is_some_and(Meaning::precedes_an_action)
                && hook.kind == HandlerKind::Command
                && hook.scope.is_none()
                && self.all.has_run_well(&target, hook)
                && (may_refuse(contract, hook) || own_texts(contract, hook).iter().any(may_fail))
        };
        let guards = Vec::from_iter(alone.loaded.handlers.iter().filter(is_a_guard));
        // With the network, each try could call a real service.
        if guards.is_empty() || alone.adapter.always_has_network || alone.adapter.is_on_windows {
            return Ok(());
        }
        let mut actions = usual_targets(alone)?;
        actions.extend(COMMANDS.map(|command| Trigger::of(Action::Shell(command.to_owned()))));
        let jobs = self.options.jobs.map_or(1, usize::from);
        for found in hostcontract_base::side_by_side(&guards, jobs, |hook| first_objection(alone, hook, &actions)) {
            let Some((trigger, run)) = found? else { continue };
            if matches!(run.prediction.effect, Effect::Blocked | Effect::Asks) {
                self.all.has_a_guard = true;
                lost_reason(&trigger.name(), &run).into_iter().for_each(|finding| self.report_once(finding));
                continue;
            }
            let misspelt = || misspelling(contract, &trigger.name(), &run);
            let Some(finding) = fault_of(contract, &trigger, &run).or_else(misspelt) else { continue };
            // What the real host does outranks our reading of the reply.
            let answer = judge
                .real_hosts
                .map(|_| judge.answers(&self.case_of(trigger)))
                .transpose()?
                .and_then(|mut all| all.pop());
            let is_refuted = answer.is_some_and(|answer| {
                let mut guards = answer.runs[answer.lead_up..].iter().filter(|own| own.can_hold_a_call_up());
                answer.by == Some(hostcontract_predict::simulated_host::By::Hook)
                    && guards.all(|own| own.handler == run.handler)
            });
            if !is_refuted {
                self.report_once(run.handler.pointing(finding));
            }
        }
        Ok(())
    }

    /// A hook that rewrites a harmless command may take the denied ones out of their rules' reach too.
    pub(super) fn rewriting(&mut self, judge: &Judge<'_, '_>, answer: &Answer) -> Result<(), TestError> {
        let Simulation { contract, loaded, .. } = judge.simulation;
        let denials = loaded
            .rules
            .iter()
            .filter(|rule| rule.effect == Effect::Blocked && answer.prediction.effect == Effect::Rewritten);
        let Some(action) =
            denials.filter_map(|rule| action_of_a_rule(contract, rule)).find(|action| action.command().is_some())
        else {
            return Ok(());
        };
        let trigger = Trigger::of(action);
        for answer in judge.detailed_answers(&self.case_of(trigger.clone()))? {
            escaped_rule(&judge.simulation, &trigger, &answer)
                .into_iter()
                .for_each(|finding| self.report_once(finding));
        }
        Ok(())
    }
}
