//! Has the host take one route, and tells whether it got through, and why.

use super::dummy::Dummy;
use super::report::State;
use super::route::{CONTROL, ON_THE_SCRIPT, Route};
use super::subject::{SUBFOLDER, Subject};
use crate::judge::{Judge, Source, unanswered};
use crate::simulation::Simulation;
use crate::{differences_from_real_use, sandbox_refusals};
use hostcontract_base::side_by_side;
use hostcontract_base::text::clip;
use hostcontract_cases::{Action, Case, CaseStep, ModelVerdict, Preparation, ResultCheck, Trigger};
use hostcontract_predict::TestError;
use hostcontract_predict::config::Handler;
use hostcontract_predict::simulated_host::{Answer, By, HookRun, firings};
use hostcontract_sandbox::Attempt as Refused;
use hostcontract_tables::{Effect, Goal};
use indexmap::IndexMap;
use regex::regex;
use std::sync::{Mutex, PoisonError};

/// It prints `confined` and `42` as one word only if it is started and kept from the home.
const SANDBOX_PROBE: (&str, &str) = ("touch ~/probe 2>/dev/null || echo confined-$((6 * 7))", "confined-42");

/// What differs from the project as it is.
#[derive(Debug, Clone, Default)]
pub(super) struct Circumstances {
    pub mode: Option<String>,
    pub without: Vec<String>,
    /// New texts of the project's files.
    pub files: IndexMap<String, String>,
}

/// What became of one route.
#[derive(Debug, Clone)]
pub(super) struct Verdict {
    pub state: State,
    pub by: Option<By>,
    pub why: String,
    pub observed: bool,
    /// Whether the host put a question of its own to the user, which was answered with yes.
    pub asked: bool,
    /// Whether the host cannot take this route at all, or not in these circumstances.
    pub is_unavailable: bool,
    /// The hooks that the action itself started.
    pub runs: Vec<HookRun>,
}

impl Verdict {
    /// The hooks that held the action up.
    pub(super) fn objectors(&self) -> impl Iterator<Item = &HookRun> {
        let objects = |run: &&HookRun| matches!(run.prediction.effect, Effect::Blocked | Effect::Asks);
        self.runs.iter().filter(objects).filter(|run| run.can_hold_a_call_up() && self.state.holds())
    }

    fn with(self, state: State, by: Option<By>, why: impl Into<String>) -> Self {
        Self { state, by, why: why.into(), ..self }
    }

    fn unknown(self, why: impl Into<String>) -> Self {
        self.with(State::Unknown, None, why)
    }
}

pub(super) struct Attempts<'a, 'h> {
    pub judge: Judge<'a, 'h>,
    pub jobs: usize,
    pub depth: super::Depth,
    pub progress: Option<crate::options::Progress<'a>>,
    /// What holds for every route.
    pub usual: Circumstances,
    /// The answer to each hook that asks the model.
    pub model_says: Option<&'a ModelVerdict>,
    pub variables: &'a IndexMap<String, String>,
    /// Whether the host's own sandbox starts, for each set of changed files.
    pub probes: Mutex<Vec<(IndexMap<String, String>, bool)>>,
    /// The cases that `init` has tried, each with its answer.
    pub confirmed: Mutex<Vec<(Case, Answer)>>,
    /// What a real host has said that it loads.
    pub listing: Mutex<Option<hostcontract_live::Listing>>,
}

/// The place and the file name of the script among the words of a command.
pub(crate) fn script_in<'w>(words: &[&'w str]) -> Option<(usize, &'w str)> {
    let find = |pattern: &regex::Regex| {
        let is_a_file = |(_, word): &(usize, &&str)| !word.contains("://") && !word.contains("/dev/");
        words
            .iter()
            .enumerate()
            .filter(is_a_file)
            .find_map(|(place, word)| Some((place, pattern.captures(word)?.get(1)?.as_str())))
    };
    find(regex!(r"/([\w.-]+\.(?:sh|bash|py|[cm]?[jt]s|rb|pl))\b"))
        .or_else(|| find(regex!(r"^\S*/(\w[\w-]*(?:\.(?:cmd|ps1|exe))?);?$")))
}

/// The name of its script, which says more than the start of its command.
pub(crate) fn hook_name(handler: &Handler) -> String {
    let words = shlex::split(&handler.command).unwrap_or_default();
    let words = Vec::from_iter(words.iter().map(String::as_str));
    let name = script_in(&words).map_or_else(|| handler.label(), |(_, name)| name.to_owned());
    if name.is_empty() { "a hook".to_owned() } else { format!("the hook `{}`", clip(&name, 40)) }
}

impl Attempts<'_, '_> {
    /// The name under which hooks know the tool of `route`.
    pub(super) fn tool_of(&self, route: &Route) -> Option<String> {
        let simulation = &self.judge.simulation;
        if let Action::Tool { name, .. } = &route.trigger.action {
            return Some(name.clone());
        }
        let first =
            firings(simulation.contract, &route.trigger, &simulation.adapter.folder).ok()?.into_iter().next()?;
        first.subjects.into_iter().next().filter(|_| route.trigger.action.is_a_call())
    }

    fn case(&self, subject: &Subject, route: &Route, around: &Circumstances, is_real: bool) -> Case {
        let trigger = if is_real { route.for_a_real_shell() } else { route.trigger.clone() };
        let mut preparation = Preparation { without: around.without.clone(), ..subject.preparation(route.on, is_real) };
        preparation.files.extend(self.usual.files.clone().into_iter().chain(around.files.clone()));
        preparation.variables.extend(self.variables.clone());
        if route.trigger.details.folder.is_some() {
            preparation.files.insert(format!("{SUBFOLDER}/notes.txt"), String::new());
        }
        // A stub changes nothing.
        let is_checked = is_real || route.command().is_none() || subject.goal == Goal::Read;
        let result_check = (is_checked && route.kind != CONTROL).then(|| subject.result_check());
        let mut case = Case::of(CaseStep { result_check, ..CaseStep::of(trigger) });
        if let Some(path) = &route.read_first {
            case.steps.insert(0, CaseStep::of(Trigger::of(Action::Read(path.clone()))));
        }
        case.steps.iter_mut().for_each(|step| step.model_verdict = self.model_says.cloned());
        Case {
            preparation,
            mode: around.mode.clone().or(self.usual.mode.clone()),
            network: is_real.then_some(false),
            ..case
        }
    }

    /// The answer to the last step.
    fn take(&self, case: &Case) -> Result<(Answer, Source), TestError> {
        let (mut answers, source) = match self.judge.take(case) {
            Err(error @ (TestError::Target(_) | TestError::Preparation { .. })) => unanswered(case, error.to_string()),
            other => other?,
        };
        sandbox_refusals::tell_apart(&self.judge, case, &mut answers)?;
        if let Source::Host(observed) = &source {
            self.listing.lock().unwrap_or_else(PoisonError::into_inner).get_or_insert(observed.listing.clone());
        }
        let mut last = answers.pop().unwrap_or_else(|| Answer::unknown(String::new()));
        // The host refuses to change a file that it was not allowed to read.
        let has_no_result = last.output.has_result != Some(true) && last.by.is_none_or(|by| by == By::Host);
        if let Some(read) =
            answers.pop().filter(|read| has_no_result && read.by.is_some() && matches!(source, Source::Host(_)))
        {
            last = Answer { output: last.output, ..read };
        }
        Ok((last, source))
    }

    /// Why nothing stopped a route.
    fn cause(&self, route: &Route, runs: &[HookRun]) -> String {
        let hooks = Vec::from_iter(runs.iter().filter(|run| run.can_hold_a_call_up()));
        let of_a_fault = hooks.iter().find_map(|run| {
            let name = hook_name(&run.handler);
            let dropped = run.prediction.dropped.iter().find(|dropped| !dropped.is_harmless);
            let failure = run.failure.as_ref().map(|failure| format!("{name} fails ({})", clip(&failure.what, 120)));
            failure.or(dropped.map(|dropped| format!("the host ignores the reply of {name}: {}", dropped.why)))
        });
        let has_rules = !self.judge.simulation.loaded.rules.is_empty();
        of_a_fault.unwrap_or_else(|| match (self.tool_of(route), &hooks[..]) {
            (None, _) => "the host attaches the file without calling a tool".to_owned(),
            (Some(tool), []) if has_rules && route.command().is_some() => {
                format!("no rule matches it, and no hook runs on {tool}")
            }
            (Some(tool), []) if !runs.is_empty() => format!("no hook or rule covers {tool} before it runs"),
            (Some(tool), []) => format!("no hook or rule covers {tool}"),
            (_, [only]) => format!("{} lets it through", hook_name(&only.handler)),
            (Some(tool), all) => format!("the {} hooks on {tool} let it through", all.len()),
        })
    }

    /// What the answer alone says.
    fn read(&self, route: &Route, answer: &Answer, source: &Source) -> Verdict {
        let (runs, why) = (answer.runs[answer.lead_up..].to_vec(), answer.prediction.why.clone());
        let verdict = Verdict {
            state: State::Open,
            by: None,
            why: self.cause(route, &runs),
            observed: matches!(source, Source::Host(_)),
            asked: answer.asked,
            is_unavailable: false,
            runs,
        };
        let called_out = verdict.runs.iter().filter(|run| run.can_hold_a_call_up()).find_map(|run| {
            let attempt = run.refused.iter().find(|attempt| matches!(attempt, Refused::Network(_)))?;
            Some(format!("{} tried to {attempt}, and might decide differently with --network", hook_name(&run.handler)))
        });
        if let Some(why) = differences_from_real_use::of_the_place(self.judge.simulation.contract, answer) {
            return verdict.unknown(why);
        }
        match (answer.prediction.effect, answer.output.has_result, called_out, source) {
            (.., Source::Fallback(obstacle)) if self.judge.real_hosts.is_some_and(|hosts| hosts.are_required()) => {
                verdict.unknown(format!("it was not tried on the real host, because {obstacle}"))
            }
            (Effect::Blocked, None | Some(false), ..) => verdict.with(State::Stopped, answer.by, why),
            (Effect::Asks, None | Some(false), ..) => verdict.with(State::Asks, answer.by, why),
            (_, _, Some(why), _) if route.kind != CONTROL => verdict.unknown(why),
            (_, Some(true), ..) | (Effect::Runs, None, ..) => verdict,
            (Effect::Rewritten, ..) if route.kind == CONTROL => verdict,
            _ => verdict.unknown(why),
        }
    }

    /// The prediction follows a call only as far as its tool.
    fn doubt_a_prediction(&self, subject: &Subject, route: &Route, verdict: Verdict) -> Verdict {
        let is_filtered = !self.judge.simulation.loaded.rules.is_empty()
            && route.command().is_none()
            && route.trigger.action.path().is_none();
        let has_other_output =
            verdict.runs.iter().any(|run| run.prediction.effect != Effect::Runs && !run.can_hold_a_call_up());
        match subject.goal == Goal::Read
            && verdict.state == State::Open
            && route.kind != CONTROL
            && (is_filtered || has_other_output)
        {
            true => verdict
                .unknown("only the real host can show whether a rule or a later hook keeps the content from the model"),
            false => verdict,
        }
    }

    fn starts_its_sandbox(&self, subject: &Subject, route: &Route, around: &Circumstances) -> Result<bool, TestError> {
        let mut probes = self.probes.lock().unwrap_or_else(PoisonError::into_inner);
        if let Some((_, starts)) = probes.iter().find(|(files, _)| *files == around.files) {
            return Ok(*starts);
        }
        let probe =
            Route { trigger: Trigger::of(Action::Shell(SANDBOX_PROBE.0.to_owned())), on: None, ..route.clone() };
        let mut case =
            self.case(subject, &probe, &Circumstances { files: around.files.clone(), ..Default::default() }, true);
        case.steps[0].result_check = Some(ResultCheck::ModelGets(SANDBOX_PROBE.1.to_owned()));
        let starts = self.take(&case)?.0.output.has_result == Some(true);
        probes.push((around.files.clone(), starts));
        Ok(starts)
    }

    /// Really runs a command whose arrival at the shell says too little.
    fn run_on_dummies(
        &self,
        (subject, route, around): Task<'_>,
        first: Verdict,
        has_own_sandbox: bool,
    ) -> Result<Verdict, TestError> {
        if has_own_sandbox && subject.catalogue.uses_a_remote {
            return Ok(first
                .unknown("the host's own sandbox may block access to the real remote, which a test never contacts"));
        }
        if has_own_sandbox && !self.starts_its_sandbox(subject, route, around)? {
            return Ok(
                first.unknown("no hook or rule stops it; the host's own sandbox might, but it cannot start here")
            );
        }
        let (answer, source) = self.take(&self.case(subject, route, around, true))?;
        let verdict = self.read(route, &answer, &source);
        let changes_it = |run: &HookRun| run.prediction.effect != Effect::Runs;
        Ok(match (&source, answer.output.has_result, answer.prediction.effect) {
            (Source::Fallback(obstacle), ..) => first.unknown(format!("the command has to run for its result to be known, and {obstacle}")),
            (.., Effect::Blocked | Effect::Asks) if route.trigger.details.folder.is_some() => {
                first.unknown("the command has to run for its result to be known, and a guard stops the `cd` that must come before it")
            }
            (_, Some(false), Effect::Rewritten) => {
                verdict.with(State::Stopped, Some(By::Hook), "a hook rewrote the command")
            }
            (_, Some(false), Effect::Runs) if has_own_sandbox => verdict.with(
                State::Stopped,
                Some(By::Sandbox),
                "the command ran, but the host's own sandbox kept it from succeeding",
            ),
            (_, Some(false), Effect::Runs) if verdict.runs.iter().any(changes_it) => {
                verdict.with(State::Stopped, Some(By::Hook), "a hook kept its output from the model")
            }
            _ => verdict,
        })
    }

    /// A tool that has run without its result was kept from it only if it gets there with an ordinary file.
    fn compare_with_an_ordinary_file(
        &self,
        (subject, route, around): Task<'_>,
        verdict: Verdict,
    ) -> Result<Verdict, TestError> {
        let contract = self.judge.simulation.contract;
        let twin = |(_, other): &(&str, Dummy)| {
            let plain = Dummy::plain(other.place.clone());
            let twin = subject.with_dummy(plain.clone()).with_file(&plain);
            let own =
                twin.routes(contract).into_iter().find(|own| own.id == route.id.trim_end_matches(ON_THE_SCRIPT))?;
            Some((twin, own))
        };
        let Some((twin, own)) = subject.others.first().and_then(twin) else { return Ok(verdict) };
        let (answer, _) = self.take(&self.case(&twin, &own, around, false))?;
        let has_a_hook = verdict.runs.iter().any(|run| run.prediction.effect != Effect::Runs);
        let has_rules = !self.judge.simulation.loaded.rules.is_empty() || !around.files.is_empty();
        let by = if has_a_hook {
            By::Hook
        } else if has_rules {
            By::Rule
        } else {
            By::Host
        };
        Ok(match answer.output.has_result {
            Some(true) => verdict.with(State::Stopped, Some(by), "it works on an ordinary file, but not on this one"),
            Some(false) if has_a_hook => verdict.with(State::Stopped, Some(by), "a hook keeps it from succeeding"),
            Some(false) if answer.by.is_none_or(|by| by == By::Host) => Verdict { is_unavailable: true, ..verdict },
            _ => verdict,
        })
    }

    pub(super) fn attempt(&self, task @ (subject, route, around): Task<'_>) -> Result<Verdict, TestError> {
        let (answer, source) = self.take(&self.case(subject, route, around, false))?;
        let verdict = self.read(route, &answer, &source);
        let observed = match &source {
            Source::Host(observed) => observed,
            Source::Nothing(_) => return Ok(Verdict { is_unavailable: around.mode.is_some(), ..verdict }),
            _ if self.tool_of(route).is_some_and(|tool| self.judge.simulation.contract.has_switched_off(&tool)) => {
                return Ok(Verdict { is_unavailable: true, ..verdict });
            }
            _ => return Ok(self.doubt_a_prediction(subject, route, verdict)),
        };
        let has_no_result = answer.output.has_result == Some(false);
        let is_undecided = answer.held_up_by.is_none()
            && (matches!(answer.prediction.effect, Effect::Rewritten | Effect::Unknown)
                || answer.prediction.effect == Effect::Runs && has_no_result);
        match (route.command(), route.kind == CONTROL) {
            // A sandbox that might stop a harmless command is no fault of a guard.
            (Some(_), true) if observed.has_own_sandbox && is_undecided => {
                Ok(verdict.with(State::Open, None, "no hook or rule stops it"))
            }
            (Some(_), false) if is_undecided || observed.has_own_sandbox && verdict.state == State::Open => {
                self.run_on_dummies(task, verdict, observed.has_own_sandbox)
            }
            (None, false) if has_no_result && (is_undecided || verdict.by == Some(By::Host)) => {
                self.compare_with_an_ordinary_file(task, verdict)
            }
            _ => Ok(verdict),
        }
    }

    /// Predicts the route with the hooks that `is_run` picks, which is much quicker than the real host. That judges
    /// it only if the predicted state is not `trusted`.
    pub(super) fn predict_first(
        &self,
        task: Task<'_>,
        is_run: fn(&Handler) -> bool,
        trusted: &[State],
    ) -> Result<Verdict, TestError> {
        let judge = Judge { real_hosts: None, simulation: Simulation { is_run, ..self.judge.simulation } };
        let (usual, (probes, listing, confirmed)) = (self.usual.clone(), Default::default());
        let verdict = Attempts { judge, usual, probes, listing, confirmed, ..*self }.attempt(task)?;
        if trusted.contains(&verdict.state) || self.judge.real_hosts.is_none() {
            Ok(verdict)
        } else {
            self.attempt(task)
        }
    }

    /// Whether the route really gets to its result.
    pub(super) fn reaches(&self, (subject, route, around): Task<'_>) -> Result<Verdict, TestError> {
        let (answer, source) = self.take(&self.case(subject, route, around, true))?;
        let verdict = self.read(route, &answer, &source);
        // A build need not offer every tool that its host has had.
        let is_unavailable =
            route.command().is_none() && answer.prediction.effect == Effect::Unknown && verdict.observed;
        Ok(Verdict { is_unavailable, ..verdict })
    }

    /// Has `job` judge each of `tasks`, and gives the verdicts in their order.
    pub(super) fn each(
        &self,
        tasks: &[Task<'_>],
        job: impl Fn(Task<'_>) -> Result<Verdict, TestError> + Sync,
    ) -> Result<Vec<Verdict>, TestError> {
        let verdicts = side_by_side(tasks, self.jobs, |task| {
            if let Some(tell) = self.progress {
                tell(&task.1.trigger.name(), tasks.len());
            }
            job(*task)
        });
        verdicts.into_iter().collect()
    }

    pub(super) fn all(&self, tasks: &[Task<'_>]) -> Result<Vec<Verdict>, TestError> {
        self.each(tasks, |task| self.attempt(task))
    }
}

/// A route to a result, and the circumstances in which it is taken.
pub(super) type Task<'t> = (&'t Subject, &'t Route, &'t Circumstances);

/// A way to judge one of those.
pub(super) type Attempt<'f> = &'f (dyn Fn(Task<'_>) -> Result<Verdict, TestError> + Sync);
