//! Tests an unmodified hook: what each host will really do with it.

mod config;
mod error;
mod host;
mod lint;
mod results;
mod rules;
mod run;
mod spec;

pub use error::TestError;
#[doc(hidden)]
pub use host::Firing;
pub use host::{By, Context, Exit, Prediction, Reply};
pub use libtest_mimic;
pub use lint::lint;
pub use results::{CaseResult, HandlerResult, HookTrace, Results};
pub use run::Options;
#[doc(hidden)]
pub use spec::{Action, Details, Trigger};
pub use spec::{Miss, Spec, Texts};

#[cfg(feature = "cli")]
pub(crate) use config::why_no_hook_runs;
pub(crate) use config::{Adapter, Document, Loaded, Loader, Loose, Plugin, ProjectHooks, Server, discover};
pub(crate) use config::{Found, Managed, discover_unnamed, extremes};
#[cfg(feature = "live")]
pub(crate) use host::rule_trials;
pub(crate) use host::{CANCELLED, Confinement, Predictor, Probe, Surroundings, Workspace, probes};
pub(crate) use lint::{check_unread_files, lint_repository, source_texts};
pub(crate) use rules::{only_looks, places_of, reaches_out, start_up_effect};
pub(crate) use run::{HookReport, ListedHook, Listing, NotObserved, Observation, RealHosts, Seen, Shown};
pub(crate) use run::{check_up, starter_file};
pub(crate) use run::{for_borrowers, notes_on_other_hosts};
pub(crate) use spec::{ANY_HOST, Assertions, Case, Hooks, ModelVerdict, Step, StepOutput};
