//! The sandbox around everything of the user's that hostcontract starts, with a throwaway copy of some folders.
//!
//! By default, a process in it cannot write outside the copy, reach the network or a local service, or signal another
//! process of the user's. Each system has its own means for that, which counts only once a probe has failed to get out.

#[cfg(target_os = "linux")]
mod linux;
mod request;
#[cfg(any(target_os = "macos", all(unix, test)))]
#[cfg_attr(not(target_os = "macos"), allow(dead_code))]
mod seatbelt;
#[cfg(unix)]
mod targets;
#[cfg(not(any(target_os = "linux", target_os = "macos")))]
mod unsupported;

pub use request::{Access, Activity, Means, Request};

use crate::copy::{Copies, Recipe};
use crate::process;
use crate::process::{Confined, End, Entry, Limits, Transport};
#[cfg(target_os = "linux")]
use linux as native;
use request::Layout;
#[cfg(target_os = "macos")]
use seatbelt as native;
use std::io;
use std::path::{Path, PathBuf};
use std::process::Command;
use std::sync::OnceLock;
use std::sync::atomic::{AtomicBool, Ordering};
use std::time::Duration;
#[cfg(not(any(target_os = "linux", target_os = "macos")))]
use unsupported as native;

/// For programs that use the library, it stands for `--no-sandbox`.
const NO_SANDBOX: &str = "HOSTCONTRACT_NO_SANDBOX";

static MAY_DO_WITHOUT: AtomicBool = AtomicBool::new(false);

/// No means holds on this system.
#[derive(Debug, Clone, thiserror::Error)]
#[error("no sandbox is available on this system, so nothing was started: {cause}; {}", Self::help())]
pub struct NoSandbox {
    pub cause: String,
}

impl NoSandbox {
    pub fn help() -> String {
        format!(
            "{}; or, if you have read and trust everything that the test starts, add --no-sandbox (or set {NO_SANDBOX}=1), \
             which lets it reach the network and your files",
            native::ADVICE
        )
    }
}

/// The means that a probe has failed to get through. `None` if there is none, and the user has agreed to do without.
fn setup() -> Result<Option<native::Setup>, NoSandbox> {
    static FOUND: OnceLock<Result<native::Setup, String>> = OnceLock::new();
    let is_agreed =
        || MAY_DO_WITHOUT.load(Ordering::Relaxed) || std::env::var_os(NO_SANDBOX).is_some_and(|set| set == "1");
    match FOUND.get_or_init(native::Setup::find) {
        Ok(setup) => Ok(Some(*setup)),
        Err(_) if is_agreed() => Ok(None),
        Err(cause) => Err(NoSandbox { cause: cause.clone() }),
    }
}

/// What was started in it has to be dropped first.
#[derive(Debug)]
pub struct Sandbox {
    boundary: Option<native::Boundary>,
    layout: Layout,
    copies: Copies,
    scratch: PathBuf,
    access: Access,
}

impl Sandbox {
    /// From now on, processes start even if this system gives no sandbox. One that it gives is still used.
    pub fn allow_running_without() {
        MAY_DO_WITHOUT.store(true, Ordering::Relaxed);
    }

    pub fn means() -> Result<Means, NoSandbox> {
        Ok(setup()?.map_or(Means::Nothing, native::Setup::means))
    }

    pub fn new(request: &Request<'_>) -> io::Result<Self> {
        let (boundary, layout) = match setup().map_err(io::Error::other)? {
            Some(setup) => native::Boundary::new(setup, request).map(|(boundary, layout)| (Some(boundary), layout))?,
            None => (None, Layout::mirrored(request, false)?),
        };
        let access = if boundary.is_some() { request.access } else { Access { network: true, real_files: true } };
        let scratch = request.scratch.path().to_owned();
        std::fs::write(scratch.join(process::InSandbox::MARKER), "")?;
        Ok(Self { boundary, layout, copies: request.copies.clone(), scratch, access })
    }

    /// What its processes can do.
    pub fn access(&self) -> Access {
        self.access
    }

    /// `None` on a system that cannot tell.
    pub fn activity(&self) -> Option<Activity> {
        #[cfg(target_os = "linux")]
        return self.boundary.as_ref()?.activity();
        #[cfg(not(target_os = "linux"))]
        None
    }

    /// Has `command` start in the sandbox, in `folder`, with only the variables that it sets.
    pub fn confine(&self, mut command: Command, folder: &Path) -> io::Result<Confined> {
        let entry = match &self.boundary {
            Some(boundary) => boundary.entry(&mut command, folder)?,
            None => {
                command.current_dir(folder);
                Entry::default()
            }
        };
        Confined::under_a_keeper(command, entry, &self.scratch)
    }

    /// The path at which processes in the sandbox find the copy of `real`.
    pub fn inside(&self, real: &Path) -> PathBuf {
        if let Some(installed) = &self.layout.installed {
            return installed.original(real);
        }
        let places = &self.layout.places;
        let in_a_copy =
            places.iter().find_map(|(folder, copy)| Some(copy.iter().chain(real.strip_prefix(folder).ok()?).collect()));
        // The copies lie in the temporary folder, which may be in the project.
        in_a_copy.filter(|_| !places.iter().any(|(_, copy)| real.starts_with(copy))).unwrap_or_else(|| real.to_owned())
    }

    /// The path at which this process can read what the sandbox has at `inside`.
    pub fn readable(&self, inside: &Path) -> PathBuf {
        self.boundary.as_ref().map_or_else(|| inside.to_owned(), |boundary| boundary.readable(inside))
    }

    /// Whether a change at `inside` stays in a copy, wherever the links on its way lead.
    pub fn holds(&self, inside: &Path) -> bool {
        // A mounted copy has the path of its original, so the original's links tell.
        crate::files::real_path(inside).is_some_and(|real| {
            !real.iter().any(|part| part == "..") && self.layout.places.iter().any(|(_, copy)| real.starts_with(copy))
        })
    }

    /// Replaces the file at `inside`, which must lie in a copy or in the scratch folder, and makes its folder if need be.
    pub fn write(&self, inside: &Path, content: &[u8]) -> io::Result<()> {
        let refuse = |cause: &str| {
            io::Error::other(format!("cannot write {} in the copy of the project: {cause}", inside.display()))
        };
        if !self.holds(inside) && !inside.starts_with(&self.scratch) {
            return Err(refuse("the path is outside the project"));
        }
        // A process in the sandbox follows links as a hook does. This one would follow them to the real files.
        let mut command = Command::new("/bin/sh");
        command.args(["-c", r#"[ -d "${1%/*}/" ] || mkdir -p "${1%/*}/" && cat >"$1""#, "sh"]);
        command.arg(inside).env("PATH", "/usr/bin:/bin");
        let confined = self.confine(command, Path::new("/"))?;
        let output = process::run(confined, Transport::Pipes, content, Limits::of(Duration::from_secs(60)))?;
        if output.end == End::Code(0) { Ok(()) } else { Err(refuse(String::from_utf8_lossy(&output.stderr).trim())) }
    }

    /// Puts a copy of a plugin at `to`, which lies in the scratch folder, as a host installs it.
    /// With `source`, its files are read from there.
    pub fn install(&mut self, plugin: Recipe, source: Option<&Path>, to: &Path) -> io::Result<()> {
        let mut lease = self.copies.take(plugin, source)?;
        lease.move_to(to)?;
        self.layout.leases.push(lease);
        Ok(())
    }
}

impl Drop for Sandbox {
    fn drop(&mut self) {
        let changed = self.boundary.take().map(native::Boundary::close).unwrap_or_default();
        for lease in self.layout.leases.iter_mut() {
            lease.note(changed.clone());
        }
    }
}
