//! One session of the simulated host: the events that lead up to an action, the action's own, and those that follow.

use super::combine::{combine, weight};
use super::hearing::Hearing;
use super::hook_run::HookRun;
use super::launcher::{Launcher, Surroundings};
use super::payloads::Firing;
use super::prediction::Prediction;
use super::reply::Reply;
use super::runner::{Left, Runner, failure_of};
use super::workspace::{Confinement, Workspace};
use super::{background::Background, host_files};
use crate::adapter::config::{Adapter, Handler, Loaded, Loose};
use crate::adapter::error::TestError;
use crate::adapter::rules::{self, Call};
use crate::adapter::spec::{Action, Step, Trigger};
use crate::finding::Severity;
use crate::json::FieldPath;
use crate::system::process::Process;
use crate::table::{Contract, Effect};
use serde_json::{Value, json};

/// What came of one step.
#[derive(Debug)]
pub(in crate::adapter) struct Answer {
    pub prediction: Prediction,
    /// Every hook that was started, also before and after the action.
    pub runs: Vec<HookRun>,
    /// The place of the action's first firing that a hook heard.
    pub heard: usize,
    /// The effect with no hook at all.
    pub course: Effect,
    /// Whether a permission rule decided, and no hook.
    pub is_by_a_rule: bool,
}

pub(in crate::adapter) struct SimulatedHost<'a> {
    pub contract: &'a Contract<'a>,
    loaded: &'a Loaded,
    step: &'a Step,
    /// The step's trigger, with its paths in the copy and its server under the host's name for it.
    pub trigger: Trigger,
    handlers: Vec<Handler>,
    is_whole: bool,
    runs: Vec<HookRun>,
    heard: Option<usize>,
    is_by_a_rule: bool,
    /// What comes before each payload.
    pub prefix: String,
    background: Background<(usize, Launcher)>,
    /// What hooks have left running. It lasts as long as the session.
    children: Vec<Process>,
    around: Surroundings,
    pub workspace: Workspace,
    _scratch: tempfile::TempDir,
}

fn not_reached(what: &str, before: &Prediction) -> Prediction {
    let why = match before.effect {
        Effect::Unknown => format!("whether {what} goes ahead is not known: {}", before.why),
        effect => format!("the action was never reached, since the effect on {what} is `{effect}`: {}", before.why),
    };
    Prediction::without_claim(Effect::Unknown, why)
}

fn goes_ahead(prediction: &Prediction) -> bool {
    matches!(prediction.effect, Effect::Runs | Effect::Rewritten)
}

impl<'a> SimulatedHost<'a> {
    pub fn new(
        contract: &'a Contract<'a>,
        adapter: &Adapter,
        loaded: &'a Loaded,
        step: &'a Step,
        confinement: Confinement,
    ) -> Result<Self, TestError> {
        let scratch = tempfile::Builder::new().prefix("hostcontract-").tempdir()?;
        let real = scratch.path().canonicalize()?;
        let (home, temporary) = (real.join("home"), real.join("tmp"));
        [&home, &temporary].into_iter().try_for_each(std::fs::create_dir)?;
        let workspace = Workspace::new(adapter, confinement, &real, step.trigger.action.path())?;
        let mut around = Surroundings::new(&workspace.folder, &home, &temporary, workspace.is_in_place);
        around.variables.extend(loaded.variables.clone());
        host_files::install_plugins(contract, &adapter.plugins, &around, &real)?;

        let mut trigger = workspace.place(&step.trigger);
        if let Action::Mcp { server, .. } = &mut trigger.action {
            *server = loaded.server(server).map_or(server.clone(), |own| own.name.clone());
        }
        let mut handlers = loaded.handlers.clone();
        if let Some(Loose::Command(command, timeout)) = &adapter.loose {
            handlers.push(contract.handler_for(command, *timeout, &trigger, &adapter.folder)?);
        }
        let (runs, heard, is_by_a_rule, prefix, background, children) = Default::default();
        let is_whole = adapter.is_whole;
        Ok(Self {
            contract,
            loaded,
            step,
            trigger,
            handlers,
            is_whole,
            runs,
            heard,
            is_by_a_rule,
            prefix,
            background,
            children,
            around,
            workspace,
            _scratch: scratch,
        })
    }

    pub fn firings(&self, trigger: &Trigger) -> Result<Vec<Firing>, TestError> {
        Ok(self.contract.firings(trigger, &self.workspace.folder)?)
    }

    /// Takes the step, whose own events are `firings`, and ends the session.
    pub fn take(mut self, firings: &[Firing]) -> Result<Answer, TestError> {
        let (trigger, course) = (self.trigger.clone(), firings.first().map_or(Effect::Runs, Firing::course));
        let prediction = match self.lead_up()? {
            _ if self.loaded.is_fatal => {
                Prediction::without_claim(Effect::Unknown, "the host does not start with this config")
            }
            Some(instead) => instead,
            None if self.is_whole && trigger.action.is_a_call() => self.call(&trigger, firings, true)?,
            None => self.fire(&trigger, firings)?,
        };
        for ((place, launcher), output) in self.background.finish() {
            let (run, reply) = (&mut self.runs[place], Reply::of(&output));
            run.failure = failure_of(self.contract, &self.workspace.sandbox, &run.handler, &launcher, &reply);
            run.reply = Some(reply);
        }
        let (heard, is_by_a_rule) = (self.heard.unwrap_or(0), self.is_by_a_rule);
        Ok(Answer { prediction, runs: std::mem::take(&mut self.runs), heard, course, is_by_a_rule })
    }

    /// The handlers that hear `firing`, each with how it is started, for a relay to start them.
    pub fn launches(&self, firing: &Firing) -> Vec<Handler> {
        let hearing = Hearing {
            contract: self.contract,
            handlers: &self.handlers,
            trigger: &self.trigger,
            folder: &self.workspace.folder,
        };
        let launched = |handler: &Handler| {
            let launch =
                Launcher::new(self.contract, handler, &firing.event, &self.around).ok().map(|launcher| json!(launcher));
            Handler { launch, matcher: None, means: Some(firing.means.clone()), ..handler.clone() }
        };
        hearing.handlers(firing).0.into_iter().map(launched).collect()
    }

    /// Does what a session does before the action. Gives a result in its place if the session does not get that far.
    pub fn lead_up(&mut self) -> Result<Option<Prediction>, TestError> {
        let trigger = self.trigger.clone();
        let (action, root) = (&trigger.action, |action| Trigger::of(action));
        let is_a_start = *action == Action::SessionStart
            || self.firings(&trigger)?.iter().any(|firing| firing.means.starts_with("session.s"));
        let prompt = Action::Prompt(Action::PROMPT.to_owned());
        host_files::note(
            self.contract,
            &self.around,
            if matches!(action, Action::Prompt(_)) { action } else { &prompt },
        )?;
        if *action == Action::Stop || matches!(action, Action::Event(_)) {
            host_files::note(self.contract, &self.around, &Action::Stop)?;
        }
        if !self.is_whole || is_a_start || matches!(action, Action::Payload(_)) {
            return Ok(None);
        }
        let after_skill = |action| Trigger { skill: trigger.skill.clone(), ..root(action) };
        let mut before = vec![("the session's start", root(Action::SessionStart))];
        before.extend((!matches!(action, Action::Prompt(_))).then(|| ("the prompt", root(prompt))));
        before.extend(trigger.skill.clone().map(|skill| ("the use of the skill", root(Action::UseSkill(skill)))));
        if trigger.in_subagent || *action == Action::SubagentStart {
            before.push(("the call that spawns the subagent", after_skill(Action::Spawn(trigger.agent.clone()))));
        }
        before.extend(
            trigger.in_subagent.then(|| {
                ("the subagent's start", Trigger { in_subagent: false, ..trigger.with(Action::SubagentStart) })
            }),
        );
        if let Action::AfterShell(command) | Action::FailedShell(command) = action {
            before.push(("the command", trigger.with(Action::Shell(command.clone()))));
        }
        for (what, trigger) in before {
            // A host that lacks such an event has nothing to fire.
            let Ok(firings) = self.firings(&trigger) else { continue };
            let prediction = if firings.iter().any(|firing| firing.means == "tool.before") {
                self.call(&trigger, &firings, matches!(trigger.action, Action::UseSkill(_)))?
            } else {
                self.fire(&trigger, &firings)?
            };
            if !goes_ahead(&prediction) {
                return Ok(Some(not_reached(what, &prediction)));
            }
        }
        (self.heard, self.is_by_a_rule) = (None, false);
        Ok(None)
    }

    /// A tool call: its hooks, the project's rules, a request for permission, and with `ends` the event that follows it.
    fn call(&mut self, trigger: &Trigger, firings: &[Firing], ends: bool) -> Result<Prediction, TestError> {
        let (before, is_a_request) = match &trigger.action {
            Action::Permission(command) => (self.firings(&trigger.with(Action::Shell(command.clone())))?, true),
            _ => (firings.to_vec(), false),
        };
        let mut decided = self.fire(trigger, &before)?;
        let Some(mut call) =
            before.into_iter().next().filter(|_| !matches!(decided.effect, Effect::Blocked | Effect::Unknown))
        else {
            return Ok(decided);
        };
        self.replace_input(&mut call, &decided);
        let ruling = Call::of(self.contract, &call.payload, &self.workspace.folder)
            .and_then(|call| rules::judge(self.contract, &self.loaded.rules, &call));
        let is_put_to_hooks = is_a_request
            || ruling.is_some()
            || decided.effect == Effect::Asks && self.contract.fact(|facts| &facts.ask_fires_request) == Some(&true);
        if let Some((effect, why)) = ruling {
            self.is_by_a_rule = true;
            let ruled = Prediction::without_claim(effect, why);
            if effect != Effect::Asks {
                return Ok(ruled);
            }
            decided = Prediction { replacement: decided.replacement, ..ruled };
        }
        if is_put_to_hooks && let Some(request) = self.sequel(trigger, &call, "permission.request")? {
            let request = if is_a_request && decided.replacement.is_none() { firings.to_vec() } else { vec![request] };
            let answer = self.fire(trigger, &request)?;
            self.replace_input(&mut call, &answer);
            self.is_by_a_rule &= answer.effect == Effect::Asks;
            decided = match answer.effect {
                Effect::Asks if decided.effect == Effect::Asks => decided,
                Effect::Runs if decided.replacement.is_some() => Prediction { effect: Effect::Rewritten, ..answer },
                _ => answer,
            };
        }
        if ends && goes_ahead(&decided) {
            if let Action::Edit { path, content } = &trigger.action
                && decided.effect == Effect::Runs
                && self.workspace.sandbox.holds(&self.workspace.path_of(path))
            {
                // The host's own tool may fail there too.
                let _ = self.workspace.sandbox.write(&self.workspace.path_of(path), content.as_bytes());
            }
            let after = self.sequel(trigger, &call, "tool.after")?;
            self.fire(trigger, after.as_slice())?;
        }
        Ok(decided)
    }

    fn replace_input(&self, call: &mut Firing, prediction: &Prediction) {
        if let Some((key, input)) = self.contract.input_field().zip(prediction.replacement.as_ref()) {
            call.payload[key] = input.clone();
        }
    }

    /// The event of that meaning for the same tool and input as `call`.
    fn sequel(&self, trigger: &Trigger, call: &Firing, means: &str) -> Result<Option<Firing>, TestError> {
        let Some(event) = self.contract.event_that_means(means) else { return Ok(None) };
        let keys = self.contract.table.identity.tool.as_deref().into_iter().chain(self.contract.input_field());
        let real: Vec<(FieldPath, Value)> = keys.map(|key| (FieldPath::key(key), call.payload[key].clone())).collect();
        Ok(Some(self.contract.firing(
            trigger,
            &event.name,
            real,
            call.subjects.clone(),
            &self.workspace.folder,
            &|_, _| 0,
        )?))
    }

    /// Starts all the hooks that hear each of `firings` together, until one event is blocked.
    fn fire(&mut self, trigger: &Trigger, firings: &[Firing]) -> Result<Prediction, TestError> {
        let course = firings.first().map_or(Effect::Runs, Firing::course);
        let dress = |firing: &Firing| host_files::dressed(self.contract, &self.around, firing, &trigger.action);
        let firings: Vec<Firing> = firings.iter().map(dress).collect();
        let hearing =
            Hearing { contract: self.contract, handlers: &self.handlers, trigger, folder: &self.workspace.folder };
        let mut decided = None::<Prediction>;
        for (place, firing) in firings.iter().enumerate() {
            let (handlers, uncertain) = hearing.handlers(firing);
            let runner = Runner {
                contract: self.contract,
                sandbox: &self.workspace.sandbox,
                around: &self.around,
                servers: &self.loaded.servers,
                model_verdict: self.step.model_verdict.as_ref(),
                firing,
                prefix: &self.prefix,
            };
            let first = self.runs.len();
            for (run, left) in runner.run_together(&handlers)? {
                match left {
                    Left::Nothing => {}
                    Left::Children(process) => self.children.push(process),
                    Left::Background(process, launcher) => {
                        self.background.keep((self.runs.len(), launcher), process, run.handler.timeout)
                    }
                }
                self.runs.push(run);
                self.heard.get_or_insert(place);
            }
            let in_doubt = uncertain.first().map(|handler| {
                Prediction::without_claim(
                    Effect::Unknown,
                    format!(
                        "whether the call meets the condition of `{}` cannot be told offline; add --live",
                        handler.label()
                    ),
                )
            });
            let all =
                decided.take().into_iter().chain(combine(self.contract, &self.runs[first..], course)).chain(in_doubt);
            decided = all.rev().max_by_key(|prediction| (weight(prediction.effect, course), prediction.context));
            if decided.as_ref().is_some_and(|prediction| prediction.effect == Effect::Blocked) {
                break;
            }
        }
        let are_some_dropped = self.loaded.findings.iter().any(|finding| finding.severity == Severity::Error);
        Ok(decided.unwrap_or_else(|| Prediction::without_claim(course, hearing.why_none(&firings, are_some_dropped))))
    }
}
