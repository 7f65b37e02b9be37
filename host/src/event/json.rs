//! JSON as MinIO writes it, and the bound on nesting.

use std::{borrow::Cow, fmt::Write};

use serde::{Deserialize, Serialize};
use serde_json::value::RawValue;

use crate::{api::Invalid, printable::printable};

pub const MAX_DEPTH: usize = 64;

/// Compact JSON with the characters escaped that Go escapes. Outside strings none of them can occur.
pub fn to_string(value: &impl Serialize) -> String {
    const ESCAPED: [char; 5] = ['<', '>', '&', '\u{2028}', '\u{2029}'];
    let mut json = serde_json::to_string(value).expect("strings and JSON values always serialise");
    // The last two start with this byte. Without an early exit, the search is vectorised.
    if json.bytes().fold(false, |found, byte| found | matches!(byte, b'<' | b'>' | b'&' | 0xe2)) {
        for c in ESCAPED {
            json = json.replace(c, &format!("\\u{:04x}", u32::from(c)));
        }
    }
    json
}

/// Appends what [`to_string`] gives for a text.
pub fn push_text(json: &mut String, text: &str) {
    let is_escaped = |byte| matches!(byte, ..b' ' | b'"' | b'\\' | b'<' | b'>' | b'&' | 0xe2);
    if !text.bytes().fold(false, |found, byte| found | is_escaped(byte)) {
        json.extend(["\"", text, "\""]);
    } else {
        json.push_str(&to_string(&text));
    }
}

pub fn push_number(json: &mut String, number: u64) {
    let _ = write!(json, "{number}");
}

/// Tracking the path slows every parse, so JSON that failed as a `T` is read a second time to find the field.
pub fn locate<'a, T: Deserialize<'a>>(json: &'a str, error: &serde_json::Error) -> Invalid {
    let again = serde_path_to_error::deserialize::<_, T>(&mut serde_json::Deserializer::from_str(json));
    let path = again.err().map(|error| error.path().to_string()).filter(|path| path != ".");
    Invalid::new(printable(&path.unwrap_or_default(), 200), printable(&error.to_string(), 300))
}

pub fn too_deep() -> Invalid {
    Invalid::whole(format!("the JSON is nested more than {MAX_DEPTH} levels deep"))
}

/// Whether valid JSON is nested at most [`MAX_DEPTH`] levels deep.
pub fn within_depth(json: &[u8]) -> bool {
    // `{` and `[` differ in one bit. Counting them is vectorised, and settles nearly every event.
    let opening = |chunk: &[u8]| usize::from(chunk.iter().map(|byte| u8::from(byte | 0x20 == b'{')).sum::<u8>());
    if json.chunks(128).map(opening).sum::<usize>() <= MAX_DEPTH {
        return true;
    }
    let mut depth = 0_usize;
    let mut in_string = false;
    let mut escaped = false;
    for &byte in json {
        match byte {
            _ if escaped => escaped = false,
            b'\\' => escaped = true,
            b'"' => in_string = !in_string,
            _ if in_string => {}
            b'{' | b'[' if depth == MAX_DEPTH => return false,
            b'{' | b'[' => depth += 1,
            b'}' | b']' => depth = depth.saturating_sub(1),
            _ => {}
        }
    }
    true
}

/// The text of a JSON string. It is copied only if it has escapes.
pub fn text<'a>(field: &str, raw: &'a RawValue) -> Result<Cow<'a, str>, Invalid> {
    match raw.get().strip_prefix('"').and_then(|rest| rest.strip_suffix('"')) {
        Some(plain) if !plain.contains('\\') => Ok(plain.into()),
        _ => serde_json::from_str(raw.get()).map(Cow::Owned).map_err(|_| Invalid::new(field, "must be a string")),
    }
}

/// About the most that `json` takes in memory beside its own text, as a tree and as the copies that are made of that.
///
/// It also counts within strings, since a string may hold JSON that is parsed later.
pub fn tree_bytes(json: &[u8]) -> usize {
    const BYTES_PER_TOKEN: usize = 200;
    let is_token = |byte: &u8| u8::from(matches!(byte, b',' | b':' | b'[' | b'{' | b'\\'));
    let tokens = |chunk: &[u8]| usize::from(chunk.iter().map(is_token).sum::<u8>());
    json.chunks(128).map(tokens).sum::<usize>() * BYTES_PER_TOKEN
}

/// At most what `text` takes in a JSON string.
pub fn escaped_len(text: &str) -> usize {
    let len = |byte: u8| match byte {
        b'"' | b'\\' | b'\n' => 2,
        ..b' ' => 6,
        _ => 1,
    };
    text.bytes().map(len).sum()
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn brackets_in_strings_and_siblings_are_not_depth() {
        let nested = |depth: usize| format!("{}{}", "[".repeat(depth), "]".repeat(depth));
        assert!(within_depth(nested(64).as_bytes()));
        assert!(!within_depth(nested(65).as_bytes()));
        assert!(within_depth(format!(r#"["\"{}",{}0]"#, "{".repeat(200), "[],".repeat(200)).as_bytes()));
    }
}
