//! Tries many replies in one session of the real host, each in a step of its own.

use crate::adapter::{Context, Exit, Probe, Trigger};
use crate::live::error::{LiveError, doing};
use crate::live::protocol::{Ending, ProjectSession, ProjectStep, Scratch};
use crate::live::run::{Options, Prepared, ReplyResult};
use crate::live::scenario::Scenario;
use crate::table::{ActionKind, ConfigSection, Contract, Effect, Tables};
use crate::text::shell_word;
use indexmap::IndexSet;
use serde_json::{Value, json};
use std::fs;
use std::path::PathBuf;

/// `probes`, in the groups that can share a session.
pub(super) fn sessions(probes: Vec<Probe>) -> Vec<Vec<Probe>> {
    let (starts, others): (Vec<_>, Vec<_>) = probes.into_iter().partition(|probe| probe.means == "session.start");
    // A host has to be set up to ask for permission, and then asks for every command.
    let (requests, others): (Vec<_>, Vec<_>) =
        others.into_iter().partition(|probe| probe.means == "permission.request");
    // A summary takes the place of the conversation, and so comes last. A blocked one is tried again at each request.
    let (compactions, others): (Vec<_>, Vec<_>) = others.into_iter().partition(|probe| probe.means == "compact.before");
    let mut sessions = vec![others, requests];
    sessions.resize(starts.len().max(2), Vec::new());
    sessions.iter_mut().zip(starts).for_each(|(session, start)| session.insert(0, start));
    sessions.extend(compactions.into_iter().map(|compaction| vec![compaction]));
    sessions.retain(|session| !session.is_empty());
    sessions
}

/// The text of the reply in that step, by which it is known in the model's requests.
fn marked(step: usize) -> String {
    format!("The text of step {step}.")
}

/// The file that has the reply of a step. The hook renames it, and so answers only once.
fn script(scratch: &Scratch, step: usize, hook: usize) -> PathBuf {
    scratch.0.join(format!("reply-{step}-{hook}"))
}

fn script_text(contract: &Contract<'_>, probe: &Probe, step: usize) -> String {
    let reply = probe.reply_of(contract);
    let [stdout, stderr] =
        [&reply.stdout, &reply.stderr].map(|text| shell_word(text.replace(Probe::TEXT, &marked(step))));
    let end = match reply.exit {
        Exit::Code(code) => format!("exit {code}"),
        Exit::Signal => "kill -KILL $$".to_owned(),
        Exit::Timeout => "exec sleep 60".to_owned(),
    };
    format!("printf %s {stdout}; printf %s {stderr} >&2; {end}\n")
}

/// What the entry of a probe's hook has to have: its event, its own keys, and whether it is to run out of time.
fn hook_of<'p>(contract: &Contract<'p>, probe: &'p Probe) -> (&'p str, &'p Value, bool) {
    (probe.event_of(contract).unwrap_or_default(), &probe.handler, probe.reply.exit == Exit::Timeout)
}

fn config(section: &ConfigSection, scratch: &Scratch, hooks: &IndexSet<(&str, &Value, bool)>) -> Value {
    let (keys, mut events) = (&section.keys, json!({}));
    for (number, (event, own_keys, times_out)) in hooks.iter().enumerate() {
        let (step, start) = (shell_word(scratch.step_number()), shell_word(scratch.0.join("reply-")));
        let mut entry = section.entry_for(&format!(
            "cat >/dev/null; read step <{step}; file={start}$step-{number}; [ -e \"$file\" ] || exit 0; mv \"$file\" \"$file.ran\"; . \"$file.ran\""
        ));
        let handler = if section.grouped { &mut entry[&keys.handlers][0] } else { &mut entry };
        own_keys.as_object().into_iter().flatten().for_each(|(key, value)| handler[key] = value.clone());
        if *times_out {
            handler[&keys.timeout] = json!((1.0 / section.timeout_unit.in_seconds(1.0)) as u64);
        }
        events[*event] = events[*event].as_array().into_iter().flatten().cloned().chain([entry]).collect();
    }
    Value::Object(section.required.clone().into_iter().chain([(keys.events.clone(), events)]).collect())
}

/// What the real host does with each of `probes`, which are one of the [`sessions`].
pub(super) fn observe(
    tables: &Tables,
    contract: &Contract<'_>,
    probes: &[Probe],
    options: &Options,
) -> Result<Vec<ReplyResult>, LiveError> {
    let Some(section) = &contract.table.config else { return Ok(Vec::new()) };
    let triggers: Vec<Trigger> = probes.iter().map(|probe| Trigger::that_fires(&probe.means)).collect();
    let scenario = Scenario::for_triggers(contract, triggers.iter());
    let mut prepared = Prepared::new(tables, contract.target(), &scenario, options)?;
    let scratch = prepared.plan.scratch.clone();
    let hooks: IndexSet<_> = probes.iter().map(|probe| hook_of(contract, probe)).collect();
    let script_of =
        |step: usize| script(&scratch, step, hooks.get_index_of(&hook_of(contract, &probes[step])).unwrap_or_default());
    let scripts = probes.iter().enumerate().map(|(step, probe)| (script_of(step), script_text(contract, probe, step)));
    for (path, text) in scripts.chain([(scratch.step_number(), "0\n".to_owned())]) {
        fs::write(&path, text).map_err(doing("write", &path))?;
    }
    prepared.plan.is_trial = true;
    prepared.plan.project = Some(ProjectSession {
        folder: scratch.workspace(),
        root: scratch.workspace(),
        loads_project: false,
        user_config: Some((section.user.clone(), config(section, &scratch, &hooks).to_string().into_bytes())),
        plugins: Vec::new(),
        steps: triggers
            .into_iter()
            .map(|trigger| ProjectStep { trigger, model_verdict: None, files: Vec::new() })
            .collect(),
        variables: Vec::new(),
        added_servers: Vec::new(),
        is_control: false,
        has_no_hooks: false,
        input_field: contract.input_field().unwrap_or_default().to_owned(),
        command_key: contract.input_key(ActionKind::Shell, "{text}").unwrap_or_default(),
    });
    let outcome = prepared.supervise(options)?;
    let refused = |why| LiveError::Refused {
        what: format!("a session of replies failed: {why}"),
        help: "try `hostcontract live` on this target",
    };
    let seen = match (outcome.seen, outcome.ending) {
        (Some(seen), _) => seen.map_err(refused)?,
        (_, Ending::HostFailed { detail, .. }) => return Err(refused(detail)),
        _ => return Err(refused("it was stopped".to_owned())),
    };
    let result = |(step, (probe, seen)): (usize, (&Probe, crate::adapter::Seen))| {
        let effect = if script_of(step).exists() { Effect::Unknown } else { seen.effect };
        let has_arrived =
            effect == Effect::Runs && seen.shown.is_some_and(|shown| shown.request.contains(&marked(step)));
        let context = if has_arrived { Context::Whole } else { Context::None };
        ReplyResult { conditions: contract.target().conditions.clone(), probe: probe.clone(), effect, context }
    };
    Ok(probes.iter().zip(seen).enumerate().map(result).collect())
}
