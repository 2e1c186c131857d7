//! `test --accept`: writes what the cases gave into their file, and keeps its layout.

use super::{Error, tell};
use crate::FileError;
use crate::adapter::{CaseResult, Results, Spec};
use crate::table::Effect;
use crate::text::{count, printable};
use crate::text_file::{SavedText, write_text};
use indexmap::IndexMap;
use toml_edit::{DocumentMut, Item, TableLike, Value};

/// The first line of `text`, up to anything that may differ in the next run.
fn lasting_part(text: &str) -> Option<String> {
    let words = text.lines().next()?.split(' ').take_while(|word| {
        !word.contains("hostcontract-") && !word.trim_start_matches(['"', '\'', '(', '`']).starts_with('/')
    });
    Some(crate::text::join(words, " ").chars().take(80).collect::<String>().trim().to_owned())
        .filter(|part| !part.is_empty() && !part.starts_with('{'))
}

/// Says whether that changed anything.
fn set(step: &mut dyn TableLike, key: &str, text: &str) -> bool {
    let mut new = Value::from(text);
    match step.get_mut(key).and_then(Item::as_value_mut) {
        Some(old) if old.as_str() == Some(text) => return false,
        Some(old) => {
            *new.decor_mut() = old.decor().clone();
            *old = new;
        }
        None => _ = step.insert(key, new.into()),
    }
    true
}

/// `results` are those of `step` on each target. Says whether the step was changed.
fn write_down(step: &mut dyn TableLike, results: &[&CaseResult], first: &CaseResult) -> bool {
    let mut is_changed = set(step, "expect", &first.effect.to_string());
    for (place, (key, text)) in first.texts.by_key().into_iter().enumerate() {
        let part = text.and_then(lasting_part).filter(|part| {
            results.iter().all(|result| result.texts.by_key()[place].1.is_some_and(|text| text.contains(part)))
        });
        let is_missed = results.iter().any(|result| result.misses.iter().any(|miss| miss.key == key));
        // An input or an output that no hook changed is only what the case itself says.
        let is_new =
            !step.contains_key(key) && (first.effect == Effect::Rewritten || !["input", "output"].contains(&key));
        // A table, such as one with `lacks`, says more than a run can replace.
        let is_stale = is_missed && step.get(key).is_some_and(Item::is_str);
        is_changed |= match part {
            Some(part) if is_new || is_stale => set(step, key, &part),
            _ => is_stale && step.remove(key).is_some(),
        };
    }
    is_changed
}

pub(super) fn accept(spec: &Spec, results: &Results) -> Result<(), Error> {
    let path = &spec.file.path;
    let mut document: DocumentMut =
        spec.file.text.parse().map_err(|cause| FileError::new(path, cause, "correct the TOML"))?;
    let mut by_step = IndexMap::<&[String], Vec<&CaseResult>>::new();
    results
        .results
        .iter()
        .filter(|result| result.known_failure.is_none())
        .for_each(|result| by_step.entry(&result.keys).or_default().push(result));
    let mut changed = 0;
    for (keys, results) in by_step {
        let Some(first) = results.first() else { continue };
        let obstacle = match () {
            () if results.iter().any(|result| result.effect == Effect::Unknown) => Some("its effect is unknown"),
            () if results.iter().any(|result| result.hook_failed) => Some("a hook failed"),
            () if results.iter().any(|result| result.effect != first.effect) => {
                Some("its targets disagree; give each a case of its own with `hosts`")
            }
            () => None,
        };
        let step = keys.iter().try_fold(document.as_item_mut(), |item, key| match key.parse::<usize>() {
            Ok(index) => item.get_mut(index),
            Err(_) => item.get_mut(key),
        });
        if let Some(obstacle) = obstacle {
            tell(&format!("note: `{}` is left as it is, because {obstacle}\n", printable(&first.case)));
        } else if let Some(step) = step
            && step.as_table_like_mut().is_some_and(|step| write_down(step, &results, first))
        {
            step.as_inline_table_mut().into_iter().for_each(toml_edit::InlineTable::fmt);
            changed += 1;
        }
    }
    if changed > 0 {
        write_text(path, &SavedText::read(path)?.with_text(&document.to_string()))?;
    }
    tell(&format!("wrote down what {} gave in {}\n", count(changed, "step"), path.display()));
    Ok(())
}
