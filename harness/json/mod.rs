//! Reading JSON without copying it, and naming places in it.

mod locate;
mod path;
mod tape;

pub(crate) use locate::{escape_token, locate, members, value_span, with_key};
pub(crate) use path::{FieldPath, Segment, at_keys, map_strings, strings_in};
pub(crate) use tape::{DEPTH_LIMIT, Json, JsonType, ParseError, Tape, VALUE_LIMIT};
