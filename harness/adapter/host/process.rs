//! Runs one hook to its end, whatever it does, and leaves nothing of it running.

use super::reply::{Exit, Reply};
use rustix::event::{PollFd, PollFlags, Timespec, poll};
use rustix::process::{Pid, Signal, kill_process_group};
use std::fs::File;
use std::io::{self, ErrorKind, Read, Write};
use std::os::fd::OwnedFd;
use std::os::unix::process::CommandExt;
use std::process::{Command, Stdio};
use std::sync::atomic::{AtomicBool, AtomicU64, Ordering};
use std::time::{Duration, Instant};

const OUTPUT_LIMIT: usize = 16 << 20;
/// How long the pipes may stay open after the hook itself has ended.
const GRACE: Duration = Duration::from_secs(1);
/// The variable by which a hook's descendants are found, even in a session of their own.
const TOKEN: &str = "HOSTCONTRACT_HOOK";

/// Set it to end the hooks that are running, and to start no more.
pub(crate) static CANCELLED: std::sync::LazyLock<std::sync::Arc<AtomicBool>> =
    std::sync::LazyLock::new(Default::default);

/// What a hook did that no reply can express.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub(crate) enum Trouble {
    Flooded,
    /// A child of it kept its output open.
    HeldPipes,
}

#[derive(Debug)]
pub(crate) struct Ran {
    pub reply: Reply,
    pub trouble: Option<Trouble>,
    /// Standard output before it was made UTF-8.
    pub raw_stdout: Vec<u8>,
}

fn without_blocking(pipe: Option<impl Into<OwnedFd>>) -> io::Result<Option<File>> {
    let pipe = pipe.map(|pipe| File::from(pipe.into()));
    pipe.iter().try_for_each(|pipe| rustix::io::ioctl_fionbio(pipe, true))?;
    Ok(pipe)
}

/// Reads what is there, and closes the pipe at its end.
fn drain(pipe: &mut Option<File>, into: &mut Vec<u8>) {
    let room = (OUTPUT_LIMIT + 1).saturating_sub(into.len()) as u64;
    if pipe.as_ref().is_some_and(
        |pipe| !matches!(pipe.take(room).read_to_end(into), Err(error) if error.kind() == ErrorKind::WouldBlock),
    ) {
        *pipe = None;
    }
}

pub(crate) fn run(mut command: Command, mut input: &[u8], timeout: Duration) -> io::Result<Ran> {
    static SERIAL: AtomicU64 = AtomicU64::new(0);
    let token = format!("{}-{}", std::process::id(), SERIAL.fetch_add(1, Ordering::Relaxed));
    command.env(TOKEN, &token).stdin(Stdio::piped()).stdout(Stdio::piped()).stderr(Stdio::piped()).process_group(0);
    let mut child = command.spawn()?;
    let group = Pid::from_child(&child);
    let (mut stdout, mut stderr) = (Vec::new(), Vec::new());

    let mut converse = || -> io::Result<(Exit, Option<Trouble>)> {
        let mut stdin = without_blocking(child.stdin.take())?;
        let mut outputs = [without_blocking(child.stdout.take())?, without_blocking(child.stderr.take())?];
        let (started, mut ended) = (Instant::now(), None);
        loop {
            if CANCELLED.load(Ordering::Relaxed) {
                return Err(io::Error::new(ErrorKind::Interrupted, "the run was stopped"));
            }
            // A hook need not read its input.
            match stdin.as_ref().map(|mut pipe| pipe.write(input)) {
                Some(Ok(written)) if written < input.len() => input = &input[written..],
                Some(Err(error)) if error.kind() == ErrorKind::WouldBlock => {}
                _ => stdin = None,
            }
            drain(&mut outputs[0], &mut stdout);
            drain(&mut outputs[1], &mut stderr);
            if ended.is_none() {
                ended =
                    child.try_wait()?.map(|status| (status.code().map_or(Exit::Signal, Exit::Code), Instant::now()));
            }
            let is_closed = outputs.iter().all(Option::is_none);
            match ended {
                _ if stdout.len().max(stderr.len()) > OUTPUT_LIMIT => {
                    return Ok((Exit::Signal, Some(Trouble::Flooded)));
                }
                Some((exit, _)) if is_closed => return Ok((exit, None)),
                Some((exit, at)) if at.elapsed() > GRACE => return Ok((exit, Some(Trouble::HeldPipes))),
                None if started.elapsed() > timeout => return Ok((Exit::Timeout, None)),
                _ => {}
            }
            let readable = outputs.iter().flatten().map(|pipe| PollFd::new(pipe, PollFlags::IN));
            let mut pipes: Vec<PollFd<'_>> =
                readable.chain(stdin.iter().map(|pipe| PollFd::new(pipe, PollFlags::OUT))).collect();
            // Once its pipes are closed, a hook's exit is mostly a moment away.
            let nap = Timespec {
                tv_sec: 0,
                tv_nsec: if is_closed && started.elapsed() < GRACE { 200_000 } else { 20_000_000 },
            };
            let _ = poll(&mut pipes, Some(&nap));
        }
    };
    let conversed = converse();
    let _ = kill_process_group(group, Signal::KILL);
    crate::system::end_marked(group, &format!("{TOKEN}={token}"));
    child.wait()?;
    let (exit, trouble) = conversed?;
    let text = |bytes: &[u8]| String::from_utf8_lossy(bytes).into_owned();
    Ok(Ran { reply: Reply { exit, stdout: text(&stdout), stderr: text(&stderr) }, trouble, raw_stdout: stdout })
}
