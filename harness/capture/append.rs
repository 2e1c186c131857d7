//! Writes captures: one whole line at a time, whoever else is writing.

use super::input::RECORD_LIMIT;
use std::fs::{self, File, TryLockError};
use std::io::{self, Read, Seek, SeekFrom, Write};
use std::path::Path;
use std::time::{Duration, Instant};

/// A writer that is stuck must not hold up the host. One append of a line is whole without the lock too, on a local disk.
const LOCK_PATIENCE: Duration = Duration::from_secs(2);

/// Appends the payload in `input` to `log` as one line. The file is made readable by its owner alone.
///
/// The bytes are kept as they came, JSON or not, except that line breaks become spaces.
pub fn record(input: impl Read, log: &Path) -> io::Result<()> {
    record_event(input, log, None)
}

/// As [`record`], for a host whose payloads do not name their `event`. It is added as the first key.
pub(crate) fn record_event(mut input: impl Read, log: &Path, event: Option<&str>) -> io::Result<()> {
    let mut payload = Vec::with_capacity(8 << 10);
    input.by_ref().take(RECORD_LIMIT as u64 + 2).read_to_end(&mut payload)?;
    payload.truncate(payload.trim_ascii_end().len());
    if payload.len() > RECORD_LIMIT {
        // A host may take a closed pipe for a failed hook.
        io::copy(&mut input, &mut io::sink())?;
        return Err(io::Error::other("the payload is over the limit of 64 MiB"));
    }
    // In valid JSON a line break can only be white space.
    payload.iter_mut().filter(|byte| matches!(byte, b'\n' | b'\r')).for_each(|byte| *byte = b' ');
    if let Some((event, rest)) =
        event.zip(payload.strip_prefix(b"{")).filter(|(_, rest)| rest.trim_ascii_start().starts_with(b"\""))
    {
        payload =
            [format!("{{\"{}\":{},", crate::table::TOLD_EVENT, serde_json::json!(event)).as_bytes(), rest].concat();
    }
    if payload.is_empty() { Ok(()) } else { append_line(log, &payload) }
}

fn open(log: &Path) -> io::Result<File> {
    let mut options = File::options();
    options.read(true).append(true).create(true);
    #[cfg(unix)]
    std::os::unix::fs::OpenOptionsExt::mode(&mut options, 0o600);
    match (options.open(log), log.parent()) {
        (Err(error), Some(folder)) if error.kind() == io::ErrorKind::NotFound => {
            fs::create_dir_all(folder).and_then(|()| options.open(log))
        }
        (opened, _) => opened,
    }
}

pub(crate) fn append_line(log: &Path, line: &[u8]) -> io::Result<()> {
    let mut file = open(log)?;
    let started = Instant::now();
    let is_locked = loop {
        match file.try_lock() {
            Err(TryLockError::WouldBlock) if started.elapsed() < LOCK_PATIENCE => {
                std::thread::sleep(Duration::from_millis(1))
            }
            tried => break tried.is_ok(),
        }
    };
    let metadata = file.metadata()?;
    // A pipe could block, and a device such as /dev/stdout would reach the host as a reply.
    if !metadata.is_file() {
        return Err(io::Error::other("it is not a regular file"));
    }
    #[cfg(unix)]
    {
        use std::os::unix::fs::PermissionsExt;
        if metadata.permissions().mode() & 0o077 != 0 {
            file.set_permissions(fs::Permissions::from_mode(0o600))?;
        }
    }
    // Another writer may have been killed in the middle of its line.
    let mut last = [b'\n'];
    if is_locked && metadata.len() > 0 {
        file.seek(SeekFrom::End(-1)).and_then(|_| file.read_exact(&mut last))?;
    }
    let start: &[u8] = if last == [b'\n'] { b"" } else { b"\n" };
    let written = file.write_all(&[start, line, b"\n"].concat());
    if written.is_err() && is_locked {
        file.set_len(metadata.len())?;
    }
    written
}
