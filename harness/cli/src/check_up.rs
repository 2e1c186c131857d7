//! `test` with no cases: finds the hooks of a repository, and checks them.

use crate::test::{default_targets, named_hooks, run, spec_above};
use crate::test_args::TestArgs;
use crate::{Error, current_folder};
use hostcontract_cases::{ANY_HOST, Hooks, Installer, Spec};
use hostcontract_predict::TestError;
use hostcontract_predict::config::{Adapter, Found, Loader, Origin, discover};
use hostcontract_predict::{home, lint};
use hostcontract_report::{Code, Finding, Severity};
use hostcontract_sandbox::{NoSandbox, Sandbox};
use hostcontract_tables::{Tables, Target};
use hostcontract_testing::{self as testing, Results, keep_targets_with_hooks};
use std::path::Path;

/// The projects and plugins in the copy that `installer` leaves, and the hosts that it has given hooks in the home.
pub(super) fn found_after(
    tables: &Tables,
    hosts: &[Target],
    installer: &Installer,
    here: &Path,
) -> Result<Vec<Found>, TestError> {
    let targets = if hosts.is_empty() { default_targets(tables, None) } else { hosts.to_vec() };
    let mut whole = Spec::of_hooks(
        Hooks::Whole { project: Some(here.to_owned()), plugins: Vec::new() },
        here.to_owned(),
        targets,
        ".".into(),
    );
    whole.installers.insert(ANY_HOST.to_owned(), installer.clone());
    let installed = &home::install(installer, tables, &whole, here)?.project;
    let found = discover(tables, &installed.in_the_copy(here), hosts).into_iter();
    let mut found = Vec::from_iter(found.map(|own| Found { folder: installed.original(&own.folder), ..own }));
    let every_host = tables.iter().map(|table| Target::of_host(table.name()));
    for target in if hosts.is_empty() { every_host.collect() } else { hosts.to_vec() } {
        let contract = tables.contract(&target)?;
        let loaded = Loader::load(tables, &contract, &Adapter::of(&whole, tables, &contract)?)?;
        let in_the_home = loaded.handlers.iter().chain(&loaded.dropped).any(|handler| handler.origin == Origin::User)
            || loaded
                .findings
                .iter()
                .any(|finding| finding.path.is_absolute() && !finding.path.starts_with(&installed.copy));
        if in_the_home && !found.iter().any(|own| own.target == target) {
            found.push(Found { target, folder: here.to_owned(), is_a_plugin: false });
        }
    }
    Ok(found)
}

fn specs(tables: &Tables, args: &TestArgs, here: &Path) -> Result<Vec<Spec>, Error> {
    let mut specs = match (named_hooks(args), &args.installer) {
        (Some((hooks, path)), _) => {
            let targets = if args.hosts.is_empty() {
                Vec::from_iter(tables.iter().map(|table| Target::of_host(table.name())))
            } else {
                args.hosts.clone()
            };
            let mut spec = Spec::of_hooks(hooks, here.to_owned(), targets, path);
            args.give_to(&mut spec);
            if args.hosts.is_empty() {
                keep_targets_with_hooks(&mut spec, tables)?;
            }
            vec![spec]
        }
        (None, Some(installer)) => {
            found_after(tables, &args.hosts, installer, here)?.iter().map(|found| found.spec(here)).collect()
        }
        (None, None) => discover(tables, here, &args.hosts).iter().map(|found| found.spec(here)).collect(),
    };
    for spec in specs.iter_mut() {
        spec.targets = args.fitted(tables, std::mem::take(&mut spec.targets));
        args.give_to(spec);
    }
    // With --live, the hosts that cannot be run are left out if any other can.
    let can_run = |spec: &Spec| spec.targets.iter().any(|target| crate::choose_judge::can_run_live(tables, target));
    if args.judge.live && args.hosts.is_empty() && specs.iter().any(can_run) {
        specs.retain(can_run);
    }
    Ok(specs)
}

/// Adds the error of a check-up that has started no hook. `why` gives the message and the help for one that found none.
pub(super) fn finish(results: &mut Results, why: impl FnOnce() -> (String, String)) {
    let without_sandbox = |NoSandbox { cause }| {
        (format!("no sandbox is available on this system, so no hook was started: {cause}"), NoSandbox::help())
    };
    let is_explained = results.findings.iter().any(|finding| finding.severity == Severity::Error);
    let unchecked = if results.handlers.is_empty() {
        (!is_explained).then(why)
    } else {
        Sandbox::means().err().map(without_sandbox)
    };
    if let Some((message, help)) = unchecked {
        results.report_unchecked(
            Finding::new(Code::NotTested, Severity::Error, Path::new("."), message).so("no hook was tested").help(help),
        );
    }
    results.findings.sort_by_key(|finding| finding.severity);
}

pub(super) fn check_up(tables: &Tables, args: &TestArgs) -> Result<Results, Error> {
    let (here, mut args) = (current_folder()?, args.clone());
    args.hosts.iter().try_for_each(|target| tables.contract(target).map(drop))?;
    // A test file says how the hooks are installed, and which systems they are for.
    if let Some(file) =
        spec_above().filter(|_| named_hooks(&args).is_none()).and_then(|file| Spec::read(tables, &file).ok())
    {
        args.installer = args.installer.or(file.installers.into_values().next());
        args.systems = if args.systems.is_empty() { file.systems } else { args.systems };
    }
    let (specs, starts_hooks) = (specs(tables, &args, &here)?, Sandbox::means().is_ok());
    let mut results = run(tables, &args, None, &|options| testing::check_up(tables, &specs, options, starts_hooks))?;
    if args.installer.is_none() {
        results.findings.extend(lint::check_unread_files(tables, &here));
    }
    if args.hosts.is_empty() {
        testing::notes_on_other_hosts(tables, &specs, &results).into_iter().for_each(|note| results.note(note));
    }
    if args.hosts.is_empty() && args.installer.is_none() && named_hooks(&args).is_none() && !results.handlers.is_empty()
    {
        results.notes.extend(lint::note_on_templates(tables, &here, &results.configs()));
    }
    finish(&mut results, || match args.installer {
        Some(_) => (
            "the installer succeeded, but it did not install any hook that a host would load".to_owned(),
            "if the installer asks questions, pass it the options that answer them".to_owned(),
        ),
        None => lint::why_nothing_is_loaded(tables, &here, &args.hosts),
    });
    Ok(results)
}
