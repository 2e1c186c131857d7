//! Installs a project's plugins with the host's own commands, from the project's own marketplace.

use super::common::write;
use super::context::RunContext;
use super::earlier_installs::install_once;
use crate::protocol::ProjectSession;
use hostcontract_predict::config::{Document, Plugin};
use indexmap::IndexMap;
use serde_json::{Value, json};
use std::io;
use std::path::Path;
use std::process::Command;

/// Runs a command that sets something up. If it fails, gives what it said.
pub(super) async fn set_up(context: &RunContext<'_>, command: Command) -> io::Result<Result<(), String>> {
    let (mut process, mut output) = (context.start(command)?, String::new());
    process.close_stdin();
    while let Some(line) = process.next_line().await? {
        output = line;
    }
    if process.wait().await?.success() {
        return Ok(Ok(()));
    }
    let said = std::fs::read(context.plan.scratch.stderr())?;
    let said = format!("{output} {}", String::from_utf8_lossy(&said));
    Ok(Err(hostcontract_base::text::join(said.split_whitespace(), " ")))
}

/// Has `install` put each plugin into the host's folder of `settings`. Gives the host's words about each that it refuses.
/// The session goes on without those, as a user's would.
pub(super) async fn install_all(
    context: &RunContext<'_>,
    project: &ProjectSession,
    settings: &Path,
    install: impl AsyncFn(&Plugin) -> io::Result<Result<(), String>>,
) -> io::Result<Vec<String>> {
    std::fs::create_dir_all(settings)?;
    install_once(context, project, settings, async || {
        let mut refusals = Vec::new();
        for plugin in &project.plugins {
            let said = install(plugin).await?.err();
            refusals.extend(said.map(|said| format!("refused to install the plugin {}: {said}", plugin.name)));
        }
        Ok(refusals)
    })
    .await
}

/// The plugins of each marketplace.
pub(super) fn by_market(project: &ProjectSession) -> IndexMap<&str, Vec<&Plugin>> {
    let mut markets = IndexMap::<_, Vec<_>>::new();
    project.plugins.iter().for_each(|plugin| markets.entry(plugin.market.as_str()).or_default().push(plugin));
    markets
}

/// Whether the marketplace of `plugin` has still to be added when its turn comes.
pub(super) fn is_first_of_its_market(project: &ProjectSession, plugin: &Plugin) -> bool {
    project.plugins.iter().find(|other| other.market == plugin.market) == Some(plugin)
}

/// The entry of `plugin` in its marketplace, or null.
pub(super) fn entry_of(plugin: &Plugin) -> Value {
    let listed = plugin.listing.as_ref();
    listed.and_then(|(file, place)| Document::read(file).ok()?.root["plugins"].get(place).cloned()).unwrap_or_default()
}

/// What a user types to install `plugin`.
pub(super) fn full_name(plugin: &Plugin) -> String {
    let market = plugin.listing.as_ref().and_then(|(file, _)| Document::read(file).ok());
    let market = market.as_ref().and_then(|document| document.root["name"].as_str()).unwrap_or(&plugin.market);
    format!("{}@{market}", entry_of(plugin)["name"].as_str().unwrap_or(&plugin.name))
}

/// Writes the marketplace of `plugins` into `folder`. It is the project's own, if that has one, and otherwise a new
/// one at `usual_file`. A source that starts with `./` is replaced by `source`, which leads to the plugin's copy.
/// Any other stays as it is written, for the host to judge, and a link leads from there to the copy.
pub(super) fn write_marketplace(
    folder: &Path,
    usual_file: &str,
    plugins: &[&Plugin],
    source: impl Fn(&Plugin) -> Value,
) -> io::Result<()> {
    let own = plugins.iter().find_map(|plugin| Document::read(&plugin.listing.as_ref()?.0).ok());
    let Some(own) = own else {
        let entries =
            Vec::from_iter(plugins.iter().map(|plugin| json!({ "name": plugin.name, "source": source(plugin) })));
        let name = plugins.first().map(|plugin| &plugin.market);
        return write(
            &folder.join(usual_file),
            json!({ "name": name, "owner": { "name": "test" }, "plugins": entries }),
        );
    };
    let mut list = own.root.clone();
    for (plugin, (_, place)) in plugins.iter().filter_map(|plugin| Some((plugin, plugin.listing.as_ref()?))) {
        let base = own.root["metadata"]["pluginRoot"].as_str().unwrap_or_default();
        let Some(written) = list.pointer_mut(&format!("/plugins/{place}/source")) else { continue };
        let path =
            written.as_str().or(written["path"].as_str()).or(written["url"].as_str()).unwrap_or_default().to_owned();
        if path == "."
            || path.starts_with("./")
                && !path.contains("..")
                && (written.is_string() || ["local", "url"].iter().any(|kind| written["source"] == *kind))
                && source(plugin).get("path").is_some() | written.is_string()
        {
            *written = source(plugin);
        } else if !path.contains("..") && !path.starts_with('/') {
            let link = folder.join(base).join(&path);
            link.parent().map_or(Ok(()), std::fs::create_dir_all)?;
            // The copy may lie at that very place.
            if link.symlink_metadata().is_err() {
                hostcontract_sandbox::files::symlink(&plugin.folder, link)?;
            }
        }
    }
    let is_at_the_usual_place = own.path.ends_with(usual_file);
    let mut parts = own.path.iter().rev().take(2).collect::<Vec<_>>();
    parts.reverse();
    write(
        &if is_at_the_usual_place {
            folder.join(usual_file)
        } else {
            folder.join(std::path::PathBuf::from_iter(parts))
        },
        list,
    )
}
