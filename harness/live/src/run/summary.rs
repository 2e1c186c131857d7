//! The one record that every run ends with.

use crate::protocol::{Ending, Outcome, StepReport, StepState};
use hostcontract_captures::check::Report;
use hostcontract_report::{Reason, Severity, Status};
use serde::{Deserialize, Serialize};

/// How much a run did and found.
#[derive(Debug, Clone, Copy, Default, PartialEq, Eq, Serialize, Deserialize)]
pub struct Counts {
    pub steps: usize,
    pub steps_done: usize,
    pub records: u64,
    pub held: usize,
    pub broken: usize,
    pub not_exercised: usize,
    pub errors: usize,
    pub warnings: usize,
}

/// How a run ended.
#[derive(Debug, Clone, PartialEq, Eq, Serialize, Deserialize)]
pub struct Closing {
    /// Why.
    pub reason: Reason,
    /// The first step that failed or was not reached.
    pub step: Option<StepReport>,
    /// The exit code of the last process of the host, or of the orchestrator.
    pub exit: Option<i32>,
    /// The signal that ended it.
    pub signal: Option<i32>,
    /// The claims that its errors name.
    pub claims: Vec<String>,
    /// How much it did and found.
    pub counts: Counts,
}

impl Closing {
    /// For a run that could not be set up.
    pub fn not_started() -> Self {
        Self {
            reason: Reason::NotStarted,
            step: None,
            exit: None,
            signal: None,
            claims: Vec::new(),
            counts: Counts::default(),
        }
    }

    pub(super) fn new(outcome: &Outcome, steps: &[StepReport], report: &Report) -> Self {
        let reason = match (&outcome.ending, report.status(false)) {
            (Ending::HostCrashed { .. }, _) => Reason::HostCrashed,
            (Ending::HostFailed { .. }, _) => Reason::HostFailed,
            (Ending::TimedOut { .. }, _) => Reason::TimedOut,
            (Ending::Cancelled { .. }, _) => Reason::Cancelled,
            (Ending::OrchestratorFailed { .. }, _) => Reason::OrchestratorFailed,
            (_, Status::Held) => Reason::Held,
            (_, Status::Broken) => Reason::ContractBroken,
            (_, Status::Unchecked) => Reason::NotChecked,
        };
        let findings = |severity| report.findings.iter().filter(|finding| finding.severity == severity).count();
        let claims = report.claims();
        let counts = Counts {
            steps: steps.len(),
            steps_done: steps.iter().filter(|step| step.state == StepState::Done).count(),
            records: report.captures.iter().map(|capture| capture.records).sum(),
            held: claims.held,
            broken: claims.broken,
            not_exercised: claims.not_exercised,
            errors: findings(Severity::Error),
            warnings: findings(Severity::Warning),
        };
        let errors = report.findings.iter().filter(|finding| finding.severity == Severity::Error);
        let named: std::collections::BTreeSet<String> = errors.filter_map(|finding| finding.claim.clone()).collect();
        let step =
            steps.iter().find(|step| matches!(step.state, StepState::Failed(_) | StepState::NotReached)).cloned();
        Self {
            reason,
            step,
            exit: outcome.last_exit.exit,
            signal: outcome.last_exit.signal,
            claims: named.into_iter().collect(),
            counts,
        }
    }
}

impl std::fmt::Display for Closing {
    fn fmt(&self, out: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        let name = serde_json::json!(self.reason).as_str().unwrap_or_default().replace('_', " ");
        out.write_str(match self.reason {
            Reason::Held => "passed",
            Reason::ContractBroken => "failed",
            // Only hostcontract ends a program without noting how it ended.
            Reason::OrchestratorFailed if self.exit.is_none() && self.signal.is_none() => {
                "failed, and hostcontract stopped your program"
            }
            Reason::OrchestratorFailed if self.exit == Some(0) => "failed, because your program exited with 0",
            _ => &name,
        })?;
        if matches!(self.reason, Reason::HostCrashed | Reason::HostFailed | Reason::OrchestratorFailed) {
            self.exit.iter().filter(|code| **code != 0).try_for_each(|code| write!(out, " with exit code {code}"))?;
            self.signal.iter().try_for_each(|signal| write!(out, " with signal {signal}"))?;
        }
        self.step.iter().try_for_each(|step| match step.state {
            StepState::NotReached => {
                write!(out, "; the run never got to the step `{1}` of {0}", step.agent, step.step)
            }
            _ => write!(out, "; the first step that went wrong is `{}` of {}", step.step, step.agent),
        })
    }
}
