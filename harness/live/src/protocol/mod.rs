//! What the caller of a live run and its supervisor tell each other.

mod ending;
mod orders;
mod outcome;
mod plan;
mod project;
mod scratch;
mod shell_exits;

pub use ending::Ending;
pub use orders::{Disturbance, HostProcessInfo};
pub(crate) use orders::{Order, Start};
pub use outcome::{StepReport, StepState};
pub use plan::Isolation;

pub(crate) use ending::Ended;
pub(crate) use ending::last_words;
pub(crate) use outcome::{Answer, Loss, Outcome, TrueAgent};
pub(crate) use plan::{Event, ExtraHook, Identity, Orchestrator, Plan, Question};
pub(crate) use project::{CaseSteps, Doubt, Doubted, Opening, ProjectSession, ProjectStep, Purpose};
pub(crate) use scratch::HELPER_FLAG;
pub(crate) use scratch::Scratch;
pub(crate) use shell_exits::ShellExits;
