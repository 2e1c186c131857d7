//! The names and the keys of the cases that `init` writes.

use crate::gaps::{GuardCase, script_in};
use hostcontract_base::text::join;
use hostcontract_cases::{Action, CaseStep, Preparation, Trigger};
use hostcontract_predict::config::{Handler, shown};
use hostcontract_report::secrets::{HIDDEN, Secrets};
use hostcontract_tables::{Effect, HandlerKind};
use indexmap::{IndexMap, IndexSet};
use regex::regex;
use serde_json::{Value, json};
use std::path::Path;

/// The keys of a case that has `trigger`. Those that are null are not written.
pub(super) fn keys_of(trigger: &Trigger) -> Vec<(&'static str, Value)> {
    let (details, is_after) = (&trigger.details, matches!(trigger.action, Action::After(_)));
    let with_output = |mut call: Value| {
        if is_after {
            call["output"] = json!(Action::OUTPUT);
        }
        call
    };
    let action = match trigger.action.call() {
        Action::Shell(command) => ("shell", json!(command)),
        Action::Permission(command) => ("permission", json!(command)),
        Action::AfterShell(command) => ("after_shell", json!(command)),
        Action::FailedShell(command) => ("failed_shell", json!(command)),
        Action::Read(path) => ("read", json!(path)),
        Action::Edit { path, content } => {
            (if is_after { "after_edit" } else { "edit" }, json!({ "path": path, "content": content }))
        }
        Action::Mcp { server, tool, .. } => ("mcp", with_output(json!({ "server": server, "tool": tool }))),
        Action::Tool { name, input: Value::Null } => ("tool", with_output(json!({ "name": name }))),
        Action::Tool { name, input } => ("tool", with_output(json!({ "name": name, "input": input }))),
        Action::Prompt(text) => ("prompt", json!(text)),
        Action::Stop => ("stop", json!(true)),
        Action::SubagentStart => ("subagent_start", json!(true)),
        Action::SessionStart => ("session_start", details.source.as_ref().map_or(json!(true), |source| json!(source))),
        Action::SessionEnd => ("session_end", json!(true)),
        Action::Compaction => ("compaction", json!(true)),
        _ => ("event", json!(trigger.name())),
    };
    let others = [
        ("fields", json!((!details.fields.is_empty()).then_some(&details.fields))),
        ("subagent", json!((trigger.in_subagent && trigger.agent.is_none()).then_some(true))),
        ("agent", json!(trigger.agent)),
        ("skill", json!(trigger.skill)),
    ];
    [action].into_iter().chain(others).collect()
}

pub(super) fn moment(trigger: &Trigger) -> String {
    let call = match trigger.action.call() {
        Action::Edit { .. } => "an edit".to_owned(),
        Action::Read(_) => "a read".to_owned(),
        Action::Mcp { .. } => "an MCP call".to_owned(),
        Action::Tool { name, .. } => format!("a call of {name}"),
        _ => "a shell command".to_owned(),
    };
    match &trigger.action {
        Action::Permission(_) => "on a request for permission".to_owned(),
        Action::FailedShell(_) => "after a command fails".to_owned(),
        action if action.is_a_call() => format!("before {call}"),
        action if action.earlier_call().is_some() => format!("after {call}"),
        Action::Prompt(_) => "on a prompt".to_owned(),
        Action::Stop => format!("when {} stops", if trigger.in_subagent { "a subagent" } else { "the agent" }),
        _ => format!("on {}", trigger.name()),
    }
}

/// What a guard stops or allows.
fn object_of(trigger: &Trigger) -> String {
    match trigger.action.call() {
        Action::Read(path) => format!("reading {path}"),
        Action::Edit { path, .. } => format!("editing {path}"),
        _ => trigger.name(),
    }
}

/// The script of a handler, with the plugin that it is from.
pub(super) fn short_name(handler: &Handler, secrets: &Secrets) -> String {
    let words = shlex::split(&secrets.hide(&handler.command)).unwrap_or_default();
    let words = Vec::from_iter(words.iter().filter(|word| !word.contains(HIDDEN)).map(String::as_str));
    let name = script_in(&words).map(|(place, name)| {
        let is_a_subcommand = |word: &&&str| regex!(r"^[a-z][a-z-]*$").is_match(word) && words[place].ends_with(name);
        join([&name].into_iter().chain(words.get(place + 1).filter(is_a_subcommand)), " ")
    });
    let name = match (name, handler.module()) {
        (Some(name), _) => name,
        _ if handler.kind == HandlerKind::Model => "the prompt hook".to_owned(),
        (None, Some(module)) => {
            let module = handler.installed.as_ref().map_or(module.to_owned(), |installed| installed.original(module));
            let in_the_home = handler.home.as_ref().and_then(|home| module.strip_prefix(home).ok());
            in_the_home.map_or(shown(&module), |inside| Path::new("~").join(inside)).display().to_string()
        }
        (None, None) => format!("`{}`", hostcontract_base::text::clip(&secrets.hide(&handler.label()), 40)),
    };
    let plugin =
        handler.plugin.as_ref().filter(|plugin| plugin.folder != handler.project && !name.contains(&plugin.name));
    plugin.map_or(name.clone(), |plugin| format!("{name} (plugin {})", plugin.name))
}

pub(super) fn line(key: &str, value: &Value) -> String {
    format!("{key} = {}\n", toml::Value::try_from(value).map(|value| value.to_string()).unwrap_or_default())
}

/// What a case is for.
pub(super) enum Name {
    /// These hooks, what they do in the plural, and to what.
    OfHooks(IndexSet<String>, &'static str, String),
    Whole(String),
}

impl Name {
    pub(super) fn of(hook: String, verb: &'static str, object: String) -> Self {
        Self::OfHooks([hook].into(), verb, object)
    }

    pub(super) fn text(&self) -> String {
        match self {
            Self::Whole(name) => name.clone(),
            Self::OfHooks(hooks, verb, object) => match hooks.len() {
                1 => format!("{} {verb}s {object}", hooks[0]),
                2 => format!("{} and {} {verb} {object}", hooks[0], hooks[1]),
                all => format!("{all} hooks {verb} {object}"),
            },
        }
    }
}

/// The name and the hosts of each case, by the lines of its other keys.
#[derive(Default)]
pub(super) struct Cases(pub IndexMap<String, (Name, IndexSet<String>)>);

impl Cases {
    /// Every case triggers all the hooks, so those that need the same keys share one.
    pub(super) fn add(&mut self, name: Name, keys: &[(&str, Value)], host: &str, secrets: &Secrets) {
        let keys = keys.iter().filter(|(_, value)| !value.is_null());
        let lines: String = keys.map(|(key, value)| line(key, &secrets.hide_in_json(value))).collect();
        match (self.0.get_mut(&lines), name) {
            (None, name) => _ = self.0.insert(lines.clone(), (name, IndexSet::new())),
            (Some((Name::OfHooks(hooks, ..), _)), Name::OfHooks(more, ..)) => hooks.extend(more),
            _ => {}
        }
        self.0[&lines].1.insert(host.to_owned());
    }

    pub(super) fn add_of_a_guard(
        &mut self,
        GuardCase { hook, case, reason }: GuardCase,
        host: &str,
        secrets: &Secrets,
    ) {
        let (CaseStep { trigger, expect, .. }, Preparation { files, setup, .. }) = (&case.steps[0], &case.preparation);
        let verb = if *expect == Some(Effect::Runs) { "allow" } else { "stop" };
        let name = hook.map_or(Name::Whole(case.name.clone()), |hook| {
            Name::of(short_name(&hook, secrets), verb, object_of(trigger))
        });
        let others = [
            ("files", json!((!files.is_empty()).then_some(files))),
            ("setup", json!(setup)),
            ("expect", json!(expect)),
            ("reason", json!(reason)),
        ];
        self.add(name, &[keys_of(trigger), others.into()].concat(), host, secrets);
    }
}
