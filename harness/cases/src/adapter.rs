//! An `[adapter]` of the file: where a host's hooks come from.

use hostcontract_base::toml_file::Mistake;
use hostcontract_sandbox::ScratchFolder;
use hostcontract_sandbox::copy::{InstalledCopy, Lease};
use serde::Deserialize;
use std::path::{Path, PathBuf};
use std::sync::{Arc, OnceLock};
use std::time::Duration;

/// Where your hooks are. Use `project`, `plugins` or both. Alternatively, use `config` alone or `command` alone.
#[derive(Debug, Deserialize, schemars::JsonSchema)]
#[serde(deny_unknown_fields)]
pub(crate) struct AdapterRow {
    /// The command of a single hook. It gets the event that belongs to the case's action, such as `PreToolUse` for `shell`.
    command: Option<String>,
    /// The time-out of `command`, in seconds.
    timeout: Option<u32>,
    /// A single settings file with hooks. A case runs only the hooks for its own action. To have the `SessionStart`
    /// hooks run first, use `project` instead.
    config: Option<PathBuf>,
    /// A project folder. Every hook and rule that the host would load there is tested, and each case is a whole
    /// session.
    project: Option<PathBuf>,
    /// Folders of plugins or marketplaces. Patterns such as `plugins/*` are allowed. Each case is a whole session.
    plugins: Option<Vec<String>>,
    /// A shell command that installs your hooks in the project or the home. It runs once, in a copy of the project,
    /// with an empty home and network access.
    pub install: Option<String>,
    /// If `true`, the hooks may use the network.
    #[serde(default)]
    pub network: bool,
}

/// Where a host's hooks come from.
#[derive(Debug, Clone)]
pub enum Hooks {
    Command(String, Option<Duration>),
    Config(PathBuf),
    /// All that the host would load in a folder, from plugins, or both.
    Whole {
        project: Option<PathBuf>,
        plugins: Vec<PathBuf>,
    },
}

/// The command that installs an adapter's hooks. All its clones share one run of it.
#[derive(Debug, Clone)]
pub struct Installer {
    pub command: String,
    pub outcome: Arc<OnceLock<Result<Installation, String>>>,
}

impl Installer {
    pub fn of(command: String) -> Self {
        Self { command, outcome: Arc::default() }
    }
}

/// What an installer has left. It is removed when this is dropped.
#[derive(Debug)]
pub struct Installation {
    pub home: PathBuf,
    pub project: InstalledCopy,
    pub folders: (ScratchFolder, Lease),
}

fn plugin_folders(keys: &[&str], base: &Path, pattern: &str) -> Result<Vec<PathBuf>, Mistake> {
    let whole = Path::new(&glob::Pattern::escape(&base.to_string_lossy())).join(pattern);
    let folders: Vec<PathBuf> = match base.join(pattern) {
        folder if folder.is_dir() => vec![folder],
        _ => {
            glob::glob(&whole.to_string_lossy()).into_iter().flatten().flatten().filter(|path| path.is_dir()).collect()
        }
    };
    if folders.is_empty() {
        return Err(Mistake::new(
            keys,
            format!("no folder matches `{pattern}`"),
            "write the path relative to this file",
        ));
    }
    Ok(folders)
}

impl AdapterRow {
    /// Its paths are relative to the folder of `file`.
    pub(crate) fn into_hooks(self, keys: &[&str], file: &Path) -> Result<Hooks, Mistake> {
        let base = file.with_file_name("");
        let is_whole = self.project.is_some() || self.plugins.as_ref().is_some_and(|plugins| !plugins.is_empty());
        match (self.command, self.config, self.timeout, is_whole) {
            (Some(command), None, timeout, false) => {
                Ok(Hooks::Command(command, timeout.map(|seconds| Duration::from_secs(seconds.into()))))
            }
            (None, Some(config), None, false) => Ok(Hooks::Config(base.join(config))),
            (None, None, None, true) => {
                let keys = [keys, &["plugins"]].concat();
                let plugins = self.plugins.iter().flatten().map(|pattern| plugin_folders(&keys, &base, pattern));
                let plugins = plugins.collect::<Result<Vec<_>, _>>()?.concat();
                Ok(Hooks::Whole { project: self.project.map(|project| base.join(project)), plugins })
            }
            _ => Err(Mistake::new(
                keys,
                "this `[adapter]` must name exactly one source of hooks",
                "use `project`, `plugins` or both; or `config` alone; or `command` with an optional `timeout`",
            )),
        }
    }
}
