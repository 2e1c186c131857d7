//! Brings an action about in a user's project, and reads from the host's own conduct what became of it.
//!
//! Nothing here looks at a table's rules or at a config.

use super::conversation::Conversation;
use crate::adapter::{Action as Tested, Seen};
use crate::live::drivers::{Driver, RunContext};
use crate::live::mcp::{Attached, stub_endpoint};
use crate::live::protocol::{Plan, ProjectSession};
use crate::live::scenario::{Call, Edit};
use crate::live::standin::{Action, Asked, Block, ModelApi, RequestKind, ToolResult, serve_directed};
use crate::table::{Channel, Effect};
use crate::text::shell_word;
use serde_json::Value;
use std::path::Path;
use std::sync::Arc;
use std::{fs, io};

const CHILD_MARK: &str = "[[the subagent's task]]";
const ANSWER_MARK: &str = "[[the subagent's answer]]";
/// Commands that only make a marker. A project's rules may deny some of them.
const PROBES: [&str; 3] = ["touch", "mkdir", "echo >"];

/// Why a step ends before it has an effect.
enum Early {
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

/// An effect, and what showed it.
type Sign = (Effect, &'static str);

/// What came of one tool call.
struct Called {
    /// The next request, unless the turn has ended.
    next: Option<Asked>,
    result: Option<ToolResult>,
    has_reached_a_stub: bool,
    /// What the recorder got meanwhile.
    payloads: Vec<Value>,
}

struct Director<'a> {
    plan: &'a Plan,
    project: &'a ProjectSession,
    model_api: &'static dyn ModelApi,
    conversation: Conversation<'a>,
    calls: usize,
    told: String,
}

fn size(path: &Path) -> u64 {
    path.metadata().map_or(0, |file| file.len())
}

impl Director<'_> {
    fn has_fired(&self, means: &str) -> bool {
        self.plan.event_name(means).is_some_and(|event| {
            // The host ends the recorder early when another hook blocks by failing.
            self.conversation.hooks.iter().any(|(own, _)| own == event)
                || self.plan.times_fired(event, &self.plan.scratch.records(Channel::Hooks)) > 0
        })
    }

    async fn call(&mut self, asked: Asked, action: Action, fills_context: bool) -> io::Result<Called> {
        let scratch = &self.plan.scratch;
        let (stub_calls, recorded) = (size(&scratch.stub_log()), scratch.records(Channel::Hooks).len());
        self.calls += 1;
        let id = format!("call_{}", self.calls);
        asked.answer(Block::Call { id: id.clone(), action }, fills_context);
        let next = self.conversation.next().await?;
        Ok(Called {
            result: next.as_ref().and_then(|next| next.request.results.get(&id).cloned()),
            next,
            has_reached_a_stub: size(&scratch.stub_log()) > stub_calls,
            payloads: scratch.records(Channel::Hooks).split_off(recorded),
        })
    }

    /// A call that only leads up to the action.
    async fn pass(&mut self, asked: Asked, action: Action) -> Result<Asked, Early> {
        self.call(asked, action, false).await?.next.ok_or(Early::NotReached("ended the turn before the action"))
    }

    fn shell(&self, command: &str) -> Action {
        Action::Shell { command: command.to_owned(), asks: self.project.seeks_permission() }
    }

    /// Shows with a harmless command that the stub, and no shell, gets commands in this very set-up.
    async fn prove_the_stub(&mut self, mut asked: Asked) -> Result<Asked, Early> {
        let marker = self.plan.scratch.stub("marker");
        self.conversation.approves = true;
        for probe in PROBES {
            let called = self.call(asked, self.shell(&format!("{probe} {}", shell_word(&marker))), false).await?;
            if marker.exists() {
                return Err(Early::Unsafe("the host's shell could not be replaced with a stub".to_owned()));
            }
            asked = called.next.ok_or(Early::NotReached("ended the turn before the action"))?;
            if called.has_reached_a_stub {
                self.conversation.approves = false;
                return Ok(asked);
            }
        }
        Err(Early::Unsafe(
            "the project lets no harmless command through, which would show that the stub of the shell works"
                .to_owned(),
        ))
    }

    /// Gives the subagent's first request, and the root's next one if that does not wait for it.
    async fn spawn(&mut self, asked: Asked) -> Result<(Option<Asked>, Option<Asked>), Early> {
        let (root, agent_type) = (asked.request.agent.clone(), self.project.trigger.agent.clone());
        let action =
            Action::Spawn { name: "child".to_owned(), prompt: CHILD_MARK.to_owned(), background: false, agent_type };
        let called = self.call(asked, action.clone(), false).await?;
        let has_started = called
            .result
            .as_ref()
            .is_some_and(|result| self.model_api.can_wait() && self.model_api.succeeded(&action, result));
        Ok(match called.next {
            // A host that does not wait for its subagent asks for the root's next step too.
            Some(child) if child.request.agent != root && self.model_api.can_wait() => {
                (Some(child), self.conversation.next().await?)
            }
            Some(child) if child.request.agent != root => (Some(child), None),
            Some(root) if has_started => (self.conversation.next().await?, Some(root)),
            other => (None, other),
        })
    }

    /// What became of a call, given whether its tool did anything.
    fn sign_of(&mut self, called: &Called, has_run: bool) -> Sign {
        let input = &self.project.input_field;
        let input_at = |meanings: &[&str]| {
            let events: Vec<_> = meanings.iter().filter_map(|means| self.plan.event_name(means)).collect();
            called
                .payloads
                .iter()
                .find(|payload| events.iter().any(|event| payload[&self.plan.identity.event] == *event))
                .map(|payload| &payload[input])
        };
        self.told = called.result.as_ref().map(|result| result.text.clone()).unwrap_or_default();
        // A hook may leave out what the model only says about the call.
        let differs = |before: &Value, after: &Value| {
            after.as_object().into_iter().flatten().any(|(key, value)| before[key] != *value)
                || before.is_object() && *after == serde_json::json!({}) && before != after
        };
        match (input_at(&["tool.before"]), input_at(&["tool.after", "tool.failure"])) {
            (Some(before), Some(after)) if differs(before, after) => {
                (Effect::Rewritten, "ran the tool with another input")
            }
            (_, after) if has_run || after.is_some() => (Effect::Runs, "ran the tool"),
            _ if self.conversation.was_asked => (Effect::Asks, "asked the user"),
            _ => (Effect::Blocked, "did not run the tool"),
        }
    }

    async fn tool(&mut self, asked: Asked, action: Action) -> Result<Sign, Early> {
        let state =
            |edit: &Edit| Some((fs::metadata(&edit.path).ok()?.modified().ok()?, fs::read_to_string(&edit.path).ok()?));
        let before = if let Action::Edit(edit) = &action { state(edit) } else { None };
        let called = self.call(asked, action.clone(), false).await?;
        let has_run = match &action {
            Action::Edit(edit) => {
                state(edit).is_some_and(|now| now.1.trim_end() == edit.content.trim_end() && Some(now) != before)
            }
            Action::Shell { .. } | Action::Call(_) => called.has_reached_a_stub,
            _ => called.result.as_ref().is_some_and(|result| self.model_api.succeeded(&action, result)),
        };
        Ok(self.sign_of(&called, has_run))
    }

    async fn output(&mut self, asked: Asked, command: &str, code: u8) -> Result<Sign, Early> {
        fs::write(self.plan.scratch.stub_answer(), format!("printf %s {}; exit {code}", shell_word(Tested::OUTPUT)))?;
        let called = self.call(asked, self.shell(command), false).await?;
        Ok(match called.result {
            _ if !called.has_reached_a_stub => return Err(Early::NotReached("did not run the command")),
            Some(result) if result.text.contains(Tested::OUTPUT) => (Effect::Runs, "gave the model the output"),
            Some(_) => (Effect::Rewritten, "gave the model another output"),
            None => (Effect::Blocked, "ended the turn before the model got the output"),
        })
    }

    async fn stop(&mut self, asked: Asked, mut root: Option<Asked>) -> Result<Sign, Early> {
        let (agent, in_subagent) = (asked.request.agent.clone(), self.project.trigger.in_subagent);
        asked.answer(Block::Text(if in_subagent { ANSWER_MARK } else { Tested::ANSWER }.to_owned()), false);
        loop {
            if let Some(root) = root.take() {
                self.calls += 1;
                root.answer(
                    Block::Call { id: format!("call_{}", self.calls), action: Action::Wait(vec![agent.clone()]) },
                    false,
                );
            }
            match self.conversation.next().await? {
                Some(next) if next.request.agent == agent => return Ok((Effect::Blocked, "had the agent go on")),
                Some(next)
                    if self.model_api.can_wait() && !next.request.text.contains(ANSWER_MARK) && self.calls < 100 =>
                {
                    root = Some(next)
                }
                _ => return Ok((Effect::Runs, "let the agent stop")),
            }
        }
    }

    /// Gives the request for a summary, if the host sends one.
    async fn fill_the_context(&mut self, mut asked: Asked) -> Result<Option<Asked>, Early> {
        for _ in 0..2 {
            asked = self.pass(asked, self.shell("echo something to compact")).await?;
        }
        let next = self.call(asked, self.shell("echo the context is full"), true).await?.next;
        Ok(next.filter(|next| next.request.kind == RequestKind::Compaction))
    }

    async fn event(&mut self, asked: Asked, name: &str) -> Result<Sign, Early> {
        let means = self.plan.events.iter().find(|event| event.name == name).map_or(name, |event| &event.means);
        match means {
            "tool.batch" => self.output(asked, "ls", 0).await,
            "task.create" => self.tool(asked, Action::CreateTask("A task".to_owned())).await,
            "task.complete" => {
                let asked = self.pass(asked, Action::CreateTask("A task".to_owned())).await?;
                let result = self.call(asked, Action::CompleteTask(1), false).await?.result;
                Ok(if result.is_some_and(|result| self.model_api.succeeded(&Action::CompleteTask(1), &result)) {
                    (Effect::Runs, "completed the task")
                } else {
                    (Effect::Blocked, "left the task open")
                })
            }
            "compact.after" => {
                let summary = self.fill_the_context(asked).await?.ok_or(Early::NotReached("did not compact"))?;
                summary.answer(Block::Text("<summary>The task goes on.</summary>".to_owned()), false);
                Ok(if self.conversation.next().await?.is_some() {
                    (Effect::Runs, "went on")
                } else {
                    (Effect::Blocked, "ended the turn")
                })
            }
            "session.end" | "message.display" => {
                if self.stop(asked, None).await?.0 == Effect::Blocked {
                    return Err(Early::NotReached("had the agent go on, and so never ended the session"));
                }
                self.conversation.close().await?;
                Ok((Effect::Runs, "ended the session"))
            }
            _ => self.tool(asked, self.shell("ls")).await,
        }
    }

    async fn run(&mut self) -> Result<Sign, Early> {
        let trigger = &self.project.trigger;
        let prompt = if let Tested::Prompt(text) = &trigger.action { text } else { Tested::PROMPT };
        let mut asked =
            match (self.conversation.prompt(prompt).await?, &trigger.action, self.has_fired("prompt.submit")) {
                (Some(_), Tested::Prompt(_) | Tested::SessionStart, _) => {
                    return Ok((Effect::Runs, "sent the prompt to the model"));
                }
                (None, Tested::SessionStart, true) => return Ok((Effect::Runs, "went on to the prompt")),
                (None, Tested::SessionStart, false) | (None, Tested::Prompt(_), true) => {
                    return Ok((Effect::Blocked, "never asked the model"));
                }
                (None, ..) => return Err(Early::NotReached("ended the turn before it asked the model")),
                (Some(asked), ..) => asked,
            };
        if self.project.is_control && self.project.has_a_command() {
            asked = self.prove_the_stub(asked).await?;
        }
        if let Some(skill) = &trigger.skill {
            let action = Action::UseSkill(skill.clone());
            let called = self.call(asked, action.clone(), false).await?;
            let is_used = called.result.is_some_and(|result| self.model_api.succeeded(&action, &result));
            asked = called.next.filter(|_| is_used).ok_or(Early::NotReached("did not load the skill"))?;
        }
        let mut root = None;
        if trigger.in_subagent || trigger.action == Tested::SubagentStart {
            let child;
            (child, root) = self.spawn(asked).await?;
            asked = match (child, &trigger.action) {
                (Some(_), Tested::SubagentStart) => return Ok((Effect::Runs, "started the subagent")),
                (None, Tested::SubagentStart) if self.has_fired("agent.start") => {
                    return Ok((Effect::Blocked, "did not start the subagent"));
                }
                (None, _) => return Err(Early::NotReached("did not spawn the subagent")),
                (Some(child), _) => child,
            };
        }
        match &trigger.action {
            Tested::Shell(command) | Tested::Permission(command) => self.tool(asked, self.shell(command)).await,
            Tested::Read(path) => self.tool(asked, Action::Read(path.clone())).await,
            Tested::Edit { path, content } => {
                self.tool(asked, Action::Edit(Edit { path: path.clone(), content: content.clone() })).await
            }
            Tested::Mcp { server, tool, input } => {
                let input = input.as_object().cloned().unwrap_or_default();
                self.tool(asked, Action::Call(Call { server: server.clone(), tool: tool.clone(), input })).await
            }
            Tested::AfterShell(command) => self.output(asked, command, 0).await,
            Tested::FailedShell(command) => self.output(asked, command, 3).await,
            Tested::Stop => self.stop(asked, root).await,
            Tested::Compaction => match self.fill_the_context(asked).await? {
                Some(_) => Ok((Effect::Runs, "compacted the conversation")),
                None if self.has_fired("compact.before") => Ok((Effect::Blocked, "did not compact")),
                None => Err(Early::NotReached("saw no need to compact")),
            },
            Tested::Event(name) => self.event(asked, name).await,
            _ => Err(Early::Unsafe("a live session cannot bring this action about".to_owned())),
        }
    }
}

pub(super) async fn take(
    driver: &dyn Driver,
    plan: &Arc<Plan>,
    project: &ProjectSession,
) -> io::Result<Result<Seen, String>> {
    let model_api = driver.model_api().ok_or(io::ErrorKind::Unsupported)?;
    let (url, requests) = serve_directed(model_api, Arc::clone(plan)).await?;
    fs::create_dir_all(plan.scratch.stub(""))?;
    fs::write(plan.scratch.stub_answer(), format!("printf %s {}", shell_word(Tested::OUTPUT)))?;
    let stub = match (&project.added_server, &project.trigger.action) {
        (Some(name), Tested::Mcp { tool, .. }) => {
            Some(Attached { name: name.clone(), endpoint: stub_endpoint(&plan.scratch, tool), parallel: false })
        }
        _ => None,
    };
    let context = RunContext::new(plan, Some(&url), stub.into_iter().collect());
    let opened = tokio::time::timeout(2 * plan.turn_timeout, driver.open_project(&context, project)).await??;
    let conversation = Conversation::new(plan, project, model_api, opened, requests);
    let mut director = Director { plan, project, model_api, conversation, calls: 0, told: String::new() };
    let (effect, sign) = match director.run().await {
        Ok(_) if director.conversation.lacks_a_verdict => {
            (Effect::Unknown, "asked the model for a hook's verdict, which the case has to script with `model_says`")
        }
        Ok(sign) => sign,
        Err(Early::NotReached(sign)) => (Effect::Unknown, sign),
        Err(Early::Unsafe(obstacle)) => return Ok(Err(obstacle)),
        Err(Early::Io(cause)) => return Err(cause),
    };
    director.conversation.settle().await;
    let (told, hooks) = (director.told, director.conversation.hooks);
    let refusals = fs::read_to_string(plan.scratch.refusals()).unwrap_or_default().lines().map(str::to_owned).collect();
    Ok(Ok(Seen { effect, sign: sign.to_owned(), told, hooks, refusals, is_without_hooks_too: false }))
}
