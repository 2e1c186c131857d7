//! Takes one step in the simulated host: the events that lead up to its action, the action's own, and those that follow.

use super::blocked_by::By;
use super::failure::failure_of;
use super::hook_run::HookRun;
use super::host_files;
use super::payloads::Firing;
use super::payloads::input_field;
use super::prediction::Prediction;
use super::reply::Reply;
use super::session::{SimulatedHost, StepLog};
use super::texts::texts;
use super::tool_call::goes_ahead;
use crate::error::TestError;
use hostcontract_base::text::shell_word;
use hostcontract_cases::{Action, CaseStep, Details, StepOutput, Trigger};
use hostcontract_tables::Effect;
use hostcontract_tables::Meaning;
use hostcontract_tables::choices::HookFolder;
use hostcontract_tables::choices::OnClear;
use hostcontract_tables::choices::TranscriptTiming;

/// What came of one step.
#[derive(Debug, Clone)]
pub struct Answer {
    pub prediction: Prediction,
    /// Every hook that was started, also before and after the action.
    pub runs: Vec<HookRun>,
    /// How many of those only led up to the action.
    pub lead_up: usize,
    /// The place of the action's first firing that a hook heard.
    pub heard: usize,
    pub by: Option<By>,
    /// Whether a real host put a question of its own to the user.
    pub asked: bool,
    pub output: StepOutput,
    /// What the sandbox refused a hook that then held the action up, if that was no decision.
    pub held_up_by: Option<hostcontract_sandbox::Attempt>,
    /// The folders that the action's path lies in either here or in a real session, but not in both.
    pub misleading_folders: Vec<String>,
}

impl Answer {
    pub fn unknown(why: String) -> Self {
        let (runs, lead_up, heard, by, asked, output, held_up_by, misleading_folders) = Default::default();
        let prediction = Prediction::without_claim(Effect::Unknown, why);
        Self { prediction, runs, lead_up, heard, by, asked, output, held_up_by, misleading_folders }
    }
}

/// Why a session does not get to an action.
enum Halt {
    Error(TestError),
    NotReached(String),
}

impl From<TestError> for Halt {
    fn from(error: TestError) -> Self {
        Self::Error(error)
    }
}

fn not_reached(what: &str, before: &Prediction) -> Halt {
    Halt::NotReached(match before.effect {
        Effect::Unknown => format!("it is not known whether {what} goes ahead: {}", before.why),
        effect => format!(
            "the action was not tested, because an earlier one did not go ahead: {what} got `{effect}` ({})",
            before.why
        ),
    })
}

impl SimulatedHost<'_> {
    pub fn take(&mut self, step: &CaseStep) -> Result<Answer, TestError> {
        let mut trigger = self.place(&step.trigger);
        trigger.details.again |=
            trigger.action == Action::Stop && !trigger.in_subagent && self.progress.was_stop_blocked;
        let mut firings = self.firings(&trigger)?;
        // A real host fires this event only after a call, and is given `ls` for it.
        if let [own] = &mut firings[..]
            && own.means == Meaning::ToolBatch
            && matches!(trigger.action, Action::Event(_))
            && let Some(call) = self.firings(&trigger.with(Action::Shell("ls".to_owned())))?.first()
            && let Some(end) = self.end_of_calls(&trigger, call)?
        {
            for (path, value) in end.real.iter().filter(|(path, _)| !own.real.iter().any(|(given, _)| given == path)) {
                path.put(&mut own.payload, Some(value));
            }
        }
        self.take_with(step, &trigger, &firings)
    }

    /// Takes `step`, whose trigger in this copy is `trigger`, with `firings` as its own events.
    pub fn take_with(&mut self, step: &CaseStep, trigger: &Trigger, firings: &[Firing]) -> Result<Answer, TestError> {
        self.log = StepLog { model_verdict: step.model_verdict.clone(), ..StepLog::default() };
        let were_files_unknown = self.progress.are_files_unknown;
        let is_another_call = self.changes_a_file_by_another_call(&trigger.action);
        let early_check = self.early_check(trigger.action.call());
        let mut prediction = match self.lead_up(trigger) {
            Err(Halt::Error(error)) => return Err(error),
            _ if self.loaded.is_fatal => {
                Prediction::without_claim(Effect::Unknown, "the host does not start with this config")
            }
            Err(Halt::NotReached(why)) => {
                self.log.lead_up = self.log.runs.len();
                Prediction::without_claim(Effect::Unknown, why)
            }
            Ok(()) if self.is_whole && self.workspace.settings(self.contract) != self.settings => {
                Prediction::without_claim(
                    Effect::Unknown,
                    "the project's settings changed during the session, and the host may reload them; test it on the real host",
                )
            }
            Ok(()) if self.is_whole && trigger.action.is_a_call() => {
                let decided = self.call(trigger, firings, true)?;
                self.end_calls(trigger, firings, decided)?
            }
            Ok(()) if trigger.action.earlier_call().is_some() => {
                let decided = self.act(trigger, firings)?;
                self.end_calls(trigger, firings, decided)?
            }
            Ok(()) => self.act(trigger, firings)?,
        };
        if were_files_unknown || self.progress.are_files_unknown && !step.assertions.files.is_empty() {
            prediction = Prediction::without_claim(
                Effect::Unknown,
                "hostcontract cannot simulate what a tool in this case does to the files; test it on the real host, or use `edit`",
            );
        }
        if is_another_call {
            let why = "the file already exists, and hostcontract can predict only an edit that creates a file; test it on the real host";
            prediction = Prediction::without_claim(Effect::Unknown, why);
        }
        if let Some(why) = self.why_unknown(trigger, &prediction, early_check).filter(|_| !self.loaded.is_fatal) {
            prediction = Prediction::without_claim(Effect::Unknown, why);
        }
        for ((place, launcher), output) in std::mem::take(&mut self.background).finish() {
            let (run, reply) = (&mut self.log.runs[place], Reply::of(&output));
            let readable = |path: &std::path::Path| self.workspace.sandbox.readable(path);
            run.failure = failure_of(self.contract, &readable, &run.handler, Some(&launcher), &reply);
            run.reply = Some(reply);
            run.note_refusals(&output.refusals, self.workspace.sandbox.access());
        }
        let StepLog { runs, lead_up, heard, is_by_a_rule, input, delay, .. } = std::mem::take(&mut self.log);
        let content = |path: &String| {
            Some((
                path.clone(),
                StepOutput::content_of(&self.workspace.sandbox.readable(&self.workspace.path_of(path)))?,
            ))
        };
        let files = step.assertions.files.keys().filter_map(content).collect();
        let input = input
            .or_else(|| prediction.replacement.clone())
            .or_else(|| Some(firings.first()?.payload[input_field(self.contract)?].clone()));
        let misleading_folders =
            input.as_ref().map(|input| self.workspace.misleading_folders(&input.to_string())).unwrap_or_default();
        let mut output = StepOutput {
            texts: texts(self.contract, trigger, &prediction, &runs[lead_up..], input),
            files,
            delay,
            ..StepOutput::default()
        };
        output.texts.exports = host_files::exports(self.contract, &self.around);
        output.change_texts(|text| self.workspace.with_real_paths(text));
        let course = firings.first().map_or(Effect::Runs, Firing::course);
        let by = if is_by_a_rule { Some(By::Rule) } else { (prediction.effect != course).then_some(By::Hook) };
        Ok(Answer {
            prediction,
            runs,
            lead_up,
            heard: heard.unwrap_or(0),
            by,
            asked: false,
            output,
            held_up_by: None,
            misleading_folders,
        })
    }

    fn is_the_transcript_late(&self) -> bool {
        self.contract.chooses(|facts| &facts.transcript_timing, TranscriptTiming::AfterPromptHooks)
    }

    /// Fires the events of `trigger`, and notes where that leaves the session.
    fn act(&mut self, trigger: &Trigger, firings: &[Firing]) -> Result<Prediction, TestError> {
        let action = &trigger.action;
        let is_noted_late = matches!(action, Action::Prompt(_)) && self.is_the_transcript_late();
        if matches!(action, Action::Prompt(_) | Action::Stop) && !is_noted_late {
            host_files::note(self.contract, &self.around, trigger)?;
        }
        let prediction = self.fire(trigger, firings)?;
        if is_noted_late {
            host_files::note(self.contract, &self.around, trigger)?;
        }
        let (progress, is_blocked) = (&mut self.progress, prediction.effect == Effect::Blocked);
        match action {
            Action::SessionStart => {
                progress.has_started = true;
                progress.skill.take_if(|_| trigger.ends_a_skill());
            }
            Action::Prompt(_) => (progress.is_in_a_turn, progress.was_stop_blocked) = (!is_blocked, false),
            Action::Stop => (progress.is_in_a_turn, progress.was_stop_blocked) = (is_blocked, is_blocked),
            Action::Compaction => progress.is_compacting = !is_blocked,
            _ => progress.is_in_a_turn &= !is_blocked || action.earlier_call().is_none(),
        }
        Ok(prediction)
    }

    /// An action that only leads up to the step's own. A host that lacks its event has nothing to fire.
    fn pass(&mut self, what: &str, trigger: &Trigger) -> Result<(), Halt> {
        let Ok(firings) = self.firings(trigger) else { return Ok(()) };
        let prediction = match firings.iter().any(|firing| firing.means == Meaning::ToolBefore) {
            true if matches!(trigger.action, Action::Spawn(_)) => self.call(trigger, &firings, false)?,
            true => {
                let decided = self.call(trigger, &firings, true)?;
                self.end_calls(trigger, &firings, decided)?
            }
            false => self.act(trigger, &firings)?,
        };
        if goes_ahead(&prediction) { Ok(()) } else { Err(not_reached(what, &prediction)) }
    }

    fn of_the_root(&self, action: Action, details: Details) -> Trigger {
        Trigger { skill: self.progress.skill.clone(), details, ..Trigger::of(action) }
    }

    fn pass_plain(&mut self, what: &str, action: Action) -> Result<(), Halt> {
        self.pass(what, &self.of_the_root(action, Details::default()))
    }

    fn be_started(&mut self) -> Result<(), Halt> {
        if !std::mem::replace(&mut self.progress.has_started, true) {
            self.pass_plain("the session's start", Action::SessionStart)?;
        }
        if std::mem::take(&mut self.progress.is_compacting) {
            self.pass_plain("the end of the compaction", Action::Event(Meaning::CompactAfter.to_string()))?;
            let details = Details { source: Some(Action::COMPACTED.to_owned()), ..Details::default() };
            self.pass("the start after the compaction", &self.of_the_root(Action::SessionStart, details))?;
        }
        Ok(())
    }

    fn be_in_a_turn(&mut self) -> Result<(), Halt> {
        self.be_started()?;
        if self.progress.is_in_a_turn {
            Ok(())
        } else {
            self.pass_plain("the prompt", Action::Prompt(Action::PROMPT.to_owned()))
        }
    }

    fn end_the_turn(&mut self) -> Result<(), Halt> {
        for _ in 0..Action::STOP_TRIES {
            if !self.progress.is_in_a_turn {
                break;
            }
            let stop =
                self.of_the_root(Action::Stop, Details { again: self.progress.was_stop_blocked, ..Details::default() });
            match self.firings(&stop) {
                Ok(firings) => _ = self.act(&stop, &firings)?,
                Err(_) => return Ok(()),
            }
        }
        if self.progress.is_in_a_turn {
            Err(Halt::NotReached("the action was never reached, because a hook does not let the agent stop".to_owned()))
        } else {
            Ok(())
        }
    }

    fn change_folder(&mut self, folder: &str) -> Result<(), Halt> {
        let inside = self.workspace.path_of(folder);
        if !self.workspace.sandbox.readable(&inside).is_dir() {
            return Err(Halt::NotReached(format!(
                "the agent cannot change to {folder}, which is not a folder in the project"
            )));
        }
        if self.is_whole {
            self.be_in_a_turn()?;
            self.pass_plain("the change of folder", Action::Shell(format!("cd {}", shell_word(&inside))))?;
        }
        if self.contract.chooses(|facts| &facts.folder, HookFolder::FollowsCd) {
            self.around.current_folder = inside;
        }
        Ok(())
    }

    /// Does what a session does before the action of `trigger`.
    fn lead_up(&mut self, trigger: &Trigger) -> Result<(), Halt> {
        let action = &trigger.action;
        let is_prompted = self.is_whole && !matches!(action, Action::SessionStart | Action::Payload(_))
            || matches!(action, Action::Prompt(_));
        let is_too_early =
            *action == Action::SessionStart && trigger.details.source.is_none() && self.is_the_transcript_late();
        if !is_prompted && !is_too_early && !self.progress.is_in_a_turn {
            host_files::note(self.contract, &self.around, &Trigger::of(Action::Prompt(Action::PROMPT.to_owned())))
                .map_err(TestError::from)?;
        }
        trigger.details.folder.iter().try_for_each(|folder| self.change_folder(folder))?;
        if self.is_whole && !matches!(action, Action::Payload(_)) {
            self.lead_the_session_up(trigger)?;
        }
        if matches!(action, Action::Event(_)) {
            host_files::note(self.contract, &self.around, trigger).map_err(TestError::from)?;
        }
        (self.log.lead_up, self.log.delay) = (self.log.runs.len(), Default::default());
        if let Some(call) = action.earlier_call().map(|call| trigger.with(call)) {
            match self.firings(&call).ok().filter(|_| self.is_whole) {
                Some(firings) => {
                    let prediction = self.call(&call, &firings, false)?;
                    if !goes_ahead(&prediction) {
                        return Err(not_reached("the call", &prediction));
                    }
                }
                None => self.apply(&call.action),
            }
        }
        (self.log.heard, self.log.is_by_a_rule, self.log.input) = (None, false, None);
        Ok(())
    }

    fn lead_the_session_up(&mut self, trigger: &Trigger) -> Result<(), Halt> {
        let is_before_a_start = self
            .firings(trigger)?
            .iter()
            .any(|firing| matches!(firing.means, Meaning::SessionStart | Meaning::SessionSetup));
        if let Some(skill) = trigger.skill.clone().filter(|skill| self.progress.skill.as_ref() != Some(skill)) {
            self.be_in_a_turn()?;
            self.pass_plain("the use of the skill", Action::UseSkill(skill))?;
            self.progress.skill = trigger.skill.clone();
        }
        match (&trigger.action, trigger.details.source.as_deref()) {
            (_, None) if is_before_a_start => return Ok(()),
            (_, Some(Action::COMPACTED)) => {
                if !self.progress.is_compacting {
                    self.be_in_a_turn()?;
                    self.pass_plain("the compaction", Action::Compaction)?;
                }
                self.progress.is_compacting = false;
                return self.pass_plain("the end of the compaction", Action::Event(Meaning::CompactAfter.to_string()));
            }
            (Action::SessionEnd, source) | (_, source @ Some(_)) => {
                if !self.progress.has_started || self.progress.is_compacting {
                    self.be_in_a_turn()?;
                }
                self.end_the_turn()?;
                let is_cleared = source == Some(Action::CLEARED);
                if !is_before_a_start
                    || is_cleared && !self.contract.chooses(|facts| &facts.on_clear, OnClear::EndAndStart)
                {
                    return Ok(());
                }
                let reason = Details { source: is_cleared.then(|| Action::CLEARED.to_owned()), ..Details::default() };
                return self.pass("the session's end", &self.of_the_root(Action::SessionEnd, reason));
            }
            (Action::Prompt(_), _) => {
                self.be_started()?;
                return self.end_the_turn();
            }
            _ => self.be_in_a_turn()?,
        }
        // A build that lacks the host's tool for it spawns without a hook.
        let spawns = Vec::from_iter(self.contract.table.tools.iter().filter(|tool| tool.means == "spawn"));
        let is_heard = spawns.is_empty() || spawns.iter().any(|tool| tool.mask.meets(self.contract.profile));
        if is_heard && (trigger.in_subagent || trigger.action == Action::SubagentStart) {
            self.pass_plain("the call that spawns the subagent", Action::Spawn(trigger.agent.clone()))?;
        }
        if trigger.in_subagent {
            self.pass("the subagent's start", &Trigger { in_subagent: false, ..trigger.with(Action::SubagentStart) })?;
        }
        if let Some(path) = trigger.details.reads_first.clone() {
            let read = Trigger { details: Details::default(), ..trigger.with(Action::Read(path)) };
            self.pass("the read that an agent makes before this edit", &read).map_err(|halt| match halt {
                Halt::NotReached(why) => {
                    Halt::NotReached(format!("{why}; to test the edit alone, call the editing tool with `tool`"))
                }
                other => other,
            })?;
        }
        if trigger.details.again && !self.progress.was_stop_blocked {
            let first = Trigger { details: Details { again: false, ..trigger.details.clone() }, ..trigger.clone() };
            self.act(&first, &self.firings(&first)?)?;
        }
        Ok(())
    }
}
