//! Processes, throwaway copies of a project, and what only some systems offer.

pub(crate) mod files;
#[cfg(target_os = "linux")]
mod linux;
mod optional;
pub(crate) mod process;
pub(crate) mod repository;
pub(crate) mod sandbox;
mod scratch_folder;
mod side_by_side;

pub(crate) use optional::{PORTABLE, adopt_orphans, end_children, end_with_parent, enter_namespace, has_only_musl};
pub(crate) use scratch_folder::ScratchFolder;
pub use side_by_side::side_by_side;
