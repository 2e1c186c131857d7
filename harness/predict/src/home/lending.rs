//! Fills the throwaway home of one case. Large folders are lent to it, and what is changed in them is thrown away.

use super::package_caches::PackageManager;
use crate::config::{Adapter, Loaded, Loose};
use crate::lint::scripts_of;
use hostcontract_cases::Case;
use hostcontract_sandbox::{Sandbox, files};
use hostcontract_tables::{ConfigSection, Contract};
use indexmap::IndexMap;
use std::path::{Path, PathBuf};
use std::{fs, io};

/// The folders that an installer fills with other people's files.
const BULKY: [&str; 9] = ["node_modules", "site-packages", ".venv", "venv", ".git", ".cache", ".npm", ".bun", "pkg"];
/// Without an overlay, a lent folder takes new files down to this depth, where package managers keep their locks.
const WRITABLE_DEPTH: usize = 3;
/// The files with which a cache keeps backups and git away from itself.
const MARKERS: [&str; 3] = ["CACHEDIR.TAG", ".gitignore", ".git"];

pub(crate) struct Furnishing<'a> {
    adapter: &'a Adapter,
    config: Option<&'a ConfigSection>,
    managers: Vec<&'static PackageManager>,
    /// Each with the variable that names it.
    caches: Vec<(&'static str, PathBuf)>,
    /// Each with its path in the home.
    linked: Vec<(PathBuf, PathBuf)>,
}

/// With none, git would refuse to commit.
pub(super) fn give_git_an_identity(home: &Path) -> io::Result<()> {
    fs::create_dir_all(home)?;
    fs::write(home.join(".gitconfig"), "[user]\n\tname = test\n\temail = test@example.com\n")
}

/// Makes `place` a folder of links to what `real` holds, or at depth 0 one link. What is there already stays.
fn link_tree(real: &Path, place: &Path, depth: usize) -> io::Result<()> {
    if place.is_symlink() || place.is_file() {
        return Ok(());
    }
    if !real.is_dir() || depth == 0 && !place.exists() {
        place.parent().map_or(Ok(()), fs::create_dir_all)?;
        return if place.exists() { Ok(()) } else { files::symlink(real, place) };
    }
    fs::create_dir_all(place)?;
    // A package manager has to be able to open its locks and its marker files for writing, and makes them anew.
    let is_made_anew = |entry: &fs::DirEntry| {
        let name = entry.file_name().to_string_lossy().into_owned();
        name.ends_with(".lock") || MARKERS.contains(&name.as_str()) && entry.path().is_file()
    };
    let entries = fs::read_dir(real)?.flatten().filter(|entry| !is_made_anew(entry));
    entries.into_iter().try_for_each(|entry| {
        // uv installs from its archive file by file, and fails if a package's folder is a link, or has one.
        let is_an_archive = entry.file_name().to_string_lossy().starts_with("archive-v");
        link_tree(
            &entry.path(),
            &place.join(entry.file_name()),
            if is_an_archive { 0 } else { depth.saturating_sub(1) },
        )
    })
}

fn lend(sandbox: &Sandbox, real: &Path, place: &Path) -> io::Result<()> {
    // Nothing may be made through an earlier link, which leads to the user's own files.
    if place.ancestors().any(Path::is_symlink) {
        return Ok(());
    }
    link_tree(real, place, if sandbox.holds(real) { 0 } else { WRITABLE_DEPTH })
}

fn copy_tree(sandbox: &Sandbox, from: &Path, to: &Path) -> io::Result<()> {
    fs::create_dir_all(to)?;
    for entry in fs::read_dir(from)? {
        let (entry, place) = entry.map(|entry| (entry.path(), to.join(entry.file_name())))?;
        match entry.read_link() {
            Ok(target) => files::remove_all(&place).and_then(|()| files::symlink(target, &place))?,
            Err(_) if entry.is_dir() && BULKY.iter().any(|name| entry.ends_with(name)) => {
                lend(sandbox, &entry, &place)?
            }
            Err(_) if entry.is_dir() => copy_tree(sandbox, &entry, &place)?,
            Err(_) if entry.is_file() => _ = fs::copy(&entry, &place)?,
            Err(_) => {}
        }
    }
    Ok(())
}

impl<'a> Furnishing<'a> {
    pub(crate) fn plan(contract: &'a Contract<'a>, (adapter, loaded): (&'a Adapter, &Loaded), case: &Case) -> Self {
        let mut texts = Vec::from_iter(case.preparation.setup.iter().chain(case.preparation.files.values()).cloned());
        let loose = if let Some(Loose::Command(command, _)) = &adapter.loose { Some(command) } else { None };
        let loose = loose.map(|command| crate::config::Handler::new(command, &adapter.folder));
        for handler in loaded.handlers.iter().chain(&loose) {
            texts.extend(
                scripts_of(contract, handler).into_iter().map(|(_, text)| text).chain([handler.command.clone()]),
            );
        }
        let (config, home) = (contract.table.config.as_ref(), adapter.home.as_ref());
        let installed = home.filter(|home| !home.is_the_users).map(|home| &*home.folder);
        let managers = Vec::from_iter(PackageManager::needed_by(&texts));
        let caches = managers.iter().flat_map(|manager| manager.folders(installed)).collect();
        let users = home.filter(|home| home.is_the_users).zip(config);
        let linked = users.map(|(home, config)| home.linked_files(config, &texts)).unwrap_or_default();
        Self { adapter, config, managers, caches, linked }
    }

    /// The real folders that should take changes, where the system can throw those away.
    pub(crate) fn lent_folders(&self) -> Vec<PathBuf> {
        let installed = self.adapter.home.iter().filter(|home| !home.is_the_users).map(|home| &home.folder);
        let plugins = self.adapter.plugins.iter().filter(|plugin| plugin.is_installed).map(|plugin| &plugin.folder);
        let all = self
            .caches
            .iter()
            .map(|(_, real)| real)
            .chain(self.linked.iter().map(|(real, _)| real))
            .chain(installed)
            .chain(plugins);
        all.filter(|real| real.is_dir()).flat_map(|real| real.canonicalize()).collect()
    }

    pub(crate) fn hidden_files(&self) -> Vec<PathBuf> {
        let all = self.adapter.home.iter().flat_map(|home| &home.hidden);
        all.filter(|path| !path.starts_with(&self.adapter.root)).cloned().collect()
    }

    /// Gives the variables that lead to the package caches.
    pub(crate) fn fill(&self, sandbox: &Sandbox, home: &Path) -> io::Result<IndexMap<String, String>> {
        give_git_an_identity(home)?;
        match self.adapter.home.as_ref().zip(self.config) {
            Some((users, config)) if users.is_the_users => {
                let (settings, root) = (home.join(&config.home.path), sandbox.inside(&self.adapter.root));
                for (name, text) in
                    users.copied_files(config, &[(&users.settings, &settings), (&self.adapter.root, &root)])
                {
                    settings.join(&name).parent().map_or(Ok(()), fs::create_dir_all)?;
                    fs::write(settings.join(name), text)?;
                }
                for (real, inside) in &self.linked {
                    // The host's own files are added to these later, so none of them may be a link itself.
                    let is_filled = config
                        .set_up
                        .files
                        .iter()
                        .any(|row| Path::new(&config.home.path).join(&row.path).starts_with(inside));
                    if is_filled && real.is_dir() {
                        fs::create_dir_all(home.join(inside))?;
                    }
                    lend(sandbox, real, &home.join(inside))?;
                }
            }
            Some((installed, _)) => copy_tree(sandbox, &installed.folder, home)?,
            None => {}
        }
        let mut variables = IndexMap::new();
        for (variable, real) in &self.caches {
            let place = if sandbox.holds(real) { real.clone() } else { home.join(".package-caches").join(variable) };
            if place != *real {
                lend(sandbox, real, &place)?;
            }
            variables.insert((*variable).to_owned(), place.to_string_lossy().into_owned());
        }
        for manager in &self.managers {
            let offline = manager.offline.iter().filter(|_| !sandbox.access().network);
            variables.extend(offline.map(|(name, value)| ((*name).to_owned(), (*value).to_owned())));
            // An address may have a password in it.
            let mirrors =
                manager.mirrors.iter().filter_map(|name| Some(((*name).to_owned(), std::env::var(name).ok()?)));
            variables
                .extend(mirrors.map(|(name, url)| (name, regex::regex!("//[^/@]*@").replace(&url, "//").into_owned())));
        }
        Ok(variables)
    }
}

#[cfg(all(test, unix))]
mod tests {
    use super::*;

    #[test]
    fn a_lent_cache_of_uv_takes_new_markers_and_has_no_link_inside_its_archive() {
        let scratch = hostcontract_sandbox::ScratchFolder::new().unwrap();
        let (real, place) = (scratch.path().join("real"), scratch.path().join("place"));
        fs::create_dir_all(real.join("archive-v0/id/yaml")).unwrap();
        fs::write(real.join("CACHEDIR.TAG"), "").unwrap();
        link_tree(&real, &place, WRITABLE_DEPTH).unwrap();
        assert!(fs::File::create_new(place.join("CACHEDIR.TAG")).is_ok());
        assert!(
            ["id", "id/yaml"].iter().all(|inside| {
                place.join("archive-v0").join(inside).symlink_metadata().is_ok_and(|own| own.is_dir())
            })
        );
    }
}
