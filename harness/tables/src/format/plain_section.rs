//! The `[plain]` and `[checked]` sections: what may stand beside a project's hooks without a prediction becoming unknown.

use crate::Version;
use crate::built_in::{from_json, to_json};
use borsh::{BorshDeserialize, BorshSerialize};
use indexmap::IndexMap;
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};
use serde_json::Value;

/// The kinds of place that a key can stand in.
#[derive(
    Debug, Clone, Copy, PartialEq, Eq, Hash, Serialize, Deserialize, JsonSchema, BorshSerialize, BorshDeserialize,
)]
#[serde(rename_all = "snake_case")]
pub enum KeyPlace {
    /// A file of settings.
    Setting,
    /// The entry of a hook.
    Handler,
    /// A plugin's manifest.
    Manifest,
    /// The front matter of a skill or a command.
    Skill,
    /// The front matter of an agent.
    Agent,
}

/// What is taken to have no bearing on hooks and rules, once a sweep has checked that on a build.
#[derive(Debug, Clone, Default, Deserialize, JsonSchema, BorshSerialize, BorshDeserialize)]
#[serde(default, deny_unknown_fields)]
pub struct PlainSection {
    /// By place and key, examples of the values. A key has dots between its parts, and `*` stands for any text in one.
    ///
    /// In a string, `*` stands for any text, `%` for a word and `#` for one with no dot. `true` stands for both booleans, and a number for
    /// each from 1 up to it. A list stands for any number of its items. A key of a table that ends in `?` may be left out.
    #[borsh(serialize_with = "to_json", deserialize_with = "from_json")]
    pub key: IndexMap<KeyPlace, IndexMap<String, Vec<Value>>>,
    /// The settings that a `*` in a key does not stand for.
    pub except: Vec<String>,
    /// The files of a project that the host may take hooks from, and that a prediction does not read.
    pub unread_files: Vec<String>,
    /// The same in the user's home.
    pub unread_home_files: Vec<String>,
    /// The same in a plugin.
    pub unread_plugin_files: Vec<String>,
    /// The keys of a plugin's hooks file that bring hooks of another kind.
    pub unread_plugin_keys: Vec<String>,
    /// The keys that the file of a marketplace needs.
    pub marketplace_needs: Vec<String>,
    /// By key, the values that a plugin's entry in a marketplace may have. `{name}` is the name in its manifest.
    pub marketplace_values: IndexMap<String, Vec<String>>,
    /// The programs of which the host refuses some uses by itself.
    pub may_refuse_programs: Vec<String>,
    /// Whether it may refuse to edit a file that is a link.
    pub may_refuse_links: bool,
    /// The extensions, in lower case, of the files that it may refuse to read before any hook runs.
    pub may_refuse_reads: Vec<String>,
    /// The same for changes to a file that exists.
    pub may_refuse_changes: Vec<String>,
    /// Whether it may remove a `cd` to the current folder from the start of a command.
    pub may_drop_cd: bool,
    /// The tools that it offers only in some sessions.
    pub may_lack_tools: Vec<String>,
    /// Whether an agent changes a file that exists by another call than the one that creates a file.
    pub changes_files_by_another_call: bool,
    /// The texts that start a command in a skill. The skill is lost if that fails.
    pub skill_commands: Vec<String>,
    /// The setting that switches each installed plugin on or off.
    pub plugin_switches: Option<String>,
    /// The key of a manifest, or of an entry in a marketplace, that makes a plugin start switched off if it is false.
    pub plugin_starts_on: Option<String>,
}

/// What sweeps have found of the examples under `[plain]`.
#[derive(Debug, Clone, Default, Serialize, Deserialize, JsonSchema, BorshSerialize, BorshDeserialize)]
#[serde(default, deny_unknown_fields)]
pub struct CheckedSection {
    /// The builds on which they were tried.
    pub builds: Vec<Version>,
    /// By example, the stretches of those builds on which a guard worked beside it, each as its first and its last.
    pub on: IndexMap<String, Vec<[Version; 2]>>,
}

impl KeyPlace {
    /// What `[checked]` calls an example.
    pub fn name_of(self, key: &str, example: &Value) -> String {
        format!("{}.{key} = {example}", serde_json::json!(self).as_str().unwrap_or_default())
    }
}

impl CheckedSection {
    pub fn holds(&self, example: &str, build: &Version) -> bool {
        self.on.get(example).into_iter().flatten().any(|[first, last]| first <= build && build <= last)
    }

    /// Adds what was found on `build`: each example, and whether the guard worked beside it.
    pub fn add(&mut self, build: &Version, found: &IndexMap<String, bool>) {
        let mut builds = self.builds.clone();
        builds.extend((!builds.contains(build)).then(|| build.clone()));
        builds.sort();
        let stretches = |(example, is_plain): (&String, &bool)| {
            let holds = |own: &Version| if own == build { *is_plain } else { self.holds(example, own) };
            let all = builds.chunk_by(|one, other| holds(one) == holds(other)).filter(|alike| holds(&alike[0]));
            (example.clone(), all.map(|alike| [alike[0].clone(), alike[alike.len() - 1].clone()]).collect())
        };
        (self.on, self.builds) = (found.iter().map(stretches).collect(), builds.clone());
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_build_between_two_that_differ_is_not_checked() {
        let (mut checked, build) = (CheckedSection::default(), |text: &str| text.parse::<Version>().unwrap());
        for (version, is_plain) in [("1.0.10", true), ("1.0.50", true), ("1.0.30", false), ("1.0.20", true)] {
            checked.add(&build(version), &[("a".to_owned(), is_plain)].into());
        }
        let held =
            ["1.0.9", "1.0.15", "1.0.25", "1.0.30", "1.0.45", "1.0.50"].map(|own| checked.holds("a", &build(own)));
        assert_eq!(held, [false, true, false, false, false, true]);
    }
}
