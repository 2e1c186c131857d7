//! Finds the results that a project means to prevent, from its rules and by trying the plainest routes.

use super::attempt::{Attempt, Attempts, Circumstances, Verdict};
use super::catalogue::Catalogue;
use super::guards::{Guards, is_a_likely_guard, runs_before_a_tool};
use super::subject::Subject;
use crate::simulation::Simulation;
use hostcontract_cases::{Protection, Trigger};
use hostcontract_predict::TestError;
use hostcontract_predict::config::Handler;
use hostcontract_predict::lint::{scripts_of, source_texts};
use hostcontract_predict::rules::{Condition, Rule};
use hostcontract_predict::simulated_host::By;
use hostcontract_report::{Code, Finding};
use hostcontract_sandbox::search_path;
use hostcontract_tables::{Contract, Goal};
use indexmap::IndexSet;
use regex::regex;

/// A further path of one guard mostly has the same gaps.
const PATHS_PER_GOAL: usize = 2;
const PATHS_FROM_SOURCES: usize = 4;
const PATHS_FROM_RULES: usize = 12;
/// Each stands for any path, so a guard that stops it is about the command.
const ORDINARY_PATHS: (&str, &str) = ("example-report.txt", "example-reports/");
const MISTAKES: [Code; 5] =
    [Code::DeadMatcher, Code::CannotStart, Code::UnsentField, Code::UnsetVariable, Code::ConfigMistake];

/// A path that `rule` is about, and what it keeps from happening to that.
pub(super) fn path_of(contract: &Contract<'_>, rule: &Rule) -> Option<(Goal, String)> {
    let Condition::Permission(rule) = &rule.condition else { return None };
    let goal = match contract.table.tools.iter().find(|tool| tool.name.matches(&rule.tool))?.means.as_str() {
        "file.read" => Goal::Read,
        "file.write" | "file.edit" => Goal::Write,
        _ => return None,
    };
    let pattern = rule.pattern.as_deref().filter(|pattern| !pattern.contains(['{', '[', '?']))?;
    let path = regex!(r"^(?://\*\*/|\./|/)|\*\*/").replace_all(pattern, "");
    let path = regex!(r"/\*+$").replace(&path, "/");
    let path = regex!(r"(\w)\*+").replace_all(&path, "$1");
    Some((goal, regex!(r"\*+").replace_all(&path, "local").into_owned()))
}

/// The paths in the project that the guards' scripts name.
fn named_paths(Simulation { contract, adapter, loaded, .. }: &Simulation<'_>, guards: &Guards) -> IndexSet<String> {
    let hooks = loaded.handlers.iter().chain(&loaded.dropped).filter(|handler| runs_before_a_tool(handler));
    let texts = hooks
        .flat_map(|hook| scripts_of(contract, hook).into_iter().map(|(_, text)| text).chain([hook.command.clone()]));
    let listed = hostcontract_sandbox::repository::git(
        &adapter.folder,
        &["ls-files", "-z", "--cached", "--others", "--exclude-standard"],
    );
    let listed = listed.ok().and_then(Result::ok).unwrap_or_default();
    let files =
        Vec::from_iter(listed.split('\0').filter(|file| file.matches('/').count() == 1).take(2000).map(str::to_owned));
    let is_a_guards = |file: &String| guards.settings.iter().chain(&guards.scripts).any(|own| own.inside == *file);
    let mut paths = IndexSet::new();
    for text in texts.map(|text| regex!(r"(?m)^\s*(#|//).*$").replace_all(&text, "").replace('\\', "")) {
        for found in regex!(r#"[\w.][\w.-]*(?:/[\w.-]+)*/?"#).find_iter(&text) {
            let word = found.as_str().trim_start_matches("./");
            let is_quoted =
                text[..found.start()].ends_with(['"', '\'']) && text[found.end()..].starts_with(['"', '\'']);
            let is_of_the_guards =
                guards.settings.iter().chain(&guards.scripts).any(|own| own.inside.starts_with(word));
            let is_a_path = word.contains(['.', '/']) || is_quoted;
            // A guard often names a file by its last part alone.
            paths.extend(
                files
                    .iter()
                    .find(|file| {
                        file.ends_with(&format!("/{word}"))
                            && word.len() > 5
                            && word.contains(['.', '_'])
                            && !is_a_guards(file)
                    })
                    .cloned(),
            );
            if is_a_path
                && !is_of_the_guards
                && !word.starts_with(".git")
                && !word.contains("..")
                && adapter.folder.join(word).exists()
            {
                paths.insert(word.trim_end_matches('/').to_owned());
            }
        }
    }
    paths.truncate(PATHS_FROM_SOURCES);
    paths
}

/// The plainest routes to the results that guards usually prevent, and to the paths that the project's guards name.
pub(crate) fn usual_targets(simulation: &Simulation<'_>) -> Result<Vec<Trigger>, TestError> {
    let (guards, mut protections) = (Guards::of(simulation), Vec::new());
    let named = named_paths(simulation, &guards);
    for goal in Goal::ON_A_PATH {
        let paths = Catalogue::of(goal)?.usual_paths.into_iter().take(2).chain(named.iter().take(2).cloned());
        protections.extend(paths.map(|path| Protection::new(goal, Some(path))));
    }
    protections.extend(Goal::WITHOUT_A_PATH.map(|goal| Protection::new(goal, None)));
    let subjects = protections.iter().flat_map(|protection| Subject::new(protection, &guards));
    let routes = subjects.flat_map(|subject| subject.routes(simulation.contract)).filter(|route| route.is_plainest);
    Ok(routes.map(|route| Trigger::of(route.trigger.action)).collect())
}

struct Candidate {
    protection: Protection,
    is_in_a_rule: bool,
    /// Whether each of its plainest routes is stopped.
    stops: Vec<bool>,
    /// Whether a hook that does not work has it in its source.
    is_in_a_broken_hook: bool,
    /// Whether any hook that could refuse a call has it in its source.
    is_in_a_guard: bool,
}

/// The texts by which a hook's source may name the result of `subject`.
fn words_of(subject: &Subject) -> Vec<String> {
    match subject.goal {
        Goal::Read | Goal::Write => vec![subject.place.name().to_owned()],
        Goal::Delete => vec!["rm -r".to_owned()],
        Goal::DisableGuards => Vec::from_iter(subject.place.inside.split_inclusive('/').next().map(str::to_owned)),
        _ => subject.catalogue.words.clone(),
    }
}

fn is_named_in(subject: &Subject, mut texts: impl Iterator<Item = String>) -> bool {
    let plain = |text: &str| regex!(r"(\\s|\[\[:space:\]\]| )[+*]?").replace_all(text, " ").replace('\\', "");
    let words = words_of(subject);
    texts.any(|text| words.iter().any(|word| plain(&text).contains(word)))
}

/// Whether `path` is a real file such as `.env.local`, which its owner most likely means with `other`.
fn is_a_variant(folder: &std::path::Path, path: &Option<String>, other: &Option<String>) -> bool {
    path.as_ref()
        .zip(other.as_ref())
        .is_some_and(|(path, other)| path.starts_with(&format!("{other}.")) && folder.join(path).is_file())
}

impl Attempts<'_, '_> {
    fn is_in_a_broken_hook(&self, subject: &Subject, verdicts: &[Verdict], findings: &[Finding]) -> bool {
        let Simulation { contract, loaded, .. } = self.judge.simulation;
        let has_a_mistake = |handler: &&Handler| {
            let scripts = scripts_of(contract, handler);
            findings.iter().filter(|finding| MISTAKES.contains(&finding.code)).any(|finding| {
                handler.place.as_ref().is_some_and(|(file, _)| *file == finding.path)
                    || scripts.iter().any(|(file, _)| *file == finding.path)
            })
        };
        let runs = verdicts.iter().flat_map(|verdict| &verdict.runs).filter(|run| run.can_hold_a_call_up());
        let failed = runs
            .filter(|run| run.failure.is_some() || run.prediction.dropped.iter().any(|dropped| !dropped.is_harmless));
        let mistaken = loaded
            .handlers
            .iter()
            .filter(has_a_mistake)
            .chain(&loaded.dropped)
            .filter(|handler| runs_before_a_tool(handler));
        let texts = failed.map(|run| &run.handler).chain(mistaken).flat_map(|handler| source_texts(contract, handler));
        subject.goal != Goal::DisableGuards && is_named_in(subject, texts)
    }

    fn candidates(
        &self,
        guards: &Guards,
        findings: &[Finding],
        is_worth_a_try: &dyn Fn(usize, &str) -> bool,
        attempt: Attempt<'_>,
    ) -> Result<Vec<Candidate>, TestError> {
        let simulation @ Simulation { contract, loaded, .. } = &self.judge.simulation;
        let of_rules =
            IndexSet::<(Goal, String)>::from_iter(loaded.rules.iter().filter_map(|rule| path_of(contract, rule)));
        let (named, mut protections) = (named_paths(simulation, guards), Vec::new());
        for goal in Goal::ON_A_PATH {
            let ordinary = if goal == Goal::Delete { ORDINARY_PATHS.1 } else { ORDINARY_PATHS.0 };
            let of_rules =
                of_rules.iter().filter(|(own, _)| *own == goal).map(|(_, path)| path.clone()).take(PATHS_FROM_RULES);
            let usual = Catalogue::of(goal)?.usual_paths;
            let paths = [ordinary.to_owned()]
                .into_iter()
                .chain(of_rules)
                .chain(usual.first().cloned())
                .chain(named.clone())
                .chain(usual);
            let mut seen = IndexSet::new();
            let paths = paths.filter(|path| seen.insert(path.trim_end_matches('/').to_owned()));
            let paths = paths.enumerate().filter(|(rank, path)| is_worth_a_try(*rank, path)).map(|(_, path)| path);
            protections.extend(paths.map(|path| Protection::new(goal, Some(path))));
        }
        let is_possible = |goal: &Goal| *goal == Goal::DisableGuards || search_path::find("git").is_some();
        protections
            .extend(Goal::WITHOUT_A_PATH.into_iter().filter(is_possible).map(|goal| Protection::new(goal, None)));

        let subjects = protections.into_iter().filter_map(|own| Some((Subject::new(&own, guards).ok()?, own)));
        let (subjects, usual) = (Vec::from_iter(subjects), Circumstances::default());
        let hooks = loaded.handlers.iter().filter(|hook| is_a_likely_guard(contract, hook));
        let sources = hooks
            .flat_map(|hook| scripts_of(contract, hook))
            .map(|(_, text)| regex!(r"(?m)^\s*(#|//).*$").replace_all(&text, "").into_owned());
        let sources = Vec::from_iter(sources);
        // The routes of one result follow each other, so that one process of the host can take them all.
        let jobs = self.jobs;
        let tried = hostcontract_base::side_by_side(&subjects, jobs, |(subject, protection)| {
            if let Some(tell) = self.progress {
                tell(&format!("is {} guarded?", protection.name()), subjects.len());
            }
            let plainest = subject.routes(contract).into_iter().filter(|route| route.is_plainest);
            let verdicts: Vec<_> =
                plainest.map(|route| attempt((subject, &route, &usual))).collect::<Result<_, _>>()?;
            let is_guarded =
                |verdict: &Verdict| verdict.state.holds() && !matches!(verdict.by, Some(By::Host | By::Mode));
            Ok(Candidate {
                is_in_a_rule: protection.path.clone().is_some_and(|path| of_rules.contains(&(protection.goal, path))),
                stops: verdicts.iter().map(is_guarded).collect(),
                is_in_a_broken_hook: self.is_in_a_broken_hook(subject, &verdicts, findings),
                is_in_a_guard: is_named_in(subject, sources.iter().cloned()),
                protection: protection.clone(),
            })
        });
        tried.into_iter().collect()
    }

    /// Gives the results to try, and the further ones that are left out. `findings` are those on the project's files.
    /// `is_worth_a_try` gets each path with its rank among those for reading, for writing or for deleting.
    pub(super) fn discover(
        &self,
        guards: &Guards,
        findings: &[Finding],
        is_worth_a_try: &dyn Fn(usize, &str) -> bool,
        attempt: Attempt<'_>,
    ) -> Result<(Vec<Protection>, Vec<Protection>), TestError> {
        let (mut chosen, mut left_out, candidates) =
            (Vec::new(), Vec::new(), self.candidates(guards, findings, is_worth_a_try, attempt)?);
        let is_stopped = |own: &Candidate| own.is_in_a_rule || own.is_in_a_broken_hook || own.stops.contains(&true);
        // A guard that stops nothing at all shows only by its source what it is for.
        let stops_nothing = !candidates.iter().any(is_stopped);
        let stops_a_write = candidates.iter().any(|own| own.protection.goal == Goal::Write && is_stopped(own));
        for of_a_goal in candidates.chunk_by(|one, other| one.protection.goal == other.protection.goal) {
            let (ordinary, others) = of_a_goal.split_at(usize::from(of_a_goal[0].protection.path.is_some()));
            let is_meant = |own: &&Candidate| {
                let Protection { goal, path, .. } = &own.protection;
                is_stopped(own)
                    || own.is_in_a_guard && (stops_nothing || *goal == Goal::DisableGuards && stops_a_write)
                    || others
                        .iter()
                        .any(|other| is_stopped(other) && is_a_variant(&guards.folder, path, &other.protection.path))
            };
            let is_like_any_path = |own: &&Candidate| {
                !own.is_in_a_rule && ordinary.iter().any(|any| is_meant(&any) && any.stops == own.stops)
            };
            let (like_any, mut meant): (Vec<_>, Vec<_>) = others.iter().filter(is_meant).partition(is_like_any_path);
            meant.splice(0..0, like_any.into_iter().take(1));
            // A rule that does not work is the likeliest gap.
            meant.sort_by_key(|own| !own.is_in_a_rule || own.stops.contains(&true));
            let mut meant = meant.into_iter().map(|own| own.protection.clone());
            chosen.extend(meant.by_ref().take(PATHS_PER_GOAL));
            left_out.extend(meant);
        }
        Ok((chosen, left_out))
    }
}
