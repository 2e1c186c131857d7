//! The simulated host: it starts hooks as a target would, and predicts what their replies do.

mod background;
mod blocked_by;
mod combine;
mod edits;
mod failure;
mod hook_run;
mod host_files;
mod http;
mod launcher;
mod matching;
mod mcp_tool;
mod payloads;
mod prediction;
mod reply;
mod reply_shape;
mod reported_run;
mod rule_trials;
mod runner;
mod sample_replies;
mod session;
mod steps;
mod texts;
mod tool_call;
mod uncertainty;
mod workspace;

pub use blocked_by::By;
pub use payloads::Firing;
pub use payloads::firings;
pub use payloads::handlers_for;
pub use payloads::input_field;
pub use payloads::input_key;
pub use payloads::varied_firings;
pub use prediction::predict;
pub use prediction::predict_for;
pub use prediction::{Context, Dropped, Prediction};
pub use reply::{Exit, Reply};
pub use reported_run::about_its_action;

pub use launcher::{CANCELLED, Surroundings};
pub use sample_replies::{Predictor, Probe, probes};
pub(crate) use workspace::run_script;
pub use workspace::{Confinement, Workspace};

pub use failure::{Failure, next_step};
pub use hook_run::HookRun;
pub use matching::Matching;
pub use reply_shape::misspelt_key;
pub use rule_trials::rule_trials;
pub use session::SimulatedHost;
pub use steps::Answer;
