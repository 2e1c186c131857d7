//! One live run, from a target and a scenario to a checked capture.

mod changes;
mod delivery_findings;
mod entrance;
mod expectations;
mod findings;
mod home_guard;
mod launch;

mod mock_model;
mod options;
mod prepare;
mod project_copy;
mod relay;
mod save;
mod summary;
mod validate;
mod verdicts;

pub(crate) use entrance::act_as_entrance;
pub use mock_model::{MockModel, MockModelReport};
pub use options::SoughtClaim;
pub use options::{Model, Options};
pub use prepare::{is_on_path, scripted_target};
pub use summary::{Closing, Counts};

pub use expectations::Expectations;
pub use verdicts::{ConfigResult, Departure, ReplyResult, Verdicts};

pub(crate) use home_guard::HomeGuard;
pub(crate) use launch::Supervisor;
pub(crate) use prepare::Prepared;
pub use prepare::fitted;
pub use verdicts::Runs;

use crate::error::LiveError;
use crate::protocol::{Ending, Isolation, Outcome, Plan, StepReport, StepState};
use crate::scenario::{FittedScenario, Scenario, Step};
use findings::RunChecker;
use hostcontract_captures::capture::{Manifest, Provenance, discover};
use hostcontract_captures::check;
use hostcontract_captures::check::Report;
use hostcontract_report::Code;
use hostcontract_report::{Finding, Severity};
use hostcontract_sandbox::{Attempt, Refusal};
use hostcontract_tables::{Channel, Table, Tables, Target, Version};
use std::path::Path;

/// A run that was made, whatever came of it.
#[derive(Debug, Clone, serde::Serialize)]
pub struct Run {
    /// The build, conditions and scenario.
    #[serde(flatten)]
    pub manifest: Manifest,
    /// What kept the host from the network.
    pub isolation: Isolation,
    /// How it ended.
    pub ending: Ending,
    /// The one record that sums it up.
    pub closing: Closing,
    /// Each step of each agent.
    pub steps: Vec<StepReport>,
    /// How long it took, from the choice of the build to the end of the check.
    pub seconds: f64,
    /// How much of that the host's own processes took.
    pub host_seconds: f64,
    /// The check of its capture, with the findings on the run itself.
    #[serde(skip)]
    pub report: Report,
    #[serde(skip)]
    pub expectations: Expectations,
}

/// Runs `scenario` on `target`: a pinned build, which is installed if need be, or without a version the host on PATH.
pub fn run(tables: &Tables, target: &Target, scenario: &Scenario, options: &Options) -> Result<Run, LiveError> {
    let mut prepared = Prepared::new(tables, target, scenario, options)?;
    let guard = HomeGuard::watch(crate::drivers::of(&target.host)?);
    let outcome = prepared.supervise(options)?;
    conclude(tables, target, scenario, options, (&mut prepared, &guard), outcome)
}

/// Completes the capture of a run that is over, and checks it.
fn conclude<'t>(
    tables: &'t Tables,
    target: &Target,
    scenario: &Scenario,
    options: &Options,
    (prepared, guard): (&mut Prepared<'t>, &HomeGuard),
    outcome: Outcome,
) -> Result<Run, LiveError> {
    let Prepared { plan, fitted, started, managed, refusals, .. } = prepared;
    let (scratch, table) = (plan.scratch.clone(), fitted.contract.table());

    let mut conditions = plan.conditions.clone();
    // An orchestrator chooses the surface and the model itself, and only the channels that it used tell.
    if plan.orchestrator.is_some() {
        let used = table.channels.iter().filter(|(channel, _)| scratch.channel(**channel).exists());
        conditions = used.flat_map(|(_, section)| section.implies.clone()).chain(target.conditions.clone()).collect();
        fitted.contract =
            tables.contract(&Target { conditions: conditions.clone(), ..fitted.contract.target.clone() })?;
    }
    let pinned = fitted.contract.version.clone();
    let other_build = outcome.builds.iter().find(|build| plan.orchestrator.is_some() && **build != pinned);
    let manifest = Manifest {
        format: hostcontract_base::toml_file::FORMAT,
        host: target.host.clone(),
        version: other_build.unwrap_or(&pinned).clone(),
        scenario: scenario.name().to_owned(),
        date: chrono::Utc::now().date_naive().to_string(),
        provenance: if plan.is_scripted { Provenance::Scripted } else { Provenance::RealModel },
        complete: outcome.ending == Ending::Finished && plan.records_everything(),
        conditions,
    };
    // No manifest is true of a capture that holds several builds.
    save::complete(&scratch, table, Some(&manifest).filter(|_| other_build.is_none() || outcome.builds.len() == 1))?;
    options.out.as_deref().map_or(Ok(()), |out| save::copy(&scratch, out))?;

    let shown = options.out.clone().unwrap_or_else(|| format!("{}@{}", manifest.host, manifest.version).into());
    let mut report = match other_build {
        Some(build) => wrong_build(table, build, &pinned, &shown)?,
        None => judge(tables, fitted, plan, &outcome, &shown)?,
    };
    let unspawned = scenario.unspawned_agents().into_iter().map(|agent| {
        Finding::new(
            Code::RunFailed,
            Severity::Warning,
            &shown,
            format!("no step of the scenario spawns the agent `{agent}`"),
        )
        .so("its steps were not taken")
        .help("name it in a `spawn` step, or remove it")
    });
    report.findings.extend(unspawned);
    if outcome.ending != Ending::Finished || report.status(false) != hostcontract_report::Status::Held {
        report.findings.extend(refusals.iter().map(|refusal| refused(refusal, &shown)));
        let remark = managed.remark().filter(|_| outcome.builds.is_empty());
        report.findings.extend(remark.map(|remark| {
            Finding::new(Code::SandboxRefused, Severity::Warning, &shown, remark)
                .help("run it on a machine that does not have this policy")
        }));
    }
    report.findings.sort_by_key(|finding| finding.severity);
    let changes_something = |step: &Step| matches!(step, Step::Shell(_) | Step::Edit(_));
    if report.status(false) == hostcontract_report::Status::Held
        && plan.orchestrator.is_some()
        && !plan.tests_the_orchestrators_permissions()
        && plan.scenario.steps().any(changes_something)
    {
        let finding = Finding::new(
            Code::NotTested,
            Severity::Note,
            &shown,
            "this scenario might still pass if your program lost its permission flags",
        );
        report.findings.push(
            finding
                .help("to test those flags too, write a `shell` or `edit` step as `{ approve = { shell = \"…\" } }`"),
        );
    }
    // Without the logs, the scenario is the only file that the user can open.
    if let Some(path) = scenario.path.as_ref().filter(|_| options.out.is_none()) {
        let is_about_the_run = |finding: &&mut Finding| finding.line.is_none() && finding.path.starts_with(&shown);
        report.findings.iter_mut().filter(is_about_the_run).for_each(|finding| finding.path.clone_from(path));
    }
    report.findings.splice(0..0, guard.finding());

    let mut steps = outcome.steps.clone();
    if !plan.is_scripted {
        let of_turns = plan
            .scenario
            .turn
            .iter()
            .enumerate()
            .flat_map(|(index, turn)| turn.steps.iter().map(move |step| (index + 1, step)));
        steps.extend(of_turns.map(|(turn, step)| StepReport {
            agent: format!("turn {turn}"),
            step: step.to_string(),
            state: StepState::Unobserved,
        }));
    }
    steps.extend(fitted.not_exercised.iter().map(|skipped| StepReport {
        agent: skipped.agent.clone(),
        step: skipped.step.clone(),
        state: StepState::NotExercised(skipped.claim.id.clone()),
    }));
    let closing = Closing::new(&outcome, &steps, &report);
    save::close(&scratch, &closing, &steps, options.out.as_deref())?;
    let (seconds, host_seconds) = (started.elapsed().as_secs_f64(), outcome.host_time.as_secs_f64());
    Ok(Run {
        expectations: expectations::of_run(plan, &outcome, true),
        manifest,
        isolation: plan.isolation,
        ending: outcome.ending,
        closing,
        steps,
        seconds,
        host_seconds,
        report,
    })
}

/// A possible cause of a run that has failed.
fn refused(Refusal { attempt, program, .. }: &Refusal, shown: &Path) -> Finding {
    let message = format!("`{}` tried to {attempt}", program.file_name().unwrap_or_default().display());
    let finding = Finding::new(Code::SandboxRefused, Severity::Warning, shown, message);
    finding.so("the sandbox refused that, which may be why the run failed").help(match attempt {
Attempt::Network(_) => "to allow that in a test, add --network",
Attempt::Write(_) => "have it write in the project, in `$HOME` or in `$TMPDIR`; with --in-place an orchestrator can change your real files",
Attempt::Socket(_) => "to let an orchestrator use your local services in a test, add both --in-place and --network",
Attempt::Signal => "it can signal only processes that the same run has started",
})
}

fn judge(
    tables: &Tables,
    fitted: &FittedScenario<'_>,
    plan: &Plan,
    outcome: &Outcome,
    shown: &Path,
) -> Result<Report, LiveError> {
    let mut captures = discover(tables, &[plan.scratch.capture()])?;
    // An orchestrator may switch hooks off, and the other channels still show what it has to prove.
    let is_started = || plan.scratch.records(Channel::Run).iter().any(|fact| fact["kind"] == "started");
    let has_run = || !outcome.builds.is_empty() || !outcome.agents.is_empty() && is_started();
    let has_no_hooks = plan.orchestrator.is_some() && plan.payloads().is_empty() && has_run();
    for capture in captures.iter_mut().filter(|_| has_no_hooks) {
        capture.sender_without_hooks = Some(fitted.contract.target().clone());
    }
    let mut report = check::check(tables, &captures, &check::Options::default())?;
    for capture in &captures {
        RunChecker { tables, fitted, outcome, capture, plan }.add_to(&mut report)?;
    }
    if plan.is_scripted && plan.orchestrator.is_none() && !report.captures.is_empty() {
        let expectations = expectations::of_run(plan, outcome, true);
        report.findings.extend(changes::notes(tables, &fitted.contract, &captures, &expectations, shown)?);
    }
    show_as(&mut report, &plan.scratch.capture(), shown);
    if has_no_hooks {
        let finding = Finding::new(
            Code::RunFailed,
            Severity::Warning,
            shown,
            "the host ran no hook under this orchestrator, not even hostcontract's recording hook",
        );
        report.findings.push(
            finding
                .so("this does not fail the run, but nothing about hooks was checked, and a user's guards would not run either")
                .help("if that is not intended, check which flag of your program switches hooks off"),
        );
    } else if report.captures.is_empty() {
        explain_silence(&mut report, plan, shown);
    }
    Ok(report)
}

/// The whole report on a run in which `build` asked the stand-in, and not `wanted`.
fn wrong_build(table: &Table, build: &Version, wanted: &Version, shown: &Path) -> Result<Report, LiveError> {
    let driver = crate::drivers::of(table.name())?;
    let message =
        format!("the orchestrator started another version, {} {build}, in place of the pinned {wanted}", table.title());
    let in_the_sdk = driver
        .sdk()
        .map(|sdk| format!(", which in the vendor's SDK is the option `{}`", sdk.option))
        .unwrap_or_default();
    let finding = Finding::new(Code::WrongSender, Severity::Error, shown, message)
        .so(format!("the run shows nothing about {wanted}, so it was not checked"))
        .help(format!(
            "have the program start `{}` from PATH and not by a full path{in_the_sdk}",
            driver.programs()[0]
        ));
    Ok(Report { findings: vec![finding.unchecked()], ..Report::default() })
}

/// The scratch folder is about to go, so findings name where the capture is kept, or else the target.
fn show_as(report: &mut Report, scratch: &Path, shown: &Path) {
    let paths = report
        .findings
        .iter_mut()
        .map(|finding| &mut finding.path)
        .chain(report.captures.iter_mut().map(|capture| &mut capture.path));
    for path in paths {
        if let Ok(inside) = path.strip_prefix(scratch) {
            *path = shown.join(inside);
        }
    }
}

/// Says why no hook fired, in place of the check's finding on an empty file.
fn explain_silence(report: &mut Report, plan: &Plan, shown: &Path) {
    let started: Vec<_> =
        plan.scratch.records(Channel::Run).into_iter().filter(|fact| fact["kind"] == "started").collect();
    report.findings.retain(|finding| finding.message != hostcontract_captures::capture::NO_PAYLOAD);
    let silence = |message: &str| Finding::new(Code::RunFailed, Severity::Error, shown, message);
    if plan.orchestrator.is_some() && started.is_empty() {
        report.findings.insert(
            0,
            silence(&format!("the orchestrator never started `{}`", plan.host))
                .so("nothing was checked")
                .help("read its output above; if it did not fail, check that it looks for the host on PATH"),
        );
    } else if started.iter().any(|process| process.get("said").is_some()) {
        // The host refused the way that it was started, and that is the run's result.
        return;
    } else {
        report.findings.push(
            silence("the host ran no hook at all, not even hostcontract's recording hook")
                .so("if the host skips that hook, it skips your guards too")
                .help("check whether this version reads or trusts its hooks in another way"),
        );
        report.findings.sort_by_key(|finding| finding.severity);
    }
    // With no hook payload at all, whatever else is missing only follows from that.
    for finding in &mut report.findings {
        finding.is_unchecked = true;
    }
}
