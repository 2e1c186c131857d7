//! The exit codes of the shells that a host starts under an orchestrator.
//!
//! Some hosts tell only their hooks that a command has failed, and an orchestrator can switch all hooks off.

use super::Scratch;
use hostcontract_base::text::shell_word;
use std::path::PathBuf;
use std::{fs, io};

pub(crate) struct ShellExits<'s>(pub &'s Scratch);

impl ShellExits<'_> {
    fn log(&self) -> PathBuf {
        self.0.0.join("shell-exits")
    }

    /// Gives the variables that have each `bash -c` of the host log its exit code and its command line.
    pub(crate) fn install(&self) -> io::Result<[(String, String); 2]> {
        let (log, script) = (shell_word(self.log()), self.0.0.join("shell-exits.bash"));
        let note = shell_word(format!(r#"printf '%s %s\0' $? "$BASH_EXECUTION_STRING" 2>/dev/null >>{log} || :"#));
        fs::write(
            &script,
            format!("[ -z \"${{BASH_EXECUTION_STRING-}}\" ] || {{ unset BASH_ENV; trap {note} EXIT; }}\n"),
        )?;
        // An outermost bash whose input is a socket takes itself for a remote shell, and skips BASH_ENV.
        Ok([("BASH_ENV", &*script.to_string_lossy()), ("SHLVL", "1")].map(|(name, value)| (name.into(), value.into())))
    }

    /// The place in the log at which the next shell will be noted.
    pub(crate) fn end(&self) -> usize {
        fs::metadata(self.log()).map_or(0, |log| log.len() as usize)
    }

    /// Whether a shell that ran `command` has failed since `start`. `None` if none has ended.
    pub(crate) fn has_failed(&self, command: &str, start: usize) -> Option<bool> {
        let log = fs::read(self.log()).ok()?;
        let log = String::from_utf8_lossy(log.get(start..)?);
        let ended = log.split('\0').filter_map(|entry| entry.split_once(' '));
        ended.filter(|(_, line)| runs(line, command)).map(|(code, _)| code != "0").max()
    }
}

/// A host may quote the command for `eval`, redirect its input, and add commands of its own.
fn runs(line: &str, command: &str) -> bool {
    let bare = |text: &str| regex::regex!(r#"\\n|[\s'"\\]|< */dev/null"#).replace_all(text, "").into_owned();
    let (line, command) = (bare(line), bare(command));
    let mut ends =
        line.match_indices("eval").filter_map(|(place, word)| line[place + word.len()..].strip_prefix(&command));
    line == command || ends.any(|rest| rest.is_empty() || rest.starts_with("&&"))
}
