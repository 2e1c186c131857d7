//! Checks the matcher of an entry, and says what was probably meant.

use super::matcher::is_about_a_tool;
use super::matcher::listed_names;
use super::matcher::matched_field;
use super::matcher::matcher_matches;
use super::matcher::tool_names;
use super::matcher::try_matcher;
use super::reader::Reader;
use crate::rules::aliases_of;
use hostcontract_base::text::{clip, quoted_list};
use hostcontract_report::Code;
use hostcontract_report::{Fix, Severity};
use hostcontract_tables::{ConfigFault, Contract, Event};
use serde_json::Value;

impl Reader<'_> {
    /// Says whether the entry is loaded.
    pub(super) fn matcher(&mut self, event: &Event, matcher: &Value, pointer: &str) -> bool {
        let (contract, table) = (self.contract, self.contract.table);
        let matcher = match matcher {
            Value::String(matcher) => matcher,
            Value::Null => {
                return self.fault(ConfigFault::MatcherNull, Some(pointer), "this matcher is null", "remove the key");
            }
            _ => {
                return self.fault(
                    ConfigFault::MatcherType,
                    Some(pointer),
                    "this matcher is not a string",
                    "join the names with `|`",
                );
            }
        };
        if matcher.is_empty() && contract.loss(ConfigFault::MatcherEmpty, &event.name).is_some() {
            return self.fault(
                ConfigFault::MatcherEmpty,
                Some(pointer),
                "this matcher is empty",
                "leave the key out; an entry with no matcher matches everything on every host",
            );
        }
        let mut of_actions = table.actions.values().flat_map(|rows| rows.iter());
        let is_tested = matched_field(contract, &event.name).is_some()
            || of_actions.any(|row| row.event == event.usual_name() && !row.matches.is_empty());
        if is_tested && try_matcher(contract, &event.name, matcher, "").is_none() {
            let dialect = contract.fact(|facts| &facts.matcher_dialect).map(|dialect| format!(" in {dialect} syntax"));
            return self.fault(
                ConfigFault::MatcherSyntax,
                Some(pointer),
                &format!(
                    "the matcher \"{}\" is not a valid regular expression{}",
                    clip(matcher, 60),
                    dialect.unwrap_or_default()
                ),
                "write names joined by `|`, or a valid regular expression",
            );
        }
        if is_about_a_tool(contract, event) {
            self.matcher_of_tools(matcher, pointer);
        }
        true
    }

    fn matcher_of_tools(&mut self, matcher: &str, pointer: &str) {
        let (contract, table, event) = (self.contract, self.contract.table, self.event);
        let matched = tools_matched_by(contract, self.event, matcher);
        let tools = || table.tools.iter().filter(|tool| tool.mask.meets(contract.profile));
        let mut warn = |message: String, consequence: &str, help: String| {
            self.report(Code::DeadMatcher, Severity::Warning, pointer, message, consequence.to_owned(), help)
        };
        if !matched.is_empty() {
            if matched.iter().all(|name| contract.has_switched_off(name)) {
                let message = format!(
                    "{} is switched off by default in {} {}",
                    quoted_list(&matched),
                    table.title,
                    contract.version
                );
                warn(
                    message,
                    "this entry runs only for users who switch that tool on",
                    "add the tools that replaced it to the matcher".to_owned(),
                );
            }
            return;
        }
        // A tool's name may depend on a condition, such as the model.
        let aliases = table.hook_claims.facts.alias.iter();
        let mut elsewhere = aliases
            .filter(|row| !row.mask.meets(contract.profile) && matcher_matches(contract, event, matcher, &row.value));
        let means = elsewhere
            .find_map(|row| table.tools.iter().find(|tool| tool.name.matches(&row.name)))
            .map(|tool| &tool.means);
        if let Some(usual) = tools().find(|tool| Some(&tool.means) == means) {
            let message = format!(
                "the matcher \"{}\" matches that tool of {} only with some models and settings",
                clip(matcher, 60),
                table.title
            );
            return warn(
                message,
                "with other models or settings, the tool has another name",
                format!("write \"{matcher}|{}\"", usual.name),
            );
        }
        let message = format!("the matcher \"{}\" matches no tool", clip(matcher, 60));
        let whole_server = tools().find_map(|tool| match tool.name.literals() {
            [start, joint, _] if !start.is_empty() && matcher.starts_with(start) && !matcher.contains(['|', ',']) => {
                Some(format!("{}{joint}.*", matcher.trim_end_matches('_')))
            }
            _ => None,
        });
        if let Some(right) = whole_server {
            let consequence = "a matcher of plain words must be a tool's whole name, so this entry never runs";
            let help = format!("write \"{right}\" to match every tool of that server");
            self.report(Code::DeadMatcher, self.severity_of_a_skip(), pointer, message, consequence.to_owned(), help);
            return self.offer(pointer, Some(Fix::Value(right.into())));
        }
        let meant = |word: &str| {
            let elsewhere = self.tables.iter().flat_map(|table| &table.tools).find(|tool| tool.name.matches(word));
            let is_meant = |tool: &&hostcontract_tables::Tool| {
                tool.name.matches_but_for_casing(word) || elsewhere.is_some_and(|other| other.means == tool.means)
            };
            let event = contract.event(self.event).ok()?.1;
            let usual = tools().find(is_meant).map(|tool| tool.same_as.clone().unwrap_or(tool.name.to_string()))?;
            Some(if event.same_as.is_some() { table.tool_name_on(event, &usual) } else { usual })
        };
        let is_for_another =
            self.other_readers().iter().any(|other| !tools_matched_by(other, self.event, matcher).is_empty());
        match matcher.split(['|', '(']).find_map(meant) {
            Some(right) if !is_for_another => {
                self.fault(
                    ConfigFault::MatcherMiss,
                    Some(pointer),
                    &message,
                    &format!("a matcher is compared with the tool's name only; write \"{right}\""),
                );
                self.offer(pointer, right.eq_ignore_ascii_case(matcher).then(|| Fix::Value(right.into())));
            }
            _ => {
                // A host may have a tool that is not known here, but none has such a character in its name.
                let is_no_name = |part: &str| !part.contains('[') && part.trim().contains([' ', '"', '=', '/']);
                let (severity, consequence) = match (is_for_another, matcher.split('|').all(is_no_name)) {
                    (true, _) => (Severity::Note, "this entry runs only on another host that reads the file"),
                    (_, true) => {
                        (Severity::Error, "a matcher is compared with the tool's name only, so this entry never runs")
                    }
                    _ => (Severity::Warning, "unless the host has a tool of that name, this entry never runs"),
                };
                let help = format!("the host's usual tools are {}", quoted_list(tools().map(|tool| &tool.name)));
                let message = format!("the matcher \"{}\" matches no known tool of {}", clip(matcher, 60), table.title);
                self.report(Code::DeadMatcher, severity, pointer, message, consequence.to_owned(), help);
            }
        }
    }
}

/// The names of the tools that `matcher` matches. Any name can be an MCP tool's, and then it is the matcher itself.
fn tools_matched_by(contract: &Contract<'_>, event: &str, matcher: &str) -> Vec<String> {
    let (listed, aliases) = (listed_names(contract, event, matcher), contract.facts(|facts| &facts.alias, None));
    let may_be_mcp = contract.table.tools.iter().any(|tool| match (tool.name.literals(), &listed) {
        ([_, _, ..], Some(listed)) => listed.iter().any(|name| tool.name.matches(name)),
        ([_, _, ..], None) => {
            let mark =
                tool.name.literals().iter().map(|part| part.trim_end_matches(['_', ':'])).find(|part| !part.is_empty());
            mark.is_some_and(|mark| matcher.contains(mark))
                || matcher_matches(contract, event, matcher, &[tool.name.sample()])
        }
        _ => false,
    });
    let of_actions = contract
        .table
        .actions
        .values()
        .flat_map(|rows| rows.iter())
        .filter(|row| row.set.keys().any(|path| Some(path.to_string()) == contract.table.identity.tool));
    let names = tool_names(contract)
        .into_iter()
        .chain(of_actions.flat_map(|row| row.matches.clone()))
        .chain(aliases.iter().map(|row| row.name.clone()));
    let matches = |name: &String| {
        matcher_matches(
            contract,
            event,
            matcher,
            &Vec::from_iter([name.clone()].into_iter().chain(aliases_of(contract, name))),
        )
    };
    let names: indexmap::IndexSet<String> =
        names.filter(matches).chain(may_be_mcp.then(|| matcher.to_owned())).collect();
    names.into_iter().collect()
}
