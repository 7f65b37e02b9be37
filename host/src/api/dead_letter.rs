//! The deliveries that were given up.

use jiff::Timestamp;
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use super::{EventSummary, Listing, LogLine, Name, ReasonCode, Reference};
use crate::{digest::ShortId, id::DeadLetterId, printable::printable};

/// Which dead letters are meant. They must meet everything that is given.
#[derive(Clone, Debug, Default, Serialize, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub struct Selection {
    pub ids: Option<Vec<DeadLetterId>>,
    pub rule: Option<Name>,
    pub target: Option<Reference>,
    #[serde(default, deserialize_with = "known_code", skip_serializing_if = "Option::is_none")]
    pub reason_code: Option<ReasonCode>,
    /// Only those up to this id. A summary's `last_id` leaves out the letters that have come since.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub until_id: Option<DeadLetterId>,
}

#[derive(Serialize, Deserialize, JsonSchema)]
pub struct DeadLetterFilter {
    pub rule: Option<Name>,
    pub target: Option<Reference>,
    #[serde(default, deserialize_with = "known_code")]
    pub reason_code: Option<ReasonCode>,
}

/// A misspelt code would select nothing, and so look like success.
fn known_code<'de, D: serde::Deserializer<'de>>(deserializer: D) -> Result<Option<ReasonCode>, D::Error> {
    match Option::deserialize(deserializer)? {
        Some(ReasonCode::Unknown(code)) => {
            Err(serde::de::Error::custom(format!("unknown code `{}`", printable(&code, 80))))
        }
        known => Ok(known),
    }
}

impl From<DeadLetterFilter> for Selection {
    fn from(DeadLetterFilter { rule, target, reason_code }: DeadLetterFilter) -> Self {
        Self { rule, target, reason_code, ..Self::default() }
    }
}

#[derive(Debug, Default, Serialize, Deserialize, JsonSchema)]
pub struct DeadLetterSummary {
    pub total: u64,
    /// The newest that is counted. Give it to a replay or a purge as `until_id`.
    pub last_id: Option<DeadLetterId>,
    /// The largest count first.
    pub items: Vec<DeadLetterCount>,
}

#[derive(Debug, Serialize, Deserialize, JsonSchema)]
pub struct DeadLetterCount {
    pub rule: Option<Name>,
    pub target: String,
    pub reason_code: ReasonCode,
    pub count: u64,
}

#[derive(Serialize, Deserialize, JsonSchema)]
#[schemars(rename = "DeadLetter")]
pub struct DeadLetterView {
    pub id: DeadLetterId,
    pub delivery_id: ShortId,
    pub rule: Option<Name>,
    pub target: String,
    pub source: String,
    pub event: Option<EventSummary>,
    /// Whether the operator's filters keep the event from the tenant.
    pub withheld: bool,
    pub reason_code: ReasonCode,
    pub reason: String,
    pub attempts: u32,
    pub logs: Vec<LogLine>,
    pub accepted_at: Timestamp,
    pub failed_at: Timestamp,
    /// Whether a later event of the same object has settled on the same target.
    pub superseded: bool,
    pub body: Option<String>,
}

#[derive(Serialize, Deserialize, JsonSchema)]
pub struct DeadLetterListing {
    #[serde(flatten)]
    pub page: Listing<DeadLetterView>,
    /// How many have been removed to stay within `dead_letter_bytes`.
    pub evicted: u64,
}
