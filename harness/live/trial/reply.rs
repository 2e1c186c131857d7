//! Shows on the real binary what a host does with a hook's reply.

use super::relay::Relay;
use super::substitute::{REWRITTEN, Substitute, Traces};
use crate::adapter::{Action, Context, Firing, Handler, Launcher, Surroundings, Trigger};
use crate::live::drivers;
use crate::live::error::{LiveError, doing};
use crate::live::protocol::{Ending, ExtraHook, Plan};
use crate::live::run::{Options, Prepared};
use crate::table::{Ability, Contract, Effect, Tables, Target};
use crate::text::shell_word;
use serde_json::{Value, json};
use std::fs;

const FLOODED: &str = "relay-flooded";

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

fn hook(
    plan: &Plan,
    handler: &Handler,
    firing: &Firing,
    action: &Action,
    cue: &str,
    launcher: Launcher,
) -> Result<ExtraHook, LiveError> {
    let (scratch, host, index) = (&plan.scratch, &plan.host, plan.extra_hooks.len());
    let file = scratch.workspace().join(REWRITTEN);
    let harmless = drivers::of(host)?.harmless_input(&file, matches!(action, Action::Edit { .. }));
    let relay = Relay {
        launcher,
        real: firing.real.iter().map(|(path, value)| (path.to_string(), value.clone())).collect(),
        cue: cue.to_owned(),
        ran: scratch.0.join(format!("relay-{index}.ran")),
        flooded: scratch.0.join(FLOODED),
        harmless: harmless.into_iter().map(|(key, value)| (key.to_owned(), value)).collect(),
    };
    let spec = scratch.0.join(format!("relay-{index}.json"));
    fs::write(&spec, json!(relay).to_string()).map_err(doing("write", &spec))?;
    let command = format!("exec {} {}", scratch.helper_command("relay"), shell_word(spec));
    Ok(ExtraHook {
        event: firing.event.clone(),
        matcher: None,
        fault: None,
        keys: Default::default(),
        command,
        timeout: handler.timeout.as_secs_f64().ceil() as u64,
    })
}

/// Whether the target has the event of `trigger`, and a live run can bring it about.
pub fn can_observe(contract: &Contract<'_>, trigger: &Trigger) -> bool {
    contract.firings(trigger, "/".as_ref()).is_ok() && Substitute::of(contract, trigger).is_some()
}

/// Has the real host take a harmless stand-in for the action, with `handlers` installed behind a relay.
pub fn observe(
    tables: &Tables,
    contract: &Contract<'_>,
    trigger: &Trigger,
    handlers: &[Handler],
    options: &Options,
) -> Result<Observed, LiveError> {
    let action = &trigger.action;
    let refused = |what: String, help| LiveError::Refused { what, help };
    let substitute = Substitute::of(contract, trigger).ok_or_else(|| {
        refused("a live run cannot trigger this event or payload".to_owned(), "test an action, or drop --live")
    })?;
    let mut prepared = Prepared::new(tables, &with_a_user(tables, contract)?, &substitute.scenario, options)?;
    let scratch = prepared.plan.scratch.clone();
    let around = Surroundings::new(&scratch.workspace(), &scratch.home(), &scratch.temp(), false);
    for firing in contract.firings(trigger, &scratch.workspace())? {
        for handler in handlers.iter().filter(|handler| firing.is_heard_by(handler)) {
            let event = handler.event.as_deref().or(contract.event_to_hook(&firing.means)).map(str::to_owned);
            let firing = contract.as_heard_by(&firing, &Handler { event, ..handler.clone() });
            let prepared_launch = handler.launch.clone().and_then(|launch| serde_json::from_value(launch).ok());
            let launcher = prepared_launch.or_else(|| Launcher::new(contract, handler, &firing.event, &around).ok());
            let launcher = launcher
                .ok_or_else(|| refused(format!("the relay cannot start `{}`", handler.label()), "drop --live"))?;
            let mut relayed = hook(&prepared.plan, handler, &firing, action, substitute.cue, launcher)?;
            // The host is to apply the keys that change what a reply does. The others have been applied already.
            let applied = [contract.fact(|facts| &facts.arguments_key), contract.fact(|facts| &facts.condition_key)];
            let spellings = contract.facts(|facts| &facts.key_spellings, None).into_iter().flat_map(|row| &row.value);
            let own = contract
                .table
                .config
                .iter()
                .flat_map(|config| [&config.keys.command, &config.keys.timeout])
                .chain(applied.into_iter().flatten())
                .chain(spellings);
            relayed.keys = handler.entry.as_object().cloned().unwrap_or_default();
            own.for_each(|key| _ = relayed.keys.shift_remove(key));
            prepared.plan.extra_hooks.push(relayed);
        }
    }
    prepared.plan.is_trial = true;
    let outcome = prepared.supervise(options)?;
    let read = |path| fs::read_to_string(path).unwrap_or_default();
    let hooks: Vec<Value> = prepared.plan.payloads();
    let hooks_run = (0..prepared.plan.extra_hooks.len())
        .filter(|index| scratch.0.join(format!("relay-{index}.ran")).exists())
        .count();
    let is_ended_by_a_hook =
        substitute.may_fail && hooks_run > 0 && matches!(outcome.ending, Ending::HostFailed { .. });
    if outcome.ending != Ending::Finished && !is_ended_by_a_hook || hooks.is_empty() {
        return Err(refused(
            format!("the live run did not finish, or the host ran no hook at all: {}", json!(outcome.ending)),
            "try `hostcontract live` on this target",
        ));
    }
    if let Some(changed) = prepared.guard.finding() {
        return Err(refused(
            format!("{} changed during the run", changed.path.display()),
            "look at the file, and run again",
        ));
    }
    if scratch.0.join(FLOODED).exists() {
        return Err(refused("the hook wrote more than the relay's limit of 16 MiB".to_owned(), "have it print less"));
    }
    let requests = read(scratch.requests());
    let effect =
        substitute.effect(&Traces { plan: &prepared.plan, outcome: &outcome, hooks: &hooks, requests: &requests });
    Ok(Observed { effect, hooks_run, requests })
}

/// The target of `contract`. If a guard can have the user asked, it is under conditions in which there is one.
fn with_a_user(tables: &Tables, contract: &Contract<'_>) -> Result<Target, LiveError> {
    let guard = contract.event_to_hook("tool.before").unwrap_or_default();
    let mut rules = contract.hook_claims.replies.iter().filter(|(_, mask, _)| mask.meets(contract.profile));
    let can_ask =
        rules.any(|(.., row)| row.effect == Some(Effect::Asks) && row.event.iter().any(|event| event == guard));
    let open = contract.open_target();
    let mut able = tables.contracts(&open)?.into_iter().filter(|other| other.lacks(Ability::AskPermission).is_none());
    let is_needed = can_ask && contract.lacks(Ability::AskPermission).is_some();
    Ok(able.next().filter(|_| is_needed).map_or(open, |other| other.target().clone()))
}
