//! Runs one handler of any type on one payload.

use super::failure::{Failure, diagnose, failure_of, remark};
use super::hook_run::HookRun;
use super::launcher::{CANCELLED, Launcher, Obstacle, Surroundings};
use super::payloads::Firing;
use super::payloads::as_received_by;
use super::payloads::input_field;
use super::prediction::Prediction;
use super::prediction::predict_for;
use super::reply::{Exit, Reply};
use super::{http, mcp_tool};
use crate::config::{Handler, Server};
use hostcontract_cases::ModelVerdict;
use hostcontract_sandbox::Sandbox;
use hostcontract_sandbox::process::{End, Limits, OUTPUT_LIMIT, Output, Process};
use hostcontract_tables::Meaning;
use hostcontract_tables::choices::{Combining, ExecuteBit, HookEnding};
use hostcontract_tables::{Contract, Effect, HandlerKind};
use serde_json::{Value, json};
use std::io;
use std::time::{Duration, Instant};

/// How long a test waits for a hook's child to close its output, where the host would wait for the whole time-out.
const CHILD_PATIENCE: Duration = Duration::from_secs(10);

/// What is left of a hook when the host has its answer.
pub(super) enum Left {
    Nothing,
    /// The children of a hook that has ended.
    Children(Process),
    /// A hook that goes on in the background.
    Background(Process, Launcher),
}

pub(super) struct Runner<'a> {
    pub contract: &'a Contract<'a>,
    pub sandbox: &'a Sandbox,
    pub around: &'a Surroundings,
    pub servers: &'a [Server],
    pub model_verdict: Option<&'a ModelVerdict>,
    pub firing: &'a Firing,
    /// What comes before the payload.
    pub prefix: &'a str,
    pub left_out: Option<&'a hostcontract_base::json::FieldPath>,
}

impl Runner<'_> {
    fn without_reply(&self, handler: &Handler, effect: Effect, why: impl Into<String>) -> HookRun {
        HookRun::without_reply(handler, self.firing, Prediction::without_claim(effect, why))
    }

    fn failure_of(&self, handler: &Handler, launcher: &Launcher, reply: &Reply) -> Option<Failure> {
        failure_of(self.contract, &|path| self.sandbox.readable(path), handler, Some(launcher), reply)
    }

    fn with_reply(&self, handler: &Handler, reply: Reply) -> HookRun {
        let mut prediction =
            predict_for(self.contract, &self.firing.event, &self.firing.payload, &reply, &handler.entry);
        prediction.why.extend(remark(&reply).map(|remark| format!("; {remark}")));
        let failure = diagnose(self.contract, None, &reply, None);
        HookRun { prediction, failure, reply: Some(reply), ..self.without_reply(handler, Effect::Unknown, "") }
    }

    /// Runs `handlers` as the host does: all at once, or one after the other.
    pub(crate) fn run_together(&self, handlers: &[&Handler]) -> io::Result<Vec<(HookRun, Left)>> {
        let combining = self.contract.combining(&self.firing.event);
        if combining.is_in_order() {
            let (stops, mut runs) = (combining == Combining::InOrderUntilBlock, Vec::<(HookRun, Left)>::new());
            let mut firing = self.firing.clone();
            for handler in handlers {
                // The user is asked before the next hook starts. A failure that blocks ends the round on any event.
                let ends_the_round = |last: &HookRun| match last.prediction.effect {
                    Effect::Blocked => stops || last.prediction.fails,
                    // A block of a result puts its reason in the place of the result.
                    Effect::Rewritten => stops && last.prediction.replacement.is_none(),
                    effect => stops && effect == Effect::Asks,
                };
                if runs.last().is_some_and(|(run, _)| ends_the_round(run)) {
                    break;
                }
                let (run, left) = Runner { firing: &firing, ..*self }.run(handler)?;
                // The next hook gets the input as this one has left it.
                let is_rewritten = run.prediction.effect == Effect::Rewritten && firing.means == Meaning::ToolBefore;
                if let Some((field, input)) =
                    input_field(self.contract).zip(run.prediction.replacement.clone()).filter(|_| is_rewritten)
                {
                    firing.payload[field] = input;
                }
                runs.push((run, left));
            }
            return Ok(runs);
        }
        std::thread::scope(|scope| {
            let threads: Vec<_> = handlers.iter().map(|handler| scope.spawn(|| self.run(handler))).collect();
            threads
                .into_iter()
                .map(|thread| thread.join().unwrap_or_else(|panic| std::panic::resume_unwind(panic)))
                .collect()
        })
    }

    fn run(&self, handler: &Handler) -> io::Result<(HookRun, Left)> {
        let (started, firing) = (Instant::now(), as_received_by(self.contract, self.firing, handler));
        let runner = Runner { firing: &firing, ..*self };
        let (run, left) = match handler.kind {
            HandlerKind::Command => runner.command(handler)?,
            HandlerKind::Http => (runner.http(handler)?, Left::Nothing),
            HandlerKind::McpTool => (runner.mcp_tool(handler)?, Left::Nothing),
            HandlerKind::Model | HandlerKind::Never => (runner.model(handler), Left::Nothing),
            HandlerKind::Other | HandlerKind::Function => (
                runner.without_reply(
                    handler,
                    Effect::Unknown,
                    "hostcontract cannot simulate this type of hook; test it on the real host",
                ),
                Left::Nothing,
            ),
        };
        Ok((HookRun { elapsed: started.elapsed(), ..run }, left))
    }

    fn limits(&self, handler: &Handler) -> Limits<'static> {
        let waits = self.contract.fact(|facts| &facts.ending).map(|ending| *ending == HookEnding::OutputCloses);
        let usual = Limits { cancel: Some(&CANCELLED), ..Limits::of(handler.timeout) };
        Limits {
            linger: waits.map_or(usual.linger, |waits| if waits { CHILD_PATIENCE } else { Duration::ZERO }),
            ..usual
        }
    }

    fn not_started(&self, handler: &Handler, obstacle: Obstacle) -> HookRun {
        let host = &self.contract.table.title;
        let failing = |what: String, help: &str| HookRun {
            failure: Some(Failure::new(&what, help)),
            ..self.with_reply(handler, Reply::failing(what))
        };
        match obstacle {
            Obstacle::PluginVariable(name) => failing(
                format!("{host} does not start a command that has `${{{name}}}` outside a plugin"),
                &format!("write `${name}` without the braces, or use the variable for the project's folder"),
            ),
            Obstacle::SkillVariable(name) => failing(
                format!("{host} does not start a skill's command that has `${{{name}}}`"),
                "move the hook into the plugin's hooks file",
            ),
            Obstacle::EmptyCommand => failing(format!("{host} cannot start an empty command"), "remove the entry"),
            Obstacle::MissingKey(key) => {
                failing(format!("{host} finds no `{key}` in the entry"), &format!("put the command under `{key}`"))
            }
            Obstacle::UserPlaceholder(text) => self.without_reply(
                handler,
                Effect::Unknown,
                format!("the command has `{text}`, which is not simulated and which {host} may refuse; test it on the real host"),
            ),
            Obstacle::OverflowingTimeout => self.without_reply(
                handler,
                Effect::Unknown,
                format!("the time-out overflows in this version, so {host} may end the hook at once; give the time-out in seconds"),
            ),
            Obstacle::OtherShell => self.without_reply(
                handler,
                Effect::Unknown,
                "the entry names another shell, which is not simulated; test it on the real host",
            ),
            Obstacle::BareShell => HookRun {
                failure: Some(Failure::new(
                    format!("{host} would start a shell with no script, and that shell would run the payload and any `$(...)` in it"),
                    "name the script in the command itself; only some hosts read a list of arguments, and in a test your own variables are empty unless the case's `env` sets them",
                )),

                ..self.without_reply(
                    handler,
                    Effect::Unknown,
                    "the hook was not started, because it would run the command under test",
                )
            },
        }
    }

    fn command(&self, handler: &Handler) -> io::Result<(HookRun, Left)> {
        let contract = self.contract;
        let launcher = match Launcher::new(contract, handler, &self.firing.event, self.around) {
            Ok(launcher) => launcher,
            Err(obstacle) => return Ok((self.not_started(handler, obstacle), Left::Nothing)),
        };
        if contract.chooses(|facts| &facts.execute_bit, ExecuteBit::SetByHost) && !self.around.is_in_place {
            launcher.make_its_script_executable(self.sandbox)?;
        }
        let mut payload = self.firing.payload.clone();
        if let Some(field) = self.left_out {
            field.put(&mut payload, None);
        }
        let mut process = match launcher.start(self.sandbox, &format!("{}{payload}", self.prefix)) {
            Ok(process) => process,
            Err(cause) => {
                let reply = Reply::failing(format!("{}: {cause}", launcher.words.first().map_or("", String::as_str)));
                let failure = self.failure_of(handler, &launcher, &reply);
                return Ok((HookRun { failure, ..self.with_reply(handler, reply) }, Left::Nothing));
            }
        };
        let is_background = handler.is_in_the_background(contract, &self.firing.event);
        let stays =
            contract.fact(|facts| &facts.foreground_key).is_some_and(|row| handler.entry[&row.key] == row.value);
        let line_key = contract.fact(|facts| &facts.background_line).filter(|_| !stays);
        let goes_to_the_background = |output: &[u8]| {
            let first = output.iter().take(1000).position(|byte| *byte == b'\n').map_or(output, |end| &output[..end]);
            let says_so = |key: &String| {
                first.len() < 1000 && serde_json::from_slice::<Value>(first).is_ok_and(|line| line[key] == true)
            };
            is_background || line_key.is_some_and(says_so)
        };
        Ok(match process.wait_until(self.limits(handler), &goes_to_the_background)? {
            Some(output) => {
                let mut run = self.ended(handler, &launcher, &output);
                run.note_refusals(&output.refusals, self.sandbox.access());
                (run, Left::Children(process))
            }
            None => {
                let run = self.without_reply(handler, self.firing.course(), HookRun::NOT_AWAITED);
                (HookRun { is_in_background: true, ..run }, Left::Background(process, launcher))
            }
        })
    }

    fn ended(&self, handler: &Handler, launcher: &Launcher, output: &Output) -> HookRun {
        const HELD: &str = "the hook left a child process that keeps its output open";
        let unknown = |why: String, help: &str| HookRun {
            failure: Some(Failure::new(&why, help)),
            reply: Some(Reply::of(output)),
            ..self.without_reply(handler, Effect::Unknown, why)
        };
        let (waits, redirect) = (
            self.contract.fact(|facts| &facts.ending).map(|ending| *ending == HookEnding::OutputCloses),
            "redirect the child's output, as in `child >/dev/null 2>&1 &`",
        );
        match (output.end, output.is_held_open && waits != Some(false)) {
            (End::Flooded, _) => unknown(
                format!("the hook printed more than the limit of {} MiB, and was stopped", OUTPUT_LIMIT >> 20),
                "have the hook print less",
            ),
            (_, true) if waits.is_some() && output.elapsed >= handler.timeout => HookRun {
                failure: Some(Failure::new(format!("{HELD}, so it timed out"), redirect)),
                ..self.with_reply(handler, Reply { exit: Exit::Timeout, ..Reply::of(output) })
            },
            (_, true) => unknown(format!("{HELD}, which a host may wait for until the time-out"), redirect),
            (_, false) => {
                let reply = Reply::of(output);
                let (failure, run) =
                    (self.failure_of(handler, launcher, &reply), self.with_reply(handler, reply.clone()));
                if output.has_ignored_input && run.prediction.effect != self.firing.course() {
                    let why = "the hook does not read its payload, and this version ignores its reply whenever the hook exits \
                               before the payload is written";
                    return unknown(why.to_owned(), "read standard input first, for example with `cat >/dev/null`");
                }
                HookRun { failure: failure.or_else(|| Failure::on_this_event(&run.prediction, &reply)), ..run }
            }
        }
    }

    fn keys(&self) -> hostcontract_tables::ConfigKeys {
        self.contract.table.config.as_ref().map(|config| config.keys.clone()).unwrap_or_default()
    }

    fn http(&self, handler: &Handler) -> io::Result<HookRun> {
        let (keys, unknown) = (self.keys(), |why: &str| Ok(self.without_reply(handler, Effect::Unknown, why)));
        if !http::is_local(handler.entry[&keys.url].as_str().unwrap_or_default()) {
            return unknown("the hook posts to another machine, and a test sends nothing there");
        }
        let variables = self.around.variables_for(self.contract, &self.firing.event, handler.plugin.as_ref(), None);
        let curl = http::launcher(&keys, &handler.entry, variables, &self.around.folder);
        let Ok(mut process) = curl.start(self.sandbox, &self.firing.payload.to_string()) else {
            return unknown("the hook posts to a URL, and a test needs `curl` on PATH for that");
        };
        let output = process.wait(self.limits(handler))?;
        let mut run = self.with_reply(handler, http::reply(Reply::of(&output)));
        run.note_refusals(&output.refusals, self.sandbox.access());
        Ok(run)
    }

    fn mcp_tool(&self, handler: &Handler) -> io::Result<HookRun> {
        let keys = self.keys();
        let server =
            self.servers.iter().rfind(|server| handler.entry[&keys.server] == server.name).and_then(|server| {
                let variables =
                    self.around.variables_for(self.contract, &self.firing.event, server.plugin.as_ref(), None);
                mcp_tool::server(&server.entry, variables, &self.around.folder)
            });
        let Some(server) = server else {
            let why = format!(
                "the hook calls the MCP server {}, but none of the tested files gives a command that starts it",
                handler.entry[&keys.server]
            );
            return Ok(self.without_reply(handler, Effect::Unknown, why));
        };
        let reply =
            mcp_tool::call(&server, self.sandbox, &keys, &handler.entry, &self.firing.payload, self.limits(handler))?;
        let mut run = self.with_reply(handler, reply);
        run.note_refusals(&[], self.sandbox.access());
        Ok(run)
    }

    fn model(&self, handler: &Handler) -> HookRun {
        match self.model_verdict.filter(|_| !self.contract.facts(|facts| &facts.handler, None).is_empty()) {
            Some(verdict) => self.with_reply(handler, Reply::saying(json!(verdict).to_string())),
            None => self.without_reply(
                handler,
                Effect::Unknown,
                "one of the hooks asks a model; give the model's answer with `model_says` in the case",
            ),
        }
    }
}
