//! `test`, `lint` and `init`.

use super::args::{ReportFormat, With};
use super::{Error, print, print_json, print_report};
use crate::adapter::{self, ANY_HOST, Action, Case, Hooks, Spec, Trigger};
use crate::report::{self, Colour};
use crate::table::{ConfigSection, Effect, Tables, Target};
use crate::text::{join, shell_word};
use crate::toml_file::{TomlFile, read_text};
use crate::{FileError, Severity, Status};
use clap::Args;
use std::io::Write;
use std::path::{Path, PathBuf};
use std::sync::Arc;
use std::time::Duration;

const SPEC: &str = "hostcontract.toml";

#[derive(Debug, Args)]
#[command(group = clap::ArgGroup::new("action").args(["shell", "permission", "read", "event", "payload"]))]
pub(super) struct TestArgs {
    /// A target to test on [default: those of the file, or each host's newest verified build]
    #[arg(long = "host", value_name = "TARGET")]
    hosts: Vec<Target>,
    #[command(flatten)]
    with: With,
    /// Ask about this shell command, which is never run
    #[arg(long, value_name = "COMMAND", allow_hyphen_values = true)]
    shell: Option<String>,
    /// Have the host seek permission for this shell command, which is never run
    #[arg(long, value_name = "COMMAND", allow_hyphen_values = true)]
    permission: Option<String>,
    /// Ask about reading this file, which is never opened
    #[arg(long, value_name = "PATH")]
    read: Option<String>,
    /// Send the sample payload of this event, by its name or meaning
    #[arg(long, value_name = "NAME")]
    event: Option<String>,
    /// Send the payload in this file
    #[arg(long, value_name = "FILE")]
    payload: Option<PathBuf>,
    /// Have a subagent take the action
    #[arg(long, requires = "action")]
    subagent: bool,
    /// Fail unless the effect is this
    #[arg(long, requires = "action", value_parser = ["blocked", "runs", "asks", "rewritten"])]
    expect: Option<String>,
    /// Prove it on the real binaries
    #[arg(long)]
    live: bool,
    /// Also try every legal form of each payload
    #[arg(long)]
    robust: bool,
    /// Run hooks in the project, with your own home and environment
    #[arg(long)]
    in_place: bool,
    /// The time that HOOK gets [default: 10]
    #[arg(long, value_name = "SECONDS", requires = "hook", value_parser = clap::value_parser!(u32).range(1..))]
    timeout: Option<u32>,
    /// The file that names the adapter and its cases
    #[arg(long, value_name = "FILE", default_value = SPEC, conflicts_with = "hook")]
    file: PathBuf,
    /// The form of the output
    #[arg(long, value_enum, default_value = "text")]
    format: ReportFormat,
    /// The hook's program and arguments [default: the adapter of the file]
    #[arg(last = true, requires = "action")]
    hook: Vec<String>,
}

#[derive(Debug, Args)]
pub(super) struct LintArgs {
    /// A settings file, or the hooks file of a project or plugin
    #[arg(required = true, value_name = "CONFIG")]
    configs: Vec<PathBuf>,
    /// A target that reads it [default: detected from the file]
    #[arg(long = "host", value_name = "TARGET")]
    hosts: Vec<Target>,
    /// Fail on warnings too
    #[arg(long)]
    strict: bool,
    /// The form of the output
    #[arg(long, value_enum, default_value = "text")]
    format: ReportFormat,
}

fn action(args: &TestArgs) -> Result<Option<Action>, FileError> {
    let read = |path: &PathBuf| {
        let payload = serde_json::from_str(read_text(path)?.trim_start_matches('\u{feff}'));
        payload.map(Action::Payload).map_err(|cause| FileError::new(path, cause, "give a file with one JSON payload"))
    };
    Ok(args
        .payload
        .as_ref()
        .map(read)
        .transpose()?
        .or(args.shell.clone().map(Action::Shell))
        .or(args.permission.clone().map(Action::Permission))
        .or(args.read.clone().map(Action::Read))
        .or(args.event.clone().map(Action::Event)))
}

/// The hosts that can be asked about `action`: for a payload its sender, and for anything else those that have it.
fn default_targets(tables: &Tables, action: Option<&Action>) -> Vec<Target> {
    let text = if let Some(Action::Payload(payload)) = action { payload.to_string() } else { String::new() };
    let tape = crate::json::Tape::of(&text).ok();
    let fits = |table: &&crate::table::Table| match action {
        Some(Action::Payload(_)) => tape.as_ref().is_some_and(|tape| table.detects(tape.root())),
        Some(Action::Event(name)) => table.events.iter().any(|event| event.name == *name || event.means == *name),
        _ => action.and_then(|action| action.kind(false)).is_none_or(|kind| table.actions.contains_key(&kind)),
    };
    tables.iter().filter(fits).map(|table| Target::of_host(table.name())).collect()
}

/// The hook runs in another folder, so an argument that names a file of this one is made absolute.
fn real_path(word: &str) -> PathBuf {
    let is_file = word.contains(['/', '.']) && Path::new(word).is_file();
    std::path::absolute(word).ok().filter(|_| is_file).unwrap_or_else(|| word.into())
}

fn spec(tables: &Tables, args: &TestArgs) -> Result<Spec, Error> {
    let action = action(args)?;
    let mut spec = match &args.hook[..] {
        [] if !args.file.exists() => {
            let above = std::env::current_dir()
                .ok()
                .and_then(|here| here.ancestors().map(|folder| folder.join(SPEC)).find(|file| file.is_file()));
            let help = above.map_or("run `hostcontract init`, or name a hook after `--`".to_owned(), |file| {
                format!("add --file {}", shell_word(file))
            });
            return Err(FileError::new(&args.file, "there is no such file", help).into());
        }
        [] => Spec::read(tables, &args.file)?,
        hook => {
            // One word that is no file is a whole shell command, as a config would have it.
            let command = if let ([line], false) = (hook, Path::new(&hook[0]).exists()) {
                line.clone()
            } else {
                join(hook.iter().map(|word| shell_word(real_path(word))), " ")
            };
            let hooks = Hooks::Command(command, args.timeout.map(|seconds| Duration::from_secs(seconds.into())));
            let project = std::env::current_dir()
                .map_err(|cause| FileError::new(Path::new("."), cause, "change to a folder that exists"))?;
            let file = TomlFile {
                path: hook.iter().rfind(|word| Path::new(word).is_file()).map_or("hook".into(), PathBuf::from),
                text: "".into(),
            };
            let (targets, hooks) = (default_targets(tables, action.as_ref()), [(ANY_HOST.to_owned(), hooks)].into());
            Spec { file, project, targets, in_place: false, hooks, uses: Default::default(), cases: Vec::new() }
        }
    };
    if let Some(action) = action {
        let trigger = Trigger { action, in_subagent: args.subagent };
        let expect = args.expect.as_ref().and_then(|word| serde_json::from_value::<Effect>(word.as_str().into()).ok());
        (spec.cases, spec.uses) = (
            vec![Case { name: trigger.name(), trigger, hosts: None, expect, known_failures: Default::default() }],
            Default::default(),
        );
    }
    if !args.hosts.is_empty() {
        spec.targets = args.hosts.clone();
    } else if args.live {
        let (runnable, others): (Vec<_>, Vec<_>) =
            spec.targets.into_iter().partition(|target| can_run_live(tables, target));
        others.iter().for_each(|target| super::tell(&format!("note: {target} cannot be run live, and is left out\n")));
        spec.targets = runnable;
    }
    spec.targets = spec.targets.iter().map(|target| args.with.apply(target)).collect();
    spec.in_place |= args.in_place;
    if spec.targets.is_empty() {
        return Err(FileError::new(
            args.payload.as_ref().unwrap_or(&spec.file.path),
            "no known host sends this event or payload",
            "check its spelling, or name the host with --host",
        )
        .into());
    }
    Ok(spec)
}

#[cfg(feature = "live")]
fn can_run_live(tables: &Tables, target: &Target) -> bool {
    crate::live::Scenario::find("smoke")
        .is_ok_and(|smoke| crate::live::scripted_target(tables, target, &smoke).is_some())
}

#[cfg(not(feature = "live"))]
fn can_run_live(_: &Tables, _: &Target) -> bool {
    true
}

pub(super) fn test(tables: &Tables, args: &TestArgs) -> Result<Status, Error> {
    let spec = spec(tables, args)?;
    super::cancel_on_signals(&adapter::CANCELLED);
    #[cfg(feature = "live")]
    let observe = |contract: &crate::table::Contract<'_>, trigger: &Trigger, handlers: &[adapter::Handler]| {
        let options = crate::live::Options {
            cancel: Arc::clone(&adapter::CANCELLED),
            on_fetch: super::builds::announce_fetch,
            ..Default::default()
        };
        crate::live::observe(tables, contract, trigger, handlers, &options)
            .map(|observed| observed.effect)
            .map_err(|error| adapter::TestError::Live(error.into()))
    };
    #[cfg(not(feature = "live"))]
    let observe = |_: &crate::table::Contract<'_>, _: &Trigger, _: &[adapter::Handler]| {
        Err(adapter::TestError::Live(
            "this hostcontract was built without the `live` feature; install it with the default features".into(),
        ))
    };
    let results = spec.run(tables, &adapter::Options { robust: args.robust, live: args.live.then_some(&observe) })?;
    match args.format {
        ReportFormat::Text => print(&results.text(Colour::On))?,
        ReportFormat::Json => print_json(&report::versioned(serde_json::json!(results)))?,
        ReportFormat::Junit => print(&report::junit(&results.outcomes(), &results.findings, Severity::Error))?,
        ReportFormat::Markdown => {
            print(&report::markdown(&results.outcomes(), &results.findings, &report::totals(&results.findings)))?
        }
        ReportFormat::Github => print(&report::github(&results.outcomes(), &results.findings))?,
    }
    Ok(results.status())
}

pub(super) fn lint(tables: &Tables, args: &LintArgs) -> Result<Status, Error> {
    let contracts = args.hosts.iter().map(|target| tables.contract(target)).collect::<Result<Vec<_>, _>>()?;
    let report = adapter::lint(tables, &args.configs, &contracts)?;
    print_report(&report, args.format, args.strict, || report::lint_text(&report, Colour::On))?;
    Ok(report.status(args.strict))
}

const STARTER_CASES: &str = r#"
[[case]]
shell = "git status"
expect = "runs"

# What your hooks should stop. The command is only described to them, never run.
# [[case]]
# shell = "git reset --hard"
# expect = "blocked"

# The payload fields that they read, by the meaning of the event.
# [uses]
# "tool.before" = ["tool_name", "tool_input.command"]
"#;

pub(super) fn init(tables: &Tables) -> Result<Status, Error> {
    let with_hooks = |config: &ConfigSection| {
        let key = format!("\"{}\"", config.keys.events);
        config.project.iter().find(|path| read_text(Path::new(path)).is_ok_and(|text| text.contains(&key))).cloned()
    };
    let configs: Vec<_> =
        tables.iter().filter_map(|table| Some((table, with_hooks(table.config.as_ref()?)?))).collect();
    if configs.is_empty() {
        let places = crate::text::quoted_list(
            tables.iter().filter_map(|table| table.config.as_ref()).flat_map(|config| config.project.iter()),
        );
        return Err(FileError::new(
            Path::new("."),
            format!("there are no hooks in {places}"),
            "run this at the top of the repository, or test a hook with `test --shell COMMAND -- HOOK`",
        )
        .into());
    }
    let targets = configs
        .iter()
        .map(|(table, _)| {
            Ok(format!("\"{}@{}\"", table.name(), tables.contract(&Target::of_host(table.name()))?.version))
        })
        .collect::<Result<Vec<_>, Error>>()?;
    let adapters: String =
        configs.iter().map(|(table, path)| format!("\n[adapter.{}]\nconfig = \"{path}\"\n", table.name())).collect();
    let text = format!("format = 1\ntargets = [{}]\n{adapters}{STARTER_CASES}", targets.join(", "));
    let written = std::fs::File::create_new(SPEC).and_then(|mut file| file.write_all(text.as_bytes()));
    written.map_err(|cause| {
        FileError::new(Path::new(SPEC), cause, "nothing was changed; edit the file that is there, or move it away")
    })?;
    print(&format!(
        "wrote {SPEC} for {}; add your cases, and run `hostcontract test`\n",
        join(configs.iter().map(|(_, path)| path), ", ")
    ))
    .map(|()| Status::Held)
}
