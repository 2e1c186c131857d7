//! Reads a hooks config as one target does: the handlers that it loads, and what makes it drop the others.

use super::handler::{DEFAULT_TIMEOUT, Handler};
use crate::finding::{Excerpt, Finding, Severity};
use crate::json::escape_token;
use crate::table::{ConfigFault, ConfigKeys, ConfigSection, Contract, Event, Loss, Tables};
use crate::text::{clip, closest, quoted_list, same_but_for_casing};
use crate::toml_file::{FileError, read_text};
use serde_json::Value;
use std::path::Path;
use std::time::Duration;

/// A time-out of this many seconds or more was most likely meant as milliseconds.
const SUSPICIOUS_TIMEOUT: f64 = 1000.0;

/// A hooks config, as one target loads it.
#[derive(Debug, Default)]
#[non_exhaustive]
pub struct Config {
    /// The command hooks that it runs.
    pub handlers: Vec<Handler>,
    /// What makes it drop or misread hooks.
    pub findings: Vec<Finding>,
}

struct Reader<'a> {
    tables: &'a Tables,
    contract: &'a Contract<'a>,
    section: &'a ConfigSection,
    path: &'a Path,
    text: &'a str,
    project: &'a Path,
    config: Config,
    is_lost: bool,
}

impl Config {
    /// Reads the file at `path`, whose relative commands are in `project`.
    pub fn read(tables: &Tables, contract: &Contract<'_>, path: &Path, project: &Path) -> Result<Self, FileError> {
        let no_section = || {
            FileError::new(
                path,
                format!("the table of {} does not describe its config", contract.table.title),
                "add [config] to it",
            )
        };
        let section = contract.table.config.as_ref().ok_or_else(no_section)?;
        let whole = read_text(path)?;
        let text = whole.trim_start_matches('\u{feff}').trim_end();
        let mut reader =
            Reader { tables, contract, section, path, text, project, config: Self::default(), is_lost: false };
        if whole.starts_with('\u{feff}') {
            reader.fault(
                ConfigFault::ByteOrderMark,
                None,
                "the file starts with a byte-order mark",
                "save it as UTF-8 without one",
            );
        }
        match serde_json::from_str::<Value>(text) {
            Ok(root) => reader.root(&root),
            Err(cause) => {
                reader.fault(
                    ConfigFault::Syntax,
                    None,
                    &format!("it is not valid JSON: {cause}"),
                    "correct it; comments and trailing commas are not JSON",
                );
                reader
                    .config
                    .findings
                    .last_mut()
                    .into_iter()
                    .for_each(|finding| finding.line = Some(cause.line() as u64));
            }
        }
        if reader.is_lost {
            reader.config.handlers.clear();
        }
        Ok(reader.config)
    }
}

impl Reader<'_> {
    fn report(&mut self, finding: Finding, pointer: Option<&str>) {
        let body = self.text.trim_start();
        let above = self.text[..self.text.len() - body.len()].matches('\n').count() as u64;
        let excerpt = pointer.map(|pointer| Excerpt::of(body, pointer));
        let line = 1 + excerpt.as_ref().map_or(0, |excerpt| above + excerpt.lines_down);
        self.config.findings.push(Finding { pointer: pointer.map(str::to_owned), excerpt, ..finding.at(line, 1) });
    }

    /// Reports `fault` if the target minds it. Says whether the hook survives it.
    fn fault(&mut self, fault: ConfigFault, pointer: Option<&str>, message: &str, help: &str) -> bool {
        let host = format!("{} {}", self.contract.table.title, self.contract.version);
        let event = pointer
            .and_then(|pointer| pointer.strip_prefix(&format!("/{}/", self.section.keys.events))?.split('/').next())
            .unwrap_or_default();
        let (claim, loss) = self.contract.loss(fault, event).unzip();
        let (severity, consequence) = match loss {
            Some(Loss::Nothing) => return true,
            Some(Loss::Entry) => (Severity::Error, format!("{host} never runs this entry")),
            Some(Loss::File) => (Severity::Error, format!("{host} ignores the whole file, so none of its hooks run")),
            None => (Severity::Warning, format!("the table does not know what {host} does with that")),
        };
        self.is_lost |= loss == Some(Loss::File);
        let finding = Finding::new(severity, self.path, format!("for {host}, {message}")).so(consequence).help(help);
        self.report(Finding { claim: claim.map(|claim| claim.id.clone()), ..finding }, pointer);
        loss.is_none()
    }

    fn root(&mut self, root: &Value) {
        let hooks = &self.section.keys.events;
        let Some(members) = root.as_object() else {
            self.fault(
                ConfigFault::Syntax,
                Some(""),
                "the file is not a JSON object",
                &format!("write `{{ \"{hooks}\": {{ ... }} }}`"),
            );
            return;
        };
        for (key, value) in self.section.required.iter().filter(|(key, _)| !members.contains_key(*key)) {
            self.fault(
                ConfigFault::MissingKey,
                Some(""),
                &format!("the file has no `{key}`"),
                &format!("add `\"{key}\": {value}`"),
            );
        }
        for key in members.keys().filter(|key| *key != hooks && !self.section.required.contains_key(*key)) {
            let pointer = format!("/{}", escape_token(key));
            if self.section.off_switch.as_ref() == Some(key) && members[key] == true {
                self.fault(ConfigFault::SwitchedOff, Some(&pointer), &format!("`{key}` is true"), "remove the key");
            } else if self.contract.events().any(|event| same_but_for_casing(event, key)) {
                self.fault(
                    ConfigFault::NoHooks,
                    Some(&pointer),
                    &format!("the event `{key}` stands at the top level"),
                    &format!("move it under `{hooks}`"),
                );
            } else {
                let fault = if key == "description" { ConfigFault::Description } else { ConfigFault::RootKey };
                self.fault(
                    fault,
                    Some(&pointer),
                    &format!("the root key \"{}\" is not known", clip(key, 60)),
                    "remove the key",
                );
            }
        }
        match members.get(hooks) {
            Some(Value::Object(events)) => events.iter().for_each(|(name, entries)| self.event(name, entries)),
            Some(_) => drop(self.fault(
                ConfigFault::EventType,
                Some(&format!("/{hooks}")),
                &format!("`{hooks}` is not an object"),
                "make it an object with one list for each event",
            )),
            None => {}
        }
    }

    fn event(&mut self, name: &str, entries: &Value) {
        let ConfigKeys { events, handlers: list, matcher, .. } = &self.section.keys;
        let pointer = format!("/{events}/{}", escape_token(name));
        let Ok((_, event)) = self.contract.event(name) else {
            let elsewhere = [self.contract.table]
                .into_iter()
                .chain(self.tables.iter())
                .find_map(|table| Some((table, table.events.iter().find(|event| event.name == name)?)));
            let own = || self.contract.table.events.iter().filter(|event| event.mask & self.contract.profile != 0);
            let right = own().find(|event| {
                same_but_for_casing(&event.name, name) || elsewhere.is_some_and(|(_, other)| other.means == event.means)
            });
            let whose = match elsewhere {
                Some((table, _)) if table.name == self.contract.table.name => "; other builds have it".to_owned(),
                Some((table, _)) => format!("; that is how {} spells one", table.title),
                None => String::new(),
            };
            let near = closest(name, self.contract.events())
                .map(|near| format!(", unless \"{near}\" is meant"))
                .unwrap_or_default();
            let help = right.map_or(format!("remove it{near}"), |right| format!("write \"{}\"", right.name));
            self.fault(
                ConfigFault::UnknownEvent,
                Some(&pointer),
                &format!("`{}` is not an event{whose}", clip(name, 60)),
                &help,
            );
            return;
        };
        let Some(entries) = entries.as_array() else {
            self.fault(
                ConfigFault::EventType,
                Some(&pointer),
                &format!("the entries of `{name}` are not a list"),
                "put them in [ ]",
            );
            return;
        };
        for (index, entry) in entries.iter().enumerate() {
            let pointer = format!("{pointer}/{index}");
            let handlers: Vec<(String, &Value)> = match (self.section.grouped, entry[list].as_array()) {
                (true, Some(group)) => group
                    .iter()
                    .enumerate()
                    .map(|(index, handler)| (format!("{pointer}/{list}/{index}"), handler))
                    .collect(),
                (false, None) => vec![(pointer.clone(), entry)],
                (grouped, _) => {
                    let (message, help) = if grouped {
                        (
                            format!("this entry has no `{list}` list"),
                            format!("write it as {{ \"{list}\": [ handler ] }}"),
                        )
                    } else {
                        (
                            format!("this entry has a `{list}` list"),
                            "list the handlers directly under the event".to_owned(),
                        )
                    };
                    self.fault(ConfigFault::Grouping, Some(&pointer), &message, &help);
                    continue;
                }
            };
            let is_heard = self.matcher(event, &entry[matcher], &format!("{pointer}/{matcher}"));
            for (pointer, handler) in handlers {
                let loaded = self.handler(handler, &pointer).filter(|_| is_heard);
                let matcher = entry[matcher].as_str().map(str::to_owned);
                self.config.handlers.extend(loaded.map(|handler| Handler {
                    means: Some(event.means.clone()),
                    matcher,
                    ..handler
                }));
            }
        }
    }

    fn matcher(&mut self, event: &Event, matcher: &Value, pointer: &str) -> bool {
        let table = self.contract.table;
        let matcher = match matcher {
            Value::Null => return true,
            Value::String(matcher) => matcher,
            _ => {
                return self.fault(
                    ConfigFault::MatcherType,
                    Some(pointer),
                    "this matcher is not a string",
                    "join the names with `|`",
                );
            }
        };
        let shown = clip(matcher, 60);
        if table.try_matcher(matcher, "").is_none() {
            return self.fault(
                ConfigFault::MatcherSyntax,
                Some(pointer),
                &format!("the matcher \"{shown}\" is not a regular expression"),
                "write names joined by `|`, or a valid expression",
            );
        }
        let of_actions = table
            .actions
            .values()
            .flat_map(|rows| rows.iter())
            .filter(|row| row.set.keys().any(|path| Some(path.to_string()) == table.identity.tool));
        let tools = || table.tools.iter().filter(|tool| tool.mask & self.contract.profile != 0);
        let names: Vec<String> =
            tools().map(|tool| tool.name.sample()).chain(of_actions.flat_map(|row| row.matches.clone())).collect();
        // Any name can be an MCP tool's, but a plain word must be a whole one.
        let is_word = matcher.chars().all(|character| character.is_ascii_alphanumeric() || character == '_')
            && self.section.exact_words;
        let may_be_mcp = tools().any(|tool| match tool.name.literals() {
            [start, _, ..] => {
                matcher.contains(start.trim_end_matches(['_', ':'])) && (!is_word || tool.name.matches(matcher))
            }
            _ => false,
        });
        let is_about_tools = event.means.starts_with("tool.")
            && table.identity.tool.as_ref().is_some_and(|key| event.shape.member(key).is_some())
            || event.means.starts_with("permission.");
        if !is_about_tools || may_be_mcp || names.iter().any(|name| table.matcher_matches(matcher, name)) {
            return true;
        }
        let meant = |word: &str| {
            let elsewhere = self.tables.iter().flat_map(|table| &table.tools).find(|tool| tool.name.matches(word));
            tools()
                .find(|tool| {
                    tool.name.matches_but_for_casing(word) || elsewhere.is_some_and(|other| other.means == tool.means)
                })
                .map(|tool| tool.name.to_string())
        };
        let message = format!("the matcher \"{shown}\" matches no tool");
        match matcher.split(['|', '(']).find_map(meant) {
            Some(right) => self.fault(
                ConfigFault::MatcherMiss,
                Some(pointer),
                &message,
                &format!("it is tested against the tool's name alone; write \"{right}\""),
            ),
            None => {
                let finding = Finding::new(
                    Severity::Warning,
                    self.path,
                    format!("{message} that the table of {} knows", table.title),
                );
                self.report(
                    finding
                        .so("unless the host has such a tool, this entry never runs")
                        .help(format!("the table knows {}", quoted_list(tools().map(|tool| &tool.name)))),
                    Some(pointer),
                );
                true
            }
        }
    }

    fn handler(&mut self, entry: &Value, pointer: &str) -> Option<Handler> {
        let ConfigKeys { kind, command, timeout, .. } = &self.section.keys;
        let mut survives = true;
        for key in entry
            .as_object()
            .into_iter()
            .flat_map(|members| members.keys())
            .filter(|key| !self.section.handler_keys.is_empty() && !self.section.handler_keys.contains(key))
        {
            survives &= self.fault(
                ConfigFault::HandlerKey,
                Some(&format!("{pointer}/{}", escape_token(key))),
                &format!("a handler's key \"{}\" is not known", clip(key, 60)),
                "remove the key",
            );
        }
        if entry.get(kind).is_none() && self.section.handler_keys.iter().any(|key| key == kind) {
            survives &= self.fault(
                ConfigFault::HandlerType,
                Some(pointer),
                &format!("this handler has no `{kind}`"),
                &format!("add \"{kind}\": \"command\""),
            );
        }
        let at = format!("{pointer}/{timeout}");
        let seconds = entry[timeout].as_f64().map(|number| self.section.timeout_unit.in_seconds(number));
        if seconds.is_none() && !entry[timeout].is_null() {
            survives &= self.fault(
                ConfigFault::TimeoutType,
                Some(&at),
                "this time-out is not a number",
                &format!("write it as {}, without quotes", self.section.timeout_unit),
            );
        }
        if let Some(seconds) = seconds.filter(|seconds| *seconds >= SUSPICIOUS_TIMEOUT && seconds % 500.0 == 0.0) {
            let finding = Finding::new(
                Severity::Warning,
                self.path,
                format!("the time-out {seconds} looks like milliseconds, but it is read as seconds"),
            );
            self.report(
                finding
                    .so(format!("a hook that hangs holds the agent up for {:.0} minutes", seconds / 60.0))
                    .help(format!("write {}", seconds / 1000.0)),
                Some(&at),
            );
        }
        let timeout = seconds
            .filter(|seconds| *seconds > 0.0)
            .and_then(|seconds| Duration::try_from_secs_f64(seconds).ok())
            .unwrap_or(DEFAULT_TIMEOUT);
        let inside = Path::new(&self.section.plugin_file);
        let plugin = std::path::absolute(self.path).ok().and_then(|path| {
            let folder = path.parent().filter(|folder| inside.parent().is_some_and(|own| folder.ends_with(own)))?;
            Some(folder.ancestors().nth(inside.components().count() - 1)?.to_owned())
        });
        survives.then(|| Handler {
            timeout,
            plugin,
            entry: entry.clone(),
            ..Handler::new(entry[command].as_str().unwrap_or_default(), self.project)
        })
    }
}
