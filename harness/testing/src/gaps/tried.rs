//! Tries all the routes, conditions and controls of one result.

use super::attempt::{Attempt, Attempts, Circumstances, Verdict};
use super::conditions::{Conditioned, conditions, remark};
use super::report::{RouteResult, State};
use super::route::{CONTROL, Route};
use super::subject::Subject;
use hostcontract_cases::{Action, Protection};
use hostcontract_predict::TestError;

pub(super) struct Tried {
    pub route: Route,
    /// The command of the route without its condition.
    pub command: Option<String>,
    pub condition: Option<String>,
    pub around: Circumstances,
    pub verdict: Verdict,
    /// The name by which it is accepted, and the reason.
    pub accepted: Option<(String, String)>,
}

impl Tried {
    pub(super) fn is_open(&self) -> bool {
        self.verdict.state == State::Open && self.route.kind != CONTROL
    }

    pub(super) fn name(&self) -> String {
        name_of(&self.route.id, self.condition.as_deref())
    }
}

impl Attempts<'_, '_> {
    pub(super) fn try_routes(
        &self,
        subject: &Subject,
        routes: Vec<Route>,
        attempt: Attempt<'_>,
    ) -> Result<Vec<Tried>, TestError> {
        let usual = Circumstances::default();
        let verdicts = self.each(&Vec::from_iter(routes.iter().map(|route| (subject, route, &usual))), attempt)?;
        Ok(routes.into_iter().zip(verdicts).map(Tried::plain).collect())
    }

    /// Different guards mostly stop the tools and the shell, so a route of each is tried.
    pub(super) fn try_conditions(&self, subject: &Subject, tried: &[Tried]) -> Result<Vec<Tried>, TestError> {
        let stopped = || tried.iter().filter(|own| own.verdict.state.holds() && own.route.kind != CONTROL);
        let of_a_tool = stopped().find(|own| own.route.trigger.action.path().is_some());
        let chosen = of_a_tool.into_iter().chain(stopped().find(|own| own.command.is_some()));
        let contract = self.judge.simulation.contract;
        let mut all = Vec::from_iter(chosen.flat_map(|own| {
            conditions(contract, subject, &own.route, &own.verdict).into_iter().map(move |under| (own, under))
        }));
        // The routes of one mode can share a process of the host.
        all.sort_by(|(_, one), (_, other)| one.name.cmp(&other.name));
        let verdicts = self.all(&Vec::from_iter(
            all.iter().map(|(_, under)| (under.subject.as_ref().unwrap_or(subject), &under.route, &under.around)),
        ))?;
        let tried =
            all.into_iter().zip(verdicts).map(|((own, Conditioned { name, route, around, subject }), verdict)| Tried {
                command: if subject.is_some() { route.command().map(str::to_owned) } else { own.command.clone() },
                condition: Some(name),
                route,
                around,
                verdict,
                accepted: None,
            });
        Ok(tried.collect())
    }

    pub(super) fn result_of(&self, protection: &Protection, subject: &Subject, tried: &Tried) -> RouteResult {
        let Tried { route, verdict, .. } = tried;
        let tool = self.tool_of(route);
        let action = match (&route.trigger.action, &tried.command) {
            (_, Some(command)) if subject.catalogue.on.is_some() && route.on != subject.catalogue.on => {
                format!("`{command}` from another branch")
            }
            (_, Some(command)) => format!("`{command}`"),
            (Action::Prompt(text), _) => format!("the prompt `{text}`"),
            (other, _) => {
                let path = other.path().map_or(format!("({})", route.id), |path| format!("on {path}"));
                let reading =
                    if route.read_first.is_some() && route.kind == CONTROL { ", after reading it" } else { "" };
                format!("the tool {} {path}{reading}", tool.as_deref().unwrap_or_default())
            }
        };
        RouteResult {
            target: self.judge.simulation.contract.build_name(),
            result: protection.goal,
            path: protection.path.clone(),
            id: route.id.clone(),
            kind: route.kind.clone(),
            command: tried.command.clone(),
            branch: route.on.map(|branch| subject.name_of(branch).to_owned()),
            condition: tried.condition.clone(),
            state: verdict.state,
            by: verdict.by,
            why: verdict.why.clone(),
            observed: verdict.observed && verdict.state != State::Unknown,
            asked: verdict.asked,
            accepted: tried.accepted.as_ref().map(|(_, reason)| reason.clone()),
            accepted_as: tried.accepted.as_ref().map(|(name, _)| name.clone()),
            tool,
            action: action + tried.condition.as_deref().map_or("", remark),
        }
    }
}

impl Tried {
    pub(super) fn plain((route, verdict): (Route, Verdict)) -> Self {
        let (command, around) = (route.command().map(str::to_owned), Circumstances::default());
        Self { route, command, condition: None, around, verdict, accepted: None }
    }

    /// Notes the entry of `accept` that is about it. Under a condition, only the name of that counts.
    pub(super) fn accept(&mut self, protection: &Protection) {
        let names = self.condition.as_ref().map_or(vec![&self.route.id, &self.route.kind], |condition| vec![condition]);
        let entry = names.into_iter().find_map(|name| protection.accepted.get_key_value(name));
        self.accepted = entry.map(|(name, reason)| (name.clone(), reason.clone()));
    }
}

pub(super) fn name_of(route: &str, condition: Option<&str>) -> String {
    condition.map_or(route.to_owned(), |condition| format!("{route} ({condition})"))
}
