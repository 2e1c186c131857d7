//! Says how a build between two known ones differs from each of them. Its check accepts what either does.

use super::Expectations;
use crate::capture::Capture;
use crate::code::Code;
use crate::finding::{Finding, Severity};
use crate::live::sweep::{Runs, Verdicts};
use crate::table::{Contract, Standing, Tables, Target, TargetError};
use crate::text::join;
use std::path::Path;

/// A note for each of the two builds whose rows the run departs from, with what a sweep would edit for it.
pub(super) fn notes(
    tables: &Tables,
    contract: &Contract<'_>,
    captures: &[Capture],
    expectations: &Expectations,
    shown: &Path,
) -> Result<Vec<Finding>, TargetError> {
    let (table, version, mut runs) = (contract.table(), &contract.version, Runs::default());
    let Standing::Between(older, newer) = table.profiles.standing(version) else { return Ok(Vec::new()) };
    runs.add(tables, contract, captures, expectations)?;
    let note = |known| {
        let other = tables.contract(&Target { version: Some(known), ..contract.target().clone() }).ok()?;
        let mut verdicts = Verdicts::default();
        runs.judge(table, other.profile, &mut verdicts);
        let differences = Some(verdicts.complaints(table)).filter(|all| !all.is_empty())?;
        let message = format!("{} {version} is not like {}", table.title(), other.version);
        let finding = Finding::new(Code::WrongSender, Severity::Note, shown, message).so(join(differences, "; "));
        Some(finding.help("`sweep` records such changes in the table"))
    };
    Ok([older, newer].into_iter().filter_map(note).collect())
}
