//! File modes, owners and links, as far as a system has them.

use std::fs::{self, Metadata};
use std::io;
#[cfg(unix)]
use std::os::unix::fs::{MetadataExt, PermissionsExt};
use std::path::Path;

/// Changes the mode of `path`. Where files have none, there is nothing to do.
fn change_mode(path: &Path, _change: fn(u32) -> u32) -> io::Result<()> {
    let _file = fs::metadata(path)?;
    #[cfg(unix)]
    fs::set_permissions(path, fs::Permissions::from_mode(_change(_file.mode())))?;
    Ok(())
}

/// Lets whoever may read it run it.
pub(crate) fn make_executable(path: &Path) -> io::Result<()> {
    change_mode(path, |mode| mode | (mode & 0o444) >> 2)
}

/// Shuts out everyone but its owner.
pub(crate) fn make_private(path: &Path) -> io::Result<()> {
    change_mode(path, |mode| mode & !0o077)
}

#[cfg(unix)]
mod own {
    use super::*;

    pub(crate) use std::os::unix::fs::symlink;

    pub(crate) fn lacks_the_execute_bit(file: &Metadata) -> bool {
        file.mode() & 0o111 == 0
    }

    pub(crate) fn is_ours(file: &Metadata) -> bool {
        file.uid() == rustix::process::geteuid().as_raw()
    }

    pub(crate) fn is_writable(path: &Path) -> bool {
        rustix::fs::access(path, rustix::fs::Access::WRITE_OK).is_ok()
    }
}

#[cfg(windows)]
mod own {
    use super::*;

    pub(crate) use std::os::windows::fs::symlink_file as symlink;

    pub(crate) fn lacks_the_execute_bit(_: &Metadata) -> bool {
        false
    }

    /// Each user has a temporary folder of their own.
    pub(crate) fn is_ours(_: &Metadata) -> bool {
        true
    }

    pub(crate) fn is_writable(path: &Path) -> bool {
        path.metadata().is_ok_and(|file| !file.permissions().readonly())
    }
}

pub(crate) use own::{is_ours, is_writable, lacks_the_execute_bit, symlink};
