//! Stores what rules have done, and counts dead letters.

use std::ops::Range;

use async_trait::async_trait;
use jiff::Timestamp;

use super::{LaneKey, Result};
use crate::{
    api::{DeadLetterCount, DeadLetterSummary, Name, ReasonCode, RuleHour, RuleLog, Selection},
    id::{DeadLetterId, TenantId},
    metrics::{FilterFailure, RuleActivity},
};

/// How long a rule's hours are kept.
pub const RULE_STATS_DAYS: i64 = 30;
/// A dead letter is recent for this many minutes.
pub(super) const RECENT_MINUTES: i64 = 60;

#[async_trait]
pub trait Statistics: Send + Sync {
    /// Adds to this hour of each rule that still exists. No rule may be named twice.
    async fn add_rule_activity(&self, rules: Vec<ActiveRule>) -> Result<()>;

    async fn rule_history(&self, tenant: TenantId, rule: Name, hours: Range<Timestamp>) -> Result<RuleHistory>;

    /// The latest failure of each rule that has had one.
    async fn filter_failures(&self, tenant: TenantId) -> Result<Vec<(String, FilterFailure)>>;

    /// Forgets what the tenant's filters have logged and how they have failed. The counts stay.
    async fn forget_rule_logs(&self, tenant: TenantId) -> Result<()>;

    /// For each lane of one tenant or of all that has any dead letter.
    async fn dead_letter_counts(&self, tenant: Option<TenantId>) -> Result<Vec<(LaneKey, DeadCounts)>>;

    async fn dead_letter_summary(&self, tenant: TenantId, which: Selection) -> Result<DeadLetterSummary>;
}

pub struct ActiveRule {
    pub tenant: TenantId,
    pub rule: Name,
    pub activity: RuleActivity,
}

impl ActiveRule {
    /// As JSON Lines, newest first.
    pub(super) fn log_lines(&self) -> Vec<String> {
        self.activity.logs.iter().map(crate::event::json::to_string).collect()
    }

    pub(super) fn failure_json(&self) -> Option<String> {
        self.activity.failure.as_ref().map(crate::event::json::to_string)
    }
}

pub struct RuleHistory {
    /// Oldest first.
    pub hours: Vec<RuleHour>,
    /// Newest first.
    pub logs: Vec<RuleLog>,
}

/// A line that is damaged is left out.
pub(super) fn read_logs(lines: &str) -> Vec<RuleLog> {
    lines.lines().filter_map(|line| serde_json::from_str(line).ok()).collect()
}

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub struct DeadCounts {
    pub stored: u64,
    /// Those of them that were given up in the last hour.
    pub recent: u64,
}

/// The dead letters that have the same rule, target and reason.
pub(super) struct LetterGroup {
    pub rule: Option<String>,
    pub target: String,
    /// `None` if their cause cannot be read.
    pub reason_code: Option<String>,
    pub count: u64,
    pub last_id: DeadLetterId,
}

pub(super) fn summarize(groups: Vec<LetterGroup>) -> DeadLetterSummary {
    let mut summary = DeadLetterSummary::default();
    for LetterGroup { rule, target, reason_code, count, last_id } in groups {
        summary.total += count;
        summary.last_id = summary.last_id.max(Some(last_id));
        let reason_code = reason_code.and_then(|code| serde_json::from_value(code.into()).ok());
        summary.items.push(DeadLetterCount {
            rule: rule.and_then(|rule| rule.parse().ok()),
            target,
            reason_code: reason_code.unwrap_or(ReasonCode::Damaged),
            count,
        });
    }
    summary.items.sort_by_key(|item| std::cmp::Reverse(item.count));
    summary
}

/// The text by which a stored cause has this code. Inside a JSON string the quotes would be escaped.
pub(super) fn mark_of(code: &ReasonCode) -> String {
    format!("\"reason_code\":{}", crate::event::json::to_string(code))
}
