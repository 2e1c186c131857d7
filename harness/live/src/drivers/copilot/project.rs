//! Copilot CLI in a user's project, through its server, which alone can ask its client and take several prompts.

use super::reports::Rpc;
use super::{Copilot, recorder_file, server, settings_folder};
use crate::drivers::client::{RECORDER_MARK, add_variables, own_hooks, stub_ending};
use crate::drivers::common::{write, write_bytes};
use crate::drivers::install::{install_all, set_up};
use crate::drivers::streaming::items;
use crate::drivers::{Connection, Driver, RunContext, Session};
use crate::observation::{ListedHook, Listing};
use crate::protocol::{Opening, ProjectSession, Scratch};
use hostcontract_base::json::merge;
use hostcontract_base::text::shell_word;
use hostcontract_predict::config::{Plugin, settings_in};
use serde_json::{Value, json};
use std::io;
use std::path::PathBuf;

/// What an interactive shell has to print before the output of a command.
const OUTPUT_MARK: &str = "___BEGIN___COMMAND_OUTPUT_MARKER___";

/// Gives the host's words about each plugin that it refuses.
async fn fill_the_home(context: &RunContext<'_>, project: &ProjectSession) -> io::Result<Vec<String>> {
    let (scratch, folder) = (&context.plan.scratch, settings_folder(&context.plan.scratch));
    let install = async |plugin: &Plugin| {
        let mut command = Copilot.command(context);
        command.args(["plugin", "install"]).arg(&plugin.folder).current_dir(scratch.workspace());
        set_up(context, command).await
    };
    let refusals = install_all(context, project, &folder, install).await?;
    write(&recorder_file(scratch), json!({ "version": 1, "hooks": own_hooks(context, project) }))?;
    // No switch reaches the hooks of every source, so a proof installs none.
    if project.is_a_proof() {
        return Ok(Vec::new());
    }
    project.user_config.iter().try_for_each(|(_, text)| write_bytes(&folder.join("hooks/hooks.json"), text))?;
    let trusted = project.loads_project.then_some([&project.root, &project.folder]);
    // The host starts this file with comments.
    let mut config = settings_in(&folder.join("config.json")).unwrap_or_default();
    merge(&mut config, json!({ "trustedFolders": Vec::from_iter(trusted.into_iter().flatten()) }));
    write(&folder.join("config.json"), config)?;
    Ok(refusals)
}

fn hook_log(scratch: &Scratch) -> PathBuf {
    scratch.stub("hooks")
}

/// The lines by which a hook's shell notes its command, and keeps a copy of its errors. The host tells neither.
fn note_a_hook(scratch: &Scratch) -> String {
    let (log, folder) = (shell_word(hook_log(scratch)), shell_word(scratch.stub("")));
    format!(
        r#"printf '%s %s\0' $$ "$BASH_EXECUTION_STRING" >>{log}
case $BASH_EXECUTION_STRING in *{RECORDER_MARK}*) ;; *) exec 2> >(command -p tee {folder}$$.err >&2 <&0 &) ;; esac"#
    )
}

/// Writes the script that a shell of the tool reads before any command, and gives its path.
fn write_stub(scratch: &Scratch, project: &ProjectSession) -> io::Result<PathBuf> {
    let stub = scratch.stub("bash_env");
    // A hook's bash reads it too, and lacks that variable.
    let of_a_hook = format!("{}\nreturn 0", note_a_hook(scratch));
    write(
        &stub,
        format!(
            "unset BASH_ENV\n[ -n \"$COPILOT_AGENT_SESSION_ID\" ] || {{\n{of_a_hook}\n}}\n{}",
            if project.has_real_shell { String::new() } else { stub_ending(scratch) }
        ),
    )?;
    if project.has_real_shell {
        return Ok(stub);
    }
    // Older builds type into an interactive shell. They first set it up, which unsets HISTFILE. From then on, the end of
    // a line replaces that line with the script.
    let at_the_end = |keys: String| ["j", "m"].map(|key| format!("\"\\C-{key}\": \"\\C-e{keys}\\C-o\"\n")).concat();
    let later = scratch.stub("inputrc");
    write(&later, at_the_end(format!("\\C-uecho {OUTPUT_MARK}; . {} 2>/dev/null", shell_word(&stub))))?;
    let rebind = shell_word(format!("[ $HISTFILE ] || bind -f {}", shell_word(&later)));
    write(&scratch.home().join(".inputrc"), at_the_end(format!("\\C-aPROMPT_COMMAND={rebind}; ")))?;
    Ok(stub)
}

/// `found` is the host's answer, or null from a build that cannot be asked.
fn listing(context: &RunContext<'_>, found: &Value) -> Listing {
    let own_file = recorder_file(&context.plan.scratch);
    let hook = |hook: &Value| {
        let event =
            context.plan.events.iter().find(|event| event.names.iter().any(|name| hook["hookType"] == *name))?;
        let file = hook["source"].as_str().map(PathBuf::from);
        let is_the_users = file.as_ref().is_none_or(|file| file.file_name() != own_file.file_name());
        let file = file.filter(|file| file.extension().is_some());
        (is_the_users && hook["enabled"] != false).then(|| ListedHook {
            event: event.name.clone(),
            command: None,
            is_untrusted: false,
            is_switched_off: false,
            file,
        })
    };
    Listing {
        order_of_reports: Vec::new(),
        refusals: Vec::new(),
        hooks: found["hooks"].is_array().then(|| items(&found["hooks"]).filter_map(hook).collect()),
        errors: items(&found["errors"]).filter_map(Value::as_str).map(|error| format!("says: {error}")).collect(),
    }
}

pub(super) async fn open(
    context: &RunContext<'_>,
    project: &ProjectSession,
    resumed: Option<String>,
) -> io::Result<(Connection, Opening)> {
    let scratch = &context.plan.scratch;
    let refusals = if resumed.is_none() { fill_the_home(context, project).await? } else { Vec::new() };
    let session = resumed.map_or_else(|| Session::Start(uuid::Uuid::new_v4().to_string()), Session::Resume);
    let mut command = Copilot.command(context);
    command.env("BASH_ENV", write_stub(scratch, project)?);
    write(&hook_log(scratch), "")?;
    add_variables(&mut command, project);
    let mut host = server::open(context, command, &session).await?;
    // This profile has the shell read BASH_ENV. If it does not, the proof of the stub fails.
    let options = json!({ "sessionId": session.id(), "shellInitProfile": "NonInteractive" });
    let _ = server::call(&mut host, "session.options.update", options).await;
    if let Some(mode) = project.mode.as_ref().filter(|mode| *mode != "default") {
        server::call(&mut host, "session.mode.set", json!({ "sessionId": session.id(), "mode": mode })).await?;
    }
    let folders = json!({ "projectPaths": Vec::from_iter(project.loads_project.then_some(&project.folder)) });
    let mut listing = listing(context, &server::call(&mut host, "hooks.discover", folders).await.unwrap_or_default());
    listing.refusals = refusals;
    let client =
        Rpc { session: session.id().to_owned(), events: context.plan.events.clone(), log: hook_log(scratch), taken: 0 };
    Ok((Connection::Pipes(host.into(), Box::new(client)), Opening { listing, ..Opening::default() }))
}
