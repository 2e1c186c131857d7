//! The results of an adapter's tests.

mod render;

use super::host::Context;
use crate::finding::{Finding, Severity, Status};
use crate::table::{Effect, Grade};
use serde::Serialize;
use std::path::PathBuf;

/// One case on one target.
#[derive(Debug, Clone, PartialEq, Eq, Serialize)]
#[non_exhaustive]
pub struct CaseResult {
    /// As `HOST@VERSION`.
    pub target: String,
    /// The case's name.
    pub case: String,
    /// What becomes of the action.
    pub effect: Effect,
    /// Whether that is known and as expected, or fails as is known.
    pub ok: bool,
    /// What was expected.
    pub expected: Option<Effect>,
    /// How much of the reply's text reaches the model.
    pub context: Context,
    /// The reason for the effect.
    pub why: String,
    /// The claim that decides it.
    pub claim: Option<String>,
    /// The evidence for that claim on this build.
    pub grade: Option<Grade>,
    /// Whether the real host was run for this very case.
    pub observed: bool,
    /// The reason that the spec gives for a failure.
    pub known_failure: Option<String>,
    /// The number of failing variants: legal forms of the payload that make the hook fail or decide otherwise. With any, it is not ok.
    pub upsets: usize,
    /// The file of the adapter.
    #[serde(skip)]
    pub(in crate::adapter) path: PathBuf,
}

/// What came of a spec.
#[derive(Debug, Clone, Default, Serialize)]
#[non_exhaustive]
#[allow(missing_docs)]
pub struct Results {
    pub results: Vec<CaseResult>,
    pub findings: Vec<Finding>,
}

impl Results {
    /// A missed expectation or an error fails. An expectation that the table cannot judge leaves the run unchecked.
    pub fn status(&self) -> Status {
        let missed = || self.results.iter().filter(|result| !result.ok);
        if missed().any(|result| result.effect != Effect::Unknown)
            || self.findings.iter().any(|finding| finding.severity == Severity::Error)
        {
            Status::Broken
        } else if missed().next().is_some() {
            Status::Unchecked
        } else {
            Status::Held
        }
    }
}
