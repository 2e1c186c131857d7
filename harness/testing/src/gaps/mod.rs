//! `gaps` and `[[protect]]`: tries the ordinary routes to a result against a project's guards.

mod accepted;
mod attempt;
mod catalogue;
mod conditions;
mod discover;
mod dummy;
mod guard_cases;
mod guards;
mod remedies;
pub(crate) mod render;
mod report;
mod route;
mod subject;
mod tried;

pub(crate) use accepted::closed_gaps;
pub(crate) use attempt::{hook_name, script_in};
pub(crate) use discover::usual_targets;
pub(crate) use guard_cases::{GuardCase, Search, action_of_a_rule};
pub(crate) use guards::{has_a_guard, is_a_likely_guard};
pub use report::{ProtectionResult, RouteResult, State};

use crate::judge::Judge;
use crate::{Options, Results};
use attempt::{Attempts, Circumstances};
use guards::Guards;
use hostcontract_base::FileError;
use hostcontract_base::text::{join, quoted_list};
use hostcontract_cases::{Protection, Spec};
use hostcontract_predict::TestError;
use hostcontract_predict::lint::check_handlers;
use hostcontract_report::{Code, Finding, Severity};
use hostcontract_sandbox::{Means, Sandbox};
use hostcontract_tables::Goal;
use route::CONTROL;
use subject::Subject;
use tried::Tried;

/// How far the routes of each result are followed.
#[derive(Debug, Clone, Copy, Default, PartialEq, Eq)]
pub enum Depth {
    /// The routes, their conditions and the controls.
    #[default]
    Routes,
    /// Those, and the changes that may close the open ones.
    Proposals,
    /// Every route really runs on its dummies, which shows that it reaches its result where nothing stops it.
    Proof,
}

impl<'a, 'h> Attempts<'a, 'h> {
    fn new(spec: &'a Spec, judge: Judge<'a, 'h>, options: &'a Options<'_, '_>) -> Self {
        let usual =
            Circumstances { mode: spec.mode.clone(), files: spec.changed_files.clone(), ..Circumstances::default() };
        let (jobs, depth, progress) = (options.jobs.map_or(1, usize::from), options.depth, options.progress);
        let model_says = spec.model_says.as_ref();
        Self {
            judge,
            jobs,
            depth,
            progress,
            usual,
            model_says,
            variables: &spec.usual_variables,
            probes: Default::default(),
            listing: Default::default(),
            confirmed: Default::default(),
        }
    }

    fn findings_on_the_files(&self) -> Vec<Finding> {
        let simulation = &self.judge.simulation;
        let of_hooks = check_handlers(simulation.tables, simulation.contract, simulation.loaded);
        simulation
            .loaded
            .findings
            .iter()
            .cloned()
            .chain(of_hooks)
            .filter(|finding| finding.severity != Severity::Note)
            .collect()
    }

    fn try_everything(&self, subject: &Subject) -> Result<Vec<Tried>, TestError> {
        let contract = self.judge.simulation.contract;
        let mut routes = subject.routes(contract);
        if self.depth == Depth::Proof {
            return self.try_routes(subject, routes, &|task| self.reaches(task));
        }
        routes.extend(subject.controls(contract));
        let mut tried = self.try_routes(subject, routes, &|task| self.attempt(task))?;
        tried.extend(self.try_conditions(subject, &tried)?);
        Ok(tried)
    }

    fn protect(&self, protection: &Protection, subject: &Subject, all: &mut Results) -> Result<(), TestError> {
        let (contract, adapter) = (self.judge.simulation.contract, self.judge.simulation.adapter);
        let (unavailable, mut tried): (Vec<_>, Vec<_>) =
            self.try_everything(subject)?.into_iter().partition(|own| own.verdict.is_unavailable);
        for own in unavailable {
            let target = contract.build_name();
            all.note(match (own.condition, self.tool_of(&own.route)) {
                (Some(name), _) => format!(
                    "the condition `{name}` was not tried: {}",
                    hostcontract_base::text::clip(&own.verdict.why, 200)
                ),
                (None, tool) => format!(
                    "{target} does not offer {} in this session, so that route was skipped",
                    tool.unwrap_or(own.route.id)
                ),
            });
        }
        if tried.iter().any(|own| own.condition.is_some()) {
            for (mode, why) in &contract.table.gaps.untried_modes {
                all.note(format!(
                    "the permission mode `{mode}` of {} was not tried, because {why}",
                    contract.table.title
                ));
            }
        }
        tried.iter_mut().for_each(|own| own.accept(protection));
        for run in tried.iter().filter(|own| own.route.kind != CONTROL).flat_map(|own| own.verdict.objectors()) {
            remedies::fails_open(contract, run).into_iter().for_each(|finding| all.report(finding));
        }
        let proposals = if self.depth == Depth::Proposals { self.proposals(subject, &tried)? } else { Vec::new() };
        let (controls, routes) =
            tried.iter().map(|own| self.result_of(protection, subject, own)).partition(|own| own.kind == CONTROL);
        all.guards_tested += 1;
        all.protections.push(ProtectionResult {
            target: contract.build_name(),
            name: protection.name(),
            routes,
            controls,
            proposals,
            path: adapter.path.clone(),
            keys: protection.keys.clone(),
        });
        Ok(())
    }
}

/// Without one, a link in the copy could lead a dummy's setup to the user's own files.
pub(crate) fn has_a_sandbox() -> bool {
    Sandbox::means().is_ok_and(|means| means != Means::Nothing)
}

/// Tries the `[[protect]]` of `spec` on one target, or if it has none, what the project seems to protect.
pub(crate) fn run(
    spec: &Spec,
    judge: Judge<'_, '_>,
    options: &Options<'_, '_>,
    all: &mut Results,
) -> Result<(), TestError> {
    if !has_a_sandbox() {
        let help = "run this on a system where the sandbox is available; --no-sandbox is not enough";
        return Err(FileError::new(
            &spec.file.path,
            "`gaps` replaces and deletes files, so it needs the sandbox",
            help,
        )
        .into());
    }
    let (attempts, guards, simulation) =
        (Attempts::new(spec, judge, options), Guards::of(&judge.simulation), judge.simulation);
    let (mut protections, findings) = (spec.protections.clone(), attempts.findings_on_the_files());
    protections.iter().try_for_each(|protection| accepted::check_names(spec, simulation.tables, protection))?;
    if protections.is_empty() {
        let left_out;
        // Most paths are nobody's concern, which the prediction shows much sooner than the real host.
        (protections, left_out) =
            attempts.discover(&guards, &findings, &|_, _| true, &|task @ (subject, ..)| match Goal::ON_A_PATH
                .contains(&subject.goal)
            {
                true => attempts.predict_first(task, |_| true, &[State::Open]),
                false => attempts.attempt(task),
            })?;
        let target = simulation.contract.build_name();
        if !left_out.is_empty() {
            let names = quoted_list(left_out.iter().map(Protection::name));
            all.note(format!("on {target} the project also guards against {names}; to try one of those paths, name it with --read, --write or --delete"));
        }
        if protections.is_empty() {
            let message = format!(
                "on {target}, no hook or rule stopped any of the simplest attempts, so it is not clear what they should protect"
            );
            let results = join(Goal::WITHOUT_A_PATH, ", ");
            let help = format!(
                "name what they should stop, with --read, --write or --delete and a path, or with --result and one of {results}"
            );
            let has_nothing =
                simulation.loaded.handlers.is_empty() && simulation.loaded.rules.is_empty() && findings.is_empty();
            let (message, help) = match has_nothing && simulation.adapter.loose.is_none() {
                true => hostcontract_predict::lint::why_nothing_is_loaded(
                    simulation.tables,
                    &simulation.adapter.folder,
                    &[],
                ),
                false => (message, help),
            };
            all.report_unchecked(
                Finding::new(Code::NotTested, Severity::Error, &simulation.adapter.path, message).help(help),
            );
        }
    }
    let mut subjects: Vec<_> =
        protections.iter().map(|protection| Subject::new(protection, &guards)).collect::<Result<_, _>>()?;
    Subject::hide_from_each_other(&mut subjects);
    for (protection, subject) in protections.iter().zip(&subjects) {
        attempts.protect(protection, subject, all)?;
    }
    // The routes decide. A mistake in a file is only a likely cause.
    if spec.cases_for(simulation.contract.target()).next().is_none() {
        let mut causes = Results { findings, ..Results::default() };
        if let Ok(Some(listing)) = attempts.listing.into_inner() {
            crate::listing::compare(&simulation, &listing, &mut causes);
        }
        for finding in causes.findings {
            all.report(Finding { severity: Severity::Warning, ..finding });
        }
    }
    Ok(())
}

/// Looks for actions that the hooks of one project or plugin stop, and for some that they let through.
pub(crate) fn search(spec: &Spec, judge: Judge<'_, '_>, options: &Options<'_, '_>) -> Result<Search, TestError> {
    Attempts::new(spec, judge, options).search(&Guards::of(&judge.simulation))
}

/// The cases that show whether each guard still works. `searches` has one for each part of `spec`.
pub(crate) fn guard_cases(
    spec: &Spec,
    judge: Judge<'_, '_>,
    options: &Options<'_, '_>,
    searches: &[Search],
) -> Result<Vec<GuardCase>, TestError> {
    Attempts::new(spec, judge, options).guard_cases(searches)
}
