//! `diff`.

use super::args::{ReportFormat, With};
use super::{Error, Printable};
use crate::adapter::Spec;
use crate::diff;
use crate::table::{Tables, Target};
use crate::{FileError, Status, report};
use clap::Args;
use std::path::{Path, PathBuf};

#[derive(Debug, Args)]
pub(super) struct DiffArgs {
    /// The target that an adapter works on
    #[arg(required_unless_present = "against", requires = "new")]
    old: Option<Target>,
    /// The one that it is to work on: another build, or another host
    new: Option<Target>,
    #[command(flatten)]
    with: With,
    /// Compare the tables in hosts/, or in the folder of --tables, with those of this git revision
    #[arg(long, value_name = "GIT_REF", conflicts_with_all = ["old", "conditions"])]
    against: Option<String>,
    /// Keep only what touches the adapter of this hostcontract.toml
    #[arg(long = "for", value_name = "FILE")]
    adapter: Option<PathBuf>,
    /// The form of the output
    #[arg(long, value_enum, default_value = "text")]
    format: ReportFormat,
}

fn git(folder: &Path, arguments: &[&str]) -> Result<String, FileError> {
    let failed = |cause: &str| {
        FileError::new(
            folder,
            format!("git failed: {cause}"),
            "name a revision of the repository that this folder is in",
        )
    };
    let answer = crate::system::repository::git(folder, arguments);
    answer
        .map_err(|cause| FileError::new(folder, format!("cannot run git: {cause}"), "install it"))?
        .map_err(|cause| failed(&cause))
}

/// The tables that `folder` gave at `revision`. One that `is_the_source` of the built-in tables had no host that it lacks.
fn tables_at(folder: &Path, revision: &str, is_the_source: bool) -> Result<Tables, FileError> {
    let commit = git(folder, &["rev-parse", "--verify", "--end-of-options", &format!("{revision}^{{commit}}")])?;
    let listed = git(folder, &["ls-tree", "-r", "-z", "--name-only", commit.trim()])?;
    let tables = listed.split('\0').filter(|name| name.ends_with(".toml") && name.matches('/').count() == 1);
    let read = |name: &str| {
        let text = git(folder, &["cat-file", "blob", &format!("{}:./{name}", commit.trim())])?;
        Ok((
            name.split('/').next().unwrap_or_default().to_owned(),
            format!("{revision}:{}", folder.join(name).display()).into(),
            text,
        ))
    };
    let files = tables.map(read).collect::<Result<Vec<_>, FileError>>()?;
    let hosts: Vec<String> = files.iter().map(|(host, ..)| host.clone()).collect();
    let mut tables = Tables::with_overlay_texts(files)?;
    tables.keep(|host| {
        !is_the_source || hosts.iter().any(|had| had == host) || !folder.join(host).join("host.toml").exists()
    });
    Ok(tables)
}

pub(super) fn diff(tables: &Tables, folder: Option<&Path>, args: &DiffArgs) -> Result<Status, Error> {
    let (mut diff, title) = match (&args.against, args.old.as_ref().zip(args.new.as_ref())) {
        (_, Some((old, new))) => {
            let [old, new] = [old, new].map(|target| args.with.apply(target));
            (diff::diff(tables, &old, &new)?, format!("`{old}` to `{new}`"))
        }
        (revision, None) => {
            let is_the_source = folder.is_none();
            let (folder, revision) = (super::tables_folder(folder)?, revision.as_deref().unwrap_or_default());
            (
                diff::revisions(&tables_at(folder, revision, is_the_source)?, &Tables::with_overlay(folder)?)?,
                format!("changes since `{revision}`"),
            )
        }
    };
    if let Some(file) = &args.adapter {
        let spec = Spec::read(tables, file)?.sharing_copies();
        super::secrets().learn(&spec.project, &[]);
        diff.keep_for(tables, &spec, args.against.is_some())?;
    }
    let printable = Printable {
        text: &|| diff.text(),
        json: &|| report::versioned(serde_json::json!(diff)),
        markdown: &|_, _| diff.markdown(&title),
        outcomes: &[],
        findings: &diff.findings(),
        status: diff.status(),
        is_strict: false,
    };
    printable.print(args.format)?;
    Ok(diff.status())
}
