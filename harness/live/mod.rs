//! Live runs: the real host binary against a stand-in model, recorded and checked.
//!
//! ```no_run
//! use hostcontract::live::{self, Options, Scenario};
//! use hostcontract::table::Tables;
//! use std::process::ExitCode;
//!
//! fn main() -> Result<ExitCode, Box<dyn std::error::Error>> {
//!     if let Some(code) = live::act_as_helper() {
//!         return Ok(code);
//!     }
//!     let (tables, scenario) = (Tables::built_in()?, Scenario::find("restart")?);
//!     let run = live::run(&tables, &"claude@2.1.358".parse()?, &scenario, &Options::default())?;
//!     println!("{}", run.closing);
//!     Ok(ExitCode::from(run.report.status(false) as u8))
//! }
//! ```

mod admission;
mod bisect;
mod cache;
mod casting;
mod closing;
mod config_trial;
mod drivers;
mod ended;
mod error;
mod helper;
mod home_guard;
mod judge;
mod keep;
mod launch;
mod launch_options;
mod losses;
mod mcp;
mod npm;
mod orchestrator;
mod plan;
mod process;
mod program;
mod relay;
mod run;
mod scenario;
mod shim;
mod standin;
mod supervisor;
mod transcripts;
mod trial;
mod turns;
mod witness;

pub(crate) use bisect::{Bisection, bisect};
pub use cache::Cache;
pub(crate) use cache::CachedBuild;
#[doc(hidden)]
pub use casting::scripted_target;
pub use closing::{Closing, Counts};
#[doc(hidden)]
pub use config_trial::observe_config;
pub use error::LiveError;
pub use helper::act_as_helper;
pub(crate) use npm::published;
pub use plan::{Ending, Isolation, StepReport, StepState};
#[doc(hidden)]
pub use run::is_on_path;
pub use run::{Model, Options, Run, run};
pub use scenario::Scenario;
#[doc(hidden)]
pub use trial::{Observed, can_observe, observe};
