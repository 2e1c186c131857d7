//! Checks the matcher of an entry, and says what was probably meant.

use super::reader::Reader;
use crate::finding::Severity;
use crate::table::{ConfigFault, Event};
use crate::text::{clip, quoted_list};
use serde_json::Value;

impl Reader<'_> {
    /// Says whether the entry is loaded.
    pub fn matcher(&mut self, event: &Event, matcher: &Value, pointer: &str) -> bool {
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
        let mut of_actions = table.actions.values().flat_map(|rows| rows.iter());
        let is_tested = contract.matched_field(&event.name).is_some()
            || of_actions.any(|row| row.event == event.name && !row.matches.is_empty());
        if is_tested && contract.try_matcher(matcher, "").is_none() {
            let dialect = contract.fact(|facts| &facts.matcher_dialect).map(|dialect| format!(" in {dialect} syntax"));
            return self.fault(
                ConfigFault::MatcherSyntax,
                Some(pointer),
                &format!(
                    "the matcher \"{}\" is not a regular expression{}",
                    clip(matcher, 60),
                    dialect.unwrap_or_default()
                ),
                "write names joined by `|`, or a valid expression",
            );
        }
        if contract.is_about_a_tool(event) {
            self.matcher_of_tools(matcher, pointer);
        }
        true
    }

    fn matcher_of_tools(&mut self, matcher: &str, pointer: &str) {
        let (contract, table) = (self.contract, self.contract.table);
        let of_actions = table.actions.values().flat_map(|rows| rows.iter());
        let of_actions =
            of_actions.filter(|row| row.set.keys().any(|path| Some(path.to_string()) == table.identity.tool));
        let tools = || table.tools.iter().filter(|tool| tool.mask & contract.profile != 0);
        let aliases = contract.facts(|facts| &facts.alias, None).into_iter().flat_map(|row| row.value.clone());
        let mut names =
            tools().map(|tool| tool.name.sample()).chain(of_actions.flat_map(|row| row.matches.clone())).chain(aliases);
        // Any name can be an MCP tool's, but one in a list must be whole.
        let listed = contract.listed_names(matcher);
        let may_be_mcp = tools().any(|tool| match (tool.name.literals(), &listed) {
            ([_, _, ..], Some(listed)) => listed.iter().any(|name| tool.name.matches(name)),
            ([start, _, ..], None) => matcher.contains(start.trim_end_matches(['_', ':'])),
            _ => false,
        });
        if may_be_mcp || names.any(|name| contract.matcher_matches(matcher, &name)) {
            return;
        }
        let meant = |word: &str| {
            let elsewhere = self.tables.iter().flat_map(|table| &table.tools).find(|tool| tool.name.matches(word));
            let is_meant = |tool: &&crate::table::Tool| {
                tool.name.matches_but_for_casing(word) || elsewhere.is_some_and(|other| other.means == tool.means)
            };
            tools().find(is_meant).map(|tool| tool.name.to_string())
        };
        let message = format!("the matcher \"{}\" matches no tool", clip(matcher, 60));
        match matcher.split(['|', '(']).find_map(meant) {
            Some(right) => {
                let help = format!("it is tested against the tool's name alone; write \"{right}\"");
                self.fault(ConfigFault::MatcherMiss, Some(pointer), &message, &help);
            }
            None => self.report(
                Severity::Warning,
                pointer,
                format!("{message} that the table of {} knows", table.title),
                "unless the host has such a tool, this entry never runs".to_owned(),
                format!("the table knows {}", quoted_list(tools().map(|tool| &tool.name))),
            ),
        }
    }
}
