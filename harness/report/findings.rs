//! Findings as rustc prints them, and the summary of a check.

use super::{Colour, versioned};
use crate::check::{Checked, ClaimCounts, Report, Verdict};
use crate::finding::{Finding, Severity};
use crate::text::{count, join, printable};
use annotate_snippets::{AnnotationKind, Group, Level, Origin, Renderer, Snippet};
use serde_json::{Value, json};

/// How many of the files that were skipped the text names. The JSON has all.
const NAMED_FILES: usize = 5;

/// A check as JSON.
pub fn check_json(report: &Report) -> Value {
    versioned(json!({
        "findings": report.findings,
        "claims": report.claims(),
        "captures": report.captures,
        "passed_over": report.passed_over,
        "other_files": report.other_files.iter().map(|path| path.to_string_lossy()).collect::<Vec<_>>(),
        "verdicts": report.verdicts,
    }))
}

fn finding_text(finding: &Finding, renderer: &Renderer) -> String {
    let level = match finding.severity {
        Severity::Error => Level::ERROR,
        Severity::Warning => Level::WARNING,
        Severity::Note => Level::NOTE,
    };
    let title = level
        .primary_title(printable(&finding.message))
        .id(printable(finding.claim.as_deref().unwrap_or(finding.code.word())));
    let path = finding.path.to_string_lossy();
    let path = printable(&path);
    let line = finding.line.and_then(|line| usize::try_from(line).ok());
    // An excerpt is only a part of its line, so a column in it would be wrong: the origin stands apart.
    let origin = Origin::path(path);
    let mut group = Group::with_title(title).element(match line {
        Some(line) => origin.line(line),
        None => origin,
    });
    if let Some((excerpt, line)) = finding.excerpt.as_ref().zip(line) {
        group = group.element(
            Snippet::source(&excerpt.text)
                .line_start(line)
                .annotation(AnnotationKind::Primary.span(excerpt.span.clone())),
        );
    }
    if finding.count > 1 {
        group = group.element(Level::NOTE.message(format!("found {} times; this is the first", finding.count)));
    }
    group =
        group.elements(finding.consequence.iter().map(|text| Level::NOTE.with_name("effect").message(printable(text))));
    group = group.elements(finding.help.iter().map(|text| Level::HELP.message(printable(text))));
    // The renderer announces the snippet as if it were from a second file.
    let rendered = renderer.render(&[group]);
    let is_announcement = |index: usize, line: &str| index > 1 && line.contains(":::") && !line.contains(['|', '=']);
    join(
        rendered.lines().enumerate().filter(|(index, line)| !is_announcement(*index, line)).map(|(_, line)| line),
        "\n",
    )
}

/// Each finding, followed by an empty line.
pub fn findings_text(findings: &[Finding], colour: Colour) -> String {
    let renderer = if colour == Colour::On { Renderer::styled() } else { Renderer::plain() };
    findings.iter().map(|finding| finding_text(finding, &renderer) + "\n\n").collect()
}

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

/// A check as text: the findings, what was read, and how many claims have each verdict.
pub fn check_text(report: &Report, colour: Colour) -> String {
    let mut text = findings_text(&report.findings, colour);
    text.extend(report.captures.iter().map(capture_line));
    let passed = report.passed_over;
    let passed = [
        (passed.files, "other file"),
        (passed.lines, "other line"),
        (passed.values, "other JSON value"),
        (passed.invalid, "invalid line"),
    ];
    let passed =
        join(passed.into_iter().filter(|(number, _)| *number > 0).map(|(number, noun)| count(number, noun)), ", ");
    if !passed.is_empty() {
        let files = join(report.other_files.iter().take(NAMED_FILES).map(|path| path.display()), ", ");
        let more = if report.other_files.len() > NAMED_FILES { ", …" } else { "" };
        let files = if files.is_empty() { files } else { format!(" ({}{more})", printable(&files)) };
        text += &format!("skipped: {passed}{files}\n");
    }
    text + &summary(report) + "\n"
}

/// How many claims have each verdict, and how many findings there are.
pub(crate) fn summary(report: &Report) -> String {
    let ClaimCounts { held, broken, not_exercised } = report.claims();
    format!("claims: {held} held, {broken} broken, {not_exercised} not exercised; {}", totals(&report.findings))
}

/// A lint as text: the findings, and which target each config was read as.
pub fn lint_text(report: &Report, colour: Colour) -> String {
    let line = |config: &Checked| {
        let line = format!("{}: read as {}@{}", config.path.display(), config.host, join(&config.version, ""));
        printable(&line).into_owned() + "\n"
    };
    findings_text(&report.findings, colour)
        + &report.captures.iter().map(line).collect::<String>()
        + &totals(&report.findings)
        + "\n"
}

pub(crate) fn totals(all: &[Finding]) -> String {
    let findings = |severity| all.iter().filter(|finding| finding.severity == severity).count();
    format!("{}, {}", count(findings(Severity::Error), "error"), count(findings(Severity::Warning), "warning"))
}
