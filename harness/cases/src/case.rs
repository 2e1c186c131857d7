//! A `[[case]]` of the file: what is done, in what state of the project, and what is expected of it.

use crate::action::{Action, Trigger};
use crate::assertions::Assertions;
use hostcontract_tables::{Contract, Effect, Target};
use indexmap::IndexMap;
use serde::{Deserialize, Serialize};
use std::path::Path;

/// The model's answer to a hook of type `prompt` or `agent`.
#[derive(Debug, Clone, PartialEq, Eq, Serialize, Deserialize, schemars::JsonSchema)]
#[serde(deny_unknown_fields)]
pub struct ModelVerdict {
    /// Whether the model lets the action go ahead.
    pub ok: bool,
    /// The reason that the model gives.
    #[serde(default = "ModelVerdict::usual_reason")]
    pub reason: String,
}

impl ModelVerdict {
    fn usual_reason() -> String {
        "This answer comes from `model_says`.".to_owned()
    }
}

/// How to tell whether an action has had its result. Only a real host is asked this.
#[derive(Debug, Clone, PartialEq, Eq, Serialize, Deserialize)]
pub enum ResultCheck {
    /// The model's next request has this text.
    ModelGets(String),
    /// This shell script exits with 0 in the copy.
    Script(String),
}

/// One action, and what is expected of it.
#[derive(Debug, Clone)]
pub struct CaseStep {
    pub trigger: Trigger,
    pub model_verdict: Option<ModelVerdict>,
    pub expect: Option<Effect>,
    pub hook_fails: bool,
    pub assertions: Assertions,
    pub result_check: Option<ResultCheck>,
    /// Where it stands in the file.
    pub keys: Vec<String>,
}

impl CaseStep {
    /// The file that it writes whole, unless that is expected to be stopped.
    pub fn written_path(&self) -> Option<&str> {
        let Action::Edit { path, .. } = self.trigger.action.call() else { return None };
        (self.trigger.details.replaces.is_none() && self.expect.is_none_or(|effect| effect == Effect::Runs))
            .then_some(path)
    }

    pub fn of(trigger: Trigger) -> Self {
        Self {
            trigger,
            model_verdict: None,
            expect: None,
            hook_fails: false,
            assertions: Assertions::default(),
            result_check: None,
            keys: Vec::new(),
        }
    }
}

/// The folder that the agent works in.
#[derive(Debug, Clone, Copy, Default, PartialEq, Eq, Deserialize, schemars::JsonSchema)]
#[serde(rename_all = "lowercase")]
pub enum WorkspaceKind {
    /// A copy of the project. This is the default.
    #[default]
    Project,
    /// A new git repository with no files, as a user of your plugin may have. This value works only for plugins.
    Empty,
}

/// What is done to the copy before a session starts in it.
#[derive(Debug, Clone, Default, PartialEq, Eq)]
pub struct Preparation {
    pub files: IndexMap<String, String>,
    pub setup: Option<String>,
    pub variables: IndexMap<String, String>,
    /// The programs that are not on the `PATH`.
    pub without: Vec<String>,
    pub workspace: WorkspaceKind,
    /// What the session's transcript starts with.
    pub transcript: Option<String>,
    /// Whether the setup is known to do nothing but change files, so that one run of it can serve several cases.
    pub is_shared: bool,
    /// Whether commands really run. Only the routes of `gaps` do, on dummies.
    pub has_real_shell: bool,
}

impl Preparation {
    pub fn changes_files(&self) -> bool {
        !self.files.is_empty() || self.setup.is_some()
    }

    /// Whether the host gets another environment.
    pub fn changes_variables(&self) -> bool {
        !self.variables.is_empty() || !self.without.is_empty()
    }

    /// Its variables, for a host that starts in `folder` and would have that `PATH`.
    pub fn variables_in(&self, folder: &Path, search_path: &str) -> IndexMap<String, String> {
        let folder = folder.to_string_lossy();
        let known = [("${PATH}", search_path), ("$PATH", search_path), ("${PWD}", &folder), ("$PWD", &folder)];
        let filled = |text: &String| known.iter().fold(text.clone(), |text, (name, value)| text.replace(name, value));
        self.variables.iter().map(|(name, text)| (name.clone(), filled(text))).collect()
    }
}

#[derive(Debug, Clone)]
pub struct Case {
    pub name: String,
    /// There is at least one.
    pub steps: Vec<CaseStep>,
    pub preparation: Preparation,
    /// Whether its hooks may reach the network, if it does not leave that to the adapter.
    pub network: Option<bool>,
    /// The permission mode, in place of the project's own.
    pub mode: Option<String>,
    /// The only hosts that it is for.
    pub hosts: Option<Vec<String>>,
    /// Each with its reason.
    pub known_failures: Vec<(Target, String)>,
}

/// Whether `named` stands for the build and conditions of `contract`, however the two were spelt.
pub(crate) fn means(named: &Target, contract: &Contract<'_>) -> bool {
    let full = contract.target();
    named.host == full.host
        && named.version.as_ref().is_none_or(|version| Some(version) == full.version.as_ref())
        && named.conditions.iter().all(|(name, value)| full.conditions.get(name) == Some(value))
}

impl Case {
    pub fn of(step: CaseStep) -> Self {
        Self {
            name: step.trigger.name(),
            steps: vec![step],
            preparation: Preparation::default(),
            network: None,
            mode: None,
            hosts: None,
            known_failures: Vec::new(),
        }
    }

    pub fn triggers(&self) -> impl Iterator<Item = &Trigger> {
        self.steps.iter().map(|step| &step.trigger)
    }

    /// What reports call the step at `index`.
    pub fn step_name(&self, index: usize) -> String {
        match &self.steps[..] {
            [_] => self.name.clone(),
            steps => {
                format!(
                    "{}, step {}: {}",
                    hostcontract_base::text::clip(&self.name, 60),
                    index + 1,
                    steps[index].trigger.name()
                )
            }
        }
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
