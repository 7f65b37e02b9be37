//! The trace: what became of recent events.

use std::fmt;

use jiff::Timestamp;
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use super::{FilterRun, Name, ReasonCode, Reference, SendResult, display_as_in_json};
use crate::{
    digest::ShortId,
    id::{DeadLetterId, EventId},
};

/// An event must meet everything that is given. `key`, `prefix` and `contains` also find a key that is written with
/// `s3://BUCKET/` or `BUCKET/` in front, form-encoded, or with its accents composed differently.
#[derive(Default, Serialize, Deserialize, JsonSchema)]
pub struct TraceFilter {
    pub bucket: Option<String>,
    /// An object's whole key.
    pub key: Option<String>,
    /// The start of the key.
    pub prefix: Option<String>,
    /// A part of `BUCKET/KEY`, in any case. A `*` stands for any text.
    pub contains: Option<String>,
    /// A time, or a date in UTC. It is compared with the time of arrival.
    pub since: Option<String>,
    /// A time, or the start of a date in UTC.
    pub until: Option<String>,
    /// A rule that the event matched.
    pub rule: Option<Name>,
    /// What became of the event under `rule`, or else under any rule. `no_match` finds what matched none.
    pub outcome: Option<TraceOutcome>,
}

/// What tells one event from another at a glance.
#[derive(Clone, Debug, Serialize, Deserialize, JsonSchema)]
#[schemars(rename = "Event")]
pub struct EventSummary {
    pub name: String,
    pub bucket: String,
    pub key: String,
}

impl fmt::Display for EventSummary {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{} {}/{}", self.name, self.bucket, self.key)
    }
}

#[derive(Serialize, Deserialize, JsonSchema)]
pub struct Trace {
    pub id: EventId,
    pub received_at: Timestamp,
    pub source: String,
    /// For a replay, the id of the event that it is a copy of.
    pub replay_of: Option<EventId>,
    /// Whether a sync has made it from a listing.
    #[serde(default)]
    pub synced: bool,
    pub event: Option<EventSummary>,
    /// Why the record is invalid.
    pub invalid: Option<String>,
    /// Whether the operator's filters keep the event from the tenant.
    pub withheld: bool,
    pub rules: Vec<RuleTrace>,
    pub body: Option<String>,
}

/// What one rule did with the event.
#[derive(Serialize, Deserialize, JsonSchema)]
pub struct RuleTrace {
    pub rule: Name,
    /// The revision that was in force, if it is known.
    pub revision: Option<u32>,
    pub outcome: TraceOutcome,
    pub reason: Option<String>,
    /// Why the rule did not match.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub reason_code: Option<ReasonCode>,
    #[serde(flatten)]
    pub delivery: Option<DeliveryTrace>,
}

/// What is known only of a rule that matched.
#[derive(Serialize, Deserialize, JsonSchema)]
pub struct DeliveryTrace {
    pub target: Reference,
    pub delivery_id: ShortId,
    pub filters: Vec<FilterRun>,
    pub attempts: Vec<Attempt>,
    pub attempts_not_shown: u64,
    /// For the outcome `dead_letter`. It is `null` once the letter is purged, replayed or pushed out by newer ones.
    pub dead_letter_id: Option<DeadLetterId>,
}

#[derive(Clone, Copy, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "snake_case")]
pub enum TraceOutcome {
    NoMatch,
    Duplicate,
    Shed,
    Pending,
    Delivered,
    Dropped,
    DeadLetter,
    Purged,
}

#[derive(Serialize, Deserialize, JsonSchema)]
pub struct Attempt {
    pub at: Timestamp,
    pub result: AttemptResult,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub reason: Option<String>,
}

/// A target's answer, or something else that happened to a delivery.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "snake_case")]
pub enum AttemptResult {
    Done,
    Retry,
    Down,
    Rejected,
    Dropped,
    DeadLetter,
    HostFault,
    Purged,
    Requeued,
    /// A consumer of a queue has received it, and has not deleted it at once.
    Received,
}

impl From<SendResult> for AttemptResult {
    fn from(result: SendResult) -> Self {
        match result {
            SendResult::Done => Self::Done,
            SendResult::Retry => Self::Retry,
            SendResult::Down => Self::Down,
            SendResult::Rejected => Self::Rejected,
        }
    }
}

display_as_in_json!(TraceOutcome, AttemptResult);
