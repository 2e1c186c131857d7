//! `test --mutate`, and the cases that `init` writes for guards.

use crate::projects::{BLOCK, command, config, project};
use crate::*;
use serde_json::json;

fn with_two_guards_and_a_rule() -> Folder {
    let guard = |text: &str| command(&format!("grep -qF -e '{text}\"' || exit 0; {BLOCK}"));
    let mut settings = config("PreToolUse", [guard("reset --hard"), guard("cat .env")]);
    settings["permissions"] = json!({ "deny": ["Bash(terraform destroy:*)"] });
    let folder = project(&settings);
    std::fs::remove_dir_all(folder.path(".codex")).unwrap();
    folder
}

#[test]
fn a_hook_or_rule_that_no_case_misses_is_named() {
    let folder = with_two_guards_and_a_rule();
    let case = "[[case]]\nshell = 'git reset --hard'\nexpect = 'blocked'";
    folder
        .write("hostcontract.toml", format!("format = 1\ntargets = ['claude']\nadapter.default.project = '.'\n{case}"));
    let before = folder.read(".claude/settings.json");
    let run = folder.run("test --mutate").code(1);
    run.prints("still passes without the hook `grep -qF -e 'cat .env")
        .prints("still passes without the rule `Bash(terraform destroy:*)`");
    run.prints("the tests detect the removal of 1 of the 3 hooks and rules");
    assert_eq!(folder.read(".claude/settings.json"), before);
}

#[test]
fn the_cases_of_init_miss_each_guard() {
    let folder = with_two_guards_and_a_rule();
    folder.run("init").code(0);
    assert!(folder.read("hostcontract.toml").contains("expect = \"runs\""));
    folder.run("test --mutate").code(0).prints("the tests detect the removal of every hook and rule (3 tried)");
}

#[test]
fn a_prefix_rule_is_switched_off_alone() {
    let folder = Folder::repository();
    let rule = |word: &str| format!("prefix_rule(pattern = [\"{word}\"], decision = \"forbidden\")\n");
    folder.write(".codex/rules/own.rules", rule("curl") + &rule("rm"));
    let case = "[[case]]\nshell = 'rm a'\nexpect = 'blocked'";
    folder
        .write("hostcontract.toml", format!("format = 1\ntargets = ['codex']\nadapter.default.project = '.'\n{case}"));
    folder
        .run("test --mutate")
        .code(1)
        .prints("curl")
        .prints("the tests detect the removal of 1 of the 2 hooks and rules");
}

#[test]
fn a_hook_that_an_installer_puts_in_the_home_is_switched_off_too() {
    let folder = Folder::repository();
    let guards = ["grep -q tested || exit 0; exit 2", "grep -q forgotten || exit 0; exit 2"];
    folder.write("settings.json", projects::config("PreToolUse", guards.map(projects::command)).to_string());
    let adapter = "adapter.default = { project = '.', install = 'mkdir -p ~/.claude && cp settings.json ~/.claude' }";
    let case = "[[case]]\nshell = 'echo tested'\nexpect = 'blocked'";
    folder.write("hostcontract.toml", format!("format = 1\ntargets = ['claude']\n{adapter}\n{case}"));
    let run = folder.run("test --offline --mutate").code(1);
    run.prints("every test still passes without the hook `grep -q forgotten")
        .prints("removal of 1 of the 2")
        .prints("--> ~/.claude/settings.json");
}

#[test]
fn a_skills_hook_with_escaped_quotes_is_switched_off() {
    let folder = Folder::repository();
    let hooks = "hooks:\n  PreToolUse:\n    - hooks:\n        - type: command\n          command: \"echo \\\"no\\\" >&2; exit 2\"";
    folder.write(
        ".claude/skills/strict/SKILL.md",
        format!("---\nname: strict\ndescription: Strict.\n{hooks}\n---\nBe strict.\n"),
    );
    let case = "[[case]]\nskill = 'strict'\nshell = 'ls'\nexpect = 'blocked'";
    folder
        .write("hostcontract.toml", format!("format = 1\ntargets = ['claude']\nadapter.claude.project = '.'\n{case}"));
    folder.run("test --mutate").success().prints("every hook and rule (1 tried)");
}
