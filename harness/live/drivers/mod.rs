//! The only code that knows a host by name: its package, settings, launch and model API.

mod claude;
mod codex;
mod cursor;
mod extra_hooks;

use super::error::LiveError;
use super::plan::{Plan, Scratch};
use super::process::HostProcess;
use super::scenario::{Step, TreeSize, Turn};
use super::standin::{Wire, skill_marker};
use crate::table::{Conditions, Version};
use futures_util::future::LocalBoxFuture;
use std::path::{Path, PathBuf};
use std::process::ExitStatus;
use std::sync::Mutex;
use std::time::Duration;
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

    fn run_turn<'a>(&self, launch: &'a Launch<'a>) -> LocalBoxFuture<'a, io::Result<TurnEnd>>;
}

pub(super) fn of(host: &str) -> Result<&'static dyn Driver, LiveError> {
    match host {
        "claude" => Ok(&claude::Claude),
        "codex" => Ok(&codex::Codex),
        "cursor" => Ok(&cursor::Cursor),
        _ => Err(LiveError::NoDriver { host: host.to_owned() }),
    }
}

/// What all turns of a run share.
pub(super) struct Stage<'a> {
    pub plan: &'a Plan,
    /// The stand-in's URL, unless the model is real.
    pub stand_in: Option<&'a str>,
    pub host_time: Mutex<Duration>,
}

pub(super) struct Launch<'a> {
    pub stage: &'a Stage<'a>,
    pub turn: &'a Turn,
    pub is_first: bool,
    pub resume: Option<&'a str>,
    pub prompt: &'a str,
}

pub(super) struct TurnEnd {
    pub status: ExitStatus,
    /// The session that the host says it ran.
    pub session: Option<String>,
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

impl Stage<'_> {
    /// Fills the throwaway home and workspace.
    pub fn furnish(&self, driver: &dyn Driver) -> io::Result<()> {
        let Plan { scenario, scratch, .. } = self.plan;
        let workspace = scratch.workspace();
        for (path, content) in &scenario.files {
            write(&workspace.join(path), content)?;
        }
        for (folder, text) in &scenario.instructions {
            write(&workspace.join(folder).join(driver.instructions_file()), text)?;
        }
        for step in scenario.steps() {
            match step {
                Step::Touch(_) => write(&scratch.watched_file(), "")?,
                Step::AddDirectory(path) => fs::create_dir_all(workspace.join(path))?,
                _ => {}
            }
        }
        if let Some(original) = &self.plan.sign_in {
            let copy = driver.sign_in_file(scratch);
            copy.parent().map_or(Ok(()), fs::create_dir_all)?;
            fs::copy(original, copy)?;
        }
        driver.configure(self)
    }

    fn uses(&self, test: impl Fn(&Step) -> bool) -> bool {
        self.plan.scenario.steps().any(test)
    }

    fn uses_mcp(&self) -> bool {
        self.uses(|step| matches!(step, Step::Mcp(_)))
    }

    fn uses_skills(&self) -> bool {
        self.uses(|step| matches!(step, Step::Skill(_) | Step::SkillCommand(_)))
    }

    /// Writes the scenario's skills into `folder`. One that a command starts also gets `inline_command`.
    fn write_skills(&self, folder: &Path, inline_command: &str) -> io::Result<()> {
        self.plan.scenario.steps().try_for_each(|step| {
            let (Step::Skill(name) | Step::SkillCommand(name)) = step else { return Ok(()) };
            let command = if self.uses(|step| *step == Step::SkillCommand(name.clone())) { inline_command } else { "" };
            let text = format!(
                "---\nname: {name}\ndescription: A probe for contract tests.\n---\nSay hello. {} {command}\n",
                skill_marker(name)
            );
            write(&folder.join(name).join("SKILL.md"), text)
        })
    }

    fn start(&self, command: tokio::process::Command) -> io::Result<HostProcess<'_>> {
        HostProcess::start(command, self.plan, &self.host_time)
    }
}

impl Launch<'_> {
    fn is_to_be_interrupted(&self) -> bool {
        self.turn.has(|step| matches!(step, Step::Interrupt(_)))
    }

    /// Resolves once the command of an `interrupt` step runs.
    async fn interrupt_cue(&self) {
        while !self.stage.plan.scratch.interrupt_cue().exists() {
            tokio::time::sleep(Duration::from_millis(20)).await;
        }
    }
}
