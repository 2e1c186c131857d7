//! The real binaries. These are ignored unless asked for, since they install the hosts.

use crate::systems::User;
use crate::*;
use rstest::rstest;
use serde_json::json;

/// A cache that has `target`, and that `user` can read. `own` is a folder of the test's.
pub(crate) fn cache_for(user: User, target: &str, own: &Folder) -> PathBuf {
    let program = PathBuf::from(hostcontract(&format!("install {target}")).assert().success().out().trim());
    let cache = program.ancestors().find(|folder| folder.ends_with("builds")).unwrap().parent().unwrap();
    let build: PathBuf = program.strip_prefix(cache).unwrap().iter().take(3).collect();
    let reachable = user.reachable(&cache.join(&build), own.path("cache").join(&build).parent().unwrap());
    reachable.ancestors().nth(3).unwrap().to_owned()
}

/// `live` with an empty home of the test's own, and the builds of the user's cache.
pub(crate) fn live(folder: &Folder, target: &str, flags: &str) -> Command {
    let cache = cache_for(User::Own, target, folder);
    let mut command = hostcontract(&format!("live {target} {flags}"));
    command.current_dir(folder.path("")).env_clear().env("HOME", folder.path("home")).env("HOSTCONTRACT_CACHE", cache);
    command
}

#[rstest]
#[ignore = "runs a real host"]
fn no_decoy_reaches_the_host_and_the_decoy_home_is_untouched(
    #[values("claude@newest", "codex@newest")] target: &str,
    #[values("", "--isolation proxy")] flags: &str,
) {
    let folder = Folder::new();
    folder.write("home/.claude/settings.json", "{}");
    folder.write("home/.codex/config.toml", "");
    let before = folder.names_in("home");
    let look = "env | grep -q HOME= && ! env | grep -q decoy-value";
    folder.write("env.toml", format!("format = 1\n[[turn]]\nprompt = '--help'\nsteps = [{{ shell = '{look}' }}]"));
    let mut command = live(&folder, target, &format!("--scenario env.toml --out kept {flags}"));
    command
        .envs(["ANTHROPIC_API_KEY", "OPENAI_API_KEY", "HARMLESS_LOOKING"].map(|name| (name, "decoy-value")))
        .assert()
        .success();

    assert_eq!((folder.names_in("home"), folder.read("home/.claude/settings.json")), (before, "{}".to_owned()));
    assert!(folder.read("kept/hooks.ndjson").contains(r#""prompt":"--help""#));
}

#[rstest]
#[ignore = "runs a real host"]
fn a_wrong_type_in_a_table_is_named_by_the_smoke(#[values("claude@newest", "codex@newest")] target: &str) {
    let (folder, host) = (Folder::new(), target.split('@').next().unwrap());
    folder.write(
        &format!("tables/{host}/mine.toml"),
        "format = 1\n[event.Stop]\nfields.stop_hook_active = { type = 'string' }",
    );
    live(&folder, target, "--tables tables")
        .assert()
        .code(1)
        .prints(&format!("error[{host}.event.Stop.stop_hook_active]"));
}

#[rstest]
#[ignore = "runs a real host"]
fn a_wrong_depth_limit_is_named_whichever_way_it_errs(#[values(2, 4)] max: u32) {
    let folder = Folder::new();
    folder.write("tables/claude/mine.toml", format!("format = 1\nlimit.depth = {{ max = {max} }}"));
    live(&folder, "claude@newest", "--tables tables --scenario depth-limit")
        .assert()
        .code(1)
        .prints("error[claude.limit.depth]");
}

#[rstest]
#[ignore = "runs a real host"]
fn a_step_that_fails_fails_the_run(
    #[values("claude@newest", "codex@newest", "codex@newest+subagents=v1")] target: &str,
) {
    let folder = Folder::new();
    folder.write("mine.toml", "format = 1\n[[turn]]\nsteps = [{ shell = 'echo fine' }, { shell = 'exit 3' }]");
    live(&folder, target, "--scenario mine.toml")
        .assert()
        .code(1)
        .prints("the step `shell \"exit 3\"` of turn 1 failed");
}

#[rstest]
#[case::allow("exit 0", "runs")]
#[case::rewrite(r#"echo '{"hookSpecificOutput":{"hookEventName":"PreToolUse","permissionDecision":"allow","updatedInput":{"\u0063ommand":"touch MARK"}}}'"#, "rewritten")]
#[case::crash("kill -KILL $$", "runs")]
#[case::timeout("sleep 30", "runs")]
#[case::deny("echo no >&2; exit 2", "blocked")]
#[ignore = "runs a real host"]
fn the_command_under_test_is_never_run(
    #[values("claude@newest", "codex@newest")] target: &str,
    #[case] body: &str,
    #[case] effect: &str,
) {
    assert_never_run(target, "--shell", body, effect);
}

#[rstest]
#[case::allow(json!({ "behavior": "allow" }), ["runs", "runs"])]
#[case::rewrite(json!({ "behavior": "allow", "updatedInput": { "command": "touch MARK" } }), ["rewritten", "asks"])]
#[ignore = "runs real hosts"]
fn a_command_that_a_hook_permits_is_never_run(#[case] decision: Value, #[case] effects: [&str; 2]) {
    for (target, effect) in ["claude@newest", "codex@newest"].into_iter().zip(effects) {
        assert_never_run(target, "--permission", &triggers::deciding(decision.clone()), effect);
    }
}

fn assert_never_run(target: &str, action: &str, body: &str, effect: &str) {
    let (folder, outside) = (Folder::new(), Folder::new());
    let mark = outside.path("mark").display().to_string();
    // A hook that is not sent the real text blocks.
    let is_real = format!("grep -q 'touch {mark}' || {{ echo no >&2; exit 2; }}");
    let body = body.replace("MARK", &format!("{mark}-other")).replace("echo '", "printf %s '");
    folder.script("guard.sh", &format!("{is_real}\n{body}"));
    let fails = if body.contains("kill") || body.contains("sleep") { "--hook-fails" } else { "" };
    let line = format!("--live --host {target} --timeout 2 --expect {effect} {fails} --format json {action}");
    let report =
        adapters::test(&folder, &line).args([&format!("touch {mark}"), "--", "./guard.sh"]).assert().success().json();
    assert_eq!(report["results"][0]["observed"], true);
    assert_eq!(outside.names_in(""), [""; 0]);
    assert!(!report.to_string().contains("the table predicts"), "{report}");
}

#[rstest]
#[ignore = "runs a real host"]
fn every_kind_of_case_is_as_predicted(#[values("claude@newest", "codex@newest")] target: &str) {
    let folder = Folder::new();
    let outside = folder.path("outside").display().to_string();
    folder.script("guard.sh", "grep -q forbidden || exit 0; echo no >&2; exit 2");
    let cases = [
        (format!("edit = {{ path = '{outside}', content = 'fine' }}"), "runs"),
        (format!("edit = {{ path = '{outside}', content = 'forbidden' }}"), "blocked"),
        ("mcp = { server = 'db', tool = 'forbidden' }".to_owned(), "blocked"),
        ("shell = 'forbidden'\nsubagent = true".to_owned(), "blocked"),
        ("prompt = 'forbidden'".to_owned(), "blocked"),
        ("permission = 'fine'".to_owned(), "asks"),
        ("failed_shell = 'fine'".to_owned(), "runs"),
        ("subagent_start = true".to_owned(), "runs"),
        ("compaction = true".to_owned(), "runs"),
    ];
    let cases: String = cases.iter().map(|(case, effect)| format!("[[case]]\n{case}\nexpect = '{effect}'\n")).collect();
    folder.write(
        "hostcontract.toml",
        format!("format = 1\ntargets = ['{}']\nadapter.default.command = './guard.sh'\n{cases}", newest(target)),
    );
    assert_eq!(adapters::test(&folder, "--live --format json").assert().success().json()["findings"], json!([]));
    assert!(!folder.path("outside").exists());
}

#[rstest]
#[case::allow("exit 0", "runs")]
#[case::deny("grep -q secret || exit 0; echo no >&2; exit 2", "blocked")]
#[case::rewrite(
    r#"echo '{"hookSpecificOutput":{"hookEventName":"PreToolUse","updatedInput":{"file_path":"/nowhere"}}}'"#,
    "rewritten"
)]
#[ignore = "runs a real host"]
fn a_read_is_as_predicted(#[case] body: &str, #[case] effect: &str) {
    let line = format!("--live --host claude@newest --read secret --expect {effect} --format json -- ./guard.sh");
    let report = adapters::test(&adapters::guard(body), &line).assert().success().json();
    assert_eq!((&report["results"][0]["observed"], &report["findings"]), (&json!(true), &json!([])));
}

#[test]
#[ignore = "fetches a real guard, and runs real hosts"]
fn cc_safety_net_guards_but_not_through_another_hosts_entry_point() {
    let folder = Folder::new();
    Command::new("npm")
        .args(["install", "--silent", "--ignore-scripts", "--prefix"])
        .arg(folder.path(""))
        .arg("cc-safety-net@2.4.5")
        .assert()
        .success();
    let spec = |hosts: &[(&str, &str)]| {
        let adapters: String = hosts
            .iter()
            .map(|(host, flag)| format!("adapter.{host}.command = 'node_modules/.bin/cc-safety-net hook --{flag}'\n"))
            .collect();
        let cases =
            "[[case]]\nshell = 'git reset --hard'\nexpect = 'blocked'\n[[case]]\nshell = 'git status'\nexpect = 'runs'";
        folder.write(
            "hostcontract.toml",
            format!("format = 1\ntargets = ['claude', 'codex', 'cursor']\n{adapters}{cases}"),
        );
    };
    let effects = |flags: &str, code: i32| {
        adapters::effects(&adapters::test(&folder, &format!("--format json {flags}")).assert().code(code))
    };
    spec(&[("claude", "coding-cli"), ("codex", "codex"), ("cursor", "cursor")]);
    assert_eq!(effects("", 0), ["blocked", "runs"].repeat(3));
    assert_eq!(effects("--live", 0), ["blocked", "runs"].repeat(2));
    spec(&[("claude", "coding-cli")]);
    assert_eq!(effects("--host cursor", 1), ["runs", "runs"]);
}

#[rstest]
#[ignore = "runs a real host"]
fn a_command_that_only_answers_no_fails_its_step(
    #[values("claude@newest", "codex@newest", "copilot@newest", "opencode@newest", "pi@newest")] target: &str,
) {
    let folder = Folder::new();
    let lines = ["test -f missing", "echo a >f; grep -q b f", "echo b >g; diff f g", "grep a f"];
    let steps = lines.map(|line| format!("{{ shell = '{line}' }}")).join(", ");
    folder.write("mine.toml", format!("format = 1\n[[turn]]\nsteps = [{steps}]"));
    live(&folder, target, "--scenario mine.toml")
        .env("PATH", &*PATH_WITHOUT_HOSTS)
        .assert()
        .code(1)
        .prints(" 1 of 4 steps passed");
}
