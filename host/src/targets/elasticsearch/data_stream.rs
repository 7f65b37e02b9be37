//! A data stream accepts only documents that have a `@timestamp`.

use std::collections::HashMap;

use bytes::Bytes;
use jiff::Timestamp;
use serde::de::IgnoredAny;

const FIELD: &str = "@timestamp";

/// `document` is a JSON object. One that has the field stays as it is.
pub fn stamped(document: Bytes, time: Option<Timestamp>) -> Result<Bytes, String> {
    let fields: HashMap<String, IgnoredAny> = serde_json::from_slice(&document).map_err(|error| error.to_string())?;
    if fields.contains_key(FIELD) {
        return Ok(document);
    }
    let time = time.ok_or("a data stream needs an `eventTime` in RFC 3339, or a `@timestamp` from a filter")?;
    let start = format!(r#"{{"{FIELD}":"{time:.3}"{}"#, if fields.is_empty() { "" } else { "," });
    Ok([start.as_bytes(), &document.trim_ascii_start()[1..]].concat().into())
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn the_time_is_added_unless_it_is_there() {
        let stamp = |document: &'static str| stamped(document.into(), Some(Timestamp::UNIX_EPOCH)).unwrap();
        assert_eq!(stamp(r#" {"a":1}"#), r#"{"@timestamp":"1970-01-01T00:00:00.000Z","a":1}"#);
        assert_eq!(stamp("{ }"), r#"{"@timestamp":"1970-01-01T00:00:00.000Z" }"#);
        assert_eq!(stamp(r#"{"@timestamp":5}"#), r#"{"@timestamp":5}"#);
        assert!(stamped("{}".into(), None).unwrap_err().contains("eventTime"));
    }
}
