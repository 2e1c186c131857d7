//! Shows on the real binary what a host does with a hook's reply.

use super::error::{LiveError, doing};
use super::plan::{Ending, ExtraHook, Plan, Scratch};
use super::relay::Relay;
use super::run::{Options, Prepared};
use super::scenario::{Edit, McpTool, Scenario, Step};
use crate::adapter::{Action, Context, Firing, Handler, Launcher, Occasion};
use crate::table::{Channel, Contract, Effect, Tables};
use crate::text::shell_word;
use serde_json::{Value, json};
use std::fs;

/// Every witness has this in its payload, and leaves a file of this name.
const WITNESS: &str = "hostcontract-witness";
const REWRITTEN: &str = "hostcontract-rewritten";
/// What the witness command prints. Its own text does not hold it.
const OUTPUT: &str = "witnessed-42";

/// What a real host did.
#[derive(Debug)]
pub struct Observed {
    /// What became of the action.
    pub effect: Effect,
    /// How many of the hooks the host ran.
    pub hooks_run: usize,
    /// What the model was sent. It holds the host's prompts, so it stays in memory.
    requests: String,
}

impl Observed {
    /// How much of `text` reached the model.
    pub fn context(&self, text: &str) -> Context {
        let reached = |text: &str| self.requests.contains(json!(text).to_string().trim_matches('"'));
        match (reached(text), reached(&text.chars().take(40).collect::<String>())) {
            (true, _) => Context::Whole,
            (_, true) => Context::Cut,
            _ => Context::None,
        }
    }
}

fn witness_step(action: &Action) -> Option<Step> {
    Some(match action {
        Action::Shell(_) | Action::AfterShell(_) => Step::Shell(format!("touch {WITNESS} && echo witnessed-$((6*7))")),
        Action::Edit { .. } => Step::Edit(Edit { path: WITNESS.to_owned(), content: "A witness.\n".to_owned() }),
        Action::Mcp { .. } => Step::Mcp(McpTool::Echo),
        Action::Prompt(_) | Action::Stop | Action::SessionStart => Step::Say("Done.".to_owned()),
        _ => return None,
    })
}

fn hook(
    scratch: &Scratch,
    index: usize,
    handler: &Handler,
    firing: &Firing,
    action: &Action,
    launcher: Launcher,
) -> Result<ExtraHook, LiveError> {
    let patch = format!("*** Begin Patch\n*** Add File: {REWRITTEN}\n+Rewritten.\n*** End Patch\n");
    let command = if matches!(action, Action::Edit { .. }) { patch } else { format!("touch {REWRITTEN}") };
    let file = scratch.workspace().join(REWRITTEN).to_string_lossy().into_owned();
    let harmless = [("command", &command), ("cmd", &command), ("file_path", &file)]
        .map(|(key, value)| (key.to_owned(), value.clone()));
    let cue = match action {
        Action::Shell(_) | Action::AfterShell(_) | Action::Edit { .. } => WITNESS,
        Action::Mcp { .. } => "mcp__probe__echo",
        _ => "",
    };
    let relay = Relay {
        command: launcher.locate(&handler.command),
        launcher,
        real: firing.real.iter().map(|(path, value)| (path.to_string(), value.clone())).collect(),
        cue: cue.to_owned(),
        ran: scratch.0.join(format!("relay-{index}.ran")),
        harmless: harmless.into(),
    };
    let spec = scratch.0.join(format!("relay-{index}.json"));
    fs::write(&spec, json!(relay).to_string()).map_err(doing("write", &spec))?;
    // The host sees the probe's name, so a matcher for the user's MCP tool is judged by the table.
    let matcher = handler.matcher.clone().filter(|_| !matches!(action, Action::Mcp { .. }));
    let command = format!("exec {} {}", scratch.helper_command("relay"), shell_word(spec));
    Ok(ExtraHook {
        event: firing.event.clone(),
        matcher,
        command,
        timeout: handler.timeout.as_secs_f64().ceil() as u64,
    })
}

/// Has the real host take a harmless stand-in for the action, with `handlers` installed behind a relay.
pub fn observe(
    tables: &Tables,
    contract: &Contract<'_>,
    occasion: &Occasion,
    handlers: &[Handler],
    options: &Options,
) -> Result<Observed, LiveError> {
    let action = &occasion.action;
    let refused = |what: String, help| LiveError::Refused { what, help };
    let step = witness_step(action).ok_or_else(|| {
        refused("a live run cannot bring about a given event or payload".to_owned(), "test an action, or drop --live")
    })?;
    let scenario = Scenario::of_one_step(step, occasion.in_subagent);
    let mut prepared = Prepared::new(tables, contract.target(), &scenario, options)?;
    let scratch = prepared.plan.scratch.clone();
    for firing in contract.firings(occasion, &scratch.workspace())? {
        let installed = handlers.iter().filter(|handler| {
            if matches!(action, Action::Mcp { .. }) {
                firing.runs(contract, handler)
            } else {
                firing.is_heard_by(handler)
            }
        });
        for handler in installed {
            // The relay's entry has none of the keys that change when or how a hook runs, and must not stand in for one that does.
            let plain_keys = contract.table.config.iter().flat_map(|config| &config.handler_keys);
            let is_plain = handler
                .entry
                .as_object()
                .is_none_or(|entry| entry.keys().all(|key| plain_keys.clone().any(|plain| plain == key)));
            if handler.command.is_empty() || !is_plain {
                return Err(refused(
                    format!(
                        "the entry {} is more than a plain command",
                        crate::text::clip(&handler.entry.to_string(), 120)
                    ),
                    "test its command by itself, or drop --live",
                ));
            }
            let launcher = Launcher::new(contract, handler, &scratch.home(), &scratch.workspace());
            let index = prepared.plan.extra_hooks.len();
            prepared.plan.extra_hooks.push(hook(&scratch, index, handler, &firing, action, launcher)?);
        }
    }
    prepared.plan.is_trial = true;
    let outcome = prepared.supervise(options)?;
    let read = |path| fs::read_to_string(path).unwrap_or_default();
    let hooks: Vec<Value> = scratch.records(Channel::Hooks);
    if outcome.ending != Ending::Finished || hooks.is_empty() {
        return Err(refused(
            format!("the live run did not go through, or its control hook never fired: {}", json!(outcome.ending)),
            "try `hostcontract live` on this target",
        ));
    }
    if let Some(changed) = prepared.guard.finding() {
        return Err(refused(
            format!("{} changed during the run", changed.path.display()),
            "look at the file, and run again",
        ));
    }
    let requests = read(scratch.requests());
    let effect = effect(&prepared.plan, contract, occasion, &hooks, &requests);
    let hooks_run = (0..prepared.plan.extra_hooks.len())
        .filter(|index| scratch.0.join(format!("relay-{index}.ran")).exists())
        .count();
    Ok(Observed { effect, hooks_run, requests })
}

fn effect(plan: &Plan, contract: &Contract<'_>, occasion: &Occasion, hooks: &[Value], requests: &str) -> Effect {
    let scratch = &plan.scratch;
    let fired = |means: &str| {
        let is_meant = |payload: &&Value| {
            plan.events
                .iter()
                .any(|event| event.means == means && payload[&contract.table.identity.event] == event.name)
        };
        hooks.iter().filter(is_meant).count()
    };
    let called = fs::read_to_string(scratch.channel(Channel::Mcp)).unwrap_or_default();
    let (runs, rewritten) = match occasion.action {
        Action::Shell(_) | Action::Edit { .. } => {
            (scratch.workspace().join(WITNESS).exists(), scratch.workspace().join(REWRITTEN).exists())
        }
        Action::Mcp { .. } => (called.contains("\"tag-"), !called.is_empty()),
        // A hook that ends the turn leaves the model with no output at all.
        Action::AfterShell(_) => {
            (requests.contains(OUTPUT), requests.lines().count() > 1 + 2 * usize::from(occasion.in_subagent))
        }
        Action::Stop => (fired(if occasion.in_subagent { "agent.stop" } else { "turn.stop" }) == 1, false),
        _ => (!requests.is_empty(), false),
    };
    match (runs, rewritten) {
        (true, _) => Effect::Runs,
        (_, true) => Effect::Rewritten,
        _ if fired("permission.request") > 0 => Effect::Asks,
        _ => Effect::Blocked,
    }
}
