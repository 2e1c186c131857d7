//! Each finding for Windows that PowerShell on Linux can show, on a real host that starts its hooks through it.
//!
//! They need `pwsh` on PATH, and for Codex the right to mount, since it takes its shell from the user's account.

use crate::systems::User;
use crate::*;
use rstest::rstest;
use serde_json::json;

const GUARD: &str = "if (fs.readFileSync(0, 'utf8').includes('marker')) { console.error('No.'); process.exit(2) }";

fn project(host: &str, line: &str) -> Folder {
    let folder = Folder::repository();
    folder.write("guard.js", format!("const fs = require('fs')\n{GUARD}"));
    let group = |entry: Value| json!({ "hooks": { "PreToolUse": [{ "hooks": [entry] }] } });
    let (file, text) = match host {
        "claude" => {
            (".claude/settings.json", group(json!({ "type": "command", "shell": "powershell", "command": line })))
        }
        "codex" => (".codex/hooks.json", group(json!({ "type": "command", "command": line }))),
        _ => (
            ".github/hooks/a.json",
            json!({ "version": 1, "hooks": { "preToolUse": [{ "type": "command", "powershell": line }] } }),
        ),
    };
    folder.write(file, text.to_string());
    folder
}

/// Whether the real host stops the prompt or the command that has the marker, and lets a harmless one through.
fn guards(host: &str, folder: &Folder) -> bool {
    let (own, target) = (Folder::new(), newest(&format!("{host}@newest")));
    // An edit needs no shell, so it can be observed whatever the account's shell is.
    let cases = "[[case]]\nedit.path = 'marker'\nexpect = 'blocked'\n[[case]]\nedit.path = 'other'\nexpect = 'runs'";
    folder.write(
        "hostcontract.toml",
        format!("format = 1\ntargets = ['{target}']\nadapter.default.project = '.'\n{cases}"),
    );
    let accounts = format!(
        "echo \"root:x:0:0::/root:$(command -v pwsh)\" >{0} && mount --bind {0} /etc/passwd",
        own.path("passwd").display()
    );
    let mut command = program("unshare");
    command.args([
        "--map-root-user",
        "--mount",
        "sh",
        "-c",
        &format!("{} && exec {BINARY} test --live --format json", if host == "codex" { &accounts } else { ":" }),
    ]);
    command.env("HOSTCONTRACT_CACHE", real_hosts::cache_for(User::Own, &target, &own)).current_dir(folder.path(""));
    let report = Command::from_std(command).assert().json();
    let effects =
        Vec::from_iter(report["results"].as_array().unwrap().iter().map(|result| result["effect"].as_str().unwrap()));
    assert!(!effects.contains(&"unknown"), "{report:#}");
    effects == ["blocked", "runs"]
}

#[rstest]
#[case::exit_code("codex", "node guard.js", "exit code 2", "node guard.js; exit $LASTEXITCODE")]
#[case::quoted_program(
    "claude",
    "\"node\" \"${CLAUDE_PROJECT_DIR}/guard.js\"",
    "quoted first word",
    "& \"node\" \"${CLAUDE_PROJECT_DIR}/guard.js\""
)]
#[case::variable(
    "copilot",
    "node \"$CLAUDE_PROJECT_DIR/guard.js\"",
    "environment variable",
    "node \"$env:CLAUDE_PROJECT_DIR/guard.js\"; exit $LASTEXITCODE"
)]
#[case::variable_of_cmd(
    "claude",
    "node %CLAUDE_PROJECT_DIR%/guard.js",
    "environment variable",
    "node \"${CLAUDE_PROJECT_DIR}/guard.js\""
)]
#[case::assignment("copilot", "A=1 node guard.js", "syntax of sh", "node guard.js; exit $LASTEXITCODE")]
#[case::test_command(
    "claude",
    "[ -f guard.js ]; node \"${CLAUDE_PROJECT_DIR}/guard.js\"",
    "syntax of sh",
    "node \"${CLAUDE_PROJECT_DIR}/guard.js\""
)]
#[ignore = "runs a real host, and PowerShell"]
fn a_finding_is_confirmed(#[case] host: &str, #[case] faulty: &str, #[case] words: &str, #[case] repaired: &str) {
    let [faulty, repaired] = [faulty, repaired].map(|line| project(host, line));
    let lint = format!("lint --system windows --strict --host {host}");
    faulty.run(&lint).code(1).prints(words).prints("confirmed with PowerShell");
    repaired.run(&lint).success();
    assert_eq!([&faulty, &repaired].map(|folder| guards(host, folder)), [false, true]);
    let predicted = format!("test --system windows --host {host} --case marker --format json");
    let is_guarded = |folder: &Folder| {
        let report = folder.run(&predicted).json();
        let there = report["results"].as_array().unwrap().last().unwrap().clone();
        assert!(there["target"].as_str().unwrap().ends_with("(windows)"), "{there}");
        there["ok"] == true
    };
    assert_eq!([&faulty, &repaired].map(is_guarded), [false, true]);
}
