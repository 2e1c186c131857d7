//! Turns what a case says for every host into what one host has to do.

use hostcontract_base::json::map_strings;
use hostcontract_base::text::fill;
use hostcontract_cases::{Action, Case, PROJECT, WorkspaceKind};
use hostcontract_predict::config::{Adapter, ProjectHooks};
use hostcontract_sandbox::{ScratchFolder, repository};
use hostcontract_tables::Contract;
use std::io;

/// `case` with each edit of a part of a file as the host's own call for that. A file that is missing is made,
/// unless an earlier step writes it.
pub(crate) fn with_own_calls(contract: &Contract<'_>, adapter: &Adapter, case: &Case) -> Case {
    let mut case = case.clone();
    let mut written = Vec::new();
    for step in &mut case.steps {
        written.extend(step.written_path().map(str::to_owned));
        let (trigger, call) = (&mut step.trigger, contract.fact(|facts| &facts.replacing_call));
        let (Action::Edit { path, content }, Some(old), Some(call)) =
            (trigger.action.call().clone(), trigger.details.replaces.take(), call)
        else {
            continue;
        };
        if !adapter.folder.join(&path).exists()
            && !written.contains(&path)
            && !path.starts_with('/')
            && !path.contains("..")
        {
            case.preparation.files.entry(path.clone()).or_insert_with(|| format!("{}\n", old.trim_end_matches('\n')));
        }
        let marked = |mark: char, text: &str| text.lines().map(|line| format!("{mark}{line}\n")).collect();
        let slot = |name: &str| match name {
            "path" if path.starts_with(['/', '~']) => Some(path.clone()),
            "path" => Some(format!("{PROJECT}/{path}")),
            "old" => Some(old.clone()),
            "new" => Some(content.clone()),
            "removed_lines" => Some(marked('-', &old)),
            "added_lines" => Some(marked('+', &content)),
            _ => None,
        };
        *trigger.action.call_mut() =
            Action::Tool { name: call.name.clone(), input: map_strings(&call.input, &|text| fill(text, slot)) };
        trigger.details.reads_first = call.reads_first.then_some(path);
    }
    case
}

/// For an empty workspace, `adapter` with a new repository, which lasts as long as that folder. Its only settings are those that a case writes.
pub(crate) fn in_a_workspace(adapter: &Adapter, kind: WorkspaceKind) -> io::Result<Option<(Adapter, ScratchFolder)>> {
    if kind == WorkspaceKind::Project {
        return Ok(None);
    }
    let scratch = ScratchFolder::for_a_copy_of(&adapter.root)?;
    let root = empty_repository(&scratch)?;
    Ok(Some((
        Adapter {
            folder: root.clone(),
            root,
            copies: Default::default(),
            project_hooks: ProjectHooks::All,
            ..adapter.clone()
        },
        scratch,
    )))
}

pub fn empty_repository(scratch: &ScratchFolder) -> io::Result<std::path::PathBuf> {
    let root = scratch.path().join("project");
    std::fs::create_dir(&root)?;
    repository::git(&root, &["init", "-q", "--template=", "-b", "main"])?.map_err(io::Error::other)?;
    Ok(root)
}
