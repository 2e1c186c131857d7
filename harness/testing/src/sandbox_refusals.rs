//! Tells a hook that decided from one that only failed at the sandbox, and words what the sandbox refused.

use crate::case_on_a_host::with_own_calls;
use crate::judge::Judge;
use crate::sample_action::harmless_twin;
use crate::simulation::Simulation;
use hostcontract_cases::{Action, Case};
use hostcontract_predict::TestError;
use hostcontract_predict::simulated_host::{Answer, By, Exit, Failure, HookRun, Prediction, next_step};
use hostcontract_report::Code;
use hostcontract_report::{Finding, Severity};
use hostcontract_sandbox::Attempt;
use hostcontract_tables::Effect;
use std::path::Path;

fn holds_the_action_up(effect: Effect) -> bool {
    matches!(effect, Effect::Blocked | Effect::Asks)
}

/// Why nothing is known of an action that was held up in this way.
fn why_unknown(attempt: &Attempt) -> String {
    format!(
        "a hook stopped the action after it tried to {attempt}, which the sandbox refused, so the hook may have failed rather than decided"
    )
}

/// The runs of the step at `index`, with a harmless action in place of its own.
fn control(judge: &Judge<'_, '_>, case: &Case, index: usize) -> Result<Vec<HookRun>, TestError> {
    let (Simulation { contract, adapter, .. }, mut own) = (judge.simulation, case.steps[index].trigger.clone());
    let replacing = contract.fact(|facts| &facts.replacing_call);
    if matches!(own.action.call(), Action::Tool { name, .. } if replacing.is_some_and(|call| call.name == *name)) {
        *own.action.call_mut() = Action::Edit { path: String::new(), content: String::new() };
        own.details.replaces = Some("The earlier text.".to_owned());
    }
    let Some(trigger) = harmless_twin(&own) else { return Ok(Vec::new()) };
    let mut harmless = case.clone();
    harmless.steps.truncate(index + 1);
    harmless.steps[index].trigger = trigger;
    let answer = judge.answers(&with_own_calls(contract, adapter, &harmless))?.pop();
    Ok(answer.map(|mut answer| answer.runs.split_off(answer.lead_up)).unwrap_or_default())
}

/// A launcher that cannot download exits with 2, as a guard does when it blocks. So a hook that objects after the
/// sandbox has refused it something counts as failed, unless it answers a harmless action otherwise. That shows
/// little if only this action has led it to the refusal, so then the case has to expect its reason.
pub(crate) fn tell_apart(judge: &Judge<'_, '_>, case: &Case, answers: &mut [Answer]) -> Result<(), TestError> {
    let conduct = |run: &HookRun| (run.prediction.effect, run.reply.as_ref().map(|reply| reply.exit));
    let is_in_doubt = |run: &HookRun| {
        let objects =
            holds_the_action_up(run.prediction.effect) || conduct(run).1.is_some_and(|exit| exit != Exit::Code(0));
        objects && run.failure.is_none() && run.obstacle.is_some()
    };
    for (index, answer) in answers.iter_mut().enumerate() {
        let needs_a_control = answer.runs[answer.lead_up..].iter().any(is_in_doubt);
        let control = if needs_a_control { control(judge, case, index)? } else { Vec::new() };
        for (place, run) in answer.runs.iter_mut().enumerate().filter(|(_, run)| is_in_doubt(run)) {
            let is_its_twin = |other: &&HookRun| other.handler == run.handler && other.firing.event == run.firing.event;
            let Some((attempt, reply)) = run.obstacle.as_ref().zip(run.reply.as_ref()) else { continue };
            let other = control.iter().filter(is_its_twin).find(|other| conduct(other) != conduct(run));
            let mut failure = Failure::at_the_sandbox(reply.failure(), attempt);
            if let Some(other) = other.filter(|_| place >= answer.lead_up) {
                let has_met_it_too =
                    run.refused.iter().all(|attempt| other.refused.iter().any(|own| own.is_like(attempt)));
                if has_met_it_too || case.steps[index].assertions.texts.contains_key("reason") {
                    continue;
                }
                for help in failure.help.iter_mut() {
                    help.push_str(
                        "; if the hook blocks the action in any case, give the case the `reason` that you expect",
                    )
                }
            }
            run.failure = Some(failure);
        }
        let is_to_blame = |run: &&HookRun| run.failure.is_some() && run.prediction.effect == answer.prediction.effect;
        let attempt = answer.runs[answer.lead_up..].iter().filter(is_to_blame).find_map(|run| run.obstacle.clone());
        if let Some(attempt) = attempt.filter(|_| holds_the_action_up(answer.prediction.effect)) {
            answer.prediction = Prediction::without_claim(Effect::Unknown, why_unknown(&attempt));
            (answer.held_up_by, answer.by) = (Some(attempt), None);
        }
    }
    Ok(())
}

/// A real host must not read a file outside the project, and so its hooks cannot either. Where they answer otherwise
/// once they can, what was observed does not count.
pub(crate) fn doubt_hidden_files(
    simulation: &Simulation<'_>,
    case: &Case,
    answers: &mut [Answer],
) -> Result<(), TestError> {
    for (answer, with_the_file) in answers.iter_mut().zip(simulation.predict(case)?) {
        let (seen, predicted) = (answer.prediction.effect, with_the_file.prediction.effect);
        if seen != predicted && predicted != Effect::Unknown && [answer.by, with_the_file.by].contains(&Some(By::Hook))
        {
            let why = format!(
                "the effect on the real host was `{seen}`, but that may be because the sandbox keeps the host and its hooks from the file outside the project"
            );
            answer.prediction = Prediction::without_claim(Effect::Unknown, why);
        }
    }
    Ok(())
}

/// One finding for each kind of thing that a hook was refused, and went on without.
pub(crate) fn findings<'a>(answer: &'a Answer, path: &'a Path) -> impl Iterator<Item = Finding> + 'a {
    let of_run = move |run: &'a HookRun| {
        run.refused.iter().map(move |attempt| {
            let severity = if run.can_hold_a_call_up() { Severity::Warning } else { Severity::Note };
            let message = format!("{} tried to {attempt}", run.handler.in_words());
            let finding = Finding::new(Code::SandboxRefused, severity, path, message)
                .so("the sandbox refused that, so the hook may behave differently in a real session");
            run.handler.pointing(finding.help(next_step(attempt)))
        })
    };
    answer.runs.iter().filter(|run| run.failure.is_none()).flat_map(of_run)
}
