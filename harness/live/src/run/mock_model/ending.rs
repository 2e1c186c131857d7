//! Ends a mock model, and checks what its hosts did.

use super::{MockModel, Started};
use crate::error::{LiveError, doing};
use crate::protocol::{Answer, Ended, Ending, Order, Outcome, Start};
use crate::run::relay::Relay;
use crate::run::{Options, Run, conclude};
use crate::scenario::Scenario;
use hostcontract_base::text::count;
use hostcontract_captures::check::Report;
use hostcontract_report::{Code, Colour, Finding, Severity, findings_text};
use hostcontract_sandbox::process::signals::Signal;
use hostcontract_sandbox::process::{HandedStreams, hand_over};
use hostcontract_tables::{Channel, Tables, Target};
use std::path::Path;
use std::sync::atomic::Ordering;
use std::time::Instant;

/// What came of a mock model.
#[derive(Debug, Default)]
pub struct MockModelReport {
    /// One for each host that was used.
    pub runs: Vec<Run>,
    /// The checks of all their captures, with the findings on steps and scripts.
    pub report: Report,
}

impl MockModelReport {
    /// Whether every script was used, every step happened, and no host broke its contract.
    pub fn passed(&self) -> bool {
        self.report.findings.iter().all(|finding| finding.severity != Severity::Error)
    }
}

impl std::fmt::Display for MockModelReport {
    fn fmt(&self, out: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        let shown = self.report.findings.iter().filter(|finding| finding.severity != Severity::Note);
        out.write_str(&findings_text(&Vec::from_iter(shown.cloned()), Colour::Off))
    }
}

impl<'t> MockModel<'t> {
    /// Runs the orchestrator of `options` once, with all of `targets`. Any of them may take a turn that names none.
    pub fn run_together(
        tables: &'t Tables,
        targets: &[Target],
        scenario: &Scenario,
        options: &Options,
    ) -> Result<MockModelReport, LiveError> {
        let mut model = Self::new(tables, targets.to_vec(), scenario.clone(), options.clone())?;
        scenario.as_scripts().into_iter().try_for_each(|script| model.add(script))?;
        let socket = model.start()?.hosts[0].0.plan.scratch.entrance();
        let folder = std::env::current_dir().map_err(doing("use", Path::new(".")))?;
        let start = serde_json::json!(Start { command: options.orchestrator.clone(), folder, variables: Vec::new() });
        let (patience, since) = (options.turn_timeout.saturating_mul(scenario.turn.len() as u32), Instant::now());
        let mut early = None;
        let next_signal = || {
            early = early.take().or((since.elapsed() > patience).then_some(Ending::TimedOut { turn: 1 }));
            early = early.take().or(options.cancel.load(Ordering::Relaxed).then_some(Ending::Cancelled { turn: 1 }));
            early.as_ref().map(|_| Signal::Kill as i32)
        };
        let (_relay, output) = Relay::start().map_err(doing("run", Path::new(&options.orchestrator[0])))?;
        let status = hand_over(&socket, &start.to_string(), HandedStreams::Into(output), next_signal);
        let ended = Ended::from(status.map_err(doing("run", Path::new(&options.orchestrator[0])))?);
        model.end(early.unwrap_or_else(|| Ending::of_an_orchestrator(ended, scenario.exit_code)), ended)
    }

    /// Ends all that runs in its sandbox, and checks what the hosts did.
    pub fn finish(self) -> Result<MockModelReport, LiveError> {
        self.end(Ending::Finished, Ended::default())
    }

    fn unused_scripts(&self, outcomes: &[Outcome]) -> Vec<Finding> {
        let taken = |place| outcomes.iter().flat_map(|outcome| &outcome.scripts).filter(|own| **own == place).count();
        let unused = self.scripts.iter().enumerate().filter(|(place, script)| taken(*place) < script.times);
        let finding = |(place, script): (usize, &crate::scenario::Script)| {
            let times = match (taken(place), script.times) {
                (0, 1) => "no prompt".to_owned(),
                (taken, times) => format!("{taken} of {}", count(times, "prompt")),
            };
            let running =
                String::from_iter(outcomes.iter().flat_map(|own| &own.still_running).map(|own| format!("; {own}")));
            let message = format!("{} got {times}{}{running}", script.label, self.prompts_in_words());
            Finding::new(Code::RunFailed, Severity::Error, Path::new(self.base.name()), message)
                .so("its steps were not taken")
                .help("correct the program, or the pattern for the prompt")
        };
        unused.map(finding).collect()
    }

    fn end(mut self, ending: Ending, last_exit: Ended) -> Result<MockModelReport, LiveError> {
        if !self.base.results.is_empty() || !self.base.expect.is_empty() {
            self.start()?;
        }
        let mut outcomes = Vec::new();
        if let Some(Started { supervisor, hosts, .. }) = &mut self.started {
            supervisor.send(&Order::End)?;
            // What was captured is checked after Ctrl-C too.
            let Answer::Ended(all) = supervisor.answer(&Default::default())? else {
                return Err(LiveError::Supervisor("it sent an unexpected message".to_owned()));
            };
            outcomes = all;
            hosts[0].0.take_refusals(supervisor);
        }
        let (mut all, unused) = (MockModelReport::default(), self.unused_scripts(&outcomes));
        let mut hosts = self.started.take().map(Started::into_hosts).unwrap_or_default();
        let played = Vec::from_iter(
            outcomes.iter().map(|own| self.base.with_scripts(own.scripts.iter().map(|place| &self.scripts[*place]))),
        );
        let calls =
            |scenario: &Scenario, server: &String| scenario.steps().any(|step| step.servers().contains(&server));
        for (place, mut outcome) in outcomes.into_iter().enumerate() {
            let ((prepared, guard), target, mut scenario) =
                (&mut hosts[place], &self.targets[place], played[place].clone());
            // What no host has brought about is held against the first.
            scenario.results.retain(|own| {
                calls(&played[place], &own.server)
                    || place == 0 && !played.iter().any(|other| calls(other, &own.server))
            });
            if place == 0 {
                (outcome.ending, outcome.last_exit) = (ending.clone(), last_exit);
            }
            let plan = &mut prepared.plan;
            let has_failed = plan.scratch.records(Channel::Run).iter().any(|process| process.get("said").is_some());
            let is_unused =
                scenario.turn.is_empty() && outcome.agents.is_empty() && plan.payloads().is_empty() && !has_failed;
            if is_unused
                && outcome.ending == Ending::Finished
                && scenario.results.is_empty()
                && scenario.expect.is_empty()
            {
                continue;
            }
            (plan.scenario, plan.left_out) = (scenario, Vec::new());
            let mut run =
                conclude(self.tables, target, &self.base, &self.options_for(target), (prepared, guard), outcome)?;
            all.report.merge(std::mem::take(&mut run.report));
            all.runs.push(run);
        }
        all.report.findings.splice(0..0, unused);
        Ok(all)
    }
}

impl<'t> Started<'t> {
    /// Ends every process, so that the captures no longer grow.
    fn into_hosts(self) -> Vec<(crate::run::Prepared<'t>, crate::run::HomeGuard)> {
        drop((self.supervisor, self.sandbox));
        self.hosts
    }
}
