//! Fits a scenario to a target: chooses the conditions, and takes out the steps that the target lacks.

use super::drivers::Driver;
use super::error::LiveError;
use super::plan::{StepReport, StepState};
use super::scenario::{Scenario, Step};
use crate::table::{Contract, Tables, Target};

pub(super) struct Casting<'t> {
    pub contract: Contract<'t>,
    pub scenario: Scenario,
    pub not_exercised: Vec<StepReport>,
}

/// Of the conditions that `target` leaves open, takes the first choice under which the most of `scenario` can run.
pub(super) fn cast<'t>(
    tables: &'t Tables,
    driver: &dyn Driver,
    target: &Target,
    scenario: &Scenario,
) -> Result<Casting<'t>, LiveError> {
    let meanings = || tables.iter().flat_map(|table| &table.events).map(|event| event.means.as_str());
    if let Some(unknown) = scenario.expect.iter().find(|meaning| !meanings().any(|known| known == *meaning)) {
        let known: indexmap::IndexSet<&str> = meanings().collect();
        return Err(crate::table::TargetError::unknown("meaning in the scenario's `expect`", unknown, known).into());
    }
    let size = scenario.tree_size();
    let is_too_shallow = |contract: &Contract<'_>| {
        contract.depth_limit().is_some_and(|limit| driver.depth_needed(&contract.target().conditions, size) > limit)
    };
    let castings = tables.contracts(target)?.into_iter().map(|contract| prune(contract, scenario));
    let best = castings.min_by_key(|casting| (casting.not_exercised.len(), is_too_shallow(&casting.contract)));
    best.filter(|casting| !casting.scenario.turn.is_empty()).ok_or_else(|| LiveError::Refused {
        what: format!("{target} lacks every step of the scenario `{}`", scenario.name()),
        help: "choose another scenario or target; `show` lists what a target lacks",
    })
}

fn prune<'t>(contract: Contract<'t>, scenario: &Scenario) -> Casting<'t> {
    let mut scenario = scenario.clone();
    let mut not_exercised = Vec::new();
    let mut prune_steps = |agent: String, steps: &mut Vec<Step>, needed_by_all| {
        steps.retain(|step| {
            let lack =
                [needed_by_all, step.ability()].into_iter().flatten().find_map(|ability| contract.lacks(ability));
            let report = |claim: &crate::table::Claim| StepReport {
                agent: agent.clone(),
                step: step.to_string(),
                state: StepState::NotExercised(claim.id.clone()),
            };
            not_exercised.extend(lack.map(report));
            lack.is_none()
        });
    };
    for (index, turn) in scenario.turn.iter_mut().enumerate() {
        prune_steps(format!("turn {}", index + 1), &mut turn.steps, turn.permissions.ability());
    }
    for (name, agent) in &mut scenario.agent {
        prune_steps(name.clone(), &mut agent.steps, None);
    }
    // A turn that is left out still counts in the numbers of the others, so it stays as an empty one.
    if scenario.turn.iter().all(|turn| turn.steps.is_empty()) {
        scenario.turn.clear();
    }
    Casting { contract, scenario, not_exercised }
}

/// `target` with the conditions that a scripted run of `scenario` would choose. `None` if there can be no such run.
pub fn scripted_target(tables: &Tables, target: &Target, scenario: &Scenario) -> Option<Target> {
    let driver = super::drivers::of(&target.host).ok().filter(|driver| driver.wire().is_some())?;
    Some(cast(tables, driver, target, scenario).ok()?.contract.target().clone())
}
