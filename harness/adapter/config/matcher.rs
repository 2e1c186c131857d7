//! Whether the matcher of a config entry matches a name.

use crate::table::{Contract, Dialect, Event};

impl Contract<'_> {
    /// The names in `matcher`, if this host reads it as a list of whole names on `event`.
    pub(crate) fn listed_names<'m>(&self, event: &str, matcher: &'m str) -> Option<Vec<&'m str>> {
        let has_lists = self.table.config.as_ref().is_some_and(|config| config.exact_words);
        let row = self.fact_on(|facts| &facts.matcher_list, event).map(|list| (&*list.characters, &*list.separators));
        let (characters, separators) = row.or(has_lists.then_some(("_|", "|")))?;
        let is_list =
            matcher.chars().all(|character| character.is_ascii_alphanumeric() || characters.contains(character));
        is_list.then(|| matcher.split(|character| separators.contains(character)).map(str::trim).collect())
    }

    /// `None` if `matcher` is not one that this host can read on `event`.
    pub(crate) fn try_matcher(&self, event: &str, matcher: &str, subject: &str) -> Option<bool> {
        let matches_all = self.fact_on(|facts| &facts.matches_all, event);
        if self.fact_on(|facts| &facts.ignores_matchers, event) == Some(&true)
            || matches_all.map_or(matches!(matcher, "" | "*"), |all| all.iter().any(|one| one == matcher))
        {
            return Some(true);
        }
        let is_anchored = self.fact(|facts| &facts.matcher_is_anchored) == Some(&true);
        let pattern = if is_anchored { format!("^(?:{matcher})$") } else { matcher.to_owned() };
        Some(
            match (
                self.listed_names(event, matcher),
                self.fact(|facts| &facts.matcher_dialect).copied().unwrap_or_default(),
            ) {
                (Some(names), _) => names.contains(&subject),
                (None, Dialect::JavaScript) => regress::Regex::new(&pattern).ok()?.find(subject).is_some(),
                (None, Dialect::Rust) => regex::Regex::new(&pattern).ok()?.is_match(subject),
            },
        )
    }

    /// Whether `matcher` on `event` matches what the usual dialect calls the first of `names`. The others are its aliases.
    pub(crate) fn matcher_matches(&self, event: &str, matcher: &str, names: &[String]) -> bool {
        let own = self.event(event).ok().filter(|(_, event)| event.same_as.is_some()).zip(names.first());
        let own = own.map(|((_, event), name)| self.table.tool_name_on(event, name));
        let native = names.first().filter(|_| self.fact(|facts| &facts.matches_own_names) == Some(&true));
        let own = native.and_then(|name| self.table.own_tool_name(name)).or(own);
        let takes_aliases =
            self.fact(|facts| &facts.aliases_need_a_list) != Some(&true) || self.listed_names(event, matcher).is_some();
        let mut names = own.iter().chain(names).take(if takes_aliases { usize::MAX } else { 1 });
        names.any(|name| self.try_matcher(event, matcher, name) == Some(true))
    }

    /// The names of the host's own tools, in its usual dialect.
    pub(crate) fn tool_names(&self) -> Vec<String> {
        let described =
            self.table.tools.iter().filter(|tool| {
                tool.mask.meets(self.profile) && tool.name.literals().len() == 1 && tool.same_as.is_none()
            });
        described
            .map(|tool| tool.name.sample())
            .chain(self.fact(|facts| &facts.other_tools).cloned().unwrap_or_default())
            .collect()
    }

    /// Whether `event` is one of a tool call, so that a matcher names tools.
    pub(crate) fn is_about_a_tool(&self, event: &Event) -> bool {
        let has_tool =
            self.table.identity.tool.as_ref().is_some_and(|key| event.shape.member(event.key(key)).is_some());
        event.means.starts_with("tool.") && has_tool || event.means.starts_with("permission.")
    }

    /// The field of a payload of `event` that matchers are tested against.
    pub(crate) fn matched_field(&self, event: &str) -> Option<&String> {
        let (_, row) = self.event(event).ok()?;
        let tool = self
            .table
            .identity
            .tool
            .as_ref()
            .map(|key| row.dialect.keys.get(key).unwrap_or(key))
            .filter(|key| row.shape.member(key).is_some());
        self.fact_on(|facts| &facts.matcher_field, event).or(tool)
    }
}
