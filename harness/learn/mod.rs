//! Proposes the edits that make a table describe a build, from captures of that build.

mod documents;
mod ranges;
mod survey;
mod table_editor;

use crate::capture::{Capture, Provenance};
use crate::check::{self, Report, check};
use crate::file_error::FileError;
use crate::finding::{Severity, Status};
use crate::table::{Contract, Target, TargetError, Version};
use documents::Documents;
use ranges::Span;
use std::path::{Path, PathBuf};
use table_editor::TableEditor;

/// An edit can bring the next to light, as a new event does its fields.
const ROUNDS: usize = 8;

#[derive(Debug, thiserror::Error)]
pub(crate) enum LearnError {
    #[error(transparent)]
    File(#[from] FileError),
    #[error(transparent)]
    Target(#[from] TargetError),
}

/// One change to a table.
#[derive(Debug, Clone, PartialEq, Eq, serde::Serialize)]
pub(crate) struct Edit {
    pub claim: String,
    pub message: String,
    /// Whether an adapter can count on less than before.
    pub weakens: bool,
    /// Whether it is among the edits that are made. One that weakens is only if that was asked for.
    pub included: bool,
}

impl Edit {
    fn new(claim: &str, message: String) -> Self {
        Self { claim: claim.to_owned(), message, weakens: false, included: true }
    }
}

#[derive(Debug)]
pub(crate) struct Proposal {
    pub edits: Vec<Edit>,
    /// The files that the edits change, each with its new text.
    pub files: Vec<(PathBuf, String)>,
    /// The check of the captures against the edited table. What it finds takes a person.
    pub rest: Report,
}

fn build_of(contract: &Contract<'_>) -> Target {
    Target { version: Some(contract.version.clone()), ..Target::of_host(&contract.table.name) }
}

/// The build that all captures are of.
fn recorded_build(captures: &[Capture], asked: &Target) -> Result<Version, LearnError> {
    let mut version = asked.version.clone();
    for (capture, manifest) in captures.iter().filter_map(|capture| Some((capture, capture.manifest.as_ref()?))) {
        let refuse = |what: String, help| Err(FileError::new(capture.hooks.path(), what, help).into());
        if manifest.provenance == Provenance::Synthetic {
            return refuse("it is synthetic, and shows nothing about a host".to_owned(), "leave it out");
        }
        if manifest.host != asked.host || *version.get_or_insert(manifest.version.clone()) != manifest.version {
            return refuse(format!("it is of {}@{}", manifest.host, manifest.version), "learn one build at a time");
        }
    }
    let unknown = || TargetError {
        message: "the captures have no manifest that names their build".to_owned(),
        help: "give it, as in --host HOST@VERSION".to_owned(),
    };
    Ok(version.ok_or_else(unknown)?)
}

fn set_verified(documents: &mut Documents, change: impl FnOnce(&mut toml_edit::Array)) {
    let list = documents
        .section(&["host"])
        .map(|host| host.entry("verified").or_insert(toml_edit::value(toml_edit::Array::new())));
    list.and_then(toml_edit::Item::as_array_mut).map(change);
}

/// The edits to the table in `folder` that `captures` call for. With `may_weaken`, also those that take something away.
pub(crate) fn learn(
    folder: &Path,
    captures: &[Capture],
    asked: &Target,
    may_weaken: bool,
) -> Result<Proposal, LearnError> {
    let target = Target { version: Some(recorded_build(captures, asked)?), ..asked.clone() };
    let captures = captures.iter().map(Capture::repeatable).collect::<Result<Vec<_>, _>>()?;
    let mut documents = Documents::read(folder, &target.host)?;
    let tables = documents.tables()?;
    let (table, from) = (tables.get(&target)?, tables.contract(&target)?.version);
    let later = table
        .profiles
        .milestones()
        .into_iter()
        .filter(|(build, is_exact)| !is_exact && **build > from && build.is_numbered_like(&from));
    let span = Span { next: later.map(|(build, _)| build.clone()).next(), from };

    // The build is held against the rows as a known one, so that a difference from either neighbour shows.
    let (is_new, unverified) = (!table.verified.contains(&span.from), documents.clone());
    if is_new {
        set_verified(&mut documents, |list| {
            let is_older = |item: &&toml_edit::Value| {
                item.as_str().and_then(|text| text.parse::<Version>().ok()).is_some_and(|other| other < span.from)
            };
            list.insert(list.iter().filter(is_older).count(), span.from.to_string());
        });
    }
    let mut edits = Vec::new();
    for _ in 0..ROUNDS {
        let tables = documents.tables()?;
        let (contract, before) = (tables.contract(&target)?, edits.len());
        let survey = survey::survey(&tables, &contract, &captures);
        let editor = TableEditor { tables: &tables, table: contract.table, survey: &survey, span: &span };
        for (claim, kind) in &survey.faults {
            let mut edited = documents.clone();
            let mut made = editor.teach(&mut edited, *claim, kind).unwrap_or_default();
            made.iter_mut().for_each(|edit| edit.included = may_weaken || !edit.weakens);
            if !made.is_empty() && !made.iter().any(|edit| edits.contains(edit)) {
                documents = if made.iter().all(|edit| edit.included) { edited } else { documents };
                edits.extend(made);
            }
        }
        if edits.len() == before {
            break;
        }
    }

    let mut rest = check(&documents.tables()?, &captures, &check::Options::for_target(target.clone()))?;
    if rest.captures.iter().any(|capture| capture.host == target.host) {
        rest.findings.retain(|finding| !finding.message.starts_with(check::FOREIGN));
    }
    if is_new && rest.findings.iter().any(|finding| finding.severity == Severity::Error) {
        set_verified(&mut documents, |list| list.retain(|item| item.as_str() != Some(&span.from.to_string())));
    } else if is_new {
        edits.insert(
            0,
            Edit::new(
                &format!("{}.host.verified", target.host),
                format!(
                    "add {}; the captures exercise {} of its {} claims",
                    span.from,
                    rest.claims().held,
                    rest.verdicts.len()
                ),
            ),
        );
    }
    // What was not read whole may lack what the rest of it shows.
    if rest.status(false) == Status::Unchecked || !edits.iter().any(|edit| edit.included) {
        edits.retain(|edit| !edit.included);
        documents = unverified;
    }
    Ok(Proposal { edits, files: documents.edited(), rest })
}
