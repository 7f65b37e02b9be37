//! A bucket event, held as MinIO's envelope around one S3 record.
//!
//! The bytes are the truth and are delivered as they are. The few fields that matching and routing need are read
//! from them once.

mod attributes;

pub mod credentials;
pub mod json;
pub mod key;
pub mod names;
pub mod one_pass;
mod parsed_fields;
mod record;
pub mod sequencer;
pub mod tags;

use std::{collections::BTreeMap, ops::Range};

pub use attributes::{Attributes, is_framing_header};
use bytes::Bytes;
use jiff::Timestamp;
use record::Fields;
pub use record::{Facts, MAX_RECORD_BYTES, Object, Record, check_size as check_record_size};
use serde::Deserialize;
use serde_json::{Value, value::RawValue};

use crate::{
    api::{EventSummary, Invalid},
    digest::Digest,
    id::ObjectId,
    printable::printable,
};

#[derive(Clone, Debug)]
pub struct Event {
    envelope: Bytes,
    record: Range<usize>,
    fields: Fields,
}

/// The outside of a body that holds S3 records.
#[derive(Deserialize)]
pub struct Envelope<'a> {
    #[serde(rename = "EventName")]
    name: Option<Value>,
    #[serde(rename = "Key")]
    key: Option<Value>,
    #[serde(rename = "Records", borrow)]
    pub records: Vec<&'a RawValue>,
}

impl<'a> Envelope<'a> {
    pub fn parse(body: &'a [u8]) -> Result<Self, Invalid> {
        // serde would also read the three fields from an array.
        if !body.trim_ascii_start().starts_with(b"{") {
            return Err(Invalid::whole("expected a JSON object with `Records`"));
        }
        serde_json::from_slice(body).map_err(|error| Invalid::whole(printable(&error.to_string(), 300)))
    }

    /// The event of one of `records`. `body` is what was parsed; it is kept byte for byte if it already is the
    /// envelope of that record alone.
    pub fn event(&self, body: &Bytes, record: &RawValue) -> Result<Event, Invalid> {
        let record = record.get();
        let fields = Fields::read(record)?;
        let is = |value: &Option<Value>, text: &str| value.as_ref().is_some_and(|value| value == text);
        let intact = self.records.len() == 1
            && body.len() <= record.len() + MAX_ENVELOPE_OVERHEAD
            && is(&self.name, &fields.name)
            && is(&self.key, &fields.path)
            && json::within_depth(body);
        if !intact {
            return Event::wrap(record, fields);
        }
        let start = record.as_ptr().addr() - body.as_ptr().addr();
        Ok(Event { envelope: body.clone(), record: start..start + record.len(), fields })
    }
}

/// An envelope up to its record, with room for `rest` bytes more.
fn envelope_head(fields: &Fields, rest: usize) -> String {
    let mut head = String::with_capacity(fields.name.len() + fields.path.len() + 36 + rest);
    head.push_str(r#"{"EventName":"#);
    json::push_text(&mut head, &fields.name);
    head.push_str(r#","Key":"#);
    json::push_text(&mut head, &fields.path);
    head.push_str(r#","Records":["#);
    head
}

/// Room for `EventName` and `Key` at their longest, so that padding outside the record cannot dodge its size limit.
const MAX_ENVELOPE_OVERHEAD: usize = 32 << 10;

impl Event {
    /// Reads an envelope with one record. `EventName` and `Key` are rebuilt unless they agree with the record.
    pub fn from_envelope(body: &Bytes) -> Result<Self, Invalid> {
        if let Some(event) = one_pass::events(body, 1).and_then(|mut events| events.pop()) {
            return Ok(event);
        }
        let envelope = Envelope::parse(body)?;
        match envelope.records[..] {
            [record] => envelope.event(body, record),
            _ => Err(Invalid::new("Records", format!("must hold one record, not {}", envelope.records.len()))),
        }
    }

    /// Builds the envelope around the JSON of one record.
    pub fn from_record(record: &str) -> Result<Self, Invalid> {
        Self::wrap(record, Fields::read(record)?)
    }

    /// For a decoder that knows the record's `facts`, so that it need not be read again. `write` appends the record, of
    /// about `length` bytes, and returns where its `userMetadata` lies.
    pub fn assemble(
        facts: Facts<'_>,
        length: usize,
        write: impl FnOnce(&mut String) -> Option<Range<usize>>,
    ) -> Result<Self, Invalid> {
        let mut fields = Fields::new(facts)?;
        let mut envelope = envelope_head(&fields, length + "]}".len());
        let start = envelope.len();
        fields.metadata = write(&mut envelope).map(|at| at.start - start..at.end - start);
        let record = start..envelope.len();
        check_record_size(record.len())?;
        envelope.push_str("]}");
        if !json::within_depth(envelope.as_bytes()) {
            return Err(json::too_deep());
        }
        Ok(Self { envelope: envelope.into(), record, fields })
    }

    fn wrap(record: &str, fields: Fields) -> Result<Self, Invalid> {
        let mut envelope = envelope_head(&fields, record.len() + "]}".len());
        envelope.extend([record, "]}"]);
        if !json::within_depth(envelope.as_bytes()) {
            return Err(json::too_deep());
        }
        let end = envelope.len() - "]}".len();
        Ok(Self { envelope: envelope.into(), record: end - record.len()..end, fields })
    }

    pub fn envelope(&self) -> &Bytes {
        &self.envelope
    }

    pub fn record(&self) -> &[u8] {
        &self.envelope[self.record.clone()]
    }

    /// `{"Records":[record]}`, which is what MinIO keeps in databases.
    pub fn wrapper(&self) -> Bytes {
        [br#"{"Records":["#, self.record(), b"]}"].concat().into()
    }

    /// The record as MinIO's listen call gives it, with the object's key decoded.
    pub fn record_with_plain_key(&self) -> Vec<u8> {
        let record = self.record();
        record::key_span(record).map_or_else(
            || record.to_vec(),
            |key| [&record[..key.start], json::to_string(&self.key()).as_bytes(), &record[key.end..]].concat(),
        )
    }

    pub fn summary(&self) -> EventSummary {
        EventSummary { name: self.name().to_owned(), bucket: self.bucket().to_owned(), key: self.key().to_owned() }
    }

    pub fn name(&self) -> &str {
        &self.fields.name
    }

    /// The plain `bucket/key`.
    pub fn path(&self) -> &str {
        &self.fields.path
    }

    /// A hash of [`Self::path`] that stays the same from release to release.
    pub fn object(&self) -> ObjectId {
        ObjectId(Digest::of(self.path().as_bytes()).to_u64())
    }

    /// As [`mod@sequencer`] reads it.
    pub fn sequencer(&self) -> Option<u64> {
        self.fields.sequencer
    }

    /// Orders the events of one object: its sequencer, or else its time in nanoseconds, as MinIO's sequencer is.
    pub fn sequence(&self) -> Option<u64> {
        self.sequencer().or_else(|| self.time()?.as_nanosecond().try_into().ok())
    }

    pub fn bucket(&self) -> &str {
        &self.fields.path[..self.fields.bucket_len]
    }

    /// The decoded object key.
    pub fn key(&self) -> &str {
        &self.fields.path[self.fields.bucket_len + 1..]
    }

    /// MinIO leaves out a size of 0, so a created object without a size is empty.
    pub fn size(&self) -> Option<u64> {
        self.fields.size.or_else(|| self.name().starts_with("s3:ObjectCreated:").then_some(0))
    }

    pub fn content_type(&self) -> Option<&str> {
        self.fields.content_type.as_deref()
    }

    /// Parsed on each call, since only some removals ask.
    pub fn version_id(&self) -> Option<String> {
        let record = Record::parse(str::from_utf8(self.record()).ok()?).ok()?;
        let id = json::text("s3.object.versionId", record.s3.object.version_id?).ok()?;
        (!id.is_empty()).then(|| id.into_owned())
    }

    /// `eventTime` as the record spells it.
    pub fn time_text(&self) -> &str {
        &self.fields.time
    }

    pub fn time(&self) -> Option<Timestamp> {
        self.fields.time.parse().ok()
    }

    /// The object's metadata by [`names::metadata`] name. Parsed on each call, since few rules ask.
    pub fn metadata(&self) -> BTreeMap<String, String> {
        let all = self.fields.metadata.clone().and_then(|span| serde_json::from_slice(&self.record()[span]).ok());
        let all: serde_json::Map<String, Value> = all.unwrap_or_default();
        all.into_iter().filter_map(|(name, value)| Some((names::metadata(&name), value.as_str()?.to_owned()))).collect()
    }
}

#[cfg(test)]
impl Event {
    /// An event in the bucket `photos`, with `object` as its `s3.object`.
    pub fn sample(name: &str, object: Value) -> Self {
        let s3 = serde_json::json!({"bucket": {"name": "photos"}, "object": object});
        let record = serde_json::json!({"eventTime": "2026-01-02T03:04:05.678Z", "eventName": name, "s3": s3});
        Self::from_record(&record.to_string()).unwrap()
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    const RECORD: &str =
        r#"{"eventName":"s3:ObjectCreated:Put", "s3":{"bucket":{"name":"b"},"object":{"key":"a+%26%2F1"}}}"#;

    #[test]
    fn a_consistent_envelope_keeps_its_bytes() {
        let body = format!(r#"{{ "Records":[ {RECORD} ],"Key":"b/a &/1","EventName":"s3:ObjectCreated:Put"}}"#);
        let event = Event::from_envelope(&body.clone().into()).unwrap();
        assert_eq!(event.envelope(), &body);
        assert_eq!(event.record(), RECORD.as_bytes());
        assert_eq!((event.bucket(), event.key(), event.size()), ("b", "a &/1", Some(0)));
    }

    #[test]
    fn a_stale_name_or_key_is_rebuilt_from_the_record() {
        let body = format!(r#"{{"EventName":"s3:ObjectCreated:Put","Key":"b/secret","Records":[{RECORD}]}}"#);
        let event = Event::from_envelope(&body.into()).unwrap();
        let rebuilt = format!(r#"{{"EventName":"s3:ObjectCreated:Put","Key":"b/a \u0026/1","Records":[{RECORD}]}}"#);
        assert_eq!(event.envelope(), &rebuilt);
        assert_eq!(event.record(), RECORD.as_bytes());
    }

    #[test]
    fn a_record_without_what_routing_needs_names_the_field() {
        for (from, to, field) in [
            (r#""eventName""#, r#""other""#, "eventName"),
            (r#""name":"b""#, r#""name":"b/c""#, "s3.bucket.name"),
            (r#""key""#, r#""other""#, "s3.object.key"),
            (r#""key""#, r#""size":-1,"key""#, "s3.object.size"),
        ] {
            assert_eq!(Event::from_record(&RECORD.replace(from, to)).unwrap_err().field, field);
        }
    }

    #[test]
    fn deep_nesting_is_refused() {
        let deep = RECORD.replacen('{', &format!(r#"{{"x":{}{},"#, "[".repeat(70), "]".repeat(70)), 1);
        assert!(Event::from_record(&deep).unwrap_err().message.contains("64 levels"));
    }
}
