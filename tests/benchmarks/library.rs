//! What interfaces.py times of the Rust library.

use hostcontract::adapter::{Spec, libtest_mimic};
use hostcontract::capture::discover;
use hostcontract::live::{self, Options, Scenario};
use hostcontract::table::Tables;
use hostcontract::testing::{MockModel, Session};
use hostcontract::{check, lineage};
use serde_json::json;
use std::error::Error;
use std::process::ExitCode;

// The mock model's command starts its program in the sandbox.
#[allow(clippy::disallowed_methods)]
fn main() -> Result<ExitCode, Box<dyn Error>> {
    if let Some(code) = live::act_as_helper() {
        return Ok(code);
    }
    let (tables, options, arguments) = (Tables::built_in()?, Options::default(), Vec::from_iter(std::env::args()));
    let steps =
        |count: &str| count.parse().map(|count| (0..count).map(|step: u32| json!({ "shell": format!("echo {step}") })));
    match Vec::from_iter(arguments.iter().skip(1).map(String::as_str))[..] {
        ["check", log] => {
            let report = check::check(&tables, &discover(&tables, &[log.into()])?, &Default::default())?;
            assert!(!report.captures.is_empty());
        }
        ["lineage", log] => {
            let traced = lineage::trace(&tables, &discover(&tables, &[log.into()])?, &Default::default())?;
            assert!(!traced.agents.is_empty());
        }
        ["cases", file] => {
            let trials = Spec::read(&tables, file.as_ref())?.trials(tables);
            assert!(libtest_mimic::run(&Default::default(), trials).num_passed > 0);
        }
        ["live", host, scenario] => {
            let run = live::run(&tables, &host.parse()?, &Scenario::find(scenario)?, &options)?;
            assert_eq!(run.report.status(false) as u8, 0, "{}", run.closing);
        }
        ["session", host, sources, count] => {
            let mut session = Session::open(&tables, &host.parse()?, serde_json::from_str(sources)?, &options)?;
            for step in steps(count)? {
                let result = session.step(step)?;
                assert!(result.passed, "{}", result.story);
            }
        }
        ["model", host, keys, count] => {
            let mut model = MockModel::open(&tables, &[host.parse()?], serde_json::from_str(keys)?, &options)?;
            model.on(json!({ "prompt": "Go", "steps": Vec::from_iter(steps(count)?) }))?;
            assert!(model.command("claude")?.args(["-p", "Go"]).status()?.success());
            let report = model.finish()?;
            assert!(report.passed(), "{report}");
        }
        _ => return Err("run tests/benchmarks/interfaces.py, which starts this program".into()),
    }
    Ok(ExitCode::SUCCESS)
}
