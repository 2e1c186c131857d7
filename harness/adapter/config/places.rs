//! Where each value of a config stands in its text.

use crate::json::{escape_token, members, with_key};
use foldhash::HashMap;
use std::ops::Range;
use toml::de::{DeTable, DeValue};

/// Hooks lie six levels down. What is deeper than this is shown at its parent.
const DEPTH_LIMIT: usize = 12;

#[derive(Debug, Default)]
pub(super) struct Places {
    /// By JSON Pointer, where the key starts and where the value stands.
    spans: HashMap<String, (usize, Range<usize>)>,
    line_ends: Vec<usize>,
}

impl Places {
    fn new(text: &str) -> Self {
        Self { spans: HashMap::default(), line_ends: memchr::memchr_iter(b'\n', text.as_bytes()).collect() }
    }

    pub fn of_json(text: &str) -> Self {
        let (mut places, start) = (Self::new(text), text.len() - text.trim_start().len());
        let mut open = vec![(String::new(), start, start..text.len(), 0)];
        while let Some((pointer, start, value, depth)) = open.pop() {
            for (key, member) in members(text, value.clone()).into_iter().filter(|_| depth < DEPTH_LIMIT) {
                open.push((
                    format!("{pointer}/{}", escape_token(&key)),
                    with_key(text, &key, member.start),
                    member,
                    depth + 1,
                ));
            }
            places.spans.insert(pointer, (start, value));
        }
        places
    }

    pub fn of_toml(text: &str) -> Self {
        let mut places = Self::new(text);
        if let Ok(root) = DeTable::parse(text) {
            places.add_inside("", &DeValue::Table(root.into_inner()));
        }
        places
    }

    fn add_inside(&mut self, pointer: &str, value: &DeValue<'_>) {
        let members = value
            .as_table()
            .into_iter()
            .flatten()
            .map(|(key, member)| (escape_token(key.get_ref()).into_owned(), member));
        let items = value.as_array().into_iter().flatten().enumerate().map(|(index, item)| (index.to_string(), item));
        for (token, inner) in members.chain(items) {
            let pointer = format!("{pointer}/{token}");
            self.add_inside(&pointer, inner.get_ref());
            self.spans.insert(pointer, (inner.span().start, inner.span()));
        }
    }

    /// The line and the text of the member at `pointer`. For one that is missing, the bracket of its nearest parent.
    pub fn find(&self, pointer: &str) -> (u64, Range<usize>) {
        let whole = self.spans.get(pointer).map(|(start, value)| *start..value.end);
        let mut parents = pointer.rmatch_indices('/').filter_map(|(end, _)| self.spans.get(&pointer[..end]));
        let span = whole
            .or_else(|| parents.next().map(|(_, value)| value.start..value.end.min(value.start + 1)))
            .unwrap_or(0..0);
        (1 + self.line_ends.partition_point(|end| *end < span.start) as u64, span)
    }
}
