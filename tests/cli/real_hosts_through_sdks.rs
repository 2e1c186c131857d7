//! The example orchestrators on the vendors' SDKs. They need `npm install --prefix tests/example/sdk`.

use crate::real_hosts_for_orchestrators::live;
use crate::*;
use rstest::rstest;

fn run(host: &str, program: &str) -> (Folder, Assert) {
    let (folder, examples) = (Folder::repository(), repository().join("tests/example/sdk"));
    for name in [program, &format!("{host}.toml")] {
        folder.write(name, std::fs::read(examples.join(name)).unwrap());
    }
    std::os::unix::fs::symlink(examples.join("node_modules"), folder.path("node_modules")).unwrap();
    let run = live(&folder, &format!("{host}@newest"), &format!("--strict --scenario {host}.toml -- node {program}"));
    (folder, run)
}

#[rstest]
#[ignore = "runs a real host"]
fn the_example_proves_approval_denial_interrupt_retry_and_recovery(#[values("claude", "codex")] host: &str) {
    let (folder, run) = run(host, &format!("{host}.mjs"));
    run.success().prints("8 of 8 steps passed");
    assert!(!folder.path("built").exists(), "the program did not run in a copy");
}

#[rstest]
#[ignore = "runs a real host"]
fn its_broken_twin_fails_at_each_of_them(#[values("claude", "codex")] host: &str) {
    run(host, &format!("{host}-broken.mjs"))
        .1
        .code(1)
        .prints("of turn 1 failed: the host answered")
        .prints("of turn 2 failed: the call should have been refused, but it was started")
        .prints("nobody interrupted the host while the model was silent")
        .prints("the orchestrator ended before `say \"Here is the summary.\"` of turn 5 was done")
        .prints("turn 7 ran in a new session, but");
}
