//! Asks the real binary whether it takes a flag or subcommand, without letting it do anything.

use crate::live::drivers::{Driver, RunContext};
use crate::live::protocol::Question;
use crate::system::process::{self, End, Limits, Transport};
use serde_json::json;
use std::io;

/// A parser names the first flag that it does not know. If that is this one, it took those before.
const SENTINEL: &str = "--hostcontract-sentinel";

impl Question {
    /// `None` if `output` does not tell.
    fn is_accepted(&self, driver: &dyn Driver, output: &str) -> Option<bool> {
        if let Some(flag) = self.flag() {
            let refused = driver.refused_flag(output)?;
            return [SENTINEL, flag].contains(&refused).then_some(refused == SENTINEL);
        }
        // An unknown subcommand is taken for a prompt, and then the usage is that of the command above it.
        let mut shown = driver.usage(output)?.split(' ').skip(1);
        Some(
            self.words
                .split(' ')
                .all(|word| shown.next().is_some_and(|names| names.split('|').any(|name| name == word))),
        )
    }
}

/// Notes in the run channel what the host answers to each question of the plan.
pub(super) async fn ask_all(driver: &dyn Driver, context: &RunContext<'_>) -> io::Result<()> {
    for question in &context.plan.launch_questions {
        let mut command = driver.command(context);
        command.args(question.words.split(' ')).args(&question.value);
        command.arg(if question.flag().is_some() { SENTINEL } else { "--help" });
        let limits = Limits::of(context.plan.turn_timeout);
        let output =
            tokio::task::spawn_blocking(move || process::run(command, Transport::Pipes, b"", limits)).await??;
        if output.end == End::Timeout {
            return Err(io::Error::new(
                io::ErrorKind::TimedOut,
                format!("the host did not answer `{}`", question.words),
            ));
        }
        let accepted = question.is_accepted(driver, &String::from_utf8_lossy(&[output.stderr, output.stdout].concat()));
        context.plan.scratch.note_run(json!({ "kind": "launch", "words": question.words, "accepted": accepted }))?;
    }
    Ok(())
}

#[cfg(test)]
mod tests {
    use rstest::rstest;

    #[rstest]
    #[case("exec --json", "error: unexpected argument '--hostcontract-sentinel' found", Some(true))]
    #[case("exec --old", "WARNING: x\nerror: unexpected argument '--old' found\n--hostcontract-sentinel", Some(false))]
    #[case("--settings", "Error: Settings file not found: x", None)]
    #[case("--flag", "Segmentation fault", None)]
    #[case("plugin", "Usage: host plugin|plugins [options]", Some(true))]
    #[case("exec fork", "Usage: host exec [OPTIONS] [PROMPT]", Some(false))]
    fn the_answer_is_read(#[case] words: String, #[case] output: &str, #[case] accepted: Option<bool>) {
        let driver = crate::live::drivers::of("codex").unwrap();
        assert_eq!(super::Question { words, value: None }.is_accepted(driver, output), accepted);
    }
}
