//! Whether the matcher of a config entry matches a name.

use crate::table::{Contract, Dialect, Event};

impl Contract<'_> {
    /// The names in `matcher`, if this host reads it as a list of whole names.
    pub(crate) fn listed_names<'m>(&self, matcher: &'m str) -> Option<Vec<&'m str>> {
        let has_lists = self.table.config.as_ref().is_some_and(|config| config.exact_words);
        let row = self.fact(|facts| &facts.matcher_list).map(|list| (&*list.characters, &*list.separators));
        let (characters, separators) = row.or(has_lists.then_some(("_|", "|")))?;
        let is_list =
            matcher.chars().all(|character| character.is_ascii_alphanumeric() || characters.contains(character));
        is_list.then(|| matcher.split(|character| separators.contains(character)).map(str::trim).collect())
    }

    /// `None` if `matcher` is not one that this host can read.
    pub(crate) fn try_matcher(&self, matcher: &str, subject: &str) -> Option<bool> {
        if matches!(matcher, "" | "*") {
            return Some(true);
        }
        Some(
            match (self.listed_names(matcher), self.fact(|facts| &facts.matcher_dialect).copied().unwrap_or_default()) {
                (Some(names), _) => names.contains(&subject),
                (None, Dialect::JavaScript) => regress::Regex::new(matcher).ok()?.find(subject).is_some(),
                (None, Dialect::Rust) => regex::Regex::new(matcher).ok()?.is_match(subject),
            },
        )
    }

    pub(crate) fn matcher_matches(&self, matcher: &str, subject: &str) -> bool {
        self.try_matcher(matcher, subject) == Some(true)
    }

    /// The names of the host's own tools.
    pub(crate) fn tool_names(&self) -> Vec<String> {
        let described =
            self.table.tools.iter().filter(|tool| tool.mask & self.profile != 0 && tool.name.literals().len() == 1);
        described
            .map(|tool| tool.name.sample())
            .chain(self.fact(|facts| &facts.other_tools).cloned().unwrap_or_default())
            .collect()
    }

    /// Whether `event` is one of a tool call, so that a matcher names tools.
    pub(crate) fn is_about_a_tool(&self, event: &Event) -> bool {
        let has_tool = self.table.identity.tool.as_ref().is_some_and(|key| event.shape.member(key).is_some());
        event.means.starts_with("tool.") && has_tool || event.means.starts_with("permission.")
    }

    /// The field of a payload of `event` that matchers are tested against.
    pub(crate) fn matched_field(&self, event: &str) -> Option<&String> {
        let (_, row) = self.event(event).ok()?;
        let tool = self.table.identity.tool.as_ref().filter(|key| row.shape.member(key).is_some());
        self.fact_on(|facts| &facts.matcher_field, event).or(tool)
    }
}
