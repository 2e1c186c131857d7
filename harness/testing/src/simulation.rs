//! Sessions of the simulated host for one adapter on one target.

use crate::options::Options;
use hostcontract_cases::{Action, Case, CaseStep, Spec, Trigger};
use hostcontract_predict::TestError;
use hostcontract_predict::config::{Adapter, Handler, Loaded, Loader};
use hostcontract_predict::simulated_host::{Answer, Confinement, Prediction, SimulatedHost};
use hostcontract_tables::{Contract, Effect, Tables};

#[derive(Clone, Copy)]
pub(crate) struct Simulation<'a> {
    pub tables: &'a Tables,
    pub contract: &'a Contract<'a>,
    pub adapter: &'a Adapter,
    pub loaded: &'a Loaded,
    pub confinement: Confinement,
    /// Picks the hooks that a prediction runs.
    pub is_run: fn(&Handler) -> bool,
}

impl<'a> Simulation<'a> {
    pub(crate) fn new(
        spec: &Spec,
        tables: &'a Tables,
        contract: &'a Contract<'a>,
        adapter: &'a Adapter,
        loaded: &'a Loaded,
        options: &Options<'_, '_>,
    ) -> Self {
        // A prediction must leave nothing behind for the real host to find.
        let is_in_place = spec.in_place && options.real_hosts.is_none();
        let confinement = if is_in_place { Confinement::InPlace } else { Confinement::Copy };
        Self { tables, contract, adapter, loaded, confinement, is_run: |_| true }
    }

    /// A host in a fresh copy. A case with files or a setup gets one even in place.
    pub(crate) fn host(&self, case: &Case) -> Result<SimulatedHost<'a>, TestError> {
        let needs_a_copy = self.confinement == Confinement::InPlace && case.preparation.changes_files();
        let confinement = if needs_a_copy { Confinement::Copy } else { self.confinement };
        SimulatedHost::new(self.tables, self.contract, (self.adapter, self.loaded), case, confinement)
    }

    fn session(&self, case: &Case) -> Result<Vec<Answer>, TestError> {
        let mut host = self.host(case)?;
        host.keep_hooks(self.is_run);
        let (mut answers, mut steps, mut lead_up) = (Vec::new(), case.steps.iter().peekable(), Vec::new());
        while let Some(step) = steps.next() {
            let mut answer = host.take(step)?;
            answer.lead_up += lead_up.len();
            answer.runs.splice(0..0, lead_up.drain(..));
            let checks_files = step.trigger.action == Action::SessionStart && !step.assertions.files.is_empty();
            if !self.adapter.is_whole || !checks_files {
                answers.push(answer);
                continue;
            }
            // A real host shows what a start has done only once it gets a prompt, whose hooks may change files too.
            let next = steps.next_if(|next| matches!(next.trigger.action, Action::Prompt(_)));
            let usual = || CaseStep { trigger: Trigger::of(Action::Prompt(Action::PROMPT.to_owned())), ..step.clone() };
            let mut prompt = next.cloned().unwrap_or_else(usual);
            prompt.assertions.files.extend(step.assertions.files.clone());
            let prompted = host.take(&prompt)?;
            answer.output.files = prompted.output.files.clone();
            answers.push(answer);
            match next {
                Some(_) => answers.push(prompted),
                None => lead_up = prompted.runs,
            }
        }
        Ok(answers)
    }

    /// One answer for each step.
    pub(crate) fn predict(&self, case: &Case) -> Result<Vec<Answer>, TestError> {
        if self.contract.has_only_functions() {
            let why = format!(
                "only the real {} can run its functions and apply its permission rules",
                self.contract.table.title
            );
            return Ok(case.steps.iter().map(|_| Answer::unknown(why.clone())).collect());
        }
        let Ok(ways) = <[Contract<'_>; 2]>::try_from(self.contract.ways_to_run_hooks()) else {
            return self.session(case);
        };
        let [one, other] = ways.map(|way| {
            let loaded = Loader::load(self.tables, &way, self.adapter)?;
            Simulation { contract: &way, loaded: &loaded, ..*self }.session(case)
        });
        let mut agreed = other?;
        for (one, other) in one?.iter().zip(&mut agreed) {
            if one.prediction.effect != other.prediction.effect {
                let why =
                    format!("this version {}, and those versions run this hook differently", self.contract.standing());
                other.prediction = Prediction::without_claim(Effect::Unknown, why);
            }
        }
        Ok(agreed)
    }
}
