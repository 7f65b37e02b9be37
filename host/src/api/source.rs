//! Sources: the stores that events come from.

use jiff::Timestamp;
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};
use strum::VariantArray;

use super::{Condition, List, Name, Secret, SecretPath, StoreView, display_as_in_json};

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize, JsonSchema, VariantArray)]
#[serde(rename_all = "lowercase")]
pub enum SourceKind {
    Minio,
    Native,
    Ceph,
    Aws,
    Sqs,
    Seaweedfs,
}

display_as_in_json!(SourceKind);

impl SourceKind {
    /// The fields of [`SourceSpec`] that this kind takes and some other kind does not.
    pub fn own_fields(self) -> &'static [&'static str] {
        match self {
            Self::Minio | Self::Native | Self::Ceph => &[],
            Self::Aws | Self::Sqs => &["topic_arn"],
            Self::Seaweedfs => &["buckets_path"],
        }
    }

    /// Whether this kind takes the field of [`SourceSpec`].
    pub fn takes(self, field: &str) -> bool {
        self.own_fields().contains(&field) || Self::VARIANTS.iter().all(|kind| !kind.own_fields().contains(&field))
    }

    /// Whether its events can meet the condition. Some stores leave out what a condition tests.
    pub fn reports(self, condition: Condition) -> bool {
        match condition {
            Condition::ContentType => matches!(self, Self::Minio | Self::Native | Self::Seaweedfs),
            Condition::Metadata => !matches!(self, Self::Aws | Self::Sqs),
            Condition::Tags => matches!(self, Self::Native | Self::Ceph | Self::Seaweedfs),
            _ => true,
        }
    }

    /// Whether the server can subscribe this kind's buckets at their store.
    pub fn can_subscribe(self) -> bool {
        matches!(self, Self::Minio | Self::Ceph)
    }

    /// Whether the server polls a queue for this kind, which therefore also takes [`QueueSettings`].
    pub fn polls(self) -> bool {
        self == Self::Sqs
    }

    /// Whether the store drops an event that it could not post. SeaweedFS has settings for retries, but its poison
    /// queue takes the failure before they apply.
    pub fn sends_only_once(self) -> bool {
        self == Self::Seaweedfs
    }
}

/// How a store writes an object's key in its events.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "lowercase")]
pub enum KeyEncoding {
    Form,
    Raw,
}

/// What ingest does with an event whose target has a full backlog.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "lowercase")]
pub enum OnFull {
    /// Answer 503, so that the store keeps the event.
    #[default]
    Refuse,
    /// Accept the event, skip that target and count the gap.
    Shed,
}

#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub struct SourceSpec {
    pub kind: SourceKind,
    /// By default, as the kind of store has it.
    pub key_encoding: Option<KeyEncoding>,
    /// The default is `shed` for a shared source and for `seaweedfs`.
    #[serde(default)]
    pub on_full: OnFull,
    /// The SNS topics whose messages are accepted.
    #[serde(default, skip_serializing_if = "<[String]>::is_empty")]
    pub topic_arn: List,
    /// The directory of a SeaweedFS filer that holds the buckets.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub buckets_path: Option<String>,
}

impl SourceSpec {
    pub fn of_kind(kind: SourceKind) -> Self {
        Self { kind, key_encoding: None, on_full: OnFull::default(), topic_arn: List::default(), buckets_path: None }
    }
}

/// Where an `sqs` source polls, and as whom.
#[derive(Clone, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub struct QueueSettings {
    pub queue_url: String,
    /// By default, the region in `queue_url`.
    pub region: Option<String>,
    pub access_key: String,
    pub secret_key: Secret<String>,
    #[serde(default)]
    pub session_token: Secret<Option<String>>,
    /// The PEM text of the certificate authorities to trust in place of the system's.
    pub ca: Option<String>,
}

/// A source without its tokens and secrets.
#[derive(Serialize, Deserialize, JsonSchema)]
#[schemars(rename = "Source")]
pub struct SourceView {
    pub name: Name,
    #[serde(flatten)]
    pub spec: SourceSpec,
    #[serde(flatten)]
    pub queue: Option<QueueView>,
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub store: Option<StoreView>,
    /// When each token that still works was made, newest first.
    pub tokens_created_at: Vec<Timestamp>,
}

#[derive(Serialize, Deserialize, JsonSchema)]
pub struct QueueView {
    pub queue_url: String,
    pub region: Option<String>,
    pub access_key: String,
    pub ca: Option<String>,
    /// The secrets that are set.
    pub secrets: Vec<SecretPath>,
    pub saved_at: Option<Timestamp>,
}

#[derive(Serialize, Deserialize, JsonSchema)]
pub struct SavedSource {
    #[serde(flatten)]
    pub source: SourceView,
    /// A new token, which is shown only now.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub token: Option<String>,
}

#[derive(Default, Serialize, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub struct Rotation {
    /// Ends the previous token at once. Otherwise it works until the next rotation, so that the store can be switched.
    #[serde(default)]
    pub revoke_previous: bool,
}

#[derive(Debug, Default, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
pub struct SourceActivity {
    pub last_event_at: Option<Timestamp>,
    /// When the store last called, with or without an event.
    pub last_seen_at: Option<Timestamp>,
    pub last_error: Option<String>,
    pub last_error_at: Option<Timestamp>,
    pub accepted: u64,
    pub invalid: u64,
    pub unclaimed: u64,
}
