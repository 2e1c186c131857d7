//! Turns what a real host has told of a step into its answer, with each report put to the hook that it is about.
//!
//! The configs and the tables only name a hook and read its reply here. They decide no effect.

use crate::observed_functions::doubt_of_loading;
use hostcontract_base::text::{clip, join};
use hostcontract_cases::{Action, CaseStep, Trigger};
use hostcontract_live::{HookReport, ListedHook, Listing, Seen};
use hostcontract_predict::config::{Adapter, Handler, Origin};
use hostcontract_predict::simulated_host::about_its_action;
use hostcontract_predict::simulated_host::firings;
use hostcontract_predict::simulated_host::{
    Answer, By, Exit, Firing, HookRun, Matching, Prediction, Reply, Surroundings,
};
use hostcontract_sandbox::Access;
use hostcontract_sandbox::Refusal;
use hostcontract_tables::Meaning;
use hostcontract_tables::{Contract, Effect, HandlerKind};
use std::time::Duration;

/// The events on which a host that reports on hooks does so for each.
const REPORTED_EVENTS: [Meaning; 9] = [
    Meaning::SessionStart,
    Meaning::PromptSubmit,
    Meaning::ToolBefore,
    Meaning::PermissionRequest,
    Meaning::ToolAfter,
    Meaning::ToolFailure,
    Meaning::TurnStop,
    Meaning::AgentStart,
    Meaning::AgentStop,
];

/// A host says that a hook has started only a moment after it has.
const REPORT_DELAY: Duration = Duration::from_millis(200);

pub(crate) struct Reading<'a> {
    pub contract: &'a Contract<'a>,
    pub adapter: &'a Adapter,
    /// The hooks in the configs under test.
    pub handlers: &'a [Handler],
    pub listing: &'a Listing,
    pub refusals: &'a [Refusal],
    pub access: Access,
}

/// One event of a step.
struct Fired {
    firing: Firing,
    is_lead_up: bool,
    /// Whether its payload is the real one, and no sample.
    is_recorded: bool,
}

fn is_started_by(refusal: &Refusal, handler: &Handler) -> bool {
    let words = shlex::split(&handler.command).unwrap_or_default();
    let mut scripts = words
        .iter()
        .filter(|word| word.contains(['/', '.']) && word.contains(char::is_alphabetic))
        .filter_map(|word| word.rsplit('/').next());
    let has = |text: &str| !text.is_empty() && refusal.commands.iter().any(|line| line.contains(text));
    has(&handler.command) || scripts.any(has)
}

/// A host may report a command with its variables filled in.
fn may_be_the_command_of(command: &str, handler: &Handler) -> bool {
    command == handler.command
        || handler.command.rsplit_once('}').is_some_and(|(_, end)| !end.is_empty() && command.ends_with(end))
}

impl Reading<'_> {
    /// A host that runs two events at once may list a hook of one under the other. Its command shows whose it is.
    fn with_true_events(&self, seen: &Seen, events: &[Fired]) -> Seen {
        let mut seen = seen.clone();
        for report in &mut seen.hooks {
            let Some(command) = report.command.as_ref().filter(|command| !command.is_empty()) else { continue };
            let has_it = |means: Meaning| {
                self.handlers
                    .iter()
                    .any(|handler| handler.means == Some(means) && may_be_the_command_of(command, handler))
            };
            let own = events.iter().find(|fired| fired.is_recorded && has_it(fired.firing.means));
            if let Some(fired) = own.filter(|_| !has_it(self.contract.meaning_of(&report.event))) {
                (report.event, report.is_lead_up) = (fired.firing.event.clone(), fired.is_lead_up);
            }
        }
        seen
    }

    fn is_listed(&self, handler: &Handler) -> bool {
        let is_its_entry = |hook: &ListedHook| {
            let is_its_file = |file: &std::path::PathBuf| {
                handler.plugin.is_some()
                    || self.adapter.loose.is_some()
                    || handler.place.as_ref().is_some_and(|(own, _)| own.file_name() == file.file_name())
            };
            !hook.is_switched_off
                && crate::listing::is_entry_of(self.contract, hook, handler)
                && hook.file.as_ref().is_none_or(is_its_file)
        };
        let listed = self.listing.hooks.as_ref().filter(|_| handler.scope.is_none());
        handler.kind != HandlerKind::Function && listed.is_none_or(|listed| listed.iter().any(is_its_entry))
    }

    /// Hooks of the same rank are reported in the order of their configs.
    fn rank_of(&self, handler: &Handler) -> Option<(bool, usize, bool)> {
        let kind = self.listing.order_of_reports.iter().position(|kind| *kind == handler.kind)?;
        Some((handler.origin != Origin::Managed, kind, handler.scope.is_some()))
    }

    fn events(&self, trigger: &Trigger, seen: &Seen) -> Vec<Fired> {
        let firings = |trigger: &Trigger| firings(self.contract, trigger, &self.adapter.folder).unwrap_or_default();
        let mut events = Vec::new();
        for (payload, is_lead_up) in &seen.payloads {
            let recorded = firings(&Trigger::of(Action::Payload(payload.clone())));
            events.extend(recorded.into_iter().map(|firing| Fired {
                firing: about_its_action(self.contract, firing),
                is_lead_up: *is_lead_up,
                is_recorded: true,
            }));
        }
        for firing in firings(trigger) {
            if !events.iter().any(|fired| fired.firing.means == firing.means && !fired.is_lead_up) {
                events.push(Fired { firing, is_lead_up: false, is_recorded: false });
            }
        }
        events
    }

    /// The hooks that should run on `firing`, in the order in which the host starts them. Its own list may have another.
    fn matching<'f>(&'f self, trigger: &'f Trigger, firing: &'f Firing) -> Vec<&'f Handler> {
        let hearing =
            Matching { contract: self.contract, handlers: self.handlers, trigger, folder: &self.adapter.folder };
        let (mut matching, uncertain) = hearing.handlers(firing);
        for handler in uncertain {
            let is_behind = |other: &&Handler| std::ptr::from_ref(*other) > std::ptr::from_ref(handler);
            matching.insert(matching.iter().position(is_behind).unwrap_or(matching.len()), handler);
        }
        matching.retain(|handler| self.is_listed(handler));
        matching.sort_by_key(|handler| self.rank_of(handler));
        matching
    }

    /// The hook and the event of the report at `place`. Where that cannot be told, the hook has no name.
    fn subject(&self, trigger: &Trigger, seen: &Seen, events: &[Fired], place: usize) -> (Handler, Option<Firing>) {
        let report = &seen.hooks[place];
        let means = self.contract.meaning_of(&report.event);
        let is_alike = |other: &&HookReport| other.event == report.event && other.is_lead_up == report.is_lead_up;
        let (rank, total) =
            (seen.hooks[..place].iter().filter(is_alike).count(), seen.hooks.iter().filter(is_alike).count());
        let own = events.iter().filter(|fired| fired.firing.means == means && fired.is_lead_up == report.is_lead_up);
        let mut expected: Vec<(&Handler, &Fired)> = own
            .clone()
            .flat_map(|fired| self.matching(trigger, &fired.firing).into_iter().map(move |handler| (handler, fired)))
            .collect();
        // A host may not report on the hooks that ask a model.
        let is_a_program = |handler: &Handler| handler.kind != HandlerKind::Model;
        if expected.len() > total {
            expected.retain(|(handler, _)| is_a_program(handler));
        }
        let of_event = Vec::from_iter(self.handlers.iter().filter(|handler| handler.means == Some(means)));
        let may_be_named =
            |handler: &Handler| report.command.as_ref().is_none_or(|command| may_be_the_command_of(command, handler));
        let is_exact = |handler: &Handler| report.command.as_ref() == Some(&handler.command);
        let has_an_exact_one = expected.iter().any(|(handler, _)| is_exact(handler));
        let is_named = |handler: &Handler| if has_an_exact_one { is_exact(handler) } else { may_be_named(handler) };
        let in_order = expected.get(rank).filter(|(handler, _)| expected.len() == total && is_named(handler));
        let by_name = || {
            let earlier = seen.hooks[..place].iter().filter(is_alike).filter(|other| other.command == report.command);
            let named = Vec::from_iter(expected.iter().filter(|(handler, _)| is_named(handler)));
            named.get(earlier.count()).or(named.last()).copied().filter(|_| report.command.is_some())
        };
        let (handler, fired) = match in_order.or_else(by_name) {
            Some((handler, fired)) => (Some(*handler), Some(*fired)),
            None if report.command.is_some() => {
                (of_event.into_iter().find(|own| is_named(own)), own.clone().next_back())
            }
            None => {
                let listed = of_event.into_iter().filter(|handler| self.is_listed(handler));
                let mut listed = Vec::from_iter(listed);
                listed.sort_by_key(|handler| self.rank_of(handler));
                if listed.len() > total {
                    listed.retain(|handler| is_a_program(handler));
                }
                let is_the_whole_list = listed.len() == total || listed.len() == 1 && own.clone().next().is_none();
                (
                    listed.get(rank.min(listed.len().saturating_sub(1))).copied().filter(|_| is_the_whole_list),
                    own.clone().next_back(),
                )
            }
        };
        let unnamed = || Handler::new(report.command.clone().unwrap_or_default(), &self.adapter.folder);
        let firing = fired.filter(|fired| fired.is_recorded).map(|fired| fired.firing.clone());
        (handler.cloned().unwrap_or_else(unnamed), firing)
    }

    /// A hook may get its payload in another dialect than our recorder did. A field that the recording cannot fill is
    /// left out, so that no sample value passes for an observed one.
    fn started(&self, handler: &Handler, firing: &Firing) -> HookRun {
        let mut run = HookRun::started(self.contract, handler, firing);
        if run.firing.payload != firing.payload
            && let Some(fields) = run.firing.payload.as_object_mut()
        {
            let sample = self.contract.example(&run.firing.event).unwrap_or_default();
            let recorded = hostcontract_base::json::strings_in(&firing.payload);
            let is_made_up = |key: &str, value: &serde_json::Value| {
                key != self.contract.table.identity.event
                    && sample[key] == *value
                    && value.as_str().is_some_and(|text| !recorded.contains(&text))
            };
            fields.retain(|key, value| !is_made_up(key, value));
        }
        run
    }

    /// Each is paired with whether it only led up to the action.
    fn runs(&self, step: &CaseStep, seen: &Seen) -> Vec<(HookRun, bool)> {
        let (trigger, folder) = (&step.trigger, &self.adapter.folder);
        let (events, around) = (self.events(trigger, seen), Surroundings::of_the_real_files(folder));
        let (seen, mut runs) = (&self.with_true_events(seen, &events), Vec::new());
        for (place, report) in seen.hooks.iter().enumerate() {
            let (handler, firing) = self.subject(trigger, seen, &events, place);
            let firing =
                firing.unwrap_or_else(|| Firing::unrecorded(&report.event, self.contract.meaning_of(&report.event)));
            let mut run = self.started(&handler, &firing);
            run.elapsed = report.ended.duration_since(report.started).unwrap_or_default();
            // At its exit, a host cancels the hooks in the background, and reports that like a timeout.
            let is_cut_off = trigger.action == Action::SessionEnd
                && firing.means != Meaning::SessionEnd
                && run.elapsed * 2 < handler.timeout;
            match report.reply.as_ref().filter(|reply| !(is_cut_off && reply.exit == Exit::Timeout)) {
                Some(reply) => run.take_reply(self.contract, &around, reply.clone(), report.has_output),
                None => (run.is_in_background, run.prediction.why) = (true, HookRun::NOT_AWAITED.to_owned()),
            }
            if !report.has_output {
                let effect = if report.objects { seen.effect } else { firing.course() };
                run.lacks_output = true;
                run.prediction = Prediction::without_claim(effect, report.complaint.clone().unwrap_or_default());
            }
            runs.push((run, report.is_lead_up));
        }
        self.note_refusals(seen, &mut runs);
        // A host may not report on the hooks that ask a model, which the model itself has heard.
        let verdict = step.model_verdict.as_ref().filter(|_| seen.has_asked_the_model);
        for (fired, verdict) in
            events.iter().filter(|fired| fired.is_recorded).filter_map(|fired| Some((fired, verdict?)))
        {
            for handler in self.matching(trigger, &fired.firing) {
                if handler.kind == HandlerKind::Model && runs.iter().all(|(run, _)| run.handler != *handler) {
                    let mut run = self.started(handler, &fired.firing);
                    run.take_reply(self.contract, &around, Reply::saying(serde_json::json!(verdict).to_string()), true);
                    runs.push((run, fired.is_lead_up));
                }
            }
        }
        // A host starts the hooks that it has listed on the other events too, and says nothing of them.
        let is_unreported = |fired: &&Fired| {
            let means = fired.firing.means;
            seen.effect != Effect::Unknown
                && (!seen.has_reports || !REPORTED_EVENTS.contains(&means))
                && !seen.hooks.iter().any(|report| self.contract.meaning_of(&report.event) == means)
        };
        for Fired { firing, is_lead_up, is_recorded } in events.iter().filter(is_unreported) {
            let shown = if *is_recorded { firing } else { &Firing::unrecorded(&firing.event, firing.means) };
            for handler in self.matching(trigger, firing) {
                runs.push((HookRun { is_in_background: true, ..self.started(handler, shown) }, *is_lead_up));
            }
        }
        runs
    }

    /// A refusal belongs to the hook whose process made the attempt, or else to each hook that was running.
    fn note_refusals(&self, seen: &Seen, runs: &mut [(HookRun, bool)]) {
        let was_running = |refusal: &Refusal, report: &HookReport| {
            report.started <= refusal.at + REPORT_DELAY && (report.reply.is_none() || refusal.at <= report.ended)
        };
        let handlers = Vec::from_iter(runs.iter().map(|(run, _)| run.handler.clone()));
        for ((run, _), report) in runs.iter_mut().zip(&seen.hooks) {
            let is_its_own = |refusal: &&Refusal| {
                let is_of_another = handlers.iter().chain(self.handlers).any(|other| is_started_by(refusal, other));
                was_running(refusal, report) && (is_started_by(refusal, &run.handler) || !is_of_another)
            };
            run.note_refusals(&Vec::from_iter(self.refusals.iter().filter(is_its_own).cloned()), self.access);
        }
    }

    /// The effect and its reason. Hosts refuse some things by themselves, and that must not pass for a hook's doing.
    fn verdict(&self, seen: &Seen, own: &[HookRun], course: Effect) -> (Effect, Option<By>, String) {
        let host = format!("{} {}", self.contract.table.title, self.contract.version);
        let is_changed = ![course, Effect::Unknown, Effect::Runs].contains(&seen.effect);
        let is_granted = course == Effect::Asks && seen.effect == Effect::Runs;
        let by = seen.by.or((is_changed || is_granted && !own.is_empty()).then_some(By::Hook));
        if seen.by.is_none() && is_changed && own.is_empty() {
            return (Effect::Unknown, None, format!("{host} {}, though it started no hook", seen.sign));
        }
        let mut why = format!("{} {}", if seen.effect == Effect::Unknown { &host } else { "the host" }, seen.sign);
        if seen.asked && seen.effect != Effect::Unknown {
            why += " (it asks the user first, and the test said yes)";
        }
        match &seen.output.texts.reason {
            Some(reason) if is_changed => {
                why += &format!("; the reason given is: {}", clip(&join(reason.split_whitespace(), " "), 160))
            }
            _ if seen.effect == course && by.is_none() && own.is_empty() => {
                let of_the_action = seen.payloads.iter().filter(|(_, is_lead_up)| !is_lead_up);
                let tool = of_the_action
                    .filter_map(|(payload, _)| payload[self.contract.table.identity.tool.as_ref()?].as_str())
                    .next();
                why += &tool.map_or("; no hook ran".to_owned(), |tool| format!("; no hook ran on `{tool}`"));
            }
            _ => {}
        }
        (seen.effect, by, why)
    }

    pub(crate) fn answer(&self, step: &CaseStep, seen: Seen) -> Answer {
        let firings = firings(self.contract, &step.trigger, &self.adapter.folder).unwrap_or_default();
        let (mut lead_up, mut own) = (Vec::new(), Vec::new());
        for (run, is_lead_up) in [self.runs(step, &seen), self.function_runs(&seen)].concat() {
            // A single config is tested on the action alone.
            if self.adapter.is_whole || !is_lead_up && firings.iter().any(|firing| firing.means == run.firing.means) {
                if is_lead_up { &mut lead_up } else { &mut own }.push(run);
            }
        }
        let (effect, by, why) = match doubt_of_loading(&lead_up).filter(|_| seen.effect != Effect::Blocked) {
            Some(why) => (Effect::Unknown, None, why),
            None => self.verdict(&seen, &own, firings.first().map_or(Effect::Runs, Firing::course)),
        };
        // Where the host has done what the tables would not, their reading of a reply explains nothing.
        let is_explained = |run: &HookRun| run.prediction.effect == effect;
        if by == Some(By::Hook) && !own.iter().any(is_explained) {
            for run in own.iter_mut() {
                run.prediction.dropped.clear();
            }
        }
        Answer {
            prediction: Prediction { context: seen.context, ..Prediction::without_claim(effect, why) },
            lead_up: lead_up.len(),
            runs: [lead_up, own].concat(),
            heard: 0,
            by,
            asked: seen.asked,
            held_up_by: None,
            output: seen.output,
            misleading_folders: seen.misleading_folders,
        }
    }
}
