//! Whether the matcher of a config entry matches a name.

use crate::table::Table;

impl Table {
    /// `None` if `matcher` is not one that this host can read.
    pub(crate) fn try_matcher(&self, matcher: &str, subject: &str) -> Option<bool> {
        let is_list = matcher.chars().all(|character| character.is_ascii_alphanumeric() || "_|".contains(character));
        match matcher {
            "" | "*" => Some(true),
            _ if is_list && self.config.as_ref().is_some_and(|config| config.exact_words) => {
                Some(matcher.split('|').any(|word| word == subject))
            }
            _ => fancy_regex::Regex::new(matcher).ok()?.is_match(subject).ok(),
        }
    }

    pub(crate) fn matcher_matches(&self, matcher: &str, subject: &str) -> bool {
        self.try_matcher(matcher, subject) == Some(true)
    }
}
