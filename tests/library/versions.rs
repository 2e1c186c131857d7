//! How a build that the table does not list is checked, and how a session is fitted to a build.

use crate::*;
use rstest::rstest;
use serde_json::json;

fn version_of(target: &str) -> String {
    newest(target).split_once('@').unwrap().1.to_owned()
}

#[rstest]
#[case::between_like_the_older("claude@2.1.343", "claude@2.1.341", json!({}), &[])]
#[case::between_like_the_newer("claude@2.1.343", "claude@2.1.345", json!({}), &[])]
#[case::between_like_neither("claude@2.1.343", "claude@2.1.345", json!({ "cwd": null }), &["error claude.event.Stop.cwd"])]
#[case::known_and_strict("claude@2.1.358", "claude@2.1.358", json!({ "model": null }), &["error claude.event.Stop.model"])]
#[case::newer_is_the_newest("claude@9.0.0", "claude@newest", json!({ "model": null }), &["error claude.event.Stop.model"])]
#[case::older_may_lack_a_field("claude@1.0.0", "claude@2.0.31", json!({ "cwd": null }), &["warning claude.event.Stop.cwd"])]
#[case::older_may_not_retype("claude@1.0.0", "claude@2.0.31", json!({ "cwd": 1 }), &["error claude.event.Stop.cwd"])]
#[case::a_new_field_of_the_wrong_type_is_no_drift_of_an_old_build("", "claude@newest", json!({ "model": 1 }), &["error claude.event.Stop.model"])]
fn stop_payloads(#[case] target: &str, #[case] like: &str, #[case] changes: Value, #[case] expected: &[&str]) {
    assert_eq!(complaints(&check_as(target, &[with(example(like, "Stop"), changes)])), expected);
}

#[rstest]
#[case("claude@2.1.343", "lies between 2.1.341 and 2.1.345")]
#[case("claude@9.0.0", "is newer than VERSION")]
#[case("codex@0.1.0", "is older than 0.130.0")]
#[case::dates_are_a_line_of_their_own("cursor@3.99.0", "is newer than 3.22")]
fn the_report_says_when_a_build_is_not_known(#[case] target: &str, #[case] words: &str) {
    let event = if target.starts_with("cursor") { "stop" } else { "Stop" };
    let report = check_as(target, &[example(target, event)]);
    assert_eq!(complaints(&report), [""; 0]);
    let words = words.replace("VERSION", &version_of("claude@newest"));
    assert!(report.findings[0].message.contains(&words), "{:?}", report.findings);
}

#[test]
fn one_session_must_fit_one_build_but_two_may_differ() {
    let (old, new) = (example("claude@2.1.300", "Stop"), example("claude@2.1.358", "Stop"));
    assert!(!complaints(&check_as("", &[old.clone(), new.clone()])).is_empty());
    assert_eq!(complaints(&check_as("", &[old, with(new, json!({ "session_id": "other" }))])), [""; 0]);
}

#[rstest]
#[case("claude/2.1.300/orchestration", "2.1.293", "2.1.341")]
#[case("codex/0.147.0/orchestration-v1", "0.145.0", &version_of("codex@newest"))]
fn the_report_gives_the_range_that_fits(#[case] name: &str, #[case] from: &str, #[case] to: &str) {
    let fits = check_as("", &hooks_of(name)).captures[0].fits.clone().unwrap();
    assert_eq!((fits.from.to_string(), fits.to.to_string()), (from.to_owned(), to.to_owned()));
}

#[test]
fn a_tree_past_the_depth_limit_breaks_it_unless_the_limit_may_be_raised() {
    let five_deep = hooks_of("claude/2.1.200/depth-limit");
    assert_eq!(complaints(&check_as("claude@2.1.259+depth=default", &five_deep)), ["error claude.limit.depth"]);
    assert_eq!(check_as("claude@2.1.259", &five_deep).captures[0].conditions["depth"], "custom");
}

#[rstest]
#[case("claud", "did you mean `claude`?")]
#[case("codex+subagent=v1", "did you mean `subagents`?")]
#[case("codex+subagents=v9", "unknown value of subagents `v9`")]
#[case("codex@0.130.0+subagents=v2", "has it: 0.144.0 to 0.")]
fn a_target_that_does_not_exist_is_refused(#[case] target: &str, #[case] words: &str) {
    let error = TABLES.contract(&target.parse().unwrap()).unwrap_err().to_string();
    assert!(error.contains(words), "{error}");
}

#[rstest]
#[case("claude", &version_of("claude@newest"), 35)]
#[case("claude@2.1.259", "2.1.259", 33)]
#[case("codex", &version_of("codex@newest"), 14)]
#[case("cursor", "3.18.25", 21)]
#[case("cursor+surface=cli", "2026.08.11", 19)]
fn a_target_stands_for_a_build_and_its_events(#[case] target: &str, #[case] version: &str, #[case] events: usize) {
    let contract = TABLES.contract(&target.parse().unwrap()).unwrap();
    assert_eq!(
        (contract.target().version.as_ref().unwrap().to_string(), contract.events().count()),
        (version.to_owned(), events)
    );
}

#[rstest]
#[case("2.1.216", 5)]
#[case("2.1.217", 1)]
#[case("2.1.218", 1)]
#[case("2.1.219", 3)]
fn a_bisected_range_is_exact(#[case] version: &str, #[case] depth: u32) {
    let contract = TABLES.contract(&format!("claude@{version}").parse().unwrap()).unwrap();
    let limits = contract.statements(None).unwrap().into_iter().filter(|(claim, _)| claim.id == "claude.limit.depth");
    assert_eq!((limits.count(), contract.depth_limit()), (1, Some(depth)));
}

#[rstest]
fn a_bisected_build_says_nothing_about_other_claims(#[values("1.4", "1.5", "1.6")] build: &str) {
    // The table knows that `late` had come by 1.9, and not when.
    let table = r#"
        format = 1
        host = { verified = ["1.0", "1.9"], bisected = ["1.5"] }
        identity = { event = "kind", session = "chat" }
        [event.stop]
        means = "turn.stop"
        fields.chat = { type = "string" }
        fields.dated = { type = "string", presence = "optional", since = "1.5" }
        fields.late = { type = "string", since = "1.9" }
    "#;
    let tables = overlay(&[("fifth/host.toml", table)]).unwrap();
    let complaints_at = |changes| {
        let payload = with(json!({ "kind": "stop", "chat": "c" }), changes);
        complaints(&check(&tables, &[capture(payload.to_string())], &options(&format!("fifth@{build}"))).unwrap())
    };
    assert_eq!([complaints_at(json!({})), complaints_at(json!({ "late": "x" }))], [[""; 0], [""; 0]]);
    assert_eq!(complaints_at(json!({ "dated": "x" })).is_empty(), build != "1.4");
}
