//! The hooks that a spec gives each target.

use crate::adapter::config::{Config, DEFAULT_TIMEOUT, Handler};
use crate::adapter::error::TestError;
use crate::adapter::spec::{ANY_HOST, Hooks, Spec};
use crate::finding::Finding;
use crate::table::{Contract, Tables, Target};
use crate::toml_file::FileError;
use std::path::Path;

impl Spec {
    /// The handlers that `contract` runs, and the file that findings about them point at.
    pub(in crate::adapter) fn handlers(
        &self,
        tables: &Tables,
        contract: &Contract<'_>,
        findings: &mut Vec<Finding>,
    ) -> Result<(Vec<Handler>, &Path), TestError> {
        let config = contract.table.config.as_ref();
        let lender = config.and_then(|config| config.borrows.as_ref());
        let own = self.hooks.get(&contract.table.name).or_else(|| self.hooks.get(ANY_HOST));
        let (mut handlers, path) = match (own, lender.and_then(|lender| Some((lender, self.hooks.get(lender)?)))) {
            (Some(Hooks::Command(command, timeout)), _) | (None, Some((_, Hooks::Command(command, timeout)))) => (
                vec![Handler { timeout: timeout.unwrap_or(DEFAULT_TIMEOUT), ..Handler::new(command, &self.project) }],
                &*self.file.path,
            ),
            (Some(Hooks::Config(path)), _) => {
                let config = Config::read(tables, contract, path, &self.project)?;
                findings.extend(config.findings);
                (config.handlers, &**path)
            }
            (None, Some((lender, Hooks::Config(path)))) => {
                let lender = tables.contract(&Target::of_host(lender))?;
                let borrowed_tools: Vec<_> =
                    lender.table.tools.iter().map(|tool| (tool.means.clone(), tool.name.to_string())).collect();
                let is_borrowed = |handler: &Handler| {
                    config
                        .zip(handler.means.as_ref())
                        .is_some_and(|(config, means)| config.borrowed_events.contains(means))
                };
                let handlers =
                    Config::read(tables, &lender, path, &self.project)?.handlers.into_iter().filter(is_borrowed);
                (
                    handlers.map(|handler| Handler { borrowed_tools: borrowed_tools.clone(), ..handler }).collect(),
                    &**path,
                )
            }
            (None, None) => {
                return Err(FileError::new(
                    &self.file.path,
                    format!("there is no adapter for {}", contract.table.name),
                    format!("add [adapter.{}] or [adapter.{ANY_HOST}]", contract.table.name),
                )
                .into());
            }
        };
        handlers.iter_mut().for_each(|handler| handler.in_place = self.in_place);
        Ok((handlers, path))
    }
}
