//! What a sandbox is asked to be, and where the copies in it lie.

use crate::copy::{Copies, InstalledCopy, Lease, Recipe};
use crate::scratch_folder::ScratchFolder;
use std::io;
use std::path::PathBuf;

/// What keeps the processes in a sandbox from doing harm.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
#[allow(dead_code, reason = "each system has only some of them")]
pub enum Means {
    Namespaces,
    Landlock,
    Seatbelt,
    /// The system has no sandbox, and the user has agreed to do without.
    Nothing,
}

/// What the user has allowed. By default it is nothing.
#[derive(Debug, Clone, Copy, Default, PartialEq, Eq)]
pub struct Access {
    pub network: bool,
    /// Whether the user's real files may be changed.
    pub real_files: bool,
}

impl Access {
    /// A service behind a socket can change files and reach the network, so it takes both.
    #[cfg(unix)]
    pub(crate) fn has_local_services(self) -> bool {
        self.network && self.real_files
    }
}

/// All its paths are absolute, and have no links in them.
#[derive(Debug)]
pub struct Request<'a> {
    /// A folder that is shared with this process.
    pub scratch: &'a ScratchFolder,
    pub access: Access,
    /// The folders to copy.
    pub folders: &'a [PathBuf],
    /// Folders to copy too where that costs nothing.
    #[cfg_attr(not(target_os = "linux"), allow(dead_code))]
    pub optional_folders: &'a [PathBuf],
    /// More folders of hostcontract's own that may be changed.
    pub shared_folders: &'a [PathBuf],
    /// Files and folders outside the copies whose content is kept from the processes.
    #[cfg_attr(not(unix), allow(dead_code))]
    pub hidden_files: &'a [PathBuf],
    /// Whether a host may start a sandbox of its own in it, which Landlock does not allow.
    #[cfg_attr(not(target_os = "linux"), allow(dead_code))]
    pub may_nest: bool,
    pub copies: Copies,
    /// A copy to show at the path of its original too, where the system can mount it there.
    #[cfg_attr(not(target_os = "linux"), allow(dead_code))]
    pub installed: Option<&'a InstalledCopy>,
}

impl<'a> Request<'a> {
    /// One in which only `scratch` can be changed.
    pub fn around(scratch: &'a ScratchFolder) -> Self {
        let (access, copies) = Default::default();
        Self {
            scratch,
            access,
            folders: &[],
            optional_folders: &[],
            shared_folders: &[],
            hidden_files: &[],
            may_nest: false,
            installed: None,
            copies,
        }
    }

    /// The folders to copy that lie in no other.
    pub(super) fn outermost_folders(&self) -> Vec<PathBuf> {
        let mut folders = self.folders.to_vec();
        folders.sort();
        folders.dedup_by(|later, earlier| later.starts_with(earlier));
        folders
    }

    /// The installer's copy, unless it would hide itself or the scratch folder at the path of its original.
    #[cfg(target_os = "linux")]
    pub(super) fn mountable_copy(&self) -> Option<&InstalledCopy> {
        self.installed.filter(|own| !own.copy.starts_with(&own.real) && !self.scratch.path().starts_with(&own.real))
    }

    /// The real folders that may be changed.
    pub(super) fn own_folders(&self) -> Vec<PathBuf> {
        [&[self.scratch.path().to_owned()], self.shared_folders].concat()
    }
}

/// All that the processes of a sandbox have left behind so far.
#[derive(Debug)]
#[cfg_attr(not(target_os = "linux"), allow(dead_code))]
pub struct Activity {
    /// Each changed path, with a program that changed it.
    pub changes: Vec<(PathBuf, PathBuf)>,
    /// The program of each process that is running.
    pub running: Vec<PathBuf>,
}

#[derive(Debug, Default)]
pub(super) struct Layout {
    /// Each folder that has a copy, and where processes in the sandbox find that copy.
    pub places: Vec<(PathBuf, PathBuf)>,
    pub leases: Vec<Lease>,
    /// The installer's copy, if it is mounted at the path of its original.
    pub installed: Option<InstalledCopy>,
}

impl Layout {
    /// For a system that cannot mount a copy at the path of its original.
    pub(crate) fn mirrored(request: &Request<'_>, is_guarded: bool) -> io::Result<Self> {
        if request.folders.is_empty() {
            return Ok(Self::default());
        }
        let lease = request.copies.take(Recipe::Mirrored { folders: request.outermost_folders(), is_guarded }, None)?;
        Ok(Self { places: lease.places().to_vec(), leases: vec![lease], installed: None })
    }

    /// The folders in which processes may write, by the paths that they know.
    #[cfg_attr(not(unix), allow(dead_code))]
    pub(super) fn writable(&self, request: &Request<'_>) -> Vec<PathBuf> {
        self.places.iter().map(|(_, inside)| inside.clone()).chain(request.own_folders()).collect()
    }
}
