//! The script runner's steps in which the model fails, stalls or falls silent, or the host is killed.

use super::model_api::Request;
use super::script_runner::{NextStep, ScriptRunner};
use super::scripted_agent::AgentState;
use crate::scenario::{Fault, FaultKind, Moment, Step};
use hostcontract_tables::Meaning;
use serde_json::json;
use std::time::{Duration, Instant};

impl ScriptRunner {
    /// Gives `None` for a stall, which comes with the next message.
    pub(super) fn meet_fault(&mut self, index: usize, step: usize, fault: Fault) -> Option<NextStep> {
        if self.agents[index].faults_met == 0 {
            let Fault { kind, times, seconds } = fault;
            self.note(
                "fault",
                index,
                json!({ "fault": kind, "times": times, "seconds": seconds, "retries": 0, "survived": false }),
            );
            self.agents[index].fault_fact = self.facts.len() - 1;
        }
        let agent = &mut self.agents[index];
        agent.faults_met += 1;
        if agent.faults_met == fault.times {
            agent.faults_met = 0;
            agent.pass_over(step, Ok(()));
        }
        if fault.kind == FaultKind::Stall {
            agent.stall = Some(Duration::from_secs(fault.seconds.into()));
            return None;
        }
        agent.failed_at = Some((Instant::now(), fault));
        Some(NextStep::Fault(fault))
    }

    /// If the agent's last request met a fault, notes how the host asks again.
    pub(super) fn note_retry(&mut self, index: usize, request: &Request) {
        let agent = &mut self.agents[index];
        let Some((failed_at, fault)) = agent.failed_at.take() else { return };
        let fact = &mut self.facts[agent.fault_fact];
        fact["retries"] = json!(fact["retries"].as_u64().unwrap_or(0) + 1);
        (fact["survived"], fact["streamed"]) = (json!(agent.faults_met == 0), json!(request.body["stream"] == true));
        if fault.kind == FaultKind::RateLimit {
            fact["waited"] = json!(fact["waited"] != false && failed_at.elapsed().as_secs() >= fault.seconds.into());
        }
    }

    /// How long the agent's next message stalls, and the place of the record of that.
    pub(crate) fn take_stall(&mut self, index: usize) -> Option<(Duration, usize)> {
        let agent = &mut self.agents[index];
        agent.is_stalled = agent.stall.is_some();
        Some((agent.stall.take()?, agent.fault_fact))
    }

    /// The host has not hung up during the stall that this record is about.
    pub(crate) fn end_stall(&mut self, index: usize, fact: usize) {
        self.agents[index].is_stalled = false;
        if let Some(fact) = self.facts.get_mut(fact) {
            fact["survived"] = json!(true);
        }
    }

    /// What the agent has to say goes out first, so that an orchestrator has something to react to.
    pub(super) fn fall_silent(&mut self, index: usize, step: usize, seconds: u32) -> NextStep {
        let blocks = self.take_text(index, step + 1);
        NextStep::FallSilent(self.message(blocks), Duration::from_secs(seconds.into()))
    }

    pub(super) fn is_silent(&self) -> bool {
        self.agents.iter().any(|agent| matches!(agent.open_step(), Some((_, Step::InterruptModel(_)))))
    }

    pub(crate) fn end_silence(&mut self, index: usize, has_lasted: bool) {
        let agent = &mut self.agents[index];
        let Some(step) = agent.steps.iter().position(|step| matches!(step, Step::InterruptModel(_))) else { return };
        if has_lasted {
            return agent.settle(step, Err("nobody interrupted the host while the model was silent".to_owned()));
        }
        agent.settle(step, Ok(()));
        self.note("interrupt_model", index, json!({}));
    }

    /// The turn that waits for its host to be killed, and at which moment.
    pub(crate) fn awaited_kill(&self) -> Option<(usize, Moment)> {
        let is_in_a_call = |turn: &usize| matches!(self.agents[*turn].open_step(), Some((_, Step::Kill(Moment::Tool))));
        let at_start =
            || self.open_turns().next().filter(|turn| self.agents[*turn].steps == [Step::Kill(Moment::Start)]);
        let in_a_call = (0..self.plan.scenario.turn.len()).find(is_in_a_call);
        in_a_call.map(|turn| (turn, Moment::Tool)).or_else(|| Some((at_start()?, Moment::Start)))
    }

    pub(crate) fn note_kill(&mut self, has_died: bool) {
        let Some((turn, _)) = self.awaited_kill() else { return };
        if self.agents[turn].id.is_none() {
            // The model never hears of a session that is killed at its start, so only its hook names it.
            let start = self.plan.payloads_that_mean(&[Meaning::SessionStart]).pop().unwrap_or_default();
            self.agents[turn].id = Some(start[&self.plan.identity.session].as_str().unwrap_or_default().to_owned());
        }
        self.turn = turn;
        self.end_turn(true);
        let root = &mut self.agents[turn];
        root.state = AgentState::Stopped;
        if !has_died {
            let why = "the orchestrator started the host by its full path, so hostcontract does not know which process to kill";
            root.settle(root.steps.len().saturating_sub(1), Err(why.to_owned()));
        }
    }
}
