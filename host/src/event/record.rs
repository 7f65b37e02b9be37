//! Reads and checks the fields of an S3 record that the host acts on.

use std::{borrow::Cow, collections::HashMap, ops::Range};

use serde::{Deserialize, Deserializer, Serialize};
use serde_json::value::RawValue;

use super::{json, key, sequencer};
use crate::api::Invalid;

pub const MAX_RECORD_BYTES: usize = 256 << 10;
/// S3 allows 1,024 bytes; stores built on file systems allow a little more.
const MAX_KEY_BYTES: usize = 4096;

/// These are stored, as the parsed fields.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub(super) struct Fields {
    pub name: String,
    pub path: String,
    pub bucket_len: usize,
    pub time: String,
    pub size: Option<u64>,
    pub sequencer: Option<u64>,
    pub content_type: Option<String>,
    /// Where `userMetadata` lies in the record.
    pub metadata: Option<Range<usize>>,
}

type Raw<'a> = Option<&'a RawValue>;

/// The fields of an S3 record that the host acts on. Each is a slice of the record, so that it can be replaced in place.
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
    pub version_id: Raw<'a>,
}

/// Keeps a `null` apart from an absent member. A decoder inserts an absent member, and must not add a second one.
fn even_null<'de, D: Deserializer<'de>>(deserializer: D) -> Result<Raw<'de>, D::Error> {
    <&RawValue>::deserialize(deserializer).map(Some)
}

impl<'a> Record<'a> {
    pub fn parse(json: &'a str) -> Result<Self, Invalid> {
        check_size(json.len())?;
        if !json.starts_with('{') {
            return Err(Invalid::whole("a record must be a JSON object"));
        }
        serde_json::from_str(json).map_err(|error| json::locate::<Self>(json, &error))
    }
}

/// What a record says, before it is checked.
pub struct Facts<'a> {
    pub name: String,
    pub bucket: &'a str,
    /// The key is not encoded.
    pub key: Option<&'a str>,
    pub time: String,
    pub size: Option<u64>,
    /// `eventSource`.
    pub source: &'a str,
    pub sequencer: Option<&'a str>,
    pub content_type: Option<String>,
}

pub fn check_size(bytes: usize) -> Result<(), Invalid> {
    if bytes > MAX_RECORD_BYTES {
        return Err(Invalid::whole(format!("the record has {bytes} bytes; the limit is {MAX_RECORD_BYTES}")));
    }
    Ok(())
}

impl Fields {
    pub fn read(json: &str) -> Result<Self, Invalid> {
        Self::of(&Record::parse(json)?, json)
    }

    /// `json` is the text that `record` was read from.
    pub fn of(record: &Record<'_>, json: &str) -> Result<Self, Invalid> {
        let text = |field, raw| Option::map(raw, |raw| json::text(field, raw)).transpose();
        let S3 { bucket, object } = &record.s3;
        let key = text("s3.object.key", object.key)?;
        let key = key.as_deref().map(key::decode);
        let size = object.size.map(|raw| raw.get().parse()).transpose();
        let fields = Self::new(Facts {
            name: text("eventName", record.event_name)?.unwrap_or_default().into_owned(),
            bucket: &text("s3.bucket.name", bucket.name)?.unwrap_or_default(),
            key: key.as_deref(),
            time: text("eventTime", record.event_time)?.unwrap_or_default().into_owned(),
            size: size.map_err(|_| Invalid::new("s3.object.size", "must be a whole number of bytes"))?,
            source: record.event_source.map_or("", |raw| raw.get().trim_matches('"')),
            sequencer: object.sequencer.map(|raw| raw.get().trim_matches('"')),
            content_type: text("s3.object.contentType", object.content_type)?.map(Cow::into_owned),
        })?;
        let metadata = object.user_metadata.map(RawValue::get).filter(|raw| *raw != "null").map(|raw| {
            let start = raw.as_ptr().addr() - json.as_ptr().addr();
            start..start + raw.len()
        });
        Ok(Self { metadata, ..fields })
    }

    pub fn new(facts: Facts<'_>) -> Result<Self, Invalid> {
        let Facts { name, bucket, key, time, size, source, sequencer, content_type } = facts;
        if !is_word(&name) {
            return Err(Invalid::new("eventName", "must be a name such as s3:ObjectCreated:Put"));
        }
        if !is_word(bucket) {
            return Err(Invalid::new("s3.bucket.name", "must be 1 to 255 characters, without `/` or white space"));
        }
        let key = key.ok_or_else(|| Invalid::new("s3.object.key", "this field is required"))?;
        if key.len() > MAX_KEY_BYTES {
            return Err(Invalid::new("s3.object.key", format!("must be at most {MAX_KEY_BYTES} bytes")));
        }
        let path = [bucket, key].join("/");
        let sequencer = sequencer.and_then(|text| sequencer::read(source, text));
        Ok(Self { name, path, bucket_len: bucket.len(), time, size, sequencer, content_type, metadata: None })
    }
}

/// Where the JSON string of `s3.object.key` lies.
pub(super) fn key_span(record: &[u8]) -> Option<Range<usize>> {
    let member = |object, name: &str| {
        serde_json::from_slice::<HashMap<String, &RawValue>>(object).ok()?.remove(name).map(|raw| raw.get().as_bytes())
    };
    let key = ["s3", "object", "key"].into_iter().try_fold(record, member)?;
    let start = key.as_ptr().addr() - record.as_ptr().addr();
    Some(start..start + key.len())
}

fn is_word(text: &str) -> bool {
    let is_plain = text.bytes().all(|byte| byte.is_ascii_graphic() && byte != b'/');
    (1..=255).contains(&text.len())
        && (is_plain || !text.contains(|c: char| c == '/' || c.is_whitespace() || c.is_control()))
}
