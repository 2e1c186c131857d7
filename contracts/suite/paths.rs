//! Where the suite's files are.

use std::path::{Path, PathBuf};

/// The fixtures of a build that hold observed replies, and observed configs. They are no captures.
pub const REPLIES: &str = "replies.ndjson";
pub const CONFIGS: &str = "configs.ndjson";

pub fn repository() -> PathBuf {
    let contracts = Path::new(env!("CARGO_MANIFEST_DIR"));
    contracts.parent().unwrap_or(contracts).to_owned()
}

pub fn fixtures_folder() -> PathBuf {
    repository().join("fixtures")
}
