//! What each revision of a rule has done on this node since that was last stored.

use std::{collections::VecDeque, time::Duration};

use foldhash::HashMap;
use jiff::Timestamp;
use parking_lot::Mutex;
use serde::{Deserialize, Serialize};

use super::DeliveryOutcome;
use crate::{
    api::{FilterRun, LogLine, RULE_LOGS, RuleCounts, RuleLog},
    id::{RevisionId, TenantId},
    printable::printable,
};

/// The most that one entry of a rule's log keeps of an error, and of all its lines together.
const TEXT_BYTES: usize = 400;
const LINES: usize = 8;
/// Beyond this many entries of one tenant, a rule keeps only its newest until they are stored.
const LOGS_OF_TENANT: usize = 100;

/// The latest failure of a rule's filters.
#[derive(Clone, Serialize, Deserialize)]
pub struct FilterFailure {
    pub at: Timestamp,
    pub revision: RevisionId,
    pub error: String,
}

#[derive(Default)]
pub struct RuleActivity {
    counts: RuleCounts,
    filter_time: Duration,
    /// Newest first.
    pub logs: VecDeque<RuleLog>,
    pub failure: Option<FilterFailure>,
}

impl RuleActivity {
    pub fn counts(&self) -> RuleCounts {
        RuleCounts { filter_micros: self.filter_time.as_micros() as u64, ..self.counts }
    }

    /// Adds what another revision of the same rule has done.
    pub fn merge(&mut self, other: Self) {
        self.counts += other.counts;
        self.filter_time += other.filter_time;
        self.logs.extend(other.logs);
        self.logs.make_contiguous().sort_by_key(|log| std::cmp::Reverse(log.at));
        self.logs.truncate(RULE_LOGS);
        self.failure = self.failure.take().into_iter().chain(other.failure).max_by_key(|failure| failure.at);
    }
}

/// A delivery that has ended, or whose filters have.
pub struct Ending<'a> {
    /// `None` for a message that waits for its consumer.
    pub outcome: Option<DeliveryOutcome>,
    pub filters: &'a [FilterRun],
    /// How a filter of the operator failed on the event.
    pub operator_error: Option<&'a str>,
}

#[derive(Default)]
pub struct TenantActivity {
    pub revisions: HashMap<RevisionId, RuleActivity>,
    logs: usize,
}

#[derive(Default)]
pub struct RuleTally(Mutex<HashMap<TenantId, TenantActivity>>);

impl RuleTally {
    pub fn matched(&self, counts: impl IntoIterator<Item = ((TenantId, RevisionId), u64)>) {
        let mut tenants = self.0.lock();
        for ((tenant, revision), count) in counts {
            tenants.entry(tenant).or_default().revisions.entry(revision).or_default().counts.matched += count;
        }
    }

    pub fn ended(&self, tenant: TenantId, revision: RevisionId, ending: &Ending<'_>) {
        let Ending { outcome, filters, operator_error } = *ending;
        let logs = Vec::from_iter(filters.iter().filter_map(log_of));
        let of_filter = |log: &RuleLog| Some(format!("filter `{}`: {}", log.module, log.error.as_ref()?));
        let error = logs.iter().find_map(of_filter).or_else(|| operator_error.map(str::to_owned));

        let mut tenants = self.0.lock();
        let of_tenant = tenants.entry(tenant).or_default();
        let activity = of_tenant.revisions.entry(revision).or_default();
        match outcome {
            Some(DeliveryOutcome::Delivered) => activity.counts.delivered += 1,
            Some(DeliveryOutcome::Dropped) => activity.counts.dropped += 1,
            Some(DeliveryOutcome::DeadLetter) => activity.counts.dead_letters += 1,
            None => {}
        }
        for run in filters {
            activity.counts.fuel = activity.counts.fuel.saturating_add(run.fuel);
            activity.filter_time += run.time;
        }
        if let Some(error) = error {
            activity.counts.failed += 1;
            activity.failure = Some(FilterFailure { at: Timestamp::now(), revision, error });
        }
        for log in logs {
            let is_full = activity.logs.len() == RULE_LOGS || of_tenant.logs >= LOGS_OF_TENANT;
            if !is_full || activity.logs.pop_back().is_none() {
                of_tenant.logs += 1;
            }
            activity.logs.push_front(log);
        }
    }

    /// Takes what has gathered for one tenant or for all.
    pub fn take(&self, tenant: Option<TenantId>) -> HashMap<TenantId, TenantActivity> {
        let mut tenants = self.0.lock();
        match tenant {
            Some(tenant) => tenants.remove_entry(&tenant).into_iter().collect(),
            None => std::mem::take(&mut *tenants),
        }
    }
}

/// `None` if the filter has neither logged nor failed.
fn log_of(run: &FilterRun) -> Option<RuleLog> {
    if run.logs.is_empty() && run.error.is_none() {
        return None;
    }
    let lines = &run.logs[..run.logs.len().min(LINES)];
    let mut room = TEXT_BYTES;
    let shorten = |line: &LogLine| {
        let message = (room > 0).then(|| printable(&line.message, room))?;
        room = room.saturating_sub(message.len());
        Some(LogLine { level: line.level, message })
    };
    Some(RuleLog {
        at: Timestamp::now(),
        module: run.module.to_string(),
        error: run.error.as_deref().map(|error| printable(error, TEXT_BYTES)),
        logs: lines.iter().map_while(shorten).collect(),
    })
}
