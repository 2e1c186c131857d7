//! Captures that are not in this repository. `HOSTCONTRACT_CORPUS` names the folder that holds them.

use crate::*;
use serde_json::json;
use std::collections::BTreeMap;

fn corpus(name: &str) -> PathBuf {
    Path::new(&std::env::var_os("HOSTCONTRACT_CORPUS").expect("HOSTCONTRACT_CORPUS names the corpus")).join(name)
}

fn json_of(line: &str, path: &Path) -> Value {
    hostcontract(&format!("{line} --format json")).arg(path).assert().success().json()
}

/// The runs named `HOST-VERSION-SCENARIO` that have a file with this ending, each as its path without it and its target.
fn recorded(ending: &str) -> Vec<(String, String)> {
    let paths = std::fs::read_dir(corpus("captures/recorded")).unwrap().map(|entry| entry.unwrap().path());
    let run = |path: PathBuf| {
        let target = path.file_name()?.to_str()?.split('-').take(2).collect::<Vec<_>>().join("@");
        Some((path.to_str()?.strip_suffix(ending)?.to_owned(), target))
    };
    let runs: Vec<_> = paths.filter_map(run).collect();
    assert!(runs.len() >= 12);
    runs
}

#[test]
#[ignore = "needs HOSTCONTRACT_CORPUS"]
fn every_field_of_the_recorded_captures_is_covered_by_a_claim_that_held() {
    for (run, target) in recorded(".hooks.ndjson") {
        let hooks = PathBuf::from(format!("{run}.hooks.ndjson"));
        let host = target.split('@').next().unwrap();
        for flags in [String::new(), format!("--host {target}")] {
            let verdicts = &json_of(&format!("check --strict {flags}"), &hooks)["verdicts"];
            for payload in std::fs::read_to_string(&hooks)
                .unwrap()
                .lines()
                .map(|line| serde_json::from_str::<Value>(line).unwrap())
            {
                let event = format!("{host}.event.{}", payload["hook_event_name"].as_str().unwrap());
                for key in payload.as_object().unwrap().keys() {
                    let claim = if key == "hook_event_name" { event.clone() } else { format!("{event}.{key}") };
                    assert_eq!(verdicts[&claim], "held", "{claim} in {run}");
                }
            }
        }
    }
}

#[test]
#[ignore = "needs HOSTCONTRACT_CORPUS"]
fn lineage_equals_each_recorded_truth() {
    for (run, target) in recorded(".truth.json") {
        let truth: Value =
            serde_json::from_str(&std::fs::read_to_string(format!("{run}.truth.json")).unwrap()).unwrap();
        let lineage = json_of("lineage", Path::new(&format!("{run}.hooks.ndjson")));
        for expected in truth["agents"].as_array().unwrap() {
            let agent =
                lineage["agents"].as_array().unwrap().iter().find(|agent| agent["id"] == expected["agent_id"]).unwrap();
            let parent = expected.get("parent_id").unwrap_or_else(|| {
                Some(&expected["parent_agent_id"]).filter(|id| !id.is_null()).unwrap_or(&truth["session_id"])
            });
            let call = expected.get("spawn_call_id").unwrap_or(&expected["spawn_tool_use_id"]);
            let has_no_links = target == "codex@0.130.0";
            for (found, expected, may_lack) in [
                (&agent["parent"], parent, has_no_links),
                (&agent["depth"], &expected["depth"], has_no_links),
                (&agent["spawn_call"], call, has_no_links || truth["multi_agent"] == "v2"),
            ] {
                assert!(found == expected || may_lack && found.is_null(), "{agent} in {run}");
            }
        }
    }
}

#[test]
#[ignore = "needs HOSTCONTRACT_CORPUS"]
fn the_agent_bundle_excerpt_is_three_deep() {
    let lineage = json_of("lineage", &corpus("captures/public/ScriptedAlchemy__agent-bundle"));
    assert_eq!(
        lineage["agents"].as_array().unwrap().iter().map(|agent| agent["depth"].clone()).collect::<Value>(),
        json!([0, 1, 2])
    );
}

#[test]
#[ignore = "needs HOSTCONTRACT_CORPUS"]
fn the_reported_cases_give_what_their_reports_say() {
    let findings = &json_of(
        "check --host claude@2.1.241",
        &corpus("cases/claude-unpaired-subagent-stop/capture.ndjson"),
    )["findings"];
    let known = findings
        .as_array()
        .unwrap()
        .iter()
        .filter(|finding| finding["message"].as_str().unwrap().contains("known behaviour"));
    assert_eq!(known.map(|finding| finding["line"].clone()).collect::<Value>(), json!([3, 5]));
    let report = json_of("check", &corpus("cases/cursor-double-bom/payload.json"));
    assert_eq!(
        json!([report["findings"][0]["message"], report["captures"][0]["records"]]),
        json!(["the JSON begins with two UTF-8 byte-order marks", 1])
    );
}

#[test]
#[ignore = "needs HOSTCONTRACT_CORPUS"]
fn the_public_captures_are_read_whole() {
    let (folder, mut counts) = (corpus("captures/public"), BTreeMap::<String, u64>::new());
    let report = json_of("check", &folder);
    for capture in report["captures"].as_array().unwrap() {
        let owner = Path::new(capture["path"].as_str().unwrap())
            .strip_prefix(&folder)
            .unwrap()
            .to_str()
            .unwrap()
            .split("__")
            .next()
            .unwrap()
            .to_owned();
        *counts.entry(format!("{owner} {}", capture["host"].as_str().unwrap())).or_default() +=
            capture["records"].as_u64().unwrap();
    }
    let expected = json!({
        "Assert-Labs cursor": 7, "IvanWng97 codex": 7, "IvanWng97 cursor": 24, "ScriptedAlchemy cursor": 20, "TomSelander claude": 223,
        "cos-gd claude": 24 + 9, "cos-gd codex": 11 + 8, "cos-gd cursor": 23 + 55 + 15, "shahshrey cursor": 121 + 127, "shanraisshan claude": 14,
    });
    assert_eq!((json!(counts), &report["passed_over"]["invalid"]), (expected, &json!(0)));
}

#[test]
#[ignore = "needs HOSTCONTRACT_CORPUS"]
fn the_reported_replies_and_configs_give_what_their_reports_say() {
    let cases = [
        ("lint --host claude claude-cursor-cased-event/settings.json", Some("/hooks/postToolUse")),
        ("lint --host codex@0.140.0 codex-root-description/hooks.json", Some("/description")),
        ("lint --host codex@0.152.1 --host claude codex-root-description/hooks.json", None),
        ("lint --host cursor@2026.09.10 cursor-unknown-event/hooks.json", Some("/hooks/notification")),
        (
            "test --host codex@0.153.3 --event PreToolUse -- cat codex-ask-runs-the-tool/reply.json",
            Some("/hookSpecificOutput/permissionDecision"),
        ),
        ("test --host claude --event PreToolUse -- cat codex-ask-runs-the-tool/reply.json", None),
        (
            "test --host claude@2.1.198 --payload claude-redaction-dropped/payload.json -- cat claude-redaction-dropped/reply.json",
            Some("/hookSpecificOutput/updatedToolOutput"),
        ),
    ];
    for (line, pointer) in cases {
        let output = hostcontract(&line.replacen(' ', " --format json ", 1))
            .current_dir(corpus("cases"))
            .assert()
            .code(i32::from(pointer.is_some()));
        assert_eq!(
            output.json()["findings"]
                .as_array()
                .unwrap()
                .iter()
                .map(|finding| finding["pointer"].as_str())
                .collect::<Vec<_>>(),
            Vec::from_iter(pointer.map(Some)),
            "{line}"
        );
    }
}
