//! Tells a text that a hook has added from one that would be there anyway.
//!
//! Some hosts do not report what their hooks answered, so an asserted text is looked for in the model's request and on
//! the screen. Those also hold the prompt, the call, the project's instructions and the host's own words. A second
//! session, with the hooks switched off, shows how often the text is there without them.

use crate::config_edit::ConfigEdit;
use crate::judge::{Judge, Source};
use crate::simulation::Simulation;
use hostcontract_base::text::join;
use hostcontract_base::text_file::read_text;
use hostcontract_cases::{Action, Case, CaseStep, StepOutput, Texts};
use hostcontract_live::Shown;
use hostcontract_predict::TestError;
use hostcontract_predict::config::{Adapter, Loose};
use hostcontract_predict::simulated_host::{Answer, HookRun};
use hostcontract_tables::HandlerKind;
use std::path::Path;

/// Each assertion that is judged in this way, with whether its text is for the model, and whether for the user.
const PLACES: [(&str, bool, bool); 3] = [("reason", true, true), ("context", true, false), ("message", false, true)];

const ONLY_PARTS: &str = "the host does not report that text, and hostcontract can only search for it, so use `contains` or `lacks` in place of `matches`, `is` or `absent`";

/// The parts of the assertion `key` that the host has not reported, and that `shown` has more often than `anyway`.
fn found<'s>(step: &'s CaseStep, key: &str, reported: &Texts, shown: &Shown, anyway: Option<&Shown>) -> Vec<&'s str> {
    let Some(&(_, is_for_the_model, is_for_the_user)) = PLACES.iter().find(|place| place.0 == key) else {
        return vec![];
    };
    let reported =
        reported.by_key().into_iter().find_map(|(own, text)| text.filter(|_| own == key)).unwrap_or_default();
    let is_there = |part: &&str| {
        let is_added = |times: fn(&Shown, &str) -> usize| times(shown, part) > anyway.map_or(0, |own| times(own, part));
        is_for_the_model && is_added(Shown::times_added) || is_for_the_user && is_added(Shown::times_on_screen)
    };
    let parts = step.assertions.texts.get(key).into_iter().flat_map(|assertion| assertion.parts());
    parts.filter(is_there).filter(|part| !reported.contains(part)).collect()
}

/// Whether a skill, command or agent of the plugin in `folder` may put a text before the model that `case` asserts.
fn has_an_asserted_text(folder: &Path, case: &Case) -> bool {
    let assertions =
        case.steps.iter().flat_map(|step| PLACES.iter().filter_map(|(key, ..)| step.assertions.texts.get(*key)));
    let parts = Vec::from_iter(assertions.flat_map(|assertion| assertion.parts()));
    let files = walkdir::WalkDir::new(folder).follow_links(true).into_iter();
    let files =
        files.filter_entry(|entry| entry.file_name() != "node_modules" && entry.file_name() != ".git").flatten();
    let mut texts = files
        .filter(|file| file.path().extension().is_some_and(|ending| ending == "md"))
        .flat_map(|file| read_text(file.path()));
    // The model is told the front matter unasked. It gets the rest only if a step asks for it.
    let asks_for_one = case.triggers().any(|own| {
        own.skill.is_some()
            || own.agent.is_some()
            || matches!(own.action, Action::Prompt(ref text) if text.starts_with('/'))
            || matches!(own.action, Action::Tool { .. })
    });
    texts.any(|text| {
        let front_matter = text.strip_prefix("---").and_then(|rest| rest.split("\n---").next());
        front_matter
            .is_some_and(|start| parts.iter().any(|part| if asks_for_one { &text } else { start }.contains(part)))
    })
}

/// What each step of `case` shows with no hook. It is empty if that is not needed, or cannot be brought about.
pub(crate) fn shown_anyway(
    judge: &Judge<'_, '_>,
    case: &Case,
    (answers, source): (&[Answer], &Source),
) -> Result<Vec<Option<Shown>>, TestError> {
    let (Source::Host(observed), Simulation { adapter, loaded, .. }) = (source, judge.simulation) else {
        return Ok(vec![]);
    };
    let has_a_find = |((step, answer), shown): ((&CaseStep, &Answer), &Option<Shown>)| {
        let has_one =
            |shown| PLACES.iter().any(|(key, ..)| !found(step, key, &answer.output.texts, shown, None).is_empty());
        shown.as_ref().is_some_and(has_one)
    };
    if !case.steps.iter().zip(answers).zip(&observed.shown).any(has_a_find) {
        return Ok(Vec::new());
    }
    let mut quiet = Adapter { loose: None, ..adapter.clone() };
    // A plugin from elsewhere cannot be edited in the copy, so all of it is left out.
    quiet.plugins.retain(|plugin| plugin.is_installed || plugin.folder.starts_with(&adapter.root));
    let mut left_out = adapter.plugins.iter().filter(|plugin| !quiet.plugins.contains(plugin));
    if left_out.any(|plugin| has_an_asserted_text(&plugin.folder, case)) {
        return Ok(Vec::new());
    }
    let (mut edit, mut case) = (ConfigEdit::new(&quiet), case.clone());
    // From the last, since the removal of an entry moves those behind it.
    for hook in loaded.handlers.iter().rev().filter(|_| adapter.loose.is_none()) {
        let is_left_out =
            hook.plugin.as_ref().is_some_and(|own| quiet.plugins.iter().all(|kept| kept.folder != own.folder));
        if !is_left_out && edit.switch_off(hook).is_none() {
            return Ok(Vec::new());
        }
    }
    case.preparation.files.extend(edit.into_files());
    case.preparation.is_shared = false;
    quiet.loose = adapter.loose.as_ref().map(|_| Loose::Command("exit 0".to_owned(), None));
    let judge = Judge { simulation: Simulation { adapter: &quiet, ..judge.simulation }, ..*judge };
    Ok(if let (_, Source::Host(observed)) = judge.take(&case)? { observed.shown } else { Vec::new() })
}

/// Adds to `texts` the parts that the step names and its hooks have added. Gives why one cannot be judged, if so.
pub(crate) fn look_for_texts(
    step: &CaseStep,
    shown: &Shown,
    anyway: Option<&Shown>,
    runs: &[HookRun],
    StepOutput { texts, searched, .. }: &mut StepOutput,
) -> Option<String> {
    let (reported, mut doubt) = (texts.clone(), None);
    for (key, text) in [("reason", &mut texts.reason), ("context", &mut texts.context), ("message", &mut texts.message)]
    {
        let Some(assertion) = step.assertions.texts.get(key) else { continue };
        let parts = found(step, key, &reported, shown, anyway);
        searched.extend((text.is_none() || !parts.is_empty()).then(|| key.to_owned()));
        if !parts.is_empty() {
            *text = Some(join(text.as_deref().into_iter().chain(parts.iter().copied()), "\n"));
        }
        // A function can put a text into each request, at a place where that looks like a part of the conversation.
        let was_there =
            |part: &str| !parts.contains(&part) && shown.earlier_request.contains(part) && shown.request.contains(part);
        let may_be_repeated = key == "context"
            && runs.iter().any(|run| run.handler.kind == HandlerKind::Function)
            && assertion.parts().any(|part| was_there(part) && !text.as_ref().is_some_and(|text| text.contains(part)));
        // A screen may have scrolled, and a request has the host's own words around a hook's.
        let why = match text {
            _ if anyway.is_none() && !parts.is_empty() => {
                "the model's request has the text, but it may come from a skill or an instruction file, and hostcontract could not run the case without the hooks to rule that out"
            }
            _ if may_be_repeated => {
                "the text is in the model's request, but was in the previous one too, so it is not known whether this step added it; assert it on the first step"
            }
            Some(_) if !parts.is_empty() && assertion.needs_the_whole() => ONLY_PARTS,
            Some(_) => continue,
            None if key != "context" => "the text was not found on the screen or in the model's request",
            None if assertion.is_about_parts() => continue,
            None => ONLY_PARTS,
        };
        doubt.get_or_insert(format!("the `{key}` could not be checked: {why}"));
    }
    doubt
}
