//! What was read from an event, in a form that is stored beside it, so that delivery need not parse it again.

use std::ops::Range;

use bytes::Bytes;

use super::{Event, record::Fields};
use crate::api::Invalid;

/// It must change whenever [`Fields`] does. Parsed fields with another layout are ignored.
const LAYOUT: u8 = 1;

impl Event {
    pub fn parsed_fields(&self) -> Vec<u8> {
        let mut parsed_fields = Vec::with_capacity(self.fields.path.len() + 128);
        parsed_fields.push(LAYOUT);
        postcard::to_io(&(&self.record, &self.fields), parsed_fields).unwrap_or_default()
    }

    /// As [`Self::from_envelope`], which it falls back on if `parsed_fields` is of no use.
    pub fn from_stored(envelope: &Bytes, parsed_fields: &[u8]) -> Result<Self, Invalid> {
        let quick = || {
            let (record, fields): (Range<usize>, Fields) =
                postcard::from_bytes(parsed_fields.strip_prefix(&[LAYOUT])?).ok()?;
            envelope.get(record.clone())?.get(fields.metadata.clone().unwrap_or_default())?;
            let has_key = fields.path.get(fields.bucket_len..)?.starts_with('/');
            has_key.then(|| Self { envelope: envelope.clone(), record, fields })
        };
        quick().map_or_else(|| Self::from_envelope(envelope), Ok)
    }
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    use super::*;

    #[test]
    fn parsed_fields_give_the_same_event_and_useless_ones_are_ignored() {
        let event = Event::sample("s3:ObjectCreated:Put", json!({"key": "é+1", "size": 5, "userMetadata": {"a": "b"}}));
        let longer = Event::sample("s3:ObjectCreated:Put", json!({"key": "k".repeat(100)}));
        for parsed_fields in [
            event.parsed_fields(),
            Vec::new(),
            vec![LAYOUT + 1, 0],
            event.parsed_fields()[..9].into(),
            longer.parsed_fields(),
        ] {
            assert_eq!(
                format!("{:?}", Event::from_stored(event.envelope(), &parsed_fields).unwrap()),
                format!("{event:?}")
            );
        }
        let unreadable = Bytes::from(vec![b' '; event.envelope().len()]);
        assert_eq!(
            Event::from_stored(&unreadable, &event.parsed_fields()).unwrap().key(),
            "é 1",
            "it was parsed again"
        );
    }
}
