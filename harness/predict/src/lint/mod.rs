//! Finds an adapter's mistakes without running it.

mod command;
mod configs;
mod functions;
mod handlers;
mod macos;
mod report;
mod scripts;
mod unread;
mod used_fields;
mod windows;

pub use configs::lint;
pub use configs::lint_repository;
pub use handlers::{activation_note, check_handlers, check_systems, is_for_windows};
pub use scripts::check_scripts;
pub use scripts::{data_texts, may_refuse, scripts_of, source_texts};
pub use unread::{check_unread_files, check_unread_home_files, note_on_templates, why_nothing_is_loaded};

pub use report::Lint;
pub use used_fields::check_used_fields;
