//! Notices a hook whose answer may depend on where the copy of the project lies.

use crate::adapter::host::{Answer, HookRun};
use crate::adapter::lint::source_texts;
use crate::table::Contract;
use crate::text::places_of_path;

/// Why the effect is not known, if a guard may compare the action's path with a folder that is written into it.
pub(super) fn doubt(contract: &Contract<'_>, answer: &Answer) -> Option<String> {
    let of_run = |run: &HookRun| {
        let texts = source_texts(contract, &run.handler);
        // A command may name the folder only to find its script there.
        let scripts = || texts.iter().filter(|text| texts.len() == 1 || **text != run.handler.command);
        let is_named = |folder: &&String| scripts().any(|script| places_of_path(folder, script).next().is_some());
        Some(format!(
            "the hook `{}` has {} written into it, and on this system the action's path is that of a copy elsewhere; \
             have the hook take the project's folder from the host, or add --in-place",
            run.handler.label(),
            answer.misleading_folders.iter().find(is_named)?
        ))
    };
    let guards = answer.runs[answer.lead_up..].iter().filter(|run| run.can_hold_a_call_up());
    guards.filter(|_| !answer.misleading_folders.is_empty()).find_map(of_run)
}
