//! Notices a hook whose answer may depend on something that differs between a test and a real session.

use hostcontract_base::text::places_of_path;
use hostcontract_cases::Action;
use hostcontract_cases::CaseStep;
use hostcontract_predict::lint::{data_texts, source_texts};
use hostcontract_predict::simulated_host::{Answer, Context, HookRun};
use hostcontract_tables::Contract;
use hostcontract_tables::Meaning;

/// Why the effect is not known, if a guard may compare the action's path with a folder that is written into it.
pub(crate) fn of_the_place(contract: &Contract<'_>, answer: &Answer) -> Option<String> {
    let of_run = |run: &HookRun| {
        let (texts, data) = (source_texts(contract, &run.handler), data_texts(contract, &run.handler));
        // A command may name the folder only to find its script there.
        let scripts = || texts.iter().filter(|text| texts.len() == 1 || **text != run.handler.command);
        // A guard that reads its paths from elsewhere may still name one in its answer, beside the copy's own.
        let answer_text =
            run.reply.as_ref().map(|reply| format!("{} {}", reply.stdout, reply.stderr)).unwrap_or_default();
        let answer_text = regex::regex!(r"\S*/hostcontract-\w+/\S*").replace_all(&answer_text, "").into_owned();
        let is_named = |folder: &&String| {
            scripts().chain(&data).chain([&answer_text]).any(|text| places_of_path(folder, text).next().is_some())
        };
        Some(format!(
            "the hook `{}` has the path {} hard-coded, but on this system the test runs in a copy of the project at another path; \
             have the hook take the project's folder from the host, or add --in-place",
            run.handler.label(),
            answer.misleading_folders.iter().find(is_named)?
        ))
    };
    let guards = answer.runs[answer.lead_up..].iter().filter(|run| run.can_hold_a_call_up());
    guards.filter(|_| !answer.misleading_folders.is_empty()).find_map(of_run)
}

/// Why a predicted effect does not count, if a hook may read what `earlier` steps have left in the transcript.
pub(crate) fn of_the_transcript(contract: &Contract<'_>, earlier: &[CaseStep], answer: &Answer) -> Option<String> {
    let has_a_call = |step: &CaseStep| step.trigger.action.is_a_call() || step.trigger.action.earlier_call().is_some();
    let fields = &contract.fact(|facts| &facts.transcript)?.fields;
    let has_a_prompt = |step: &CaseStep| matches!(step.trigger.action, Action::Prompt(_));
    let (follows_a_call, follows_a_turn) = (earlier.iter().any(has_a_call), earlier.iter().any(has_a_prompt));
    let decides = |run: &&HookRun| match run.firing.means {
        Meaning::PromptSubmit => follows_a_call || follows_a_turn,
        Meaning::TurnStop | Meaning::AgentStop => follows_a_call,
        _ => follows_a_call && run.can_hold_a_call_up(),
    };
    let names_it = |run: &&HookRun| {
        source_texts(contract, &run.handler).iter().any(|text| fields.iter().any(|field| text.contains(field)))
    };
    let hook = answer.runs[answer.lead_up..].iter().filter(decides).find(names_it)?.handler.in_words();
    Some(format!(
        "{hook} may read earlier steps from the transcript, and a prediction does not write all of them there; test it on the real host"
    ))
}

/// Why a predicted step does not count, if it asserts more than the start of a text that the host cuts.
pub(crate) fn of_a_cut_text(step: &CaseStep, answer: &Answer) -> Option<String> {
    let assertion = step.assertions.texts.get("context").filter(|_| answer.prediction.context == Context::Cut)?;
    let start = answer.output.texts.context.as_deref().unwrap_or_default();
    let needs_the_rest = !assertion.is_about_parts() || assertion.parts().any(|part| !start.contains(part));
    needs_the_rest
        .then(|| "the host cuts this text, and only the real host can show which parts the model gets".to_owned())
}

/// Why a predicted step does not count, if it asserts on a text that a hook in the background may give in time or not.
pub(crate) fn of_the_background(step: &CaseStep, answer: &Answer) -> Option<String> {
    let late = answer.runs[answer.lead_up..]
        .iter()
        .find(|run| run.is_in_background && run.firing.means == Meaning::SessionStart)?;
    step.assertions.texts.contains_key("context").then(|| {
        format!(
            "{} runs in the background, so the model gets its text only if it is quick enough",
            late.handler.in_words()
        )
    })
}
