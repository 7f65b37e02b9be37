//! What the API says about any kind of target.

use std::collections::BTreeSet;

use jiff::Timestamp;
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};
use serde_json::{Map, Value};
use strum::VariantArray;

use super::{List, Reference, SecretPath, display_as_in_json};

/// A target without its secrets. A tenant sees only a few settings of a shared target.
#[derive(Serialize, Deserialize, JsonSchema)]
#[schemars(rename = "Target")]
pub struct TargetView {
    pub name: Reference,
    pub kind: String,
    /// The scheme, host and port of `url`.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub url_display: Option<String>,
    pub enabled: bool,
    // These depend on the kind. The OpenAPI file has a schema for each.
    #[serde(flatten)]
    pub settings: Map<String, Value>,
    /// The names in a webhook's `headers`.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub header_names: Option<Vec<String>>,
    /// The secrets that are set.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub secrets: Option<Vec<SecretPath>>,
    pub arn: String,
    /// Where consumers find a `queue`.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub queue_url: Option<String>,
    /// Who may use a shared target.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub tenants: Option<BTreeSet<String>>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub saved_at: Option<Timestamp>,
}

/// The setting that only the operator's targets have.
#[derive(Deserialize, JsonSchema)]
pub struct Sharing {
    /// The tenants that may use a shared target, or `*` for all.
    #[serde(default)]
    pub tenants: List,
}

#[derive(Serialize, Deserialize, JsonSchema)]
pub struct TargetStatus {
    pub state: TargetState,
    /// Why the state is `paused`.
    pub held_by: Option<Hold>,
    /// What is wrong, in sentences for people. It is `null` if nothing is.
    pub trouble: Option<String>,
    pub backlog: u64,
    pub backlog_bytes: u64,
    pub oldest_age_seconds: Option<u64>,
    /// The deliveries that were skipped because the backlog was full.
    pub shed: u64,
    /// The messages that wait for a retry.
    #[serde(default)]
    pub failing: u64,
    #[serde(default)]
    pub dead_letters: u64,
    /// Those of `dead_letters` that were given up in the last hour.
    #[serde(default)]
    pub dead_letters_last_hour: u64,
    /// This count starts again from 0 when the lane has been idle, or moves to another node.
    pub delivered: u64,
    pub last_error: Option<String>,
    pub last_error_at: Option<Timestamp>,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "lowercase")]
pub enum TargetState {
    Idle,
    Sending,
    Down,
    Paused,
}

/// What keeps a lane from sending.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "lowercase")]
pub enum Hold {
    /// The target was paused, and `resume` ends that.
    Pause,
    /// The operator has paused the shared target, or allows the tenant no deliveries.
    Operator,
    /// The tenant is suspended.
    Suspension,
    /// The target is disabled, so new events are not queued for it.
    Disabled,
    /// The target's settings cannot be loaded.
    Broken,
}

/// What a target's server said about a message.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize, JsonSchema, VariantArray)]
#[serde(rename_all = "lowercase")]
pub enum SendResult {
    Done,
    Retry,
    Down,
    Rejected,
}

#[derive(Serialize, Deserialize, JsonSchema)]
pub struct TestResult {
    pub ok: bool,
    pub result: SendResult,
    pub reason: Option<String>,
}

/// What a message does at its target.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "lowercase")]
pub enum Operation {
    Send,
    Set,
    Delete,
}

display_as_in_json!(TargetState, Hold, SendResult, Operation);
