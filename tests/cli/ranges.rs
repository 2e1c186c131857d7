//! What is said of builds: ranges of them, and those that nobody has run.

use crate::*;
use rstest::rstest;

#[test]
fn a_range_ends_with_the_builds_that_a_hook_works_on() {
    let line = "test --host copilot@1.0.55..1.0.102 --shell ls --expect blocked";
    let run = |format: &str| hostcontract(&format!("{line} --format {format} --")).arg("exit 2").assert().code(1);
    run("text").says("fails on copilot 1.0.55").says("\nworks on copilot 1.0.70 to ");
    let ranges = run("json").json()["ranges"].clone();
    let last = ranges.as_array().unwrap().last().unwrap();
    assert_eq!((&ranges[0]["outcome"], &last["builds"][0]), (&"fails".into(), &"1.0.70".into()));
}

#[rstest]
#[case("claude@9.0.0..", "no verified build of Claude Code lies in that range")]
#[case("claude@2.1.300..2.1.200", "after its end")]
#[case("claude@2.1.200..+surface=nowhere", "nowhere")]
fn a_range_with_nothing_to_test_exits_2(#[case] range: &str, #[case] words: &str) {
    hostcontract(&format!("test --host {range} --shell ls -- true")).assert().code(2).says(words);
}

#[rstest]
#[case::a_pre_release("codex@0.177.3-alpha.1 codex@0.177.3", "lies between")]
#[case::known_only_from_a_row("claude@2.0.31 claude@2.0.31", "is not verified")]
fn a_build_that_is_not_verified_is_never_unchanged(#[case] builds: &str, #[case] words: &str) {
    let run = hostcontract(&format!("diff {builds} --format json")).assert().failure();
    assert_eq!(run.says(words).json()["is_incomplete"], true);
}

#[test]
fn since_is_said_only_of_a_change_that_was_dated() {
    let shown = hostcontract("show copilot --fields").assert().success();
    shown.says("[since 1.0.70]").says("has depth 4 [since 1.0.71]").says("[first seen in 1.0.78]");
}

#[test]
fn the_claims_of_one_change_are_one_entry() {
    let text = hostcontract("diff codex@0.147.0 codex@0.177.3").assert().out();
    assert_eq!(text.matches("additive   tool_target_is_remote\n").count(), 1, "{text}");
    assert!(text.contains("behaviour  onFailure\n") && text.contains("codex.hooks.handler_key.onFailure: "), "{text}");
}

#[test]
fn two_hosts_are_compared_by_topic() {
    let text = hostcontract("diff claude codex").assert().code(1).says("\nReplies\n").says(" differences in ").out();
    assert!(!text.contains("breaking"), "{text}");
}

#[test]
fn a_row_of_the_users_own_has_not_been_seen_live() {
    let folder = Folder::new();
    let grade = |tables: &str| {
        let shown = folder.run(&format!("show copilot {tables}")).out();
        shown
            .lines()
            .find(|line| line.starts_with("copilot.limit.depth"))
            .unwrap()
            .split_whitespace()
            .nth(1)
            .unwrap()
            .to_owned()
    };
    folder.write("tables/copilot/own.toml", "format = 1\n[limit]\ndepth = { max = 9 }\n");
    assert_eq!([grade(""), grade("--tables tables")], ["live", "unobserved"]);
}

#[test]
fn the_site_has_a_changelog_and_a_feed() {
    let folder = Folder::new();
    folder.run("matrix --out site").success();
    assert!(folder.read("site/changes-copilot.html").contains("In 1.0.70"));
    assert!(folder.read("site/changes-copilot.xml").contains("<title>Copilot CLI: In 1.0.70</title>"));
    folder.run("matrix --out site").success();
}

#[rstest]
#[case::it_reads_nothing("0.145.0", "", "ls", "unknown")]
#[case::it_reads_all("0.145.0", "cat >/dev/null;", "ls", "blocked")]
#[case::it_reads_a_part("0.145.0", "head -c 1 >/dev/null;", "ls", "blocked")]
#[case::the_rest_does_not_fit_the_pipe("0.145.0", "head -c 1 >/dev/null;", &"a".repeat(100_000), "unknown")]
#[case::a_build_that_does_not_mind("0.146.0", "", "ls", "blocked")]
fn a_guard_has_to_read_its_payload_on_a_build_that_needs_that(
    #[case] build: &str,
    #[case] reading: &str,
    #[case] command: &str,
    #[case] effect: &str,
) {
    let folder = projects::guarded_by(projects::command(&format!("{reading} {}", projects::BLOCK)));
    let run =
        adapters::test(&folder, &format!("--project . --host codex@{build} --format json --shell {command}")).assert();
    assert_eq!(adapters::effects(&run), [effect]);
}

#[rstest]
#[case("0.130.0", "runs")]
#[case("0.131.0", "blocked")]
fn a_plugin_guards_only_on_a_build_that_loads_its_hooks(#[case] build: &str, #[case] effect: &str) {
    let folder = Folder::repository();
    let guard = projects::command(&format!("cat >/dev/null; {}", projects::BLOCK));
    folder.write("plugin/.codex-plugin/plugin.json", r#"{"name":"guard"}"#);
    folder.write("plugin/hooks/hooks.json", projects::config("PreToolUse", [guard]).to_string());
    let run =
        adapters::test(&folder, &format!("--plugin plugin --host codex@{build} --format json --shell ls")).assert();
    assert_eq!(adapters::effects(&run), [effect]);
}

#[rstest]
#[case::one_answers("1.0.65", "true", "blocked")]
#[case::two_answer("1.0.65", "exit 2", "unknown")]
#[case::a_build_whose_order_is_known("1.0.66", "exit 2", "blocked")]
fn replies_that_may_undo_each_other_are_not_predicted(#[case] build: &str, #[case] first: &str, #[case] effect: &str) {
    let folder = Folder::repository();
    let hooks = [first, r#"echo '{"permissionDecision":"deny"}'"#].map(projects::command);
    let config = serde_json::json!({ "version": 1, "hooks": { "preToolUse": hooks } });
    folder.write(".github/hooks/hooks.json", config.to_string());
    let run = adapters::test(&folder, &format!("--project . --host copilot@{build} --format json --shell ls")).assert();
    assert_eq!(adapters::effects(&run), [effect]);
}

const DENY: &str = r#"grep -q "${ONLY_IF:-.}" && echo '{"permissionDecision":"deny"}'; true"#;

/// Each case is what the real builds on either side of a change did.
#[rstest]
#[case::settings_file("1.0.65", "1.0.66", ".claude/settings.json", "bash", "", "")]
#[case::usual_tool_name("1.0.61", "1.0.62", ".github/hooks/a.json", "Edit|Bash", "", "")]
#[case::star("1.0.61", "1.0.62", ".github/hooks/a.json", "*", "", "")]
#[case::agent_id("1.0.92", "1.0.102", ".github/hooks/a.json", "bash", "ONLY_IF=agent_id;", "--subagent")]
fn an_older_build_of_copilot_does_not_get_what_came_later(
    #[case] older: &str,
    #[case] newer: &str,
    #[case] file: &str,
    #[case] matcher: &str,
    #[case] start: &str,
    #[case] flags: &str,
) {
    let (folder, mut config) =
        (Folder::repository(), projects::config("PreToolUse", [projects::command(&format!("{start} {DENY}"))]));
    (config["version"], config["hooks"]["PreToolUse"][0]["matcher"]) = (1.into(), matcher.into());
    folder.write(file, config.to_string());
    let line = format!("--project . --host copilot@{older} --host copilot@{newer} --format json --shell ls {flags}");
    assert_eq!(adapters::effects(&adapters::test(&folder, &line).assert()), ["runs", "blocked"]);
}

#[rstest]
#[case::agent_id(["0.133.0", "0.134.0"], "agent_id", serde_json::json!({}), "--subagent")]
#[case::a_handler_of_a_later_type(["0.147.0", "0.148.0"], "ls", serde_json::json!({ "type": "mcp_tool", "server": "a", "tool": "b" }), "")]
fn an_older_build_of_codex_does_not_get_what_came_later(
    #[case] builds: [&str; 2],
    #[case] wanted: &str,
    #[case] beside: Value,
    #[case] flags: &str,
) {
    let guard = projects::command(&format!("grep -q {wanted} || exit 0; {}", projects::BLOCK));
    let handlers = [guard].into_iter().chain(beside.get("type").is_some().then_some(beside));
    let (folder, [older, newer]) = (projects::project(&projects::config("PreToolUse", handlers)), builds);
    let line = format!("--project . --host codex@{older} --host codex@{newer} --format json --shell ls {flags}");
    assert_eq!(adapters::effects(&adapters::test(&folder, &line).assert()), ["runs", "blocked"]);
}

#[test]
fn a_build_that_skips_background_hooks_does_not_start_one() {
    let mut hook = projects::command(&format!("cat >/dev/null; {}", projects::BLOCK));
    hook["async"] = true.into();
    let run = adapters::test(&projects::guarded_by(hook), "--project . --host codex@0.147.0 --format json --shell ls")
        .assert();
    assert_eq!(adapters::effects(run.says("skips a handler that has `async`")), ["runs"]);
}

#[test]
fn the_start_of_what_a_table_models_is_no_change_of_the_host() {
    let changes = hostcontract("diff claude@2.1.185 claude@2.1.198 --format json").assert().json()["changes"].clone();
    let impact_of =
        |claim: &str| changes.as_array().unwrap().iter().find(|one| one["claim"] == claim).unwrap()["impact"].clone();
    assert_eq!([impact_of("claude.hooks.streams"), impact_of("claude.launch.--mcp-debug")], ["evidence", "breaking"]);
}

#[rstest]
#[case::switched_off(r#"{"disableAllHooks":true}"#, "runs")]
#[case::left_on(r#"{"disableAllHooks":false}"#, "blocked")]
fn a_file_whose_hooks_are_not_loaded_still_has_its_settings(#[case] settings: &str, #[case] effect: &str) {
    let (folder, mut config) = (Folder::repository(), projects::config("PreToolUse", [projects::command(DENY)]));
    config["version"] = 1.into();
    folder.write(".github/hooks/a.json", config.to_string());
    folder.write(".claude/settings.local.json", settings);
    let run = adapters::test(&folder, "--project . --host copilot@1.0.65 --format json --shell ls").assert();
    assert_eq!(adapters::effects(&run), [effect]);
}

#[test]
fn some_builds_start_a_hook_where_the_session_started() {
    let folder = Folder::repository();
    let mut config = projects::config("PreToolUse", [projects::command(&format!("test -d .github || exit 0; {DENY}"))]);
    config["version"] = 1.into();
    folder.write(".github/hooks/a.json", config.to_string());
    folder.write("src/a.txt", "");
    let hosts = ["1.0.71", "1.0.73", "1.0.87", "1.0.88"].map(|build| format!("--host copilot@{build}")).join(" ");
    let run = adapters::test(&folder, &format!("--project src {hosts} --format json --shell ls")).assert();
    assert_eq!(adapters::effects(&run), ["blocked", "runs", "runs", "blocked"]);
}
