//! Holds hooks configs against the targets that read them.

use crate::adapter::config::{Document, Loader};
use crate::check::{Report, Verdict};
use crate::finding::Severity;
use crate::table::{ConfigSection, Contract, Table, Tables, Target};
use crate::toml_file::FileError;
use serde_json::Value;
use std::path::{Path, PathBuf};

/// The hosts that a config is for: by its folder, or else by its name and shape.
fn hosts_of<'t>(tables: &'t Tables, path: &Path) -> Result<Vec<&'t Table>, FileError> {
    let full = std::path::absolute(path).unwrap_or_else(|_| path.to_owned());
    let described = || tables.iter().filter_map(|table| Some((table, table.config.as_ref()?)));
    if let Some((table, _)) =
        described().find(|(_, config)| full.parent().is_some_and(|folder| folder.ends_with(&config.home.path)))
    {
        return Ok(vec![table]);
    }
    let has_this_manifest = |table: &&Table| {
        let mut manifests = table.hook_claims.facts.plugin_manifest.iter().filter_map(|row| row.value.first());
        manifests.any(|manifest| full.ends_with(manifest))
    };
    if let Some(table) = tables.iter().find(has_this_manifest) {
        return Ok(vec![table]);
    }
    let root = Document::read(path)?.root;
    let has_the_shape = |config: &ConfigSection| {
        let events = root[&config.keys.events].as_object().into_iter().flat_map(|events| events.values());
        let entries: Vec<&Value> = events.filter_map(Value::as_array).flatten().collect();
        !entries.is_empty() && config.grouped == entries.iter().any(|entry| entry.get(&config.keys.handlers).is_some())
    };
    let by_name: Vec<_> = described()
        .filter(|(_, config)| config.project.iter().any(|known| Path::new(known).file_name() == path.file_name()))
        .collect();
    let hosts: Vec<&Table> = match by_name[..] {
        [(only, _)] => vec![only],
        _ => described().filter(|(_, config)| has_the_shape(config)).map(|(table, _)| table).collect(),
    };
    if hosts.is_empty() {
        Err(FileError::new(path, "cannot tell which host this config is for", "name the host with --host"))
    } else {
        Ok(hosts)
    }
}

/// Reports what makes `contracts` drop or misread the hooks in `paths`. With none, each file's host is detected from the file.
pub fn lint(tables: &Tables, paths: &[PathBuf], contracts: &[Contract<'_>]) -> Result<Report, FileError> {
    let mut report = Report::default();
    for path in paths {
        let newest = |table: &Table| tables.contract(&Target::of_host(table.name())).ok();
        let told: Vec<Contract<'_>> = if contracts.is_empty() {
            hosts_of(tables, path)?.into_iter().filter_map(newest).collect()
        } else {
            Vec::new()
        };
        for contract in contracts.iter().chain(&told) {
            let findings = Loader::load_file(tables, contract, path)?.findings;
            let claims = contract
                .table
                .hook_claims
                .faults
                .iter()
                .filter(|(_, mask, _)| mask & contract.profile != 0)
                .map(|(claim, ..)| &contract.table.claims[*claim].id);
            let is_broken = |claim: &String| {
                findings
                    .iter()
                    .any(|finding| finding.severity == Severity::Error && finding.claim.as_ref() == Some(claim))
            };
            claims.for_each(|claim| {
                report.add_verdict(claim.clone(), if is_broken(claim) { Verdict::Broken } else { Verdict::Held })
            });
            report.captures.push(crate::check::Checked::unjudged(
                path.clone(),
                contract.table.name.clone(),
                Some(contract.version.clone()),
                0,
            ));
            for finding in findings {
                if !report.findings.contains(&finding) {
                    report.findings.push(finding);
                }
            }
        }
    }
    report.findings.sort_by_key(|finding| finding.severity);
    Ok(report)
}
