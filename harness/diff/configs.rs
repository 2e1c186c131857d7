//! Compares how hooks are configured and started.

use super::Sides;
use super::change::{Change, Impact, Reach};
use super::wording::sorted;
use crate::table::{ConfigFault, Contract, Loss};
use crate::text::join;
use std::collections::{BTreeMap, BTreeSet};

fn cost(loss: Loss) -> String {
    match loss {
        Loss::Nothing => "it is accepted",
        Loss::Entry => "that hook is dropped",
        Loss::File => "the whole file is dropped",
    }
    .to_owned()
}

fn faults(sides: &Sides<'_>) -> Vec<Change> {
    let kinds: BTreeSet<ConfigFault> = sides
        .both()
        .into_iter()
        .flat_map(|contract| &contract.table.reactions.faults)
        .map(|(_, _, (fault, _))| *fault)
        .collect();
    let name = |contract: &Contract<'_>, means: &str| {
        let mut events =
            contract.table.events.iter().filter(|event| event.means == means && event.mask & contract.profile != 0);
        events.next().map(|event| event.name.clone())
    };
    let meanings: BTreeSet<&String> = sides.old.table.events.iter().map(|event| &event.means).collect();
    let shared: Vec<_> = meanings
        .into_iter()
        .filter_map(|means| Some((means, [name(sides.old, means)?, name(sides.new, means)?])))
        .collect();
    let mut changes = Vec::new();
    for fault in kinds {
        let mut groups = BTreeMap::<_, (&str, BTreeSet<String>)>::new();
        for (means, [old, new]) in &shared {
            let (old, new) = (sides.old.loss(fault, old), sides.new.loss(fault, new));
            let losses = [old, new].map(|side| side.map(|(_, loss)| loss));
            if let Some((claim, _)) = old.or(new).filter(|_| losses[0] != losses[1]) {
                groups.entry(losses).or_insert((&claim.id, BTreeSet::new())).1.insert((*means).clone());
            }
        }
        for ([old, new], (claim, meanings)) in groups {
            let impact = old
                .zip(new)
                .map_or(Impact::Evidence, |(old, new)| if new > old { Impact::Breaking } else { Impact::Additive });
            let change = Change::new(claim, impact, old.map(cost), new.map(cost));
            let under = if meanings.len() <= 3 && meanings.len() < shared.len() {
                format!(" under {}", join(&meanings, ", "))
            } else {
                String::new()
            };
            let message = format!("a config with the fault `{fault}`{under}, {}", change.message);
            changes.push(change.saying(message).reaching(Reach::Events(meanings)));
        }
    }
    changes
}

/// What an adapter is set up with, by the section of the table that says so.
fn setting(contract: &Contract<'_>) -> BTreeMap<(&'static str, String), String> {
    let mut all = BTreeMap::new();
    if let Some(config) = &contract.table.config {
        let grouping = if config.grouped { "handlers stand in groups" } else { "handlers stand alone" };
        let required = config.required.iter().map(|(key, value)| format!(", beside `\"{key}\": {value}`"));
        all.insert(("config", "shape".to_owned()), format!("{grouping}{}", sorted(required, "")));
        all.insert(
            ("config", "files".to_owned()),
            format!("hooks are read from {}", sorted(config.project.iter().map(|path| format!("`{path}`")), ", ")),
        );
    }
    for name in contract.table.runner.iter().flat_map(|runner| runner.variables.keys()) {
        all.insert(("reply.runner", name.clone()), format!("hooks get the variable `{name}`"));
    }
    all
}

pub(super) fn compare(sides: &Sides<'_>) -> Vec<Change> {
    let [old, new] = sides.both().map(setting);
    let keys: BTreeSet<_> = old.keys().chain(new.keys()).filter(|key| old.get(*key) != new.get(*key)).collect();
    let change = |key: &(&str, String)| {
        let (host, impact) =
            if old.contains_key(key) { (sides.old, Impact::Breaking) } else { (sides.new, Impact::Additive) };
        Change::new(&format!("{}.{}", host.table.name, key.0), impact, old.get(key).cloned(), new.get(key).cloned())
    };
    keys.into_iter().map(change).chain(faults(sides)).collect()
}
