//! The shell, folder and variables with which a host starts a hook.

use crate::adapter::config::Handler;
use crate::table::{Contract, Streams};
use crate::text::{fill, shell_word};
use serde::{Deserialize, Serialize};
use std::os::unix::fs::PermissionsExt;
use std::path::{Path, PathBuf};
use std::process::Command;

const SCRIPT_ENDINGS: [&str; 10] = ["sh", "bash", "js", "mjs", "cjs", "ts", "py", "rb", "pl", "php"];

/// The shell, folder and variables that a hook is started with.
#[derive(Debug, Clone, Serialize, Deserialize)]
pub(crate) struct Launcher {
    shell: Vec<String>,
    pub streams: Streams,
    variables: Vec<(String, String)>,
    folder: PathBuf,
    project: PathBuf,
    /// The variables that stand for the project's folder.
    project_variables: Vec<String>,
}

impl Launcher {
    pub fn new(contract: &Contract<'_>, handler: &Handler, home: &Path, workspace: &Path) -> Self {
        let runner = contract.table.runner.as_ref();
        let folder = if handler.in_place { &handler.project } else { workspace };
        let own =
            std::env::vars_os().filter_map(|(name, value)| Some((name.into_string().ok()?, value.into_string().ok()?)));
        let mut variables: Vec<_> =
            own.filter(|(name, _)| handler.in_place || ["PATH", "LANG"].contains(&&**name)).collect();
        if !handler.in_place {
            variables.extend(["HOME", "TMPDIR"].map(|name| (name.to_owned(), home.to_string_lossy().into_owned())));
        }
        let slot = |name: &str| match name {
            "workspace" => Some(folder.to_string_lossy().into_owned()),
            "plugin" => Some(handler.plugin.as_ref()?.to_string_lossy().into_owned()),
            _ => Some(contract.version.to_string()),
        };
        let of_host = runner
            .iter()
            .flat_map(|runner| &runner.variables)
            .filter(|(_, value)| handler.plugin.is_some() || !value.contains("{plugin}"));
        variables.extend(of_host.clone().map(|(name, value)| (name.clone(), fill(value, slot))));
        Self {
            shell: runner.map_or_else(|| vec!["/bin/sh".to_owned(), "-c".to_owned()], |runner| runner.shell.to_vec()),
            streams: runner.map(|runner| runner.streams).unwrap_or_default(),
            variables,
            folder: folder.to_owned(),
            project: handler.project.clone(),
            project_variables: of_host
                .filter(|(_, value)| *value == "{workspace}")
                .map(|(name, _)| name.clone())
                .collect(),
        }
    }

    /// `command` with the project's programs named by their real path, since it runs in another folder.
    ///
    /// Other paths stay as they are, so that what a hook writes lands in the scratch workspace.
    pub fn locate(&self, command: &str) -> String {
        let mut prefixes =
            vec!["\"$(git rev-parse --show-toplevel)\"/".to_owned(), "$(git rev-parse --show-toplevel)/".to_owned()];
        prefixes.extend(self.project_variables.iter().flat_map(|name| {
            [format!("\"${name}\"/"), format!("\"${{{name}}}\"/"), format!("${name}/"), format!("${{{name}}}/")]
        }));
        prefixes.push(String::new());
        let (mut located, mut rest) = (String::new(), command);
        while let Some(next) = rest.chars().next() {
            let is_word_start = located.chars().next_back().is_none_or(|last| " \t\n;&|(\"'".contains(last))
                && !located.trim_end_matches([' ', '"']).ends_with('>');
            let program = prefixes.iter().filter(|_| is_word_start).find_map(|prefix| {
                let after = rest.strip_prefix(prefix.as_str())?;
                let relative = &after[..after
                    .find(|character: char| character.is_whitespace() || ";&|()<>\"'".contains(character))
                    .unwrap_or(after.len())];
                let is_path = !relative.starts_with('/') && (!prefix.is_empty() || relative.contains(['/', '.']));
                (is_path && is_program(&self.project.join(relative))).then_some(prefix.len())
            });
            if let Some(prefix) = program {
                // The folder goes in as a word of its own, outside any quotes that are open.
                let quote = ['"', '\'']
                    .into_iter()
                    .find(|quote| located.matches(*quote).count() % 2 == 1)
                    .map(String::from)
                    .unwrap_or_default();
                located += &format!("{quote}{}/{quote}", shell_word(&self.project));
                rest = &rest[prefix..];
            }
            let step = if program.is_some() { rest.chars().next().map_or(0, char::len_utf8) } else { next.len_utf8() };
            located += &rest[..step];
            rest = &rest[step..];
        }
        located
    }

    pub fn command(&self, located: &str) -> Command {
        let shell = self.shell.first().map(String::as_str).filter(|shell| Path::new(shell).exists());
        let mut command = Command::new(shell.unwrap_or("/bin/sh"));
        command
            .args(self.shell.iter().skip(1))
            .arg(located)
            .current_dir(&self.folder)
            .env_clear()
            .envs(self.variables.iter().cloned());
        command
    }
}

fn is_program(path: &Path) -> bool {
    let is_script = path.extension().is_some_and(|ending| SCRIPT_ENDINGS.iter().any(|known| ending == *known));
    path.metadata().is_ok_and(|file| file.is_file() && (is_script || file.permissions().mode() & 0o111 != 0))
}
