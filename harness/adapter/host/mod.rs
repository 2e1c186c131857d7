//! The simulated host: it starts hooks as a target would, and predicts what their replies do.

mod launcher;
mod payloads;
mod prediction;
mod process;
mod reply;
mod reply_shape;
mod sample_replies;
mod simulated;

pub use payloads::Firing;
pub use prediction::{Context, Prediction};
pub use reply::{Exit, Reply};

pub(crate) use launcher::Launcher;
pub(crate) use process::{CANCELLED, run as run_process};
pub(crate) use sample_replies::{Predictor, Probe, probes};

pub(super) use simulated::{Answer, Crash, SimulatedHost};
