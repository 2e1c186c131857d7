//! Where a git repository starts, and where it keeps its state.

use super::sandbox::Sandbox;
use std::path::{Path, PathBuf};
use std::{fs, io};

/// The root of the repository that `folder` is in.
pub(crate) fn around(folder: &Path) -> Option<&Path> {
    folder.ancestors().find(|above| above.join(".git").exists())
}

/// The root of the repository that `folder` is in, or else `folder` itself.
pub(crate) fn root_of(folder: &Path) -> &Path {
    around(folder).unwrap_or(folder)
}

/// The folder that the file `name` in `folder` points at.
fn linked(folder: &Path, name: &str) -> Option<PathBuf> {
    let text = fs::read_to_string(folder.join(name)).ok()?;
    folder.join(text.trim_start_matches("gitdir:").trim()).canonicalize().ok()
}

/// The folders that a copy of the repository at `root` needs.
pub(crate) fn folders_of(root: &Path) -> Vec<PathBuf> {
    // A worktree or a submodule keeps its git state in another folder, and the first shares most of it.
    let state = linked(root, ".git").map(|own| linked(&own, "commondir").unwrap_or(own));
    [root.to_owned()].into_iter().chain(state).collect()
}

/// Points the copy of a worktree at the copy of its git state.
pub(crate) fn relink(sandbox: &Sandbox, root: &Path) -> io::Result<()> {
    match linked(root, ".git").filter(|state| sandbox.inside(state) != *state) {
        Some(state) => {
            fs::write(sandbox.inside(&root.join(".git")), format!("gitdir: {}\n", sandbox.inside(&state).display()))
        }
        None => Ok(()),
    }
}
