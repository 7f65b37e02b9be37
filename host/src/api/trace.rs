//! The trace: what became of recent events.

use std::fmt;

use jiff::Timestamp;
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use super::{FilterRun, Name, ReasonCode, Reference, SendResult, display_as_in_json};
use crate::{digest::ShortId, id::EventId};

#[derive(Serialize, Deserialize, JsonSchema)]
pub struct TraceFilter {
    pub bucket: Option<String>,
    /// An object's plain key.
    pub key: Option<String>,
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
}

#[derive(Clone, Copy, Serialize, Deserialize, JsonSchema)]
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
