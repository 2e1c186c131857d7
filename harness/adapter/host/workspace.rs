//! The fresh copy of a project in which one case runs.

use crate::adapter::config::Adapter;
use crate::adapter::spec::{Action, Trigger};
use crate::system::sandbox::{Request, Sandbox, Walls};
use std::io;
use std::path::{Path, PathBuf};

/// How a case is kept from the user's own files.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub(crate) enum Confinement {
    /// Not at all.
    InPlace,
    /// By a copy that any process can enter.
    PlainCopy,
    /// By a copy, and by these walls where the system has them.
    Copy(Walls),
}

#[derive(Debug)]
pub(crate) struct Workspace {
    pub sandbox: Sandbox,
    /// The folder that the host starts in, as hooks see it.
    pub folder: PathBuf,
    /// The same of the root of its repository.
    root: PathBuf,
    pub is_in_place: bool,
}

impl Workspace {
    /// `scratch` has no links in its path. `touched` is a file that the case reads or edits.
    pub fn new(adapter: &Adapter, confinement: Confinement, scratch: &Path, touched: Option<&str>) -> io::Result<Self> {
        let walls = match confinement {
            Confinement::InPlace => {
                return Ok(Self {
                    sandbox: Sandbox::default(),
                    folder: adapter.folder.clone(),
                    root: adapter.root.clone(),
                    is_in_place: true,
                });
            }
            Confinement::PlainCopy => Walls::None,
            Confinement::Copy(walls) => walls,
        };
        let touched = touched.map(|path| adapter.folder.join(path));
        let around =
            touched.iter().flat_map(|file| file.ancestors().skip(1)).find_map(|folder| folder.canonicalize().ok());
        let sandbox = Sandbox::new(&Request {
            folders: &adapter.folders_to_copy(),
            optional_folders: around.as_slice(),
            scratch,
            walls,
            may_use_namespaces: confinement != Confinement::PlainCopy,
        })?;
        let workspace = Self {
            folder: sandbox.inside(&adapter.folder),
            root: sandbox.inside(&adapter.root),
            sandbox,
            is_in_place: false,
        };
        workspace.relink_git(adapter)?;
        Ok(workspace)
    }

    /// Points a worktree's copy at the copy of its git state.
    fn relink_git(&self, adapter: &Adapter) -> io::Result<()> {
        let link = adapter.root.join(".git");
        let text = std::fs::read_to_string(&link).unwrap_or_default();
        match text.strip_prefix("gitdir:").and_then(|path| adapter.root.join(path.trim()).canonicalize().ok()) {
            Some(state) if self.sandbox.inside(&state) != state => std::fs::write(
                self.sandbox.inside(&link),
                format!("gitdir: {}\n", self.sandbox.inside(&state).display()),
            ),
            _ => Ok(()),
        }
    }

    /// `trigger` with its path in the copy. A file that it reads exists there, and holds nothing from outside the project.
    pub fn place(&self, trigger: &Trigger) -> Trigger {
        let mut placed = trigger.clone();
        if let Action::Read(path) | Action::Edit { path, .. } = &mut placed.action {
            *path = self.path_of(path).to_string_lossy().into_owned();
        }
        if let Action::Read(path) = &placed.action {
            let file = Path::new(path);
            let is_the_projects = file.canonicalize().is_ok_and(|real| real.starts_with(&self.root));
            if !is_the_projects && self.sandbox.holds(file) {
                // Where this fails, `can_read` says so.
                let _ = self.sandbox.write(file, Action::OUTPUT.as_bytes());
            }
        }
        placed
    }

    /// Whether a host can read the file at `inside` without opening one from outside the project.
    pub fn can_read(&self, inside: &Path) -> bool {
        let is_replaced =
            || std::fs::read(self.sandbox.readable(inside)).is_ok_and(|content| content == Action::OUTPUT.as_bytes());
        inside.canonicalize().is_ok_and(|real| real.starts_with(&self.root))
            || self.sandbox.holds(inside) && is_replaced()
    }

    /// Whether a host can write the file at `inside`, and only its copy changes.
    pub fn can_write(&self, inside: &Path) -> bool {
        let nearest = inside.ancestors().map(|path| self.sandbox.readable(path)).find(|path| path.exists());
        self.sandbox.holds(inside)
            && nearest.is_some_and(|path| rustix::fs::access(path, rustix::fs::Access::WRITE_OK).is_ok())
    }

    /// Where hooks find the file that a case calls `path`.
    pub fn path_of(&self, path: &str) -> PathBuf {
        self.sandbox.inside(&self.folder.join(path))
    }
}
