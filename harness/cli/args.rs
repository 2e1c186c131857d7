//! The command line's grammar.

use crate::table::Target;
use clap::{Args, Parser, Subcommand, ValueEnum};
use std::path::PathBuf;

/// Contract tests for hooks, plugins and orchestrators on coding agents.
#[derive(Debug, Parser)]
#[command(
    name = "hostcontract",
    version,
    after_help = "\
Exit status: 0 if everything checked held, 1 if a contract is broken, 2 if it could not be checked.

Example:
  hostcontract check hooks.ndjson"
)]
pub(super) struct Cli {
    /// Load the tables in DIR/HOST/*.toml over the built-in ones
    #[arg(long, global = true, value_name = "DIR")]
    pub tables: Option<PathBuf>,
    #[command(subcommand)]
    pub command: Command,
}

#[derive(Debug, Subcommand)]
pub(super) enum Command {
    /// Say what each host will do with a hook's answer
    #[command(
        after_help = "Examples:\n  hostcontract test --shell 'git reset --hard' --expect blocked -- ./guard.sh\n  hostcontract test --robust"
    )]
    Test(super::testing::TestArgs),
    /// Report what makes a host drop or misread the hooks in a config
    #[command(after_help = "Example:\n  hostcontract lint hooks/hooks.json --host claude --host codex@0.147.0")]
    Lint(super::testing::LintArgs),
    /// Write a hostcontract.toml for the hooks in this repository
    #[command(after_help = "Example:\n  hostcontract init && hostcontract test")]
    Init,
    /// Check captures against the tables
    #[command(after_help = "Example:\n  hostcontract check logs/ --host codex@0.177.3 --strict")]
    Check(CheckArgs),
    /// Print the agent tree of captures
    #[command(after_help = "Example:\n  hostcontract lineage hooks.ndjson --format mermaid")]
    Lineage(LineageArgs),
    /// Print a contract, its JSON Schema, or a sample payload
    #[command(after_help = "Example:\n  hostcontract show claude@2.1.358 PreToolUse --example")]
    Show(ShowArgs),
    /// Compare two builds, two hosts, or the tables with a git revision
    #[command(
        after_help = "Examples:\n  hostcontract diff claude@2.1.259 claude@2.1.358 --for hostcontract.toml\n  hostcontract diff claude codex\n  hostcontract diff --against main --format markdown"
    )]
    Diff(super::diff::DiffArgs),
    /// Propose table edits from captures of a build, or make them
    #[command(after_help = "Example:\n  hostcontract learn run/ --host claude@2.1.358 --write")]
    Learn(super::tables::LearnArgs),
    /// Write a static compatibility site from the tables
    #[command(after_help = "Example:\n  hostcontract matrix --out site/")]
    Matrix(super::tables::MatrixArgs),
    /// Make a bundle of evidence that can be shared, with a sanitised capture
    #[command(after_help = "Example:\n  hostcontract export run/ --baseline old-run/ --out bundle/")]
    Export(super::export::ExportArgs),
    /// Append the hook payload on standard input to a file, or set that up as a hook
    #[command(
        after_help = "Examples:\n  hostcontract record hooks.ndjson\n  hostcontract record --install cursor --scope user"
    )]
    Record(super::record::RecordArgs),
    /// Fetch a host's build into the cache through npm, and print its path
    #[cfg(feature = "live")]
    #[command(after_help = "Example:\n  hostcontract install codex@0.177.3")]
    Install(super::builds::InstallArgs),
    /// List or remove the host builds in the cache
    #[cfg(feature = "live")]
    #[command(after_help = "Example:\n  hostcontract cache --clean")]
    Cache(super::builds::CacheArgs),
    /// Find the first published build at which a claim changes, by running real builds
    #[cfg(feature = "live")]
    #[command(after_help = "Example:\n  hostcontract bisect claude.limit.depth 2.1.200 2.1.259")]
    Bisect(super::builds::BisectArgs),
    /// Run a real host against the stand-in model, record it and check the capture
    #[cfg(feature = "live")]
    #[command(
        after_help = "Examples:\n  hostcontract live claude@2.1.358 --scenario orchestration --out run/\n  hostcontract live codex@0.177.3 -- node orchestrator.js"
    )]
    Live(super::live::LiveArgs),
    /// Print a shell's completion script
    #[command(
        after_help = "Example:\n  hostcontract completions bash > ~/.local/share/bash-completion/completions/hostcontract"
    )]
    Completions {
        /// The shell
        shell: clap_complete::Shell,
    },
}

#[derive(Debug, Clone, Copy, PartialEq, Eq, ValueEnum)]
pub(super) enum Format {
    Text,
    Json,
}

#[derive(Debug, Clone, Copy, PartialEq, Eq, ValueEnum)]
pub(super) enum ReportFormat {
    Text,
    Json,
    Junit,
    Github,
    Markdown,
}

#[derive(Debug, Clone, Copy, PartialEq, Eq, ValueEnum)]
pub(super) enum TreeFormat {
    #[value(alias = "tree")]
    Text,
    Json,
    Mermaid,
}

#[derive(Debug, Args)]
pub(super) struct With {
    /// A condition of the target, such as subagents=v1
    #[arg(long = "with", value_name = "NAME=VALUE", value_parser = condition, value_delimiter = ',')]
    pub conditions: Vec<(String, String)>,
}

fn condition(text: &str) -> Result<(String, String), &'static str> {
    text.split_once('=').map(|(name, value)| (name.to_owned(), value.to_owned())).ok_or("write it as NAME=VALUE")
}

impl With {
    pub fn apply(&self, target: &Target) -> Target {
        self.conditions.iter().fold(target.clone(), |target, (name, value)| target.with(name, value))
    }
}

#[derive(Debug, Args)]
#[command(mut_arg("conditions", |with| with.requires("host")))]
pub(super) struct Inputs {
    /// Files, folders, or - for standard input
    #[arg(required = true, value_name = "PATH")]
    pub paths: Vec<PathBuf>,
    /// The sender, as HOST or HOST@VERSION [default: told from the payloads]
    #[arg(long, value_name = "TARGET")]
    pub host: Option<Target>,
    #[command(flatten)]
    pub with: With,
}

impl Inputs {
    pub fn target(&self) -> Option<Target> {
        self.host.as_ref().map(|host| self.with.apply(host))
    }
}

#[derive(Debug, Args)]
pub(super) struct CheckArgs {
    #[command(flatten)]
    pub inputs: Inputs,
    /// Fail on warnings too
    #[arg(long)]
    pub strict: bool,
    /// Every event was recorded from start to end, so a missing partner event is an error
    #[arg(long)]
    pub complete: bool,
    /// List each claim with its verdict
    #[arg(long)]
    pub verdicts: bool,
    /// The form of the output
    #[arg(long, value_enum, default_value = "text")]
    pub format: ReportFormat,
}

#[derive(Debug, Args)]
pub(super) struct LineageArgs {
    #[command(flatten)]
    pub inputs: Inputs,
    /// Also list every payload with its agent
    #[arg(long)]
    pub records: bool,
    /// The form of the output
    #[arg(long, value_enum, default_value = "text")]
    pub format: TreeFormat,
}

#[derive(Debug, Args)]
pub(super) struct ShowArgs {
    /// HOST or HOST@VERSION [default version: the newest verified build]
    pub target: Target,
    /// Only this event
    pub event: Option<String>,
    #[command(flatten)]
    pub with: With,
    /// Print the JSON Schema of the payloads
    #[arg(long, conflicts_with_all = ["example", "fields"])]
    pub schema: bool,
    /// Print a sample payload; without EVENT, one line for each event
    #[arg(long, conflicts_with = "fields")]
    pub example: bool,
    /// Without EVENT, list the fields of every event, tool and message too
    #[arg(long)]
    pub fields: bool,
    /// The form of the output
    #[arg(long, value_enum, default_value = "text")]
    pub format: Format,
}
