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

mod bisect;
mod builds;
mod drivers;
mod error;
mod helper;
mod mcp;
mod protocol;
mod run;
mod scenario;
mod session;
mod standin;
mod supervisor;
mod sweep;
mod trial;

pub use builds::Cache;
#[doc(hidden)]
pub use builds::published_in;
pub(crate) use builds::tagged;
pub use error::LiveError;
pub use helper::act_as_helper;
pub use protocol::{Ending, Isolation, StepReport, StepState};
pub use run::{Closing, Counts, Model, Options, Run, run};
#[doc(hidden)]
pub use run::{is_on_path, scripted_target};
pub use scenario::Scenario;
pub use session::test;
#[doc(hidden)]
pub use sweep::{SweptBuild, sweep_build, variants};
#[doc(hidden)]
pub use trial::{Observed, observe_config, observe_replies};

pub(crate) use bisect::{Bisection, bisect};
pub(crate) use builds::{CachedBuild, published};

pub(crate) use run::{Departure, Verdicts};
pub(crate) use session::{Hosts, Wanted};
pub(crate) use sweep::{Judge, check_settings};
