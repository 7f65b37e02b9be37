//! What the webhooks of MinIO and RustFS post: an envelope with S3 records.

use bytes::Bytes;
use serde::{Deserialize, de::IgnoredAny};

use super::{
    Contents, Decoded, MAX_RECORDS, check_count,
    record::{self, Dialect, Vendor},
};
use crate::{
    api::{Invalid, KeyEncoding},
    event::{Envelope, Event, names, one_pass},
};

#[derive(Deserialize)]
struct EarlyRustfs {
    #[serde(rename = "event_name")]
    _event_name: String,
    #[serde(rename = "records")]
    _records: IgnoredAny,
}

pub fn decode(body: &Bytes, encoding: Option<KeyEncoding>, contents: &mut Contents) -> Result<(), Invalid> {
    let dialect = Dialect { vendor: Vendor::Minio, encoding: encoding.unwrap_or(KeyEncoding::Form) };
    if dialect.encoding == KeyEncoding::Form
        && let Some(events) = one_pass::events(body, MAX_RECORDS).filter(|events| events.iter().all(is_spelt))
    {
        contents.records.extend(events.into_iter().map(Decoded::complete));
        return Ok(());
    }
    let envelope = match Envelope::parse(body) {
        // RustFS would send a refused body for ever, and nothing behind it.
        Err(_) if serde_json::from_slice::<EarlyRustfs>(body).is_ok() => {
            let reason =
                Invalid::whole("this is the format of an early RustFS; upgrade RustFS to one that sends `Records`");
            contents.records.push(Decoded::invalid(body, reason));
            return Ok(());
        }
        other => other?,
    };
    check_count(envelope.records.len())?;
    contents.records.extend(envelope.records.iter().map(|raw| {
        let text = raw.get();
        // A record that needs no change keeps the envelope that it came in.
        let is_intact = |event: &Event| envelope.records.len() == 1 && event.record() == text.as_bytes();
        let event = record::read(text, dialect);
        let event = event.and_then(|event| if is_intact(&event) { envelope.event(body, raw) } else { Ok(event) });
        Decoded::of(text.as_bytes(), event, false)
    }));
    Ok(())
}

/// Whether the event's name and time are already as `normalize` would write them.
fn is_spelt(event: &Event) -> bool {
    names::from_store(event.name()) == event.name() && record::is_spelt_time(event.time_text())
}
