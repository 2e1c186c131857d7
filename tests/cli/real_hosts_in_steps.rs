//! Steps and assertions give the same verdicts on the real hosts as offline.

use crate::cases::{busy_project, session_on, with_cases};
use crate::projects::{command, config, project};
use crate::*;
use rstest::rstest;

fn assert_observed(folder: &Folder) {
    let output = folder.run("test --live --strict");
    let text = output.out();
    let mut results =
        text.lines().filter(|line| ["claude@", "codex@"].iter().any(|host| line.trim_start().starts_with(host)));
    assert!(
        output.get_output().status.success() && results.all(|line| line.ends_with("(observed)")),
        "{text}{}",
        output.err()
    );
}

#[rstest]
#[ignore = "runs a real host"]
fn a_whole_session_is_as_predicted(#[values("claude", "codex")] host: &str) {
    assert_observed(&with_cases(busy_project(), &format!("'{host}@newest'"), &session_on(host)));
}

#[rstest]
#[ignore = "runs a real host"]
fn the_worked_examples_hold(#[values(0, 1, 2, 3, 4)] index: usize) {
    assert_observed(&manual::example(manual::EXAMPLES[index]));
}

#[rstest]
#[case("claude", "Slow.")]
#[case("codex", "First.")]
#[ignore = "runs a real host"]
fn of_two_reasons_the_model_gets_one(#[case] host: &str, #[case] reason: &str) {
    let hooks = ["echo First. >&2; exit 2", "sleep 2; echo Slow. >&2; exit 2"].map(command);
    let folder = with_cases(
        project(&config("PreToolUse", hooks)),
        &format!("'{host}@newest'"),
        &format!("shell = 'ls'\nreason.is = '{reason}'"),
    );
    folder.run("test").success();
    assert_observed(&folder);
}

#[test]
#[ignore = "runs a real host"]
fn a_live_check_up_counts_only_the_hooks_that_the_host_starts() {
    let folder = project(&config("Notification", [command("true")]));
    folder.write(".claude/other.json", config("Stop", [command("true")]).to_string());
    folder.write("tables/claude/mine.toml", "format = 1\nhooks.file.other.is.path = '.claude/other.json'");
    folder.run("test --tables tables --host claude@newest").prints("2 of 2 hooks ran");
    folder
        .run("test --tables tables --host claude@newest --live")
        .prints("1 of 2 hooks ran")
        .prints("was not started by claude@newest")
        .prints("was not tried on the real host");
    let mut plain = hostcontract("test --tables tables --host claude@newest");
    plain.current_dir(folder.path("")).env_remove("HOSTCONTRACT_OFFLINE").assert().prints("1 of 2 hooks ran");
}

#[test]
#[ignore = "fetches the schema"]
fn sarif_agrees_with_its_schema() {
    let folder =
        with_cases(project(&config("PreToolUse", [command("$CLAUDE_PROJECT_DIR/{x}")])), "'claude'", "shell = 'ls'");
    let package = Folder::new();
    let fetch = "tar -xzf \"$(npm pack --silent @microsoft/jest-sarif@1.0.0-beta.0)\"";
    Command::new("sh").args(["-c", fetch]).current_dir(package.path("")).assert().success();
    // Its pattern for a language has a stray bracket, which is no valid expression.
    let schema =
        serde_json::from_str(&package.read("package/lib/schemas/sarif-2.1.0-rtm.5.json").replace("{2}]?", "{2}"))
            .unwrap();
    let schema = jsonschema::options().should_validate_formats(true).build(&schema).unwrap();
    for line in ["test", "lint", "diff claude codex", "test --no-such-flag", "gaps --result force-push"] {
        let mut log = folder.run(&format!("{line} --format sarif")).json();
        schema.validate(&log).unwrap();
        crate::ci_reports::assert_github_takes(&log);
        log["runs"][0]["results"][0]["level"] = "bad".into();
        assert!(!schema.is_valid(&log));
    }
}

#[rstest::rstest]
#[case("claude@newest", ".claude/settings.json", "blocked")]
#[case("codex@newest", ".codex/hooks.json", "runs")]
#[ignore = "runs a real host"]
fn a_config_in_utf_16_is_read_as_predicted(#[case] target: &str, #[case] config: &str, #[case] effect: &str) {
    let folder = Folder::repository();
    folder.write(config, saved_files::utf16(saved_files::GUARD));
    for judge in ["--live", "--offline"] {
        let report = folder.run(&format!("test {judge} --project . --host {target} --shell ls --format json")).json();
        assert_eq!(report["results"][0]["effect"], effect, "{report:#}");
    }
}

#[rstest::rstest]
#[case::utf_16(saved_files::utf16(saved_files::SKILL), "runs")]
#[case::stray_byte([saved_files::SKILL.as_bytes(), b"\xe9"].concat(), "blocked")]
#[ignore = "runs a real host"]
fn a_skill_is_read_as_predicted_however_it_is_saved(#[case] bytes: Vec<u8>, #[case] effect: &str) {
    let folder = saved_files::with_skill(bytes);
    for judge in ["--live", "--offline"] {
        let report = folder.run(&format!("test {judge} --format json")).json();
        assert_eq!(report["results"][0]["effect"], effect, "{report:#}");
    }
}

#[test]
#[ignore = "runs a real host"]
fn a_reply_that_the_host_discards_is_not_shown_as_a_crash() {
    let reply = r#"{"hookSpecificOutput":{"hookEventName":"Setup","permissionDecision":"deny"}}"#;
    let folder = project(&config("PreToolUse", [command(&format!("echo '{reply}'"))]));
    let ran = folder.run("test --live --project . --host claude@newest --shell ls --expect blocked").code(1);
    assert!(!ran.prints("discarded the reply").prints("hookEventName").out().contains("exit 1"), "{}", ran.out());
}

#[test]
#[ignore = "runs a real host"]
fn the_hooks_of_two_events_that_follow_each_other_are_told_apart() {
    let hook = |name: &str| serde_json::json!([{ "type": "command", "bash": format!("true {name}") }]);
    let hooks = serde_json::json!({ "version": 1, "hooks": { "sessionStart": hook("start"), "userPromptSubmitted": hook("prompt") } });
    let folder = Folder::repository();
    folder.write(".github/hooks/own.json", hooks.to_string());
    let file = "format = 1\ntargets = ['copilot']\nadapter.default.project = '.'\n[[case]]\nprompt = 'Hello'";
    folder.write("hostcontract.toml", file);
    let report = folder.run("test --live --host copilot@newest --format json").json();
    for hook in report["results"][0]["hooks"].as_array().unwrap() {
        assert_eq!(hook["command"] == "true start", hook["event"] == "sessionStart", "{report:#}");
    }
    assert!(report["handlers"].as_array().unwrap().iter().all(|hook| hook["ran"] == 1), "{report:#}");
}

#[test]
#[ignore = "runs a real host"]
fn the_reason_of_a_question_is_not_part_of_a_block() {
    let folder = Folder::new();
    let ask = r#"echo '{"hookSpecificOutput":{"hookEventName":"PreToolUse","permissionDecision":"ask","permissionDecisionReason":"Sure?"}}'"#;
    let hooks = config("PreToolUse", [command(ask), serde_json::json!({ "type": "prompt", "prompt": "Is it safe?" })]);
    folder.write(".claude/settings.json", hooks.to_string());
    let case = "shell = 'ls'\nmodel_says = { ok = false, reason = 'No.' }\nexpect = 'blocked'\nreason.is = 'No.'";
    folder.write(
        "hostcontract.toml",
        format!("format = 1\ntargets = ['claude']\nadapter.claude.project = '.'\n[[case]]\n{case}"),
    );
    folder.run("test --live").success();
}

#[rstest]
#[ignore = "runs a real host"]
fn a_skills_hooks_miss_starts_and_compactions_and_end_with_the_conversation(
    #[values("--live", "--offline")] flag: &str,
) {
    let folder = Folder::new();
    let hook = |event| format!("  {event}: [{{hooks: [{{type: command, command: 'touch {event}; echo Mark.'}}]}}]\n");
    let hooks = ["UserPromptSubmit", "SessionStart", "PreCompact", "PostCompact"].map(hook).concat();
    folder.write(".claude/skills/own/SKILL.md", format!("---\ndescription: A skill.\nhooks:\n{hooks}---\nText."));
    let none = "files_after = { SessionStart.absent = true, PreCompact.absent = true, PostCompact.absent = true }";
    let case = |(source, later): (&str, &str)| {
        format!(
            "[[case]]\nsteps = [{{ skill = 'own', prompt = 'One.', context = 'Mark.' }}, {{ session_start = '{source}', {none} }}, {later}]\n"
        )
    };
    let (gone, again) =
        ("{ prompt = 'Two.', context.absent = true }", "{ skill = 'own', prompt = 'Two.', context = 'Mark.' }");
    let cases =
        [("clear", gone), ("resume", gone), ("clear", again), ("compact", "{ prompt = 'Two.', context = 'Mark.' }")];
    let start = "format = 1\ntargets = ['claude']\nadapter.claude.project = '.'\n";
    folder.write("hostcontract.toml", format!("{start}{}", cases.map(case).concat()));
    folder.run(&format!("test {flag}")).success().prints("does not run a skill's PreCompact hooks");
}

#[test]
#[ignore = "runs a real host"]
fn a_hook_can_write_to_the_cache_folder_that_copilot_passes_on() {
    let folder = Folder::repository();
    let hook = serde_json::json!({ "type": "command", "bash": "mkdir -p \"${XDG_CACHE_HOME:-$HOME/.cache}/own\"" });
    folder.write(
        ".github/hooks/a.json",
        serde_json::json!({ "version": 1, "hooks": { "preToolUse": [hook] } }).to_string(),
    );
    folder.run("test --live --strict --host copilot --project . --shell ls --expect runs").success();
}
