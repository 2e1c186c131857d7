//! How to test, and what a real host has to offer for that.

use crate::adapter::config::{Adapter, Loaded};
use crate::adapter::error::TestError;
use crate::adapter::host::Reply;
use crate::adapter::spec::{Case, StepOutput};
use crate::table::{Contract, Effect};
use serde::{Deserialize, Serialize};

/// Has the real host take the steps of a case in a fresh copy of the user's own files. If it cannot do so safely, it says why.
pub(crate) type RealHost<'a> =
    dyn Fn(&Contract<'_>, &Adapter, &Loaded, &Case) -> Result<Result<Vec<Seen>, String>, TestError> + Sync + 'a;

/// What a real host did in one step.
#[derive(Debug, Clone, Serialize, Deserialize)]
pub(crate) struct Seen {
    /// Unknown if the session never got to the action.
    pub effect: Effect,
    /// What showed that, as a clause about the host.
    pub sign: String,
    /// What the host told the model of a call.
    pub told: String,
    /// The hooks that the host says it ran, each with its event.
    pub hooks: Vec<(String, Reply)>,
    /// Whether those reports leave out each exit code that the host takes for an answer, as a shell's 2 for a missing script.
    pub reports_only_failures: bool,
    /// What it would not load, each as a clause about the host.
    pub refusals: Vec<String>,
    pub output: StepOutput,
    /// Whether it does the very same with hooks switched off.
    pub is_without_hooks_too: bool,
    /// Whether the action's file lies outside the project, where the sandbox keeps tools and hooks from it.
    pub is_outside: bool,
    /// Only from a terminal, where a host does not report on its hooks.
    pub shown: Option<Shown>,
}

/// What the user and the model had before them after a step.
#[derive(Debug, Clone, Serialize, Deserialize)]
pub(crate) struct Shown {
    pub screen: String,
    pub request: String,
    /// The model's request before the step.
    pub earlier_request: String,
}

/// How to test.
#[derive(Default)]
#[non_exhaustive]
pub struct Options<'a> {
    /// Whether to try every legal form of each payload too.
    pub robust: bool,
    /// With one, the real host has the last word.
    pub(crate) real_host: Option<&'a RealHost<'a>>,
    /// How many cases run at once. Without it, and in place, they run one after the other.
    pub jobs: Option<std::num::NonZeroUsize>,
    /// Is told of each case that starts.
    pub(crate) progress: Option<&'a (dyn Fn(&str) + Sync)>,
}
