//! Payloads made from a table pass it, and the checker agrees with the schema that it exports.

use crate::*;
use hostcontract_captures::check::Verdict;
use hostcontract_tables::{Contract, Target};
use proptest::prelude::*;
use proptest::sample::Index;
use serde_json::json;
use std::hash::{DefaultHasher, Hash, Hasher};
use std::sync::OnceLock;

struct Subject {
    contract: Contract<'static>,
    event: &'static str,
    schema: OnceLock<jsonschema::Validator>,
}

/// Every event of each verified build whose payloads may differ from those of the one before, under its usual conditions and under its least usual.
static SUBJECTS: LazyLock<Vec<Subject>> = LazyLock::new(|| {
    let mut subjects = Vec::new();
    for table in TABLES.iter() {
        let on_payloads =
            table.claims().iter().filter(|claim| claim.id.contains(".event.") || claim.id.contains(".tool."));
        let statements = on_payloads.flat_map(|claim| &claim.statements);
        let bounds: std::collections::BTreeSet<_> =
            statements.flat_map(|one| one.since.iter().chain(&one.before)).collect();
        let mut builds = table.verified().to_vec();
        builds.dedup_by(|later, earlier| !bounds.iter().any(|bound| *earlier < **bound && **bound <= *later));
        for version in &builds {
            let mut contracts = TABLES
                .contracts(&Target {
                    host: table.name().to_owned(),
                    version: Some(version.clone()),
                    conditions: Default::default(),
                })
                .unwrap();
            contracts.drain(1..contracts.len().max(2) - 1);
            for contract in contracts {
                subjects.extend(contract.events().map(|event| Subject {
                    contract: contract.clone(),
                    event,
                    schema: OnceLock::new(),
                }));
            }
        }
    }
    subjects
});

impl Subject {
    fn payload(&self, seed: u64) -> Value {
        let choose = |path: &str, forms: usize| {
            let mut hasher = DefaultHasher::new();
            (seed, path).hash(&mut hasher);
            hasher.finish() as usize % forms
        };
        self.contract.payload(self.event, &choose).unwrap()
    }

    fn schema_accepts(&self, payload: &Value) -> bool {
        let build = || jsonschema::options().offline().build(&self.contract.schema(Some(self.event)).unwrap()).unwrap();
        self.schema.get_or_init(build).is_valid(payload)
    }

    fn check(&self, payload: &Value) -> Report {
        check(&TABLES, &[capture(payload.to_string())], &Options::for_target(self.contract.target().clone())).unwrap()
    }
}

/// The JSON Pointer of every value inside `value`.
fn places(value: &Value, at: &str) -> Vec<String> {
    let keys: Vec<String> = match value {
        Value::Object(object) => object.keys().cloned().collect(),
        Value::Array(items) => (0..items.len()).map(|index| index.to_string()).collect(),
        _ => Vec::new(),
    };
    let with_inner = |key: String| {
        let place = format!("{at}/{key}");
        [places(value.pointer(&format!("/{key}")).unwrap(), &place), vec![place]].concat()
    };
    keys.into_iter().flat_map(with_inner).collect()
}

fn replacement() -> impl Strategy<Value = Option<Value>> {
    let values = [
        json!(null),
        json!(true),
        json!(3),
        json!(2.0),
        json!(0.5),
        json!("resume"),
        json!("completed"),
        json!([]),
        json!([{}]),
        json!({}),
        json!({ "new": 1 }),
    ];
    proptest::option::weighted(0.7, proptest::sample::select(values.to_vec()))
}

/// Events with tools or nested fields have many more shapes, so they are drawn more often.
fn subject() -> impl Strategy<Value = usize> {
    let is_rich = |index: &usize| SUBJECTS[*index].event.to_lowercase().contains("tool");
    prop_oneof![0..SUBJECTS.len(), proptest::sample::select((0..SUBJECTS.len()).filter(is_rich).collect::<Vec<_>>())]
}

#[test]
fn every_example_passes_its_table_and_its_schemas() {
    for subject in SUBJECTS.iter() {
        let example = subject.contract.example(subject.event).unwrap();
        assert_eq!(complaints(&subject.check(&example)), [""; 0], "{example}");
        assert!(subject.schema_accepts(&example), "{example}");
    }
}

#[test]
fn the_schema_of_all_events_judges_each_by_its_name() {
    let schema = jsonschema::options()
        .offline()
        .build(&TABLES.contract(&"claude".parse().unwrap()).unwrap().schema(None).unwrap())
        .unwrap();
    assert!(hooks_of("claude/newest/orchestration").iter().all(|payload| schema.is_valid(payload)));
    assert!(!schema.is_valid(&with(example("claude", "Stop"), json!({ "hook_event_name": "PreToolUse" }))));
}

proptest! {
    #![proptest_config(seeded(2000))]

    #[test]
    fn a_generated_payload_passes_its_table(subject in subject(), seed: u64) {
        let subject = &SUBJECTS[subject];
        let payload = subject.payload(seed);
        prop_assert_eq!(complaints(&subject.check(&payload)), [""; 0], "{}", payload);
        prop_assert!(subject.schema_accepts(&payload), "{}", payload);
    }

    #[test]
    fn the_checker_agrees_with_the_exported_schema(subject in subject(), seed: u64, place: Index, replacement in replacement()) {
        let subject = &SUBJECTS[subject];
        let mut payload = subject.payload(seed);
        // Under another name it is another event, which this schema is not about.
        let places: Vec<String> = places(&payload, "").into_iter().filter(|place| place != "/hook_event_name").collect();
        let place = place.get(&places);
        let (parent, key) = place.rsplit_once('/').unwrap();
        match (replacement, payload.pointer_mut(parent).unwrap()) {
            (None, Value::Object(object)) => drop(object.shift_remove(key)),
            (value, _) => *payload.pointer_mut(place).unwrap() = value.unwrap_or_default(),
        }
        let report = subject.check(&payload);
        // An event without a name is told by its fields, so with one of those gone it can be another event too.
        let held = report.verdicts.iter().filter(|(_, verdict)| **verdict == Verdict::Held);
        let mut events = held.filter_map(|(claim, _)| claim.split_once(".event.")?.1.split('.').next());
        prop_assume!(payload.get("hook_event_name").is_some() || events.all(|event| event == subject.event));
        let errors = complaints(&report);
        let checker_accepts = !errors.iter().any(|error| error.starts_with("error") && !error.contains(".link.") && !error.contains(".rule."));
        prop_assert_eq!(checker_accepts, subject.schema_accepts(&payload), "{}: {:?} for {}", subject.contract.target(), errors, payload);
    }
}
