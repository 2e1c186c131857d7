//! How to test.

use super::real_hosts::RealHosts;

/// How to test.
#[derive(Default)]
#[non_exhaustive]
pub struct Options<'a> {
    /// Whether to try every legal form of each payload too.
    pub robust: bool,
    /// Without these, every result is predicted.
    pub(crate) real_hosts: Option<&'a dyn RealHosts>,
    /// How many cases run at once. Without it, and in place, they run one after the other.
    pub jobs: Option<std::num::NonZeroUsize>,
    /// Is told of each case that starts.
    pub(crate) progress: Option<&'a (dyn Fn(&str) + Sync)>,
}
