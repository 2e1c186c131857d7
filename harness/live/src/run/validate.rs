//! Refuses a run whose options, scenario and target cannot go together, before anything is fetched or started.

use super::options::{Model, Options};
use crate::drivers::Driver;
use crate::error::{LiveError, doing};
use crate::protocol::Isolation;
use crate::scenario::{Opening, Scenario};
use hostcontract_sandbox::{Means, Sandbox};
use hostcontract_tables::Target;

/// What will keep a run with these options from the network.
pub(super) fn isolation(options: &Options) -> Result<Isolation, LiveError> {
    let own = match Sandbox::means()? {
        Means::Namespaces => Isolation::Namespace,
        Means::Landlock => Isolation::Landlock,
        Means::Seatbelt => Isolation::Seatbelt,
        Means::Nothing => Isolation::Proxy,
    };
    match options.isolation {
        _ if options.model != Model::Scripted || options.network => Ok(Isolation::Open),
        Some(wanted) if wanted != own && wanted != Isolation::Proxy => Err(LiveError::Refused {
            what: format!("this system does not provide {wanted}"),
            help: "allow unprivileged user namespaces, or remove --isolation",
        }),
        wanted => Ok(wanted.unwrap_or(own)),
    }
}

/// Gives the variables to pass on.
pub(super) fn validate_options(
    driver: &dyn Driver,
    target: &Target,
    scenario: &Scenario,
    options: &Options,
) -> Result<Vec<(String, String)>, LiveError> {
    let refuse = |what: String, help| Err(LiveError::Refused { what, help });
    if let Some(host) = scenario.turn.iter().flat_map(|turn| &turn.host).find(|host| **host != target.host) {
        return refuse(
            format!("a turn of the scenario is for `{host}`, but this run has only `{}`", target.host),
            "name each host, and add --together",
        );
    }
    if options.orchestrator.is_empty() {
        let own_server = scenario.server.values().any(|server| server.of_orchestrator);
        let needs = [
            ("`for_prompt`", scenario.turn.iter().any(|turn| turn.for_prompt.is_some())),
            ("`of_orchestrator`", own_server),
            ("`exit_code`", scenario.exit_code != 0),
            ("--in-place", options.in_place),
        ];
        if let Some((what, _)) = needs.into_iter().find(|(_, is_used)| *is_used) {
            return refuse(format!("{what} works only in a run with an orchestrator"), "name your program after `--`");
        }
    } else {
        if target.conditions.get("surface").is_some_and(|surface| surface == "terminal") {
            return refuse(
                "an orchestrator starts the host itself, so hostcontract cannot put it in a terminal".to_owned(),
                "remove --with surface=terminal",
            );
        }
        if options.model != Model::Scripted {
            return refuse("an orchestrator can run only with the mock model".to_owned(), "remove --model real");
        }
        let program = &options.orchestrator[0];
        if program != driver.programs()[0] && which::which(program).is_err() {
            return refuse(
                format!("the orchestrator `{program}` was not found, or is not executable"),
                "check its name and its permissions",
            );
        }
        if scenario.turn.iter().any(|turn| !matches!(turn.opening(), Opening::Resume | Opening::New)) {
            return refuse(
                "an orchestrator chooses its own session ids".to_owned(),
                "set a turn's `session` to `resume` or `new`, or leave it out",
            );
        }
        if scenario.turn.last().is_some_and(|turn| turn.kill().is_some()) {
            return refuse(
                "nothing follows the scenario's `kill`, so the run would pass even if the orchestrator did not recover"
                    .to_owned(),
                "add a turn for what the orchestrator has to do next",
            );
        }
        if let Some(step) = scenario.steps().find(|step| step.needs_the_driver()) {
            return refuse(
                format!("an orchestrator starts the host itself, so hostcontract cannot take the step `{step}`"),
                "remove the step from the scenario",
            );
        }
    }
    let outside = scenario.server.iter().find(|(_, server)| server.url.is_some() && server.command.is_empty());
    if let Some((name, _)) = outside
        .filter(|_| options.model == Model::Scripted && options.isolation != Some(Isolation::Proxy) && !options.network)
    {
        return refuse(
            format!("the server `{name}` cannot be reached from inside the sandbox"),
            "give the server a `command`, which is started inside the sandbox, or add --network",
        );
    }
    let Model::Real { variables, sign_in } = &options.model else {
        return match (driver.model_api(), options.isolation) {
            (None, _) => refuse(
                format!("{} cannot be pointed at a mock model", target.host),
                "use --model real with your own account",
            ),
            (_, Some(Isolation::Open)) => {
                refuse("the mock model needs no network".to_owned(), "choose another value for --isolation")
            }
            _ => Ok(Vec::new()),
        };
    };
    if let Some(step) = scenario.steps().find(|step| step.is_scripted_only()) {
        return refuse(
            format!("the step `{step}` of `{}` needs the mock model", scenario.name()),
            "remove --model real, or remove the step",
        );
    }
    if options.isolation.is_some_and(|isolation| isolation != Isolation::Open) {
        return refuse("a real model cannot be reached with this --isolation".to_owned(), "remove --isolation");
    }
    if variables.is_empty() && sign_in.is_none() {
        return refuse(
            "a real model needs a key, and the host gets none of yours unless you name it".to_owned(),
            "add --pass-env NAME or --sign-in FILE",
        );
    }
    sign_in.iter().try_for_each(|file| std::fs::File::open(file).map(drop).map_err(doing("read", file)))?;
    let read = |name: &String| {
        let shown = name.split('=').next().unwrap_or_default();
        if shown == "HOME" {
            return Err(LiveError::Refused {
                what: "the host always gets a throwaway HOME".to_owned(),
                help: "use --sign-in to copy a sign-in file from your home folder",
            });
        }
        let unset = |_| LiveError::Refused {
            what: format!("the variable {shown} is not set"),
            help: "export the variable, and pass only its name to --pass-env",
        };
        Ok((name.clone(), std::env::var(name).map_err(unset)?))
    };
    variables.iter().map(read).collect()
}
