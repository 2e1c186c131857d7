//! The results of an adapter's tests, in each output format.

use super::{CaseResult, Results};
use crate::adapter::host::Context;
use crate::report::{Colour, Outcome, findings_text};
use crate::table::{Effect, Grade};
use crate::text::{clip, count, printable};

impl CaseResult {
    fn explanation(&self) -> String {
        let evidence = match self.grade {
            _ if self.observed => " (observed in this run)".to_owned(),
            _ if self.relayed => " (seen on the real host, but through the relay)".to_owned(),
            Some(Grade::Live) => String::new(),
            Some(Grade::Captured) => " (from a public capture)".to_owned(),
            Some(grade) => format!(" ({grade}, not observed)"),
            None if self.claim.is_some() && self.effect != Effect::Unknown => {
                " (not observed on this build)".to_owned()
            }
            None => String::new(),
        };
        let context = if self.context == Context::Cut { ", but only in part" } else { "" };
        let verdict = match (&self.known_failure, self.expected) {
            _ if self.upsets > 0 => format!("FAILED on {} of the payload: ", count(self.upsets, "legal variant")),
            (Some(reason), _) if self.ok => format!("known failure ({reason}): "),
            (None, Some(expected)) if expected != self.effect => format!("FAILED, expected {expected}, but "),
            (None, _) if self.hook_failed && !self.is_failure_meant => "FAILED, because a hook failed: ".to_owned(),
            (None, _) if self.is_failure_meant && !self.hook_failed => {
                "FAILED, expected a hook to fail, but none did: ".to_owned()
            }
            _ => String::new(),
        };
        format!("{verdict}{}{context}{evidence}", self.why)
    }
}

impl Results {
    /// The findings, and then one line for each target of each case.
    pub fn text(&self, colour: Colour) -> String {
        let cases: indexmap::IndexSet<&str> = self.results.iter().map(|result| result.case.as_str()).collect();
        let width = self.results.iter().map(|result| result.target.len()).max().unwrap_or(0);
        let mut lines = Vec::new();
        for case in &cases {
            let indent = if cases.len() > 1 { "  " } else { "" };
            lines.extend((cases.len() > 1).then(|| clip(case, 100).into_owned()));
            let results = self.results.iter().filter(|result| result.case == *case);
            lines.extend(results.map(|result| {
                format!("{indent}{:width$}  {:9}  {}", result.target, result.effect, result.explanation())
            }));
        }
        findings_text(&self.findings, colour)
            + &lines.iter().map(|line| printable(line).into_owned() + "\n").collect::<String>()
    }

    /// The results as tests, for JUnit and GitHub.
    pub(crate) fn outcomes(&self) -> Vec<Outcome> {
        let outcome = |result: &CaseResult| {
            let text = format!("{}: {}", result.effect, result.explanation());
            let (failure, skipped) =
                if result.ok { (None, result.known_failure.is_some().then_some(text)) } else { (Some(text), None) };
            Outcome {
                group: result.target.clone(),
                name: result.case.clone(),
                path: Some(result.path.clone()),
                failure,
                skipped,
            }
        };
        self.results.iter().map(outcome).collect()
    }
}
