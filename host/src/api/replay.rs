//! Changing a backlog: replay, requeue and purge.

use std::collections::BTreeMap;

use jiff::Timestamp;
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use super::Name;

/// Which of the journal's events are meant, by the time at which they were accepted. Both ends are included.
#[derive(Clone, Default, Serialize, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub struct Span {
    pub since: Option<Timestamp>,
    pub until: Option<Timestamp>,
    pub rule: Option<Name>,
    /// Only counts. The count does not foresee a full backlog.
    #[serde(default, skip_serializing_if = "std::ops::Not::not")]
    pub check: bool,
}

#[derive(Debug, Default, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
pub struct Replayed {
    pub replayed: u64,
    /// The sum of `skipped_because`.
    pub skipped: u64,
    /// A count for each reason that occurred.
    #[serde(default)]
    pub skipped_because: BTreeMap<Skip, u64>,
    /// How many were left as they were, because the backlog is full.
    pub no_room: u64,
}

/// Why a replay left something out.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "snake_case")]
pub enum Skip {
    /// The target keeps one row for each object, and the object has had a later event.
    Overtaken,
    /// The dead letter's rule no longer exists.
    NoRule,
    /// The dead letter's rule is disabled.
    RuleDisabled,
    /// The event does not meet the current conditions of the dead letter's rule.
    NoMatch,
    /// The rule's target no longer exists, or is no longer shared with the tenant.
    NoTarget,
    /// The stored event cannot be read.
    Damaged,
    /// It left the journal, or the dead letters, while the replay ran.
    Gone,
}

impl Replayed {
    pub fn skip(&mut self, reason: Skip, count: u64) {
        if count > 0 {
            self.skipped += count;
            *self.skipped_because.entry(reason).or_default() += count;
        }
    }
}

impl std::ops::AddAssign for Replayed {
    fn add_assign(&mut self, more: Self) {
        self.replayed += more.replayed;
        more.skipped_because.into_iter().for_each(|(reason, count)| self.skip(reason, count));
        self.no_room += more.no_room;
    }
}

#[derive(Serialize, Deserialize, JsonSchema)]
pub struct Purged {
    pub purged: u64,
}

#[derive(Serialize, Deserialize, JsonSchema)]
pub struct Requeued {
    pub requeued: u64,
}
