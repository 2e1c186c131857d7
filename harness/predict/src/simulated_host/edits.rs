//! Does to the copy what a host's own tools for files would.

use super::payloads::as_written;
use super::payloads::input_key;
use super::session::SimulatedHost;
use hostcontract_cases::Action;
use hostcontract_tables::ActionKind;
use serde_json::Value;
use std::path::PathBuf;

/// What a call does to the files.
pub(super) enum Change {
    None,
    Write(PathBuf, String),
    /// The host refuses the call before any hook runs, for this reason.
    Refused(&'static str),
    NotSimulated,
}

impl SimulatedHost<'_> {
    fn replacement(&self, file: PathBuf, input: &Value) -> Change {
        let Some([old, new, all]) = self.contract.fact(|facts| &facts.replacing_keys) else {
            return Change::NotSimulated;
        };
        let (old, new) = (input[old].as_str().unwrap_or_default(), input[new].as_str().unwrap_or_default());
        let text = std::fs::read_to_string(self.workspace.sandbox.readable(&file)).unwrap_or_default();
        match text.matches(old).count() {
            _ if old == new => Change::Refused("the old and the new text are the same"),
            _ if old.is_empty() && text.is_empty() => Change::Write(file, new.to_owned()),
            0 => Change::Refused(
                "the file to edit is missing, or does not contain the old text; give it that text with `files`",
            ),
            2.. if input[all] != true || old.is_empty() => {
                Change::Refused("the file to edit contains the old text more than once; make the old text longer")
            }
            _ => Change::Write(file, text.replace(old, new)),
        }
    }

    /// The file that a call names, also through `tool`.
    pub(super) fn path_in<'a>(&self, action: &'a Action) -> Option<&'a str> {
        match action {
            Action::Tool { input, .. } => input[input_key(self.contract, ActionKind::Edit, "{path}")?].as_str(),
            other => other.path(),
        }
    }

    /// The meaning of the tool that reads a file, or that `tool` names.
    pub(super) fn means_of(&self, action: &Action) -> &str {
        match action {
            Action::Read(_) => "file.read",
            Action::Tool { name, .. } => {
                self.contract.table.tools.iter().find(|tool| tool.name.matches(name)).map_or("", |tool| &tool.means)
            }
            _ => "",
        }
    }

    pub(super) fn change_by(&self, action: &Action) -> Change {
        let contract = self.contract;
        let input = match action {
            Action::Edit { path, content } => {
                return Change::Write(self.workspace.path_of(path), as_written(contract, content));
            }
            Action::Tool { input, .. } if !input.is_null() => input,
            _ => return Change::None,
        };
        let text_in = |slot| input[input_key(contract, ActionKind::Edit, slot)?].as_str();
        match (self.means_of(action), self.path_in(action).map(|path| self.workspace.path_of(path))) {
            ("file.write", Some(file)) => Change::Write(file, text_in("{text}").unwrap_or_default().to_owned()),
            ("file.edit", Some(file)) => self.replacement(file, input),
            ("file.edit" | "file.delete" | "notebook.edit", _) => Change::NotSimulated,
            _ => Change::None,
        }
    }

    pub(super) fn apply(&mut self, action: &Action) {
        match self.change_by(action) {
            // The host's own tool may fail there too.
            Change::Write(file, content) if self.workspace.holds(&file) => {
                _ = self.workspace.sandbox.write(&file, content.as_bytes())
            }
            Change::NotSimulated => self.progress.are_files_unknown = true,
            _ => {}
        }
    }
}
