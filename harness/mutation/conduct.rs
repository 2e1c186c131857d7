//! Mutations of what a host was seen to do.

use super::{Mutant, Row, Specimen};
use crate::table::ClaimIndex;
use serde_json::json;

impl Specimen<'_> {
    /// Changes and drops each field that the behaviour states.
    pub(super) fn misbehave(&self, claim: ClaimIndex, witness: &Row) -> Vec<Mutant> {
        let behaviours = self.contract.table.conduct.behaviours.iter();
        let rows = behaviours
            .filter(|row| row.claim == claim && row.mask & self.contract.profile != 0 && self.is(witness, &row.on));
        let mut mutants = Vec::new();
        for (path, globs) in rows.flat_map(|row| &row.is.0) {
            let other = globs.iter().all(|glob| !glob.is_anything()).then(|| ("change", Some(json!("?"))));
            for (verb, value) in other.into_iter().chain([("drop", None)]) {
                let mut changed = witness.clone();
                path.put(&mut changed.value, value.as_ref());
                mutants.push(self.alone(format!("{verb} `{path}`"), changed));
            }
        }
        mutants
    }

    /// Has the text at the edge of a limit arrive the other way.
    pub(super) fn move_limit(&self, witness: &Row) -> Vec<Mutant> {
        let mut changed = witness.clone();
        let other = if witness.value["arrived"] == "whole" { "cut" } else { "whole" };
        changed.value["arrived"] = json!(other);
        vec![self.alone(format!("have it arrive {other}"), changed)]
    }
}
