//! The way of systems other than Linux, which have no namespace and cannot find stray descendants.

use crate::imitation::{claude, live, run};
use crate::*;

#[test]
fn a_run_falls_back_to_the_proxy_says_so_and_ends_the_hosts_group() {
    let folder = Folder::new();
    claude(&folder, r#"echo $HTTPS_PROXY > "$OUT/proxy"; sleep 300 & echo $! > "$OUT/child"; start; finish"#);
    let portable = |line| {
        let mut command = live(&folder, line);
        command.env("HOSTCONTRACT_PORTABLE", "1");
        run(command)
    };
    portable("claude --isolation namespace").code(2).says("this system gives no network namespace");
    assert!(!folder.path("proxy").exists());

    portable("claude").says("isolation: no namespace; the host's settings and a dead-end proxy").says("1 record");
    assert!(folder.read("proxy").starts_with("http://127.0.0.1:") && has_ended(&folder.read("child")));
}

#[test]
fn a_hooks_group_is_ended() {
    let (folder, project) = (Folder::new(), Folder::new());
    let hook = folder
        .script("hook.sh", &format!("sleep 300 >/dev/null 2>&1 & echo $! > '{}'", folder.path("child").display()));
    hostcontract("test --host claude --shell ls --expect runs --")
        .arg(hook)
        .current_dir(project.path(""))
        .env("HOSTCONTRACT_PORTABLE", "1")
        .assert()
        .success();
    assert!(has_ended(&folder.read("child")));
}
