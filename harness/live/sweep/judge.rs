//! Holds the results of one build against the rows of any build, which shows where its own belong.

use super::results::{ConfigResult, ReplyResult, SweptBuild};
use crate::adapter::{Context, Prediction, Predictor, Probe};
use crate::capture::{Capture, discover};
use crate::check::{self, ByProfile, Kind, Weight};
use crate::live::error::LiveError;
use crate::table::{ClaimIndex, Conditions, Contract, Effect, Subject, Table, Tables, Target, Version};
use indexmap::IndexMap;
use std::collections::{BTreeMap, BTreeSet};

/// How a build departs from the rows of a claim.
#[derive(Debug, Clone, PartialEq, Eq)]
pub(crate) enum Departure {
    /// A record contradicts them, or has what they lack.
    Record(Kind),
    /// The event had to fire, and did not.
    Silent,
    /// A spawn was refused at this depth.
    RefusedAt(u32),
    Reply(Box<ReplyResult>),
    Config(ConfigResult),
}

/// What the results show under the rows of one build.
#[derive(Debug, Default)]
pub(crate) struct Verdicts {
    pub held: BTreeSet<ClaimIndex>,
    /// By claim. What the table has no claim on stands under `None`.
    pub departures: BTreeMap<Option<ClaimIndex>, Vec<Departure>>,
}

impl Verdicts {
    fn depart(&mut self, claim: Option<ClaimIndex>, departure: Departure) {
        let all = self.departures.entry(claim).or_default();
        all.extend((!all.contains(&departure)).then_some(departure));
    }

    /// Each departure in words.
    pub fn complaints(&self, table: &Table) -> Vec<String> {
        let words = |departure: &Departure| match departure {
            Departure::Record(Kind::Missing) => "a record lacks it".to_owned(),
            Departure::Record(Kind::Misplaced) => "a record has it, and the table does not".to_owned(),
            Departure::Record(Kind::Unlike(_, found)) => found.clone(),
            Departure::Record(Kind::NewField(owner, path)) => {
                format!("{} has the new field `{path}`", table.owner_name(*owner))
            }
            Departure::Record(Kind::NewEvent(name) | Kind::NewValue(name)) => format!("`{name}` is new"),
            Departure::Record(_) => "a record contradicts it".to_owned(),
            Departure::Silent => "it did not fire in a run that should trigger it".to_owned(),
            Departure::RefusedAt(depth) => format!("a spawn was refused at depth {depth}"),
            Departure::Reply(result) => {
                format!("on {}, the effect of {} was `{}`", result.probe.means, result.probe, result.effect)
            }
            Departure::Config(ConfigResult { event, loses, .. }) => format!("under {event} it loses: {loses}"),
        };
        let name = |claim: &Option<ClaimIndex>| claim.map_or(&table.name, |claim| &table.claims[claim].id);
        self.departures
            .iter()
            .flat_map(|(claim, all)| all.iter().map(|one| format!("{}: {}", name(claim), words(one))))
            .collect()
    }
}

/// The runs under one choice of conditions.
#[derive(Default)]
struct Runs {
    shown: ByProfile,
    /// The events that one of the runs had to fire, if the build has them, and did not.
    silent: BTreeSet<ClaimIndex>,
    refusals: BTreeSet<u32>,
}

pub(crate) struct Judge<'a> {
    tables: &'a Tables,
    pub table: &'a Table,
    pub swept: &'a SweptBuild,
    runs: IndexMap<Conditions, Runs>,
}

impl ReplyResult {
    /// `None` if either side does not know the effect.
    pub fn is_predicted_by(&self, prediction: &Prediction) -> Option<bool> {
        // Only a reply's own text is looked for in the model's requests.
        let has_text = prediction.added.iter().any(|text| text.contains(Probe::TEXT));
        let is_known = ![self.effect, prediction.effect].contains(&Effect::Unknown);
        is_known.then(|| (prediction.effect, has_text) == (self.effect, self.context != Context::None))
    }
}

impl SweptBuild {
    /// The capture of each of its runs.
    pub fn captures(&self, tables: &Tables) -> Result<Vec<Capture>, LiveError> {
        Ok(discover(tables, &Vec::from_iter(self.scenarios.keys().map(|name| self.folder.join(name))))?)
    }

    /// The ids of the claims that its results bear out, and in words each way in which they depart from the table.
    pub fn verdicts(&self, tables: &Tables) -> Result<(BTreeSet<String>, Vec<String>), LiveError> {
        let judge = Judge::new(tables, self)?;
        let verdicts = judge.all_as(&self.version);
        Ok((
            verdicts.held.iter().map(|claim| judge.table.claims[*claim].id.clone()).collect(),
            verdicts.complaints(judge.table),
        ))
    }
}

impl<'a> Judge<'a> {
    pub fn new(tables: &'a Tables, swept: &'a SweptBuild) -> Result<Self, LiveError> {
        let (table, mut all) = (tables.get(&Target::of_host(&swept.host))?, IndexMap::<Conditions, Runs>::new());
        for run in swept.scenarios.values() {
            let target = Target { conditions: run.setup.conditions.clone(), ..Target::of_host(&swept.host) };
            let options = check::Options { by_profile: true, ..Default::default() };
            let shown = check::check(tables, &discover(tables, &[swept.folder.join(&run.name)])?, &options)?.by_profile;
            let (contract, runs) = (tables.contract(&target)?, all.entry(target.conditions).or_default());
            let expected = table
                .events
                .iter()
                .filter(|event| event.same_as.is_none() && run.expectations.meanings.contains(&event.means));
            runs.silent.extend(
                expected.map(|event| contract.spelling_of(event).claim).filter(|claim| !shown.held.contains_key(claim)),
            );
            runs.refusals.extend(&run.expectations.refusals);
            runs.shown.merge(shown);
        }
        Ok(Self { tables, table, swept, runs: all })
    }

    /// `None` if that build lacks those conditions.
    pub fn contract(&self, build: &Version, conditions: &Conditions) -> Option<Contract<'a>> {
        self.tables
            .contract(&Target {
                host: self.swept.host.clone(),
                version: Some(build.clone()),
                conditions: conditions.clone(),
            })
            .ok()
    }

    /// Whether a record agrees with the build's own rows of `claim`, whatever the other records do.
    pub fn has_seen(&self, claim: ClaimIndex) -> bool {
        let own = |conditions| self.contract(&self.swept.version, conditions).map(|contract| contract.profile);
        self.runs.iter().any(|(conditions, runs)| {
            runs.shown.held.get(&claim).zip(own(conditions)).is_some_and(|(held, own)| held.meets(own))
        })
    }

    /// What the runs and the configs show under the rows of `build`.
    pub fn records_as(&self, build: &Version) -> Verdicts {
        let (table, mut verdicts) = (self.table, Verdicts::default());
        for (profile, runs) in
            self.runs.iter().filter_map(|(conditions, runs)| Some((self.contract(build, conditions)?.profile, runs)))
        {
            verdicts
                .held
                .extend(runs.shown.held.iter().filter(|(_, mask)| mask.meets(profile)).map(|(claim, _)| claim));
            for fault in
                runs.shown.faults.iter().filter(|fault| fault.is_of(profile) && fault.kind.weight() != Weight::Remark)
            {
                verdicts.depart(fault.claim, Departure::Record(fault.kind.clone()));
            }
            runs.silent
                .iter()
                .filter(|claim| table.claims[**claim].applies_to(profile))
                .for_each(|claim| verdicts.depart(Some(*claim), Departure::Silent));
            for (claim, _, limit) in table.depth_limits.iter().filter(|(_, mask, _)| mask.meets(profile)) {
                runs.refusals
                    .iter()
                    .filter(|depth| *depth != limit)
                    .for_each(|depth| verdicts.depart(Some(*claim), Departure::RefusedAt(*depth)));
            }
        }
        let contract = self.contract(build, &Conditions::new());
        for result in &self.swept.configs {
            let Some((claim, loss)) = contract.as_ref().and_then(|contract| contract.loss(result.fault, &result.event))
            else {
                continue;
            };
            match table.claims.iter().position(|own| own.id == claim.id) {
                claim if loss == result.loses => verdicts.held.extend(claim),
                claim => verdicts.depart(claim, Departure::Config(result.clone())),
            }
        }
        verdicts.held.retain(|claim| {
            !verdicts.departures.contains_key(&Some(*claim)) && table.claims[*claim].subject != Subject::Lack
        });
        verdicts
    }

    /// Each reply that was tried, with its prediction by the rows of `build`, or by `rows`.
    pub fn replies(
        &self,
        build: &Version,
        rows: Option<&crate::table::HookClaims>,
    ) -> Vec<(&'a ReplyResult, Prediction)> {
        let mut predicted = Vec::new();
        for results in self.swept.replies.chunk_by(|one, other| one.conditions == other.conditions) {
            let Some(mut contract) = self.contract(build, &results[0].conditions) else { continue };
            contract.hook_claims = rows.unwrap_or(contract.hook_claims);
            let predictor = Predictor::new(&contract);
            predicted.extend(results.iter().filter_map(|result| Some((result, predictor.predict(&result.probe)?))));
        }
        predicted
    }

    /// What all the results show under the rows of `build`.
    pub fn all_as(&self, build: &Version) -> Verdicts {
        let mut verdicts = self.records_as(build);
        for (result, prediction) in self.replies(build, None) {
            let claim =
                prediction.claims.last().and_then(|id| self.table.claims.iter().position(|claim| claim.id == *id));
            match result.is_predicted_by(&prediction) {
                // A rule that a later one would stand in for has not been put to the test.
                Some(true) => verdicts.held.extend(claim.filter(|_| prediction.seconded_by.is_none())),
                Some(false) => verdicts.depart(claim, Departure::Reply(result.clone().into())),
                None => {}
            }
        }
        verdicts.held.retain(|claim| !verdicts.departures.contains_key(&Some(*claim)));
        verdicts
    }
}
