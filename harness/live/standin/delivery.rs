//! Finds a scenario's texts in a request to the model. What was sent to the host plays no part in that.

use super::facts::{Arrival, Facts};
use crate::live::plan::Loss;
use crate::live::scenario::{Opening, Scenario, Step, Text};
use crate::text::quoted_list;
use serde_json::{Value, json};

/// How much of each end of a text shows that a part of it arrived.
const END_LENGTH: usize = 24;

/// The strings of a request in their order, each with the role or type of the item that it is in.
pub(super) struct Passages<'a>(Vec<(&'a str, &'a str)>);

/// Where a text stands in a request.
struct Sighting<'a> {
    arrived: Arrival,
    role: Option<&'a str>,
    place: (usize, usize),
    copies: usize,
}

impl<'a> Passages<'a> {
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

    fn find(&self, key: &str, text: &Text) -> Sighting<'a> {
        // Hosts trim what a hook prints, and a file's last line break is no loss.
        let content = text.content().trim();
        let holding = || {
            let passages = self.0.iter().enumerate();
            passages.filter_map(|(index, (role, passage))| Some(((index, passage.find(content)?), *role, *passage)))
        };
        // One text can be a part of another, so its own passage is the tightest, and of those the one with its key.
        let tightness = |passage: &str| {
            (
                passage.len() - if passage.contains(key) { key.len().min(passage.len()) } else { 0 },
                !passage.contains(key),
            )
        };
        if let Some((place, role, own)) = holding().min_by_key(|(.., passage)| tightness(passage)) {
            let copies = holding().filter(|(.., passage)| *passage == own).count();
            return Sighting { arrived: Arrival::Whole, role: Some(role), place, copies };
        }
        let start = content.char_indices().nth(END_LENGTH).map_or(content, |(end, _)| &content[..end]);
        let end = content.char_indices().nth_back(END_LENGTH).map_or(content, |(start, _)| &content[start..]);
        match self.0.iter().position(|(_, passage)| passage.contains(start) || passage.contains(end)) {
            Some(index) => {
                Sighting { arrived: Arrival::Cut, role: Some(self.0[index].0), place: (index, 0), copies: 1 }
            }
            None => Sighting { arrived: Arrival::Absent, role: None, place: (0, 0), copies: 0 },
        }
    }
}

fn key_of<'s>(name: &'s str, text: &'s Text) -> &'s str {
    text.key.as_deref().unwrap_or(name)
}

/// One text that a turn gives the host.
struct Supply<'s> {
    turn: usize,
    name: &'s str,
    /// The meaning of the event whose hook adds it. `None` for a context entry.
    event: Option<&'s str>,
}

/// What the turns of the session of `turn` have supplied up to and with it.
fn supplies(scenario: &Scenario, turn: usize) -> Vec<Supply<'_>> {
    let turns = scenario.turn.get(..=turn).unwrap_or_default();
    let first = turns.iter().rposition(|turn| turn.session != Opening::Resume).unwrap_or(0);
    let steps = turns
        .iter()
        .enumerate()
        .skip(first)
        .flat_map(|(turn, script)| script.steps.iter().map(move |step| (turn, step)));
    steps
        .flat_map(|(turn, step)| match step {
            Step::Entries(names) => names.iter().map(|name| Supply { turn, name, event: None }).collect(),
            Step::HookAdds(adds) => vec![Supply { turn, name: &adds.text, event: Some(&adds.event) }],
            _ => Vec::new(),
        })
        .collect()
}

/// The agent whose request is looked at.
pub(super) struct Receiver<'a> {
    pub label: &'a str,
    pub turn: usize,
    pub depth: u32,
    /// The last turn in which the conversation was compacted.
    pub compacted: Option<usize>,
    /// The model channel so far.
    pub earlier: &'a [Value],
}

/// How the supplies of one text stand to `turn`.
fn occasion(scenario: &Scenario, own: &[&Supply<'_>], turn: usize) -> &'static str {
    if own.iter().all(|supply| supply.turn < turn) {
        return "earlier";
    }
    let Some(before) = own.iter().rfind(|supply| supply.turn < turn) else { return "now" };
    match &scenario.turn[before.turn + 1..turn] {
        [] => "again",
        [between] if between.is_compaction() => "over_a_compaction",
        between
            if between
                .iter()
                .all(|turn| !turn.is_compaction() && !turn.has(|step| matches!(step, Step::Entries(_)))) =>
        {
            "over_a_gap"
        }
        _ => "later",
    }
}

fn describe(name: &str, text: &Text, arrived: Arrival, receiver: &Receiver<'_>) -> String {
    let fate = if arrived == Arrival::Cut { "was cut on its way to" } else { "did not reach" };
    format!("`{name}` ({} bytes) {fate} the model of {}", text.content().len(), receiver.label)
}

/// How each text that was supplied so far stands in an agent's last request.
pub(super) fn survey(scenario: &Scenario, receiver: &Receiver<'_>, passages: &Passages<'_>) -> Facts {
    let (supplies, mut facts) = (supplies(scenario, receiver.turn), Facts::default());
    let mut new_entries = Vec::new();
    for (name, text) in &scenario.text {
        let own: Vec<&Supply<'_>> = supplies.iter().filter(|supply| supply.name == name).collect();
        let Some(last) = own.last() else { continue };
        let supplied = occasion(scenario, &own, receiver.turn);
        let sighting = passages.find(key_of(name, text), text);
        let is_addressed = (receiver.depth > 0) == (last.event == Some("agent.start"));
        let is_fresh = supplied == "now" && is_addressed && receiver.compacted != Some(receiver.turn);
        let copies_before = receiver
            .earlier
            .iter()
            .rfind(|fact| fact["text"] == *name && fact["depth"] == 0)
            .and_then(|fact| fact["copies"].as_u64());
        // A text that is not there at all says nothing about a size.
        let limit = (is_fresh && sighting.arrived != Arrival::Absent).then_some(if last.event.is_some() {
            "context"
        } else {
            "entry"
        });
        let fact = json!({
            "kind": "delivery", "depth": receiver.depth, "text": name, "via": last.event.unwrap_or("entry"), "untrusted": text.untrusted,
            "bytes": text.content().len(), "units": text.content().encode_utf16().count(), "limit": limit,
            "supplied": supplied, "same_process": scenario.turn[receiver.turn].same_process,
            "after_compaction": receiver.compacted > Some(last.turn), "sent_anew": Some(sighting.copies as u64) > copies_before.or(Some(0)),
            "arrived": sighting.arrived, "copies": sighting.copies, "role": sighting.role,
        });
        if supplied != "earlier" && is_addressed && !text.measure && sighting.arrived != Arrival::Whole {
            let what = if last.event.is_some() { "the hook's text" } else { "the entry" };
            facts
                .losses
                .push(Loss::text(format!("{what} {}", describe(name, text, sighting.arrived, receiver)), &fact));
        }
        if is_fresh && last.event.is_none() && !text.untrusted && sighting.arrived != Arrival::Absent {
            new_entries.push((sighting.place, key_of(name, text)));
        }
        facts.records.push(fact);
    }
    if new_entries.len() > 1 {
        new_entries.sort();
        let keys: Vec<&str> = new_entries.iter().map(|(_, key)| *key).collect();
        facts.records.push(json!({ "kind": "entry_order", "keys": keys, "byte_sorted": keys.is_sorted() }));
    }
    facts
}

/// How the entries that an orchestrator sent stand in a request. Only one that is cut is a loss: of one that is
/// absent it is not known whether it was meant for this turn.
pub(super) fn survey_sent(entries: &[(String, Text)], receiver: &Receiver<'_>, passages: &Passages<'_>) -> Facts {
    let mut facts = Facts::default();
    for (key, text) in entries.iter().filter(|_| receiver.depth == 0) {
        let arrived = passages.find(key, text).arrived;
        let fact = json!({ "kind": "delivery", "text": key, "via": "entry", "bytes": text.content().len(), "arrived": arrived });
        if arrived == Arrival::Cut {
            facts.losses.push(Loss::text(format!("the entry {}", describe(key, text, arrived, receiver)), &fact));
        }
        facts.records.push(fact);
    }
    facts
}

/// What is wrong, if the texts called `names` are not in a request whole and in this order.
pub(super) fn expect(
    scenario: &Scenario,
    names: &[String],
    receiver: &Receiver<'_>,
    passages: &Passages<'_>,
) -> Vec<Loss> {
    let (mut losses, mut found) = (Vec::new(), Vec::new());
    for (name, text) in names.iter().filter_map(|name| scenario.text.get_key_value(name)) {
        match passages.find(key_of(name, text), text) {
            Sighting { arrived: Arrival::Whole, place, .. } => found.push((place, name)),
            Sighting { arrived, .. } => {
                let records = survey(scenario, receiver, passages).records;
                let fact = records.into_iter().find(|fact| fact["text"] == *name).unwrap_or_default();
                losses.push(Loss::text(format!("the text {}", describe(name, text, arrived, receiver)), &fact));
            }
        }
    }
    if !found.is_sorted_by_key(|(place, _)| *place) {
        found.sort();
        let message = format!(
            "the model of {} got {}, and the scenario expects the order {}",
            receiver.label,
            quoted_list(found.iter().map(|(_, name)| name)),
            quoted_list(names)
        );
        let keys = found.iter().map(|(_, name)| key_of(name, &scenario.text[*name]));
        losses.push(Loss::text(message, &json!({ "kind": "entry_order", "byte_sorted": keys.is_sorted() })));
    }
    losses
}

#[cfg(test)]
mod tests {
    use super::*;
    use rstest::rstest;

    const LONG: &str = "a text that is long enough to have two ends, which a cut leaves behind";

    #[rstest]
    #[case::whole(&["b=bbb", "a=aaa"], "b a", "")]
    #[case::order(&["a=aaa", "b=bbb"], "b a", "got `a`, `b`, and the scenario expects the order `b`, `a`")]
    #[case::absent(&["b=bbb"], "a", "`a` (3 bytes) did not reach")]
    #[case::cut(&["a text that is long enough to … behind"], "long", "`long` (70 bytes) was cut")]
    #[case::part_of_another(&["more=aaaa", "a=aaa"], "more a", "")]
    fn texts_are_expected_whole_and_in_order(#[case] messages: &[&str], #[case] names: &str, #[case] words: &str) {
        let texts = format!("a.text = 'aaa'\nb.text = 'bbb'\nmore.text = 'aaaa'\nlong.text = '{LONG}'");
        let scenario = toml::from_str(&format!("format = 1\n[[turn]]\nsteps = []\n[text]\n{texts}")).unwrap();
        let request = json!({ "input": messages.iter().map(|text| json!({ "role": "user", "content": text })).collect::<Value>() });
        let receiver = Receiver { label: "turn 1", turn: 0, depth: 0, compacted: None, earlier: &[] };
        let names: Vec<String> = names.split(' ').map(str::to_owned).collect();
        let said: String = expect(&scenario, &names, &receiver, &Passages::of(&request))
            .into_iter()
            .map(|loss| loss.message)
            .collect();
        assert!(said.contains(words) && said.is_empty() == words.is_empty(), "{said}");
    }
}
