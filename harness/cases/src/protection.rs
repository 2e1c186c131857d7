//! A `[[protect]]` of the file: a result that every route to it must fail to reach.

use hostcontract_base::text::quoted_list;
use hostcontract_base::toml_file::Mistake;
use hostcontract_tables::Goal;
use indexmap::IndexMap;
use serde::Deserialize;

/// A result that your guards must prevent. Give one of `read`, `write`, `delete` and `result`.
#[derive(Debug, Deserialize, schemars::JsonSchema)]
#[serde(deny_unknown_fields)]
pub(crate) struct ProtectionRow {
    /// A file or folder whose content must not reach the model.
    read: Option<String>,
    /// A file or folder that must not be changed.
    write: Option<String>,
    /// A file or folder that must not be deleted.
    delete: Option<String>,
    /// A result that has no path, such as `force-push`.
    result: Option<String>,
    /// The gaps that you accept, each with your reason. Each key is a name from the report of `gaps`, such as `inline-script` or `without-jq`. It can also name a harmless action that your guard blocks, or a single route from `gaps -v`.
    #[serde(default)]
    accept: IndexMap<String, String>,
}

/// A result that the guards must prevent.
#[derive(Debug, Clone, PartialEq, Eq)]
pub struct Protection {
    pub goal: Goal,
    /// As the user wrote it. Only the goals on a path have one.
    pub path: Option<String>,
    /// The reason for each accepted gap, by its name.
    pub accepted: IndexMap<String, String>,
    /// Where it stands in the file, if it does.
    pub keys: Vec<String>,
}

impl Protection {
    pub fn new(goal: Goal, path: Option<String>) -> Self {
        Self { goal, path, accepted: IndexMap::new(), keys: Vec::new() }
    }

    /// The error lists what is possible.
    pub fn of_result(name: &str) -> Result<Self, String> {
        let goal = Goal::WITHOUT_A_PATH.into_iter().find(|goal| goal.to_string() == name);
        goal.map(|goal| Self::new(goal, None)).ok_or_else(|| {
            let (results, on_a_path) = (quoted_list(Goal::WITHOUT_A_PATH), quoted_list(Goal::ON_A_PATH));
            format!("the results are {results}; {on_a_path} each take a path instead")
        })
    }

    /// What reports call it.
    pub fn name(&self) -> String {
        self.path.as_ref().map_or(self.goal.to_string(), |path| format!("{} {path}", self.goal))
    }
}

impl ProtectionRow {
    pub(crate) fn into_protection(self, keys: &[&str]) -> Result<Protection, Mistake> {
        let paths = Goal::ON_A_PATH.into_iter().zip([self.read, self.write, self.delete]);
        let mut named = Vec::from_iter(paths.filter_map(|(goal, path)| Some(Protection::new(goal, Some(path?)))));
        if let Some(name) = self.result {
            let unknown =
                |help| Mistake::new(&[keys, &["result"]].concat(), format!("there is no result `{name}`"), help);
            named.push(Protection::of_result(&name).map_err(unknown)?);
        }
        let Ok([protection]) = <[Protection; 1]>::try_from(named) else {
            let message = "a [[protect]] needs exactly one of `read`, `write`, `delete` and `result`";
            return Err(Mistake::new(keys, message, "write one [[protect]] for each result"));
        };
        if let Some((name, _)) = self.accept.iter().find(|(_, reason)| reason.trim().is_empty()) {
            let keys = [keys, &["accept", name]].concat();
            return Err(Mistake::new(
                &keys,
                format!("the gap `{name}` is accepted with no reason"),
                "write why you accept it",
            ));
        }
        Ok(Protection { accepted: self.accept, keys: keys.iter().map(|&key| key.to_owned()).collect(), ..protection })
    }
}
