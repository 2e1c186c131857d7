//! Compares what a real host says that it has loaded with our own reading of the files. The host is right.

use crate::results::Results;
use crate::simulation::Simulation;
use hostcontract_live::{ListedHook, Listing};
use hostcontract_predict::config::Handler;
use hostcontract_report::Code;
use hostcontract_report::{Finding, Severity};
use hostcontract_tables::{Contract, HandlerKind};
use std::path::{Path, PathBuf};

/// Whether `hook` in the host's list may be `handler`.
pub(crate) fn is_entry_of(contract: &Contract<'_>, hook: &ListedHook, handler: &Handler) -> bool {
    // A host may have filled in the folder of a plugin, or have added the arguments.
    let is_its_command = |command: &String| {
        handler.kind != HandlerKind::Command || command.contains(handler.command.rsplit('}').next().unwrap_or_default())
    };
    // The host names a copy, and a loose config has become the user's own file there.
    let is_its_file = |file: &PathBuf| match &handler.place {
        Some((own, _)) if handler.plugin.is_none() && handler.home.is_some() => own.file_name() == file.file_name(),
        _ => true,
    };
    handler.means == Some(contract.meaning_of(&hook.event))
        && hook.command.as_ref().is_none_or(is_its_command)
        && hook.file.as_ref().is_none_or(is_its_file)
}

pub(crate) fn compare(simulation: &Simulation<'_>, listing: &Listing, all: &mut Results) {
    let Simulation { contract, adapter, loaded, .. } = simulation;
    let is_listed = |handler: &Handler| {
        let is_alone = !loaded.handlers.iter().any(|other| other.command == handler.command);
        is_alone
            && listing
                .hooks
                .iter()
                .flatten()
                .any(|hook| !hook.is_switched_off && hook.command.as_ref() == Some(&handler.command))
    };
    let is_loaded_after_all = |file: &Path| {
        let mut own =
            loaded.dropped.iter().filter(|handler| handler.place.as_ref().is_some_and(|(own, _)| own == file));
        own.any(is_listed)
    };
    let is_an_error = |finding: &&Finding| finding.severity == Severity::Error;
    let (wrong, right): (Vec<&Finding>, Vec<&Finding>) =
        loaded.findings.iter().filter(is_an_error).partition(|finding| is_loaded_after_all(&finding.path));
    all.findings.retain(|finding| !wrong.contains(&finding));
    let errors = listing.errors.iter().map(|error| (error, "the hooks and rules that this concerns may not be loaded"));
    let refusals = listing.refusals.iter().map(|refusal| (refusal, "the session ran without this plugin"));
    for (error, effect) in errors.chain(refusals) {
        // Our own finding also has the line and the remedy.
        let in_the_home = |path: &'_ Path| {
            adapter.home.as_ref().and_then(|home| Some(path.strip_prefix(&home.folder).ok()?.to_owned()))
        };
        let is_explained = right.iter().any(|finding| {
            error.contains(&*in_the_home(&finding.path).unwrap_or(finding.path.clone()).to_string_lossy())
        });
        if !is_explained {
            let message = format!("{} {}", contract.build_name(), hostcontract_base::text::clip(error, 400));
            let finding = Finding::new(Code::ConfigMistake, Severity::Error, &adapter.path, message);
            all.report(finding.so(effect).help("fix the problem that the host reports"));
        }
    }
}
