//! Groups the files that a user names into captures.
//!
//! `RUN.hooks.ndjson` belongs with `RUN.stream.ndjson` and `RUN.manifest.toml`, and `hooks.ndjson` with the
//! `stream.ndjson` and `manifest.toml` of its folder.

use super::{Capture, Input, Manifest};
use crate::table::{Channel, Tables};
use crate::toml_file::FileError;
use indexmap::IndexMap;
use std::path::{Path, PathBuf};
use std::sync::Arc;

/// Folders that are large and hold no logs.
const SKIPPED_FOLDERS: [&str; 2] = [".git", "node_modules"];

/// The start that a file shares with the others of its run, and its channel.
fn run_and_channel(path: &Path) -> Option<(PathBuf, Channel)> {
    let name = path.file_name()?.to_str()?;
    let name = name.strip_suffix(".gz").unwrap_or(name);
    let stem = name.strip_suffix(".ndjson").or_else(|| name.strip_suffix(".jsonl"))?;
    Channel::ALL.into_iter().find_map(|channel| {
        let run = stem.strip_suffix(&channel.to_string()).filter(|run| run.is_empty() || run.ends_with('.'))?;
        Some((path.with_file_name(format!("{run}{}", Manifest::FILE_NAME)), channel))
    })
}

/// Each file under `paths`, with the folder that it was found in. `-` stays as it is.
fn files(paths: &[PathBuf]) -> Result<IndexMap<PathBuf, Option<PathBuf>>, FileError> {
    let mut files = IndexMap::new();
    for path in paths {
        if path == Path::new("-") || !path.is_dir() {
            files.insert(path.clone(), None);
            continue;
        }
        let walk = walkdir::WalkDir::new(path).sort_by_file_name().into_iter();
        let before = files.len();
        for entry in walk
            .filter_entry(|entry| entry.depth() == 0 || !SKIPPED_FOLDERS.iter().any(|name| entry.file_name() == *name))
        {
            let entry = entry.map_err(|cause| FileError::new(path, cause, "check the folder's permissions"))?;
            if entry.path().is_file() {
                files.entry(entry.into_path()).or_insert_with(|| Some(path.clone()));
            }
        }
        if files.len() == before && !files.keys().any(|file| file.starts_with(path)) {
            return Err(FileError::new(path, "the folder holds no file", "name a capture, or a folder of them"));
        }
    }
    Ok(files)
}

/// The captures in `paths`: files, folders, or `-` for standard input.
///
/// A manifest is always taken from beside its hooks. Other channels count only where `paths` covers them.
pub fn discover(tables: &Tables, paths: &[PathBuf]) -> Result<Vec<Capture>, FileError> {
    let files = files(paths)?;
    let runs: foldhash::HashSet<PathBuf> = files
        .keys()
        .filter_map(|path| run_and_channel(path))
        .filter(|(_, channel)| *channel == Channel::Hooks)
        .map(|(run, _)| run)
        .collect();
    let globs: Vec<_> = tables
        .iter()
        .filter_map(|table| table.channels.get(&Channel::Transcripts))
        .flat_map(|section| &section.files)
        .collect();
    let is_transcript = |path: &Path| {
        path.file_name().is_some_and(|name| globs.iter().any(|glob| glob.matches(&name.to_string_lossy())))
    };

    let mut side = IndexMap::<PathBuf, Vec<(Channel, Input)>>::new();
    let (mut transcripts, mut captures) = (Vec::new(), Vec::new());
    for (path, found_in) in files {
        match run_and_channel(&path) {
            Some((run, channel)) if channel != Channel::Hooks && runs.contains(&run) => {
                side.entry(run).or_default().push((channel, Input::file(path)));
            }
            _ if runs.contains(&path) => {}
            _ if is_transcript(&path) => transcripts.push((Input::file(path), found_in)),
            run => {
                let hooks = if path == Path::new("-") { Input::stdin() } else { Input::file(path) };
                let run = run.filter(|(_, channel)| *channel == Channel::Hooks).map(|(run, _)| run);
                captures.push((run, Capture { found_in, ..Capture::new(hooks) }));
            }
        }
    }
    if captures.is_empty() {
        // They hold no hook payload, and reading them as captures says so.
        return Ok(transcripts
            .into_iter()
            .map(|(file, found_in)| Capture { found_in, ..Capture::new(file) })
            .collect());
    }
    let transcript_files: Arc<[Input]> = transcripts.into_iter().map(|(file, _)| file).collect();
    let complete = |(run, mut capture): (Option<PathBuf>, Capture)| {
        capture.transcript_files = Arc::clone(&transcript_files);
        if let Some(manifest) = run {
            capture.side = side.swap_remove(&manifest).unwrap_or_default();
            capture.manifest = manifest.is_file().then(|| Manifest::read(&manifest)).transpose()?;
            // A run's hooks are a capture even when they are empty, and that must not pass.
            capture.found_in = capture.found_in.filter(|_| capture.manifest.is_none());
        } else {
            capture = capture.or_server_log(tables);
        }
        Ok(capture)
    };
    captures.into_iter().map(complete).collect()
}
