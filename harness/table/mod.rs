//! Capability tables: each host's contract as data.

mod behaviours;
mod build_range;
mod claim;
mod compile;
mod contract;
mod dialect;
mod evidence;
mod example;
mod format;
mod hook_claims;
mod indices;
mod load;
mod mask;
mod profile;
mod relations;
mod schema;
mod shape;
mod support;
mod sweeps;
mod target;
mod values;
mod version;
mod vocabulary;

#[doc(hidden)]
pub use build_range::BuildRange;
pub(crate) use claim::TOPICS;
pub use claim::{Claim, Statement};
pub use contract::Contract;
#[doc(hidden)]
pub use evidence::Evidence;
pub use format::Source;
pub use load::Tables;
pub use profile::Standing;
pub use target::{Conditions, Target, TargetError};
pub use version::Version;
pub use vocabulary::{Channel, Effect, Grade};
#[doc(hidden)]
pub use vocabulary::{ConfigFault, Loss};

pub(crate) use behaviours::{Behaviour, SizeLimit};
pub(crate) use claim::{Owner, Subject};
pub(crate) use dialect::TOLD_EVENT;
pub(crate) use example::sample_of;
pub(crate) use format::{
    CheckedSection, ConfigFile, ConfigKeys, ConfigSection, FieldRow, Identity, KeyPlace, ReplyRow, Selector,
    ServerList, ShapeRow,
};
pub(crate) use hook_claims::HookClaims;
pub(crate) use indices::ClaimIndex;
pub(crate) use load::{SCENARIOS, built_in_files, is_whole, read_folder};
pub(crate) use mask::Mask;
pub(crate) use profile::Build;
pub(crate) use relations::{Link, Relation, Rule};
pub(crate) use shape::{Field, Shape};
pub(crate) use sweeps::{Sweeps, SweptLine};
pub(crate) use values::{Glob, LineageFact, Operand, Pattern};
pub(crate) use vocabulary::{
    Ability, ActionKind, ConfigKind, Dialect, Folders, HandlerKind, Parser, Reasons, SizeLimited, Streams, Within,
};

use crate::json::Json;
use indexmap::IndexMap;

/// The `source` of a row that cites nothing, and so rests on fixtures alone.
pub(crate) const UNPUBLISHED: &str = "unpublished";

/// One host's contract over all its builds.
#[derive(Debug)]
pub struct Table {
    pub(crate) name: String,
    pub(crate) title: String,
    pub(crate) event_casing: Option<String>,
    pub(crate) is_opt_in: bool,
    pub(crate) verified: Vec<Version>,
    pub(crate) bisected: Vec<Version>,
    pub(crate) identity: format::Identity,
    pub(crate) detections: Vec<format::HostDetection>,
    /// The profiles whose payloads may lack the event's name.
    pub(crate) unnamed: Mask,
    pub(crate) profiles: profile::Profiles,
    pub(crate) claims: Vec<Claim>,
    pub(crate) events: Vec<Event>,
    /// The keys that every payload of the usual dialect has.
    pub(crate) common_keys: Vec<String>,
    pub(crate) tools: Vec<Tool>,
    pub(crate) channels: IndexMap<Channel, format::ChannelSection>,
    pub(crate) messages: Vec<Message>,
    pub(crate) lineage: format::LineageSection,
    pub(crate) config: Option<format::ConfigSection>,
    pub(crate) plain: format::PlainSection,
    pub(crate) checked: format::CheckedSection,
    pub(crate) runner: Option<format::Runner>,
    pub(crate) actions: format::Actions,
    pub(crate) hook_claims: hook_claims::HookClaims,
    pub(crate) behaviours: behaviours::Behaviours,
    pub(crate) links: Vec<Link>,
    pub(crate) rules: Vec<Rule>,
    pub(crate) depth_limits: Vec<(ClaimIndex, Mask, u32)>,
    pub(crate) lacks: Vec<(ClaimIndex, Mask, Ability)>,
    support: support::Support,
    /// Of the text that its rows were read from. Comparing two tables build by build takes far longer.
    pub(crate) hash_of_rows: u64,
}

#[derive(Debug)]
pub(crate) struct Event {
    pub name: String,
    pub recordable: bool,
    pub dialect: format::DialectSection,
    /// The name that it has in the usual dialect, if this is another.
    pub same_as: Option<String>,
    pub means: String,
    pub claim: ClaimIndex,
    pub mask: Mask,
    pub shape: Shape,
}

#[derive(Debug)]
pub(crate) struct Tool {
    pub name: Glob,
    pub same_as: Option<String>,
    pub means: String,
    pub claim: ClaimIndex,
    pub mask: Mask,
    pub shape: Shape,
}

#[derive(Debug)]
pub(crate) struct Message {
    pub name: String,
    pub channel: Channel,
    pub only_if: values::Pattern,
    pub shape: Shape,
}

impl Table {
    /// The host's name in targets and claim ids.
    pub fn name(&self) -> &str {
        &self.name
    }

    /// The product's name.
    pub fn title(&self) -> &str {
        &self.title
    }

    /// The builds that the table was checked against, oldest first.
    pub fn verified(&self) -> &[Version] {
        &self.verified
    }

    /// Every claim, whatever builds it is about.
    pub fn claims(&self) -> &[Claim] {
        &self.claims
    }

    /// The claims that are about `build` under any conditions.
    pub fn claims_of(&self, build: &Version) -> impl Iterator<Item = &Claim> {
        let candidates = self.profiles.candidates(Some(build), &Conditions::new());
        let profiles = candidates.iter().fold(Mask::NONE, |mask, build| mask | build.profile);
        self.claims.iter().filter(move |claim| claim.applies_to(profiles))
    }

    pub(crate) fn shape(&self, owner: Owner) -> &Shape {
        match owner {
            Owner::Event(index) => &self.events[index].shape,
            Owner::Tool(index) => &self.tools[index].shape,
            Owner::Message(index) => &self.messages[index].shape,
        }
    }

    /// What findings call a kind of record.
    pub(crate) fn owner_name(&self, owner: Owner) -> String {
        match owner {
            Owner::Event(index) => self.events[index].name.clone(),
            Owner::Tool(index) => format!("a call of {}", self.tools[index].name),
            Owner::Message(index) => format!("{} ({})", self.messages[index].name, self.messages[index].channel),
        }
    }

    pub(crate) fn field(&self, claim: ClaimIndex) -> Option<(Owner, &Field)> {
        let Subject::Field(owner) = self.claims[claim].subject else { return None };
        Some((owner, self.shape(owner).find(claim)?))
    }

    /// Whether `payload` shows a sign of this host.
    pub(crate) fn detects(&self, payload: Json<'_>) -> bool {
        self.detections.iter().any(|tell| tell.only_if.admits(&tell.unless, payload))
    }
}
