//! Decides what each agent is told next, and so knows the true agent tree.
//!
//! A marker in a spawn's prompt ties the child's requests to its script. Hooks play no part in that.

use super::model_api::{Action, Block, Message, ModelApi, Request, RequestKind};
use super::scripted_agent::{AgentState, Pending, ScriptedAgent};
use super::{DECIDED_WORD, DENIED_WORD, failing_word, skill_marker};
use crate::mcp::Traffic;
use crate::protocol::{Loss, Outcome, Plan, ShellExits, StepState, TrueAgent};
use crate::scenario::{Call, Compaction, Fault, Moment, Opening, Permissions, Scripts, Spawn, Step, Touched};

use hostcontract_base::text::shell_word;
use serde_json::{Value, json};
use std::sync::Arc;
use std::time::Duration;

/// A chain that is to end in a refusal is given up at this depth, or this many agents.
const CHAIN_LIMIT: u32 = 12;
const AGENT_LIMIT: usize = 1000;
/// How many seconds a command waits for its host to be killed.
const KILL_PATIENCE: u32 = 30;

pub(super) enum NextStep {
    Say(Message, Duration),
    /// Send all of the message but its end, and wait this long to be interrupted.
    FallSilent(Message, Duration),
    Fail(u16),
    Fault(Fault),
    /// Ask again shortly.
    Hold,
    /// Change a file, and ask again.
    Touch(Touched),
}

pub(super) struct ScriptRunner {
    pub(super) model_api: &'static dyn ModelApi,
    pub(super) plan: Arc<Plan>,
    /// One root for each turn, and then the children as they are spawned.
    pub(super) agents: Vec<ScriptedAgent>,
    /// The root of the latest turn.
    pub(super) turn: usize,
    /// The root of the last turn in which the conversation was compacted.
    pub(super) compacted: Option<usize>,
    pub(super) losses: Vec<Loss>,
    /// How many prompts of an orchestrator have failed the run.
    pub(super) unanswered_prompts: usize,
    serial: usize,
    tasks: usize,
    /// The model channel.
    pub(super) facts: Vec<Value>,
    pub(super) refusals: Vec<u32>,
    builds: Vec<hostcontract_tables::Version>,
    pub(super) scripts: Scripts,
    /// By the id of each call that has a result, whether it has worked. It is filled only if requests are kept.
    pub(super) worked: std::collections::HashMap<String, bool>,
}

pub(super) fn task_marker(agent: usize) -> String {
    format!("[[task:{agent}]]")
}

/// The task that a subagent's first `prompt` gives it, which serves as its id where requests carry none.
pub(crate) fn task_in(prompt: &str) -> Option<&str> {
    prompt.lines().find_map(|line| Some(line.strip_prefix("[[")?.split_once("]]")?.0))
}

fn done_marker(agent: usize) -> String {
    format!("[[done:{agent}]]")
}

impl ScriptRunner {
    pub(super) fn new(model_api: &'static dyn ModelApi, plan: Arc<Plan>, scripts: Scripts) -> Self {
        let roots = plan.scenario.turn.iter().enumerate().map(|(index, turn)| {
            let steps = if plan.left_out.contains(&index) { &[][..] } else { &turn.steps };
            ScriptedAgent::new(format!("turn {}", index + 1), steps)
        });
        Self {
            model_api,
            agents: roots.collect(),
            plan,
            turn: 0,
            compacted: None,
            losses: Vec::new(),
            unanswered_prompts: 0,
            serial: 0,
            tasks: 0,
            facts: Vec::new(),
            refusals: Vec::new(),
            builds: Vec::new(),
            scripts,
            worked: Default::default(),
        }
    }

    pub(crate) fn begin_turn(&mut self, index: usize) {
        self.turn = index;
        if self.plan.scenario.turn[index].opening() != Opening::Resume {
            self.tasks = 0;
        }
    }

    pub(crate) fn end_turn(&mut self, as_planned: bool) -> Value {
        let has_cue = std::fs::remove_file(self.plan.scratch.cue()).is_ok();
        self.settle_last_decision(self.turn);
        let _ = std::fs::remove_file(self.plan.scratch.rejection());
        if self.agents[self.turn].steps.iter().any(|step| matches!(step, Step::Type(_) | Step::Close(_))) && as_planned
        {
            self.agents[self.turn].settle(0, Ok(()));
        }
        let root = &mut self.agents[self.turn];
        let open = if root.steps == [Step::Kill(Moment::Start)] { Some((0, &root.steps[0])) } else { root.open_step() };
        let mut heard = root.memory.clone();
        heard["asked_model"] = json!(root.id.is_some());
        if let Some((index, step @ (Step::Interrupt(_) | Step::Kill(_)))) = open.filter(|_| as_planned) {
            let kind = step.kind();
            root.settle(index, if has_cue { Ok(()) } else { Err(format!("the moment to {kind} the host never came")) });
            root.state = AgentState::Stopped;
            self.note(&kind, self.turn, json!({}));
        }
        heard
    }

    pub(super) fn finish(&mut self, outcome: &mut Outcome) -> Vec<Value> {
        (0..self.agents.len()).for_each(|index| self.settle_last_decision(index));
        outcome.builds = std::mem::take(&mut self.builds);
        let renamed = self.agents.iter().enumerate().filter_map(|(index, agent)| {
            let own = agent.id.as_ref().filter(|id| Some(id.as_str()) == task_in(&task_marker(index)))?;
            Some((own, self.model_api.spawned_by(&self.plan.scratch, agent.call.as_ref()?)?))
        });
        for (own, hosts) in renamed {
            let ids = self.facts.iter_mut().filter_map(Value::as_object_mut).flat_map(|fact| fact.values_mut());
            ids.filter(|id| *id == own).for_each(|id| *id = json!(hosts));
        }
        outcome.steps = self.agents.iter().flat_map(ScriptedAgent::reports).collect();
        outcome.agents = self
            .facts
            .iter()
            .filter(|fact| fact["kind"] == "agent")
            .filter_map(|fact| serde_json::from_value::<TrueAgent>(fact.clone()).ok())
            .collect();
        outcome.scripts = self.agents.iter().filter_map(|agent| Some(agent.script.as_ref()?.0)).collect();
        let waiting = self.agents.iter().filter(|agent| agent.state == AgentState::Running);
        let calls = waiting.filter_map(|agent| {
            let step = agent.pending.first()?.step.filter(|step| agent.states[*step] == StepState::NotReached)?;
            Some((&agent.label, &agent.steps[step]))
        });
        outcome
            .still_running
            .extend(calls.map(|(label, step)| format!("the call `{step}` of {label} had no result yet")));
        outcome.refusals = std::mem::take(&mut self.refusals);
        outcome.losses = std::mem::take(&mut self.losses);
        std::mem::take(&mut self.facts)
    }

    pub(super) fn note_fact(&mut self, agent: usize, fact: Value) {
        self.note("", agent, fact);
    }

    pub(super) fn note(&mut self, kind: &str, agent: usize, details: Value) {
        let root = self.root_of(agent);
        let ScriptedAgent { id, depth, turn, .. } = &self.agents[agent];
        let mut fact =
            json!({ "kind": kind, "session": self.agents[root].id, "agent": id, "depth": depth, "turn": turn });
        if let (Some(fact), Value::Object(details)) = (fact.as_object_mut(), details) {
            fact.extend(details);
            fact.retain(|_, value| !value.is_null());
        }
        self.facts.push(fact);
    }

    /// Takes in what a request shows, and says whose it is.
    pub(super) fn hear(&mut self, request: &Request) -> usize {
        let index = self.identify(request);
        self.builds.extend(request.build.clone().filter(|build| !self.builds.contains(build)));
        self.agents[index].turn.clone_from(&request.turn);
        self.note_retry(index, request);
        self.expect_no_texts(index, request);
        if self.agents[index].id.is_none() {
            self.introduce(index, request);
        }
        while let Some(call) = self.agents[index].take_answered(request) {
            self.take_result(index, &call, &request.results[&call.id], request);
        }
        for child in 0..self.agents.len() {
            let ScriptedAgent { parent, state, background, ref id, .. } = self.agents[child];
            if parent == Some(index) && state == AgentState::Finished && request.text.contains(&done_marker(child)) {
                self.note("heard", index, json!({ "child": id, "background": background }));
                self.agents[child].state = AgentState::Heard;
            }
        }
        index
    }

    pub(super) fn next_step(&mut self, index: usize, request: &Request) -> NextStep {
        if let Some((step, Step::ReportTokens(tokens))) = self.agents[index].open_step() {
            let compacted = request.kind == RequestKind::Compaction;
            if compacted || self.agents[index].pending.is_empty() {
                self.note("usage", index, json!({ "tokens": tokens, "compacted": compacted }));
                self.agents[index].settle(step, Ok(()));
            }
        }
        let root = self.root_of(index);
        let agent = &mut self.agents[index];
        if request.kind == RequestKind::Compaction {
            self.compacted = Some(root).filter(|_| root == index).or(self.compacted);
            let manual = (agent.steps.first() == Some(&Step::Compact(Compaction::Manual))).then_some(0);
            let asked =
                manual.or(agent.open_step().filter(|(_, step)| matches!(step, Step::Compact(_))).map(|(step, _)| step));
            if let Some(step) = asked {
                agent.settle(step, Ok(()));
            }
            // The results of earlier calls may go with the history that is summarised.
            agent.pending.clear();
            self.note("compaction", index, json!({}));
            return NextStep::Say(
                self.message(vec![Block::Text("<summary>The scenario goes on.</summary>".to_owned())]),
                Duration::ZERO,
            );
        }
        match (agent.open_step(), agent.cursor.checked_sub(1).map(|last| &agent.steps[last])) {
            // A host sends a failed request again, so the error has to last.
            (_, Some(Step::Error(status))) => return NextStep::Fail(*status),
            (_, Some(Step::InterruptModel(_))) => agent
                .settle(agent.cursor - 1, Err("the host asked the model again, and went on with the turn".to_owned())),
            _ if !agent.pending.is_empty() => return NextStep::Say(agent.last.clone(), agent.pace),
            (Some((_, Step::Compact(_))), _) if self.model_api.compacts_aside() => return NextStep::Hold,
            (Some((step, Step::Compact(_))), _) => {
                agent.settle(step, Err("the host went on without compacting".to_owned()))
            }
            (Some((step, Step::Interrupt(_) | Step::Kill(_))), _) => agent.settle(
                step,
                Err("the host went on with the turn; the step needs a command that starts with `touch` to be allowed"
                    .to_owned()),
            ),
            _ => {}
        }
        agent.offered_spawn = request.offers_spawn;
        self.advance(index, request)
    }

    pub(super) fn message(&mut self, blocks: Vec<Block>) -> Message {
        self.serial += 1;
        Message { id: format!("msg_{}", self.serial), blocks, ..Message::default() }
    }

    fn advance(&mut self, index: usize, request: &Request) -> NextStep {
        if let Some((step, action)) = self.agents[index].follow_up.take() {
            // What hooks have recorded since the step's first call still belongs to the step.
            let results_before = self.agents[index].results_before;
            let next = self.call(index, Some(step), vec![(action, None)]);
            self.agents[index].results_before = results_before;
            return next;
        }
        // Text goes out with the next message, so it is passed over until that is known.
        let agent = &mut self.agents[index];
        let next = (agent.cursor..agent.steps.len()).find(|step| !agent.steps[*step].is_words());
        let is_ending = next.is_none_or(|step| agent.steps[step].ends_the_turn());
        let awaited = self.agents.iter().filter(|child| {
            child.parent == Some(index)
                && matches!(child.state, AgentState::Running | AgentState::Finished)
                && (is_ending || !child.background)
        });
        if awaited.clone().next().is_some() {
            let may_wait = awaited.clone().all(|child| {
                if self.model_api.can_wait() { child.id.is_some() } else { child.state == AgentState::Finished }
            });
            let ids = awaited.filter_map(|child| child.id.clone()).collect();
            return if may_wait { self.call(index, None, vec![(Action::Wait(ids), None)]) } else { NextStep::Hold };
        }
        let Some(step_index) = next else { return self.conclude(index, request) };
        let step = self.agents[index].steps[step_index].clone();
        let asks = matches!(self.permissions(index), Permissions::Ask | Permissions::Unattended)
            || step.attempt().is_some() && self.model_api.asks_only_on_request(&request.body);
        let shell = |command: String| Action::Shell { command, asks };
        let cue = shell_word(self.plan.scratch.cue());
        let stall = |seconds| shell(format!("touch {cue} && sleep {seconds}"));
        let step = match step {
            Step::Approve(attempt) => attempt.into(),
            Step::Reject(ref attempt) => match self.begin_rejection(index, attempt) {
                Ok(()) => attempt.clone().into(),
                Err(why) => {
                    self.agents[index].pass_over(step_index, Err(why));
                    return self.advance(index, request);
                }
            },
            other => other,
        };
        let (first, second) = match step {
            Step::Fault(fault) => {
                return self.meet_fault(index, step_index, fault).unwrap_or_else(|| self.advance(index, request));
            }
            Step::InterruptModel(seconds) => return self.fall_silent(index, step_index, seconds),
            Step::HookDecides(_) => {
                (shell(format!("touch {}", shell_word(self.plan.scratch.0.join(DECIDED_WORD)))), None)
            }
            Step::Shell(command) => (shell(command), None),
            Step::Compact(Compaction::Auto) => (shell("echo the context is full".to_owned()), None),
            Step::ReportTokens(_) => (shell("echo the context is large".to_owned()), None),
            Step::Denied(_) => (shell(format!("echo {DENIED_WORD}")), None),
            // A hook in the background may come late, so the command waits a while for it.
            Step::FailingHook(keys) => {
                let trace = shell_word(self.plan.scratch.0.join(failing_word(&keys)));
                (shell(format!("for _ in $(seq 40); do test -e {trace} && break; sleep 0.05; done")), None)
            }
            Step::Interrupt(seconds) if self.plan.is_in_a_terminal() => {
                let [id, finished] = self.plan.scratch.interrupted_command().map(shell_word);
                (
                    shell(format!(
                        "sh -c {}",
                        shell_word(format!("echo $$ >{id} && touch {cue} && sleep {seconds} && touch {finished}"))
                    )),
                    None,
                )
            }
            Step::Interrupt(seconds) => (stall(seconds), None),
            Step::Kill(Moment::Tool) => (stall(KILL_PATIENCE), None),
            Step::Offered(ref server) => match self.search_for_tools(server, request) {
                Some(search) => (search, None),
                None => return self.take_without_call(index, step_index, &step, request),
            },
            Step::Call(ref calls) => {
                let traffic = Traffic::read(&self.plan.scratch);
                self.agents[index].traffic_before = traffic.0.len();
                let filled = |call: &Call| {
                    let input = traffic
                        .fill(&call.server, &call.input.clone().into())?
                        .as_object()
                        .cloned()
                        .unwrap_or_default();
                    Ok((Action::Call(Call { input, ..call.clone() }), None))
                };
                return match calls.iter().map(filled).collect() {
                    Ok(filled) => {
                        self.note_unseen_calls(calls);
                        self.call(index, Some(step_index), filled)
                    }
                    Err(why) => {
                        self.agents[index].settle(step_index, Err(why));
                        self.take_without_call(index, step_index, &step, request)
                    }
                };
            }
            Step::Edit(edit) => (self.edit_action(index, edit), None),
            Step::Read(path) => (Action::Read(self.path_to_send(index, path)), None),
            Step::Tool(call) => (Action::Named { name: call.name, input: call.input.into() }, None),
            Step::Mcp(tool) => (Action::Mcp { tool, tag: format!("tag-{}", self.serial) }, None),
            Step::Skill(name) => (Action::Skill(name), None),
            Step::Worktree(name) => (Action::EnterWorktree(name), Some(Action::LeaveWorktree)),
            Step::Task(subject) => {
                self.tasks += 1;
                (Action::CreateTask(subject), Some(Action::CompleteTask(self.tasks)))
            }
            Step::Spawn(spawn) if self.agents[index].depth < CHAIN_LIMIT || !spawn.until_refused => {
                let calls = spawn.agents.iter().map(|name| self.add_child(index, name, &spawn)).collect();
                return if self.agents.len() > AGENT_LIMIT {
                    NextStep::Fail(400)
                } else {
                    self.call(index, Some(step_index), calls)
                };
            }
            other => return self.take_without_call(index, step_index, &other, request),
        };
        self.agents[index].follow_up = second.map(|action| (step_index, action));
        self.call(index, Some(step_index), vec![(first, None)])
    }

    fn take_without_call(&mut self, index: usize, step_index: usize, step: &Step, request: &Request) -> NextStep {
        let result = match step {
            Step::Offered(server) => self.compare_tools(index, server, request),
            Step::Reached(names) => self.expect_texts(index, names, request),
            Step::Kill(_) => Err("the host asked the model before it could be killed".to_owned()),
            Step::Spawn(_) => Err(format!("the host refused no spawn up to depth {CHAIN_LIMIT}")),
            Step::Compact(_) => Err("the host treated it as a prompt".to_owned()),
            Step::SkillCommand(name) if !request.text.contains(&skill_marker(name)) => {
                Err("the skill's text did not reach the model".to_owned())
            }
            _ => Ok(()),
        };
        let agent = &mut self.agents[index];
        agent.pass_over(step_index, result);
        match *step {
            Step::Touch(touched) => return NextStep::Touch(touched),
            Step::PaceMs(milliseconds) => agent.pace = Duration::from_millis(milliseconds),
            Step::Error(status) => {
                self.note("error", index, json!({ "status": status }));
                return NextStep::Fail(status);
            }
            _ => {}
        }
        self.advance(index, request)
    }

    fn add_child(&mut self, parent: usize, name: &str, spawn: &Spawn) -> (Action, Option<usize>) {
        let (index, background) = (self.agents.len(), spawn.background);
        let (depth, pace) = (self.agents[parent].depth + 1, self.agents[parent].pace);
        let script = self.agents[self.root_of(parent)].script.clone();
        let scenario = script.as_ref().map_or(&self.plan.scenario, |(_, script)| &script.scenario);
        self.agents.push(ScriptedAgent {
            parent: Some(parent),
            depth,
            background,
            pace,
            ..ScriptedAgent::new(name.to_owned(), scenario.script_of(name))
        });
        (
            Action::Spawn {
                name: format!("{name}-{index}"),
                prompt: format!("{} Take your steps.", task_marker(index)),
                background,
                agent_type: spawn.agent_type.clone(),
                fork_turns: spawn.fork_turns.clone(),
            },
            Some(index),
        )
    }

    /// The words of the steps up to `end`, which are thereby done.
    pub(super) fn take_text(&mut self, index: usize, end: usize) -> Vec<Block> {
        let agent = &mut self.agents[index];
        let mut texts = Vec::new();
        for step in agent.cursor..end {
            texts.push(match &agent.steps[step] {
                Step::Say(text) => Block::Text(text.clone()),
                Step::Stream(pieces) => Block::Pieces(pieces.clone()),
                Step::Think(text) => Block::Thinking(text.clone()),
                _ => continue,
            });
            agent.settle(step, Ok(()));
        }
        agent.cursor = agent.cursor.max(end);
        texts
    }

    fn call(&mut self, index: usize, step: Option<usize>, calls: Vec<(Action, Option<usize>)>) -> NextStep {
        if self.plan.orchestrator.is_some()
            || step.is_some_and(|step| {
                matches!(self.agents[index].steps[step], Step::Approve(_) | Step::Reject(_) | Step::Tool(_))
            })
        {
            self.agents[index].results_before = self.results_of(index).len();
        }
        let texts = step.map(|step| self.take_text(index, step + 1)).unwrap_or_default();
        let (mut message, exits_before) = (self.message(texts), ShellExits(&self.plan.scratch).end());
        for (position, (action, child)) in calls.into_iter().enumerate() {
            let id = format!("call_{}_{position}", self.serial);
            if let Some(child) = child {
                self.agents[child].call = Some(id.clone());
            }
            message.blocks.push(Block::Call { id: id.clone(), action: action.clone() });
            self.agents[index].pending.push(Pending { id, action, step, child, exits_before });
        }
        let agent = &mut self.agents[index];
        message.fills_context = step.is_some_and(|step| matches!(agent.steps[step], Step::Compact(_)));
        message.tokens =
            step.and_then(|step| if let Step::ReportTokens(tokens) = agent.steps[step] { Some(tokens) } else { None });
        agent.last = message.clone();
        NextStep::Say(message, agent.pace)
    }

    fn conclude(&mut self, index: usize, request: &Request) -> NextStep {
        if self.agents[index].state == AgentState::Running {
            self.survey_texts(index, request);
        }
        let (mut blocks, mut texts) = (self.take_text(index, self.agents[index].steps.len()), Vec::new());
        while let Some(Block::Text(text)) = blocks.pop_if(|block| matches!(block, Block::Text(_))) {
            texts.insert(0, text);
        }
        let agent = &mut self.agents[index];
        texts.extend(agent.parent.map(|_| done_marker(index)));
        if agent.state == AgentState::Running {
            agent.state = AgentState::Finished;
        }
        if texts.is_empty() && matches!(blocks.last(), Some(Block::Pieces(_))) {
            let pace = agent.pace;
            return NextStep::Say(self.message(blocks), pace);
        }
        let (text, pace) = (if texts.is_empty() { "Done.".to_owned() } else { texts.join(" ") }, agent.pace);
        let id = format!("answer_{index}");
        let block = if request.results.contains_key(&id) {
            Block::Text(text)
        } else {
            self.model_api.last_answer(&request.body, id, text)
        };
        blocks.push(block);
        NextStep::Say(self.message(blocks), pace)
    }
}
