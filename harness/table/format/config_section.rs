//! The `[config]` section: where a host's hooks are configured.

use crate::table::values::OneOrMany;
use indexmap::IndexMap;
use schemars::JsonSchema;
use serde::Deserialize;
use serde_json::Value;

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
