//! S3 records from any store, read in one pass that notes where each field lies.

use bytes::Bytes;
use serde::{Deserialize, Deserializer};
use serde_json::value::RawValue;

use super::{Contents, Decoded, KeyEncoding, MAX_RECORDS, check_count, respell::respell};
use crate::{
    event::{Envelope, Event, check_record_size, json},
    model::Invalid,
};

#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Store {
    Minio,
    Ceph,
    Aws,
}

#[derive(Clone, Copy)]
pub struct Dialect {
    pub store: Store,
    pub encoding: KeyEncoding,
}

type Raw<'a> = Option<&'a RawValue>;

#[derive(Deserialize)]
#[serde(rename_all = "camelCase", expecting = "an S3 record")]
pub struct Record<'a> {
    #[serde(default, deserialize_with = "even_null")]
    pub event_source: Raw<'a>,
    pub event_time: Raw<'a>,
    pub event_name: Raw<'a>,
    pub request_parameters: Raw<'a>,
    #[serde(borrow, default)]
    pub s3: S3<'a>,
}

#[derive(Default, Deserialize)]
#[serde(default, expecting = "an object")]
pub struct S3<'a> {
    #[serde(borrow)]
    pub bucket: Bucket<'a>,
    pub object: Object<'a>,
}

#[derive(Default, Deserialize)]
#[serde(default, expecting = "an object")]
pub struct Bucket<'a> {
    #[serde(borrow)]
    pub name: Raw<'a>,
}

#[derive(Default, Deserialize)]
#[serde(rename_all = "camelCase", expecting = "an object")]
pub struct Object<'a> {
    #[serde(borrow)]
    pub key: Raw<'a>,
    pub size: Raw<'a>,
    pub content_type: Raw<'a>,
    #[serde(default, deserialize_with = "even_null")]
    pub user_metadata: Raw<'a>,
    /// Ceph's list of the request's `x-amz-` headers.
    pub metadata: Raw<'a>,
    pub sequencer: Raw<'a>,
}

/// For a member that is inserted if it is absent.
fn even_null<'de, D: Deserializer<'de>>(deserializer: D) -> Result<Raw<'de>, D::Error> {
    <&RawValue>::deserialize(deserializer).map(Some)
}

pub fn read(text: &str, dialect: Dialect) -> Result<Event, Invalid> {
    check_record_size(text.len())?;
    if !text.starts_with('{') {
        return Err(Invalid::whole("a record must be a JSON object"));
    }
    let record = serde_json::from_str(text).map_err(|error| json::locate::<Record<'_>>(text, &error))?;
    respell(text, &record, dialect)
}

pub fn read_all(records: &[&RawValue], dialect: Dialect, contents: &mut Contents) -> Result<(), Invalid> {
    check_count(records.len())?;
    let decode = |raw: &&RawValue| Decoded::of(raw.get().as_bytes(), read(raw.get(), dialect), false);
    contents.records.extend(records.iter().map(decode));
    Ok(())
}

/// Takes `{"Records":[...]}` in one pass, and says whether it did. Whatever is unusual or invalid needs two.
pub fn read_bare(body: &str, dialect: Dialect, contents: &mut Contents) -> bool {
    fn after<'a>(text: &'a str, tokens: &[&str]) -> Option<&'a str> {
        tokens
            .iter()
            .try_fold(text.trim_ascii_start(), |text, token| Some(text.strip_prefix(token)?.trim_ascii_start()))
    }
    let before = contents.records.len();
    let mut read = || {
        let mut rest = after(body, &["{", "\"Records\"", ":", "["])?;
        while contents.records.len() < MAX_RECORDS && rest.starts_with('{') {
            let mut values = serde_json::Deserializer::from_str(rest).into_iter();
            let record = values.next()?.ok()?;
            let (text, more) = rest.split_at(values.byte_offset());
            check_record_size(text.len()).ok()?;
            contents.records.push(Decoded::Event { event: respell(text, &record, dialect).ok()?, stamped: false });
            match after(more, &[","]) {
                Some(next) => rest = next,
                None => return after(more, &["]", "}"]).filter(|end| end.is_empty()),
            }
        }
        None
    };
    let is_read = read().is_some();
    if !is_read {
        contents.records.truncate(before);
    }
    is_read
}

pub fn decode_ceph(body: &Bytes, encoding: Option<KeyEncoding>, contents: &mut Contents) -> Result<(), Invalid> {
    let dialect = Dialect { store: Store::Ceph, encoding: encoding.unwrap_or(KeyEncoding::Raw) };
    if str::from_utf8(body).is_ok_and(|text| read_bare(text, dialect, contents)) {
        return Ok(());
    }
    read_all(&Envelope::parse(body)?.records, dialect, contents)
}

/// Whether an `eventTime` is absent, or looks like RFC 3339 in UTC.
pub fn is_spelt_time(time: &str) -> bool {
    matches!(time.as_bytes(), [] | [_, _, _, _, b'-', _, _, b'-', _, _, b'T', _, _, b':', _, _, b':', _, _, .., b'Z'])
}
