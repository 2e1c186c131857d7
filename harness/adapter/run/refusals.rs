//! Tells a hook that decided from one that only failed at the sandbox, and words what the sandbox refused.

use super::meeting::harmless_twin;
use super::simulation::Simulation;
use crate::adapter::error::TestError;
use crate::adapter::host::{Answer, Exit, Failure, HookRun, Prediction, next_step};
use crate::adapter::spec::Case;
use crate::code::Code;
use crate::finding::{Finding, Severity};
use crate::system::Attempt;
use crate::table::Effect;
use std::path::Path;

fn holds_the_action_up(effect: Effect) -> bool {
    matches!(effect, Effect::Blocked | Effect::Asks)
}

/// Why nothing is known of an action that was held up in this way.
pub(super) fn why_unknown(attempt: &Attempt) -> String {
    format!(
        "a hook held the action up after it tried to {attempt}, which the sandbox refused, so that may be no decision"
    )
}

/// The runs of the step at `index`, with a harmless action in place of its own.
fn control(simulation: &Simulation<'_>, case: &Case, index: usize) -> Result<Vec<HookRun>, TestError> {
    let Some(trigger) = harmless_twin(&case.steps[index].trigger) else { return Ok(Vec::new()) };
    let mut harmless = case.clone();
    harmless.steps.truncate(index + 1);
    harmless.steps[index].trigger = trigger;
    let answer = simulation.predict(&harmless)?.pop();
    Ok(answer.map(|mut answer| answer.runs.split_off(answer.lead_up)).unwrap_or_default())
}

/// A launcher that cannot download exits with 2, as a guard does when it blocks. So a hook that objects after the
/// sandbox has refused it something counts as failed, unless it answers a harmless action otherwise.
pub(super) fn tell_apart(simulation: &Simulation<'_>, case: &Case, answers: &mut [Answer]) -> Result<(), TestError> {
    let conduct = |run: &HookRun| (run.prediction.effect, run.reply.as_ref().map(|reply| reply.exit));
    let is_in_doubt = |run: &HookRun| {
        let objects =
            holds_the_action_up(run.prediction.effect) || conduct(run).1.is_some_and(|exit| exit != Exit::Code(0));
        objects && run.failure.is_none() && run.obstacle.is_some()
    };
    for (index, answer) in answers.iter_mut().enumerate() {
        let needs_a_control = answer.runs[answer.lead_up..].iter().any(is_in_doubt);
        let control = if needs_a_control { control(simulation, case, index)? } else { Vec::new() };
        for (place, run) in answer.runs.iter_mut().enumerate().filter(|(_, run)| is_in_doubt(run)) {
            let is_its_twin = |other: &&HookRun| other.handler == run.handler && other.firing.event == run.firing.event;
            let decides = control.iter().filter(is_its_twin).any(|other| conduct(other) != conduct(run));
            let Some((attempt, reply)) = run.obstacle.as_ref().zip(run.reply.as_ref()) else { continue };
            if place < answer.lead_up || !decides {
                run.failure = Some(Failure::at_the_sandbox(reply.failure(), attempt));
            }
        }
        let is_to_blame = |run: &&HookRun| run.failure.is_some() && run.prediction.effect == answer.prediction.effect;
        let attempt = answer.runs[answer.lead_up..].iter().filter(is_to_blame).find_map(|run| run.obstacle.clone());
        if let Some(attempt) = attempt.filter(|_| holds_the_action_up(answer.prediction.effect)) {
            answer.prediction = Prediction::without_claim(Effect::Unknown, why_unknown(&attempt));
            answer.held_up_by = Some(attempt);
        }
    }
    Ok(())
}

/// One finding for each kind of thing that a hook was refused, and went on without.
pub(super) fn findings<'a>(answer: &'a Answer, path: &'a Path) -> impl Iterator<Item = Finding> + 'a {
    let of_run = move |run: &'a HookRun| {
        let can_block = run.firing.means.ends_with(".before") || run.firing.means.ends_with(".request");
        run.refused.iter().map(move |attempt| {
            let severity = if can_block { Severity::Warning } else { Severity::Note };
            let message = format!("the hook `{}` tried to {attempt}", run.handler.label());
            let finding = Finding::new(Code::SandboxRefused, severity, path, message)
                .so("the sandbox refused that, so the hook may act otherwise in a real session");
            run.handler.pointing(finding.help(next_step(attempt)))
        })
    };
    answer.runs.iter().filter(|run| run.failure.is_none()).flat_map(of_run)
}
