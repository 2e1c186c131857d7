//! Tests an adapter on the real host, which finds the user's own files and starts the hooks itself.

mod copy;
mod observe;

use super::run::Options;
use crate::adapter::{self, Adapter, Handler, Loaded, Results, Spec, Step, TestError, Trigger};
use crate::table::{Contract, Tables};

/// Runs the cases of `spec` on the real hosts, and holds the predictions against what those do.
pub fn test(tables: &Tables, spec: &Spec, robust: bool, options: &Options) -> Result<Results, TestError> {
    let failed = |error: super::LiveError| TestError::Live(error.into());
    let real_host = |contract: &Contract<'_>, adapter: &Adapter, loaded: &Loaded, step: &Step| {
        observe::Session { tables, contract, adapter, loaded, step, options }.observe().map_err(failed)
    };
    let relay = |contract: &Contract<'_>, trigger: &Trigger, handlers: &[Handler]| {
        super::trial::observe(tables, contract, trigger, handlers, options)
            .map(|observed| observed.effect)
            .map_err(failed)
    };
    spec.run(tables, &adapter::Options { robust, live: Some(&relay), real_host: Some(&real_host) })
}
