//! Claude Code in a user's project. It reads the project's files itself, and all of ours come in through flags.

use super::listing;
use super::listing::Settings;
use super::stream::{QUESTION_TOOL, Stream};
use super::{Claude, INTERFACE, allowed_tools, server_settings, settings_folder, trust};
use crate::drivers::client::{RECORDER_MARK, add_variables, own_hooks, stub_ending};
use crate::drivers::common::{write, write_bytes};
use crate::drivers::install::{
    by_market, entry_of, full_name, install_all, is_first_of_its_market, set_up, write_marketplace,
};
use crate::drivers::{Connection, Driver, RunContext};
use crate::protocol::{Opening, ProjectSession, Purpose};
use crate::scenario::Permissions;
use hostcontract_cases::Action;
use hostcontract_predict::config::Plugin;
use hostcontract_tables::Meaning;
use serde_json::{Map, Value, json};
use std::io;

use std::process::Command;

pub(super) const REPORTING_FLAG: &str = "--include-hook-events";

/// With any of these, the host would leave the stand-in for a cloud's model.
const PROVIDERS: [&str; 5] = [
    "CLAUDE_CODE_USE_BEDROCK",
    "CLAUDE_CODE_USE_VERTEX",
    "CLAUDE_CODE_USE_FOUNDRY",
    "CLAUDE_CODE_USE_MANTLE",
    "CLAUDE_CODE_USE_ANTHROPIC_AWS",
];

/// A plugin from a folder runs where it is. One from a repository is copied to the host's cache, as a user's is.
/// Gives the host's words if it refuses.
async fn install(
    context: &RunContext<'_>,
    project: &ProjectSession,
    plugin: &Plugin,
) -> io::Result<Result<(), String>> {
    const COMMIT: &str = "git init -q . && echo '* -text -filter' >.git/info/attributes && git add -f . \
                          && git -c user.name=test -c user.email=test@example.com commit -q --allow-empty -m plugin";
    let mut commit = crate::drivers::isolated_command(context.plan, "/bin/sh".into());
    commit.args(["-c", COMMIT]).current_dir(&plugin.folder);
    set_up(context, commit).await?.map_err(|said| io::Error::other(format!("git cannot commit the plugin: {said}")))?;
    let (market, name) = (context.plan.scratch.markets().join(&plugin.market), full_name(plugin));
    let mut commands = vec![vec!["install", &name]];
    let path = market.to_string_lossy();
    if is_first_of_its_market(project, plugin) {
        commands.insert(0, vec!["marketplace", "add", &path]);
    }
    // Whoever tests a plugin that starts switched off means a user who has switched it on.
    if [plugin.stated(), entry_of(plugin)].iter().any(|stated| stated["defaultEnabled"] == false) {
        commands.push(vec!["enable", &name]);
    }
    for words in commands {
        let mut command = Claude.command(context);
        command.arg("plugin").args(words).current_dir(context.plan.scratch.workspace());
        match set_up(context, command).await? {
            Err(said) if said.contains("is reserved") => {
                let why = format!("only the host's vendor can offer a marketplace that is called `{}`", plugin.market);
                return Err(io::Error::new(io::ErrorKind::Unsupported, why));
            }
            Err(said) => return Ok(Err(said)),
            Ok(()) => {}
        }
    }
    Ok(Ok(()))
}

/// Settings from a flag overrule the project's.
fn settings(context: &RunContext<'_>, project: &ProjectSession) -> io::Result<Value> {
    let scratch = &context.plan.scratch;
    // The host also starts its shell to take a snapshot of it. Only a tool call ends by saving the folder.
    let shell = scratch.stub("bash");
    let save = format!(
        "all=$*; [ ! -e {0} ] || cat {0} >\"${{all##*>| }}\"",
        hostcontract_base::text::shell_word(scratch.shell_folder())
    );
    write(
        &shell,
        format!("#!/bin/sh\ncase $* in *'pwd -P >|'*) ;; *) exit 0 ;; esac\n{save}\n{}", stub_ending(scratch)),
    )?;
    hostcontract_sandbox::files::make_executable(&shell)?;
    let own = Claude.variables(context).into_iter().chain(PROVIDERS.map(|name| (name.to_owned(), String::new())));
    let mut variables: Map<_, _> = own.map(|(name, value)| (name, json!(value))).collect();
    variables.extend((!project.has_real_shell).then(|| (listing::SHELL.to_owned(), json!(shell))));
    let mut settings = json!({ "env": variables, "hooks": own_hooks(context, project) });
    if context.plan.is_in_a_terminal() {
        // A headless host starts them without asking.
        settings["enableAllProjectMcpServers"] = json!(true);
    }
    if project.is_a_proof() {
        settings["disableAllHooks"] = json!(true);
    }
    if project.seeks_permission() && project.has_no_hooks && !project.is_a_proof() {
        settings["permissions"]["ask"] = json!(["Bash"]);
    } else if project.seeks_permission() {
        // A rule would also be held against the command that a hook puts in its place, and deny that.
        let ask = json!({ "hookSpecificOutput": { "hookEventName": "PreToolUse", "permissionDecision": "ask" } });
        let handler =
            json!({ "type": "command", "command": format!("cat >/dev/null; echo '{ask}'; echo {RECORDER_MARK} >&2") });
        if let Some(groups) = settings["hooks"]["PreToolUse"].as_array_mut() {
            groups.push(json!({ "matcher": "Bash", "hooks": [handler] }));
        }
    }
    Ok(settings)
}

/// The tools that are allowed beforehand, where the host's own questions would only be in the way.
fn allowed_beforehand(context: &RunContext<'_>, project: &ProjectSession) -> Option<Vec<String>> {
    // A dialog does not show whether a rule has brought it about. A mode that refuses what is not allowed has to count.
    let mode = project.mode.clone().or_else(|| Settings::of_files(context, project).mode());
    let is_routine = context.plan.is_in_a_terminal() && !matches!(mode.as_deref(), Some("dontAsk" | "plan"));
    let named = project.triggers().filter_map(|trigger| match trigger.action.call() {
        Action::Mcp { server, tool, .. } => Some(super::model_api::mcp_name(server, tool)),
        // To allow one of these would switch it on, and they only read.
        Action::Tool { name, .. } if !["Glob", "Grep"].contains(&name.as_str()) => Some(name.clone()),
        _ => None,
    });
    (is_routine || project.purpose != Purpose::Case)
        .then(|| allowed_tools(context, Permissions::Allow).into_iter().chain(named).collect())
}

fn command(context: &RunContext<'_>, project: &ProjectSession) -> io::Result<Command> {
    let (scratch, mut command) = (&context.plan.scratch, Claude.command(context));
    let servers: Map<_, _> =
        context.servers.iter().map(|server| (server.name.clone(), server_settings(server))).collect();
    write(&scratch.0.join("mcp.json"), json!({ "mcpServers": servers }))?;
    write(&scratch.0.join("settings.json"), settings(context, project)?)?;
    add_variables(&mut command, project);
    if !context.plan.is_in_a_terminal() {
        command.args(["-p", "--input-format", "stream-json", "--output-format", "stream-json", "--verbose"]);
        command.args([REPORTING_FLAG, "--permission-prompt-tool", "stdio"]);
    }
    let mut mode = project.mode.as_deref();
    if let Some(allowed) = allowed_beforehand(context, project) {
        command.args(["--allowedTools", &allowed.join(",")]);
        // A terminal may start in a mode that needs the vendor's service.
        let has_its_own = project.purpose == Purpose::Case && Settings::of_files(context, project).mode().is_some();
        mode = mode.or((!has_its_own).then_some("default"));
    }
    command.args(mode.iter().flat_map(|mode| ["--permission-mode", mode]));
    command.arg("--settings").arg(scratch.0.join("settings.json")).arg("--mcp-config").arg(scratch.0.join("mcp.json"));
    if listing::may_have_functions(project) {
        command.arg("--debug-file").arg(super::mods::log_file(scratch));
    }
    command.args((!project.needs_servers).then_some("--strict-mcp-config"));
    command.args((!project.loads_project).then_some(["--setting-sources", "user"]).into_iter().flatten());
    Ok(command)
}

/// Gives the host's words about each plugin that it refuses.
async fn fill_the_home(context: &RunContext<'_>, project: &ProjectSession) -> io::Result<Vec<String>> {
    let scratch = &context.plan.scratch;

    // Some builds start in the mode `auto`, which asks the vendor's model. Every setting of the project outranks this one.
    if !Claude.settings_file(scratch).exists() {
        write(&Claude.settings_file(scratch), json!({ "permissions": { "defaultMode": "default" } }))?;
    }
    project.user_config.iter().try_for_each(|(_, text)| write_bytes(&Claude.settings_file(scratch), text))?;
    if project.triggers().any(|trigger| trigger.action == Action::Event(Meaning::PromptExpand.to_string())) {
        write(&settings_folder(scratch).join(format!("commands/{}.md", ProjectSession::COMMAND)), Action::PROMPT)?;
    }
    for (market, plugins) in by_market(project) {
        let source = |plugin: &Plugin| json!({ "source": "url", "url": format!("file://{}", plugin.folder.display()) });
        write_marketplace(&scratch.markets().join(market), ".claude-plugin/marketplace.json", &plugins, source)?;
    }
    let install = async |plugin: &Plugin| install(context, project, plugin).await;
    let refusals = install_all(context, project, &settings_folder(scratch), install).await?;
    // Someone who works in a project has trusted it.
    trust(scratch, &[&project.root, &project.folder])?;
    Ok(refusals)
}

pub(super) async fn open(
    context: &RunContext<'_>,
    project: &ProjectSession,
    resumed: Option<String>,
) -> io::Result<(Connection, Opening)> {
    let refusals = if resumed.is_none() { fill_the_home(context, project).await? } else { Vec::new() };
    let mut command = command(context, project)?;
    if let Some(session) = &resumed {
        command.args(if session.is_empty() { vec!["--continue"] } else { vec!["--resume", session] });
    }
    let (connection, mut opening) = if context.plan.is_in_a_terminal() {
        let settings = Settings::of_files(context, project);
        let (doubts, has_own_sandbox) = (settings.doubts(context), settings.has_sandbox());
        let terminal = context.start_in_terminal(&command, &INTERFACE).await?;
        (
            Connection::terminal(terminal),
            Opening { doubts, has_own_sandbox, runs_hooks_at_once: true, ..Opening::default() },
        )
    } else {
        let mut host = context.start(command)?;
        let (opening, settings) = listing::ask(context, project, &mut host).await?;
        let (session, has_ask_rules) = (resumed.unwrap_or_default(), settings.has_ask_rules());
        let is_a_question = |action: &Action| matches!(action, Action::Tool { name, .. } if name == QUESTION_TOOL);
        let functions_may_ask =
            project.has_functions && !project.triggers().any(|own| is_a_question(own.action.call()));
        let client = Stream { session, has_ask_rules, functions_may_ask, ..Stream::default() };
        (Connection::Pipes(host.into(), Box::new(client)), opening)
    };
    opening.listing.refusals = refusals;
    Ok((connection, opening))
}
