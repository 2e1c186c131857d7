//! The process that enters the isolation, serves the stand-in and runs the host turn by turn.
//!
//! It reads a plan from standard input, stops early when that closes, and answers with one line.

use super::drivers::{self, Driver, Launch, Stage};
use super::plan::{Answer, Ending, Isolation, Outcome, Plan};
use super::scenario::{Permissions, Step};
use super::standin::StandIn;
use crate::system;
use std::io::{self, Write};
use std::sync::{Arc, Mutex};
use tokio::io::AsyncReadExt;
use tokio::signal::unix::{SignalKind, signal};

pub(super) fn main() -> io::Result<()> {
    let mut line = String::new();
    io::stdin().read_line(&mut line)?;
    let plan: Arc<Plan> = Arc::new(serde_json::from_str(&line)?);
    let entered = if plan.isolation == Isolation::Namespace { system::enter_namespace() } else { Ok(()) };
    let answer = match entered {
        Err(cause) => Answer::NoNamespace(cause.to_string()),
        Ok(()) => supervise(&plan).map_or_else(|error| Answer::Failed(error.to_string()), Answer::Ran),
    };
    let told = writeln!(io::stdout(), "{}", serde_json::to_string(&answer)?);
    if told.is_err() {
        // The caller is gone, and nobody else will remove the scratch folder or the sign-in file in it.
        std::fs::remove_dir_all(&plan.scratch.0)?;
    }
    Ok(())
}

fn supervise(plan: &Arc<Plan>) -> io::Result<Outcome> {
    system::adopt_orphans()?;
    let driver = drivers::of(&plan.host).map_err(io::Error::other)?;
    let runtime = tokio::runtime::Builder::new_current_thread().enable_all().build()?;
    let outcome = runtime.block_on(run(driver, plan));
    system::end_children();
    runtime.shutdown_background();
    outcome
}

async fn run(driver: &'static dyn Driver, plan: &Arc<Plan>) -> io::Result<Outcome> {
    let stand_in = match driver.wire().filter(|_| plan.is_scripted()) {
        Some(wire) => Some(StandIn::serve(wire, Arc::clone(plan), driver.settings_file(&plan.scratch)).await?),
        None => None,
    };
    let stage = Stage { plan, stand_in: stand_in.as_ref().map(StandIn::url), host_time: Mutex::default() };
    stage.furnish(driver)?;
    let mut stop = std::pin::pin!(asked_to_stop()?);

    let mut session: Option<String> = None;
    let mut is_first = true;
    let mut ending = Ending::Finished;
    for (index, script) in plan.scenario.turn.iter().enumerate() {
        let turn = index + 1;
        session = session.filter(|_| script.resume);
        if script.steps.is_empty() {
            continue;
        }
        let resume = session.clone();
        let prompt = match &stand_in {
            Some(stand_in) => {
                stand_in.begin_turn(index);
                script.prompt.clone().unwrap_or_else(|| format!("Turn {turn} of the scenario."))
            }
            None => plan.scenario.prompt_for_real_model(script),
        };
        let launch = Launch {
            stage: &stage,
            turn: script,
            is_first: std::mem::take(&mut is_first),
            resume: resume.as_deref(),
            prompt: &prompt,
        };
        let failed = |cause: String| Ending::HostFailed { turn, detail: cause + &last_words(plan) };
        let may_fail = script.permissions == Permissions::Auto
            || script.has(|step| matches!(step, Step::Error(_) | Step::Interrupt(_)));
        let result = tokio::select! {
            result = tokio::time::timeout(plan.turn_timeout, driver.run_turn(&launch)) => match result {
                Err(_) => Err(Ending::TimedOut { turn }),
                Ok(Err(cause)) => Err(failed(cause.to_string())),
                Ok(Ok(end)) if !end.status.success() && !may_fail => Err(failed(format!("it ended with {}", end.status))),
                Ok(Ok(end)) => end.session.ok_or_else(|| failed("it named no session".to_owned())),
            },
            () = &mut stop => Err(Ending::Cancelled { turn }),
        };
        let result = result.and_then(|found| match resume {
            Some(expected) if expected != found => Err(Ending::SessionChanged { turn, expected, found }),
            _ => Ok(found),
        });
        stand_in.iter().for_each(|stand_in| stand_in.end_turn(result.is_ok()));
        match result {
            Ok(id) => session = Some(id),
            Err(early) => {
                ending = early;
                break;
            }
        }
    }
    let host_time = stage.host_time.lock().map(|time| *time).unwrap_or_default();
    let mut outcome = Outcome { ending, steps: Vec::new(), agents: Vec::new(), refusals: Vec::new(), host_time };
    stand_in.map_or(Ok(()), |stand_in| stand_in.finish(&mut outcome))?;
    Ok(outcome)
}

fn asked_to_stop() -> io::Result<impl Future<Output = ()>> {
    let (mut terminate, mut interrupt) = (signal(SignalKind::terminate())?, signal(SignalKind::interrupt())?);
    Ok(async move {
        let mut stdin = tokio::io::stdin();
        tokio::select! {
            _ = stdin.read_u8() => {}
            _ = terminate.recv() => {}
            _ = interrupt.recv() => {}
        }
    })
}

/// The end of what the host wrote to standard error, without the secrets that it was given.
fn last_words(plan: &Plan) -> String {
    let stderr = std::fs::read(plan.scratch.stderr()).unwrap_or_default();
    let mut text = String::from_utf8_lossy(&stderr).into_owned();
    for (name, value) in plan.variables.iter().filter(|(_, value)| value.len() >= 8) {
        text = text.replace(value, &format!("${name}"));
    }
    let lines: Vec<&str> = text.lines().filter(|line| !line.trim().is_empty()).collect();
    let last = lines[lines.len().saturating_sub(3)..].join(" / ");
    if last.is_empty() { last } else { format!(", and said: {}", crate::text::clip(&last, 400)) }
}
