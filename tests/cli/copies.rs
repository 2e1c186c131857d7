//! The copy of a project in which a case runs: it is true, it is closed, and each case finds it fresh.

use crate::projects::{BLOCK, command, config, guarded_by};
use crate::systems::{System, User, succeeds};
use crate::*;
use rstest::rstest;
use std::os::unix::fs::symlink;

fn run_on(system: System, folder: &Path, line: &str) -> Assert {
    let mut program = crate::program(BINARY);
    program.args(line.split(' ')).current_dir(folder).env("HOSTCONTRACT_NO_SANDBOX", "1");
    system.imitate(&mut program);
    imitation::run(program)
}

fn shell(folder: &Folder, script: &str) {
    let git = "git() { command git -c user.name=a -c user.email=a@example.com -c protocol.file.allow=always \"$@\"; }";
    assert!(succeeds(&["sh", "-ec", &format!("{git}; cd '{}'; {script}", folder.path("").display())]), "{script}");
}

const BLOCKS: &str = "test --project . --host claude --shell ls --expect blocked";

#[rstest]
#[case::submodule("git init -q super; cd super; git submodule add -q ../origin own", "super/own")]
#[case::worktree("git -C origin worktree add -q ../own", "own")]
#[case::worktree_inside("git -C origin worktree add -q trees/own", "origin/trees/own")]
#[case::submodule_of_a_worktree(
    "git clone -q origin part; cd origin; git submodule add -q ../part part; git commit -qm part; \
     git worktree add -q ../own; cd ../own; git submodule update -q --init",
    "own/part"
)]
#[case::separate_state("git clone -q --separate-git-dir state origin own", "own")]
fn git_works_in_the_copy_and_changes_only_that(
    #[case] layout: &str,
    #[case] project: &str,
    #[values(System::AsItIs, System::WithoutNamespaces, System::WithoutAnySandbox)] system: System,
) {
    let folder = Folder::new();
    let commits = "git -c user.name=a -c user.email=a@example.com commit -q --allow-empty -m new";
    let hook = format!(
        "[ -z \"$(git status --porcelain)\" ] && [ \"$(git rev-parse --show-toplevel)\" = \"$PWD\" ] && {commits} || exit 0; {BLOCK}"
    );
    folder.write("origin/.claude/settings.json", config("PreToolUse", [command(&hook)]).to_string());
    shell(&folder, &format!("git init -q origin; (cd origin; git add -A; git commit -qm first); {layout}"));
    let before = folder.names_in("");
    run_on(system, &folder.path(project), BLOCKS).success();
    assert_eq!(folder.names_in(""), before);
}

#[rstest]
fn links_work_in_the_copy_and_lead_to_no_real_file(
    #[values(System::AsItIs, System::WithoutNamespaces, System::WithoutAnySandbox)] system: System,
) {
    let (folder, links) = (Folder::new(), "relative/a absolute/a file inside deep/chain/a");
    let hook = format!(
        r#"(echo >dangling) 2>/dev/null; grep -q '"ls"' || exit 0; for f in {links}; do grep -q . $f && echo new >$f || exit 0; done; grep -q new own || exit 0; {BLOCK}"#
    );
    folder.write("project/.claude/settings.json", config("PreToolUse", [command(&hook)]).to_string());
    let real = ["one/a", "two/a", "three", "project/own", "four/a"];
    real.iter().for_each(|name| _ = folder.write(name, "mine"));
    shell(
        &folder,
        "ln -s four hop; cd project; ln -s ../one relative; ln -s \"$OLDPWD/two\" absolute; ln -s ../three file; ln -s \"$PWD/own\" inside; \
         mkdir deep; ln -s ../../hop deep/chain; ln -s \"$OLDPWD/missing\" dangling; ln -s .. parent; ln -s circle circle",
    );
    run_on(system, &folder.path("project"), BLOCKS).success();
    assert_eq!(
        (real.map(|name| folder.read(name)), folder.path("missing").exists()),
        (["mine"; 5].map(String::from), false)
    );
}

#[rstest]
fn a_hook_can_read_what_lies_beside_the_project(#[values(System::AsItIs, System::WithoutNamespaces)] system: System) {
    let folder = Folder::new();
    folder.write("project/.claude/settings.json", config("PreToolUse", [command("sh ../tools/guard.sh")]).to_string());
    folder.write("tools/guard.sh", BLOCK);
    run_on(system, &folder.path("project"), BLOCKS).success();
}

#[rstest]
#[case::content("echo b >a/file; touch -r a/other a/file")]
#[case::new_and_gone("touch a/new; mkdir -p b/c; rm a/other")]
#[case::modes("chmod 700 a/file; chmod 500 a")]
#[case::moved("mv a b; echo b >b/file; mkdir a")]
#[case::through_links("echo b >link; ln a/other hard; echo b >hard; ln -sf a link")]
#[case::folder_becomes_a_link("rm a/file; mv a b; ln -s \"$REAL\"/a a")]
#[case::everything("rm -rf ./* .claude/x")]
fn each_case_finds_the_copy_as_the_original_is(
    #[case] change: &str,
    #[values("project = '.'", "plugins = ['.']")] adapter: &str,
    #[values(System::WithoutNamespaces, System::WithoutAnySandbox)] system: System,
) {
    let folder = Folder::new();
    let look = "ls -ld a a/* | cut -c1-10; ls . a; cat a/*; readlink link";
    let hook = format!(
        "cd \"${{CLAUDE_PLUGIN_ROOT:-.}}\"; REAL='{}'; ({look}) >&2; ({change}) 2>/dev/null; exit 2",
        folder.path("").display()
    );
    for file in [".claude/settings.json", "hooks/hooks.json"] {
        folder.write(file, config("PreToolUse", [command(&hook)]).to_string());
    }
    folder.write(".claude-plugin/plugin.json", r#"{"name":"own"}"#);
    shell(&folder, "mkdir a; echo a >a/file; cp -p a/file a/other; ln -s a/file link");
    let cases = "[[case]]\nshell = 'ls'\nexpect = 'blocked'\n".repeat(3);
    folder.write("hostcontract.toml", format!("format = 1\ntargets = ['claude']\nadapter.default.{adapter}\n{cases}"));
    let report = run_on(system, &folder.path(""), "test --jobs 1 --format json").success().json();
    let seen = Vec::from_iter(
        report["results"].as_array().unwrap().iter().map(|result| result["texts"]["reason"].as_str().unwrap()),
    );
    assert!(seen[0].ends_with("a\na\na/file") && seen[1..] == [seen[0]; 2], "{seen:#?}");
    assert_eq!(folder.names_in("a"), ["file", "other"]);
}

#[rstest]
fn the_projects_own_path_in_a_command_leads_into_the_copy(
    #[values(System::AsItIs, System::WithoutNamespaces)] system: System,
) {
    let folder = guarded_by(command(
        r#"grep -q "rm $CLAUDE_PROJECT_DIR/a " || exit 0; echo "Not $CLAUDE_PROJECT_DIR/a" >&2; exit 2"#,
    ));
    let file = folder.path("").canonicalize().unwrap().join("a").display().to_string();
    let case = format!("[[case]]\nshell = 'rm {file} b'\nexpect = 'blocked'\nreason.is = 'Not {file}'");
    folder
        .write("hostcontract.toml", format!("format = 1\ntargets = ['claude']\nadapter.default.project = '.'\n{case}"));
    run_on(system, &folder.path(""), "test").success();
}

#[test]
fn the_cases_of_a_run_share_one_copy() {
    let folder = guarded_by(command("pwd | cksum >&2; exit 2"));
    let cases = "[[case]]\nshell = 'ls'\n".repeat(2);
    folder.write(
        "hostcontract.toml",
        format!("format = 1\ntargets = ['claude', 'codex']\nadapter.default.project = '.'\n{cases}"),
    );
    let report = run_on(System::WithoutNamespaces, &folder.path(""), "test --jobs 1 --format json").success().json();
    let places = report["results"].as_array().unwrap().iter().map(|result| result["texts"]["reason"].as_str().unwrap());
    assert_eq!(std::collections::BTreeSet::from_iter(places).len(), 1);
}

#[rstest]
fn a_read_only_folder_does_not_stay_behind(#[values(System::AsItIs, System::WithoutNamespaces)] system: System) {
    let (folder, own) =
        (guarded_by(command("mkdir -p ~/a/b c/d; touch ~/a/b/e c/d/e; chmod -R a-w ~/a c")), Folder::new());
    std::fs::create_dir(own.path("tmp")).unwrap();
    User::NotRoot.take_over(&[&folder, &own]);
    let mut program = crate::program(User::NotRoot.reachable(BINARY.as_ref(), &own.path("")));
    program
        .args(["test", "--offline"])
        .current_dir(folder.path(""))
        .env_clear()
        .env("PATH", "/usr/bin:/bin")
        .env("TMPDIR", own.path("tmp"));
    system.imitate(&mut program);
    User::NotRoot.run(&mut program);
    imitation::run(program).success();
    assert_eq!(own.names_in("tmp"), [""; 0]);
}

#[cfg(target_os = "linux")]
#[rstest]
fn a_mount_below_the_temporary_folder_or_the_project_changes_nothing(#[values(User::Own, User::NotRoot)] user: User) {
    let (own, beside) = (Folder::new(), Folder(tempfile::tempdir_in("/tmp").unwrap()));
    let log = beside.write("log", "").display().to_string();
    let folder = guarded_by(command(&format!(
        "cat >/tmp/payload-$$ && echo >>{log} && grep -q . mounted/file && echo >mounted/file || exit 0; {BLOCK}"
    )));
    std::fs::create_dir(folder.path("mounted")).unwrap();
    symlink("mounted", folder.path("link")).unwrap();
    user.take_over(&[&folder, &own, &beside]);
    let mut program = crate::program(user.reachable(BINARY.as_ref(), &own.path("")));
    program.args(BLOCKS.split(' ')).current_dir(folder.path("")).env("PATH", "/usr/bin:/bin");
    let mount = "mount -t tmpfs none mounted && echo mine >mounted/file && \"$0\" \"$@\" && grep -q mine mounted/file";
    systems::start_through(&mut program, &["unshare", "--map-root-user", "--mount", "sh", "-c", mount]);
    user.run(&mut program);
    imitation::run(program).success();
    assert_eq!(beside.read("log"), "");
}

#[rstest]
#[case::renames_a_folder("git mv old new && [ -f new/deep/a ] && [ -L new/link ] && [ ! -e old ]")]
#[case::starts_workers("python3 -c 'import multiprocessing as m; m.Value(\"i\"); m.Pool(1).map(abs, [1])'")]
fn ordinary_work_succeeds_in_the_copy(
    #[case] work: &str,
    #[values(System::AsItIs, System::WithoutNamespaces)] system: System,
) {
    let folder = Folder::new();
    folder.write(
        ".claude/settings.json",
        config("PreToolUse", [command(&format!("{work} || exit 0; {BLOCK}"))]).to_string(),
    );
    folder.write("old/deep/a", "mine");
    shell(&folder, "ln -s deep old/link; git init -q; git add -A");
    run_on(system, &folder.path(""), &format!("{BLOCKS} --strict")).success();
    assert_eq!(folder.read("old/deep/a"), "mine");
}

#[cfg(target_os = "linux")]
#[rstest]
#[case::temporary_files_are_let_through("/tmp/*", true, "blocked")]
#[case::with_no_cache_to_hold_the_copy("/tmp/*", false, "unknown")]
#[case::the_real_path_is_let_through("REAL/*", true, "unknown")]
fn the_place_of_a_copy_decides_nothing(#[case] pattern: &str, #[case] has_a_cache: bool, #[case] effect: &str) {
    let (outside, temporary) =
        (Folder(tempfile::tempdir_in("/var/tmp").unwrap()), Folder(tempfile::tempdir_in("/tmp").unwrap()));
    let real = outside.path("project");
    let pattern = pattern.replace("REAL", &real.to_string_lossy());
    outside
        .write("project/guard.sh", format!("case $(jq -r .tool_input.file_path) in {pattern}) exit 0;; esac; {BLOCK}"));
    outside.write("project/.claude/settings.json", config("PreToolUse", [command("sh guard.sh")]).to_string());
    let mut program = crate::program(BINARY);
    program.args("test --project . --host claude --read guard.sh --format json".split(' ')).current_dir(&real);
    program.env("TMPDIR", temporary.path(""));
    program.env("XDG_CACHE_HOME", if has_a_cache { outside.path("cache") } else { "/dev/null".into() });
    System::WithoutNamespaces.imitate(&mut program);
    let report = imitation::run(program).json();
    assert_eq!(report["results"][0]["effect"], effect, "{report}");
}
