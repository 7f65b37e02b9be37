//! Reads and checks the fields of an S3 record that the host acts on.

use std::{borrow::Cow, collections::HashMap, ops::Range};

use serde::{Deserialize, Serialize};
use serde_json::value::RawValue;

use super::key;
use crate::model::{Invalid, printable};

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

impl Fields {
    pub fn read(json: &str) -> Result<Self, Invalid> {
        if json.len() > MAX_RECORD_BYTES {
            return Err(Invalid::whole(format!(
                "the record has {} bytes; the limit is {MAX_RECORD_BYTES}",
                json.len()
            )));
        }
        if !json.starts_with('{') {
            return Err(Invalid::whole("a record must be a JSON object"));
        }
        Self::check(serde_json::from_str(json).map_err(|error| locate(json, &error))?, json)
    }

    /// The record that `json` starts with, and its text, if [`Self::read`] would take it.
    pub fn read_first(json: &str) -> Option<(Self, &str)> {
        let mut values = serde_json::Deserializer::from_str(json).into_iter();
        let record = values.next().filter(|_| json.starts_with('{'))?.ok()?;
        let text = Some(&json[..values.byte_offset()]).filter(|text| text.len() <= MAX_RECORD_BYTES)?;
        Some((Self::check(record, text).ok()?, text))
    }

    fn check(record: Record<'_>, json: &str) -> Result<Self, Invalid> {
        let S3 { bucket, object } = record.s3;

        let name = record.event_name.filter(|name| is_word(name));
        let name = name.ok_or_else(|| Invalid::new("eventName", "must be a name such as s3:ObjectCreated:Put"))?;
        if !is_word(&bucket.name) {
            return Err(Invalid::new("s3.bucket.name", "must be 1 to 255 characters, without `/` or white space"));
        }
        let key = object.key.ok_or_else(|| Invalid::new("s3.object.key", "this field is required"))?;
        let key = key::decode(&key);
        if key.len() > MAX_KEY_BYTES {
            return Err(Invalid::new("s3.object.key", format!("must be at most {MAX_KEY_BYTES} bytes")));
        }
        Ok(Self {
            name,
            path: [&*bucket.name, &*key].join("/"),
            bucket_len: bucket.name.len(),
            time: record.event_time.unwrap_or_default(),
            size: object.size,
            sequencer: object.sequencer.and_then(|raw| u64::from_str_radix(raw.get().trim_matches('"'), 16).ok()),
            content_type: object.content_type,
            metadata: object.user_metadata.map(RawValue::get).map(|raw| {
                let start = raw.as_ptr().addr() - json.as_ptr().addr();
                start..start + raw.len()
            }),
        })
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

/// Tracking the path slows every parse, so a record that failed is read a second time to find the field.
fn locate(json: &str, error: &serde_json::Error) -> Invalid {
    let again = serde_path_to_error::deserialize::<_, Record<'_>>(&mut serde_json::Deserializer::from_str(json));
    let path = again.err().map(|error| error.path().to_string()).filter(|path| path != ".");
    Invalid::new(printable(&path.unwrap_or_default(), 200), printable(&error.to_string(), 300))
}
