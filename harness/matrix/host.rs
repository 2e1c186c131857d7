//! The page of one host: what changed in it, and every claim with its evidence.

use super::parts::{self, SECTIONS, claims_in, link, prose, seen_on, standing};
use crate::diff::{Impact, diff};
use crate::file_error::FileError;
use crate::table::{Claim, Source, Table, Tables, Target, Version};
use crate::text::{count, join};
use maud::{Markup, html};

fn history(tables: &Tables, table: &Table) -> Markup {
    let milestones = table.profiles.milestones();
    let target = |build: &Version| Target { version: Some(build.clone()), ..Target::of_host(&table.name) };
    let steps = milestones.windows(2).rev().filter_map(|pair| {
        let [(from, _), (to, is_exact)] = *pair else { return None };
        let mut changes = diff(tables, &target(from), &target(to)).ok().filter(|_| from.is_numbered_like(to))?.changes;
        changes.retain(|change| change.impact != Impact::Evidence);
        // A change that is not dated came at some time after the last build that the table knows as a whole.
        let known = milestones.iter().rfind(|(build, is_exact)| !is_exact && *build < to)?.0;
        (!changes.is_empty())
            .then(|| (if is_exact { format!("In {to}") } else { format!("After {known}, by {to}") }, changes))
    });
    html! {
        section #history {
            h2 { "Changes" }
            @for (index, (title, changes)) in steps.enumerate() {
                details.group open[index == 0] {
                    summary { (title) " " span.range { (count(changes.len(), "change")) } }
                    @for change in &changes {
                        div.item.claim {
                            a href=(link(table, &change.claim)) { code { (change.claim) } }
                            div { span class={ "grade " (change.impact) } { (change.impact) } " " (prose(&change.in_full())) }
                        }
                    }
                }
            }
        }
    }
}

fn source(Source { grade, cite }: &Source) -> Markup {
    let (first, rest) = cite.split_at(cite.find([' ', ',', ';']).unwrap_or(cite.len()));
    html! { (grade) ": " @if first.starts_with("https://") { a href=(first) rel="noreferrer" { (first) } (rest) } @else { (cite) } }
}

fn claim(table: &Table, claim: &Claim) -> Result<Markup, FileError> {
    Ok(html! {
        div.item.claim id=(claim.id) {
            a href=(link(table, &claim.id)) { code { (claim.id) } }
            div {
                @for statement in &claim.statements {
                    @let builds = seen_on(table, claim, statement)?;
                    div .past[statement.before.is_some()] {
                        (prose(&statement.says)) " " (standing(table, claim, statement)?)
                        @if let Some(note) = &statement.note { small { (prose(note)) } }
                        @if !builds.is_empty() { small { "seen on " (join(builds, ", ")) } }
                        @else if let Some(cited) = &statement.source { small { (source(cited)) } }
                    }
                }
            }
        }
    })
}

pub(super) fn page(tables: &Tables, table: &Table) -> Result<Markup, FileError> {
    let sections: Vec<_> = SECTIONS.into_iter().filter(|(id, _)| !claims_in(table, id).is_empty()).collect();
    let lead = html! { p { (count(table.claims.len(), "claim")) ", known from " (join(&table.verified, ", ")) "." } };
    let body = html! {
        (history(tables, table))
        @for (id, title) in &sections {
            section id=(id) {
                h2 { (title) }
                // An event or a tool is followed by its fields.
                @for group in claims_in(table, id).chunk_by(|_, (_, next)| parts::is_field(next) && *id != "message") {
                    (claim(table, group[0].1)?)
                    @if group.len() > 1 {
                        details.group.fields {
                            summary { (count(group.len() - 1, "field")) }
                            @for (_, field) in &group[1..] { (claim(table, field)?) }
                        }
                    }
                }
            }
        }
    };
    Ok(parts::page(tables, &table.title, &lead, &[&[("history", "Changes")], &sections[..]].concat(), &body))
}
