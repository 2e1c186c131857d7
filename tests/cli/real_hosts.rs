//! The real binaries. These are ignored unless asked for, since they install the hosts.

use crate::*;
use rstest::rstest;

/// `live` with an empty home of the test's own, and the builds of the user's cache.
fn live(folder: &Folder, target: &str, flags: &str) -> Command {
    let program = PathBuf::from(hostcontract(&format!("install {target}")).assert().success().out().trim());
    let cache = program.ancestors().find(|folder| folder.ends_with("builds")).unwrap().parent().unwrap();
    let mut command = hostcontract(&format!("live {target} {flags}"));
    command.current_dir(folder.path("")).env_clear().env("HOME", folder.path("home")).env("HOSTCONTRACT_CACHE", cache);
    command
}

#[rstest]
#[ignore = "runs a real host"]
fn no_decoy_reaches_the_host_and_the_decoy_home_is_untouched(
    #[values("claude@2.1.358", "codex@0.177.3")] target: &str,
    #[values("", "--isolation proxy")] flags: &str,
) {
    let folder = Folder::new();
    folder.write("home/.claude/settings.json", "{}");
    folder.write("home/.codex/config.toml", "");
    let before = folder.names_in("home");
    folder.write(
        "env.toml",
        format!(
            "format = 1\n[[turn]]\nprompt = '--help'\nsteps = [{{ shell = 'env > {}' }}]",
            folder.path("seen").display()
        ),
    );
    let mut command = live(&folder, target, &format!("--scenario env.toml --out kept {flags}"));
    command
        .envs(["ANTHROPIC_API_KEY", "OPENAI_API_KEY", "HARMLESS_LOOKING"].map(|name| (name, "decoy-value")))
        .assert()
        .success();

    assert!(folder.read("seen").contains("HOME=") && !folder.read("seen").contains("decoy-value"));
    assert_eq!((folder.names_in("home"), folder.read("home/.claude/settings.json")), (before, "{}".to_owned()));
    assert!(folder.read("kept/hooks.ndjson").contains(r#""prompt":"--help""#));
}

#[rstest]
#[ignore = "runs a real host"]
fn a_wrong_type_in_a_table_is_named_by_the_smoke(#[values("claude@2.1.358", "codex@0.177.3")] target: &str) {
    let (folder, host) = (Folder::new(), target.split('@').next().unwrap());
    folder.write(
        &format!("tables/{host}/mine.toml"),
        "format = 1\n[event.Stop]\nfields.stop_hook_active = { type = 'string' }",
    );
    live(&folder, target, "--tables tables")
        .assert()
        .code(1)
        .says(&format!("error[{host}.event.Stop.stop_hook_active]"));
}

#[rstest]
#[ignore = "runs a real host"]
fn a_wrong_depth_limit_is_named_whichever_way_it_errs(#[values(2, 4)] max: u32) {
    let folder = Folder::new();
    folder.write("tables/claude/mine.toml", format!("format = 1\nlimit.depth = {{ max = {max} }}"));
    live(&folder, "claude@2.1.358", "--tables tables --scenario depth-limit")
        .assert()
        .code(1)
        .says("error[claude.limit.depth]");
}

#[rstest]
#[ignore = "runs a real host"]
fn a_step_that_fails_fails_the_run(
    #[values("claude@2.1.358", "codex@0.177.3", "codex@0.177.3+subagents=v1")] target: &str,
) {
    let folder = Folder::new();
    folder.write("mine.toml", "format = 1\n[[turn]]\nsteps = [{ shell = 'echo fine' }, { shell = 'exit 3' }]");
    live(&folder, target, "--scenario mine.toml")
        .assert()
        .code(1)
        .says("the step `shell \"exit 3\"` of turn 1 did not happen");
}
