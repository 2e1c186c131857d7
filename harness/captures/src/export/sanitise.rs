//! Rewrites records so that only what the allow-list has survives. Equal texts stay equal, and types stay as they are.

use super::allow::{AllowList, Place};
use super::known_texts::KnownTexts;
use foldhash::quality::FixedState;
use hostcontract_base::json::{Json, JsonType, Tape};
use hostcontract_report::placeholders::{HIDDEN_KEY, HIDDEN_TEXT, is_numbered};
use hostcontract_tables::{Channel, Version};
use indexmap::IndexSet;
use serde_json::{Value, json};
use std::hash::BuildHasher;

pub(super) struct Sanitiser {
    allowed: AllowList,
    known: KnownTexts,
    /// The place of a text's hash here is its number. The same numbers serve all captures of a bundle.
    texts: IndexSet<[u64; 2], FixedState>,
}

struct Rewriter<'a> {
    known: &'a KnownTexts,
    /// For the payload of a tool that no table has. Its arguments may be named like a known tool's, and are still the user's.
    is_of_an_unknown_tool: bool,
    depth: usize,
    texts: &'a mut IndexSet<[u64; 2], FixedState>,
}

impl Sanitiser {
    pub(super) fn new(allowed: AllowList) -> Self {
        Self { known: allowed.texts(), allowed, texts: IndexSet::default() }
    }

    pub(super) fn record(&mut self, channel: Channel, record: Json<'_>) -> Value {
        let mut tools = self.allowed.tool_keys.iter().filter_map(|key| record.get(key)?.as_str());
        let is_of_an_unknown_tool = channel == Channel::Hooks && tools.any(|name| !self.known.is_a_word(name));
        Rewriter { known: &self.known, texts: &mut self.texts, is_of_an_unknown_tool, depth: 0 }
            .value(record, self.allowed.root(channel))
    }
}

/// A check takes a hidden key of a message for any field that is missing, so a copy without them still shows the lack.
pub(super) fn drop_hidden_keys(value: &mut Value) {
    match value {
        Value::Object(members) => {
            members.retain(|key, _| !is_numbered(key, HIDDEN_KEY));
            members.values_mut().for_each(drop_hidden_keys);
        }
        Value::Array(items) => items.iter_mut().for_each(drop_hidden_keys),
        _ => {}
    }
}

fn as_it_is(json: Json<'_>) -> Value {
    match json.json_type() {
        JsonType::Object => json.children().map(|member| (member.key().to_owned(), as_it_is(member))).collect(),
        JsonType::Array => json.children().map(as_it_is).collect(),
        JsonType::String => json!(json.as_str()),
        _ => json.scalar().and_then(|text| serde_json::from_str(&text).ok()).unwrap_or_default(),
    }
}

impl Rewriter<'_> {
    fn number(&mut self, text: &str) -> usize {
        1 + self.texts.insert_full([1, 2].map(|seed| FixedState::with_seed(seed).hash_one(text))).0
    }

    /// A stand-in that shows only what kind of text there was.
    fn pseudonym(&mut self, text: &str) -> String {
        if text.is_empty() {
            return String::new();
        }
        let number = self.number(text);
        match text.split('-').map(str::len).eq([8, 4, 4, 4, 12]) {
            true => format!("00000000-0000-4000-8000-{number:012}"),
            false if text.starts_with('/') => format!("/path-{number}"),
            false if text.contains('@') && !text.contains(' ') => format!("user-{number}@example.com"),
            false => format!("{HIDDEN_TEXT}{number}"),
        }
    }

    /// A text at a known place keeps the parts that a table's patterns look for.
    fn known_text(&mut self, text: &str, place: &Place) -> String {
        let encoded = place.encoded.as_deref().and_then(|inside| Some((inside, Tape::of(text).ok()?)));
        if let Some((inside, tape)) = encoded.filter(|(_, tape)| tape.root().json_type() == JsonType::Object) {
            return self.value(tape.root(), Some(inside)).to_string();
        }
        if let Some(version) = place.is_version.then(|| text.parse::<Version>().ok()).flatten() {
            return version.without_suffix().to_string();
        }
        if self.known.is_a_word(text) {
            return text.to_owned();
        }
        let Some(marked) = self.known.parts_in_patterns(text) else { return self.pseudonym(text) };
        let (mut rewritten, mut rest) = (String::new(), text);
        for run in marked.chunk_by(|one, next| one == next) {
            let (part, after) = rest.split_at(run.len());
            rewritten += &if run[0] { part.to_owned() } else { format!("x{}x", self.number(part)) };
            rest = after;
        }
        rewritten
    }

    /// An underscore marks a key as the recorder's, which the check treats more kindly.
    fn key(&mut self, key: &str) -> String {
        format!("{}{HIDDEN_KEY}{}", if key.starts_with('_') { "_" } else { "" }, self.number(key))
    }

    /// The size of an entry is what its claim is about.
    fn entry(&mut self, entry: Json<'_>, text_key: &str) -> Value {
        let mut rewritten = self.value(entry, None);
        if let Some((members, text)) = rewritten.as_object_mut().zip(entry.get(text_key).and_then(Json::as_str)) {
            members.shift_remove(&self.key(text_key));
            members.insert(text_key.to_owned(), json!("x".repeat(text.len())));
        }
        rewritten
    }

    fn member(&mut self, member: Json<'_>, parent: Option<&Place>) -> (String, Value) {
        match (
            parent.and_then(|parent| parent.member(member.key())),
            parent.and_then(|parent| parent.entry_text.as_ref()),
        ) {
            (_, Some(text_key)) => (self.key(member.key()), self.entry(member, text_key)),
            (Some(place), _) => (member.key().to_owned(), self.value(member, Some(place))),
            (None, _) => (self.key(member.key()), self.value(member, None)),
        }
    }

    fn value(&mut self, json: Json<'_>, place: Option<&Place>) -> Value {
        match (json.json_type(), place) {
            (_, Some(Place { is_kept: true, .. })) | (JsonType::Boolean, Some(_)) => as_it_is(json),
            (JsonType::Integer | JsonType::Number, Some(Place { keeps_numbers: true, .. }))
                if !self.is_of_an_unknown_tool || self.depth < 2 =>
            {
                as_it_is(json)
            }
            (JsonType::Object, _) => {
                self.depth += 1;
                let members = json.children().map(|member| self.member(member, place)).collect();
                self.depth -= 1;
                members
            }
            (JsonType::Array, _) => {
                json.children().map(|item| self.value(item, place.and_then(|place| place.items.as_deref()))).collect()
            }
            (JsonType::String, Some(place)) => self.known_text(json.as_str().unwrap_or_default(), place).into(),
            (JsonType::String, None) => self.pseudonym(json.as_str().unwrap_or_default()).into(),
            (other, _) => hostcontract_tables::sample_of(other),
        }
    }
}
