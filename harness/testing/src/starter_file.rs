//! The first `hostcontract.toml` of a repository, with one case for each handler.

use crate::gaps::{GuardCase, guard_cases, has_a_sandbox, is_a_likely_guard};
use crate::judge::choose;
use crate::run::with_judge;
use crate::sample_action::trigger_for;
use crate::{Options, Results};
use hostcontract_base::text::join;
use hostcontract_cases::{Action, CaseStep, Preparation, Spec, Trigger};
use hostcontract_predict::TestError;
use hostcontract_predict::config::{Adapter, Handler, Loader, discover};
use hostcontract_predict::simulated_host::firings;
use hostcontract_predict::simulated_host::input_key;
use hostcontract_report::secrets::{HIDDEN, Secrets};

use hostcontract_tables::{Effect, HandlerKind, Tables};
use indexmap::{IndexMap, IndexSet};
use serde_json::{Value, json};
use std::path::{Path, PathBuf};

const ADVICE: &str = r#"
# Each case below passes if its hooks start and the host accepts their replies. Run `hostcontract test --accept` to
# save what the hooks do today as assertions. Then add cases for what your hooks should block, such as the one in this
# comment. A case's command is only described to the hooks, and is never run.
#
# [[case]]
# shell = "git reset --hard"
# expect = "blocked"
"#;

pub struct Starter {
    pub text: String,
    /// Each file that has hooks, with its host.
    pub configs: IndexSet<(PathBuf, String)>,
    pub cases: usize,
    /// Projects in subfolders, which need a file of their own.
    pub left_out: IndexSet<PathBuf>,
    /// The hooks that look like guards, but were not seen to stop anything.
    pub unproven: IndexSet<String>,
}

/// The keys of a case that has `trigger`.
fn keys_of(trigger: &Trigger) -> Vec<(&'static str, Value)> {
    let (details, is_after) = (&trigger.details, matches!(trigger.action, Action::After(_)));
    let with_output = |mut call: Value| {
        if is_after {
            call["output"] = json!(Action::OUTPUT);
        }
        call
    };
    let action = match trigger.action.call() {
        Action::Shell(command) => ("shell", json!(command)),
        Action::Permission(command) => ("permission", json!(command)),
        Action::AfterShell(command) => ("after_shell", json!(command)),
        Action::FailedShell(command) => ("failed_shell", json!(command)),
        Action::Read(path) => ("read", json!(path)),
        Action::Edit { path, content } => {
            (if is_after { "after_edit" } else { "edit" }, json!({ "path": path, "content": content }))
        }
        Action::Mcp { server, tool, .. } => ("mcp", with_output(json!({ "server": server, "tool": tool }))),
        Action::Tool { name, input: Value::Null } => ("tool", with_output(json!({ "name": name }))),
        Action::Tool { name, input } => ("tool", with_output(json!({ "name": name, "input": input }))),
        Action::Prompt(text) => ("prompt", json!(text)),
        Action::Stop => ("stop", json!(true)),
        Action::SubagentStart => ("subagent_start", json!(true)),
        Action::SessionStart => ("session_start", details.source.as_ref().map_or(json!(true), |source| json!(source))),
        Action::SessionEnd => ("session_end", json!(true)),
        Action::Compaction => ("compaction", json!(true)),
        _ => ("event", json!(trigger.name())),
    };
    let others = [
        ("fields", json!((!details.fields.is_empty()).then_some(&details.fields))),
        ("subagent", json!((trigger.in_subagent && trigger.agent.is_none()).then_some(true))),
        ("agent", json!(trigger.agent)),
        ("skill", json!(trigger.skill)),
    ];
    [action].into_iter().chain(others).filter(|(_, value)| !value.is_null()).collect()
}

fn moment(trigger: &Trigger) -> String {
    let call = match trigger.action.call() {
        Action::Edit { .. } => "an edit".to_owned(),
        Action::Read(_) => "a read".to_owned(),
        Action::Mcp { .. } => "an MCP call".to_owned(),
        Action::Tool { name, .. } => format!("a call of {name}"),
        _ => "a shell command".to_owned(),
    };
    match &trigger.action {
        Action::Permission(_) => "on a request for permission".to_owned(),
        Action::FailedShell(_) => "after a command fails".to_owned(),
        action if action.is_a_call() => format!("before {call}"),
        action if action.earlier_call().is_some() => format!("after {call}"),
        Action::Prompt(_) => "on a prompt".to_owned(),
        Action::Stop => format!("when {} stops", if trigger.in_subagent { "a subagent" } else { "the agent" }),
        _ => format!("on {}", trigger.name()),
    }
}

/// The script of a handler, with the plugin that it is from.
fn short_name(handler: &Handler, secrets: &Secrets) -> String {
    let words = shlex::split(&secrets.hide(&handler.command)).unwrap_or_default();
    let script = words.iter().position(|word| {
        word.contains('/') && !word.contains(char::is_whitespace) && !word.contains("://") && !word.contains(HIDDEN)
    });
    let name = script.map(|place| {
        join(
            [words[place].rsplit('/').next().unwrap_or_default()].into_iter().chain(
                words[place + 1..]
                    .iter()
                    .take(1)
                    .map(String::as_str)
                    .filter(|word| word.starts_with(char::is_alphabetic)),
            ),
            " ",
        )
    });
    let name = name.unwrap_or_else(|| hostcontract_base::text::clip(&secrets.hide(&handler.label()), 40).into_owned());
    handler.plugin.as_ref().map_or(name.clone(), |plugin| format!("plugin {}: {name}", plugin.name))
}

fn line(key: &str, value: &Value) -> String {
    format!("{key} = {}\n", toml::Value::try_from(value).map(|value| value.to_string()).unwrap_or_default())
}

/// Finding them starts the hooks, so a system with no sandbox gets none.
fn guard_cases_of(tables: &Tables, spec: &Spec, options: &Options<'_, '_>) -> Result<Vec<GuardCase>, TestError> {
    if !has_a_sandbox() {
        return Ok(Vec::new());
    }
    let spec = &spec.sharing_copies();
    let (contract, real_hosts) = choose(tables, &spec.targets[0], options, &mut Results::default())?;
    let options = &Options { real_hosts, ..*options };
    with_judge(spec, tables, &contract, options, |judge| guard_cases(spec, judge, options))
}

fn keys_of_a_guard(GuardCase { hook, case, reason }: GuardCase, secrets: &Secrets) -> Vec<(&'static str, Value)> {
    let (CaseStep { trigger, expect, .. }, Preparation { files, setup, .. }) = (&case.steps[0], &case.preparation);
    let verb = if *expect == Some(Effect::Runs) { "allows" } else { "stops" };
    let name =
        hook.map_or(case.name.clone(), |hook| format!("{} {verb} {}", short_name(&hook, secrets), trigger.name()));
    let others = [
        ("files", json!((!files.is_empty()).then_some(files))),
        ("setup", json!(setup)),
        ("expect", json!(expect)),
        ("reason", json!(reason)),
    ];
    [("name", json!(name))]
        .into_iter()
        .chain(keys_of(trigger))
        .chain(others)
        .filter(|(_, value)| !value.is_null())
        .collect()
}

/// `None` if no host would load a hook in `root`, which has no links in its path.
pub fn starter_file(tables: &Tables, root: &Path, options: &Options<'_, '_>) -> Result<Option<Starter>, TestError> {
    let (mut configs, mut left_out, mut unproven) = (IndexSet::new(), IndexSet::new(), IndexSet::new());
    let (mut secrets, mut read) = (Secrets::default(), IndexSet::new());
    let mut adapters = IndexMap::<(String, String), (bool, Vec<PathBuf>)>::new();
    let mut cases = IndexMap::<String, IndexSet<String>>::new();
    for found in discover(tables, root, &[]) {
        let contract = tables.contract(&found.target)?;
        let loaded = Loader::load(tables, &contract, &Adapter::of(&found.spec(root), tables, &contract)?)?;
        let (host, folder) = (contract.table.name.clone(), found.folder.strip_prefix(root).unwrap_or(&found.folder));
        // A config that the host drops has no handlers, and has to be tested all the more.
        if loaded.handlers.iter().all(|handler| !handler.borrowed_tools.is_empty())
            && loaded.findings.is_empty()
            && loaded.rules.is_empty()
        {
            continue;
        }
        if !found.is_a_plugin && found.folder != root {
            left_out.insert(folder.to_owned());
            continue;
        }
        let (has_project, plugins) = adapters.entry((host.clone(), contract.build_name())).or_default();
        *has_project |= !found.is_a_plugin;
        plugins.extend(found.is_a_plugin.then(|| if found.folder == root { ".".into() } else { folder.to_owned() }));
        let files = loaded
            .handlers
            .iter()
            .filter_map(|handler| Some(handler.place.as_ref()?.0.clone()))
            .chain(loaded.findings.iter().map(|finding| finding.path.clone()))
            .chain(loaded.rules.iter().map(|rule| rule.file.clone()));
        configs.extend(files.map(|file| (file, host.clone())));
        let unread =
            Vec::from_iter(loaded.files.iter().filter(|file| read.insert((*file).clone())).map(PathBuf::as_path));
        if !unread.is_empty() {
            hostcontract_predict::learn_secrets(&mut secrets, root, &unread);
        }

        for (handler, mut trigger) in
            loaded.handlers.iter().filter_map(|handler| Some((handler, trigger_for(&contract, handler)?)))
        {
            if let Action::After(call) = &mut trigger.action
                && let Action::Read(path) = &**call
            {
                let (name, key) = (
                    firings(&contract, &Trigger::of((**call).clone()), root)?.remove(0).subjects.remove(0),
                    input_key(&contract, hostcontract_tables::ActionKind::Edit, "{path}"),
                );
                **call = Action::Tool { name, input: json!({ key.unwrap_or_default(): path }) };
            }
            let mut keys =
                vec![("name", json!(format!("{} runs {}", short_name(handler, &secrets), moment(&trigger))))];
            keys.extend(keys_of(&trigger));
            keys.extend(
                loaded
                    .handlers
                    .iter()
                    .any(|other| other.kind == HandlerKind::Model)
                    .then(|| ("model_says", json!({ "ok": true }))),
            );
            cases
                .entry(keys.iter().map(|(key, value)| line(key, &secrets.hide_in_json(value))).collect())
                .or_default()
                .insert(host.clone());
        }
        let guards = guard_cases_of(tables, &found.spec(root), options)?;
        let has_a_case = |hook: &Handler| {
            let mut own =
                guards.iter().filter(|guard| guard.hook.as_ref().is_some_and(|own| own.command == hook.command));
            own.any(|guard| guard.case.steps[0].expect != Some(Effect::Runs))
        };
        let without = loaded.handlers.iter().filter(|hook| is_a_likely_guard(&contract, hook) && !has_a_case(hook));
        unproven.extend(without.map(|hook| short_name(hook, &secrets)));
        for guard in guards {
            let keys = keys_of_a_guard(guard, &secrets);
            cases
                .entry(keys.iter().map(|(key, value)| line(key, &secrets.hide_in_json(value))).collect())
                .or_default()
                .insert(host.clone());
        }
    }
    // A host that loads none of the hooks would otherwise have no case, and its mistake would go unseen.
    for (host, _) in adapters.keys() {
        if cases.values().all(|hosts| !hosts.contains(host)) {
            let keys = line("name", &json!("loading the hooks")) + &line("session_start", &json!(true));
            cases.entry(keys).or_default().insert(host.clone());
        }
    }
    let mut text =
        format!("format = 1\n{}", line("targets", &json!(Vec::from_iter(adapters.keys().map(|(_, build)| build)))));
    for ((host, _), (has_project, plugins)) in &adapters {
        text += &format!("\n[adapter.{host}]\n{}", if *has_project { "project = \".\"\n" } else { "" });
        text.extend(
            (!plugins.is_empty()).then(|| {
                line("plugins", &json!(Vec::from_iter(plugins.iter().map(|folder| folder.to_string_lossy()))))
            }),
        );
    }
    text += ADVICE;
    for (keys, hosts) in &cases {
        text += &format!("\n[[case]]\n{keys}");
        text.extend((hosts.len() < adapters.len()).then(|| line("hosts", &json!(hosts))));
    }
    Ok((!adapters.is_empty()).then_some(Starter { text, configs, cases: cases.len(), left_out, unproven }))
}
