//! The rules of docs/architecture.md, held against the sources.

use crate::imports::{Module, imports, in_circles, sources};
use crate::*;
use rstest::rstest;
use std::collections::{BTreeMap, BTreeSet};

fn harness() -> Vec<(PathBuf, String)> {
    sources(&repository().join("harness"))
}

#[test]
fn only_the_drivers_and_the_help_name_a_host() {
    for (path, code) in
        harness().iter().filter(|(path, _)| !path.starts_with("live/drivers") && !path.ends_with("cli/commands.rs"))
    {
        let code = code.to_lowercase();
        assert!(!["claude", "codex", "\"cursor"].iter().any(|name| code.contains(name)), "{}", path.display());
    }
}

#[test]
fn only_the_drivers_know_a_hosts_tools_replies_streams_and_wording() {
    let words = [
        "\"Bash\"",
        "\"Agent\"",
        "mcp__",
        "Begin Patch",
        "hookSpecificOutput",
        "\"file_path\"",
        "\"cmd\"",
        "stream-json",
        "event-stream",
        "data: {",
        "unknown option",
        "unexpected argument",
        "Usage: ",
        "[\"timeout\"]",
        "[\"hooks\"]",
    ];
    // The MCP tap speaks that protocol's own event stream.
    let is_exempt = |path: &Path| path.starts_with("live/drivers") || path.starts_with("live/mcp");
    for (path, code) in harness().iter().filter(|(path, _)| !is_exempt(path)) {
        assert_eq!(words.iter().find(|word| code.contains(**word)), None, "{}", path.display());
    }
}

#[test]
fn only_one_module_starts_and_ends_process_groups() {
    for (path, code) in harness().iter().filter(|(path, _)| !path.starts_with("system/process")) {
        assert!(!code.contains("process_group"), "{}", path.display());
    }
}

#[test]
fn only_one_module_knows_linux() {
    for (path, code) in harness().iter().filter(|(path, _)| !path.starts_with("system")) {
        assert!(!code.contains("target_os = \"linux\"") && !code.contains("\"/proc"), "{}", path.display());
    }
}

#[rstest]
fn no_files_import_each_other_in_a_circle(#[values("harness", "contracts/suite")] root: &str) {
    let imports = imports(&sources(&repository().join(root)));
    assert!(imports.values().filter(|own| !own.is_empty()).count() > 5);
    assert_eq!(in_circles(imports), [""; 0]);
}

/// The imports between the files and folders that lie directly in `parent`.
fn imports_within(parent: &[&str]) -> BTreeMap<Module, BTreeSet<Module>> {
    let part = |module: &Module| {
        let (start, rest) = module.split_at_checked(parent.len())?;
        rest.first().filter(|_| start == parent).map(|name| vec![name.clone()])
    };
    let mut parts = BTreeMap::<Module, BTreeSet<Module>>::new();
    for (module, imported) in imports(&harness()) {
        let Some(own) = part(&module) else { continue };
        parts.entry(own.clone()).or_default().extend(imported.iter().filter_map(part).filter(|other| *other != own));
    }
    parts
}

#[test]
fn no_modules_need_each_other() {
    let modules = imports_within(&[]);
    assert!(modules[&vec!["check".to_owned()]].contains(&vec!["lineage".to_owned()]));
    assert_eq!(in_circles(modules), [""; 0]);
}

#[rstest]
#[case("live", "error scenario protocol mcp standin drivers builds supervisor run trial session bisect sweep helper")]
#[case("adapter", "error spec rules config host lint results run")]
fn each_part_imports_only_from_those_before_it(#[case] parent: &str, #[case] order: &str) {
    let place = |part: &Module| {
        let place = order.split(' ').position(|name| name == part[0]);
        place.unwrap_or_else(|| panic!("give {parent}/{} a place in this test and in docs/architecture.md", part[0]))
    };
    for (part, imported) in imports_within(&[parent]) {
        let later: Vec<_> = imported.iter().filter(|other| place(other) > place(&part)).collect();
        assert!(later.is_empty(), "{parent}/{} imports from {later:?}", part[0]);
    }
}

#[test]
fn live_has_at_most_six_files_of_its_own() {
    let own = harness().into_iter().filter(|(path, _)| path.parent() == Some(Path::new("live"))).count();
    assert!((1..=6).contains(&own), "{own}");
}
