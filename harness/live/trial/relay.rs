//! Stands between the host and a hook under test, so that the action under test is never taken.
//!
//! The host is only ever asked for a substitute. The relay puts the real text into the hook's input, and makes
//! whatever the reply would have the host run or write harmless.

use crate::adapter::Launcher;
use crate::json::FieldPath;
use crate::system::process::{End, Limits};
use crate::system::sandbox::Sandbox;
use serde::{Deserialize, Serialize};
use serde_json::Value;
use std::io::{self, Read, Write};
use std::path::{Path, PathBuf};
use std::time::Duration;

#[derive(Debug, Clone, Serialize, Deserialize)]
pub(super) struct Relay {
    pub launcher: Launcher,
    /// Fields to set in the payload, by path.
    pub real: Vec<(String, Value)>,
    /// Only a payload that holds this text is the one under test.
    pub cue: String,
    /// Made when the hook is run. It is run once, or a hook that blocks every stop would never end.
    pub ran: PathBuf,
    /// Made when the hook prints more than the relay can pass on.
    pub flooded: PathBuf,
    /// Keys of a reply, and the strings that replace their values.
    pub harmless: Vec<(String, String)>,
}

/// The JSON string that `bytes` starts with, and its length there.
fn string_at(bytes: &[u8]) -> Option<usize> {
    let mut position = 1;
    loop {
        position += memchr::memchr2(b'"', b'\\', bytes.get(position..).filter(|_| bytes[0] == b'"')?)?;
        if bytes[position] == b'"' {
            return Some(position + 1);
        }
        position += 2;
    }
}

/// Replaces the string value of each of the keys, wherever it stands and however it is escaped.
///
/// Every quote is tried as the start of a key, so nothing depends on the reply being valid JSON.
pub(super) fn defuse(reply: &[u8], harmless: &[(String, String)]) -> Vec<u8> {
    /// A key whose every letter is a `\u` escape still fits.
    const KEY_LIMIT: usize = 128;
    let dangerous = |at: usize| {
        let window = &reply[at..reply.len().min(at + KEY_LIMIT)];
        let length = string_at(window)?;
        let key: String = serde_json::from_slice(&window[..length]).ok()?;
        let (_, replacement) = harmless.iter().find(|(name, _)| *name == key)?;
        let value = reply[at + length..].trim_ascii_start().strip_prefix(b":")?.trim_ascii_start();
        let start = reply.len() - value.len();
        Some((start, start + string_at(value)?, replacement))
    };
    let (mut defused, mut copied) = (Vec::with_capacity(reply.len()), 0);
    for quote in memchr::memchr_iter(b'"', reply) {
        if let Some((start, end, replacement)) = (quote >= copied).then(|| dangerous(quote)).flatten() {
            defused.extend_from_slice(&reply[copied..start]);
            defused.extend_from_slice(Value::from(replacement.as_str()).to_string().as_bytes());
            copied = end;
        }
    }
    defused.extend_from_slice(&reply[copied..]);
    defused
}

/// Acts as the hook that the file at `spec` describes, and says how to exit.
pub(in crate::live) fn act_as_relay(spec: &Path) -> io::Result<u8> {
    let relay: Relay = serde_json::from_slice(&std::fs::read(spec)?)?;
    let mut input = String::new();
    io::stdin().read_to_string(&mut input)?;
    if !input.contains(&relay.cue) || std::fs::File::create_new(&relay.ran).is_err() {
        return Ok(0);
    }
    let mut payload: Value = serde_json::from_str(&input)?;
    for (path, value) in &relay.real {
        path.parse::<FieldPath>().map_err(io::Error::other)?.put(&mut payload, Some(value));
    }
    // The host keeps the time, and the supervisor ends what it leaves.
    let ran = relay.launcher.start(&Sandbox::default(), &payload.to_string())?.wait(Limits::of(Duration::MAX))?;
    if ran.end == End::Flooded {
        return std::fs::write(relay.flooded, "").map(|()| 1);
    }
    io::stdout().write_all(&defuse(&ran.stdout, &relay.harmless))?;
    io::stdout().flush()?;
    io::stderr().write_all(&ran.stderr)?;
    match ran.end {
        End::Code(code) => Ok(code as u8),
        _ => Ok(rustix::process::kill_process(rustix::process::getpid(), rustix::process::Signal::KILL).map(|()| 1)?),
    }
}

#[cfg(test)]
mod tests {
    use rstest::rstest;

    #[rstest]
    #[case(
        r#"{ "updatedInput" : {"command"  : "rm \"a\\" , "n":1.50}}"#,
        r#"{ "updatedInput" : {"command"  : "safe" , "n":1.50}}"#
    )]
    #[case::escaped_key(r#"{"\u0063ommand":"rm"}"#, r#"{"\u0063ommand":"safe"}"#)]
    #[case::twice("{\"command\":\"a\",\"command\":\n\"b\"}", "{\"command\":\"safe\",\"command\":\n\"safe\"}")]
    #[case::behind_an_odd_quote(r#"it"s {"command":"rm"}"#, r#"it"s {"command":"safe"}"#)]
    #[case::quoted_in_a_reason(r#"{"reason":"no \"command\": \"rm\""}"#, r#"{"reason":"no \"command\": \"rm\""}"#)]
    #[case::as_a_value(r#"{"type":"command","command":7}"#, r#"{"type":"command","command":7}"#)]
    #[case::cut_off(r#"{"command":"#, r#"{"command":"#)]
    fn only_commands_change(#[case] reply: &str, #[case] expected: &str) {
        assert_eq!(super::defuse(reply.as_bytes(), &[("command".into(), "safe".into())]), expected.as_bytes());
    }
}
