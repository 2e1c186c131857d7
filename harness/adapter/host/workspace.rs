//! The fresh copy of a project in which one case runs.

use crate::adapter::config::{Adapter, Plugin};
use crate::adapter::spec::{Action, Case, Preparation, Trigger};
use crate::system::process::{self, End, Limits, Transport};
use crate::system::sandbox::{Links, Request, Sandbox, Walls, copy_folder};
use crate::system::{files, repository};
use indexmap::IndexMap;
use std::io;
use std::path::{Path, PathBuf};
use std::time::Duration;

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
    /// Whether a case's files or setup have changed the copy.
    pub is_prepared: bool,
    scratch: PathBuf,
}

const SETUP_TIME: Duration = Duration::from_secs(600);
/// With an empty home, git would refuse to commit.
const GIT_IDENTITY: [(&str, &str); 4] = [
    ("GIT_AUTHOR_NAME", "test"),
    ("GIT_AUTHOR_EMAIL", "test@example.com"),
    ("GIT_COMMITTER_NAME", "test"),
    ("GIT_COMMITTER_EMAIL", "test@example.com"),
];

impl Workspace {
    /// `scratch` has no links in its path.
    pub fn new(adapter: &Adapter, confinement: Confinement, scratch: &Path, case: &Case) -> io::Result<Self> {
        let walls = match confinement {
            Confinement::InPlace => {
                return Ok(Self {
                    sandbox: Sandbox::default(),
                    folder: adapter.folder.clone(),
                    root: adapter.root.clone(),
                    is_in_place: true,
                    is_prepared: false,
                    scratch: scratch.to_owned(),
                });
            }
            Confinement::PlainCopy => Walls::None,
            Confinement::Copy(walls) => walls,
        };
        let touched = case.triggers().filter_map(|trigger| Some(adapter.folder.join(trigger.action.path()?)));
        let around: Vec<PathBuf> =
            touched.filter_map(|file| file.ancestors().skip(1).find_map(|folder| folder.canonicalize().ok())).collect();
        let sandbox = Sandbox::new(&Request {
            folders: &repository::folders_of(&adapter.root),
            optional_folders: &around,
            scratch,
            walls,
            may_use_namespaces: confinement != Confinement::PlainCopy,
        })?;
        let workspace = Self {
            folder: sandbox.inside(&adapter.folder),
            root: sandbox.inside(&adapter.root),
            sandbox,
            is_in_place: false,
            is_prepared: case.preparation.changes_files(),
            scratch: scratch.to_owned(),
        };
        repository::relink(&workspace.sandbox, &adapter.root)?;
        Ok(workspace)
    }

    /// Adds the case's files, and runs its setup with `variables`.
    pub fn prepare(
        &self,
        preparation: &Preparation,
        home: &Path,
        variables: &IndexMap<String, String>,
    ) -> io::Result<()> {
        for (path, content) in &preparation.files {
            let file = self.file_named(path, home);
            if file.starts_with(home) {
                file.parent().map_or(Ok(()), std::fs::create_dir_all)?;
                std::fs::write(&file, content)?;
            } else {
                self.sandbox.write(&file, content.as_bytes())?;
            }
            let readable = self.sandbox.readable(&file);
            if content.starts_with("#!") && !readable.is_symlink() {
                files::make_executable(&readable)?;
            }
        }
        let Some(setup) = &preparation.setup else { return Ok(()) };
        let mut command = std::process::Command::new("/bin/sh");
        self.sandbox
            .enter(command.args(["-ec", setup]).env_clear().envs(GIT_IDENTITY).envs(variables), &self.folder)?;
        let output = process::run(
            command,
            Transport::Pipes,
            b"",
            Limits { cancel: Some(&super::launcher::CANCELLED), ..Limits::of(SETUP_TIME) },
        )?;
        if output.end == End::Code(0) {
            return Ok(());
        }
        Err(io::Error::other(format!("its `setup` failed ({})", super::reply::Reply::of(&output).failure())))
    }

    /// The file that a case calls `path`, which may start with `~/`.
    pub fn file_named(&self, path: &str, home: &Path) -> PathBuf {
        path.strip_prefix("~/").map_or_else(|| self.path_of(path), |rest| home.join(rest))
    }

    /// Where this process can read what the case has made of `real`.
    pub fn prepared(&self, real: &Path) -> PathBuf {
        if self.is_prepared { self.sandbox.readable(&self.sandbox.inside(real)) } else { real.to_owned() }
    }

    /// Copies `plugin` as a host does when it installs one.
    pub fn copy_plugin(&self, plugin: &Plugin, to: &Path) -> io::Result<()> {
        let from = self.prepared(&plugin.folder);
        copy_folder(&from, to, Links::Followed, &[&from.join(".git"), &self.scratch, &self.prepared(&self.scratch)])
    }

    /// `trigger` with its path in the copy. A file that it reads exists there, and holds nothing from outside the project.
    pub fn place(&self, trigger: &Trigger) -> Trigger {
        let mut placed = trigger.clone();
        if let Action::Read(path) | Action::Edit { path, .. } = placed.action.call_mut() {
            *path = self.path_of(path).to_string_lossy().into_owned();
        }
        if let Action::Read(path) = &placed.action {
            let file = Path::new(path);
            let is_the_projects = self.is_the_projects(file);
            if !is_the_projects && self.sandbox.holds(file) {
                // Where this fails, `can_read` says so.
                let _ = self.sandbox.write(file, Action::OUTPUT.as_bytes());
            }
        }
        placed
    }

    fn is_the_projects(&self, inside: &Path) -> bool {
        let is_added = || {
            self.is_prepared
                && inside.starts_with(&self.root)
                && self.sandbox.readable(inside).symlink_metadata().is_ok_and(|file| file.is_file())
        };
        inside.canonicalize().map_or_else(|_| is_added(), |real| real.starts_with(&self.root))
    }

    /// Whether a host can read the file at `inside` without opening one from outside the project.
    pub fn can_read(&self, inside: &Path) -> bool {
        let is_replaced =
            || std::fs::read(self.sandbox.readable(inside)).is_ok_and(|content| content == Action::OUTPUT.as_bytes());
        self.is_the_projects(inside) || self.sandbox.holds(inside) && is_replaced()
    }

    /// Whether a host can write the file at `inside`, and only its copy changes.
    pub fn can_write(&self, inside: &Path) -> bool {
        let nearest = inside.ancestors().map(|path| self.sandbox.readable(path)).find(|path| path.exists());
        self.sandbox.holds(inside) && nearest.is_some_and(|path| files::is_writable(&path))
    }

    /// Where hooks find the file that a case calls `path`.
    pub fn path_of(&self, path: &str) -> PathBuf {
        self.sandbox.inside(&self.folder.join(path))
    }
}
