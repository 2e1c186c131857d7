//! What becomes of a host's hooks when another host loads them.

use crate::adapter::error::TestError;
use crate::adapter::results::Results;
use crate::adapter::spec::{ANY_HOST, Case, Spec};
use crate::code::Code;
use crate::finding::{Finding, Severity};
use crate::table::{Contract, Effect, Tables, Target};

impl Spec {
    /// What changes when another host runs the hooks that it finds in the settings of `lender`.
    pub(super) fn as_borrowed(
        &self,
        tables: &Tables,
        lender: &Contract<'_>,
        run: &dyn Fn(&Self) -> Result<Results, TestError>,
    ) -> Result<Vec<Finding>, TestError> {
        let name = &lender.table.name;
        let borrowers = tables
            .iter()
            .filter(|table| table.config.as_ref().is_some_and(|config| config.borrows.as_ref() == Some(name)));
        let hooks =
            self.hooks.get(name).or_else(|| self.hooks.get(ANY_HOST)).map(|hooks| (name.clone(), hooks.clone()));
        let alone = Self { hooks: hooks.into_iter().collect(), uses: Default::default(), ..self.clone() };
        let mut findings = Vec::new();
        for borrower in borrowers {
            let target = Target::of_host(borrower.name());
            let contract = tables.contract(&target)?;
            let cases: Vec<Case> = self
                .cases_for(lender.target())
                .filter(|case| case.triggers().all(|trigger| contract.firings(trigger, &self.project).is_ok()))
                .map(Case::for_all_hosts)
                .collect();
            let run = |target| run(&Self { targets: vec![target], cases: cases.clone(), ..alone.clone() });
            let (usual, borrowed) = (run(lender.target().clone())?.results, run(target)?.results);
            for (usual, borrowed) in
                usual.iter().zip(borrowed).filter(|(usual, borrowed)| usual.effect != borrowed.effect)
            {
                let is_named = self.targets.iter().any(|target| target.host == borrower.name);
                let severity =
                    if is_named && borrowed.effect != Effect::Unknown { Severity::Error } else { Severity::Warning };
                let message = format!(
                    "{}: when {} runs the hook from the settings of {}, the effect turns from `{}` to `{}`",
                    usual.case, borrower.title, lender.table.title, usual.effect, borrowed.effect
                );
                findings
                    .push(Finding::new(Code::BorrowedHook, severity, &self.file.path, message).so(borrowed.why).help(
                    format!(
                        "it gets the payloads of {} then; have the hook check the payload to see which host sent it",
                        borrower.title
                    ),
                ));
            }
        }
        Ok(findings)
    }
}
