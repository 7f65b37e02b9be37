//! Posting events.

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};
use serde_json::{Value, json};

/// What the source's kind of store sends.
#[derive(JsonSchema)]
#[schemars(example = json!({"event": "put", "bucket": "photos", "key": "cat.jpg"}))]
#[expect(dead_code, reason = "each kind of source has its own decoder, so this type only describes the body")]
pub struct Posted(Value);

/// What became of the records of one POST.
#[derive(Debug, Default, Serialize, Deserialize, JsonSchema)]
pub struct Receipt {
    pub accepted: usize,
    pub duplicate: usize,
    pub invalid: usize,
    /// The records of a shared source whose bucket belongs to no tenant.
    pub unclaimed: usize,
    /// Why the first few invalid records are invalid.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub errors: Vec<RecordError>,
}

#[derive(Debug, Serialize, Deserialize, JsonSchema)]
pub struct RecordError {
    /// The record's place in the body, from 0.
    pub index: usize,
    pub reason: String,
}
