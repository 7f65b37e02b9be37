//! Rules.

use std::collections::BTreeMap;

use jiff::Timestamp;
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};
use serde_json::{Value, json};
use strum::VariantArray;

use super::{FilterSpec, List, Name, Reference, display_as_in_json, size};
use crate::digest::Digest;

/// A rule's settings. An event must meet every condition, and an empty list is no condition.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
#[schemars(example = example())]
pub struct RuleSpec {
    /// A bucket's name, or a pattern with `*`.
    pub bucket: String,
    #[serde(default)]
    pub source: List,
    /// By default, creations and removals.
    #[serde(default)]
    pub events: List,
    #[serde(default)]
    pub prefix: List,
    #[serde(default)]
    pub suffix: List,
    #[serde(default)]
    pub glob: List,
    /// Globs that the key must not match.
    #[serde(default)]
    pub exclude: List,
    /// Applies to the conditions on the key.
    #[serde(default)]
    pub ignore_case: bool,
    pub size: Option<SizeRange>,
    #[serde(default)]
    pub content_type: List,
    #[serde(default)]
    pub metadata: BTreeMap<String, List>,
    /// Like `metadata`, for the object's tags. Their names are compared exactly.
    #[serde(default, skip_serializing_if = "BTreeMap::is_empty")]
    pub tags: BTreeMap<String, List>,
    #[serde(default)]
    pub filters: Vec<FilterSpec>,
    #[serde(default)]
    pub on_error: OnError,
    #[serde(deserialize_with = "Name::read_reference")]
    #[schemars(with = "Reference")]
    pub target: Name,
    #[serde(default = "enabled")]
    pub enabled: bool,
}

fn enabled() -> bool {
    true
}

fn example() -> Value {
    let filter = json!({"module": "builtin:jq", "params": {"program": ".Key"}});
    json!({"bucket": "photos", "suffix": ".jpg", "filters": [filter], "target": "hook"})
}

/// A field of a rule that an event is tested against. Matching tries them in this order.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize, JsonSchema, VariantArray)]
#[serde(rename_all = "snake_case")]
pub enum Condition {
    Bucket,
    Source,
    Events,
    Prefix,
    Suffix,
    Glob,
    Exclude,
    Size,
    ContentType,
    Metadata,
    Tags,
}

display_as_in_json!(Condition);

/// Both ends are included.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields, expecting = "an object with `min` or `max`")]
pub struct SizeRange {
    #[serde(default, deserialize_with = "size::optional", skip_serializing_if = "Option::is_none")]
    #[schemars(schema_with = "size::schema")]
    pub min: Option<u64>,
    #[serde(default, deserialize_with = "size::optional", skip_serializing_if = "Option::is_none")]
    #[schemars(schema_with = "size::schema")]
    pub max: Option<u64>,
}

/// What becomes of an event on which a filter fails.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "snake_case")]
pub enum OnError {
    #[default]
    DeadLetter,
    Drop,
    /// Go on as if that filter were not in the chain.
    Keep,
}

/// One revision of a rule.
#[derive(Serialize, Deserialize, JsonSchema)]
#[schemars(rename = "Rule")]
pub struct RuleView {
    pub name: Name,
    pub revision: u32,
    #[serde(flatten)]
    pub spec: RuleSpec,
    pub saved_at: Timestamp,
    /// The entry behind a rule that was made through the S3 API.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub s3: Option<S3Entry>,
    /// The indexes of the `builtin:jq` filters that run on jaq.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub on_jaq: Vec<usize>,
    /// For each filter, the hash of the module that it runs, or `null` for a built-in one.
    #[serde(default)]
    pub module_sha256: Vec<Option<Digest>>,
    /// What is valid, but probably not what was meant.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub warnings: Vec<String>,
}

#[derive(Serialize, Deserialize, JsonSchema)]
pub struct S3Entry {
    pub id: String,
}

/// A bucket's notification configuration.
#[derive(Serialize, Deserialize, JsonSchema)]
pub struct Notifications {
    /// The configuration as the S3 API gives it.
    pub xml: String,
    /// The rule behind each entry of `xml`.
    pub rules: Vec<Name>,
}
