//! Copies a folder with its modes, times and links.

use crate::system::files::symlink;
use std::fs::{self, File};
use std::io;
use std::path::Path;
use walkdir::{DirEntry, WalkDir};

/// Every case gets a copy of its own, so a larger folder would take minutes.
const BYTE_LIMIT: u64 = 2 << 30;
const FILE_LIMIT: usize = 200_000;
/// Build tools put this file into a folder that they can make again.
const CACHE_TAG: &str = "CACHEDIR.TAG";

/// What becomes of a symbolic link that leads out of the folder.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub(crate) enum Links {
    /// It leads to the same place.
    Kept,
    /// What it leads to is copied.
    Followed,
}

/// `None` if there is too much.
fn entries(folder: &Path, is_wanted: impl Fn(&Path) -> bool) -> Option<Vec<DirEntry>> {
    let (mut entries, mut bytes) = (Vec::new(), 0);
    // What cannot be read here could not be read by a hook either.
    for entry in
        WalkDir::new(folder).into_iter().filter_entry(|entry| entry.depth() == 0 || is_wanted(entry.path())).flatten()
    {
        bytes += entry.metadata().map_or(0, |file| file.len());
        entries.push(entry);
        if bytes > BYTE_LIMIT || entries.len() > FILE_LIMIT {
            return None;
        }
    }
    Some(entries)
}

fn copy_file(from: &Path, to: &Path) -> io::Result<()> {
    let Ok(original) = File::open(from) else { return Ok(()) };
    fs::copy(from, to)?;
    // Git and make go by it.
    File::open(to)?.set_modified(original.metadata()?.modified()?)
}

fn copy_link(link: &Path, copy: &Path, (from, to): (&Path, &Path), links: Links) -> io::Result<()> {
    let (written, real) = (fs::read_link(link)?, link.canonicalize().ok());
    let inside = real.as_ref().and_then(|real| real.strip_prefix(from).ok()).or(written.strip_prefix(from).ok());
    match (inside, &real) {
        (Some(inside), _) if written.is_absolute() => symlink(to.join(inside), copy),
        (None, Some(real)) if links == Links::Kept => symlink(real, copy),
        (None, Some(real)) if real.is_dir() => copy_folder(real, copy, Links::Kept, &[to]),
        (None, Some(real)) => copy_file(real, copy),
        _ => symlink(written, copy),
    }
}

/// Copies `from` to `to`, without `left_out`. If it is too large, build caches are left out as well.
pub(crate) fn copy_folder(from: &Path, to: &Path, links: Links, left_out: &[&Path]) -> io::Result<()> {
    let is_wanted = |path: &Path| !left_out.contains(&path);
    let entries =
        entries(from, is_wanted).or_else(|| entries(from, |path| is_wanted(path) && !path.join(CACHE_TAG).exists()));
    let too_large = || {
        io::Error::other(format!(
            "{} is too large to copy, with more than {} GiB or {FILE_LIMIT} files; run in a smaller folder, or add --in-place",
            from.display(),
            BYTE_LIMIT >> 30
        ))
    };
    for entry in entries.ok_or_else(too_large)? {
        let (path, kind) = (entry.path(), entry.file_type());
        let copy = to.join(path.strip_prefix(from).unwrap_or(path));
        let copied = match () {
            () if kind.is_dir() || entry.depth() == 0 => fs::create_dir_all(&copy),
            () if kind.is_symlink() => copy_link(path, &copy, (from, to), links),
            () if kind.is_file() => copy_file(path, &copy),
            // Sockets, pipes and devices have no content.
            () => Ok(()),
        };
        copied.map_err(|cause| io::Error::new(cause.kind(), format!("cannot copy {}: {cause}", path.display())))?;
    }
    Ok(())
}
