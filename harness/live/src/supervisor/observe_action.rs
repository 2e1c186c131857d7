//! Has a real host take an action, and reads from its own conduct what became of it.
//!
//! Nothing here looks at a table's rules or at a config.

use super::session_control::{Director, Early};
use crate::mock_model::{Action, Block};
use crate::observation::FunctionOutcome;
use crate::protocol::ProjectSession;
use crate::scenario::{Call, Edit};
use hostcontract_cases::{Action as Tested, Trigger};
use hostcontract_tables::Effect;
use hostcontract_tables::Meaning;

use std::fs;

const ANSWER_MARK: &str = "[[the subagent's answer]]";

/// An effect, and what showed it.
pub(super) type Sign = (Effect, &'static str);

impl Director<'_> {
    /// What becomes of the result of `action`. A stub gives `output`, and any other tool its own.
    async fn result(&mut self, action: Action, output: &str) -> Result<Sign, Early> {
        let calls = fs::read(self.plan.scratch.stub_log()).ok();
        if !matches!(self.tool(action.clone()).await?.0, Effect::Runs | Effect::Rewritten) {
            return Err(Early::NotReached("did not run the tool"));
        }
        let has_a_stub = fs::read(self.plan.scratch.stub_log()).ok() != calls;
        let has_its_output = self.state.result.as_ref().is_some_and(|result| result.text.contains(output.trim()));
        if !has_a_stub
            && (!self.has_fired(Meaning::ToolAfter) || matches!(action, Action::Shell { .. }) && !has_its_output)
        {
            return Err(Early::NotReached("could not run the tool here, so it had no result to give the hooks"));
        }
        let is_unchanged = |result| {
            if has_a_stub || has_its_output {
                self.model_api.bare_output(result).contains(output.trim())
            } else {
                self.model_api.succeeded(&action, result)
            }
        };
        Ok(match &self.state.result {
            Some(result) if is_unchanged(result) => (Effect::Runs, "ran the tool, and gave the model its result"),
            Some(_) => (Effect::Rewritten, "gave the model another output"),
            None => (Effect::Blocked, "ended the turn before the model got the output"),
        })
    }

    /// Says whether the agent was made to go on.
    async fn try_to_stop(&mut self, trigger: &Trigger) -> Result<bool, Early> {
        let agent = self.state.asked.as_ref().map(|asked| asked.request.agent.clone()).unwrap_or_default();
        let since = std::time::SystemTime::now();
        let said =
            trigger.details.said.as_deref().unwrap_or(if trigger.in_subagent { ANSWER_MARK } else { Tested::ANSWER });
        self.state
            .asked
            .take()
            .ok_or(Early::NotReached("ended the turn before the stop"))?
            .answer(Block::Text(said.to_owned()), false);
        loop {
            if let Some(root) = self.state.root.take() {
                root.answer(self.call_block(Action::Wait(vec![agent.clone()])), false);
            }
            self.state.asked = self.conversation.next().await?;
            self.await_the_log(since).await?;
            match &self.state.asked {
                Some(next) if next.request.agent == agent => return Ok(true),
                Some(_)
                    if self.runs_subagents_aside()
                        && !self.request_text().is_some_and(|text| text.contains(said))
                        && self.state.calls < 100 =>
                {
                    self.state.root = self.state.asked.take()
                }
                None if self.conversation.has_a_request() => {
                    return Err(Early::NotReached("let the turn end, and a function then sent a prompt of its own"));
                }
                _ => return Ok(false),
            }
        }
    }

    async fn stop(&mut self, trigger: &Trigger) -> Result<Sign, Early> {
        if trigger.details.again && !self.state.was_stop_blocked {
            fs::write(self.plan.scratch.stop_blocker(), "")?;
            if !self.try_to_stop(trigger).await? {
                return Err(Early::NotReached("let the agent stop the first time"));
            }
            self.mark();
        }
        self.state.was_stop_blocked = self.try_to_stop(trigger).await?;
        Ok(if self.state.was_stop_blocked {
            (Effect::Blocked, "kept the agent from stopping")
        } else {
            (Effect::Runs, "let the agent stop")
        })
    }

    async fn end(&mut self) -> Result<Sign, Early> {
        self.end_the_turn().await?;
        self.mark();
        self.conversation.close().await?;
        Ok((Effect::Runs, "ended the session"))
    }

    async fn event(&mut self, name: &str) -> Result<Sign, Early> {
        match self.plan.events.iter().find(|event| event.name == name).map_or(Meaning::of(name), |event| event.means) {
            Meaning::ToolBatch => self.result(self.shell("ls"), Tested::OUTPUT).await,
            Meaning::TaskCreate => {
                let action = Action::CreateTask("A task".to_owned());
                let result = self.call(action.clone()).await?.result;
                Ok(if result.is_some_and(|result| self.model_api.succeeded(&action, &result)) {
                    (Effect::Runs, "created the task")
                } else {
                    (Effect::Blocked, "did not create the task")
                })
            }
            Meaning::TaskComplete => {
                self.call(Action::CreateTask("A task".to_owned())).await?;
                let result = self.call(Action::CompleteTask(1)).await?.result;
                Ok(if result.is_some_and(|result| self.model_api.succeeded(&Action::CompleteTask(1), &result)) {
                    (Effect::Runs, "completed the task")
                } else {
                    (Effect::Blocked, "left the task open")
                })
            }
            Meaning::CompactAfter => {
                self.fill_the_context().await?.then_some(()).ok_or(Early::NotReached("did not compact"))?;
                self.summarise().await?;
                // The conversation has become shorter, so all that it holds now may be new.
                self.state.mark.request.clear();
                Ok(if self.state.asked.is_some() {
                    (Effect::Runs, "went on with the turn")
                } else {
                    (Effect::Blocked, "ended the turn")
                })
            }
            Meaning::SessionEnd | Meaning::MessageDisplay => self.end().await,
            Meaning::PromptExpand => {
                self.end_the_turn().await?;
                self.mark();
                self.prompt(&format!("/{}", ProjectSession::COMMAND)).await?;
                Ok(match self.state.asked {
                    Some(_) => (Effect::Runs, "sent the prompt to the model"),
                    None => (Effect::Blocked, "never asked the model"),
                })
            }
            _ => self.tool(self.shell("ls")).await,
        }
    }

    /// Hosts show what a start has added only with a prompt, so this sends the one of the `next` step, or the usual one.
    async fn start(&mut self, source: Option<&str>, next: Option<&Trigger>) -> Result<Sign, Early> {
        if source.is_some() && !self.is_compacting() && (!self.state.has_started || source == Some(Tested::COMPACTED)) {
            self.be_in_a_turn().await?;
        }
        match source {
            Some(Tested::RESUMED) => {
                self.end_the_turn().await?;
                self.resume().await?;
                self.state.skill = None;
            }
            Some(Tested::CLEARED) => {
                self.end_the_turn().await?;
                self.mark();
                self.conversation.clear().await?;
                self.state.skill = None;
            }
            Some(_) => {
                if !self.is_compacting() && !self.fill_the_context().await? {
                    return Err(Early::NotReached("did not compact"));
                }
                self.mark();
                self.summarise().await?;
                if self.has_fired(Meaning::SessionStart) {
                    self.state.mark.request.clear();
                    return Ok(if self.state.asked.is_some() {
                        (Effect::Runs, "went on with the turn")
                    } else {
                        (Effect::Blocked, "ended the turn")
                    });
                }
                self.end_the_turn().await?;
            }
            None => {}
        }
        // The conversation may have become shorter, and a host does not repeat a text that is in it already.
        self.state.mark.request.clear();
        let own_prompt = next
            .filter(|next| next.details.folder.is_none() && next.skill == self.state.skill)
            .and_then(|next| if let Tested::Prompt(text) = &next.action { Some(text.as_str()) } else { None });
        self.state.functions_before_the_prompt = self.driver.function_reports(&self.plan.scratch).len();
        self.prompt(own_prompt.unwrap_or(Tested::PROMPT)).await?;
        self.state.is_prompt_sent = own_prompt.is_some();
        Ok(match (self.state.asked.is_some(), self.has_fired(Meaning::PromptSubmit)) {
            _ if source == Some(Tested::COMPACTED) && !self.has_fired(Meaning::SessionStart) => {
                return Err(Early::NotReached(
                    "does not start a new session after a compaction; to test what follows a compaction, use `event = \"compact.after\"`",
                ));
            }
            _ if source.is_some() && !self.has_fired(Meaning::SessionStart) => {
                return Err(Early::NotReached("ran no start hook at all, not even hostcontract's own"));
            }
            (true, _) => (Effect::Runs, "sent the prompt to the model"),
            (_, true) => (Effect::Runs, "went on to the prompt"),
            _ => (Effect::Blocked, "never asked the model"),
        })
    }

    fn call_of(&self, action: &Tested) -> Result<Action, Early> {
        Ok(match action.call() {
            Tested::Read(path) => Action::Read(path.clone()),
            Tested::Edit { path, content } => Action::Edit(Edit { path: path.clone(), content: content.clone() }),
            Tested::Mcp { server, tool, input } => Action::Call(Call {
                server: server.clone(),
                tool: tool.clone(),
                input: input.as_object().cloned().unwrap_or_default(),
            }),
            Tested::Tool { name, input } => Action::Named { name: name.clone(), input: input.clone() },
            other => self.shell(
                other
                    .command()
                    .ok_or_else(|| Early::Unsafe("a real session cannot be made to take this action".to_owned()))?,
            ),
        })
    }

    pub(super) async fn take(&mut self, trigger: &Trigger, next: Option<&Trigger>) -> Result<Sign, Early> {
        let action = &trigger.action;
        if *action == Tested::SessionStart {
            return self.start(trigger.details.source.as_deref(), next).await;
        }
        if let Some(folder) = &trigger.details.folder {
            self.be_in_a_turn().await?;
            self.change_folder(folder).await?;
        }
        if let Some(skill) = trigger.skill.as_ref().filter(|skill| self.state.skill.as_ref() != Some(skill)) {
            self.be_in_a_turn().await?;
            self.use_skill(skill).await?;
        }
        if let Tested::Prompt(text) = action {
            if !std::mem::take(&mut self.state.is_prompt_sent) {
                self.end_the_turn().await?;
                self.mark();
                self.prompt(text).await?;
            }
            let is_replaced =
                |request: String| !text.starts_with('/') && !text.lines().all(|line| request.contains(line.trim()));
            return match self.state.asked {
                Some(_) if self.request_text().is_some_and(is_replaced) => {
                    Ok((Effect::Rewritten, "sent the model another prompt"))
                }
                Some(_) => Ok((Effect::Runs, "sent the prompt to the model")),
                None if self.has_fired(Meaning::PromptSubmit)
                    || self.own_functions().contains(&FunctionOutcome::Answered) =>
                {
                    Ok((Effect::Blocked, "never asked the model"))
                }
                None => Err(Early::NotReached("ended the turn before it asked the model")),
            };
        }
        if *action != Tested::SessionEnd || !self.state.has_started {
            self.be_in_a_turn().await?;
        }
        self.mark();
        if trigger.in_subagent || *action == Tested::SubagentStart {
            match (self.spawn(trigger.agent.clone()).await?, action) {
                (true, Tested::SubagentStart) => {
                    // Its conversation is its own, whatever its parent was told.
                    self.state.mark.request.clear();
                    return Ok((Effect::Runs, "started the subagent"));
                }
                (false, Tested::SubagentStart) if self.has_fired(Meaning::AgentStart) => {
                    return Ok((Effect::Blocked, "did not start the subagent"));
                }
                (false, _) => return Err(Early::NotReached("did not spawn the subagent")),
                (true, _) => self.mark(),
            }
        }
        if let Some(path) = &trigger.details.reads_first {
            if !matches!(self.tool(Action::Read(path.clone())).await?.0, Effect::Runs | Effect::Rewritten) {
                return Err(Early::NotReached(
                    "did not get to the edit: the agent reads the file first, and that was stopped; to test the edit alone, call the editing tool with `tool`",
                ));
            }
            self.mark();
        }
        let output = trigger
            .details
            .output
            .as_ref()
            .map_or(Tested::OUTPUT.to_owned(), |output| hostcontract_base::json::strings_in(output).join("\n"));
        self.stub_gives(&output, if matches!(action, Tested::FailedShell(_)) { 3 } else { 0 })?;
        let sign = match action {
            Tested::Stop => self.stop(trigger).await,
            Tested::SessionEnd => self.end().await,
            Tested::Compaction => match self.fill_the_context().await? {
                true => Ok((Effect::Runs, "compacted the conversation")),
                false if self.has_fired(Meaning::CompactBefore) => Ok((Effect::Blocked, "did not compact")),
                false => Err(Early::NotReached("saw no need to compact")),
            },
            Tested::Event(name) => self.event(name).await,
            _ if action.earlier_call().is_some() => self.result(self.call_of(action)?, &output).await,
            _ => self.tool(self.call_of(action)?).await,
        };
        self.stub_gives(Tested::OUTPUT, 0)?;
        sign
    }
}
