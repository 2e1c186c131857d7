//! Tests an unmodified hook: what each host will really do with it.

mod config;
mod error;
mod host;
mod lint;
mod results;
mod rules;
mod run;
mod spec;

#[doc(hidden)]
pub use config::Handler;
pub use error::TestError;
#[doc(hidden)]
pub use host::Firing;
pub use host::{Context, Exit, Prediction, Reply};
pub use libtest_mimic;
pub use lint::lint;
pub use results::{CaseResult, Results};
pub use run::{Observer, Options};
pub use spec::Spec;
#[doc(hidden)]
pub use spec::{Action, Trigger, Trigger as Occasion};

pub(crate) use config::{Adapter, Document, Loaded, Loose, Plugin, ProjectHooks};
pub(crate) use host::{CANCELLED, Confinement, Launcher, Predictor, Probe, Surroundings, Workspace, probes};
pub(crate) use run::Seen;
pub(crate) use spec::{ANY_HOST, Case, Hooks, ModelVerdict, Step};
