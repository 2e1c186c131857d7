//! `sweep`.

use super::{Error, tell};
use crate::Status;
use crate::live::{self, SweptBuild};
use crate::table::{BuildRange, Tables, Target};
use crate::text::{count, printable};
use clap::Args;
use std::num::NonZeroUsize;
use std::path::PathBuf;
use std::sync::atomic::{AtomicUsize, Ordering};
use std::time::Instant;

#[derive(Debug, Args)]
pub(super) struct SweepArgs {
    /// HOST@VERSION, or the published builds of a range: HOST@FIRST..LAST, or HOST@FIRST.. up to the newest
    #[arg(required = true, value_name = "BUILDS")]
    builds: Vec<BuildRange>,
    /// The folder to keep the runs in. What is there already is not run again
    #[arg(long, value_name = "DIR")]
    out: PathBuf,
    /// How many builds run at once [default: one for each processor]
    #[arg(long, value_name = "N")]
    jobs: Option<NonZeroUsize>,
}

fn sweep_all(tables: &Tables, targets: &[Target], args: &SweepArgs) -> Result<Vec<SweptBuild>, Error> {
    let (options, done, started) = (live::Options::default(), AtomicUsize::new(0), Instant::now());
    super::cancel_on_signals(&options.cancel);
    let jobs = args.jobs.or(std::thread::available_parallelism().ok()).map_or(1, usize::from);
    let swept = crate::side_by_side(targets, jobs, |target| {
        let swept = live::sweep_build(tables, target, &args.out, &options)?;
        let tried =
            [(swept.scenarios.len(), "run"), (swept.replies.len(), "reply rule"), (swept.configs.len(), "config")];
        let outcome = swept
            .shortfalls()
            .into_iter()
            .next()
            .unwrap_or_else(|| tried.map(|(number, noun)| count(number, noun)).join(", "));
        let (number, seconds) = (done.fetch_add(1, Ordering::Relaxed) + 1, started.elapsed().as_secs());
        tell(&format!("[{number}/{}, {seconds} s] {target}: {}\n", targets.len(), printable(&outcome)));
        Ok::<_, live::LiveError>(swept)
    });
    Ok(swept.into_iter().collect::<Result<_, _>>()?)
}

pub(super) fn sweep(tables: &Tables, args: &SweepArgs) -> Result<Status, Error> {
    let targets = live::published_in(tables, &args.builds)?;
    let swept = sweep_all(tables, &targets, args)?;
    Ok(if swept.iter().all(|build| build.shortfalls().is_empty()) { Status::Held } else { Status::Unchecked })
}
