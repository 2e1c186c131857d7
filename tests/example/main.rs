//! An adapter's cases as `cargo test` tests. In your own Cargo.toml, give this test `harness = false`.

use hostcontract::adapter::Spec;
use hostcontract::adapter::libtest_mimic::{Arguments, run};
use hostcontract::table::Tables;

fn main() -> Result<std::process::ExitCode, hostcontract::FileError> {
    let tables = Tables::built_in()?;
    let spec = Spec::read(&tables, "tests/example/hostcontract.toml".as_ref())?;
    Ok(run(&Arguments::from_args(), spec.trials(tables)).exit_code())
}
