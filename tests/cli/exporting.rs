//! `export`.

use crate::*;

fn export(folder: &Folder, line: &str) -> Assert {
    hostcontract(&format!("export {line} --out {}", folder.path("bundle").display())).assert()
}

#[test]
fn a_bundle_has_provenance_observations_and_what_it_does_not_establish() {
    let folder = Folder::new();
    export(&folder, "fixtures/claude/newest/restart").success();
    let run = &serde_json::from_str::<Value>(&folder.read("bundle/bundle.json")).unwrap()["runs"][0];
    let has = |list: &Value, claim: &str| list.as_array().unwrap().contains(&claim.into());
    assert!(
        has(&run["held"], "claude.behaviour.reused-id-is-refused")
            && has(&run["not_established"]["claims"], "claude.limit.depth")
    );
    assert_eq!(
        [&run["provenance"][0]["scenario"], &run["provenance"][0]["provenance"], &run["closing"][0]["reason"]],
        ["restart", "scripted", "held"]
    );
    assert_eq!(folder.run("check bundle/capture --strict --format json").success().json()["claims"], run["claims"]);
    assert!(folder.read("bundle/README.md").contains("The model was scripted"));
}

#[test]
fn a_baseline_stands_beside_the_run_under_its_own_label() {
    let folder = Folder::new();
    let runs = "fixtures/codex/0.177.3/context-delivery --baseline fixtures/codex/0.160.0/context-delivery";
    export(&folder, &format!("{runs} --label Upgraded --baseline-label <b>Shipped")).success();
    let page = folder.read("bundle/README.md");
    assert!(page.contains(r"| Claim | \<b\>Shipped | Upgraded |"), "{page}");
    assert!(page.contains(
        "| held: a context entry of over 4000 bytes is cut | held: a context entry of over 40000 bytes is cut |"
    ));
    assert!(
        folder.read("bundle/before/manifest.toml").contains("0.160.0")
            && folder.read("bundle/after/manifest.toml").contains("0.177.3")
    );
}

#[test]
fn a_secret_that_is_let_through_stops_the_export() {
    let (folder, key) = (Folder::new(), ["ghp_", &"a".repeat(36)].concat());
    let payload = hostcontract("show codex UserPromptSubmit --example").assert().out().replace("List the files.", &key);
    let log = folder.write("log.json", payload).display().to_string();
    let refused = export(&folder, &format!("{log} --keep prompt")).code(2);
    refused.prints_to_stderr(
        "line 1 of the bundle's capture/hooks.ndjson would contain what looks like a GitHub or GitLab token",
    );
    assert!(!folder.path("bundle").exists() && !refused.err().contains(&key));
    export(&folder, &log).success();
}

#[test]
fn a_folder_with_other_files_is_not_made_a_bundle() {
    let folder = Folder::new();
    folder.write("bundle/private.txt", "mine");
    export(&folder, "fixtures/codex/newest/smoke").code(2).prints_to_stderr("not empty");
    assert_eq!(folder.names_in("bundle"), ["private.txt"]);
}

#[test]
fn what_holds_no_payload_makes_no_bundle() {
    export(&Folder::new(), "README.md").code(2).prints_to_stderr("contains no hook payload");
}

#[test]
fn a_server_log_keeps_the_sizes_of_its_entries() {
    let folder = Folder::new();
    export(&folder, "fixtures/codex/0.160.0/context-delivery/rpc.ndjson.gz").success();
    folder.run("check bundle/capture").code(1).prints("has 4001 bytes; Codex 0.160.0 truncates");
    assert!(!folder.read("bundle/capture/rpc.ndjson").contains("entry-4001"));
}

#[rstest::rstest]
#[case("", false, false)]
#[case("--keep-name shoe_size", true, false)]
#[case("--keep shoe_size", true, true)]
fn a_new_field_goes_out_only_as_far_as_it_is_asked_for(#[case] flag: &str, #[case] name: bool, #[case] value: bool) {
    let folder = Folder::new();
    let mut payload = hostcontract("show codex Stop --example").assert().json();
    payload["shoe_size"] = "enormous".into();
    export(&folder, &format!("{} {flag}", folder.write("log.json", payload.to_string()).display())).success();
    let exported = folder.read("bundle/capture/hooks.ndjson");
    assert_eq!((exported.contains("shoe_size"), exported.contains("enormous")), (name, value));
}

#[test]
fn a_number_for_an_unknown_tool_is_hidden_even_under_a_known_key() {
    let folder = Folder::new();
    let mut payload = hostcontract("show claude PreToolUse --example").assert().json();
    (payload["tool_name"], payload["tool_input"]) = ("mcp__bank__pay".into(), serde_json::json!({ "limit": 7654321 }));
    export(&folder, &folder.write("log.json", payload.to_string()).display().to_string()).success();
    let copy = folder.read("bundle/capture/hooks.ndjson");
    assert!(copy.contains("limit") && !copy.contains("7654321"), "{copy}");
}
