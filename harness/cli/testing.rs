//! `test`, `lint` and `init`.

use super::args::{ReportFormat, With};
use super::{Error, print, print_json, print_report};
use crate::adapter::{self, ANY_HOST, Action, Case, Hooks, Spec, Step, Trigger};
use crate::report::{self, Colour};
use crate::table::{ConfigSection, Effect, Tables, Target};
use crate::text::{join, shell_word};
use crate::toml_file::{TomlFile, read_text};
use crate::{FileError, Severity, Status};
use clap::Args;
use std::io::Write;
use std::path::{Path, PathBuf};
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
    /// Fail unless a hook is missing, crashes or times out
    #[arg(long, requires = "action")]
    hook_fails: bool,
    /// Prove it on the real binaries
    #[arg(long)]
    live: bool,
    /// Also try every legal form of each payload
    #[arg(long)]
    robust: bool,
    /// Run hooks in the project, with your own home and environment
    #[arg(long)]
    in_place: bool,
    /// The time that HOOK gets [default: the host's]
    #[arg(long, value_name = "SECONDS", requires = "hook", value_parser = clap::value_parser!(u32).range(1..))]
    timeout: Option<u32>,
    /// Test every hook that the hosts would load in this folder [default: the adapter of the file]
    #[arg(long, value_name = "DIR", conflicts_with = "hook")]
    project: Option<PathBuf>,
    /// Test the plugin in this folder, or those of the marketplace in it, installed as each host installs it
    #[arg(long = "plugin", value_name = "DIR", conflicts_with = "hook")]
    plugins: Vec<PathBuf>,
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

/// The hooks that the command line names, and what findings about them point at.
fn named_hooks(args: &TestArgs) -> Option<(Hooks, PathBuf)> {
    if let Some(folder) = args.project.as_ref().or(args.plugins.first()) {
        return Some((Hooks::Whole { project: args.project.clone(), plugins: args.plugins.clone() }, folder.clone()));
    }
    let command = match &args.hook[..] {
        [] => return None,
        // One word that is no file is a whole shell command, as a config would have it.
        [line] if !Path::new(line).exists() => line.clone(),
        [program, arguments @ ..] => {
            let is_here = !program.contains('/') && program.contains('.') && Path::new(program).is_file();
            let program = if is_here { format!("./{program}") } else { program.clone() };
            join([&program].into_iter().chain(arguments).map(|word| shell_word(outside_the_copy(word))), " ")
        }
    };
    let path = args.hook.iter().rfind(|word| Path::new(word).is_file()).map_or("hook".into(), PathBuf::from);
    Some((Hooks::Command(command, args.timeout.map(|seconds| Duration::from_secs(seconds.into()))), path))
}

/// A file outside the repository has no copy, so it is named by its real path.
fn outside_the_copy(word: &str) -> PathBuf {
    let here = std::env::current_dir().unwrap_or_default();
    let root = here.ancestors().find(|folder| folder.join(".git").exists()).unwrap_or(&here);
    let is_outside = |file: &PathBuf| word.starts_with("../") && file.is_file() && !file.starts_with(root);
    Path::new(word).canonicalize().ok().filter(is_outside).unwrap_or_else(|| word.into())
}

fn spec(tables: &Tables, args: &TestArgs) -> Result<Spec, Error> {
    let action = action(args)?;
    let named = named_hooks(args);
    let mut spec = match (named, args.file.exists()) {
        (Some((hooks, path)), _) if action.is_some() => {
            let project = std::env::current_dir()
                .map_err(|cause| FileError::new(Path::new("."), cause, "change to a folder that exists"))?;
            let (file, targets) = (TomlFile { path, text: "".into() }, default_targets(tables, action.as_ref()));
            let (uses, cases, in_place, needs_a_hook) = Default::default();
            let mut spec = Spec {
                file,
                project,
                targets,
                in_place,
                hooks: [(ANY_HOST.to_owned(), hooks)].into(),
                uses,
                cases,
                needs_a_hook,
            };
            spec.keep_targets_with_hooks(tables)?;
            spec
        }
        (named, true) => {
            let spec = Spec::read(tables, &args.file)?;
            Spec { hooks: named.map_or(spec.hooks.clone(), |(hooks, _)| [(ANY_HOST.to_owned(), hooks)].into()), ..spec }
        }
        (named, false) => {
            let above = std::env::current_dir()
                .ok()
                .and_then(|here| here.ancestors().map(|folder| folder.join(SPEC)).find(|file| file.is_file()));
            let next = if named.is_some() {
                "name an action, such as --shell COMMAND"
            } else {
                "run `hostcontract init`, or name a hook after `--`"
            };
            let help = above.map_or(next.to_owned(), |file| format!("add --file {}", shell_word(file)));
            return Err(FileError::new(&args.file, "there is no such file", help).into());
        }
    };
    if let Some(action) = action {
        let expect = args.expect.as_ref().and_then(|word| serde_json::from_value::<Effect>(word.as_str().into()).ok());
        let step = Step {
            expect,
            hook_fails: args.hook_fails,
            ..Step::of(Trigger { in_subagent: args.subagent, ..Trigger::of(action) })
        };
        (spec.cases, spec.uses, spec.needs_a_hook) = (vec![Case::of(step)], Default::default(), false);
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

#[cfg(feature = "live")]
fn test_live(tables: &Tables, spec: &Spec, robust: bool) -> Result<adapter::Results, adapter::TestError> {
    let (cancel, on_fetch) = (std::sync::Arc::clone(&adapter::CANCELLED), super::builds::announce_fetch);
    crate::live::test(tables, spec, robust, &crate::live::Options { cancel, on_fetch, ..Default::default() })
}

#[cfg(not(feature = "live"))]
fn test_live(_: &Tables, _: &Spec, _: bool) -> Result<adapter::Results, adapter::TestError> {
    Err(adapter::TestError::Live(
        "this hostcontract was built without the `live` feature; install it with the default features".into(),
    ))
}

pub(super) fn test(tables: &Tables, args: &TestArgs) -> Result<Status, Error> {
    let spec = spec(tables, args)?;
    super::cancel_on_signals(&adapter::CANCELLED);
    let offline = || spec.run(tables, &adapter::Options { robust: args.robust, ..Default::default() });
    let results = if args.live { test_live(tables, &spec, args.robust) } else { offline() }?;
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
