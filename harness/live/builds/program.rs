//! Finds the host's program: a pinned build in the cache, or the one on PATH.

use crate::live::drivers::{Driver, UNPACKED};
use crate::live::error::{LiveError, doing};
use crate::live::protocol::Scratch;
use crate::system::process::{self, Limits, Transport};
use crate::system::sandbox::{Request, Sandbox, Walls};
use crate::table::{Table, Version};
use std::path::{Path, PathBuf};
use std::process::Command;
use std::time::Duration;

const SYSTEM_PATH: &str = "/usr/bin:/bin:/usr/local/bin";
const VERSION_TIMEOUT: Duration = Duration::from_secs(20);

pub(in crate::live) struct Program {
    pub path: PathBuf,
    pub version: Version,
    /// The PATH that it gets.
    pub search_path: String,
}

impl Program {
    pub fn pinned(path: PathBuf, version: Version) -> Self {
        let is_script = path.extension().is_some_and(|extension| extension == "js");
        Self { search_path: if is_script { with_node() } else { SYSTEM_PATH.to_owned() }, path, version }
    }

    pub fn find_on_path(driver: &dyn Driver) -> Option<PathBuf> {
        driver
            .programs()
            .iter()
            .filter(|name| !name.ends_with(".js"))
            .find_map(|name| std::path::absolute(which::which(name).ok()?).ok())
    }

    pub fn on_path(driver: &dyn Driver, table: &Table, scratch: &Scratch) -> Result<Self, LiveError> {
        let example = table.verified().last().map(Version::to_string).unwrap_or_default();
        let path = Self::find_on_path(driver).ok_or_else(|| LiveError::NotOnPath {
            host: table.name().to_owned(),
            program: driver.programs()[0],
            example,
        })?;
        let search_path = with_node();
        let output = ask_version(&path, &search_path, scratch)?;
        let mut words =
            output.split_whitespace().map(|word| word.trim_start_matches('v')).filter(|word| word.contains('.'));
        match words.find_map(|word| word.parse().ok()) {
            Some(version) => Ok(Self { path, version, search_path }),
            None => Err(LiveError::NoVersion {
                path,
                output: format!("it printed {:?}", crate::text::clip(output.trim(), 200)),
            }),
        }
    }
}

/// A host that npm installed may be a script for the Node.js of the user's PATH.
fn with_node() -> String {
    let folder =
        which::which("node").ok().and_then(|node| Some(node.canonicalize().ok()?.parent()?.to_str()?.to_owned()));
    folder.map_or(SYSTEM_PATH.to_owned(), |folder| format!("{folder}:{SYSTEM_PATH}"))
}

fn ask_version(program: &Path, search_path: &str, scratch: &Scratch) -> Result<String, LiveError> {
    let mut command = Command::new(program);
    command
        .arg("--version")
        .env_clear()
        .env("PATH", search_path)
        .env("HOME", scratch.home())
        .env("TMPDIR", scratch.temp());
    command.current_dir(scratch.workspace());
    let output =
        process::run(command, Transport::Pipes, b"", Limits::of(VERSION_TIMEOUT)).map_err(doing("run", program))?;
    Ok(String::from_utf8_lossy(&output.stdout).into_owned())
}

/// Has a program that unpacks itself do so now, beside itself. Every run would otherwise do it anew, in its own home.
pub(super) fn unpack(driver: &dyn Driver, program: &Path) -> Result<(), LiveError> {
    let Some(variable) = driver.unpacking_variable() else { return Ok(()) };
    let (folder, mut command) = (program.with_file_name(""), Command::new(program));
    let home = folder.join(UNPACKED);
    command.arg("--version").env_clear().env("PATH", SYSTEM_PATH).env("HOME", &home).env(variable, &home);
    let request = Request {
        folders: &[],
        optional_folders: &[],
        scratch: &folder,
        walls: Walls::WritesAndNetwork,
        may_use_namespaces: true,
    };
    let started = std::fs::create_dir_all(&home).and_then(|()| Sandbox::new(&request)?.enter(&mut command, &home));
    started
        .and_then(|_| process::run(command, Transport::Pipes, b"", Limits::of(6 * VERSION_TIMEOUT)))
        .map(drop)
        .map_err(doing("run", program))
}
