//! A text counts as a hook's only if a hook has given it, and a hook that asks the model counts like any other.

use crate::projects::{command, config, project};
use crate::systems::User;
use crate::*;
use rstest::rstest;
use serde_json::json;

fn run(folder: &Folder, line: &str) -> Assert {
    let node = which::which("node").unwrap().canonicalize().unwrap();
    let mut program = hostcontract(line);
    program.current_dir(folder.path("")).env_clear().env("HOME", folder.path("home"));
    program.env("PATH", format!("{}:/usr/bin:/bin", node.parent().unwrap().display()));
    program.env("HOSTCONTRACT_CACHE", real_hosts::cache_for(User::Own, "claude@newest", folder)).assert()
}

fn write_cases(folder: &Folder, target: &str, cases: &str) {
    let start = format!("format = 1\ntargets = ['{target}']\nadapter.default.project = '.'\n");
    folder.write("hostcontract.toml", newest(&(start + cases)));
}

#[rstest]
#[case(
    "copilot@newest",
    ".github/hooks/own.json",
    r#"{"version":1,"hooks":{"sessionStart":[{"type":"command","bash":"echo '{\"additionalContext\":\"from-the-hook\"}'"}]}}"#
)]
#[case(
    "pi@newest",
    ".pi/extensions/own.js",
    r#"export default (pi) => pi.on("before_agent_start", (event) => ({ systemPrompt: event.systemPrompt + " from-the-hook" }));"#
)]
#[case(
    "opencode@1.19.6",
    ".opencode/plugins/own.js",
    r#"export const own = async () => ({ "experimental.chat.system.transform": async (_, out) => { out.system.push("from-the-hook"); } });"#
)]
#[ignore = "runs a real host"]
fn context_is_only_what_a_hook_has_added(#[case] target: &str, #[case] file: &str, #[case] hook: &str) {
    let folder = project(&json!({}));
    folder.write(file, hook);
    folder.write("AGENTS.md", "from-the-instructions");
    let cases = [
        "session_start = true\ncontext = 'from-the-hook'",
        "steps = [{ session_start = true, context = 'from-the-hook' }, { prompt = 'from-the-hook' }]",
        "prompt = 'from-the-user'\ncontext.lacks = 'from-the-user'",
        "prompt = 'from-the-user'\ncontext = 'from-the-user'",
        "session_start = true\ncontext = 'from-the-instructions'",
        "session_start = true\ncontext.is = 'from-the'",
    ];
    write_cases(&folder, target, &String::from_iter(cases.map(|case| format!("[[case]]\n{case}\n"))));
    let report = run(&folder, "test --live --format json").code(1).json();
    let passed = Vec::from_iter(report["results"].as_array().unwrap().iter().map(|result| result["ok"] == true));
    assert_eq!(passed, [true, true, true, true, false, false, false], "{report:#}");
}

#[rstest]
#[ignore = "runs a real host"]
fn a_hook_that_asks_the_model_has_run_and_has_a_reason(#[values("--live", "--offline")] judge: &str) {
    let script = command("grep -q 'reset --hard' || exit 0; echo no >&2; exit 2");
    let folder =
        project(&config("PreToolUse", [script, json!({ "type": "prompt", "prompt": "Is it safe? $ARGUMENTS" })]));
    let cases = "[[case]]\nshell = 'ls'\nmodel_says = { ok = false, reason = 'too risky' }\nreason = 'too risky'\n\
        [[case]]\nshell = 'git reset --hard'\nexpect = 'blocked'";
    write_cases(&folder, "claude@newest", cases);
    let report = run(&folder, &format!("test {judge}")).success();
    assert!(!report.out().contains("no case triggered"), "{}", report.out());
    let protect = "defaults.model_says.ok = true\n[[protect]]\nresult = 'discard-changes'";
    write_cases(&folder, "claude@newest", protect);
    let report = run(&folder, "test --offline").code(1);
    assert!(!report.out().contains("model_says"), "{}", report.out());
}

#[rstest]
#[case("true", 0)]
#[case("false", 1)]
#[ignore = "runs a real host"]
fn a_text_that_is_added_again_after_a_compaction_is_found(#[case] goes_on: &str, #[case] code: i32) {
    let folder = project(&json!({}));
    let hook = r#"export default (pi) => {
        let adds = true;
        pi.on("session_compact", () => { adds = GOES_ON; });
        pi.on("context", ({ messages }) => adds ? { messages: [{ role: "user", content: "from-the-hook" }, ...messages] } : undefined);
    };"#;
    folder.write(".pi/extensions/own.js", hook.replace("GOES_ON", goes_on));
    write_cases(&folder, "pi@newest", "[[case]]\nevent = 'compact.after'\ncontext = 'from-the-hook'");
    run(&folder, "test --live").code(code);
}

#[rstest]
#[case::to_the_system_prompt(
    r#""before_agent_start", (event) => ({ systemPrompt: event.systemPrompt + " from-the-hook" })"#,
    0
)]
#[case::before_the_messages(
    r#""context", ({ messages }) => ({ messages: [{ role: "user", content: "from-the-hook" }, ...messages] })"#,
    2
)]
#[ignore = "runs a real host"]
fn a_text_that_is_added_to_every_request_does_not_fail_a_later_step(#[case] function: &str, #[case] code: i32) {
    let folder = project(&json!({}));
    folder.write(".pi/extensions/own.js", format!("export default (pi) => pi.on({function});"));
    let step = "{ prompt = 'Hello.', context = 'from-the-hook' }";
    write_cases(&folder, "pi@newest", &format!("[[case]]\nsteps = [{step}, {step}]"));
    run(&folder, "test --live").code(code);
}

#[test]
#[ignore = "runs a real host"]
fn a_compaction_after_several_turns_is_awaited() {
    let folder = project(&json!({}));
    let hook = r#"export default (pi) => {
        let adds = false;
        pi.on("session_compact", () => { adds = true; });
        pi.on("context", ({ messages }) => adds ? { messages: [{ role: "user", content: "from-the-hook" }, ...messages] } : undefined);
    };"#;
    folder.write(".pi/extensions/own.js", hook);
    let steps = "{ prompt = 'One.' }, { prompt = 'Two.' }, { event = 'compact.after', context = 'from-the-hook' }";
    let later = "{ event = 'compact.after' }, { after_shell = 'ls', context.lacks = 'from-the-hook' }";
    write_cases(&folder, "pi@newest", &format!("[[case]]\nsteps = [{steps}]\n[[case]]\nsteps = [{later}]"));
    run(&folder, "test --live").code(2).prints("4 passed, 1 unknown");
}

#[test]
#[ignore = "runs a real host"]
fn a_case_of_init_fails_without_its_hook_although_a_rule_stops_the_action_too() {
    let mut settings = config("PreToolUse", [command("sh guard.sh")]);
    settings["permissions"] = json!({ "deny": ["Bash(rm -rf:*)"] });
    let folder = project(&settings);
    std::fs::remove_dir_all(folder.path(".codex")).unwrap();
    folder.write("guard.sh", "grep -q 'rm -rf' || exit 0; echo 'Use the bin.' >&2; exit 2");
    run(&folder, "init --live").success();
    run(&folder, "test --live").success();
    folder.write("guard.sh", "exit 0");
    run(&folder, "test --live").code(1).prints("expected the reason to contain \"Use the bin.\"");
}

#[rstest]
#[case("copilot@newest", "did not load the skill")]
#[case("pi@newest", "has no tool for skills")]
#[ignore = "runs a real host"]
fn a_skill_that_does_not_exist_is_no_pass(#[case] target: &str, #[case] words: &str) {
    let folder = project(&config("PreToolUse", [command("true")]));
    write_cases(&folder, target, "[[case]]\nskill = 'missing'\nshell = 'ls'\nexpect = 'runs'");
    run(&folder, "test --live").code(2).prints(words);
}

#[test]
#[ignore = "runs a real host"]
fn a_tool_that_fails_in_its_own_words_fails_its_step() {
    let folder = Folder::new();
    folder.write("mine.toml", "format = 1\n[[turn]]\nsteps = [{ tool = { name = 'skill', input.skill = 'missing' } }]");
    run(&folder, "live copilot@newest --scenario mine.toml").code(1).prints("0 of 1 step passed");
}

#[test]
#[ignore = "runs a real host"]
fn an_observed_payload_has_no_sample_value() {
    let folder = project(&config("SessionStart", [command("true")]));
    write_cases(&folder, "copilot@newest", "[[case]]\nsession_start = true");
    let report = run(&folder, "test --live --format json").success().json();
    let payload = &report["results"][0]["hooks"][0]["payload"];
    assert!(payload["session_id"].is_string() && payload["timestamp"] != "2026-01-01T00:00:00.000Z", "{payload}");
}

#[rstest]
#[case(json!({ "async": true }), 0)]
#[case(json!({ "timeout": 2 }), 1)]
#[ignore = "runs a real host"]
fn a_hook_that_the_end_of_the_session_cuts_off_has_not_timed_out(#[case] mut entry: Value, #[case] code: i32) {
    (entry["type"], entry["command"]) = ("command".into(), "sleep 60".into());
    let mut settings = config("Stop", [entry]);
    settings["hooks"]["SessionEnd"] = json!([{ "hooks": [command("true")] }]);
    let folder = project(&settings);
    write_cases(&folder, "claude@newest", "[[case]]\nsession_end = true");
    run(&folder, "test --live").code(code);
}

#[rstest]
#[case("from-the-hook", 0)]
#[case("something to compact", 1)]
#[ignore = "runs a real host"]
fn the_text_of_a_hook_before_a_compaction_is_found(#[case] text: &str, #[case] code: i32) {
    let folder = project(&config("PreCompact", [command("echo from-the-hook")]));
    write_cases(&folder, "claude@newest", &format!("[[case]]\ncompaction = true\ncontext = '{text}'"));
    run(&folder, "test --live").code(code);
}
