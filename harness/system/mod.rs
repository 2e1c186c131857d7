//! Processes, throwaway copies of a project, and what only some systems offer.

#[cfg(target_os = "linux")]
mod linux;
mod optional;
pub(crate) mod process;
pub(crate) mod repository;
pub(crate) mod sandbox;

pub(crate) use optional::{PORTABLE, adopt_orphans, end_children, end_with_parent, enter_namespace, has_only_musl};
mod scratch_folder;
pub(crate) use scratch_folder::ScratchFolder;
mod side_by_side;

pub(crate) use side_by_side::side_by_side;
