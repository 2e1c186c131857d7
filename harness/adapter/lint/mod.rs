//! Finds an adapter's mistakes without running it.

mod command;
mod configs;
mod handlers;
mod scripts;
mod used_fields;

pub use configs::lint;
pub(crate) use configs::{check_unread_files, lint_repository};
pub(super) use handlers::{activation_note, check_handlers};
pub(super) use scripts::check_scripts;
pub(crate) use scripts::source_texts;

pub(super) use used_fields::check_used_fields;
