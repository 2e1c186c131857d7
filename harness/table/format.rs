//! A table file as it is written. The doc comments here become the JSON Schema's descriptions.

use super::adapter_rows::{Actions, Faults, ReplySection};
use super::conduct::{BehaviourRow, LaunchRow};
use super::values::{Glob, OneOrMany, Operand, Pattern, Types};
use super::vocabulary::{Ability, Channel, Grade, Presence, SizeLimited, Within};
use super::{Conditions, Version};
use crate::json::FieldPath;
use indexmap::IndexMap;
use schemars::JsonSchema;
use serde::Deserialize;
use serde_json::Value;

/// The builds and conditions that a row is about.
#[derive(Debug, Clone, Default, PartialEq, Eq, Hash)]
pub(crate) struct Scope {
    pub since: Option<Version>,
    pub before: Option<Version>,
    pub when: Conditions,
}

/// What every row that states a claim has.
pub(crate) trait Row {
    fn scope(&self) -> Scope;
    fn source(&self) -> Option<&str>;
    fn note(&self) -> Option<&str>;
}

/// Declares a row with the keys that all claims share. serde's `flatten` would spoil the errors.
macro_rules! row {
    ($(#[$meta:meta])* struct $name:ident { $($fields:tt)* }) => {
        $(#[$meta])*
        #[derive(Debug, Clone, Deserialize, JsonSchema)]
        #[serde(deny_unknown_fields)]
        pub(crate) struct $name {
            $($fields)*
            /// The first build known to be like this.
            pub since: Option<Version>,
            /// The first build known to be like this no more.
            pub before: Option<Version>,
            /// The conditions under which this holds.
            #[serde(default)]
            pub when: Conditions,
            /// A key of `[source]`, or `unpublished` where only fixtures show it. Inherited.
            pub source: Option<String>,
            /// What an adapter's author should know.
            pub note: Option<String>,
        }

        impl Row for $name {
            fn scope(&self) -> Scope {
                Scope { since: self.since.clone(), before: self.before.clone(), when: self.when.clone() }
            }

            fn source(&self) -> Option<&str> {
                self.source.as_deref()
            }

            fn note(&self) -> Option<&str> {
                self.note.as_deref()
            }
        }
    };
}

pub(super) use row;

/// A field's rows by its path. The first row that applies to a record is the one that counts.
pub(crate) type Fields = IndexMap<FieldPath, OneOrMany<FieldRow>>;

/// One file of a host's table. The files of a folder are merged.
#[derive(Debug, Default, Deserialize, JsonSchema)]
#[serde(default, deny_unknown_fields)]
#[schemars(title = "hostcontract table", extend("required" = ["format"]))]
pub(crate) struct TableFile {
    /// The version of this file format.
    #[schemars(range(min = 1, max = 1))]
    pub format: u32,
    pub host: HostSection,
    pub identity: Option<Identity>,
    /// Signs that a payload comes from this host and no other.
    pub tell: IndexMap<String, Tell>,
    /// What the contract depends on besides the version.
    pub condition: IndexMap<String, Condition>,
    /// What claims cite.
    pub source: IndexMap<String, Source>,
    /// Fields that several events `include`.
    pub group: IndexMap<String, Group>,
    /// Hook events, by their exact name.
    pub event: IndexMap<String, EventRow>,
    /// Tools, as hooks see them.
    pub tool: IndexMap<String, ToolRow>,
    /// How to read the channels other than hooks.
    pub channel: IndexMap<Channel, ChannelSection>,
    /// Records of the channels other than hooks.
    pub message: IndexMap<String, MessageRow>,
    pub lineage: LineageSection,
    /// Records that say who spawned whom.
    pub link: IndexMap<String, LinkRow>,
    /// Claims on order, pairing and agreement between records.
    pub rule: IndexMap<String, OneOrMany<RuleRow>>,
    /// What the host does in a given situation.
    pub behaviour: IndexMap<String, OneOrMany<BehaviourRow>>,
    /// The flags and subcommands that orchestrators launch it with, each after its subcommands, as in `exec --json`.
    pub launch: IndexMap<String, OneOrMany<LaunchRow>>,
    pub limit: Limits,
    pub config: Option<ConfigSection>,
    /// What each kind of mistake in a hooks config costs.
    pub fault: Faults,
    pub reply: ReplySection,
    /// The events that each kind of action fires, in order.
    pub action: Actions,
    /// What a scenario cannot ask of this host.
    pub lacks: IndexMap<Ability, OneOrMany<PlainRow>>,
}

/// The host itself.
#[derive(Debug, Default, Deserialize, JsonSchema)]
#[serde(default, deny_unknown_fields)]
pub(crate) struct HostSection {
    /// The product's name.
    pub title: Option<String>,
    /// The builds that the table was held against.
    pub verified: Vec<Version>,
    /// Builds at which a range is known to begin or end exactly. The table knows nothing else about them.
    pub bisected: Vec<Version>,
    /// How event names are cased, such as `PascalCase`.
    pub event_casing: Option<String>,
    /// The builds whose payloads may lack the event's name.
    pub unnamed_before: Option<Version>,
}

/// The top-level fields that say what a payload is and whose.
#[derive(Debug, Clone, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub(crate) struct Identity {
    pub event: String,
    pub session: String,
    /// Present only in a subagent's payloads. Leave it out if children have sessions of their own.
    pub agent: Option<String>,
    /// The host's version.
    pub version: Option<String>,
    /// The tool's name.
    pub tool: Option<String>,
}

/// A sign of this host.
#[derive(Debug, Clone, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub(crate) struct Tell {
    #[serde(rename = "if")]
    pub only_if: Pattern,
    #[serde(default)]
    pub unless: Pattern,
}

/// Something that the contract depends on.
#[derive(Debug, Clone, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub(crate) struct Condition {
    /// The values, with the builds that have each. The first that a build has is its default.
    pub values: IndexMap<String, ConditionValue>,
}

/// The builds that have one value of a condition.
#[derive(Debug, Clone, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub(crate) struct ConditionValue {
    pub since: Option<Version>,
    pub before: Option<Version>,
    /// What the value means.
    pub note: Option<String>,
}

/// Something that claims cite.
#[derive(Debug, Clone, PartialEq, Eq, Deserialize, serde::Serialize, JsonSchema)]
#[serde(deny_unknown_fields)]
#[non_exhaustive]
pub struct Source {
    /// What kind of evidence it is.
    pub grade: Grade,
    /// Where to find it.
    pub cite: String,
}

/// Fields that several events share.
#[derive(Debug, Clone, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub(crate) struct Group {
    pub fields: Fields,
}

row! {
    /// One field of a record.
    struct FieldRow {
        #[serde(rename = "type")]
        pub types: Types,
        #[serde(default)]
        pub presence: Presence,
        /// The strings that it is known to hold. Another one is drift, not an error.
        #[serde(default)]
        pub values: Vec<String>,
        /// The one value that it may have. A string may use `*`.
        pub equals: Option<Value>,
        /// For an object, that keys beyond the listed ones are no drift.
        #[serde(default)]
        pub open: bool,
        pub within: Option<Within>,
        #[serde(default, rename = "if")]
        pub only_if: Pattern,
        #[serde(default)]
        pub unless: Pattern,
        /// Its value in a sample payload.
        pub example: Option<Value>,
    }
}

row! {
    /// One hook event.
    struct EventRow {
        /// Its host-neutral meaning, such as `tool.before`.
        pub means: Option<String>,
        /// `false` if adding a silent hook on it can change what the host does.
        pub recordable: Option<bool>,
        /// Groups of fields. The event's own fields, and later groups, override.
        #[serde(default)]
        pub include: Vec<String>,
        #[serde(default)]
        pub fields: Fields,
    }
}

row! {
    /// One tool.
    struct ToolRow {
        /// Its name in payloads, where that is not the row's key.
        pub name: Option<Glob>,
        /// Its host-neutral meaning, such as `shell`.
        pub means: Option<String>,
        /// Fields of any payload about this tool, by their path in the payload.
        #[serde(default)]
        pub fields: Fields,
    }
}

/// One channel other than hooks.
#[derive(Debug, Clone, Default, Deserialize, JsonSchema)]
#[serde(default, deny_unknown_fields)]
pub(crate) struct ChannelSection {
    /// Where a record states the session id that hooks use.
    pub session: Option<FieldPath>,
    /// For transcripts, the names of their files. Each is read as `{ "name": what * matched, "head": its first record }`.
    pub files: Vec<Glob>,
    /// For an app server, a sign that a file is a log of its protocol.
    pub tell: Pattern,
    /// The conditions that such a log shows to hold.
    pub implies: Conditions,
    /// Where a record of such a log states the host's version.
    pub version: Option<FieldPath>,
    pub entries: Option<Entries>,
}

/// Where a client's request holds context entries.
#[derive(Debug, Clone, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub(crate) struct Entries {
    /// The object of entries by their key.
    pub at: FieldPath,
    /// The member of an entry that has its text.
    pub text: String,
}

row! {
    /// One kind of record in a channel other than hooks. Fields beyond the listed ones are no drift.
    struct MessageRow {
        pub channel: Channel,
        #[serde(default, rename = "if")]
        pub only_if: Pattern,
        pub fields: Fields,
    }
}

/// Picks records.
#[derive(Debug, Clone, Default, PartialEq, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields, expecting = "a table, as in { event = \"NAME\" }")]
pub(crate) struct Selector {
    #[serde(default)]
    pub channel: Channel,
    /// For hooks, the events. Without it, all.
    #[serde(default)]
    pub event: OneOrMany<String>,
    pub within: Option<Within>,
    #[serde(default, rename = "if")]
    pub only_if: Pattern,
    #[serde(default)]
    pub unless: Pattern,
    /// In a rule, only the records of agents at least this deep.
    pub min_depth: Option<u32>,
    /// In a rule, what ties a record to its partner. The partner's defaults to that of `each`; with none, the session does.
    pub key: Option<Operand>,
    /// In an `agrees` rule, what must be equal.
    pub value: Option<Operand>,
}

/// Records that say what kind of agent sent them.
#[derive(Debug, Clone, Default, Deserialize, JsonSchema)]
#[serde(default, deny_unknown_fields)]
pub(crate) struct LineageSection {
    /// Records that show their session to be a root.
    pub root: Vec<Selector>,
    /// The first build on which every session is a root, or `0` for all.
    pub sessions_are_roots_since: Option<Version>,
    /// Records of agents that the host runs for itself, which nobody spawned.
    pub helper: Vec<Selector>,
    /// A field that a child shares with the agent that spawned it.
    pub shared: Option<FieldPath>,
}

row! {
    /// What one kind of record states about a spawn.
    struct LinkRow {
/// The records that state it. Each must have every field that the row names.
        pub on: Selector,
        /// The id of the agent that is spawned.
        pub child: Option<Operand>,
        /// The id of the agent that spawns it.
        pub parent: Option<Operand>,
        /// The id of the spawning call.
        pub call: Option<Operand>,
        /// The child's depth.
        pub depth: Option<Operand>,
        /// Another name of the agent that sent the record, such as its transcript's path.
        pub alias: Option<Operand>,
        /// Such a name of the child's parent.
        pub parent_alias: Option<Operand>,
        /// The id of a spawning call that can start no child from here on.
        pub closes: Option<Operand>,
    }
}

row! {
    /// A relation between records of one session: `each`, and one of `follows`, `precedes`, `has`, `never` and `agrees`.
    struct RuleRow {
        pub each: Selector,
        /// A partner comes earlier.
        pub follows: Option<Selector>,
        /// A partner comes later.
        pub precedes: Option<Selector>,
        /// A partner exists.
        pub has: Option<Selector>,
        /// No partner exists.
        pub never: Option<Selector>,
        /// Partners have the same `value`.
        pub agrees: Option<Selector>,
        /// What follows for an adapter when the rule is broken.
        pub effect: String,
        /// A warning for the known exception to `precedes`, or for the trap that `never` describes.
        pub hazard: Option<String>,
        /// For a `precedes` hazard, the record by which the partner is overdue.
        pub by: Option<Selector>,
    }
}

/// Where hooks are configured, and in what shape.
#[derive(Debug, Clone, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub(crate) struct ConfigSection {
    pub home: ConfigHome,
    /// The user's hooks file, inside that folder.
    pub user: String,
    /// A repository's hooks files, the usual one first.
    pub project: OneOrMany<String>,
    /// Whether handlers stand in groups, as in `{ "matcher": "", "hooks": [handler] }`.
    #[serde(default)]
    pub grouped: bool,
    /// Top-level keys that the file must have, with their values.
    #[serde(default)]
    pub required: IndexMap<String, Value>,
    /// Whether a matcher of plain words and `|` must match a whole name, and is no regular expression.
    #[serde(default)]
    pub exact_words: bool,
    /// A top-level key that switches all hooks off when it is true.
    pub off_switch: Option<String>,
    /// The keys of a plain handler.
    #[serde(default)]
    pub handler_keys: Vec<String>,
    /// The host whose project config this host loads too.
    pub borrows: Option<String>,
    /// The meanings of the events that it takes from there.
    #[serde(default)]
    pub borrowed_events: Vec<String>,
    /// What a user must do before a new hook runs.
    pub activation: Option<String>,
}

/// The folder of the user's settings.
#[derive(Debug, Clone, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub(crate) struct ConfigHome {
    /// Relative to the user's home.
    pub path: String,
    /// The environment variable that moves it.
    pub variable: Option<String>,
}

/// The host's limits.
#[derive(Debug, Default, Deserialize, JsonSchema)]
#[serde(default, deny_unknown_fields)]
pub(crate) struct Limits {
    /// The depth of the deepest subagent. A root has depth 0.
    pub depth: OneOrMany<LimitRow>,
    /// The longest text that a hook can add whole.
    pub context: OneOrMany<LimitRow>,
    /// The longest context entry of an app server's client that arrives whole, in bytes.
    pub entry: OneOrMany<LimitRow>,
    /// The largest input schema of an MCP tool that keeps its descriptions, in bytes of compact JSON.
    pub schema: OneOrMany<LimitRow>,
}

impl Limits {
    pub fn sizes(&self) -> [(SizeLimited, &[LimitRow]); 3] {
        [(SizeLimited::Context, &self.context), (SizeLimited::Entry, &self.entry), (SizeLimited::Schema, &self.schema)]
    }
}

row! {
    /// One limit.
    struct LimitRow {
        pub max: u32,
    }
}

row! {
    /// A claim that its key says all about.
    struct PlainRow {}
}
