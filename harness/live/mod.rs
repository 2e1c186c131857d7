//! Live runs: the real host binary against a stand-in model, recorded and checked.

mod casting;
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
mod run;
mod scenario;
mod standin;
mod supervisor;
mod system;

pub use casting::scripted_target;
pub use error::LiveError;
pub use helper::act_as_helper;
pub use install::Cache;
pub use plan::{Ending, Isolation, StepReport, StepState};
pub use run::{Model, Options, Run, is_on_path, run};
pub use scenario::Scenario;
