//! Finds what a project has that the table has not checked for a build. A prediction that meets such a thing is unknown.

use super::adapter::files_matching;
use super::document::{Document, shown};
use super::handler::Scope;
use super::managed::Managed;
use super::plain_values::{fits, stands_for};
use super::plugin::{Plugin, local_source};
use hostcontract_base::json::at_keys;
use hostcontract_base::text::clip;
use hostcontract_cases::Case;
use hostcontract_tables::choices::HandlerRole;
use hostcontract_tables::choices::SettingRole;
use hostcontract_tables::{Contract, KeyPlace};
use serde_json::Value;
use std::path::Path;

#[derive(Debug, Clone)]
pub struct Unchecked {
    /// As the object of a sentence.
    pub what: String,
    /// With one, it matters only to the cases that use this skill or agent.
    pub scope: Option<Scope>,
}

impl Unchecked {
    pub(super) fn of(what: String) -> Self {
        Self { what, scope: None }
    }
}

/// The files in `folder` that match one of `patterns`.
pub(super) fn unread_files(folder: &Path, patterns: &[String]) -> impl Iterator<Item = Unchecked> {
    let files = patterns.iter().flat_map(move |pattern| files_matching(folder, pattern));
    files.map(|file| Unchecked::of(format!("the file {}", shown(&file).display())))
}

/// The keys at `place` that the prediction reads itself.
fn predicted_keys<'c>(contract: &'c Contract<'_>, place: KeyPlace) -> Vec<&'c str> {
    let Some(config) = &contract.table.config else { return Vec::new() };
    let mut keys = vec![config.keys.events.as_str()];
    match place {
        KeyPlace::Setting => {
            // The table says what an event costs that stands outside the hooks.
            keys.extend(contract.events());
            keys.extend(config.required.keys().map(String::as_str));
            keys.extend(contract.facts(|facts| &facts.off_switch, None).into_iter().map(|row| &*row.value.key));
        }
        KeyPlace::Handler => {
            let own = &config.keys;
            keys = [&own.url, &own.headers, &own.header_variables, &own.server, &own.tool, &own.input]
                .map(String::as_str)
                .into();
            keys.extend(config.handler_keys.iter().map(String::as_str));
            keys.extend(contract.facts(|facts| &facts.handler_key, None).into_iter().map(|row| &*row.name));
            keys.extend(
                contract
                    .facts(|facts| &facts.handler, None)
                    .into_iter()
                    .flat_map(|row| &row.value.needs)
                    .map(String::as_str),
            );
            let facts = [
                contract.handler_key(HandlerRole::Background, None),
                contract.handler_key(HandlerRole::ContextLimit, None),
            ];
            keys.extend(
                facts.into_iter().flatten().chain(contract.handler_key(HandlerRole::Skip, None)).map(String::as_str),
            );
        }
        KeyPlace::Manifest => keys.extend(contract.fact(|facts| &facts.dependency_key).map(String::as_str)),
        KeyPlace::Skill | KeyPlace::Agent => keys.push("name"),
    }
    keys
}

fn is_plain(contract: &Contract<'_>, place: KeyPlace, keys: &[&str], value: &Value) -> bool {
    let (table, whole) = (contract.table, keys.join("."));
    // A build that is newer than any known one is predicted as the newest is.
    let build = table.verified.last().map_or(&contract.version, |newest| newest.min(&contract.version));
    let is_excepted = table.plain.except.iter().any(|pattern| fits(pattern, &whole));
    let is_its_key = |key: &str| {
        key == whole
            || !is_excepted
                && key.split('.').count() == keys.len()
                && key.split('.').zip(keys).all(|(own, key)| fits(own, key))
    };
    let mut rows = table.plain.key.get(&place).into_iter().flatten().filter(|(key, _)| is_its_key(key));
    rows.any(|(key, examples)| {
        examples
            .iter()
            .any(|example| stands_for(example, value) && table.checked.holds(&place.name_of(key, example), build))
    })
}

/// The first key in `value`, which stands under `above`, that has not been checked.
fn first_unchecked(
    contract: &Contract<'_>,
    place: KeyPlace,
    above: &[&str],
    value: &Value,
    predicted: &[&str],
) -> Option<String> {
    let rows = contract.table.plain.key.get(&place)?;
    value.as_object()?.iter().find_map(|(key, member)| {
        let keys = [above, &[key]].concat();
        let whole = keys.join(".");
        let is_a_switch = contract.facts(|facts| &facts.off_switch, None).iter().any(|row| row.value.key == whole);
        if predicted.contains(&&*whole) && (!is_a_switch || member.is_boolean())
            || is_plain(contract, place, &keys, member)
        {
            return None;
        }
        let has_parts = rows
            .keys()
            .map(String::as_str)
            .chain(predicted.iter().copied())
            .any(|own| own.starts_with(&format!("{whole}.")));
        match has_parts && member.is_object() {
            true => first_unchecked(contract, place, &keys, member, predicted),
            false => Some(whole),
        }
    })
}

/// What `value`, which stands at `place` in `file`, has that was not checked.
pub(super) fn unchecked_in(contract: &Contract<'_>, place: KeyPlace, value: &Value, file: &Path) -> Option<Unchecked> {
    let key = first_unchecked(contract, place, &[], value, &predicted_keys(contract, place))?;
    let noun = match place {
        KeyPlace::Setting => "the setting",
        KeyPlace::Handler => "the hook's key",
        KeyPlace::Manifest | KeyPlace::Skill | KeyPlace::Agent => "the key",
    };
    Some(Unchecked::of(format!("the value of {noun} `{}` in {}", clip(&key, 80), file.display())))
}

/// What keeps the entry of `plugin` in its marketplace from being a plain one.
pub(super) fn unchecked_listing(contract: &Contract<'_>, plugin: &Plugin) -> Option<Unchecked> {
    let (file, place) = plugin.listing.as_ref().filter(|_| !contract.table.plain.marketplace_needs.is_empty())?;
    let document = Document::read(file).ok()?;
    let (root, file) = (&document.root, document.path.display());
    let source = &root["plugins"][place]["source"];
    let path = local_source(&root["plugins"][place]).unwrap_or_default();
    let is_of_another_kind = source.is_object() && ["local", "url"].iter().all(|kind| source["source"] != *kind);
    let is_missing = |key: &&String| !at_keys(root, key).is_some_and(Value::is_string);
    Some(Unchecked::of(match contract.table.plain.marketplace_needs.iter().find(is_missing) {
        Some(key) => format!("a marketplace with no `{key}`, such as {file}"),
        None if !root["name"].as_str().is_some_and(|name| fits("%", name)) => format!("the `name` in {file}"),
        None if !root["plugins"][place]["name"].as_str().is_some_and(|name| fits("%", name)) => {
            format!("a plugin's `name` in {file}")
        }
        None if path != "." && !path.starts_with("./") || path.contains("..") || is_of_another_kind => {
            format!("the `source` {source} in {file}")
        }
        None => {
            let is_unusual = |(key, usual): &(&String, &Vec<String>)| {
                let name = plugin.stated()["name"].as_str().unwrap_or(&plugin.name).to_owned();
                at_keys(&root["plugins"][place], key)
                    .is_some_and(|value| usual.iter().all(|own| *value != own.replace("{name}", &name)))
            };
            let (key, _) = contract.table.plain.marketplace_values.iter().find(is_unusual)?;
            format!("this value of a plugin's `{key}` in {file}")
        }
    }))
}

/// The setting in `document` that switches one of `plugins` off.
pub(super) fn switched_off_plugin(
    contract: &Contract<'_>,
    document: &Document,
    plugins: &[Plugin],
) -> Option<Unchecked> {
    let key = contract.table.plain.plugin_switches.as_ref()?;
    let is_under_test = |name: &str| plugins.iter().any(|plugin| name.split('@').next() == Some(&plugin.name));
    let (name, _) =
        at_keys(&document.root, key)?.as_object()?.iter().find(|(name, on)| **on != true && is_under_test(name))?;
    Some(Unchecked::of(format!("`{name}` under `{key}` in {}", document.path.display())))
}

/// What the case itself, or this machine, brings that has not been checked. `home` has been prepared for it.
pub(crate) fn unchecked_around(contract: &Contract<'_>, case: &Case, home: &Path) -> Vec<Unchecked> {
    let plain = &contract.table.plain;
    let files = plain.unread_home_files.iter().flat_map(|pattern| files_matching(home, pattern));
    let files = files.map(|file| format!("the file ~/{}", file.strip_prefix(home).unwrap_or(&file).display()));
    let is_unchecked = |(name, value): &(&String, &String)| {
        let key = contract.setting(SettingRole::Variables).map_or("env", String::as_str);
        *name != "PATH"
            && plain.except.iter().any(|pattern| fits(pattern, &format!("{key}.{name}")))
            && !is_plain(contract, KeyPlace::Setting, &[key, name], &value.as_str().into())
    };
    let variables =
        case.preparation.variables.iter().filter(is_unchecked).map(|(name, _)| format!("the variable `{name}`"));
    let is_plain = |mode: &&String| {
        *mode == "default" || contract.fact(|facts| &facts.plain_modes).is_some_and(|modes| modes.names.contains(mode))
    };
    let mode = case.mode.iter().filter(|mode| !is_plain(mode)).map(|mode| format!("the mode `{mode}`"));
    let managed = Managed::read(contract.table).stops_hooks;
    let managed = managed.map(|(key, file)| format!("the managed setting `{key}` in {}", file.display()));
    files.chain(variables).chain(mode).chain(managed).map(Unchecked::of).collect()
}
