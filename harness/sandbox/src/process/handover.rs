//! Lets a process outside a sandbox have one inside it start a program, with its own standard streams and signals.

use super::confined::InSandbox;
use std::io;
use std::path::Path;
use std::process::{Command, ExitStatus};

/// The standard streams that the program gets.
#[derive(Debug)]
pub enum HandedStreams {
    Own,
    /// No input, and both outputs go into this pipe.
    Into(io::PipeWriter),
}

pub use system::{hand_over, take_over};

#[cfg(unix)]
mod system {
    use super::{Command, ExitStatus, HandedStreams, InSandbox, Path, io};
    use crate::process::Group;
    use rustix::net::{
        RecvAncillaryBuffer, RecvAncillaryMessage, RecvFlags, SendAncillaryBuffer, SendAncillaryMessage, SendFlags,
    };
    use rustix::process::{Pid, Signal};
    use std::io::{BufRead, BufReader, IoSlice, IoSliceMut, Read, Write};
    use std::mem::MaybeUninit;
    use std::os::fd::{AsFd, OwnedFd};
    use std::os::unix::net::{UnixListener, UnixStream};
    use std::os::unix::process::ExitStatusExt;
    use std::sync::Arc;
    use std::sync::atomic::{AtomicBool, Ordering};
    use std::time::Duration;

    const SIGNAL_POLL: Duration = Duration::from_millis(10);

    /// Sends `request`, which is one line, and waits for the program. Each number from `next_signal` is passed on to it.
    pub fn hand_over(
        socket: &Path,
        request: &str,
        streams: HandedStreams,
        mut next_signal: impl FnMut() -> Option<i32>,
    ) -> io::Result<ExitStatus> {
        let mut connection = UnixStream::connect(socket)?;
        let (input, output, error, nothing) =
            (io::stdin(), io::stdout(), io::stderr(), std::fs::File::open("/dev/null")?);
        let streams = match &streams {
            HandedStreams::Own => [input.as_fd(), output.as_fd(), error.as_fd()],
            HandedStreams::Into(pipe) => [nothing.as_fd(), pipe.as_fd(), pipe.as_fd()],
        };
        let mut room = [MaybeUninit::uninit(); rustix::cmsg_space!(ScmRights(3))];
        let mut attached = SendAncillaryBuffer::new(&mut room);
        attached.push(SendAncillaryMessage::ScmRights(&streams));
        rustix::net::sendmsg(&connection, &[IoSlice::new(&[0])], &mut attached, SendFlags::empty())?;
        connection.write_all(format!("{request}\n").as_bytes())?;
        connection.set_read_timeout(Some(SIGNAL_POLL))?;
        let mut answer = Vec::new();
        while connection.read_to_end(&mut answer).is_err_and(|cause| cause.kind() == io::ErrorKind::WouldBlock) {
            if let Some(signal) = next_signal() {
                // A program that has just ended needs no signal.
                let _ = connection.write_all(&[signal as u8]);
            }
        }
        match String::from_utf8_lossy(&answer) {
            // The sandbox has ended, with all that ran in it.
            answer if answer.is_empty() => Ok(ExitStatus::from_raw(Signal::KILL.as_raw())),
            answer => answer.parse().map(ExitStatus::from_raw).map_err(|_| io::Error::other(answer)),
        }
    }

    fn receive_streams(connection: &UnixStream) -> io::Result<[OwnedFd; 3]> {
        let mut room = [MaybeUninit::uninit(); rustix::cmsg_space!(ScmRights(3))];
        let mut attached = RecvAncillaryBuffer::new(&mut room);
        rustix::net::recvmsg(connection, &mut [IoSliceMut::new(&mut [0])], &mut attached, RecvFlags::empty())?;
        let Some(RecvAncillaryMessage::ScmRights(streams)) = attached.drain().next() else {
            return Err(io::ErrorKind::InvalidData.into());
        };
        // Unlike what was received, a copy is closed in each program that starts later.
        let streams = streams.map(|stream| stream.try_clone()).collect::<io::Result<Vec<_>>>()?;
        streams.try_into().map_err(|_| io::ErrorKind::InvalidData.into())
    }

    fn start(
        inside: InSandbox,
        connection: &UnixStream,
        command_for: &impl Fn(&str) -> io::Result<Command>,
    ) -> io::Result<()> {
        let [input, output, error] = receive_streams(connection)?;
        let (mut reader, mut writer, mut request) =
            (BufReader::new(connection.try_clone()?), connection.try_clone()?, String::new());
        reader.read_line(&mut request)?;
        let command = command_for(&request)?;
        let name = command.get_program().to_owned();
        let mut command = inside.confine(command);
        command.stdin(input).stdout(output).stderr(error);
        let mut group = Group::start(command)
            .map_err(|cause| io::Error::other(format!("cannot start `{}`: {cause}", name.display())))?;
        let (id, has_ended) = (Pid::from_raw(group.id()), Arc::new(AtomicBool::new(false)));
        let ended = Arc::clone(&has_ended);
        std::thread::spawn(move || {
            // A caller that is killed can pass nothing on, so its program follows it.
            let signals =
                reader.bytes().map_while(Result::ok).filter_map(|number| Signal::from_named_raw(number.into()));
            for signal in signals.chain([Signal::KILL]).filter(|_| !has_ended.load(Ordering::Relaxed)) {
                id.inspect(|id| _ = rustix::process::kill_process(*id, signal));
            }
        });
        std::thread::spawn(move || {
            let status = group.streams().wait();
            ended.store(true, Ordering::Relaxed);
            // What the program has left running stays until the sandbox ends, so that a test can find it.
            std::mem::forget(group);
            let _ = write!(
                writer,
                "{}",
                status.map_or_else(|cause| cause.to_string(), |status| status.into_raw().to_string())
            );
            writer.shutdown(std::net::Shutdown::Both)
        });
        Ok(())
    }

    /// From now on, starts a program for each request that comes through `socket`.
    pub fn take_over(
        inside: InSandbox,
        socket: &Path,
        command_for: impl Fn(&str) -> io::Result<Command> + Send + 'static,
    ) -> io::Result<()> {
        let listener = UnixListener::bind(socket)?;
        std::thread::spawn(move || {
            for mut connection in listener.incoming().flatten() {
                if let Err(cause) = start(inside, &connection, &command_for) {
                    let _ = write!(connection, "{cause}");
                }
            }
        });
        Ok(())
    }
}

#[cfg(not(unix))]
mod system {
    use super::{Command, ExitStatus, HandedStreams, InSandbox, Path, io};

    pub fn hand_over(_: &Path, _: &str, _: HandedStreams, _: impl FnMut() -> Option<i32>) -> io::Result<ExitStatus> {
        Err(io::ErrorKind::Unsupported.into())
    }

    pub fn take_over(_: InSandbox, _: &Path, _: impl Fn(&str) -> io::Result<Command>) -> io::Result<()> {
        Err(io::ErrorKind::Unsupported.into())
    }
}
