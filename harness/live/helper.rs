//! The parts of a live run that are this program, started again.

use super::plan::Scratch;
use crate::table::Channel;
use crate::text::shell_word;
use std::ffi::OsString;
use std::io::{self, Write};
use std::path::Path;
use std::process::ExitCode;

const FLAG: &str = "--hostcontract-helper";
pub(super) const SUPERVISE: [&str; 2] = [FLAG, "supervise"];

/// If this process was started as a live run's supervisor, recorder, MCP server or shim, does that job and says how to exit.
///
/// A program that calls [`run`](super::run) must call this first in its `main`, before it starts any thread.
pub fn act_as_helper() -> Option<ExitCode> {
    let arguments: Vec<OsString> = std::env::args_os().skip(1).collect();
    let done = match &arguments[..] {
        [flag, ..] if flag != FLAG => return None,
        [_, job] if job == SUPERVISE[1] => super::supervisor::main(),
        [_, job, log] if job == "record" => crate::capture::record(io::stdin().lock(), Path::new(log)),
        [_, job, spec] if job == "relay" => match super::relay::main(Path::new(spec)) {
            Ok(code) => return Some(code.into()),
            Err(error) => Err(error),
        },
        [_, job, spec] if job == "mcp" => super::mcp::main(Path::new(spec)),
        [_, job, spec, rest @ ..] if job == "shim" => match super::shim::main(Path::new(spec), rest.to_vec()) {
            Ok(code) => return Some(code.into()),
            Err(error) => Err(error),
        },
        [_, job, program, rest @ ..] if job == "become" => {
            Err(super::shim::become_host(Path::new(program), rest.to_vec()))
        }
        _ => return None,
    };
    Some(done.map_or_else(
        |error| {
            let _ = writeln!(io::stderr(), "hostcontract: {error}");
            ExitCode::FAILURE
        },
        |()| ExitCode::SUCCESS,
    ))
}

impl Scratch {
    pub(super) fn helper_command(&self, job: &str) -> String {
        format!("{} {FLAG} {job}", shell_word(self.helper()))
    }

    /// The shell command of the hook that records.
    pub(super) fn recorder_command(&self) -> String {
        format!("{} {}", self.helper_command("record"), shell_word(self.channel(Channel::Hooks)))
    }

    /// The program and arguments that do `job` with `file`.
    pub(super) fn helper_invocation(&self, job: &str, file: &Path) -> (String, Vec<String>) {
        (self.helper().to_string_lossy().into_owned(), [FLAG, job, &file.to_string_lossy()].map(str::to_owned).into())
    }
}
