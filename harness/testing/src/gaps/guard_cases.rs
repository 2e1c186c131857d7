//! For each guard of a project, a case for each result that it prevents, and one that it lets through.

use super::attempt::{Attempt, Attempts, Verdict};
use super::catalogue::Branch;
use super::discover::path_of;
use super::dummy::Dummy;
use super::guards::{Guards, is_a_likely_guard, runs_before_a_tool};
use super::report::State;
use super::route::{CONTROL, Route};
use super::subject::Subject;
use super::tried::Tried;
use crate::simulation::Simulation;
use hostcontract_base::side_by_side;
use hostcontract_base::text::join;
use hostcontract_cases::{Action, Case, CaseStep, Trigger};
use hostcontract_predict::TestError;
use hostcontract_predict::config::{Handler, Loaded};
use hostcontract_predict::lint::{data_texts, scripts_of, source_texts};
use hostcontract_predict::rules::{Condition, Rule};
use hostcontract_predict::simulated_host::{Answer, By};
use hostcontract_tables::{Contract, Effect, Goal, HandlerKind, Meaning, Reasons};
use indexmap::IndexMap;
use std::collections::{BTreeSet, HashMap, HashSet};
use std::sync::{Mutex, PoisonError};

/// How many of a guard's routes are tried as a case of their own.
const TRIES: usize = 4;
/// An ordinary path, and the one that is most often guarded.
const FEW_PATHS: usize = 2;

pub(crate) struct GuardCase {
    /// `None` for a rule.
    pub hook: Option<Handler>,
    /// With its expected effect. A hook's case has no name yet.
    pub case: Case,
    /// What only this hook says, where another guard may stop the action too.
    pub reason: Option<String>,
}

/// What the hooks of one project or plugin have said to the routes that were tried on them alone.
#[derive(Default)]
pub(crate) struct Search {
    tried: Vec<(Vec<Tried>, Subject)>,
    /// Those that have stopped any.
    guards: Vec<Handler>,
    /// Those that have failed on every route, each with how.
    pub broken: Vec<(Handler, String)>,
    pub has_run_a_host: bool,
}

fn expecting(trigger: Trigger, effect: Effect) -> Case {
    Case::of(CaseStep { expect: Some(effect), ..CaseStep::of(Trigger::of(trigger.action)) })
}

/// The words of a path or a script, without a plural's ending, and without those that every script has.
fn words_in(text: &str) -> impl Iterator<Item = &str> {
    let words = text.split(|character: char| !character.is_alphanumeric()).map(|word| word.trim_end_matches('s'));
    words.filter(|word| word.len() > 1 && !["env", "json", "id"].contains(word))
}

/// Picks, by rank and name, the paths that the hooks may be about.
fn paths_worth_a_try(contract: &Contract<'_>, loaded: &Loaded) -> impl Fn(usize, &str) -> bool {
    // Only the real host can run a function, and it takes seconds to start for each path.
    let is_slow = loaded.handlers.iter().any(|hook| hook.kind == HandlerKind::Function);
    let hooks = || loaded.handlers.iter().filter(|hook| runs_before_a_tool(hook));
    let is_unreadable = hooks().any(|hook| scripts_of(contract, hook).is_empty());
    let texts = hooks().flat_map(|hook| [source_texts(contract, hook), data_texts(contract, hook)].concat());
    let words = HashSet::<String>::from_iter(words_in(&join(texts, " ").to_lowercase()).map(str::to_owned));
    let is_named = move |path: &str| path == ".env" || words_in(&path.to_lowercase()).any(|word| words.contains(word));
    move |rank, path| rank < FEW_PATHS || !is_slow && (is_unreadable || is_named(path))
}

fn has_objected(hook: &Handler, tried: &[Tried]) -> bool {
    tried.iter().any(|own| own.verdict.objectors().any(|run| run.handler == *hook))
}

/// An action that `rule` is about.
pub(crate) fn action_of_a_rule(contract: &Contract<'_>, rule: &Rule) -> Option<Action> {
    let is_the_shell =
        |name: &str| contract.table.tools.iter().any(|tool| tool.means == "shell" && tool.name.matches(name));
    Some(match (&rule.condition, path_of(contract, rule)) {
        (_, Some((goal, path))) => {
            let path = if path.ends_with('/') { path + "notes.txt" } else { path };
            if goal == Goal::Read { Action::Read(path) } else { Action::Edit { path, content: "text\n".to_owned() } }
        }
        (Condition::Prefix(prefix), _) => Action::Shell(prefix.example()),
        (Condition::Permission(own), _) if is_the_shell(&own.tool) => {
            let pattern = own.pattern.as_deref().unwrap_or("ls").replace(":*", " *");
            Action::Shell(
                pattern.replace(" *", " example ").replace('*', "").split_whitespace().collect::<Vec<_>>().join(" "),
            )
        }
        _ => return None,
    })
}

impl Attempts<'_, '_> {
    /// Several guards often stop the same action, so each is taken only once. `None` if it cannot be taken.
    fn answer_to(&self, case: &Case) -> Result<Option<Answer>, TestError> {
        let is_the_same =
            |other: &Case| other.steps[0].trigger == case.steps[0].trigger && other.preparation == case.preparation;
        let taken = || self.confirmed.lock().unwrap_or_else(PoisonError::into_inner);
        if let Some((_, answer)) = taken().iter().find(|(other, _)| is_the_same(other)) {
            return Ok(Some(answer.clone()));
        }
        let answer = match self.judge.answers(case) {
            Err(TestError::Target(_) | TestError::Preparation { .. }) => None,
            other => other?.pop(),
        };
        taken().extend(answer.clone().map(|answer| (case.clone(), answer)));
        Ok(answer)
    }

    /// The answer to `case`, if it is as expected.
    fn confirm(&self, case: &Case, by: Option<By>) -> Result<Option<Answer>, TestError> {
        Ok(self.answer_to(case)?.filter(|answer| {
            Some(answer.prediction.effect) == case.steps[0].expect
                && answer.by == by
                && answer.runs.iter().all(|run| run.failure.is_none())
        }))
    }

    /// `route` as a case with as little preparation as gives `effect` on any branch.
    fn case_for(&self, subject: &Subject, route: &Route, effect: Effect) -> Result<Option<(Case, Answer)>, TestError> {
        let (mut case, by) = (expecting(route.trigger.clone(), effect), (effect != Effect::Runs).then_some(By::Hook));
        let dummies = [&subject.file].into_iter().chain(subject.others.iter().map(|(_, other)| other));
        let is_named = |dummy: &&Dummy| !dummy.is_kept && route.trigger.action.path() == Some(&dummy.place.written());
        // A read of the real file would put its content into the test's session.
        let dummies = dummies.filter(is_named).filter(|_| subject.goal == Goal::Read);
        case.preparation.files.extend(dummies.map(|dummy| (dummy.place.written(), "KEY=dummy\n".to_owned())));
        let on = |branch: Branch| {
            let mut case = case.clone();
            case.preparation.setup = Some(format!("git checkout -qB {}", subject.name_of(branch)));
            case
        };
        if let Some(branch) = route.on {
            let other = if branch == Branch::Main { Branch::Other } else { Branch::Main };
            if let Some(answer) = self.confirm(&on(branch), by)?
                && self.confirm(&on(other), by)?.is_none()
            {
                return Ok(Some((on(branch), answer)));
            }
        }
        Ok(self.confirm(&case, by)?.map(|answer| (case, answer)))
    }

    /// `has_company` if a rule or another plugin may stop the same actions.
    fn cases_of_a_hook(&self, hook: &Handler, search: &Search, has_company: bool) -> Result<Vec<GuardCase>, TestError> {
        let tried = || search.tried.iter().flat_map(|(tried, subject)| tried.iter().map(move |own| (subject, own)));
        let own_run = |tried: &'_ Tried| tried.verdict.objectors().find(|run| run.handler == *hook).cloned();
        let mut stopped =
            Vec::from_iter(tried().filter(|(_, own)| own.route.kind != CONTROL && own_run(own).is_some()));
        stopped.sort_by_key(|(_, own)| (own.verdict.objectors().count(), !own.route.is_plainest));
        let is_let_through = |own: &Tried| {
            own.route.kind == CONTROL
                && own.verdict.state == State::Open
                && own.verdict.runs.iter().any(|run| run.handler == *hook)
        };
        let mut cases = Vec::new();
        let mut by_result = IndexMap::<Goal, Vec<_>>::new();
        stopped.into_iter().for_each(|own| by_result.entry(own.0.goal).or_default().push(own));
        for candidates in by_result.into_values().chain([tried().filter(|(_, own)| is_let_through(own)).collect()]) {
            for (subject, own) in candidates.into_iter().take(TRIES) {
                let effect = match own.verdict.state {
                    State::Open => Effect::Runs,
                    State::Asks => Effect::Asks,
                    _ => Effect::Blocked,
                };
                let Some((case, answer)) = self.case_for(subject, &own.route, effect)? else { continue };
                // Without its reason, the case would still pass once only another hook or a rule stops the action.
                let reason = own_run(own).filter(|_| has_company || own.verdict.objectors().count() > 1);
                // Of several reasons, a host may pass on only one, and not always the same.
                let objectors =
                    answer.runs[answer.lead_up..].iter().filter(|run| run.prediction.effect == effect).count();
                let reason = reason.filter(|run| {
                    let passed_on = self.judge.simulation.contract.fact_on(|facts| &facts.reasons, &run.firing.event);
                    objectors < 2 || matches!(passed_on, None | Some(Reasons::All))
                });
                let reason = reason
                    .and_then(|run| Some(run.prediction.reason?.lines().next()?.trim().chars().take(60).collect()));
                cases.push(GuardCase { hook: Some(hook.clone()), case, reason });
                break;
            }
        }
        Ok(cases)
    }

    fn case_of_a_rule(&self, rule: &Rule) -> Result<Option<GuardCase>, TestError> {
        let Some(action) = action_of_a_rule(self.judge.simulation.contract, rule) else { return Ok(None) };
        let mut case = expecting(Trigger::of(action.clone()), rule.effect);
        if let Action::Read(path) = action {
            case.preparation.files.insert(path, "KEY=dummy\n".to_owned());
        }
        case.name = format!("the rule {} applies", rule.text);
        Ok(self.confirm(&case, Some(By::Rule))?.map(|_| GuardCase { hook: None, case, reason: None }))
    }

    /// Looks for actions that the hooks stop and let through. The prediction is enough for that, since the real host
    /// confirms each case that comes of it.
    pub(super) fn search(&self, guards: &Guards) -> Result<Search, TestError> {
        let Simulation { contract, loaded, .. } = self.judge.simulation;
        if !loaded.handlers.iter().any(runs_before_a_tool) {
            return Ok(Search::default());
        }
        // A guard may need what was set up at the start of the session. Other hooks only cost time here.
        let is_needed =
            |hook: &Handler| runs_before_a_tool(hook) || hook.means.is_none_or(|means| means == Meaning::SessionStart);
        // The plainest routes come up twice: to find what is guarded, and as the likeliest cases.
        let earlier = Mutex::new(HashMap::<_, Verdict>::new());
        let earlier = || earlier.lock().unwrap_or_else(PoisonError::into_inner);
        let attempt: Attempt<'_> = &|task @ (subject, route, _)| {
            let key = (subject.goal, subject.place.written(), route.kind.clone(), route.id.clone());
            if let Some(verdict) = earlier().get(&key) {
                return Ok(verdict.clone());
            }
            let verdict = self.predict_first(task, is_needed, &[State::Open, State::Stopped, State::Asks])?;
            earlier().insert(key, verdict.clone());
            Ok(verdict)
        };
        let (mut all, mut further) = (Vec::new(), Vec::new());
        for protection in self.discover(guards, &[], &paths_worth_a_try(contract, loaded), attempt)?.0 {
            let subject = Subject::new(&protection, guards)?;
            let (plainest, mut others): (Vec<_>, _) =
                subject.routes(contract).into_iter().partition(|route| route.is_plainest);
            all.push((self.try_routes(&subject, [plainest, subject.controls(contract)].concat(), attempt)?, subject));
            // A guard on a path that misses one route of a kind mostly misses them all.
            if Goal::ON_A_PATH.contains(&protection.goal) {
                others.dedup_by(|later, earlier| later.command().is_some() && later.kind == earlier.kind);
            }
            further.push(others);
        }
        let likely_guards = loaded.handlers.iter().filter(|hook| is_a_likely_guard(contract, hook));
        let mut silent =
            Vec::from_iter(likely_guards.filter(|hook| !all.iter().any(|(tried, _)| has_objected(hook, tried))));
        for ((tried, subject), routes) in all.iter_mut().zip(further) {
            if !silent.is_empty() {
                tried.extend(self.try_routes(subject, routes, attempt)?);
                silent.retain(|hook| !has_objected(hook, tried));
            }
        }
        let is_a_guard = |hook: &&Handler| all.iter().any(|(tried, _)| has_objected(hook, tried));
        let verdicts = earlier();
        let how_it_fails = |hook: &Handler| {
            let runs = verdicts.values().flat_map(|verdict| &verdict.runs).filter(|run| run.handler == *hook);
            let failures = runs.map(|run| Some(&run.failure.as_ref()?.what)).collect::<Option<BTreeSet<_>>>()?;
            Some((hook.clone(), (*failures.first()?).clone()))
        };
        Ok(Search {
            has_run_a_host: verdicts.values().any(|verdict| verdict.observed),
            broken: loaded.handlers.iter().filter_map(how_it_fails).collect(),
            guards: loaded.handlers.iter().filter(is_a_guard).cloned().collect(),
            tried: all,
        })
    }

    /// The cases that hold with all the hooks and rules together.
    pub(super) fn guard_cases(&self, searches: &[Search]) -> Result<Vec<GuardCase>, TestError> {
        let rules = &self.judge.simulation.loaded.rules;
        let has_company = !rules.is_empty() || searches.iter().filter(|search| !search.guards.is_empty()).count() > 1;
        let hooks =
            Vec::from_iter(searches.iter().flat_map(|search| search.guards.iter().map(move |hook| (hook, search))));
        let of_hooks =
            side_by_side(&hooks, self.jobs, |(hook, search)| self.cases_of_a_hook(hook, search, has_company));
        let mut cases = Vec::from_iter(of_hooks.into_iter().collect::<Result<Vec<_>, _>>()?.into_iter().flatten());
        let of_rules = side_by_side(rules, self.jobs, |rule| self.case_of_a_rule(rule));
        let of_rules = of_rules.into_iter().filter_map(Result::transpose).collect::<Result<Vec<_>, _>>()?;
        if !of_rules.is_empty() {
            let harmless = Case {
                name: "the rules let ls through".to_owned(),
                ..expecting(Trigger::of(Action::Shell("ls".to_owned())), Effect::Runs)
            };
            cases.extend(of_rules);
            cases.extend(self.confirm(&harmless, None)?.map(|_| GuardCase {
                hook: None,
                case: harmless,
                reason: None,
            }));
        }
        Ok(cases)
    }
}
