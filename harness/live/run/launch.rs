//! Starts a run's supervisor, and waits for its answer.

use crate::live::error::{LiveError, doing};
use crate::live::protocol::{Answer, HELPER_FLAG, Outcome, Plan, Scratch};
use crate::system::process::Group;
use crate::system::sandbox::Sandbox;
use crate::system::{Refusal, ScratchFolder};
use std::io::{Read, Write};
use std::process::{Command, Stdio};
use std::sync::atomic::{AtomicBool, Ordering};
use std::sync::mpsc::{self, RecvTimeoutError};
use std::time::Duration;
use std::{env, fs, thread};

/// A new scratch folder that only its owner can enter. It is removed when the first value is dropped.
pub(super) fn new_scratch() -> Result<(ScratchFolder, Scratch), LiveError> {
    let folder = ScratchFolder::new().map_err(doing("make a folder in", &env::temp_dir()))?;
    let scratch = Scratch(folder.path().to_owned());
    for path in [scratch.home(), scratch.workspace(), scratch.temp(), scratch.capture()] {
        fs::create_dir(&path).map_err(doing("create", &path))?;
    }
    env::current_exe()
        .and_then(|program| std::os::unix::fs::symlink(program, scratch.helper()))
        .map_err(doing("create", &scratch.helper()))?;
    Ok((folder, scratch))
}

/// Carries out `plan`. Also gives what the sandbox has refused.
pub(super) fn supervise(
    plan: &Plan,
    sandbox: &Sandbox,
    cancel: &AtomicBool,
) -> Result<(Outcome, Vec<Refusal>), LiveError> {
    let failed = |cause: &dyn std::error::Error| LiveError::Supervisor(cause.to_string());
    let line = serde_json::to_string(plan).map_err(|cause| failed(&cause))?;
    // In a group of its own, it does not get the terminal's Ctrl-C, and so can end the host in order.
    let mut command = Command::new(plan.scratch.helper());
    command.args([HELPER_FLAG, "supervise"]);
    let mut command = sandbox.confine(command, &plan.scratch.0).map_err(|cause| failed(&cause))?;
    let refusals = command.stdin(Stdio::piped()).stdout(Stdio::piped()).refusals();
    let mut supervisor = Group::start(command).map_err(|cause| failed(&cause))?;
    let (mut stdin, stdout) = (supervisor.streams().stdin.take(), supervisor.streams().stdout.take());
    // The plan can hold the user's key, so it goes through a pipe and not a file.
    let sent = stdin.as_mut().map_or(Ok(()), |stdin| writeln!(stdin, "{line}"));

    let (finish, finished) = mpsc::channel();
    thread::spawn(move || {
        let mut answer = String::new();
        let _ = stdout.map(|mut stdout| stdout.read_to_string(&mut answer));
        finish.send(answer)
    });
    let answer = loop {
        match finished.recv_timeout(Duration::from_millis(20)) {
            Err(RecvTimeoutError::Timeout) => stdin = stdin.filter(|_| !cancel.load(Ordering::Relaxed)),
            answer => break answer.unwrap_or_default(),
        }
    };
    match serde_json::from_str(&answer) {
        Ok(Answer::Ran(outcome)) => Ok((*outcome, refusals.all())),
        Ok(Answer::Failed(cause)) => Err(LiveError::Refused {
            what: format!("the run could not be set up: {cause}"),
            help: "check the scenario's paths and commands, and the free space in the temporary folder",
        }),
        Err(_) => {
            Err(sent
                .map_or_else(|cause| failed(&cause), |()| LiveError::Supervisor("it ended with no answer".to_owned())))
        }
    }
}
