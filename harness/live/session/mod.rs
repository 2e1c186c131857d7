//! Tests an adapter on the real host, which finds the user's own files and starts the hooks itself.

mod copy;
mod observe;
mod servers;

use super::run::Options;
use crate::adapter::{self, Adapter, Case, Loaded, Results, Spec, TestError};
use crate::table::{Contract, Tables};

/// Runs the cases of `spec` on the real hosts, and holds the predictions against what those do.
pub fn test(tables: &Tables, spec: &Spec, robust: bool, options: &Options) -> Result<Results, TestError> {
    with_real_hosts(tables, options, &adapter::Options { robust, ..Default::default() }, &|options| {
        spec.run(tables, options)
    })
}

/// Gives `run` the options in `offline`, with the real hosts added.
pub(crate) fn with_real_hosts(
    tables: &Tables,
    options: &Options,
    offline: &adapter::Options<'_>,
    run: &dyn Fn(&adapter::Options<'_>) -> Result<Results, TestError>,
) -> Result<Results, TestError> {
    let failed = |error: super::LiveError| TestError::Live(error.into());
    let real_host = |contract: &Contract<'_>, adapter: &Adapter, loaded: &Loaded, case: &Case| {
        observe::Session { tables, contract, adapter, loaded, case, options }.observe().map_err(failed)
    };
    run(&adapter::Options { real_host: Some(&real_host), ..*offline })
}
