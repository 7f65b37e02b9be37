//! How a lane is doing.

use std::sync::atomic::Ordering;

use jiff::Timestamp;

use super::{Delivery, reason_for_tenant};
use crate::{
    api::{Name, TargetState, TargetStatus},
    catalog::Tenant,
    storage::{Backlog, LaneHealth, LaneKey, StorageError},
};

impl TargetStatus {
    fn new(backlog: Backlog, is_paused: bool) -> Self {
        let health = backlog.health;
        let state = match backlog.entries {
            _ if is_paused => TargetState::Paused,
            0 => TargetState::Idle,
            _ if health.failing => TargetState::Down,
            _ => TargetState::Sending,
        };
        // An error is news until the backlog that met it has got through.
        let (last_error_at, last_error) = health.last_error.filter(|_| health.failing || backlog.entries > 0).unzip();
        let age = |oldest: Timestamp| Timestamp::now().duration_since(oldest).as_secs().max(0) as u64;
        Self {
            state,
            backlog: backlog.entries,
            backlog_bytes: backlog.bytes,
            oldest_age_seconds: backlog.oldest.map(age),
            shed: backlog.shed,
            failing: health.retrying.min(backlog.entries),
            dead_letters: backlog.dead_letters,
            delivered: health.delivered,
            last_error,
            last_error_at,
        }
    }
}

impl Delivery {
    fn with_health(&self, key: &LaneKey, backlog: Backlog) -> Backlog {
        let local = self.lanes.lock().get(key).map(|handle| handle.health.lock().clone());
        Backlog { health: self.cluster.lane_health(backlog.health, local), ..backlog }
    }

    pub async fn status(&self, tenant: &Tenant, target: &Name) -> Result<TargetStatus, StorageError> {
        if tenant.is_operator() {
            return self.shared_status(&target.shared(), tenant.is_paused(target)).await;
        }
        let key = LaneKey { tenant: tenant.id, target: target.clone() };
        let backlog = self.with_health(&key, self.outbox.backlog(key.clone()).await?);
        let status = TargetStatus::new(backlog, tenant.is_paused(target));
        Ok(TargetStatus { last_error: status.last_error.map(|reason| reason_for_tenant(target, reason)), ..status })
    }

    /// The sum of every tenant's lane to a shared target.
    async fn shared_status(&self, target: &Name, is_paused: bool) -> Result<TargetStatus, StorageError> {
        let mut total = Backlog::default();
        for (key, backlog) in self.outbox.backlogs().await?.into_iter().filter(|(key, _)| key.target == *target) {
            let Backlog { entries, bytes, oldest, shed, dead_letters, health, .. } = self.with_health(&key, backlog);
            total.entries += entries;
            total.bytes += bytes;
            total.shed += shed;
            total.dead_letters += dead_letters;
            total.oldest = total.oldest.into_iter().chain(oldest).min();
            let delivered = total.health.delivered + health.delivered;
            let retrying = total.health.retrying + health.retrying;
            let worst = std::cmp::max_by_key(total.health, health, |it| (it.failing, it.last_error.clone()));
            total.health = LaneHealth { delivered, retrying, ..worst };
        }
        Ok(TargetStatus::new(total, is_paused))
    }

    /// How many lanes are at work on this node, or have been a moment ago.
    pub fn running(&self) -> usize {
        self.lanes.lock().values().filter(|handle| !handle.is_parked.load(Ordering::Relaxed)).count()
    }

    /// Each lane that has a backlog or has shed, with its tenant's name.
    pub async fn statuses(&self) -> Result<Vec<(Name, TargetStatus)>, StorageError> {
        let status = |(key, backlog): (LaneKey, Backlog)| {
            let tenant = self.catalog.by_id(key.tenant)?;
            Some((
                tenant.name.clone(),
                TargetStatus::new(self.with_health(&key, backlog), tenant.is_paused(&key.target)),
            ))
        };
        Ok(self.outbox.backlogs().await?.into_iter().filter_map(status).collect())
    }
}
