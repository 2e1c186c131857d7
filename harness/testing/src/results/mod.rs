//! The results of an adapter's tests.

mod handlers;
mod render;
mod trace;

pub use handlers::HandlerResult;
pub use trace::HookTrace;

use hostcontract_cases::{Miss, Texts};
use hostcontract_predict::config::{Adapter, shown};
use hostcontract_predict::simulated_host::{By, Context};
use hostcontract_report::{Finding, Status};
use hostcontract_tables::{Effect, Grade};
use serde::Serialize;
use std::path::PathBuf;

/// One case, or one of its steps, on one target.
#[derive(Debug, Clone, PartialEq, Eq, Serialize)]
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
    /// Whether the real host did this with the user's own files and settings. Otherwise it is predicted, or unknown.
    pub observed: bool,
    /// Who stood in the action's way, if anyone did.
    pub by: Option<By>,
    /// Whether the real host put a question of its own to the user, which was answered with yes.
    pub asked: bool,
    /// Whether the case could not be run at all.
    #[serde(skip)]
    pub is_unanswered: bool,
    /// Whether a hook was missing, could not start, crashed or timed out.
    pub hook_failed: bool,
    /// Whether the case says that one does.
    #[serde(skip)]
    pub is_failure_meant: bool,
    /// The reason that the spec gives for a failure.
    pub known_failure: Option<String>,
    /// The number of failing variants: legal forms of the payload that make the hook fail or decide otherwise. With any, it is not ok.
    pub upsets: usize,
    /// What the model, the tool and the user got.
    pub texts: Texts,
    /// The assertions, other than the effect, that do not hold.
    pub misses: Vec<Miss>,
    /// The hooks that were started. Of an observed result, only as much as the host tells.
    pub hooks: Vec<HookTrace>,
    /// The hooks of a prediction that was made afterwards, to explain an observed result that fails.
    #[serde(skip_serializing_if = "Vec::is_empty")]
    pub simulated_hooks: Vec<HookTrace>,
    /// Where its step stands in the file.
    #[serde(skip)]
    pub keys: Vec<String>,
    /// The file of the adapter.
    #[serde(skip)]
    pub path: PathBuf,
}

/// What came of a spec.
#[derive(Debug, Clone, Default, Serialize)]
pub struct Results {
    pub results: Vec<CaseResult>,
    pub findings: Vec<Finding>,
    pub handlers: Vec<HandlerResult>,
    /// One for each protected result and target.
    #[serde(skip)]
    pub protections: Vec<crate::ProtectionResult>,
    /// The file that has the cases and protections.
    #[serde(skip)]
    pub file: Option<hostcontract_base::toml_file::TomlFile>,
    /// Whether only protections were to be tried.
    #[serde(skip)]
    pub is_about_gaps: bool,
    /// Whether a check-up has seen a hook or rule that may refuse a call.
    #[serde(skip)]
    pub has_a_guard: bool,
    /// What a reader should know of who judged, such as why a result is predicted.
    pub notes: Vec<String>,
    /// Whether its cases were made up, so that only its findings and handlers count.
    #[serde(skip)]
    pub is_a_check_up: bool,
    /// Whether every case shows its hooks, and their whole payloads.
    #[serde(skip)]
    pub is_verbose: bool,
    /// Whether its cases are all that the file has, so that a handler which none reached is worth naming.
    #[serde(skip)]
    pub names_unreached: bool,
    /// How often a hook was started, or something else stood in the way of an action.
    #[serde(skip)]
    pub guards_tested: usize,
}

impl Results {
    /// Adds the results of the same run on other targets.
    pub fn absorb(&mut self, other: Self) {
        self.results.extend(other.results);
        self.findings.extend(other.findings);
        self.handlers.extend(other.handlers);
        self.protections.extend(other.protections);
        self.file = self.file.take().or(other.file);
        self.is_about_gaps |= other.is_about_gaps;
        self.has_a_guard |= other.has_a_guard;
        for note in other.notes {
            self.note(note);
        }
        self.is_a_check_up |= other.is_a_check_up;
        self.names_unreached |= other.names_unreached;

        self.guards_tested += other.guards_tested;
    }

    /// Points a failed test at its line in the test file, or with no such file at the config of its host's hooks.
    fn pointing_at(&self, keys: &[String], outcome: hostcontract_report::Outcome) -> hostcontract_report::Outcome {
        let file = self.file.as_ref().filter(|_| outcome.failure.is_some() && !keys.is_empty());
        let in_the_file = file.and_then(|file| Some((&file.path, Some(file.follow(keys).1? as u64))));
        let config = || {
            let hook = self.handlers.iter().find(|hook| hook.target == outcome.group);
            hook.filter(|_| outcome.path.as_ref().is_some_and(|path| path.is_dir())).map(|hook| (&hook.path, None))
        };
        match in_the_file.or_else(config) {
            Some((path, line)) => hostcontract_report::Outcome { path: Some(path.clone()), line, ..outcome },
            None => outcome,
        }
    }

    /// The files that its handlers and findings are in.
    pub fn configs(&self) -> Vec<&std::path::Path> {
        let paths = self
            .handlers
            .iter()
            .map(|handler| &*handler.path)
            .chain(self.findings.iter().map(|finding| &*finding.path));
        paths.collect::<indexmap::IndexSet<_>>().into_iter().collect()
    }

    /// Adds a finding, unless it is there already.
    pub fn report(&mut self, finding: Finding) {
        if !self.findings.contains(&finding) {
            self.findings.push(finding);
        }
    }

    pub fn note(&mut self, note: String) {
        if !self.notes.contains(&note) {
            self.notes.push(note);
        }
    }

    /// Adds an error that keeps the run from passing, though nothing is known to be broken.
    pub fn report_unchecked(&mut self, finding: Finding) {
        self.findings.push(finding.unchecked());
    }

    fn have_most_hooks_failed(&self) -> bool {
        // PowerShell on another system than Windows may fail a sound hook.
        let started = || self.handlers.iter().filter(|handler| handler.ran > 0 && !handler.target.ends_with(')'));
        started().filter(|handler| handler.failed > 0).count() * 2 > started().count()
    }

    /// Names the files in an installer's copy and home as the user knows them.
    pub(crate) fn show_original_paths(&mut self, adapter: &Adapter) {
        let Some((home, installed)) = adapter.home.as_ref().zip(adapter.installed.as_ref()) else { return };
        let here = format!("{}/", shown(&installed.real).display());
        let names = [
            (format!("{}/", adapter.root.display()), here.trim_start_matches("./")),
            (home.folder.display().to_string(), "~"),
        ];
        // Between quotes, `~` would not stand for the home.
        for handler in &mut self.handlers {
            handler.command = handler.command.replace(&names[1].0, "$HOME");
        }
        self.replace_in_texts(&names);
    }

    /// Replaces the first text of each pair with the second, wherever a path may stand.
    pub fn replace_in_texts(&mut self, names: &[(String, &str)]) {
        // Without namespaces, a case works in a copy of the installer's copy, whose path has the other's at its end.
        let outer_copy = regex::regex!(r#"/[^\s"'`]*?/hostcontract-\w+/copy(/[^\s"'`]*?/hostcontract-\w+/copy/)"#);
        let renamed = |text: &str| {
            names
                .iter()
                .fold(outer_copy.replace_all(text, "$1").into_owned(), |text, (old, new)| text.replace(old, new))
        };
        let paths = self
            .findings
            .iter_mut()
            .map(|finding| &mut finding.path)
            .chain(self.handlers.iter_mut().map(|handler| &mut handler.path));
        paths.for_each(|path| *path = path.to_str().map_or(path.clone(), |text| renamed(text).into()));
        let of_findings = self.findings.iter_mut().flat_map(|own| [&mut own.message].into_iter().chain(&mut own.help));
        let texts = of_findings
            .chain(self.handlers.iter_mut().map(|own| &mut own.command))
            .chain(self.results.iter_mut().map(|own| &mut own.why))
            .chain(self.protections.iter_mut().flat_map(|own| &mut own.proposals).map(|own| &mut own.change));
        texts.for_each(|text| *text = renamed(text));
    }

    /// A missed expectation fails. One that cannot be judged leaves the run unchecked, and so does a check-up in which no
    /// hook ran, or most failed.
    fn status_of_cases(&self) -> Status {
        if self.is_a_check_up {
            let ran_nothing = self.handlers.iter().all(|handler| handler.ran == handler.failed || handler.is_skipped);
            return if ran_nothing || self.have_most_hooks_failed() { Status::Unchecked } else { Status::Held };
        }
        let missed = self.results.iter().filter(|result| !result.ok);
        missed
            .map(|result| if result.effect == Effect::Unknown { Status::Unchecked } else { Status::Broken })
            .chain(self.protections.iter().map(crate::ProtectionResult::status))
            .fold(Status::Held, Status::and)
    }
}
