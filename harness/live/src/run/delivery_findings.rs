//! Puts into findings what the user's own texts, servers and orchestrator lost, with the claim that says why.

use crate::drivers;
use crate::mcp::{Traffic, missed};
use crate::protocol::{Ended, Ending, Loss, Outcome, Plan, StepState};
use crate::scenario::{Permissions, Step};
use hostcontract_base::json::{FieldPath, Tape};
use hostcontract_report::Code;
use hostcontract_report::{Finding, Severity};
use hostcontract_tables::{Channel, ClaimIndex, Contract, Pattern, SizeLimited};
use serde_json::Value;

/// A claim that accounts for a loss, what it says, and what to do.
struct Cause(ClaimIndex, String, Option<String>);

fn size_limit(contract: &Contract<'_>, fact: &Value) -> Option<Cause> {
    let of = match (fact["kind"].as_str()?, fact["via"].as_str()) {
        ("description", _) if fact["stripped"] == true => SizeLimited::Schema,
        ("delivery", Some(via)) if fact["arrived"] == "cut" => {
            if via == "entry" {
                SizeLimited::Entry
            } else {
                SizeLimited::Context
            }
        }
        _ => return None,
    };
    let mut limits = contract.table.behaviours.size_limits.iter();
    let limit = limits.find(|limit| {
        limit.of == of && limit.mask.meets(contract.profile) && fact[limit.size_key()].as_u64() > Some(limit.max.into())
    })?;
    let says = format!("the limit for {} is {} {}", of.noun(), limit.max, limit.unit());
    Some(Cause(limit.claim, says, Some("split it or shorten it".to_owned())))
}

fn behaviour(contract: &Contract<'_>, fact: &Value) -> Option<Cause> {
    let text = fact.to_string();
    let tape = Tape::of(&text).ok()?;
    let (said, json) = (FieldPath::key("said"), tape.root());
    let mut rows =
        contract.table.behaviours.rows.iter().filter(|row| row.mask.meets(contract.profile) && row.fix.is_some());
    // Why an orchestrator started a process is not known, so only the host's own words can tell.
    let row = rows.find(|row| match fact["kind"] == "started" {
        true => row.is.0.get(&said).is_some_and(|globs| Pattern::holds_at(&said, globs, json)),
        false => row.on.only_if.admits(&row.on.unless, json) && row.is.matches(json),
    })?;
    Some(Cause(row.claim, row.says.clone(), row.fix.clone()))
}

fn refused_option(contract: &Contract<'_>, fact: &Value) -> Option<Cause> {
    let refused = drivers::of(contract.table.name()).ok()?.refused_flag(fact["said"].as_str()?)?;
    let mut options = contract.table.behaviours.launch.iter().filter(|option| option.mask.meets(contract.profile));
    let option =
        options.find(|option| !option.row.is_accepted() && option.words.rsplit(' ').next() == Some(refused))?;
    let fix = option.row.instead.as_ref().map(|instead| format!("use `{instead}`"));
    Some(Cause(option.claim, format!("`{}` is refused", option.words), fix))
}

fn finding(contract: &Contract<'_>, plan: &Plan, severity: Severity, loss: &Loss) -> Finding {
    let Loss { message, fact, .. } = loss;
    let path = plan.scratch.channel(if fact["kind"] == "started" { Channel::Run } else { Channel::Model });
    let cause =
        size_limit(contract, fact).or_else(|| refused_option(contract, fact)).or_else(|| behaviour(contract, fact));
    let Some(Cause(claim, says, fix)) = cause else {
        let help = match fact["said"].as_str().filter(|said| !said.is_empty()) {
            Some(_) => "correct what the host has complained of: its flags, its settings, or the user that it runs as",
            None if fact["kind"] == "started" => {
                "the host may have printed why to your program; --out keeps its output"
            }
            None => {
                "hostcontract does not know why; to see the logs and what the model was sent, run again with `--out FOLDER --keep-requests`"
            }
        };
        // These are a program's own mistakes, such as a prompt too many.
        let code =
            if fact["help"].is_string() || fact["kind"] == "started" { Code::RunFailed } else { Code::NotDelivered };
        let finding = Finding::new(code, severity, &path, message).so(&loss.consequence);
        return finding.help(fact["help"].as_str().unwrap_or(help));
    };
    let message = format!("{message}; with {} {}, {says}", contract.table.title, contract.version);
    let claim = Some(contract.table.claims[claim].id.clone());
    Finding { claim, help: fix, ..Finding::new(Code::NotDelivered, severity, &path, message).so(&loss.consequence) }
}

/// A process that failed is only a warning if the orchestrator then started one that did not.
fn failed_processes(plan: &Plan, has_open_steps: bool) -> Vec<(Severity, Loss)> {
    let started: Vec<Value> =
        plan.scratch.records(Channel::Run).into_iter().filter(|fact| fact["kind"] == "started").collect();
    let is_scripted = plan.scenario.steps().any(|step| matches!(step, Step::Error(_)))
        || plan.scenario.turn.iter().any(|turn| turn.permissions == Permissions::Auto);
    // A host that exits with an error after one of these steps does what the scenario asks for.
    let mut expected = plan
        .scenario
        .steps()
        .filter(|step| matches!(step, Step::Error(_) | Step::Reject(_)) || step.is_an_interrupt())
        .count();
    // A host may print something beside its failure. That needs no look if each failure has its `error` step.
    let are_all_scripted = !has_open_steps
        && started.iter().filter(|fact| fact["said"].is_string()).count()
            == plan.scenario.steps().filter(|step| matches!(step, Step::Error(_))).count();
    let failure = |(index, fact): (usize, &Value)| {
        let said = fact["said"].as_str()?;
        let ended = serde_json::from_value::<Ended>(fact.clone()).ok()?;
        if ended.exit == Some(1) && expected > 0 && (said.is_empty() || are_all_scripted) {
            expected -= 1;
            return None;
        }
        let has_recovered = started[index + 1..].iter().any(|later| later["said"].is_null());
        let words = if said.is_empty() { String::new() } else { format!(", and said: {said}") };
        let message = format!("process {} of the host failed: {ended}{words}", index + 1);
        let loss = Loss {
            message,
            consequence: "the work that the process was started for is not done".to_owned(),
            fact: fact.clone(),
        };
        Some((if has_recovered || is_scripted && !has_open_steps { Severity::Warning } else { Severity::Error }, loss))
    };
    started.iter().enumerate().filter_map(failure).collect()
}

/// The servers that went away, and the requests of an orchestrator that the host's app server refused.
fn troubles(plan: &Plan, traffic: &Traffic) -> Vec<Finding> {
    let of_servers = plan.scenario.server.keys().filter_map(|server| traffic.failure(server)).map(|why| {
        Finding::new(Code::NotDelivered, Severity::Error, &plan.scratch.channel(Channel::Run), why)
            .so("the server's tools are no longer available")
            .help("run the server's command by hand, in the scenario's folder")
    });
    let messages = plan
        .scratch
        .records(Channel::Rpc)
        .into_iter()
        .filter(|message| plan.orchestrator.is_some() && message["dir"] == "recv");
    let refusals = messages.filter_map(|message| {
        let refusal = format!(
            "the app server refused request {}: {}",
            message["msg"]["id"],
            message["msg"]["error"]["message"].as_str()?
        );
        Some(
            Finding::new(Code::NotDelivered, Severity::Warning, &plan.scratch.channel(Channel::Rpc), refusal)
                .so("what it asked for did not happen"),
        )
    });
    let bypassed = plan.scratch.records(Channel::Run).into_iter().find_map(|fact| {
        let message = format!(
            "the orchestrator gave the host its own address for the model in {}, and the run bypassed that",
            fact["bypassed"].as_str()?
        );
        Some(
            Finding::new(Code::NotDelivered, Severity::Warning, &plan.scratch.channel(Channel::Run), message)
                .so("the host called the mock model directly, so nothing that a gateway adds or changes was tested")
                .help("test the gateway separately; your program gets the mock model's address in that same variable"),
        )
    });
    of_servers.chain(refusals).chain(bypassed).collect()
}

/// None of these breaks a claim: the host did what its table says.
pub(super) fn findings(contract: &Contract<'_>, plan: &Plan, outcome: &Outcome) -> Vec<Finding> {
    let (losses, is_finished) = (&outcome.losses, outcome.ending == Ending::Finished);
    let has_open_steps = outcome.steps.iter().any(|step| step.state == StepState::NotReached);
    let traffic = Traffic::read(&plan.scratch);
    let missed = plan
        .scenario
        .results
        .iter()
        .filter(|expected| is_finished && traffic.failure(&expected.server).is_none())
        .filter_map(|expected| missed(expected, &traffic));
    let missed = missed.map(|message| {
        Finding::new(Code::NotDelivered, Severity::Error, &plan.scratch.channel(Channel::Run), message)
            .so("an orchestrator that relies on these results goes wrong")
            .help("correct the server, or the scenario's [[results]]")
    });
    let losses =
        losses.iter().map(|loss| (Severity::Error, loss.clone())).chain(failed_processes(plan, has_open_steps));
    let mut findings = troubles(plan, &traffic);
    for new in losses.map(|(severity, loss)| finding(contract, plan, severity, &loss)).chain(missed) {
        match findings.iter_mut().find(|earlier| earlier.message == new.message) {
            Some(earlier) => earlier.count += 1,
            None => findings.push(new),
        }
    }
    findings
}
