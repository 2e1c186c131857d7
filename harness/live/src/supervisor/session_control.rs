//! Moves a real session along, so that it stands where an action can be taken.

use super::conversation::{Conversation, Report};
use crate::drivers::{CUE_POLL, Driver, RunContext};
use crate::mcp::{STUB_DESCRIPTION, plain_name};
use crate::mock_model::{Action, Asked, Block, ModelApi, RequestKind, ToolResult};
use crate::observation::FunctionOutcome;
use crate::protocol::{Opening, Plan, ProjectSession, Scratch};
use hostcontract_base::json::strings_in;
use hostcontract_base::text::shell_word;
use hostcontract_cases::Action as Tested;
use hostcontract_predict::simulated_host::By;
use hostcontract_tables::Meaning;
use serde_json::Value;
use std::path::Path;
use std::time::{Duration, SystemTime};
use std::{fs, io};

const CHILD_MARK: &str = "[[the subagent's task]]";
/// Commands that only make a marker. A project's rules may deny some of them.
const PROBES: [&str; 3] = ["touch", "mkdir", "echo >"];

/// No line of a host's log marks the last function of a turn.
const LOG_DELAY: Duration = Duration::from_millis(500);

/// Why a step ends before it has an effect.
pub(super) enum Early {
    Io(io::Error),
    /// The session did not get to the action.
    NotReached(&'static str),
    /// The action cannot be sent safely.
    Unsafe(String),
}

impl From<io::Error> for Early {
    fn from(cause: io::Error) -> Self {
        Self::Io(cause)
    }
}

/// What came of one tool call.
pub(super) struct Called {
    pub result: Option<ToolResult>,
    pub has_reached_a_stub: bool,
    /// What the recorder got meanwhile.
    pub payloads: Vec<Value>,
}

/// Where things stood just before an action.
#[derive(Default)]
pub(super) struct Mark {
    /// How many hooks had started.
    pub reports: usize,
    pub records: usize,
    /// How many reports on functions the host had logged.
    pub functions: usize,
    /// All that the model had been sent.
    pub request: String,
}

pub(super) struct Director<'a> {
    pub plan: &'a Plan,
    pub project: &'a ProjectSession,
    pub driver: &'a dyn Driver,
    pub context: &'a RunContext<'a>,
    pub model_api: &'static dyn ModelApi,
    pub opening: Opening,
    pub conversation: Conversation<'a>,
    pub state: State,
}

#[derive(Default)]
pub(super) struct State {
    /// The request that waits for the model's next move. With none, no turn is open.
    pub asked: Option<Asked>,
    /// The root's request, while a subagent that it does not wait for has the floor.
    pub root: Option<Asked>,
    pub calls: usize,
    pub mark: Mark,
    pub has_started: bool,
    pub was_stop_blocked: bool,
    /// Whether the step before has had to send this step's prompt.
    pub is_prompt_sent: bool,
    /// How many reports on functions there were when it did so.
    pub functions_before_the_prompt: usize,
    pub skill: Option<String>,
    /// What the last tool under test got, and what the model got from it.
    pub input: Option<Value>,
    pub result: Option<ToolResult>,
    /// Who stood in its way, and the reason that the host quoted from a hook.
    pub by: Option<By>,
    pub quoted: Option<String>,
    /// Whether nothing showed that it was refused, so that it may have run and failed.
    pub may_have_failed: bool,
    /// Whether the stub of the shell or of a server has noted it.
    pub has_reached_a_stub: bool,
    /// How many of the recorder's payloads belong to earlier steps.
    pub earlier_records: usize,
    /// The same of the reports on functions.
    pub earlier_functions: usize,
}

fn size(path: &Path) -> u64 {
    path.metadata().map_or(0, |file| file.len())
}

impl Director<'_> {
    /// Every text in the request that is waiting.
    pub(crate) fn request_text(&self) -> Option<String> {
        self.state.asked.as_ref().map(|asked| strings_in(&asked.request.body).join("\n"))
    }

    /// That of the request that is waiting, if the last action has led to it.
    pub(super) fn new_system_prompt(&self) -> Option<String> {
        let asked =
            self.state.asked.as_ref().filter(|_| self.request_text().as_ref() != Some(&self.state.mark.request))?;
        let (body, first) = (&asked.request.body, &asked.request.body["messages"][0]);
        let is_of_the_system = first["role"] == "system" || first["role"] == "developer";
        Some(strings_in(if is_of_the_system { &first["content"] } else { &body["system"] }).join("\n"))
    }

    /// Notes that the action comes next.
    pub(super) fn mark(&mut self) {
        let (reports, records) = (self.conversation.started, self.plan.payloads().len());
        self.state.mark = Mark {
            reports,
            records,
            functions: self.driver.function_reports(&self.plan.scratch).len(),
            request: self.request_text().unwrap_or_else(|| std::mem::take(&mut self.state.mark.request)),
        };
        self.conversation.take_delay();
        self.conversation.forget_the_call();
    }

    /// The reports on the hooks that have started since the mark.
    pub(crate) fn own_reports(&self) -> impl Iterator<Item = &Report> + Clone {
        self.conversation.hooks.iter().filter(|report| report.place >= self.state.mark.reports)
    }

    /// What the host has logged about functions since the mark.
    pub(super) fn own_functions(&self) -> Vec<FunctionOutcome> {
        let all = self.driver.function_reports(&self.plan.scratch).into_iter();
        all.skip(self.state.mark.functions).map(|report| report.what).collect()
    }

    /// Whether the event of that meaning has fired since the mark.
    pub(crate) fn has_fired(&self, means: Meaning) -> bool {
        let records = self.plan.payloads().split_off(self.state.mark.records);
        // The host ends the recorder early when another hook blocks by failing.
        let is_reported = |event: &str| self.own_reports().any(|report| report.event == event);
        self.plan
            .event_name(means)
            .is_some_and(|event| is_reported(event) || self.plan.times_fired(event, &records) > 0)
    }

    /// Has the model answer the waiting request, and waits for the next.
    pub(super) async fn answer(&mut self, block: Block, fills_context: bool) -> Result<(), Early> {
        let since = SystemTime::now();
        self.state
            .asked
            .take()
            .ok_or(Early::NotReached("ended the turn before the action"))?
            .answer(block, fills_context);
        self.state.asked = self.conversation.next().await?;
        Ok(self.await_the_log(since).await?)
    }

    /// A host writes its log of functions in the background. Without this wait, the failure of one could be missed.
    pub(super) async fn await_the_log(&self, since: SystemTime) -> io::Result<()> {
        if !self.project.has_functions {
            return Ok(());
        }
        // The request of an agent that did not wait for another may have come earlier.
        if self.state.asked.as_ref().is_none_or(|asked| asked.came_at < since) {
            tokio::time::sleep(LOG_DELAY).await;
            return Ok(());
        }
        let logged = async {
            while !self.driver.has_logged_a_request(&self.plan.scratch, since) {
                tokio::time::sleep(CUE_POLL).await;
            }
        };
        let silence = |_| io::Error::other("its debug log has stopped, and only that log shows what functions do");
        tokio::time::timeout(self.plan.turn_timeout, logged).await.map_err(silence)
    }

    pub(crate) fn call_block(&mut self, action: Action) -> Block {
        self.state.calls += 1;
        Block::Call { id: format!("call_{}", self.state.calls), action }
    }

    /// What the waiting request says came of the last call.
    pub(crate) fn last_result(&self) -> Option<ToolResult> {
        self.state.asked.as_ref()?.request.results.get(&format!("call_{}", self.state.calls)).cloned()
    }

    pub(super) async fn call(&mut self, action: Action) -> Result<Called, Early> {
        let scratch = &self.plan.scratch;
        let (stub_calls, recorded) = (size(&scratch.stub_log()), self.plan.payloads().len());
        let block = self.call_block(action);
        self.answer(block, false).await?;
        let mut payloads = self.plan.payloads().split_off(recorded);
        // A function may call tools of its own.
        let id = format!("call_{}", self.state.calls);
        let is_of_the_call =
            |payload: &Value| payload.as_object().is_some_and(|all| all.values().any(|value| *value == id));
        payloads.retain(|payload| !self.project.has_functions || is_of_the_call(payload));
        Ok(Called { result: self.last_result(), has_reached_a_stub: size(&scratch.stub_log()) > stub_calls, payloads })
    }

    pub(super) fn shell(&self, command: &str) -> Action {
        Action::Shell { command: command.to_owned(), asks: self.conversation.seeks_permission }
    }

    /// Sets what the stubs give back from now on.
    pub(crate) fn stub_gives(&self, output: &str, code: u8) -> io::Result<()> {
        let file = self.plan.scratch.stub(Scratch::STUB_OUTPUT);
        fs::write(&file, output)?;
        fs::write(self.plan.scratch.stub_answer(), format!("/bin/cat {}; exit {code}", shell_word(file)))
    }

    pub(super) async fn prompt(&mut self, text: &str) -> io::Result<()> {
        (self.state.has_started, self.state.was_stop_blocked) = (true, false);
        let since = SystemTime::now();
        self.state.asked = self.conversation.prompt(text).await?;
        self.await_the_log(since).await
    }

    pub(super) fn is_compacting(&self) -> bool {
        self.state.asked.as_ref().is_some_and(|asked| asked.request.kind == RequestKind::Compaction)
    }

    pub(super) async fn summarise(&mut self) -> Result<(), Early> {
        let summary = Block::Text("<summary>The task goes on.</summary>".to_owned());
        // The turn's own request has been waiting beside it.
        if let Some(turn) = self.state.root.take_if(|_| self.model_api.compacts_aside()) {
            if let Some(compaction) = self.state.asked.replace(turn) {
                compaction.answer(summary.clone(), false);
            }
            return Ok(());
        }
        // A host that cuts the conversation inside a turn has the two parts summarised one after the other.
        self.answer(summary.clone(), false).await?;
        if self.is_compacting() {
            self.answer(summary, false).await?;
        }
        Ok(())
    }

    pub(super) async fn be_in_a_turn(&mut self) -> Result<(), Early> {
        if self.is_compacting() {
            self.summarise().await?;
        }
        if self.state.asked.is_none() {
            self.prompt(Tested::PROMPT).await?;
        }
        self.state.asked.as_ref().map(drop).ok_or(Early::NotReached("ended the turn before it asked the model"))
    }

    pub(super) async fn end_the_turn(&mut self) -> Result<(), Early> {
        if self.is_compacting() {
            self.summarise().await?;
        }
        for _ in 0..Tested::STOP_TRIES {
            if self.state.asked.is_some() {
                self.mark();
                self.answer(Block::Text(Tested::ANSWER.to_owned()), false).await?;
            }
        }
        self.state
            .asked
            .as_ref()
            .map_or(Ok(()), |_| Err(Early::NotReached("kept the agent from stopping, so the turn never ended")))
    }

    /// Shows with a harmless command that the stub, and no shell, gets commands in this very set-up.
    pub(super) async fn prove_the_stub(&mut self) -> Result<(), Early> {
        let marker = self.plan.scratch.stub("marker");
        self.conversation.approves = true;
        for probe in PROBES {
            let called = self.call(self.shell(&format!("{probe} {}", shell_word(&marker)))).await?;
            if marker.exists() {
                return Err(Early::Unsafe("the host's shell could not be replaced with a stub".to_owned()));
            }
            // In a sandbox of the host's, the stub may be unable to write.
            if called.has_reached_a_stub || called.result.is_some_and(|result| result.text.contains(Tested::OUTPUT)) {
                self.conversation.approves = false;
                return Ok(());
            }
        }
        Err(Early::Unsafe(
            "the project blocks every harmless command, and one has to get through to show that the shell was safely replaced with a stub"
                .to_owned(),
        ))
    }

    /// A server that no file of the project names, such as an administrator's, has not been replaced with a stub.
    pub(crate) fn refuse_a_real_server(&self, action: &Action) -> Result<(), Early> {
        let (Action::Call(call), Some(asked)) = (action, &self.state.asked) else { return Ok(()) };
        let wanted = plain_name(&format!("{} {}", call.server, call.tool));
        let offered = asked.request.body["tools"]
            .as_array()
            .into_iter()
            .flatten()
            .map(|tool| tool.get("function").unwrap_or(tool));
        let mut same =
            offered.filter(|tool| tool["name"].as_str().is_some_and(|name| plain_name(name).ends_with(&wanted)));
        match same.any(|tool| !tool["description"].as_str().is_some_and(|text| text.contains(STUB_DESCRIPTION))) {
            true => Err(Early::Unsafe(format!("the real server `{}` could not be replaced with a stub", call.server))),
            false => Ok(()),
        }
    }

    pub(super) async fn change_folder(&mut self, folder: &str) -> Result<(), Early> {
        if !Path::new(folder).is_dir() {
            return Err(Early::NotReached("has no such folder to change to"));
        }
        fs::write(self.plan.scratch.shell_folder(), format!("{folder}\n"))?;
        let called = self.call(Action::Shell { command: format!("cd {}", shell_word(folder)), asks: false }).await?;
        called.has_reached_a_stub.then_some(()).ok_or(Early::NotReached("did not change the folder"))
    }

    pub(super) async fn use_skill(&mut self, skill: &str) -> Result<(), Early> {
        if !self.model_api.has_a_skill_tool() {
            return Err(Early::NotReached(
                "has no tool for skills, so `skill` cannot be tested there; leave this host out with `hosts`",
            ));
        }
        let action = Action::UseSkill(skill.to_owned());
        let called = self.call(action.clone()).await?;
        if called.has_reached_a_stub {
            return Err(Early::NotReached(
                "loads the skill only if a command in it succeeds, and a test never runs a command",
            ));
        }
        let is_used = called.result.is_some_and(|result| self.model_api.succeeded(&action, &result));
        self.state.skill = Some(skill.to_owned());
        is_used.then_some(()).ok_or(Early::NotReached("did not load the skill"))
    }

    /// Whether the main agent goes on while its subagent works. In a terminal it always does.
    pub(crate) fn runs_subagents_aside(&self) -> bool {
        self.model_api.can_wait() || self.plan.is_in_a_terminal()
    }

    /// Says whether the subagent has started. Its first request is then the waiting one.
    pub(super) async fn spawn(&mut self, agent_type: Option<String>) -> Result<bool, Early> {
        let root = self.state.asked.as_ref().map(|asked| asked.request.agent.clone()).unwrap_or_default();
        let action = Action::Spawn {
            name: "child".to_owned(),
            prompt: CHILD_MARK.to_owned(),
            background: false,
            agent_type,
            fork_turns: None,
        };
        let has_started =
            self.call(action.clone()).await?.result.is_some_and(|result| self.model_api.succeeded(&action, &result));
        let is_the_childs = |asked: &Option<Asked>| asked.as_ref().is_some_and(|asked| asked.request.agent != root);
        // A host that does not wait for its subagent asks for the root's next step too, in either order.
        if self.runs_subagents_aside() && (has_started || is_the_childs(&self.state.asked)) {
            self.state.root = self.conversation.next().await?;
            if is_the_childs(&self.state.root) {
                std::mem::swap(&mut self.state.root, &mut self.state.asked);
            }
        }
        Ok(is_the_childs(&self.state.asked))
    }

    /// Says whether the host then asks for a summary.
    pub(super) async fn fill_the_context(&mut self) -> Result<bool, Early> {
        for _ in 0..2 {
            self.call(self.shell("echo something to compact")).await?;
        }
        let block = self.call_block(self.shell("echo the context is full"));
        self.answer(block, true).await?;
        if self.model_api.compacts_aside() && !self.is_compacting() {
            self.state.root = std::mem::replace(&mut self.state.asked, self.conversation.next().await?);
        }
        Ok(self.is_compacting())
    }

    pub(super) async fn resume(&mut self) -> Result<(), Early> {
        self.conversation.close().await?;
        self.mark();
        let opening = self.driver.open_project(self.context, self.project, Some(self.conversation.session()));
        self.conversation
            .reopen(tokio::time::timeout(2 * self.plan.turn_timeout, opening).await.map_err(io::Error::from)??.0);
        Ok(())
    }
}
