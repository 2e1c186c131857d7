//! Finds the cases whose effect depends on how the host is run, where the user has not said how.

use crate::simulation::Simulation;
use hostcontract_cases::Case;
use hostcontract_predict::TestError;
use hostcontract_predict::lint::source_texts;
use hostcontract_predict::simulated_host::{Answer, Confinement, HookRun};

use hostcontract_tables::{Contract, Effect};
use std::cell::LazyCell;

const CONDITION: &str = "surface";

/// What one step gives on another surface.
pub(crate) struct Elsewhere {
    pub step: usize,
    /// That surface, as it is written after `--with`.
    pub condition: String,
    pub effect: Effect,
    pub why: String,
}

/// Whether one of `runs` rests on a row that differs between the two, which is when the hooks have to run again.
fn may_differ(own: &Contract<'_>, other: &Contract<'_>, runs: &[&HookRun], sources: &[String]) -> bool {
    let differs = |mask: hostcontract_tables::Mask| mask.meets(own.profile) != mask.meets(other.profile);
    let is_used = |claim: usize| runs.iter().any(|run| run.prediction.claims.contains(&own.table.claims[claim].id));
    let is_read = |name: &str| sources.iter().any(|text| text.contains(name));
    own.hook_claims.replies.iter().any(|(claim, mask, _)| differs(*mask) && is_used(*claim))
        || own.hook_claims.facts.variable.iter().any(|fact| differs(fact.mask) && is_read(&fact.name))
}

/// The commands and scripts of the hooks in `runs`. A hook that has run many times is read once.
fn sources_of(contract: &Contract<'_>, runs: &[&HookRun]) -> Vec<String> {
    let mut hooks = Vec::new();
    for run in runs {
        if !hooks.contains(&&run.handler) {
            hooks.push(&run.handler);
        }
    }
    hooks.iter().flat_map(|hook| source_texts(contract, hook).into_iter().chain([hook.command.clone()])).collect()
}

pub(crate) fn other_effects(
    simulation: &Simulation<'_>,
    case: &Case,
    answers: &[Answer],
) -> Result<Vec<Elsewhere>, TestError> {
    let (own, mut found) = (simulation.contract, Vec::new());
    let own_surface = own.target().conditions.get(CONDITION);
    let is_alike = |other: &&Contract<'_>| {
        other
            .target()
            .conditions
            .iter()
            .all(|(name, value)| (own.target().conditions.get(name) == Some(value)) != (name == CONDITION))
    };
    let all = if own_surface.is_some() { simulation.tables.contracts(&own.open_target())? } else { Vec::new() };
    let runs = Vec::from_iter(answers.iter().flat_map(|answer| &answer.runs));
    let sources = LazyCell::new(|| sources_of(own, &runs));
    for other in all.iter().filter(is_alike) {
        if !may_differ(own, other, &runs, &sources) {
            continue;
        }
        // The user's own files have had their one run.
        let theirs = Simulation { contract: other, confinement: Confinement::Copy, ..*simulation }.predict(case)?;
        let differing = theirs.into_iter().enumerate().filter(|(step, theirs)| {
            let effects = [theirs.prediction.effect, answers[*step].prediction.effect];
            effects[0] != effects[1] && !effects.contains(&Effect::Unknown)
        });
        found.extend(differing.map(|(step, theirs)| Elsewhere {
            step,
            condition: format!("{CONDITION}={}", other.target().conditions[CONDITION]),
            effect: theirs.prediction.effect,
            why: theirs.prediction.why,
        }));
    }
    Ok(found)
}
