//! Spares a host the installation of plugins that it has installed for an earlier case of the run.
//!
//! A host takes longer to install one plugin than to run a case. So its folder of settings is kept as the installation
//! has left it, and serves each case that has the very same plugins and starts with the very same settings.

use super::context::RunContext;
use crate::protocol::{ProjectSession, Scratch};
use hostcontract_sandbox::files;
use serde::{Deserialize, Serialize};

use std::hash::{DefaultHasher, Hash, Hasher};
use std::path::{Path, PathBuf};
use std::{fs, io};
use walkdir::WalkDir;

const LABEL: &str = "label.json";
const SETTINGS: &str = "settings";

#[derive(Serialize, Deserialize)]
struct Label {
    fingerprint: u64,
    /// The folder of the case that it was made for, which the host has written into its files.
    scratch: PathBuf,
}

fn replaced(content: &[u8], (old, new): (&Path, &Path)) -> Vec<u8> {
    let (old, new) = (old.as_os_str().as_encoded_bytes(), new.as_os_str().as_encoded_bytes());
    let (mut whole, mut copied) = (Vec::with_capacity(content.len()), 0);
    for start in memchr::memmem::find_iter(content, old) {
        whole.extend_from_slice(&content[copied..start]);
        whole.extend_from_slice(new);
        copied = start + old.len();
    }
    whole.extend_from_slice(&content[copied..]);
    whole
}

/// It covers all that the installation depends on, apart from the name of the case's folder.
fn fingerprint(context: &RunContext<'_>, project: &ProjectSession, settings: &Path) -> io::Result<u64> {
    let (scratch, mut hasher) = (&context.plan.scratch, DefaultHasher::new());
    let unnamed = (scratch.0.as_path(), Path::new(""));
    (&context.plan.program, context.plan.isolation.has_network()).hash(&mut hasher);
    project.plugins.iter().for_each(|plugin| (&plugin.market, &plugin.name).hash(&mut hasher));
    for folder in [&scratch.plugins(), &scratch.markets(), settings].into_iter().filter(|folder| folder.exists()) {
        for entry in WalkDir::new(folder).sort_by_file_name() {
            let entry = entry?;
            let (path, kind) = (entry.path(), entry.file_type());
            (path.strip_prefix(&scratch.0).ok(), kind, files::lacks_the_execute_bit(&entry.metadata()?))
                .hash(&mut hasher);
            if kind.is_symlink() {
                files::moved(&path.read_link()?, unnamed.0, unnamed.1).hash(&mut hasher);
            } else if kind.is_file() {
                replaced(&fs::read(path)?, unnamed).hash(&mut hasher);
            }
        }
    }
    Ok(hasher.finish())
}

/// Copies a folder, with the second path of `paths` wherever the first is written.
fn copy(from: &Path, to: &Path, paths: (&Path, &Path)) -> io::Result<()> {
    for entry in WalkDir::new(from) {
        let entry = entry?;
        let (path, kind) = (entry.path(), entry.file_type());
        let place = files::moved(path, from, to);
        if kind.is_dir() {
            fs::create_dir_all(place)?;
        } else if kind.is_symlink() {
            files::symlink(files::moved(&path.read_link()?, paths.0, paths.1), place)?;
        } else if kind.is_file() {
            fs::write(&place, replaced(&fs::read(path)?, paths))?;
            fs::set_permissions(place, entry.metadata()?.permissions())?;
        }
    }
    Ok(())
}

fn keep(scratch: &Scratch, settings: &Path, fingerprint: u64) -> io::Result<()> {
    let kept = scratch.installed();
    copy(settings, &kept.join(SETTINGS), (&scratch.0, &scratch.0))?;
    fs::write(kept.join(LABEL), serde_json::to_vec(&Label { fingerprint, scratch: scratch.0.clone() })?)
}

/// Leaves the host's folder of `settings` as `install` does, which gives the host's words about each plugin that it refuses.
pub(super) async fn install_once(
    context: &RunContext<'_>,
    project: &ProjectSession,
    settings: &Path,
    install: impl AsyncFnOnce() -> io::Result<Vec<String>>,
) -> io::Result<Vec<String>> {
    let Some(earlier) = &project.earlier_installs else { return install().await };
    let (scratch, fingerprint) = (&context.plan.scratch, fingerprint(context, project, settings)?);
    let mut labelled = fs::read_dir(earlier).into_iter().flatten().flatten().filter_map(|entry| {
        let label: Label = serde_json::from_slice(&fs::read(entry.path().join(LABEL)).ok()?).ok()?;
        Some((entry.path(), label))
    });
    if let Some((kept, label)) = labelled.find(|(_, label)| label.fingerprint == fingerprint) {
        files::remove_all(settings)?;
        return copy(&kept.join(SETTINGS), settings, (&label.scratch, &scratch.0)).map(|()| Vec::new());
    }
    let refusals = install().await?;
    if refusals.is_empty() {
        keep(scratch, settings, fingerprint)?;
    }
    Ok(refusals)
}
