//! What a step may assert besides its effect.

use crate::short_or_table::Either;
use hostcontract_base::text::clip;
use indexmap::IndexMap;
use regex::Regex;
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};
use std::time::Duration;

/// Conditions on a text. All of them must hold.
#[derive(Debug, Clone, Default, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub struct TextTable {
    /// The text must contain this. A plain string in place of the table means the same.
    contains: Option<String>,
    /// The text must be exactly this.
    is: Option<String>,
    /// The text must match this regular expression.
    matches: Option<String>,
    /// The text must not contain this.
    lacks: Option<String>,
    /// If `true`, the text or file must not exist. If `false`, it must exist.
    absent: Option<bool>,
}

/// A string must be a part of the text.
pub(crate) type TextRow = Either<String, TextTable>;

#[derive(Debug, Clone)]
pub struct TextAssertion {
    table: TextTable,
    matches: Option<Regex>,
}

impl TextAssertion {
    /// Gives what is wrong with the row, if anything is.
    pub fn new(row: TextRow) -> Result<Self, String> {
        let table = match row {
            Either::Short(part) => TextTable { contains: Some(part), ..TextTable::default() },
            Either::Long(table) => table,
        };
        let parts = [&table.contains, &table.matches, &table.lacks];
        if parts.iter().any(|part| part.as_deref() == Some(""))
            || parts.iter().all(|part| part.is_none()) && table.is.is_none() && table.absent.is_none()
        {
            return Err("the assertion is empty, so it checks nothing".to_owned());
        }
        let matches = table.matches.as_deref().map(Regex::new).transpose();
        let matches = matches.map_err(|cause| {
            format!(
                "`matches` is not a valid regular expression ({})",
                cause.to_string().lines().last().unwrap_or_default()
            )
        })?;
        Ok(Self { table, matches })
    }

    /// The texts that it names.
    pub fn parts(&self) -> impl Iterator<Item = &str> {
        [&self.table.contains, &self.table.is, &self.table.lacks].into_iter().flatten().map(String::as_str)
    }

    /// Whether it is decided by which of its parts a text has.
    pub fn is_about_parts(&self) -> bool {
        self.table.is.is_none() && self.table.matches.is_none() && self.table.absent.is_none()
    }

    /// Whether it takes the whole of a text to decide it, even after one of its parts has been found.
    pub fn needs_the_whole(&self) -> bool {
        self.table.is.is_some() || self.table.matches.is_some()
    }

    /// The condition that `found` does not meet.
    fn unmet(&self, found: Option<&str>) -> Option<String> {
        let (TextTable { contains, is, lacks, absent, .. }, text) = (&self.table, found.unwrap_or_default());
        let shown = |verb: &str, wanted: &str| format!("{verb} {:?}", clip(wanted, 200));
        let unmet = [
            absent
                .filter(|absent| *absent != found.is_none())
                .map(|absent| if absent { "be absent" } else { "exist" }.to_owned()),
            contains.as_ref().filter(|part| !text.contains(*part)).map(|part| shown("contain", part)),
            is.as_deref().filter(|whole| found != Some(whole)).map(|whole| shown("be", whole)),
            self.matches
                .as_ref()
                .filter(|pattern| !found.is_some_and(|text| pattern.is_match(text)))
                .map(|pattern| shown("match", pattern.as_str())),
            lacks.as_ref().filter(|part| text.contains(*part)).map(|part| shown("not contain", part)),
        ];
        unmet.into_iter().flatten().next()
    }
}

/// The texts that came of a step.
#[derive(Debug, Clone, Default, PartialEq, Eq, Serialize, Deserialize)]
pub struct Texts {
    /// The reason for a block or a question, as far as the host passes it on.
    pub reason: Option<String>,
    /// What hooks added for the model.
    pub context: Option<String>,
    /// What the tool got: a shell's command, or else JSON.
    pub input: Option<String>,
    /// What the model got as the tool's output.
    pub output: Option<String>,
    /// What hooks gave the host to show to the user.
    pub message: Option<String>,
    /// What hooks have written for the agent's shell to read before each command.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub exports: Option<String>,
}

impl Texts {
    /// Each with the key that asserts on it.
    pub fn by_key(&self) -> [(&'static str, Option<&str>); 6] {
        [
            ("reason", &self.reason),
            ("context", &self.context),
            ("input", &self.input),
            ("output", &self.output),
            ("message", &self.message),
            ("exports", &self.exports),
        ]
        .map(|(key, text)| (key, text.as_deref()))
    }

    /// The texts of several hooks, one a line. `None` if none has any.
    pub fn joined(parts: impl IntoIterator<Item = impl AsRef<str>>) -> Option<String> {
        let parts = parts.into_iter().map(|part| part.as_ref().trim().to_owned()).filter(|part| !part.is_empty());
        Some(hostcontract_base::text::join(parts, "\n")).filter(|text| !text.is_empty())
    }
}

/// All that assertions look at.
#[derive(Debug, Clone, Default, Serialize, Deserialize)]
pub struct StepOutput {
    pub texts: Texts,
    /// Those of the files with an assertion that exist.
    pub files: IndexMap<String, String>,
    /// How long hooks held the action up.
    pub delay: Duration,
    /// What came of the step's check of its result, if that was made.
    pub has_result: Option<bool>,
    /// The keys of the texts that were only searched for. Each holds just those parts of its assertion that were found.
    #[serde(skip)]
    pub searched: Vec<String>,
}

impl StepOutput {
    /// Puts each of its texts through `change`.
    pub fn change_texts(&mut self, change: impl Fn(&str) -> String) {
        let Texts { reason, context, input, output, message, exports } = &mut self.texts;
        let texts = [reason, context, input, output, message, exports].into_iter().flatten();
        texts.chain(self.files.values_mut()).for_each(|text| *text = change(text));
    }

    /// `None` if nothing is at `path`. A folder is there, and has no text.
    pub fn content_of(path: &std::path::Path) -> Option<String> {
        path.symlink_metadata().ok()?;
        Some(
            String::from_utf8_lossy(&path.is_file().then(|| std::fs::read(path).ok()).flatten().unwrap_or_default())
                .into_owned(),
        )
    }
}

#[derive(Debug, Clone, Default)]
pub struct Assertions {
    /// By their key in [`Texts::by_key`].
    pub texts: IndexMap<&'static str, TextAssertion>,
    pub files: IndexMap<String, TextAssertion>,
    pub within: Option<Duration>,
}

/// An assertion that does not hold.
#[derive(Debug, Clone, PartialEq, Eq, Serialize)]
pub struct Miss {
    /// Its key in the case.
    pub key: &'static str,
    /// What was expected, and what was found.
    pub message: String,
}

impl Assertions {
    /// Whether they say that hooks give no text of some kind.
    pub fn expect_silence(&self) -> bool {
        self.texts.values().any(|own| own.table.absent == Some(true))
    }

    pub fn name_the_project(&self) -> bool {
        let mut all = self.texts.values().chain(self.files.values()).flat_map(TextAssertion::parts);
        all.any(|part| part.contains(crate::PROJECT))
    }

    pub fn misses(&self, output: &StepOutput) -> Vec<Miss> {
        let miss = |key, what: String, assertion: &TextAssertion, found: Option<&str>| {
            let unmet = assertion.unmet(found)?;
            let is_searched = output.searched.iter().any(|own| own == key);
            let instead = match found {
                _ if is_searched && unmet.starts_with("contain") => "it does not".to_owned(),
                Some(_) if is_searched => "it does".to_owned(),
                // A folder has no text either.
                Some("") if unmet == "be absent" => "it exists".to_owned(),
                Some(text) => format!("it is {:?}", clip(text, 300)),
                None => "there is none".to_owned(),
            };
            Some(Miss { key, message: format!("expected {what} to {unmet}, but {instead}") })
        };
        let of_texts = output
            .texts
            .by_key()
            .into_iter()
            .filter_map(|(key, found)| miss(key, format!("the {key}"), self.texts.get(key)?, found));
        let of_files = self.files.iter().filter_map(|(path, assertion)| {
            let found = output.files.get(path).map(String::as_str);
            // A misspelt path must not pass for a file that lacks something.
            let is_missing = found.is_none() && assertion.table.absent.is_none();
            let missing = || Miss {
                key: "files_after",
                message: format!("expected the file {path} to exist, but there is none"),
            };
            is_missing.then(missing).or_else(|| miss("files_after", format!("the file {path}"), assertion, found))
        });
        let of_time = self.within.filter(|limit| output.delay > *limit).map(|limit| Miss {
            key: "within_ms",
            message: format!(
                "expected the hooks to take at most {} ms, but they took {} ms",
                limit.as_millis(),
                output.delay.as_millis()
            ),
        });
        of_texts.chain(of_files).chain(of_time).collect()
    }
}
