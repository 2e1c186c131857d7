//! The claims on how a host conducts itself: what it does in a given situation, the sizes at which it cuts
//! text, and the flags that it takes.

use super::claim::{ClaimIndex, Subject};
use super::compile::Compiler;
use super::format::{Row, Scope, Selector, row};
use super::profile::Mask;
use super::values::Pattern;
use super::vocabulary::{Channel, Parser, SizeLimited};
use super::{Conditions, Version};
use crate::toml_file::Mistake;
use schemars::JsonSchema;
use serde::Deserialize;

row! {
    /// What the host does in one situation: every record that `on` picks matches `is`.
    struct BehaviourRow {
        pub on: Selector,
        pub is: Pattern,
        /// The behaviour in words.
        pub says: String,
        /// If it costs an adapter something, what to do about it.
        pub fix: Option<String>,
    }
}

row! {
    /// Whether the program takes a flag or subcommand.
    struct LaunchRow {
        /// A value to try the flag with, if it needs one.
        pub value: Option<String>,
        /// `false` for builds that refuse it.
        pub accepted: Option<bool>,
        /// What to use where it is refused.
        pub instead: Option<String>,
    }
}

#[derive(Debug)]
pub(crate) struct Behaviour {
    pub claim: ClaimIndex,
    pub mask: Mask,
    pub on: Selector,
    pub is: Pattern,
    pub says: String,
    pub fix: Option<String>,
}

#[derive(Debug)]
pub(crate) struct LaunchOption {
    pub claim: ClaimIndex,
    pub mask: Mask,
    /// The subcommands, and then the flag if it is one.
    pub words: String,
    pub row: LaunchRow,
}

#[derive(Debug, Clone, Copy)]
pub(crate) struct SizeLimit {
    pub claim: ClaimIndex,
    pub mask: Mask,
    pub of: SizeLimited,
    pub max: u32,
    pub in_utf16: bool,
}

#[derive(Debug, Default)]
pub(crate) struct Conduct {
    pub behaviours: Vec<Behaviour>,
    pub launch: Vec<LaunchOption>,
    pub size_limits: Vec<SizeLimit>,
}

impl LaunchRow {
    pub fn is_accepted(&self) -> bool {
        self.accepted != Some(false)
    }

    fn describe(&self, words: &str) -> String {
        match (self.is_accepted(), &self.instead) {
            (true, _) => format!("`{words}` is accepted"),
            (false, None) => format!("`{words}` is refused"),
            (false, Some(instead)) => format!("`{words}` is refused, and replaced by `{instead}`"),
        }
    }
}

impl SizeLimit {
    pub fn unit(&self) -> &'static str {
        unit(self.in_utf16)
    }

    pub fn size_of(&self, text: &str) -> usize {
        if self.in_utf16 { text.encode_utf16().count() } else { text.len() }
    }

    /// The key of a stand-in's record that has the size in this limit's unit.
    pub fn size_key(&self) -> &'static str {
        if self.in_utf16 { "units" } else { "bytes" }
    }
}

fn unit(in_utf16: bool) -> &'static str {
    if in_utf16 { "UTF-16 units" } else { "bytes" }
}

impl SizeLimited {
    pub fn noun(self) -> &'static str {
        match self {
            Self::Context => "a hook's added text",
            Self::Entry => "a context entry",
            Self::Schema => "an MCP tool's input schema",
        }
    }
}

impl Compiler<'_> {
    pub fn conduct(&mut self) -> Result<Conduct, Mistake> {
        let (file, mut conduct) = (self.file, Conduct::default());
        for (key, rows) in &file.behaviour {
            for (index, row) in rows.iter().enumerate() {
                let keys = ["behaviour", key, &index.to_string()];
                self.check_selector(&[&keys[..], &["on"]].concat(), &row.on)?;
                if row.is.0.is_empty() {
                    return Err(Mistake::new(&keys, "this behaviour states nothing", "name a field in `is`"));
                }
            }
            let compiled =
                self.plain("behaviour", key, Subject::Behaviour, rows, |row| (row.says.clone(), row.clone()))?;
            conduct.behaviours.extend(compiled.into_iter().map(|(claim, mask, row)| Behaviour {
                claim,
                mask,
                on: row.on,
                is: row.is,
                says: row.says,
                fix: row.fix,
            }));
        }
        for (words, rows) in &file.launch {
            let compiled =
                self.plain("launch", words, Subject::Launch, rows, |row| (row.describe(words), row.clone()))?;
            for (claim, mask, row) in compiled {
                let tried = Pattern::exactly([("kind", "launch"), ("words", words)]);
                conduct.behaviours.push(Behaviour {
                    claim,
                    mask,
                    on: Selector::of(Channel::Run, tried),
                    is: Pattern::exactly([("accepted", &*row.is_accepted().to_string())]),
                    says: row.describe(words),
                    fix: None,
                });
                conduct.launch.push(LaunchOption { claim, mask, words: words.clone(), row });
            }
        }
        let is_lenient = file.reply.runner.as_ref().is_some_and(|runner| runner.parser == Parser::Lenient);
        for (of, rows) in file.limit.sizes() {
            let in_utf16 = is_lenient && of == SizeLimited::Context;
            let loss = if of == SizeLimited::Schema { "loses its descriptions" } else { "is cut" };
            let compiled = self.plain("limit", &of.to_string(), Subject::SizeLimit, rows, |row| {
                (format!("{} of over {} {} {loss}", of.noun(), row.max, unit(in_utf16)), row.max)
            })?;
            conduct.size_limits.extend(compiled.into_iter().map(|(claim, mask, max)| SizeLimit {
                claim,
                mask,
                of,
                max,
                in_utf16,
            }));
        }
        Ok(conduct)
    }
}
