//! What the simulated host cannot tell, although it has an answer from each hook.

use super::edits::Change;
use super::prediction::Prediction;
use super::session::SimulatedHost;
use super::tool_call::goes_ahead;
use crate::config::Handler;
use crate::config::{Scope, Unchecked};
use crate::rules::{Condition, Script, places_of, start_up_effect};
use hostcontract_cases::{Action, Trigger};
use hostcontract_tables::{Effect, Meaning};
use std::path::Path;

impl SimulatedHost<'_> {
    /// What the script that hooks have written for the host's shell may do to `command`.
    fn start_up_effect(&self, command: &str) -> Option<String> {
        let start_up = super::host_files::exports(self.contract, &self.around)?;
        let plugins = self.handlers().iter().flat_map(|handler| &handler.plugin);
        let mut roots = Vec::from_iter(plugins.map(|plugin| self.around.plugin_root(self.contract, plugin)));
        roots.extend([self.around.folder.clone(), self.around.home.clone()]);
        let readable = |folder: &Path| {
            Vec::from_iter(places_of(folder, &roots).iter().map(|own| self.workspace.sandbox.readable(own)))
        };
        start_up_effect(&start_up, command, &readable)
    }

    /// What the table has not checked of all that bears on `trigger`, as the object of a sentence.
    fn first_unchecked(&self, trigger: &Trigger) -> Option<String> {
        let Self { contract, loaded, .. } = self;
        let is_in_scope = |unchecked: &&Unchecked| match &unchecked.scope {
            None => true,
            Some(Scope::Skill(name)) => trigger.skill.as_ref() == Some(name),
            Some(Scope::Agent(name)) => trigger.agent.as_ref() == Some(name),
        };
        if let Some(unchecked) = self.unchecked.iter().chain(&loaded.unchecked).find(is_in_scope) {
            return Some(unchecked.what.clone());
        }
        if self.is_whole && self.handlers().is_empty() && !contract.has_reply_rules() && !contract.has_only_functions()
        {
            return Some("where hooks and rules are loaded from".to_owned());
        }
        if matches!(&trigger.action, Action::Prompt(text) if text.starts_with('/')) && self.is_whole {
            return Some("the effect of a prompt that starts with `/`".to_owned());
        }
        if self.path_in(trigger.action.call()).is_some_and(|path| path.ends_with('/') || path.trim() != path) {
            return Some("a file name that ends in a slash, or starts or ends with a space".to_owned());
        }
        if let Some(skill) = trigger.skill.as_ref().filter(|skill| self.is_whole && !loaded.skills.contains(skill)) {
            return Some(format!("whether it can load the skill `{skill}`"));
        }

        let is_of_the_skill =
            |own: &Handler| own.scope.is_some() && own.scope == trigger.skill.clone().map(Scope::Skill);
        if trigger.action == Action::SessionEnd
            && self.handlers().iter().any(|own| is_of_the_skill(own) && own.means == Some(Meaning::SessionEnd))
        {
            return Some("whether a skill's hooks run when the host exits".to_owned());
        }
        if let Some(command) = trigger.action.command().filter(|_| contract.table.plain.may_drop_cd && self.is_whole) {
            let here = self.around.current_folder.to_string_lossy();
            let is_here = |folder: &str| [".", "$PWD", &here].contains(&folder.trim_end_matches('/'));
            let first = command.split_once("&&").and_then(|(first, _)| shlex::split(first)).unwrap_or_default();
            if matches!(&first[..], [cd, folder] if cd == "cd" && is_here(folder)) {
                return Some(
                    "a command that starts with a `cd` to the current folder, which the host may remove".to_owned(),
                );
            }
        }
        // The host's own agents and a plugin's may lack a tool, and nearly all have the shell.
        let of_elsewhere = trigger.agent.as_ref().filter(|name| {
            contract.fact(|facts| &facts.agent_file).is_some()
                && !loaded.agents.contains(name)
                && *name != "general-purpose"
                && trigger.action.is_a_call()
                && (name.contains(':') || !matches!(trigger.action, Action::Shell(_) | Action::Read(_)))
        });
        of_elsewhere.map(|name| format!("which tools the agent `{name}` has"))
    }

    /// What may make the host refuse `action` before any hook runs. It must be asked before the action changes a file.
    pub(super) fn early_check(&self, action: &Action) -> Option<String> {
        let plain = &self.contract.table.plain;
        let (verb, file, extensions) = match action {
            Action::Tool { name, .. }
                if plain.may_lack_tools.contains(name) || self.contract.has_switched_off(name) =>
            {
                return Some(format!("whether a session like this one has the tool `{name}`"));
            }
            Action::Tool { input, .. } if self.means_of(action) == "notebook.edit" && !input.is_null() => {
                return Some("whether the host accepts this edit of a notebook".to_owned());
            }
            _ if self.means_of(action) == "file.read" => {
                ("reads", self.workspace.path_of(self.path_in(action)?), &plain.may_refuse_reads)
            }
            _ => match self.change_by(action) {
                Change::Write(file, _) if self.workspace.sandbox.readable(&file).exists() => {
                    ("changes", file, &plain.may_refuse_changes)
                }
                _ => return None,
            },
        };
        let extension = file.extension()?.to_string_lossy().to_lowercase();
        extensions.contains(&extension).then(|| format!("whether the host {verb} a `.{extension}` file"))
    }

    /// The check of the host's own that may refuse `action` after the hooks have let it through.
    fn own_check(&self, action: &Action) -> Option<String> {
        let plain = &self.contract.table.plain;
        if let Action::Edit { path, .. } = action.call() {
            let is_a_link = self.workspace.sandbox.readable(&self.workspace.path_of(path)).is_symlink();
            return (plain.may_refuse_links && is_a_link).then(|| "an edit of a symbolic link".to_owned());
        }
        let has_path_rules = self.loaded.rules.iter().any(|rule| matches!(rule.condition, Condition::Permission(_)));
        let commands =
            Script::parse(action.command().filter(|_| has_path_rules || !plain.may_refuse_programs.is_empty())?)
                .commands;
        let mut arguments = commands.iter().flat_map(|command| command.words.iter().skip(1)).filter(|_| has_path_rules);
        let is_behind_a_link = |word: &&String| !word.starts_with(['/', '-']) && self.workspace.has_a_link_to(word);
        if let Some(link) = arguments.find(is_behind_a_link) {
            return Some(format!("whether a permission rule follows the symbolic link in `{link}`"));
        }
        let mut programs = commands.iter().filter_map(|command| command.words.first());
        programs
            .find(|name| plain.may_refuse_programs.contains(name))
            .map(|name| format!("this use of `{name}`, which the host may refuse"))
    }

    /// Whether a hook may hear `action` as another call than the table has, because its file exists.
    pub(super) fn changes_a_file_by_another_call(&self, action: &Action) -> bool {
        let Action::Edit { path, .. } = action else { return false };
        let file = self.workspace.sandbox.readable(&self.workspace.path_of(path));
        self.contract.table.plain.changes_files_by_another_call
            && file.metadata().is_ok_and(|file| file.len() > 0)
            && self.handlers().iter().any(|handler| handler.means == Some(Meaning::ToolBefore))
    }

    /// Why `prediction` does not count, if it does not.
    pub(super) fn why_unknown(
        &self,
        trigger: &Trigger,
        prediction: &Prediction,
        early_check: Option<String>,
    ) -> Option<String> {
        let of_the_shell = || {
            let Action::Shell(command) = &trigger.action else { return None };
            let change = self.start_up_effect(command).filter(|_| prediction.effect == Effect::Runs)?;
            Some(format!("a hook gave the shell a script that {change}, and a test never runs a command to find out"))
        };
        let (title, version) = (&self.contract.table.title, &self.contract.version);
        let unchecked = self
            .first_unchecked(trigger)
            .or(early_check)
            .or_else(|| self.own_check(&trigger.action).filter(|_| goes_ahead(prediction)));
        unchecked
            .map(|what| format!("there is no prediction, because hostcontract has no data from {title} {version} on {what}; test it on the real host"))
            .or_else(of_the_shell)
    }
}
