//! Real copies of folders. A run makes each once, and between cases puts back only what has changed.

mod installed;
mod mirror;
mod pool;
mod tree;

pub use installed::InstalledCopy;
pub use pool::{Copies, Lease, Recipe};

pub(super) use tree::Changed;
