//! The listen call.

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};
use serde_json::value::RawValue;

pub const MAX_PING_SECONDS: u64 = 86_400;

#[derive(Default, Serialize, Deserialize, JsonSchema)]
pub struct ListenQuery {
    /// By default, every bucket.
    pub bucket: Option<String>,
    /// By default, creations and removals. `any` stands for every kind.
    #[serde(default)]
    pub events: Vec<String>,
    pub prefix: Option<String>,
    pub suffix: Option<String>,
    /// The seconds between keep-alive lines.
    #[schemars(with = "Option<u64>", range(min = 1, max = MAX_PING_SECONDS))]
    pub ping: Option<String>,
    /// `now`, or the `Cursor` of the last line that was read.
    pub cursor: Option<String>,
    /// A module, named as in a rule.
    pub filter: Option<String>,
    /// The filter's params, as JSON.
    pub params: Option<String>,
}

/// One line of a listener's answer. MinIO's clients skip a line whose `Records` is `null`.
#[derive(Default, Serialize, Deserialize, JsonSchema)]
#[serde(default, rename_all = "PascalCase")]
pub struct ListenLine {
    /// One S3 record, with its object's key decoded.
    #[schemars(with = "Option<Vec<ListenedRecord>>")]
    pub records: Option<Vec<Box<RawValue>>>,
    /// Events were missed at this point.
    #[serde(skip_serializing_if = "std::ops::Not::not")]
    pub gap: bool,
    /// What the filter emitted.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub output: Option<String>,
    /// What the filter emitted, if that is not UTF-8.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub output_base64: Option<String>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub error: Option<ListenError>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub cursor: Option<String>,
}

/// The filter failed on the event of the object `key`.
#[derive(Serialize, Deserialize, JsonSchema)]
pub struct ListenError {
    pub key: String,
    pub reason: String,
}

/// The fields of an S3 record that bucketsieve itself relies on. A record has many more.
#[derive(Deserialize, JsonSchema)]
#[serde(rename_all = "camelCase")]
pub struct ListenedRecord {
    pub event_name: String,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub event_time: Option<String>,
    pub s3: ListenedEntity,
}

#[derive(Deserialize, JsonSchema)]
#[schemars(inline)]
pub struct ListenedEntity {
    pub bucket: ListenedBucket,
    pub object: ListenedObject,
}

#[derive(Deserialize, JsonSchema)]
#[schemars(inline)]
pub struct ListenedBucket {
    pub name: String,
}

#[derive(Deserialize, JsonSchema)]
#[schemars(inline)]
pub struct ListenedObject {
    pub key: String,
    #[serde(skip_serializing_if = "Option::is_none")]
    #[expect(dead_code, reason = "the console shows it")]
    pub size: Option<u64>,
}
