//! Tests an unmodified hook: what each host will really do with it.

mod action;
mod bench;
mod config;
mod hooks;
mod lint;
mod probes;
mod process;
mod reach;
mod reply;
mod results;
mod robust;
mod shape;
mod spec;
mod testing;
mod uses;

#[doc(hidden)]
pub use action::{Action, Firing, Occasion};

#[doc(hidden)]
pub use hooks::Handler;
pub use libtest_mimic;
pub use lint::lint;
pub use reply::{Context, Exit, Prediction, Reply};
pub use spec::Spec;
pub use testing::{CaseResult, Observer, Options, Results, TestError};

pub(crate) use hooks::Launcher;
pub(crate) use probes::{Predictor, Probe, probes};
pub(crate) use process::{CANCELLED, Trouble, run as run_process};
pub(crate) use spec::{ANY_HOST, Case, Hooks};
