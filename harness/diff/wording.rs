//! The parts of a row in a form in which their order does not count.

use crate::table::{Pattern, Selector};
use crate::text::join;
use std::collections::BTreeSet;

pub(super) fn sorted(items: impl IntoIterator<Item = impl ToString>, separator: &str) -> String {
    join(items.into_iter().map(|item| item.to_string()).collect::<BTreeSet<_>>(), separator)
}

pub(super) fn pattern(pattern: &Pattern) -> String {
    sorted(pattern.0.iter().map(|(path, globs)| format!("{path} is {}", sorted(globs.iter(), " or "))), " and ")
}

pub(super) fn selector(selector: &Selector) -> String {
    let Selector { channel, event, within, only_if, unless, min_depth, key, value } = selector;
    let patterns = [only_if, unless].map(pattern);
    format!("{channel} {} {within:?} {patterns:?} {min_depth:?} {key:?} {value:?}", sorted(event.iter(), " "))
}
