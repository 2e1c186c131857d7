//! Reads hooks configs as each host does.

mod handler;
mod matcher;
mod read;

pub use handler::Handler;

pub(super) use handler::DEFAULT_TIMEOUT;
pub(super) use read::Config;
