//! Turns results into text and JSON. Text from captures and tables never reaches a terminal raw.

mod ci;
mod contract;
mod findings;
pub(crate) mod markdown;
#[cfg(feature = "cli")]
mod sarif;
mod tree;

pub(crate) use ci::{Outcome, claim_outcomes, github, junit};
pub(crate) use contract::{contract_json, contract_text};
pub use findings::{check_json, check_text, findings_text};
pub(crate) use markdown::markdown;
#[cfg(feature = "cli")]
pub(crate) use sarif::sarif;
pub use tree::{lineage_json, lineage_mermaid, lineage_text};

pub(crate) use findings::{capture_line, lint_text, summary, totals, verdicts_text};

use serde_json::{Value, json};

/// Whether text output has colour codes in it.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Colour {
    /// Plain text.
    Off,
    /// ANSI styles.
    On,
}

/// Serialised JSON with the characters escaped that JSON allows raw but a terminal acts on.
pub(crate) fn json_text(json: &str) -> String {
    let mut text = String::with_capacity(json.len());
    for character in json.chars() {
        if character != '\n' && crate::text::acts_on_a_terminal(character) {
            text += &format!("\\u{:04x}", u32::from(character));
        } else {
            text.push(character);
        }
    }
    text
}

/// `body` with the version of the output format as its first key.
pub(crate) fn versioned(body: Value) -> Value {
    let mut document = json!({ "format": 1 });
    if let (Some(document), Value::Object(body)) = (document.as_object_mut(), body) {
        document.extend(body);
    }
    document
}
