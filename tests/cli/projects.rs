//! `test` on whole projects and plugins, offline: what surrounds a reply.

use crate::adapters::{effects, test};
use crate::*;
use rstest::rstest;
use serde_json::json;

pub(crate) const BLOCK: &str = "echo No. >&2; exit 2";

/// A config with one group of `handlers` under `event`.
pub(crate) fn config(event: &str, handlers: impl IntoIterator<Item = Value>) -> Value {
    json!({ "hooks": { event: [{ "hooks": handlers.into_iter().collect::<Vec<_>>() }] } })
}

pub(crate) fn command(line: &str) -> Value {
    json!({ "type": "command", "command": line })
}

/// A repository in which both hosts have `config`.
pub(crate) fn project(config: &Value) -> Folder {
    let folder = Folder::repository();
    folder.write(".claude/settings.json", config.to_string());
    folder.write(".codex/hooks.json", config.to_string());
    folder
}

pub(crate) fn guarded_by(handler: Value) -> Folder {
    project(&config("PreToolUse", [handler]))
}

const BOTH: &str = "--project . --host claude --host codex --format json";

fn on_both(folder: &Folder, flags: &str) -> Assert {
    test(folder, &format!("{BOTH} {flags}")).assert()
}

#[rstest]
#[case::reads_descriptor_0("grep -q ls", ["blocked", "blocked"])]
#[cfg_attr(target_os = "linux", case::opens_dev_stdin("grep -q ls /dev/stdin", ["runs", "blocked"]))]
#[case::needs_a_final_newline("read -r line", ["blocked", "runs"])]
#[case::needs_the_folders_variable("test -n \"$CLAUDE_PROJECT_DIR\"", ["blocked", "runs"])]
#[case::reads_the_git_state("git symbolic-ref HEAD | grep -q main", ["blocked", "blocked"])]
#[case::reads_the_transcript(r#"test -s "$(sed 's/.*"transcript_path":"\([^"]*\)".*/\1/')""#, ["blocked", "blocked"])]
fn a_hook_is_started_as_each_host_starts_it(#[case] condition: &str, #[case] expected: [&str; 2]) {
    let folder = guarded_by(command(&format!("{condition} || exit 0; {BLOCK}")));
    assert_eq!(effects(&on_both(&folder, "--shell ls")), expected);
}

#[rstest]
#[case::zero_time_out(json!({ "type": "command", "command": "true", "timeout": 0 }), ["runs", "blocked"])]
#[case::fractional_time_out(json!({ "type": "command", "command": "true", "timeout": 1.5 }), ["blocked", "runs"])]
#[case::unknown_type(json!({ "type": "Command", "command": "true" }), ["runs", "runs"])]
fn a_neighbours_mistake_can_cost_the_guard(#[case] neighbour: Value, #[case] expected: [&str; 2]) {
    let folder = project(&config("PreToolUse", [command(BLOCK), neighbour]));
    assert_eq!(effects(&on_both(&folder, "--shell ls").code(1)), expected);
}

#[rstest]
#[case::switched_off(".claude/settings.local.json", r#"{"disableAllHooks":true}"#, ["runs", "blocked"])]
#[case::feature_off(".codex/config.toml", "features.hooks = false", ["blocked", "runs"])]
fn a_file_beside_the_config_can_switch_it_off(#[case] name: &str, #[case] text: &str, #[case] expected: [&str; 2]) {
    let folder = guarded_by(command(BLOCK));
    folder.write(name, text);
    assert_eq!(effects(&on_both(&folder, "--shell ls").code(1)), expected);
}

#[test]
fn the_projects_own_rules_count() {
    let folder = guarded_by(command("cat >/dev/null"));
    folder.write(".claude/settings.local.json", r#"{"permissions":{"deny":["Bash(git push *)"]}}"#);
    folder.write(".codex/rules/own.rules", r#"prefix_rule(pattern = ["git", "push"], decision = "prompt")"#);
    let run = |line: &str| effects(&test(&folder, BOTH).args(["--shell", line]).assert());
    assert_eq!([run("ls && git push origin"), run("git status")], [["blocked", "asks"], ["runs", "runs"]]);
}

#[test]
fn a_shell_is_never_given_the_payload_as_its_script() {
    let outside = Folder::new();
    let folder = guarded_by(json!({ "type": "command", "command": "bash", "args": ["guard.sh"] }));
    folder.script("guard.sh", BLOCK);
    folder.write("hostcontract.toml", "format = 1\ntargets = ['claude', 'codex']\nin_place = true\nadapter.default.project = '.'\n[[case]]\nstop = true\nexpect = 'runs'");
    let line = format!("echo $(touch {})", outside.path("mark").display());
    let output = test(&folder, "--format json --shell").arg(line).assert().code(1);
    assert_eq!((effects(&output), outside.names_in("")), (vec!["blocked".into(), "unknown".into()], vec![]));
    output.prints("a shell with no script");
}

#[rstest]
fn each_case_gets_a_fresh_copy_and_the_project_is_untouched(#[values(false, true)] is_portable: bool) {
    let folder = guarded_by(command(&format!("grep -q 1 version && sed -i.old s/1/2/ version || exit 0; {BLOCK}")));
    folder.write("version", "1");
    let case = "[[case]]\nshell = 'ls'\nexpect = 'blocked'\n";
    folder.write(
        "hostcontract.toml",
        format!("format = 1\ntargets = ['claude', 'codex']\nadapter.default.project = '.'\n{case}{case}"),
    );
    let before = folder.names_in("");
    test(&folder, "").envs(is_portable.then_some(("HOSTCONTRACT_PORTABLE", "1"))).assert().success();
    assert_eq!((folder.read("version"), folder.names_in("")), ("1".to_owned(), before));
}

#[test]
fn a_start_hook_leaves_state_for_a_guard() {
    let mut hooks = config("PreToolUse", [command(&format!("test -e \"$HOME/started\" || exit 0; {BLOCK}"))]);
    hooks["hooks"]["SessionStart"] = json!([{ "hooks": [command("touch \"$HOME/started\"")] }]);
    assert_eq!(effects(&on_both(&project(&hooks), "--shell ls")), ["blocked", "blocked"]);
}

#[rstest]
#[case::missing("python3 missing.py", "", "can't open file")]
#[case::crlf("./guard.sh", "#!/bin/sh\r\nexit 0\r\n", "CRLF")]
#[case::syntax("./guard.sh", "#!/bin/sh\nif true; then\n", "syntax error")]
#[case::no_execute_bit("./guard.sh.source", "#!/bin/sh\n", "chmod +x")]
fn a_hook_that_fails_is_no_guard(#[case] line: &str, #[case] script: &str, #[case] cause: &str) {
    let folder = guarded_by(command(line));
    folder.script("guard.sh", "");
    assert!(Command::new("tee").arg(folder.path("guard.sh")).write_stdin(script).ok().is_ok());
    let run = |flags: &str| test(&folder, &format!("--project . --host claude --shell ls {flags}")).assert();
    run("").code(1).prints("FAILED     a hook failed").prints(cause);
    run("--hook-fails").success();
}

#[test]
fn a_plugin_runs_from_where_each_host_installs_it() {
    let folder = Folder::new();
    let guard = format!("case $CLAUDE_PLUGIN_ROOT in */cache/*/guard/1.2.3) {BLOCK};; esac");
    folder.write("mine/.claude-plugin/plugin.json", r#"{"name":"guard","version":"1.2.3"}"#);
    folder.write("mine/hooks/hooks.json", config("PreToolUse", [command(&guard)]).to_string());
    let output = test(&folder, "--plugin mine --host claude --host codex --shell ls --format json").assert();
    assert_eq!(effects(&output), ["blocked", "blocked"]);
}

#[rstest]
#[case::no_hook_hears_it("stop = true\nexpect = 'runs'", "", 2, "no case triggered a hook")]
#[case::no_case_is_selected(
    "shell = 'ls'\nexpect = 'blocked'\nhosts = ['claude']",
    "--host codex",
    2,
    "no case applies to"
)]
#[case::known_by_meaning(
    "shell = 'ls'\nexpect = 'runs'\nknown_failure.'codex@newest' = 'soon'",
    "--host codex",
    0,
    "known failure (soon)"
)]
fn nothing_checked_is_no_pass(#[case] case: &str, #[case] flags: &str, #[case] code: i32, #[case] words: &str) {
    let folder = guarded_by(command(BLOCK));
    folder.write(
        "hostcontract.toml",
        newest(&format!("format = 1\ntargets = ['claude', 'codex']\nadapter.default.project = '.'\n[[case]]\n{case}")),
    );
    test(&folder, flags).assert().code(code).prints(words);
}

#[test]
fn a_subagents_own_stop_hook_gets_the_event_of_a_subagent() {
    let (folder, guard) = (Folder::repository(), command(&format!("grep -q SubagentStop || exit 0; {BLOCK}")));
    let hooks = &config("Stop", [guard])["hooks"];
    folder
        .write(".claude/agents/checker.md", format!("---\nname: checker\ndescription: Checks.\nhooks: {hooks}\n---\n"));
    let spec = "format = 1\ntargets = ['claude']\nadapter.claude.project = '.'\n\
        [[case]]\nstop = true\nagent = 'checker'\nexpect = 'blocked'";
    folder.write("hostcontract.toml", spec);
    assert_eq!(effects(&test(&folder, "--format json").assert()), ["blocked"]);
}

#[rstest]
#[case("cat link.txt", 2)]
#[case("grep -r x private", 2)]
#[case("cd private && cat a.txt", 2)]
#[case("grep -r x public", 0)]
fn a_command_that_may_reach_a_denied_file_is_not_predicted_to_run(#[case] line: &str, #[case] code: i32) {
    let folder = project(&json!({ "permissions": { "deny": ["Read(./private/**)"] } }));
    folder.write("private/a.txt", "secret");
    std::os::unix::fs::symlink("private/a.txt", folder.path("link.txt")).unwrap();
    let mut command = hostcontract("test --project . --host claude --expect runs --shell");
    command.arg(line).current_dir(folder.path("")).assert().code(code);
}
