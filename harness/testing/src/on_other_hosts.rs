//! What becomes of a host's hooks when another host loads them.

use crate::results::Results;
use hostcontract_cases::{ANY_HOST, Case, Spec};
use hostcontract_predict::TestError;
use hostcontract_predict::config::{Adapter, Loader};
use hostcontract_predict::simulated_host::firings;
use hostcontract_report::Code;
use hostcontract_report::{Finding, Severity};
use hostcontract_tables::{Contract, Effect, Table, Tables, Target};

/// The hosts that load the hooks of `lender`.
fn borrowers<'t>(tables: &'t Tables, lender: &str) -> impl Iterator<Item = &'t Table> {
    tables.iter().filter(move |table| table.hook_claims.facts.loads_hooks_of.iter().any(|row| row.name == lender))
}

/// One line for each host that the project is not made for, and that would load its hooks and find fault with them.
pub fn notes_on_other_hosts(tables: &Tables, specs: &[Spec], own: &Results) -> Vec<String> {
    let targets = || specs.iter().flat_map(|spec| &spec.targets);
    let is_a_target = |table: &&Table| targets().any(|target| target.host == table.name);
    let others = targets().flat_map(|target| borrowers(tables, &target.host)).filter(|table| !is_a_target(table));
    let is_new = |finding: &&Finding| {
        finding.severity == Severity::Error
            && own.findings.iter().all(|other| (&other.path, other.line) != (&finding.path, finding.line))
    };
    let has_faults = |table: &Table, spec: &Spec| {
        let contract = tables.contract(&Target::of_host(table.name())).ok()?;
        let adapter = Adapter::of(spec, tables, &contract).ok()?;
        let loaded = Loader::load(tables, &contract, &adapter).ok()?;
        let is_loaded = adapter.plugins.iter().all(|plugin| plugin.manifest.is_some());
        Some(is_loaded && loaded.findings.iter().any(|finding| is_new(&finding)))
    };
    let others = indexmap::IndexMap::<_, _>::from_iter(others.map(|table| (table.name(), table))).into_values();
    let note = |table: &Table| {
        format!(
            "{} would also load these hooks, but would skip some of them; add --host {} to see which",
            table.title, table.name
        )
    };
    others.filter(|table| specs.iter().any(|spec| has_faults(table, spec) == Some(true))).map(note).collect()
}

/// What changes when another host runs the hooks that it finds in the settings of `lender`.
pub(crate) fn as_borrowed(
    spec: &Spec,
    tables: &Tables,
    lender: &Contract<'_>,
    run: &dyn Fn(&Spec) -> Result<Results, TestError>,
) -> Result<Vec<Finding>, TestError> {
    let name = &lender.table.name;
    let borrowers = borrowers(tables, name);
    let own = spec.hooks.get_key_value(name).or_else(|| spec.hooks.get_key_value(ANY_HOST));
    let with_network = own.iter().filter(|(key, _)| spec.with_network.contains(key)).map(|_| name.clone()).collect();
    let alone = Spec {
        hooks: own.iter().map(|(_, hooks)| (name.clone(), (*hooks).clone())).collect(),
        with_network,
        uses: Default::default(),
        ..spec.clone()
    };
    let mut findings = Vec::new();
    for borrower in borrowers {
        let target = Target::of_host(borrower.name());
        let contract = tables.contract(&target)?;
        let cases: Vec<Case> = spec
            .cases_for(lender.target())
            .filter(|case| case.triggers().all(|trigger| firings(&contract, trigger, &spec.project).is_ok()))
            .map(Case::for_all_hosts)
            .collect();
        let run = |target| run(&Spec { targets: vec![target], cases: cases.clone(), ..alone.clone() });
        let (usual, borrowed) = (run(lender.target().clone())?.results, run(target)?.results);
        for (usual, borrowed) in usual.iter().zip(borrowed).filter(|(usual, borrowed)| usual.effect != borrowed.effect)
        {
            let is_named = spec.targets.iter().any(|target| target.host == borrower.name);
            let severity = if is_named && borrowed.effect != Effect::Unknown {
                Severity::Error
            } else if borrower.is_opt_in || !is_named && borrowed.effect == Effect::Unknown {
                Severity::Note
            } else {
                Severity::Warning
            };
            let outcome = match borrowed.effect {
                Effect::Unknown => "hostcontract cannot predict the effect".to_owned(),
                other => format!("the effect changes from `{}` to `{other}`", usual.effect),
            };
            let message = format!(
                "{}: {} can also run hooks that are written for {}, and there {outcome}",
                usual.case, borrower.title, lender.table.title
            );
            findings.push(Finding::new(Code::BorrowedHook, severity, &spec.file.path, message).so(borrowed.why).help(
                format!(
                    "the hook then gets the payloads of {}; have it check the payload to see which host sent it",
                    borrower.title
                ),
            ));
        }
    }
    Ok(findings)
}
