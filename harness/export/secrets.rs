//! The last look at a bundle, for what the allow-list let through because a user or a table asked for it.

use crate::check::{HIDDEN_TEXT, is_numbered};
use regex::bytes::Regex;
use serde_json::Value;
use std::sync::LazyLock;

const PATTERNS: [(&str, &str); 13] = [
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
        r#"(?i)(passw(or)?d|passphrase|_pass|_pwd|secret|token|(api|access|private|account)[_-]?key|credentials?|cookie)([_-][a-z_-]*)?\\?["']?\s*[=:]\s*\\?["']?[^\s"'$\\<{][^\s"'\\]{5,}"#,
    ),
    (
        "a password or token",
        r#"--(password|token|api-key|secret)\s+["']?[^\s"'$-]\S{5,}|\bcurl\b.*\s(-u|--user)\s*["']?[^\s:]+:[^\s$]"#,
    ),
    ("a URL with a password", r"://[^/\s:@]*:[^/\s@]+@"),
    ("an e-mail address", r"[A-Za-z0-9._+-]+@[A-Za-z][A-Za-z0-9-]*(\.[A-Za-z0-9-]+)*\.[A-Za-z]{2,}"),
    ("a home folder", r"(/home/|/Users/|\\Users\\+)[A-Za-z0-9]"),
];

/// What `text` looks like, if a part of it looks like a secret.
pub(super) fn in_text(text: &str) -> Option<&'static str> {
    static COMPILED: LazyLock<Vec<(&str, Option<Regex>)>> = LazyLock::new(|| {
        PATTERNS.iter().map(|(kind, pattern)| (*kind, Regex::new(&format!("(?-u:{pattern})")).ok())).collect()
    });
    let hits =
        |pattern: &Regex| pattern.find_iter(text.as_bytes()).any(|hit| !hit.as_bytes().ends_with(b"@example.com"));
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
    #[case(&["GH_TOKEN=$GH_TOKEN gh pr list --max_tokens=100000"], None)]
    #[case(&["postgres://", "a:b@host/db"], Some("a URL with a password"))]
    #[case(&["user-1@example.com, someone@", "example.org"], Some("an e-mail address"))]
    #[case(&["/Users/", "someone"], Some("a home folder"))]
    #[case(&["claude@2.1.358 task-notification-aaaaaaaaaaaaaaaaaaaaaaaa user-1@example.com /path-2"], None)]
    fn secrets_are_known_by_their_form(#[case] parts: &[&str], #[case] kind: Option<&str>) {
        for before in ["", "clean\n", "\t", "\""] {
            let command = serde_json::json!({ "command": format!("{before}{}", parts.concat()) });
            assert_eq!(
                (super::in_value(&command), super::in_value(&command.to_string().into())),
                (kind, kind),
                "{command}"
            );
        }
    }
}
