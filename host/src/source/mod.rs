//! Decoders: from the body that a store posts to events. One module for each kind of store.

mod minio;
mod native;

use bytes::Bytes;
use jiff::Timestamp;
use serde::{Deserialize, Serialize};

use crate::{event::Event, model::Invalid};

pub const MAX_BODY_BYTES: usize = 8 << 20;
/// Bounds what a body of tiny records can expand to.
const MAX_RECORDS: usize = 100_000;

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "lowercase")]
pub enum SourceKind {
    Minio,
    Native,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "lowercase")]
pub enum KeyEncoding {
    Form,
    Raw,
}

/// What ingest does with an event whose target has a full backlog.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "lowercase")]
pub enum OnFull {
    /// Answer 503, so that the store keeps the event.
    #[default]
    Refuse,
    /// Accept it, skip that target and count the gap.
    Shed,
}

#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct SourceSpec {
    pub kind: SourceKind,
    pub key_encoding: Option<KeyEncoding>,
    #[serde(default)]
    pub on_full: OnFull,
}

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
    fn invalid(raw: &[u8], reason: Invalid) -> Self {
        const KEPT_BYTES: usize = 4096;
        Self::Invalid { raw: Bytes::copy_from_slice(&raw[..raw.len().min(KEPT_BYTES)]), reason }
    }
}

impl SourceSpec {
    pub fn of_kind(kind: SourceKind) -> Self {
        Self { kind, key_encoding: None, on_full: OnFull::default() }
    }

    /// Fails only if no record at all can be made out.
    pub fn decode(&self, body: &Bytes, defaults: &Defaults<'_>) -> Result<Vec<Decoded>, Invalid> {
        if body.starts_with(b"\xff\xfe") || body.starts_with(b"\xfe\xff") {
            return Err(Invalid::whole("the body is UTF-16; send UTF-8"));
        }
        let body = body.strip_prefix("\u{feff}".as_bytes()).map_or_else(|| body.clone(), |rest| body.slice_ref(rest));
        if body.trim_ascii().is_empty() {
            return Err(Invalid::whole("the body is empty"));
        }
        match self.kind {
            SourceKind::Minio => minio::decode(&body, self.key_encoding.unwrap_or(KeyEncoding::Form)),
            SourceKind::Native => native::decode(&body, self.key_encoding.unwrap_or(KeyEncoding::Raw), defaults),
        }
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
