//! Which rows apply to which builds.
//!
//! A profile is a set of builds and conditions to which the same rows apply. Rows carry a mask of
//! profiles, so one pass over a record checks it against every version at once.

use super::format::{Condition, Scope};
use super::{Conditions, Target, TargetError, Version};
use crate::text::join;
use crate::toml_file::Mistake;
use indexmap::{IndexMap, IndexSet};
use std::fmt;

pub(crate) type Mask = u128;
const BUILD_LIMIT: usize = 100_000;

fn in_range(version: &Version, since: Option<&Version>, before: Option<&Version>) -> bool {
    since.is_none_or(|since| version >= since) && before.is_none_or(|before| version < before)
}

impl Scope {
    fn covers(&self, version: &Version, conditions: &Conditions) -> bool {
        in_range(version, self.since.as_ref(), self.before.as_ref()) && includes(conditions, &self.when)
    }

    /// The part of this scope that also lies in `outer`.
    pub fn within(mut self, outer: &Self) -> Self {
        self.since = self.since.max(outer.since.clone());
        self.before = self.before.into_iter().chain(outer.before.clone()).min();
        self.when.extend(outer.when.clone());
        self
    }
}

fn includes(conditions: &Conditions, wanted: &Conditions) -> bool {
    wanted.iter().all(|(name, value)| conditions.get(name) == Some(value))
}

/// A build that the table knows, under one choice of conditions.
#[derive(Debug, Clone)]
pub(crate) struct Build {
    pub version: Version,
    pub conditions: Conditions,
    pub profile: Mask,
}

/// Where a version lies among the builds that its table knows.
#[derive(Debug, Clone, PartialEq, Eq)]
#[non_exhaustive]
pub enum Standing {
    /// The table knows this build.
    Known,
    /// It lies between these two, and what either of them does is accepted.
    Between(Version, Version),
    /// It is older than this, the oldest known build.
    Older(Version),
    /// It is newer than this, the newest known build.
    Newer(Version),
}

impl fmt::Display for Standing {
    fn fmt(&self, out: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::Known => write!(out, "is a build that the table knows"),
            Self::Between(older, newer) => {
                write!(out, "lies between {older} and {newer}, the nearest builds that the table knows")
            }
            Self::Older(oldest) => write!(out, "is older than {oldest}, the oldest build that the table knows"),
            Self::Newer(newest) => write!(out, "is newer than {newest}, the newest build that the table knows"),
        }
    }
}

#[derive(Debug)]
pub(crate) struct Profiles {
    /// Oldest first, and for each version its default conditions first.
    builds: Vec<Build>,
    conditions: IndexMap<String, Condition>,
    all: Mask,
}

impl Profiles {
    pub fn new(
        verified: &[Version],
        conditions: IndexMap<String, Condition>,
        scopes: &IndexSet<Scope>,
    ) -> Result<Self, Mistake> {
        let too_many =
            || Mistake::new(&["host"], "the table has too many variants", "drop old version ranges or conditions");
        let bounds = scopes.iter().flat_map(|scope| scope.since.iter().chain(&scope.before));
        let mut versions: Vec<&Version> = verified.iter().chain(bounds).collect();
        versions.sort();
        versions.dedup();

        let mut profiles = IndexSet::<Vec<bool>>::new();
        let mut builds = Vec::new();
        for version in versions {
            let mut choices = vec![Conditions::new()];
            for (name, condition) in &conditions {
                let values = condition
                    .values
                    .iter()
                    .filter(|(_, range)| in_range(version, range.since.as_ref(), range.before.as_ref()));
                let extend = |choice: &Conditions, value: &String| {
                    choice.clone().into_iter().chain([(name.clone(), value.clone())]).collect()
                };
                choices = choices
                    .iter()
                    .flat_map(|choice| values.clone().map(|(value, _)| extend(choice, value)))
                    .take(BUILD_LIMIT)
                    .collect();
            }
            if choices.is_empty() {
                return Err(Mistake::new(
                    &["condition"],
                    format!("a condition has no value for build {version}"),
                    "widen the range of one of its values",
                ));
            }
            for conditions in choices {
                let (index, _) =
                    profiles.insert_full(scopes.iter().map(|scope| scope.covers(version, &conditions)).collect());
                if index >= Mask::BITS as usize || builds.len() + 1 >= BUILD_LIMIT {
                    return Err(too_many());
                }
                builds.push(Build { version: version.clone(), conditions, profile: 1 << index });
            }
        }
        Ok(Self { all: builds.iter().fold(0, |all, build| all | build.profile), builds, conditions })
    }

    pub fn all(&self) -> Mask {
        self.all
    }

    pub fn conditions(&self) -> &IndexMap<String, Condition> {
        &self.conditions
    }

    pub fn mask(&self, scope: &Scope) -> Mask {
        let covered = self.builds.iter().filter(|build| scope.covers(&build.version, &build.conditions));
        covered.fold(0, |mask, build| mask | build.profile)
    }

    pub fn standing(&self, version: &Version) -> Standing {
        let all = self.builds.iter().map(|build| &build.version);
        let has_line = all.clone().any(|known| known.is_numbered_like(version));
        let line = all.filter(|known| !has_line || known.is_numbered_like(version));
        match (line.clone().filter(|known| *known <= version).max(), line.filter(|known| *known >= version).min()) {
            (Some(older), Some(newer)) if older != newer => Standing::Between(older.clone(), newer.clone()),
            (None, Some(oldest)) => Standing::Older(oldest.clone()),
            (Some(newest), None) => Standing::Newer(newest.clone()),
            _ => Standing::Known,
        }
    }

    /// The builds that `version` and `conditions` could stand for. One between two known builds has the profiles of both.
    pub fn candidates(&self, version: Option<&Version>, conditions: &Conditions) -> Vec<Build> {
        let fitting = self.builds.iter().filter(|build| includes(&build.conditions, conditions));
        let Some(version) = version else { return fitting.cloned().collect() };
        let sides = match self.standing(version) {
            Standing::Known => vec![version.clone()],
            Standing::Between(older, newer) => vec![older, newer],
            Standing::Older(nearest) | Standing::Newer(nearest) => vec![nearest],
        };
        let mut candidates: Vec<Build> = Vec::new();
        for build in fitting.filter(|build| sides.contains(&build.version)) {
            match candidates.iter_mut().find(|candidate| candidate.conditions == build.conditions) {
                Some(candidate) => candidate.profile |= build.profile,
                None => candidates.push(Build { version: version.clone(), ..build.clone() }),
            }
        }
        candidates
    }

    pub fn validate(&self, target: &Target) -> Result<(), TargetError> {
        for (name, value) in &target.conditions {
            let Some(condition) = self.conditions.get(name) else {
                return Err(TargetError::unknown(
                    &format!("condition of {}", target.host),
                    name,
                    self.conditions.keys().map(String::as_str),
                ));
            };
            if !condition.values.contains_key(value) {
                return Err(TargetError::unknown(
                    &format!("value of {name}"),
                    value,
                    condition.values.keys().map(String::as_str),
                ));
            }
        }
        if self.candidates(target.version.as_ref(), &target.conditions).is_empty() {
            let fitting = self.candidates(None, &target.conditions);
            let versions: IndexSet<&Version> = fitting.iter().map(|build| &build.version).collect();
            return Err(TargetError {
                message: format!("{target} does not exist: that build lacks one of those conditions"),
                help: format!("drop the condition, or use a build that has it: {}", join(versions, ", ")),
            });
        }
        Ok(())
    }
}
