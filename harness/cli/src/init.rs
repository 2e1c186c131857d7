//! `init`.

use crate::test::SPEC;
use crate::{Error, current_folder, print, print_json};
use hostcontract_base::FileError;
use hostcontract_base::text::{count, printable};
use hostcontract_cases::{Installer, Spec};
use hostcontract_predict::config::discover;
use hostcontract_report::Status;
use hostcontract_tables::{Tables, Target};
use hostcontract_testing::{Project, starter_file};
use std::io::Write;
use std::path::Path;

#[derive(Debug, clap::Args)]
pub(super) struct InitArgs {
    /// Write nothing, and print the JSON Schema of hostcontract.toml.
    ///
    /// For completion in an editor, save the schema, and start hostcontract.toml with the line `#:schema PATH`.
    #[arg(long)]
    schema: bool,
    /// A host to write tests for: HOST or HOST@VERSION. May be repeated [default: each host that the project has hooks for].
    #[arg(long = "host", value_name = "HOST")]
    hosts: Vec<Target>,
    /// A shell command that installs your hooks. It is saved in the file as `install`.
    ///
    /// It runs in the sandbox, in a copy of the project, with an empty home folder and with network access.
    #[arg(long, value_name = "COMMAND")]
    install: Option<String>,
    #[command(flatten)]
    judge: crate::choose_judge::JudgeArgs,
}

pub(super) fn init(tables: &Tables, args: &InitArgs) -> Result<Status, Error> {
    if args.schema {
        return print_json(&Spec::file_schema()).map(|()| Status::Held);
    }
    let here = current_folder()?;
    let installer = args.install.clone().map(Installer::of);
    let starter = args.judge.run(tables, false, |options| {
        let found = match &installer {
            Some(installer) => crate::check_up::found_after(tables, &args.hosts, installer, &here)?,
            None => discover(tables, &here, &args.hosts),
        };
        starter_file(tables, &Project { root: &here, installer: installer.as_ref() }, found, options)
    })?;
    let starter = starter.ok_or_else(|| {
        let (message, help) = hostcontract_predict::lint::why_nothing_is_loaded(tables, &here, &args.hosts);
        FileError::new(Path::new("."), message, help)
    })?;
    // The file appears whole or not at all.
    let written = tempfile::Builder::new().make_in(".", |path| std::fs::File::create_new(path)).and_then(|mut file| {
        file.write_all(starter.text.as_bytes())?;
        file.persist_noclobber(SPEC).map_err(|error| error.error)
    });
    written.map_err(|cause| {
        FileError::new(Path::new(SPEC), cause, "nothing was changed; edit the existing file, or move it away")
    })?;
    let lines = [format!("wrote {SPEC} with {}, for:", count(starter.cases, "case"))]
        .into_iter()
        .chain(starter.configs.iter().map(|(path, host)| format!("  {} ({host})", path.display())))
        .chain(
            starter
                .left_out
                .iter()
                .map(|folder| format!("{} is a separate project; run `hostcontract init` there too", folder.display())),
        )
        .chain(
            starter
                .without_hooks
                .iter()
                .map(|host| format!("{host} is not a target, because the plugin has no hooks for it. To test that it installs there, add the target and a case with `context.absent = true`.")),
        )
        .chain(starter.unproven.iter().map(|(hook, failure)| match failure {
            Some(how) => {
                format!("{hook} fails on every action in the sandbox ({how}). Run `hostcontract test` to see how to fix that. Then delete {SPEC}, and run `init` again.")
            }
            None => format!(
                "{hook} looks like a guard, but stopped none of the usual actions; add a case for what it should stop"
            ),
        }))
        .chain(["Next, run `hostcontract test`.".to_owned()]);
    print(&lines.map(|line| printable(&line).into_owned() + "\n").collect::<String>()).map(|()| Status::Held)
}
