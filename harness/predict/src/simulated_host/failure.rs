//! Tells a hook that failed from one that decided, and says why it failed.

use super::launcher::Launcher;
use super::prediction::Prediction;
use super::reply::{Exit, Reply};
use crate::config::Handler;
use hostcontract_base::json::FieldPath;
use hostcontract_base::text::{clip, shell_word};
use hostcontract_sandbox::Attempt;
use hostcontract_tables::{Contract, Effect};
use regex::Regex;
use std::path::{Path, PathBuf};
use std::sync::LazyLock;

const EMPTY_HOME: &str = "the hook's script is in the home folder, which is empty in a test; name the command that puts it there \
                          with --install or `install`, or check your own home with `hostcontract doctor`";

#[derive(Debug, Clone, PartialEq, Eq)]
pub struct Failure {
    /// How the hook ended, with the last thing that it said.
    pub what: String,
    /// The cause, where one was found, and the next step.
    pub help: Option<String>,
    /// Whether it may come from this machine or from the sandbox, and not from the hook.
    pub may_be_local: bool,
    /// Whether it is known to come from the sandbox.
    pub is_at_the_sandbox: bool,
}

impl Failure {
    pub fn new(what: impl Into<String>, help: impl Into<String>) -> Self {
        Self { what: what.into(), help: Some(help.into()), may_be_local: false, is_at_the_sandbox: false }
    }

    /// The failure of a hook whose exit code is an answer on other events, and not on its own.
    pub(crate) fn on_this_event(prediction: &Prediction, reply: &Reply) -> Option<Self> {
        let help = "on this event the host treats that exit code as a failure, and not as a decision; exit with 0";
        (prediction.fails && reply.exit != Exit::Code(0)).then(|| Self::new(reply.failure(), help))
    }

    pub fn at_the_sandbox(what: String, attempt: &Attempt) -> Self {
        let help = format!("the hook tried to {attempt}, which the sandbox refused; {}", next_step(attempt));
        Self { what, help: Some(help), may_be_local: true, is_at_the_sandbox: true }
    }
}

/// What to do about a hook that is meant to do what the sandbox has refused it.
pub fn next_step(attempt: &Attempt) -> &'static str {
    match attempt {
        Attempt::Network(_) => {
            "to allow that in a test, add `network = true` under [adapter] or to the case, or pass --network"
        }
        Attempt::Write(_) => {
            "have the hook write in the project, in `$HOME` or in `$TMPDIR`; with --in-place it can change your real files"
        }
        Attempt::Socket(_) => "to let the hook use your local services in a test, pass both --in-place and --network",
        Attempt::Signal => {
            "a hook can signal only processes that the hooks or the `setup` of the same case have started"
        }
    }
}

/// Whether a hook says something by exiting like this: 0, or a code by which a rule of the host decides.
fn is_an_answer(contract: &Contract<'_>, exit: Exit) -> bool {
    let Exit::Code(code) = exit else { return false };
    let deciding = contract.table.hook_claims.replies.iter().filter(|(.., row)| {
        row.effect.is_some_and(|effect| ![Effect::Runs, Effect::Asks].contains(&effect)) && !row.is_about_the_handler()
    });
    let mut codes =
        deciding.filter_map(|(.., row)| row.only_if.0.get(&FieldPath::key("exit"))).flat_map(|codes| codes.iter());
    code == 0 || codes.any(|own| own.to_string() == code.to_string())
}

/// Shells and interpreters exit with 2 on their own errors, which is also how a guard blocks.
///
/// A guard may quote such an error of a file that it checked, so the line has to be about the hook itself.
fn own_error<'r>(command: Option<&str>, stderr: &'r str) -> Option<&'r str> {
    static ERROR: LazyLock<Regex> = LazyLock::new(|| {
        let pattern = concat!(
            r"^(?<who>.+?): (?:(?:-c: |eval: )?(?:line )?\d+: .*(?i:syntax error|unexpected EOF|bad substitution|illegal option",
            r"|parameter not set|invalid option|cannot open|can't open|can't cd|illegal number|numeric argument required|cannot create)",
            r"|can't open file|error: (?:unrecognized arguments|the following arguments are required|argument ))",
        );
        Regex::new(pattern).expect("the pattern is valid")
    });
    let is_about_the_hook = |who: &str| {
        let name = who.rsplit('/').next().unwrap_or(who);
        ["sh", "bash", "dash"].contains(&name)
            || name.starts_with("python")
            || command.is_some_and(|command| command.contains(name))
    };
    // A shell that a script has asked to check a text words its error as if that text were the hook's own command.
    let is_about_a_text = |line: &str| {
        line.contains(": -c: ") && command.is_some_and(|command| !crate::rules::Script::parse(command).is_malformed)
    };
    let is_of_a_launcher = |line: &str| {
        line.starts_with("error: Failed to spawn") || line.starts_with("jq: error") && line.contains("Could not open")
    };
    let last = stderr.lines().rev().filter(|line| !line.trim().is_empty()).take(2);
    last.into_iter().find(|line| {
        is_of_a_launcher(line)
            || !is_about_a_text(line) && ERROR.captures(line).is_some_and(|found| is_about_the_hook(&found["who"]))
    })
}

/// The files of a hook, as this process can read them.
pub(super) struct Files<'a> {
    pub launcher: &'a Launcher,
    pub readable: &'a dyn Fn(&Path) -> PathBuf,
}

impl Files<'_> {
    /// The files that the hook's command or its error message names.
    fn named(&self, stderr: &str) -> Vec<PathBuf> {
        let Launcher { words, variables, folder, .. } = self.launcher;
        let expand = |word: String| {
            variables.iter().fold(word, |word, (name, value)| {
                word.replace(&format!("${{{name}}}/"), &format!("{value}/"))
                    .replace(&format!("${name}/"), &format!("{value}/"))
            })
        };
        let of_command =
            words.iter().flat_map(|word| shlex::split(word).unwrap_or_default()).chain(words.clone()).map(expand);
        let of_error = stderr.lines().flat_map(|line| line.split(": ")).map(str::to_owned);
        of_command
            .chain(of_error)
            .map(|word| folder.join(word))
            .filter(|path| (self.readable)(path).is_file())
            .collect()
    }

    fn cause(&self, reply: &Reply) -> Option<String> {
        let Launcher { variables, folder, .. } = self.launcher;
        let roots = || {
            [folder.as_path()].into_iter().chain(variables.values().map(Path::new).filter(|path| path.is_absolute()))
        };
        let short = |path: &Path| {
            shell_word(
                roots()
                    .filter_map(|root| path.strip_prefix(root).ok())
                    .min_by_key(|inside| inside.as_os_str().len())
                    .unwrap_or(path),
            )
        };
        for file in self.named(&reply.stderr) {
            let readable = (self.readable)(&file);
            let text =
                hostcontract_base::text_file::SavedText::read(&readable).map(|saved| saved.text).unwrap_or_default();
            let first = text.split('\n').next().unwrap_or_default();
            if first.ends_with('\r')
                && (first.starts_with("#!") || reply.stderr.contains('\r') || reply.stderr.contains("\\r"))
            {
                return Some(format!(
                    "{} has CRLF line endings; save it with LF, and add `eol=lf` to .gitattributes to keep it that way",
                    short(&file)
                ));
            }
            let ends_at_a_failure = regex::regex!(r"(?m)^\s*set -\w*e").is_match(&text) && text.contains("grep");
            if ends_at_a_failure && reply.exit == Exit::Code(1) && reply.stderr.trim().is_empty() {
                return Some(format!(
                    "{} has `set -e`, so a `grep` that finds nothing ends it silently; if that is the cause, add `|| true` to that command",
                    short(&file)
                ));
            }
            if first.starts_with("\u{feff}#!") {
                return Some(format!("{} has a byte-order mark before its `#!`; save it without one", short(&file)));
            }
            if reply.stderr.contains("ermission denied")
                && readable.metadata().is_ok_and(|file| hostcontract_sandbox::files::lacks_the_execute_bit(&file))
                && reply.exit != Exit::Code(2)
            {
                return Some(format!("{0} is not executable; run `chmod +x {0}`, and commit that", short(&file)));
            }
        }
        let is_cut_there = |start: &str| [":", "'"].iter().any(|end| reply.stderr.contains(&format!("{start}{end}")));
        let split =
            roots().find(|root| root.to_string_lossy().split_once(' ').is_some_and(|(start, _)| is_cut_there(start)));
        split.map(|root| {
            format!(
                "the path {} was split at its space; put double quotes around the variable that holds it",
                root.display()
            )
        })
    }
}

fn cause_in_words(reply: &Reply) -> Option<&'static str> {
    let said = reply.stderr.to_lowercase();
    let has = |words: &[&str]| words.iter().any(|word| said.contains(word));
    Some(match () {
        () if has(&["/dev/stdin", "/dev/stdout", "/dev/stderr"]) && has(&["no such device", "enxio"]) => {
            "this host connects a hook's standard streams to sockets, which Linux cannot open by a name such as /dev/stdin; read descriptor 0, as plain `cat` does, and write with `>&2`"
        }
        () if has(&["syntax error", "syntaxerror", "unexpected eof", "bad substitution", "illegal option"]) => {
            "correct the syntax error; if the script uses bash syntax, start it with `#!/usr/bin/env bash`, and not through `sh`"
        }

        () if has(&["not found", "no such file", "can't open", "cannot find module"]) => {
            "a program or file that the hook needs does not exist; check that path, and the folder that it is relative to"
        }
        () => return None,
    })
}

/// Whether uv, npm, Bun or Go says that it could not download something.
fn lacks_a_package(stderr: &str) -> bool {
    regex::regex!(
        r"(?i)network\s+(?:was|connectivity\s+is)\s+disabled|not\s+found\s+in\s+the\s+cache|uv is set to offline|disabled by GOPROXY=off|npm (?:error|ERR!) (?:code E(?:AI_AGAIN|NOTFOUND|NOTCACHED|CONNREFUSED|NETUNREACH)|network)|downloading package manifest"
    )
    .is_match(stderr)
}

/// A cause that a user's machine may not have.
fn local_cause(reply: &Reply) -> Option<String> {
    static MISSING: LazyLock<Regex> = LazyLock::new(|| {
        let pattern = concat!(
            r"(?m): ([\w.+-]+): (?:command )?not found$|env: .?([\w.+-]+).?: No such file|^([\w.+-]+): No such file or directory \(os",
            r"|No module named '(\w+)|Cannot find (?:module|package) '([\w@][^']*)'",
            r"|The term '([\w.+-]+)' is not recognized",
        );
        Regex::new(pattern).expect("the pattern is valid")
    });
    let said = reply.stderr.to_lowercase();
    let has = |words: &[&str]| words.iter().any(|word| said.contains(word));
    let missing = MISSING.captures(&reply.stderr).and_then(|names| names.iter().skip(1).flatten().next());
    let unset =
        regex::regex!(r"(\w+): (?:unbound variable|parameter not set)|KeyError: '([A-Z_]+)'").captures(&reply.stderr);
    let credential = unset.and_then(|names| names.iter().skip(1).flatten().next()).map(|name| name.as_str());
    let credential = credential.filter(|name| crate::home::is_named_like_a_credential(name));
    Some(match missing {
        Some(name) => format!(
            "`{}` is not installed here, or not on PATH; install it, and tell your users that they need it",
            name.as_str()
        ),
        None if credential.is_some() => format!("the hook needs `${}`, but a test does not pass on your variables or credentials; set it with `env` in the case", credential?),
        None if lacks_a_package(&reply.stderr) => {
            "the hook has to download a package, but a test has no network; run the hook once by hand, which fills your package cache, or add --network. A hook that asks for the `latest` version always needs the network".to_owned()
        }
        None if matches!(Attempt::in_words(&said), Some(Attempt::Network(_))) => {
            "the hook needs a server that did not answer; check the server's address, and that it is running".to_owned()
        }
        None if has(&["/dev/tty"]) => "the hook needs a terminal, but neither a test nor a headless host has one".to_owned(),
        None => return None,
    })
}

/// `None` if the hook gave an answer, whatever that was.
pub(super) fn diagnose(
    contract: &Contract<'_>,
    command: Option<&str>,
    reply: &Reply,
    files: Option<Files<'_>>,
) -> Option<Failure> {
    let own_error = own_error(command, &reply.stderr).filter(|_| reply.exit != Exit::Code(0));
    // uv exits with 2 on its own errors too.
    let lacks_a_package =
        reply.exit != Exit::Code(0) && reply.stderr.starts_with("error: ") && lacks_a_package(&reply.stderr);
    if is_an_answer(contract, reply.exit) && own_error.is_none() && !lacks_a_package {
        return None;
    }
    let what = own_error.map_or_else(
        || reply.failure(),
        |line| Reply { stderr: clip(line, 400).into_owned(), ..reply.clone() }.failure(),
    );
    let cause = files.and_then(|files| files.cause(reply));
    let local = local_cause(reply).filter(|_| cause.is_none());
    Some(Failure {
        what,
        may_be_local: local.is_some(),
        is_at_the_sandbox: false,
        help: cause.or(local).or(cause_in_words(reply).map(str::to_owned)),
    })
}

/// What is wrong with the hook of `handler`, if anything is. `readable` gives where this process can read a file of it.
pub(super) fn failure_of(
    contract: &Contract<'_>,
    readable: &dyn Fn(&Path) -> PathBuf,
    handler: &Handler,
    launcher: Option<&Launcher>,
    reply: &Reply,
) -> Option<Failure> {
    let command = launcher.map_or_else(|| handler.command.clone(), |launcher| launcher.words.join(" "));
    let failure = diagnose(contract, Some(&command), reply, launcher.map(|launcher| Files { launcher, readable }))?;
    let is_in_the_home = regex::regex!(r"(?:^|[\s\x22'])(?:~|\$HOME|\$\{HOME\})\x22?/").is_match(&handler.command);
    let lacks_a_file =
        regex::regex!(r"(?i)not found|no such file|can't open|cannot open|cannot find module").is_match(&reply.stderr);
    Some(match reply.exit {
        _ if is_in_the_home && lacks_a_file && handler.home.is_none() => {
            Failure { may_be_local: true, help: Some(EMPTY_HOME.to_owned()), ..failure }
        }
        Exit::Timeout => Failure {
            may_be_local: true,
            ..Failure::new(
                match handler.means {
                    Some(_) => format!("it timed out after {} s", handler.timeout.as_secs_f64()),
                    None => "it timed out".to_owned(),
                },
                "have the hook finish sooner, or give its entry a longer `timeout` if the host allows one on this event",
            )
        },
        _ => failure,
    })
}

/// What went wrong in a hook that went on all the same.
pub(super) fn remark(reply: &Reply) -> Option<&'static str> {
    cause_in_words(reply).filter(|_| reply.stderr.contains("/dev/std"))
}

#[cfg(test)]
mod tests {
    #[rstest::rstest]
    #[case("./guard.sh: 3: Syntax error: end of file unexpected", true)]
    #[case("/p/guard.sh: line 2: syntax error near unexpected token `fi'\n/p/guard.sh: line 2: `fi'", true)]
    #[case("/usr/bin/python3: can't open file '/p/a.py': [Errno 2] No such file or directory", true)]
    #[case("sh: 0: cannot open missing.sh: No such file", true)]
    #[case("./guard.sh: 2: set: Illegal option -o pipefail", true)]
    #[case::of_a_checked_file("deploy.sh: line 3: syntax error near unexpected token `fi'", false)]
    #[case::a_reason("Blocked: the file was not found in the allow list", false)]
    fn an_exit_code_of_2_may_be_the_interpreters(#[case] stderr: &str, #[case] is_own: bool) {
        assert_eq!(super::own_error(Some("./guard.sh"), stderr).is_some(), is_own);
    }
}
