//! Steps, assertions and the flags around them, offline.

use crate::projects::{BLOCK, command, config, guarded_by, project};
use crate::*;
use rstest::rstest;
use serde_json::json;

pub(crate) fn with_cases(folder: Folder, targets: &str, cases: &str) -> Folder {
    folder.write(
        "hostcontract.toml",
        newest(&format!("format = 1\ntargets = [{targets}]\nadapter.default.project = '.'\n[[case]]\n{cases}")),
    );
    folder
}

/// A project whose hooks add context, rewrite, redact, log and block, on both hosts.
pub(crate) fn busy_project() -> Folder {
    let says = |event: &str, mut members: Value| {
        members["hookEventName"] = json!(event);
        format!("echo '{}'", json!({ "systemMessage": format!("{event} shows this."), "hookSpecificOutput": members }))
    };
    let rewrite = says(
        "PreToolUse",
        json!({ "permissionDecision": "allow", "updatedInput": { "command": "ls -l" }, "additionalContext": "It was made longer." }),
    );
    let redact = r#"echo '{"decision":"block","reason":"Hidden."}'"#;
    let hooks = [
        ("SessionStart", r#"echo "Started by $(jq -r .source) in $MODE mode.""#.to_owned()),
        (
            "UserPromptSubmit",
            format!(
                "grep -q secret && {{ {BLOCK}; }}; {}",
                says("UserPromptSubmit", json!({ "additionalContext": "Be brief." }))
            ),
        ),
        ("PreToolUse", format!("case $(jq -r .tool_input.command) in ls) {rewrite};; rm*) {BLOCK};; esac")),
        (
            "PostToolUse",
            format!(
                "input=$(cat); echo \"$input\" | jq -r .tool_name >>\"$HOME/log\"; case $input in *TOKEN*) {redact};; esac"
            ),
        ),
        ("Stop", "jq -e .stop_hook_active >/dev/null || { echo Go on. >&2; exit 2; }".to_owned()),
        ("SessionEnd", "echo over >ended".to_owned()),
    ];
    let events: serde_json::Map<_, _> =
        hooks.into_iter().map(|(event, line)| (event.to_owned(), json!([{ "hooks": [command(&line)] }]))).collect();
    project(&json!({ "hooks": events }))
}

pub(crate) const SESSION: &str = r#"
env.MODE = "strict"
files."src/a.txt" = "old"
steps = [
  { session_start = true, context.is = "Started by startup in strict mode." },
  { prompt = "Hello.", expect = "runs", context.is = "Be brief.", message.is = "UserPromptSubmit shows this." },
  { shell = "ls", expect = "rewritten", input.is = "ls -l", context.is = "It was made longer.", within_ms = 600000 },
  { cd = "src", shell = "rm -r .", expect = "blocked", reason.is = "No.", input.absent = true },
  { after_shell = { command = "env", stdout = "A=1" }, expect = "runs", output.is = "A=1" },
  { after_edit = { path = "src/a.txt", content = "new\n" }, expect = "runs", files_after."src/a.txt".is = "new\n" },
  { tool = { name = "mcp__db__find", output = "Found." }, output.is = "Found.", files_after."~/log" = "mcp__db__find" },
  { stop = true, expect = "blocked", reason.is = "Go on." },
  { stop.again = true, expect = "runs", reason.absent = true },
  { prompt = "The secret is 1.", expect = "blocked", reason = "No.", context.absent = true },
  { session_start = "resume", context = "by resume" },
  { session_start = "clear", context = "by clear" },
  { session_start = "compact", context = "by compact" },
]

[[case]]
session_end = true
files_after.ended = "over"

[[case]]
stop.again = true
expect = "runs"

[[case]]
hosts = ["HOST"]
after_shell = { command = "env", stdout = "TOKEN=1" }
"#;

/// The end of the last case of `SESSION`, which is not the same on both hosts.
pub(crate) fn session_on(host: &str) -> String {
    SESSION.replace("HOST", host)
        + if host == "codex" {
            "expect = 'rewritten'\noutput.is = 'Hidden.'"
        } else {
            "expect = 'runs'\noutput = 'TOKEN'\ncontext.is = 'Hidden.'"
        }
}

#[rstest]
fn a_session_keeps_its_state_from_step_to_step(#[values("claude", "codex")] host: &str) {
    let report =
        with_cases(busy_project(), &format!("'{host}'"), &session_on(host)).run("test --format json").success().json();
    assert_eq!(report["results"].as_array().unwrap().len(), 16);
}

#[rstest]
#[case("shell = 'rm x'\nreason = 'Yes'", r#"expected the reason to contain "Yes", but it is "No.""#)]
#[case("shell = 'true'\nreason = 'No'", "but there is none")]
#[case("prompt = 'x'\ncontext.lacks = 'brief'", r#"expected the context to not contain "brief""#)]
#[case("prompt = 'x'\nmessage.matches = '^shows'", "expected the message to match")]
#[case("shell = 'ls'\ninput.is = 'ls'", r#"but it is "ls -l""#)]
#[case("after_shell = 'ls'\noutput.absent = true", "expected the output to be absent")]
#[case("session_end = true\nfiles_after.ended.absent = true", "expected the file ended to be absent")]
#[case("session_end = true\nfiles_after.endet.lacks = 'x'", "expected the file endet to exist")]
#[case("shell = 'ls'\nfiles.'d/x' = ''\nfiles_after.d.absent = true", "expected the file d to be absent")]
#[case("shell = 'ls'\nwithin_ms = 0", "to take at most 0 ms")]
fn each_assertion_can_fail(#[case] case: &str, #[case] words: &str) {
    with_cases(busy_project(), "'claude'", case).run("test").code(1).prints(words);
}

#[rstest]
#[case("shell = 'a'\nreason = ''", ":6: in `reason`, the assertion is empty")]
#[case("shell = 'a'\nreason.matches = '('", "is not a valid regular expression")]
#[case("shell = 'a'\nreason.iss = 'x'", "did you mean `is`?")]
#[case("stop.sayd = 'x'", "did you mean `said`?")]
#[case("shell = 'a'\noutput = 'x'", "the assertion `output` checks what the model gets")]
#[case("shell = 'a'\nfiles.'../x' = ''", "is not inside the project")]
#[case("expect = 'runs'\nsteps = [{ shell = 'a' }]", "is outside `steps`")]
#[case("steps = [{ session_end = true }, { shell = 'a' }]", "no step can follow")]
#[case("steps = [{ shell = 'a' }, { cd = 'x' }]", "`cd` is not followed")]
#[case("shell = 'a'\nsetup = 'echo why >&2; false'", "its `setup` failed (exit 1: why)")]
#[case("tool.name = 'WebFetsh'", "did you mean `WebFetch`?")]
#[case("tool = { name = 'WebFetch', input.url = 'a' }", "whose input has no `prompt`")]
#[case("shell = 'a'\nfiles_after.'*.txt'.absent = true", "does not expand patterns or variables")]
#[case(
    "tool = { name = 'Edit', input = { file_path = 'a', old_string = 'b', new_string = 'c' } }",
    "the file to edit is missing"
)]
fn a_mistake_in_a_case_is_named(#[case] case: &str, #[case] words: &str) {
    with_cases(guarded_by(command("true")), "'claude'", case).run("test").code(2).says(words);
}

#[test]
fn a_tool_changes_the_copy_or_makes_later_steps_unknown() {
    let edit = "files.a = 'one two'\ntool = { name = 'Edit', input = { file_path = 'a', old_string = 'two', new_string = '2' } }\nfiles_after.a.is = 'one 2'";
    with_cases(guarded_by(command("true")), "'claude'", edit).run("test").success();
    let patch = "steps = [{ tool = { name = 'apply_patch', input.command = 'x' } }, { stop = true }]";
    with_cases(guarded_by(command("true")), "'codex'", patch).run("test").code(2).prints("1 passed, 1 unknown");
}

#[test]
fn a_file_with_crlf_means_the_same() {
    let folder = with_cases(
        guarded_by(command("true")),
        "'claude'",
        "setup = '''\necho a >z\n'''\nshell = 'ls'\nfiles_after.z.is = '''\na\n'''",
    );
    folder.replace("hostcontract.toml", "\n", "\r\n");
    folder.run("test").success();
}

#[test]
fn accept_drops_a_stale_text_and_never_turns_a_table_around() {
    let folder = with_cases(busy_project(), "'claude'", "shell = 'ls'\nreason = 'gone'\ninput.lacks = '-l'");
    folder.run("test --accept --force").code(1).prints("expected the input to not contain");
    assert!(!folder.read("hostcontract.toml").contains("gone"));
}

#[rstest]
#[case::effect("expect = 'blocked'\nreason = 'lose work'", "it expects `blocked`, but the effect is `runs`")]
#[case::text("context = 'a warning'", "its assertion `context` fails")]
fn accept_leaves_an_assertion_that_fails(#[case] assertion: &str, #[case] words: &str) {
    let folder = with_cases(guarded_by(command("true")), "'claude'", &format!("shell = 'ls'\n{assertion}"));
    let before = folder.read("hostcontract.toml");
    folder.run("test --accept").code(1).prints_to_stderr(words).prints_to_stderr("add --force");
    assert_eq!(folder.read("hostcontract.toml"), before);
}

#[test]
fn accept_keeps_what_was_saved_while_it_ran() {
    let pause = systems::Sleeper::new();
    let hook = format!("grep -q waiting || exit 0; {}; exit 0", pause.0);
    let folder = with_cases(guarded_by(command(&hook)), "'claude'", "shell = 'ls'\n[[case]]\nshell = 'waiting'\n");
    let edited = folder.read("hostcontract.toml").replace("waiting", "edited").replacen(
        "[[case]]",
        "[[case]]\nshell = 'new'\n[[case]]",
        1,
    );
    std::thread::scope(|scope| {
        let running = scope.spawn(|| folder.run("test --accept"));
        assert!(pause.has_started());
        folder.write("hostcontract.toml", &edited);
        pause.end();
        running.join().unwrap().success().prints_to_stderr("`waiting` was not updated, because it was edited");
    });
    assert_eq!(folder.read("hostcontract.toml"), edited.replace("'ls'\n", "'ls'\nexpect = \"runs\"\n"));
}

#[test]
fn a_config_that_the_setup_writes_counts_and_stays_in_the_copy() {
    let case = "setup = 'mkdir .claude && cp made.json .claude/settings.json'\nshell = 'ls'\nexpect = 'blocked'";
    let folder = with_cases(Folder::repository(), "'claude'", case);
    folder.write("made.json", config("PreToolUse", [command(BLOCK)]).to_string());
    folder.run("test --in-place").success();
    assert!(!folder.path(".claude").exists());
}

#[test]
fn a_failure_shows_the_hooks_side_and_the_field_that_it_should_read() {
    let folder = with_cases(
        project(&config("PostToolUse", [command("sh redact.sh")])),
        "'claude'",
        "after_shell = 'env'\nexpect = 'rewritten'",
    );
    folder.write("redact.sh", "echo \"saw $(jq .tool_result) and $TOOL_INPUT\" >&2");
    let output = folder.run("test").code(1);
    output
        .prints(r#"got     {"tool_name":"Bash","tool_input":{"command":"env"}"#)
        .prints("stderr  saw null and")
        .prints("exit    0");
    output.prints("read `tool_response`").prints("does not set `$TOOL_INPUT`");
    folder.replace("hostcontract.toml", "rewritten", "runs");
    assert!(!folder.run("test").success().out().contains("got "));
    folder.run("test -v").success().prints("\"session_id\":");
}

#[test]
fn accept_writes_down_what_was_seen_and_keeps_the_layout() {
    let folder = with_cases(
        busy_project(),
        "'claude', 'codex'",
        "shell = 'rm x' # Kept.\r\nexpect = 'runs'\n[[case]]\nsteps = [{ shell = 'ls' }]\n[[case]]\nafter_shell = { command = 'a', stdout = 'TOKEN' }\n",
    );
    folder.run("test").code(1);
    folder
        .run("test --accept --force")
        .success()
        .prints_to_stderr("its hosts give different results")
        .prints_to_stderr("+expect = \"blocked\"");
    let text = folder.read("hostcontract.toml");
    assert!(
        text.contains("shell = 'rm x' # Kept.\r\nexpect = \"blocked\"\r\nreason = \"No.\"")
            && text.contains("input = \"ls -l\""),
        "{text}"
    );
    folder.run("test --accept").success().prints_to_stderr("saved the results of 0 steps");
    assert_eq!(folder.read("hostcontract.toml"), text);
}

#[test]
fn cases_are_picked_by_name_and_unreached_hooks_are_named() {
    let folder = with_cases(
        busy_project(),
        "'claude'",
        "name = 'Good'\nshell = 'true'\n[[case]]\nshell = 'rm x'\nexpect = 'runs'",
    );
    let report = folder.run("test --jobs 1").code(1).prints("hooks that no case triggered:").prints("SessionEnd").out();
    assert_eq!(report.lines().filter(|line| line.starts_with("not run")).count(), 2, "{report}");
    folder.run("test --case good").success();
    folder.run("test --case other").code(2).prints_to_stderr("no case has `other` in its name");
}

#[rstest]
#[case::read_through_its_name("jq .context_window >/dev/null", 1)]
#[case::read_under_a_computed_name("grep -c \"context_$(echo window)\" >&2; true", 1)]
#[case::not_read("jq .stop_hook_active >/dev/null", 0)]
fn a_diff_finds_the_fields_that_a_hook_depends_on(#[case] hook: &str, #[case] code: i32) {
    let folder = with_cases(project(&config("Stop", [command(hook)])), "'claude@2.1.358'", "stop = true");
    folder.run("diff claude@2.1.358 claude@2.1.300 --for hostcontract.toml").code(code);
}
