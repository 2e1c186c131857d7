//! A child process and the process group that it leads.

#[cfg(unix)]
use rustix::process::{Pid, Signal, kill_process, kill_process_group};
use std::io;
use std::process::{Child, Command, ExitStatus};

/// Dropping it kills the whole group. All that runs there is throwaway, so a gentler signal would save nothing.
///
/// In a group of its own, a process does not get the terminal's Ctrl-C either.
#[derive(Debug)]
pub(crate) struct Group(Child);

impl Group {
    pub fn start(mut command: Command) -> io::Result<Self> {
        #[cfg(unix)]
        std::os::unix::process::CommandExt::process_group(&mut command, 0);
        command.spawn().map(Self)
    }

    #[cfg(unix)]
    pub fn id(&self) -> Pid {
        Pid::from_child(&self.0)
    }

    /// The leader, for the pipes that its command asked for.
    pub fn leader(&mut self) -> &mut Child {
        &mut self.0
    }

    /// How the leader ended, if it has.
    pub fn status(&mut self) -> io::Result<Option<ExitStatus>> {
        self.0.try_wait()
    }

    /// Resolves when the leader has ended. It may be cancelled without loss.
    #[cfg(feature = "live")]
    pub async fn ended(&mut self) -> io::Result<ExitStatus> {
        let mut children = tokio::signal::unix::signal(tokio::signal::unix::SignalKind::child())?;
        loop {
            if let Some(status) = self.status()? {
                return Ok(status);
            }
            children.recv().await;
        }
    }

    /// Does to the leader what Ctrl-C does.
    #[cfg(unix)]
    pub fn interrupt(&self) -> io::Result<()> {
        Ok(kill_process(self.id(), Signal::INT)?)
    }
}

impl Drop for Group {
    fn drop(&mut self) {
        #[cfg(unix)]
        let _ = kill_process_group(self.id(), Signal::KILL);
        // The leader may have left the group.
        let _ = self.0.kill().and_then(|()| self.0.wait());
    }
}
