//! What a sandbox is asked to be.

use std::path::{Path, PathBuf};

/// What processes in a sandbox are kept from.
#[derive(Debug, Clone, Copy, Default, PartialEq, Eq, PartialOrd, Ord)]
pub(crate) enum Walls {
    #[default]
    None,
    /// They can write only to the copies, to the scratch folder, and to a copy of the temporary folder.
    Writes,
    /// They also have a network of their own, with only loopback.
    WritesAndNetwork,
}

/// All its paths are absolute, and have no links in them.
#[derive(Debug)]
pub(crate) struct Request<'a> {
    /// The folders to copy.
    pub folders: &'a [PathBuf],
    /// Folders to copy too where that costs nothing.
    #[cfg_attr(not(target_os = "linux"), expect(dead_code))]
    pub optional_folders: &'a [PathBuf],
    /// A folder that is shared with this process. The sandbox keeps its own files there.
    pub scratch: &'a Path,
    pub walls: Walls,
    pub may_use_namespaces: bool,
}

impl Request<'_> {
    /// The folders that lie in no other.
    pub(super) fn outermost_folders(&self) -> Vec<&Path> {
        let mut folders: Vec<&Path> = self.folders.iter().map(PathBuf::as_path).collect();
        folders.sort();
        folders.dedup_by(|later, earlier| later.starts_with(earlier));
        folders
    }
}
