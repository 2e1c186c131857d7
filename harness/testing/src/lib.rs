//! Runs cases and the check-up: it asks the real or the simulated host, and compares the answers with what is expected.

mod adapter_scope;
mod case;
mod case_on_a_host;
mod check_up;
mod config_edit;
mod differences_from_real_use;
mod gaps;
mod hook_details;
mod judge;
mod listing;
mod mutate;
mod needed_fields;
mod observed;
mod observed_functions;
mod on_other_hosts;
mod on_windows;
mod options;
mod other_interfaces;
mod results;
mod robust;
mod run;
mod sample_action;
mod sandbox_refusals;
mod session;
mod simulation;
mod starter_file;
mod step_findings;
mod stop_loop;
mod trial;
mod without_hooks;

pub use adapter_scope::keep_targets_with_hooks;
pub use adapter_scope::used_fields;
pub use adapter_scope::{config_texts, used_tools};
pub use gaps::{Depth, ProtectionResult, RouteResult, State};
pub use mutate::mutate;
pub use options::Options;
pub use run::find_gaps;
pub use run::predict_cases;
pub use run::run_cases;

pub use check_up::check_up;
pub use on_other_hosts::notes_on_other_hosts;
pub use session::{Session, StepResult};
pub use starter_file::{Project, starter_file};

pub use case_on_a_host::empty_repository;
pub use results::{CaseResult, HandlerResult, HookTrace, Results};
pub use run::{observe_cases, trials};
