//! Reads and checks the fields of an S3 record that the host acts on.

use std::{borrow::Cow, collections::HashMap, ops::Range};

use serde::{Deserialize, Serialize};
use serde_json::value::RawValue;

use super::{credentials, json::locate, key, sequencer};
use crate::model::Invalid;

pub const MAX_RECORD_BYTES: usize = 256 << 10;
/// S3 allows 1,024 bytes; stores built on file systems allow a little more.
const MAX_KEY_BYTES: usize = 4096;

/// These are stored, as the outline.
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

#[derive(Deserialize)]
#[serde(rename_all = "camelCase", expecting = "an S3 record")]
struct Record<'a> {
    event_name: Option<String>,
    event_time: Option<String>,
    event_source: Option<&'a RawValue>,
    request_parameters: Option<&'a RawValue>,
    #[serde(borrow, default)]
    s3: S3<'a>,
}

#[derive(Default, Deserialize)]
#[serde(default, expecting = "an object")]
struct S3<'a> {
    #[serde(borrow)]
    bucket: Bucket<'a>,
    #[serde(borrow)]
    object: Object<'a>,
}

#[derive(Default, Deserialize)]
#[serde(default, expecting = "an object")]
struct Bucket<'a> {
    #[serde(borrow)]
    name: Cow<'a, str>,
}

#[derive(Default, Deserialize)]
#[serde(rename_all = "camelCase", expecting = "an object")]
struct Object<'a> {
    key: Option<String>,
    size: Option<u64>,
    content_type: Option<String>,
    #[serde(borrow)]
    user_metadata: Option<&'a RawValue>,
    #[serde(borrow)]
    sequencer: Option<&'a RawValue>,
}

/// What a record says, before it is checked.
pub struct Facts<'a> {
    pub name: String,
    pub bucket: &'a str,
    /// Plain.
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
        check_size(json.len())?;
        if !json.starts_with('{') {
            return Err(Invalid::whole("a record must be a JSON object"));
        }
        Self::check(serde_json::from_str(json).map_err(|error| locate::<Record<'_>>(json, &error))?, json)
    }

    /// The record that `json` starts with, and its text, if [`Self::read`] would take it and it holds no credentials.
    pub fn read_first(json: &str) -> Option<(Self, &str)> {
        let mut values = serde_json::Deserializer::from_str(json).into_iter();
        let record: Record<'_> = values.next().filter(|_| json.starts_with('{'))?.ok()?;
        let is_clean = record.request_parameters.is_none_or(|raw| !credentials::may_be_in(raw.get()));
        let text = Some(&json[..values.byte_offset()]).filter(|text| is_clean && text.len() <= MAX_RECORD_BYTES)?;
        Some((Self::check(record, text).ok()?, text))
    }

    fn check(record: Record<'_>, json: &str) -> Result<Self, Invalid> {
        let S3 { bucket, object } = record.s3;
        let key = object.key.as_deref().map(key::decode);
        let fields = Self::new(Facts {
            name: record.event_name.unwrap_or_default(),
            bucket: &bucket.name,
            key: key.as_deref(),
            time: record.event_time.unwrap_or_default(),
            size: object.size,
            source: record.event_source.map_or("", |raw| raw.get().trim_matches('"')),
            sequencer: object.sequencer.map(|raw| raw.get().trim_matches('"')),
            content_type: object.content_type,
        })?;
        let metadata = object.user_metadata.map(RawValue::get).map(|raw| {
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
        let (path, sequencer) = ([bucket, key].join("/"), sequencer.and_then(|text| sequencer::read(source, text)));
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
