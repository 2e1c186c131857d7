//! Runs the cases of a file on its targets.

use crate::case::CaseRun;
use crate::judge::Judge;
use crate::on_other_hosts::as_borrowed;
use crate::results::Results;
use crate::simulation::Simulation;
use crate::trial::Trial;
use crate::{Options, gaps};
use hostcontract_base::side_by_side;
use hostcontract_cases::{Case, Spec};
use hostcontract_live::{HostNeed, Hosts};
use hostcontract_predict::TestError;
use hostcontract_predict::config::{Adapter, Loader, Loose};
use hostcontract_predict::learn_secrets;
use hostcontract_predict::lint::{activation_note, check_handlers, check_scripts, check_systems, check_used_fields};
use hostcontract_predict::simulated_host::handlers_for;
use hostcontract_report::Code;
use hostcontract_report::Report;
use hostcontract_report::secrets::Secrets;
use hostcontract_report::{Finding, Severity, Status};
use hostcontract_sandbox::Sandbox;
use hostcontract_tables::{Contract, Tables};

pub(crate) fn try_all(
    judge: &Judge<'_, '_>,
    cases: &[&Case],
    options: &Options<'_, '_>,
) -> Vec<Result<Trial, TestError>> {
    let (Options { robust, progress, jobs, .. }, simulation) = (options, &judge.simulation);
    let jobs = jobs
        .filter(|_| simulation.confinement != hostcontract_predict::simulated_host::Confinement::InPlace)
        .map_or(1, usize::from);
    side_by_side(cases, jobs, |case| {
        if let Some(tell) = progress {
            tell(&format!("{} on {}", case.name, simulation.contract.build_name()), cases.len());
        }
        Trial::new(judge, case, *robust)
    })
}

/// Runs every case on every target. No action under test is ever taken.
pub fn run_cases(spec: &Spec, tables: &Tables, options: &Options<'_, '_>) -> Result<Results, TestError> {
    if spec.cases.is_empty() && spec.uses.is_empty() && spec.protections.is_empty() {
        return Err(hostcontract_base::FileError::new(
            &spec.file.path,
            "there is nothing to test",
            "add a [[case]], a [[protect]] or [uses], or name an action, such as --shell COMMAND",
        )
        .into());
    }
    let (mut all, spec) = (Results { file: Some(spec.file.clone()), ..Results::default() }, spec.sharing_copies());
    for target in &spec.targets {
        let wanted = if spec.cases_for(target).next().is_some() || !spec.protections.is_empty() {
            options
        } else {
            &Options::default()
        };
        let (contract, real_hosts) = crate::judge::choose(tables, target, wanted, &mut all)?;
        let ran = run_on(&spec, tables, &contract, &Options { real_hosts, ..*options }, &mut all);
        if let Some(hosts) = real_hosts {
            hosts.end_sessions();
        }
        ran?;
    }
    all.findings.extend(gaps::closed_gaps(&spec, &all.protections));
    if all.results.is_empty() && all.protections.is_empty() && (spec.uses.is_empty() || !spec.cases.is_empty()) {
        let targets = hostcontract_base::text::quoted_list(&spec.targets);
        let finding =
            Finding::new(Code::NotTested, Severity::Error, &spec.file.path, format!("no case applies to {targets}"));
        all.report_unchecked(
            finding.so("no hook was tested").help("name another target, or change the `hosts` of a case"),
        );
    }
    all.findings.sort_by_key(|finding| finding.severity);
    Ok(all)
}

/// Gives `job` the judge of the adapter that `spec` has for `contract`.
pub(crate) fn with_judge<T>(
    spec: &Spec,
    tables: &Tables,
    contract: &Contract<'_>,
    options: &Options<'_, '_>,
    job: impl FnOnce(Judge<'_, '_>) -> Result<T, TestError>,
) -> Result<T, TestError> {
    Sandbox::means()?;
    let adapter = Adapter::of(spec, tables, contract)?;
    let loaded = Loader::load(tables, contract, &adapter)?;
    let simulation = Simulation::new(spec, tables, contract, &adapter, &loaded, options);
    let done = job(Judge { simulation, real_hosts: options.real_hosts });
    if let Some(hosts) = options.real_hosts {
        hosts.end_sessions();
    }
    done
}

/// Tries the routes to each result that `spec` protects, or if it names none, to those that its guards seem to be about.
pub fn find_gaps(spec: &Spec, tables: &Tables, options: &Options<'_, '_>) -> Result<Results, TestError> {
    let (mut all, spec) = (Results::default(), Spec { cases: Vec::new(), ..spec.sharing_copies() });
    for target in &spec.targets {
        let (contract, real_hosts) = crate::judge::choose(tables, target, options, &mut all)?;
        let options = &Options { real_hosts, ..*options };
        with_judge(&spec, tables, &contract, options, |judge| {
            gaps::run(&spec, judge, options, &mut all).map(|()| all.show_original_paths(judge.simulation.adapter))
        })?;
    }
    all.findings.extend(gaps::closed_gaps(&spec, &all.protections));
    all.findings.sort_by_key(|finding| finding.severity);
    Ok(Results { is_about_gaps: true, file: Some(spec.file), ..all })
}

/// Runs the cases on the real hosts alone. A target with no version is the build on PATH, or else the newest verified one.
pub fn observe_cases(spec: &Spec, tables: &Tables, options: &hostcontract_live::Options) -> Result<Results, TestError> {
    let hosts = Hosts::new(tables, options.clone(), HostNeed::Always, false);
    run_cases(spec, tables, &Options { real_hosts: Some(&hosts), ..Default::default() })
}

/// Runs the cases offline under `contract`, which may be a mutation of a table's.
pub fn predict_cases(spec: &Spec, tables: &Tables, contract: &Contract<'_>) -> Result<Results, TestError> {
    let mut all = Results::default();
    run_on(spec, tables, contract, &Options::default(), &mut all).map(|()| all)
}

fn run_on(
    spec: &Spec,
    tables: &Tables,
    contract: &Contract<'_>,
    options: &Options<'_, '_>,
    all: &mut Results,
) -> Result<(), TestError> {
    all.findings.extend(check_used_fields(spec, contract));
    if spec.cases_for(contract.target()).next().is_none() {
        return if spec.protections.is_empty() {
            if !spec.cases.is_empty() && spec.targets.len() > 1 {
                all.note(format!("no case applies to {}, so nothing was run on it", contract.build_name()));
            }
            Ok(())
        } else {
            with_judge(spec, tables, contract, options, |judge| gaps::run(spec, judge, options, all))
        };
    }
    Sandbox::means()?;
    let adapter = Adapter::of(spec, tables, contract)?;
    let loaded = Loader::load(tables, contract, &adapter)?;
    for finding in loaded.findings.iter() {
        all.report(finding.clone());
    }
    let simulation = Simulation::new(spec, tables, contract, &adapter, &loaded, options);
    let judge = Judge { simulation, real_hosts: options.real_hosts };
    all.list_handlers(contract, &loaded.handlers, None);
    if !spec.systems.is_empty() {
        check_systems(contract, &loaded, &spec.systems).into_iter().for_each(|finding| all.report(finding));
    }
    all.names_unreached = spec.needs_a_hook;
    let (earlier, first, cases) =
        (all.guards_tested, all.results.len(), Vec::from_iter(spec.cases_for(contract.target())));
    for (case, trial) in cases.iter().zip(try_all(&judge, &cases, options)) {
        CaseRun { spec, judge: &judge, case }.add_to(all, trial?)?;
    }
    if !spec.protections.is_empty() {
        gaps::run(spec, judge, options, all)?;
    }
    // A guess from a hook's source is worth a reader's time only once something has failed.
    if all.results[first..].iter().any(|result| !result.ok) {
        let bare = cases.iter().filter_map(|case| match &adapter.loose {
            Some(Loose::Command(command, timeout)) => {
                handlers_for(contract, command, *timeout, case, &adapter.folder).ok()
            }
            _ => None,
        });
        let handlers: Vec<_> = loaded.handlers.iter().cloned().chain(bare.flatten()).collect();
        for finding in check_scripts(tables, contract, &loaded, &handlers) {
            all.report(finding);
        }
    }
    if let Some(note) = activation_note(contract, &loaded).filter(|_| adapter.loose.is_none()) {
        all.report(note);
    }
    let has_no_hooks = loaded.handlers.is_empty() && adapter.loose.is_none();
    // Rules leave no trace on an action that they let through.
    let needs_a_hook =
        if has_no_hooks { loaded.rules.is_empty() || !loaded.dropped.is_empty() } else { spec.needs_a_hook };
    let is_explained = loaded.findings.iter().any(|finding| finding.severity == Severity::Error);
    // A plugin may have to keep its hooks from one host.
    let is_silence_meant = has_no_hooks
        && loaded.dropped.is_empty()
        && !adapter.plugins.is_empty()
        && cases.iter().flat_map(|case| &case.steps).all(|step| step.assertions.expect_silence());
    if all.guards_tested == earlier && needs_a_hook && !is_silence_meant && !(has_no_hooks && is_explained) {
        let message = format!("on {}@{}, no case triggered a hook", contract.table.name, contract.version);
        let finding = Finding::new(Code::NotTested, Severity::Error, &adapter.path, message).so("no hook was tested");
        all.report_unchecked(finding.help("add a case for one of your hooks' events, such as `shell = \"ls\"` or `prompt = \"Hi\"`, or check that [adapter] names the place of your hooks; to test that a plugin adds no text on this host, give each of its cases `context.absent = true`"));
    }
    // No payload shows these, since they depend on the folder that the agent is in.
    if options.robust || !adapter.plugins.is_empty() {
        let of_paths = check_handlers(tables, contract, &loaded)
            .into_iter()
            .filter(|own| matches!(own.code, Code::RelativePath | Code::UnquotedPath));
        of_paths.filter(|own| options.robust || own.severity == Severity::Error).for_each(|own| all.report(own));
    }
    if options.robust {
        all.findings.extend(as_borrowed(spec, tables, contract, &|spec| run_cases(spec, tables, &Options::default()))?);
    }
    let alone = Spec { targets: vec![contract.target().clone()], ..spec.clone() };
    crate::on_windows::add(&alone, &simulation, all, &|spec| {
        run_cases(spec, tables, &Options { real_hosts: None, robust: false, ..*options })
    })?;
    all.show_original_paths(&adapter);
    Ok(())
}

/// One `cargo test` test for each target and case, and one for each target's `uses`. Give them to `libtest_mimic::run`.
pub fn trials(spec: &Spec, tables: &std::sync::Arc<Tables>) -> Vec<libtest_mimic::Trial> {
    let (mut trials, spec) = (Vec::new(), spec.sharing_copies());
    for target in &spec.targets {
        let of_target = Spec { targets: vec![target.clone()], protections: Vec::new(), ..spec.clone() };
        let protections = spec.protections.iter().map(|own| {
            let alone = Spec {
                cases: Vec::new(),
                uses: Default::default(),
                protections: vec![own.clone()],
                ..of_target.clone()
            };
            (format!("protect {}", own.name()), alone)
        });
        let cases = spec.cases_for(target).map(|case| {
            (
                case.name.clone(),
                Spec { cases: vec![case.clone()], uses: Default::default(), needs_a_hook: false, ..of_target.clone() },
            )
        });
        let uses =
            (!spec.uses.is_empty()).then(|| ("uses".to_owned(), Spec { cases: Vec::new(), ..of_target.clone() }));
        for (name, spec) in cases.chain(protections).chain(uses) {
            let tables = std::sync::Arc::clone(tables);
            trials.push(libtest_mimic::Trial::test(
                format!("{target}::{}", hostcontract_base::text::printable(&name)),
                move || {
                    let results = run_cases(&spec, &tables, &Options::default())?;
                    if results.status(false) == Status::Held {
                        Ok(())
                    } else {
                        let mut secrets = Secrets::default();
                        learn_secrets(&mut secrets, &spec.project, &results.configs());
                        Err(secrets.hide(&results.text(hostcontract_report::Colour::Off)).into())
                    }
                },
            ));
        }
    }
    trials
}
