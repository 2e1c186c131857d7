//! What an adapter can notice, by its config and its cases.

use crate::adapter::config::{Adapter, Loader, Plugin, ProjectHooks};
use crate::adapter::error::TestError;
use crate::adapter::spec::{Case, Spec};
use crate::file_error::FileError;
use crate::table::Tables;
use crate::toml_file::{Mistake, blame};
use std::collections::BTreeMap;

impl Spec {
    /// Leaves out the targets that find nothing to load, unless that is all of them.
    pub(crate) fn keep_targets_with_hooks(&mut self, tables: &Tables) -> Result<(), TestError> {
        let mut kept = Vec::new();
        for target in &self.targets {
            let contract = tables.contract(target)?;
            let adapter = Adapter::of(self, tables, &contract)?;
            let has_files = adapter
                .project_files(&contract)
                .iter()
                .any(|(path, _)| path.is_file() && adapter.project_hooks == ProjectHooks::All);
            let has_rules = adapter.project_hooks == ProjectHooks::All
                && Loader::load(tables, &contract, &adapter).is_ok_and(|loaded| !loaded.rules.is_empty());
            let is_its_own = |plugin: &Plugin| plugin.is_made_for(&contract);
            kept.extend(
                (adapter.loose.is_some() || has_files || has_rules || adapter.plugins.iter().any(is_its_own))
                    .then(|| target.clone()),
            );
        }
        self.targets = if kept.is_empty() { std::mem::take(&mut self.targets) } else { kept };
        Ok(())
    }

    /// The meanings of the events that the adapter hears, each with the fields that it reads, or none if that is not known.
    pub(crate) fn heard(&self, tables: &Tables) -> Result<BTreeMap<String, Vec<String>>, TestError> {
        let mut heard = BTreeMap::<String, Vec<String>>::new();
        for target in &self.targets {
            let contract = tables.contract(target)?;
            let loaded = Loader::load(tables, &contract, &Adapter::of(self, tables, &contract)?)?;
            if let Some(lost) = loaded.lost.first() {
                let help =
                    "correct it first, since what its hooks depend on is not known; `hostcontract lint` says how";
                return Err(
                    FileError::new(lost, format!("{} loads none of its hooks", contract.build_name()), help).into()
                );
            }
            let of_config = loaded.handlers.into_iter().filter_map(|handler| handler.means);
            let of_cases = self
                .cases
                .iter()
                .flat_map(Case::triggers)
                .filter_map(|trigger| contract.firings(trigger, &self.project).ok()?.into_iter().next());
            of_config.chain(of_cases.map(|firing| firing.means)).for_each(|means| _ = heard.entry(means).or_default());
            for (key, fields) in &self.uses {
                let events = || tables.iter().flat_map(|table| &table.events);
                if !events().any(|event| event.means == *key || crate::text::same_but_for_casing(&event.name, key)) {
                    let mistake =
                        Mistake::unknown(&["uses", key], "event", key, events().map(|event| event.means.as_str()));
                    return Err(blame(std::slice::from_ref(&self.file), mistake).into());
                }
                let named =
                    contract.table.events.iter().find(|event| crate::text::same_but_for_casing(&event.name, key));
                heard.entry(named.map_or(key, |event| &event.means).clone()).or_default().extend(fields.clone());
            }
        }
        for (means, fields) in self.dependencies(tables)? {
            heard
                .get_mut(&means)
                .filter(|stated| stated.is_empty())
                .into_iter()
                .for_each(|used| *used = fields.clone());
        }
        Ok(heard)
    }

    /// The meanings of the tools that the adapter's cases call.
    pub(crate) fn tools(&self, tables: &Tables) -> Result<Vec<String>, TestError> {
        let mut meanings = Vec::new();
        for target in &self.targets {
            let contract = tables.contract(target)?;
            let firings = self
                .cases
                .iter()
                .flat_map(Case::triggers)
                .filter_map(|trigger| contract.firings(trigger, &self.project).ok())
                .flatten();
            let names: Vec<String> = firings
                .filter_map(|firing| Some(firing.payload[contract.table.identity.tool.as_ref()?].as_str()?.to_owned()))
                .collect();
            let called = contract.table.tools.iter().filter(|tool| names.iter().any(|name| tool.name.matches(name)));
            meanings.extend(called.map(|tool| tool.means.clone()));
        }
        Ok(meanings)
    }
}
