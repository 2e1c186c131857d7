//! Says why a check-up has not started a hook.

use super::{CheckUp, is_in_group};
use crate::judge::Judge;
use crate::sample_action::trigger_for;
use crate::simulation::Simulation;
use hostcontract_predict::config::{Handler, Loaded};
use hostcontract_report::{Code, Finding, Severity};
use hostcontract_tables::HandlerKind;

/// Whether an error says that the module of this function does not load, or that the function never runs.
fn is_about_its_module(findings: &[Finding], loaded: &Loaded, function: &Handler) -> bool {
    let is_at = |finding: &Finding, own: &Handler| {
        own.place.as_ref().is_some_and(|(file, line)| *file == finding.path && finding.line == Some(*line))
    };
    let first =
        loaded.handlers.iter().find(|own| own.function_owner() == function.function_owner()).unwrap_or(function);
    let is_about_loading = |finding: &Finding| {
        is_at(finding, first) && (finding.message.contains("its module") || finding.code == Code::ConfigMistake)
    };
    findings.iter().any(|own| is_about_loading(own) || own.severity != Severity::Note && is_at(own, function))
}

impl CheckUp<'_, '_> {
    /// `was_tried` says whether the real host has taken the action that should start a hook.
    pub(super) fn explain_the_unstarted(&mut self, judge: &Judge<'_, '_>, was_tried: &dyn Fn(&Handler) -> bool) {
        let (Simulation { contract, loaded, .. }, target) = (judge.simulation, judge.simulation.contract.build_name());
        for handler in &loaded.handlers {
            if self.all.starts_of(&target, handler) > 0 || self.all.is_held_back(&target, handler) {
                continue;
            }
            // Of two equal entries on one event, the host starts one.
            let is_its_twin = |other: &&Handler| {
                other.entry == handler.entry && other.means == handler.means && self.all.starts_of(&target, other) > 0
            };
            let is_explained =
                self.all.findings.iter().any(|other| other.code == Code::DeadMatcher && is_in_group(other, handler));
            match (handler.kind, trigger_for(contract, handler), loaded.handlers.iter().find(is_its_twin)) {
                (_, Some(_), Some(twin)) => self.all.share_starts(&target, twin, handler),
                (HandlerKind::Function, ..) if judge.real_hosts.is_none() => {
                    let (help, what) =
                        ("install the host, or name it with --host", "is a function, which only the real host can run");
                    self.warn(handler, Code::NotTested, what.to_owned(), ("the hook was not run", help));
                }
                (HandlerKind::Function, ..) if is_about_its_module(&self.all.findings, loaded, handler) => {}
                (HandlerKind::Function, ..) => self.tell(
                    handler,
                    (Code::NotTested, Severity::Note),
                    "is loaded, but none of the check-up's actions triggered it".to_owned(),
                    ("the hook was not run", "write a case that triggers it, or test it with the host's own test tools"),
                ),
                (HandlerKind::Model, ..) => self.tell(
                    handler,
                    (Code::NotTested, Severity::Note),
                    "asks a model for its decision".to_owned(),
                    ("the hook was not run", "to test what each answer of the model does, write a case with `model_says`"),
                ),
                (_, Some(trigger), _) if was_tried(handler) => self.warn(
                    handler,
                    Code::NotTested,
                    format!("was not started by {target} on `{}`", trigger.name()),
                    ("the hook was not run, and may never run", "check the file that registers it, its matcher, and the hooks that run before it"),
                ),
                (_, None, _) if !is_explained => self.warn(
                    handler,
                    Code::DeadMatcher,
                    format!("was not triggered by any of the actions that were tried on {target}"),
                    (
                        "the hook was not run, and may never run",
                        "compare the matcher with the tools and values that `hostcontract show HOST` lists, or write a case that triggers the hook",
                    ),
                ),
                _ => {}
            }
        }
    }
}
