//! The rules of docs/architecture.md, held against the sources.

use crate::*;
use std::collections::{BTreeMap, BTreeSet};

/// Each source file below `harness/`, without its comments and its tests.
fn sources() -> Vec<(PathBuf, String)> {
    let root = repository().join("harness");
    let files = walkdir::WalkDir::new(&root).into_iter().flatten().map(walkdir::DirEntry::into_path);
    let code = |path: PathBuf| {
        let text = std::fs::read_to_string(&path).unwrap();
        let lines =
            text.lines().take_while(|line| *line != "#[cfg(test)]").filter(|line| !line.trim_start().starts_with("//"));
        (path.strip_prefix(&root).unwrap().to_owned(), lines.collect::<Vec<_>>().join("\n"))
    };
    files.filter(|path| path.extension().is_some_and(|extension| extension == "rs")).map(code).collect()
}

#[test]
fn only_the_drivers_and_the_help_name_a_host() {
    for (path, code) in
        sources().iter().filter(|(path, _)| !path.starts_with("live/drivers") && !path.ends_with("cli/args.rs"))
    {
        let code = code.to_lowercase();
        assert!(!["claude", "codex", "\"cursor"].iter().any(|name| code.contains(name)), "{}", path.display());
    }
}

#[test]
fn only_one_module_knows_linux() {
    for (path, code) in sources().iter().filter(|(path, _)| !path.starts_with("system")) {
        assert!(!code.contains("target_os = \"linux\"") && !code.contains("/proc"), "{}", path.display());
    }
}

#[test]
fn no_modules_need_each_other() {
    let mut needs = BTreeMap::<String, BTreeSet<String>>::new();
    for (path, code) in sources() {
        let module = path.with_extension("").iter().next().unwrap().to_string_lossy().into_owned();
        let paths = code
            .split("crate::")
            .skip(1)
            .map(|rest| rest.split(if rest.starts_with('{') { '}' } else { ':' }).next().unwrap());
        let named =
            paths.flat_map(|path| path.split(|character: char| !character.is_alphanumeric() && character != '_'));
        needs.entry(module.clone()).or_default().extend(named.filter(|name| *name != module).map(str::to_owned));
    }
    assert!(needs["check"].contains("lineage"));
    while let Some(leaf) =
        needs.iter().find(|(_, own)| own.iter().all(|name| !needs.contains_key(name))).map(|(name, _)| name.clone())
    {
        needs.remove(&leaf);
    }
    assert_eq!(needs.keys().collect::<Vec<_>>(), [""; 0]);
}
