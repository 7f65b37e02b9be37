//! How lanes are doing.

use std::sync::{Arc, atomic::Ordering};

use foldhash::HashMap;
use jiff::{SignedDuration, Timestamp};

use super::{Delivery, reason_for_tenant};
use crate::{
    api::{Hold, Name, TargetState, TargetStatus},
    catalog::Tenant,
    id::TenantId,
    storage::{Backlog, DeadCounts, LaneHealth, LaneKey, StorageError},
};

/// A lane that is not held is in trouble once its oldest delivery has waited this long.
const LATE_SECONDS: u64 = 600;

/// A queue is down once a message has waited for this long with no consumer at work.
const UNATTENDED: SignedDuration = SignedDuration::from_mins(1);

pub struct LaneReport {
    pub tenant: Arc<Tenant>,
    pub target: Name,
    /// As the operator sees it.
    pub status: TargetStatus,
    /// Whether its backlog, or all of the tenant's together, have reached nine tenths of their limit.
    pub is_full: bool,
    /// Whether the target is known to work. Just after a start it is neither that nor down.
    pub is_confirmed: bool,
}

impl LaneReport {
    /// `total_bytes` are those of all the tenant's backlogs.
    fn new(tenant: Arc<Tenant>, target: Name, backlog: Backlog, dead: DeadCounts, total_bytes: u64) -> Self {
        let is_near = |bytes: u64, limit: u64| bytes >= limit - limit / 10;
        let is_full = backlog.entries > 0
            && (is_near(backlog.bytes, tenant.limits.backlog_bytes)
                || tenant.limits.total_backlog_bytes.is_some_and(|limit| is_near(total_bytes, limit)));
        let is_confirmed = !backlog.health.failing && backlog.health.delivered > 0;
        let saved_at = tenant.targets.get(&target).map(|saved| saved.saved_at);
        let mut status = TargetStatus::new(backlog, dead, tenant.hold(&target), saved_at);
        status.trouble = trouble(&status, is_full);
        Self { tenant, target, status, is_full, is_confirmed }
    }

    pub fn into_status_for_tenant(self) -> TargetStatus {
        let last_error = self.status.last_error.map(|reason| reason_for_tenant(&self.target, reason));
        TargetStatus { last_error, ..self.status }
    }
}

impl TargetStatus {
    fn new(backlog: Backlog, dead: DeadCounts, held_by: Option<Hold>, saved_at: Option<Timestamp>) -> Self {
        let health = backlog.health;
        let state = match backlog.entries {
            _ if held_by.is_some() => TargetState::Paused,
            0 => TargetState::Idle,
            _ if health.failing => TargetState::Down,
            _ => TargetState::Sending,
        };
        let failing = health.retrying.min(backlog.entries);
        // An error is news while it explains what waits, or what was given up.
        let explains = failing > 0 || (health.failing && (backlog.entries > 0 || dead.recent > 0));
        // A lane that is held has had no chance to try its new settings.
        let is_outdated = |at: Timestamp| held_by.is_some() && saved_at > Some(at);
        let (last_error_at, last_error) = health.last_error.filter(|(at, _)| explains && !is_outdated(*at)).unzip();
        let age = |oldest: Timestamp| Timestamp::now().duration_since(oldest).as_secs().max(0) as u64;
        Self {
            state,
            held_by,
            trouble: None,
            backlog: backlog.entries,
            backlog_bytes: backlog.bytes,
            oldest_age_seconds: backlog.oldest.map(age),
            shed: backlog.shed,
            failing,
            dead_letters: dead.stored,
            dead_letters_last_hour: dead.recent,
            delivered: health.delivered,
            last_error,
            last_error_at,
        }
    }
}

/// It quotes no error, so the tenant may see it also for a shared target.
fn trouble(status: &TargetStatus, is_full: bool) -> Option<String> {
    let counted = |count: u64, one: &str, many: &str| format!("{count} {}", if count == 1 { one } else { many });
    let waited = status.oldest_age_seconds.unwrap_or(0);
    let of_backlog = match status.state {
        TargetState::Down => {
            Some(format!("The target is down, and {}.", counted(status.backlog, "delivery waits", "deliveries wait")))
        }
        TargetState::Sending if status.failing > 0 => {
            Some(format!("{} for a retry.", counted(status.failing, "message waits", "messages wait")))
        }
        TargetState::Sending if waited >= LATE_SECONDS => {
            Some(format!("The oldest delivery has waited {} minutes.", waited / 60))
        }
        _ => None,
    };
    let given_up =
        counted(status.dead_letters_last_hour, "delivery became a dead letter", "deliveries became dead letters");
    let sentences = [
        (status.held_by == Some(Hold::Broken)).then(|| "The target's settings cannot be loaded.".to_owned()),
        of_backlog,
        is_full.then(|| "The backlog is nearly full.".to_owned()),
        (status.dead_letters_last_hour > 0).then(|| format!("{given_up} in the last hour.")),
    ];
    sentences.into_iter().flatten().reduce(|text, sentence| format!("{text} {sentence}"))
}

type Lanes = HashMap<LaneKey, (Backlog, DeadCounts)>;

impl Delivery {
    fn with_health(&self, key: &LaneKey, backlog: Backlog) -> Backlog {
        let local = self.lanes.lock().get(key).map(|handle| handle.health.lock().clone());
        let mut health = self.cluster.lane_health(backlog.health, local);
        let unattended_since = backlog
            .oldest
            .and_then(|oldest| oldest.max(health.consumed_until.unwrap_or(oldest)).checked_add(UNATTENDED).ok());
        if let Some(since) = unattended_since.filter(|since| *since <= Timestamp::now())
            && self
                .catalog
                .by_id(key.tenant)
                .is_some_and(|tenant| tenant.has_queue(&key.target) && !tenant.is_paused(&key.target))
        {
            health.failing = true;
            health.last_error =
                Some((since, "messages wait, and no consumer has received one for a minute".to_owned()));
        }
        Backlog { health, ..backlog }
    }

    /// For the operator, it is the sum of every tenant's lane to its target.
    pub async fn status(&self, tenant: &Arc<Tenant>, target: &Name) -> Result<TargetStatus, StorageError> {
        if tenant.is_operator() {
            return self.shared_status(tenant, target).await;
        }
        let mut reports = self.reports_of(tenant, vec![target.clone()]).await?;
        Ok(reports.remove(0).into_status_for_tenant())
    }

    /// One report for each of `targets`, in order.
    pub async fn reports_of(&self, tenant: &Arc<Tenant>, targets: Vec<Name>) -> Result<Vec<LaneReport>, StorageError> {
        let dead = HashMap::from_iter(self.statistics.dead_letter_counts(Some(tenant.id)).await?);
        let mut lanes = Vec::new();
        for target in targets {
            let key = LaneKey { tenant: tenant.id, target };
            let backlog = self.with_health(&key, self.outbox.backlog(key.clone()).await?);
            lanes.push((key, backlog));
        }
        let total_bytes = lanes.iter().map(|(_, backlog)| backlog.bytes).sum();
        let report = |(key, backlog): (LaneKey, Backlog)| {
            let dead = dead.get(&key).copied().unwrap_or_default();
            LaneReport::new(Arc::clone(tenant), key.target, backlog, dead, total_bytes)
        };
        Ok(lanes.into_iter().map(report).collect())
    }

    async fn shared_status(&self, operator: &Tenant, target: &Name) -> Result<TargetStatus, StorageError> {
        let shared = target.shared();
        let mut total = Backlog::default();
        let mut dead = DeadCounts::default();
        for (_, (backlog, counts)) in self.all_lanes().await?.into_iter().filter(|(key, _)| key.target == shared) {
            let Backlog { entries, bytes, oldest, shed, health, .. } = backlog;
            total.entries += entries;
            total.bytes += bytes;
            total.shed += shed;
            dead.stored += counts.stored;
            dead.recent += counts.recent;
            total.oldest = total.oldest.into_iter().chain(oldest).min();
            let delivered = total.health.delivered + health.delivered;
            let retrying = total.health.retrying + health.retrying;
            let worst = std::cmp::max_by_key(total.health, health, |it| (it.failing, it.last_error.clone()));
            total.health = LaneHealth { delivered, retrying, ..worst };
        }
        let saved_at = operator.targets.get(target).map(|saved| saved.saved_at);
        let status = TargetStatus::new(total, dead, operator.hold(target), saved_at);
        Ok(TargetStatus { trouble: trouble(&status, false), ..status })
    }

    /// How many lanes are at work on this node, or have been a moment ago.
    pub fn running(&self) -> usize {
        self.lanes.lock().values().filter(|handle| !handle.is_parked.load(Ordering::Relaxed)).count()
    }

    async fn all_lanes(&self) -> Result<Lanes, StorageError> {
        let mut lanes = Lanes::default();
        for (key, backlog) in self.outbox.backlogs().await? {
            let backlog = self.with_health(&key, backlog);
            lanes.insert(key, (backlog, DeadCounts::default()));
        }
        for (key, counts) in self.statistics.dead_letter_counts(None).await? {
            lanes.entry(key).or_default().1 = counts;
        }
        Ok(lanes)
    }

    /// Each lane that has a backlog or dead letters, or has shed, in order of tenant and target.
    pub async fn reports(self: &Arc<Self>) -> Result<Vec<LaneReport>, StorageError> {
        let lanes = self.all_lanes().await?;
        let catalog = Arc::clone(&self.catalog);
        let assess = move || {
            let mut totals = HashMap::<TenantId, u64>::default();
            for (key, (backlog, _)) in &lanes {
                *totals.entry(key.tenant).or_default() += backlog.bytes;
            }
            let report = |(key, (backlog, dead)): (LaneKey, _)| {
                Some(LaneReport::new(catalog.by_id(key.tenant)?, key.target, backlog, dead, totals[&key.tenant]))
            };
            let mut reports = Vec::from_iter(lanes.into_iter().filter_map(report));
            reports.sort_by(|one, other| (&one.tenant.name, &one.target).cmp(&(&other.tenant.name, &other.target)));
            reports
        };
        Ok(self.pipeline.budgets().host_work.run(TenantId::OPERATOR, assess).await)
    }
}
