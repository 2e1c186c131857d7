//! Runs one hook, and reads its reply.

use super::reply::{Exit, Reply};
use crate::system::process::{self, End, Limits, Output, Transport};
use crate::table::Streams;
use std::io;
use std::process::Command;
use std::sync::atomic::AtomicBool;
use std::sync::{Arc, LazyLock};
use std::time::Duration;

/// Set it to end the hooks that are running, and to start no more.
pub(crate) static CANCELLED: LazyLock<Arc<AtomicBool>> = LazyLock::new(Default::default);

pub(crate) fn run(command: Command, streams: Streams, input: &[u8], timeout: Duration) -> io::Result<Output> {
    let transport = match streams {
        Streams::Pipes => Transport::Pipes,
        Streams::Sockets => Transport::Sockets,
    };
    process::run(command, transport, input, Limits { cancel: Some(&CANCELLED), ..Limits::of(timeout) })
}

impl Reply {
    pub(crate) fn of(output: &Output) -> Self {
        let exit = match output.end {
            End::Code(code) => Exit::Code(code),
            End::Signal | End::Flooded => Exit::Signal,
            End::Timeout => Exit::Timeout,
        };
        let text = |bytes: &[u8]| String::from_utf8_lossy(bytes).into_owned();
        Self { exit, stdout: text(&output.stdout), stderr: text(&output.stderr) }
    }
}
