//! A number of bytes in a setting, which may have a unit.

use schemars::{Schema, SchemaGenerator, json_schema};
use serde::{Deserialize, Deserializer, de::Error};
use serde_json::Value;

use crate::printable::printable;

/// `1024`, `10MB` (powers of 1,000) or `4 MiB` (powers of 1,024).
pub fn parse(text: &str) -> Result<u64, String> {
    let text = text.replace(char::is_whitespace, " ");
    let shown = printable(&text, 40);
    let text = text.trim();
    let (number, unit) = text.split_at(text.rfind(|c: char| c.is_ascii_digit()).map_or(0, |last| last + 1));
    let unit = unit.trim().to_ascii_lowercase();
    if matches!(&*unit, "k" | "m" | "g" | "t" | "p") {
        let unit = unit.to_uppercase();
        return Err(format!("`{shown}` could be in powers of 1,000 or of 1,024; write {unit}B or {unit}iB"));
    }
    if number.contains(',') || (number.contains('.') && matches!(&*unit, "" | "b")) {
        return Err(format!("`{shown}` could be read in two ways; write a size as 1500, 1.5MB or 4 MiB"));
    }
    parse_size::parse_size(text).map_err(|_| format!("`{shown}` is not a size such as 1500, 10MB or 4 MiB"))
}

/// A JSON number that is whole, even if it is written as a float.
pub fn whole(value: &Value) -> Option<u64> {
    const EXACT_FLOATS: std::ops::Range<f64> = 0.0..(1_u64 << 53) as f64;
    let float = || value.as_f64().filter(|float| float.fract() == 0.0 && EXACT_FLOATS.contains(float));
    value.as_u64().or_else(|| float().map(|float| float as u64))
}

/// The same as [`optional`], for a size that must be there.
pub fn required<'de, D: Deserializer<'de>>(deserializer: D) -> Result<u64, D::Error> {
    optional(deserializer)?.ok_or_else(|| D::Error::custom("must be a size"))
}

/// For `deserialize_with`.
pub fn optional<'de, D: Deserializer<'de>>(deserializer: D) -> Result<Option<u64>, D::Error> {
    let read = |value: Value| match &value {
        Value::String(text) => parse(text),
        _ => whole(&value).ok_or_else(|| "expected a whole number of bytes, or a size such as \"10MB\"".to_owned()),
    };
    Option::deserialize(deserializer)?.map(read).transpose().map_err(D::Error::custom)
}

/// For `schema_with`, beside [`optional`]. An answer always has the number.
pub fn schema(generator: &mut SchemaGenerator) -> Schema {
    if generator.contract().is_serialize() {
        return json_schema!({"type": "integer", "minimum": 0});
    }
    let description = "Bytes, or text such as `10MB` or `4 MiB`.";
    json_schema!({"type": ["integer", "string", "null"], "minimum": 0, "description": description})
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn units_are_read_and_doubtful_sizes_refused() {
        for (text, bytes) in
            [("1024", 1024), ("10MB", 10_000_000), (" 4\u{a0}MiB ", 4 << 20), ("1.5 kb", 1500), ("2Gi", 2 << 30)]
        {
            assert_eq!(parse(text), Ok(bytes), "{text}");
        }
        for (text, cause) in [
            ("10M", "MB or MiB"),
            ("1,5MB", "two ways"),
            ("1.000", "two ways"),
            ("-1", "not a size"),
            ("", "not a size"),
        ] {
            assert!(parse(text).unwrap_err().contains(cause), "{text}");
        }
    }
}
