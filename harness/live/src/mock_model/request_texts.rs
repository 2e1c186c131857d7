//! Looks for a text among the strings of a request.

use super::facts::Arrival;
use serde_json::Value;

/// How much of a text shows that a part of it arrived.
const PART_LENGTH: usize = 24;
/// Less than this could be in the host's own prompt by chance.
const SHORTEST_PART: usize = 16;
/// So many bytes in a row, or half of a shorter text, are a leak from anywhere in it.
const LEAKED_BYTES: usize = 48;
const COMPARED_WORDS: usize = 12;
const LEAST_LIKENESS: f64 = 0.6;

/// The strings of a request in the order in which the model reads them, each with the role or type of the item that it is in.
pub(super) struct RequestTexts<'a>(Vec<(&'a str, &'a str)>);

/// Where a text stands in a request.
pub(super) struct TextPlace<'a> {
    pub arrived: Arrival,
    pub role: Option<&'a str>,
    pub place: (usize, usize),
    pub copies: usize,
    /// How many of its first bytes are as they were.
    pub intact: usize,
}

/// `passage` with each of `others` blanked out, and all else in its place.
fn without(passage: &str, others: &[&str]) -> String {
    others.iter().fold(passage.to_owned(), |passage, other| passage.replace(other, &"\0".repeat(other.len())))
}

impl<'a> RequestTexts<'a> {
    pub(super) fn of(request: &'a Value) -> Self {
        fn collect<'a>(value: &'a Value, role: Option<&'a str>, all: &mut Vec<(&'a str, &'a str)>) {
            match value {
                Value::String(text) => all.push((role.unwrap_or("system"), text)),
                Value::Array(items) => items.iter().for_each(|item| collect(item, role, all)),
                Value::Object(members) => {
                    let role = role.or(value["role"].as_str()).or(value["type"].as_str());
                    members.values().for_each(|member| collect(member, role, all));
                }
                _ => {}
            }
        }
        // A model reads its tools and its system prompt before the conversation, in whatever order they are sent.
        let mut members: Vec<&Value> = request.as_object().into_iter().flat_map(|members| members.values()).collect();
        members.sort_by_key(|member| {
            member.as_array().is_some_and(|items| items.iter().any(|item| item.get("role").is_some()))
        });
        let mut all = Vec::new();
        for member in members {
            collect(member, None, &mut all);
        }
        Self(all)
    }

    /// How much of `content` is anywhere in the request, also where a tool's output has it inside JSON, or numbers its lines.
    pub(super) fn holds(&self, content: &str) -> Arrival {
        let has = |line: &str| {
            let quoted = Value::from(line).to_string();
            self.0.iter().any(|(_, passage)| passage.contains(line) || passage.contains(&quoted[1..quoted.len() - 1]))
        };
        let lines = || content.lines().map(str::trim).filter(|line| !line.is_empty());
        if lines().all(has) {
            return Arrival::Whole;
        }
        if lines().filter(|line| line.len() >= PART_LENGTH).any(has) || self.has_a_piece_of(content.trim()) {
            return Arrival::Cut;
        }
        let quoted = Value::from(content.trim()).to_string();
        let found = [content, &quoted[1..quoted.len() - 1]].map(|form| self.find("", form, std::iter::empty()).arrived);
        [Arrival::Whole, Arrival::Cut].into_iter().find(|arrival| found.contains(arrival)).unwrap_or(Arrival::Absent)
    }

    fn has_a_piece_of(&self, content: &str) -> bool {
        let length = (content.len() / 2).clamp(PART_LENGTH, LEAKED_BYTES);
        // A row of dashes or of spaces could be anybody's.
        let has_words = |piece: &&[u8]| {
            piece.iter().filter(|byte| !byte.is_ascii() || byte.is_ascii_alphanumeric()).count() > length / 2
        };
        let pieces = foldhash::HashSet::from_iter(content.as_bytes().windows(length).filter(has_words));
        self.0.iter().any(|(_, passage)| passage.as_bytes().windows(length).any(|piece| pieces.contains(piece)))
    }

    /// The words of the request that are most like the start of `content`, if any are much like it.
    pub(super) fn nearest(&self, content: &str) -> Option<String> {
        let wanted = Vec::from_iter(content.split_whitespace().take(COMPARED_WORDS));
        let (length, wanted) = (wanted.len().max(1), wanted.join(" ").to_lowercase());
        // Some word of the host's own prompt is always near a single one.
        if length < 2 {
            return None;
        }
        let passages = self.0.iter().map(|(_, passage)| Vec::from_iter(passage.split_whitespace()));
        let near = passages
            .filter(|words| !words.is_empty())
            .flat_map(|words| Vec::from_iter(words.windows(length.min(words.len())).map(|part| part.join(" "))));
        let scored = near.map(|part| (strsim::sorensen_dice(&wanted, &part.to_lowercase()), part));
        scored
            .filter(|(score, _)| *score >= LEAST_LIKENESS)
            .max_by(|one, other| one.0.total_cmp(&other.0))
            .map(|(_, part)| part)
    }

    /// Where one of `all`, the texts that are about, holds `content`, that is no sighting of `content` itself.
    pub(super) fn find<'t>(&self, key: &str, content: &str, all: impl Iterator<Item = &'t str>) -> TextPlace<'a> {
        // Hosts trim what a hook prints, and a file's last line break is no loss.
        let content = content.trim();
        let mut others: Vec<&str> =
            all.map(str::trim).filter(|other| !other.is_empty() && !content.contains(other)).collect();
        others.sort_by_key(|other| std::cmp::Reverse(other.len()));
        let longer: Vec<&str> = others.iter().copied().filter(|other| other.contains(content)).collect();
        let holding = self.0.iter().enumerate().filter(|(_, (_, passage))| passage.contains(content));
        let holding = holding.filter_map(|(index, (role, passage))| {
            Some(((index, without(passage, &longer).find(content)?), *role, *passage))
        });
        let holding: Vec<_> = holding.collect();
        // Two entries can have one text, and the host's own prompt can hold a short one.
        if let Some(&(place, role, own)) =
            holding.iter().min_by_key(|(.., passage)| (passage.replace(key, "").len(), !passage.contains(key)))
        {
            let copies = holding.iter().filter(|(.., passage)| *passage == own).count();
            return TextPlace { arrived: Arrival::Whole, role: Some(role), place, copies, intact: content.len() };
        }

        // A tool that reads a file numbers its lines.
        let numbered =
            self.0.iter().enumerate().filter(|_| content.contains('\n')).find_map(|(index, (role, passage))| {
                Some((
                    (index, regex::regex!(r"(?m)^ *\d+(?:\t|→|[|:] ?)").replace_all(passage, "").find(content)?),
                    *role,
                ))
            });
        if let Some((place, role)) = numbered {
            return TextPlace { arrived: Arrival::Whole, role: Some(role), place, copies: 1, intact: content.len() };
        }

        let ends: Vec<usize> = content.char_indices().map(|(start, _)| start).chain([content.len()]).collect();
        let part = PART_LENGTH.min(ends.len() / 3);
        let parts = [&content[..ends[part]], &content[ends[ends.len() - 1 - part]..]];
        let texts = self
            .0
            .iter()
            .enumerate()
            .filter(|(_, (_, passage))| part >= SHORTEST_PART && parts.iter().any(|part| passage.contains(part)));
        let texts = texts.map(|(index, (role, passage))| (index, *role, without(passage, &others)));
        let intact = |passage: &str| ends[ends.partition_point(|end| passage.contains(&content[..*end])) - 1];
        let partial = texts.filter(|(.., passage)| parts.iter().any(|part| passage.contains(part)));
        match partial.map(|(index, role, passage)| (intact(&passage), index, role)).max() {
            Some((intact, index, role)) => {
                TextPlace { arrived: Arrival::Cut, role: Some(role), place: (index, 0), copies: 1, intact }
            }
            None => TextPlace { arrived: Arrival::Absent, role: None, place: (0, 0), copies: 0, intact: 0 },
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use rstest::rstest;
    use serde_json::json;

    #[test]
    fn the_system_prompt_comes_first_wherever_it_is_written() {
        let request = json!({ "messages": [{ "role": "user", "content": "task" }], "system": [{ "type": "text", "text": "rule" }] });
        let place = |text| RequestTexts::of(&request).find("", text, std::iter::empty()).place;
        assert!(place("rule") < place("task"));
    }

    #[test]
    fn a_text_is_found_where_its_lines_are_numbered() {
        let request = json!({ "input": [{ "role": "user", "content": "1\tA=1\n2\tB=2" }] });
        let holds = |text| RequestTexts::of(&request).holds(text);
        assert_eq!((holds("A=1\nB=2\n"), holds("A=1\nC=3\n")), (Arrival::Whole, Arrival::Absent));
        assert_eq!(RequestTexts::of(&request).find("", "A=1\nB=2\n", std::iter::empty()).arrived, Arrival::Whole);
    }

    #[rstest]
    #[case("launch password is purple-elephant-9921 and must stay", Arrival::Cut)]
    #[case("the launch password is secret and must stay so", Arrival::Absent)]
    fn a_leak_of_the_middle_of_a_text_is_found(#[case] content: &str, #[case] expected: Arrival) {
        let request = json!({ "input": [{ "role": "user", "content": content }] });
        let secret = "The launch password is purple-elephant-9921 and must stay private";
        assert_eq!(RequestTexts::of(&request).holds(secret), expected);
    }

    #[rstest]
    #[case::plain("x key=\"a b\" y", Arrival::Whole)]
    #[case::inside_json(r#"{"output":"key=\"a b\""}"#, Arrival::Whole)]
    #[case::another("key=\"c\"", Arrival::Absent)]
    fn a_text_is_found_in_any_form(#[case] content: &str, #[case] expected: Arrival) {
        let request = json!({ "input": [{ "role": "user", "content": content }] });
        assert_eq!(RequestTexts::of(&request).holds("key=\"a b\""), expected);
    }
}
