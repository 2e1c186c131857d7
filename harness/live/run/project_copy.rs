//! The copy of its project in which an orchestrator runs. There, an SDK's own copy of the host leads to the shim.

use crate::live::drivers::{Driver, Sdk};
use crate::live::protocol::{Orchestrator, Plan};
use crate::system::repository;
use crate::system::sandbox::{Request, Sandbox, Walls};
use std::io;
use std::path::{Path, PathBuf};
use walkdir::WalkDir;

/// The real paths of the programs that `sdk` may start.
fn copies_of_the_host(sdk: &Sdk, program: &Orchestrator) -> Vec<PathBuf> {
    let patterns: Vec<_> = sdk.copies.iter().filter_map(|end| glob::Pattern::new(&format!("**/{end}")).ok()).collect();
    let options = glob::MatchOptions { require_literal_separator: true, ..Default::default() };
    // Node.js looks in each folder above a script, and a folder of packages may be a link.
    let scripts = program.command.iter().filter_map(|word| program.folder.join(word).canonicalize().ok());
    let starts: Vec<PathBuf> = scripts.chain([program.folder.clone()]).collect();
    let packages = starts
        .iter()
        .flat_map(|start| start.ancestors())
        .filter_map(|folder| folder.join("node_modules").canonicalize().ok());
    let mut folders: Vec<PathBuf> = packages.chain([program.root.clone()]).collect();
    folders.sort();
    folders.dedup_by(|later, earlier| later.starts_with(earlier));
    let entries = folders
        .iter()
        .flat_map(|folder| WalkDir::new(folder).into_iter().filter_entry(|entry| entry.file_name() != ".git"));
    let files = entries.flatten().filter(|entry| entry.file_type().is_file()).map(walkdir::DirEntry::into_path);
    let has_the_name = |path: &PathBuf| sdk.copies.iter().any(|end| Path::new(end).file_name() == path.file_name());
    files
        .filter(has_the_name)
        .filter(|path| patterns.iter().any(|pattern| pattern.matches_path_with(path, options)))
        .collect()
}

/// Makes the copy, and points the orchestrator of `plan` at it. Without one, or in place, there is no copy.
pub(super) fn prepare(driver: &dyn Driver, plan: &mut Plan) -> io::Result<Sandbox> {
    let Some(program) = plan.orchestrator.as_mut().filter(|program| !program.is_in_place) else {
        return Ok(Sandbox::default());
    };
    let mut copies = driver.sdk().map(|sdk| copies_of_the_host(&sdk, program)).unwrap_or_default();
    // A host on PATH may be a script that starts one of these copies, which must not lead back to it.
    let host = plan.program.canonicalize()?;
    let packages = host.ancestors().filter(|folder| folder.ends_with("node_modules")).last();
    copies.retain(|copy| *copy != host && packages.is_none_or(|packages| !copy.starts_with(packages)));

    let mut folders = repository::folders_of(&program.root);
    // Only a mount can stand in for a file outside the project.
    folders
        .extend(copies.iter().filter(|_| Sandbox::can_have_walls()).filter_map(|copy| Some(copy.parent()?.to_owned())));
    let request = Request {
        folders: &folders,
        optional_folders: &[],
        scratch: &plan.scratch.0,
        walls: Walls::Writes,
        may_use_namespaces: true,
    };
    let sandbox = Sandbox::new(&request)?;
    repository::relink(&sandbox, &program.root)?;
    for copy in copies.iter().map(|copy| sandbox.inside(copy)).filter(|copy| sandbox.holds(copy)) {
        sandbox.write(&copy, plan.scratch.shim_script().as_bytes())?;
    }
    for word in program.command.iter_mut().filter(|word| word.starts_with('/')) {
        *word = sandbox.inside(Path::new(word)).to_string_lossy().into_owned();
    }
    (program.folder, program.root) = (sandbox.inside(&program.folder), sandbox.inside(&program.root));
    Ok(sandbox)
}
