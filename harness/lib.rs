//! Contract tests for hooks, plugins and orchestrators on coding agents.
//!
//! A [table] states what a host does. A [capture] is what it really sent, and
//! [`check`](check::check) holds one against the other.
//!
//! ```
//! use hostcontract::capture::{Capture, Input};
//! use hostcontract::check::{Options, Verdict, check};
//! use hostcontract::table::Tables;
//!
//! let tables = Tables::built_in()?;
//! let target = "claude@2.1.358".parse()?;
//! let mut payload = tables.contract(&target)?.example("Stop")?;
//! payload["stop_hook_active"] = "no".into();
//!
//! let capture = Capture::new(Input::memory("stop.json", payload.to_string()));
//! let report = check(&tables, &[capture], &Options::for_target(target))?;
//! assert_eq!(report.verdict("claude.event.Stop.stop_hook_active"), Verdict::Broken);
//! assert_eq!(report.verdict("claude.event.Stop.cwd"), Verdict::Held);
//! # Ok::<(), Box<dyn std::error::Error>>(())
//! ```
//!
//! | Feature | Adds |
//! |---|---|
//! | none | Tables, captures, the checker and lineage. |
//! | `adapter` | Testing hooks, `diff` and `export`. |
//! | `live` | Real hosts against the stand-in model. On by default. |
//! | `cli` | The program. On by default. |
//!
//! Items that are hidden from these pages serve the repository's own suite, and may change in any release.

#![warn(missing_docs)]
// Tables describe replies and configs whether or not the code that reads those rows is built.
#![cfg_attr(not(all(feature = "cli", feature = "live")), allow(dead_code, unused_imports))]

#[cfg(all(feature = "live", not(unix)))]
compile_error!("live runs need Linux or macOS; build with `--no-default-features --features cli`");

#[cfg(feature = "adapter")]
pub mod adapter;
pub mod capture;
pub mod check;
#[cfg(feature = "cli")]
#[doc(hidden)]
pub mod cli;
mod code;
#[cfg(feature = "adapter")]
pub mod diff;
#[cfg(feature = "adapter")]
pub mod export;
mod file_error;
mod finding;
mod json;
#[cfg(feature = "cli")]
mod learn;
pub mod lineage;
#[cfg(feature = "live")]
pub mod live;
#[cfg(feature = "cli")]
mod matrix;
#[doc(hidden)]
pub mod mutation;
pub mod report;
#[cfg(feature = "adapter")]
mod secrets;
#[cfg(feature = "adapter")]
mod system;
pub mod table;
mod text;
mod text_file;
mod toml_file;

pub use code::Code;
pub use file_error::FileError;
pub use finding::{Finding, Reason, Severity, Status};
#[cfg(feature = "adapter")]
#[doc(hidden)]
pub use system::side_by_side;
