//! The check-up: lints every config and plugin that was found, and starts each handler at least once.

mod functions;
mod guards;
mod set_up;
mod unstarted;

use crate::case::CaseRun;
use crate::case_on_a_host::in_a_workspace;
use crate::judge::{Judge, choose};
use crate::options::Options;
use crate::results::Results;
use crate::run::try_all;
use crate::sample_action::{calls_for_functions, edit_for, others_like, trigger_for};
use crate::simulation::Simulation;
use crate::step_findings::StepFindings;
use crate::stop_loop;
use crate::trial::Trial;
use hostcontract_cases::{Action, Case, CaseStep, Hooks, ModelVerdict, Spec, Trigger, WorkspaceKind};
use hostcontract_predict::TestError;
use hostcontract_predict::config::{Adapter, Handler, Loaded, Loader, WhyNot, shown};
use hostcontract_predict::lint::{activation_note, check_handlers, check_systems};
use hostcontract_predict::simulated_host::{Answer, Exit, HookRun};
use hostcontract_report::Code;
use hostcontract_report::{Finding, Severity};
use hostcontract_tables::{Effect, HandlerKind, Tables, Target};

fn is_of(run: &HookRun, handler: &Handler) -> bool {
    (&run.handler.place, &run.handler.pointer) == (&handler.place, &handler.pointer)
}

/// The line in which a hook that exits with 0 reports that it could not load or run something.
fn swallowed_error(run: &HookRun) -> Option<&str> {
    const SIGNS: [&str; 9] = [
        "no module named",
        "cannot find module",
        "traceback (most recent",
        "command not found",
        ": not found",
        "import error",
        ": unrecognized option",
        ": invalid option",
        ": illegal option",
    ];
    let reply = run.reply.as_ref().filter(|reply| reply.exit == Exit::Code(0))?;
    let mut lines = run.prediction.message.iter().chain([&reply.stderr]).flat_map(|text| text.lines());
    lines.find(|line| SIGNS.iter().any(|sign| line.to_lowercase().contains(sign)))
}

struct CheckUp<'a, 'h> {
    spec: &'a Spec,
    options: &'a Options<'a, 'h>,
    all: &'a mut Results,
}

impl CheckUp<'_, '_> {
    /// A handler that asks a model must not keep the others from being reached.
    fn case_of(&self, trigger: Trigger) -> Case {
        let step =
            CaseStep { model_verdict: Some(ModelVerdict { ok: true, reason: String::new() }), ..CaseStep::of(trigger) };
        let mut case = Case::of(step);
        case.mode = self.spec.mode.clone();
        case
    }

    /// Many actions reach one hook, and it is reported for the first.
    fn report_once(&mut self, finding: Finding) {
        let is_alike = |other: &Finding| {
            (other.code, &other.claim, &other.path, other.line, &other.help)
                == (finding.code, &finding.claim, &finding.path, finding.line, &finding.help)
        };
        if !self.all.findings.iter().any(is_alike) {
            self.all.findings.push(finding);
        }
    }

    fn warn(&mut self, handler: &Handler, code: Code, what: String, texts: (&str, &str)) {
        self.tell(handler, (code, Severity::Warning), what, texts);
    }

    fn tell(
        &mut self,
        handler: &Handler,
        (code, severity): (Code, Severity),
        what: String,
        (consequence, help): (&str, &str),
    ) {
        let finding = Finding::new(code, severity, &self.spec.file.path, format!("{} {what}", handler.in_words()));
        self.report_once(handler.pointing(finding.so(consequence).help(help)));
    }

    fn failure(&mut self, findings: &StepFindings<'_>, run: &HookRun) {
        let Some((mut finding, failure)) = findings.of_a_failure(run, "").zip(run.failure.as_ref()) else { return };
        if failure.may_be_local {
            let consequence = "the hook was not tested; it needs something that this machine or the sandbox lacks, and may work elsewhere";
            finding = Finding { severity: Severity::Warning, ..finding.so(consequence) };
        } else if run.handler.is_in_powershell {
            let consequence = "the hook was run with PowerShell on this system, and may fail on Windows too";
            finding = Finding { severity: Severity::Warning, code: Code::NotPortable, ..finding.so(consequence) };
        }
        // The files may have shown the cause already, and more exactly.
        let is_the_cause = |other: &Finding| {
            let is_certain = other.severity == Severity::Error || other.code == Code::CannotStart;
            let is_about_its_module = other.code == Code::ConfigMistake
                && run.handler.module().is_some_and(|module| other.path == shown(module));
            is_certain && other.code != Code::HookFailed && (is_in_group(other, &run.handler) || is_about_its_module)
        };
        if !self.all.findings.iter().any(is_the_cause) {
            self.report_once(finding);
        }
    }

    fn blocks_everything(&mut self, judge: &Judge<'_, '_>, case: &Case, answer: &Answer) -> Result<(), TestError> {
        let blocks = |run: &&HookRun| run.prediction.effect == Effect::Blocked && run.failure.is_none();
        let mut blocking: Vec<&HookRun> = answer.runs[answer.lead_up..].iter().filter(blocks).collect();
        let others = if blocking.is_empty() { Vec::new() } else { case.triggers().flat_map(others_like).collect() };
        for other in &others {
            let runs: Vec<HookRun> = judge
                .detailed_answers(&self.case_of(other.clone()))?
                .into_iter()
                .flat_map(|answer| answer.runs)
                .collect();
            blocking.retain(|run| runs.iter().filter(blocks).any(|again| is_of(again, &run.handler)));
        }
        let tried = hostcontract_base::text::quoted_list(case.triggers().chain(&others).map(Trigger::name));
        for run in blocking.into_iter().filter(|_| !others.is_empty()) {
            let what = format!(
                "blocks every harmless action that was tried on {}: {tried}",
                judge.simulation.contract.build_name()
            );
            self.warn(
                &run.handler,
                Code::BlocksEverything,
                what,
                (
                    "the agent may be unable to work",
                    "this may be intended, for example on a protected branch; if it is not, add -v to see the hook's input and output",
                ),
            );
        }
        Ok(())
    }

    fn take(&mut self, judge: &Judge<'_, '_>, case: &Case, trial: &Trial) -> Result<(), TestError> {
        let run = CaseRun { spec: self.spec, judge, case };
        run.report_the_source(self.all, &trial.source);
        if let crate::judge::Source::Host(observed) = &trial.source {
            self.check_the_trust(&judge.simulation, &observed.listing);
        }
        for (result, answer) in run.results(trial)?.into_iter().zip(&trial.answers) {
            let findings = StepFindings {
                contract: judge.simulation.contract,
                label: format!("{}, tried with `{}`", result.target, result.case),
                result: &result,
            };
            self.all.count_starts(&result.target, &answer.runs, trial.is_observed());
            findings.of_the_sandbox(self.all, answer);
            for run in answer.runs.iter() {
                self.failure(&findings, run);
            }
            for finding in findings.of_replies(answer, trial.explanation.first()) {
                self.report_once(finding);
            }
            for run in answer.runs.iter().filter(|run| {
                !trial.is_observed()
                    && run.prediction.effect == Effect::Unknown
                    && run.failure.is_none()
                    && ![HandlerKind::Model, HandlerKind::Function].contains(&run.handler.kind)
            }) {
                self.warn(
                    &run.handler,
                    Code::NotTested,
                    format!("has an unknown effect on {}: {}", result.target, run.prediction.why),
                    ("the hook's reply was not checked", "add -v to see the hook's input and output"),
                );
            }
            for (run, said) in answer.runs.iter().filter_map(|run| Some((run, swallowed_error(run)?))) {
                self.warn(
                    &run.handler,
                    Code::HookFailed,
                    format!("exits with 0, but prints: {}", hostcontract_base::text::clip(said, 200)),
                    ("the hook may have given up without doing its work", "add -v to see the hook's input and output"),
                );
            }
            self.blocks_everything(judge, case, answer)?;
            self.rewriting(judge, answer)?;
            for finding in stop_loop::check(judge, case, answer)? {
                self.report_once(finding);
            }
            self.all.results.push(result);
        }
        Ok(())
    }

    /// Gives the actions that a real host has been seen to take.
    fn start(&mut self, judge: &Judge<'_, '_>, handlers: &[&Handler]) -> Result<Vec<Trigger>, TestError> {
        let mut cases = Vec::<Case>::new();
        let contract = judge.simulation.contract;
        let triggers = |handler: &&Handler| {
            trigger_for(contract, handler)
                .into_iter()
                .chain(edit_for(contract, handler))
                .chain(calls_for_functions(contract, handler))
        };
        for trigger in handlers.iter().flat_map(triggers) {
            if !cases.iter().flat_map(Case::triggers).any(|earlier| *earlier == trigger) {
                cases.push(self.case_of(trigger));
            }
        }
        // A whole turn shows whether a module loads, and triggers the events of functions that no action stands for.
        let a_turn = Trigger::of(Action::Stop);
        if handlers.iter().any(|handler| handler.kind == HandlerKind::Function)
            && !cases.iter().flat_map(Case::triggers).any(|own| *own == a_turn)
        {
            cases.push(self.case_of(a_turn));
        }
        let trials = try_all(judge, &Vec::from_iter(&cases), self.options);

        let mut observed = Vec::new();
        for (case, trial) in cases.iter().zip(trials) {
            let mut trial = trial?;
            judge.add_details(case, &mut trial.answers);
            self.take(judge, case, &trial)?;
            if trial.is_observed() && trial.answers.iter().all(|answer| answer.prediction.effect != Effect::Unknown) {
                observed.extend(case.triggers().cloned());
            }
        }
        Ok(observed)
    }

    /// Starts each hook, on the real host where that can be done.
    fn start_all(&mut self, judge: &Judge<'_, '_>) -> Result<(), TestError> {
        let Simulation { contract, adapter, loaded, .. } = judge.simulation;
        let startable = |all: &Results| {
            let unstarted =
                loaded.handlers.iter().filter(|handler| all.starts_of(&contract.build_name(), handler) == 0);
            let can_start = |handler: &&Handler| handler.kind != HandlerKind::Function || judge.real_hosts.is_some();
            Vec::from_iter(unstarted.filter(|handler| handler.kind != HandlerKind::Model).filter(can_start))
        };
        let observed = self.start(judge, &startable(self.all))?;
        let was_tried = |handler: &Handler| trigger_for(contract, handler).is_some_and(|own| observed.contains(&own));
        let alone = Adapter { is_whole: false, ..adapter.clone() };
        let predicting = Judge { simulation: Simulation { adapter: &alone, ..judge.simulation }, real_hosts: None };
        // Another hook may have stopped the session on its way, so these get their action alone.
        if !judge.real_hosts.is_some_and(|hosts| hosts.are_required()) {
            let left = |all: &Results| {
                Vec::from_iter(
                    startable(all)
                        .into_iter()
                        .filter(|handler| !was_tried(handler) && handler.kind != HandlerKind::Function),
                )
            };
            self.start(&predicting, &left(self.all))?;
            // On some hosts, a hook that refuses keeps the later ones from starting.
            for handler in left(self.all) {
                let loaded = Loaded { handlers: vec![handler.clone()], ..loaded.clone() };
                let simulation = Simulation { loaded: &loaded, ..predicting.simulation };
                self.start(&Judge { simulation, real_hosts: None }, &[handler])?;
            }
        }
        self.explain_the_unstarted(judge, &was_tried);
        self.try_the_functions(judge)?;
        self.try_the_guards(judge, &predicting.simulation)
    }

    fn run_on(&mut self, tables: &Tables, target: &Target, starts_hooks: bool) -> Result<(), TestError> {
        let wanted = if starts_hooks { self.options } else { &Options::default() };
        let named = tables.contract(target)?;
        let first = Loader::load(tables, &named, &Adapter::of(self.spec, tables, &named)?)?;
        // A host that has no hooks here is not worth a word, nor a download.
        let wanted = if first.handlers.is_empty() && first.dropped.is_empty() { &Options::default() } else { wanted };
        let (contract, real_hosts) = choose(tables, target, wanted, self.all)?;
        let adapter = Adapter::of(self.spec, tables, &contract)?;
        let loaded = if contract.version == named.version { first } else { Loader::load(tables, &contract, &adapter)? };
        let simulation = Simulation::new(self.spec, tables, &contract, &adapter, &loaded, self.options);
        let registered = self.registered(&Judge { simulation, real_hosts })?;
        let (starts_hooks, loaded) =
            (starts_hooks && registered.is_some(), registered.unwrap_or_else(|| loaded.clone()));
        let simulation = Simulation::new(self.spec, tables, &contract, &adapter, &loaded, self.options);
        let of_systems = check_systems(&contract, &loaded, &self.spec.systems);
        let of_the_files = [loaded.findings.clone(), check_handlers(tables, &contract, &loaded), of_systems].concat();
        for finding in &of_the_files {
            self.all.report(finding.clone());
        }
        // Such a path finds its script only in the plugin's own repository, which its users do not work in.
        let is_relative = |finding: &Finding| (finding.code, finding.severity) == (Code::RelativePath, Severity::Error);
        let is_a_plugin = self.spec.hooks.values().all(|hooks| matches!(hooks, Hooks::Whole { project: None, .. }));
        let needs_an_empty_one = is_a_plugin && of_the_files.iter().any(is_relative);
        let elsewhere =
            in_a_workspace(&adapter, if needs_an_empty_one { WorkspaceKind::Empty } else { WorkspaceKind::Project })?;
        let simulation = Simulation { adapter: elsewhere.as_ref().map_or(&adapter, |(own, _)| own), ..simulation };
        self.all.has_a_guard |= crate::gaps::has_a_guard(&contract, &loaded);
        self.all.list_handlers(&contract, &loaded.handlers, None);
        self.all.list_handlers(&contract, &loaded.dropped, Some(WhyNot::FileDropped));
        self.all.list_handlers(&contract, &loaded.switched_off, Some(WhyNot::SwitchedOff));
        let is_new = |note: &Finding| {
            !self.spec.has_users_set_up && !self.all.findings.iter().any(|other| other.message == note.message)
        };
        self.all.findings.extend(activation_note(&contract, &loaded).filter(is_new));
        let may_start = self.check_the_set_up(&simulation)?;
        if starts_hooks && may_start {
            let started = self.start_all(&Judge { simulation, real_hosts });
            if let Some(hosts) = real_hosts {
                hosts.end_sessions();
            }
            started?;
            let alone = Spec { targets: vec![target.clone()], ..self.spec.clone() };
            crate::on_windows::add(&alone, &simulation, self.all, &|spec| {
                self::check_up(tables, std::slice::from_ref(spec), &Options { real_hosts: None, ..*self.options }, true)
            })?;
        }
        self.all.mark_by_findings(&contract.build_name(), &of_the_files);
        self.all.show_original_paths(&adapter);
        Ok(())
    }
}

/// Whether `finding` is about a key of `handler`, or of its group.
fn is_in_group(finding: &Finding, handler: &Handler) -> bool {
    let group =
        finding.pointer.as_deref().and_then(|pointer| pointer.rsplit_once('/')).map(|(group, _)| format!("{group}/"));
    handler.place.as_ref().is_some_and(|(path, _)| *path == finding.path)
        && group.is_some_and(|group| format!("{}/", handler.pointer).starts_with(&group))
}

/// Each of `specs` is one project or plugin. Without `starts_hooks`, its handlers are only linted and listed.
pub fn check_up(
    tables: &Tables,
    specs: &[Spec],
    options: &Options<'_, '_>,
    starts_hooks: bool,
) -> Result<Results, TestError> {
    let mut all = Results { is_a_check_up: true, ..Results::default() };
    let options = Options { robust: false, ..*options };
    for spec in specs {
        for target in &spec.targets {
            CheckUp { spec, options: &options, all: &mut all }.run_on(tables, target, starts_hooks)?;
        }
    }
    Ok(all)
}
