//! Decoders: from the body that a store posts to events. One module for each kind of store.

mod aws;
mod documents;
mod draft;
mod edits;
mod eventbridge;
mod listing;
mod minio;
mod native;
mod normalize;
mod record;
mod records;
mod seaweedfs;
mod spec;
mod values;

use std::collections::HashMap;

use bytes::Bytes;
use jiff::Timestamp;

pub use self::{
    listing::{ListedObject, Snapshot},
    records::Records,
};
use crate::{
    api::{Invalid, SourceKind, SourceSpec},
    event::{Event, credentials, names},
    input::text,
};

pub const MAX_BODY_BYTES: usize = 8 << 20;
/// Bounds what a body of tiny records can expand to.
const MAX_RECORDS: usize = 100_000;

/// What a decoder fills in where the store said nothing.
pub struct Defaults<'a> {
    pub region: &'a str,
    /// The time of an event that has none. Live ingest never gives the same instant twice.
    pub stamp: &'a dyn Fn() -> Timestamp,
}

pub enum Decoded {
    Event {
        event: Event,
        /// The sender gave too little to tell a repeat from a new event that looks the same.
        stamped: bool,
    },
    /// A record that can never be valid. It does not hold up the others.
    Invalid { raw: Bytes, reason: Invalid },
}

impl Decoded {
    /// Keeps the start of `raw`, up to what may be a credential or an object's content.
    pub fn invalid(raw: &[u8], reason: Invalid) -> Self {
        const KEPT_BYTES: usize = 4096;
        const CONTENT: &[u8] = br#""content""#;
        let raw = credentials::before_any(&raw[..raw.len().min(KEPT_BYTES)]);
        let end = raw.windows(CONTENT.len()).position(|word| word == CONTENT).unwrap_or(raw.len());
        Self::Invalid { raw: Bytes::copy_from_slice(&raw[..end]), reason }
    }

    /// An event whose sender gave enough to tell a repeat from a new event.
    fn complete(event: Event) -> Self {
        Self::checked(event, false)
    }

    fn of(raw: &[u8], event: Result<Event, Invalid>, stamped: bool) -> Self {
        event.map_or_else(|reason| Self::invalid(raw, reason), |event| Self::checked(event, stamped))
    }

    /// This is no check of [`Event`] itself, since stored events without a key must still open.
    fn checked(event: Event, stamped: bool) -> Self {
        if event.key().is_empty() && names::is_about_object(event.name()) {
            return Self::invalid(
                event.record(),
                Invalid::new("s3.object.key", "an event about an object needs its key"),
            );
        }
        Self::Event { event, stamped }
    }
}

/// All that a body holds.
#[derive(Default)]
pub struct Body {
    pub records: Records,
    /// The messages of SNS that the records came in, or that hold none. Nothing has checked them yet.
    pub notices: Vec<Bytes>,
}

/// What the decoders have found in a body so far.
#[derive(Default)]
struct Contents {
    records: Vec<Decoded>,
    /// The documents that are left for [`Records`] to decode.
    later: Vec<Bytes>,
    notices: Vec<Bytes>,
}

impl SourceSpec {
    /// For offline tests, which take an SNS message at its word.
    pub fn decode(&self, body: &Bytes, defaults: &Defaults<'_>) -> Result<Vec<Decoded>, Invalid> {
        Ok(self.read(body, defaults)?.records.into_vec(defaults))
    }

    /// Fails only if no record at all can be made out.
    pub fn read(&self, body: &Bytes, defaults: &Defaults<'_>) -> Result<Body, Invalid> {
        let body = text::to_utf8(body)?;
        if body.trim_ascii().is_empty() {
            return Err(Invalid::whole("the body is empty"));
        }
        let mut contents = Contents::default();
        let one = |document: &Bytes, contents: &mut Contents| match self.kind {
            SourceKind::Minio => minio::decode(document, self.key_encoding, contents),
            SourceKind::Native => {
                native::decode(document, self.key_encoding, defaults).map(|record| contents.records.push(record))
            }
            SourceKind::Ceph => record::decode_ceph(document, self.key_encoding, contents),
            SourceKind::Aws | SourceKind::Sqs => aws::decode(document, self.key_encoding, defaults, contents),
            SourceKind::Seaweedfs => seaweedfs::decode(document, self, defaults, contents),
        };
        if let Err(error) = one(&body, &mut contents) {
            documents::each(&body, self.kind, error, &mut contents, one)?;
        }
        if matches!(self.kind, SourceKind::Ceph | SourceKind::Aws | SourceKind::Sqs) {
            put_in_order(&mut contents.records);
        }
        let Contents { records, later, notices } = contents;
        Ok(Body { records: Records::new(records, later, self.key_encoding), notices })
    }
}

/// Sorts each object's events by their sequencers, within the places that they have.
///
/// AWS promises a sequencer only for a creation or a removal. An event without one stays where it is, since its time
/// cannot be compared with sequencers.
pub fn put_in_order(records: &mut [Decoded]) {
    if records.len() < 2 {
        return;
    }
    let mut objects: HashMap<&str, Vec<(u64, usize)>> = HashMap::new();
    for (place, record) in records.iter().enumerate() {
        if let Decoded::Event { event, .. } = record
            && let Some(sequencer) = event.sequencer()
        {
            objects.entry(event.path()).or_default().push((sequencer, place));
        }
    }
    let disordered: Vec<_> = objects.into_values().filter(|events| !events.is_sorted()).collect();
    for mut events in disordered {
        let places: Vec<_> = events.iter().map(|(_, place)| *place).collect();
        events.sort_unstable();
        let hole = || Decoded::Invalid { raw: Bytes::new(), reason: Invalid::whole("") };
        let sorted: Vec<_> = events.iter().map(|(_, place)| std::mem::replace(&mut records[*place], hole())).collect();
        places.into_iter().zip(sorted).for_each(|(place, record)| records[place] = record);
    }
}

fn check_count(records: usize) -> Result<(), Invalid> {
    if records > MAX_RECORDS {
        return Err(Invalid::whole(format!("the body holds more than {MAX_RECORDS} records; send it in parts")));
    }
    Ok(())
}

#[cfg(test)]
mod tests;
