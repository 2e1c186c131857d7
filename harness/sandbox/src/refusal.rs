//! What a sandbox has kept a process from doing.

use std::fmt;
use std::path::PathBuf;
use std::sync::{Arc, Mutex, PoisonError};
use std::time::SystemTime;

/// A process that tries one thing in a loop must not fill the memory.
const LIMIT: usize = 200;

/// The discard port, on which nothing listens. A proxy there keeps a host from waiting for the network.
pub const DEAD_END_PORT: u16 = 9;

/// Each has what it was aimed at, if that is known.
#[derive(Debug, Clone, PartialEq, Eq)]
#[cfg_attr(not(target_os = "linux"), allow(dead_code))]
pub enum Attempt {
    Network(Option<String>),
    Socket(String),
    Write(Option<PathBuf>),
    Signal,
}

impl Attempt {
    /// Whether both are of one kind, whatever they were aimed at.
    pub fn is_like(&self, other: &Self) -> bool {
        std::mem::discriminant(self) == std::mem::discriminant(other)
    }

    /// The attempt that an error message tells of. It is all there is to go by where the sandbox does not report.
    pub fn in_words(text: &str) -> Option<Self> {
        const NETWORK: [&str; 11] = [
            "network is unreachable",
            "could not resolve",
            "name resolution",
            "dns error",
            "eai_again",
            "econnrefused",
            "connection refused",
            "couldn't connect",
            "failed to connect",
            "failed to fetch",
            "nodename nor servname",
        ];
        let text = text.to_lowercase();
        let has = |words: &[&str]| words.iter().any(|word| text.contains(word));
        let is_a_write = has(&["read-only file system"]) || cfg!(target_os = "macos") && has(&["not permitted"]);
        // As a part of a word, it is also in Python's FileNotFoundError.
        let is_unresolved = text.split(|character: char| !character.is_alphabetic()).any(|word| word == "enotfound");
        (has(&NETWORK) || is_unresolved).then_some(Self::Network(None)).or(is_a_write.then_some(Self::Write(None)))
    }
}

/// The words that follow "tried to".
impl fmt::Display for Attempt {
    fn fmt(&self, out: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::Network(None) => out.write_str("reach the network"),
            Self::Network(Some(address)) => write!(out, "reach the network ({address})"),
            Self::Socket(name) => write!(out, "reach a local service through the socket {name}"),
            Self::Write(None) => out.write_str("write outside the copy of the project"),
            Self::Write(Some(path)) => write!(out, "write to {}, outside the copy of the project", path.display()),
            Self::Signal => out.write_str("signal a process that the test did not start"),
        }
    }
}

#[derive(Debug, Clone)]
pub struct Refusal {
    pub attempt: Attempt,
    /// The program that tried.
    pub program: PathBuf,
    /// The command lines of that process and of its ancestors in the sandbox, its own first.
    pub commands: Vec<String>,
    pub at: SystemTime,
}

/// Those of one process and its descendants, as they come. Each has the id of its process.
#[derive(Debug, Clone, Default)]
pub struct Refusals(Arc<Mutex<Vec<(i32, Refusal)>>>);

impl Refusals {
    #[cfg_attr(not(target_os = "linux"), allow(dead_code))]
    pub fn add(&self, process: i32, refusal: Refusal) {
        let mut all = self.0.lock().unwrap_or_else(PoisonError::into_inner);
        if all.len() < LIMIT && !all.iter().any(|(id, other)| *id == process && other.attempt == refusal.attempt) {
            all.push((process, refusal));
        }
    }

    /// The first time that each program made each attempt.
    pub fn all(&self) -> Vec<Refusal> {
        let mut distinct = Vec::<Refusal>::new();
        for (_, refusal) in self.0.lock().unwrap_or_else(PoisonError::into_inner).iter() {
            if !distinct.iter().any(|other| (&other.attempt, &other.program) == (&refusal.attempt, &refusal.program)) {
                distinct.push(refusal.clone());
            }
        }
        distinct
    }

    /// Every one since the last call.
    pub fn take(&self) -> Vec<Refusal> {
        self.0.lock().unwrap_or_else(PoisonError::into_inner).drain(..).map(|(_, refusal)| refusal).collect()
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_missing_module_or_file_is_no_attempt_to_reach_the_network() {
        assert_eq!(Attempt::in_words("ModuleNotFoundError, FileNotFoundError"), None);
        assert_eq!(Attempt::in_words("getaddrinfo ENOTFOUND example.com"), Some(Attempt::Network(None)));
    }
}
