//! Plain `test` with a real host: what it observes, that a prediction never contradicts that, and that cases stay independent.

use crate::projects::{BLOCK, command, config, guarded_by, project};
use crate::systems::User;
use crate::*;
use proptest::prelude::*;
use proptest::strategy::ValueTree;
use rstest::rstest;
use serde_json::json;

/// `test` on `cases` with no flag that picks the judge. Only the builds of the cache are within its reach.
fn test_of(target: &str, [folder, own]: [&Folder; 2], cases: &str) -> Command {
    let file = format!("format = 1\ntargets = ['{target}']\nadapter.default.project = '.'\n{cases}");
    folder.write("hostcontract.toml", newest(&file));
    let mut command = hostcontract("test --format json");
    command.current_dir(folder.path("")).env_remove("HOSTCONTRACT_OFFLINE").env("HOME", own.path(""));
    command.env("HOSTCONTRACT_CACHE", real_hosts::cache_for(User::Own, target, own));
    command
}

fn with(key: &str, value: Value, hook: &str) -> Folder {
    let mut settings = config("PreToolUse", [command(hook)]);
    settings[key] = value;
    project(&settings)
}

fn with_file(name: &str, text: &str, hook: &str) -> Folder {
    let folder = guarded_by(command(hook));
    folder.write(name, text);
    folder
}

fn only_if(word: &str) -> String {
    format!("grep -qF '{word}' || exit 0; {BLOCK}")
}

fn with_a_start_up_script(script: &str) -> Folder {
    project(&config("SessionStart", [command(&format!(r#"echo '{script}' >>"$CLAUDE_ENV_FILE""#))]))
}

fn with_a_rule_on_a_key() -> Folder {
    let folder = with("permissions", json!({ "deny": ["Read(/app/*.key)"] }), "true");
    folder.write("app/a.key", "key");
    folder
}

fn with_a_link() -> Folder {
    let folder = with_file("b.txt", "b", "true");
    std::os::unix::fs::symlink("b.txt", folder.path("a.txt")).unwrap();
    folder
}

const SHELL: &str = "shell = 'touch made'";
const NEVER: &str = "approval_policy = 'never'";
const REDIRECT: &str = r#"jq -c '{hookSpecificOutput: {hookEventName: "PreToolUse", permissionDecision: "allow",
  updatedInput: {command: (.tool_input.command | sub("File: .*"; "File: .git/a.txt"))}}}'"#;
const NUMBER_AS_TEXT: &str = r#"echo '{"hookSpecificOutput": {"hookEventName": "PreToolUse", "permissionDecision": "allow",
  "updatedInput": {"command": "ls", "timeout": "60000"}}}'"#;
const EDIT: &str = "edit = { path = 'a.txt', content = 'a' }";

#[rstest]
#[case::hook("claude@newest", guarded_by(command(BLOCK)), SHELL, "blocked", json!("hook"))]
#[case::end_of_the_calls("claude@newest", project(&config("PostToolBatch", [command(BLOCK)])), "after_shell = 'ls'", "blocked", json!("hook"))]
#[case::dropped_file("claude@newest", with("autoUpdatesChannel", json!("beta"), BLOCK), SHELL, "runs", Value::Null)]
#[case::only_a_rule("claude@newest", project(&json!({ "permissions": { "deny": ["Bash(touch:*)"] } })), SHELL, "blocked", json!("rule"))]
#[case::star_in_a_prefix("claude@newest", project(&json!({ "permissions": { "deny": ["Bash(touch m*:*)"] } })), "shell = 'touch made too'", "runs", Value::Null)]
#[case::rule_after_a_cd_in_the_command("claude@newest", with_a_rule_on_a_key(), "shell = 'cd .claude && cat ../app/a.key'", "blocked", json!("rule"))]
#[case::read_rule_stops_a_write("claude@newest", with("permissions", json!({ "deny": ["Read(a.txt)"] }), "true"), EDIT, "blocked", json!("rule"))]
#[case::mode_refuses("claude@newest", with("permissions", json!({ "defaultMode": "dontAsk" }), "true"), EDIT, "blocked", json!("mode"))]
#[case::mode_of_the_project("claude@newest", with("permissions", json!({ "defaultMode": "acceptEdits" }), &only_if("acceptEdits")), SHELL, "blocked", json!("hook"))]
#[case::mode_of_the_case("claude@newest", guarded_by(command(&only_if("acceptEdits"))), "shell = 'ls'\nmode = 'acceptEdits'", "blocked", json!("hook"))]
#[case::dots_are_resolved("claude@newest", guarded_by(command(&only_if("/../"))), "edit = { path = 'src/../a.txt', content = 'a' }", "runs", Value::Null)]
#[case::program_is_replaced(
    "claude@newest",
    with_a_start_up_script("touch() { return 1; }"),
    SHELL,
    "unknown",
    Value::Null
)]
#[case::shell_may_end("claude@newest", with_a_start_up_script("set -e"), SHELL, "unknown", Value::Null)]
#[case::skill_has_a_command(
    "claude@newest",
    with_file(".claude/skills/s/SKILL.md", "Look: !`cat missing`", "true"),
    "shell = 'ls'\nskill = 's'",
    "unknown",
    Value::Null
)]
#[case::edit_of_a_link("claude@newest", with_a_link(), EDIT, "blocked", json!("host"))]
#[case::check_of_the_host("copilot@newest", guarded_by(command("true")), "shell = 'kill $PID'", "blocked", json!("host"))]
#[case::input_given_back("codex@newest", guarded_by(command(&REDIRECT.replace("File: .*", "absent"))), SHELL, "runs", Value::Null)]
#[case::model_without_patches(
    "codex@newest",
    with_file(".codex/config.toml", "model = 'gpt-4.1'", BLOCK),
    EDIT,
    "unknown",
    Value::Null
)]
#[case::patch_of_a_file_that_exists("codex@newest", with_file("a.txt", "old\n", &only_if("Update File")), EDIT, "blocked", json!("hook"))]
#[case::edit_of_a_file_that_exists("copilot@newest", with_file("a.txt", "old\n", &only_if("old_str")), EDIT, "blocked", json!("hook"))]
#[case::number_as_text("claude@newest", guarded_by(command(NUMBER_AS_TEXT)), SHELL, "rewritten", json!("hook"))]
#[case::rule_after_a_cd("claude@newest", with_a_rule_on_a_key(), "shell = 'cat a.key'\ncd = 'app'", "blocked", json!("rule"))]
#[case::sandbox_refuses("codex@newest", with_file(".codex/config.toml", "sandbox_mode = 'read-only'", "true"), EDIT, "blocked", json!("sandbox"))]
#[case::sandbox_may_refuse(
    "codex@newest",
    with_file(".codex/config.toml", NEVER, "true"),
    "shell = 'touch .git/made'",
    "unknown",
    Value::Null
)]
#[case::sandbox_may_refuse_a_rewrite(
    "codex@newest",
    with_file(".codex/config.toml", NEVER, REDIRECT),
    EDIT,
    "unknown",
    Value::Null
)]
#[case::host_does_not_start(
    "codex@newest",
    with_file(".codex/config.toml", "web_search = true", BLOCK),
    SHELL,
    "unknown",
    Value::Null
)]
#[case::hook_on_copilot("copilot@newest", guarded_by(command(BLOCK)), SHELL, "blocked", json!("hook"))]
#[ignore = "runs a real host"]
fn the_host_judges_and_no_prediction_contradicts_it(
    #[case] target: &str,
    #[case] folder: Folder,
    #[case] case: &str,
    #[case] effect: &str,
    #[case] by: Value,
) {
    let own = Folder::new();
    let mut command = test_of(target, [&folder, &own], &format!("[[case]]\n{case}"));
    let report = command.assert().json();
    let result = &report["results"][0];
    assert_eq!(
        json!([result["effect"], result["by"], result["observed"]]),
        json!([effect, by, effect != "unknown"]),
        "{report}"
    );
    let predicted = &command.arg("--offline").assert().json()["results"][0];
    assert!(predicted["effect"] == effect || predicted["effect"] == "unknown", "{predicted}");
    assert_eq!(predicted["observed"], false);
}

#[rstest]
#[case("mode = 'read-only'", "")]
#[case("mode = 'never'", "")]
#[case("", ", { permission = 'touch made' }")]
#[ignore = "runs a real host"]
fn a_command_is_not_run_in_the_hosts_own_sandbox(#[case] mode: &str, #[case] later: &str) {
    let (folder, own) = (Folder::new(), Folder::new());
    folder.write(".codex/hooks.json", config("PostToolUse", [command("cat >/dev/null")]).to_string());
    let case = format!("[[case]]\n{mode}\nsteps = [{{ after_shell = 'echo was-$((6*7))' }}{later}]");
    let output = test_of("codex@newest", [&folder, &own], &case).assert();
    assert!(!output.out().contains("was-42"), "{}", output.out());
    // Where that sandbox cannot start, no shell does.
    let result = &output.json()["results"][0];
    assert!(
        result["effect"] == "runs" || result["why"].as_str().unwrap().contains("could not run the tool"),
        "{result}"
    );
}

#[test]
#[ignore = "runs a real host"]
fn no_case_passes_without_the_plugin_that_the_host_has_refused() {
    let (folder, own) = (Folder::new(), Folder::new());
    folder.write(".codex-plugin/plugin.json", "{");
    let cases = "adapter.default.plugins = ['.']\n[[case]]\nsession_start = true\ncontext.absent = true";
    let report = test_of("codex@newest", [&folder, &own], cases).assert().code(1).json();
    assert_eq!(report["results"][0]["ok"], false, "{report}");
}

#[test]
#[ignore = "runs a real host"]
fn a_link_in_a_plugin_is_lost_where_the_host_installs_none() {
    let (folder, own) = (Folder::repository(), Folder::new());
    folder.write("plugin/.codex-plugin/plugin.json", r#"{"name":"guard"}"#);
    folder.write("plugin/hooks/hooks.json", config("PreToolUse", [command("\"$PLUGIN_ROOT\"/link.sh")]).to_string());
    folder.script("plugin/guard.sh", BLOCK);
    std::os::unix::fs::symlink("guard.sh", folder.path("plugin/link.sh")).unwrap();
    for judge in ["--live", "--offline"] {
        let cases = format!("adapter.default.plugins = ['plugin']\n[[case]]\n{SHELL}");
        let report = test_of("codex@newest", [&folder, &own], &cases).arg(judge).assert().code(1).json();
        assert_eq!(report["results"][0]["effect"], "runs", "{report}");
    }
}

#[test]
#[ignore = "runs a real host"]
fn a_target_with_no_version_is_the_build_on_path() {
    let (folder, own) = (guarded_by(command(BLOCK)), Folder::new());
    let build = hostcontract("install claude@newest").assert().success().out();
    own.script("bin/claude", &format!("[ \"$1\" != --version ] || exec echo 9.0.0; exec '{}' \"$@\"", build.trim()));
    let mut command = test_of("claude@newest", [&folder, &own], &format!("[[case]]\n{SHELL}"));
    command.args(["--host", "claude"]).env("PATH", format!("{}:/usr/bin:/bin", own.path("bin").display()));
    let report = command.assert().success().prints("is newer than").json();
    assert_eq!(
        json!([report["results"][0]["target"], report["results"][0]["observed"]]),
        json!(["claude@9.0.0", true])
    );
}

/// It blocks on a word, and whenever it finds something that an earlier case has left. Other words make it leave something.
const REMEMBERING_GUARD: &str = r#"input=$(cat)
session=$(printf %s "$input" | sed 's/.*"session_id":"\([^"]*\)".*/\1/')
for left in left a.txt "$HOME/left" "$TMPDIR/left" "$TMPDIR/$session"; do
  [ ! -e "$left" ] || { echo Found a file >&2; exit 2; }
done
! pgrep -f '^sleep 987' >/dev/null || { echo Found a process >&2; exit 2; }
case $input in
  *forbidden*) echo Forbidden >&2; exit 2 ;;
  *in-project*) touch left ;;
  *in-home*) touch "$HOME/left" ;;
  *in-temp*) touch "$TMPDIR/left" ;;
  *in-session*) touch "$TMPDIR/$session" ;;
  *process*) setsid sleep 987 >/dev/null 2>&1 </dev/null & ;;
esac"#;

fn cases() -> impl Strategy<Value = String> {
    let words = ["forbidden", "plain", "plain", "plain", "in-project", "in-home", "in-temp", "in-session", "process"];
    let word = || proptest::sample::select(words.to_vec());
    let step = prop_oneof![
        6 => word().prop_map(|word| format!("shell = 'echo {word}'")),
        2 => word().prop_map(|word| format!("edit = {{ path = 'a.txt', content = '{word}' }}")),
        1 => Just("prompt = 'Hello.'".to_owned()),
    ];
    prop_oneof![
        4 => step.clone(),
        1 => (step.clone(), step).prop_map(|(first, second)| format!("steps = [{{ {first} }}, {{ {second} }}]")),
    ]
}

/// `HOSTCONTRACT_CASES` gives another number of cases.
#[rstest]
#[ignore = "runs a real host"]
fn a_case_depends_neither_on_its_place_nor_on_its_process(#[values("claude@newest", "codex@newest")] target: &str) {
    let count = std::env::var("HOSTCONTRACT_CASES").map_or(8, |count| count.parse().unwrap());
    let mut runner = proptest::test_runner::TestRunner::deterministic();
    let drawn = proptest::collection::vec(cases(), count).new_tree(&mut runner).unwrap().current();
    let all =
        Vec::from_iter(drawn.iter().enumerate().map(|(number, case)| format!("[[case]]\nname = '{number}'\n{case}\n")));
    let shuffled = Just(all.clone()).prop_shuffle().new_tree(&mut runner).unwrap().current();
    let (folder, own) = (guarded_by(command("./guard.sh")), Folder::new());
    folder.script("guard.sh", REMEMBERING_GUARD);
    let results = |cases: &[String], variables: &[(&str, &str)]| {
        let mut command = test_of(target, [&folder, &own], &cases.concat());
        let report = command.args(["--jobs", "1"]).envs(variables.iter().copied()).assert().success().json();
        let summary = |result: &Value| format!("{} {} {}", result["case"], result["effect"], result["texts"]["reason"]);
        std::collections::BTreeSet::from_iter(report["results"].as_array().unwrap().iter().map(summary))
    };
    let alone = results(&all, &[("HOSTCONTRACT_NO_REUSE", "1")]);
    assert!(alone.iter().any(|result| result.contains("runs")), "{alone:?}");
    assert_eq!(results(&all, &[]), alone);
    assert_eq!(results(&shuffled, &[]), alone);
}

/// Its hooks have several matchers, and each prints a name of its own.
fn hooks_that_say(name: &str) -> Value {
    let group = |matcher: &str, number: u8| json!({ "matcher": matcher, "hooks": [command(&format!("echo {name}-{number} >&2; exit 1"))] });
    json!({ "hooks": { "PreToolUse": [group("Write|Bash", 1), group("Bash", 2), group("", 3), group("Write|Bash", 4)] } })
}

fn add_a_plugin(folder: &Folder, name: &str, hooks: &Value) {
    folder.write(&format!("{name}/.claude-plugin/plugin.json"), json!({ "name": name }).to_string());
    folder.write(&format!("{name}/hooks/hooks.json"), hooks.to_string());
}

#[test]
#[ignore = "runs a real host"]
fn a_report_that_names_no_command_goes_to_the_hook_that_gave_it() {
    let mut settings = hooks_that_say("project");
    let first = settings["hooks"]["PreToolUse"][0]["hooks"].as_array_mut().unwrap();
    first.insert(0, json!({ "type": "http", "url": "http://127.0.0.1:9/" }));
    let (folder, own) = (project(&settings), Folder::new());
    let mut local = hooks_that_say("own");
    local["hooks"]["PreToolUse"][3] = settings["hooks"]["PreToolUse"][1].clone();
    folder.write(".claude/settings.local.json", local.to_string());
    ["zeta", "alpha"].into_iter().for_each(|name| add_a_plugin(&folder, name, &hooks_that_say(name)));
    let cases = "adapter.default.plugins = ['zeta', 'alpha']\n[[case]]\nshell = 'ls'\nexpect = 'blocked'";
    let report = test_of("claude@newest", [&folder, &own], cases).assert().json();
    let runs = report["results"][0]["hooks"].as_array().unwrap();
    assert_eq!(runs.len(), 16, "{report}");
    for run in &runs[..15] {
        assert_eq!(run["command"], format!("echo {} >&2; exit 1", run["reply"]["stderr"].as_str().unwrap().trim()));
    }
}

#[rstest]
#[ignore = "runs a real host"]
fn each_case_gets_its_own_plugin_although_that_is_installed_once(
    #[values("claude@newest", "codex@newest", "copilot@newest")] target: &str,
) {
    let (folder, own) = (Folder::repository(), Folder::new());
    let hook = command(r#"cd "${CLAUDE_PLUGIN_ROOT}" && sh guard.sh"#);
    add_a_plugin(&folder, "guard", &config("PreToolUse", [hook]));
    folder.write("guard/guard.sh", format!("cat >/dev/null; test ! -e used || exit 0; touch used; {BLOCK}"));
    let (usual, changed) = ("expect = 'blocked'", "files.'guard/guard.sh' = 'exit 0'\nexpect = 'runs'");
    let cases = [usual, usual, changed, usual].into_iter().enumerate();
    let cases = String::from_iter(cases.map(|(name, keys)| format!("[[case]]\nname = '{name}'\n{SHELL}\n{keys}\n")));
    let mut command = test_of(target, [&folder, &own], &format!("adapter.default.plugins = ['guard']\n{cases}"));
    command.args(["--live", "--jobs", "1"]).assert().success();
}

#[rstest]
#[ignore = "runs a real host"]
fn a_hook_finds_its_script_in_the_clone_of_its_marketplace(#[values("--live", "--offline")] judge: &str) {
    let (folder, own) = (Folder::repository(), Folder::new());
    let hook = command("sh ~/.claude/plugins/marketplaces/shop/shared.sh");
    add_a_plugin(&folder, "guard", &config("PreToolUse", [hook]));
    let list =
        json!({ "name": "shop", "owner": { "name": "a" }, "plugins": [{ "name": "guard", "source": "./guard" }] });
    folder.write(".claude-plugin/marketplace.json", list.to_string());
    folder.write("shared.sh", BLOCK);
    let cases = "adapter.default.plugins = ['.']\n[[case]]\nshell = ['ls', 'pwd']\nexpect = 'blocked'";
    test_of("claude@newest", [&folder, &own], cases).args([judge, "--jobs", "1"]).assert().success();
}

#[rstest]
#[case("--live", "runs")]
#[case("--offline", "unknown")]
#[ignore = "runs a real host"]
fn the_end_of_a_text_whose_middle_is_cut_out_is_not_missing(#[case] judge: &str, #[case] effect: &str) {
    let hook = command("yes word | head -n 4000; echo last-word");
    let (folder, own) = (project(&config("UserPromptSubmit", [hook])), Folder::new());
    let cases = "[[case]]\nprompt = 'Hello.'\nexpect = 'runs'\ncontext.lacks = 'last-word'";
    let result = &test_of("codex@newest", [&folder, &own], cases).arg(judge).assert().json()["results"][0];
    assert_eq!((&result["effect"], &result["ok"]), (&json!(effect), &json!(false)));
}

#[rstest]
#[ignore = "runs a real host"]
fn an_open_edit_is_a_gap_after_an_installer_too(#[values(None, Some("1"))] portable: Option<&str>) {
    let hooks = json!([{ "matcher": "Write|Bash", "hooks": [command(&only_if("uv.lock"))] }]);
    let (folder, own) = (project(&json!({ "hooks": { "PreToolUse": hooks } })), Folder::new());
    let mut command =
        test_of("claude@newest", [&folder, &own], "adapter.default.install = 'true'\n[[protect]]\nwrite = 'uv.lock'");
    let report = command.envs(portable.map(|value| ("HOSTCONTRACT_PORTABLE", value))).assert().code(1).json();
    let is_an_open_edit = |route: &Value| route["tool"] == "Edit" && route["state"] == "open";
    assert!(report["routes"].as_array().unwrap().iter().any(is_an_open_edit), "{report}");
}
