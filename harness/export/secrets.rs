//! The last look at a bundle, for what the allow-list let through because a user or a table asked for it.

use regex::Regex;
use std::sync::LazyLock;

const PATTERNS: [(&str, &str); 10] = [
    ("an API key", r"\b(sk|rk)[-_][A-Za-z0-9_-]{20,}|\bAIza[A-Za-z0-9_-]{30,}"),
    ("a GitHub or GitLab token", r"\b(gh[pousr]_|github_pat_|glpat-)[A-Za-z0-9_-]{20,}"),
    ("an npm, Slack or Hugging Face token", r"\b(npm_|hf_)[A-Za-z0-9]{30,}|\bxox[a-z]-[A-Za-z0-9-]{10,}"),
    ("an AWS access key", r"\b(AKIA|ASIA)[A-Z0-9]{16}\b"),
    ("a private key", r"-----BEGIN [A-Z ]*PRIVATE KEY"),
    ("a JSON web token", r"\beyJ[A-Za-z0-9_-]{8,}\.[A-Za-z0-9_-]{8,}\."),
    (
        "a password or token",
        r#"(?i)\bbearer [a-z0-9._~+/-]{16,}|(password|secret|token|api_?key)(=|\\?": ?\\?")[^\s"\\]{12,}"#,
    ),
    ("a URL with a password", r"://[^/\s:@]+:[^/\s@]+@"),
    ("an e-mail address", r"[A-Za-z0-9._+-]+@[A-Za-z][A-Za-z0-9-]*(\.[A-Za-z0-9-]+)*\.[A-Za-z]{2,}"),
    ("a home folder", r"(/home/|/Users/|\\Users\\+)[A-Za-z0-9]"),
];

/// The line of the first hit in `text`, counted from 1, and what it looks like.
pub(super) fn first_hit(text: &str) -> Option<(usize, &'static str)> {
    static COMPILED: LazyLock<Vec<(&str, Option<Regex>)>> =
        LazyLock::new(|| PATTERNS.iter().map(|(kind, pattern)| (*kind, Regex::new(pattern).ok())).collect());
    text.lines().enumerate().find_map(|(index, line)| {
        let hits = |pattern: &Regex| pattern.find_iter(line).any(|hit| !hit.as_str().ends_with("@example.com"));
        COMPILED.iter().find(|(_, pattern)| pattern.as_ref().is_none_or(hits)).map(|(kind, _)| (index + 1, *kind))
    })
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
    #[case(&["postgres://", "a:b@host/db"], Some("a URL with a password"))]
    #[case(&["user-1@example.com, someone@", "example.org"], Some("an e-mail address"))]
    #[case(&["/Users/", "someone"], Some("a home folder"))]
    #[case(&["claude@2.1.358 task-notification-aaaaaaaaaaaaaaaaaaaaaaaa user-1@example.com /path-2"], None)]
    fn secrets_are_known_by_their_form(#[case] parts: &[&str], #[case] kind: Option<&str>) {
        assert_eq!(super::first_hit(&format!("clean\n{}", parts.concat())), kind.map(|kind| (2, kind)));
    }
}
