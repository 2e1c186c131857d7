//! Finds an adapter's mistakes without running it.

mod configs;
mod used_fields;

pub use configs::lint;

pub(super) use used_fields::check_used_fields;
