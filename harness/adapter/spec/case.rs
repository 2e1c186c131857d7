//! A `[[case]]` of the file: what is done, in what state of the project, and what is expected of it.

use super::action::{Action, Trigger};
use crate::table::{Contract, Effect, Tables, Target};
use crate::text::{closest, quoted_list};
use crate::toml_file::Mistake;
use indexmap::IndexMap;
use serde::{Deserialize, Serialize};
use serde_json::Value;

#[derive(Debug, Deserialize)]
#[serde(deny_unknown_fields)]
pub(super) struct CaseRow {
    name: Option<String>,
    shell: Option<String>,
    permission: Option<String>,
    after_shell: Option<String>,
    failed_shell: Option<String>,
    read: Option<String>,
    edit: Option<EditRow>,
    mcp: Option<McpRow>,
    prompt: Option<String>,
    #[serde(default)]
    stop: bool,
    #[serde(default)]
    subagent_start: bool,
    #[serde(default)]
    session_start: bool,
    #[serde(default)]
    compaction: bool,
    event: Option<String>,
    #[serde(default)]
    subagent: bool,
    agent: Option<String>,
    skill: Option<String>,
    model_says: Option<ModelVerdict>,
    hosts: Option<Vec<String>>,
    expect: Effect,
    #[serde(default)]
    hook_fails: bool,
    #[serde(default)]
    known_failure: IndexMap<String, String>,
}

#[derive(Debug, Deserialize)]
#[serde(deny_unknown_fields)]
struct EditRow {
    path: String,
    #[serde(default)]
    content: String,
}

#[derive(Debug, Deserialize)]
#[serde(deny_unknown_fields)]
struct McpRow {
    server: String,
    tool: String,
    #[serde(default)]
    input: serde_json::Map<String, Value>,
}

/// What the model answers a handler that asks it.
#[derive(Debug, Clone, PartialEq, Eq, Serialize, Deserialize)]
#[serde(deny_unknown_fields)]
pub(crate) struct ModelVerdict {
    pub ok: bool,
    #[serde(default = "ModelVerdict::usual_reason")]
    pub reason: String,
}

impl ModelVerdict {
    fn usual_reason() -> String {
        "The case says so.".to_owned()
    }
}

/// One action, and what is expected of it.
#[derive(Debug, Clone)]
pub(crate) struct Step {
    pub trigger: Trigger,
    pub model_verdict: Option<ModelVerdict>,
    pub expect: Option<Effect>,
    pub hook_fails: bool,
}

impl Step {
    pub fn of(trigger: Trigger) -> Self {
        Self { trigger, model_verdict: None, expect: None, hook_fails: false }
    }
}

#[derive(Debug, Clone)]
pub(crate) struct Case {
    pub name: String,
    pub step: Step,
    /// The only hosts that it is for.
    pub hosts: Option<Vec<String>>,
    /// Each with its reason.
    known_failures: Vec<(Target, String)>,
}

/// Whether `named` stands for the build and conditions of `contract`, however the two were spelt.
fn means(named: &Target, contract: &Contract<'_>) -> bool {
    let full = contract.target();
    named.host == full.host
        && named.version.as_ref().is_none_or(|version| Some(version) == full.version.as_ref())
        && named.conditions.iter().all(|(name, value)| full.conditions.get(name) == Some(value))
}

impl Case {
    pub fn of(step: Step) -> Self {
        Self { name: step.trigger.name(), step, hosts: None, known_failures: Vec::new() }
    }

    pub fn for_all_hosts(&self) -> Self {
        Self { hosts: None, ..self.clone() }
    }

    /// The reason of the most exact `known_failure` that stands for `contract`.
    pub fn known_failure(&self, contract: &Contract<'_>) -> Option<&String> {
        let meant = self.known_failures.iter().filter(|(named, _)| means(named, contract));
        meant.max_by_key(|(named, _)| (named.version.is_some(), named.conditions.len())).map(|(_, reason)| reason)
    }
}

fn check_hosts(hosts: &[String], keys: &[&str], targets: &[Target]) -> Result<(), Mistake> {
    let known = || targets.iter().map(|target| target.host.as_str());
    if let Some(unknown) = hosts.iter().find(|name| !known().any(|host| host == *name)) {
        let message = format!("`{unknown}` is not in `targets`, which has only {}", quoted_list(known()));
        let help = closest(unknown, known()).map(|near| format!("did you mean `{near}`?"));
        return Err(Mistake::new(
            keys,
            message,
            help.unwrap_or("add it to `targets`, or take it out of `hosts`".to_owned()),
        ));
    }
    if hosts.is_empty() {
        return Err(Mistake::new(keys, "`hosts` is empty, so this case would never run", "name one, or drop `hosts`"));
    }
    Ok(())
}

fn known_failure(name: &str, keys: &[&str], tables: &Tables, targets: &[Target]) -> Result<Target, Mistake> {
    let is_of_a_target = |named: &Target| {
        targets.iter().filter_map(|target| tables.contract(target).ok()).any(|contract| means(named, &contract))
    };
    name.parse().ok().filter(is_of_a_target).ok_or_else(|| {
        let names: Vec<String> = targets.iter().flat_map(|target| [target.host.clone(), target.to_string()]).collect();
        Mistake::unknown(keys, "target", name, names.iter().map(String::as_str))
    })
}

impl CaseRow {
    pub fn into_case(self, keys: &[&str], tables: &Tables, targets: &[Target]) -> Result<Case, Mistake> {
        let actions = [
            self.shell.map(Action::Shell),
            self.permission.map(Action::Permission),
            self.after_shell.map(Action::AfterShell),
            self.failed_shell.map(Action::FailedShell),
            self.read.map(Action::Read),
            self.edit.map(|EditRow { path, content }| Action::Edit { path, content }),
            self.mcp.map(|McpRow { server, tool, input }| Action::Mcp { server, tool, input: input.into() }),
            self.prompt.map(Action::Prompt),
            self.stop.then_some(Action::Stop),
            self.subagent_start.then_some(Action::SubagentStart),
            self.session_start.then_some(Action::SessionStart),
            self.compaction.then_some(Action::Compaction),
            self.event.map(Action::Event),
        ];
        let wrong = |message, help| Mistake::new(keys, message, help);
        let [action] = <[Action; 1]>::try_from(actions.into_iter().flatten().collect::<Vec<_>>()).map_err(|_| {
            wrong(
                "a case has exactly one action",
                "give it one of shell, permission, after_shell, failed_shell, read, edit, mcp, prompt, stop, \
                 subagent_start, session_start, compaction and event",
            )
        })?;
        if self.expect == Effect::Unknown {
            return Err(wrong(
                "`expect` cannot be `unknown`, since an unknown result never passes",
                "expect what should happen, and list the target under known_failure",
            ));
        }
        let in_subagent = self.subagent || self.agent.is_some() && action != Action::SubagentStart;
        if (in_subagent || self.skill.is_some()) && matches!(action, Action::Prompt(_) | Action::SessionStart) {
            return Err(wrong(
                "prompts and session starts come before any subagent or skill",
                "drop `subagent`, `agent` and `skill`",
            ));
        }
        let at = |key| [keys, &[key]].concat();
        let known_failures = self
            .known_failure
            .into_iter()
            .map(|(name, reason)| Ok((known_failure(&name, &at("known_failure"), tables, targets)?, reason)));
        let known_failures = known_failures.collect::<Result<_, Mistake>>()?;
        self.hosts.as_ref().map_or(Ok(()), |hosts| check_hosts(hosts, &at("hosts"), targets))?;
        let trigger = Trigger { action, in_subagent, agent: self.agent, skill: self.skill };
        Ok(Case {
            name: self.name.unwrap_or_else(|| trigger.name()),
            step: Step {
                trigger,
                model_verdict: self.model_says,
                expect: Some(self.expect),
                hook_fails: self.hook_fails,
            },
            hosts: self.hosts,
            known_failures,
        })
    }
}
