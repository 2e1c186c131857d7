//! `install`, against an imitation of npm.

use crate::*;
use std::process::Stdio;

fn install(folder: &Folder, target: &str) -> std::process::Command {
    let mut command = std::process::Command::new(BINARY);
    command
        .args(["install", target])
        .env_clear()
        .env("PATH", folder.path("bin"))
        .env("XDG_CACHE_HOME", folder.path("cache"));
    command.stdout(Stdio::piped()).stderr(Stdio::piped());
    command
}

fn npm(folder: &Folder, body: &str) {
    folder
        .script("bin/npm", &format!("PATH=/usr/bin:/bin; echo \"$*\" >> '{}'\n{body}", folder.path("calls").display()));
}

const PACK: &str = "mkdir -p src/package/vendor/x/bin; echo build > src/package/vendor/x/bin/codex; sleep 0.2; tar czf a.tgz -C src package";

#[test]
fn installs_at_the_same_time_fetch_once() {
    let folder = Folder::new();
    npm(&folder, PACK);
    let running: Vec<_> = (0..6).map(|_| install(&folder, "codex").spawn().unwrap()).collect();
    for child in running {
        let program = Assert::new(child.wait_with_output().unwrap()).success().out();
        assert_eq!(std::fs::read_to_string(program.trim()).unwrap(), "build\n");
    }
    let calls = folder.read("calls");
    assert!(calls.lines().count() == 1 && calls.contains("@openai/codex@0.177.3-"), "{calls}");
}

#[test]
fn a_broken_download_leaves_nothing_that_a_later_install_trusts() {
    let folder = Folder::new();
    npm(&folder, &format!("{PACK}; head -c 90 a.tgz > b; mv b a.tgz"));
    imitation::run(install(&folder, "codex@0.147.0")).code(2).says("cannot unpack");
    assert_eq!(folder.names_in("cache/hostcontract/builds/codex"), [".0.147.0.lock"]);
    npm(&folder, PACK);
    imitation::run(install(&folder, "codex@0.147.0")).success();
}

#[test]
fn what_is_missing_is_named() {
    let folder = Folder::new();
    imitation::run(install(&folder, "claude")).code(2).says("cannot run npm").says("install Node.js");
    imitation::run(install(&folder, "cursor")).code(2).says("install it as its vendor says");
    npm(&folder, "echo 'npm error code ETARGET' >&2; exit 1");
    imitation::run(install(&folder, "claude@9.9.9")).code(2).says("code ETARGET").says("check that the version exists");
}
