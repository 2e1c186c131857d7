//! What rules need to remember of a record.

use crate::capture::Record;
use crate::table::{LineageFact, Operand, Selector};

/// Which of a rule's selectors picked a record.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub(crate) enum Role {
    Each,
    Partner,
    By,
}

#[derive(Debug, Clone)]
pub(crate) enum Term {
    Nothing,
    Text(String),
    /// Known only once the session's tree is.
    Lineage(LineageFact),
}

#[derive(Debug, Clone)]
pub(crate) struct Mark {
    /// The place of the rule's row.
    pub rule: usize,
    pub role: Role,
    pub key: Term,
    pub value: Term,
}

impl Mark {
    pub fn all_of(record: &Record<'_>) -> Vec<Self> {
        let mut marks = Vec::new();
        for (index, rule) in record.table.rules.iter().enumerate() {
            let selectors =
                [(Role::Each, Some(&rule.each)), (Role::Partner, Some(&rule.partner)), (Role::By, rule.by.as_ref())];
            for (role, selector) in selectors {
                if let Some(selector) = selector.filter(|selector| record.is(selector)) {
                    add(record, selector, |key, value| marks.push(Self { rule: index, role, key, value }));
                }
            }
        }
        marks
    }
}

/// A record without the key or value is no part of the rule. Its field claims speak about that.
fn add(record: &Record<'_>, selector: &Selector, mut push: impl FnMut(Term, Term)) {
    let term = |operand: &Option<Operand>| match operand {
        None => Some(Term::Nothing),
        Some(Operand::Lineage(fact)) => Some(Term::Lineage(*fact)),
        Some(operand) => record.read(operand).map(Term::Text),
    };
    let Some(value) = term(&selector.value) else { return };
    if let Some(Operand::Field(path)) = &selector.key {
        path.any(record.json, |key| {
            if let Some(key) = key.scalar() {
                push(Term::Text(key.into_owned()), value.clone());
            }
            false
        });
    } else if let Some(key) = term(&selector.key) {
        push(key, value);
    }
}
