//! File modes, owners and links, as far as a system has them.

use std::fs::{self, Metadata};
use std::io;
#[cfg(unix)]
use std::os::unix::fs::{MetadataExt, PermissionsExt};
use std::path::{Component, Path, PathBuf};

/// `path` without `.` and `..`, whatever links are on its way.
pub fn tidy(path: &Path) -> PathBuf {
    path.components().fold(PathBuf::new(), |mut tidy, part| {
        match part {
            Component::ParentDir => _ = tidy.pop(),
            part => tidy.push(part),
        }
        tidy
    })
}

/// `path` below `to`, if it lies below `from`. Any other stays as it is.
pub fn moved(path: &Path, from: &Path, to: &Path) -> PathBuf {
    path.strip_prefix(from).map_or(path.to_owned(), |inside| to.iter().chain(inside).collect())
}

/// Changes the mode of `path`. Where files have none, there is nothing to do.
fn change_mode(path: &Path, _change: fn(u32) -> u32) -> io::Result<()> {
    let _file = fs::metadata(path)?;
    #[cfg(unix)]
    fs::set_permissions(path, fs::Permissions::from_mode(_change(_file.mode())))?;
    Ok(())
}

/// Lets whoever may read it run it.
pub fn make_executable(path: &Path) -> io::Result<()> {
    change_mode(path, |mode| mode | (mode & 0o444) >> 2)
}

/// Shuts out everyone but its owner.
pub fn make_private(path: &Path) -> io::Result<()> {
    change_mode(path, |mode| mode & !0o077)
}

/// `path` with no links in it, though its last parts need not exist.
pub fn real_path(path: &Path) -> Option<PathBuf> {
    path.ancestors()
        .find_map(|above| Some(above.canonicalize().ok()?.iter().chain(path.strip_prefix(above).ok()?).collect()))
}

/// Lets its owner list, enter and change the folder at `path`.
pub(crate) fn open_up(path: &Path) -> io::Result<()> {
    change_mode(path, |mode| mode | 0o700)
}

/// Removes whatever is at `path`, and follows no link. Read-only folders go too, such as those of Go's module cache.
pub fn remove_all(path: &Path) -> io::Result<()> {
    fn open_up_all(folder: &Path) {
        let entries = open_up(folder).and_then(|()| fs::read_dir(folder)).into_iter().flatten().flatten();
        entries
            .filter(|entry| entry.file_type().is_ok_and(|kind| kind.is_dir()))
            .for_each(|entry| open_up_all(&entry.path()));
    }
    match path.symlink_metadata() {
        Err(_) => Ok(()),
        Ok(file) if !file.is_dir() => fs::remove_file(path),
        Ok(_) => fs::remove_dir_all(path).or_else(|_| {
            open_up_all(path);
            fs::remove_dir_all(path)
        }),
    }
}

#[cfg(unix)]
mod own {
    use super::*;

    pub use std::os::unix::fs::symlink;

    pub fn lacks_the_execute_bit(file: &Metadata) -> bool {
        file.mode() & 0o111 == 0
    }

    pub fn is_ours(file: &Metadata) -> bool {
        file.uid() == rustix::process::geteuid().as_raw()
    }

    pub fn is_writable(path: &Path) -> bool {
        rustix::fs::access(path, rustix::fs::Access::WRITE_OK).is_ok()
    }

    /// When anything about the file last changed. Unlike the time of its content, no program can set this.
    pub(crate) fn changed_at(file: &Metadata) -> (i64, i64) {
        (file.ctime(), file.ctime_nsec())
    }
}

#[cfg(windows)]
mod own {
    use super::*;

    pub use std::os::windows::fs::symlink_file as symlink;

    pub fn lacks_the_execute_bit(_: &Metadata) -> bool {
        false
    }

    /// Each user has a temporary folder of their own.
    pub fn is_ours(_: &Metadata) -> bool {
        true
    }

    pub fn is_writable(path: &Path) -> bool {
        path.metadata().is_ok_and(|file| !file.permissions().readonly())
    }

    pub(crate) fn changed_at(_: &Metadata) -> (i64, i64) {
        (0, 0)
    }
}

pub(crate) use own::changed_at;
pub use own::{is_ours, is_writable, lacks_the_execute_bit, symlink};

/// The folder in which the user's programs keep what they can make again.
pub fn users_cache() -> Option<PathBuf> {
    let variable = |name| std::env::var_os(name).filter(|value| !value.is_empty()).map(PathBuf::from);
    variable("XDG_CACHE_HOME").or_else(|| Some(variable("HOME")?.join(".cache")))
}
