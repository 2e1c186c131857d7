//! Reads and replaces the files that people write, with errors that point into those that are TOML.

use crate::text::{clip, suggestion};
use encoding_rs::{Encoding, UTF_8, UTF_16BE, UTF_16LE};
use serde::Deserialize;
use serde::de::DeserializeOwned;
use std::borrow::Cow;
use std::fmt;
use std::io::{Read, Write};
#[cfg(unix)]
use std::os::unix::fs::MetadataExt;
use std::path::{Path, PathBuf};
use toml::de::{DeTable, DeValue};

/// The one version of every stored format so far.
pub(crate) const FORMAT: u32 = 1;
pub(crate) const BYTE_ORDER_MARK: char = '\u{feff}';
const SIZE_LIMIT: u64 = 16 << 20;

/// A mistake in a table, scenario or manifest.
#[derive(Debug, Clone, PartialEq, Eq, thiserror::Error)]
#[non_exhaustive]
pub struct FileError {
    /// The file.
    pub path: PathBuf,
    /// The line, counted from 1, where one is to blame.
    pub line: Option<usize>,
    /// What is wrong.
    pub message: String,
    /// What to do about it.
    pub help: String,
}

impl FileError {
    pub(crate) fn new(path: &Path, message: impl fmt::Display, help: impl Into<String>) -> Self {
        Self { path: path.to_owned(), line: None, message: message.to_string(), help: help.into() }
    }
}

impl fmt::Display for FileError {
    fn fmt(&self, out: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(out, "{}", self.path.display())?;
        if let Some(line) = self.line {
            write!(out, ":{line}")?;
        }
        write!(out, ": {}; {}", self.message, self.help)
    }
}

/// A mistake that shows only after parsing, and the keys that lead to it.
#[derive(Debug)]
pub(crate) struct Mistake {
    pub keys: Vec<String>,
    pub message: String,
    pub help: String,
}

impl Mistake {
    pub fn new(keys: &[&str], message: impl Into<String>, help: impl Into<String>) -> Self {
        let keys = keys.iter().map(|&key| key.to_owned()).collect();
        Self { keys, message: message.into(), help: help.into() }
    }

    pub fn unknown<'a>(keys: &[&str], what: &str, written: &str, known: impl IntoIterator<Item = &'a str>) -> Self {
        Self::new(keys, format!("unknown {what} `{written}`"), suggestion(written, known))
    }
}

/// A text file as it is saved, with its byte-order mark and its line ends.
pub(crate) struct SavedText {
    pub text: String,
    pub encoding: &'static Encoding,
}

impl SavedText {
    /// The one place where the bytes of a file that people write become text.
    pub fn read(path: &Path) -> Result<Self, FileError> {
        let mut bytes = Vec::new();
        std::fs::File::open(path)
            .and_then(|file| file.take(SIZE_LIMIT + 1).read_to_end(&mut bytes))
            .map_err(|cause| FileError::new(path, cause, "check the path and its permissions"))?;
        if bytes.len() as u64 > SIZE_LIMIT {
            return Err(FileError::new(path, "the file is over the limit of 16 MiB", "split it"));
        }
        let encoding = Encoding::for_bom(&bytes).map_or(UTF_8, |(encoding, _)| encoding);
        let text = encoding.decode_without_bom_handling_and_without_replacement(&bytes);
        let invalid = || FileError::new(path, format!("it is not valid {}", encoding.name()), "save the file as UTF-8");
        Ok(Self { text: text.ok_or_else(invalid)?.into_owned(), encoding })
    }

    /// The text as it would be in a plain file.
    pub fn plain(&self) -> String {
        self.text.trim_start_matches(BYTE_ORDER_MARK).replace("\r\n", "\n")
    }

    /// `plain` with the byte-order mark and the line ends of this file.
    #[cfg(feature = "cli")]
    pub fn with_text(&self, plain: &str) -> String {
        let mark = self.text.chars().take(1).filter(|first| *first == BYTE_ORDER_MARK);
        mark.chain(if self.text.contains("\r\n") { plain.replace('\n', "\r\n") } else { plain.to_owned() }.chars())
            .collect()
    }
}

/// The text of a file, the same however it was saved.
pub(crate) fn read_text(path: &Path) -> Result<String, FileError> {
    SavedText::read(path).map(|saved| saved.plain())
}

/// Replaces `path` in one step, keeping its encoding, permissions and owner, and makes its folder if need be.
pub(crate) fn write_text(path: &Path, text: &str) -> Result<(), FileError> {
    let bytes: Vec<u8> = match SavedText::read(path).map(|old| old.encoding) {
        Ok(encoding) if text.starts_with(BYTE_ORDER_MARK) && encoding == UTF_16LE => {
            text.encode_utf16().flat_map(u16::to_le_bytes).collect()
        }
        Ok(encoding) if text.starts_with(BYTE_ORDER_MARK) && encoding == UTF_16BE => {
            text.encode_utf16().flat_map(u16::to_be_bytes).collect()
        }
        _ => text.into(),
    };
    let write = || {
        let path = path.canonicalize().or_else(|_| std::path::absolute(path))?;
        let folder = path.parent().ok_or(std::io::ErrorKind::NotFound)?;
        std::fs::create_dir_all(folder)?;
        let mut file = tempfile::Builder::new().make_in(folder, |path| std::fs::File::create_new(path))?;
        if let Ok(old) = std::fs::metadata(&path) {
            // Only root may give a file away, and anyone else's copy has to do as it is.
            #[cfg(unix)]
            let _ = std::os::unix::fs::fchown(file.as_file(), Some(old.uid()), Some(old.gid()));
            file.as_file().set_permissions(old.permissions())?;
        }
        file.write_all(&bytes).and_then(|()| file.as_file().sync_all())?;
        file.persist(&path).map(drop).map_err(|error| error.error)
    };
    write().map_err(|cause| FileError::new(path, cause, "check the path, its permissions and the free space"))
}

#[derive(Debug, Clone)]
pub(crate) struct TomlFile {
    pub path: PathBuf,
    pub text: Cow<'static, str>,
}

impl TomlFile {
    pub fn read(path: &Path) -> Result<Self, FileError> {
        Ok(Self { path: path.to_owned(), text: read_text(path)?.into() })
    }

    pub fn parse<T: DeserializeOwned>(&self) -> Result<T, FileError> {
        let document = DeTable::parse(&self.text).map_err(|error| self.explain(&error))?;
        // A later format may differ in any other way, so its number is judged first.
        let format = document.get_ref().get("format");
        let number = format.and_then(|value| value.get_ref().as_integer());
        if number.is_none_or(|number| number.as_str() != FORMAT.to_string()) {
            let line = Some(format.map_or(1, |value| self.line_at(value.span().start)));
            let error = match number {
                Some(number) => FileError::new(
                    &self.path,
                    format!("format {number} is unknown to this release, which reads format {FORMAT}"),
                    "upgrade hostcontract",
                ),
                None => FileError::new(
                    &self.path,
                    "the file does not state its format",
                    format!("make `format = {FORMAT}` its first line"),
                ),
            };
            return Err(FileError { line, ..error });
        }
        <T as Deserialize>::deserialize(toml::de::Deserializer::from(document)).map_err(|error| self.explain(&error))
    }

    pub fn line_at(&self, offset: usize) -> usize {
        let before = self.text.as_bytes().get(..offset).unwrap_or_default();
        memchr::memchr_iter(b'\n', before).count() + 1
    }

    fn explain(&self, error: &toml::de::Error) -> FileError {
        let full = error.message().trim_end();
        let names: Vec<&str> = full.split('`').skip(1).step_by(2).collect();
        // serde words these as "unknown field `x`, expected one of `a`, `b`".
        let (message, help) = match (full.split_once(", expected "), names.split_first()) {
            (Some((message, _)), Some((written, known))) if full.starts_with("unknown ") => {
                (message, suggestion(written, known.iter().copied()))
            }
            (Some((message, expected)), _) if expected.starts_with("struct ") => {
                (message, "write a table here".to_owned())
            }
            (Some((message, expected)), _) => (message, format!("write {expected}")),
            _ if full.starts_with("missing field") => (full, "add it".to_owned()),
            _ => (full, "correct the TOML on this line".to_owned()),
        };
        let line = error.span().map(|span| self.line_at(span.start));
        FileError { line, ..FileError::new(&self.path, clip(message, 200), help) }
    }

    /// How many of `keys` this file has, and the line of the last of those.
    pub fn follow(&self, keys: &[String]) -> (usize, Option<usize>) {
        let Ok(document) = DeTable::parse(&self.text) else { return (0, None) };
        let root = DeValue::Table(document.into_inner());
        let mut value = &root;
        let mut reached = (0, None);
        for (depth, key) in keys.iter().enumerate() {
            let next = match (value, key.parse::<usize>()) {
                (DeValue::Array(items), Ok(index)) => items.get(index),
                (DeValue::Table(table), _) if table.contains_key(key.as_str()) => table.get(key.as_str()),
                // One row may stand where a list of rows can.
                (_, Ok(0)) => continue,
                _ => None,
            };
            let Some(next) = next else { break };
            reached = (depth + 1, Some(self.line_at(next.span().start)));
            value = next.get_ref();
        }
        reached
    }
}

/// Blames the file that holds most of the mistake's keys; of several, the last, since it overrides.
pub(crate) fn blame(files: &[TomlFile], mistake: Mistake) -> FileError {
    let places = files.iter().map(|file| (file.follow(&mistake.keys), file));
    let (line, path) = places
        .max_by_key(|((depth, _), _)| *depth)
        .map(|((_, line), file)| (line, file.path.clone()))
        .unwrap_or_default();
    FileError { path, line, message: mistake.message, help: mistake.help }
}
