//! Rules on tool calls: a project's permission rules, and the condition of a handler.

mod call;
mod permission_rule;
mod prefix_rule;
mod script;

pub(super) use call::Call;
pub(super) use permission_rule::{PermissionRule, Purpose};
pub(super) use prefix_rule::PrefixRule;
pub(super) use script::Script;

use crate::table::{Contract, Effect};
use std::path::PathBuf;

#[derive(Debug, Clone)]
pub(super) enum Condition {
    Permission(PermissionRule),
    Prefix(PrefixRule),
    /// A file of rules that could not be read, and that may be about any shell command.
    Unreadable,
}

/// One rule of a project.
#[derive(Debug, Clone)]
pub(super) struct Rule {
    pub condition: Condition,
    /// `Blocked` or `Asks`.
    pub effect: Effect,
    pub text: String,
    pub file: PathBuf,
}

/// What the strictest rule that is about `call` makes of it, and why. `None` if no rule is.
pub(super) fn judge(contract: &Contract<'_>, rules: &[Rule], call: &Call) -> Option<(Effect, String)> {
    let verdicts = rules.iter().filter_map(|rule| {
        let matches = match &rule.condition {
            Condition::Permission(own) => own.matches(contract, call, Purpose::Permission),
            Condition::Prefix(own) => call.command.as_ref().map_or(Some(false), |command| own.matches(command)),
            Condition::Unreadable => call.command.is_none().then_some(false),
        };
        let named = format!("the rule `{}` in {}", crate::text::clip(&rule.text, 80), rule.file.display());
        Some(match (matches, rule.effect) {
            (Some(false), _) => return None,
            (Some(true), Effect::Blocked) => (Effect::Blocked, format!("{named} denies it")),
            (Some(true), effect) => (effect, format!("{named} leaves it to the user")),
            (None, _) => (Effect::Unknown, format!("whether {named} applies cannot be told offline; add --live")),
        })
    });
    verdicts.min_by_key(|(effect, _)| {
        [Effect::Blocked, Effect::Unknown].iter().position(|first| first == effect).unwrap_or(2)
    })
}
