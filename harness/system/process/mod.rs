//! Starts a process in a sandbox and in a group of its own, feeds it, limits it, times it out and ends it.

mod confined;
mod group;
#[cfg(unix)]
mod keeper;
mod run;
#[cfg(feature = "live")]
mod terminal;
mod transport;

pub(crate) use confined::Confined;
#[cfg(feature = "live")]
pub(crate) use confined::InSandbox;
pub(crate) use group::Group;
pub(crate) use run::{End, Limits, OUTPUT_LIMIT, Output, Process, run};
#[cfg(feature = "live")]
pub(crate) use terminal::{Terminal, has_ended};
pub(crate) use transport::Transport;

pub(super) use confined::Entry;
#[cfg(target_os = "linux")]
pub(super) use keeper::{close_all_but_input, parent_of};
