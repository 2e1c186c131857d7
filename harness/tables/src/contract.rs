//! A table, narrowed to one build and one choice of conditions.

use crate::ActionKind;
use crate::Meaning;
use crate::format::ActionRow;
use crate::hook_claims::HookClaims;
use crate::hooks::choices::{Combining, HandlerRole, SettingRole};
use crate::hooks::{Fact, HookFacts};
use crate::mask::Mask;
use crate::{
    Ability, Claim, ConfigKind, Event, Grade, Owner, Standing, Statement, Subject, Table, Tables, Target, TargetError,
    Version,
};
use hostcontract_base::FileError;

/// Where a plugin has its hooks, unless a table says otherwise.
pub(crate) const USUAL_PLUGIN_FILE: &str = "hooks/hooks.json";

/// What one target does.
#[derive(Debug, Clone)]
pub struct Contract<'t> {
    pub table: &'t Table,
    /// The table's own, unless a mutation of them is being tried.
    pub hook_claims: &'t HookClaims,
    pub version: Version,
    pub target: Target,
    /// Of the target's conditions, those that were named and not filled in.
    named: crate::Conditions,
    /// One profile, or for a build between two known ones, one for each side.
    pub profile: Mask,
    older: Mask,
}

impl Tables {
    /// The contract of `target`. What it leaves open is the newest verified build and the default conditions.
    pub fn contract(&self, target: &Target) -> Result<Contract<'_>, TargetError> {
        let none = || TargetError {
            message: format!("no verified version matches {target}"),
            help: "name a version".to_owned(),
        };
        self.contracts(target)?.into_iter().next().ok_or_else(none)
    }

    /// The contracts of `target` under each choice of its open conditions, the defaults first.
    pub fn contracts(&self, target: &Target) -> Result<Vec<Contract<'_>>, TargetError> {
        let table = self.get(target)?;
        let version = target.version.clone().or_else(|| {
            let known = table.profiles.candidates(None, &target.conditions);
            // A condition may have a line of builds of its own; the default's line comes first.
            let line = &known.first()?.version;
            let verified = known
                .iter()
                .filter(|build| build.version.is_numbered_like(line) && table.verified.contains(&build.version));
            verified.map(|build| build.version.clone()).max()
        });
        let builds = version.iter().flat_map(|version| table.profiles.candidates(Some(version), &target.conditions));
        let contract = |build: crate::Build| Contract {
            table,
            hook_claims: &table.hook_claims,
            target: Target {
                host: table.name.clone(),
                version: Some(build.version.clone()),
                conditions: build.conditions,
            },
            named: target.conditions.clone(),
            version: build.version,
            profile: build.profile,
            older: build.older,
        };
        Ok(builds.map(contract).collect())
    }
}

impl<'t> Contract<'t> {
    /// A build from before the table's first reply rules has none, and nothing is said of its hooks.
    pub fn has_reply_rules(&self) -> bool {
        self.table.hook_claims.replies.iter().any(|(_, mask, _)| mask.covers(self.profile))
    }

    /// As `HOST@VERSION`.
    pub fn build_name(&self) -> String {
        format!("{}@{}", self.table.name, self.version)
    }

    /// The table that this is a part of.
    pub fn table(&self) -> &'t Table {
        self.table
    }

    /// The target, with its version and all its conditions.
    pub fn target(&self) -> &Target {
        &self.target
    }

    /// Where the version lies among those that the table knows.
    pub fn standing(&self) -> Standing {
        self.table.profiles.standing(&self.version)
    }

    /// The names of the hook events.
    pub fn events(&self) -> impl Iterator<Item = &'t str> {
        self.table.events.iter().filter(|event| event.mask.meets(self.profile)).map(|event| event.name.as_str())
    }

    /// The statements that apply, each with its claim. With `event`, only those on that event and its fields.
    pub fn statements(&self, event: Option<&str>) -> Result<Vec<(&'t Claim, &'t Statement)>, TargetError> {
        let owner = event.map(|name| self.event(name)).transpose()?.map(|(index, _)| Owner::Event(index));
        let claims = self.table.claims.iter().filter(|claim| match claim.subject {
            Subject::Name(of) | Subject::Field(of) => owner.is_none_or(|owner| owner == of),
            _ => owner.is_none(),
        });
        Ok(claims
            .flat_map(|claim| claim.statements_for(self.profile).map(move |statement| (claim, statement)))
            .collect())
    }

    /// The best evidence that `statement` holds on this very build.
    pub fn grade(&self, claim: &Claim, statement: &Statement) -> Result<Option<Grade>, FileError> {
        let live = !self.version.is_pre_release() && self.table.seen_on(claim)?.contains(&self.version);
        Ok(if live { Some(Grade::Live) } else { statement.source.as_ref().map(|source| source.grade) })
    }

    /// The depth of the deepest subagent, where the table knows it.
    pub fn depth_limit(&self) -> Option<u32> {
        let limits = self.table.depth_limits.iter().filter(|(_, mask, _)| mask.meets(self.profile));
        limits.map(|(_, _, max)| *max).max()
    }

    /// The claim that this target lacks `ability`, if the table has one.
    pub fn lacks(&self, ability: Ability) -> Option<&'t Claim> {
        let mut lacks = self.table.lacks.iter();
        lacks
            .find(|(_, mask, lacked)| *lacked == ability && mask.meets(self.profile))
            .map(|(claim, _, _)| &self.table.claims[*claim])
    }

    /// Whether its hooks can only be functions, of which nothing is predicted.
    pub fn has_only_functions(&self) -> bool {
        self.lacks(Ability::CommandHooks).is_some()
    }

    /// Whether a session lacks the tool `name` unless the user asks for it.
    pub fn has_switched_off(&self, name: &str) -> bool {
        self.fact(|facts| &facts.tools_off).is_some_and(|tools| tools.iter().any(|tool| tool == name))
    }

    /// The events that an action of that kind fires on this build, in order.
    pub fn action_rows(&self, kind: ActionKind) -> impl Iterator<Item = &'t ActionRow> {
        let rows = self.table.actions.get(&kind).into_iter().flat_map(|rows| rows.iter());
        rows.filter(|row| self.version.is_in(row.since.as_ref(), row.before.as_ref()))
    }

    /// What `fault` under `event` in a hooks config costs, and the claim that says so. `None` where the table does not know.
    pub fn loss(&self, fault: crate::ConfigFault, event: &str) -> Option<(&'t Claim, crate::Loss)> {
        self.loss_in(ConfigKind::Hooks, fault, event)
    }

    /// The same, in a file of that kind.
    pub fn loss_in(
        &self,
        file: ConfigKind,
        fault: crate::ConfigFault,
        event: &str,
    ) -> Option<(&'t Claim, crate::Loss)> {
        let of_side = |side: Mask| {
            self.hook_claims
                .faults
                .iter()
                .find(|(_, mask, (kind, row))| {
                    *kind == fault
                        && (row.files.is_empty() || row.files.iter().any(|kind| kind.covers(file)))
                        && mask.meets(side)
                        && (row.event.is_empty() || row.event.iter().any(|name| name == event))
                })
                .map(|(claim, _, (_, row))| (*claim, row.loses))
        };
        let (claim, loss) = self.sides().map(of_side).reduce(|one, other| one.filter(|_| one == other))??;
        Some((&self.table.claims[claim], loss))
    }

    /// The rows under one key of `[hooks]` that hold for this target on `event`, or with `None` on any event.
    pub fn facts<T: 't>(&self, key: fn(&HookFacts) -> &Vec<Fact<T>>, event: Option<&str>) -> Vec<&'t Fact<T>> {
        let is_about_event = |fact: &Fact<T>| {
            event.is_none_or(|event| fact.events.is_empty() || fact.events.iter().any(|own| own == event))
        };
        key(&self.hook_claims.facts)
            .iter()
            .filter(|fact| fact.mask.meets(self.profile) && is_about_event(fact))
            .collect()
    }

    /// The value of one key of `[hooks]`, if the table has one for this target.
    pub fn fact<T: 't>(&self, key: fn(&HookFacts) -> &Vec<Fact<T>>) -> Option<&'t T> {
        self.facts(key, None).first().map(|fact| &fact.value)
    }

    /// As [`fact`](Self::fact), for a key that depends on the event.
    pub fn fact_on<T: 't>(&self, key: fn(&HookFacts) -> &Vec<Fact<T>>, event: &str) -> Option<&'t T> {
        self.facts(key, Some(event)).first().map(|fact| &fact.value)
    }

    /// Whether a choice under `[hooks]` is `word` for this target.
    pub fn chooses<T: PartialEq + 't>(&self, key: fn(&HookFacts) -> &Vec<Fact<T>>, word: T) -> bool {
        self.fact(key) == Some(&word)
    }

    /// The key of a handler that has `role` on `event`, or with `None` on any event.
    pub fn handler_key(&self, role: HandlerRole, event: Option<&str>) -> Option<&'t String> {
        self.facts(|facts| &facts.handler_key_role, event)
            .into_iter()
            .find(|row| row.value == role)
            .map(|row| &row.name)
    }

    /// The setting that has `role`.
    pub fn setting(&self, role: SettingRole) -> Option<&'t String> {
        self.facts(|facts| &facts.setting_role, None).into_iter().find(|row| row.value == role).map(|row| &row.name)
    }

    pub fn combining(&self, event: &str) -> Combining {
        self.fact_on(|facts| &facts.combining, event).copied().unwrap_or(Combining::Strictest)
    }

    /// Where a plugin has its hooks if it names no file, and has none of the other usual ones.
    pub fn plugin_file(&self) -> &'t str {
        self.fact(|facts| &facts.plugin_files).and_then(|files| files.last()).map_or(USUAL_PLUGIN_FILE, String::as_str)
    }

    /// The host whose hooks this one puts on events of its own, and the meanings of the events that it takes.
    pub fn translated_hooks(&self) -> Option<(&'t str, &'t [Meaning])> {
        let mut rows = self.facts(|facts| &facts.loads_hooks_of, None).into_iter();
        rows.find_map(|row| Some((row.name.as_str(), row.value.translated_events.as_deref()?)))
    }

    /// This contract, or one for each known build that it may be like if those run hooks differently.
    pub fn ways_to_run_hooks(&self) -> Vec<Self> {
        let mut masks = self.hook_claims.facts.rows().into_iter().map(|(_, mask)| mask & self.profile);
        match masks.all(|mask| mask.is_empty() || mask == self.profile) {
            true => vec![self.clone()],
            false => self.sides().map(|profile| Self { profile, ..self.clone() }).collect(),
        }
    }

    /// The meaning of an event that is given by its name or by its meaning.
    pub fn meaning_of(&self, name: &str) -> Meaning {
        self.event(name).map_or_else(|_| Meaning::of(name), |(_, event)| event.means)
    }

    /// What this build calls the event with that meaning.
    pub fn event_that_means(&self, means: Meaning) -> Option<&'t Event> {
        self.table
            .events
            .iter()
            .filter(|event| event.means == means && event.mask.meets(self.profile))
            .min_by_key(|event| event.same_as.is_some())
    }

    pub fn event(&self, name: &str) -> Result<(usize, &'t Event), TargetError> {
        match self.table.events.iter().enumerate().find(|(_, event)| event.name == name) {
            Some((index, event)) if event.mask.meets(self.profile) => Ok((index, event)),
            Some((_, event)) => Err(TargetError {
                message: format!("{}@{} has no event `{name}`", self.table.name, self.version),
                help: format!(
                    "name a version that has it: {}",
                    hostcontract_base::text::join(
                        self.table.claims[event.claim].statements.iter().map(Statement::range),
                        "; "
                    )
                ),
            }),
            None => Err(TargetError::unknown(&format!("{} event", self.table.name), name, self.events())),
        }
    }

    /// Whether the table states the same about `claim` for both known builds that this one may be like.
    pub fn is_certain(&self, claim: &Claim) -> bool {
        claim.statements_for(self.profile).all(|statement| statement.mask.covers(self.profile))
    }

    /// Its target, with the conditions that nobody named left open.
    pub fn open_target(&self) -> Target {
        Target { conditions: self.named.clone(), ..self.target.clone() }
    }

    /// This contract without the changes that may or may not have come by this build.
    pub fn as_last_known(&self) -> Option<Self> {
        (!self.older.is_empty()).then(|| Self { profile: self.older, ..self.clone() })
    }

    /// Whether the build is known to have its conditions. One between two known builds may have only those of the newer.
    pub fn has_its_conditions(&self) -> bool {
        !self.older.is_empty()
    }

    /// This contract with the rows of another profile.
    pub fn under(&self, profile: Mask) -> Self {
        Self { profile, ..self.clone() }
    }

    /// Each of the one or two profiles, alone.
    pub fn sides(&self) -> impl Iterator<Item = Mask> {
        self.profile.bits()
    }
}
