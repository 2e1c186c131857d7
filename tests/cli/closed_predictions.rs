//! Who judges where no host is, and that a prediction says `unknown` for whatever the table has not checked.

use crate::adapters::{effects, test};
use crate::projects::{BLOCK, command, config, guarded_by, project};
use crate::*;
use rstest::rstest;
use serde_json::json;

const CASE: &str = "--project . --shell ls --expect blocked";

/// `test` as a user runs it, on a machine with no host and no npm.
fn with_no_host(folder: &Folder, line: &str) -> Assert {
    let own = Folder::new();
    std::os::unix::fs::symlink("/usr/bin/git", own.path("git")).unwrap();
    let mut command = test(folder, line);
    command.env_remove("HOSTCONTRACT_OFFLINE").env("PATH", own.path("")).env("HOSTCONTRACT_CACHE", own.path("cache"));
    command.assert()
}

#[rstest]
#[case::named("--host claude --project . --shell ls --expect blocked", "it is not installed here, and")]
#[case::check_up("", "add --host claude to fetch it")]
#[case::never_run("--host cursor --project . --shell ls --expect blocked", "cannot be run without an account")]
#[case::robust("--host claude --project . --shell ls --robust", "--robust sends payloads")]
fn with_no_host_it_predicts_and_says_why(#[case] line: &str, #[case] why: &str) {
    let report = with_no_host(&guarded_by(command(BLOCK)), &format!("{line} --format json")).success().json();
    assert!(report["notes"].as_array().unwrap().iter().any(|note| note.as_str().unwrap().contains(why)), "{report}");
    assert_eq!(report["results"][0]["observed"], false);
}

#[rstest]
fn with_no_host_live_never_predicts(#[values("claude", "cursor")] host: &str) {
    let output = with_no_host(&guarded_by(command(BLOCK)), &format!("--live --host {host} {CASE}")).code(2);
    assert_eq!(output.out(), "");
}

#[test]
fn a_prediction_is_called_one() {
    test(&guarded_by(command(BLOCK)), &format!("--offline --host claude {CASE}"))
        .assert()
        .success()
        .prints("(predicted");
}

#[test]
fn a_prediction_for_a_newer_build_says_so() {
    test(&guarded_by(command(BLOCK)), &format!("--host claude@9.0.0 {CASE}")).assert().prints("is newer than");
}

#[rstest]
#[case::plain("model", json!("sonnet"), "blocked")]
#[case::plain_with_parts("permissions", json!({ "allow": ["Read"] }), "blocked")]
#[case::another_value("autoUpdatesChannel", json!("beta"), "unknown")]
#[case::another_type("prefersReducedMotion", json!("no"), "unknown")]
#[case::another_key("settingOfTomorrow", json!(true), "unknown")]
#[case::a_mode("permissions", json!({ "defaultMode": "plan" }), "unknown")]
#[case::a_variable_of_the_host("env", json!({ "CLAUDE_CODE_SIMPLE": "1" }), "unknown")]
fn a_setting_that_was_not_checked_is_named(#[case] key: &str, #[case] value: Value, #[case] effect: &str) {
    let mut settings = config("PreToolUse", [command(BLOCK)]);
    settings[key] = value;
    let output = test(&project(&settings), &format!("--host claude {CASE} --format json")).assert();
    assert_eq!(effects(&output), [effect]);
    assert_eq!(output.json()["results"][0]["why"].as_str().unwrap().contains(key), effect == "unknown");
}

#[rstest]
#[case("codex", ".codex/config.toml", "web_search = true", "web_search")]
#[case("claude", ".claude/skills/a/.claude-plugin/plugin.json", r#"{"name":"a"}"#, "plugin.json")]
#[case(
    "copilot",
    ".github/hooks/a.json",
    r#"{"version":1,"hooks":{"preToolUse":[{"type":"command","command":"true","linux":"false"}]}}"#,
    "linux"
)]
#[case("cursor", ".cursor/hooks.json", r#"{"hooks":{"preToolUse":[{"command":"exit 2"}]}}"#, "version")]
fn so_is_a_file_of_another_kind(#[case] host: &str, #[case] file: &str, #[case] text: &str, #[case] name: &str) {
    let folder = guarded_by(command(BLOCK));
    folder.write(file, text);
    let report = test(&folder, &format!("--host {host} {CASE} --format json")).assert().failure().json();
    assert_eq!(report["results"][0]["effect"], "unknown");
    assert!(report["results"][0]["why"].as_str().unwrap().contains(name), "{report}");
}

#[rstest]
#[case("copilot", "--event prompt.submit", r#"{"modifiedPrompt":"goodbye"}"#)]
#[case("cursor", "--event sessionStart", r#"{"env":{"A":"1"}}"#)]
#[case("cursor", "--event postToolUse", r#"{"updated_mcp_tool_output":{}}"#)]
fn a_reply_that_is_not_simulated_is_unknown(#[case] host: &str, #[case] action: &str, #[case] reply: &str) {
    let folder = adapters::guard(&format!("echo '{reply}'"));
    let output = test(&folder, &format!("--host {host} {action} --format json -- ./guard.sh")).assert().code(2);
    assert_eq!(effects(&output), ["unknown"]);
}

fn with_cases(folder: &Folder, cases: &str) -> Assert {
    folder.write(
        "hostcontract.toml",
        format!("format = 1\ntargets = ['claude']\nadapter.default.project = '.'\n{cases}"),
    );
    folder.write("src/main.c", "");
    test(folder, "--format json").current_dir(folder.path("src")).assert()
}

#[test]
fn a_project_with_only_rules_passes_also_from_a_subfolder() {
    let folder = project(&json!({ "permissions": { "deny": ["Bash(touch:*)"] } }));
    let report = with_cases(&folder, "[[case]]\nshell = 'touch a'\nexpect = 'blocked'").success().json();
    assert_eq!(report["results"][0]["by"], "rule");
}

#[test]
fn an_error_in_one_case_costs_no_other_its_result() {
    let cases = "[[case]]\nname = 'newcomer'\ntool = { name = 'Newcomer', input = {} }\n[[case]]\nshell = 'ls'";
    let output = with_cases(&guarded_by(command(BLOCK)), cases).code(2);
    assert_eq!(effects(&output), ["unknown", "blocked"]);
    assert!(output.json()["findings"][0]["message"].as_str().unwrap().contains("newcomer"));
}

#[test]
fn a_hook_that_reads_earlier_calls_in_the_transcript_is_not_predicted() {
    let folder = project(&config("Stop", [command(r#"grep -q npm "$(jq -r .transcript_path)" || exit 2"#)]));
    let output = with_cases(&folder, "[[case]]\nsteps = [{ shell = 'npm test' }, { stop = true }]").code(2);
    assert_eq!(effects(&output), ["runs", "unknown"]);
}

#[rstest]
#[case("shell = 'ls'")]
#[case("after_shell = 'ls'")]
#[case("failed_shell = 'ls'")]
#[case("event = 'PostToolBatch'")]
fn a_hook_on_the_end_of_the_calls_is_told_of_each(#[case] action: &str) {
    let reply = r#"{hookSpecificOutput: {hookEventName: "PostToolBatch", additionalContext: .tool_calls[0].tool_input.command}}"#;
    let folder = project(&config("PostToolBatch", [command(&format!("jq -c '{reply}'"))]));
    let output = with_cases(&folder, &format!("[[case]]\n{action}\ncontext.is = 'ls'")).success();
    assert_eq!(effects(&output), ["runs"]);
}

#[rstest]
#[case::a_read_that_ends_in_a_slash("true", "read = '.env/'")]
#[case::an_edit_that_ends_in_a_slash("true", "edit = { path = '.env/', content = 'a' }")]
#[case::a_command_in_a_prompt("true", "prompt = '/deploy'")]
#[case::settings_that_a_hook_writes("echo '{}' >.claude/settings.local.json", "shell = 'ls'")]
fn what_only_the_host_can_tell_is_not_predicted(#[case] start_hook: &str, #[case] case: &str) {
    let folder = project(&config("SessionStart", [command(start_hook)]));
    assert_eq!(effects(&with_cases(&folder, &format!("[[case]]\n{case}"))), ["unknown"]);
}
