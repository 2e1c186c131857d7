//! Looks for a text among the strings of a request.

use super::facts::Arrival;
use serde_json::Value;

/// How much of a text shows that a part of it arrived.
const PART_LENGTH: usize = 24;
/// Less than this could be in the host's own prompt by chance.
const SHORTEST_PART: usize = 16;

/// The strings of a request in their order, each with the role or type of the item that it is in.
pub(super) struct RequestTexts<'a>(Vec<(&'a str, &'a str)>);

/// Where a text stands in a request.
pub(super) struct TextPlace<'a> {
    pub arrived: Arrival,
    pub role: Option<&'a str>,
    pub place: (usize, usize),
    pub copies: usize,
    /// How many of its first bytes are as they were.
    pub intact: usize,
}

/// `passage` with each of `others` blanked out, and all else in its place.
fn without(exchange: &str, others: &[&str]) -> String {
    others.iter().fold(exchange.to_owned(), |exchange, other| exchange.replace(other, &"\0".repeat(other.len())))
}

impl<'a> RequestTexts<'a> {
    pub fn of(request: &'a Value) -> Self {
        fn collect<'a>(value: &'a Value, role: Option<&'a str>, all: &mut Vec<(&'a str, &'a str)>) {
            match value {
                Value::String(text) => all.push((role.unwrap_or("system"), text)),
                Value::Array(items) => items.iter().for_each(|item| collect(item, role, all)),
                Value::Object(members) => {
                    let role = role.or(value["role"].as_str()).or(value["type"].as_str());
                    members.values().for_each(|member| collect(member, role, all));
                }
                _ => {}
            }
        }
        let mut all = Vec::new();
        collect(request, None, &mut all);
        Self(all)
    }

    /// Where one of `all`, the texts that are about, holds `content`, that is no sighting of `content` itself.
    pub fn find<'t>(&self, key: &str, content: &str, all: impl Iterator<Item = &'t str>) -> TextPlace<'a> {
        // Hosts trim what a hook prints, and a file's last line break is no loss.
        let content = content.trim();
        let mut others: Vec<&str> =
            all.map(str::trim).filter(|other| !other.is_empty() && !content.contains(other)).collect();
        others.sort_by_key(|other| std::cmp::Reverse(other.len()));
        let longer: Vec<&str> = others.iter().copied().filter(|other| other.contains(content)).collect();
        let holding = self.0.iter().enumerate().filter(|(_, (_, exchange))| exchange.contains(content));
        let holding = holding.filter_map(|(index, (role, exchange))| {
            Some(((index, without(exchange, &longer).find(content)?), *role, *exchange))
        });
        let holding: Vec<_> = holding.collect();
        // Two entries can have one text, and the host's own prompt can hold a short one.
        if let Some(&(place, role, own)) =
            holding.iter().min_by_key(|(.., exchange)| (exchange.replace(key, "").len(), !exchange.contains(key)))
        {
            let copies = holding.iter().filter(|(.., exchange)| *exchange == own).count();
            return TextPlace { arrived: Arrival::Whole, role: Some(role), place, copies, intact: content.len() };
        }

        let ends: Vec<usize> = content.char_indices().map(|(start, _)| start).chain([content.len()]).collect();
        let part = PART_LENGTH.min(ends.len() / 3);
        let parts = [&content[..ends[part]], &content[ends[ends.len() - 1 - part]..]];
        let texts = self
            .0
            .iter()
            .enumerate()
            .filter(|(_, (_, exchange))| part >= SHORTEST_PART && parts.iter().any(|part| exchange.contains(part)));
        let texts = texts.map(|(index, (role, exchange))| (index, *role, without(exchange, &others)));
        let intact = |exchange: &str| ends[ends.partition_point(|end| exchange.contains(&content[..*end])) - 1];
        let partial = texts.filter(|(.., exchange)| parts.iter().any(|part| exchange.contains(part)));
        match partial.map(|(index, role, exchange)| (intact(&exchange), index, role)).max() {
            Some((intact, index, role)) => {
                TextPlace { arrived: Arrival::Cut, role: Some(role), place: (index, 0), copies: 1, intact }
            }
            None => TextPlace { arrived: Arrival::Absent, role: None, place: (0, 0), copies: 0, intact: 0 },
        }
    }
}
