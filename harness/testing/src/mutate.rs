//! `test --mutate`: switches each hook and rule off in turn, and names those that no test misses.

use crate::config_edit::ConfigEdit;
use crate::gaps::Depth;
use crate::results::CaseResult;
use crate::{Options, Results, run_cases};
use hostcontract_cases::{ANY_HOST, Hooks, Spec, Trigger, WorkspaceKind};
use hostcontract_predict::TestError;
use hostcontract_predict::config::{Adapter, Loader, Loose};
use hostcontract_predict::rules;
use hostcontract_predict::simulated_host::firings;
use hostcontract_report::{Code, Finding, Report, Severity, Status};
use hostcontract_sandbox::copy::{Copies, Lease, Recipe};
use hostcontract_sandbox::files::moved;
use hostcontract_tables::{Effect, Tables};
use indexmap::IndexMap;

const ADD_A_CASE: &str = "add a case that expects something that only this hook or rule does, such as its `reason`, `context` or `files_after`";

/// What switches a hook or a rule off.
enum Change {
    Files(IndexMap<String, String>),
    Command,
}

/// One hook or rule. It has no change if it cannot be switched off in a copy.
struct Mutation {
    /// It is about the guard, and has no message yet.
    finding: Finding,
    name: String,
    change: Option<Change>,
    /// The names of the cases that are the likeliest to fail without it.
    suspects: Vec<String>,
}

fn with_files(spec: &Spec, files: IndexMap<String, String>) -> Spec {
    let mut spec = Spec { changed_files: files.clone(), ..spec.clone() };
    for case in &mut spec.cases {
        // Then a host's process can take several cases.
        case.preparation.is_shared |= !case.preparation.changes_files()
            && !case.preparation.changes_variables()
            && case.preparation.workspace == WorkspaceKind::Project;
        // What a case writes itself comes later, and so counts.
        case.preparation.files = files.clone().into_iter().chain(case.preparation.files.clone()).collect();
    }
    spec
}

/// An empty workspace does not hold the plugins, so they are taken from a changed copy of the project.
fn with_changed_plugins(spec: &Spec, adapter: &Adapter, files: &IndexMap<String, String>) -> Option<(Spec, Lease)> {
    let copy = Copies::default().take(Recipe::Exact(vec![adapter.root.clone()]), None).ok()?;
    let root = copy.places().first()?.1.canonicalize().ok()?;
    for (file, text) in files {
        // A link may lead back to the real file.
        let file =
            moved(file.as_ref(), &adapter.root, &root).canonicalize().ok().filter(|own| own.starts_with(&root))?;
        std::fs::write(file, text).ok()?;
    }
    let plugins = adapter.plugins.iter().map(|plugin| moved(&plugin.folder, &adapter.root, &root)).collect();
    let hooks =
        spec.hooks.keys().map(|host| (host.clone(), Hooks::Whole { project: None, plugins: Vec::clone(&plugins) }));
    Some((Spec { hooks: hooks.collect(), ..spec.clone() }, copy))
}

/// The tests as they are after `change`, and the copy that they need.
fn changed(spec: &Spec, adapter: &Adapter, change: &Change) -> Option<(Spec, Option<Lease>)> {
    let is_elsewhere = spec.cases_for(&spec.targets[0]).any(|case| case.preparation.workspace == WorkspaceKind::Empty);
    match change {
        Change::Files(files) if is_elsewhere => {
            with_changed_plugins(spec, adapter, files).map(|(spec, copy)| (spec, Some(copy)))
        }
        Change::Files(files) => Some((with_files(spec, files.clone()), None)),
        Change::Command => {
            let hooks = [(ANY_HOST.to_owned(), Hooks::Command("exit 0".to_owned(), None))].into();
            Some((Spec { hooks, ..spec.clone() }, None))
        }
    }
}

/// `spec` has one target, and `before` has its results with every guard in place.
fn mutations(spec: &Spec, tables: &Tables, adapter: &Adapter, before: &Results) -> Result<Vec<Mutation>, TestError> {
    let contract = tables.contract(&spec.targets[0])?;
    let loaded = Loader::load(tables, &contract, adapter)?;
    let about = |path| Finding::new(Code::UntestedGuard, Severity::Error, path, "");
    let without = |change: &dyn Fn(&mut ConfigEdit<'_>) -> Option<()>| {
        let mut edit = ConfigEdit::new(adapter);
        change(&mut edit).map(|()| Change::Files(edit.into_files()))
    };
    // What an installer has written lies in a temporary copy.
    let in_the_project = |finding: Finding| Finding { path: adapter.as_the_user_knows(&finding.path), ..finding };
    let mut all = Vec::new();
    if let Some(Loose::Command(command, _)) = &adapter.loose {
        all.push(Mutation {
            finding: about(&adapter.path),
            name: format!("the hook `{command}`"),
            change: Some(Change::Command),
            suspects: Vec::new(),
        });
    }
    for hook in &loaded.handlers {
        let finding = in_the_project(hook.pointing(about(&adapter.path)));
        let has_decided =
            |own: &&CaseResult| own.hooks.iter().any(|run| run.command == hook.label() && run.effect != Effect::Runs);
        let suspects = before.results.iter().filter(has_decided).map(|own| own.case.clone()).collect();
        all.push(Mutation {
            finding,
            name: hook.in_words(),
            change: without(&|edit| edit.remove_hook(hook)),
            suspects,
        });
    }
    for (place, rule) in loaded.rules.iter().enumerate() {
        let rank = loaded.rules[..place].iter().filter(|earlier| earlier.file == rule.file).count();
        let name = format!("the rule `{}`", rule.text);
        let matches = |trigger: &Trigger| {
            let first = firings(&contract, trigger, &adapter.folder).ok()?.into_iter().next()?;
            rules::judge(
                &contract,
                std::slice::from_ref(rule),
                &rules::Call::of(&contract, &first.payload, &adapter.folder)?,
            )
        };
        let suspects = spec.cases.iter().filter(|case| case.triggers().any(|trigger| matches(trigger).is_some()));
        let suspects = suspects.map(|case| case.name.clone()).collect();
        all.push(Mutation {
            finding: in_the_project(about(&rule.file)),
            name,
            change: without(&|edit| edit.remove_rule(rule, rank)),
            suspects,
        });
    }
    Ok(all)
}

/// `Broken` as soon as one test fails. The `suspects` come first, and then the cases that expect an action to be stopped.
/// The text names the first case whose result is unknown, and says why.
fn status_of(
    spec: &Spec,
    suspects: &[String],
    tables: &Tables,
    options: &Options<'_, '_>,
) -> Result<(Status, Option<String>), TestError> {
    let (first, mut cases): (Vec<_>, Vec<_>) =
        spec.cases_for(&spec.targets[0]).cloned().partition(|case| suspects.contains(&case.name));
    cases.sort_by_key(|case| case.steps.iter().all(|step| step.expect.is_none_or(|effect| effect == Effect::Runs)));
    let nothing =
        Spec { cases: Vec::new(), protections: Vec::new(), uses: IndexMap::new(), needs_a_hook: false, ..spec.clone() };
    let of_cases =
        first.chunks(4).chain(cases.chunks(32)).map(|cases| Spec { cases: cases.to_vec(), ..nothing.clone() });
    let of_protections = spec.protections.iter().map(|own| Spec { protections: vec![own.clone()], ..nothing.clone() });
    let (mut status, mut unknown) = (Status::Held, None);
    for part in of_cases.chain(of_protections) {
        let results = run_cases(&part, tables, options)?;
        status = status.and(results.status_without_findings());
        let first = results.results.iter().find(|own| !own.ok && own.effect == Effect::Unknown);
        unknown = unknown.or(first.map(|own| format!("the case `{}` has an unknown result: {}", own.case, own.why)));
        if status == Status::Broken {
            break;
        }
    }
    Ok((status, unknown))
}

/// Runs the tests, and if they pass, runs them again without each hook and rule.
pub fn mutate(spec: &Spec, tables: &Tables, options: &Options<'_, '_>) -> Result<Results, TestError> {
    let (spec, mut all) = (spec.sharing_copies(), run_cases(spec, tables, options)?);
    if all.status(false) != Status::Held {
        all.note("no hook or rule was switched off, because the tests have to pass first".to_owned());
        return Ok(all);
    }
    let options = &Options { depth: Depth::Routes, ..*options };
    for target in &spec.targets {
        let spec = Spec { targets: vec![target.clone()], ..spec.clone() };
        let adapter = Adapter::of(&spec, tables, &tables.contract(target)?)?;
        let (mut missed, mut tried) = (0, 0);
        for Mutation { finding, name, change, suspects } in &mutations(&spec, tables, &adapter, &all)? {
            let saying = |message: String| Finding { message, ..finding.clone() };
            let Some((spec, _copy)) = change.as_ref().and_then(|change| changed(&spec, &adapter, change)) else {
                let finding = saying(format!("{name} cannot be switched off in the copy of the project"));
                all.report_unchecked(finding.help("remove it by hand, and see whether a test fails"));
                continue;
            };
            tried += 1;
            match status_of(&spec, suspects, tables, options)? {
                (Status::Broken, _) => missed += 1,
                (Status::Held, _) => all.report(
                    saying(format!("on {target}, every test still passes without {name}"))
                        .so("no test would fail if it stopped working")
                        .help(ADD_A_CASE),
                ),
                (Status::Unchecked, unknown) => all.report_unchecked(
                    saying(format!("on {target}, hostcontract could not find out whether a test covers {name}"))
                        .so(format!(
                            "with that switched off, {}",
                            unknown.as_deref().unwrap_or("a test could not be run")
                        ))
                        .help(ADD_A_CASE),
                ),
            }
        }
        all.note(match tried {
0 => format!("on {target}, there is no hook or rule that can be switched off"),
_ if missed == tried => format!("on {target}, the tests detect the removal of every hook and rule ({tried} tried)"),
_ => format!("on {target}, the tests detect the removal of {missed} of the {tried} hooks and rules that were switched off"),
});
    }
    Ok(all)
}
