//! Processes, throwaway copies of a project, and the sandbox around both.

pub(crate) mod copy;
pub(crate) mod files;
mod platform;
pub(crate) mod process;
mod refusal;
pub(crate) mod repository;
pub(crate) mod sandbox;
mod scratch_folder;
mod side_by_side;

pub(crate) use platform::{end_with_parent, has_only_musl};
pub(crate) use refusal::{Attempt, DEAD_END_PORT, Refusal, Refusals};
pub(crate) use scratch_folder::ScratchFolder;
pub use side_by_side::side_by_side;
