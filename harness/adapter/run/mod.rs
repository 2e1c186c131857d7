//! Runs a spec's cases on its targets.

mod borrowed;
mod case;
mod live;
mod options;
mod robust;
mod scope;
mod simulation;

pub use options::{Observer, Options};

pub(crate) use options::Seen;

use super::config::{Adapter, Loader};
use super::error::TestError;
use super::lint::check_used_fields;
use super::results::Results;
use super::spec::Spec;
use crate::finding::{Finding, Severity, Status};
use crate::table::{Contract, Tables};
use case::CaseRun;
use simulation::Simulation;

impl Spec {
    /// Runs every case on every target. No action under test is ever taken.
    pub fn run(&self, tables: &Tables, options: &Options<'_>) -> Result<Results, TestError> {
        let mut all = Results::default();
        for target in &self.targets {
            self.run_on(tables, &tables.contract(target)?, options, &mut all)?;
        }
        if all.results.is_empty() && (self.uses.is_empty() || !self.cases.is_empty()) {
            let targets = crate::text::quoted_list(&self.targets);
            let finding = Finding::new(Severity::Error, &self.file.path, format!("no case is for {targets}"));
            all.report_unchecked(
                finding.so("no hook was tested").help("name another target, or change the `hosts` of a case"),
            );
        }
        all.findings.sort_by_key(|finding| finding.severity);
        Ok(all)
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
        let mut adapter = Adapter::of(self, tables, contract)?;
        // A real host runs a whole session, so the prediction that it is held against has to be of one.
        adapter.is_whole |= options.real_host.is_some();
        let loaded = Loader::load(tables, contract, &adapter)?;
        loaded.findings.iter().for_each(|finding| all.report(finding.clone()));
        let simulation = Simulation::new(self, tables, contract, &adapter, &loaded, options);
        let earlier = all.hooks_started;
        for case in self.cases_for(contract.target()) {
            CaseRun { spec: self, simulation: &simulation, case, options }.add_to(all)?;
        }
        if all.hooks_started == earlier && (self.needs_a_hook || loaded.handlers.is_empty() && adapter.loose.is_none())
        {
            let message = format!("on {}@{}, no case started any hook", contract.table.name, contract.version);
            let finding = Finding::new(Severity::Error, &adapter.path, message).so("no hook was tested");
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
        let mut trials = Vec::new();
        for target in &self.targets {
            let of_target = Self { targets: vec![target.clone()], ..self.clone() };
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
                            Err(results.text(crate::report::Colour::Off).into())
                        }
                    },
                ));
            }
        }
        trials
    }
}
