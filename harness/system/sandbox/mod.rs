//! A throwaway copy of some folders, and walls around the processes that run in it.
//!
//! Where Linux gives namespaces, each copy is mounted at its folder's own path, so absolute paths lead into it too.
//! Elsewhere the copies lie in a scratch folder, and there are no walls.

mod copy;
#[cfg(target_os = "linux")]
mod mounts;
#[cfg(target_os = "linux")]
mod namespaces;
#[cfg(not(target_os = "linux"))]
#[path = "no_namespaces.rs"]
mod namespaces;
mod request;

pub(crate) use copy::{Links, copy_folder};
pub(crate) use request::{Request, Walls};

use super::process::{self, End, Limits, Transport};
use namespaces::Namespaces;
use std::io;
use std::path::{Path, PathBuf};
use std::process::Command;
use std::time::Duration;

#[derive(Debug, Default)]
pub(crate) struct Sandbox {
    namespaces: Option<Namespaces>,
    /// Each folder that has a copy, and where processes in the sandbox find that copy.
    copies: Vec<(PathBuf, PathBuf)>,
    walls: Walls,
}

impl Sandbox {
    /// Whether this system can put up walls.
    pub fn can_have_walls() -> bool {
        std::env::var_os(super::PORTABLE).is_none() && Namespaces::are_available()
    }

    /// Gives the best that this system offers. The default value is no copy at all.
    pub fn new(request: &Request<'_>) -> io::Result<Self> {
        if request.may_use_namespaces && Self::can_have_walls() {
            let (namespaces, folders) = Namespaces::new(request)?;
            let copies = folders.into_iter().map(|folder| (folder.clone(), folder)).collect();
            return Ok(Self { namespaces: Some(namespaces), copies, walls: request.walls });
        }
        let mut copies = Vec::new();
        for (index, folder) in request.outermost_folders().into_iter().enumerate() {
            // Hooks may go by the name of their project's folder.
            let copy = request.scratch.join(format!("copy-{index}")).join(folder.file_name().unwrap_or_default());
            copy_folder(folder, &copy, Links::Kept, &[request.scratch])?;
            copies.push((folder.to_owned(), copy));
        }
        Ok(Self { namespaces: None, copies, walls: Walls::None })
    }

    /// The walls that a probe has failed to get through.
    pub fn walls(&self) -> Walls {
        self.walls
    }

    /// The path at which processes in the sandbox find the copy of `real`.
    pub fn inside(&self, real: &Path) -> PathBuf {
        let in_a_copy = self
            .copies
            .iter()
            .find_map(|(folder, copy)| Some(copy.iter().chain(real.strip_prefix(folder).ok()?).collect()));
        in_a_copy.unwrap_or_else(|| real.to_owned())
    }

    /// The path at which this process can read what the sandbox has at `inside`.
    pub fn readable(&self, inside: &Path) -> PathBuf {
        self.namespaces.as_ref().map_or_else(|| inside.to_owned(), |namespaces| namespaces.readable(inside))
    }

    /// Whether a change at `inside` stays in a copy, wherever the links on its way lead.
    pub fn holds(&self, inside: &Path) -> bool {
        // A mounted copy has the path of its original, so the original's links tell.
        let nearest =
            inside.ancestors().find_map(|path| Some((path.canonicalize().ok()?, inside.strip_prefix(path).ok()?)));
        nearest.is_some_and(|(real, rest)| {
            !rest.iter().any(|part| part == "..") && self.copies.iter().any(|(_, copy)| real.starts_with(copy))
        })
    }

    /// Has `command` start in the sandbox, in `folder`.
    pub fn enter(&self, command: &mut Command, folder: &Path) -> io::Result<()> {
        match &self.namespaces {
            Some(namespaces) => namespaces.enter(command, folder)?,
            None => _ = command.current_dir(folder),
        }
        Ok(())
    }

    /// Replaces the file at `inside`, which must lie in a copy, and makes its folder if need be.
    pub fn write(&self, inside: &Path, content: &[u8]) -> io::Result<()> {
        let refuse = |cause: &str| io::Error::other(format!("cannot write {} in the copy: {cause}", inside.display()));
        if !self.holds(inside) {
            return Err(refuse("it lies outside the project"));
        }
        // A process in the sandbox follows links as a hook does. This one would follow them to the real files.
        let mut command = Command::new("/bin/sh");
        command.args(["-c", r#"mkdir -p "${1%/*}/" && cat >"$1""#, "sh"]).arg(inside);
        self.enter(command.env_clear().env("PATH", "/usr/bin:/bin"), Path::new("/"))?;
        let output = process::run(command, Transport::Pipes, content, Limits::of(Duration::from_secs(60)))?;
        if output.end == End::Code(0) { Ok(()) } else { Err(refuse(String::from_utf8_lossy(&output.stderr).trim())) }
    }
}
