//! The results of an adapter's tests, in each output format.

use super::{CaseResult, HandlerResult, HookTrace, Results};
use crate::gaps::render as gaps;
use crate::gaps::script_in;
use hostcontract_base::text::{clip, count, join, printable};
use hostcontract_predict::simulated_host::Context;
use hostcontract_report::secrets::Secrets;
use hostcontract_report::{Colour, Finding, Outcome, Report, Severity, Status, findings_text, grouped_findings_text};
use hostcontract_tables::{Effect, Grade};
use std::borrow::Cow;

const TRY_GAPS: &str = "To see what gets past these guards, run `hostcontract gaps`.";

const MOST_FAILED: &str = "Most hooks failed here, so this check-up does not pass.";

impl CaseResult {
    /// The effect, unless the case has failed.
    fn label(&self) -> String {
        if self.ok || self.effect == Effect::Unknown { self.effect.to_string() } else { "FAILED".to_owned() }
    }

    /// Unless it `is_whole`, that of a case that has passed is cut, so that the failures stand out.
    fn explanation(&self, is_whole: bool) -> String {
        let evidence = match self.grade {
            _ if self.effect == Effect::Unknown => String::new(),
            _ if self.observed => " (observed)".to_owned(),
            Some(Grade::Captured) => " (predicted from a published log)".to_owned(),
            Some(Grade::Documented) => " (predicted from documentation)".to_owned(),
            Some(Grade::Unrecorded) => " (predicted from a run that was not recorded)".to_owned(),
            Some(Grade::Reported) => " (predicted from a user's report)".to_owned(),
            None if self.claim.is_some() => " (predicted from another version)".to_owned(),
            Some(Grade::Live) | None => " (predicted)".to_owned(),
        };
        let context = if self.context == Context::Cut && self.effect != Effect::Unknown {
            "; the added text was cut"
        } else {
            ""
        };
        let verdict = match (&self.known_failure, self.expected) {
            _ if self.upsets > 0 => {
                format!("the result differs on {} of the payload: ", count(self.upsets, "valid variant"))
            }
            (Some(reason), _) if self.ok && !self.misses.is_empty() => {
                format!(
                    "known failure ({reason}): {}. What happened: ",
                    join(self.misses.iter().map(|miss| &miss.message), ", and ")
                )
            }
            (Some(reason), _) if self.ok => format!("known failure ({reason}): "),
            (None, Some(expected)) if self.effect == Effect::Unknown => {
                format!("the case expects `{expected}`, which could not be checked: ")
            }
            (None, Some(expected)) if expected != self.effect => {
                format!("expected `{expected}`, got `{}`: ", self.effect)
            }
            (None, _) if !self.misses.is_empty() => {
                format!("{}. What happened: ", join(self.misses.iter().map(|miss| &miss.message), ", and "))
            }
            (None, _) if self.hook_failed && !self.is_failure_meant => {
                return format!("a hook failed, or a plugin or hook did not load; see the error above{evidence}");
            }
            (None, _) if self.is_failure_meant && !self.hook_failed => {
                "expected a hook to fail, but none did: ".to_owned()
            }
            _ => String::new(),
        };
        let length = if self.ok && !is_whole { 160 } else { usize::MAX };
        format!("{verdict}{}{context}{evidence}", clip(&self.why, length))
    }
}

impl HandlerResult {
    fn place(&self) -> String {
        format!("{}:{}", self.path.display(), self.line)
    }

    fn event_and_matcher(&self) -> String {
        self.matcher
            .iter()
            .filter(|matcher| !matcher.is_empty())
            .fold(self.event.clone(), |event, matcher| format!("{event}({})", clip(matcher, 24)))
    }

    fn command(&self) -> String {
        let words = Vec::from_iter(self.command.split_whitespace());
        let whole = words.join(" ");
        let start = clip(&whole, 70);
        // Long commands often start alike, and differ only in their script.
        match script_in(&words).filter(|(_, name)| !start.contains(name)).and_then(|(_, name)| whole.find(name)) {
            Some(place) => format!("{} {}", clip(&whole, 24), clip(&whole[place..], 44)),
            None => start.into_owned(),
        }
    }
}

impl Results {
    fn has_cases_from_a_file(&self) -> bool {
        self.results.iter().any(|result| !result.keys.is_empty())
    }

    fn case_lines(&self, is_verbose: bool) -> Vec<String> {
        let mut in_order = Vec::from_iter(&self.results);
        in_order.sort_by_key(|result| result.keys.get(1).and_then(|place| place.parse::<usize>().ok()));
        // Cases that have the same name each get their own heading.
        let mut cases = indexmap::IndexMap::<(&str, usize), Vec<&CaseResult>>::new();
        let mut earlier = std::collections::HashMap::<(&str, &str), usize>::new();
        for result in in_order {
            let namesakes = earlier.entry((&result.case, &result.target)).or_default();
            cases.entry((&result.case, *namesakes)).or_default().push(result);
            *namesakes += 1;
        }
        let width = self.results.iter().map(|result| result.target.len()).max().unwrap_or(0);
        let has_names = cases.len() > 1 || self.has_cases_from_a_file();
        let (indent, mut lines) = (if has_names { "  " } else { "" }, Vec::new());
        for ((case, _), results) in &cases {
            let failed = Vec::from_iter(results.iter().filter(|result| !result.ok));
            let verdict = match failed.iter().all(|result| result.effect == Effect::Unknown) {
                _ if failed.is_empty() && results.iter().any(|result| result.known_failure.is_some()) => {
                    "known failure"
                }
                _ if failed.is_empty() => "ok",
                true => "not checked",
                false => "FAILED",
            };
            lines.extend(has_names.then(|| format!("{} ... {verdict}", clip(case, 160))));
            for result in results {
                lines.push(format!(
                    "{indent}{:width$}  {:9}  {}",
                    result.target,
                    result.label(),
                    result.explanation(is_verbose)
                ));
                let shown = |hooks: &[HookTrace]| {
                    let hooks = hooks.iter().filter(|hook| is_verbose || !result.ok && !hook.is_beside_the_point);
                    Vec::from_iter(hooks.flat_map(|hook| hook.lines(is_verbose)))
                };
                let simulated = shown(&result.simulated_hooks);
                let heading = "For more detail, the hooks were run again outside the host, on a sample payload:";
                let heading = (!simulated.is_empty()).then(|| heading.to_owned());
                let all = shown(&result.hooks).into_iter().chain(heading).chain(simulated);
                lines.extend(all.map(|line| format!("{indent}    {line}")));
            }
        }
        lines
    }

    fn handler_lines(&self) -> Vec<String> {
        let width = |text: &dyn Fn(&HandlerResult) -> String| {
            self.handlers.iter().map(|handler| text(handler).chars().count()).max().unwrap_or(0)
        };
        let (targets, places, events) = (
            width(&|handler| handler.target.clone()),
            width(&HandlerResult::place),
            width(&HandlerResult::event_and_matcher),
        );
        let line = |handler: &HandlerResult| {
            let state = match (handler.ran, handler.failed) {
                _ if handler.is_skipped => "skipped",
                (0, _) => "not run",
                (_, 0) => "ran",
                _ => "failed",
            };
            let why_not = handler.why_not.map(|why| format!("  [{}]", why.words())).unwrap_or_default();
            format!(
                "{state:7}  {:targets$}  {:places$}  {:events$}  {}{why_not}",
                handler.target,
                handler.place(),
                handler.event_and_matcher(),
                handler.command()
            )
        };
        if self.is_a_check_up {
            let has_an_error = self.findings.iter().any(|finding| finding.severity == Severity::Error);
            return self
                .handlers
                .iter()
                .map(line)
                .chain([self.summary()])
                .chain((self.have_most_hooks_failed() && !has_an_error).then(|| MOST_FAILED.to_owned()))
                .chain(self.has_a_guard.then(|| TRY_GAPS.to_owned()))
                .collect();
        }
        let unreached: Vec<String> =
            self.handlers.iter().filter(|handler| self.names_unreached && handler.ran == 0).map(line).collect();
        (!unreached.is_empty())
            .then(|| "hooks that no case triggered:".to_owned())
            .into_iter()
            .chain(unreached)
            .chain(
                (self.names_unreached
                    || self.has_cases_from_a_file()
                    || self.is_about_gaps
                    || !self.protections.is_empty())
                .then(|| self.summary()),
            )
            .collect()
    }
}

impl Report for Results {
    fn findings(&self) -> Cow<'_, [Finding]> {
        Cow::Borrowed(&self.findings)
    }

    fn status_without_findings(&self) -> Status {
        self.status_of_cases()
    }

    fn json(&self) -> serde_json::Value {
        let mut document = serde_json::json!(self);
        if self.is_about_gaps || !self.protections.is_empty() {
            gaps::add_json(&self.protections, &mut document);
        }
        document
    }

    fn markdown(&self, outcomes: &[Outcome], findings: &[Finding], secrets: &Secrets) -> String {
        let tables =
            if self.protections.is_empty() { String::new() } else { gaps::markdown(&self.protections, secrets) };
        let outcomes = &outcomes[..outcomes.len().saturating_sub(self.protections.len())];
        tables + &hostcontract_report::markdown::markdown(outcomes, findings, &self.summary())
    }

    /// How many steps passed, or in a check-up how many hooks ran, and how many findings there are.
    fn summary(&self) -> String {
        let mut totals = hostcontract_report::totals(&self.findings);
        if !self.protections.is_empty() {
            totals = format!("{}; {totals}", gaps::totals(&self.protections));
        }
        if self.is_about_gaps || self.results.is_empty() && !self.protections.is_empty() {
            return totals;
        }
        let [ran, failed] = [
            |handler: &&HandlerResult| handler.ran > 0 && handler.failed == 0 && !handler.is_skipped,
            |handler: &&HandlerResult| handler.failed > 0 && !handler.is_skipped,
        ]
        .map(|is_counted| self.handlers.iter().filter(is_counted).count());
        let failed = if failed > 0 { format!(", and {failed} failed") } else { String::new() };
        if self.is_a_check_up && self.handlers.is_empty() {
            format!("no hook ran; {totals}")
        } else if self.is_a_check_up {
            let started = || self.handlers.iter().filter(|handler| handler.ran > 0);
            let judge = match started().filter(|handler| handler.observed).count() {
                _ if started().next().is_none() => String::new(),
                0 => " (predicted)".to_owned(),
                all if all == started().count() => " (observed)".to_owned(),
                some => format!(" ({some} observed on the real host, {} predicted)", started().count() - some),
            };
            let well = if failed.is_empty() { "" } else { " without failing" };
            format!("{ran} of {} ran{well}{failed}{judge}; {totals}", count(self.handlers.len(), "hook"))
        } else {
            let with = |test: &dyn Fn(&CaseResult) -> bool| self.results.iter().filter(|result| test(result)).count();
            let (known, unknown) = (
                with(&|result| result.ok && result.known_failure.is_some()),
                with(&|result| !result.ok && result.effect == Effect::Unknown),
            );
            let others =
                [(with(&|result| !result.ok) - unknown, "failed"), (unknown, "unknown"), (known, "failed as known")];
            let others: String = others
                .iter()
                .filter(|(number, _)| *number > 0)
                .map(|(number, word)| format!(", {number} {word}"))
                .collect();
            format!("{} passed{others}; {totals}", with(&|result| result.ok) - known)
        }
    }

    /// The findings, and then one line for each target of each case. A case that fails also shows its hooks.
    fn text(&self, colour: Colour) -> String {
        let is_verbose = self.is_verbose;
        let cases = if self.is_a_check_up && !is_verbose { Vec::new() } else { self.case_lines(is_verbose) };
        let routes =
            self.protections.iter().flat_map(|result| result.lines(is_verbose).into_iter().chain([String::new()]));
        let limits = (!self.protections.is_empty()).then(|| gaps::LIMITS.to_owned());
        let lines = self
            .notes
            .iter()
            .map(|note| format!("note: {note}"))
            .chain(cases)
            .chain(routes)
            .chain(limits)
            .chain(self.handler_lines());
        let findings = match self.is_a_check_up && !is_verbose {
            true => {
                let brief = |own: &Finding| Finding {
                    excerpt: own.excerpt.clone().filter(|_| own.severity == Severity::Error),
                    ..own.clone()
                };
                grouped_findings_text(&Vec::from_iter(self.findings.iter().map(brief)), colour)
            }
            false => findings_text(&self.findings, colour),
        };
        findings + &lines.map(|line| printable(line.trim_end()).into_owned() + "\n").collect::<String>()
    }

    /// The results as tests, for JUnit and GitHub.
    fn outcomes(&self) -> Vec<Outcome> {
        let of_a_handler = |handler: &HandlerResult| Outcome {
            group: handler.target.clone(),
            name: format!("{} {} {}", handler.place(), handler.event_and_matcher(), handler.command()),
            path: Some(handler.path.clone()),
            line: None,
            failure: None,
            // The finding on a failed hook is the failure.
            skipped: match (handler.ran, handler.failed) {
                _ if handler.is_skipped => handler.why_not.map(|why| why.words().to_owned()),
                (0, _) => Some("not run".to_owned()),
                (_, 0) => None,
                _ => Some("it failed; see the findings".to_owned()),
            },
        };
        if self.is_a_check_up {
            return self.handlers.iter().map(of_a_handler).collect();
        }
        let outcome = |result: &CaseResult| {
            let text = format!("{}: {}", result.label(), result.explanation(true));
            let (failure, skipped) =
                if result.ok { (None, result.known_failure.is_some().then_some(text)) } else { (Some(text), None) };
            let (group, name) = (result.target.clone(), result.case.clone());
            let outcome = Outcome { group, name, path: Some(result.path.clone()), line: None, failure, skipped };
            self.pointing_at(&result.keys, outcome)
        };
        let protections = self.protections.iter().map(|result| self.pointing_at(&result.keys, result.outcome()));
        self.results.iter().map(outcome).chain(protections).collect()
    }
}
