//! Tests an adapter on the real host, which finds the user's own files and starts the hooks itself.

mod builds;
mod copy;
mod hosts;
mod obstacles;
mod reuse;
mod running;
mod servers;
mod task;

pub(crate) use builds::Wanted;
pub(super) use builds::too_old;
pub(crate) use hosts::Hosts;

use super::run::Options;
use crate::adapter::{self, Results, Spec, TestError};
use crate::table::Tables;

/// Runs the cases of `spec` on the real hosts. A target with no version is the build on PATH, or else the newest verified one.
pub fn test(tables: &Tables, spec: &Spec, robust: bool, options: &Options) -> Result<Results, TestError> {
    let hosts = Hosts::new(tables, options.clone(), Wanted::Always, false);
    spec.run(tables, &adapter::Options { robust, real_hosts: Some(&hosts), ..Default::default() })
}
