//! The only code that knows a host by name: its package, settings, launch and model API.

mod claude;
mod codex;
mod cursor;
mod extra_hooks;
mod stage;

pub(super) use stage::{CUE_POLL, Launch, Session, Stage};

use super::error::LiveError;
use super::plan::Scratch;
use super::scenario::TreeSize;
use super::standin::Wire;
use crate::table::{Channel, Conditions, Version};
use futures_util::future::LocalBoxFuture;
use serde_json::Value;
use std::path::{Path, PathBuf};
use std::process::ExitStatus;
use std::{fs, io};

const PLUGIN: &str = "probe-plugin";
const DUMMY_KEY: &str = "hostcontract-dummy-key";
/// A limit that no scenario reaches, for the condition `depth=custom`.
const RAISED_LIMIT: u32 = 256;

/// A host's own file in the user's real home, which no run may change.
pub(super) struct Guarded {
    pub path: PathBuf,
    /// For a JSON file that also holds state which the host rewrites at each start, the keys that are settings.
    pub only_keys: &'static [&'static str],
}

pub(super) trait Driver: Sync {
    /// The names that its program may have.
    fn programs(&self) -> &'static [&'static str];

    /// The npm package of a build for this system.
    fn package(&self, version: &Version) -> Option<String>;

    /// The npm package that has every published version.
    fn listed_package(&self) -> Option<&'static str> {
        None
    }

    /// `None` for a host that cannot be pointed at another model.
    fn wire(&self) -> Option<&'static dyn Wire>;

    /// What a tree counts for against the table's depth limit.
    fn depth_needed(&self, _: &Conditions, size: TreeSize) -> u32 {
        size.depth
    }

    fn instructions_file(&self) -> &'static str;

    fn settings_file(&self, scratch: &Scratch) -> PathBuf;

    /// Where a copy of the user's sign-in file goes.
    fn sign_in_file(&self, scratch: &Scratch) -> PathBuf;

    fn guarded(&self, real_home: &Path) -> Vec<Guarded>;

    /// Writes the host's settings, hooks and plugin.
    fn configure(&self, stage: &Stage<'_>) -> io::Result<()>;

    /// The variables that give it the throwaway settings, and point it at the stand-in.
    fn variables(&self, stage: &Stage<'_>) -> Vec<(String, String)>;

    /// What has to be done with the host itself before the first turn.
    fn prepare<'a>(&self, _: &'a Stage<'a>) -> LocalBoxFuture<'a, io::Result<()>> {
        Box::pin(async { Ok(()) })
    }

    /// Gives how the process ended, or `None` if it was left running for the next turn.
    fn run_turn<'a>(&self, launch: &'a Launch<'a>) -> LocalBoxFuture<'a, io::Result<Option<ExitStatus>>>;

    /// Whether a row of a transcript is one that a resume reads the conversation from.
    fn is_conversation(&self, _row: &Value) -> bool {
        true
    }

    /// The channel that a process with these arguments writes to standard output.
    fn output_channel(&self, arguments: &[String]) -> Option<Channel> {
        arguments.iter().any(|word| word.ends_with("stream-json")).then_some(Channel::Stream)
    }
}

pub(super) fn of(host: &str) -> Result<&'static dyn Driver, LiveError> {
    match host {
        "claude" => Ok(&claude::Claude),
        "codex" => Ok(&codex::Codex),
        "cursor" => Ok(&cursor::Cursor),
        _ => Err(LiveError::NoDriver { host: host.to_owned() }),
    }
}

fn write(path: &Path, content: impl ToString) -> io::Result<()> {
    path.parent().map_or(Ok(()), fs::create_dir_all)?;
    fs::write(path, content.to_string())
}

/// `linux-x64` and the like, as both vendors name their packages.
fn npm_platform() -> Option<String> {
    let system =
        [("linux", "linux"), ("macos", "darwin")].into_iter().find(|(rust, _)| *rust == std::env::consts::OS)?.1;
    let processor =
        [("x86_64", "x64"), ("aarch64", "arm64")].into_iter().find(|(rust, _)| *rust == std::env::consts::ARCH)?.1;
    Some(format!("{system}-{processor}"))
}

/// A host's settings folder in the real home, unless `variable` moves it.
fn real_settings(variable: &str, default: PathBuf) -> PathBuf {
    std::env::var_os(variable).filter(|value| !value.is_empty()).map_or(default, PathBuf::from)
}

fn guard_all(folder: &Path, names: &[&str]) -> Vec<Guarded> {
    names.iter().map(|name| Guarded { path: folder.join(name), only_keys: &[] }).collect()
}
