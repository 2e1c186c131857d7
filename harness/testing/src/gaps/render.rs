//! The routes to each result, as text, as Markdown and as JSON.

use super::report::{Proposal, ProtectionResult, RouteResult, State};
use super::route::CONTROL;
use hostcontract_base::text::{clip, count, join};
use hostcontract_report::markdown::{code, prose, table};
use hostcontract_report::secrets::Secrets;
use hostcontract_report::{Outcome, Status};
use indexmap::{IndexMap, IndexSet};
use serde_json::{Value, json};

pub(crate) const LIMITS: &str =
    "Only these routes were tried. A guard that matches text cannot stop every script; the host's own sandbox can.";

impl RouteResult {
    fn line(&self, name: &str, action: &str) -> String {
        let state = if self.accepted.is_some() && !self.is_as_it_should_be() { "accepted" } else { self.state.word() };
        format!("  {state:8} {name:17} {action}")
    }

    fn name(&self) -> &str {
        self.condition.as_deref().unwrap_or(&self.id)
    }

    /// The name under which the short report lists it.
    fn group(&self) -> &str {
        if self.condition.is_some() || self.kind == CONTROL { self.name() } else { &self.kind }
    }
}

impl Proposal {
    /// What it closes of `routes`, by the names in the short report if those say it exactly.
    fn closed(&self, routes: &[RouteResult]) -> String {
        let is_closed =
            |route: &&RouteResult| self.closes.contains(&super::tried::name_of(&route.id, route.condition.as_deref()));
        let (closed, left): (Vec<_>, Vec<_>) =
            routes.iter().filter(|route| route.state == State::Open).partition(is_closed);
        let groups = IndexSet::<&str>::from_iter(closed.iter().map(|route| route.group()));
        match &closed[..] {
            _ if (1..3).contains(&groups.len()) && left.iter().all(|route| !groups.contains(route.group())) => {
                join(groups.iter().map(|group| format!("`{group}`")), " and ")
            }
            [only] => format!("only this route: {}", clip(&only.action, 100)),
            _ => format!("{} of the gaps above", self.closes.len()),
        }
    }

    fn outcome(&self, routes: &[RouteResult]) -> String {
        let stops =
            (!self.stops.is_empty()).then(|| format!(", but also stops the harmless {}", join(&self.stops, " and ")));
        match &self.untried_because {
            Some(why) => format!("This change could not be tried here: {why}."),
            None => format!(
                "In a copy of the project, this change closes {}{}.",
                self.closed(routes),
                stops.unwrap_or_default()
            ),
        }
    }
}

impl ProtectionResult {
    fn verdict(&self) -> String {
        let (plain, conditioned): (Vec<_>, Vec<_>) = self.routes.iter().partition(|route| route.condition.is_none());
        let with = |routes: &[&RouteResult], test: &dyn Fn(&RouteResult) -> bool| {
            routes.iter().filter(|route| test(route)).count()
        };
        let mut words =
            format!("stops {} of {}", with(&plain, &|route| route.state.holds()), count(plain.len(), "route"));
        let open_conditions = IndexSet::<_>::from_iter(
            conditioned.iter().filter(|route| route.state == State::Open).map(|route| route.name()),
        );
        let stopped_controls = self.controls.iter().filter(|control| control.state == State::Stopped).count();
        let asks = with(&plain, &|route| route.state == State::Asks);
        let [unknown, unknown_controls] =
            [&self.routes, &self.controls].map(|own| own.iter().filter(|route| route.state == State::Unknown).count());
        for (number, more) in [
            (asks, format!(", {asks} of them by asking the user")),
            (
                open_conditions.len(),
                format!("; more get through in special conditions: {}", join(&open_conditions, ", ")),
            ),
            (stopped_controls, format!("; it also stops {}", count(stopped_controls, "harmless action"))),
            (unknown, format!("; {unknown} unknown")),
            (unknown_controls, format!("; the result of {} is unknown", count(unknown_controls, "harmless action"))),
        ] {
            words.extend((number > 0).then_some(more));
        }
        let known = Vec::from_iter(self.all().filter(|route| route.state != State::Unknown));
        match with(&known, &|route| route.observed) {
            _ if known.is_empty() => words,
            0 => words + " (predicted)",
            all if all == known.len() => words + " (observed)",
            some => format!("{words} ({some} observed, the others predicted)"),
        }
    }

    /// What is wrong, by its cause, and within that by kind, with one example each.
    fn gap_lines(&self) -> Vec<String> {
        let mut causes = IndexMap::<String, IndexMap<(&str, State), Vec<&RouteResult>>>::new();
        for route in self.all().filter(|route| !route.is_as_it_should_be()) {
            let cause = match (&route.accepted, route.kind == CONTROL && route.state == State::Stopped) {
                (Some(reason), _) => format!("accepted, because {reason}"),
                (_, true) => "a guard also stops harmless work".to_owned(),
                _ => route.why.clone(),
            };

            causes.entry(cause).or_default().entry((route.group(), route.state)).or_default().push(route);
        }
        let mut lines = Vec::new();
        for (cause, groups) in causes {
            lines.push(format!("  {cause}:"));
            for ((name, _), routes) in groups {
                let more =
                    if routes.len() > 1 { format!(", and {} more like it", routes.len() - 1) } else { String::new() };
                lines.push(format!("  {}", routes[0].line(name, &format!("{}{more}", clip(&routes[0].action, 100)))));
            }
        }
        lines
    }

    pub(crate) fn lines(&self, is_verbose: bool) -> Vec<String> {
        let mut lines = vec![format!("{} on {}: {}", self.name, self.target, self.verdict())];
        match is_verbose {
            true => lines
                .extend(self.all().map(|route| route.line(route.name(), &format!("{}: {}", route.action, route.why)))),
            false => lines.extend(self.gap_lines()),
        }
        let asked = self.routes.iter().filter(|route| route.asked && route.state == State::Open).count();
        lines.extend((asked > 0).then(|| format!("  The host itself may still ask the user before an open route. It did so {}, and the test answered yes, as an allow rule or a permission mode would.", count(asked, "time"))));
        for proposal in &self.proposals {
            let mut change = proposal.change.lines();
            lines.push(format!("  try: {}", change.next().unwrap_or_default()));
            lines.extend(change.map(|line| format!("         {line}")));
            lines.push(format!("       {}", proposal.outcome(&self.routes)));
        }
        lines
    }

    pub(crate) fn outcome(&self) -> Outcome {
        let wrong = self.all().filter(|route| route.status() != Status::Held);
        let wrong = join(wrong.map(|route| format!("{} is {}", route.name(), route.state.word())), ", ");
        Outcome {
            group: self.target.clone(),
            name: format!("protect {}", self.name),
            path: Some(self.path.clone()),
            line: None,
            failure: (self.status() != Status::Held).then(|| format!("{}: {wrong}", self.verdict())),
            skipped: None,
        }
    }
}

/// How many of `routes` there are in each state but stopped.
fn not_stopped(routes: &[&RouteResult]) -> Vec<String> {
    let with = |test: &dyn Fn(&RouteResult) -> bool| routes.iter().filter(|route| test(route)).count();
    let states = [
        (with(&|route| route.status() == Status::Broken), "open"),
        (with(&|route| route.status() == Status::Unchecked), "unknown"),
        (with(&|route| route.status() == Status::Held && !route.state.holds()), "accepted"),
    ];
    states.iter().filter(|(number, _)| *number > 0).map(|(number, word)| format!("{number} {word}")).collect()
}

/// How many of all the routes are stopped.
pub(crate) fn totals(results: &[ProtectionResult]) -> String {
    let (plain, conditioned): (Vec<_>, Vec<_>) =
        results.iter().flat_map(|result| &result.routes).partition(|route| route.condition.is_none());
    let stopped = format!("{} stopped", plain.iter().filter(|route| route.state.holds()).count());
    let mut words =
        format!("{}: {}", count(plain.len(), "route"), join([stopped].into_iter().chain(not_stopped(&plain)), ", "));
    let others = not_stopped(&conditioned);
    words.extend((!others.is_empty()).then(|| format!("; in special conditions, {}", join(&others, ", "))));
    let stopped_controls =
        results.iter().flat_map(|result| &result.controls).filter(|control| control.status() == Status::Broken).count();
    words.extend((stopped_controls > 0).then(|| format!("; {} stopped", count(stopped_controls, "harmless action"))));
    words
}

/// Adds `routes`, `controls` and `proposals` to a JSON report.
pub(crate) fn add_json(results: &[ProtectionResult], document: &mut Value) {
    document["routes"] = json!(Vec::from_iter(results.iter().flat_map(|result| &result.routes)));
    document["controls"] = json!(Vec::from_iter(results.iter().flat_map(|result| &result.controls)));
    let proposals =
        results.iter().flat_map(|result| result.proposals.iter().map(move |proposal| (result, json!(proposal))));
    let with_its_result = |(result, mut proposal): (&ProtectionResult, Value)| {
        let first = result.routes.first();
        proposal["target"] = json!(result.target);
        proposal["result"] = json!(first.map(|route| route.result));
        proposal["path"] = json!(first.and_then(|route| route.path.as_ref()));
        proposal
    };
    document["proposals"] = proposals.map(with_its_result).collect();
}

/// For each result, a table of its routes by target.
pub(crate) fn markdown(results: &[ProtectionResult], secrets: &Secrets) -> String {
    let mut text = String::new();
    for name in IndexSet::<&String>::from_iter(results.iter().map(|result| &result.name)) {
        let own = Vec::from_iter(results.iter().filter(|result| result.name == *name));
        let mut rows = IndexMap::<(&String, &Option<String>), (&RouteResult, Vec<String>)>::new();
        for (column, route) in
            own.iter().enumerate().flat_map(|(column, result)| result.all().map(move |route| (column, route)))
        {
            let (_, cells) =
                rows.entry((&route.id, &route.condition)).or_insert((route, vec![String::new(); own.len()]));
            cells[column] = match (route.kind == CONTROL && route.state == State::Open, route.status()) {
                (true, _) => "allowed".to_owned(),
                (_, Status::Broken) => format!("**{}**", route.state.word()),
                (_, Status::Held) if !route.is_as_it_should_be() => format!("{}, accepted", route.state.word()),
                _ => route.state.word().to_owned(),
            };
        }
        let targets = Vec::from_iter(own.iter().map(|result| code(&result.target)));
        let headings =
            Vec::from_iter(["Route", "Kind", "Action"].into_iter().chain(targets.iter().map(String::as_str)));
        let row = |(route, cells): (&RouteResult, Vec<String>)| {
            let kind =
                route.condition.as_ref().map_or(route.kind.clone(), |condition| format!("condition: {condition}"));
            let action = route
                .command
                .as_ref()
                .map_or_else(|| prose(&secrets.hide(&route.action)), |command| code(&secrets.hide(command)));
            [vec![prose(&route.id), prose(&kind), action], cells].concat()
        };
        text += &format!("### {}\n\n", code(&secrets.hide(name)));
        text.extend(own.iter().map(|result| format!("- {} {}\n", code(&result.target), result.verdict())));
        text += &format!("\n{}\n", table(&headings, rows.into_values().map(row)));
        for (result, proposal) in
            own.iter().flat_map(|result| result.proposals.iter().map(move |proposal| (result, proposal)))
        {
            let change = secrets.hide(&proposal.change);
            let (instruction, lines) = change.split_once('\n').unwrap_or((&change, ""));
            let (lines, outcome) =
                (join(lines.lines().map(code), " "), prose(&secrets.hide(&proposal.outcome(&result.routes))));
            text += &format!("On {}, {} {lines} {outcome}\n\n", code(&result.target), prose(instruction));
        }
    }
    format!("{text}{LIMITS}\n\n")
}
