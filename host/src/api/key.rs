//! The keys of tenants and of the operator.

use jiff::Timestamp;
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use super::{Name, Secret, display_as_in_json};

/// What a key may do. `consume` may only take messages from queues. `read` includes `test`, and `write` includes all.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "lowercase")]
pub enum Role {
    Consume,
    Test,
    Read,
    Write,
}

display_as_in_json!(Role);

/// A key's settings, without its credential.
#[derive(Clone, Debug, Serialize, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub struct KeySpec {
    pub role: Role,
    pub name: Option<Name>,
    pub expires_at: Option<Timestamp>,
}

#[derive(Serialize, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub struct KeyRequest {
    pub role: Role,
    /// What the key is for.
    pub name: Option<Name>,
    pub expires_at: Option<Timestamp>,
    /// For the S3 API: the access key that the tenant has at its store. By default the server makes a new one.
    pub access_key: Option<String>,
    /// The secret key that goes with `access_key`.
    #[serde(default, serialize_with = "Secret::serialize_exposed")]
    pub secret_key: Secret<Option<String>>,
}

#[derive(Serialize, Deserialize, JsonSchema)]
#[schemars(rename = "Key")]
pub struct KeyView {
    pub id: Name,
    #[serde(flatten)]
    pub spec: KeySpec,
    /// It is empty for an operator's key, which the S3 API does not accept.
    pub access_key: String,
    pub created_at: Timestamp,
    /// `admin` or `key/ID`. It is `null` for a key from release 0.1.0.
    pub created_by: Option<String>,
    /// The name of the key in `created_by`, if that had one.
    pub created_by_name: Option<String>,
}

/// A key with the secrets that are shown only when it is made.
#[derive(Serialize, Deserialize, JsonSchema)]
pub struct NewKey {
    #[serde(flatten)]
    pub key: KeyView,
    pub token: String,
    /// It is left out if the request gave it.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub secret_key: Option<String>,
}

/// Whose token a request has.
#[derive(Serialize, JsonSchema)]
#[schemars(rename = "Caller")]
pub struct CallerView {
    /// Whether it is an admin token or an operator's key.
    pub admin: bool,
    pub tenant: Option<Name>,
    pub tenant_id: Option<String>,
    pub role: Option<Role>,
    pub key: Option<KeyView>,
}
