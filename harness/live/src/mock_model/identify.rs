//! Tells whose a request is: a child's by the marker in its prompt, and otherwise a root's.

use super::model_api::{Request, RequestKind};
use super::script_runner::{ScriptRunner, task_marker};
use super::scripted_agent::{AgentState, ScriptedAgent};
use crate::drivers::parts_of_a_request;
use crate::protocol::Loss;
use crate::scenario::{Compaction, Opening, Permissions, Step, Turn};
use hostcontract_tables::Meaning;
use serde_json::json;

impl ScriptRunner {
    pub(super) fn root_of(&self, agent: usize) -> usize {
        std::iter::successors(Some(agent), |agent| self.agents[*agent].parent).last().unwrap_or(agent)
    }

    pub(super) fn permissions(&self, agent: usize) -> Permissions {
        self.plan.scenario.turn.get(self.root_of(agent)).map(|turn| turn.permissions).unwrap_or_default()
    }

    pub(crate) fn turn_number(&self) -> usize {
        self.agents[..=self.turn].iter().filter(|agent| agent.parent.is_none()).count()
    }

    pub(super) fn identify(&mut self, request: &Request) -> usize {
        let is_asking = |agent: &ScriptedAgent| agent.id.as_ref() == Some(&request.agent);
        let children = || self.agents.iter().enumerate().filter(|(_, agent)| agent.parent.is_some());
        // A root's history holds its children's markers too.
        let is_root = self.agents.iter().any(|agent| agent.parent.is_none() && is_asking(agent));
        // A child that starts with its parent's turns has its siblings' markers too, and its own after them.
        let is_new =
            |(_, agent): &(usize, &ScriptedAgent)| !is_root && agent.id.is_none() && agent.state == AgentState::Running;
        let marked =
            || children().filter(is_new).filter_map(|child| Some((request.text.rfind(&task_marker(child.0))?, child)));
        match children()
            .find(|(_, agent)| is_asking(agent))
            .or_else(|| Some(marked().max_by_key(|(place, _)| *place)?.1))
        {
            Some((child, _)) => child,
            None if self.plan.orchestrator.is_some() => self.root_for_prompt(request),
            None => self.turn,
        }
    }

    /// The turns that no request has been given to.
    pub(crate) fn open_turns(&self) -> impl Iterator<Item = usize> {
        (0..self.plan.scenario.turn.len())
            .filter(|turn| self.agents[*turn].id.is_none() && !self.plan.left_out.contains(turn))
    }

    /// An orchestrator does not say when a turn begins, and may run several sessions at once. So a session that is
    /// not in the middle of a turn gets the next one, and past the last it gets a plain answer.
    fn root_for_prompt(&mut self, request: &Request) -> usize {
        let turns = &self.plan.scenario.turn;
        let latest =
            self.agents.iter().rposition(|agent| agent.parent.is_none() && agent.id.as_ref() == Some(&request.agent));
        let whole = self.model_api.whole_prompt(request);
        // A host puts a prompt that got no answer into the same message as the next.
        let unanswered = latest.map(|root| &self.agents[root]).filter(|root| root.state != AgentState::Finished);
        let rest = unanswered.and_then(|root| whole.strip_prefix(&root.prompt)).map(str::trim_start);
        let prompt = rest.filter(|rest| !rest.is_empty()).unwrap_or(&whole);
        let is_meant = |turn: &Turn| turn.is_for(prompt) || turn.is_for(&request.prompt);
        let next = self.open_turns().find(|turn| is_meant(&turns[*turn]));
        let is_due =
            request.kind == RequestKind::Turn || next.map(|next| &turns[next]).is_some_and(Turn::is_compaction);
        let (starts, prompts) = self.openings(&request.agent);
        let is_over = |index: usize, root: &ScriptedAgent| {
            // A background child that ends can fire a prompt hook too.
            let has_background = self.agents.iter().any(|child| child.parent == Some(index) && child.background);
            root.state != AgentState::Running
                || root.steps.first() == Some(&Step::Compact(Compaction::Manual))
                || prompts > root.openings.1 && (starts > root.openings.0 || !has_background)
        };
        match latest {
            Some(root) if !is_due || !is_over(root, &self.agents[root]) => return root,
            Some(root) => self.agents[root].cut_short(),
            None => {}
        }
        let script = is_due.then(|| self.scripts.take(&self.plan.host, is_meant)).flatten();
        let names_prompts = turns.iter().any(|turn| turn.for_prompt.is_some()) || self.scripts.name_prompts();
        if next.is_none() && script.is_none() && names_prompts {
            let awaited = self.open_turns().next().and_then(|turn| turns[turn].for_prompt.as_ref());
            self.unanswered_prompts += 1;
            let shown = hostcontract_base::text::clip(prompt, if self.unanswered_prompts > 1 { 40 } else { 400 });
            let number = 1 + self.agents.iter().filter(|root| root.parent.is_none() && root.id.is_some()).count();
            let message = match awaited {
                Some(pattern) => format!(
                    "prompt {number} of the orchestrator matches no remaining turn, the first of which has `for_prompt = '{pattern}'`; the prompt was {shown:?}"
                ),
                None => format!(
                    "the orchestrator sent an extra prompt, number {number}, which no remaining turn answers: {shown:?}"
                ),
            };
            self.losses.push(Loss {
                message,
                consequence: "the mock model answered it with \"Done.\" and took no step".to_owned(),
                fact: json!({ "help": if self.plan.scripts.is_some() { "correct the program, or add a script that matches, with `repeat` if the prompt may come again" } else { "correct the program, or add a turn for this prompt; each turn answers only one" } }),
            });
        }
        self.turn = next.unwrap_or_else(|| {
            let own = script.as_ref().map(|(_, script)| ScriptedAgent::new(script.label.clone(), &script.turn().steps));
            self.agents.push(ScriptedAgent {
                script,
                ..own.unwrap_or_else(|| ScriptedAgent::new("a further turn".to_owned(), &[]))
            });
            self.agents.len() - 1
        });
        self.agents[self.turn].openings = (starts, prompts);
        self.agents[self.turn].prompt = prompt.to_owned();
        self.check_session(request);
        self.turn
    }

    /// How many starts and prompts the root of `session` has had, by its hooks.
    fn openings(&self, session: &str) -> (usize, usize) {
        let (payloads, identity) = (self.plan.payloads(), &self.plan.identity);
        let own = || {
            payloads.iter().filter(|payload| {
                payload[&identity.session] == session
                    && identity.agent.as_ref().is_none_or(|key| payload[key].is_null())
            })
        };
        let count = |means: Meaning| {
            own()
                .filter(|payload| {
                    self.plan.events.iter().any(|event| event.means == means && payload[&identity.event] == event.name)
                })
                .count()
        };
        (count(Meaning::SessionStart), count(Meaning::PromptSubmit))
    }

    /// Holds the session that an orchestrator runs the latest turn in against the one that the turn names.
    fn check_session(&mut self, request: &Request) {
        let before = self.turn.checked_sub(1).and_then(|before| self.agents[before].id.as_ref());
        let turn = self.plan.scenario.turn.get(self.turn);
        let has_started_anew =
            || self.compacted.is_none() && self.agents[self.turn].openings.0 > self.agents[self.turn - 1].openings.0;
        let has_history = || {
            parts_of_a_request(&request.body).messages.iter().any(|message| message.role == "assistant")
                || !request.results.is_empty()
                || self.has_started_from_another(&request.agent)
        };
        // With `for_prompt`, the turns need not run in the order of the file.
        let is_known = self.agents.iter().any(|root| root.parent.is_none() && root.id.as_ref() == Some(&request.agent));
        let goes_on = turn.is_some_and(|turn| turn.same_process);
        let found = match (turn.and_then(|turn| turn.session), before) {
            (session, None)
                if self.turn > 0
                    && (goes_on || session == Some(Opening::Resume))
                    && !self.plan.left_out.contains(&(self.turn - 1)) =>
            {
                "earlier than the turn before it, whose session it should continue"
            }
            (_, Some(before)) if goes_on && (*before != request.agent || has_started_anew()) => {
                "in a new process, but the scenario expects the process of the turn before"
            }
            (Some(Opening::Resume), Some(before)) if *before != request.agent => {
                "in a new session, but the scenario expects it to resume the session of the turn before"
            }
            (Some(Opening::Resume), None) if !is_known && self.agents.iter().any(|root| root.id.is_some()) => {
                "in a new session, but the scenario expects it to resume an earlier one"
            }
            (Some(Opening::New), _) if is_known => {
                "in the session of an earlier turn, but the scenario expects a new one"
            }
            (Some(Opening::New), _) if has_history() => {
                "under a new id, but with the history of an earlier session, and the scenario expects a new one"
            }
            _ => return,
        };
        let message = format!("turn {} ran {found}", self.turn + 1);
        self.losses.push(Loss {
            message,
            consequence: "the model did not get the conversation that the scenario expects".to_owned(),
            fact: json!({ "help": "correct the program, or the turn's `session` or `same_process`" }),
        });
    }

    /// Whether the host has told its hooks that `session` carries an earlier one on. That one may have had no answer.
    fn has_started_from_another(&self, session: &str) -> bool {
        let starts = self.plan.payloads_that_mean(&[hostcontract_tables::Meaning::SessionStart]);
        let own = starts.iter().find(|start| start[&self.plan.identity.session] == session);
        let sources = [hostcontract_cases::Action::RESUMED, hostcontract_cases::Action::FORKED];
        own.and_then(serde_json::Value::as_object)
            .is_some_and(|start| start.values().any(|value| sources.iter().any(|source| value == source)))
    }

    pub(super) fn introduce(&mut self, index: usize, request: &Request) {
        // A host may not say whose conversation it wants summarised. It is then that of the turn before.
        let before = self.agents[..index.min(self.turn)].last().and_then(|root| root.id.clone());
        let id = before.filter(|_| request.agent.is_empty()).unwrap_or_else(|| request.agent.clone());
        let earlier_turns = self.agents.iter().filter(|agent| agent.id.as_ref() == Some(&id));
        let answered_before =
            earlier_turns.map(|root| root.state == AgentState::Finished).reduce(|any, finished| any || finished);
        self.remember(index, request);
        self.agents[index].id = Some(id);
        let ScriptedAgent { parent, call, background, label, .. } = &self.agents[index];
        let parent = parent.and_then(|parent| self.agents[parent].id.clone());
        let goes_on = self.plan.scenario.turn.get(index).is_some_and(|turn| turn.same_process);
        match answered_before {
            Some(_) if goes_on => {}
            Some(answered) => self.note("resume", index, json!({ "answered_before": answered })),
            None => self.note(
                "agent",
                index,
                json!({ "name": label, "parent": parent, "call": call, "background": background }),
            ),
        }
    }

    /// Notes what the first request of a resumed turn holds of the turn before, and of a call that it left open.
    fn remember(&mut self, index: usize, request: &Request) {
        let turns = &self.plan.scenario.turn;
        let before =
            (0..index.min(turns.len())).rfind(|turn| !turns[*turn].steps.is_empty() && !turns[*turn].is_compaction());
        let Some(before) = before.filter(|_| turns.get(index).is_some_and(|turn| turn.opening() == Opening::Resume))
        else {
            return;
        };
        let prompt = json!(self.plan.scenario.scripted_prompt(before)).to_string();
        let mut memory = json!({ "has_history": request.text.contains(prompt.trim_matches('"')) });
        if let Some(call) = self.agents[before].pending.first() {
            memory["open_call"] = json!(if request.results.contains_key(&call.id) { "answered" } else { "dropped" });
        }
        self.agents[index].memory = memory;
    }
}
