//! `live`.

use crate::args::{ReportFormat, With};
use crate::build_names::NamedBuild;
use crate::builds::announce_fetch;
use crate::{Error, Extended, print, print_report, tell};
use clap::{Args, ValueEnum};
use hostcontract_base::text::{count, printable};
use hostcontract_captures::check::Report;
use hostcontract_live as live;
use hostcontract_live::{Closing, Isolation, LiveError, Model, Run, Scenario, StepState};
use hostcontract_report::{Code, Finding, Severity, Status};
use hostcontract_tables::{Tables, Target};
use serde_json::json;
use std::path::PathBuf;
use std::sync::atomic::Ordering;
use std::time::Duration;

#[derive(Debug, Clone, Copy, PartialEq, Eq, ValueEnum)]
enum ModelChoice {
    /// The mock model, on this machine
    Scripted,
    /// Your own provider, with your key. This has never been tested against a real provider
    Real,
}

#[derive(Debug, Clone, Copy, PartialEq, Eq, ValueEnum)]
enum IsolationChoice {
    /// Require a network namespace with only loopback, and refuse to run without one
    Namespace,
    /// Open the network, so that servers on this machine can be reached, but point the host's proxy variables at an
    /// address that does not answer
    Proxy,
}

#[derive(Debug, Args)]
pub(super) struct LiveArgs {
    /// The host to run: HOST@VERSION or HOST@latest, which is downloaded if necessary, or HOST for the one on PATH
    #[arg(required_unless_present = "list", value_name = "TARGET")]
    targets: Vec<NamedBuild>,
    #[command(flatten)]
    with: With,
    /// The script for the mock model: a built-in scenario (see --list), `all` for each that the host can run, or a file
    /// [default: smoke; with your own program, a plain answer to each prompt]
    #[arg(long, value_name = "NAME|FILE")]
    scenario: Option<String>,
    /// List the built-in scenarios
    #[arg(long, exclusive = true)]
    list: bool,
    /// Save the run's logs in DIR. With several hosts or scenarios, each gets a folder there.
    ///
    /// Logs that are already there are replaced, unless they are from a real model. The logs are not sanitised; use
    /// `export` to share them.
    #[arg(long, value_name = "DIR")]
    out: Option<PathBuf>,
    /// Also replace logs in DIR that cannot be made again, such as those of a run with a real model
    #[arg(long, requires = "out")]
    force: bool,
    /// How many seconds one turn may take [default: 60, or 600 with a real model]
    #[arg(long, value_name = "SECONDS", value_parser = seconds)]
    timeout: Option<Duration>,
    /// How the host is kept from the network [default: by the sandbox]
    #[arg(long, value_enum)]
    isolation: Option<IsolationChoice>,
    /// Let your own program and MCP servers reach the network
    #[arg(long, conflicts_with = "isolation")]
    network: bool,
    /// The model that answers the host
    #[arg(long, value_enum, default_value = "scripted")]
    model: ModelChoice,
    /// With --model real, pass this environment variable, such as an API key, to the host. May be repeated
    #[arg(long, value_name = "NAME")]
    pass_env: Vec<String>,
    /// With --model real, copy this sign-in file into the throwaway home folder. The copy is removed afterwards
    #[arg(long, value_name = "FILE")]
    sign_in: Option<PathBuf>,
    /// Run your own program in the real folder, and not in a copy. It can then change your files
    #[arg(long, requires = "orchestrator")]
    in_place: bool,
    /// Run your own program once with all the hosts, and not once for each.
    ///
    /// A turn of the scenario goes to whichever host asks for it first, unless it names a `host`.
    #[arg(long, requires = "orchestrator")]
    together: bool,
    /// Also save each request to the model in DIR/requests.jsonl. The requests contain the host's own prompts, so
    /// `export` leaves that file out
    #[arg(long, requires = "out")]
    keep_requests: bool,
    /// Exit with 1 on warnings too, and not only on errors
    #[arg(long)]
    strict: bool,
    /// The output format. `github` writes annotations for GitHub Actions
    #[arg(long, value_enum, default_value = "text")]
    format: ReportFormat,
    /// Your own program and its arguments. It starts the host from PATH, or through the vendor's SDK.
    ///
    /// It runs unmodified in the sandbox, in a copy of its repository, with the chosen host first on PATH. It gets none
    /// of your other variables; add some with `-- env NAME=VALUE PROGRAM`.
    #[arg(last = true)]
    orchestrator: Vec<String>,
}

fn seconds(text: &str) -> Result<Duration, &'static str> {
    let seconds = text.parse().ok().filter(|seconds| *seconds > 0.0 && *seconds <= 86_400.0);
    seconds.map(Duration::from_secs_f64).ok_or("write a number of seconds above 0, and at most 86400")
}

fn options(args: &LiveArgs) -> Result<live::Options, LiveError> {
    let (model, timeout) = match args.model {
        ModelChoice::Real => {
            (Model::Real { variables: args.pass_env.clone(), sign_in: args.sign_in.clone() }, Duration::from_secs(600))
        }
        ModelChoice::Scripted if args.pass_env.is_empty() && args.sign_in.is_none() => {
            (Model::Scripted, live::Options::default().turn_timeout)
        }
        ModelChoice::Scripted => {
            return Err(LiveError::Refused {
                what: "--pass-env and --sign-in work only with a real model".to_owned(),
                help: "remove --pass-env and --sign-in, or add --model real",
            });
        }
    };
    let isolation = args
        .isolation
        .map(|choice| if choice == IsolationChoice::Namespace { Isolation::Namespace } else { Isolation::Proxy });
    Ok(live::Options {
        model,
        isolation,
        turn_timeout: args.timeout.unwrap_or(timeout),
        on_fetch: announce_fetch,
        orchestrator: args.orchestrator.clone(),
        in_place: args.in_place,
        network: args.network,
        force: args.force,
        keeps_requests: args.keep_requests,
        ..live::Options::default()
    })
}

pub(super) fn live(tables: &Tables, args: &LiveArgs) -> Result<Status, Error> {
    if args.list {
        let lines = Scenario::built_in()?
            .into_iter()
            .map(|scenario| format!("{:20} {}\n", scenario.name(), scenario.description()));
        return print(&lines.collect::<String>()).map(|()| Status::Held);
    }
    let scenarios = match args.scenario.as_deref() {
        None if !args.orchestrator.is_empty() => vec![Scenario::of_answers()],
        Some("all") => Scenario::built_in()?,
        named => vec![Scenario::find(named.unwrap_or("smoke"))?],
    };
    let mut options = options(args)?;
    let targets = args
        .targets
        .iter()
        .map(|wanted| Ok(args.with.apply(&wanted.resolve(tables)?)))
        .collect::<Result<Vec<Target>, Error>>()?;
    targets.iter().try_for_each(|target| tables.get(target).map(drop))?;
    crate::cancel_on_signals(&options.cancel);

    let (mut runs, mut all) = (Vec::new(), Report::default());
    let mut failure = None;
    let mut planned = Vec::new();
    if args.together {
        for scenario in scenarios.iter().take_while(|_| !options.cancel.load(Ordering::Relaxed)) {
            let out =
                args.out.as_ref().map(|out| if scenarios.len() > 1 { out.join(scenario.name()) } else { out.clone() });
            tell(&format!(
                "running {} on {}\n",
                printable(scenario.name()),
                hostcontract_base::text::join(&targets, " and ")
            ));
            let together =
                live::MockModel::run_together(tables, &targets, scenario, &live::Options { out, ..options.clone() })?;
            all.merge(together.report);
            runs.extend(together.runs);
        }
    }
    for target in targets.iter().filter(|_| !args.together) {
        let own: Vec<_> =
            scenarios.iter().filter(|scenario| live::scripted_target(tables, target, scenario).is_some()).collect();
        // Trying one says why none can run.
        planned.extend(
            if own.is_empty() { scenarios.iter().take(1).collect() } else { own }
                .into_iter()
                .map(|scenario| (target, scenario)),
        );
    }
    for &(target, scenario) in &planned {
        let folders = [
            (targets.len() > 1).then(|| target.to_string()),
            (scenarios.len() > 1).then(|| scenario.name().to_owned()),
        ];
        options.out =
            args.out.clone().map(|out| folders.into_iter().flatten().fold(out, |out, folder| out.join(folder)));
        tell(&format!("running {} on {target}\n", printable(scenario.name())));
        match live::run(tables, target, scenario, &options) {
            Ok(mut run) => {
                all.merge(std::mem::take(&mut run.report));
                runs.push(run);
            }
            Err(error) => failure = Some((target, scenario, error)),
        }
        if failure.is_some() || options.cancel.load(Ordering::Relaxed) {
            if failure.is_none() && runs.len() < planned.len() && all.first_unchecked().is_none() {
                let finding =
                    Finding::new(Code::NotTested, Severity::Error, ".".as_ref(), "the remaining runs were cancelled");
                all.findings.push(finding.help("run the command again").unchecked());
            }
            break;
        }
    }

    // The runs before a failure are still reported.
    let unstarted = |(target, scenario, error): &(&Target, &Scenario, LiveError)| json!({ "host": target.host, "version": target.version, "scenario": scenario.name(), "error": error.to_string(), "closing": Closing::not_started() });
    let json_key = Some(("runs", runs.iter().map(|run| json!(run)).chain(failure.iter().map(unstarted)).collect()));
    // Standard error has it too, which a CI system does not show beside the report.
    let for_the_report = failure.iter().filter(|_| !matches!(args.format, ReportFormat::Text | ReportFormat::Json));
    all.findings.extend(for_the_report.map(|(target, _, error)| crate::as_finding(error, target.to_string().as_ref())));
    if !all.findings.is_empty() || failure.is_some() {
        hostcontract_predict::learn_secrets(&mut crate::secrets(), &crate::current_folder()?, &[]);
    }
    if args.format == ReportFormat::Json || !runs.is_empty() || args.together {
        let text_before = runs.iter().map(|run| run_text(run, args.out.is_some())).collect::<String>() + "\n";
        print_report(&Extended { text_before, json_key, ..Extended::new(&all) }, args.format, args.strict)?;
    }
    match failure {
        Some((.., error)) if runs.is_empty() => Err(error.into()),
        Some((.., error)) => Ok(all.status(args.strict).and(crate::tell_error(&error))),
        None => Ok(all.status(args.strict)),
    }
}

fn run_text(run: &Run, keeps_logs: bool) -> String {
    let done = run.steps.iter().filter(|step| step.state == StepState::Done).count();
    let steps = match run.steps.iter().any(|step| step.state == StepState::Unobserved) {
        true => "steps cannot be observed with a real model".to_owned(),
        false => format!("{done} of {} passed", count(run.steps.len(), "step")),
    };
    let mut lines = vec![
        format!("scenario {} on {}, in {:.1} s", run.manifest.scenario, run.manifest.target(), run.seconds),
        format!("  result: {}", run.closing),
        format!("  {steps}"),
        format!("  isolation: {}", run.isolation),
    ];
    if !keeps_logs && run.closing.counts.errors + run.closing.counts.warnings > 0 {
        lines.push("  logs: not kept; add --out DIR to keep them".to_owned());
    }
    for step in &run.steps {
        let why = match &step.state {
            StepState::NotExercised(claim) => claim,
            StepState::CutShort => "the orchestrator went on to its next prompt",
            _ => continue,
        };
        lines.push(format!("  not exercised: `{}` of {} ({why})", step.step, step.agent));
    }
    lines.iter().map(|line| printable(line).into_owned() + "\n").collect()
}
