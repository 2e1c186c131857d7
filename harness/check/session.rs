//! Gathers what the records of one session show, until it can be told which version they are of.

use super::fault::{Breach, Fault, Kind, Weight};
use super::inspect::Inspection;
use super::outline::Walked;
use super::rules::{Judgement, PlacedMark, Setting, judge};
use crate::capture::Text;
use crate::finding::Excerpt;
use crate::lineage::{Place, Trail, Tree};
use crate::table::{Build, Channel, Mask, Table};
use foldhash::fast::RandomState;
use indexmap::IndexMap;
use std::sync::Arc;

/// A record larger than this is not kept for an excerpt that may never be shown.
const KEPT_TEXT: usize = 4096;
/// How much of one large record is read again to make its excerpts.
const SEARCHED_TEXT: usize = 64 << 20;

const REPEATED_OUTLINES: usize = 64;

/// The first occurrence of a fault.
#[derive(Debug, Clone)]
pub(super) struct Occurrence {
    pub place: Place,
    pub count: u64,
    pub pointer: Option<String>,
    /// For a fault between records, what happened.
    pub detail: Option<String>,
    quote: Quote,
}

#[derive(Debug, Clone)]
enum Quote {
    Nothing,
    Later(Text),
    Made(Excerpt),
}

fn excerpt(text: &Text, pointer: &str) -> Excerpt {
    let excerpt = Excerpt::of(text, pointer);
    Excerpt { lines_down: if text.has_file_lines() { excerpt.lines_down } else { 0 }, ..excerpt }
}

impl Occurrence {
    pub fn excerpt(&self) -> Option<Excerpt> {
        match &self.quote {
            Quote::Nothing => None,
            Quote::Later(text) => Some(excerpt(text, self.pointer.as_deref()?)),
            Quote::Made(excerpt) => Some(excerpt.clone()),
        }
    }
}

#[derive(Debug, Default)]
pub(super) struct Session {
    /// For each claim, the profiles in which a record bore it out.
    pub held: Vec<Mask>,
    pub faults: IndexMap<Fault, Occurrence, RandomState>,
    /// The outlines that it has had, and how often again.
    repeated: Vec<(Arc<Walked>, u64)>,
    marks: Vec<PlacedMark>,
    pub trail: Trail,
    pub last_number: u64,
}

impl Session {
    pub fn new(table: &Table) -> Self {
        Self { held: vec![0; table.claims.len()], ..Self::default() }
    }

    /// About how many bytes it holds.
    pub fn size(&self) -> usize {
        (self.held.len() * size_of::<Mask>())
            + 200 * self.marks.len()
            + 400 * self.trail.len()
            + 1024 * self.faults.len()
    }

    pub fn add(&mut self, place: Place, sender: Option<usize>, mut text: Text, inspection: Inspection) {
        self.last_number = place.number;
        self.marks.extend(inspection.marks.into_iter().map(|mark| PlacedMark { mark, place, sender }));
        self.take(&inspection.links, place, &mut text);
        if let Some((_, repeats)) = self.repeated.iter_mut().find(|(walked, _)| Arc::ptr_eq(walked, &inspection.fields))
        {
            *repeats += 1;
            return;
        }
        self.take(&inspection.fields, place, &mut text);
        if self.repeated.len() < REPEATED_OUTLINES && Arc::strong_count(&inspection.fields) > 1 {
            self.repeated.push((inspection.fields, 0));
        }
    }

    fn take(&mut self, walked: &Walked, place: Place, text: &mut Text) {
        walked.held.iter().for_each(|(claim, mask)| self.held[*claim] |= mask);
        let mut quoted = 0;
        for (fault, pointer) in &walked.faults {
            if let Some(first) = self.faults.get_mut(fault) {
                first.count += 1;
                continue;
            }
            quoted += 1;
            let quote = if text.len() <= KEPT_TEXT {
                text.detach();
                Quote::Later(text.clone())
            } else if quoted * text.len() <= SEARCHED_TEXT {
                Quote::Made(excerpt(text, pointer))
            } else {
                Quote::Nothing
            };
            self.faults.insert(
                fault.clone(),
                Occurrence { place, count: 1, pointer: Some(pointer.clone()), detail: None, quote },
            );
        }
    }

    /// Counts the faults of the records that were only counted by their outline.
    fn count_repeats(&mut self) {
        for (walked, repeats) in self.repeated.drain(..).filter(|(_, repeats)| *repeats > 0) {
            walked
                .faults
                .iter()
                .for_each(|(fault, _)| self.faults.get_mut(fault).into_iter().for_each(|first| first.count += repeats));
        }
    }

    /// Takes over what records without a session showed. Their marks and clues stay for other sessions.
    pub fn absorb(&mut self, shared: &mut Self) {
        self.held.iter_mut().zip(&shared.held).for_each(|(own, other)| *own |= other);
        for (fault, occurrence) in shared.faults.drain(..) {
            self.faults.entry(fault).and_modify(|first| first.count += occurrence.count).or_insert(occurrence);
        }
        self.trail.extend_from(&shared.trail);
    }

    /// Judges the claims that are about several records.
    pub fn conclude(&mut self, table: &Table, shared: &Self, channels: &[Channel], complete: bool) {
        self.count_repeats();
        let Self { held, faults, marks, trail, .. } = self;
        let mut fault = |claim, mask, kind, place, detail| {
            let first = Occurrence { place, count: 1, pointer: None, detail: Some(detail), quote: Quote::Nothing };
            faults.entry(Fault::new(Some(claim), kind, mask)).and_modify(|first| first.count += 1).or_insert(first);
        };
        let tree = Tree::stated(table, trail, |_| true);
        let tree_of_hooks =
            (channels.len() > 1).then(|| Tree::stated(table, trail, |channel| channel == Channel::Hooks));

        for conflict in &tree.conflicts {
            let [one, other] = conflict.sides;
            for ((value, link, place), (other, ..)) in
                [(other, one), (one, other)].into_iter().take(if one.1 == other.1 { 1 } else { 2 })
            {
                let detail = format!(
                    "the {} of agent {} is stated as {value} here, and as {other} elsewhere",
                    conflict.fact, conflict.child
                );
                fault(
                    table.links[link].claim,
                    table.links[link].mask,
                    Kind::LinkConflict(conflict.fact),
                    place,
                    detail,
                );
            }
        }
        let deepest = tree
            .nodes
            .iter()
            .filter_map(|node| Some((node.depth?, node.first_place()?, node.id)))
            .max_by_key(|(depth, ..)| *depth);
        if let Some((depth, place, id)) = deepest {
            for &(claim, mask, limit) in &table.depth_limits {
                if depth == limit {
                    held[claim] |= mask;
                } else if depth > limit {
                    fault(claim, mask, Kind::TooDeep(limit), place, format!("agent {id} has depth {depth}"));
                }
            }
        }
        let setting =
            Setting { table, complete, channels, tree: &tree, tree_of_hooks: tree_of_hooks.as_ref().unwrap_or(&tree) };
        judge(&setting, marks.iter().chain(&shared.marks), |index, judgement| {
            let rule = &table.rules[index];
            match judgement {
                Judgement::Held => held[rule.claim] |= rule.mask,
                Judgement::Breached(breach, place, detail) => {
                    // The hazard of a `never` rule is what the rule itself describes.
                    if breach == Breach::Hazard && rule.by.is_none() && complete {
                        held[rule.claim] |= rule.mask;
                    }
                    fault(rule.claim, rule.mask, Kind::Rule(index, breach), place, detail);
                }
            }
        });
    }

    /// The faults that are faults of `build`.
    pub fn faults_of(&self, build: &Build) -> impl Iterator<Item = (&Fault, &Occurrence)> {
        let profile = build.profile;
        self.faults.iter().filter(move |(fault, _)| fault.is_of(profile))
    }

    /// The builds that this session fits best.
    ///
    /// A field that only later builds have counts against a build as much as an error does. Otherwise a
    /// new field of the wrong type would pass as drift of an old build.
    pub fn best_fits<'b>(&self, candidates: impl Iterator<Item = &'b Build> + Clone) -> Vec<&'b Build> {
        let cost = |build: &Build| {
            self.faults_of(build).fold((0, 0, 0), |(against, misfits, drift), (fault, _)| match fault.kind.weight() {
                Weight::Error => (against + 1, misfits, drift),
                Weight::Misfit => (against + 1, misfits + 1, drift),
                Weight::Drift => (against, misfits, drift + 1),
                Weight::Remark => (against, misfits, drift),
            })
        };
        let costs: Vec<_> = candidates.clone().map(cost).collect();
        let least = costs.iter().min().copied();
        candidates.zip(costs).filter(|(_, cost)| Some(*cost) == least).map(|(build, _)| build).collect()
    }
}
