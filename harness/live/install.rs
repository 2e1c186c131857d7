//! The cache of pinned host builds.

use super::drivers::{self, Driver};
use super::error::{LiveError, doing};
use crate::table::Version;
use std::fs::{self, File};
use std::path::{Path, PathBuf};
use std::process::{Command, Stdio};

/// A folder of host builds. Any number of processes may share it.
#[derive(Debug, Clone)]
pub struct Cache(PathBuf);

impl Cache {
    /// The cache in `folder`.
    pub fn at(folder: impl Into<PathBuf>) -> Self {
        Self(folder.into())
    }

    /// `$HOSTCONTRACT_CACHE`, or else `hostcontract` in the user's cache folder.
    pub fn of_user() -> Result<Self, LiveError> {
        let variable = |name| std::env::var_os(name).filter(|value| !value.is_empty()).map(PathBuf::from);
        let general = || variable("XDG_CACHE_HOME").or_else(|| Some(variable("HOME")?.join(".cache")));
        variable("HOSTCONTRACT_CACHE")
            .or_else(|| Some(general()?.join("hostcontract")))
            .map(Self)
            .ok_or(LiveError::NoCache)
    }

    /// The program of one build. If it is not there, `on_fetch` is told the package, which is then fetched through npm.
    pub fn install(&self, host: &str, version: &Version, on_fetch: &dyn Fn(&str)) -> Result<PathBuf, LiveError> {
        let driver = drivers::of(host)?;
        let package = driver.package(version).ok_or_else(|| LiveError::NotInstallable { host: host.to_owned() })?;
        let builds = std::path::absolute(self.0.join("builds").join(host)).map_err(doing("use", &self.0))?;
        let folder = builds.join(version.to_string());
        if let Some(program) = find_program(driver, &folder) {
            return Ok(program);
        }

        fs::create_dir_all(&builds).map_err(doing("create", &builds))?;
        let lock_path = builds.join(format!(".{version}.lock"));
        let lock = File::create(&lock_path).map_err(doing("create", &lock_path))?;
        lock.lock().map_err(doing("lock", &lock_path))?;
        if let Some(program) = find_program(driver, &folder) {
            return Ok(program);
        }
        on_fetch(&package);
        // The build appears in one rename, so a reader never needs the lock and a killed install leaves none half there.
        let staging = builds.join(format!(".{version}.partial"));
        remove(&staging)?;
        fs::create_dir(&staging).map_err(doing("create", &staging))?;
        let no_program = || LiveError::NoProgram { package: package.clone(), program: driver.programs()[0] };
        let moved = fetch(&package, &staging).and_then(|unpacked| {
            find_program(driver, &unpacked).ok_or_else(no_program)?;
            remove(&folder)?;
            fs::rename(&unpacked, &folder).map_err(doing("create", &folder))
        });
        remove(&staging)?;
        moved.and_then(|()| find_program(driver, &folder).ok_or_else(no_program))
    }
}

fn remove(folder: &Path) -> Result<(), LiveError> {
    if folder.exists() { fs::remove_dir_all(folder).map_err(doing("remove", folder)) } else { Ok(()) }
}

/// Where in a package the program lies has changed between builds, so it is searched for.
fn find_program(driver: &dyn Driver, folder: &Path) -> Option<PathBuf> {
    let files = walkdir::WalkDir::new(folder).max_depth(4).sort_by_file_name().into_iter().flatten();
    let mut programs = files
        .filter(|entry| entry.file_type().is_file() && driver.programs().iter().any(|name| entry.file_name() == *name));
    programs.next().map(walkdir::DirEntry::into_path)
}

/// `npm pack` checks the archive against the registry's hash, obeys the user's npm settings, and runs no script.
fn fetch(package: &str, staging: &Path) -> Result<PathBuf, LiveError> {
    let failed = |reason: String| LiveError::Fetch { package: package.to_owned(), reason };
    let output = Command::new("npm")
        .args(["pack", "--loglevel=error", "--ignore-scripts", "--cache=npm-cache", "--", package])
        .current_dir(staging)
        .stdin(Stdio::null())
        .output()
        .map_err(LiveError::NoNpm)?;
    if !output.status.success() {
        let stderr = String::from_utf8_lossy(&output.stderr);
        let reason = crate::text::join(stderr.lines().map(|line| line.trim_start_matches("npm error ")).take(2), ": ");
        return Err(failed(if reason.is_empty() { output.status.to_string() } else { reason }));
    }
    let entries = fs::read_dir(staging).map_err(doing("read", staging))?;
    let archive = entries
        .flatten()
        .map(|entry| entry.path())
        .find(|path| path.extension().is_some_and(|extension| extension == "tgz"));
    let archive = archive.ok_or_else(|| failed("it wrote no archive".to_owned()))?;
    File::open(&archive)
        .and_then(|file| tar::Archive::new(flate2::read::GzDecoder::new(file)).unpack(staging))
        .map_err(doing("unpack", &archive))?;
    Ok(staging.join("package"))
}
