//! Knows secrets and personal data by their form.

use crate::placeholders::{HIDDEN_TEXT, is_numbered};
use aho_corasick::AhoCorasick;
use regex::bytes::Regex;
use serde_json::Value;
use std::ops::Range;
use std::sync::{LazyLock, OnceLock};

const PASSWORD: &str = "a password or token";
const PRIVATE_KEY: &str = "a private key";
/// These are kept out of a bundle, but a report needs its paths.
const PERSONAL: [&str; 2] = ["an e-mail address", "a home folder"];

/// What each is, words of which a text has to have one in lower case, and its pattern. Compiling them all would take
/// longer than a small test. The secret starts at a pattern's named group, if it has one.
const FORMS: [(&str, &str, &str); 17] = [
    (
        "an API key",
        "k- k_ aiza sg. ya29. xai- dop_v1_ shpat_",
        r"\b(sk|rk|pk)[-_][A-Za-z0-9_-]{20,}|\bAIza[A-Za-z0-9_-]{30,}|\b(SG\.|ya29\.|xai-|gsk_|dop_v1_|shpat_)[A-Za-z0-9._-]{20,}",
    ),
    (
        "a GitHub or GitLab token",
        "ghp_ gho_ ghu_ ghs_ ghr_ github_pat_ glpat- glrt- gldt-",
        r"\b(gh[pousr]_|github_pat_|gl(pat|rt|dt)-)[A-Za-z0-9_-]{20,}",
    ),
    (
        "a token of a package registry",
        "npm_ hf_ pypi- dckr_pat_ rubygems_",
        r"\b(npm_|hf_|pypi-|dckr_pat_|rubygems_)[A-Za-z0-9_-]{25,}",
    ),
    ("a Slack token or webhook", "xox hooks.slack", r"\bxox[a-z]-[A-Za-z0-9-]{10,}|hooks\.slack\.com/services/(?<a>)"),
    (
        "a webhook",
        "webhook telegram",
        r"(discord(app)?\.com/api/webhooks/|webhook\.office\.com/|api\.telegram\.org/bot)(?<a>\w)",
    ),
    ("an AWS access key", "akia asia", r"\b(AKIA|ASIA)[A-Z0-9]{16}\b"),
    (PRIVATE_KEY, "-----begin age-secret", r"-----BEGIN [A-Z ]*PRIVATE KEY|AGE-SECRET-KEY-1"),
    ("a JSON web token", "eyj", r"\beyJ[A-Za-z0-9_-]{8,}\.[A-Za-z0-9_-]{8,}\."),
    (PASSWORD, "bearer authorization", r"(?i)\b(bearer|authorization:\s*\w+)\s+(?<a>[a-z0-9._~+/=-]{12,})"),
    // A value that starts with `$` names a variable, and `max_tokens` is a count.
    (
        PASSWORD,
        "passw passphrase _pass _pwd secret token apikey _key -key accesskey privatekey accountkey credential cookie",
        r#"(?i)(passw(or)?d|passphrase|_pass|_pwd|secret|token|(api|access|private|account)[_-]?key|credentials?|cookie)([_-][a-z_-]*)?\\?["']?\]?(\s*:\s*str(ing)?)?\s*[=:]\s*(\\?["']?(?<a>[^\s"'$\\<{])|'(?<b>\$[^{]))[^\s"'\\]{5,}"#,
    ),
    // With no `=` or `:` after the name, only a digit tells a value from the next word of a sentence.
    (
        PASSWORD,
        "passw secret token apikey accesskey _key -key",
        r#"(?i)(passw(or)?d|secret|token|(api|access)[_-]?key)([ >]+|\n(value|args): )["']?(?<a>[\w+/]*\d[\w+/]{7,}|[\w+/]{7,}\d)"#,
    ),
    (PASSWORD, "_key", r#"[A-Z]_KEY\s*=\s*["']?(?<a>[\w+/-]{16,})"#),
    (PASSWORD, "mysql sshpass", r#"\b(mysql\w*\s(.*\s)?-p|sshpass\s+-p\s*)["']?(?<a>[^\s"'$])"#),
    (
        PASSWORD,
        "--password --token --api-key --secret curl",
        r#"--(password|token|api-key|secret)\s+["']?(?<a>[^\s"'$-]\S{5,})|\bcurl\b.*\s(-u|--user)\s*["']?[^\s:]+:(?<b>[^\s$])"#,
    ),
    ("a URL with a password", "://", r"://[^/\s:@]*:(?<whole>[^/\s@]+)@"),
    (PERSONAL[0], "@", r"[A-Za-z0-9._+-]+@[A-Za-z][A-Za-z0-9-]*(\.[A-Za-z0-9-]+)*\.[A-Za-z]{2,}"),
    (PERSONAL[1], "home users", r"(/home/|/Users/|\\Users\\+|/-(home|Users)-)[A-Za-z0-9]"),
];

/// The address that stands for a hidden one, and the verdict on a claim with a name such as `token_usage`.
const HARMLESS_ENDS: [&str; 3] = ["@example.com", r#"": "broken"#, r#"": "not_exercised"#];

/// The forms that `text` may have a part in, among those of the `wanted` kinds.
fn forms_for(text: &str, wanted: fn(&str) -> bool) -> impl Iterator<Item = (&'static str, &'static Regex)> {
    static COMPILED: [OnceLock<Regex>; FORMS.len()] = [const { OnceLock::new() }; FORMS.len()];
    static WORDS: LazyLock<(AhoCorasick, Vec<usize>)> = LazyLock::new(|| {
        let all =
            FORMS.iter().enumerate().flat_map(|(form, (_, words, _))| words.split(' ').map(move |word| (word, form)));
        let (words, forms): (Vec<_>, _) = all.unzip();
        (AhoCorasick::builder().ascii_case_insensitive(true).build(words).expect("the words are few"), forms)
    });
    let ((finder, forms), mut has_a_word) = (&*WORDS, [false; FORMS.len()]);
    finder.find_overlapping_iter(text).for_each(|found| has_a_word[forms[found.pattern().as_usize()]] = true);
    let likely = FORMS.iter().zip(&COMPILED).zip(has_a_word).filter(move |(((kind, ..), _), has)| *has && wanted(kind));
    likely.map(|(((kind, _, pattern), compiled), _)| {
        (*kind, compiled.get_or_init(|| Regex::new(&format!("(?-u:{pattern})")).expect("a test compiles every form")))
    })
}

/// A colour code or a written `\n` ends in a letter, which would hide the start of a token. So `text` is also given with
/// spaces in their place.
fn readings(text: &str) -> Vec<Vec<u8>> {
    let spaces = |escape: &regex::bytes::Captures<'_>| vec![b' '; escape[0].len()];
    let spaced = text
        .contains(['\x1b', '\\'])
        .then(|| regex::bytes::regex!(r"(?-u:\x1b\[[0-9;]*m|\\[nrt])").replace_all(text.as_bytes(), spaces));
    [text.as_bytes().to_vec()].into_iter().chain(spaced.map(|spaced| spaced.into_owned())).collect()
}

fn is_harmless(hit: &[u8]) -> bool {
    HARMLESS_ENDS.iter().any(|end| hit.ends_with(end.as_bytes()))
}

/// What `text` looks like, if a part of it looks like a secret or like personal data.
pub fn in_text(text: &str) -> Option<&'static str> {
    let texts = readings(text);
    let hits =
        |pattern: &Regex| texts.iter().flat_map(|text| pattern.find_iter(text)).any(|hit| !is_harmless(hit.as_bytes()));
    forms_for(text, |_| true).find(|(_, pattern)| hits(pattern)).map(|(kind, _)| kind)
}

/// The length of the word that `text` starts with.
pub(crate) fn word_length(text: &str) -> usize {
    text.find(|character: char| character.is_whitespace() || "\"'`\\\x1b…".contains(character)).unwrap_or(text.len())
}

/// Where in `text` the secret of one match stands.
fn place(text: &str, kind: &str, found: &regex::bytes::Captures<'_>) -> Option<Range<usize>> {
    let hit = found.get(0).filter(|hit| !is_harmless(hit.as_bytes()))?;
    if let Some(whole) = found.name("whole") {
        return Some(whole.range()).filter(|_| !whole.as_bytes().starts_with(b"$"));
    }
    let start = found.name("a").or(found.name("b")).unwrap_or(hit).start();
    let (before, rest) = text.split_at_checked(start)?;
    if kind == PRIVATE_KEY && rest.starts_with('-') {
        return Some(start..start + rest.find("-----END").or(rest.find('…')).unwrap_or(rest.len()));
    }
    let word = &rest[..word_length(rest)];
    // In a report, `secret: please` is more likely a sentence.
    let letters = word.trim_end_matches(['.', ',', ';', ':', ')']);
    let is_a_word =
        before.ends_with(": ") && letters.len() <= 12 && letters.bytes().skip(1).all(|byte| byte.is_ascii_lowercase());
    (!is_a_word && !word.is_empty()).then_some(start..start + word.len())
}

/// Where `text` has something in the form of a secret.
pub fn places(text: &str) -> Vec<Range<usize>> {
    let mut places = Vec::new();
    for (kind, pattern) in forms_for(text, |kind| !PERSONAL.contains(&kind)) {
        for reading in readings(text) {
            let found = pattern.captures_iter(&reading);
            places.extend(found.filter_map(|found| place(text, kind, &found)));
        }
    }
    places
}

/// The same of the decoded strings in `value`, each after its key. A string may be JSON again.
pub fn in_value(value: &Value) -> Option<&'static str> {
    fn add_lines(key: &str, value: &Value, lines: &mut String) {
        match value {
            Value::String(text) if is_numbered(text, HIDDEN_TEXT) => lines.extend([key, "\n"]),
            Value::String(text) => {
                lines.extend([key, ": ", text, "\n"]);
                // Only these can hold a text, and a failed parse is slow.
                let may_be_json = text.trim_start().starts_with(['{', '[', '"']);
                for inner in may_be_json.then(|| serde_json::from_str(text).ok()).flatten().iter() {
                    add_lines(key, inner, lines);
                }
            }
            // Other numbers with such names are counts, as in `token_limit`.
            Value::Number(number) if key.to_lowercase().contains("pass") => {
                lines.push_str(&format!("{key}: {number}\n"))
            }
            Value::Array(items) => items.iter().for_each(|item| add_lines(key, item, lines)),
            Value::Object(members) => members.iter().for_each(|(key, member)| add_lines(key, member, lines)),
            _ => lines.extend([key, "\n"]),
        }
    }
    let mut lines = String::new();
    add_lines("", value, &mut lines);
    in_text(&lines)
}

#[cfg(test)]
mod tests {
    use rstest::rstest;

    #[rstest]
    #[case(&["sk-", "ant-api03-aaaaaaaaaaaaaaaaaaaaaaaa"], Some("an API key"))]
    #[case(&["ghp_", "aaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaa"], Some("a GitHub or GitLab token"))]
    #[case(&["AKIA", "AAAAAAAAAAAAAAAA"], Some("an AWS access key"))]
    #[case(&["-----BEGIN RSA ", "PRIVATE KEY-----"], Some("a private key"))]
    #[case(&["eyJ", "aaaaaaaaaa.bbbbbbbbbb.c"], Some("a JSON web token"))]
    #[case(&["DB_PASSWORD=", "aaaaaaaaaaaaaaaa"], Some("a password or token"))]
    #[case(&["DB_PASSWORD=", "\"aaaaaaaa\""], Some("a password or token"))]
    #[case(&["AWS_SECRET_ACCESS_KEY=", "aaaaaaaaaaaaaaaa"], Some("a password or token"))]
    #[case(&["x-api-key: ", "aaaaaaaaaaaaaaaa"], Some("a password or token"))]
    #[case(&["os.environ[\"API_KEY\"] = ", "\"aaaaaaaa\""], Some("a password or token"))]
    #[case(&["password: str = ", "\"aaaaaaaa\""], Some("a password or token"))]
    #[case(&["STRIPE_KEY=", "aaaaaaaaaaaaaaaa"], Some("a password or token"))]
    #[case(&["DB_PASSWORD=", "'$aaaaaaaa'"], Some("a password or token"))]
    #[case(&["ENV API_TOKEN ", "a1aaaaaaaa"], Some("a password or token"))]
    #[case(&["<password>", "aaaaaaaa1</password>"], Some("a password or token"))]
    #[case(&["mysql -u root -p", "aaaa db"], Some("a password or token"))]
    #[case(&["~/.claude/projects/-home-", "someone-x"], Some("a home folder"))]
    #[case(&["Fix the password validation; mysql -p db"], None)]
    #[case(&["GH_TOKEN=$GH_TOKEN gh pr list --max_tokens=100000"], None)]
    #[case(&["postgres://", "a:b@host/db"], Some("a URL with a password"))]
    #[case(&["user-1@example.com, someone@", "example.org"], Some("an e-mail address"))]
    #[case(&["/Users/", "someone"], Some("a home folder"))]
    #[case(&["claude@2.1.358 task-notification-aaaaaaaaaaaaaaaaaaaaaaaa user-1@example.com /path-2"], None)]
    fn secrets_are_known_by_their_form(#[case] parts: &[&str], #[case] kind: Option<&str>) {
        for before in ["", "clean\n", "\t", "\"", "\x1b[32m", r"\n"] {
            let command = serde_json::json!({ "command": format!("{before}{}", parts.concat()) });
            assert_eq!(
                (super::in_value(&command), super::in_value(&command.to_string().into())),
                (kind, kind),
                "{command}"
            );
        }
    }

    #[test]
    fn every_form_compiles() {
        let all_words = super::FORMS.map(|(_, words, _)| words).join(" ");
        assert_eq!(super::forms_for(&all_words, |_| true).count(), super::FORMS.len());
    }

    #[test]
    fn a_broken_claim_about_tokens_is_no_secret() {
        assert_eq!(super::in_text(r#""codex.event.PostModelRequest.token_usage": "broken","#), None);
    }

    #[rstest]
    #[case(r#"{"name":"DB_PASSWORD","value":"a1aaaaaaaa"}"#, true)]
    #[case(r#"{"args":["--password","a1aaaaaaaa"]}"#, true)]
    #[case(r#"{"password":12345678}"#, true)]
    #[case(r#"{"token_limit":12345678}"#, false)]
    fn a_secret_may_be_a_value_of_its_own(#[case] json: &str, #[case] is_found: bool) {
        assert_eq!(super::in_value(&serde_json::from_str(json).unwrap()).is_some(), is_found);
    }
}
