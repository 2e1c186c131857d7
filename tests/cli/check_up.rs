//! `test` with no file, and `init`.

use crate::projects::{BLOCK, command, config};
use crate::*;
use rstest::rstest;
use serde_json::json;

/// Where the system has no namespaces, a check-up starts hooks only with this flag.
const CHECK_UP: &str = "test --no-sandbox";

fn with_settings(settings: Value) -> Folder {
    let folder = Folder::repository();
    folder.write(".claude/settings.json", format!("{settings:#}"));
    folder
}

/// The code and severity of each finding that is no note.
pub(crate) fn findings(report: &Value) -> Vec<String> {
    let all = report["findings"].as_array().unwrap().iter().filter(|finding| finding["severity"] != "note");
    all.map(|finding| format!("{} {}", finding["severity"].as_str().unwrap(), finding["code"].as_str().unwrap()))
        .collect()
}

fn many_hooks() -> Folder {
    let group = |matcher: &str, handler: Value| json!({ "matcher": matcher, "hooks": [handler] });
    let reading = |tag: &str| command(&format!("cat >/dev/null # {tag}"));
    let conditional = |rule: &str| json!({ "type": "command", "command": "cat >/dev/null", "if": rule });
    let folder = with_settings(json!({ "hooks": {
        "PreToolUse": [group("ExitPlanMode", reading("a")), group("mcp__github__(create|delete)_.*", reading("b")), group("Bash", conditional("Bash(git push:*)")), group("", conditional("Edit(src/**/*.ts)"))],
        "PostToolUse": [group("Read", reading("c")), group("Write|Edit", reading("d"))],
        "PermissionRequest": [group("WebFetch", reading("e"))],
        "SessionStart": [group("compact", reading("f"))],
        "Notification": [group("idle_prompt", reading("g"))],
        "SubagentStop": [group("reviewer", reading("h"))],
        "SessionEnd": [group("", reading("i"))],
    } }));
    folder.write(
        ".claude/skills/ship/SKILL.md",
        format!("---\nhooks: {}\n---\n", config("Stop", [reading("j")])["hooks"]),
    );
    folder.write(
        ".claude-plugin/marketplace.json",
        r#"{"name":"shop","owner":{"name":"Shop"},"plugins":[{"name":"one","source":"./plugins/one"}]}"#,
    );
    folder.write("plugins/one/.codex-plugin/plugin.json", r#"{"name":"one"}"#);
    folder.write("plugins/one/hooks/hooks.json", config("UserPromptSubmit", [reading("k")]).to_string());
    folder.write(".cursor/hooks.json", r#"{"version":1,"hooks":{"afterFileEdit":[{"command":"cat >/dev/null"}]}}"#);
    folder.write("node_modules/other/.claude/settings.json", config("Stop", [command("exit 1")]).to_string());
    folder
}

#[test]
fn every_handler_is_found_and_started() {
    let folder = many_hooks();
    folder.run(&format!("{CHECK_UP} --host claude --strict")).success().prints("13 of 13 hooks ran");
    let report = folder.run(&format!("{CHECK_UP} --format json")).success().json();
    let of_codex: Vec<_> = report["handlers"]
        .as_array()
        .unwrap()
        .iter()
        .filter(|handler| handler["target"] == newest("codex@newest"))
        .collect();
    assert_eq!(
        json!(of_codex),
        json!([{ "target": newest("codex@newest"), "path": "plugins/one/hooks/hooks.json", "line": 1, "event": "UserPromptSubmit", "matcher": null, "command": "cat >/dev/null # k", "ran": 1, "observed": false, "failed": 0, "source": "plugin one", "why_not": null }])
    );
}

#[test]
fn init_writes_a_case_that_starts_each_handler() {
    let folder = many_hooks();
    folder.run("init").success().prints("plugins/one/hooks/hooks.json (codex)");
    let report = folder.run("test --host claude --host codex --format json").success().json();
    let handlers = report["handlers"].as_array().unwrap();
    assert!(handlers.len() == 14 && handlers.iter().all(|handler| handler["ran"] != 0), "{handlers:?}");
    assert!(folder.read("hostcontract.toml").contains("runs before a call of ExitPlanMode"));
}

#[rstest]
#[case::missing_script("Stop", "\"$CLAUDE_PROJECT_DIR\"/missing.sh", &["error cannot-start"])]
#[case::crash("Stop", "exit 7", &["error hook-failed"])]
#[case::missing_program("Stop", "no-such-notifier hello", &["warning hook-failed"])]
#[case::swallowed_error("Stop", "echo \"No module named 'x'\" >&2", &["warning hook-failed"])]
#[case::braces_in_a_log("PostToolUse", "echo 'checked {src,test}'", &[])]
#[case::stop_loop("Stop", BLOCK, &["warning stop-loop"])]
#[case::no_loop("Stop", "grep -q 'active\":true' || { echo No. >&2; exit 2; }", &[])]
#[case::top_level_context("SessionStart", r#"echo '{"additionalContext":"x"}'"#, &["error reply-dropped"])]
#[case::blocks_everything("PreToolUse", BLOCK, &["warning blocks-everything"])]
#[case::exit_code_1("PreToolUse", "grep -qF -e --force || exit 0; echo Blocked. >&2; exit 1", &["error hook-failed"])]
#[case::only_a_warning("PreToolUse", "grep -qF -e --force || exit 0; echo Careful. >&2; exit 1", &["warning hook-failed"])]
#[case::misplaced_decision("PreToolUse", r#"grep -qF .env || exit 0; echo '{"permissionDecision":"deny"}'"#, &["error reply-dropped"])]
#[case::commits("Stop", "git -c user.useConfigOnly=true commit -q --allow-empty -m saved", &[])]
#[case::blocks_something("PreToolUse", "grep -q 'git status' || exit 0; echo No. >&2; exit 2", &[])]
fn it_finds_a_fault_by_itself(#[case] event: &str, #[case] line: &str, #[case] expected: &[&str]) {
    let folder = with_settings(config(event, [command(line)]));
    // Where the only hook cannot run on this machine, nothing was checked.
    let code = if line.contains("notifier hello") {
        2
    } else {
        i32::from(expected.iter().any(|finding| finding.starts_with("error")))
    };
    assert_eq!(findings(&folder.run(&format!("{CHECK_UP} --format json")).code(code).json()), expected);
    folder.run(&format!("{CHECK_UP} --strict")).code(i32::from(!expected.is_empty()));
}

#[test]
fn a_hook_behind_one_that_blocks_is_still_started() {
    let mut settings = config("UserPromptSubmit", [command(BLOCK)]);
    settings["hooks"]["Stop"] = json!([{ "hooks": [command("true"), { "type": "prompt", "prompt": "Is it done?" }] }]);
    with_settings(settings).run(CHECK_UP).success().prints("2 of 3 hooks ran").prints("asks a model");
}

#[test]
fn a_hook_that_is_never_started_is_not_counted_as_run() {
    let folder = with_settings(config(
        "PostToolUse",
        [json!({ "type": "command", "command": "true", "if": "Edit(*.ts)|Write(*.ts)" })],
    ));
    folder.write(".cursor/hooks.json", r#"{"version":1,"hooks":{"stop":[{"command":"true"}],"userPromptSubmit":[]}}"#);
    folder.run(&format!("{CHECK_UP} --host claude")).code(1).prints("0 of 1 hook ran").prints("error[dead-matcher]");
    folder
        .run(&format!("{CHECK_UP} --host cursor"))
        .code(1)
        .prints("skipped  cursor")
        .prints("write \"beforeSubmitPrompt\"");
}

#[rstest]
fn no_hook_is_no_pass(#[values("test", "lint", "init")] line: &str) {
    with_settings(json!({ "model": "m" })).run(line).code(2).says("this folder has no hook that a host would load");
}

#[test]
fn a_sound_plugin_gets_no_word_on_other_hosts() {
    let folder = Folder::repository();
    folder.write(".claude-plugin/plugin.json", r#"{"name":"tidy"}"#);
    folder.write("hooks/hooks.json", config("Stop", [command("true")]).to_string());
    assert_eq!(folder.run(CHECK_UP).success().out().lines().count(), 2);
}

#[test]
fn equal_findings_are_shown_once() {
    let folder =
        with_settings(config("Stop", ["a", "d", "l"].map(|name| command(&format!("ls -{name} $CLAUDE_PROJECT_DIR")))));
    let text = folder.run(CHECK_UP).success().prints("3 warnings").prints("also: at .claude/settings.json:").out();
    assert_eq!(text.matches("unquoted-path").count(), 1);
}

#[test]
fn most_hooks_failing_is_no_pass_even_if_this_machine_may_be_the_cause() {
    let folder = with_settings(config("Stop", ["true", "no-such-program", "nor-this-one"].map(command)));
    folder.run(CHECK_UP).code(2).prints("Most hooks failed");
}

#[test]
fn a_command_in_a_subfolder_has_hooks() {
    let folder = Folder::repository();
    folder.write(
        ".claude/commands/git/push.md",
        format!("---\nhooks: {}\n---\n", config("Stop", [command("exit 7")])["hooks"]),
    );
    folder.run(CHECK_UP).code(1).prints("after the skill git:push");
}

#[test]
fn a_rewrite_that_escapes_a_rule_is_named() {
    let rewrite = r#"jq -c '{hookSpecificOutput:{hookEventName:"PreToolUse",permissionDecision:"allow",updatedInput:{command:("slim "+.tool_input.command)}}}'"#;
    let mut settings = config("PreToolUse", [command(rewrite)]);
    settings["hooks"]["PreToolUse"][0]["matcher"] = json!("Bash");
    settings["permissions"] = json!({ "deny": ["Bash(touch:*)"] });
    with_settings(settings).run(CHECK_UP).success().prints("warning[rule-escaped]").prints("Bash(touch:*)");
}

#[rstest]
#[case::uv("error: No solution found", "hint: Packages were unavailable because the network was disabled.", 1)]
#[case::uv_by_itself("error: Failed to download", "Network connectivity is disabled", 2)]
#[case::go("main.go:3: cannot find", "module lookup disabled by GOPROXY=off", 1)]
fn a_package_that_is_not_cached_is_no_fault_of_the_hook(#[case] first: &str, #[case] last: &str, #[case] code: u8) {
    let line = format!("printf '%s\\n' '{first}' '{last}' >&2; exit {code}");
    let folder = with_settings(config("PreToolUse", [command(&line), command("true")]));
    folder.run(CHECK_UP).success().prints("warning[hook-failed]").prints("package cache");
}

#[test]
fn a_plugin_for_one_host_is_not_read_as_that_of_another() {
    let folder = Folder::repository();
    let hooks = r#"{"version":1,"hooks":{"preToolUse":[{"type":"command","bash":"cat >/dev/null"}]}}"#;
    folder.write(".plugin/plugin.json", r#"{"name":"tidy"}"#);
    for name in ["hooks.json", "hooks/hooks.json"] {
        folder.write(name, hooks);
        let text = folder.run(&format!("{CHECK_UP} --strict")).success().prints("1 of 1 hook ran").out();
        assert_eq!(text.lines().count(), 2, "{text}");
        let report = folder.run("test --plugin . --shell ls --format json").success().json();
        assert_eq!(
            Vec::from_iter(report["results"].as_array().unwrap().iter().map(|own| &own["target"])),
            [&json!(newest("copilot@newest"))]
        );
        std::fs::remove_file(folder.path(name)).unwrap();
    }
}

#[test]
fn a_plugin_that_finds_its_script_only_in_its_own_repository_is_not_listed_as_run() {
    let folder = Folder::repository();
    folder.write(".claude-plugin/plugin.json", r#"{"name":"tidy"}"#);
    folder.write("hooks/hooks.json", config("Stop", [command("./hooks/stop.sh")]).to_string());
    folder.script("hooks/stop.sh", "true");
    folder.run(CHECK_UP).code(1).prints("0 of 1 hook ran without failing, and 1 failed").prints("1 error, 0 warnings");
}

#[test]
fn a_template_beside_other_hooks_is_named() {
    let folder = with_settings(config("Stop", [command("true")]));
    folder.write("templates/hooks.json", config("Stop", [command("false")]).to_string());
    folder.run(CHECK_UP).success().prints("the hooks in templates/hooks.json were not run");
}

#[test]
fn one_script_under_two_matchers_is_not_registered_twice() {
    let groups = ["Bash", "Write"].map(|matcher| json!({ "matcher": matcher, "hooks": [command("cat >/dev/null")] }));
    let folder = with_settings(json!({ "hooks": { "PreToolUse": groups } }));
    let text = folder.run(&format!("{CHECK_UP} --host copilot --host claude")).success().out();
    assert!(!text.contains("twice"), "{text}");
}

#[test]
fn a_variable_that_names_a_member_is_answered_with_that_member() {
    let folder = with_settings(config("PostToolUse", [command("echo \"$CLAUDE_TOOL_INPUT_FILE_PATH\"")]));
    folder.run("lint").prints("read `file_path`");
}

#[test]
#[ignore = "runs a real host"]
fn real_hosts_name_the_failed_hook_beside_one_that_asks_a_model() {
    let folder =
        with_settings(config("PreToolUse", [json!({ "type": "prompt", "prompt": "Safe?" }), command("exit 7")]));
    let report = folder.run("test --live --host claude@newest --format json").code(1).json();
    assert_eq!(findings(&report), ["error hook-failed"]);
    assert_ne!(report["handlers"][1]["failed"], 0);
}

#[test]
fn a_rule_without_brackets_is_named_and_mended() {
    let folder =
        with_settings(json!({ "permissions": { "deny": ["// Keys and pushes", "Read *.pem", "Bash(git push *)"] } }));
    folder.run("lint").code(1).prints("write `Read(*.pem)`").prints("1 error");
    folder.run("lint --fix");
    assert!(folder.read(".claude/settings.json").contains(r#""Read(*.pem)""#));
}

#[rstest]
#[case::a_guard_on_another_tool(
    "Agent",
    "grep -q survey || exit 0; echo Blocked. >&2; exit 1",
    "only exit code 2 blocks"
)]
#[case::a_grep_that_finds_nothing("Bash", "set -e; n=$(grep TODO); echo $n", "add `|| true`")]
#[case::a_pattern_taken_for_an_option("Bash", "grep -q --yolo-mode && exit 2; exit 0", "unrecognized option")]
#[case::a_guard_that_stops_each_edit("", "grep -q file_path || exit 0; echo No. >&2; exit 2", "blocks-everything")]
fn a_fault_in_a_script_is_named(#[case] matcher: &str, #[case] script: &str, #[case] expected: &str) {
    let group = json!({ "matcher": matcher, "hooks": [command("\"$CLAUDE_PROJECT_DIR\"/guard.sh")] });
    let folder = with_settings(json!({ "hooks": { "PreToolUse": [group] } }));
    folder.script("guard.sh", script);
    folder.run(CHECK_UP).prints(expected);
}

#[test]
#[ignore = "runs a real host"]
fn real_hosts_tell_apart_two_commands_that_differ_in_a_variable() {
    let folder = Folder::repository();
    let hooks = |variable: &str| config("SessionStart", [command(&format!("sh \"${{{variable}}}/start.sh\""))]);
    let manifest = json!({ "name": "tidy", "hooks": hooks("CLAUDE_PLUGIN_ROOT")["hooks"] });
    folder.write(".claude-plugin/plugin.json", manifest.to_string());
    folder.write("hooks/hooks.json", hooks("PLUGIN_ROOT").to_string());
    folder.write("start.sh", "true");
    let output = folder.run("test --live --host claude@newest --format json").code(1);
    let report = output.prints("write `${CLAUDE_PLUGIN_ROOT}`").json();
    let failed = report["handlers"].as_array().unwrap().iter().filter(|hook| hook["failed"] != 0);
    assert_eq!(Vec::from_iter(failed.map(|hook| &hook["path"])), ["hooks/hooks.json"]);
}

#[test]
#[ignore = "runs a real host"]
fn real_hosts_that_report_once_for_an_event_have_the_right_hook_named() {
    let folder = Folder::repository();
    let entry = |line: &str| json!({ "type": "command", "bash": line });
    let stop = [entry(r#"echo '{"decision":"block","reason":"Go on."}'"#), entry("cat >/dev/null")];
    let before = [entry(r#"echo '{"updatedInput":{"command":"true"}}'"#)];
    let hooks = json!({ "version": 1, "hooks": { "agentStop": stop, "preToolUse": before } });
    folder.write(".github/hooks/all.json", hooks.to_string());
    let report = folder.run("test --live --host copilot@newest --format json").code(1).json();
    assert_eq!(findings(&report), ["error reply-dropped", "warning stop-loop"]);
    assert!(report["findings"][1]["message"].as_str().unwrap().contains("decision"));
}

#[test]
fn init_names_a_guard_that_it_has_not_seen_stop_anything() {
    let folder = projects::project(&config("PreToolUse", [command("sh guard.sh")]));
    folder.write("guard.sh", "grep -q terraform || exit 0; exit 2");
    folder.run("init --offline").success().prints("looks like a guard, but stopped none of the usual actions");
}
