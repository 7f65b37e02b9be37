//! Removing the stored events of some objects.

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

/// Give either `key` or `prefix`. Both are compared exactly.
#[derive(Serialize, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub struct EraseRequest {
    pub bucket: String,
    /// An object's plain key.
    pub key: Option<String>,
    pub prefix: Option<String>,
    /// Only counts.
    #[serde(default)]
    pub check: bool,
}

#[derive(Debug, Default, Serialize, Deserialize, JsonSchema)]
pub struct Erased {
    /// Stored events, in the journal or behind a backlog.
    pub events: u64,
    /// Deliveries that waited in a backlog.
    pub deliveries: u64,
    pub dead_letters: u64,
}
