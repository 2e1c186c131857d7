//! Fails if a program that was written against the released library may no longer compile.
//!
//! Its arguments are rustdoc's JSON of the released library and of today's, and the changelog.

use public_api::diff::PublicApiDiff;
use public_api::{PublicApi, PublicItem};
use serde_json::Value;
use std::collections::BTreeMap;
use std::error::Error;
use std::process::ExitCode;

/// A signature without module names, since rustdoc spells a hidden type with its private path.
fn plain(item: &PublicItem) -> Vec<&str> {
    let words = item.tokens().map(|token| token.text()).collect::<Vec<_>>();
    let is_module = |place: usize| words[place].starts_with(char::is_lowercase) && words.get(place + 1) == Some(&"::");
    let kept = (0..words.len()).filter(|place| !is_module(*place) && words[*place] != "::");
    kept.map(|place| words[place]).collect()
}

/// By name, the members of each type that a user can write out in full, in a literal or in a `match`.
fn exhaustive_types(path: &str, api: &PublicApi) -> Result<BTreeMap<String, Vec<String>>, Box<dyn Error>> {
    let document: Value = serde_json::from_slice(&std::fs::read(path)?)?;
    let index = document["index"].as_object().ok_or("this is not rustdoc's JSON")?;
    let is_documented = |name: &str| api.items().any(|item| item.to_string().contains(&format!("::{name}::")));
    let mut types = BTreeMap::new();
    for (id, item) in index {
        let (plain, variants) = (&item["inner"]["struct"]["kind"]["plain"], &item["inner"]["enum"]);
        let is_open = item["attrs"].to_string().contains("non_exhaustive") || plain["has_stripped_fields"] == true;
        let Some(members) = plain["fields"].as_array().or(variants["variants"].as_array()).filter(|_| !is_open) else {
            continue;
        };
        // Items move between private modules, so a type is known by its public module and its name.
        let module = document["paths"][id]["path"][1].as_str().unwrap_or_default();
        let mut names: Vec<String> =
            members.iter().map(|member| index[&member.to_string()]["name"].to_string()).collect();
        names.sort();
        let name = item["name"].as_str().unwrap_or_default();
        types.extend(is_documented(name).then(|| (format!("{module}::{name}"), names)));
    }
    Ok(types)
}

/// Whether `changelog` names `item` by the last two parts of its path, and so has a step for those who use it.
fn is_announced(item: &PublicItem, changelog: &str) -> bool {
    let text = item.to_string();
    let path =
        text.split(' ').find(|word| word.starts_with("hostcontract::")).and_then(|word| word.split(['<', '(']).next());
    let mut parts = path.unwrap_or_default().trim_end_matches(':').rsplit("::");
    parts.next().zip(parts.next()).is_some_and(|(name, parent)| changelog.contains(&format!("{parent}::{name}`")))
}

fn breaks(released: &str, current: &str, changelog: &str) -> Result<Vec<String>, Box<dyn Error>> {
    let read = |path| public_api::Builder::from_rustdoc_json(path).omit_blanket_impls(true).build();
    let (old, new) = (read(released)?, read(current)?);
    if old.items().next().is_none() {
        return Err("the released library has no public item, so there is nothing to compare".into());
    }
    println!("{} released items", old.items().count());
    let types = (exhaustive_types(released, &old)?, exhaustive_types(current, &new)?);
    let diff = PublicApiDiff::between(old, new);
    let removed = diff.removed.iter().filter(|item| !is_announced(item, changelog));
    let mut breaks: Vec<String> = removed.map(|item| format!("removed: {item}")).collect();
    breaks.extend(
        diff.changed
            .iter()
            .filter(|item| plain(&item.old) != plain(&item.new))
            // A type that has become `Send` or `Sync` breaks nothing.
            .filter(|item| item.old.to_string().replace(" !", " ") != item.new.to_string())
            .map(|item| format!("changed: {}\n     to: {}", item.old, item.new)),
    );

    let (old, new) = types;
    let altered = old.iter().filter(|(name, members)| new.get(*name) != Some(members));
    breaks.extend(
        altered.map(|(name, _)| format!("{name} was released as exhaustive, so its members have to stay as they are")),
    );
    let added = new.keys().filter(|name| !old.contains_key(*name));
    breaks.extend(added.map(|name| format!("{name} is new, so mark it #[non_exhaustive]")));
    Ok(breaks)
}

fn main() -> Result<ExitCode, Box<dyn Error>> {
    let [released, current, changelog] = &std::env::args().skip(1).collect::<Vec<_>>()[..] else {
        return Err("give rustdoc's JSON of the released library and of today's, and the changelog".into());
    };
    let breaks = breaks(released, current, &std::fs::read_to_string(changelog)?)?;
    breaks.iter().for_each(|line| println!("{line}"));
    Ok(if breaks.is_empty() { ExitCode::SUCCESS } else { ExitCode::FAILURE })
}
