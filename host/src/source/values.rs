//! The small values that every format has.

use std::{borrow::Cow, ops::Deref};

use serde::Deserialize;
use serde_json::Value;

use crate::{
    api::{Invalid, size},
    event::json,
    printable::printable,
};

/// A string that is copied only if it has escapes. serde copies a bare `Cow` inside an `Option` or a map.
#[derive(Default, Deserialize, PartialEq, Eq, PartialOrd, Ord)]
#[serde(transparent)]
pub struct Text<'a>(#[serde(borrow)] pub Cow<'a, str>);

impl Deref for Text<'_> {
    type Target = str;

    fn deref(&self) -> &str {
        &self.0
    }
}

/// Scripts and some stores give a size as text, or as a float that is whole.
pub fn size(value: &Value) -> Result<Option<u64>, String> {
    let size = match value {
        Value::Null => return Ok(None),
        Value::String(text) if text.is_empty() => return Ok(None),
        Value::String(text) => text.trim().parse().ok(),
        number => size::whole(number),
    };
    size.map(Some).ok_or_else(|| format!("{} is not a whole number of bytes", printable(&value.to_string(), 40)))
}

/// A time may be a number.
pub fn time_text(value: &Value) -> Cow<'_, str> {
    value.as_str().map_or_else(|| value.to_string().into(), Cow::Borrowed)
}

/// Reads a document whose fields all have their types. An error names the field.
pub fn parse<'a, T: Deserialize<'a>>(json: &'a str) -> Result<T, Invalid> {
    // serde would also read a struct from an array.
    if !json.trim_ascii_start().starts_with('{') {
        return Err(Invalid::whole("expected a JSON object"));
    }
    if !json::within_depth(json.as_bytes()) {
        return Err(json::too_deep());
    }
    serde_json::from_str(json).map_err(|error| json::locate::<T>(json, &error))
}
