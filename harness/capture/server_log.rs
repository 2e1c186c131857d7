//! Recognises the log of an app server's protocol, which holds no hook payload.

use super::frames::each_value;
use super::tally::Tally;
use super::{Capture, Input};
use crate::json::{Json, JsonType, Tape, members};
use crate::table::{Channel, Tables, Target};
use std::ops::Range;

/// How many wrappers may stand around a message.
const WRAPPER_LIMIT: u32 = 3;

fn is_message(json: Json<'_>) -> bool {
    let has = |key| json.get(key).is_some();
    has("method") || has("id") && (has("result") || has("error"))
}

fn message_in(json: Json<'_>, text: &str, place: Range<usize>, wrappers: u32) -> Option<Range<usize>> {
    if is_message(json) {
        return Some(place);
    }
    let places = members(text, place);
    let mut objects = json.children().filter(|member| wrappers > 0 && member.json_type() == JsonType::Object);
    objects.find_map(|member| {
        let (_, place) = places.iter().find(|(key, _)| key == member.key())?;
        message_in(member, text, place.clone(), wrappers - 1)
    })
}

/// The JSON-RPC message in `text` under `msg`, as tables know it. `None` if it is there already, or if there is none.
pub(super) fn rewrapped(json: Json<'_>, text: &str) -> Option<String> {
    if json.get("msg").is_some_and(is_message) {
        return None;
    }
    message_in(json, text, 0..text.len(), WRAPPER_LIMIT).map(|place| format!("{{\"msg\":{}}}", &text[place]))
}

/// The host whose protocol `head` is a log of, with the version that the log states.
fn speaker(tables: &Tables, head: &str) -> Option<Target> {
    let mut told: Option<Target> = None;
    let mut has_payload = false;
    let _ = each_value(head, 1, &mut Tally::default(), |json, place, _| {
        has_payload |= tables.iter().any(|table| json.get(&table.identity.event).is_some());
        let rewrapped = rewrapped(json, &head[place]);
        let tape = rewrapped.as_deref().and_then(|text| Tape::of(text).ok());
        let json = tape.as_ref().map_or(json, Tape::root);
        for table in tables.iter() {
            let Some(section) = table.channels.get(&Channel::Rpc) else { continue };
            if told.is_none() && !section.tell.0.is_empty() && section.tell.matches(json) {
                told = Some(Target { conditions: section.implies.clone(), ..Target::of_host(&table.name) });
            }
            if let Some(target) = told.as_mut().filter(|target| target.host == table.name && target.version.is_none()) {
                let stated = section.version.as_ref().and_then(|path| path.scalar::<String>(json));
                target.version = stated.and_then(|version| version.parse().ok());
            }
        }
        true
    });
    told.filter(|_| !has_payload)
}

impl Capture {
    /// This capture, or if its one file is the log of an app server, a capture of that channel alone.
    pub(crate) fn or_server_log(mut self, tables: &Tables) -> Self {
        let head = self.hooks.head();
        let may_be_one = memchr::memmem::find(&head, b"\"method\"").is_some();
        self.server = may_be_one.then(|| speaker(tables, &String::from_utf8_lossy(&head))).flatten();
        if self.server.is_some() {
            let no_hooks = Input::memory(self.hooks.path(), "");
            self.side.push((Channel::Rpc, std::mem::replace(&mut self.hooks, no_hooks)));
        }
        self
    }
}
