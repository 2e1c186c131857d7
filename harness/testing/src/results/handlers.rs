//! Which handlers a host would load, and how often each was started.

use super::Results;
use hostcontract_predict::config::{Handler, LOADING, Origin, WhyNot};
use hostcontract_predict::simulated_host::HookRun;
use hostcontract_report::{Code, Finding};
use hostcontract_tables::Contract;
use serde::Serialize;
use std::path::PathBuf;

/// One handler on one target.
#[derive(Debug, Clone, PartialEq, Eq, Serialize)]
pub struct HandlerResult {
    /// As `HOST@VERSION`.
    pub target: String,
    /// The file of its entry.
    #[serde(serialize_with = "hostcontract_report::lossy_path")]
    pub path: PathBuf,
    /// The line of its entry.
    pub line: u64,
    /// Its event, as the target calls it.
    pub event: String,
    /// The matcher of its group.
    pub matcher: Option<String>,
    /// Its command, or what else it calls.
    pub command: String,
    /// How often it was started.
    pub ran: usize,
    /// Whether it was the real host that started it, each time.
    pub observed: bool,
    /// How often it then failed.
    pub failed: usize,
    /// Whose it is: `project`, `user`, `managed`, or `plugin` and the plugin's name.
    pub source: String,
    /// Why it does not run in a real session, or not as it is meant to.
    pub why_not: Option<WhyNot>,
    /// Whether the host would skip it, even if it ran here.
    #[serde(skip)]
    pub(super) is_skipped: bool,
    #[serde(skip)]
    pointer: String,
}

impl HandlerResult {
    fn is(&self, target: &str, handler: &Handler) -> bool {
        self.target == target
            && self.pointer == handler.pointer
            && handler.place.as_ref().is_some_and(|(path, _)| *path == self.path)
    }
}

impl Results {
    pub(crate) fn list_handlers(&mut self, contract: &Contract<'_>, handlers: &[Handler], why_not: Option<WhyNot>) {
        let target = contract.build_name();
        for handler in handlers {
            let Some((path, line)) =
                handler.place.clone().filter(|_| !self.handlers.iter().any(|listed| listed.is(&target, handler)))
            else {
                continue;
            };
            let event =
                handler.means.and_then(|means| contract.event_that_means(means)).map(|event| event.name.clone());
            let command = match handler.module() {
                Some(_) if handler.event.as_deref() == Some(LOADING) => "(the whole module)".to_owned(),
                Some(_) => match handler.entry["count"].as_u64() {
                    Some(count @ 2..) => format!("{count} functions"),
                    _ => "a function".to_owned(),
                },
                None if handler.command.is_empty() => handler.label(),
                None => handler.command.clone(),
            };
            self.handlers.push(HandlerResult {
                target: target.clone(),
                path,
                line,
                event: handler
                    .event
                    .clone()
                    .filter(|_| handler.borrowed_tools.is_empty())
                    .or(event)
                    .unwrap_or_default(),
                matcher: handler.matcher.clone(),
                command,
                ran: 0,
                observed: false,
                failed: 0,
                source: match (&handler.plugin, handler.origin) {
                    (Some(plugin), _) => format!("plugin {}", plugin.name),
                    (_, Origin::Project) => "project".to_owned(),
                    (_, Origin::User) => "user".to_owned(),
                    (_, Origin::Managed) => "managed".to_owned(),
                },
                why_not,
                is_skipped: why_not.is_some(),
                pointer: handler.pointer.clone(),
            });
        }
    }

    pub(crate) fn count_starts(&mut self, target: &str, runs: &[HookRun], are_observed: bool) {
        // In a check-up, the answer to a hook that asks the model is made up, and tests nothing.
        let is_a_check_up = self.is_a_check_up;
        for run in runs
            .iter()
            .filter(|run| run.was_started() || run.reply.is_some() && (run.failure.is_some() || !is_a_check_up))
        {
            if let Some(listed) = self.handlers.iter_mut().find(|listed| listed.is(target, &run.handler)) {
                listed.observed = are_observed && (listed.observed || listed.ran == 0);
                (listed.ran, listed.failed) = (listed.ran + 1, listed.failed + usize::from(run.failure.is_some()));
            }
        }
    }

    /// Counts the starts of `twin` for `handler` too.
    pub(crate) fn share_starts(&mut self, target: &str, twin: &Handler, handler: &Handler) {
        let counts = self
            .handlers
            .iter()
            .find(|listed| listed.is(target, twin))
            .map(|listed| (listed.ran, listed.failed, listed.observed))
            .unwrap_or_default();
        self.handlers
            .iter_mut()
            .filter(|listed| listed.is(target, handler))
            .for_each(|listed| (listed.ran, listed.failed, listed.observed) = counts);
    }

    /// Notes something about a hook that runs all the same.
    pub(crate) fn remark_on(&mut self, target: &str, handler: &Handler, why: WhyNot) {
        self.handlers
            .iter_mut()
            .filter(|listed| listed.is(target, handler))
            .for_each(|listed| listed.why_not = Some(why));
    }

    /// Notes that the host would skip a hook.
    pub(crate) fn hold_back(&mut self, target: &str, handler: &Handler, why: WhyNot) {
        for listed in self.handlers.iter_mut().filter(|listed| listed.is(target, handler)) {
            (listed.why_not, listed.is_skipped) = (Some(why), true);
        }
    }

    pub(crate) fn is_held_back(&self, target: &str, handler: &Handler) -> bool {
        self.handlers.iter().any(|listed| listed.is(target, handler) && listed.is_skipped)
    }

    pub(crate) fn has_run_well(&self, target: &str, handler: &Handler) -> bool {
        self.handlers.iter().any(|listed| listed.is(target, handler) && listed.ran > 0 && listed.failed == 0)
    }

    /// Gives each hook the reason that one of `findings` on its entry names.
    pub(crate) fn mark_by_findings(&mut self, target: &str, findings: &[Finding]) {
        for finding in findings {
            let why = match finding.code {
                Code::CannotStart if finding.message.ends_with("does not exist") => WhyNot::ScriptGone,
                Code::RunsTwice => WhyNot::RegisteredTwice,
                _ => continue,
            };
            let entry = finding.pointer.as_deref().and_then(|pointer| pointer.rsplit_once('/')).map(|(entry, _)| entry);
            let own = self.handlers.iter_mut().filter(|listed| {
                listed.target == target && listed.path == finding.path && Some(&*listed.pointer) == entry
            });
            own.filter(|listed| why != WhyNot::ScriptGone || listed.ran == listed.failed)
                .for_each(|listed| _ = listed.why_not.get_or_insert(why));
        }
    }

    pub(crate) fn starts_of(&self, target: &str, handler: &Handler) -> usize {
        self.handlers.iter().find(|listed| listed.is(target, handler)).map_or(0, |listed| listed.ran)
    }
}
