//! Live runs: the real host binary against a stand-in model, recorded and checked.

mod casting;
mod config_trial;
mod drivers;
mod error;
mod helper;
mod home_guard;
mod install;
mod judge;
mod keep;
mod launch;
mod plan;
mod probe;
mod process;
mod program;
mod relay;
mod run;
mod scenario;
mod standin;
mod supervisor;
mod trial;

pub use casting::scripted_target;
pub use config_trial::observe_config;
pub use error::LiveError;
pub use helper::act_as_helper;
pub use install::Cache;
pub use plan::{Ending, Isolation, StepReport, StepState};
pub use run::{Model, Options, Run, is_on_path, run};
pub use scenario::Scenario;
pub use trial::{Observed, observe};
