//! What a rule has done over time.

use jiff::Timestamp;
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use super::{LogLine, RuleProblem};

/// How many entries of a rule's log are kept.
pub const RULE_LOGS: usize = 10;

#[derive(Serialize, Deserialize, JsonSchema)]
pub struct RuleStatsQuery {
    /// A time, or a date in UTC. The hour that it lies in is included. By default, a day before `to`.
    pub from: Option<String>,
    /// A time, or a date in UTC. Hours that start then or later are left out. By default, now.
    pub to: Option<String>,
}

#[derive(Serialize, Deserialize, JsonSchema)]
pub struct RuleStats {
    /// Oldest first. An hour in which the rule did nothing is left out.
    pub items: Vec<RuleHour>,
    /// The latest runs of its filters that logged or failed, newest first.
    pub logs: Vec<RuleLog>,
    /// Why it cannot deliver now.
    pub problem: Option<RuleProblem>,
}

#[derive(Debug, Serialize, Deserialize, JsonSchema)]
pub struct RuleHour {
    pub hour: Timestamp,
    #[serde(flatten)]
    pub counts: RuleCounts,
}

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
pub struct RuleCounts {
    pub matched: u64,
    pub delivered: u64,
    pub dropped: u64,
    pub dead_letters: u64,
    /// The events on which a filter failed, whatever `on_error` made of that.
    pub failed: u64,
    pub fuel: u64,
    pub filter_micros: u64,
}

impl std::ops::AddAssign for RuleCounts {
    fn add_assign(&mut self, more: Self) {
        self.matched += more.matched;
        self.delivered += more.delivered;
        self.dropped += more.dropped;
        self.dead_letters += more.dead_letters;
        self.failed += more.failed;
        self.fuel = self.fuel.saturating_add(more.fuel);
        self.filter_micros += more.filter_micros;
    }
}

/// What one filter said about one event. Long texts are cut.
#[derive(Clone, Debug, Serialize, Deserialize, JsonSchema)]
pub struct RuleLog {
    pub at: Timestamp,
    pub module: String,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub error: Option<String>,
    pub logs: Vec<LogLine>,
}
