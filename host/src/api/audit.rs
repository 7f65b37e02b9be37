//! The audit log.

use jiff::Timestamp;
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

/// Who did what.
#[derive(Clone, Debug, Default, Serialize, Deserialize, JsonSchema)]
pub struct AuditRecord {
    pub actor: String,
    /// The name of the key in `actor`, if that has one.
    pub actor_name: Option<String>,
    pub action: String,
    /// The kind and the name, such as `rule/images`.
    pub resource: String,
    /// What changed. It holds no secret.
    pub detail: Option<String>,
}

#[derive(Debug, Serialize, Deserialize, JsonSchema)]
pub struct AuditEntry {
    pub id: u64,
    pub at: Timestamp,
    /// `null` for a change to what the operator shares.
    pub tenant: Option<String>,
    #[serde(flatten)]
    pub audit_record: AuditRecord,
}

/// An entry must meet everything that is given.
#[derive(Clone, Debug, Default, Serialize, Deserialize, JsonSchema)]
pub struct AuditFilter {
    /// `admin`, or a key's id or name.
    pub actor: Option<String>,
    /// An action, or its first word.
    pub action: Option<String>,
    /// A part of `resource` or of `detail`.
    pub contains: Option<String>,
    /// A time, or a date in UTC.
    pub since: Option<String>,
    /// A time, or the start of a date in UTC.
    pub until: Option<String>,
    /// The entries of every tenant that has had this name.
    pub tenant: Option<String>,
}
