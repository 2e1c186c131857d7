//! All that the program prints. Whatever may hold a user's text has its secrets hidden here.

use super::Error;
use super::args::ReportFormat;
use crate::check::Report;
use crate::code::Code;
use crate::report::{self, Outcome};
use crate::secrets::Secrets;
use crate::{Finding, Severity, Status};
use std::io::{ErrorKind, Write};
use std::path::Path;
use std::sync::atomic::{AtomicBool, Ordering};
use std::sync::{LazyLock, Mutex, MutexGuard, PoisonError};

static HAS_PRINTED: AtomicBool = AtomicBool::new(false);

/// Those that the command has learnt of so far.
pub(super) fn secrets() -> MutexGuard<'static, Secrets> {
    static SECRETS: LazyLock<Mutex<Secrets>> = LazyLock::new(Mutex::default);
    SECRETS.lock().unwrap_or_else(PoisonError::into_inner)
}

pub(super) fn has_printed() -> bool {
    HAS_PRINTED.load(Ordering::Relaxed)
}

/// Writes a result. Colour codes are dropped unless a terminal wants them, and a closed pipe is no error.
pub(super) fn print(text: &str) -> Result<(), Error> {
    HAS_PRINTED.store(true, Ordering::Relaxed);
    let mut out = anstream::stdout().lock();
    match out.write_all(text.as_bytes()).and_then(|()| out.flush()) {
        Err(cause) if cause.kind() != ErrorKind::BrokenPipe => Err(Error::Output(cause)),
        _ => Ok(()),
    }
}

pub(super) fn print_json(document: &serde_json::Value) -> Result<(), Error> {
    print(&(report::json_text(&format!("{document:#}")) + "\n"))
}

/// Writes progress or remarks. There is nobody to tell if that fails.
pub(super) fn tell(text: &str) {
    let _ = anstream::stderr().write_all(secrets().hide(text).as_bytes());
}

pub(super) fn as_finding(error: &dyn std::error::Error, path: &Path) -> Finding {
    Finding::new(Code::NotTested, Severity::Error, path, error.to_string())
}

/// What a command has found, ready for any format.
pub(super) struct Printable<'a> {
    pub text: &'a dyn Fn() -> String,
    pub json: &'a dyn Fn() -> serde_json::Value,
    /// It gets the outcomes and the findings, with their secrets hidden.
    pub markdown: &'a dyn Fn(&[Outcome], &[Finding]) -> String,
    pub outcomes: &'a [Outcome],
    pub findings: &'a [Finding],
    pub status: Status,
    /// Whether warnings fail too.
    pub is_strict: bool,
}

impl Printable<'_> {
    pub fn print(&self, format: ReportFormat) -> Result<(), Error> {
        let secrets = secrets().clone();
        let hidden = || {
            let outcomes = self.outcomes.iter().map(|outcome| secrets.hide_in_outcome(outcome));
            (
                Vec::from_iter(outcomes),
                Vec::from_iter(self.findings.iter().map(|finding| secrets.hide_in_finding(finding))),
            )
        };
        let (outcomes, mut findings) =
            if matches!(format, ReportFormat::Text | ReportFormat::Json) { Default::default() } else { hidden() };
        match format {
            ReportFormat::Text => print(&secrets.hide(&(self.text)())),
            ReportFormat::Json => print_json(&secrets.hide_in_json(&(self.json)())),
            ReportFormat::Markdown => print(&(self.markdown)(&outcomes, &findings)),
            ReportFormat::Sarif => print_json(&report::sarif(&outcomes, &findings)),
            ReportFormat::Github => print(&report::github(&outcomes, &findings)),
            ReportFormat::Junit => {
                // A CI system takes a report with no failure for a pass, so what could not be checked gets one.
                if self.status == Status::Unchecked
                    && findings.iter().all(|finding| finding.severity != Severity::Error)
                {
                    let finding = Finding::new(
                        Code::NotTested,
                        Severity::Error,
                        Path::new("hostcontract"),
                        "not everything could be checked",
                    );
                    findings.push(finding.help("run the command without --format to see why"));
                }
                print(&report::junit(
                    &outcomes,
                    &findings,
                    if self.is_strict { Severity::Warning } else { Severity::Error },
                ))
            }
        }
    }
}

/// Prints the report of a check, which has `json` and `text` as those two formats.
pub(super) fn print_report(
    report: &Report,
    format: ReportFormat,
    is_strict: bool,
    text: &dyn Fn() -> String,
    json: &dyn Fn(&Report) -> serde_json::Value,
) -> Result<(), Error> {
    let outcomes = if format == ReportFormat::Junit { report::claim_outcomes(report) } else { Vec::new() };
    let printable = Printable {
        text,
        json: &|| json(report),
        markdown: &|_, findings| report::markdown(&[], findings, &report::summary(report)),
        outcomes: &outcomes,
        findings: &report.findings,
        status: report.status(is_strict),
        is_strict,
    };
    printable.print(format)
}
