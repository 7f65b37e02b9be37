//! What the server says about itself, and about a request that it refuses.

use schemars::JsonSchema;
use serde::{Deserialize, Deserializer, Serialize};

use super::Name;

/// A refusal, as RFC 9457 has it.
#[derive(Serialize, Deserialize, JsonSchema)]
#[schemars(rename = "Problem")]
pub struct ProblemDetails {
    #[serde(rename = "type", default)]
    pub problem_type: String,
    #[serde(default)]
    pub title: String,
    pub status: u16,
    pub detail: String,
    /// The path of the field that is wrong, such as `filters[0].module`.
    #[serde(default, skip_serializing_if = "String::is_empty")]
    pub field: String,
    /// If several fields are wrong in the same way, the paths of all of them.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub fields: Vec<String>,
}

#[derive(Serialize, JsonSchema)]
pub struct Health {
    pub status: HealthStatus,
}

#[derive(Serialize, JsonSchema)]
#[serde(rename_all = "lowercase")]
pub enum HealthStatus {
    Ok,
    Ready,
}

#[derive(Deserialize, JsonSchema)]
pub struct MetricsQuery {
    /// Adds series for each tenant.
    #[serde(default, deserialize_with = "flag")]
    pub per_tenant: bool,
}

pub(super) fn flag<'de, D: Deserializer<'de>>(deserializer: D) -> Result<bool, D::Error> {
    String::deserialize(deserializer)?.parse().map_err(|_| serde::de::Error::custom("must be true or false"))
}

/// A stored document that the server cannot load.
#[derive(Serialize, Deserialize, JsonSchema)]
#[schemars(rename = "Broken")]
pub struct BrokenView {
    /// `null` for a document of the operator.
    pub tenant: Option<Name>,
    pub kind: String,
    pub name: String,
    pub error: String,
}
