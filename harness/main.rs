//! The `hostcontract` command.

fn main() -> std::process::ExitCode {
    hostcontract::cli::main()
}
