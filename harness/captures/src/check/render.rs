//! The report of a check, as text and as JSON.

use super::report::{Checked, ClaimCounts, Report, Verdict};
use hostcontract_base::text::{count, join, printable};
use hostcontract_report::secrets::Secrets;
use hostcontract_report::{Colour, Finding, Outcome, findings_text, markdown, totals};
use serde_json::{Value, json};
use std::borrow::Cow;

/// How many of the files that were skipped the text names. The JSON has all.
const NAMED_FILES: usize = 5;

/// Each claim with its verdict, one a line.
pub fn verdicts_text(report: &Report) -> String {
    let word = |verdict| match verdict {
        Verdict::Held => "held",
        Verdict::Broken => "BROKEN",
        Verdict::NotExercised => "not exercised",
    };
    report.verdicts.iter().map(|(claim, verdict)| format!("{:13}  {}\n", word(*verdict), printable(claim))).collect()
}

pub(crate) fn capture_line(capture: &Checked) -> String {
    let build = match (&capture.version, &capture.fits) {
        (Some(version), _) => format!("{}@{version}", capture.host),
        (None, Some(fits)) if fits.from == fits.to => format!("{}, fits {}", capture.host, fits.to),
        (None, Some(fits)) => format!("{}, fits {} to {}", capture.host, fits.from, fits.to),
        (None, None) => capture.host.clone(),
    };
    let conditions = join(capture.conditions.iter().map(|(name, value)| format!(" {name}={value}")), "");
    let read = if capture.records == 0 { count(capture.messages, "message") } else { count(capture.records, "record") };
    let line = format!("{}: {read}, {build}{conditions}", capture.path.display());
    printable(&line).into_owned() + "\n"
}

impl hostcontract_report::Report for Report {
    fn findings(&self) -> Cow<'_, [Finding]> {
        Cow::Borrowed(&self.findings)
    }

    /// The claims that are not broken. Those that are have their findings.
    fn outcomes(&self) -> Vec<Outcome> {
        let unbroken = self.verdicts.iter().filter(|(_, verdict)| **verdict != Verdict::Broken);
        let outcome = |(claim, verdict): (&String, &Verdict)| Outcome {
            group: "claims".to_owned(),
            name: claim.clone(),
            path: None,
            line: None,
            failure: None,
            skipped: (*verdict == Verdict::NotExercised).then(|| "not exercised".to_owned()),
        };
        unbroken.map(outcome).collect()
    }

    /// A check as text: the findings, what was read, and how many claims have each verdict.
    fn text(&self, colour: Colour) -> String {
        let mut text = findings_text(&self.findings, colour);
        text.extend(self.captures.iter().map(capture_line));
        let passed = self.passed_over;
        let passed = [
            (passed.files, "other file"),
            (passed.lines, "other line"),
            (passed.values, "other JSON value"),
            (passed.invalid, "invalid line"),
        ];
        let passed =
            join(passed.into_iter().filter(|(number, _)| *number > 0).map(|(number, noun)| count(number, noun)), ", ");
        if !passed.is_empty() {
            let files = join(self.other_files.iter().take(NAMED_FILES).map(|path| path.display()), ", ");
            let more = if self.other_files.len() > NAMED_FILES { ", …" } else { "" };
            let files = if files.is_empty() { files } else { format!(" ({}{more})", printable(&files)) };
            text += &format!("skipped: {passed}{files}\n");
        }
        text + &self.summary() + "\n"
    }

    /// How many claims have each verdict, and how many findings there are.
    fn summary(&self) -> String {
        let ClaimCounts { held, broken, .. } = self.claims();
        format!("{}; checks of the host's own behaviour: {held} passed, {broken} failed", totals(&self.findings))
    }

    fn json(&self) -> Value {
        json!({
            "findings": self.findings,
            "claims": self.claims(),
            "captures": self.captures,
            "passed_over": self.passed_over,
            "other_files": self.other_files.iter().map(|path| path.to_string_lossy()).collect::<Vec<_>>(),
            "verdicts": self.verdicts,
        })
    }

    /// Hundreds of claims that held are too many for a comment.
    fn markdown(&self, _: &[Outcome], findings: &[Finding], _: &Secrets) -> String {
        markdown::markdown(&[], findings, &self.summary())
    }
}
