//! Starts a run's supervisor, and waits for its answers.

use super::relay::Relay;
use crate::error::{LiveError, doing};
use crate::protocol::{Answer, HELPER_FLAG, Plan, Scratch};
use hostcontract_sandbox::Sandbox;
use hostcontract_sandbox::process::Group;
use hostcontract_sandbox::{Refusals, ScratchFolder};
use std::io::{BufRead, BufReader, Write};
use std::process::{ChildStdin, Command, Stdio};
use std::sync::Arc;
use std::sync::atomic::{AtomicBool, Ordering};
use std::sync::mpsc::{self, Receiver, RecvTimeoutError};
use std::time::Duration;
use std::{env, fs, thread};

/// A new scratch folder that only its owner can enter. It is removed when the first value is dropped.
/// A further `host` of a run gets a subfolder of the `first` one's.
pub(super) fn new_scratch(
    first: Option<&Arc<ScratchFolder>>,
    host: &str,
) -> Result<(Arc<ScratchFolder>, Scratch), LiveError> {
    let folder = first
        .cloned()
        .map_or_else(|| ScratchFolder::new().map(Arc::new), Ok)
        .map_err(doing("make a folder in", &env::temp_dir()))?;
    let scratch = Scratch(first.map_or(folder.path().to_owned(), |first| first.path().join(format!("of-{host}"))));
    for path in [scratch.home(), scratch.workspace(), scratch.temp(), scratch.capture()] {
        fs::create_dir_all(&path).map_err(doing("create", &path))?;
    }
    env::current_exe()
        .and_then(|program| hostcontract_sandbox::files::symlink(program, scratch.helper()))
        .map_err(doing("create", &scratch.helper()))?;
    Ok((folder, scratch))
}

fn failed(cause: impl ToString) -> LiveError {
    LiveError::Supervisor(cause.to_string())
}

/// A running supervisor. It ends, with all that it has started, when this is dropped.
pub(crate) struct Supervisor {
    stdin: Option<ChildStdin>,
    answers: Receiver<String>,
    /// What the sandbox has refused its processes.
    pub refusals: Refusals,
    _group: Group,
    _relay: Relay,
}

impl Supervisor {
    pub(crate) fn start(plan: &Plan, sandbox: &Sandbox) -> Result<Self, LiveError> {
        // In a group of its own, it does not get the terminal's Ctrl-C, and so can end the host in order.
        let mut command = Command::new(plan.scratch.helper());
        command.args([HELPER_FLAG, "supervise"]);
        let mut command = sandbox.confine(command, &plan.scratch.0).map_err(failed)?;
        let (relay, output) = Relay::start().map_err(failed)?;
        let refusals = command.stdin(Stdio::piped()).stdout(Stdio::piped()).stderr(output).refusals();
        let mut group = Group::start(command).map_err(failed)?;
        let (stdin, stdout) = (group.streams().stdin.take(), group.streams().stdout.take());
        let (pass_on, answers) = mpsc::channel();
        thread::spawn(move || {
            let mut lines = stdout.into_iter().flat_map(|stdout| BufReader::new(stdout).lines().map_while(Result::ok));
            lines.try_for_each(|line| pass_on.send(line))
        });
        let mut supervisor = Self { stdin, answers, refusals, _group: group, _relay: relay };
        // The plan can hold the user's key, so it goes through a pipe and not a file.
        supervisor.send(plan).map(|()| supervisor)
    }

    /// A supervisor that has gone shows that by giving no answer.
    pub(crate) fn send(&mut self, message: &impl serde::Serialize) -> Result<(), LiveError> {
        let line = serde_json::to_string(message).map_err(failed)? + "\n";
        if let Some(stdin) = &mut self.stdin {
            let _ = stdin.write_all(line.as_bytes());
        }
        Ok(())
    }

    pub(crate) fn answer(&mut self, cancel: &AtomicBool) -> Result<Answer, LiveError> {
        let line = loop {
            match self.answers.recv_timeout(Duration::from_millis(20)) {
                Err(RecvTimeoutError::Timeout) => _ = self.stdin.take_if(|_| cancel.load(Ordering::Relaxed)),
                line => break line.unwrap_or_default(),
            }
        };
        match serde_json::from_str(&line).map_err(|_| failed("it ended with no answer"))? {
            Answer::Failed(cause) => Err(LiveError::Refused {
                what: format!("the run could not be set up: {cause}"),
                help: "check the scenario's paths and commands, and the free space in the temporary folder",
            }),
            answer => Ok(answer),
        }
    }
}
