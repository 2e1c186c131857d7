//! What the simulated host cannot tell, although it has an answer from each hook.

use super::prediction::Prediction;
use super::session::SimulatedHost;

use crate::adapter::rules::{places_of, replaced_program};
use crate::adapter::spec::{Action, Trigger};
use crate::table::Effect;
use std::path::Path;

impl SimulatedHost<'_> {
    /// The program of `command` that a hook has had the host's shell replace.
    fn replaced_program(&self, command: &str) -> Option<String> {
        self.contract.fact(|facts| &facts.shell_start_up)?;
        let files = std::fs::read_dir(&self.around.home).ok()?.flatten().map(|entry| entry.path());
        let start_up = String::from_iter(
            files.filter(|file| file.extension().is_some_and(|own| own == "sh")).flat_map(std::fs::read_to_string),
        );
        let plugins = self.handlers().iter().flat_map(|handler| &handler.plugin);
        let mut roots = Vec::from_iter(plugins.map(|plugin| self.around.plugin_root(self.contract, plugin)));
        roots.extend([self.around.folder.clone(), self.around.home.clone()]);
        let readable = |folder: &Path| {
            Vec::from_iter(places_of(folder, &roots).iter().map(|own| self.workspace.sandbox.readable(own)))
        };
        replaced_program(&start_up, command, &readable)
    }

    /// Why `prediction` does not count, if it does not.
    pub(super) fn why_unknown(&self, trigger: &Trigger, prediction: &Prediction) -> Option<String> {
        let of_the_shell = || {
            let Action::Shell(command) = &trigger.action else { return None };
            let program = self.replaced_program(command).filter(|_| prediction.effect == Effect::Runs)?;
            Some(format!("a hook has put something else in the place of `{program}`, and a test never runs a command"))
        };
        self.loaded.why_unknown(self.contract, &self.unchecked, trigger).or_else(of_the_shell)
    }
}
