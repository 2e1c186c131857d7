//! The command line, end to end.

#![allow(clippy::unwrap_used, clippy::disallowed_methods)]

mod action;
mod adapters;
mod advice;
mod architecture;
mod bisecting;
mod cases;
mod check_up;
mod checking;
mod ci_reports;
mod closed_predictions;
mod closing;
mod configs;
mod copies;
mod copilot;
mod damaged_logs;
mod diffing;
mod doctor;
mod exporting;
mod fourth_host;
mod functions;
mod gaps;
mod harm;
mod imitation;

mod installing;
mod isolation;
mod learning;
mod limits;
mod linting;
mod manual;
mod matrix;
mod mods;
mod mutating;
#[path = "../common/newest.rs"]
mod newest;
mod older_builds;
mod other_runners;
mod outside_captures;
mod plugins_by_build;
mod powershell;
mod refusals;
mod secrets;
mod systems;

mod projects;
mod ranges;
mod real_hosts;
mod real_hosts_and_gaps;
mod real_hosts_and_texts;
mod real_hosts_as_judges;
mod real_hosts_for_orchestrators;
mod real_hosts_in_a_terminal;
mod real_hosts_in_projects;
mod real_hosts_in_steps;
mod real_hosts_through_sdks;
mod real_model;
mod recording;
mod reference;
mod released;
mod route_proofs;
mod saved_files;
mod scenarios;
mod server_logs;
mod serving;
mod shorter_files;
mod showing;
mod snapshots;
mod surfaces;
mod sweeping;
mod triggers;

use assert_cmd::Command;
use assert_cmd::assert::Assert;
use newest::newest;
use serde_json::Value;
use std::ffi::{OsStr, OsString};
use std::os::unix::fs::PermissionsExt;
use std::path::{Path, PathBuf};
use std::sync::LazyLock;

const BINARY: &str = env!("CARGO_BIN_EXE_hostcontract");

fn repository() -> &'static Path {
    Path::new(env!("CARGO_MANIFEST_DIR"))
}

/// This machine's PATH, with each folder that has a host replaced by one that links to its other programs.
static PATH_WITHOUT_HOSTS: LazyLock<OsString> = LazyLock::new(|| {
    const HOSTS: [&str; 5] = ["claude", "codex", "copilot", "opencode", "pi"];
    let without_hosts = |(place, folder): (usize, PathBuf)| {
        if !HOSTS.iter().any(|host| folder.join(host).exists()) {
            return folder;
        }
        let own = Path::new(env!("CARGO_TARGET_TMPDIR")).join(format!("path-{place}"));
        std::fs::create_dir_all(&own).unwrap();
        let programs = std::fs::read_dir(folder).unwrap().flatten();
        for program in programs.filter(|program| !HOSTS.iter().any(|host| program.file_name() == *host)) {
            _ = std::os::unix::fs::symlink(program.path(), own.join(program.file_name()));
        }
        own
    };
    std::env::join_paths(std::env::split_paths(&std::env::var_os("PATH").unwrap()).enumerate().map(without_hosts))
        .unwrap()
});

/// Starts `path` so that hostcontract predicts unless it is told `--live`, and finds no host of this machine's.
fn program(path: impl AsRef<OsStr>) -> std::process::Command {
    let mut command = std::process::Command::new(path);
    command.env("PATH", &*PATH_WITHOUT_HOSTS).env("HOSTCONTRACT_OFFLINE", "1");
    command
}

/// The program, run in the repository with the words of `line` as arguments.
fn hostcontract(line: &str) -> Command {
    let mut command = Command::from_std(program(BINARY));
    command.current_dir(repository()).env_remove("CLICOLOR_FORCE").args(newest(line).split_whitespace());
    command
}

/// A shell that runs `command` in the repository, with the program on its PATH.
fn shell(command: &str) -> Command {
    let search_path = format!("{}:/usr/bin:/bin:/usr/local/bin", Path::new(BINARY).parent().unwrap().display());
    let mut shell = Command::from_std(program("sh"));
    shell.args(["-c", command]).current_dir(repository()).env("PATH", search_path).env("NO_COLOR", "1");
    shell.env_remove("COLUMNS");
    shell
}

/// Whether expected outputs are to be written, and not compared.
fn is_updating() -> bool {
    std::env::var_os("HOSTCONTRACT_UPDATE").is_some()
}

trait Outputs {
    fn out(&self) -> String;
    fn err(&self) -> String;

    fn json(&self) -> Value {
        serde_json::from_str(&self.out()).unwrap()
    }

    #[track_caller]
    fn prints(&self, words: &str) -> &Self {
        assert!(
            self.out().contains(&newest(words)),
            "no {words:?} in:\n{}\nstandard error:\n{}",
            self.out(),
            self.err()
        );
        self
    }

    #[track_caller]
    fn prints_to_stderr(&self, words: &str) -> &Self {
        assert!(
            self.err().contains(&newest(words)),
            "no {words:?} in:\n{}\nstandard output:\n{}",
            self.err(),
            self.out()
        );
        self
    }

    /// For a table of cases of which some are findings, on standard output, and some stop the command with an error.
    #[track_caller]
    fn says(&self, words: &str) -> &Self {
        let words = &newest(words);
        assert!(
            self.out().contains(words) || self.err().contains(words),
            "no {words:?} in:\n{}{}",
            self.out(),
            self.err()
        );
        self
    }
}

impl Outputs for Assert {
    fn out(&self) -> String {
        String::from_utf8_lossy(&self.get_output().stdout).into_owned()
    }

    fn err(&self) -> String {
        String::from_utf8_lossy(&self.get_output().stderr).into_owned()
    }
}

struct Folder(tempfile::TempDir);

impl Folder {
    fn new() -> Self {
        Self(tempfile::tempdir().unwrap())
    }

    fn repository() -> Self {
        let folder = Self::new();
        assert!(
            std::process::Command::new("git")
                .args(["init", "-q", "-b", "main"])
                .arg(folder.path(""))
                .status()
                .unwrap()
                .success()
        );
        folder
    }

    fn path(&self, name: &str) -> PathBuf {
        self.0.path().join(name)
    }

    fn write(&self, name: &str, content: impl AsRef<[u8]>) -> PathBuf {
        let path = self.path(name);
        std::fs::create_dir_all(path.parent().unwrap()).unwrap();
        std::fs::write(&path, content).unwrap();
        path
    }

    fn script(&self, name: &str, body: &str) -> PathBuf {
        // Another process writes it. A test that forks while this one has the file open would make it "busy".
        let (source, path) = (self.write(&format!("{name}.source"), format!("#!/bin/sh\n{body}\n")), self.path(name));
        assert!(std::process::Command::new("cp").args([&source, &path]).status().unwrap().success());
        std::fs::set_permissions(&path, std::fs::Permissions::from_mode(0o755)).unwrap();
        path
    }

    fn read(&self, name: &str) -> String {
        std::fs::read_to_string(self.path(name)).unwrap()
    }

    fn names_in(&self, name: &str) -> Vec<String> {
        let entries = walkdir::WalkDir::new(self.path(name)).min_depth(1).sort_by_file_name().into_iter().flatten();
        entries.map(|entry| entry.path().strip_prefix(self.path(name)).unwrap().display().to_string()).collect()
    }

    /// Copies the repository's tables to `hosts/`.
    fn with_tables() -> Self {
        let folder = Self::new();
        let files = walkdir::WalkDir::new(repository().join("hosts"))
            .into_iter()
            .flatten()
            .filter(|entry| entry.path().is_file());
        for file in files {
            folder.write(
                file.path().strip_prefix(repository()).unwrap().to_str().unwrap(),
                std::fs::read(file.path()).unwrap(),
            );
        }
        folder
    }

    #[track_caller]
    fn replace(&self, name: &str, old: &str, new: &str) {
        assert!(self.read(name).contains(old), "{name} has no {old:?}");
        self.write(name, self.read(name).replace(old, new));
    }

    /// The program, run in this folder.
    fn run(&self, line: &str) -> Assert {
        hostcontract(line).current_dir(self.path("")).assert()
    }

    /// Waits until another process has written a line to `name`.
    fn await_line(&self, name: &str) -> String {
        for _ in 0..3000 {
            match std::fs::read_to_string(self.path(name)) {
                Ok(text) if text.ends_with('\n') => return text,
                _ => std::thread::sleep(std::time::Duration::from_millis(10)),
            }
        }
        panic!("{name} was never written");
    }
}
