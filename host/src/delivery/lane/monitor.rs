//! What a lane tells of itself: its health, metrics and log lines.

use std::{sync::Arc, time::Duration};

use jiff::Timestamp;
use parking_lot::Mutex;
use tokio::time::Instant;

use crate::{
    api::{Name, SendResult, Usage},
    clock::Clock,
    delivery::{as_tenant_sees, prepare::Ticket, reason_for_tenant},
    id::TenantId,
    metrics::{DeliveryOutcome, Ending, Metrics},
    storage::{LaneHealth, Settled},
    targets::Answer,
};

/// A target that flaps gets one warning in this time, and one line when it recovers.
const WARNING_INTERVAL: Duration = Duration::from_secs(60);

pub struct Monitor {
    tenant_id: TenantId,
    tenant: Name,
    target: Name,
    metrics: Arc<Metrics>,
    health: Arc<Mutex<LaneHealth>>,
    clock: Clock,
    retrying: Option<usize>,
    warned_at: Option<Instant>,
    /// Whether the last line about this lane was a warning.
    owes_recovery_line: bool,
    /// The failures since the last warning.
    failures: u64,
}

impl Monitor {
    pub fn new(
        tenant_id: TenantId,
        tenant: Name,
        target: Name,
        metrics: Arc<Metrics>,
        health: Arc<Mutex<LaneHealth>>,
        clock: Clock,
    ) -> Self {
        Self {
            tenant_id,
            tenant,
            target,
            metrics,
            health,
            clock,
            retrying: None,
            warned_at: None,
            owes_recovery_line: false,
            failures: 0,
        }
    }

    pub(super) fn wall_clock(&self) -> Timestamp {
        self.clock.now()
    }

    pub(super) fn set_retrying(&mut self, messages: usize) {
        if self.retrying.replace(messages) != Some(messages) {
            self.health.lock().retrying = messages as u64;
        }
    }

    /// Why the lane has no target any more.
    pub(super) fn why_deleted(&self) -> &'static str {
        if self.target.is_shared() {
            "the target is no longer shared with the tenant"
        } else {
            "the target was deleted"
        }
    }

    pub(super) fn last_error_for_tenant(&self) -> Option<String> {
        let (_, reason) = self.health.lock().last_error.clone()?;
        Some(reason_for_tenant(&self.target, reason))
    }

    /// Records an answer, and returns it as the tenant may see it. A rejection that is believed is no failure of the
    /// target.
    pub(super) fn answered(&mut self, answer: Answer, is_believed: bool, now: Instant) -> Answer {
        let (result, reason) = answer.describe();
        self.metrics.attempts.add(result, 1);
        match reason {
            None => self.confirmed(),
            Some(_) if is_believed => {}
            Some(reason) => self.failed(reason, now),
        }
        as_tenant_sees(&self.target, answer)
    }

    fn confirmed(&mut self) {
        let mut health = self.health.lock();
        health.delivered += 1;
        health.failing = false;
        drop(health);
        if std::mem::take(&mut self.owes_recovery_line) {
            tracing::info!(tenant = %self.tenant, target_name = %self.target, "the target takes messages again");
        }
    }

    pub(super) fn failed(&mut self, reason: &str, now: Instant) {
        let mut health = self.health.lock();
        health.last_error = Some((self.clock.now(), reason.to_owned()));
        health.failing = true;
        drop(health);
        self.failures += 1;
        if !self.owes_recovery_line && self.warned_at.is_none_or(|at| now >= at + WARNING_INTERVAL) {
            self.warned_at = Some(now);
            self.owes_recovery_line = true;
            let failures = std::mem::take(&mut self.failures);
            tracing::warn!(tenant = %self.tenant, target_name = %self.target, reason, failures, "delivery is failing");
        }
    }

    /// Counts the end of a delivery for its rule.
    pub(super) fn ended(&self, ticket: &Ticket, outcome: DeliveryOutcome, operator_error: Option<&str>) {
        let ending = Ending { outcome: Some(outcome), filters: &ticket.filters, operator_error };
        self.metrics.rules.ended(self.tenant_id, ticket.revision, &ending);
    }

    /// Counts the filters of a delivery that ends later, so that the lane need not keep their logs.
    pub(super) fn filtered(&self, ticket: &Ticket) {
        let ending = Ending { outcome: None, filters: &ticket.filters, operator_error: None };
        self.metrics.rules.ended(self.tenant_id, ticket.revision, &ending);
    }

    /// A consumer has not deleted a message in time, which says nothing of other consumers.
    pub(super) fn lapsed(&self) {
        self.metrics.attempts.add(SendResult::Retry, 1);
    }

    pub(super) fn set_consumed_for(&self, time: Duration) {
        self.health.lock().consumed_until = self.clock.now().checked_add(time).ok();
    }

    pub(super) fn settled(&self, outcome: &Settled, used: &Usage, accepted_at: Timestamp) {
        let end = match outcome {
            Settled::Dead(cause) => {
                tracing::debug!(tenant = %self.tenant, target_name = %self.target, code = %cause.reason_code, "dead letter");
                DeliveryOutcome::DeadLetter
            }
            _ if used.deliveries == 0 => DeliveryOutcome::Dropped,
            _ => {
                self.metrics.delivered(self.clock.now().duration_since(accepted_at).as_secs_f64());
                DeliveryOutcome::Delivered
            }
        };
        self.metrics.settled.add(end, 1);
        self.metrics.fuel.inc_by(used.fuel);
    }
}
