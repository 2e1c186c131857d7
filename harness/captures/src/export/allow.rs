//! What may stay as it is in an exported capture: the keys and words that the tables themselves spell out.

use super::known_texts::KnownTexts;
use hostcontract_base::json::{FieldPath, JsonType, Segment};
use hostcontract_base::text::same_but_for_casing;
use hostcontract_tables::{Channel, Glob, Operand, Pattern, Selector, Shape, Table, Tables};
use indexmap::{IndexMap, IndexSet};
use std::collections::BTreeMap;

/// The fields that hostcontract's own code reads, beside those that tables name.
const OWN_FIELDS: [(Channel, &[&str]); 3] = [
    (
        Channel::Model,
        &[
            "kind", "session", "agent", "parent", "call", "depth", "limit", "bytes", "units", "arrived", "wanted",
            "via", "text",
        ],
    ),
    (Channel::Run, &["kind", "turn", "exit", "signal", "asked_model"]),
    (Channel::Rpc, &["dir", "msg.id", "msg.method", "msg.result", "msg.error"]),
];
const OWN_WORDS: [&str; 10] =
    ["context", "entry", "schema", "whole", "cut", "absent", "send", "recv", "started", "process"];

/// A place in a record that a table names.
#[derive(Debug, Default)]
pub(super) struct Place {
    members: IndexMap<String, Place>,
    pub items: Option<Box<Place>>,
    /// What is inside a string of JSON here.
    pub encoded: Option<Box<Place>>,
    pub keeps_numbers: bool,
    pub is_version: bool,
    /// For an object of context entries, the member of each that has its text.
    pub entry_text: Option<String>,
    /// The user asked to keep it, with all that is in it.
    pub is_kept: bool,
}

impl Place {
    /// A key in another casing is a finding, so it has to stay what it is.
    pub(super) fn member(&self, key: &str) -> Option<&Self> {
        self.members
            .get(key)
            .or_else(|| self.members.iter().find(|(own, _)| same_but_for_casing(own, key)).map(|(_, place)| place))
    }

    fn at(&mut self, path: &FieldPath) -> &mut Self {
        path.segments().iter().fold(self, |place, segment| match segment {
            Segment::Key(key) => place.members.entry(key.clone()).or_default(),
            Segment::Items => place.items.get_or_insert_default(),
            Segment::Encoded => place.encoded.get_or_insert_default(),
        })
    }
}

#[derive(Debug, Default)]
pub(super) struct AllowList {
    roots: BTreeMap<Channel, Place>,
    /// The keys under which payloads name their tool.
    pub tool_keys: IndexSet<String>,
    words: IndexSet<String>,
    /// The texts between the stars of each pattern that has some, in lower case.
    globs: IndexSet<Vec<String>>,
}

impl AllowList {
    /// Every table counts for every record: a payload has to go on showing, or not showing, each host's signs.
    pub(super) fn new(tables: &Tables, kept: &[FieldPath], named: &[FieldPath]) -> Self {
        let mut list = Self { words: OWN_WORDS.map(str::to_owned).into(), ..Self::default() };
        for table in tables.iter() {
            list.add_table(table);
        }
        for (channel, paths) in OWN_FIELDS {
            paths.iter().flat_map(|path| path.parse()).for_each(|path| list.place(channel, &path).keeps_numbers = true);
        }
        for path in named.iter() {
            list.place(Channel::Hooks, path);
        }
        for path in kept.iter() {
            list.place(Channel::Hooks, path).is_kept = true;
        }
        list
    }

    pub(super) fn root(&self, channel: Channel) -> Option<&Place> {
        self.roots.get(&channel)
    }

    pub(super) fn texts(&self) -> KnownTexts {
        KnownTexts::new(&self.words, &self.globs)
    }

    fn place(&mut self, channel: Channel, path: &FieldPath) -> &mut Place {
        self.roots.entry(channel).or_default().at(path)
    }

    fn add_glob(&mut self, glob: &Glob) {
        match glob.literals() {
            [word] => _ = self.words.insert(word.clone()),
            _ if glob.is_anything() => {}
            literals => _ = self.globs.insert(literals.iter().map(|literal| literal.to_ascii_lowercase()).collect()),
        }
    }

    fn add_pattern(&mut self, channel: Channel, pattern: &Pattern) {
        for (path, globs) in &pattern.0 {
            self.place(channel, path).keeps_numbers |= globs.iter().any(|glob| glob.sample().parse::<f64>().is_ok());
            for glob in globs.iter() {
                self.add_glob(glob);
            }
        }
    }

    fn add_operands<'o>(&mut self, channel: Channel, operands: impl Iterator<Item = &'o Operand>) {
        operands
            .filter_map(Operand::field)
            .for_each(|path| self.place(channel, path).keeps_numbers |= channel != Channel::Hooks);
    }

    fn add_selector(&mut self, selector: &Selector) {
        self.add_pattern(selector.channel, &selector.only_if);
        self.add_pattern(selector.channel, &selector.unless);
        self.add_operands(selector.channel, selector.key.iter().chain(&selector.value));
    }

    fn add_shape(&mut self, channel: Channel, shape: &Shape) {
        for field in shape.fields() {
            for (_, row) in &field.rows {
                let is_numeric = row.types.allows(JsonType::Integer) && !row.types.allows(JsonType::String);
                self.place(channel, &field.path).keeps_numbers |= is_numeric;
                self.words.extend(row.values.iter().cloned());
                for glob in row.constant().iter() {
                    self.add_glob(glob);
                }
                self.add_pattern(channel, &row.only_if);
                self.add_pattern(channel, &row.unless);
            }
        }
    }

    fn add_table(&mut self, table: &Table) {
        let identity = &table.identity;
        self.tool_keys.extend(identity.tool.clone());
        for key in [&identity.event, &identity.session]
            .into_iter()
            .chain(&identity.agent)
            .chain(&identity.tool)
            .chain(&identity.version)
        {
            self.place(Channel::Hooks, &FieldPath::key(key)).is_version |= Some(key) == identity.version.as_ref();
        }
        for sign in &table.detections {
            self.add_pattern(Channel::Hooks, &sign.only_if);
            self.add_pattern(Channel::Hooks, &sign.unless);
        }
        for event in &table.events {
            self.words.insert(event.name.clone());
            self.add_shape(Channel::Hooks, &event.shape);
        }
        for tool in &table.tools {
            self.add_glob(&tool.name);
            self.add_shape(Channel::Hooks, &tool.shape);
        }
        for message in &table.messages {
            self.add_pattern(message.channel, &message.only_if);
            self.add_shape(message.channel, &message.shape);
        }
        for (&channel, section) in &table.channels {
            self.add_pattern(channel, &section.tell);
            section.session.iter().chain(&section.root).for_each(|path| _ = self.place(channel, path));
            for path in section.version.iter() {
                self.place(channel, path).is_version = true;
            }
            for entries in section.entries.iter() {
                self.place(channel, &entries.at).entry_text = Some(entries.text.clone());
            }
        }
        for path in table.lineage.shared.iter() {
            self.place(Channel::Hooks, path);
        }
        for link in &table.links {
            self.add_selector(&link.row.on);
            self.add_operands(link.row.on.channel, link.row.slots().map(|(_, operand)| operand));
        }
        let of_rules = table.rules.iter().flat_map(|rule| [&rule.each, &rule.partner].into_iter().chain(&rule.by));
        of_rules
            .chain(&table.lineage.root)
            .chain(&table.lineage.helper)
            .chain(&table.lineage.stray_session)
            .for_each(|selector| self.add_selector(selector));
        for behaviour in &table.behaviours.rows {
            self.add_selector(&behaviour.on);
            self.add_pattern(behaviour.on.channel, &behaviour.is);
        }
    }
}
