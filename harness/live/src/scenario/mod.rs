//! Scenarios: host-neutral scripts for the mock model.

mod built_in;
mod fit;
mod for_triggers;
mod prompt;
mod script;
mod step;
mod step_values;
mod texts_and_servers;
mod validate;

pub(crate) use fit::FittedScenario;
pub(crate) use fit::fit_scenario;
pub(crate) use script::{Script, Scripts};
pub(crate) use step::Step;
pub(crate) use step_values::{Attempt, Call, Compaction, Edit, Fault, FaultKind, McpTool, Moment, Spawn, Touched};
pub(crate) use texts_and_servers::{ExpectedResults, Server, Text};

use hostcontract_base::FileError;
use hostcontract_base::toml_file::{TomlFile, blame};
use hostcontract_tables::Ability;
use hostcontract_tables::Meaning;
use indexmap::IndexMap;
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};
use std::path::{Path, PathBuf};

/// A script for the mock model. The same script works on every host.
#[derive(Debug, Clone, Default, Serialize, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
#[schemars(title = "hostcontract scenario")]
pub struct Scenario {
    /// The version of the file format. Write `1`.
    #[schemars(range(min = 1, max = 1))]
    format: u32,
    #[serde(skip)]
    name: String,
    /// The file that it was read from, unless it is built in.
    #[serde(skip)]
    pub(crate) path: Option<PathBuf>,
    /// Where its servers start.
    #[serde(skip)]
    pub folder: PathBuf,
    /// What the scenario is for.
    #[serde(default)]
    description: String,
    /// Events that must fire, besides those that the steps imply. Use the names that work on every host, such as
    /// `turn.stop`. An event that the target lacks is ignored.
    #[serde(default)]
    pub expect: Vec<Meaning>,
    /// Files to put in the workspace, by relative path.
    #[serde(default)]
    pub files: IndexMap<String, String>,
    /// The text of the host's instruction file, such as `AGENTS.md`, by the relative path of its folder.
    #[serde(default)]
    pub instructions: IndexMap<String, String>,
    /// Named texts that steps send or look for. A name has only lower-case letters, digits and hyphens.
    #[serde(default)]
    pub text: IndexMap<String, Text>,
    /// Named MCP servers that steps call.
    #[serde(default)]
    pub server: IndexMap<String, Server>,
    /// What the MCP servers must have answered by the end of the run.
    #[serde(default)]
    pub results: Vec<ExpectedResults>,
    /// If `true`, also checks that the host accepts the flags and subcommands that its table lists under `[launch]`.
    #[serde(default)]
    pub launch_options: bool,
    /// The exit code that your own program must end with. The default is 0.
    #[serde(default)]
    pub exit_code: u8,
    /// If `true`, your own program runs in a folder that the user has never trusted. By default, the folder is trusted.
    #[serde(default)]
    pub untrusted: bool,
    /// The turns. Each sends one prompt, by default in a new process of the host.
    pub turn: Vec<Turn>,
    /// Named subagents that steps can spawn.
    #[serde(default)]
    pub agent: IndexMap<String, AgentScript>,
}

/// One prompt, and what the main agent does in response.
#[derive(Debug, Clone, Default, Serialize, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub struct Turn {
    /// The session that this turn must be in. Without this key, your program may use any session. When you name no
    /// program after `--`, the default is `resume`.
    pub session: Option<Opening>,
    /// If `true`, the turn continues in the previous turn's process, with that turn's flags.
    #[serde(default)]
    pub same_process: bool,
    /// The prompt that hostcontract sends when you name no program after `--`. To check your program's prompt, use `for_prompt`.
    pub prompt: Option<String>,
    /// A regular expression for the prompt that your program sends for this turn. A prompt that matches no unused
    /// turn fails the run.
    pub for_prompt: Option<String>,
    /// With `--together`, the only host that may take this turn.
    pub host: Option<String>,
    /// Who decides whether a shell command may run.
    #[serde(default)]
    pub permissions: Permissions,
    /// What the agent does. For a plain answer, write `[{ say = "Done." }]`. The built-in scenarios also use an empty list, to check only whether the host starts.
    pub steps: Vec<Step>,
}

/// Which session a turn asks for.
#[derive(Debug, Clone, Copy, Default, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "snake_case")]
pub enum Opening {
    /// Resumes the previous turn's session. In the first turn, it has no effect.
    #[default]
    Resume,
    /// Starts a session with a new id.
    New,
    /// Starts a session with the previous turn's id.
    ReuseId,
    /// Resumes an id that does not exist.
    UnknownId,
    /// Resumes a name that does not exist.
    UnknownName,
}

/// Who decides whether a shell command may run.
#[derive(Debug, Clone, Copy, Default, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "snake_case")]
pub enum Permissions {
    /// The command is allowed. This is the default.
    #[default]
    Allow,
    /// The host asks its client, which allows the command.
    Ask,
    /// The host's automatic check decides. It gets no verdict from the mock model, so it denies the command.
    Auto,
    /// No rule allows the command and nobody can be asked, so it is denied.
    Unattended,
}

/// What a subagent does.
#[derive(Debug, Clone, Serialize, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub struct AgentScript {
    /// What the subagent does.
    pub steps: Vec<Step>,
}

/// How much room a scenario's agent tree needs.
#[derive(Debug, Clone, Copy, Default, PartialEq, Eq, Serialize, Deserialize)]
pub struct TreeSize {
    pub depth: u32,
    pub subagents: u32,
}

impl Permissions {
    pub fn ability(self) -> Option<Ability> {
        match self {
            Self::Allow | Self::Unattended => None,
            Self::Ask => Some(Ability::AskPermission),
            Self::Auto => Some(Ability::AutoPermission),
        }
    }
}

impl Turn {
    pub fn has(&self, test: impl Fn(&Step) -> bool) -> bool {
        self.steps.iter().any(test)
    }

    pub fn opening(&self) -> Opening {
        self.session.unwrap_or_default()
    }

    pub fn kill(&self) -> Option<Moment> {
        self.steps.iter().find_map(|step| if let Step::Kill(moment) = step { Some(*moment) } else { None })
    }

    /// What the target must be able to do for any of this turn to happen.
    pub(crate) fn abilities(&self) -> impl Iterator<Item = Ability> {
        let is_unattended = self.steps.is_empty()
            || self.kill().is_some()
            || matches!(self.permissions, Permissions::Auto | Permissions::Unattended);
        let own = [
            (is_unattended, Ability::Unattended),
            (self.same_process, Ability::SameProcess),
            (self.opening() == Opening::ReuseId, Ability::ChooseId),
        ];
        self.permissions
            .ability()
            .into_iter()
            .chain(own.into_iter().filter(|(is_needed, _)| *is_needed).map(|(_, ability)| ability))
    }

    pub(crate) fn is_compaction(&self) -> bool {
        self.has(|step| *step == Step::Compact(Compaction::Manual))
    }

    /// Whether the host may give up on it. After a last step that is a fault, the table says whether it does.
    pub(crate) fn may_fail(&self) -> bool {
        matches!(self.steps.last(), Some(Step::Error(_) | Step::Fault(_)))
    }

    /// Whether it may answer `prompt`.
    pub(crate) fn is_for(&self, prompt: &str) -> bool {
        self.for_prompt
            .as_ref()
            .is_none_or(|pattern| regex::Regex::new(pattern).is_ok_and(|pattern| pattern.is_match(prompt)))
    }
}

impl Scenario {
    /// The scenarios that ship with this release.
    pub fn built_in() -> Result<Vec<Self>, FileError> {
        built_in::files().into_iter().map(Self::parse).collect()
    }

    pub fn built_in_names() -> Vec<&'static str> {
        built_in::names().collect()
    }

    /// The built-in scenario of this name, or else the file at this path.
    pub fn find(name_or_path: &str) -> Result<Self, FileError> {
        let (path, files) = (Path::new(name_or_path), built_in::files());
        if let Some(file) = files.iter().find(|file| name_of(file) == name_or_path) {
            return Self::parse(file.clone());
        }
        if !path.exists() && path.extension().is_none() {
            let names: Vec<String> = files.iter().map(name_of).collect();
            let help = hostcontract_base::text::suggestion(name_or_path, names.iter().map(String::as_str));
            return Err(FileError::new(path, "it is neither a built-in scenario nor a file", help));
        }
        Ok(Self { path: Some(path.to_owned()), ..Self::parse(TomlFile::read(path)?)? })
    }

    fn parse(file: TomlFile) -> Result<Self, FileError> {
        let folder =
            std::path::absolute(&file.path).ok().and_then(|path| Some(path.parent()?.to_owned())).unwrap_or_default();
        let mut scenario = Self { name: name_of(&file), folder: folder.clone(), ..file.parse()? };
        let resolved = scenario.text.iter_mut().try_for_each(|(name, text)| text.resolve(name, &folder));
        resolved.and_then(|()| scenario.validate()).map_err(|mistake| blame(&[file], mistake))?;
        for step in scenario.turn.iter_mut().flat_map(|turn| &mut turn.steps) {
            if matches!(step, Step::Type(text) if text == Step::COMPACT) {
                *step = Step::Compact(Compaction::Manual);
            }
        }
        Ok(scenario)
    }

    /// Its file's name, without the extension.
    pub fn name(&self) -> &str {
        &self.name
    }

    /// What it is for.
    pub fn description(&self) -> &str {
        &self.description
    }

    /// The JSON Schema of a scenario file.
    pub fn file_schema() -> serde_json::Value {
        schemars::schema_for!(Self).to_value()
    }

    /// The keys that a step can have.
    pub fn step_kinds() -> Vec<String> {
        let schema = schemars::schema_for!(Step).to_value();
        schema["oneOf"]
            .as_array()
            .into_iter()
            .flatten()
            .filter_map(|step| Some(step["required"][0].as_str()?.to_owned()))
            .collect()
    }

    /// One turn, whose steps the root or a child of it takes.
    pub(crate) fn of_steps(mut steps: Vec<Step>, in_subagent: bool) -> Self {
        let mut agent = IndexMap::new();
        if in_subagent {
            let spawn = Step::Spawn(Spawn { agents: vec!["child".to_owned()], ..Spawn::default() });
            agent.insert("child".to_owned(), AgentScript { steps: std::mem::replace(&mut steps, vec![spawn]) });
        }
        let turn = vec![Turn { steps, ..Turn::default() }];
        Self { format: hostcontract_base::toml_file::FORMAT, name: "trial".to_owned(), turn, agent, ..Self::default() }
    }

    /// A model that answers each prompt and does nothing else.
    pub fn of_answers() -> Self {
        Self { name: "default".to_owned(), ..Self::of_steps(vec![Step::Say("Done.".to_owned())], false) }
    }

    /// The steps of all turns and agents.
    pub fn steps(&self) -> impl Iterator<Item = &Step> {
        self.turn.iter().flat_map(|turn| &turn.steps).chain(self.agent.values().flat_map(|agent| &agent.steps))
    }

    /// The agents that no step spawns, however deep.
    pub(crate) fn unspawned_agents(&self) -> Vec<String> {
        let mut spawned = indexmap::IndexSet::<&String>::new();
        let mut open: Vec<&Step> = self.turn.iter().flat_map(|turn| &turn.steps).collect();
        while let Some(step) = open.pop() {
            for agent in step.spawn().into_iter().flat_map(|spawn| &spawn.agents) {
                if spawned.insert(agent) {
                    open.extend(self.script_of(agent));
                }
            }
        }
        self.agent.keys().filter(|agent| !spawned.contains(agent)).cloned().collect()
    }

    /// It as it runs under an orchestrator, or under hostcontract's own driver.
    pub(crate) fn as_driven(&self, has_orchestrator: bool) -> Self {
        let mut scenario = self.clone();
        let children_decide = self.agent.values().flat_map(|agent| &agent.steps).any(|step| step.attempt().is_some());
        for turn in &mut scenario.turn {
            let decides = children_decide || turn.has(|step| step.attempt().is_some());
            if !has_orchestrator && decides && turn.permissions == Permissions::Allow {
                turn.permissions = Permissions::Ask;
            }
            // Only a step shows whether the program has sent the turn's prompt.
            if has_orchestrator && turn.steps.is_empty() {
                turn.steps.push(Step::Say("Done.".to_owned()));
            }
            // A command would need the program's permission, and a silent model needs none.
            if let Some(last @ &mut Step::Interrupt(seconds)) = turn.steps.last_mut().filter(|_| has_orchestrator) {
                *last = Step::InterruptModel(seconds);
            }
        }
        scenario
    }

    /// Whether `text` also stands in a prompt, a file or a step.
    pub fn mentions(&self, text: &str) -> bool {
        let of_steps = self
            .steps()
            .filter_map(|step| if let Step::Say(words) | Step::Shell(words) = step { Some(words) } else { None });
        let prompts = self.turn.iter().flat_map(|turn| &turn.prompt);
        of_steps
            .chain(prompts)
            .chain(self.files.values())
            .chain(self.instructions.values())
            .any(|own| own.contains(text))
    }

    pub(crate) fn script_of(&self, agent: &str) -> &[Step] {
        self.agent.get(agent).map_or(&[], |script| &script.steps)
    }

    /// The size of the tree, leaving out the spawns that are meant to reach the limit.
    pub(crate) fn tree_size(&self) -> TreeSize {
        self.size_below(self.turn.iter().flat_map(|turn| &turn.steps).collect())
    }

    fn size_below(&self, steps: Vec<&Step>) -> TreeSize {
        let spawned = steps
            .into_iter()
            .filter_map(Step::spawn)
            .filter(|spawn| !spawn.until_refused)
            .flat_map(|spawn| &spawn.agents);
        spawned.fold(TreeSize::default(), |size, agent| {
            let below = self.size_below(self.script_of(agent).iter().collect());
            TreeSize { depth: size.depth.max(below.depth + 1), subagents: size.subagents + below.subagents + 1 }
        })
    }
}

fn name_of(file: &TomlFile) -> String {
    file.path.file_stem().unwrap_or_default().to_string_lossy().into_owned()
}
