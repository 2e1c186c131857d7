//! Finds a scenario's texts in a request to the model. What was sent to the host plays no part in that.

use super::facts::{Arrival, Facts};
use super::request_texts::{RequestTexts, TextPlace};
use crate::protocol::{Loss, Scratch};
use crate::scenario::{Opening, Scenario, Step, Text};
use hostcontract_base::text::{clip, quoted_list};
use hostcontract_tables::Meaning;
use indexmap::IndexMap;
use serde_json::{Value, json};

fn key_of<'s>(name: &'s str, text: &'s Text) -> &'s str {
    text.key.as_deref().unwrap_or(name)
}

/// One text that a turn gives the host.
struct GivenText<'s> {
    turn: usize,
    /// The place of its step in that turn.
    step: usize,
    name: &'s str,
    /// The meaning of the event whose hook adds it. `None` for a context entry.
    event: Option<Meaning>,
}

/// What the turns of the session of `turn` have supplied up to and with it.
fn supplies(scenario: &Scenario, turn: usize) -> Vec<GivenText<'_>> {
    let turns = scenario.turn.get(..=turn).unwrap_or_default();
    let first = turns.iter().rposition(|turn| turn.opening() != Opening::Resume).unwrap_or(0);
    let steps = turns
        .iter()
        .enumerate()
        .skip(first)
        .flat_map(|(turn, script)| script.steps.iter().enumerate().map(move |(place, step)| (turn, place, step)));
    steps
        .flat_map(|(turn, place, step)| match step {
            Step::Entries(names) => {
                names.iter().map(|name| GivenText { turn, step: place, name, event: None }).collect()
            }
            Step::HookAdds(adds) => vec![GivenText { turn, step: place, name: &adds.text, event: Some(adds.event) }],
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
    pub scratch: &'a Scratch,
}

/// How the supplies of one text stand to `turn`.
fn trigger(scenario: &Scenario, own: &[&GivenText<'_>], turn: usize) -> &'static str {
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

fn describe(
    name: &str,
    text: &Text,
    sighting: &TextPlace<'_>,
    receiver: &Receiver<'_>,
    texts: &RequestTexts<'_>,
) -> String {
    let (bytes, label) = (text.content().len(), receiver.label);
    match text.content().trim().get(sighting.intact..).filter(|_| sighting.arrived == Arrival::Cut) {
        Some(rest) => format!(
            "`{name}` ({bytes} bytes) reached the model only in part in {label}: the first {} bytes are there, but the next ones, {:?}, are missing",
            sighting.intact,
            clip(rest, 24)
        ),
        None => {
            let nearest = texts
                .nearest(text.content())
                .map(|near| format!("; the nearest text that did is {:?}", clip(&near, 160)));
            format!("`{name}` ({bytes} bytes) did not reach the model in {label}{}", nearest.unwrap_or_default())
        }
    }
}

fn find<'a>(scenario: &Scenario, name: &str, texts: &RequestTexts<'a>) -> TextPlace<'a> {
    let text = &scenario.text[name];
    texts.find(key_of(name, text), text.content(), scenario.text.values().map(Text::content))
}

/// How each text that was supplied so far stands in an agent's last request.
pub(super) fn survey(scenario: &Scenario, receiver: &Receiver<'_>, texts: &RequestTexts<'_>) -> Facts {
    let (supplies, mut facts) = (supplies(scenario, receiver.turn), Facts::default());
    let (mut ways, mut new_entries) = (IndexMap::<_, Vec<&GivenText<'_>>>::new(), Vec::new());
    for supply in supplies.iter() {
        ways.entry((supply.name, supply.event)).or_default().push(supply);
    }
    for (&(name, event), own) in &ways {
        let (text, Some(last)) = (&scenario.text[name], own.last()) else { continue };
        let (supplied, sighting) = (trigger(scenario, own, receiver.turn), find(scenario, name, texts));
        let is_addressed = (receiver.depth > 0) == (event == Some(Meaning::AgentStart));
        let is_wanted = supplied != "earlier" && is_addressed && !text.measure;
        if event.is_some() && !receiver.scratch.step_hook(last.turn, last.step).with_extension("ran").exists() {
            let message = format!(
                "the hook that adds `{name}` never ran: {} has no {} event",
                receiver.label,
                event.map_or("", Meaning::word)
            );
            facts.losses.extend(is_wanted.then(|| Loss::text(message, &Value::Null)));
            continue;
        }
        let is_fresh = supplied == "now" && is_addressed && receiver.compacted != Some(receiver.turn);
        // A host may escape a part of a user's text, so only a made-up one shows where a limit lies.
        let shows_a_limit = is_fresh && text.is_made_up() && sighting.arrived != Arrival::Absent;
        let before = receiver.earlier.iter().rfind(|fact| fact["text"] == name && fact["depth"] == 0);
        let fact = json!({
            "kind": "delivery", "depth": receiver.depth, "text": name, "via": event.map_or("entry", Meaning::word),
            "untrusted": text.untrusted, "bytes": text.content().len(), "units": text.content().encode_utf16().count(),
            "limit": shows_a_limit.then_some(if event.is_some() { "context" } else { "entry" }), "wanted": is_wanted,
            "supplied": supplied, "same_process": scenario.turn[receiver.turn].same_process,
            "after_compaction": receiver.compacted > Some(last.turn),
            "sent_anew": sighting.copies as u64 > before.and_then(|fact| fact["copies"].as_u64()).unwrap_or(0),
            "arrived": sighting.arrived, "copies": sighting.copies, "role": sighting.role,
        });
        if is_wanted && sighting.arrived != Arrival::Whole {
            let what = if event.is_some() { "the hook's text" } else { "the entry" };
            facts
                .losses
                .push(Loss::text(format!("{what} {}", describe(name, text, &sighting, receiver, texts)), &fact));
        }
        // A text that comes in two ways, or that the scenario also has elsewhere, shows nothing about either way.
        let content = text.content().trim();
        let is_elsewhere = ways.keys().filter(|(other, _)| scenario.text[*other].content().trim() == content).count()
            > 1
            || scenario.mentions(content);
        if !is_elsewhere {
            let is_ordered = is_fresh && event.is_none() && !text.untrusted && sighting.arrived == Arrival::Whole;
            new_entries.extend(is_ordered.then(|| (sighting.place, key_of(name, text))));
            facts.records.push(fact);
        }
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
pub(super) fn survey_sent(entries: &[(String, Text)], receiver: &Receiver<'_>, texts: &RequestTexts<'_>) -> Facts {
    let mut facts = Facts::default();
    for (key, text) in entries.iter().filter(|(_, text)| receiver.depth == 0 && !text.content().trim().is_empty()) {
        let sighting = texts.find(key, text.content(), entries.iter().map(|(_, text)| text.content()));
        let (bytes, arrived) = (text.content().len(), sighting.arrived);
        let fact = json!({ "kind": "delivery", "text": key, "via": "entry", "bytes": bytes, "wanted": true, "arrived": arrived });
        if arrived == Arrival::Cut {
            facts
                .losses
                .push(Loss::text(format!("the entry {}", describe(key, text, &sighting, receiver, texts)), &fact));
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
    texts: &RequestTexts<'_>,
) -> Vec<Loss> {
    let (mut losses, mut found) = (Vec::new(), Vec::new());
    for (name, text) in names.iter().filter_map(|name| scenario.text.get_key_value(name)) {
        match find(scenario, name, texts) {
            TextPlace { arrived: Arrival::Whole, place, .. } => found.push((place, name)),
            sighting => {
                let records = survey(scenario, receiver, texts).records;
                let fact = records.into_iter().find(|fact| fact["text"] == *name).unwrap_or_default();
                losses
                    .push(Loss::text(format!("the text {}", describe(name, text, &sighting, receiver, texts)), &fact));
            }
        }
    }
    if !found.is_sorted_by_key(|(place, _)| *place) {
        found.sort();
        let message = format!(
            "the model in {} got {}, but the scenario expects the order {}",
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
    #[case::order(&["a=aaa", "b=bbb"], "b a", "got `a`, `b`, but the scenario expects the order `b`, `a`")]
    #[case::absent(&["b=bbb"], "a", "`a` (3 bytes) did not reach")]
    #[case::cut(&["a text that is long enough to … behind"], "long", "`long` (70 bytes) reached the model only in part")]
    #[case::only_in_another(&["more=aaaa"], "a", "`a` (3 bytes) did not reach")]
    #[case::changed(&["a text that is long enough to have 2 ends, which a cut leaves behind"], "long", "first 35 bytes are there, but the next ones, \"two ends")]
    #[case::part_of_another(&["more=aaaa", "a=aaa"], "more a", "")]
    fn texts_are_expected_whole_and_in_order(#[case] messages: &[&str], #[case] names: &str, #[case] words: &str) {
        let texts = format!("a.text = 'aaa'\nb.text = 'bbb'\nmore.text = 'aaaa'\nlong.text = '{LONG}'");
        let scenario = toml::from_str(&format!("format = 1\n[[turn]]\nsteps = []\n[text]\n{texts}")).unwrap();
        let request = json!({ "input": messages.iter().map(|text| json!({ "role": "user", "content": text })).collect::<Value>() });
        let receiver = Receiver {
            label: "turn 1",
            turn: 0,
            depth: 0,
            compacted: None,
            earlier: &[],
            scratch: &Scratch("".into()),
        };
        let names: Vec<String> = names.split(' ').map(str::to_owned).collect();
        let said: String = expect(&scenario, &names, &receiver, &RequestTexts::of(&request))
            .into_iter()
            .map(|loss| loss.message)
            .collect();
        assert!(said.contains(words) && said.is_empty() == words.is_empty(), "{said}");
    }
}
