//! Reads from the sources which file imports from which.

use std::collections::{BTreeMap, BTreeSet};
use std::path::{Path, PathBuf};

/// A module's path below its crate, as in `["live", "run"]`.
pub type Module = Vec<String>;

/// Each source file below `root`, without its comments and its unit tests.
pub fn sources(root: &Path) -> Vec<(PathBuf, String)> {
    let files = walkdir::WalkDir::new(root).into_iter().flatten().map(walkdir::DirEntry::into_path);
    let code = |path: PathBuf| {
        let text = std::fs::read_to_string(&path).unwrap();
        let lines =
            text.lines().take_while(|line| *line != "#[cfg(test)]").filter(|line| !line.trim_start().starts_with("//"));
        (path.strip_prefix(root).unwrap().to_owned(), lines.collect::<Vec<_>>().join("\n"))
    };
    files.filter(|path| path.extension().is_some_and(|extension| extension == "rs")).map(code).collect()
}

fn is_in_a_name(character: char) -> bool {
    character.is_alphanumeric() || character == '_'
}

/// The paths that `text` starts with, and the text after them. `a::{b, c}` gives `a::b` and `a::c`.
fn paths_at(text: &str) -> (Vec<Module>, &str) {
    if let Some(mut rest) = text.strip_prefix('{') {
        let mut all = Vec::new();
        while !rest.trim_start().starts_with('}') {
            let (paths, after) = paths_at(rest.trim_start());
            all.extend(paths);
            rest = after[after.find([',', '}']).unwrap()..].trim_start_matches(',');
        }
        return (all, &rest.trim_start()[1..]);
    }
    let (name, rest) = text.split_at(text.find(|character| !is_in_a_name(character)).unwrap_or(text.len()));
    let (tails, rest) = rest.strip_prefix("::").map_or((vec![Vec::new()], rest), paths_at);
    (tails.into_iter().map(|tail| [vec![name.to_owned()], tail].concat()).collect(), rest)
}

fn paths_in(mut code: &str) -> Vec<Module> {
    let mut all = Vec::new();
    while let Some(start) = code.find(is_in_a_name) {
        let (paths, rest) = paths_at(&code[start..]);
        all.extend(paths.into_iter().filter(|path| path.len() > 1));
        code = rest;
    }
    all
}

/// For each file, the files that define what it names. Re-exports are followed to the defining file.
///
/// A `mod.rs` and the files below it are one module, so what those files take from it is left out.
pub fn imports(sources: &[(PathBuf, String)]) -> BTreeMap<Module, BTreeSet<Module>> {
    let module_of = |path: &Path| -> Module {
        let names = path.with_extension("").iter().map(|name| name.to_string_lossy().into_owned()).collect::<Vec<_>>();
        names.into_iter().filter(|name| !["mod", "lib", "main"].contains(&name.as_str())).collect()
    };
    let mut named = BTreeMap::<Module, Vec<Module>>::new();
    sources.iter().for_each(|(path, code)| named.entry(module_of(path)).or_default().extend(paths_in(code)));
    let defining = |from: &Module, path: &Module| {
        let (mut module, mut rest) = (from.clone(), path.clone());
        let mut is_local = false;
        while let Some(name) = rest.first().cloned() {
            let child = [&module[..], std::slice::from_ref(&name)].concat();
            let imported = named[&module].iter().find(|other| other.last() == Some(&name));
            match (name.as_str(), imported) {
                ("crate", _) => module.clear(),
                ("super", _) => drop(module.pop()),
                _ if named.contains_key(&child) => module = child,
                (_, Some(source)) if is_local && is_internal(&named, &module, source) => {
                    rest.splice(..1, source.clone());
                    continue;
                }
                _ => break,
            }
            rest.remove(0);
            is_local = true;
        }
        (is_local && !from.starts_with(&module)).then_some(module)
    };
    let of_file = |(from, paths): (&Module, &Vec<Module>)| {
        (from.clone(), paths.iter().filter_map(|path| defining(from, path)).collect())
    };
    named.iter().map(of_file).collect()
}

/// Whether `path`, as it is written in `module`, leads to another module of the crate.
fn is_internal(modules: &BTreeMap<Module, Vec<Module>>, module: &Module, path: &Module) -> bool {
    ["crate", "super"].contains(&path[0].as_str()) || modules.contains_key(&[&module[..], &path[..1]].concat())
}

/// The modules that lie on a circle of imports, or between two circles.
pub fn in_circles(mut imports: BTreeMap<Module, BTreeSet<Module>>) -> Vec<String> {
    loop {
        let is_free = |(module, own): &(&Module, &BTreeSet<Module>)| {
            own.iter().all(|other| !imports.contains_key(other)) || imports.values().all(|all| !all.contains(*module))
        };
        let Some(free) = imports.iter().find(is_free).map(|(module, _)| module.clone()) else {
            return imports.keys().map(|module| module.join("::")).collect();
        };
        imports.remove(&free);
    }
}

#[test]
fn a_circle_is_found_through_a_re_export_and_a_braced_import() {
    let sources = |last: &str| {
        let files = [
            ("lib.rs", "mod a; mod b;"),
            ("a/mod.rs", "mod x; pub use x::Thing; pub struct Shared;"),
            ("a/x.rs", "use super::Shared; use crate::{b::{self, Other}}; use std::fmt;"),
            ("b.rs", last),
        ];
        files.map(|(path, code)| (PathBuf::from(path), code.to_owned()))
    };
    assert_eq!(in_circles(imports(&sources("fn new() { crate::a::Thing::new() }"))), ["a::x", "b"]);
    assert_eq!(in_circles(imports(&sources("use std::io;"))), [""; 0]);
}
