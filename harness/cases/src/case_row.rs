//! A `[[case]]` as it is written, and what makes it a mistake.

use crate::action::{Action, Details, Trigger};
use crate::action_row::{CommandRow, EditRow, McpRow, StopRow, ToolRow, after, in_the_project};
use crate::assertions::{Assertions, TextAssertion, TextRow};
use crate::case::{Case, CaseStep, ModelVerdict, Preparation, WorkspaceKind, means};
use crate::defaults::Defaults;
use crate::short_or_table::{Either, FlagOrWord};
use hostcontract_base::text::{closest, quoted_list};
use hostcontract_base::text_file::read_text;
use hostcontract_base::toml_file::Mistake;
use hostcontract_tables::{Effect, OneOrMany, Tables, Target};
use indexmap::IndexMap;
use schemars::JsonSchema;
use serde::Deserialize;
use serde_json::{Map, Value};
use std::path::{Component, Path, PathBuf};
use std::time::Duration;

/// A test case. It has one action and its assertions, or several actions in `steps`.
#[derive(Debug, Default, Deserialize, JsonSchema)]
#[serde(default, deny_unknown_fields)]
pub(crate) struct CaseRow {
    /// The name of the case in reports.
    name: Option<String>,
    /// The hosts that the case runs on. By default it runs on every target.
    hosts: Option<Vec<String>>,
    /// The hosts or targets on which the case is known to fail, each with a reason. On those hosts, any failure of the case is accepted, including a hook that crashes. If the case starts to pass, you get an error that tells you to remove the entry.
    known_failure: IndexMap<String, String>,
    /// Files to add to the copy of the project, by path. A path may start with `~/`. A file that starts with `#!` is
    /// executable.
    files: IndexMap<String, String>,
    /// A shell script that really runs in the copy, after `files` are written. The host loads any config that it
    /// writes. Processes that it starts run until the case ends.
    setup: Option<String>,
    /// Environment variables for the host and its hooks. `$PATH` and `$PWD` are expanded.
    env: IndexMap<String, String>,
    /// Programs to hide from the hooks' `PATH`, as in `["jq"]`.
    without: Option<Vec<String>>,
    /// The folder that the agent works in.
    workspace: Option<WorkspaceKind>,
    /// A file, relative to the test file, that hooks receive as the transcript so far. The result is predicted, because
    /// a real host writes its own transcript.
    transcript: Option<PathBuf>,
    /// Whether `setup` and the hooks may use the network. This overrides `network` under `[adapter]`.
    network: Option<bool>,
    /// The host's permission mode. This overrides the project's settings.
    mode: Option<String>,
    /// Several actions, each with its own assertions. They share one session, so files last from one step to the next.
    steps: Vec<CaseRow>,

    /// The agent is about to run this command. The command is never run.
    shell: OneOrMany<String>,
    /// The host is about to ask the user for permission to run this command.
    permission: OneOrMany<String>,
    /// This command has succeeded.
    after_shell: OneOrMany<Either<String, CommandRow>>,
    /// This command has failed.
    failed_shell: OneOrMany<Either<String, CommandRow>>,
    /// The agent is about to read this file. The path may start with `~/`.
    read: OneOrMany<String>,
    /// The agent is about to write or change a file. On Claude Code, `content` makes it use the Write tool, and `old` with `new` the Edit tool.
    edit: OneOrMany<EditRow>,
    /// The agent has written a file.
    after_edit: OneOrMany<EditRow>,
    /// The agent calls an MCP tool.
    mcp: OneOrMany<McpRow>,
    /// The agent calls any tool.
    tool: OneOrMany<ToolRow>,
    /// The user submits this prompt.
    prompt: OneOrMany<String>,
    /// The agent wants to end its turn.
    stop: Option<Either<bool, StopRow>>,
    /// A subagent starts.
    subagent_start: bool,
    /// A session starts. Write `true` for a new session, or name the source: `startup`, `resume`, `clear` or `compact`. See [below](#session_start) for details.
    session_start: Option<FlagOrWord>,
    /// The session ends.
    session_end: bool,
    /// The host compacts the conversation automatically, because the context is full.
    compaction: bool,
    /// The hooks receive a sample payload of this event. Give the host's name for it, or a name that works on every
    /// host, such as `turn.stop`.
    event: OneOrMany<String>,

    /// Fields to set in the payload, as in `fields.notification_type = "idle_prompt"`. The result is predicted.
    fields: Map<String, Value>,
    /// The agent changes to this folder first. `cd` may also be a step of its own.
    cd: Option<String>,
    /// If `true`, a subagent takes the action.
    subagent: bool,
    /// A subagent of this type takes the action.
    agent: Option<String>,
    /// The agent uses this skill before the action, which switches on any hooks that the skill defines. Write a
    /// plugin's skill as `PLUGIN:SKILL`.
    skill: Option<String>,
    /// The model's answer to a hook of type `prompt` or `agent`. Without it, such a hook makes the effect `unknown`.
    model_says: Option<ModelVerdict>,

    /// The effect that the action must have: `runs`, `blocked`, `asks` or `rewritten`.
    expect: Option<Effect>,
    /// If `true`, a hook is expected to be missing, to crash or to time out.
    hook_fails: bool,
    /// Checks the reason for a block or a question, as far as the host passes it on.
    reason: Option<TextRow>,
    /// Checks the text that hooks add for the model. A host may cut a very long text; `hostcontract show HOST limit` gives the
    /// limit. On Copilot CLI, OpenCode and Pi, only `contains` and `lacks` work. They look at what the step
    /// has added to the model's request.
    context: Option<TextRow>,
    /// Checks what the tool receives: the command for a shell, or JSON for any other tool.
    input: Option<TextRow>,
    /// Checks the tool output that the model receives. Use it with an action that follows a tool, such as `after_shell`.
    output: Option<TextRow>,
    /// Checks the text that hooks ask the host to show to the user.
    message: Option<TextRow>,
    /// Checks what hooks wrote for the agent's shell to read before each command, as in `CLAUDE_ENV_FILE`.
    exports: Option<TextRow>,
    /// Checks files after the action, by path. A path may start with `~/`. A background hook gets two seconds to
    /// finish.
    files_after: IndexMap<String, TextRow>,
    /// The longest time, in milliseconds, for which the hooks may delay the action.
    within_ms: Option<u64>,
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
        return Err(Mistake::new(
            keys,
            "`hosts` is empty, so this case would never run",
            "name a host, or remove `hosts`",
        ));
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

fn check_path(keys: &[&str], key: &str, path: &str) -> Result<(), Mistake> {
    let is_inside = Path::new(path).components().all(|part| matches!(part, Component::Normal(_) | Component::CurDir));
    if is_inside && !path.is_empty() {
        return Ok(());
    }
    Err(Mistake::new(
        &[keys, &[key, path]].concat(),
        format!("the path `{path}` is not inside the project"),
        "write it relative to the project's folder, without `..`",
    ))
}

impl CaseRow {
    /// One list for each key that has an action.
    fn take_actions(&mut self) -> Vec<Vec<(Action, Details)>> {
        fn each<T>(rows: &mut OneOrMany<T>, action: impl Fn(T) -> (Action, Details)) -> Vec<(Action, Details)> {
            std::mem::take(&mut rows.0).into_iter().map(action).collect()
        }
        let plain = |action| (action, Details::default());
        let stop = self.stop.take().and_then(|row| match row {
            Either::Short(flag) => flag.then(StopRow::default),
            Either::Long(row) => Some(row),
        });
        let start = self.session_start.take().and_then(|row| match row {
            FlagOrWord::Flag(flag) => flag.then_some(None),
            FlagOrWord::Word(source) => Some(Some(source).filter(|source| source != Action::NEW_SESSION)),
        });
        let lists = [
            each(&mut self.shell, |command| plain(Action::Shell(command))),
            each(&mut self.permission, |command| plain(Action::Permission(command))),
            each(&mut self.read, |path| plain(Action::Read(in_the_project(path)))),
            each(&mut self.edit, |row| row.into_action(false)),
            each(&mut self.after_edit, |row| row.into_action(true)),
            each(&mut self.prompt, |text| plain(Action::Prompt(text))),
            each(&mut self.event, |name| plain(Action::Event(name))),
            each(&mut self.after_shell, |row| after(row, Action::AfterShell)),
            each(&mut self.failed_shell, |row| after(row, Action::FailedShell)),
            each(&mut self.mcp, McpRow::into_action),
            each(&mut self.tool, ToolRow::into_action),
        ];
        let single = [
            self.subagent_start.then(|| plain(Action::SubagentStart)),
            self.session_end.then(|| plain(Action::SessionEnd)),
            self.compaction.then(|| plain(Action::Compaction)),
            stop.map(|StopRow { said, again }| (Action::Stop, Details { said, again, ..Details::default() })),
            start.map(|source| (Action::SessionStart, Details { source, ..Details::default() })),
        ];
        lists.into_iter().chain(single.map(Vec::from_iter)).filter(|list| !list.is_empty()).collect()
    }

    fn take_assertions(&mut self, keys: &[&str]) -> Result<Assertions, Mistake> {
        let compiled = |key: &str, row| {
            TextAssertion::new(row).map_err(|cause| {
                Mistake::new(
                    &[keys, &[key]].concat(),
                    format!("in `{key}`, {cause}"),
                    "write a string that the text must contain, or a table with `is`, `matches`, `lacks` or `absent`",
                )
            })
        };
        let mut assertions = Assertions { within: self.within_ms.map(Duration::from_millis), ..Assertions::default() };
        let texts = [
            ("reason", &mut self.reason),
            ("context", &mut self.context),
            ("input", &mut self.input),
            ("output", &mut self.output),
            ("message", &mut self.message),
            ("exports", &mut self.exports),
        ];
        for (key, row) in texts.into_iter().filter_map(|(key, row)| Some((key, row.take()?))) {
            assertions.texts.insert(key, compiled(key, row)?);
        }
        for (path, row) in std::mem::take(&mut self.files_after) {
            check_path(keys, "files_after", &path)?;
            if path.contains('*') || path.starts_with('$') {
                let message = format!("`files_after` does not expand patterns or variables, such as in `{path}`");
                return Err(Mistake::new(
                    &[keys, &["files_after"]].concat(),
                    message,
                    "name one file, and write `~/` for the home",
                ));
            }
            assertions.files.insert(path, compiled("files_after", row)?);
        }
        Ok(assertions)
    }

    /// One step for each item of the row's action. There is none if it has no action, and asserts nothing.
    fn take_own_steps(&mut self, keys: &[&str], defaults: &Defaults) -> Result<Vec<CaseStep>, Mistake> {
        let wrong = |message, help| Err(Mistake::new(keys, message, help));
        if !self.edit.iter().chain(self.after_edit.iter()).all(EditRow::is_sound) {
            return wrong(
                "an edit needs either `content`, or `old` and `new`",
                "to replace a part of the file, give an `old` that is not empty and a `new` that differs from it",
            );
        }
        let (mut actions, assertions) = (self.take_actions(), self.take_assertions(keys)?);
        let asserts = self.expect.is_some()
            || self.hook_fails
            || !assertions.texts.is_empty()
            || !assertions.files.is_empty()
            || assertions.within.is_some();
        let actions = match actions.pop() {
            Some(only) if actions.is_empty() => only,
            None if !asserts && (self.cd.is_some() || !self.steps.is_empty()) => return Ok(Vec::new()),
            None if !self.steps.is_empty() => {
                return wrong(
                    "this assertion is outside `steps`, so it belongs to no action",
                    "move it into the step that it checks",
                );
            }
            _ => {
                return wrong(
                    "a case needs exactly one action",
                    "give it one of shell, permission, after_shell, failed_shell, read, edit, after_edit, mcp, tool, prompt, stop, \
                subagent_start, session_start, session_end, compaction and event, or several in `steps`",
                );
            }
        };
        self.expect = self.expect.or(defaults.expect);
        actions.into_iter().map(|action| self.step(keys, action, assertions.clone())).collect()
    }

    fn step(
        &self,
        keys: &[&str],
        (action, details): (Action, Details),
        assertions: Assertions,
    ) -> Result<CaseStep, Mistake> {
        let wrong = |message, help| Err(Mistake::new(keys, message, help));
        if self.expect == Some(Effect::Unknown) {
            return wrong(
                "`expect` cannot be `unknown`, since an unknown result never passes",
                "expect what should happen, and list the target under known_failure",
            );
        }
        let in_subagent = self.subagent || self.agent.is_some() && action != Action::SubagentStart;
        if !action.can_be_taken(in_subagent, self.skill.is_some()) {
            return wrong(
                "a subagent cannot send a prompt or start or end a session, and a skill cannot be used before the session starts",
                "remove `subagent`, `agent` or `skill`",
            );
        }
        if assertions.texts.contains_key("output") && action.earlier_call().is_none() {
            return wrong(
                "the assertion `output` checks what the model gets from a tool, but this case ends before the tool has a result",
                "use after_shell or after_edit, or put a made-up result in the action, as in `tool = { name = \"X\", output = \"…\" }`",
            );
        }
        if assertions.texts.contains_key("input") && !action.is_a_call() {
            return wrong(
                "`input` checks a tool call before it runs, but this action is not such a call",
                "use shell, permission, read, edit, mcp or tool",
            );
        }
        let details = Details { fields: self.fields.clone(), ..details };
        let trigger = Trigger { action, in_subagent, agent: self.agent.clone(), skill: self.skill.clone(), details };
        let keys = keys.iter().map(|&key| key.to_owned()).collect();
        Ok(CaseStep {
            trigger,
            model_verdict: self.model_says.clone(),
            expect: self.expect,
            hook_fails: self.hook_fails,
            assertions,
            result_check: None,
            keys,
        })
    }

    fn take_steps(&mut self, keys: &[&str], defaults: &Defaults) -> Result<Vec<CaseStep>, Mistake> {
        let (mut steps, mut folder) = (self.take_own_steps(keys, defaults)?, self.cd.take());
        folder.iter().try_for_each(|folder| check_path(keys, "cd", folder))?;
        if !self.steps.is_empty()
            && (!steps.is_empty() || self.subagent || self.agent.is_some() || !self.fields.is_empty())
        {
            return Err(Mistake::new(
                keys,
                "this case has both `steps` and the keys of an action",
                "move them into `steps`",
            ));
        }
        if !steps.is_empty() {
            let own = folder.take();
            steps.iter_mut().for_each(|step| step.trigger.details.folder = own.clone());
        }
        for (index, mut row) in std::mem::take(&mut self.steps).into_iter().enumerate() {
            let index = index.to_string();
            let keys = [keys, &["steps", &index]].concat();
            let wrong = |message, help| Err(Mistake::new(&keys, message, help));
            if row.name.is_some()
                || row.hosts.is_some()
                || row.setup.is_some()
                || row.network.is_some()
                || row.mode.is_some()
                || row.without.is_some()
                || row.workspace.is_some()
                || row.transcript.is_some()
                || !(row.files.is_empty() && row.env.is_empty() && row.known_failure.is_empty() && row.steps.is_empty())
            {
                return wrong(
                    "a step cannot have `name`, `hosts`, `known_failure`, `files`, `setup`, `env`, `without`, `network`, `mode`, `workspace`, `transcript` or `steps`",
                    "move that key to the case",
                );
            }
            row.cd.iter().try_for_each(|folder| check_path(&keys, "cd", folder))?;
            folder = row.cd.clone().or(folder);
            for mut step in row.take_own_steps(&keys, defaults)? {
                if steps.last().is_some_and(|last| {
                    last.trigger.in_subagent
                        || matches!(last.trigger.action, Action::SubagentStart | Action::SessionEnd)
                }) {
                    return wrong(
                        "no step can follow the end of the session, or a step with a subagent",
                        "move this step to a case of its own",
                    );
                }
                if !steps.is_empty()
                    && step.trigger.action == Action::SessionStart
                    && step.trigger.details.source.is_none()
                {
                    return wrong(
                        "only the first step of a case can start a new session",
                        "move this step to a case of its own, or write `session_start = \"resume\"`, `\"clear\"` or `\"compact\"`",
                    );
                }
                let lasting = |last: &CaseStep| last.trigger.skill.clone().filter(|_| !last.trigger.ends_a_skill());
                let earlier_skill = steps.last().map_or(self.skill.clone(), lasting);
                (step.trigger.details.folder, step.trigger.skill) =
                    (folder.take(), step.trigger.skill.or(earlier_skill));
                step.model_verdict = step.model_verdict.or(self.model_says.clone());
                steps.push(step);
            }
        }
        let is_too_late =
            |step: &CaseStep| step.trigger.details.folder.is_some() && step.trigger.action == Action::SessionStart;
        if folder.is_some() || steps.iter().any(is_too_late) {
            return Err(Mistake::new(
                keys,
                "`cd` is not followed by an action of the agent",
                "add the action that the agent takes in that folder",
            ));
        }
        Ok(steps)
    }

    fn fill_in(&mut self, defaults: &Defaults) {
        let with = |own: &IndexMap<String, String>, usual: &IndexMap<String, String>| {
            usual.clone().into_iter().chain(own.clone()).collect()
        };
        (self.files, self.env) = (with(&self.files, &defaults.files), with(&self.env, &defaults.env));
        self.hosts = self.hosts.take().or(defaults.hosts.clone());
        self.setup = self.setup.take().or(defaults.setup.clone());
        self.without = self.without.take().or(defaults.without.clone());
        self.network = self.network.or(defaults.network);
        self.mode = self.mode.take().or(defaults.mode.clone());
        self.workspace = self.workspace.or(defaults.workspace);
        self.transcript = self.transcript.take().or(defaults.transcript.clone());
        self.model_says = self.model_says.take().or(defaults.model_says.clone());
    }

    /// `folder` is that of the file.
    pub(crate) fn into_cases(
        mut self,
        keys: &[&str],
        (tables, targets): (&Tables, &[Target]),
        (defaults, folder): (&Defaults, &Path),
    ) -> Result<Vec<Case>, Mistake> {
        self.fill_in(defaults);
        let is_one_session = !self.steps.is_empty();
        let steps = self.take_steps(keys, defaults)?;
        let at = |key| [keys, &[key]].concat();
        let known_failures = self
            .known_failure
            .into_iter()
            .map(|(name, reason)| Ok((known_failure(&name, &at("known_failure"), tables, targets)?, reason)));
        let known_failures = known_failures.collect::<Result<Vec<_>, Mistake>>()?;
        self.hosts.as_ref().map_or(Ok(()), |hosts| check_hosts(hosts, &at("hosts"), targets))?;
        self.files.keys().try_for_each(|path| check_path(keys, "files", path))?;
        if let Some(name) = self.env.keys().find(|name| *name == "HOME" || name.is_empty() || name.contains('=')) {
            return Err(Mistake::new(
                &at("env"),
                format!("a case cannot set the variable `{name}`"),
                "remove it; to put files in the home, use `files` with paths that start with `~/`",
            ));
        }
        if let Some(name) = self.without.iter().flatten().find(|name| name.is_empty() || name.contains('/')) {
            return Err(Mistake::new(
                &at("without"),
                format!("`{name}` is not the name of a program"),
                "write it without its folder",
            ));
        }
        let number = keys.last().and_then(|index| index.parse::<usize>().ok()).unwrap_or(0) + 1;
        let transcript = self.transcript.map(|file| read_text(&folder.join(file))).transpose().map_err(|cause| {
            Mistake::new(
                &at("transcript"),
                format!("the transcript cannot be read: {}", cause.message),
                "write its path relative to this file",
            )
        })?;
        let preparation = Preparation {
            files: self.files,
            setup: self.setup.filter(|setup| !setup.is_empty()),
            variables: self.env,
            without: self.without.unwrap_or_default(),
            workspace: self.workspace.unwrap_or_default(),
            transcript,
            ..Preparation::default()
        };
        let sessions = if is_one_session { vec![steps] } else { steps.into_iter().map(|step| vec![step]).collect() };
        let is_a_list = sessions.len() > 1;
        let case = |steps: Vec<CaseStep>| Case {
            name: match (&self.name, &steps[..]) {
                (Some(name), [item]) if is_a_list => format!("{name}: {}", item.trigger.name()),
                (Some(name), _) => name.clone(),
                (None, [only]) => only.trigger.name(),
                (None, _) => format!("case {number}"),
            },
            steps,
            preparation: preparation.clone(),
            network: self.network,
            mode: self.mode.clone(),
            hosts: self.hosts.clone(),
            known_failures: known_failures.clone(),
        };
        Ok(sessions.into_iter().map(case).collect())
    }
}
