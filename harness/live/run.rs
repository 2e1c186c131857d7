//! One live run, from a target and a scenario to a checked capture.

use super::admission::admit;
use super::cache::{Cache, Lease};
use super::casting::{Casting, cast};
use super::closing::Closing;
use super::drivers;
use super::error::{LiveError, doing};
use super::home_guard::HomeGuard;
use super::judge::Judge;
use super::launch_options::Question;
use super::plan::{Ending, Event, Identity, Isolation, Orchestrator, Outcome, Plan, StepReport, StepState};
use super::program::Program;
use super::scenario::Scenario;
use super::{keep, launch};
use crate::capture::{Manifest, Provenance, discover};
use crate::check::{self, Report};
use crate::finding::{Finding, Severity};
use crate::table::{Channel, Tables, Target, Version};
use std::path::{Path, PathBuf};
use std::sync::Arc;
use std::sync::atomic::AtomicBool;
use std::time::{Duration, Instant};

/// What answers the host.
#[derive(Debug, Clone, Default, PartialEq, Eq)]
pub enum Model {
    /// The stand-in, on loopback.
    #[default]
    Scripted,
    /// The user's own provider. The host gets the network, and of the user's secrets only these.
    Real {
        /// The names of the environment variables to pass on.
        variables: Vec<String>,
        /// A sign-in file to copy into the throwaway home.
        sign_in: Option<PathBuf>,
    },
}

/// How to make a live run.
#[derive(Debug, Clone)]
#[non_exhaustive]
pub struct Options {
    /// What answers the host.
    pub model: Model,
    /// The isolation to insist on. Without it, a namespace where the system gives one.
    pub isolation: Option<Isolation>,
    /// How long one turn may take.
    pub turn_timeout: Duration,
    /// The folder to keep the capture in.
    pub out: Option<PathBuf>,
    /// Where pinned builds are. Without it, the user's cache.
    pub cache: Option<Cache>,
    /// Set it to stop the run. What was captured until then is checked and kept.
    pub cancel: Arc<AtomicBool>,
    /// Told the name of a package before it is fetched.
    pub on_fetch: fn(&str),
    /// A program of the user's and its arguments. It then starts the host, in place of hostcontract's own driver.
    pub orchestrator: Vec<String>,
    /// Hold the run against the contract of this build, whichever one runs.
    pub(crate) judged_as: Option<Version>,
}

impl Default for Options {
    fn default() -> Self {
        let (model, cancel) = Default::default();
        Self {
            model,
            isolation: None,
            turn_timeout: Duration::from_secs(60),
            out: None,
            cache: None,
            cancel,
            on_fetch: |_| {},
            orchestrator: Vec::new(),
            judged_as: None,
        }
    }
}

/// A run that was made, whatever came of it.
#[derive(Debug, Clone, serde::Serialize)]
#[non_exhaustive]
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
}

/// Whether a program of `host` is on PATH, and can run against the stand-in.
pub fn is_on_path(host: &str) -> bool {
    drivers::of(host).is_ok_and(|driver| driver.wire().is_some() && Program::find_on_path(driver).is_some())
}

/// A run that is ready to start. Its scratch folder goes when it is dropped.
pub(super) struct Prepared<'t> {
    pub plan: Plan,
    pub guard: HomeGuard,
    casting: Casting<'t>,
    started: Instant,
    _folder: tempfile::TempDir,
    _lease: Option<Lease>,
}

impl<'t> Prepared<'t> {
    pub fn new(tables: &'t Tables, target: &Target, scenario: &Scenario, options: &Options) -> Result<Self, LiveError> {
        let table = tables.get(target)?;
        let driver = drivers::of(&target.host)?;
        let variables = admit(driver, target, scenario, options)?;
        options.out.as_deref().map_or(Ok(()), keep::prepare)?;
        let (folder, scratch) = launch::new_scratch()?;
        let guard = HomeGuard::watch(driver);
        let lease = |version| {
            options.cache.clone().map_or_else(Cache::of_user, Ok)?.lease(&target.host, version, &options.on_fetch)
        };
        let lease = target.version.as_ref().map(lease).transpose()?;
        let program = match lease.as_ref().zip(target.version.as_ref()) {
            Some((lease, version)) => Program::pinned(lease.program.clone(), version.clone()),
            None => Program::on_path(driver, table, &scratch)?,
        };

        let started = Instant::now();
        let version = options.judged_as.clone().unwrap_or(program.version);
        let casting = cast(tables, driver, &Target { version: Some(version), ..target.clone() }, scenario)?;
        let entries = table.channels.get(&Channel::Rpc).and_then(|section| section.entries.as_ref());
        let here = std::env::current_dir().map_err(doing("use", Path::new(".")))?;
        let questions = table
            .conduct
            .launch
            .iter()
            .filter(|option| scenario.launch_options && option.mask & casting.contract.profile != 0);
        let mut launch_questions: Vec<_> =
            questions.map(|option| Question { words: option.words.clone(), value: option.row.value.clone() }).collect();
        launch_questions.dedup();

        let Casting { contract, .. } = &casting;
        let sign_in = if let Model::Real { sign_in, .. } = &options.model { sign_in.as_deref() } else { None };
        let events = table.events.iter().filter(|event| event.mask & contract.profile != 0);
        let plan = Plan {
            host: target.host.clone(),
            program: program.path,
            conditions: contract.target().conditions.clone(),
            events: events.map(|event| Event { name: event.name.clone(), means: event.means.clone() }).collect(),
            scenario: casting.scenario.clone(),
            left_out: casting.left_out.clone(),
            scenario_folder: scenario.folder.clone(),
            identity: Identity {
                event: table.identity.event.clone(),
                session: table.identity.session.clone(),
                agent: table.identity.agent.clone(),
            },
            launch_questions,
            orchestrator: (!options.orchestrator.is_empty()).then(|| Orchestrator {
                command: options.orchestrator.clone(),
                folder: here,
                entries: entries.map(|entries| (entries.at.pointer(), entries.text.clone())),
            }),
            users_path: std::env::var("PATH").unwrap_or_else(|_| program.search_path.clone()),
            scratch,
            isolation: if options.model == Model::Scripted {
                options.isolation.unwrap_or(Isolation::Namespace)
            } else {
                Isolation::Open
            },
            turn_timeout: options.turn_timeout,
            search_path: program.search_path,
            variables,
            sign_in: sign_in.map(Path::to_owned),
            extra_hooks: Vec::new(),
            config_fault: None,
            is_trial: false,
        };
        Ok(Self { plan, guard, casting, started, _folder: folder, _lease: lease })
    }

    pub fn supervise(&mut self, options: &Options) -> Result<Outcome, LiveError> {
        launch::supervise(&mut self.plan, options.isolation.is_none(), &options.cancel)
    }
}

/// Runs `scenario` on `target`: a pinned build, which is installed if need be, or without a version the host on PATH.
pub fn run(tables: &Tables, target: &Target, scenario: &Scenario, options: &Options) -> Result<Run, LiveError> {
    let mut prepared = Prepared::new(tables, target, scenario, options)?;
    let outcome = prepared.supervise(options)?;
    let Prepared { plan, guard, mut casting, started, _folder, _lease } = prepared;
    let (scratch, table) = (plan.scratch.clone(), casting.contract.table());

    let mut conditions = plan.conditions.clone();
    // An orchestrator chooses the surface and the model itself, and only the channels that it used tell.
    if plan.orchestrator.is_some() {
        let used = table.channels.iter().filter(|(channel, _)| scratch.channel(**channel).exists());
        conditions = used.flat_map(|(_, section)| section.implies.clone()).chain(target.conditions.clone()).collect();
        casting.contract =
            tables.contract(&Target { conditions: conditions.clone(), ..casting.contract.target.clone() })?;
    }
    let manifest = Manifest {
        format: crate::toml_file::FORMAT,
        host: target.host.clone(),
        version: casting.contract.version.clone(),
        scenario: scenario.name().to_owned(),
        date: jiff::Timestamp::now().strftime("%F").to_string(),
        provenance: if plan.is_scripted() { Provenance::Scripted } else { Provenance::RealModel },
        complete: outcome.ending == Ending::Finished && plan.records_everything(),
        conditions,
    };
    keep::complete(&scratch, table, &manifest)?;
    options.out.as_deref().map_or(Ok(()), |out| keep::copy(&scratch, out))?;
    let captures = discover(tables, &[scratch.capture()])?;
    let mut report = check::check(tables, &captures, &check::Options::default())?;
    for capture in &captures {
        Judge { tables, casting: &casting, outcome: &outcome, capture, plan: &plan }.add_to(&mut report)?;
    }
    let shown = options.out.clone().unwrap_or_else(|| format!("{}@{}", manifest.host, manifest.version).into());
    show_as(&mut report, &scratch.capture(), &shown);
    if report.captures.is_empty() {
        explain_silence(&mut report, &plan, &shown);
    }
    report.findings.splice(0..0, guard.finding());

    let mut steps = outcome.steps.clone();
    if !plan.is_scripted() {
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
    steps.extend(casting.not_exercised);
    let closing = Closing::new(&outcome, &steps, &report);
    keep::close(&scratch, &closing, options.out.as_deref())?;
    let (seconds, host_seconds) = (started.elapsed().as_secs_f64(), outcome.host_time.as_secs_f64());
    Ok(Run {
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
    report.findings.retain(|finding| finding.message != crate::capture::NO_PAYLOAD);
    let silence = |message: &str| Finding::new(Severity::Error, shown, message);
    if plan.orchestrator.is_some() && started.is_empty() {
        report.findings.insert(
            0,
            silence(&format!("the orchestrator never started `{}`", plan.host))
                .so("nothing was checked")
                .help("have it find the host on PATH"),
        );
    } else if started.iter().any(|process| process.get("said").is_some()) {
        // The host refused the way that it was started, and that is the run's result.
        report.has_unchecked = false;
    } else {
        report.findings.push(
            silence("the control hook never fired")
                .so("if the host skips its hooks, every guard on it is silent too")
                .help("see whether this build reads or trusts its hooks in another way"),
        );
        report.findings.sort_by_key(|finding| finding.severity);
    }
}
