//! Holds what a run did against what its scenario asked for.

use crate::protocol::{Ending, Outcome, Plan, StepReport, StepState, TrueAgent};
use crate::scenario::FittedScenario;
use hostcontract_captures::capture::Capture;
use hostcontract_captures::check::{Report, Verdict};
use hostcontract_captures::lineage;
use hostcontract_captures::lineage::Agent;
use hostcontract_report::Code;
use hostcontract_report::{Finding, Severity};
use hostcontract_tables::Meaning;
use hostcontract_tables::{Ability, Contract, Tables, TargetError};

pub(super) struct RunChecker<'a> {
    pub tables: &'a Tables,
    pub fitted: &'a FittedScenario<'a>,
    pub outcome: &'a Outcome,
    pub capture: &'a Capture,
    pub plan: &'a Plan,
}

impl RunChecker<'_> {
    fn contract(&self) -> &Contract<'_> {
        &self.fitted.contract
    }

    fn error(&self, message: String) -> Finding {
        Finding::new(Code::RunFailed, Severity::Error, self.capture.hooks.path(), message)
    }

    /// Adds the findings on the run itself to the check of its capture.
    pub(super) fn add_to(&self, report: &mut Report) -> Result<(), TargetError> {
        let (failed_steps, unreached) = self.of_steps();
        let mut findings: Vec<Finding> = self.of_ending().into_iter().chain(unreached).collect();
        let has_hooks = self.capture.sender_without_hooks.is_none();
        let expectations = super::expectations::of_run(self.plan, self.outcome, has_hooks);
        findings.extend(
            expectations.silent_events(self.contract(), report).into_iter().map(|event| self.of_silence(event)),
        );
        findings
            .extend(expectations.early_refusal(self.contract(), self.capture.hooks.path()).map(|(_, finding)| finding));
        if has_hooks && self.outcome.ending == Ending::Finished {
            findings.extend(self.of_lineage()?);
        }
        for claim in findings.iter().filter_map(|finding| finding.claim.clone()) {
            for capture in report.captures.iter_mut() {
                capture.verdicts.insert(claim.clone(), Verdict::Broken);
            }
            report.add_verdict(claim, Verdict::Broken);
        }

        let losses = super::delivery_findings::findings(self.contract(), self.plan, self.outcome);
        // The check names a text that is over a limit too, and knows less about it.
        report.findings.retain(|own| {
            own.claim.is_none()
                || report.verdicts.get(own.claim.as_deref().unwrap_or_default()) == Some(&Verdict::Broken)
                || losses.iter().all(|loss| loss.claim != own.claim)
        });
        // What a run that was cut short has not done says nothing about the host's contract.
        let is_cut_short = !matches!(
            self.outcome.ending,
            Ending::Finished | Ending::SessionChanged { .. } | Ending::OrchestratorFailed { .. }
        );
        let doubted = |finding: Finding| if is_cut_short { finding.unchecked() } else { finding };
        // What a program got wrong before its time was up is wrong all the same.
        let is_too_slow = self.plan.orchestrator.is_some() && matches!(self.outcome.ending, Ending::TimedOut { .. });
        let losses = losses.into_iter().map(|loss| if is_too_slow { loss } else { doubted(loss) });
        // A step that has failed is mostly the cause of whatever else went wrong.
        let own = failed_steps.into_iter().map(doubted).chain(losses).chain(findings.into_iter().map(doubted));
        report.findings.splice(0..0, own);
        report.findings.sort_by_key(|finding| finding.severity);
        Ok(())
    }

    /// The end of a sentence about the moment at which the run ended.
    fn still_running(&self) -> String {
        match &self.outcome.still_running[..] {
            [] => String::new(),
            all => format!("; at that time, {}", all.join(", and ")),
        }
    }

    fn of_ending(&self) -> Option<Finding> {
        let title = self.contract().table().title();
        let kept = "the events up to that point were checked, and any later steps did not run";
        Some(match &self.outcome.ending {
            Ending::Finished => return None,
            Ending::HostFailed { turn, detail } => self
                .error(format!("{title} failed in turn {turn}: {detail}"))
                .so(kept)
                .help(if self.plan.is_in_a_terminal() {
                    "check whether the scenario runs in a headless session, or allow more time with --timeout"
                } else {
                    "read the host's JSON output, which --out keeps"
                }),
            Ending::HostCrashed { turn, detail } => self
                .error(format!("{title} crashed in turn {turn}: {detail}"))
                .so(kept)
                .help("run it again with --out, and use `hostcontract export` to make a report for the host's vendor"),
            Ending::OrchestratorFailed { detail } => self
                .error(format!("the orchestrator failed: {detail}"))
                .so("the run fails, even if every step has passed")
                .help("read its output above; to expect another exit code, set `exit_code` at the top of the scenario"),
            Ending::TimedOut { .. } if self.plan.orchestrator.is_some() => self
                .error(format!(
                    "the orchestrator was still running when its time was up, and was stopped{}",
                    self.still_running()
                ))
                .so(kept)
                .help("check what it waits for, or allow more time with --timeout"),
            Ending::TimedOut { turn } => self
                .error(format!("turn {turn} timed out, and {title} was stopped"))
                .so(kept)
                .help("allow more time with --timeout"),
            Ending::Cancelled { turn } => self.error(format!("the run was stopped in turn {turn}")).so(kept),
            Ending::SessionChanged { turn, expected, found } => self
                .error(format!("turn {turn} resumed the session {expected}, but the host gave it the id {found}"))
                .so("an orchestrator loses the conversation, and a hook loses what it stored under the session id")
                .help("check whether this version has another way to resume a session by its id"),
        })
    }

    /// One for each step that has failed, and one for all those that were not reached.
    fn of_steps(&self) -> (Vec<Finding>, Option<Finding>) {
        let failed = self.outcome.steps.iter().filter_map(|step| match &step.state {
            // The text that has not arrived, or should not have, has a finding of its own.
            StepState::Failed(_) if ["reached ", "not_reached "].iter().any(|kind| step.step.starts_with(kind)) => None,
            StepState::Failed(why) => Some((step, why.as_str())),
            _ => None,
        });
        let mut unreached = self
            .outcome
            .steps
            .iter()
            .filter(|step| step.state == StepState::NotReached && self.outcome.ending == Ending::Finished);
        let finding = |(step, why): (&StepReport, &str)| {
            let finding = self.error(format!("the step `{}` of {} failed: {why}", step.step, step.agent));
            match self.plan.orchestrator {
                Some(_) => finding
                    .so("the run did not go as the scenario says")
                    .help("correct the program, or the step"),
                None => finding
                    .so("the claims that it should exercise were not tested")
                    .help("correct the step; if this version cannot do that, list the ability under [lacks] in the files that describe the host"),
            }
        };
        let first_unreached = unreached.next().map(|step| match self.plan.orchestrator {
            Some(_) => {
                self.error(format!(
                    "the orchestrator ended before `{}` of {} was done{}",
                    step.step,
                    step.agent,
                    self.still_running()
                ))
                .so(self.unmatched_prompt(step).unwrap_or("the work of that turn is not done".to_owned()))
                .help("fix any error above first; otherwise have your program send a prompt for each turn and wait for the answer")
            }
            None => finding((step, "the host ended before it asked the model for that step")),
        });
        (
            failed.map(finding).collect(),
            first_unreached.map(|first| match unreached.count() {
                0 => first,
                later => Finding {
                    message: format!(
                        "{}, and {} did not happen either",
                        first.message,
                        hostcontract_base::text::count(later, "later step")
                    ),
                    ..first
                },
            }),
        )
    }

    /// Says so if the turn of `step` has not begun because no prompt has matched it.
    fn unmatched_prompt(&self, step: &StepReport) -> Option<String> {
        let has_begun =
            self.outcome.steps.iter().any(|own| own.agent == step.agent && own.state != StepState::NotReached);
        let number: usize = step.agent.strip_prefix("turn ").filter(|_| !has_begun)?.parse().ok()?;
        let pattern = self.plan.scenario.turn.get(number.checked_sub(1)?)?.for_prompt.as_ref()?;
        Some(format!(
            "{} never began, because the model got no prompt that matches its `for_prompt = '{pattern}'`",
            step.agent
        ))
    }

    fn of_silence(&self, event: &hostcontract_tables::Event) -> Finding {
        if self.plan.orchestrator.is_some() && event.means == Meaning::PermissionRequest {
            let finding = self
                .error("the scenario has the host ask for permission, but it never asked the orchestrator".to_owned());
            return finding
                .so("the program's own decision was not used")
                .help("remove the rule or mode that settles the call first, or the turn's `permissions`");
        }
        let finding = self.error(format!("{} never fired, although the scenario should trigger it", event.name));
        Finding {
            claim: Some(self.contract().table().claims[event.claim].id.clone()),
            ..finding
                .so("a hook on that event does not run, and the host gives no warning")
                .help("check whether this version has renamed or removed the event")
        }
    }

    /// Hooks alone may leave a link open, but none may be wrong, and the whole capture must give every parent,
    /// unless the table says that the build does not show them.
    fn of_lineage(&self) -> Result<Vec<Finding>, TargetError> {
        let mut findings = Vec::new();
        if self.outcome.agents.iter().all(|agent| agent.depth == 0) {
            return Ok(findings);
        }
        let hooks_alone = Capture { side: Vec::new(), ..self.capture.clone() };
        let shows_the_tree = self.contract().lacks(Ability::AgentTree).is_none();
        let hooks_suffice =
            shows_the_tree && self.contract().table().sessions_are_roots(Some(&self.contract().version));
        for (source, capture, must_know) in
            [("the hooks", hooks_alone, hooks_suffice), ("the capture", self.capture.clone(), shows_the_tree)]
        {
            let agents = lineage::trace(self.tables, &[capture], &lineage::Options::default())?.agents;
            let mismatches =
                self.outcome.agents.iter().filter_map(|truth| {
                    mismatch(truth, agents.iter().find(|agent| agent.id == truth.agent), must_know)
                });
            findings.extend(mismatches.map(|what| {
                self.error(format!("by {source}, {what}"))
                    .so("a program that builds the agent tree gets it wrong")
                    .help("correct the [link] entries in the files that describe the host")
            }));
        }
        Ok(findings)
    }
}

fn mismatch(truth: &TrueAgent, traced: Option<&Agent>, must_know: bool) -> Option<String> {
    let Some(traced) = traced else {
        return must_know.then(|| {
            format!("agent {} is missing from the agent tree, although it sent requests to the model", truth.agent)
        });
    };
    let facts = [
        (
            "depth",
            traced.depth.map(|depth| depth.to_string()),
            Some(truth.depth.to_string()),
            must_know && truth.depth > 0,
        ),
        ("parent", traced.parent.clone(), truth.parent.clone(), must_know),
        ("spawning call", traced.spawn_call.clone(), truth.call.clone(), false),
    ];
    let (fact, found, expected, _) = facts
        .into_iter()
        .find(|(_, found, expected, must_know)| found != expected && (found.is_some() || *must_know))?;
    let (found, expected) =
        (found.unwrap_or_else(|| "unknown".to_owned()), expected.unwrap_or_else(|| "none".to_owned()));
    Some(format!(
        "the {fact} of agent {} is {found}, but according to the model's requests it is {expected}",
        truth.agent
    ))
}
