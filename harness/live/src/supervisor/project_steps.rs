//! Takes the steps of a case in a user's project, and gathers what the real host made of each.

use super::conversation::Report;
use super::session_control::{Director, Early};
use crate::drivers::Said;
use crate::observation::{FunctionReport, HookReport, Seen, Shown};
use crate::protocol::{ProjectStep, Purpose};
use hostcontract_cases::{Action, ResultCheck, StepOutput, Texts};
use hostcontract_predict::simulated_host::Context;
use hostcontract_tables::Effect;
use hostcontract_tables::Meaning;

use std::fs;
use std::time::Duration;

/// How long a step that asserts on files waits for hooks in the background.
const BACKGROUND_PATIENCE: Duration = Duration::from_secs(2);
/// A text of which less than this arrives may be there by chance.
const SHORTEST_PART: usize = 200;

/// As much of the start and the end of `text` as `request` has more often than `earlier`.
fn delivered(text: &str, earlier: &str, request: &str) -> Option<String> {
    let text = text.trim();
    let is_new = |part: &str| request.matches(part).count() > earlier.matches(part).count();
    // A host that quotes a reason in a sentence of its own may drop the full stop.
    let words = text.trim_end_matches('.');
    if !words.is_empty() && is_new(words) {
        return Some(text.to_owned());
    }
    let ends: Vec<usize> = text.char_indices().map(|(end, _)| end).skip(SHORTEST_PART).collect();
    let (head, rest) = text.split_at(*ends[..ends.partition_point(|end| is_new(&text[..*end]))].last()?);
    // Some hosts cut out the middle.
    let starts: Vec<usize> = rest.char_indices().map(|(start, _)| start).rev().skip(SHORTEST_PART).collect();
    let tail = starts[..starts.partition_point(|start| is_new(&rest[*start..]))].last();
    Some(tail.map_or(head.to_owned(), |start| format!("{head}\n…\n{}", &rest[*start..])))
}

impl Director<'_> {
    /// The texts that the host reports of the action's own hooks, as far as the model's next request has them.
    fn texts(&self, action: &Action, effect: Effect) -> (Texts, Context) {
        let only = match action {
            Action::SessionStart => self.plan.event_name(Meaning::SessionStart),
            Action::Prompt(_) => self.plan.event_name(Meaning::PromptSubmit),
            _ => None,
        };
        let reports = self.own_reports().filter(|report| only.is_none_or(|event| report.event == event));
        let all = |part: fn(&Said) -> &Vec<String>| {
            reports.clone().flat_map(|report| &report.told).flat_map(move |told| part(&told.said))
        };
        let request = self.request_text();
        let told = |text: &String| delivered(text, &self.state.mark.request, request.as_deref()?);
        let (mut reasons, mut contexts): (Vec<String>, Vec<String>) = (
            all(|said| &said.reasons).filter_map(told).collect(),
            all(|said| &said.contexts).filter_map(told).collect(),
        );
        match effect {
            Effect::Runs => contexts.append(&mut reasons),
            // Such a reason is for the user.
            _ if request.is_none() || effect == Effect::Asks || *action == Action::Compaction => {
                let told = reports.clone().flat_map(|report| &report.told);
                let counted = told.filter(|told| effect != Effect::Blocked || !told.said.asks);
                reasons = counted.flat_map(|told| told.said.reasons.clone()).collect()
            }
            _ if *action == Action::Stop => reasons.append(&mut contexts),
            _ => {}
        }
        // A host does not report on a hook that asks the model. If it ends the turn, the reason is for the user.
        let verdict =
            self.conversation.model_verdict.as_ref().filter(|own| !own.ok && self.conversation.has_asked_the_model);
        if let Some(verdict) = verdict.filter(|_| effect == Effect::Blocked) {
            reasons.extend(if request.is_some() { told(&verdict.reason) } else { Some(verdict.reason.clone()) });
        }
        if reasons.is_empty() && effect == Effect::Blocked {
            reasons.extend(self.state.quoted.clone());
        }
        let is_whole =
            |part: &String| all(|said| &said.contexts).chain(all(|said| &said.reasons)).any(|text| text.trim() == part);
        let context = match effect {
            Effect::Runs if !contexts.iter().all(is_whole) => Context::Cut,
            Effect::Runs if contexts.iter().any(|text| !text.is_empty()) => Context::Whole,
            _ => Context::None,
        };
        let input = self.state.input.as_ref().filter(|_| action.is_a_call());
        let output = self.state.result.as_ref().filter(|_| action.earlier_call().is_some());
        let texts = Texts {
            reason: Texts::joined(reasons),
            context: Texts::joined(contexts),
            input: input.map(|input| {
                input[&self.project.command_key].as_str().map_or_else(|| input.to_string(), str::to_owned)
            }),
            output: Texts::joined(output.map(|result| self.model_api.bare_output(result))),
            message: Texts::joined(all(|said| &said.messages)),
            exports: Texts::joined([self.driver.exports(self.context)]),
        };
        (texts, context)
    }

    /// The reports that belong to the step. Those on a prompt that a start had to send are kept for the next.
    fn take_reports(&mut self, action: &Action) -> Vec<HookReport> {
        let prompt = self.plan.event_name(Meaning::PromptSubmit).filter(|_| *action == Action::SessionStart);
        let mark = self.state.mark.reports;
        let is_for_later = |report: &Report| report.place >= mark && Some(&*report.event) == prompt;
        let (later, own): (Vec<_>, Vec<_>) = self.conversation.take_reports().into_iter().partition(is_for_later);
        self.conversation.hooks = later;
        let report = |Report { event, place, told, started, ended }| HookReport {
            command: told.as_ref().and_then(|told| told.command.clone()),
            has_output: told.as_ref().is_none_or(|told| told.has_output),
            objects: told.as_ref().is_some_and(|told| told.objects),
            complaint: told.as_ref().and_then(|told| told.complaint.clone()),
            reply: told.map(|told| told.reply),
            // Some hosts start a session only with its first prompt.
            is_lead_up: place < mark
                || self.plan.event_name(Meaning::SessionStart) == Some(&event) && *action != Action::SessionStart,
            event,
            started,
            ended,
        };
        own.into_iter().map(report).collect()
    }

    fn take_function_reports(&mut self, action: &Action) -> Vec<FunctionReport> {
        let all = self.driver.function_reports(&self.plan.scratch);
        // What runs on a prompt that a start has sent for the next step belongs to both.
        let next = if self.state.is_prompt_sent { self.state.functions_before_the_prompt } else { all.len() };
        let first = std::mem::replace(&mut self.state.earlier_functions, next);
        let own = all.into_iter().enumerate().filter(|(place, report)| *place >= first || report.event.is_empty());
        let is_lead_up = |place| place < self.state.mark.functions && *action != Action::SessionStart;
        own.map(|(place, report)| FunctionReport { is_lead_up: is_lead_up(place), ..report }).collect()
    }

    /// The same of the recorder's payloads, each with whether it only led up to the action.
    fn take_payloads(&mut self, action: &Action) -> Vec<(serde_json::Value, bool)> {
        let mut payloads = self.plan.payloads();
        let is_the_prompt = |payload: &serde_json::Value| self.plan.meaning_of(payload) == Some(Meaning::PromptSubmit);
        if *action == Action::SessionStart && payloads.last().is_some_and(is_the_prompt) {
            payloads.pop();
        }
        let first = std::mem::replace(&mut self.state.earlier_records, payloads.len());
        let is_lead_up = |place: usize, payload: &serde_json::Value| {
            place < self.state.mark.records
                || self.plan.meaning_of(payload) == Some(Meaning::SessionStart) && *action != Action::SessionStart
        };
        let all = payloads.into_iter().enumerate().skip(first);
        all.map(|(place, payload)| (is_lead_up(place, &payload), payload)).map(|(is, payload)| (payload, is)).collect()
    }

    async fn succeeds(&self, script: &str) -> std::io::Result<bool> {
        let mut command = crate::drivers::isolated_command(self.plan, "/bin/sh".into());
        command.args(["-c", script]).current_dir(&self.project.folder);
        Ok(self.context.start(command)?.wait().await?.success())
    }

    async fn observe(&mut self, step: &ProjectStep, next: Option<&ProjectStep>) -> Result<Seen, Early> {
        let (action, conversation) = (&step.trigger.action, &mut self.conversation);
        (conversation.model_verdict, conversation.seeks_permission, conversation.has_asked_the_model) =
            (step.model_verdict.clone(), matches!(action, Action::Permission(_)), false);
        let state = &mut self.state;
        (state.input, state.result, state.by, state.quoted, state.may_have_failed) = Default::default();
        let taken = self.take(&step.trigger, next.map(|next| &next.trigger)).await;
        let lacks_a_verdict = self.conversation.has_asked_the_model && step.model_verdict.is_none();
        let (mut effect, sign) = match taken {
            // The model has answered with yes, so what is blocked now is blocked with any answer.
            Ok((effect, _)) if lacks_a_verdict && effect != Effect::Blocked => (
                Effect::Unknown,
                "asked the model for a hook's decision; give the model's answer with `model_says`, in the case or under [defaults]",
            ),
            Ok(sign) => sign,
            Err(Early::NotReached(sign)) => (Effect::Unknown, sign),
            Err(other) => return Err(other),
        };
        let mut sign = sign.to_owned();
        if let Some(why) = self.doubt(action, effect) {
            (effect, sign, self.state.may_have_failed) = (Effect::Unknown, why, false);
        } else if let Some(result) =
            self.state.result.as_ref().filter(|_| effect == Effect::Unknown && !lacks_a_verdict)
        {
            sign += &format!("; it said: {}", hostcontract_base::text::clip(&result.text, 300));
        }
        let delay = self.conversation.take_delay();
        self.conversation.settle(if step.files.is_empty() { Duration::ZERO } else { BACKGROUND_PATIENCE }).await;
        let files = step.files.iter().filter_map(|(name, path)| Some((name.clone(), StepOutput::content_of(path)?)));
        // No host reports what the hooks before a compaction have said.
        let shown = self.conversation.shown(self.project.purpose == Purpose::Replies || *action == Action::Compaction);
        let (texts, context) = self.texts(action, effect);
        let has_result = match &step.result_check {
            Some(ResultCheck::ModelGets(text)) => {
                Some(self.request_text().is_some_and(|request| request.contains(text)))
            }
            Some(ResultCheck::Script(script)) => Some(self.succeeds(script).await?),
            None => None,
        };
        Ok(Seen {
            effect,
            sign,
            by: self.state.by,
            asked: self.conversation.has_asked,
            has_asked_the_model: self.conversation.has_asked_the_model,
            context,
            output: StepOutput { texts, files: files.collect(), delay, has_result, searched: Vec::new() },
            hooks: self.take_reports(action),
            functions: self.take_function_reports(action),
            has_reports: !self.plan.is_in_a_terminal(),
            payloads: self.take_payloads(action),
            may_have_failed: self.state.may_have_failed,
            hides_its_file: false,
            misleading_folders: Vec::new(),
            shown: shown.map(|screen| Shown {
                screen,
                earlier_request: self.state.mark.request.clone(),
                system_prompt: self.new_system_prompt().unwrap_or_default(),
                request: self.request_text().unwrap_or_default(),
            }),
        })
    }

    pub(super) async fn observe_all(&mut self, steps: &[ProjectStep]) -> Result<Vec<Seen>, Early> {
        let (project, mut all) = (self.project, Vec::new());
        self.stub_gives(Action::OUTPUT, 0)?;
        if project.is_a_proof() {
            self.be_in_a_turn().await?;
            return self.prove_the_stub().await.map(|()| all);
        }
        for (index, step) in steps.iter().enumerate() {
            fs::write(self.plan.scratch.step_number(), format!("{index}\n"))?;
            // A start would send the next step's prompt, whose hook in a batch answers only in that step.
            let next = steps.get(index + 1).filter(|_| project.purpose != Purpose::Replies);
            all.push(self.observe(step, next).await?);
        }
        Ok(all)
    }
}
