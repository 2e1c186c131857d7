//! Decides what each agent is told next, and so knows the true agent tree.
//!
//! A marker in a spawn's prompt ties the child's requests to its script. Hooks play no part in that.

use super::actor::{Actor, Life, Pending};
use super::wire::{Action, Block, Message, Request, RequestKind, Wire};
use super::{DENIED_WORD, failing_word, skill_marker};
use crate::live::mcp::Traffic;
use crate::live::protocol::{Loss, Outcome, Plan, TrueAgent};
use crate::live::scenario::{Call, Compaction, Moment, Opening, Permissions, Step, Touched};

use crate::text::shell_word;
use serde_json::{Value, json};
use std::sync::Arc;
use std::time::Duration;

/// A chain that is to end in a refusal is given up at this depth, or this many agents.
const CHAIN_LIMIT: u32 = 12;
const ACTOR_LIMIT: usize = 1000;
/// How many seconds a command waits for its host to be killed.
const KILL_PATIENCE: u32 = 30;

pub(super) enum Direction {
    Say(Message, Duration),
    Fail(u16),
    /// Ask again shortly.
    Hold,
    /// Change a file, and ask again.
    Touch(Touched),
}

pub(super) struct Director {
    pub(super) wire: &'static dyn Wire,
    pub(super) plan: Arc<Plan>,
    /// One root for each turn, and then the children as they are spawned.
    pub(super) actors: Vec<Actor>,
    /// The root of the latest turn.
    pub(super) turn: usize,
    /// The root of the last turn in which the conversation was compacted.
    pub(super) compacted: Option<usize>,
    pub(super) losses: Vec<Loss>,
    serial: usize,
    tasks: usize,
    /// The model channel.
    pub(super) facts: Vec<Value>,
    pub(super) refusals: Vec<u32>,
}

pub(super) fn task_marker(actor: usize) -> String {
    format!("[[task:{actor}]]")
}

fn done_marker(actor: usize) -> String {
    format!("[[done:{actor}]]")
}

impl Director {
    pub fn new(wire: &'static dyn Wire, plan: Arc<Plan>) -> Self {
        let roots = plan
            .scenario
            .turn
            .iter()
            .enumerate()
            .map(|(index, turn)| Actor::new(format!("turn {}", index + 1), &turn.steps));
        Self {
            wire,
            actors: roots.collect(),
            plan,
            turn: 0,
            compacted: None,
            losses: Vec::new(),
            serial: 0,
            tasks: 0,
            facts: Vec::new(),
            refusals: Vec::new(),
        }
    }

    pub fn begin_turn(&mut self, index: usize) {
        self.turn = index;
        if self.plan.scenario.turn[index].opening() != Opening::Resume {
            self.tasks = 0;
        }
    }

    pub fn end_turn(&mut self, as_planned: bool) -> Value {
        let has_cue = std::fs::remove_file(self.plan.scratch.cue()).is_ok();
        let root = &mut self.actors[self.turn];
        let open = if root.steps == [Step::Kill(Moment::Start)] { Some((0, &root.steps[0])) } else { root.open_step() };
        let mut heard = root.memory.clone();
        heard["asked_model"] = json!(root.id.is_some());
        if let Some((index, step @ (Step::Interrupt(_) | Step::Kill(_)))) = open.filter(|_| as_planned) {
            let kind = step.kind();
            root.settle(index, if has_cue { Ok(()) } else { Err(format!("the moment to {kind} the host never came")) });
            root.life = Life::Stopped;
            self.note(&kind, self.turn, json!({}));
        }
        heard
    }

    pub fn finish(&mut self, outcome: &mut Outcome) -> Vec<Value> {
        outcome.steps = self.actors.iter().flat_map(Actor::reports).collect();
        outcome.agents = self
            .facts
            .iter()
            .filter(|fact| fact["kind"] == "agent")
            .filter_map(|fact| serde_json::from_value::<TrueAgent>(fact.clone()).ok())
            .collect();
        outcome.refusals = std::mem::take(&mut self.refusals);
        outcome.losses = std::mem::take(&mut self.losses);
        std::mem::take(&mut self.facts)
    }

    pub(super) fn note_fact(&mut self, actor: usize, fact: Value) {
        self.note("", actor, fact);
    }

    pub(super) fn note(&mut self, kind: &str, actor: usize, details: Value) {
        let root = self.root_of(actor);
        let Actor { id, depth, turn, .. } = &self.actors[actor];
        let mut fact =
            json!({ "kind": kind, "session": self.actors[root].id, "agent": id, "depth": depth, "turn": turn });
        if let (Some(fact), Value::Object(details)) = (fact.as_object_mut(), details) {
            fact.extend(details);
            fact.retain(|_, value| !value.is_null());
        }
        self.facts.push(fact);
    }

    /// Takes in what a request shows, and says whose it is.
    pub fn hear(&mut self, request: &Request) -> usize {
        let index = self.identify(request);
        self.actors[index].turn.clone_from(&request.turn);
        if self.actors[index].id.is_none() {
            self.introduce(index, request);
        }
        while let Some(call) = self.actors[index].take_answered(request) {
            self.take_result(index, &call, &request.results[&call.id], request);
        }
        for child in 0..self.actors.len() {
            let Actor { parent, life, background, ref id, .. } = self.actors[child];
            if parent == Some(index) && life == Life::Finished && request.text.contains(&done_marker(child)) {
                self.note("heard", index, json!({ "child": id, "background": background }));
                self.actors[child].life = Life::Heard;
            }
        }
        index
    }

    pub fn direct(&mut self, index: usize, request: &Request) -> Direction {
        if let Some((step, Step::ReportTokens(tokens))) = self.actors[index].open_step() {
            let compacted = request.kind == RequestKind::Compaction;
            if compacted || self.actors[index].pending.is_empty() {
                self.note("usage", index, json!({ "tokens": tokens, "compacted": compacted }));
                self.actors[index].settle(step, Ok(()));
            }
        }
        let root = self.root_of(index);
        let actor = &mut self.actors[index];
        if request.kind == RequestKind::Compaction {
            self.compacted = Some(root).filter(|_| root == index).or(self.compacted);
            let manual = (actor.steps.first() == Some(&Step::Compact(Compaction::Manual))).then_some(0);
            let asked =
                manual.or(actor.open_step().filter(|(_, step)| matches!(step, Step::Compact(_))).map(|(step, _)| step));
            asked.into_iter().for_each(|step| actor.settle(step, Ok(())));
            // The results of earlier calls may go with the history that is summarised.
            actor.pending.clear();
            self.note("compaction", index, json!({}));
            return Direction::Say(
                self.message(vec![Block::Text("<summary>The scenario goes on.</summary>".to_owned())]),
                Duration::ZERO,
            );
        }
        match (actor.open_step(), actor.cursor.checked_sub(1).map(|last| &actor.steps[last])) {
            // A host sends a failed request again, so the error has to last.
            (_, Some(Step::Error(status))) => return Direction::Fail(*status),
            _ if !actor.pending.is_empty() => return Direction::Say(actor.last.clone(), actor.pace),
            (Some((step, Step::Compact(_))), _) => {
                actor.settle(step, Err("the host went on without compacting".to_owned()))
            }
            (Some((step, Step::Interrupt(_) | Step::Kill(_))), _) => {
                actor.settle(step, Err("the host went on with the turn".to_owned()))
            }
            _ => {}
        }
        actor.offered_spawn = request.offers_spawn;
        self.advance(index, request)
    }

    fn message(&mut self, blocks: Vec<Block>) -> Message {
        self.serial += 1;
        Message { id: format!("msg_{}", self.serial), blocks, ..Message::default() }
    }

    fn advance(&mut self, index: usize, request: &Request) -> Direction {
        if let Some((step, action)) = self.actors[index].follow_up.take() {
            return self.call(index, Some(step), vec![(action, None)]);
        }
        // Text goes out with the next message, so it is passed over until that is known.
        let actor = &mut self.actors[index];
        let next = (actor.cursor..actor.steps.len()).find(|step| !matches!(actor.steps[*step], Step::Say(_)));
        let is_ending = next.is_none_or(|step| actor.steps[step].ends_the_turn());
        let awaited = self.actors.iter().filter(|child| {
            child.parent == Some(index)
                && matches!(child.life, Life::Running | Life::Finished)
                && (is_ending || !child.background)
        });
        if awaited.clone().next().is_some() {
            let may_wait = awaited
                .clone()
                .all(|child| if self.wire.can_wait() { child.id.is_some() } else { child.life == Life::Finished });
            let ids = awaited.filter_map(|child| child.id.clone()).collect();
            return if may_wait { self.call(index, None, vec![(Action::Wait(ids), None)]) } else { Direction::Hold };
        }
        let Some(step_index) = next else { return self.conclude(index, request) };
        let step = self.actors[index].steps[step_index].clone();
        let asks = matches!(self.permissions(index), Permissions::Ask | Permissions::Unattended);
        let shell = |command: String| Action::Shell { command, asks };
        let stall = |seconds| shell(format!("touch {} && sleep {seconds}", shell_word(self.plan.scratch.cue())));
        let (first, second) = match step {
            Step::Shell(command) => (shell(command), None),
            Step::Compact(Compaction::Auto) => (shell("echo the context is full".to_owned()), None),
            Step::ReportTokens(_) => (shell("echo the context is large".to_owned()), None),
            Step::Denied(_) => (shell(format!("echo {DENIED_WORD}")), None),
            // A hook in the background may come late, so the command waits a while for it.
            Step::FailingHook(keys) => {
                let trace = shell_word(self.plan.scratch.0.join(failing_word(&keys)));
                (shell(format!("for _ in $(seq 40); do test -e {trace} && break; sleep 0.05; done")), None)
            }
            Step::Interrupt(seconds) => (stall(seconds), None),
            Step::Kill(Moment::Tool) => (stall(KILL_PATIENCE), None),
            Step::Offered(ref server) => match self.search_for_tools(server, request) {
                Some(search) => (search, None),
                None => return self.take_without_call(index, step_index, &step, request),
            },
            Step::Call(ref calls) => {
                let traffic = Traffic::read(&self.plan.scratch);
                self.actors[index].traffic_before = traffic.0.len();
                let filled = |call: &Call| {
                    let input = traffic
                        .fill(&call.server, &call.input.clone().into())?
                        .as_object()
                        .cloned()
                        .unwrap_or_default();
                    Ok((Action::Call(Call { input, ..call.clone() }), None))
                };
                return match calls.iter().map(filled).collect() {
                    Ok(calls) => self.call(index, Some(step_index), calls),
                    Err(why) => {
                        self.actors[index].settle(step_index, Err(why));
                        self.take_without_call(index, step_index, &step, request)
                    }
                };
            }
            Step::Edit(edit) => (Action::Edit(edit), None),
            Step::Read(path) => (Action::Read(path), None),
            Step::Mcp(tool) => (Action::Mcp { tool, tag: format!("tag-{}", self.serial) }, None),
            Step::Skill(name) => (Action::Skill(name), None),
            Step::Worktree(name) => (Action::EnterWorktree(name), Some(Action::LeaveWorktree)),
            Step::Task(subject) => {
                self.tasks += 1;
                (Action::CreateTask(subject), Some(Action::CompleteTask(self.tasks)))
            }
            Step::Spawn(spawn) if self.actors[index].depth < CHAIN_LIMIT || !spawn.until_refused => {
                let calls = spawn.agents.iter().map(|name| self.cast(index, name, spawn.background)).collect();
                return if self.actors.len() > ACTOR_LIMIT {
                    Direction::Fail(400)
                } else {
                    self.call(index, Some(step_index), calls)
                };
            }
            other => return self.take_without_call(index, step_index, &other, request),
        };
        self.actors[index].follow_up = second.map(|action| (step_index, action));
        self.call(index, Some(step_index), vec![(first, None)])
    }

    fn take_without_call(&mut self, index: usize, step_index: usize, step: &Step, request: &Request) -> Direction {
        let result = match step {
            Step::Offered(server) => self.compare_tools(index, server, request),
            Step::Reached(names) => {
                self.expect_texts(index, names, request);
                Ok(())
            }
            Step::Kill(_) => Err("the host asked the model before it could be killed".to_owned()),
            Step::Spawn(_) => Err(format!("the host refused no spawn up to depth {CHAIN_LIMIT}")),
            Step::Compact(_) => Err("the host took it for a prompt".to_owned()),
            Step::SkillCommand(name) if !request.text.contains(&skill_marker(name)) => {
                Err("the skill's text did not reach the model".to_owned())
            }
            _ => Ok(()),
        };
        let actor = &mut self.actors[index];
        actor.settle(step_index, result);
        // Text before this step moves behind it, to go out with the next message.
        actor.steps[actor.cursor..=step_index].rotate_right(1);
        actor.states[actor.cursor..=step_index].rotate_right(1);
        actor.cursor += 1;
        match *step {
            Step::Touch(touched) => return Direction::Touch(touched),
            Step::PaceMs(milliseconds) => actor.pace = Duration::from_millis(milliseconds),
            Step::Error(status) => {
                self.note("error", index, json!({ "status": status }));
                return Direction::Fail(status);
            }
            _ => {}
        }
        self.advance(index, request)
    }

    fn cast(&mut self, parent: usize, name: &str, background: bool) -> (Action, Option<usize>) {
        let index = self.actors.len();
        let (depth, pace) = (self.actors[parent].depth + 1, self.actors[parent].pace);
        self.actors.push(Actor {
            parent: Some(parent),
            depth,
            background,
            pace,
            ..Actor::new(name.to_owned(), self.plan.scenario.script_of(name))
        });
        (
            Action::Spawn {
                name: format!("{name}-{index}"),
                prompt: format!("{} Take your steps.", task_marker(index)),
                background,
            },
            Some(index),
        )
    }

    /// The `say` steps up to `end`, which are thereby done.
    fn take_text(&mut self, index: usize, end: usize) -> Vec<String> {
        let actor = &mut self.actors[index];
        let mut texts = Vec::new();
        for step in actor.cursor..end {
            if let Step::Say(text) = &actor.steps[step] {
                texts.push(text.clone());
                actor.settle(step, Ok(()));
            }
        }
        actor.cursor = actor.cursor.max(end);
        texts
    }

    fn call(&mut self, index: usize, step: Option<usize>, calls: Vec<(Action, Option<usize>)>) -> Direction {
        let texts = step.map(|step| self.take_text(index, step + 1)).unwrap_or_default();
        let mut message = self.message(texts.into_iter().map(Block::Text).collect());
        for (position, (action, child)) in calls.into_iter().enumerate() {
            let id = format!("call_{}_{position}", self.serial);
            if let Some(child) = child {
                self.actors[child].call = Some(id.clone());
            }
            message.blocks.push(Block::Call { id: id.clone(), action: action.clone() });
            self.actors[index].pending.push(Pending { id, action, step, child });
        }
        let actor = &mut self.actors[index];
        message.fills_context = step.is_some_and(|step| matches!(actor.steps[step], Step::Compact(_)));
        message.tokens =
            step.and_then(|step| if let Step::ReportTokens(tokens) = actor.steps[step] { Some(tokens) } else { None });
        actor.last = message.clone();
        Direction::Say(message, actor.pace)
    }

    fn conclude(&mut self, index: usize, request: &Request) -> Direction {
        if self.actors[index].life == Life::Running {
            self.survey_texts(index, request);
        }
        let mut texts = self.take_text(index, self.actors[index].steps.len());
        let actor = &mut self.actors[index];
        texts.extend(actor.parent.map(|_| done_marker(index)));
        if actor.life == Life::Running {
            actor.life = Life::Finished;
        }
        let (text, pace) = (if texts.is_empty() { "Done.".to_owned() } else { texts.join(" ") }, actor.pace);
        Direction::Say(self.message(vec![Block::Text(text)]), pace)
    }
}
