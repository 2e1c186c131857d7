//! The script runner's steps that look at a request, or at the traffic of a server, and decide nothing.

use super::delivery;
use super::delivery::Receiver;
use super::facts::{Arrival, Facts};
use super::model_api::{Action, Request};
use super::request_texts::RequestTexts;
use super::script_runner::ScriptRunner;
use super::tools;
use crate::mcp::{Exchange, Traffic};
use crate::protocol::{Loss, Orchestrator, Plan};
use crate::scenario::{Call, Step, Text};
use hostcontract_base::text::clip;
use hostcontract_tables::Channel;

/// The context entries of the last request that an orchestrator sent for `thread`.
fn last_entries(plan: &Plan, (pointer, text_key): &(String, String), thread: &str) -> Vec<(String, Text)> {
    let mut messages =
        plan.scratch.records(Channel::Rpc).into_iter().rev().filter(|message| message.to_string().contains(thread));
    let entries = messages.find_map(|message| message.pointer(pointer)?.as_object().cloned()).unwrap_or_default();
    entries.into_iter().filter_map(|(key, entry)| Some((key, Text::of(entry[text_key].as_str()?)))).collect()
}

impl ScriptRunner {
    fn receiver(&self, index: usize) -> Receiver<'_> {
        let agent = &self.agents[index];
        Receiver {
            label: &agent.label,
            turn: self.root_of(index),
            depth: agent.depth,
            compacted: self.compacted,
            earlier: &self.facts,
            scratch: &self.plan.scratch,
        }
    }

    fn keep(&mut self, index: usize, facts: Facts) {
        for fact in facts.records {
            self.note_fact(index, fact);
        }
        self.losses.extend(facts.losses);
    }

    pub(super) fn survey_texts(&mut self, index: usize, request: &Request) {
        let plan = self.plan.clone();
        let facts = match &plan.orchestrator {
            None if !plan.scenario.text.is_empty() => {
                delivery::survey(&plan.scenario, &self.receiver(index), &RequestTexts::of(&request.body))
            }
            Some(Orchestrator { entries: Some(place), .. }) => {
                let entries = last_entries(&plan, place, &request.agent);
                delivery::survey_sent(&entries, &self.receiver(index), &RequestTexts::of(&request.body))
            }
            _ => return,
        };
        self.keep(index, facts);
    }

    pub(super) fn expect_texts(&mut self, index: usize, names: &[String], request: &Request) -> Result<(), String> {
        let losses =
            delivery::expect(&self.plan.scenario, names, &self.receiver(index), &RequestTexts::of(&request.body));
        let verdict = losses.first().map_or(Ok(()), |loss| Err(loss.message.clone()));
        self.losses.extend(losses);
        verdict
    }

    /// Holds a request against every `not_reached` step of its agent and of those above it, wherever that stands among
    /// the others. A subagent may get a text that it expects with `reached`.
    pub(super) fn expect_no_texts(&mut self, index: usize, request: &Request) {
        let (agent, texts) = (&self.agents[index], std::cell::LazyCell::new(|| RequestTexts::of(&request.body)));
        let is_expected = |name: &String| {
            agent.steps.iter().any(|step| matches!(step, Step::Reached(_)) && step.texts().contains(name))
        };
        let mut forbidden = Vec::new();
        for owner in std::iter::successors(Some(index), |own| self.agents[*own].parent) {
            let steps = self.agents[owner].steps.iter().enumerate();
            for (place, step) in steps.filter(|(_, step)| matches!(step, Step::NotReached(_))) {
                let names = step.texts().iter().filter(|name| owner == index || !is_expected(name));
                forbidden.extend(names.map(|name| ((owner, place), name)));
            }
        }
        let mut failed = Vec::new();
        for (place, name) in forbidden {
            let message = match texts.holds(self.plan.scenario.text[name].content()) {
                Arrival::Whole => {
                    format!(
                        "the text `{name}` reached the model in {}, but `not_reached` forbids that anywhere in the turn",
                        agent.label
                    )
                }
                Arrival::Cut => {
                    format!(
                        "a part of the text `{name}` reached the model in {}, but `not_reached` forbids that anywhere in the turn",
                        agent.label
                    )
                }
                Arrival::Absent => continue,
            };
            let consequence = "the model and its provider see it".to_owned();
            failed.push((place, message.clone()));
            self.losses.push(Loss { message, consequence, fact: serde_json::json!({ "help": "look for it in the prompt, in files that the host loads, in the output of tools, and in this scenario's own steps, which the model gets too" }) });
        }
        failed.into_iter().for_each(|((owner, place), why)| self.agents[owner].settle(place, Err(why)));
    }

    /// The search for the tools of `server`, if the host keeps some of them from the model until it asks.
    pub(super) fn search_for_tools(&self, server: &str, request: &Request) -> Option<Action> {
        let traffic = Traffic::read(&self.plan.scratch);
        let tools = traffic.tools(server);
        let hidden = tools.keys().filter(|tool| self.model_api.offered(&request.body, server, tool).is_none());
        let tools: Vec<String> = hidden.map(|tool| (*tool).to_owned()).collect();
        (!tools.is_empty()).then(|| Action::FindTools { server: server.to_owned(), tools })
    }

    pub(super) fn compare_tools(&mut self, index: usize, name: &str, request: &Request) -> Result<(), String> {
        let (plan, traffic) = (self.plan.clone(), Traffic::read(&self.plan.scratch));
        let (server, advertised) = (&plan.scenario.server[name], traffic.tools(name));
        if advertised.is_empty() {
            return Err(traffic.failure(name).unwrap_or("the server gave the host no tools").to_owned());
        }
        for (tool, advertised) in advertised {
            let offered = self.model_api.offered(&request.body, name, tool);
            self.keep(index, tools::compare((name, server), advertised, offered.as_ref()));
        }
        Ok(())
    }

    /// Whether each of the calls of one message got a result from its server that is no error.
    pub(super) fn review_calls(&mut self, index: usize, calls: &[Call], answer: &str) -> Result<(), String> {
        let (plan, traffic) = (self.plan.clone(), Traffic::read(&self.plan.scratch));
        let since = traffic.0.get(self.agents[index].traffic_before..).unwrap_or_default();
        for (name, server) in plan.scenario.server.iter().filter(|(_, server)| !server.of_orchestrator) {
            let own: Vec<&Call> = calls.iter().filter(|call| call.server == *name).collect();
            let passed: Vec<&Exchange> =
                since.iter().filter(|(of, _)| of == name).map(|(_, exchange)| exchange).collect();
            for call in &own {
                let results = passed.iter().filter_map(|exchange| match exchange {
                    Exchange::Result { tool, value, is_error, .. } if *tool == call.tool => Some((value, *is_error)),
                    _ => None,
                });
                if let Some((error, _)) = results.clone().find(|(_, is_error)| *is_error) {
                    return Err(format!("`{}` failed: {}", call.tool, clip(&error.to_string(), 200)));
                }
                if results.count() < own.iter().filter(|other| other.tool == call.tool).count() {
                    let unanswered =
                        || format!("`{}` got no result from its server; the host answered: {answer}", call.tool);
                    return Err(traffic.failure(name).map_or_else(unanswered, str::to_owned));
                }
            }
            if let Some(fact) = tools::concurrency(server, &own, &passed, &traffic) {
                self.note_fact(index, fact);
            }
        }
        Ok(())
    }
}
