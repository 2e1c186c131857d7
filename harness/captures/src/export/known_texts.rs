//! Finds the words and patterns of the tables in a text of a capture, in any casing.

use aho_corasick::AhoCorasick;
use foldhash::HashMap;
use hostcontract_base::text::without_casing;
use indexmap::IndexSet;

pub(super) struct KnownTexts {
    /// For each word without its casing, how long a spelling of it may be.
    words: HashMap<Vec<u8>, usize>,
    longest_spelling: usize,
    /// The texts between the stars of each pattern, in lower case.
    patterns: Vec<Vec<String>>,
    /// Finds the longest text of each pattern, so that only a few patterns have to be tried.
    finder: AhoCorasick,
}

/// Marks the bytes of `text` that `literals` stand for, if their pattern matches.
fn mark(literals: &[String], text: &str, marked: &mut [bool]) -> Option<()> {
    let [first, middle @ .., last] = literals else { return None };
    let inside = text.strip_prefix(first.as_str())?.strip_suffix(last.as_str())?;
    let (mut ranges, mut searched) = (vec![0..first.len(), text.len() - last.len()..text.len()], 0);
    for literal in middle {
        searched += inside[searched..].find(literal.as_str())? + literal.len();
        ranges.push(first.len() + searched - literal.len()..first.len() + searched);
    }
    for range in ranges {
        marked[range].fill(true);
    }
    Some(())
}

impl KnownTexts {
    pub(super) fn new(known: &IndexSet<String>, patterns: &IndexSet<Vec<String>>) -> Self {
        let mut words = HashMap::<_, usize>::default();
        for word in known {
            let length = words.entry(without_casing(word).collect()).or_default();
            *length = (2 * word.len()).max(*length);
        }
        let longest = patterns.iter().map(|own| own.iter().max_by_key(|literal| literal.len()).map_or("", |own| own));
        Self {
            longest_spelling: words.values().copied().max().unwrap_or(0),
            words,
            finder: AhoCorasick::new(longest).expect("that fails only with gigabytes of patterns"),
            patterns: patterns.iter().cloned().collect(),
        }
    }

    pub(super) fn is_a_word(&self, text: &str) -> bool {
        text.len() <= self.longest_spelling
            && self.words.get(&Vec::from_iter(without_casing(text))).is_some_and(|length| text.len() <= *length)
    }

    /// For each byte of `text`, whether a pattern that matches spells it out. `None` if there is no such byte.
    pub(super) fn parts_in_patterns(&self, text: &str) -> Option<Vec<bool>> {
        let lowered = text.to_ascii_lowercase();
        let likely = self.finder.find_overlapping_iter(&lowered).map(|found| found.pattern().as_usize());
        let mut marked = vec![false; text.len()];
        for pattern in foldhash::HashSet::from_iter(likely) {
            mark(&self.patterns[pattern], &lowered, &mut marked);
        }
        marked.contains(&true).then_some(marked)
    }
}
