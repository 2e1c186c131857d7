//! What a host keeps in its home during a session: installed plugins, and the transcript.

use super::launcher::Surroundings;
use super::payloads::Firing;
use crate::adapter::config::Plugin;
use crate::adapter::spec::Action;
use crate::json::{FieldPath, map_strings};
use crate::system::sandbox::{Links, copy_folder};
use crate::table::Contract;
use serde_json::json;
use std::path::{Path, PathBuf};
use std::{fs, io};

pub(super) fn install_plugins(
    contract: &Contract<'_>,
    plugins: &[Plugin],
    around: &Surroundings,
    scratch: &Path,
) -> io::Result<()> {
    for plugin in plugins {
        if !around.is_in_place {
            copy_folder(
                &plugin.folder,
                &around.plugin_root(contract, plugin),
                Links::Followed,
                &[&plugin.folder.join(".git"), scratch],
            )?;
        }
        let data = plugin
            .data_in(contract, &around.home)
            .filter(|_| contract.fact(|facts| &facts.makes_plugin_data) == Some(&true));
        data.map_or(Ok(()), fs::create_dir_all)?;
    }
    Ok(())
}

fn transcript_path(contract: &Contract<'_>, around: &Surroundings) -> Option<PathBuf> {
    let slot = |name: &str| {
        Some(if name == "home" { around.home.to_string_lossy().into_owned() } else { around.session.clone() })
    };
    Some(crate::text::fill(&contract.fact(|facts| &facts.transcript)?.path, slot).into())
}

/// Adds a prompt to the transcript, or for any other action the agent's answer.
pub(super) fn note(contract: &Contract<'_>, around: &Surroundings, action: &Action) -> io::Result<()> {
    let Some((rows, path)) = contract.fact(|facts| &facts.transcript).zip(transcript_path(contract, around)) else {
        return Ok(());
    };
    let (row, text) =
        if let Action::Prompt(text) = action { (&rows.user, text.as_str()) } else { (&rows.assistant, Action::ANSWER) };
    path.parent().map_or(Ok(()), fs::create_dir_all)?;
    crate::capture::append_line(
        &path,
        map_strings(row, &|template| template.replace("{text}", text)).to_string().as_bytes(),
    )
}

/// `firing` with this session's id and transcript, and with a command's output, in place of the samples.
pub(super) fn dressed(contract: &Contract<'_>, around: &Surroundings, firing: &Firing, action: &Action) -> Firing {
    let mut firing = firing.clone();
    if matches!(action, Action::Payload(_)) {
        return firing;
    }
    let path = json!(transcript_path(contract, around));
    let of_transcript = contract
        .fact(|facts| &facts.transcript)
        .into_iter()
        .flat_map(|rows| &rows.fields)
        .map(|key| (key, path.clone()));
    for (key, value) in of_transcript.chain([(&contract.table.identity.session, json!(around.session))]) {
        firing
            .payload
            .get_mut(key)
            .filter(|sample| sample.is_string())
            .into_iter()
            .for_each(|sample| *sample = value.clone());
    }
    if action.command().is_some() {
        let fields = contract.facts(|facts| &facts.output_field, Some(&firing.event));
        for field in fields.into_iter().filter_map(|row| row.value.parse::<FieldPath>().ok()) {
            field.put(&mut firing.payload, Some(&json!(Action::OUTPUT)));
        }
    }
    firing
}
