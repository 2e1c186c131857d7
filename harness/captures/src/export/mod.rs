//! Turns captures into a bundle that can be shared: what they show, what they do not, and a sanitised copy.

mod allow;
mod copy;
mod file;
mod known_texts;
mod measurements;
mod sanitise;

mod summary;

use crate::capture::{Capture, Input};
use crate::check;
use crate::check::check;
use allow::AllowList;
use file::BundleFile;
use hostcontract_base::FileError;
use hostcontract_base::json::{FieldPath, Tape};
use hostcontract_report::Code;
use hostcontract_report::{Finding, Severity};
use hostcontract_tables::{Tables, Target, TargetError};
use sanitise::Sanitiser;
use std::path::{Path, PathBuf};

/// The captures of one run, and what the bundle calls it.
#[derive(Debug, Clone)]
pub struct Source {
    label: String,
    captures: Vec<Capture>,
}

impl Source {
    /// `label` goes into the bundle as it is.
    pub fn new(label: impl Into<String>, captures: Vec<Capture>) -> Self {
        Self { label: label.into(), captures }
    }
}

/// How to export.
#[derive(Debug, Clone, Default)]
pub struct Options {
    /// The sender, as for a check.
    pub target: Option<Target>,
    /// The paths of payload fields to keep as they are, such as one that the tables do not know yet.
    pub keep: Vec<String>,
    /// Those of which only the name is kept.
    pub keep_names: Vec<String>,
    /// The scenarios whose names may be shown, since they say nothing about the user.
    pub public_scenarios: Vec<&'static str>,
    /// The keys that a step of a scenario can have, which may be shown too.
    pub step_kinds: Vec<String>,
}

/// Why there is no bundle.
#[derive(Debug, thiserror::Error)]
pub enum ExportError {
    #[error(transparent)]
    Target(#[from] TargetError),
    #[error(transparent)]
    File(#[from] FileError),
    #[error("{0}; name a field to keep by its path in the payload")]
    Keep(String),
    #[error("line {line} of the bundle's {} would contain what looks like {kind}, so nothing was written; remove it from the label, or remove the --keep that lets it through", path.display())]
    Secret { path: PathBuf, line: usize, kind: &'static str },
}

/// The files of a bundle. They are temporary ones until it is written.
pub struct Bundle {
    pub files: Vec<Input>,
    pub findings: Vec<Finding>,
}

fn temporary_failed(cause: std::io::Error) -> FileError {
    FileError::new(&std::env::temp_dir(), cause, "check the free space in the temporary folder")
}

/// Makes the bundle of `run`, which with a `baseline` shows before and after.
pub fn export(
    tables: &Tables,
    run: &Source,
    baseline: Option<&Source>,
    options: &Options,
) -> Result<Bundle, ExportError> {
    let parse = |paths: &[String]| {
        paths.iter().map(|path| path.parse()).collect::<Result<Vec<FieldPath>, _>>().map_err(ExportError::Keep)
    };
    let (kept, named) = (parse(&options.keep)?, parse(&options.keep_names)?);
    let mut sanitiser = Sanitiser::new(AllowList::new(tables, &kept, &named));
    let sources =
        baseline.map_or_else(|| vec![("capture", run)], |baseline| vec![("before", baseline), ("after", run)]);
    let checking = check::Options { target: options.target.clone(), ..Default::default() };
    let (mut files, mut findings, mut runs) = (Vec::new(), Vec::new(), Vec::new());
    let mut unseen: Vec<&FieldPath> = kept.iter().chain(&named).collect();
    let mut look = |payload: &serde_json::Value| {
        let text = if unseen.is_empty() { String::new() } else { payload.to_string() };
        for tape in Tape::of(&text).iter() {
            unseen.retain(|path| !path.any(tape.root(), |_| true));
        }
    };
    for (folder, source) in sources {
        let captures = source.captures.iter().map(Capture::repeatable).collect::<Result<Vec<_>, _>>()?;
        let original = check(tables, &captures, &checking)?;
        // A capture that no claim is about is worth sharing too.
        if let Some(unread) = original.first_unchecked().filter(|first| first.code != Code::NotTested) {
            return Err(FileError::new(&unread.path, &unread.message, unread.help.clone().unwrap_or_default()).into());
        }
        let read: Vec<&Capture> = captures
            .iter()
            .filter(|capture| original.captures.iter().any(|read| read.path == capture.hooks.path()))
            .collect();
        let stem =
            |number: usize| Path::new(folder).join(if read.len() > 1 { format!("{number}.") } else { String::new() });
        let copies: Vec<copy::Copy> = (read.iter().zip(1..))
            .filter_map(|(capture, number)| {
                copy::copy(tables, capture, options, &stem(number), &mut sanitiser, &mut look).transpose()
            })
            .collect::<Result<_, _>>()
            .map_err(temporary_failed)?;
        let report = check(tables, &copies.iter().map(|copy| copy.capture.clone()).collect::<Vec<_>>(), &checking)?;
        findings.extend(losses(&original, &report, Path::new(folder)));
        let manifests = copies.iter().filter_map(|copy| copy.capture.manifest.clone()).collect();
        let closings = copies.iter().filter_map(|copy| copy.closing.clone()).collect();
        let steps = copies.iter().flat_map(|copy| copy.steps.clone()).collect();
        let measurements = copies.iter().flat_map(|copy| copy.measurements.clone()).collect();
        runs.push(summary::Run {
            label: source.label.clone(),
            folder,
            manifests,
            closings,
            steps,
            measurements,
            report,
        });
        files.extend(copies.into_iter().flat_map(|copy| copy.files));
    }
    if let [before, after] = &runs[..]
        && !before.report.captures.iter().any(|one| after.report.captures.iter().any(|other| one.host == other.host))
    {
        findings.push(
            Finding::new(
                Code::BundleRemark,
                Severity::Warning,
                Path::new("before"),
                "the baseline is from another host, so the two runs cannot be compared",
            )
            .help("to compare hosts, use `diff`"),
        );
    }
    if let Some(absent) = unseen.first() {
        return Err(ExportError::Keep(format!("no payload has `{absent}`")));
    }
    let flags = options.target.as_ref().map(|target| format!(" --host {target}")).unwrap_or_default();
    files.push(BundleFile::of_text("bundle.json", &format!("{:#}\n", summary::json(tables, &runs))));
    files.push(BundleFile::of_text("README.md", &summary::markdown(tables, &runs, &flags)));
    match files.iter().find_map(|file| Some((file.content.path(), file.secret?))) {
        Some((path, (line, kind))) => Err(ExportError::Secret { path: path.to_owned(), line, kind }),
        None => Ok(Bundle { files: files.into_iter().map(|file| file.content).collect(), findings }),
    }
}

fn losses(original: &check::Report, copy: &check::Report, folder: &Path) -> Vec<Finding> {
    let ids: std::collections::BTreeSet<&String> = original.verdicts.keys().chain(copy.verdicts.keys()).collect();
    let changed = ids.into_iter().filter(|id| original.verdict(id) != copy.verdict(id)).map(|id| {
        let finding = Finding::new(
            Code::BundleRemark,
            Severity::Warning,
            folder,
            "this claim has a different verdict in the sanitised copy than in the original",
        );
        Finding { claim: Some(id.clone()), ..finding.help("keep the field that the claim depends on with --keep") }
    });
    let invalid = original.passed_over.invalid;
    let torn = (invalid > 0).then(|| {
        Finding::new(
            Code::BundleRemark,
            Severity::Note,
            folder,
            format!("the sanitised copy leaves out {}", hostcontract_base::text::count(invalid, "invalid line")),
        )
    });
    let is_hidden = |finding: &Finding| finding.severity == Severity::Warning && finding.message.contains("key_");
    let hidden = copy.findings.iter().any(is_hidden).then(|| {
        Finding::new(Code::BundleRemark, Severity::Note, folder, "one finding is about an unknown field, and the bundle hides that field's name")
            .help("`hostcontract check` on the capture names the field; to keep its name in the bundle, add --keep-name FIELD")
    });
    changed.chain(torn).chain(hidden).collect()
}

impl Bundle {
    /// Writes it into `folder`, which must be new or empty: what lies there has not been sanitised.
    pub fn write(&self, folder: &Path) -> Result<(), FileError> {
        if std::fs::read_dir(folder).is_ok_and(|mut entries| entries.next().is_some()) {
            return Err(FileError::new(
                folder,
                "the folder is not empty, so its other files would be shared with the bundle",
                "give --out a new or empty folder",
            ));
        }
        self.files.iter().try_for_each(|file| {
            let path = folder.join(file.path());
            let copy = || {
                std::fs::create_dir_all(path.with_file_name(""))?;
                std::io::copy(&mut file.open()?, &mut std::fs::File::create(&path)?).map(drop)
            };
            copy().map_err(|cause| FileError::new(&path, cause, "check the path, its permissions and the free space"))
        })
    }
}
