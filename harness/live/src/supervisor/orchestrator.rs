//! Runs the user's own program inside the isolation, with the pinned host first on its PATH.

use super::shim::{Shim, Started};
use super::transcripts::cued_calls;
use crate::drivers::{CUE_POLL, Driver, RunContext};
use crate::drivers::{isolated_command, isolated_variables};
use crate::mock_model::StandIn;
use crate::protocol::{Ended, last_words};
use crate::protocol::{Ending, Orchestrator, Plan, ShellExits, Start};
use crate::scenario::Moment;
use hostcontract_sandbox::process::Group;
use hostcontract_tables::Meaning;

use hostcontract_sandbox::process::signals::{self, Signal};
use serde_json::json;

use std::path::PathBuf;
use std::process::{Command, Stdio};
use std::time::{Duration, Instant};
use std::{fs, io};

/// Hosts write their transcripts a little late, and an orchestrator may have them write none.
const TRANSCRIPT_PATIENCE: Duration = Duration::from_secs(5);

const MOST_UNANSWERED_PROMPTS: usize = 3;
const HANG_UP_PATIENCE: Duration = Duration::from_secs(2);

/// Gives the folder that holds the shim.
fn install_shim(driver: &dyn Driver, context: &RunContext<'_>) -> io::Result<PathBuf> {
    let (plan, scratch) = (context.plan, &context.plan.scratch);
    let is_optional = |(name, _): &(String, String)| driver.optional_variables().contains(&name.as_str());
    let (optional, variables): (Vec<_>, Vec<_>) = driver.variables(context).into_iter().partition(is_optional);
    let mut in_a_terminal = Plan { other_hosts: Vec::new(), scripts: None, ..plan.clone() };
    let own = in_a_terminal.clone();
    in_a_terminal.conditions.insert("surface".to_owned(), "terminal".to_owned());
    let mut terminal_variables = driver.variables(&RunContext::new(&in_a_terminal, context.stand_in, Vec::new()));
    terminal_variables.retain(|variable| !is_optional(variable));
    let mut defaults = [isolated_variables(plan), optional].concat();
    if driver.model_api().is_some_and(|api| !api.tools_that_hide_exit_codes().is_empty()) {
        defaults.extend(ShellExits(scratch).install()?);
    }
    let shim = Shim { plan: own, variables, terminal_variables, defaults };
    let folder = scratch.0.join("bin");
    fs::write(scratch.shim_spec(), serde_json::to_string(&shim)?)?;
    fs::create_dir(&folder)?;
    let script = folder.join(driver.programs()[0]);
    fs::write(&script, scratch.shim_script())?;
    hostcontract_sandbox::files::make_executable(&script).map(|()| folder)
}

/// What the user's programs are started with.
pub(super) struct Surroundings {
    plan: Plan,
    shims: String,
    variables: Vec<(String, String)>,
}

impl Surroundings {
    /// The first of `hosts` gives the home.
    pub(super) fn install(plan: &Plan, hosts: &[(&dyn Driver, &RunContext<'_>)]) -> io::Result<Self> {
        let shims = hosts.iter().map(|(driver, context)| Ok(format!("{}:", install_shim(*driver, context)?.display())));
        // A program that starts the host by its full path is not recorded, but must not reach a real model either.
        let variables = hosts.iter().rev().flat_map(|(driver, context)| driver.variables(context)).collect();
        Ok(Self { plan: plan.clone(), shims: shims.collect::<io::Result<_>>()?, variables })
    }

    pub(super) fn command(&self, Start { command: words, folder, variables }: &Start) -> io::Result<Command> {
        let (program, arguments) = words.split_first().ok_or_else(|| io::Error::other("the command is empty"))?;
        let mut command =
            isolated_command(&self.plan, if program.contains('/') { folder.join(program) } else { program.into() });
        let given = variables.iter().filter(|(name, _)| name != "HOME");
        let path = given.clone().find(|(name, _)| name == "PATH").map_or(&self.plan.users_path, |(_, path)| path);
        command.args(arguments).current_dir(folder).envs(self.variables.iter().chain(given).cloned());
        command.env("PATH", format!("{}{path}:{}", self.shims, self.plan.search_path));
        Ok(command)
    }
}

/// A host that the program stops as its last act hangs up a moment after the program has ended.
pub(super) async fn wait_for_a_hang_up(stand_in: &StandIn) {
    let since = Instant::now();
    while stand_in.is_silent() && since.elapsed() < HANG_UP_PATIENCE {
        tokio::time::sleep(CUE_POLL).await;
    }
}

/// The processes of the host that have not ended, each as a clause.
pub(super) fn running_in_words(plan: &Plan) -> Vec<String> {
    let in_words = |process: Started| {
        let flags = hostcontract_base::text::join(process.flags(), ", ");
        format!(
            "{} was still running{}",
            plan.host,
            if flags.is_empty() { flags } else { format!(" (started with {flags})") }
        )
    };
    Started::running(&plan.scratch).map(in_words).collect()
}

/// Takes the scenario's `kill` steps, which stand for a crash of the host. It resolves only with an error.
async fn kill_on_cue(
    driver: &dyn Driver,
    context: &RunContext<'_>,
    stand_in: &StandIn,
    killed: &mut Vec<i32>,
) -> io::Error {
    let (plan, mut earlier_calls, mut armed) = (context.plan, 0, None);
    if plan.scenario.turn.iter().all(|turn| turn.kill().is_none()) {
        return std::future::pending().await;
    }
    loop {
        // The hook that holds a host at its start has to be in place before the orchestrator starts that host.
        let next = stand_in.next_turn().unwrap_or(plan.scenario.turn.len());
        if armed.replace(next) != Some(next)
            && let Err(cause) = context.begin_turn(next)
        {
            return cause;
        }
        if let Some(moment) = stand_in.awaited_kill().filter(|_| plan.scratch.cue().exists()) {
            let cued = Instant::now();
            let is_recorded = || match moment {
                Moment::Tool => cued_calls(driver, &plan.scratch) > earlier_calls,
                Moment::Start => {
                    plan.payloads().last().and_then(|payload| plan.meaning_of(payload)) == Some(Meaning::SessionStart)
                }
            };
            while !is_recorded() && cued.elapsed() < TRANSCRIPT_PATIENCE {
                tokio::time::sleep(CUE_POLL).await;
            }
            earlier_calls = cued_calls(driver, &plan.scratch);
            let running = Started::all(&plan.scratch).into_iter().rfind(|process| process.ended.is_none());
            stand_in.note_kill(running.is_some());
            // The next start must not meet the hook of this one.
            if let Err(cause) = context.begin_turn(plan.scenario.turn.len()) {
                return cause;
            }
            armed = None;
            killed.extend(running.as_ref().map(|process| process.id));
            if let Some(host) = running {
                let _ = signals::send(host.id, Signal::Kill);
            }
            continue;
        }
        tokio::time::sleep(CUE_POLL).await;
    }
}

/// The run has failed by then, and a program that loops would go on until its time is up.
async fn too_many_prompts(stand_in: &StandIn) {
    while stand_in.unanswered_prompts() < MOST_UNANSWERED_PROMPTS {
        tokio::time::sleep(CUE_POLL).await;
    }
}

/// Gives how the run ended, and how the orchestrator did.
pub(super) async fn run(
    driver: &dyn Driver,
    context: &RunContext<'_>,
    stand_in: &StandIn,
    Orchestrator { command: words, folder, .. }: &Orchestrator,
    killed: &mut Vec<i32>,
    still_running: &mut Vec<String>,
) -> io::Result<(Ending, Ended)> {
    let plan = context.plan;
    let start = Start { command: words.clone(), folder: folder.clone(), variables: Vec::new() };
    let command = Surroundings::install(plan, &[(driver, context)])?.command(&start)?;
    let program = command.get_program().to_string_lossy().into_owned();
    let mut command = plan.scratch.sandbox()?.confine(command);
    command.stdin(Stdio::null()).stdout(io::stderr());
    let mut group =
        Group::start(command).map_err(|cause| io::Error::other(format!("cannot start `{program}`: {cause}")))?;
    let patience = plan.turn_timeout.saturating_mul(plan.scenario.turn.len().try_into().unwrap_or(u32::MAX));
    let status = tokio::select! {
        status = tokio::time::timeout(patience, group.ended()) => status,
        cause = kill_on_cue(driver, context, stand_in, killed) => return Err(cause),
        () = too_many_prompts(stand_in) => {
            let detail = format!("it was stopped after {MOST_UNANSWERED_PROMPTS} prompts that no turn answers");
            return Ok((Ending::OrchestratorFailed { detail }, Ended::default()));
        }
    };
    *still_running = running_in_words(plan);
    let Ok(status) = status else { return Ok((Ending::TimedOut { turn: stand_in.turn() }, Ended::default())) };
    let ended = Ended::from(status?);
    wait_for_a_hang_up(stand_in).await;
    Ok((Ending::of_an_orchestrator(ended, plan.scenario.exit_code), ended))
}

/// Notes each process of the host in the run channel. Of its arguments only the flags are kept, and no prompt.
pub(super) fn note_processes(plan: &Plan, killed: &[i32]) -> io::Result<()> {
    for process in Started::all(&plan.scratch) {
        let Ended { exit, signal } = process.ended.unwrap_or_default();
        // A shim that was killed logs no end.
        let was_stopped = process.signalled || process.ended.is_none() || killed.contains(&process.id);
        let has_failed = !was_stopped && exit != Some(0);

        plan.scratch.note_run(json!({
            "kind": "started", "flags": process.flags().collect::<Vec<_>>(),
            "bypassed": process.bypassed,
            "exit": exit, "signal": signal, "stopped": was_stopped,
            "said": has_failed.then(|| last_words(&plan.variables, &process.stderr(&plan.scratch))),
        }))?;
    }
    Ok(())
}
