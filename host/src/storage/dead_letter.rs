//! A delivery that was given up.

use bytes::Bytes;
use jiff::Timestamp;
use serde::{Deserialize, Serialize};

use super::Page;
use crate::{
    api::{LogLine, Name, ReasonCode},
    digest::ShortId,
    id::{DeadLetterId, EventId, ObjectId},
};

/// Why a delivery was given up.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct Cause {
    /// If a settlement gives none, the storage takes the rule that matched when the event was accepted.
    pub rule: Option<Name>,
    pub reason_code: ReasonCode,
    pub reason: String,
    pub attempts: u32,
    pub logs: Vec<LogLine>,
}

#[derive(Clone, Debug)]
pub struct DeadLetter {
    pub id: DeadLetterId,
    pub delivery_id: ShortId,
    pub target: String,
    pub source: String,
    pub accepted_at: Timestamp,
    pub failed_at: Timestamp,
    pub object: ObjectId,
    pub origin: EventId,
    /// Whether a later event of the same object has settled on the same target.
    pub superseded: bool,
    pub cause: Cause,
    pub event: Bytes,
}

impl DeadLetter {
    /// About what it takes in memory.
    pub(super) fn bytes(&self) -> usize {
        self.event.len()
            + self.cause.reason.len()
            + self.cause.logs.iter().map(|line| line.message.len()).sum::<usize>()
    }
}

#[derive(Debug)]
pub struct DeadLetters {
    pub page: Page<DeadLetter>,
    /// How many have been removed to stay within `dead_letter_bytes`.
    pub evicted: u64,
    /// The highest id that the tenant has been given.
    pub last_id: DeadLetterId,
}
