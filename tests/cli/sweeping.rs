//! What `sweep` makes of runs that the fixtures keep.

use crate::*;
use hostcontract::live::SweptBuild;
use rstest::rstest;

/// A checkout whose table knows nothing of 1.0.55's depth limit, with the runs of that build in `runs/`.
fn checkout() -> Folder {
    let folder = Folder::with_tables();
    folder.script("bin/npm", r#"echo '{"versions":["1.0.54","1.0.55","1.0.102"]}'"#);
    SweptBuild::unpack(&repository().join("fixtures/copilot/1.0.55.tar.gz"), &folder.path("runs/copilot/1.0.55"))
        .unwrap();
    folder.replace("hosts/copilot/host.toml", r#"verified = ["1.0.55", "#, "verified = [");
    folder.replace("hosts/copilot/host.toml", "max = 6", "max = 4");
    folder
}

fn sweep(folder: &Folder, more: &str) -> Assert {
    let mut command = hostcontract(&format!("sweep copilot@1.0.55 --no-run --out runs {more}"));
    command.current_dir(folder.path("")).env("PATH", folder.path("bin")).assert()
}

#[test]
fn it_corrects_a_row_and_verifies_the_build() {
    let folder = checkout();
    let before = folder.read("hosts/copilot/host.toml");
    sweep(&folder, "").success().says("edit      copilot.limit.depth").says("add --write");
    assert_eq!(folder.read("hosts/copilot/host.toml"), before);
    sweep(&folder, "--write").success().says("1 of 1 build verified");
    folder.run("show copilot@1.0.55 --tables hosts").says("verified on: 1.0.55").says("has depth 6");
    // The builds that other changes were bisected to have not been seen to change the limit.
    assert!(folder.read("hosts/copilot/host.toml").contains(r#"max = 6, since = "1.0.55", before = "1.0.102""#));
    sweep(&folder, "--write").success().says("the table says so already");
}

#[rstest]
#[case::interrupted(r#"{"ended":{"failures":[]}}"#, "", "its sweep was interrupted")]
#[case::a_run_went_wrong(r#"{"ended":{"failures":[]}}"#, r#"{"ended":{"failures":["it crashed"]}}"#, "it crashed")]
fn less_than_a_full_run_verifies_nothing(#[case] old: &str, #[case] new: &str, #[case] why: &str) {
    let folder = checkout();
    folder.replace("runs/copilot/1.0.55/sweep.ndjson", old, new);
    sweep(&folder, "--write").code(2).says(why).says("0 of 1 build verified");
    assert!(folder.read("hosts/copilot/host.toml").contains(r#"verified = ["1.0.102"]"#));
}
