//! Whether a host accepts the JSON of a reply.

use hostcontract_base::json::{FieldPath, Json, JsonType, Segment, Tape, escape_token};
use hostcontract_base::text::{clip, is_a_misspelling, quoted_list};
use hostcontract_tables::{ClaimIndex, Contract, HookClaims, Mask, Shape, ShapeRow, Table};
use serde_json::Value;

/// Why a reply is refused.
#[derive(Debug)]
pub(super) struct Problem {
    pub pointer: String,
    pub text: String,
}

/// The shape claims that apply to the object in `text`, and the first thing that they refuse.
pub(super) fn refusal(
    claims: &HookClaims,
    profile: Mask,
    event: &str,
    text: &str,
) -> (Vec<ClaimIndex>, Option<Problem>) {
    let Ok(tape) = Tape::of(text) else { return (Vec::new(), None) };
    let (claims, rows) = rows_for(claims, profile, event, tape.root());
    (claims, check(&rows, tape.root(), &[]).err())
}

/// Whether `text` is several lines of JSON, none of which is an accepted reply with a key that the host knows.
pub(super) fn is_json_log(claims: &HookClaims, profile: Mask, event: &str, text: &str) -> bool {
    let is_a_reply = |line: Json<'_>| {
        let (_, rows) = rows_for(claims, profile, event, line);
        let mut known = rows.iter().flat_map(|row| row.types.keys()).filter_map(|path| key_in(path, &[]));
        known.any(|key| line.get(key).is_some()) && check(&rows, line, &[]).is_ok()
    };
    let mut lines = text.lines().filter(|line| !line.trim().is_empty());
    lines.clone().nth(1).is_some() && lines.all(|line| Tape::of(line).is_ok_and(|tape| !is_a_reply(tape.root())))
}

/// A key in the reply `stdout` that the host does not know, with the one that it seems to stand for.
pub fn misspelt_key(contract: &Contract<'_>, event: &str, stdout: &str) -> Option<(String, String)> {
    let tape = Tape::of(stdout.trim()).ok()?;
    let (_, rows) = rows_for(contract.hook_claims, contract.profile, event, tape.root());
    let paths = Vec::from_iter(rows.iter().flat_map(|row| row.types.keys()));
    paths.iter().find_map(|path| {
        let (Segment::Key(known), parent) = path.segments().split_last()? else { return None };
        let object = parent.iter().try_fold(tape.root(), |object, segment| match segment {
            Segment::Key(key) => object.get(key),
            _ => None,
        })?;
        let is_unknown = |key: &str| paths.iter().all(|other| key_in(other, parent) != Some(key));
        let mut members =
            object.children().filter(|_| object.json_type() == JsonType::Object && object.get(known).is_none());
        let member = members.find(|member| is_a_misspelling(member.key(), known) && is_unknown(member.key()))?;
        Some((member.key().to_owned(), known.clone()))
    })
}

fn rows_for<'t>(
    claims: &'t HookClaims,
    profile: Mask,
    event: &str,
    reply: Json<'_>,
) -> (Vec<ClaimIndex>, Vec<&'t ShapeRow>) {
    let applies = |mask: &Mask, row: &ShapeRow| {
        mask.meets(profile)
            && (row.event.is_empty() || row.event.iter().any(|name| name == event))
            && row.only_if.matches(reply)
    };
    let shapes = claims.reply_shapes.iter();
    shapes.filter(|(_, mask, row)| applies(mask, row)).map(|(claim, _, row)| (*claim, row)).unzip()
}

/// The key that `path` names directly inside `parent`.
fn key_in<'p>(path: &'p FieldPath, parent: &[Segment]) -> Option<&'p str> {
    match path.segments().strip_prefix(parent)? {
        [Segment::Key(key)] => Some(key),
        _ => None,
    }
}

fn check(rows: &[&ShapeRow], object: Json<'_>, at: &[Segment]) -> Result<(), Problem> {
    let problem = |key: &str, text: String| {
        let parents =
            at.iter().filter_map(|segment| if let Segment::Key(key) = segment { Some(key.as_str()) } else { None });
        Err(Problem { pointer: parents.chain([key]).map(|key| format!("/{}", escape_token(key))).collect(), text })
    };
    let listed =
        || rows.iter().flat_map(|row| &row.types).filter_map(|(path, types)| Some((key_in(path, at)?, path, types)));
    if listed().next().is_none() {
        return Ok(());
    }
    for member in object.children() {
        let key = member.key();
        if rows.iter().flat_map(|row| &row.forbidden).any(|path| key_in(path, at) == Some(key)) {
            return problem(key, format!("the key \"{key}\", which is not allowed on this event"));
        }
        let Some((_, path, types)) = listed().find(|(name, ..)| *name == key) else {
            if rows.iter().any(|row| row.closed) {
                return problem(key, format!("the unknown key \"{}\"", clip(key, 60)));
            }
            continue;
        };
        if !types.allows(member.json_type()) {
            return problem(
                key,
                format!("a value of type {} in \"{key}\", which takes {types}", member.json_type().name()),
            );
        }
        let allowed = rows.iter().find_map(|row| row.values.get(path));
        if let Some((value, allowed)) =
            member.as_str().zip(allowed).filter(|(value, allowed)| !allowed.iter().any(|known| known == value))
        {
            return problem(key, format!("\"{}\" in \"{key}\", which takes {}", clip(value, 60), quoted_list(allowed)));
        }
        if member.json_type() == JsonType::Object {
            check(rows, member, path.segments())?;
        }
    }
    let missing = rows
        .iter()
        .flat_map(|row| &row.required)
        .filter_map(|path| key_in(path, at))
        .find(|key| object.get(key).is_none());
    missing.map_or(Ok(()), |key| problem(key, format!("no \"{key}\"")))
}

/// Whether `value` is not what the tool of `payload` has in `field`.
pub(super) fn misfits(table: &Table, profile: Mask, payload: &Value, field: &str, value: Json<'_>) -> bool {
    fn fits(shape: &Shape, profile: Mask, value: Option<Json<'_>>) -> bool {
        let row = shape
            .field
            .iter()
            .flat_map(|field| &field.rows)
            .find(|(mask, row)| mask.meets(profile) && row.only_if.0.is_empty())
            .map(|(_, row)| row);
        let Some(value) = value else { return row.is_none_or(|row| !row.is_required()) };
        row.is_none_or(|row| row.types.allows(value.json_type()))
            && shape.members.iter().all(|(key, member)| fits(member, profile, value.get(key)))
    }
    let keys = table.identity.tool.iter().flat_map(|key| table.events.iter().map(move |event| event.key(key)));
    let name = keys.filter_map(|key| payload[key].as_str()).next().unwrap_or_default();
    let shape = table.tools.iter().find(|tool| tool.name.matches(name)).and_then(|tool| tool.shape.member(field));
    shape.is_some_and(|shape| !fits(shape, profile, Some(value)))
}
