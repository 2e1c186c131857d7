//! Codex in a user's project, through its app server, which is the only surface that reports on hooks.

use super::app_server::AppServer;
use super::overrides;
use super::overrides::Overrides;
use super::reports::Rpc;
use super::{Codex, INTERFACE, codex_home, in_terminal, settings};
use crate::drivers::client::{RECORDER_MARK, add_variables, own_hooks, stub_ending};
use crate::drivers::common::{write, write_bytes};
use crate::drivers::install::{by_market, full_name, install_all, is_first_of_its_market, set_up, write_marketplace};
use crate::drivers::streaming::items;
use crate::drivers::{Connection, Driver, RunContext};
use crate::observation::{ListedHook, Listing};
use crate::protocol::{Opening, ProjectSession};
use hostcontract_base::json::merge;
use hostcontract_predict::config::{Document, Plugin};
use serde_json::{Value, json};
use std::io;
use std::process::Command;

/// Gives the host's words if it refuses.
async fn install(
    context: &RunContext<'_>,
    project: &ProjectSession,
    plugin: &Plugin,
) -> io::Result<Result<(), String>> {
    let market = plugin.folder.parent().unwrap_or(&plugin.folder);
    let host = |words: &[&str]| {
        let mut command = Codex.command(context);
        command
            .args(["-c", "features.plugins=true", "plugin"])
            .args(words)
            .current_dir(context.plan.scratch.workspace());
        command
    };
    if is_first_of_its_market(project, plugin)
        && let Err(said) = set_up(context, host(&["marketplace", "add", &market.to_string_lossy()])).await?
    {
        return Ok(Err(said));
    }
    set_up(context, host(&["add", &full_name(plugin)])).await
}

/// Writes the user's config, with all that the case has put there.
fn configure(context: &RunContext<'_>, project: &ProjectSession) -> io::Result<()> {
    let (scratch, mut config) = (&context.plan.scratch, settings(context)?);
    let file = Codex.settings_file(scratch);
    if let Some(config) = config.as_object_mut() {
        config.retain(|key, _| key != "approval_policy" && key != "sandbox_mode");
    }
    config["features"]["plugins"] = json!(!project.plugins.is_empty() || project.has_installed_plugins);
    for folder in [&project.root, &project.folder] {
        config["projects"][&*folder.to_string_lossy()]["trust_level"] =
            json!(if project.loads_project { "trusted" } else { "untrusted" });
    }
    if let Ok(theirs) = Document::read(&file) {
        let invalid = |error: &_| io::Error::other(format!("in the case's ~/.codex/config.toml, {error}"));
        theirs.syntax_error.as_ref().map_or(Ok(()), |error| Err(invalid(&error.message)))?;
        merge(&mut config, theirs.root);
    }
    // The user's trust in a hook goes by its place in its list, so ours come last.
    merge(&mut config["hooks"], own_hooks(context, project).into());
    match &project.user_config {
        Some((name, text)) if name.ends_with(".toml") => {
            let theirs: Value = toml::from_slice(text).map_err(io::Error::other)?;
            merge(&mut config["hooks"], theirs.get("hooks").cloned().unwrap_or(json!({})));
        }
        Some((_, text)) => write_bytes(&codex_home(scratch).join("hooks.json"), text)?,
        None => {}
    }
    write(&file, toml::to_string(&config).map_err(io::Error::other)?)
}

/// Settings from flags overrule the project's.
fn command(context: &RunContext<'_>, project: &ProjectSession, more: &Value) -> io::Result<Command> {
    let (scratch, mut command) = (&context.plan.scratch, Codex.command(context));
    // The host starts the account's shell and no other. Before its command, bash reads the file that BASH_ENV names,
    // and zsh the file .zshenv in ZDOTDIR.
    let stub = scratch.stub(".zshenv");
    write(&stub, stub_ending(scratch))?;
    let mut overruled = json!({
        "model_provider": "standin",
        "approvals_reviewer": "user",
        "features.shell_snapshot": false,
    });
    if !project.has_real_shell {
        overruled["shell_environment_policy.set.BASH_ENV"] = json!(stub);
        overruled["shell_environment_policy.set.ZDOTDIR"] = json!(stub.parent());
        overruled["shell_environment_policy.include_only"] = json!([]);
        // In the host's sandbox, bash cannot ask whether its input is a socket. At the top level it then takes itself for
        // a remote shell, skips BASH_ENV, and runs the command.
        overruled["shell_environment_policy.set.SHLVL"] = json!("1");
    }
    if project.is_a_proof() {
        overruled["features.hooks"] = json!(false);
    }
    merge(&mut overruled, more.clone());
    for (key, value) in overruled.as_object().into_iter().flatten() {
        command.args(["-c", &format!("{key}={}", toml::Value::try_from(value).map_err(io::Error::other)?)]);
    }
    add_variables(&mut command, project);
    Ok(command)
}

/// `listed` is the host's answer about the project's folder, and `inbox` has what it has said besides.
fn listing<'m>(context: &RunContext<'_>, listed: &Value, inbox: impl Iterator<Item = &'m Value>) -> Listing {
    let hook = |hook: &Value| {
        let mut events = context.plan.events.iter().map(|event| &event.name);
        let event = events.find(|name| hook["eventName"].as_str().is_some_and(|own| own.eq_ignore_ascii_case(name)))?;
        let (command, file) =
            (hook["command"].as_str().map(str::to_owned), hook["sourcePath"].as_str().map(Into::into));
        let is_the_users = !command.as_ref().is_some_and(|command| command.contains(RECORDER_MARK));
        let is_untrusted = ["untrusted", "modified"].iter().any(|status| hook["trustStatus"] == *status);
        let is_switched_off = hook["enabled"] == false;
        is_the_users.then(|| ListedHook { event: event.clone(), command, file, is_untrusted, is_switched_off })
    };
    let warnings =
        inbox.filter(|message| message["method"] == "configWarning" && message["params"]["path"].is_string());
    let of_rules = warnings.filter(|message| message["params"]["path"].to_string().contains(".rules"));
    let errors = (items(&listed["errors"]).filter_map(|error| error["message"].as_str()))
        .chain(items(&listed["warnings"]).filter_map(Value::as_str).filter(|text| text.starts_with("failed to ")))
        .chain(of_rules.filter_map(|message| message["params"]["details"].as_str()));
    Listing {
        order_of_reports: Vec::new(),
        refusals: Vec::new(),
        hooks: Some(items(&listed["hooks"]).filter_map(hook).collect()),
        errors: errors
            .map(|error| format!("says: {}", hostcontract_base::text::join(error.split_whitespace(), " ")))
            .collect(),
    }
}

pub(super) async fn open<'a>(
    context: &'a RunContext<'a>,
    project: &ProjectSession,
    resumed: Option<String>,
) -> io::Result<(Connection, Opening)> {
    let mut refusals = Vec::new();
    if resumed.is_none() {
        let scratch = &context.plan.scratch;
        for (market, plugins) in by_market(project) {
            let source = |plugin: &Plugin| json!({ "source": "local", "path": format!("./{}", plugin.name) });
            write_marketplace(&scratch.plugins().join(market), ".agents/plugins/marketplace.json", &plugins, source)?;
        }
        let install = async |plugin: &Plugin| install(context, project, plugin).await;
        refusals = install_all(context, project, &codex_home(scratch), install).await?;
        configure(context, project)?;
    }
    // It goes on without a config that it has rejected, and then misses only our model.
    let explained = |error| match std::fs::read_to_string(context.plan.scratch.stderr()) {
        Ok(said) if said.contains("Model provider") && said.contains("not found") => {
            io::Error::other("it has rejected ~/.codex/config.toml (start `codex` to see the mistake)")
        }
        _ => error,
    };
    let mut server =
        AppServer::start(context, command(context, project, &json!({}))?, None).await.map_err(explained)?;
    let listed = server.trust_listed_hooks().await?;
    let mut listing = listing(context, &listed, server.host.take_unread().iter());
    if let Some(error) = items(&listed["errors"]).find_map(|error| error["message"].as_str()) {
        return Err(io::Error::other(format!("it refused to start: {error}")));
    }
    listing.refusals = refusals;
    let Overrides { settings, is_read_only, opening } =
        overrides::choose(context, project, &mut server, listing).await?;
    if context.plan.is_in_a_terminal() {
        server.host.wait().await?;
        let session = resumed.as_deref().map(|id| if id.is_empty() { "--last" } else { id });
        let command = in_terminal(command(context, project, &settings)?, session);
        return Ok((Connection::terminal(context.start_in_terminal(&command, &INTERFACE).await?), opening));
    }
    let start = json!({ "cwd": project.folder, "config": settings });
    let mut opened = match resumed {
        Some(thread) => {
            server
                .request("thread/resume", json!({ "threadId": thread, "excludeTurns": true, "config": settings }))
                .await?
        }
        None => server.request("thread/start", start.clone()).await?,
    };
    let events = context.plan.events.iter().map(|event| event.name.clone()).collect();
    let (thread, hooks) = (opened["thread"]["id"].take(), listed["hooks"].clone());
    let client =
        Rpc { requests: context.requests.clone(), thread, turn: Value::Null, start, hooks, events, is_read_only };
    Ok((Connection::Pipes(server.host.into(), Box::new(client)), opening))
}
