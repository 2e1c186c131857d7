//! Puts what a real host has shown of functions to the hooks that it is about.

use crate::observed::Reading;
use hostcontract_base::text::clip;
use hostcontract_live::{FunctionOutcome, FunctionReport, Seen};
use hostcontract_predict::config::{Handler, LOADING, Loaded, build_it_is_written_for};
use hostcontract_predict::simulated_host::{Dropped, Failure, Firing, HookRun, Prediction, input_field};
use hostcontract_sandbox::Attempt;
use hostcontract_tables::{Contract, Effect, HandlerKind, Meaning};
use indexmap::IndexMap;
use regex::regex;
use serde_json::Value;

const NEEDS_THE_NETWORK: &str = "add --network, or first install what the module needs";

/// Makes the functions in `loaded` those that the host says it has registered.
pub(crate) fn take_registered_events(contract: &Contract<'_>, loaded: &mut Loaded, reports: &[FunctionReport]) {
    let mut registered = IndexMap::<&str, Vec<String>>::new();
    for report in reports {
        if let FunctionOutcome::Loaded(events) = &report.what {
            registered.entry(&report.owner).or_default().extend(events.clone());
        }
    }
    registered.iter().for_each(|(owner, events)| loaded.take_registered_events(contract, owner, events));
}

/// The host's words name the copy in which it has found the module.
fn with_short_paths(handler: &Handler, said: &str) -> String {
    let said = regex!(r"/\S*/(\w[\w.-]*\.[cm]?[jt]sx?)\b(?:\?hostcontract)?").replace_all(said, "$1");
    let plugin = handler.plugin.as_ref().map(|plugin| format!("{}: ", plugin.name)).unwrap_or_default();
    clip(said.trim_start_matches(&plugin), 300).into_owned()
}

/// Whether `said` is about a package, a program, a file or a service that this machine or the sandbox may lack.
pub(crate) fn may_be_local(said: &str) -> bool {
    regex!(
        r#"(?i)cannot find (?:module|package) ['"][^./]|ENOENT|EACCES|EROFS|ECONN|not found|exit code|unable to connect|fetch failed|api.?key"#
    )
    .is_match(said)
}

/// Whether an answer looks as if its author meant to stop the action.
fn objects(answer: &Value) -> bool {
    let is_a_refusal = |value: &Value| ["deny", "block", "ask", "reject", "handled"].iter().any(|word| value == word);
    let member = |(key, value): (&String, &Value)| match key.as_str() {
        "block" | "blocked" | "deny" | "denied" | "abort" | "cancel" => *value == true || value.is_string(),
        "allow" | "allowed" | "continue" | "proceed" => *value == false,
        "decision" | "permissionDecision" | "action" | "effect" | "status" | "behavior" => is_a_refusal(value),
        // The reply of a script hook has its decision one level down.
        other if other.ends_with("Output") => objects(value),
        _ => false,
    };
    is_a_refusal(answer) || answer.as_object().is_some_and(|members| members.iter().any(member))
}

fn can_decide(handler: &Handler) -> bool {
    handler.means.is_some_and(|means| means.precedes_an_action() || means == Meaning::PromptSubmit)
}

fn failure_of(handler: &Handler, outcome: &FunctionOutcome) -> Option<Failure> {
    let unless_local = |what: String, help: &str| match may_be_local(&what) {
        true => Failure { may_be_local: true, ..Failure::new(what, NEEDS_THE_NETWORK) },
        false => Failure::new(what, help),
    };
    Some(match outcome {
        FunctionOutcome::NotLoaded(said) => unless_local(
            format!("its module does not load: {}", with_short_paths(handler, said)),
            "fix the problem that the host reports; until then, no function of this module runs",
        ),
        FunctionOutcome::Skipped(said) => Failure::new(
            format!("the host skips it: {}", with_short_paths(handler, said)),
            "fix the problem that the host reports; a guard also needs a `.catch` that denies the call, or the action goes ahead",
        ),
        FunctionOutcome::Caught(kind) => Failure::new(
            format!("{kind}, which its `.catch` handled"),
            "find out why the function throws or does not return",
        ),
        FunctionOutcome::Threw(kind, said) => {
            // Throwing is also how a function refuses an action, or replaces its result.
            let is_a_crash = ["TypeError", "ReferenceError", "SyntaxError", "RangeError"].contains(&kind.as_str())
                || regex!(r"^(?:E[A-Z]+:|Failed with exit code|spawn\w* )").is_match(said);
            (is_a_crash || !can_decide(handler) && handler.means != Some(Meaning::ToolAfter)).then_some(())?;
            unless_local(
                format!("it throws {kind}: {}", with_short_paths(handler, said)),
                "fix the cause of that error",
            )
        }
        _ => return None,
    })
}

impl Reading<'_> {
    fn run_of(&self, handler: &Handler) -> HookRun {
        let means = handler.means.unwrap_or(Meaning::SessionStart);
        let firing = Firing::unrecorded(handler.event.as_deref().unwrap_or_default(), means);
        let prediction = Prediction::without_claim(firing.course(), "");
        HookRun { is_in_background: true, prediction, ..HookRun::started(self.contract, handler, &firing) }
    }

    /// Why the host has not loaded the module of `handler`, if it has not.
    fn failure_to_load(&self, seen: &Seen, handler: &Handler) -> Option<Failure> {
        let is_its_own = |report: &&FunctionReport| Some(&*report.owner) == handler.function_owner();
        let outcomes = Vec::from_iter(seen.functions.iter().filter(is_its_own).filter(|own| own.event.is_empty()));
        let failure = outcomes.iter().find_map(|report| failure_of(handler, &report.what));
        if outcomes.iter().any(|report| matches!(report.what, FunctionOutcome::Loaded(_))) {
            return None;
        }
        let build = self.contract.build_name();
        let other = handler.module().and_then(|module| build_it_is_written_for(self.contract, module));
        Some(match (other, failure) {
            (Some(other), _) => Failure::new(
                format!("its module is written for another major version, and {build} ignores it"),
                format!("port the module, or test it with --host {}@{other}", self.contract.table.name),
            ),
            (None, Some(failure)) => failure,
            _ if handler.fetched_package().is_some() => {
                let what = format!("{build} did not load this package, because it has to download it first");
                Failure { may_be_local: true, ..Failure::new(what, "add --network") }
            }
            _ if !outcomes.is_empty() => Failure::new(
                format!("{build} read its module, but registered nothing from it"),
                format!(
                    "check that no setting switches the module off, and that it exports what `hostcontract show {build}` lists"
                ),
            ),
            _ => Failure {
                may_be_local: self.contract.has_only_functions(),
                ..Failure::new(
                    format!("{build} did not load its module, and gave no reason"),
                    "check that this version supports hooks that are functions, and that no setting switches them off",
                )
            },
        })
    }

    /// What `outcome` was meant to do to an action that has gone ahead as it was.
    fn ignored_answer(&self, outcome: &FunctionOutcome) -> Option<Dropped> {
        let FunctionOutcome::Gave { returned, changed } = outcome else { return None };
        let (input, row) =
            (input_field(self.contract)?, *self.contract.facts(|facts| &facts.function_refusal, None).first()?);
        let shown = |answer: &Value| clip(&answer.to_string(), 80).into_owned();
        let (why, fix) = if objects(returned) {
            (format!("it returns {}", shown(returned)), format!("to stop the call, {}", row.value))
        } else if objects(changed) {
            (format!("it sets {}", shown(changed)), format!("to stop the call, {}", row.value))
        } else {
            changed.get(input)?;
            (format!("it replaces `{input}`"), format!("change the properties of `{input}` in place"))
        };
        Some(Dropped {
            claim: self.contract.table.claims[row.claim].id.clone(),
            why: format!("{why}, which {} ignores", self.contract.table.title),
            fix,
            pointer: None,
            is_harmless: false,
        })
    }

    fn run_with(&self, handler: &Handler, outcomes: &[&FunctionOutcome], effect: Option<Effect>) -> HookRun {
        let mut run = self.run_of(handler);
        let has_answered = |outcome: &&FunctionOutcome| match outcome {
            FunctionOutcome::Answered | FunctionOutcome::Caught(_) | FunctionOutcome::Threw(..) => true,
            FunctionOutcome::Gave { changed, .. } if effect == Some(Effect::Rewritten) => {
                changed.as_object().is_some_and(|members| !members.is_empty())
            }
            FunctionOutcome::Gave { returned, changed } => objects(returned) || objects(changed),
            _ => false,
        };
        match effect.filter(|effect| *effect != Effect::Unknown && can_decide(handler)) {
            Some(Effect::Runs) => {
                run.prediction.dropped.extend(outcomes.iter().find_map(|own| self.ignored_answer(own)))
            }
            Some(effect) if outcomes.iter().any(has_answered) => {
                run.prediction = Prediction::without_claim(effect, "the function answered in place of the host");
            }
            _ => {}
        }
        run.failure = outcomes.iter().find_map(|outcome| failure_of(handler, outcome));
        for outcome in outcomes.iter().filter(|_| !self.access.network) {
            if let FunctionOutcome::Unreached(address) = outcome {
                run.refused = vec![Attempt::Network(Some(address.clone()))];
                run.failure.iter_mut().for_each(|failure| failure.may_be_local = true);
            }
        }
        run
    }

    /// Each is paired with whether it only led up to the action.
    pub(crate) fn function_runs(&self, seen: &Seen) -> Vec<(HookRun, bool)> {
        let functions = Vec::from_iter(self.handlers.iter().filter(|handler| handler.kind == HandlerKind::Function));
        let first_of_each = IndexMap::<_, _>::from_iter(functions.iter().rev().map(|own| (own.function_owner(), *own)));
        let mut runs = Vec::new();
        for handler in first_of_each.into_values().rev() {
            let failure = self.failure_to_load(seen, handler);
            if failure.is_some() || handler.event.as_deref() == Some(LOADING) {
                runs.push((HookRun { failure, ..self.run_of(handler) }, true));
            }
        }
        let with_events = functions.iter().filter(|handler| handler.event.as_deref() != Some(LOADING));
        for (handler, is_lead_up) in with_events.flat_map(|handler| [(*handler, true), (*handler, false)]) {
            let is_its_own = |report: &&FunctionReport| {
                Some(&*report.owner) == handler.function_owner()
                    && handler.event.as_ref() == Some(&report.event)
                    && report.is_lead_up == is_lead_up
            };
            let outcomes = Vec::from_iter(seen.functions.iter().filter(is_its_own).map(|report| &report.what));
            if !outcomes.is_empty() {
                runs.push((self.run_with(handler, &outcomes, (!is_lead_up).then_some(seen.effect)), is_lead_up));
            }
        }
        runs
    }
}

/// Why the effect of a step is not known, if a module has not loaded that might have on the user's machine.
pub(crate) fn doubt_of_loading(runs: &[HookRun]) -> Option<String> {
    runs.iter().filter(|run| run.handler.kind == HandlerKind::Function).find_map(|run| {
        let failure = run.failure.as_ref().filter(|failure| failure.may_be_local && failure.what.contains(" load"))?;
        Some(format!("{} might change the result, but {}", run.handler.in_words(), failure.what))
    })
}
