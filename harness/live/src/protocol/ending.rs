//! How a run or one of its processes ended, and the last thing that the process printed.

use hostcontract_sandbox::process::signals::{Signal, signal_of};
use serde::{Deserialize, Serialize};
use std::path::Path;
use std::process::ExitStatus;

/// How a run ended. Turns count from 1.
#[derive(Debug, Clone, Default, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case", tag = "reason")]
pub enum Ending {
    /// Every turn ran to its end.
    #[default]
    Finished,
    /// The host failed, or could not be started.
    HostFailed { turn: usize, detail: String },
    /// A signal ended the host.
    HostCrashed { turn: usize, detail: String },
    /// The user's own program ended with an error.
    OrchestratorFailed { detail: String },
    /// A turn took too long.
    TimedOut { turn: usize },
    /// A resumed turn came back with another session id.
    SessionChanged { turn: usize, expected: String, found: String },
    /// The caller asked to stop.
    Cancelled { turn: usize },
}

/// How one process ended. With neither field, that is not known.
#[derive(Debug, Clone, Copy, Default, PartialEq, Eq, Serialize, Deserialize)]
pub(crate) struct Ended {
    pub exit: Option<i32>,
    pub signal: Option<i32>,
}

impl From<ExitStatus> for Ended {
    fn from(status: ExitStatus) -> Self {
        Self { exit: status.code(), signal: signal_of(status) }
    }
}

impl std::fmt::Display for Ended {
    fn fmt(&self, out: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        match (self.exit, self.signal) {
            (Some(code), _) => write!(out, "it ended with exit status {code}"),
            (_, Some(signal)) => write!(out, "it was ended by signal {signal}"),
            _ => out.write_str("it did not end by itself"),
        }
    }
}

impl Ended {
    pub(crate) const KILLED: Self = Self { exit: None, signal: Some(Signal::Kill as i32) };

    /// The ending of a run in which the host ended like this, or gave `trouble`.
    pub(crate) fn failure(self, turn: usize, trouble: Option<String>, said: &str) -> Ending {
        let cause = trouble.filter(|_| self.signal.is_none()).unwrap_or_else(|| self.to_string());
        let detail = if said.is_empty() { cause } else { format!("{cause}, and said: {said}") };
        if self.signal.is_some() { Ending::HostCrashed { turn, detail } } else { Ending::HostFailed { turn, detail } }
    }
}

/// The end of what a process wrote to `log`, without the secrets that it was given.
pub(crate) fn last_words(variables: &[(String, String)], log: &Path) -> String {
    let mut text = String::from_utf8_lossy(&std::fs::read(log).unwrap_or_default()).into_owned();
    for (name, value) in variables.iter().filter(|(_, value)| value.len() >= 8) {
        text = text.replace(value, &format!("${name}"));
    }
    let lines: Vec<&str> = text.lines().map(str::trim).filter(|line| !line.is_empty()).collect();
    // Usage and tips can follow the line that matters.
    let error = lines
        .iter()
        .rposition(|line| line.split([' ', ':']).next().is_some_and(|word| word.to_lowercase().ends_with("error")));
    let from = error.unwrap_or(lines.len().saturating_sub(3));
    hostcontract_base::text::clip(&hostcontract_base::text::join(lines[from..].iter().take(3), " / "), 400).into_owned()
}

impl Ending {
    pub(crate) fn of_an_orchestrator(ended: Ended, expected: u8) -> Self {
        let detail = match expected {
            _ if ended.exit == Some(expected.into()) => return Self::Finished,
            0 => ended.to_string(),
            _ => format!("{ended}, but the scenario has `exit_code = {expected}`"),
        };
        Self::OrchestratorFailed { detail }
    }
}
