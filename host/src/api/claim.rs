//! Claims, which give the buckets of a shared source to tenants.

use jiff::Timestamp;
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use super::{Name, Reference};

#[derive(Serialize, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub struct ClaimSpec {
    pub tenant: Name,
    /// Events from before this time go nowhere. By default it is now, if the buckets had another owner.
    pub since: Option<Timestamp>,
    /// If it is given, it must be the source in the path.
    pub source: Option<Name>,
    /// If it is given, it must be the bucket in the path.
    pub bucket: Option<String>,
}

#[derive(Serialize, Deserialize, JsonSchema)]
#[schemars(rename = "Claim")]
pub struct ClaimView {
    pub source: Reference,
    /// A bucket's name, or the start of a name followed by `*`.
    pub bucket: String,
    pub tenant: Name,
    pub since: Option<Timestamp>,
}

#[derive(Serialize, Deserialize, JsonSchema)]
pub struct ClaimFilter {
    /// A part of the claim's bucket or of its tenant's name, in any case.
    pub contains: Option<String>,
}
