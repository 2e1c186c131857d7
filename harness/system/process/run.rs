//! Runs a process to its end, whatever it does, and leaves nothing of it running.

use super::group::Group;
use super::transport::{Streams, Transport};
use rustix::event::{PollFd, PollFlags, Timespec, poll};
use std::fs::File;
use std::io::{self, ErrorKind, Read, Write};
use std::process::Command;
use std::sync::atomic::{AtomicBool, AtomicU64, Ordering};
use std::time::{Duration, Instant};

/// For standard output, and for standard error.
pub(crate) const OUTPUT_LIMIT: usize = 16 << 20;
/// The variable by which descendants are found, even in a session of their own.
const TOKEN: &str = "HOSTCONTRACT_HOOK";

#[derive(Debug, Clone, Copy)]
pub(crate) struct Limits<'a> {
    pub timeout: Duration,
    /// How long a descendant may keep the output open after the process itself has ended.
    pub linger: Duration,
    /// Once it is set, the process is ended and the run is an error.
    pub cancel: Option<&'a AtomicBool>,
}

impl Limits<'_> {
    pub fn of(timeout: Duration) -> Self {
        Self { timeout, linger: Duration::from_secs(1), cancel: None }
    }
}

#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub(crate) enum End {
    Code(i32),
    Signal,
    Timeout,
    /// It wrote more than [`OUTPUT_LIMIT`], and was ended.
    Flooded,
}

#[derive(Debug)]
pub(crate) struct Output {
    pub end: End,
    /// Whether a descendant kept the output open for longer than it may.
    pub is_held_open: bool,
    pub stdout: Vec<u8>,
    pub stderr: Vec<u8>,
}

/// Reads what is there, and closes the stream at its end.
fn drain(stream: &mut Option<File>, into: &mut Vec<u8>) {
    let room = (OUTPUT_LIMIT + 1).saturating_sub(into.len()) as u64;
    let read = stream.as_ref().map(|stream| stream.take(room).read_to_end(into));
    if !matches!(read, Some(Err(error)) if error.kind() == ErrorKind::WouldBlock) {
        *stream = None;
    }
}

fn exchange(group: &mut Group, streams: Streams, mut input: &[u8], limits: Limits<'_>) -> io::Result<Output> {
    let (mut stdin, mut outputs) = (Some(streams.stdin), streams.outputs.map(Some));
    let (mut stdout, mut stderr) = (Vec::new(), Vec::new());
    let (started, mut ended) = (Instant::now(), None);
    let (end, is_held_open) = loop {
        if limits.cancel.is_some_and(|cancel| cancel.load(Ordering::Relaxed)) {
            return Err(io::Error::new(ErrorKind::Interrupted, "the run was stopped"));
        }
        // A process need not read its input.
        match stdin.as_ref().map(|mut stream| stream.write(input)) {
            Some(Ok(written)) if written < input.len() => input = &input[written..],
            Some(Err(error)) if error.kind() == ErrorKind::WouldBlock => {}
            _ => stdin = None,
        }
        // The exit is looked for first, so that all that was written before it is read below.
        if ended.is_none() {
            ended = group.status()?.map(|status| (status.code().map_or(End::Signal, End::Code), Instant::now()));
        }
        drain(&mut outputs[0], &mut stdout);
        drain(&mut outputs[1], &mut stderr);
        let is_closed = outputs.iter().all(Option::is_none);
        match ended {
            _ if stdout.len().max(stderr.len()) > OUTPUT_LIMIT => break (End::Flooded, false),
            Some((end, _)) if is_closed => break (end, false),
            Some((end, at)) if at.elapsed() >= limits.linger || started.elapsed() > limits.timeout => {
                break (end, true);
            }
            None if started.elapsed() > limits.timeout => break (End::Timeout, false),
            _ => {}
        }
        let readable = outputs.iter().flatten().map(|stream| PollFd::new(stream, PollFlags::IN));
        let mut open: Vec<PollFd<'_>> =
            readable.chain(stdin.iter().map(|stream| PollFd::new(stream, PollFlags::OUT))).collect();
        // Once its output is closed, a process mostly exits a moment later.
        let is_about_to_exit = is_closed && started.elapsed() < Duration::from_secs(1);
        let nap = Timespec { tv_sec: 0, tv_nsec: if is_about_to_exit { 200_000 } else { 20_000_000 } };
        let _ = poll(&mut open, Some(&nap));
    };
    Ok(Output { end, is_held_open, stdout, stderr })
}

pub(crate) fn run(mut command: Command, transport: Transport, input: &[u8], limits: Limits<'_>) -> io::Result<Output> {
    static SERIAL: AtomicU64 = AtomicU64::new(0);
    let token = format!("{}-{}", std::process::id(), SERIAL.fetch_add(1, Ordering::Relaxed));
    let streams = transport.connect(command.env(TOKEN, &token))?;
    let mut group = Group::start(command)?;
    let (id, output) = (group.id(), exchange(&mut group, streams, input, limits));
    drop(group);
    crate::system::optional::end_marked(id, &format!("{TOKEN}={token}"));
    output
}

#[cfg(test)]
mod tests {
    use super::*;
    use rstest::rstest;

    fn shell(script: &str, transport: Transport, input: &[u8]) -> Output {
        let mut command = Command::new("/bin/sh");
        command.args(["-c", script]);
        run(command, transport, input, Limits { linger: Duration::ZERO, ..Limits::of(Duration::from_secs(60)) })
            .unwrap()
    }

    #[rstest]
    fn more_than_a_buffer_goes_in_and_comes_out(#[values(Transport::Pipes, Transport::Sockets)] transport: Transport) {
        let input = vec![b'x'; 1 << 20];
        let output = shell("cat; echo no >&2; exit 3", transport, &input);
        assert_eq!(
            (output.end, output.stdout == input, &*output.stderr),
            (
                End::Code(3),
                true,
                &b"no
"[..]
            )
        );
    }

    #[rstest]
    #[case(Transport::Pipes, "test -p /dev/stdin")]
    #[case(Transport::Sockets, "test -S /dev/stdin")]
    fn the_process_gets_the_chosen_transport(#[case] transport: Transport, #[case] script: &str) {
        assert_eq!(shell(script, transport, b"").end, End::Code(0));
    }

    #[rstest]
    #[case("yes", End::Flooded, false)]
    #[case("kill -KILL $$", End::Signal, false)]
    #[case("sleep 60 & exit 2", End::Code(2), true)]
    fn each_way_to_end_is_told_apart(#[case] script: &str, #[case] end: End, #[case] is_held_open: bool) {
        let output = shell(script, Transport::Pipes, b"");
        assert_eq!((output.end, output.is_held_open), (end, is_held_open));
    }
}
