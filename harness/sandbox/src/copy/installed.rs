//! A copy of a project in which an installer has run.

use crate::files::{self, moved};
use std::io;
use std::path::{Path, PathBuf};

/// With namespaces, processes find it at the path of the real project.
#[derive(Debug, Clone, PartialEq, Eq)]
pub struct InstalledCopy {
    /// The root of the real project.
    pub real: PathBuf,
    pub copy: PathBuf,
}

impl InstalledCopy {
    /// `path` in the real project, if it lies in the copy.
    pub fn original(&self, path: &Path) -> PathBuf {
        moved(path, &self.copy, &self.real)
    }

    /// `path` in the copy, if it lies in the real project.
    pub fn in_the_copy(&self, path: &Path) -> PathBuf {
        if path.starts_with(&self.copy) { path.to_owned() } else { moved(path, &self.real, &self.copy) }
    }

    /// A link in `folder` to a file that the installer has made leads nowhere outside the sandbox. This points it at the copy.
    pub fn mend_links_in(&self, folder: &Path) -> io::Result<()> {
        let entries = walkdir::WalkDir::new(folder).into_iter().flatten();
        for link in entries.filter(|entry| entry.path_is_symlink() && !entry.path().exists()) {
            let target = self.in_the_copy(&link.path().read_link()?);
            if target.starts_with(&self.copy) {
                std::fs::remove_file(link.path())?;
                files::symlink(target, link.path())?;
            }
        }
        Ok(())
    }
}
