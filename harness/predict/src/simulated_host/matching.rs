//! Which handlers a host starts for one event.

use super::payloads::Firing;
use crate::config::matcher_matches;
use crate::config::{Handler, Scope};
use crate::rules::{Call, PermissionRule, Purpose};
use hostcontract_base::text::{clip, join};
use hostcontract_cases::Trigger;
use hostcontract_tables::Contract;
use hostcontract_tables::choices::Duplicates;
use hostcontract_tables::choices::HandlerRole;
use hostcontract_tables::choices::SkillHooks;
use std::path::Path;

pub struct Matching<'a> {
    pub contract: &'a Contract<'a>,
    pub handlers: &'a [Handler],
    pub trigger: &'a Trigger,
    pub folder: &'a Path,
}

impl<'a> Matching<'a> {
    fn is_in_scope(&self, handler: &Handler) -> bool {
        match &handler.scope {
            None => true,
            Some(Scope::Skill(name)) => {
                let skips_subagents = self.contract.chooses(|facts| &facts.skill_hooks, SkillHooks::MainAgent);
                self.trigger.skill.as_ref() == Some(name)
                    && !(skips_subagents && self.trigger.in_subagent)
                    && !handler.is_missed_in_a_skill(self.contract)
            }
            Some(Scope::Agent(name)) => self.trigger.in_subagent && self.trigger.agent.as_ref() == Some(name),
        }
    }

    fn matches(&self, handler: &Handler, firing: &Firing) -> bool {
        let matches = |matcher: &String| {
            let names = [firing.subjects.clone(), handler.borrowed_names(self.contract, &firing.subjects)].concat();
            matcher_matches(self.contract, handler.event.as_ref().unwrap_or(&firing.event), matcher, &names)
        };
        firing.subjects.is_empty() || handler.matcher.as_ref().is_none_or(matches)
    }

    fn condition(&self, handler: &'a Handler) -> Option<&'a str> {
        handler.entry[self.contract.handler_key(HandlerRole::Condition, None)?].as_str().filter(|rule| !rule.is_empty())
    }

    /// `None` if that cannot be told.
    fn meets_condition(&self, handler: &'a Handler, firing: &Firing) -> Option<bool> {
        let Some(rule) = self.condition(handler) else { return Some(true) };
        let call = Call::of(self.contract, &firing.payload, self.folder);
        call.map_or(Some(false), |call| PermissionRule::parse(rule).matches(self.contract, &call, Purpose::Condition))
    }

    fn are_duplicates(&self, one: &'a Handler, other: &'a Handler) -> bool {
        let arguments = |handler: &'a Handler| {
            self.contract.handler_key(HandlerRole::Arguments, None).map(|key| &handler.entry[key])
        };
        let identity = |handler: &'a Handler| {
            let text = if handler.command.is_empty() { handler.entry.to_string() } else { handler.command.clone() };
            (text, arguments(handler), self.condition(handler), &handler.plugin, &handler.scope)
        };
        self.contract.chooses(|facts| &facts.duplicates, Duplicates::OneRuns) && identity(one) == identity(other)
    }

    fn of_event(&self, firing: &'a Firing) -> impl Iterator<Item = &'a Handler> {
        self.handlers.iter().filter(|handler| firing.triggers(handler))
    }

    /// The handlers that run, and those of which that cannot be told.
    pub fn handlers(&self, firing: &'a Firing) -> (Vec<&'a Handler>, Vec<&'a Handler>) {
        let (mut certain, mut uncertain) = (Vec::<&Handler>::new(), Vec::new());
        for handler in
            self.of_event(firing).filter(|handler| self.is_in_scope(handler) && self.matches(handler, firing))
        {
            match self.meets_condition(handler, firing) {
                // Of two that are the same, the later entry counts, in the place of the earlier.
                Some(true) => match certain.iter_mut().find(|earlier| self.are_duplicates(earlier, handler)) {
                    Some(earlier) => *earlier = handler,
                    None => certain.push(handler),
                },
                Some(false) => {}
                None => uncertain.push(handler),
            }
        }
        (certain, uncertain)
    }

    /// Why no handler runs for any of `firings`.
    pub(crate) fn why_none(&self, firings: &'a [Firing], are_some_dropped: bool) -> String {
        let reason = |firing: &'a Firing| {
            let (event, subject) = (&firing.event, firing.subjects.first().map_or("", String::as_str));
            let in_scope = || self.of_event(firing).filter(|handler| self.is_in_scope(handler));
            match in_scope().filter(|handler| self.matches(handler, firing)).find_map(|handler| self.condition(handler))
            {
                Some(rule) if Call::of(self.contract, &firing.payload, self.folder).is_none() => {
                    format!(
                        "the {event} hook has the condition `{}`, so it never runs on an event that has no tool",
                        clip(rule, 60)
                    )
                }
                Some(rule) => format!("the call does not match the condition `{}` of the {event} hook", clip(rule, 60)),
                None if in_scope().next().is_some() => {
                    format!("no {event} hook has a matcher for {}", clip(subject, 120))
                }
                None if self.of_event(firing).any(|handler| handler.is_missed_in_a_skill(self.contract)) => {
                    format!("a skill's {event} hooks never run")
                }
                None if self.of_event(firing).next().is_some() => {
                    let is_its_skill =
                        |handler: &Handler| handler.scope == self.trigger.skill.clone().map(Scope::Skill);
                    match self.trigger.skill.is_some()
                        && self.trigger.in_subagent
                        && self.handlers.iter().any(is_its_skill)
                    {
                        true => format!("a skill's {event} hooks do not run on the calls of a subagent"),
                        false => {
                            format!("the {event} hooks belong to a skill or subagent that is not in use at this step")
                        }
                    }
                }
                None if are_some_dropped => format!("no {event} hook is loaded"),
                None => format!("no {event} hook is configured"),
            }
        };
        join(firings.iter().map(reason), ", and ")
    }
}
