//! The commands that need no host.

use super::args::{CheckArgs, Format, LineageArgs, ShowArgs, TreeFormat};
use super::{Error, print, print_json, print_report, tell};
use crate::capture::discover;
use crate::report::{self, Colour};
use crate::table::{Standing, Tables};
use crate::{Status, check, lineage};

pub(super) fn check(tables: &Tables, args: &CheckArgs) -> Result<Status, Error> {
    let options = check::Options { target: args.inputs.target(), complete: args.complete };
    let report = check::check(tables, &discover(tables, &args.inputs.paths)?, &options)?;
    let verdicts = if args.verdicts { report::verdicts_text(&report) } else { String::new() };
    print_report(&report, args.format, args.strict, || verdicts + &report::check_text(&report, Colour::On))?;
    Ok(report.status(args.strict))
}

pub(super) fn lineage(tables: &Tables, args: &LineageArgs) -> Result<Status, Error> {
    let options = lineage::Options { target: args.inputs.target(), records: args.records };
    let lineage = lineage::trace(tables, &discover(tables, &args.inputs.paths)?, &options)?;
    match args.format {
        TreeFormat::Json => print_json(&report::lineage_json(&lineage))?,
        TreeFormat::Text => print(&report::lineage_text(&lineage))?,
        TreeFormat::Mermaid => print(&report::lineage_mermaid(&lineage))?,
    }
    if args.format != TreeFormat::Json {
        tell(&report::findings_text(&lineage.findings, Colour::On));
    }
    Ok(lineage.status())
}

pub(super) fn show(tables: &Tables, args: &ShowArgs) -> Result<Status, Error> {
    let contract = tables.contract(&args.with.apply(&args.target))?;
    let event = args.event.as_deref();
    if (args.schema || args.example) && contract.standing() != Standing::Known {
        tell(&format!("note: {} {}\n", args.target, contract.standing()));
    }
    match (event, args.format) {
        _ if args.schema => print_json(&contract.schema(event)?)?,
        (Some(event), _) if args.example => print_json(&contract.example(event)?)?,
        (None, _) if args.example => {
            for event in contract.events() {
                print(&(report::json_text(&contract.example(event)?.to_string()) + "\n"))?;
            }
        }
        (_, Format::Json) => print_json(&report::contract_json(&contract, &contract.statements(event)?)?)?,
        (_, Format::Text) => {
            print(&report::contract_text(&contract, &contract.statements(event)?, args.fields || event.is_some())?)?
        }
    }
    Ok(Status::Held)
}
