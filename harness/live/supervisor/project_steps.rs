//! Takes the steps of a case in a user's project, and gathers what the real host made of each.

use super::conversation::{Conversation, Report};
use super::director::{Director, Early, State};
use crate::adapter::{Action, Seen, Shown, StepOutput, Texts};
use crate::live::drivers::{Driver, RunContext, Said};
use crate::live::mcp::{Attached, stub_endpoint};
use crate::live::protocol::{Plan, ProjectSession, ProjectStep};
use crate::live::standin::serve_directed;
use crate::table::Effect;
use std::sync::Arc;
use std::time::Duration;
use std::{fs, io};

/// How long a step that asserts on files waits for hooks in the background.
const BACKGROUND_PATIENCE: Duration = Duration::from_secs(2);
/// A text of which less than this arrives may be there by chance.
const SHORTEST_PART: usize = 200;

/// As much of the start of `text` as `request` has more often than `earlier`.
fn delivered<'t>(text: &'t str, earlier: &str, request: &str) -> Option<&'t str> {
    let text = text.trim();
    let is_new = |part: &str| request.matches(part).count() > earlier.matches(part).count();
    // A host that quotes a reason in a sentence of its own may drop the full stop.
    let words = text.trim_end_matches('.');
    if !words.is_empty() && is_new(words) {
        return Some(text);
    }
    let ends: Vec<usize> = text.char_indices().map(|(end, _)| end).skip(SHORTEST_PART).collect();
    Some(&text[..*ends[..ends.partition_point(|end| is_new(&text[..*end]))].last()?])
}

impl Director<'_> {
    /// The texts that the host reports of the action's own hooks, as far as the model's next request has them.
    fn texts(&self, action: &Action, effect: Effect) -> Texts {
        let only = match action {
            Action::SessionStart => self.plan.event_name("session.start"),
            Action::Prompt(_) => self.plan.event_name("prompt.submit"),
            _ => None,
        };
        let reports = self
            .conversation
            .hooks
            .iter()
            .skip(self.state.mark.reports)
            .filter(|report| only.is_none_or(|event| report.event == event));
        let all = |part: fn(&Said) -> &Vec<String>| reports.clone().flat_map(move |report| part(&report.said));
        let request = self.request_text();
        let told = |text: &String| delivered(text, &self.state.mark.request, request.as_deref()?).map(str::to_owned);
        let (mut reasons, mut contexts): (Vec<String>, Vec<String>) = (
            all(|said| &said.reasons).filter_map(told).collect(),
            all(|said| &said.contexts).filter_map(told).collect(),
        );
        match effect {
            Effect::Runs => contexts.append(&mut reasons),
            // Such a reason is for the user.
            _ if request.is_none() || effect == Effect::Asks || *action == Action::Compaction => {
                reasons = all(|said| &said.reasons).cloned().collect()
            }
            _ if *action == Action::Stop => reasons.append(&mut contexts),
            _ => {}
        }
        let input = self.state.input.as_ref().filter(|_| action.is_a_call());
        let output = self.state.result.as_ref().filter(|_| action.earlier_call().is_some());
        Texts {
            reason: Texts::joined(reasons),
            context: Texts::joined(contexts),
            input: input.map(|input| {
                input[&self.project.command_key].as_str().map_or_else(|| input.to_string(), str::to_owned)
            }),
            output: Texts::joined(output.map(|result| self.model_api.bare_output(result))),
            message: Texts::joined(all(|said| &said.messages)),
        }
    }

    /// The reports that belong to the step. Those on a prompt that a start had to send are kept for the next.
    fn take_reports(&mut self, action: &Action) -> Vec<Report> {
        let prompt = self.plan.event_name("prompt.submit").filter(|_| *action == Action::SessionStart);
        let reports = std::mem::take(&mut self.conversation.hooks).into_iter().enumerate();
        let (later, own): (Vec<_>, Vec<_>) =
            reports.partition(|(place, report)| *place >= self.state.mark.reports && Some(&*report.event) == prompt);
        (self.conversation.hooks, self.state.mark.reports) = (later.into_iter().map(|(_, report)| report).collect(), 0);
        own.into_iter().map(|(_, report)| report).collect()
    }

    async fn observe(&mut self, step: &ProjectStep, next: Option<&ProjectStep>) -> Result<Seen, Early> {
        let (action, conversation) = (&step.trigger.action, &mut self.conversation);
        (conversation.model_verdict, conversation.seeks_permission, conversation.lacks_a_verdict) =
            (step.model_verdict.clone(), matches!(action, Action::Permission(_)), false);
        (self.state.input, self.state.result) = (None, None);
        let (effect, sign) = match self.take(&step.trigger, next.map(|next| &next.trigger)).await {
            Ok(_) if self.conversation.lacks_a_verdict => (
                Effect::Unknown,
                "asked the model for a hook's verdict, which the case has to script with `model_says`",
            ),
            Ok(sign) => sign,
            Err(Early::NotReached(sign)) => (Effect::Unknown, sign),
            Err(other) => return Err(other),
        };
        let delay = self.conversation.take_delay();
        self.conversation.settle(if step.files.is_empty() { Duration::ZERO } else { BACKGROUND_PATIENCE }).await;
        let files = step.files.iter().filter_map(|(name, path)| Some((name.clone(), StepOutput::content_of(path)?)));
        let shown = self.conversation.shown(self.project.is_a_batch);
        Ok(Seen {
            effect,
            sign: sign.to_owned(),
            told: self.state.result.as_ref().map(|result| result.text.clone()).unwrap_or_default(),
            output: StepOutput { texts: self.texts(action, effect), files: files.collect(), delay },
            hooks: self.take_reports(action).into_iter().map(|report| (report.event, report.reply)).collect(),
            refusals: fs::read_to_string(self.plan.scratch.refusals())
                .unwrap_or_default()
                .lines()
                .map(str::to_owned)
                .collect(),
            is_without_hooks_too: false,
            is_outside: false,
            reports_only_failures: self.conversation.reports_only_failures(),
            shown: shown.map(|screen| Shown {
                screen,
                earlier_request: self.state.mark.request.clone(),
                request: self.request_text().unwrap_or_default(),
            }),
        })
    }

    async fn observe_all(&mut self) -> Result<Vec<Seen>, Early> {
        let (project, mut all) = (self.project, Vec::new());
        self.stub_gives(Action::OUTPUT, 0)?;
        if project.is_control && project.triggers().any(ProjectSession::sends_a_command) {
            self.conversation.seeks_permission = project.seeks_permission();
            self.be_in_a_turn().await?;
            self.prove_the_stub().await?;
        }
        for (index, step) in project.steps.iter().enumerate() {
            if project.is_control && step.trigger.action == Action::SessionStart {
                self.end_the_turn().await?;
            }
            fs::write(self.plan.scratch.step_number(), format!("{index}\n"))?;
            // A start would send the next step's prompt, whose hook in a batch answers only in that step.
            let next = project.steps.get(index + 1).filter(|_| !project.is_a_batch);
            all.push(self.observe(step, next).await?);
        }
        Ok(all)
    }
}

pub(super) async fn take(
    driver: &dyn Driver,
    plan: &Arc<Plan>,
    project: &ProjectSession,
) -> io::Result<Result<Vec<Seen>, String>> {
    let model_api = driver.model_api().ok_or(io::ErrorKind::Unsupported)?;
    let (url, requests) = serve_directed(model_api, Arc::clone(plan)).await?;
    fs::create_dir_all(plan.scratch.stub(""))?;
    let stubs = project.added_servers.iter().map(|(name, tools)| Attached {
        name: name.clone(),
        endpoint: stub_endpoint(&plan.scratch, tools),
        parallel: false,
    });
    let context = RunContext::new(plan, Some(&url), stubs.collect());
    let opened = tokio::time::timeout(2 * plan.turn_timeout, driver.open_project(&context, project, None)).await??;
    let conversation = Conversation::new(plan, model_api, opened, requests);
    match (Director { plan, project, driver, context: &context, model_api, conversation, state: State::default() })
        .observe_all()
        .await
    {
        Ok(seen) => Ok(Ok(seen)),
        Err(Early::Unsafe(obstacle)) => Ok(Err(obstacle)),
        Err(Early::NotReached(sign)) => Ok(Err(format!("with hooks switched off, the host {sign}"))),
        Err(Early::Io(cause)) => Err(cause),
    }
}
