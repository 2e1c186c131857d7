//! Does all the running that one case needs. It can be done beside other cases.

use crate::case_on_a_host::{in_a_workspace, with_own_calls};
use crate::judge::{Judge, Source, unanswered};
use crate::other_interfaces::{Elsewhere, other_effects};
use crate::simulation::Simulation;
use crate::{robust, sandbox_refusals, stop_loop, without_hooks};
use hostcontract_cases::{Case, CaseStep, PROJECT};
use hostcontract_predict::TestError;
use hostcontract_predict::simulated_host::{Answer, Context};
use hostcontract_report::Finding;
use hostcontract_tables::{Contract, Effect};

pub(crate) struct Trial {
    /// One for each step, as in the next two.
    pub answers: Vec<Answer>,
    /// A prediction that was made afterwards, since the real host does not tell what its hooks printed.
    pub explanation: Vec<Answer>,
    pub failing_variants: Vec<Vec<Finding>>,
    pub source: Source,
    pub loops: Vec<Finding>,
    pub elsewhere: Vec<Elsewhere>,
    /// What each step shows with the hooks switched off, where that is needed.
    pub shown_anyway: Vec<Option<hostcontract_live::Shown>>,
}

pub(crate) fn label(contract: &Contract<'_>, case: &Case, index: usize) -> String {
    format!("{} on {}", hostcontract_base::text::clip(&case.step_name(index), 100), contract.build_name())
}

fn needs_explaining((step, answer): (&CaseStep, &Answer)) -> bool {
    let (effect, context) = (answer.prediction.effect, answer.prediction.context);
    effect != Effect::Unknown && (step.expect.is_some_and(|expected| expected != effect) || context == Context::Cut)
}

impl Trial {
    fn of((answers, source): (Vec<Answer>, Source)) -> Self {
        let (explanation, failing_variants, loops, elsewhere, shown_anyway) = Default::default();
        Self { answers, source, explanation, failing_variants, loops, elsewhere, shown_anyway }
    }

    /// A case that cannot be run has unknown results, and costs no other case its own.
    pub(crate) fn new(judge: &Judge<'_, '_>, case: &Case, is_robust: bool) -> Result<Self, TestError> {
        let elsewhere = in_a_workspace(judge.simulation.adapter, case.preparation.workspace)?;
        let adapter = elsewhere.as_ref().map_or(judge.simulation.adapter, |(adapter, _)| adapter);
        let judge = Judge { simulation: Simulation { adapter, ..judge.simulation }, ..*judge };
        match Self::run(&judge, &with_own_calls(judge.simulation.contract, adapter, case), is_robust) {
            Ok(mut trial) => {
                let project = adapter.original(&adapter.folder).to_string_lossy().into_owned();
                for (_, answer) in
                    case.steps.iter().zip(&mut trial.answers).filter(|(step, _)| step.assertions.name_the_project())
                {
                    answer.output.change_texts(|text| text.replace(&project, PROJECT));
                }
                Ok(trial)
            }
            Err(error @ (TestError::Target(_) | TestError::Preparation { .. })) => {
                Ok(Self::of(unanswered(case, error.to_string())))
            }
            other => other,
        }
    }

    pub(crate) fn is_observed(&self) -> bool {
        matches!(self.source, Source::Host(_))
    }

    fn run(judge: &Judge<'_, '_>, case: &Case, is_robust: bool) -> Result<Self, TestError> {
        let (simulation, mut trial) = (&judge.simulation, Self::of(judge.take(case)?));
        if matches!(trial.source, Source::Nothing(_)) {
            return Ok(trial);
        }
        sandbox_refusals::tell_apart(judge, case, &mut trial.answers)?;
        if matches!(&trial.source, Source::Host(observed) if observed.hides_a_file) {
            sandbox_refusals::doubt_hidden_files(simulation, case, &mut trial.answers)?;
        }
        trial.shown_anyway = without_hooks::shown_anyway(judge, case, (&trial.answers, &trial.source))?;
        trial.elsewhere = other_effects(simulation, case, &trial.answers)?;
        // A second run must not call a hook's real services once more.
        if let Source::Host(observed) = &trial.source
            && !simulation.adapter.has_network(case)
            && (observed.lacks_reports
                || observed.lacks_output
                    && (observed.has_complaints || case.steps.iter().zip(&trial.answers).any(needs_explaining)))
        {
            trial.explanation = simulation.predict(case).unwrap_or_default();
        }
        if is_robust {
            let predicted = trial.is_observed().then(|| simulation.predict(case)).transpose()?;
            let answers = predicted.as_ref().unwrap_or(&trial.answers);
            let probe = |(index, answer)| {
                robust::probe(simulation, (case, index), answer, &label(simulation.contract, case, index))
            };
            trial.failing_variants = answers.iter().enumerate().map(probe).collect::<Result<_, _>>()?;
            trial.loops = trial.answers.last().map_or(Ok(Vec::new()), |last| stop_loop::check(judge, case, last))?;
        }
        Ok(trial)
    }
}
