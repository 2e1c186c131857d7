//! Runs a spec's cases on its targets.

mod borrowed;
mod case;
mod check_up;
mod dependencies;
mod doubts;
mod judge;
mod listing;
mod meeting;
mod observed;
mod options;
mod real_hosts;
mod refusals;
mod robust;
mod scope;
mod simulation;
mod starter;
mod step_findings;
mod stop_loop;
mod surfaces;
mod trial;

pub use options::Options;

pub(crate) use borrowed::{for_borrowers, notes_on_other_hosts};
pub(crate) use check_up::check_up;
pub(crate) use real_hosts::{HookReport, ListedHook, Listing, NotObserved, Observation, RealHosts, Seen, Shown};
pub(crate) use starter::starter_file;

use super::config::{Adapter, Loader, Loose};
use super::error::TestError;
use super::lint::{activation_note, check_scripts, check_used_fields};
use super::results::Results;
use super::spec::{Case, Spec};
use crate::code::Code;
use crate::finding::{Finding, Severity, Status};
use crate::system::sandbox::Sandbox;
use crate::system::side_by_side;
use crate::table::{Contract, Tables};
use case::CaseRun;
use judge::Judge;
use simulation::Simulation;
use trial::Trial;

fn try_all(judge: &Judge<'_>, cases: &[&Case], options: &Options<'_>) -> Vec<Result<Trial, TestError>> {
    let (Options { robust, progress, jobs, .. }, simulation) = (options, &judge.simulation);
    let jobs = jobs.filter(|_| simulation.confinement != super::host::Confinement::InPlace).map_or(1, usize::from);
    side_by_side(cases, jobs, |case| {
        progress.inspect(|tell| tell(&format!("{} on {}", case.name, simulation.contract.build_name())));
        Trial::new(judge, case, *robust)
    })
}

impl Spec {
    /// Runs every case on every target. No action under test is ever taken.
    pub fn run(&self, tables: &Tables, options: &Options<'_>) -> Result<Results, TestError> {
        if self.cases.is_empty() && self.uses.is_empty() {
            return Err(crate::FileError::new(
                &self.file.path,
                "there is nothing to test",
                "add a [[case]] or [uses], or name an action, such as --shell COMMAND",
            )
            .into());
        }
        let (mut all, spec) = (Results::default(), self.sharing_copies());
        for target in &self.targets {
            let wanted = if spec.cases_for(target).next().is_some() { options } else { &Options::default() };
            let (contract, real_hosts) = judge::choose(tables, target, wanted, &mut all)?;
            let ran = spec.run_on(tables, &contract, &Options { real_hosts, ..*options }, &mut all);
            real_hosts.inspect(|hosts| hosts.end_sessions());
            ran?;
        }
        if all.results.is_empty() && (self.uses.is_empty() || !self.cases.is_empty()) {
            let targets = crate::text::quoted_list(&self.targets);
            let finding =
                Finding::new(Code::NotTested, Severity::Error, &self.file.path, format!("no case is for {targets}"));
            all.report_unchecked(
                finding.so("no hook was tested").help("name another target, or change the `hosts` of a case"),
            );
        }
        all.findings.sort_by_key(|finding| finding.severity);
        Ok(all)
    }

    /// The same, with copies of the project that all its clones share.
    pub(crate) fn sharing_copies(&self) -> Self {
        Self { copies: Some(self.copies.clone().unwrap_or_default()), ..self.clone() }
    }

    /// Keeps the cases that have one of `texts` in their name.
    pub(crate) fn keep_cases(&mut self, texts: &[String]) -> Result<(), crate::FileError> {
        let names = crate::text::quoted_list(self.cases.iter().map(|case| crate::text::clip(&case.name, 60)));
        self.cases.retain(|case| texts.iter().any(|text| case.name.to_lowercase().contains(&text.to_lowercase())));
        (self.uses, self.needs_a_hook) = Default::default();
        if !self.cases.is_empty() {
            return Ok(());
        }
        Err(crate::FileError::new(
            &self.file.path,
            format!("no case has {} in its name", crate::text::quoted_list(texts)),
            format!("the cases are {names}"),
        ))
    }

    /// Runs the cases offline under `contract`, which may be a mutation of a table's.
    #[doc(hidden)]
    pub fn predict(&self, tables: &Tables, contract: &Contract<'_>) -> Result<Results, TestError> {
        let mut all = Results::default();
        self.run_on(tables, contract, &Options::default(), &mut all).map(|()| all)
    }

    fn run_on(
        &self,
        tables: &Tables,
        contract: &Contract<'_>,
        options: &Options<'_>,
        all: &mut Results,
    ) -> Result<(), TestError> {
        all.findings.extend(check_used_fields(self, contract));
        if self.cases_for(contract.target()).next().is_none() {
            return Ok(());
        }
        Sandbox::means()?;
        let adapter = Adapter::of(self, tables, contract)?;
        let loaded = Loader::load(tables, contract, &adapter)?;
        loaded.findings.iter().for_each(|finding| all.report(finding.clone()));
        let simulation = Simulation::new(self, tables, contract, &adapter, &loaded, options);
        let judge = Judge { simulation, real_hosts: options.real_hosts };
        all.list_handlers(contract, &loaded.handlers);
        all.names_unreached = self.needs_a_hook;
        let (earlier, first, cases) =
            (all.guards_tested, all.results.len(), Vec::from_iter(self.cases_for(contract.target())));
        for (case, trial) in cases.iter().zip(try_all(&judge, &cases, options)) {
            CaseRun { spec: self, judge: &judge, case }.add_to(all, trial?)?;
        }
        // A guess from a hook's source is worth a reader's time only once something has failed.
        if all.results[first..].iter().any(|result| !result.ok) {
            let bare = cases.iter().filter_map(|case| match &adapter.loose {
                Some(Loose::Command(command, timeout)) => {
                    contract.handlers_for(command, *timeout, case, &adapter.folder).ok()
                }
                _ => None,
            });
            let handlers: Vec<_> = loaded.handlers.iter().cloned().chain(bare.flatten()).collect();
            check_scripts(tables, contract, &loaded, &handlers).into_iter().for_each(|finding| all.report(finding));
        }
        activation_note(contract, &loaded)
            .filter(|_| adapter.loose.is_none())
            .into_iter()
            .for_each(|note| all.report(note));
        let has_no_hooks = loaded.handlers.is_empty() && adapter.loose.is_none();
        // Rules leave no trace on an action that they let through.
        let needs_a_hook =
            if has_no_hooks { loaded.rules.is_empty() || !loaded.dropped.is_empty() } else { self.needs_a_hook };
        if all.guards_tested == earlier && needs_a_hook {
            let message = format!("on {}@{}, no case started any hook", contract.table.name, contract.version);
            let finding =
                Finding::new(Code::NotTested, Severity::Error, &adapter.path, message).so("no hook was tested");
            all.report_unchecked(
                finding.help("add a case whose action one of the hooks hears, or check where the adapter points"),
            );
        }
        if options.robust {
            all.findings.extend(self.as_borrowed(tables, contract, &|spec| spec.run(tables, &Options::default()))?);
        }
        Ok(())
    }

    /// One `cargo test` test for each target and case, and one for each target's `uses`. Give them to `libtest_mimic::run`.
    pub fn trials(&self, tables: Tables) -> Vec<libtest_mimic::Trial> {
        let tables = std::sync::Arc::new(tables);
        let (mut trials, spec) = (Vec::new(), self.sharing_copies());
        for target in &self.targets {
            let of_target = Self { targets: vec![target.clone()], ..spec.clone() };
            let cases = self.cases_for(target).map(|case| {
                (
                    case.name.clone(),
                    Self {
                        cases: vec![case.clone()],
                        uses: Default::default(),
                        needs_a_hook: false,
                        ..of_target.clone()
                    },
                )
            });
            let uses =
                (!self.uses.is_empty()).then(|| ("uses".to_owned(), Self { cases: Vec::new(), ..of_target.clone() }));
            for (name, spec) in cases.chain(uses) {
                let tables = std::sync::Arc::clone(&tables);
                trials.push(libtest_mimic::Trial::test(
                    format!("{target}::{}", crate::text::printable(&name)),
                    move || {
                        let results = spec.run(&tables, &Options::default())?;
                        if results.status() == Status::Held {
                            Ok(())
                        } else {
                            let mut secrets = crate::secrets::Secrets::default();
                            secrets.learn(&spec.project, &results.configs());
                            Err(secrets.hide(&results.text(crate::report::Colour::Off)).into())
                        }
                    },
                ));
            }
        }
        trials
    }
}
