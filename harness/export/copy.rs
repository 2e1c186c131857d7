//! Makes the sanitised copy of one capture.

use super::sanitise::{Sanitiser, drop_hidden_keys};
use crate::capture::{Capture, Input, Manifest, read_side, scan};
use crate::check::{Inspector, Kind};
use crate::json::Tape;
use crate::table::{Channel, SCENARIOS, Tables, Target, built_in_files};
use serde_json::Value;
use std::collections::BTreeMap;
use std::path::{Path, PathBuf};

pub(super) struct Copy {
    pub capture: Capture,
    pub files: Vec<(PathBuf, String)>,
    /// The closing record of a live run, without the step, which is the user's text.
    pub closing: Option<Value>,
}

/// Only a built-in scenario's name says nothing about its author.
fn sanitised(manifest: &Manifest) -> Manifest {
    let is_built_in = built_in_files(SCENARIOS)
        .iter()
        .any(|file| file.path.file_stem().is_some_and(|name| *name == *manifest.scenario));
    let is_a_date =
        manifest.date.len() == 10 && manifest.date.bytes().all(|byte| byte.is_ascii_digit() || byte == b'-');
    Manifest {
        scenario: if is_built_in { &manifest.scenario } else { "custom" }.to_owned(),
        date: if is_a_date { &manifest.date } else { "unknown" }.to_owned(),
        version: manifest.version.without_suffix(),
        ..manifest.clone()
    }
}

fn closing_record(tables: &Tables, record: &Value) -> Value {
    let number = |value: &Value| Value::from(value.as_i64());
    let counts =
        ["steps", "steps_done", "errors", "warnings"].map(|key| (key.to_owned(), number(&record["counts"][key])));
    let reason = serde_json::from_value::<crate::finding::Reason>(record["reason"].clone()).ok();
    let counts = Value::from_iter(counts);
    let named = record["claims"].as_array().into_iter().flatten();
    let claims: Vec<&Value> =
        named.filter(|id| tables.iter().flat_map(|table| &table.claims).any(|claim| **id == claim.id)).collect();
    serde_json::json!({ "reason": reason, "exit": number(&record["exit"]), "signal": number(&record["signal"]), "claims": claims, "counts": counts })
}

/// `None` for a file that holds nothing of a host's. The names of the copy's files start with `stem`.
pub(super) fn copy(
    tables: &Tables,
    source: &Capture,
    asked: Option<&Target>,
    stem: &Path,
    sanitiser: &mut Sanitiser,
) -> Option<Copy> {
    let mut host = source.target(asked).and_then(|target| tables.iter().position(|table| table.name == target.host));
    let mut payloads = Vec::new();
    scan(tables, source, host, |_| (), |payload| payloads.push((payload.number, payload.host, payload.text)));
    payloads.sort_by_key(|(number, ..)| *number);
    host = host.or(payloads.first().map(|(_, host, _)| *host));

    let (mut channels, mut closing) = (BTreeMap::<Channel, String>::new(), None);
    source.side.iter().for_each(|(channel, _)| _ = channels.entry(*channel).or_default());
    for tape in payloads.iter().filter_map(|(.., text)| Tape::of(text).ok()) {
        *channels.entry(Channel::Hooks).or_default() += &format!("{}\n", sanitiser.record(Channel::Hooks, tape.root()));
    }
    let inspector = Inspector::new(tables, source);
    read_side(tables.iter().nth(host?)?, source, |record, _, text, _| {
        if record.channel == Channel::Run
            && record.json.get("kind").and_then(crate::json::Json::as_str) == Some("closing")
        {
            closing = serde_json::from_str(&text).ok().map(|record| closing_record(tables, &record));
        } else {
            let mut copy = sanitiser.record(record.channel, record.json);
            if inspector.inspect(record).fields.faults.iter().any(|(fault, _)| fault.kind == Kind::Missing) {
                drop_hidden_keys(&mut copy);
            }
            *channels.entry(record.channel).or_default() += &format!("{copy}\n");
        }
    });

    let path = |name: &str| PathBuf::from(format!("{}{name}", stem.display()));
    let input = |channel: Channel| {
        Input::memory(path(&format!("{channel}.ndjson")), channels.get(&channel).map_or("", String::as_str))
    };
    let side: Vec<_> = channels
        .keys()
        .filter(|channel| **channel != Channel::Hooks)
        .map(|channel| (*channel, input(*channel)))
        .collect();
    let only_log = side.first().filter(|_| source.sender_without_hooks.is_some());
    let hooks = only_log.map_or_else(|| input(Channel::Hooks), |(_, log)| Input::memory(log.path(), ""));
    let sender_without_hooks = source
        .sender_without_hooks
        .clone()
        .map(|sender| Target { version: sender.version.as_ref().map(|version| version.without_suffix()), ..sender });
    let mut capture = Capture { side, sender_without_hooks, ..Capture::new(hooks) };
    capture.manifest = source.manifest.as_ref().map(sanitised);
    let manifest = capture
        .manifest
        .iter()
        .map(|manifest| (path(Manifest::FILE_NAME), toml::to_string(manifest).unwrap_or_default()));
    let files: Vec<_> = channels
        .iter()
        .map(|(channel, text)| (path(&format!("{channel}.ndjson")), text.clone()))
        .chain(manifest)
        .collect();
    (!channels.is_empty()).then_some(Copy { capture, files, closing })
}
