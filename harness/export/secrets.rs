//! The last look at a bundle, for what the allow-list let through because a user or a table asked for it.

use crate::check::{HIDDEN_TEXT, is_numbered};
use regex::bytes::Regex;
use serde_json::Value;
use std::sync::LazyLock;

const PATTERNS: [(&str, &str); 16] = [
    (
        "an API key",
        r"\b(sk|rk|pk)[-_][A-Za-z0-9_-]{20,}|\bAIza[A-Za-z0-9_-]{30,}|\b(SG\.|ya29\.|xai-|gsk_|dop_v1_|shpat_)[A-Za-z0-9._-]{20,}",
    ),
    ("a GitHub or GitLab token", r"\b(gh[pousr]_|github_pat_|gl(pat|rt|dt)-)[A-Za-z0-9_-]{20,}"),
    ("a token of a package registry", r"\b(npm_|hf_|pypi-|dckr_pat_|rubygems_)[A-Za-z0-9_-]{25,}"),
    ("a Slack token or webhook", r"\bxox[a-z]-[A-Za-z0-9-]{10,}|hooks\.slack\.com/services/"),
    ("an AWS access key", r"\b(AKIA|ASIA)[A-Z0-9]{16}\b"),
    ("a private key", r"-----BEGIN [A-Z ]*PRIVATE KEY|AGE-SECRET-KEY-1"),
    ("a JSON web token", r"\beyJ[A-Za-z0-9_-]{8,}\.[A-Za-z0-9_-]{8,}\."),
    ("a password or token", r"(?i)\b(bearer|authorization:\s*\w+)\s+[a-z0-9._~+/=-]{12,}"),
    // A value that starts with `$` names a variable, and `max_tokens` is a count.
    (
        "a password or token",
        r#"(?i)(passw(or)?d|passphrase|_pass|_pwd|secret|token|(api|access|private|account)[_-]?key|credentials?|cookie)([_-][a-z_-]*)?\\?["']?\]?(\s*:\s*str(ing)?)?\s*[=:]\s*(\\?["']?[^\s"'$\\<{]|'\$[^{])[^\s"'\\]{5,}"#,
    ),
    // With no `=` or `:` after the name, only a digit tells a value from the next word of a sentence.
    (
        "a password or token",
        r#"(?i)(passw(or)?d|secret|token|(api|access)[_-]?key)([ >]+|\n(value|args): )["']?([\w+/]*\d[\w+/]{7,}|[\w+/]{7,}\d)"#,
    ),
    ("a password or token", r#"[A-Z]_KEY\s*=\s*["']?[\w+/-]{16,}"#),
    ("a password or token", r#"\b(mysql\w*\s(.*\s)?-p|sshpass\s+-p\s*)["']?[^\s"'$]"#),
    (
        "a password or token",
        r#"--(password|token|api-key|secret)\s+["']?[^\s"'$-]\S{5,}|\bcurl\b.*\s(-u|--user)\s*["']?[^\s:]+:[^\s$]"#,
    ),
    ("a URL with a password", r"://[^/\s:@]*:[^/\s@]+@"),
    ("an e-mail address", r"[A-Za-z0-9._+-]+@[A-Za-z][A-Za-z0-9-]*(\.[A-Za-z0-9-]+)*\.[A-Za-z]{2,}"),
    ("a home folder", r"(/home/|/Users/|\\Users\\+|/-(home|Users)-)[A-Za-z0-9]"),
];

/// The address that stands for a hidden one, and the verdict on a claim with a name such as `token_usage`.
const HARMLESS_ENDS: [&str; 3] = ["@example.com", r#"": "broken"#, r#"": "not_exercised"#];

/// What `text` looks like, if a part of it looks like a secret.
pub(super) fn in_text(text: &str) -> Option<&'static str> {
    static COMPILED: LazyLock<Vec<(&str, Option<Regex>)>> = LazyLock::new(|| {
        PATTERNS.iter().map(|(kind, pattern)| (*kind, Regex::new(&format!("(?-u:{pattern})")).ok())).collect()
    });
    // A colour code or a written `\n` ends in a letter, which would hide the start of a token.
    static ESCAPES: LazyLock<Option<Regex>> = LazyLock::new(|| Regex::new(r"(?-u:\x1b\[[0-9;]*m|\\[nrt])").ok());
    let spaced = ESCAPES.as_ref().map(|escapes| escapes.replace_all(text.as_bytes(), b" "));
    let texts = || [text.as_bytes()].into_iter().chain(spaced.as_deref().filter(|spaced| spaced.len() != text.len()));
    let is_harmless = |hit: &[u8]| HARMLESS_ENDS.iter().any(|end| hit.ends_with(end.as_bytes()));
    let hits =
        |pattern: &Regex| texts().flat_map(|text| pattern.find_iter(text)).any(|hit| !is_harmless(hit.as_bytes()));
    COMPILED.iter().find(|(_, pattern)| pattern.as_ref().is_none_or(hits)).map(|(kind, _)| *kind)
}

/// The same of the decoded strings in `value`, each after its key. A string may be JSON again.
pub(super) fn in_value(value: &Value) -> Option<&'static str> {
    fn add_lines(key: &str, value: &Value, lines: &mut String) {
        match value {
            Value::String(text) if is_numbered(text, HIDDEN_TEXT) => lines.extend([key, "\n"]),
            Value::String(text) => {
                lines.extend([key, ": ", text, "\n"]);
                serde_json::from_str(text).iter().for_each(|inner| add_lines(key, inner, lines));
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
