//! The simulated host: it starts hooks as a target would, and predicts what their replies do.

mod background;
mod by;
mod combine;
mod doubts;
mod edits;
mod failure;
mod hearing;
mod hook_run;
mod host_files;
mod http;
mod launcher;
mod mcp_tool;
mod payloads;
mod prediction;
mod reply;
mod reply_shape;
mod reported;
#[cfg(feature = "live")]
mod rule_trials;
mod runner;
mod sample_replies;
mod session;
mod steps;
mod texts;
mod tool_call;
mod workspace;

pub use by::By;
pub use payloads::Firing;
pub use prediction::{Context, Prediction};
pub use reply::{Exit, Reply};

pub(crate) use launcher::{CANCELLED, Surroundings};
pub(crate) use sample_replies::{Predictor, Probe, probes};
pub(crate) use workspace::{Confinement, Workspace};

pub(super) use failure::{Failure, next_step};
pub(super) use hearing::Hearing;
pub(super) use hook_run::HookRun;
#[cfg(feature = "live")]
pub(crate) use rule_trials::rule_trials;
pub(super) use session::SimulatedHost;
pub(super) use steps::Answer;
