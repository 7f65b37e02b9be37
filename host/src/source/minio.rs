//! What MinIO's webhook target posts: an envelope with S3 records.

use bytes::Bytes;
use serde_json::Value;

use super::{Decoded, KeyEncoding, check_count};
use crate::{
    event::{Envelope, Event, json, key},
    model::Invalid,
};

pub fn decode(body: &Bytes, encoding: KeyEncoding) -> Result<Vec<Decoded>, Invalid> {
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

/// Gives MinIO's spelling of name and key to a record that lacks it.
fn respell(event: Event, encoding: KeyEncoding) -> Result<Event, Invalid> {
    let prefixed = event.name().starts_with("s3:");
    if prefixed && encoding == KeyEncoding::Form {
        return Ok(event);
    }
    let mut record: Value =
        serde_json::from_slice(event.record()).map_err(|error| Invalid::whole(error.to_string()))?;
    if !prefixed {
        record["eventName"] = format!("s3:{}", event.name()).into();
    }
    if let (KeyEncoding::Raw, Some(Value::String(plain))) = (encoding, record.pointer_mut("/s3/object/key")) {
        *plain = key::encode(plain);
    }
    Event::from_record(&json::to_string(&record))
}
