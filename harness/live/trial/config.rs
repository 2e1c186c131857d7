//! Shows on the real binary what a mistake in a hooks config costs.

use crate::live::error::LiveError;
use crate::live::protocol::{ExtraHook, StepState};
use crate::live::run::{Options, Prepared};
use crate::live::scenario::{Scenario, Step};
use crate::table::{Channel, ConfigFault, Contract, Loss, Tables};
use crate::text::shell_word;

/// Runs a shell call with one hook on `event` that has `fault`, beside the recorder's sound ones, and says what was lost.
pub fn observe_config(
    tables: &Tables,
    contract: &Contract<'_>,
    event: &str,
    fault: Option<ConfigFault>,
    options: &Options,
) -> Result<Loss, LiveError> {
    Ok(observe_faults(tables, contract, &[(event, fault)], options)?.into_iter().max().unwrap_or(Loss::Nothing))
}

/// The same for several hooks in one file, each with its event and its mistake.
pub(in crate::live) fn observe_faults(
    tables: &Tables,
    contract: &Contract<'_>,
    hooks: &[(&str, Option<ConfigFault>)],
    options: &Options,
) -> Result<Vec<Loss>, LiveError> {
    let mut prepared = Prepared::new(
        tables,
        contract.target(),
        &Scenario::of_steps(vec![Step::Shell("echo probe".to_owned())], false),
        options,
    )?;
    let scratch = prepared.plan.scratch.clone();
    let fired = |number: usize| scratch.0.join(format!("fired-{number}"));
    prepared.plan.extra_hooks.extend(hooks.iter().enumerate().map(|(number, (event, fault))| ExtraHook {
        event: (*event).to_owned(),
        matcher: None,
        command: format!("touch {}", shell_word(fired(number))),
        timeout: 30,
        keys: Default::default(),
        fault: *fault,
    }));
    let outcome = prepared.supervise(options)?;
    if outcome.steps.iter().any(|step| step.state != StepState::Done) {
        return Err(LiveError::Refused {
            what: format!("the shell call did not happen: {:?}", outcome.ending),
            help: "try `hostcontract live` on this target",
        });
    }
    let loss = |number| match (scratch.channel(Channel::Hooks).exists(), fired(number).exists()) {
        (_, true) => Loss::Nothing,
        (true, false) => Loss::Entry,
        (false, false) => Loss::File,
    };
    Ok((0..hooks.len()).map(loss).collect())
}
