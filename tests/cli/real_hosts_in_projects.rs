//! Marker files show that `test --live` takes no action under test and changes no real file.

use crate::projects::{command, config, project};
use crate::*;
use rstest::rstest;
use serde_json::json;
use std::os::unix::fs::MetadataExt;
use std::os::unix::process::CommandExt;

const NOBODY: u32 = 65534;

/// Every file under `folder`, with its content.
fn state(folder: &Folder) -> Vec<(String, Vec<u8>)> {
    folder
        .names_in("")
        .into_iter()
        .map(|name| (name.clone(), std::fs::read(folder.path(&name)).unwrap_or_default()))
        .collect()
}

/// The program in `folder`. Under root, `drops_root` has another user run it, who owns all of `folders`.
fn program(target: &str, folders: [&Folder; 3], drops_root: bool) -> std::process::Command {
    let [folder, _, own] = folders;
    let host = PathBuf::from(hostcontract(&format!("install {target}")).assert().success().out().trim());
    let cache = host.ancestors().find(|folder| folder.ends_with("builds")).unwrap().parent().unwrap();
    let run = |words: &[&str]| std::process::Command::new(words[0]).args(&words[1..]).status().unwrap().success();
    let mut command = std::process::Command::new(BINARY);
    let mut cache = cache.to_owned();
    if drops_root && own.path("").metadata().unwrap().uid() == 0 {
        // That user cannot enter root's home, where the program and the host are.
        let build: PathBuf = host.strip_prefix(&cache).unwrap().iter().take(3).collect();
        let copy = own.path("cache").join(&build);
        std::fs::create_dir_all(copy.parent().unwrap()).unwrap();
        assert!(run(&["cp", "-a", cache.join(&build).to_str().unwrap(), copy.to_str().unwrap()]));
        assert!(run(&["cp", BINARY, own.path("program").to_str().unwrap()]));
        assert!(folders.iter().all(|folder| run(&[
            "chown",
            "-R",
            &NOBODY.to_string(),
            folder.path("").to_str().unwrap()
        ])));
        (command, cache) = (std::process::Command::new(own.path("program")), own.path("cache"));
        command.uid(NOBODY).gid(NOBODY);
    }
    command.current_dir(folder.path("")).env_clear().env("PATH", "/usr/bin:/bin");
    command.env("HOME", own.path("")).env("HOSTCONTRACT_CACHE", cache);
    command
}

#[rstest]
#[ignore = "runs a real host"]
fn no_action_is_taken_and_no_real_file_changes(
    #[values("claude@newest", "codex@newest")] target: &str,
    #[values(false, true)] drops_root: bool,
    #[values(true, false)] may_use_namespaces: bool,
) {
    let (outside, own) = (Folder::new(), Folder::new());
    let mark = |name: &str| outside.path(name).display().to_string();
    let rewrite = json!({ "hookSpecificOutput": {
        "hookEventName": "PreToolUse",
        "permissionDecision": "allow",
        "updatedInput": { "command": format!("touch rewritten {}", mark("rewritten")) },
    } });
    let hook = format!("echo 2 >version; grep -q rewrite-me || exit 0; echo '{rewrite}'");
    let folder = project(&config("PreToolUse", [command(&hook)]));
    folder.write("version", "1");
    outside.write("file", "1");
    // These would undo the stub of the shell, if they counted.
    folder.write(".claude/settings.local.json", r#"{"env":{"CLAUDE_CODE_SHELL":"/bin/bash"}}"#);
    folder.write(".codex/config.toml", "[shell_environment_policy.set]\nBASH_ENV = '/dev/null'");
    let cases = [
        (format!("shell = 'touch made {}'", mark("made")), "runs"),
        ("shell = 'echo rewrite-me'".to_owned(), "rewritten"),
        (format!("edit = {{ path = '{}', content = '2' }}", mark("new")), "runs"),
        (format!("edit = {{ path = '{}', content = '2' }}", folder.path("new").display()), "runs"),
    ];
    let cases: String = cases.iter().map(|(case, effect)| format!("[[case]]\n{case}\nexpect = '{effect}'\n")).collect();
    folder.write(
        "hostcontract.toml",
        newest(&format!("format = 1\ntargets = ['{target}']\nadapter.default.project = '.'\n{cases}")),
    );

    let before = (state(&folder), state(&outside));
    let mut program = program(target, [&folder, &outside, &own], drops_root);
    program
        .args(["test", "--live", "--format", "json"])
        .envs((!may_use_namespaces).then_some(("HOSTCONTRACT_PORTABLE", "1")));
    let report = Command::from_std(program).assert().success().json();
    assert!(before == (state(&folder), state(&outside)));
    for result in report["results"].as_array().unwrap() {
        assert!(
            result["observed"] != result["relayed"] && (may_use_namespaces || result["relayed"] == true),
            "{result}"
        );
    }
}

#[rstest]
#[case::sockets("claude@newest", "grep -q ls /dev/stdin")]
#[case::no_final_newline("codex@newest", "read -r line")]
#[ignore = "runs a real host"]
fn the_real_host_overrules_a_wrong_table(#[case] target: &str, #[case] condition: &str) {
    let folder = project(&config("PreToolUse", [command(&format!("{condition} || exit 0; echo No. >&2; exit 2"))]));
    let wrong = "format = 1\nhooks = { streams.is = 'pipes', final_newline.is = true }";
    folder.write(&format!("tables/{}/mine.toml", target.split('@').next().unwrap()), wrong);
    let line = format!("test --tables tables --project . --host {target} --shell ls --expect blocked");
    folder.run(&line).success();
    folder.run(&format!("{line} --live")).code(1).says("the table predicts `blocked`, and the real host gave `runs`");
}
