//! What MinIO's webhook target posts: an envelope with S3 records.

use bytes::Bytes;
use serde_json::Value;

use super::{Decoded, KeyEncoding, MAX_RECORDS, check_count};
use crate::{
    event::{Envelope, Event, json, key, read_compact},
    model::Invalid,
};

pub fn decode(body: &Bytes, encoding: KeyEncoding) -> Result<Vec<Decoded>, Invalid> {
    let is_spelt = |events: &Vec<Event>| events.iter().all(|event| is_spelt(event, encoding));
    if let Some(events) = read_compact(body, MAX_RECORDS).filter(is_spelt) {
        return Ok(events.into_iter().map(|event| Decoded::Event { event, stamped: false }).collect());
    }
    let envelope = Envelope::parse(body)
        .map_err(|error| Invalid::whole(format!("the body is not what a `minio` source sends: {error}")))?;
    check_count(envelope.records.len())?;
    let decoded = envelope.records.iter().map(|record| {
        match envelope.event(body, record).and_then(|event| respell(event, encoding)) {
            Ok(event) => Decoded::Event { event, stamped: false },
            Err(reason) => Decoded::invalid(record.get().as_bytes(), reason),
        }
    });
    Ok(decoded.collect())
}

fn is_spelt(event: &Event, encoding: KeyEncoding) -> bool {
    event.name().starts_with("s3:") && encoding == KeyEncoding::Form
}

/// Gives MinIO's spelling of name and key to a record that lacks it.
fn respell(event: Event, encoding: KeyEncoding) -> Result<Event, Invalid> {
    if is_spelt(&event, encoding) {
        return Ok(event);
    }
    let mut record: Value =
        serde_json::from_slice(event.record()).map_err(|error| Invalid::whole(error.to_string()))?;
    if !event.name().starts_with("s3:") {
        record["eventName"] = format!("s3:{}", event.name()).into();
    }
    if let (KeyEncoding::Raw, Some(Value::String(plain))) = (encoding, record.pointer_mut("/s3/object/key")) {
        *plain = key::encode(plain);
    }
    Event::from_record(&json::to_string(&record))
}
