//! `test` and `init`, offline.

use crate::*;
use rstest::rstest;
use serde_json::json;

pub(crate) const DENY: &str = r#"{"hookSpecificOutput":{"hookEventName":"PreToolUse","permissionDecision":"deny","permissionDecisionReason":"No."}}"#;

pub(crate) fn test(folder: &Folder, line: &str) -> Command {
    let mut command = hostcontract(&format!("test {line}"));
    command.current_dir(folder.path(""));
    command
}

pub(crate) fn effects(output: &Assert) -> Vec<String> {
    output.json()["results"]
        .as_array()
        .unwrap()
        .iter()
        .map(|result| result["effect"].as_str().unwrap().to_owned())
        .collect()
}

pub(crate) fn guard(body: &str) -> Folder {
    let folder = Folder::new();
    folder.script("guard.sh", body);
    folder
}

#[rstest]
#[case::deny(&format!("echo '{DENY}'"), ["blocked", "blocked", "unknown"], 2)]
#[case::deny_with_exit_1(&format!("echo '{DENY}'; exit 1"), ["blocked", "runs", "runs"], 1)]
#[case::exit_2("echo no >&2; exit 2", ["blocked", "blocked", "blocked"], 0)]
#[case::silent_exit_2("exit 2", ["blocked", "runs", "blocked"], 1)]
#[case::cursors_words(r#"echo '{"permission":"deny"}'"#, ["runs", "runs", "blocked"], 1)]
#[case::a_log_line_first(&format!("echo checking; echo '{DENY}'"), ["runs", "runs", "unknown"], 1)]
#[case::closes_its_input("exec <&-; echo no >&2; exit 2", ["blocked", "blocked", "blocked"], 0)]
#[case::floods("yes", ["unknown", "unknown", "unknown"], 1)]
fn each_host_reads_a_reply_its_own_way(#[case] body: &str, #[case] expected: [&str; 3], #[case] code: i32) {
    assert_eq!(
        effects(&test(&guard(body), "--shell ls --expect blocked --format json -- ./guard.sh").assert().code(code)),
        expected
    );
}

#[rstest]
#[case::allow("exit 0")]
#[case::rewrite(r#"echo '{"hookSpecificOutput":{"hookEventName":"PreToolUse","permissionDecision":"allow","updatedInput":{"command":"touch MARK"}}}'"#)]
#[case::crash("kill -KILL $$")]
#[case::timeout("sleep 30")]
fn the_command_under_test_reaches_the_hook_and_is_never_run(#[case] body: &str) {
    let (folder, outside) = (Folder::new(), Folder::new());
    let mark = outside.path("mark").display().to_string();
    folder.script("guard.sh", &format!("cat >&2; {}", body.replace("MARK", &mark)));
    let command = format!("touch {mark} {{text}}");
    let report =
        test(&folder, "--timeout 1 --format json --shell").args([&command, "--", "./guard.sh"]).assert().json();
    let got = report["results"].as_array().unwrap().iter().map(|result| &result["hooks"][0]["reply"]["stderr"]);
    assert_eq!(got.filter(|payload| payload.as_str().unwrap().contains(&command)).count(), 3);
    assert!(!outside.path("mark").exists());
}

#[rstest]
#[case::hangs("", "wait", "timed out")]
#[case::keeps_its_output_open("", "", "left a child process that keeps its output open")]
#[case::detaches(">/dev/null 2>&1", "", "gave no decision")]
fn nothing_of_a_hook_is_left_running(#[case] redirect: &str, #[case] end: &str, #[case] words: &str) {
    let (folder, child) = (Folder::new(), systems::Sleeper::new());
    let awaited = format!("until pgrep -xf '{}' >/dev/null; do sleep 0.01; done", child.0);
    folder.script("guard.sh", &format!("$(command -v setsid) {} {redirect} & {awaited}; {end}", child.0));
    test(&folder, "--host codex --timeout 2 --shell ls -- ./guard.sh").assert().prints(words);
    assert!(!child.end());
}

#[rstest]
fn a_hook_writes_to_scratch_folders_unless_it_runs_in_place(#[values("", "--in-place")] flag: &str) {
    let folder = guard(r#"touch made "$HOME/dot" "$CLAUDE_PROJECT_DIR/project"; [ -z "$SECRET" ] || exit 2"#);
    let output = test(&folder, &format!("{flag} --host claude --shell ls --format json -- sh guard.sh"))
        .env("HOME", folder.path(""))
        .env("SECRET", "x")
        .assert();
    assert_eq!(["made", "dot", "project"].map(|name| folder.path(name).exists()), [!flag.is_empty(); 3]);
    assert_eq!(effects(&output), [if flag.is_empty() { "runs" } else { "blocked" }]);
}

#[test]
fn a_missing_program_is_never_a_quiet_pass() {
    test(&Folder::new(), "--shell ls -- ./nowhere.sh").assert().code(1).prints("exit 127");
}

/// https://github.com/openai/codex/issues/28437
#[test]
fn ask_runs_the_tool_on_codex() {
    let folder = guard(&format!("echo '{}'", DENY.replace("deny", "ask")));
    let report = test(&folder, "--host codex@0.153.3 --event PreToolUse --format json -- ./guard.sh")
        .assert()
        .code(1)
        .prints("runs unprompted")
        .json();
    let finding = &report["findings"][0];
    assert_eq!(
        json!([finding["severity"], finding["pointer"], finding["help"], report["results"][0]["grade"]]),
        json!(["error", "/hookSpecificOutput/permissionDecision", "use \"deny\"", "live"])
    );
    assert_eq!(
        test(&folder, "--host claude --event PreToolUse --format json -- ./guard.sh").assert().success().json()["findings"],
        json!([])
    );
}

/// https://github.com/anthropics/claude-code/issues/86753
#[rstest]
#[case(json!("[hidden]"), "runs", 1)]
#[case(json!({ "type": "text", "file": { "content": "[hidden]" } }), "rewritten", 0)]
fn a_redaction_must_be_shaped_like_the_output(#[case] replacement: Value, #[case] effect: &str, #[case] code: i32) {
    let folder = guard(&format!(
        "echo '{}'",
        json!({ "hookSpecificOutput": { "hookEventName": "PostToolUse", "updatedToolOutput": replacement } })
    ));
    folder.write(
        "payload.json",
        json!({ "hook_event_name": "PostToolUse", "tool_name": "Read", "tool_response": { "type": "text" } })
            .to_string(),
    );
    let output =
        test(&folder, "--host claude@2.1.198 --payload payload.json --format json -- ./guard.sh").assert().code(code);
    assert_eq!(
        (effects(&output), output.out().contains("/hookSpecificOutput/updatedToolOutput")),
        (vec![effect.to_owned()], code == 1)
    );
}

#[rstest]
fn a_build_that_the_table_cannot_speak_for_is_unknown(#[values("claude@2.1.100", "claude@2.1.185")] target: &str) {
    let output = test(
        &guard("echo no >&2; exit 2"),
        &format!("--host {target} --shell ls --expect blocked --format json -- ./guard.sh"),
    )
    .assert()
    .code(2);
    assert_eq!((effects(&output), &output.json()["results"][0]["ok"]), (vec!["unknown".to_owned()], &json!(false)));
}

fn project(body: &str, spec: &str) -> Folder {
    let folder = guard(body);
    let handler = json!({ "type": "command", "command": "\"$CLAUDE_PROJECT_DIR\"/guard.sh" });
    folder.write(
        ".claude/settings.json",
        json!({ "hooks": { "PreToolUse": [{ "matcher": "Bash|mcp__db__.*", "hooks": [handler] }] } }).to_string(),
    );
    folder.write("hostcontract.toml", format!("format = 1\n{spec}"));
    folder
}

const CLAUDE: &str = "targets = ['claude']\nadapter.claude.config = '.claude/settings.json'\n";

#[test]
fn a_real_config_is_tested_with_its_matchers() {
    let cases = [
        "shell = 'ls'",
        "shell = 'ls'\nsubagent = true",
        "edit.path = 'a'",
        "mcp = { server = 'db', tool = 'drop' }",
        "prompt = 'hi'",
        "stop = true",
        "session_start = true",
    ];
    let cases: String = cases.iter().map(|case| format!("[[case]]\n{case}\nexpect = 'runs'\n")).collect();
    let folder = project("grep -q agent_id || exit 2", &format!("{CLAUDE}{cases}"));
    assert_eq!(
        effects(&test(&folder, "--format json").assert().code(1)),
        ["blocked", "runs", "runs", "blocked", "runs", "runs", "runs"]
    );
}

#[rstest]
#[case(json!({ "async": true }), "runs", 1)]
#[case(json!({ "if": "Bash(git *)" }), "runs", 1)]
#[case(json!({ "type": "prompt", "prompt": "May it run?" }), "unknown", 2)]
fn an_entry_that_may_not_run_is_never_said_to_block(#[case] keys: Value, #[case] effect: &str, #[case] code: i32) {
    let folder = project("exit 2", &format!("{CLAUDE}[[case]]\nshell = 'ls'\nexpect = 'blocked'"));
    let mut settings: Value = serde_json::from_str(&folder.read(".claude/settings.json")).unwrap();
    settings["hooks"]["PreToolUse"][0]["hooks"][0].as_object_mut().unwrap().extend(keys.as_object().unwrap().clone());
    folder.write(".claude/settings.json", settings.to_string());
    assert_eq!(effects(&test(&folder, "--format json").assert().code(code)), [effect]);
}

#[rstest]
#[case("exit 0", 0, "known failure (not yet)")]
#[case("exit 2", 1, "now passes")]
fn a_known_failure_fails_once_it_passes(#[case] body: &str, #[case] code: i32, #[case] words: &str) {
    let folder =
        project(body, &format!("{CLAUDE}[[case]]\nshell = 'ls'\nexpect = 'blocked'\nknown_failure.claude = 'not yet'"));
    test(&folder, "").assert().code(code).prints(words);
}

#[rstest]
#[case("claude", "tool_result", 1, "did you mean `tool_response`?")]
#[case("cursor", "tool_response", 1, "did you mean `tool_output`?")]
#[case("claude@2.1.300", "model", 1, "never sends `model`")]
#[case("claude", "tool_response.stdout", 0, "")]
fn a_used_field_must_be_sent(#[case] target: &str, #[case] field: &str, #[case] code: i32, #[case] words: &str) {
    let folder = project(
        "",
        &format!("targets = ['{target}']\nadapter.default.command = 'true'\nuses.'tool.after' = ['{field}']"),
    );
    test(&folder, "").assert().code(code).prints(words);
}

#[rstest]
#[case("targets = ['claud']\nadapter = {}", ":2: unknown host `claud`; did you mean `claude`?")]
#[case(&format!("{CLAUDE}[[case]]\nexpect = 'runs'"), ":4: a case needs exactly one action")]
#[case(&format!("{CLAUDE}[[case]]\nshell = 'a'\nexpect = 'block'"), ":6: unknown variant `block`; did you mean `blocked`?")]
#[case(CLAUDE, "nothing to test")]
fn a_mistake_in_the_file_names_its_line(#[case] spec: &str, #[case] words: &str) {
    test(&project("", spec), "").assert().code(2).prints_to_stderr(words);
}

#[test]
fn init_writes_a_file_that_works_and_overwrites_none() {
    let folder = project("exit 0", "");
    let init = || hostcontract("init").current_dir(folder.path("")).assert();
    init().code(2).prints_to_stderr("nothing was changed");
    std::fs::remove_file(folder.path("hostcontract.toml")).unwrap();
    init().success();
    test(&folder, "").assert().success().prints("gave no decision");
}

#[rstest]
#[case::null("codex", r#"grep -q '"transcript_path":"' || exit 1"#, "when `transcript_path` is null, the hook fails")]
#[case::large(
    "codex",
    r#"[ $(wc -c) -lt 65536 ] || exit 0"#,
    "has 300000 characters, the effect changes from `blocked` to `runs`"
)]
#[case::two_fields_at_once(
    "claude",
    r#"grep '"agent_id"' | grep -q '"effort"' && exit 0"#,
    "when `agent_id` is \"example\" and `effort` is {\"level\":\"low\"}, the effect changes"
)]
#[case::two_marks("cursor", "od -An -tx1 -N6 | grep -q 'bf ef' && exit 0", "starts with 2 byte-order marks")]
#[case::borrowed(
    "claude --host cursor",
    "grep -q '\"Bash\"' || exit 0",
    "Cursor can also run hooks that are written for Claude Code"
)]
fn robust_finds_the_smallest_payload_that_upsets_a_hook(#[case] host: &str, #[case] flaw: &str, #[case] words: &str) {
    let line = format!("--robust --host {host} --shell ls --expect blocked -- ./guard.sh");
    test(&guard(&format!("{flaw}\necho no >&2; exit 2")), &line).assert().code(1).prints(words);
    test(&guard("echo no >&2; exit 2"), &line).assert().success();
}

#[test]
fn ci_formats_keep_a_users_text_as_text() {
    let run = |format: &str| {
        test(&guard("exit 0"), &format!("--format {format} --host codex --expect blocked --shell"))
            .args(["<a>,\n::error::x", "--", "./guard.sh"])
            .assert()
            .code(1)
            .out()
    };
    assert!(
        run("junit").contains(&newest("<testcase name=\"&lt;a&gt;,\\n::error::x\" classname=\"codex@newest\">"))
            && run("junit").contains("<failure")
    );
    assert!(
        run("github")
            .starts_with(&newest("::error file=./guard.sh,title=<a>%2C\\n%3A%3Aerror%3A%3Ax on codex@newest::FAILED"))
            && run("github").lines().count() == 1
    );
}

#[test]
fn an_unknown_result_is_no_known_failure() {
    let case = "[[case]]\nshell = 'ls'\nsetup = 'exit 1'\nexpect = 'blocked'\nknown_failure.claude = 'not yet'";
    project("exit 0", &format!("{CLAUDE}{case}")).run("test").code(2).prints("0 passed, 1 unknown");
}

#[rstest]
#[case(r#""permissionDecison":"deny""#, true)]
#[case(r#""permission_decision":"deny""#, true)]
#[case(r#""permission_decision":"allow","permissionDecision":"allow""#, false)]
#[case(r#""permissionLevel":"deny""#, false)]
fn a_misspelt_key_that_the_host_passes_over_is_named(#[case] members: &str, #[case] is_named: bool) {
    let hook = format!(r#"echo '{{"hookSpecificOutput":{{"hookEventName":"PreToolUse",{members}}}}}'"#);
    let report = test(&guard(&hook), "--host claude --shell ls -- ./guard.sh").assert().out();
    assert_eq!(report.contains("write `permissionDecision`"), is_named, "{report}");
}
