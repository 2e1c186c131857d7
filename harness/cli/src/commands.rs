//! The commands of the program, each with an example for its help.

use crate::logs::{CheckArgs, LineageArgs};
use crate::show::ShowArgs;
use clap::{Parser, Subcommand};
use std::path::PathBuf;

/// Contract tests for hooks, plugins and orchestrators on coding agents.
#[derive(Debug, Parser)]
#[command(
    name = "hostcontract",
    version,
    after_help = "\
A host is a coding agent that runs hooks: claude, codex, copilot, opencode, pi or cursor.

Exit code: 0 if everything passed, 1 if something is broken, otherwise 2 if something could not be checked.

Examples:
  hostcontract test
  hostcontract test --help"
)]
pub(super) struct Cli {
    /// Read descriptions of hosts from DIR/HOST/*.toml, on top of those that are built in
    #[arg(long, global = true, value_name = "DIR")]
    pub tables: Option<PathBuf>,
    /// Start hooks and hosts even if no sandbox is available on this system. They can then reach the network and your
    /// files. Where a sandbox is available, this changes nothing [also: HOSTCONTRACT_NO_SANDBOX=1]
    #[arg(long, global = true)]
    pub no_sandbox: bool,
    #[command(subcommand)]
    pub command: Command,
}

#[derive(Debug, Subcommand)]
pub(super) enum Command {
    /// Run the test cases in hostcontract.toml, or without that file, find and check every hook in the repository.
    ///
    /// Each case describes an action, such as a shell command, to your unmodified hooks and permission rules. The
    /// result says whether the action runs, is blocked, is rewritten, or makes the host ask the user. A command under
    /// test is never run. Hooks run in a sandbox, in a copy of the project, with an empty home folder and no network.
    ///
    /// Where it can, hostcontract runs the real host with a mock model, which needs no account. Otherwise it predicts
    /// the result. Each result says whether it was observed or predicted. A host that the file or --host names is
    /// downloaded once through npm if it is not installed.
    ///
    /// Without a hostcontract.toml in this folder or above it, `test` runs a check-up: it lints every hook and starts
    /// it once with a harmless action. To test a single action without a file, name it with --shell, --permission,
    /// --read, --event or --payload.
    ///
    /// Exit code: 0 if everything passed; 1 if a case failed or there is an error (with --strict, also a warning);
    /// otherwise 2 if something could not be checked, for example because a result is unknown or no hook was triggered.
    #[command(
        after_help = "Examples:\n  hostcontract test -v\n  hostcontract test --shell 'git reset --hard' --expect blocked -- ./guard.sh\n  hostcontract test --robust"
    )]
    Test(Box<crate::test_args::TestArgs>),
    /// Find the ordinary ways in which an agent gets past your hooks and permission rules.
    ///
    /// A guard is meant to prevent a result, such as the model reading .env. `gaps` tries many ordinary ways to that
    /// result, called routes: the host's own tools, the usual programs, options in another order, a subagent, and so
    /// on. It reports each route as open, stopped, asks or unknown, and proposes changes that close the open ones. It
    /// also tries harmless actions that look similar, and names any that a guard stops.
    ///
    /// If you name no result, it uses the [[protect]] entries of hostcontract.toml, or else what your guards seem to
    /// protect. Everything runs in the sandbox, in a copy of the project, where the protected files are replaced with
    /// dummies.
    ///
    /// Exit code: 0 if every route is stopped or accepted, and no harmless action is stopped; 1 if a route is open and
    /// not accepted, or a harmless action is stopped; otherwise 2 if a route's result is unknown, or nothing was found
    /// to protect.
    #[command(
        after_help = "Examples:\n  hostcontract gaps --read .env --write Cargo.lock --result force-push\n  hostcontract gaps"
    )]
    Gaps(crate::gaps::GapsArgs),
    /// Find out why a hook does not run, using your own settings, installed plugins and trusted folders.
    ///
    /// Run it in the project in which the hook should run. It is the check-up of `test`, but with your real set-up in
    /// place of an empty home folder. It lists every hook with its file and line, and gives the reason for each one
    /// that the host would skip.
    ///
    /// Hooks run in the sandbox with a copy of your settings that has no credentials, so nothing of yours is changed.
    /// Without a sandbox, hooks are only listed. CLAUDE_CONFIG_DIR, CODEX_HOME, COPILOT_HOME and PI_CODING_AGENT_DIR
    /// are obeyed.
    ///
    /// Exit code: 0 if there is no error; 1 if there is an error (with --strict, also a warning); otherwise 2 if no
    /// hook, or too few of them, could be run.
    #[command(after_help = "Examples:\n  hostcontract doctor --host codex\n  hostcontract doctor")]
    Doctor(crate::doctor::DoctorArgs),
    /// Find the mistakes that make a host ignore or misread your hooks, without running any.
    ///
    /// It reads settings, hooks files, plugin manifests, and the front matter of skills, commands and agents. It also
    /// searches each hook's command and scripts for paths, variables and fields that cannot work. An error means that a
    /// hook is broken now. A warning means that it could break, for example in a path with a space.
    ///
    /// --fix corrects simple mistakes, such as a missing execute bit, an unquoted or relative path, or the wrong case
    /// in a key, event or matcher. It edits only JSON files, and only the text of that key or value.
    ///
    /// Exit code: 0 if there is no error; 1 if there is an error (with --strict, also a warning); otherwise 2 if no
    /// config was found (unless you give --allow-empty), or one could not be checked.
    #[command(
        after_help = "Examples:\n  hostcontract lint --fix\n  hostcontract lint hooks/hooks.json --host claude --host codex@0.147.0"
    )]
    Lint(crate::lint::LintArgs),
    /// Write a first hostcontract.toml, with test cases for the hooks in this repository.
    ///
    /// Run it in the top folder of the repository. It writes cases that trigger your hooks, and for each guard one case
    /// that the guard stops and one that it lets through. To find those, it runs your hooks in the sandbox. Afterwards,
    /// `hostcontract test --accept` saves what the hooks do today as assertions. An existing file is never replaced.
    ///
    /// Exit code: 0 if the file was written; 2 if it was not, for example because it exists or no hook was found.
    #[command(after_help = "Example:\n  hostcontract init && hostcontract test")]
    Init(crate::init::InitArgs),
    /// Check a log of hook payloads against what hostcontract knows of the host.
    ///
    /// Such a log is called a capture; `record` and `live --out` write them. A host's JSON output and a log of Codex's
    /// app server can be checked too. Each known fact about the host, called a claim, is reported as held, broken, or
    /// not exercised if no record tests it. A missing or changed field is an error, and a new event, field or value is
    /// a warning.
    ///
    /// Exit code: 0 if nothing is broken; 1 if there is an error (with --strict, also a warning); otherwise 2 if some
    /// input could not be checked, for example because it is unreadable or from an unknown host.
    #[command(after_help = "Example:\n  hostcontract check logs/ --host codex@0.177.3 --strict")]
    Check(CheckArgs),
    /// Show which agent started which, from a log of hook payloads.
    ///
    /// It reads the same logs as `check`. For each agent it prints the parent, the depth, and the tool call that
    /// spawned it. What the log does not show is reported as unknown.
    ///
    /// Exit code: 0 if the tree was printed; 2 if some input could not be read or used.
    #[command(after_help = "Example:\n  hostcontract lineage hooks.ndjson --format mermaid")]
    Lineage(LineageArgs),
    /// Show what a host does: its events, tools, messages and settings, or a sample of what it sends to a hook
    #[command(
        after_help = "Examples:\n  hostcontract show claude\n  hostcontract show codex timeout\n  hostcontract show claude@2.1.358 PreToolUse --example"
    )]
    Show(ShowArgs),
    /// List what changed between two versions of a host, or how two hosts differ
    ///
    /// It exits with 1 if there is a breaking change. Otherwise it exits with 2 if one of the versions has not been
    /// verified, or if --for found no hook, and with 0 if all is known.
    #[command(
        after_help = "Examples:\n  hostcontract diff claude@2.1.259 claude@2.1.358 --for hostcontract.toml\n  hostcontract diff claude codex\n  hostcontract diff --against main --format markdown"
    )]
    Diff(crate::diff::DiffArgs),
    /// Update the description of a host from logs of its hook payloads.
    ///
    /// A host is described by a table: the TOML files in hosts/HOST, or in the folder of --tables. `learn` proposes the
    /// edits that make the table match logs of one version, such as adding a new event, field or value. With --write it
    /// makes them, and keeps comments and layout. It never marks a version as verified, which takes a `sweep`.
    ///
    /// Exit code: 0 if the proposed edits account for every error; 1 if errors remain that need a manual edit, such as
    /// a changed order or limit; otherwise 2 if some input could not be checked.
    #[command(after_help = "Example:\n  hostcontract learn run/ --host claude@2.1.358 --write")]
    Learn(crate::tables::LearnArgs),
    /// Write a web site that shows which host supports which feature, and since which version
    #[command(after_help = "Example:\n  hostcontract matrix --out site/")]
    Matrix(crate::tables::MatrixArgs),
    /// Make a sanitised copy of a log, with a summary, to share in a bug report or pull request.
    ///
    /// It reads the same logs as `check`, and writes a folder, called a bundle, with README.md, bundle.json and the
    /// sanitised log. Ids, paths, free text and the names of unknown fields are replaced with placeholders. If the
    /// result still seems to contain a key, a password, an e-mail address or a home folder, nothing is written.
    ///
    /// Exit code: 0 if the bundle was written; 2 if it was not.
    #[command(after_help = "Example:\n  hostcontract export run/ --baseline old-run/ --out bundle/")]
    Export(crate::export::ExportArgs),
    /// Log the hook payloads of your own sessions.
    ///
    /// `hostcontract record FILE` is a hook: it appends the payload on its standard input to FILE as one line, prints
    /// nothing on standard output, and does not change what the host does. --install adds that hook to a host's config,
    /// and --uninstall removes it.
    ///
    /// The log contains your prompts and files, so only you can read it, and --install keeps it out of git. Use `check`
    /// to check it and `export` to share it.
    ///
    /// Exit code: as a hook, always 0. With --install or --uninstall, 0 on success, and 2 if the config could not be
    /// changed.
    #[command(
        after_help = "Examples:\n  hostcontract record hooks.ndjson\n  hostcontract record --install cursor --scope user"
    )]
    Record(crate::record::RecordArgs),
    /// Download a version of a host through npm, and print the path of its program.
    ///
    /// `test` and `live` do this by themselves when they need to. The host goes into hostcontract's cache (see `cache
    /// --help`), so a host that you have installed yourself is not affected. No install script is run.
    ///
    /// Exit code: 0 if every version is in the cache; 2 if one could not be downloaded.
    #[command(after_help = "Example:\n  hostcontract install codex@0.177.3")]
    Install(crate::builds::InstallArgs),
    /// List or remove the versions of hosts that hostcontract has downloaded.
    ///
    /// The cache is $HOSTCONTRACT_CACHE, or else the folder hostcontract in $XDG_CACHE_HOME or ~/.cache. When it grows
    /// past $HOSTCONTRACT_CACHE_MB (default: 5000), a download removes the versions that were used longest ago.
    ///
    /// Exit code: 0 on success; 2 if the cache could not be used.
    #[command(after_help = "Example:\n  hostcontract cache --clean")]
    Cache(crate::builds::CacheArgs),
    /// Find the first release of a host in which a behaviour changed.
    ///
    /// The behaviour is named by the id of a claim, which is one known fact about the host. `bisect` downloads and runs
    /// releases between GOOD and BAD until it has found the change. A release that does not run is skipped. Results are
    /// cached, so after an interruption the same command continues. If the behaviour changed twice, it finds one of the
    /// changes.
    ///
    /// Exit code: 0 if the release was found; 2 if it was not, for example because skipped releases leave a range open.
    #[command(after_help = "Example:\n  hostcontract bisect claude.limit.depth 2.1.200 2.1.259")]
    Bisect(crate::builds::BisectArgs),
    /// Run every built-in test on each release in a range, and update the description of the host.
    ///
    /// A host is described by a table: the TOML files in hosts/HOST, or in the folder of --tables. `sweep` downloads
    /// each release, runs every scenario on it, and tries each kind of hook reply and config mistake once. It then
    /// lists the edits that make the table match what it saw, and with --write makes them. A release that matches the
    /// table afterwards counts as verified.
    ///
    /// Start the range at a verified version. Each release takes one to five minutes of processor time, and runs can
    /// time out on a busy machine. After an interruption, the same command continues.
    ///
    /// Exit code: 0 if every release is verified; 1 if a release still differs from the table; otherwise 2 if a release
    /// could not be run.
    #[command(after_help = "Example:\n  hostcontract sweep claude@2.1.350.. --out runs/ --write")]
    Sweep(crate::sweep::SweepArgs),
    /// Run a real host, or your program that starts one, with a mock model, and check what the host does.
    ///
    /// The mock model follows a script, called a scenario, so the run needs no account and spends no tokens.
    /// hostcontract records every hook payload, and checks the log as `check` does. The host runs in the sandbox, with
    /// a throwaway home folder and none of your environment. To test your own hooks, use `test` instead.
    ///
    /// Exit code: 0 if the run passed. 1 if your program failed, a step did not happen, a text did not reach the model,
    /// the host behaved differently than hostcontract expects, or with --strict there is a warning. 2 if none of that
    /// was seen, but the run could not be checked: for example, the host ran no hook, or a turn timed out.
    #[command(
        after_help = "Examples:\n  hostcontract live claude@2.1.358 --scenario orchestration --out run/\n  hostcontract live codex@0.177.3 -- node orchestrator.js"
    )]
    Live(crate::live::LiveArgs),
    /// Serve the requests of the Python and JavaScript libraries, which start this command themselves.
    ///
    /// It reads one JSON request from each line of standard input, and answers with one line of JSON that has `result`
    /// or `error`. The protocol may change with each release.
    ///
    /// Exit code: 0 when its input ends, even if a request failed; 2 if it could not go on.
    #[command(after_help = "Example:\n  hostcontract serve < requests.jsonl")]
    Serve(crate::serve::ServeArgs),
    /// Print the tab-completion script for a shell.
    ///
    /// Exit code: 0 if the script was printed; 2 if it was not.
    #[command(
        after_help = "Example:\n  hostcontract completions bash > ~/.local/share/bash-completion/completions/hostcontract"
    )]
    Completions {
        /// The shell to print the script for
        shell: clap_complete::Shell,
    },
}

impl Command {
    /// The `hostcontract.toml` that a flag names.
    pub(crate) fn test_file(&self) -> Option<&std::path::Path> {
        match self {
            Self::Test(args) => args.file.as_deref(),
            Self::Gaps(args) => args.file.as_deref(),
            Self::Diff(args) => args.test_file.as_deref(),
            _ => None,
        }
    }

    pub(crate) fn writes_tables(&self) -> bool {
        match self {
            Self::Sweep(_) => true,
            other => matches!(other, Self::Learn(_)),
        }
    }
}
