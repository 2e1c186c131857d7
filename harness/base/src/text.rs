//! Helpers for names and for text that came from outside.

use std::borrow::Cow;
use std::fmt::Display;

/// Whether two names differ at most in case and word separators, as `toolName` and `tool_name` do.
pub fn same_but_for_casing(left: &str, right: &str) -> bool {
    without_casing(left).eq(without_casing(right))
}

/// What is left of `name` in any casing.
pub fn without_casing(name: &str) -> impl Iterator<Item = u8> {
    name.bytes().filter(|byte| !matches!(byte, b'_' | b'-')).map(|byte| byte.to_ascii_lowercase())
}

/// The known name that `written` is most likely a slip for.
pub fn closest<'a>(written: &str, known: impl IntoIterator<Item = &'a str>) -> Option<&'a str> {
    let written = clip(written, 200).to_lowercase();
    let likeness = |name: &str| strsim::jaro_winkler(&written, &name.to_lowercase());
    known
        .into_iter()
        .map(|name| (likeness(name), name))
        .filter(|(likeness, _)| *likeness > 0.8)
        .max_by(|left, right| left.0.total_cmp(&right.0))
        .map(|(_, name)| name)
}

/// Whether `written` differs from `known` only in its casing, or by a slip of the finger.
pub fn is_a_misspelling(written: &str, known: &str) -> bool {
    same_but_for_casing(written, known) || strsim::osa_distance(&clip(written, 200), known) <= known.len().min(16) / 8
}

/// The next step for a name that is not among `known`.
pub fn suggestion<'a>(written: &str, known: impl IntoIterator<Item = &'a str>) -> String {
    let known: Vec<&str> = known.into_iter().collect();
    match closest(written, known.iter().copied()) {
        Some(name) => format!("did you mean `{name}`?"),
        None if known.is_empty() => "none is declared".to_owned(),
        None => format!("use one of {}", quoted_list(known)),
    }
}

pub fn quoted_list(names: impl IntoIterator<Item = impl Display>) -> String {
    join(names.into_iter().map(|name| format!("`{name}`")), ", ")
}

pub fn join(parts: impl IntoIterator<Item = impl Display>, separator: &str) -> String {
    let parts: Vec<String> = parts.into_iter().map(|part| part.to_string()).collect();
    parts.join(separator)
}

pub fn count(number: impl TryInto<u64> + Display + Copy, noun: &str) -> String {
    let plural = if number.try_into().is_ok_and(|number| number == 1) { "" } else { "s" };
    format!("{number} {noun}{plural}")
}

/// At most `characters` of `text`, with a mark where it was cut.
pub fn clip(text: &str, characters: usize) -> Cow<'_, str> {
    match text.char_indices().nth(characters) {
        Some((end, _)) => format!("{}…", &text[..end]).into(),
        None => text.into(),
    }
}

/// `template` with each `{name}` that `slot` knows filled in. What is filled in is not read again.
pub fn fill(template: &str, slot: impl Fn(&str) -> Option<String>) -> String {
    expand("{", template, slot)
}

/// The same for `${name}`, as configs write it.
pub fn fill_variables(template: &str, slot: impl Fn(&str) -> Option<String>) -> String {
    expand("${", template, slot)
}

/// What is filled in is not searched for further placeholders.
fn expand(opening: &str, template: &str, slot: impl Fn(&str) -> Option<String>) -> String {
    let mut parts = template.split(opening);
    let mut text = parts.next().unwrap_or_default().to_owned();
    for part in parts {
        match part.split_once('}').and_then(|(name, rest)| Some((slot(name)?, rest))) {
            Some((value, rest)) => text.extend([&value, rest]),
            None => text.extend([opening, part]),
        }
    }
    text
}

/// `text` as one word of a shell command.
pub fn shell_word(text: impl AsRef<std::path::Path>) -> String {
    shlex::Quoter::new().allow_nul(true).quote(&text.as_ref().to_string_lossy()).unwrap_or_default().into_owned()
}

pub fn acts_on_a_terminal(character: char) -> bool {
    character.is_control()
        || matches!(character, '\u{2028}'..='\u{202e}' | '\u{2066}'..='\u{2069}' | '\u{feff}' | '\u{fffe}' | '\u{ffff}')
}

/// Spells out the characters that a terminal would act on instead of showing.
pub fn printable(text: &str) -> Cow<'_, str> {
    if !text.contains(acts_on_a_terminal) {
        return text.into();
    }
    let mut shown = String::with_capacity(text.len());
    for character in text.chars() {
        if acts_on_a_terminal(character) {
            shown.extend(character.escape_default());
        } else {
            shown.push(character);
        }
    }
    shown.into()
}

/// Where `text` has `path`, and not just as a part of another name.
pub fn places_of_path<'a>(path: &'a str, text: &'a str) -> impl Iterator<Item = usize> + 'a {
    let is_of_a_name = |character: char| character.is_alphanumeric() || "._-".contains(character);
    let starts = text.match_indices(path).map(|(start, _)| start);
    starts.filter(move |start| {
        !text[..*start].ends_with(is_of_a_name) && !text[start + path.len()..].starts_with(is_of_a_name)
    })
}

#[cfg(test)]
mod tests {
    use super::*;
    use rstest::rstest;

    #[rstest]
    #[case("toolName", "tool_name", true)]
    #[case("pre_tool_use", "PreToolUse", true)]
    #[case("tool_names", "tool_name", false)]
    fn casing(#[case] left: &str, #[case] right: &str, #[case] same: bool) {
        assert_eq!(same_but_for_casing(left, right), same);
    }

    #[rstest]
    #[case("sinse", "did you mean `since`?")]
    #[case("zzz", "use one of `since`, `type`")]
    fn suggestions(#[case] written: &str, #[case] expected: &str) {
        assert_eq!(suggestion(written, ["since", "type"]), expected);
    }

    #[test]
    fn escapes_and_direction_marks_are_spelled_out() {
        assert_eq!(printable("a\u{1b}[2J\n\u{202e}é"), "a\\u{1b}[2J\\n\\u{202e}é");
    }
}
