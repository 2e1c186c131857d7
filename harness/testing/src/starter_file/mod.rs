//! The first `hostcontract.toml` of a repository, with cases that trigger each hook.

mod cases;

use crate::gaps::{GuardCase, Search, guard_cases, has_a_sandbox, is_a_likely_guard, search};
use crate::judge::choose;
use crate::run::with_judge;
use crate::sample_action::trigger_for;
use crate::{Options, Results};
use cases::{Cases, Name, keys_of, line, moment, short_name};
use hostcontract_cases::{ANY_HOST, Action, Hooks, Installer, Spec, Trigger};
use hostcontract_predict::TestError;
use hostcontract_predict::config::{Adapter, Found, Handler, LOADING, Loader, build_it_is_written_for};
use hostcontract_predict::simulated_host::{firings, input_key};
use hostcontract_report::secrets::Secrets;
use hostcontract_tables::{Effect, HandlerKind, Tables, Target};
use indexmap::{IndexMap, IndexSet};
use serde_json::json;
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
    /// The hosts that a plugin is made for, but that load none of its hooks.
    pub without_hooks: IndexSet<String>,
    /// The hooks that look like guards, but were not seen to stop anything. One that always fails has how.
    pub unproven: IndexMap<String, Option<String>>,
}

/// The folder that a file is written for.
pub struct Project<'a> {
    /// It has no links in its path.
    pub root: &'a Path,
    /// What puts its hooks in place.
    pub installer: Option<&'a Installer>,
}

impl Project<'_> {
    fn installing(&self, mut spec: Spec) -> Spec {
        spec.installers.extend(self.installer.map(|installer| (ANY_HOST.to_owned(), installer.clone())));
        spec
    }
}

/// The project and the plugins that one host loads.
#[derive(Default)]
struct Parts {
    found: Vec<Found>,
    likely_guards: Vec<Handler>,
    modules: Vec<PathBuf>,
}

impl Parts {
    fn has_a_project(&self) -> bool {
        self.found.iter().any(|found| !found.is_a_plugin)
    }

    fn plugins(&self) -> impl Iterator<Item = &PathBuf> {
        self.found.iter().filter(|found| found.is_a_plugin).map(|found| &found.folder)
    }

    /// Finding them starts the hooks, so a system with no sandbox gets none.
    fn guard_cases(
        &self,
        tables: &Tables,
        place @ Project { root, .. }: &Project<'_>,
        options: &Options<'_, '_>,
    ) -> Result<(Vec<GuardCase>, Vec<Search>), TestError> {
        let Some(first) = self.found.first().filter(|_| has_a_sandbox()) else { return Ok(Default::default()) };
        let (contract, real_hosts) = choose(tables, &first.target, options, &mut Results::default())?;
        let options = &Options { real_hosts, ..*options };
        let (project, plugins) = (self.has_a_project().then(|| root.to_path_buf()), self.plugins().cloned().collect());
        let whole = Spec::of_hooks(
            Hooks::Whole { project, plugins },
            root.to_path_buf(),
            vec![first.target.clone()],
            ".".into(),
        );
        let whole = &place.installing(whole).sharing_copies();
        let search_in = |found: &Found| {
            let spec = &Spec { copies: whole.copies.clone(), ..place.installing(found.spec(root)) };
            with_judge(spec, tables, &contract, options, |judge| search(spec, judge, options))
        };
        let searches = self.found.iter().map(search_in).collect::<Result<Vec<_>, _>>()?;
        Ok((
            with_judge(whole, tables, &contract, options, |judge| guard_cases(whole, judge, options, &searches))?,
            searches,
        ))
    }
}

/// A host's newest major version may ignore a plugin that an earlier one loads.
fn on_the_build_it_is_written_for(tables: &Tables, project: &Project<'_>, found: Found) -> Result<Found, TestError> {
    let contract = tables.contract(&found.target)?;
    if found.target.version.is_some() || !contract.has_only_functions() {
        return Ok(found);
    }
    let adapter = Adapter::of(&project.installing(found.spec(project.root)), tables, &contract)?;
    let handlers = Loader::load(tables, &contract, &adapter)?.handlers;
    let version = handlers.iter().find_map(|hook| build_it_is_written_for(&contract, hook.module()?)).cloned();
    Ok(Found { target: Target { version, ..found.target.clone() }, ..found })
}

/// `None` if no host would load a hook from any of `all_found`.
pub fn starter_file(
    tables: &Tables,
    project: &Project<'_>,
    all_found: Vec<Found>,
    options: &Options<'_, '_>,
) -> Result<Option<Starter>, TestError> {
    let root = project.root;
    let (mut configs, mut left_out, mut unproven) = (IndexSet::new(), IndexSet::new(), IndexMap::new());
    let (mut secrets, mut read, mut cases) = (Secrets::default(), IndexSet::new(), Cases::default());
    let (mut adapters, mut without_hooks) = (IndexMap::<(String, String), Parts>::new(), IndexSet::new());
    for found in all_found {
        let found = on_the_build_it_is_written_for(tables, project, found)?;
        let contract = tables.contract(&found.target)?;
        let adapter = Adapter::of(&project.installing(found.spec(root)), tables, &contract)?;
        let loaded = Loader::load(tables, &contract, &adapter)?;
        let host = contract.table.name.clone();
        // A config that the host drops has no handlers, and has to be tested all the more.
        if loaded.handlers.iter().all(|handler| !handler.borrowed_tools.is_empty())
            && loaded.findings.is_empty()
            && loaded.rules.is_empty()
        {
            without_hooks.extend((found.is_a_plugin && loaded.handlers.is_empty()).then_some(host));
            continue;
        }
        if !found.is_a_plugin && found.folder != root {
            left_out.insert(found.folder.strip_prefix(root).unwrap_or(&found.folder).to_owned());
            continue;
        }
        let parts = adapters.entry((host.clone(), contract.build_name())).or_default();
        // A package may name the very modules that its own project loads.
        let modules = Vec::from_iter(loaded.handlers.iter().map(|hook| hook.module().map(Path::to_owned)));
        if !modules.is_empty()
            && loaded.rules.is_empty()
            && modules.iter().all(|own| own.as_ref().is_some_and(|own| parts.modules.contains(own)))
        {
            continue;
        }
        parts.modules.extend(modules.into_iter().flatten());
        parts.likely_guards.extend(loaded.handlers.iter().filter(|hook| is_a_likely_guard(&contract, hook)).cloned());
        parts.found.push(found);
        let files = loaded
            .handlers
            .iter()
            .filter_map(|handler| Some(handler.place.as_ref()?.0.clone()))
            .chain(loaded.findings.iter().map(|finding| finding.path.clone()))
            .chain(loaded.rules.iter().map(|rule| rule.file.clone()));
        configs.extend(files.map(|file| (adapter.as_the_user_knows(&file), host.clone())));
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
            // Its events are not known yet, and a command triggers most.
            if handler.event.as_deref() == Some(LOADING) {
                trigger = Trigger::of(Action::Shell("git status".to_owned()));
            }
            let mut keys = keys_of(&trigger);
            let asks_the_model = loaded.handlers.iter().any(|other| other.kind == HandlerKind::Model);
            keys.extend(asks_the_model.then(|| ("model_says", json!({ "ok": true }))));
            cases.add(Name::of(short_name(handler, &secrets), "run", moment(&trigger)), &keys, &host, &secrets);
        }
    }
    for ((host, _), parts) in &adapters {
        let (guards, searches) = parts.guard_cases(tables, project, options)?;
        let broken = Vec::from_iter(searches.iter().flat_map(|search| &search.broken));
        let has_a_case = |hook: &Handler| {
            let mut own = guards.iter().filter(|guard| {
                guard.hook.as_ref().is_some_and(|own| own.command == hook.command && own.plugin == hook.plugin)
            });
            own.any(|guard| guard.case.steps[0].expect != Some(Effect::Runs))
        };
        // Without the real host, nothing is known of a function.
        let was_tried =
            |hook: &&Handler| hook.kind != HandlerKind::Function || searches.iter().any(|search| search.has_run_a_host);
        for hook in parts.likely_guards.iter().filter(|hook| !has_a_case(hook)).filter(was_tried) {
            let failure = broken
                .iter()
                .find(|(own, _)| own.command == hook.command)
                .map(|(_, how)| secrets.hide(how).into_owned());
            unproven.insert(short_name(hook, &secrets), failure);
        }
        guards.into_iter().for_each(|guard| cases.add_of_a_guard(guard, host, &secrets));
        // A host that loads none of the hooks would otherwise have no case, and its mistake would go unseen.
        if cases.0.values().all(|(_, hosts)| !hosts.contains(host)) {
            cases.add(Name::Whole("loading the hooks".to_owned()), &[("session_start", json!(true))], host, &secrets);
        }
    }
    let mut text =
        format!("format = 1\n{}", line("targets", &json!(Vec::from_iter(adapters.keys().map(|(_, build)| build)))));
    for ((host, _), parts) in &adapters {
        text += &format!("\n[adapter.{host}]\n{}", if parts.has_a_project() { "project = \".\"\n" } else { "" });
        let written = |folder: &PathBuf| match folder.strip_prefix(root).unwrap_or(folder) {
            _ if folder == root => ".".to_owned(),
            inside => inside.to_string_lossy().into_owned(),
        };
        let plugins = Vec::from_iter(parts.plugins().map(written));
        text.extend((!plugins.is_empty()).then(|| line("plugins", &json!(plugins))));
        text.extend(project.installer.map(|installer| line("install", &json!(installer.command))));
    }
    text += ADVICE;
    for (keys, (name, hosts)) in &cases.0 {
        text += &format!("\n[[case]]\n{}{keys}", line("name", &secrets.hide_in_json(&json!(name.text()))));
        text.extend((hosts.len() < adapters.len()).then(|| line("hosts", &json!(hosts))));
    }
    without_hooks.retain(|host| adapters.keys().all(|(own, _)| own != host));
    Ok((!adapters.is_empty()).then_some(Starter {
        text,
        configs,
        cases: cases.0.len(),
        left_out,
        without_hooks,
        unproven,
    }))
}
