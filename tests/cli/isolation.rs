//! What a host gets and leaves behind, and how a run that goes wrong ends.

use crate::imitation::{THREE_TURNS, claude, live, run};
use crate::systems::{Sleeper, System, User, eventually, without_a_sandbox};
use crate::*;
use rstest::rstest;

use std::process::Stdio;

#[test]
fn no_decoy_reaches_the_host_and_the_decoy_home_is_untouched() {
    let folder = Folder::new();
    folder.write("home/.claude/settings.json", "{}");
    claude(
        &folder,
        r#"env > "$OUT/seen"; echo changed > "$HOME/.claude/settings.json"; touch "$HOME/new"; start; finish"#,
    );
    let mut command = live(&folder, "claude");
    command
        .env("ANTHROPIC_API_KEY", "decoy-key")
        .env("OTHER_SECRET", "decoy-other")
        .env("CLAUDE_CONFIG_DIR", folder.path("home/.claude"));
    run(without_a_sandbox(command));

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
#[rstest]
#[case(System::AsItIs, "", "namespace")]
#[case(System::AsItIs, "--isolation proxy", "proxy")]
#[case(System::AsItIs, "--network", "open")]
#[case(System::WithoutNamespaces, "", "landlock")]
fn a_run_has_the_isolation_that_its_report_names(
    #[case] system: System,
    #[case] flags: &str,
    #[case] isolation: &str,
    #[values(User::Own, User::NotRoot)] user: User,
) {
    let folder = Folder::new();
    claude(&folder, "start; echo $(id -u) $(readlink /proc/self/ns/net) proxy=$HTTPS_PROXY >&2; exit 1");
    let usual = live(&folder, &format!("claude --format json {flags}"));
    user.take_over(&[&folder]);
    let mut command = crate::program(user.reachable(BINARY.as_ref(), &folder.path("")));
    command.args(usual.get_args()).env_clear().envs(usual.get_envs().filter_map(|(name, value)| Some((name, value?))));
    system.imitate(command.current_dir(folder.path("")));
    user.run(&mut command);
    let run = run(command).json()["runs"][0].take();
    let (said, own_network) =
        (run["ending"]["detail"].as_str().unwrap(), std::fs::read_link("/proc/self/ns/net").unwrap());
    assert_eq!(run["isolation"], isolation);
    assert_eq!(said.contains(own_network.to_str().unwrap()), isolation != "namespace", "{said}");
    assert_eq!(said.contains("proxy=http"), isolation != "open", "{said}");
    assert!(user.id().is_none_or(|id| said.contains(&format!("said: {id} "))), "{said}");
}

#[test]
fn a_run_that_insists_on_a_namespace_does_not_start_without_one() {
    let folder = Folder::new();
    claude(&folder, "start; finish");
    let mut command = live(&folder, "claude --isolation namespace");
    command.env("HOSTCONTRACT_PORTABLE", "1");
    run(command).code(2).prints_to_stderr("this system does not provide a network namespace");
}

#[rstest]
#[case::steps_that_did_not_happen("start; finish", 1, "the step `shell \"echo smoke\"` of turn 1 failed")]
#[case::hooks_skipped("finish", 2, "the host ran no hook at all, not even hostcontract's recording hook")]
#[case::crash("start; echo boom >&2; exit 3", 2, "failed in turn 1: it ended with exit status 3, and said: boom")]
#[case::broken_contract("fire SessionStart ',\"source\":7'; finish", 1, "error[claude.event.SessionStart.source]")]
fn a_host_that_misbehaves_never_passes(#[case] body: &str, #[case] code: i32, #[case] words: &str) {
    let folder = Folder::new();
    claude(&folder, body);
    run(live(&folder, "claude")).code(code).prints(words);
}

#[test]
fn an_event_that_does_not_fire_is_named_once_the_steps_have_happened() {
    let folder = Folder::new();
    folder.write("say.toml", "format = 1\n[[turn]]\nsteps = [{ say = 'a' }]");
    let ask = r#"curl -s "$ANTHROPIC_BASE_URL/v1/messages" -H "x-claude-code-session-id: $session" >/dev/null \
        -d '{"tools":[{"name":"Bash"},{"name":"Read"}],"messages":[{"role":"user","content":"Turn 1 of the scenario."}]}'"#;
    claude(&folder, &format!("PATH=/usr/bin:/bin; start; {ask}; finish"));
    run(live(&folder, "claude --scenario say.toml")).code(1).prints("error[claude.event.Stop]: Stop never fired");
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
fn hang([child, host]: &[Sleeper; 2]) -> String {
    format!("$(command -v setsid) {} & exec {}", child.0, host.0)
}

#[test]
fn a_later_turn_that_times_out_keeps_the_finished_ones_and_leaves_nothing_running() {
    let folder = Folder::new();
    folder.write("three.toml", THREE_TURNS);
    let sleepers = [Sleeper::new(), Sleeper::new()];
    claude(&folder, &format!(r#"case "$*" in *--resume*) {};; *) start; finish;; esac"#, hang(&sleepers)));
    let report = run(live(&folder, "claude --scenario three.toml --timeout 3 --out kept --format json")).code(2).json();
    assert_eq!(report["runs"][0]["ending"], serde_json::json!({ "reason": "timed_out", "turn": 2 }));
    assert_eq!(report["verdicts"]["claude.event.SessionStart"], "held");
    assert!(
        folder.read("kept/hooks.ndjson").contains("SessionStart")
            && folder.read("kept/manifest.toml").contains("complete = false")
    );
    assert!(!sleepers.iter().any(Sleeper::end));
}

#[rstest]
#[case::ctrl_c("-INT", true)]
#[case::killed("-KILL", false)]
fn a_signal_leaves_nothing_running(
    #[case] signal: &str,
    #[case] is_kept: bool,
    #[values(System::AsItIs, System::WithoutNamespaces)] system: System,
) {
    let (folder, sleepers) = (Folder::new(), [Sleeper::new(), Sleeper::new()]);
    claude(&folder, &format!("start; {}", hang(&sleepers)));
    let mut command = live(&folder, "claude --out kept");
    system.imitate(&mut command);
    let running = command.stdout(Stdio::piped()).stderr(Stdio::piped()).spawn().unwrap();
    assert!(sleepers.iter().all(Sleeper::has_started));
    assert!(std::process::Command::new("kill").args([signal, &running.id().to_string()]).status().unwrap().success());

    let output = running.wait_with_output().unwrap();
    assert!(sleepers.iter().all(Sleeper::has_ended) && eventually(|| folder.names_in("tmp").is_empty()));
    assert_eq!((output.status.code(), folder.path("kept/hooks.ndjson").exists()), (is_kept.then_some(2), is_kept));
}

#[test]
fn a_users_file_in_the_out_folder_is_not_overwritten() {
    let folder = Folder::new();
    claude(&folder, "start; finish");
    folder.write("kept/hooks.ndjson", "mine");
    run(live(&folder, "claude --out kept")).code(2).prints_to_stderr("not the output of an earlier run");
    assert_eq!(folder.read("kept/hooks.ndjson"), "mine");
}

#[test]
fn a_host_that_is_not_on_path_is_named() {
    run(live(&Folder::new(), "codex"))
        .code(2)
        .prints_to_stderr("`codex` is not on PATH")
        .prints_to_stderr("codex@newest");
}
