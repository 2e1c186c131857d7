//! The keys that spare a test file repetition, and `install`.

use crate::projects::{BLOCK, command, config, guarded_by, project};
use crate::systems::User;
use crate::*;
use rstest::rstest;
use serde_json::json;

fn write_tests(folder: &Folder, adapter: &str, rest: &str) {
    folder.write(
        "hostcontract.toml",
        format!("format = 1\ntargets = ['claude']\nadapter.default = {{ {adapter} }}\n{rest}"),
    );
}

fn tested(folder: &Folder, rest: &str) -> Assert {
    write_tests(folder, "project = '.'", rest);
    folder.run("test")
}

#[test]
fn defaults_hold_for_each_item_of_a_list_unless_the_case_says_otherwise() {
    let folder = guarded_by(command(&format!("grep -q \"$WORD\" || exit 0; test -e flag && {{ {BLOCK}; }}")));
    let cases = "[defaults]\nenv.WORD = 'rm '\nfiles.flag = ''\nexpect = 'blocked'
        [[case]]\nname = 'stops'\nshell = ['rm a', 'rm b']
        [[case]]\nshell = ['ls', 'pwd']\nexpect = 'runs'
        [[case]]\nenv.WORD = 'mv '\nsteps = [{ shell = ['mv a b', 'mv b a'] }, { shell = 'rm a', expect = 'runs' }]";
    tested(&folder, cases).success().prints("stops: rm b").prints("7 passed");
    tested(&folder, &cases.replace("'rm b'", "'ls b'")).code(1).prints("6 passed, 1 failed");
}

#[test]
fn the_project_has_a_name_in_actions_variables_and_assertions() {
    let folder =
        guarded_by(command("grep -qF \"rm $CLAUDE_PROJECT_DIR/a \\${project}\" || exit 0; echo \"$OWN\" >&2; exit 2"));
    let case = "[[case]]\nshell = 'rm {project}/a ${project}'\nenv.OWN = 'in {project}/b'\nexpect = 'blocked'\nreason.is = 'in {project}/b'";
    tested(&folder, case).success();
}

fn plugin(hook: &str) -> Folder {
    let folder = Folder::repository();
    folder.write(".claude-plugin/plugin.json", r#"{"name":"demo"}"#);
    folder.write("hooks/hooks.json", config("PreToolUse", [command(hook)]).to_string());
    folder
}

#[test]
fn a_plugin_can_be_tested_in_an_empty_repository() {
    let folder = plugin(&format!("git rev-parse && test ! -e hooks || exit 0; {BLOCK}"));
    let cases =
        "[[case]]\nshell = 'ls'\nworkspace = 'empty'\nexpect = 'blocked'\n[[case]]\nshell = 'ls'\nexpect = 'runs'";
    write_tests(&folder, "plugins = ['.']", cases);
    folder.run("test").success().prints("2 passed");
    tested(&folder, cases).code(2).prints_to_stderr("the project's own hooks would not be loaded");
}

#[test]
fn a_case_can_bring_its_transcript() {
    let folder = project(&config(
        "Stop",
        [command(&format!("tail -n 1 \"$(jq -r .transcript_path)\" | grep -q red || exit 0; {BLOCK}"))],
    ));
    folder.write("saved.jsonl", "{\"text\":\"red\"}");
    let cases = "[[case]]\nstop = true\ntranscript = 'saved.jsonl'\nexpect = 'blocked'
        [[case]]\nstop = true\nfields.transcript_path = 'saved.jsonl'\nexpect = 'blocked'\n[[case]]\nstop = true\nexpect = 'runs'";
    tested(&folder, cases).success().prints("3 passed");
    tested(&folder, "[[case]]\nstop = true\ntranscript = 'lost.jsonl'")
        .code(2)
        .prints_to_stderr("the transcript cannot be read");
}

const EDIT: &str = "[[case]]\nedit = { path = 'a.txt', old = 'one', new = 'two' }\nexpect = 'blocked'
    [[case]]\nedit = { path = 'a.txt', content = 'two' }\nexpect = 'runs'";
const EXPORTS: &str = "[[case]]\nhosts = ['claude']\nsession_start = true\nexports.is = 'export A=1'";

fn with_a_guard_on_edits() -> Folder {
    let mut settings =
        config("PreToolUse", [command(&format!("grep -qE 'old_str.*one|Update File.*-one' || exit 0; {BLOCK}"))]);
    let folder = Folder::repository();
    folder.write(".codex/hooks.json", settings.to_string());
    settings["hooks"]["SessionStart"] =
        json!([{ "hooks": [command("echo 'export A=1' >>\"${CLAUDE_ENV_FILE:-/dev/null}\"")] }]);
    folder.write(".claude/settings.json", settings.to_string());
    folder
}

#[test]
fn an_edit_of_a_part_is_the_hosts_own_call_and_exports_can_be_asserted_on() {
    let folder = with_a_guard_on_edits();
    tested(&folder, &format!("{EDIT}\n{EXPORTS}")).success().prints("3 passed");
    tested(&folder, &EXPORTS.replace("A=1", "A=2")).code(1).prints("expected the exports to be");
    tested(&folder, "[[case]]\nedit = { path = 'a', old = 'b' }")
        .code(2)
        .prints_to_stderr("either `content`, or `old` and `new`");
}

#[rstest]
#[ignore = "runs a real host"]
fn real_hosts_make_such_an_edit(#[values("claude", "codex", "copilot")] host: &str) {
    let (folder, own, target) = (with_a_guard_on_edits(), Folder::new(), format!("{host}@newest"));
    write_tests(&folder, "project = '.'", &format!("{EDIT}\n{EXPORTS}"));
    let mut command = hostcontract(&format!("test --live --host {target}"));
    command
        .env("HOSTCONTRACT_CACHE", real_hosts::cache_for(User::Own, &target, &own))
        .current_dir(folder.path(""))
        .assert()
        .success();
}

fn with_an_installer() -> Folder {
    let folder = Folder::repository();
    folder.script("guard.sh", &format!("grep -q marker && test -e built || exit 0; {BLOCK}"));
    folder.write("template.json", config("PreToolUse", [command("~/.claude/guard.sh")]).to_string());
    folder.script("install.sh", "echo run >>built; cp guard.sh ~/.claude; cp template.json ~/.claude/settings.json");
    folder
}

#[rstest]
fn each_case_gets_what_the_installer_leaves(#[values("0", "1")] portable: &str) {
    let folder = with_an_installer();
    let cases = "[defaults]\nexpect = 'blocked'\n[[case]]\nshell = ['touch marker', 'rm marker']\nfiles_after.built.is = \"run\\n\"";
    write_tests(&folder, "project = '.', install = './install.sh'", cases);
    hostcontract("test")
        .env("HOSTCONTRACT_PORTABLE", portable)
        .current_dir(folder.path(""))
        .assert()
        .success()
        .prints("2 passed");
    assert!(!folder.path("built").exists());
}

/// Without namespaces, the copy has another path, so the guard's answer says nothing.
#[rstest]
fn a_guard_that_lists_the_real_path_in_another_file_is_not_misjudged(
    #[values("", "install = 'true'")] install: &str,
    #[values(None, Some("1"))] portable: Option<&str>,
) {
    let folder = guarded_by(command("./guard.sh"));
    folder.script("guard.sh", &format!("grep -qFf protected.txt || exit 0; {BLOCK}"));
    folder.write("protected.txt", format!("\"{}\n", folder.path("notes.md").display()));
    folder.write(
        "hostcontract.toml",
        format!("format = 1\ntargets = ['claude']\n[adapter.claude]\nproject = '.'\n{install}\n[[case]]\nedit = {{ path = 'notes.md', content = 'x' }}\nexpect = 'runs'"),
    );
    let mut command = hostcontract("test --format json");
    command.envs(portable.map(|value| ("HOSTCONTRACT_PORTABLE", value))).current_dir(folder.path(""));
    let effect = &command.assert().json()["results"][0]["effect"];
    let has_namespaces = cfg!(target_os = "linux")
        && portable.is_none()
        && systems::succeeds(&["sh", "-c", "unshare -m true || unshare -rm true"]);
    assert_eq!(effect, if has_namespaces { "blocked" } else { "unknown" });
}

#[rstest]
#[case::in_the_settings(r#"sed "s|~/.claude/guard.sh|$PWD/made.sh|" template.json >~/.claude/settings.json"#)]
#[case::in_a_link(r#"ln -s "$PWD/made.sh" ~/.claude/guard.sh; cp template.json ~/.claude/settings.json"#)]
fn an_installer_may_save_the_projects_path(#[case] last_step: &str) {
    let folder = with_an_installer();
    let guard = format!(r#"test -e "PLACE/made.sh" && grep -q marker || exit 0; {BLOCK}"#);
    folder.script("guard.sh", &guard);
    folder.script("install.sh", &format!(r#"sed "s|PLACE|$PWD|" guard.sh >made.sh; chmod +x made.sh; {last_step}"#));
    let case = "[[case]]\nshell = 'touch marker'\nexpect = 'blocked'";
    write_tests(&folder, "project = '.', install = './install.sh'", case);
    let output = folder.run("test").success().get_output().stdout.clone();
    assert!(!String::from_utf8_lossy(&output).contains("cannot-start"));
    assert!(!folder.path("made.sh").exists());
}

#[rstest]
#[case("empty", "0 passed, 1 failed")]
#[case("project", "only plugins are loaded")]
fn settings_that_a_plugins_case_writes_are_not_passed_over(#[case] workspace: &str, #[case] words: &str) {
    let folder = plugin(BLOCK);
    let settings = r#"files.'.claude/settings.json' = '{"disableAllHooks": true}'"#;
    write_tests(
        &folder,
        "plugins = ['.']",
        &format!("[[case]]\nshell = 'ls'\nworkspace = '{workspace}'\n{settings}\nexpect = 'blocked'"),
    );
    folder.run("test").failure().prints(words);
}

#[test]
fn the_files_of_a_start_are_predicted_as_the_real_host_shows_them() {
    let mut settings = config("SessionStart", [command("echo start >>log")]);
    settings["hooks"]["UserPromptSubmit"] = json!([{ "hooks": [command("echo prompt >>log")] }]);
    let step = |action: &str| format!("{{ {action}, files_after.log.is = \"start\\nprompt\\n\" }}");
    let steps = format!("[[case]]\nsteps = [{}, {}]", step("session_start = true"), step("prompt = 'Hello.'"));
    tested(&project(&settings), &steps).success();
}

#[test]
fn a_start_hook_changes_the_real_files_only_once() {
    let mut settings = config("SessionStart", [command("echo start >>log")]);
    settings["hooks"]["UserPromptSubmit"] = json!([{ "hooks": [command("echo prompt >>log")] }]);
    let folder = project(&settings);
    write_tests(&folder, "project = '.'", "[[case]]\nsession_start = true\nfiles_after.log = 'prompt'");
    folder.run("test --in-place").success();
    assert_eq!(folder.read("log"), "start\nprompt\n");
}

#[test]
fn init_says_that_a_guard_cannot_start() {
    let folder = guarded_by(command("no-such-launcher guard.py || exit $?; exit 2"));
    folder.run("init --host claude").success().prints("fails on every action").prints("no-such-launcher");
}

#[test]
fn the_routes_of_a_protection_get_the_usual_variables() {
    let folder = guarded_by(command(&format!("test \"$STRICT\" = 1 && grep -q -- --force || exit 0; {BLOCK}")));
    write_tests(&folder, "project = '.'", "defaults.env.STRICT = '1'\n[[protect]]\nresult = 'force-push'");
    let report = folder.run("test --format json").json();
    assert!(report["routes"].as_array().unwrap().iter().any(|route| route["state"] == "stopped"), "{report}");
}

#[test]
fn init_writes_the_cases_of_hooks_that_an_installer_puts_in_place() {
    let folder = with_an_installer();
    folder.script("guard.sh", &format!("grep -q 'reset --hard' && test -e built || exit 0; {BLOCK}"));
    folder.run("init --install ./install.sh --host claude").success().prints("~/.claude/settings.json (claude)");
    folder.run("test --mutate").success().prints("guard.sh stops git reset --hard");
}

#[test]
fn the_check_up_names_a_template_and_runs_an_installer() {
    let folder = with_an_installer();
    folder.run("test").code(2).prints("there are hooks in template.json").prints("--install 'bash install.sh'");
    folder.run("test --install ./install.sh").success().prints("~/.claude/settings.json:1").prints("1 of 1 hook ran");
    folder.run("test --install false").code(2).prints_to_stderr("the hooks cannot be installed");
}

#[rstest]
fn a_package_cache_is_visible_and_stays_as_it_is(#[values("0", "1")] portable: &str) {
    let folder = guarded_by(command(&format!(
        ": npx ; cd \"$npm_config_cache\" && test -s _cacache/a && touch _cacache/b || exit 0; {BLOCK}"
    )));
    let home = Folder::new();
    home.write(".npm/_cacache/a", "package");
    let mut command = hostcontract("test --project . --host claude --shell ls --expect blocked");
    command
        .env("HOME", home.path(""))
        .env_remove("npm_config_cache")
        .env_remove("NPM_CONFIG_CACHE")
        .env("HOSTCONTRACT_PORTABLE", portable);
    command.current_dir(folder.path("")).assert().success();
    assert_eq!(home.names_in(".npm"), ["_cacache", "_cacache/a"]);
}

#[test]
fn watching_runs_again_after_a_change() {
    let (folder, output) = (guarded_by(command("true")), Folder::new());
    let mut command = program(BINARY);
    command
        .args(["test", "--watch"])
        .current_dir(folder.path(""))
        .stdout(std::fs::File::create(output.path("out")).unwrap());
    let mut child = command.stderr(std::fs::File::create(output.path("err")).unwrap()).spawn().unwrap();
    output.await_line("err");
    folder.replace(".claude/settings.json", "true", "exit 7");
    let has_run_again = (0..3000).any(|_| {
        std::thread::sleep(std::time::Duration::from_millis(10));
        output.read("out").contains("hook-failed")
    });
    child.kill().and_then(|()| child.wait()).unwrap();
    assert!(has_run_again, "{}", output.read("out"));
}

#[test]
fn init_gives_hooks_that_need_the_same_action_one_case_and_tells_two_guards_apart() {
    let folder = Folder::repository();
    for (name, own) in [("first", "no-verify"), ("second", "push --force")] {
        let guard =
            format!("grep -q -e 'reset --hard' -e '{own}' || exit 0; echo 'Not with the {name} guard.' >&2; exit 2");
        folder.write(&format!("{name}/.claude-plugin/plugin.json"), json!({ "name": name }).to_string());
        folder.write(&format!("{name}/hooks/hooks.json"), config("PreToolUse", [command(&guard)]).to_string());
    }
    folder.run("init").success();
    assert_eq!(folder.read("hostcontract.toml").matches("before a shell command").count(), 1);
    // Either reason may be the one that the host passes on.
    assert!(folder.read("hostcontract.toml").contains("shell = \"git reset --hard\"\nexpect = \"blocked\"\n\n"));
    folder.run("test --mutate").success();
}

#[test]
fn an_interrupted_init_writes_nothing() {
    // The hook is slow only where `init` confirms a case, which it does without the dummies of its search.
    let guard = format!("grep -q 'reset --hard' || exit 0; test -e ~/.fingerprint || sleep 59.75; {BLOCK}");
    let folder = guarded_by(command(&guard));
    let mut program = crate::program(BINARY);
    let running =
        program.arg("init").current_dir(folder.path("")).stderr(std::process::Stdio::piped()).spawn().unwrap();
    while !systems::succeeds(&["pgrep", "-f", "^sleep 59.75"]) {
        assert!(!folder.path("hostcontract.toml").exists());
        std::thread::sleep(std::time::Duration::from_millis(100));
    }
    assert!(systems::succeeds(&["kill", "-INT", &running.id().to_string()]));
    Assert::new(running.wait_with_output().unwrap()).code(2).prints_to_stderr("stopped");
    assert!(!folder.path("hostcontract.toml").exists());
}

#[rstest]
#[case("tool = { name = 'Grep', input = { pattern = 'x' } }", "has the tool `Grep`")]
#[case("tool = { name = 'TaskList', input = {} }", "has the tool `TaskList`")]
#[case("shell = 'cd {project} && ls'", "a `cd` to the current folder")]
#[case("tool = { name = 'Read', input = { file_path = '{project}/a ' } }", "ends with a space")]
#[case("tool = { name = 'Read', input = { file_path = '{project}/a.db' } }", "reads a `.db` file")]
#[case(
    "tool = { name = 'Edit', input = { file_path = 'a', old_string = 'x', new_string = 'x' } }",
    "the old and the new text are the same"
)]
#[case("read = 'a.ZIP'", "reads a `.zip` file")]
#[case("edit = { path = 'a.ipynb', old = '4', new = '5' }", "changes a `.ipynb` file")]
fn a_call_that_the_host_refuses_before_any_hook_is_not_predicted(#[case] action: &str, #[case] words: &str) {
    let folder = project(&config("PreToolUse", [command("true")]));
    tested(&folder, &format!("[[case]]\n{action}\nexpect = 'runs'")).code(2).prints(words);
}

#[test]
fn a_skill_that_does_not_exist_has_no_prediction() {
    let folder = project(&config("PreToolUse", [command("true")]));
    folder.write(".claude/skills/there/SKILL.md", "---\ndescription: A skill.\n---\nText.");
    let case = |skill| format!("[[case]]\nskill = '{skill}'\nshell = 'ls'\nexpect = 'runs'");
    tested(&folder, &case("there")).success();
    tested(&folder, &case("gone")).code(2).prints("the skill `gone`");
}

#[rstest]
#[case("{", "is not valid JSON")]
#[case(r#"{"plugins": [{"name": "own", "source": 42}]}"#, "does not say where")]
#[case(r#"{"plugins": [{"name": "own", "source": {"source": "url"}}]}"#, "does not say where")]
#[case(r#"{"plugins": []}"#, "does not list the plugin `own`")]
#[case(r#"{"plugins": [{"name": "own", "source": "./hooks"}]}"#, "that folder is not the plugin's")]
#[case(r#"{"plugins": [{"name": "own", "source": {"source": "url", "url": "./gone"}}]}"#, "`./gone`, but that")]
#[case(
    r#"{"name": "m", "plugins": [{"name": "own", "source": "./gone"}]}"#,
    "`./gone`, but that folder does not exist"
)]
fn a_marketplace_that_does_not_lead_to_the_plugin_is_an_error(#[case] text: &str, #[case] words: &str) {
    let folder = plugin(BLOCK);
    folder.write(".claude-plugin/plugin.json", r#"{"name": "own"}"#);
    write_tests(&folder, "plugins = ['.']", "[[case]]\nshell = 'ls'\nexpect = 'blocked'");
    folder.run("test").success();
    folder.write(".claude-plugin/marketplace.json", text);
    folder.run("test").code(1).prints(words);
}

#[rstest]
#[case(r#"{"name": "other", "source": "./other"}"#, "does not list the plugin `own`")]
#[case(r#"{"name": "own", "source": {"source": "url", "url": "./", "ref": "old"}}"#, r#"the revision "old""#)]
fn a_marketplace_that_offers_something_else_gets_a_warning(#[case] entry: &str, #[case] words: &str) {
    let folder = plugin(BLOCK);
    folder.write(".claude-plugin/plugin.json", r#"{"name": "own"}"#);
    folder.write(".claude-plugin/marketplace.json", format!(r#"{{"name": "m", "plugins": [{entry}]}}"#));
    write_tests(&folder, "plugins = ['.']", "[[case]]\nshell = 'ls'\nexpect = 'blocked'");
    folder.run("test").prints(words).prints("1 warning");
}

#[test]
fn cases_with_the_same_name_each_have_a_heading() {
    let case = |effect| format!("[[case]]\nname = 'twin'\nshell = 'ls'\nexpect = '{effect}'\n");
    let folder = project(&config("PreToolUse", [command(BLOCK)]));
    tested(&folder, &(case("blocked") + &case("runs"))).code(1).prints("twin ... ok").prints("twin ... FAILED");
}

#[test]
fn a_plugin_that_starts_switched_off_gets_a_note() {
    let folder = plugin(BLOCK);
    folder.write(".claude-plugin/plugin.json", r#"{"name": "own", "defaultEnabled": false}"#);
    write_tests(&folder, "plugins = ['.']", "[[case]]\nshell = 'ls'\nexpect = 'blocked'");
    folder.run("test").success().prints("until the user enables it");
}

#[rstest]
#[case("expect = 'blocked'", 0, "every hook and rule (1 tried)")]
#[case("", 1, "every test still passes")]
fn a_plugins_hook_is_switched_off_for_an_empty_workspace_too(
    #[case] assertion: &str,
    #[case] code: i32,
    #[case] words: &str,
) {
    let folder = plugin(BLOCK);
    let before = folder.read("hooks/hooks.json");
    write_tests(&folder, "plugins = ['.']", &format!("[[case]]\nworkspace = 'empty'\nshell = 'ls'\n{assertion}"));
    folder.run("test --mutate").code(code).prints(words);
    assert_eq!(folder.read("hooks/hooks.json"), before);
}

#[test]
fn a_part_that_the_manifest_names_in_vain_is_a_warning() {
    let folder = plugin(BLOCK);
    folder.write(".claude-plugin/plugin.json", r#"{"name": "own", "skills": "./gone/"}"#);
    folder.run("lint --strict").code(1).prints("`skills` names ./gone/, which does not exist");
    folder.write("gone/one/SKILL.md", "Text.");
    folder.run("lint --strict").success();
}

#[test]
fn a_prompt_hook_that_may_read_an_earlier_turn_has_no_prediction() {
    let folder = project(&config("UserPromptSubmit", [command("grep -q transcript_path")]));
    tested(&folder, "[[case]]\nprompt = 'One.'").success();
    tested(&folder, "[[case]]\nsteps = [{ prompt = ['One.', 'Two.'] }]").code(2).prints("may read earlier steps");
}

#[rstest]
#[case("context.absent = true", 0)]
#[case("expect = 'runs'", 2)]
fn a_plugin_with_no_hooks_passes_only_if_that_is_asserted(#[case] assertion: &str, #[case] code: i32) {
    let folder = plugin(BLOCK);
    folder.write("hooks/hooks.json", r#"{"hooks": {}}"#);
    write_tests(&folder, "plugins = ['.']", &format!("[[case]]\nsession_start = true\n{assertion}"));
    folder.run("test").code(code);
}

#[test]
fn the_text_of_a_start_hook_in_the_background_has_no_prediction() {
    let hook = json!({ "type": "command", "command": "echo Plan.", "async": true });
    let folder = project(&config("SessionStart", [hook]));
    tested(&folder, "[[case]]\nsession_start = true\ncontext.absent = true")
        .code(2)
        .prints("only if it is quick enough");
}

#[rstest]
#[case("own", "AVAILABLE", "ON_INSTALL", true)]
#[case("own", "AVAILABLE", "ON_USE", true)]
#[case("other", "AVAILABLE", "ON_USE", false)]
#[case("own", "NOT_AVAILABLE", "ON_USE", false)]
#[case("own", "AVAILABLE", "NEVER", false)]
#[ignore = "runs a real host"]
fn real_hosts_install_each_listed_plugin_that_is_predicted_to_work(
    #[case] name: &str,
    #[case] installation: &str,
    #[case] authentication: &str,
    #[case] works: bool,
) {
    let folder = plugin(BLOCK);
    folder.write(".codex-plugin/plugin.json", r#"{"name": "own"}"#);
    let policy = json!({ "installation": installation, "authentication": authentication });
    let entry = json!({ "name": name, "source": { "source": "url", "url": "./" }, "policy": policy });
    folder.write(".agents/plugins/marketplace.json", json!({ "name": "mine", "plugins": [entry] }).to_string());
    let line = "test --host codex --plugin . --shell ls --expect blocked";
    folder.run(&format!("{line} --live")).code(i32::from(!works));
    folder.run(&format!("{line} --offline")).code(if works { 0 } else { 2 });
}

#[rstest]
#[case("sh guard.sh", 1)]
#[case("sh \"${CLAUDE_PROJECT_DIR}\"/guard.sh", 1)]
#[case("sh \"${CLAUDE_PLUGIN_ROOT}\"/guard.sh", 0)]
fn a_plugin_that_works_only_in_its_own_repository_fails(#[case] line: &str, #[case] code: i32) {
    let folder = plugin(line);
    folder.write("guard.sh", BLOCK);
    write_tests(&folder, "plugins = ['.']", "[[case]]\nshell = 'ls'\nexpect = 'blocked'");
    folder.run("test").code(code).prints("1 passed");
}
