//! What a hook answered.

use hostcontract_sandbox::Access;
use hostcontract_sandbox::Attempt;
use hostcontract_sandbox::process::{End, Output};
use serde::{Deserialize, Serialize};

/// How a hook's process ended.
#[derive(Debug, Clone, Copy, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Exit {
    /// With this code.
    Code(i32),
    /// By a signal.
    Signal,
    /// It was still running when its time was up.
    Timeout,
}

/// All that a host sees of a hook.
#[derive(Debug, Clone, PartialEq, Eq, Serialize, Deserialize)]
pub struct Reply {
    pub exit: Exit,
    pub stdout: String,
    pub stderr: String,
}

impl Reply {
    pub fn of(output: &Output) -> Self {
        let exit = match output.end {
            End::Code(code) => Exit::Code(code),
            End::Signal | End::Flooded => Exit::Signal,
            End::Timeout => Exit::Timeout,
        };
        let text = |bytes: &[u8]| String::from_utf8_lossy(bytes).into_owned();
        Self { exit, stdout: text(&output.stdout), stderr: text(&output.stderr) }
    }

    /// What a handler that is no process answers.
    pub fn saying(text: impl Into<String>) -> Self {
        Self { exit: Exit::Code(0), stdout: text.into(), stderr: String::new() }
    }

    /// What a host makes of a handler that it could not start or reach.
    pub fn failing(cause: impl Into<String>) -> Self {
        Self { exit: Exit::Code(1), stdout: String::new(), stderr: cause.into() }
    }

    /// What it says that it could not do, if that is something which a sandbox with `access` refuses.
    pub fn attempt(&self, access: Access) -> Option<Attempt> {
        let said = Attempt::in_words(&self.stderr).or_else(|| Attempt::in_words(&self.stdout));
        said.filter(|attempt| if matches!(attempt, Attempt::Network(_)) { !access.network } else { !access.real_files })
    }

    /// How it ended, with what it said on standard error.
    pub fn failure(&self) -> String {
        let end = match self.exit {
            Exit::Code(code) => format!("exit {code}"),
            Exit::Signal => "ended by a signal".to_owned(),
            Exit::Timeout => "timed out".to_owned(),
        };
        let without_colours = regex::regex!(r"\x1b\[[\d;]*m").replace_all(&self.stderr, "");
        let lines = || without_colours.lines().map(str::trim).filter(|line| !line.is_empty());
        // npm marks each line as an error, and ends with the path of its log. PowerShell ends with advice.
        let first = lines().find(|line| line.starts_with("npm error") || line.contains("is not recognized as"));
        // A guard's own message may have a few lines, of which the last says little alone.
        let all = hostcontract_base::text::join(lines(), " / ");
        let rest = if lines().count() <= 3 && all.len() <= 300 {
            Some(all.as_str()).filter(|all| !all.is_empty())
        } else {
            lines().next_back()
        };
        let last = first.or(lines().rfind(|line| line.contains("rror"))).or(rest);
        last.map_or(end.clone(), |line| format!("{end}: {}", hostcontract_base::text::clip(line, 300)))
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[rstest::rstest]
    #[case("", "exit 1")]
    #[case("first\nlast\n \n", "exit 1: first / last")]
    #[case("1\n2\n3\nlast", "exit 1: last")]
    #[case("TypeError: no\n  at main\n", "exit 1: TypeError: no")]
    #[case("npm error code E404\nnpm error A complete log is in /tmp\n", "exit 1: npm error code E404")]
    fn a_failure_quotes_the_most_telling_line(#[case] stderr: &str, #[case] expected: &str) {
        assert_eq!(Reply { exit: Exit::Code(1), stdout: String::new(), stderr: stderr.to_owned() }.failure(), expected);
    }
}
