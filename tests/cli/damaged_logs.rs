//! Logs that are linked, torn, trimmed or enormous. None of them is passed over in silence.

use crate::*;
use rstest::rstest;
use serde_json::json;

fn smoke() -> String {
    std::fs::read_to_string(repository().join("fixtures/claude/2.1.358/smoke/hooks.ndjson")).unwrap()
}

#[test]
fn a_linked_folder_is_read_once_even_in_a_circle() {
    let folder = Folder::new();
    folder.write("real/a.ndjson", smoke());
    folder.write("logs/notes.txt", "");
    for (link, target) in [("logs/one", "real"), ("logs/two", "real"), ("real/back", "logs")] {
        std::os::unix::fs::symlink(folder.path(target), folder.path(link)).unwrap();
    }
    assert_eq!(folder.run("check logs --format json").success().json()["captures"].as_array().unwrap().len(), 1);
}

#[test]
fn a_wholly_torn_file_in_a_folder_is_a_warning() {
    let folder = Folder::new();
    folder.write("logs/whole.ndjson", smoke());
    folder.write("logs/source.js", "if (a) {\n");
    folder.run("check logs --strict").success();
    folder.write("logs/torn.ndjson", &smoke()[..100]);
    folder.run("check logs --strict").code(1).prints("torn.ndjson");
}

#[test]
fn a_check_in_which_no_claim_held_is_no_pass() {
    let payload = r#"{"hook_event_name":"Unheard","session_id":"s"}"#;
    hostcontract("check - --host claude").write_stdin(payload).assert().code(2).prints("nothing was checked");
}

#[test]
fn fields_that_every_payload_lacks_are_one_finding_about_the_recorder() {
    let trimmed = |line: &str| {
        let payload: Value = serde_json::from_str(line).unwrap();
        format!("{}\n", json!({ "hook_event_name": payload["hook_event_name"], "session_id": payload["session_id"] }))
    };
    let log: String = smoke().lines().map(trimmed).collect();
    hostcontract("check - --host claude@2.1.358")
        .write_stdin(log)
        .assert()
        .code(1)
        .prints("seems to have been trimmed")
        .prints("\n1 error,");
}

#[rstest]
#[case(r#""C:\Users""#, "does not start a valid escape")]
#[case(r#""say "hi"""#, "encoding or code page")]
fn a_bad_escape_is_named(#[case] prompt: &str, #[case] words: &str) {
    hostcontract("check -").write_stdin(format!("{}{{\"prompt\":{prompt}}}\n", smoke())).assert().prints(words);
}

#[test]
fn a_record_of_very_many_values_is_refused_at_the_limit() {
    let record = format!(r#"{{"hook_event_name":"Stop","a":[{}0]}}"#, "0,".repeat(2_000_000));
    hostcontract("check -").write_stdin(record).assert().code(2).prints("more values than the limit of 2000000");
}

#[test]
fn an_export_keeps_large_integers_exactly() {
    let folder = Folder::new();
    folder.write(
        "a.ndjson",
        smoke().replace(r#""tool_input":{"#, r#""tool_input":{"ids":[9007199254740993,-9007199254740993],"#),
    );
    folder.run("export a.ndjson --keep tool_input.ids --out bundle").success();
    assert!(folder.read("bundle/capture/hooks.ndjson").contains("[9007199254740993,-9007199254740993]"));
}

#[test]
fn another_hosts_log_and_config_are_not_judged_as_a_known_ones() {
    let folder = Folder::new();
    folder.write("a.ndjson", r#"{"hook_event_name":"PostToolUseFailure","session_id":"s","cwd":"/","sent_at":"now"}"#);
    folder.write(".gemini/settings.json", saved_files::GUARD.replace("PreToolUse", "BeforeTool"));
    folder.run("check a.ndjson").code(2).prints("may be a host that is not supported");
    folder.run("lint .gemini/settings.json").code(2).prints_to_stderr("not for a host that hostcontract knows");
}
