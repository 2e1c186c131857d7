//! What can be told of a project's guards from its files.

use super::dummy::Place;
use crate::simulation::Simulation;
use hostcontract_predict::config::{Handler, Loaded};
use hostcontract_predict::lint::{may_refuse, scripts_of};
use hostcontract_sandbox::search_path;
use hostcontract_tables::{Contract, Meaning};
use indexmap::IndexSet;
use regex::regex;
use std::path::{Path, PathBuf};

/// The programs that a hook can count on: those of POSIX, and those that the host or the routes need themselves.
const ALWAYS_THERE: &str = "[ awk basename bash cat cd chmod cksum cmp comm command cp cut date dd diff dirname du echo \
    env expr false file find getopts git grep head id kill ln logger ls mkdir mktemp mv nl od paste printf ps pwd read \
    readlink realpath rm rmdir sed sh sleep sort tail tee test time touch tr true tty type uname uniq wait wc which xargs";

pub(super) struct Guards {
    /// Where the host starts.
    pub folder: PathBuf,
    /// The project's files of hooks and rules. Those that have guards come first, and the last may not exist.
    pub settings: Vec<Place>,
    /// The project's scripts that run before a tool.
    pub scripts: Vec<Place>,
}

pub(super) fn runs_before_a_tool(handler: &Handler) -> bool {
    handler.means.is_some_and(Meaning::precedes_an_action)
}

/// Whether `handler` looks as if it could refuse a call.
pub(crate) fn is_a_likely_guard(contract: &Contract<'_>, handler: &Handler) -> bool {
    runs_before_a_tool(handler) && may_refuse(contract, handler)
}

/// Whether the project has a rule, or such a hook.
pub(crate) fn has_a_guard(contract: &Contract<'_>, loaded: &Loaded) -> bool {
    !loaded.rules.is_empty() || loaded.handlers.iter().any(|handler| is_a_likely_guard(contract, handler))
}

/// The programs on this system that `handler` starts, and that another system may lack.
pub(super) fn needed_programs(contract: &Contract<'_>, handler: &Handler) -> IndexSet<String> {
    let (mut programs, mut shell_texts) = (IndexSet::new(), vec![handler.command.clone()]);
    for (file, text) in scripts_of(contract, handler) {
        let interpreter =
            regex!(r"\A#!\s*(?:\S*/env\s+(?:-S\s+)?|\S*/)(\S+)").captures(&text).map(|found| found[1].to_owned());
        if interpreter.as_ref().map_or(file.extension().is_some_and(|end| end == "sh"), |name| name.ends_with("sh")) {
            shell_texts.push(text.clone());
        }
        // An interpreter that is named by its path is found whatever the PATH is.
        programs.extend(interpreter.filter(|_| text.lines().next().is_some_and(|line| line.contains("/env"))));
    }
    for text in shell_texts {
        let code = regex!(r#"(?m)^\s*#.*$|'[^']*'|"(?:[^"$\\]|\\.)*"|=~.*$"#).replace_all(&text, "''");
        let starts = regex!(r"(?m)(?:^|[|;&`]|\$\(|\b(?:if|then|exec|else)\s)\s*([a-z][\w.-]*)(?:[ \t]|$)");
        programs.extend(starts.captures_iter(&code).map(|found| found[1].to_owned()));
    }
    programs.retain(|name| {
        !ALWAYS_THERE.split_whitespace().any(|usual| usual == name) && search_path::find(name).is_some()
    });
    programs
}

impl Guards {
    pub(super) fn of(Simulation { contract, adapter, loaded, .. }: &Simulation<'_>) -> Self {
        let place = |file: &Path| {
            let whole = std::path::absolute(file).ok()?;
            Place::of(whole.to_str()?, &adapter.folder).filter(|place| !place.is_in_the_home)
        };
        let all = || loaded.handlers.iter().chain(&loaded.dropped).filter(|handler| handler.plugin.is_none());
        let hooks = || all().filter(|handler| runs_before_a_tool(handler));
        let of_hooks = hooks().filter_map(|handler| Some(handler.place.as_ref()?.0.clone()));
        let mut others = Vec::from_iter(adapter.project_files(contract).into_iter().map(|(file, _)| file));
        others.sort_by_key(|file| !file.exists());
        let settings = of_hooks.chain(loaded.rules.iter().map(|rule| rule.file.clone())).chain(others);
        let scripts = hooks().flat_map(|handler| scripts_of(contract, handler)).map(|(file, _)| file);
        Self {
            folder: adapter.folder.clone(),
            settings: IndexSet::<PathBuf>::from_iter(settings).iter().filter_map(|file| place(file)).collect(),
            scripts: scripts.filter_map(|file| place(&file)).collect(),
        }
    }
}
