//! Finds, fetches and caches the builds of a host.

mod cache;
mod npm;
mod program;

pub use cache::Cache;

pub(crate) use cache::CachedBuild;
pub(crate) use npm::published;
pub use npm::published_in;
pub(crate) use npm::tagged;

pub(super) use cache::Lease;
pub(super) use npm::can_reach_npm;
pub(super) use program::Program;
