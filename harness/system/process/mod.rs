//! Starts a process in a group of its own, feeds it, limits it, times it out and ends it.

mod group;
mod run;
#[cfg(feature = "live")]
mod terminal;
mod transport;

pub(crate) use group::Group;
pub(crate) use run::{End, Limits, OUTPUT_LIMIT, Output, Process, run};
#[cfg(feature = "live")]
pub(crate) use terminal::{Terminal, has_ended};
pub(crate) use transport::Transport;
