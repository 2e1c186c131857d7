//! What a host gets and leaves behind, and how a run that goes wrong ends.

use crate::imitation::{THREE_TURNS, claude, live, run};
use crate::*;
use rstest::rstest;
use std::os::unix::fs::MetadataExt;
use std::os::unix::process::CommandExt;
use std::process::Stdio;

#[rstest]
fn no_decoy_reaches_the_host_and_the_decoy_home_is_untouched(#[values("", "--isolation proxy")] flags: &str) {
    let folder = Folder::new();
    folder.write("home/.claude/settings.json", "{}");
    claude(
        &folder,
        r#"env > "$OUT/seen"; echo changed > "$HOME/.claude/settings.json"; touch "$HOME/new"; start; finish"#,
    );
    let mut command = live(&folder, &format!("claude {flags}"));
    command
        .env("ANTHROPIC_API_KEY", "decoy-key")
        .env("OTHER_SECRET", "decoy-other")
        .env("CLAUDE_CONFIG_DIR", folder.path("home/.claude"));
    run(command);

    let seen = folder.read("seen");
    assert!(
        seen.contains("ANTHROPIC_API_KEY=hostcontract-dummy-key") && seen.contains("HTTPS_PROXY=http://127.0.0.1:9\n"),
        "{seen}"
    );
    assert!(!seen.contains("decoy") && !seen.contains(folder.path("home").to_str().unwrap()), "{seen}");
    assert_eq!(
        (folder.names_in("home"), folder.read("home/.claude/settings.json")),
        (vec![".claude".into(), ".claude/settings.json".into()], "{}".into())
    );
    assert_eq!(folder.names_in("tmp"), [""; 0]);
}

#[cfg(target_os = "linux")]
#[test]
fn a_user_who_is_not_root_gets_the_isolation_that_the_report_names() {
    let folder = Folder::new();
    claude(
        &folder,
        r#"readlink /proc/self/ns/net > "$OUT/namespace"; cat /proc/self/net/dev > "$OUT/devices"; id -u > "$OUT/user"; start; finish"#,
    );
    let mut command = live(&folder, "claude --format json");
    let mut user = std::fs::metadata(folder.path("")).unwrap().uid();
    if user == 0 {
        user = 65534;
        assert!(std::process::Command::new("cp").arg(BINARY).arg(folder.path("program")).status().unwrap().success());
        ["", "tmp"]
            .iter()
            .for_each(|name| std::os::unix::fs::chown(folder.path(name), Some(user), Some(user)).unwrap());
        let usual = std::mem::replace(&mut command, std::process::Command::new(folder.path("program")));
        command
            .args(usual.get_args())
            .env_clear()
            .envs(usual.get_envs().filter_map(|(name, value)| Some((name, value?))))
            .current_dir(folder.path(""))
            .uid(user)
            .gid(user);
    }
    let isolation = run(command).json()["runs"][0]["isolation"].clone();
    assert_eq!(folder.read("user").trim(), user.to_string());

    let mut probe = std::process::Command::new("unshare");
    let system_gives_one = probe
        .args(["--user", "--map-root-user", "--net", "true"])
        .current_dir("/")
        .uid(user)
        .status()
        .is_ok_and(|status| status.success());
    let is_apart = Path::new(folder.read("namespace").trim()) != std::fs::read_link("/proc/self/ns/net").unwrap();
    assert_eq!(isolation, if is_apart { "namespace" } else { "proxy" });
    assert!(is_apart || !system_gives_one);
    assert!(!is_apart || !folder.read("devices").contains("eth"));
}

#[rstest]
#[case::steps_that_did_not_happen("start; finish", 1, "the step `shell \"echo smoke\"` of turn 1 did not happen")]
#[case::hooks_skipped("finish", 2, "the host ran no hook at all, not even the one that records its events")]
#[case::crash("start; echo boom >&2; exit 3", 2, "failed in turn 1: it ended with exit status 3, and said: boom")]
#[case::broken_contract("fire SessionStart ',\"source\":7'; finish", 1, "error[claude.event.SessionStart.source]")]
fn a_host_that_misbehaves_never_passes(#[case] body: &str, #[case] code: i32, #[case] words: &str) {
    let folder = Folder::new();
    claude(&folder, body);
    run(live(&folder, "claude")).code(code).says(words);
}

#[test]
fn an_event_that_does_not_fire_is_named_once_the_steps_have_happened() {
    let folder = Folder::new();
    folder.write("say.toml", "format = 1\n[[turn]]\nsteps = [{ say = 'a' }]");
    let ask = r#"curl -s "$ANTHROPIC_BASE_URL/v1/messages" -H "x-claude-code-session-id: $session" >/dev/null \
        -d '{"tools":[{"name":"Bash"},{"name":"Read"}],"messages":[{"role":"user","content":"Turn 1 of the scenario."}]}'"#;
    claude(&folder, &format!("PATH=/usr/bin:/bin; start; {ask}; finish"));
    run(live(&folder, "claude --scenario say.toml")).code(1).says("error[claude.event.Stop]: Stop never fired");
}

#[test]
fn a_resume_that_comes_back_with_another_id_fails() {
    let folder = Folder::new();
    folder.write("three.toml", THREE_TURNS);
    claude(&folder, r#"start; case "$*" in *--resume*) finish other;; *) finish;; esac"#);
    let ending = &run(live(&folder, "claude --scenario three.toml --format json")).code(1).json()["runs"][0]["ending"];
    assert_eq!(
        (&ending["reason"], &ending["turn"], &ending["found"]),
        (&"session_changed".into(), &2.into(), &"other".into())
    );
}

/// Starts a child that leaves the process group where the system lets it, and then hangs.
const HANG: &str = r#"$(command -v setsid) sleep 300 & echo $! > "$OUT/child"; echo $$ > "$OUT/host"; exec sleep 300"#;

#[test]
fn a_later_turn_that_times_out_keeps_the_finished_ones_and_leaves_nothing_running() {
    let folder = Folder::new();
    folder.write("three.toml", THREE_TURNS);
    claude(&folder, &format!(r#"case "$*" in *--resume*) {HANG};; *) start; finish;; esac"#));
    let report = run(live(&folder, "claude --scenario three.toml --timeout 3 --out kept --format json")).code(2).json();
    assert_eq!(report["runs"][0]["ending"], serde_json::json!({ "reason": "timed_out", "turn": 2 }));
    assert_eq!(report["verdicts"]["claude.event.SessionStart"], "held");
    assert!(
        folder.read("kept/hooks.ndjson").contains("SessionStart")
            && folder.read("kept/manifest.toml").contains("complete = false")
    );
    assert!(has_ended(&folder.read("host")) && has_ended(&folder.read("child")));
}

#[rstest]
#[case::ctrl_c("-INT", true)]
#[case::killed("-KILL", false)]
fn a_signal_leaves_nothing_running(#[case] signal: &str, #[case] is_kept: bool) {
    let folder = Folder::new();
    claude(&folder, &format!("start; {HANG}"));
    let running = live(&folder, "claude --out kept").stdout(Stdio::piped()).stderr(Stdio::piped()).spawn().unwrap();
    let host = folder.await_line("host");
    assert!(std::process::Command::new("kill").args([signal, &running.id().to_string()]).status().unwrap().success());
    // The supervisor holds standard error, so this also waits for it.
    let output = running.wait_with_output().unwrap();
    assert!(has_ended(&host) && has_ended(&folder.read("child")));
    assert_eq!(folder.names_in("tmp"), [""; 0]);
    assert_eq!((output.status.code(), folder.path("kept/hooks.ndjson").exists()), (is_kept.then_some(2), is_kept));
}

#[test]
fn a_users_file_in_the_out_folder_is_not_overwritten() {
    let folder = Folder::new();
    claude(&folder, "start; finish");
    folder.write("kept/hooks.ndjson", "mine");
    run(live(&folder, "claude --out kept")).code(2).says("not the output of an earlier run");
    assert_eq!(folder.read("kept/hooks.ndjson"), "mine");
}

#[test]
fn a_host_that_is_not_on_path_is_named() {
    run(live(&Folder::new(), "codex")).code(2).says("`codex` is not on PATH").says("codex@newest");
}
