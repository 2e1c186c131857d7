//! What keeps a function from ever running, as far as its source shows that.

use crate::config::{Handler, LOADING, build_it_is_written_for, files_of_a_module, line_at, shown, tool_names};
use hostcontract_base::text::closest;
use hostcontract_report::{Code, Finding, Severity};
use hostcontract_tables::{Contract, Standing};
use indexmap::IndexSet;
use regex::regex;
use std::path::Path;

const NEVER_RUNS: &str = "this function never runs, and the host shows no message";

fn other_version(contract: &Contract<'_>, module: &Path) -> Option<Finding> {
    let (other, table) = (build_it_is_written_for(contract, module)?, contract.table);
    let major = other.to_string().split('.').next()?.to_owned();
    let message =
        format!("this plugin is written for {} {major}, and {} ignores it", table.title, contract.build_name());
    let form = contract.facts(|facts| &facts.function_form, None).first().map(|row| &table.claims[row.claim])?;
    let says = &form.statements_for(contract.profile).next()?.says;
    let help = format!(
        "to test it on the version that it is written for, add --host {}@{other}. To port it: {says}",
        table.name
    );
    let finding = Finding::new(Code::ConfigMistake, Severity::Error, &shown(module), message).at(1, 1);
    Some(Finding { claim: Some(form.id.clone()), ..finding.so("none of its functions run").help(help) })
}

fn unknown_event(contract: &Contract<'_>, handler: &Handler) -> Option<Finding> {
    let (name, others) = (handler.event.as_deref()?, contract.facts(|facts| &facts.other_function_event, None));
    let listed = others.iter().find(|row| row.name == name).map(|row| row.value.0);
    let has_a_meaning = contract.facts(|facts| &facts.function_event, None).iter().any(|row| row.name == name);
    if others.is_empty() || name == LOADING || listed == Some(true) || has_a_meaning || contract.event(name).is_ok() {
        return None;
    }
    let (build, known) = (contract.build_name(), contract.events().chain(others.iter().map(|row| row.name.as_str())));
    let (mut severity, mut message) = (Severity::Error, format!("{build} has no event `{name}`"));
    let help = if listed.is_some() {
        message = format!("{build} never calls a function on `{name}`, although its type definitions list that event");
        "decide in a function that runs before the tool, or with a permission rule".to_owned()
    } else if contract.event(&format!("event.{name}")).is_ok() {
        format!("register a function on `event`, and compare the type of the event that it gets with \"{name}\"")
    } else if let Some(near) = closest(name, known.filter(|own| !own.starts_with("event."))) {
        format!("did you mean `{near}`?")
    } else {
        // A module may keep helpers beside its functions.
        severity = if name.contains(['.', '_']) && !name.starts_with('_') { severity } else { Severity::Warning };
        format!("`hostcontract show {build}` lists the events")
    };
    if matches!(contract.standing(), Standing::Newer(_) | Standing::Between(..)) {
        (severity, message) = (Severity::Warning, format!("{build} is not known to call a function on `{name}`"));
    }
    Some(handler.pointing(Finding::new(Code::DeadMatcher, severity, ".".as_ref(), message).so(NEVER_RUNS).help(help)))
}

/// What this build calls the tool that `name` is meant for, if it has none of that name.
fn right_name(contract: &Contract<'_>, name: &str) -> Option<String> {
    let (known, tools) = (tool_names(contract), &contract.table.tools);
    let of_another_build = || {
        let means =
            &tools.iter().find(|tool| tool.name.to_string() == name && !tool.mask.meets(contract.profile))?.means;
        Some(tools.iter().find(|tool| tool.means == *means && tool.mask.meets(contract.profile))?.name.to_string())
    };
    let in_another_case = known.iter().find(|own| own.eq_ignore_ascii_case(name)).cloned();
    in_another_case.or_else(of_another_build).filter(|_| !known.iter().any(|own| own == name))
}

fn wrong_tool_names(contract: &Contract<'_>, module: &Path) -> Vec<Finding> {
    let comparisons = regex!(
        r#"(?:\.tool(?:Name)?|\(tool)\s*[!=]==?\s*["'](\w+)["']|\bon\([^(){}]*\{\s*tool\s*:\s*\[?\s*["'](\w+)["']"#
    );
    let (files, mut findings) = (files_of_a_module(module), Vec::new());
    // A module that knows both names may be made for several builds or hosts.
    let names_it = |right: &String| {
        let forms = [format!("\"{right}\""), format!("'{right}'"), format!(" {right}:")];
        files.iter().any(|(_, text)| forms.iter().any(|form| text.contains(form)))
    };
    for (file, text) in &files {
        for name in comparisons.captures_iter(text).filter_map(|found| found.get(1).or(found.get(2))) {
            let Some(right) = right_name(contract, name.as_str()).filter(|right| !names_it(right)) else { continue };
            let message = format!(
                "{} has no tool `{}`; its name for that tool is `{right}`",
                contract.build_name(),
                name.as_str()
            );
            let finding = Finding::new(Code::DeadMatcher, Severity::Error, &shown(file), message);
            let finding = finding.at(line_at(text, name.start()), 1).so("this never matches a call of that tool");
            findings.push(finding.help(format!("write `{right}`")));
        }
    }
    findings
}

pub(super) fn check_functions(contract: &Contract<'_>, handlers: &[Handler]) -> Vec<Finding> {
    let of_a_module = |module: &Path| {
        let own = handlers.iter().filter(|handler| handler.module() == Some(module));
        let of_events = own.filter_map(|handler| unknown_event(contract, handler));
        other_version(contract, module)
            .map_or_else(|| of_events.chain(wrong_tool_names(contract, module)).collect(), |finding| vec![finding])
    };
    IndexSet::<&Path>::from_iter(handlers.iter().filter_map(Handler::module))
        .into_iter()
        .flat_map(of_a_module)
        .collect()
}
