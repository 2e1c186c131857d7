//! Finds the table files: the built-in ones, and a user's over them.

use super::compile::from_files;
use super::format::TableFile;
use super::support::Support;
use super::{Table, Target, TargetError};
use crate::file_error::FileError;
use crate::text_file::read_text;
use crate::toml_file::TomlFile;
use include_dir::{Dir, include_dir};
use std::collections::BTreeMap;
use std::hash::BuildHasher;
use std::path::{Path, PathBuf};

static BUILT_IN: Dir<'_> = include_dir!("$CARGO_MANIFEST_DIR/hosts");
/// The one folder of `hosts/` that is no host.
pub(crate) const SCENARIOS: &str = "scenarios";

type Folders = BTreeMap<String, Vec<TomlFile>>;

/// The TOML files that are embedded from `hosts/<folder>`.
pub(crate) fn built_in_files(folder: &str) -> Vec<TomlFile> {
    let files = BUILT_IN.get_dir(folder).into_iter().flat_map(Dir::files).filter(|file| is_toml(file.path()));
    files
        .map(|file| TomlFile {
            path: Path::new("hosts").join(file.path()),
            text: file.contents_utf8().unwrap_or_default().into(),
        })
        .collect()
}

fn is_toml(path: &Path) -> bool {
    path.extension().is_some_and(|extension| extension == "toml")
}

fn host_name(folder: &Path) -> Option<String> {
    let name = folder.file_name()?.to_string_lossy();
    (name != SCENARIOS && !name.starts_with('.')).then(|| name.into_owned())
}

fn built_in_folders() -> Folders {
    BUILT_IN
        .dirs()
        .filter_map(|folder| host_name(folder.path()))
        .map(|name| (name.clone(), built_in_files(&name)))
        .collect()
}

fn entries(folder: &Path) -> Result<Vec<PathBuf>, FileError> {
    let listed = std::fs::read_dir(folder).and_then(|entries| entries.map(|entry| Ok(entry?.path())).collect());
    let mut paths: Vec<PathBuf> =
        listed.map_err(|cause| FileError::new(folder, cause, "give a folder that holds one folder per host"))?;
    paths.sort();
    Ok(paths)
}

/// The table files under `folder`, each with its host and its text.
pub(crate) fn read_folder(folder: &Path) -> Result<Vec<(String, PathBuf, String)>, FileError> {
    let mut files = Vec::new();
    for host_folder in entries(folder)?.into_iter().filter(|path| path.is_dir()) {
        let Some(name) = host_name(&host_folder) else { continue };
        for path in entries(&host_folder)?.into_iter().filter(|path| is_toml(path)) {
            files.push((name.clone(), path.clone(), read_text(&path)?));
        }
    }
    Ok(files)
}

fn by_host(files: impl IntoIterator<Item = (String, PathBuf, String)>) -> Folders {
    let mut folders = Folders::new();
    for (host, path, text) in files.into_iter().filter(|(host, ..)| host_name(Path::new(host)).is_some()) {
        folders.entry(host).or_default().push(TomlFile { path, text: text.into() });
    }
    folders
}

pub(crate) fn is_whole(files: &[TomlFile]) -> bool {
    let parsed: Vec<TableFile> = files.iter().filter_map(|file| file.parse().ok()).collect();
    parsed.iter().any(|file| file.identity.is_some()) && parsed.iter().any(|file| !file.host.verified.is_empty())
}

/// The tables of all hosts.
#[derive(Debug)]
pub struct Tables(Vec<Table>);

impl Tables {
    /// The tables that ship with this release.
    pub fn built_in() -> Result<Self, FileError> {
        Self::from_folders(built_in_folders())
    }

    /// The built-in tables with the files of `folder/<host>/*.toml` laid over them.
    ///
    /// Files that have both an `[identity]` and verified builds are a whole table, and replace the built-in one.
    pub fn with_overlay(folder: &Path) -> Result<Self, FileError> {
        match read_folder(folder)? {
            files if files.is_empty() => Err(FileError::new(
                folder,
                "it holds no table",
                "put each host's files in a folder of its name, as in `<host>/events.toml`",
            )),
            files => Self::with_overlay_texts(files),
        }
    }

    /// As [`with_overlay`](Self::with_overlay), for files that are each given as their host, path and text.
    pub(crate) fn with_overlay_texts(
        files: impl IntoIterator<Item = (String, PathBuf, String)>,
    ) -> Result<Self, FileError> {
        let mut folders = built_in_folders();
        for (host, own) in by_host(files) {
            let earlier = folders.entry(host).or_default();
            if is_whole(&own) {
                earlier.clear();
            }
            earlier.extend(own);
        }
        Self::from_folders(folders)
    }

    #[cfg(feature = "cli")]
    pub(crate) fn keep(&mut self, is_kept: impl Fn(&str) -> bool) {
        self.0.retain(|table| is_kept(&table.name));
    }

    /// Only the tables in `files`, each given as its host, its path and its text.
    pub fn from_texts(files: impl IntoIterator<Item = (String, PathBuf, String)>) -> Result<Self, FileError> {
        Self::from_folders(by_host(files))
    }

    fn from_folders(folders: Folders) -> Result<Self, FileError> {
        let load = |(name, mut files): (String, Vec<TomlFile>)| {
            let mut support = Support::take_from(&mut files);
            // Only the embedded files borrow their text.
            let embedded = || files.iter().filter(|file| matches!(file.text, std::borrow::Cow::Borrowed(_)));
            support.overlaid = (1..files.len()).contains(&embedded().count()).then(|| embedded().cloned().collect());
            let texts = Vec::from_iter(files.iter().map(|file| &file.text));
            let hash_of_rows = foldhash::quality::FixedState::default().hash_one(texts);
            Ok(Table { support, hash_of_rows, ..from_files(&name, &files)? })
        };
        // This is most of the time that a small check takes.
        std::thread::scope(|scope| {
            let loading: Vec<_> = folders.into_iter().map(|folder| scope.spawn(move || load(folder))).collect();
            loading
                .into_iter()
                .map(|thread| thread.join().unwrap_or_else(|panic| std::panic::resume_unwind(panic)))
                .collect::<Result<_, _>>()
                .map(Self)
        })
    }

    /// The tables, by the name of their host.
    pub fn iter(&self) -> std::slice::Iter<'_, Table> {
        self.0.iter()
    }

    /// The table that describes `target`.
    pub fn get(&self, target: &Target) -> Result<&Table, TargetError> {
        let unknown = || TargetError::unknown("host", &target.host, self.iter().map(Table::name));
        let table = self.iter().find(|table| table.name == target.host).ok_or_else(unknown)?;
        table.profiles.validate(target)?;
        Ok(table)
    }

    /// The JSON Schema of a table file.
    pub fn file_schema() -> serde_json::Value {
        schemars::schema_for!(TableFile).to_value()
    }
}
