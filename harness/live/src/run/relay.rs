//! Passes what is printed in the sandbox on to our standard error.

use std::io::{self, PipeWriter};
use std::sync::mpsc::{self, Receiver};
use std::time::Duration;

/// On macOS, a process that has left its group may keep the pipe open.
const PATIENCE: Duration = Duration::from_secs(5);

/// With our own stream, `tee /dev/stderr` would empty the user's log file, or be refused.
/// Drop this after the processes have ended: it then waits for the rest of their output.
pub(super) struct Relay(Receiver<()>);

impl Relay {
    pub(super) fn start() -> io::Result<(Self, PipeWriter)> {
        let ((mut reader, writer), (done, ended)) = (io::pipe()?, mpsc::channel());
        std::thread::spawn(move || {
            // A program must not stall because nobody reads our output any more.
            let _ = io::copy(&mut reader, &mut io::stderr()).or_else(|_| io::copy(&mut reader, &mut io::sink()));
            done.send(())
        });
        Ok((Self(ended), writer))
    }
}

impl Drop for Relay {
    fn drop(&mut self) {
        let _ = self.0.recv_timeout(PATIENCE);
    }
}
