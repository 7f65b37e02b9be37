//! Uploaded modules.

use jiff::Timestamp;
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use super::{Name, Reference};
use crate::digest::Digest;

#[derive(Clone, Serialize, Deserialize, JsonSchema)]
pub struct ModuleVersion {
    pub version: u32,
    pub sha256: Digest,
    pub size: u64,
    pub created_at: Timestamp,
    /// Whether it is JavaScript, and not WebAssembly.
    #[serde(default, skip_serializing_if = "std::ops::Not::not")]
    pub script: bool,
}

/// A module with its newest version.
#[derive(Serialize, Deserialize, JsonSchema)]
#[schemars(rename = "Module")]
pub struct ModuleView {
    pub name: Reference,
    #[serde(flatten)]
    pub newest: ModuleVersion,
}

/// A filter that runs a module.
#[derive(Serialize, Deserialize, JsonSchema)]
pub struct ModuleUse {
    pub tenant: Name,
    /// `null` for a filter that the operator has set on the tenant.
    pub rule: Option<Name>,
    pub version: u32,
}
