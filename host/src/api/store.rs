//! A source's connection to its store, and the syncs that it makes possible.

use jiff::Timestamp;
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use super::{List, Reference, Secret, SecretPath, SourceActivity, display_as_in_json};

/// Where a source's store answers S3 requests, and as whom they are made.
#[derive(Clone, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub struct StoreSettings {
    pub url: String,
    /// By default the region in `url`, or else `us-east-1`.
    pub region: Option<String>,
    pub access_key: String,
    /// If it is left out, the saved one stays.
    #[serde(default)]
    pub secret_key: Secret<Option<String>>,
    /// The PEM text of the certificate authorities to trust in place of the system's.
    pub ca: Option<String>,
    /// The ARNs that lead to this source. Each bucket is kept subscribed to one of them.
    #[serde(default)]
    pub notify: List,
}

#[derive(Serialize, Deserialize, JsonSchema)]
pub struct StoreView {
    pub url: String,
    pub region: Option<String>,
    pub access_key: String,
    pub ca: Option<String>,
    pub notify: Vec<String>,
    /// The secrets that are set.
    pub secrets: Vec<SecretPath>,
    pub saved_at: Timestamp,
}

#[derive(Serialize, Deserialize, JsonSchema)]
pub struct SourceStatus {
    #[serde(flatten)]
    pub activity: SourceActivity,
    #[serde(flatten)]
    pub subscriptions: SubscriptionStatus,
}

#[derive(Clone, Default, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
#[serde(default)]
pub struct SubscriptionStatus {
    /// The first 100 of the buckets that should be subscribed and are not, by name.
    pub unsubscribed: Vec<Unsubscribed>,
    pub unsubscribed_total: u64,
    pub subscribed: u64,
    /// How many buckets have not been looked at yet.
    pub unchecked: u64,
    /// Why the store's buckets cannot be listed.
    pub store_error: Option<String>,
}

#[derive(Clone, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
pub struct Unsubscribed {
    pub bucket: String,
    pub reason: String,
}

#[derive(Clone, Serialize, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub struct SyncRequest {
    /// A source that has a `store`. A shared one is written `shared:NAME`.
    pub source: Reference,
    pub bucket: String,
    #[serde(default)]
    pub prefix: String,
    /// Also removes the entries of objects that are gone.
    #[serde(default)]
    pub prune: bool,
    /// Only counts.
    #[serde(default)]
    pub check: bool,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "lowercase")]
pub enum SyncState {
    Running,
    /// Everything is in the target's backlog, or has been delivered.
    Done,
    Failed,
}

display_as_in_json!(SyncState);

#[derive(Clone, Serialize, Deserialize, JsonSchema)]
pub struct SyncStatus {
    pub state: SyncState,
    pub source: Reference,
    pub bucket: String,
    pub prefix: String,
    pub prune: bool,
    pub check: bool,
    /// How many objects the store has listed.
    pub listed: u64,
    /// How many of them a rule has matched, and no live event has overtaken.
    pub queued: u64,
    /// How many removals a prune has queued.
    pub removed: u64,
    /// How many entries a prune has left, because they do not say which object they are of.
    pub unidentified: u64,
    /// What a running sync waits for.
    pub waiting: Option<String>,
    /// Why it has failed.
    pub error: Option<String>,
    pub started_at: Timestamp,
    pub ended_at: Option<Timestamp>,
}
