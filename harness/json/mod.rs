//! Reading JSON without copying it, and naming places in it.

mod locate;
mod path;
mod tape;

pub(crate) use locate::{escape_token, locate, members};
pub(crate) use path::{FieldPath, Segment, at_keys, map_strings};
pub(crate) use tape::{DEPTH_LIMIT, Json, JsonType, ParseError, Tape};
