//! Decodes the S3 records of any store.

use bytes::Bytes;
use serde_json::value::RawValue;

use super::{Contents, Decoded, MAX_RECORDS, check_count, normalize::normalize};
use crate::{
    api::{Invalid, KeyEncoding},
    event::{Envelope, Event, Record, one_pass},
};

#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Vendor {
    Minio,
    Ceph,
    Aws,
}

#[derive(Clone, Copy)]
pub struct Dialect {
    pub vendor: Vendor,
    pub encoding: KeyEncoding,
}

pub fn read(text: &str, dialect: Dialect) -> Result<Event, Invalid> {
    normalize(text, &Record::parse(text)?, dialect)
}

/// Takes `{"Records":[...]}` in one pass, and says whether it did. Whatever is unusual or invalid needs two passes.
pub fn read_bare(body: &str, dialect: Dialect, contents: &mut Contents) -> bool {
    let events = one_pass::bare(body, MAX_RECORDS, |text, record| normalize(text, record, dialect).ok());
    events.map(|events| contents.records.extend(events.into_iter().map(Decoded::complete))).is_some()
}

pub fn read_all(records: &[&RawValue], dialect: Dialect, contents: &mut Contents) -> Result<(), Invalid> {
    check_count(records.len())?;
    let decode = |raw: &&RawValue| Decoded::of(raw.get().as_bytes(), read(raw.get(), dialect), false);
    contents.records.extend(records.iter().map(decode));
    Ok(())
}

pub fn decode_ceph(body: &Bytes, encoding: Option<KeyEncoding>, contents: &mut Contents) -> Result<(), Invalid> {
    let dialect = Dialect { vendor: Vendor::Ceph, encoding: encoding.unwrap_or(KeyEncoding::Raw) };
    if str::from_utf8(body).is_ok_and(|text| read_bare(text, dialect, contents)) {
        return Ok(());
    }
    read_all(&Envelope::parse(body)?.records, dialect, contents)
}

/// Whether an `eventTime` is absent, or looks like RFC 3339 in UTC.
pub fn is_spelt_time(time: &str) -> bool {
    matches!(time.as_bytes(), [] | [_, _, _, _, b'-', _, _, b'-', _, _, b'T', _, _, b':', _, _, b':', _, _, .., b'Z'])
}
