//! Shows trouble: who and what is failing, what each rule has done, and the alerts that tell of it.

mod alerts;
mod rules;

use std::{cmp::Reverse, collections::BTreeMap, sync::Arc};

use tokio_util::task::TaskTracker;

use crate::{
    api::{Name, TargetHealth, TargetState, TenantHealth, TenantTrouble},
    catalog::{Catalog, CatalogSync, Tenant},
    delivery::{Delivery, LaneReport},
    id::TenantId,
    metrics::Metrics,
    pipeline::Pipeline,
    storage::{Cluster, JobStore, Statistics, StorageError},
    targets::Target,
};

/// What [`Health`] works with.
pub struct HealthParts {
    pub catalog: Arc<Catalog>,
    pub sync: Arc<dyn CatalogSync>,
    pub delivery: Arc<Delivery>,
    pub pipeline: Pipeline,
    pub statistics: Arc<dyn Statistics>,
    pub job_store: Arc<dyn JobStore>,
    pub cluster: Arc<dyn Cluster>,
    pub metrics: Arc<Metrics>,
}

pub struct Health {
    parts: HealthParts,
    /// Held from taking the rules' counts until they are stored, so that a reader who waits for it misses none.
    storing: tokio::sync::Mutex<()>,
    /// The tasks that send notices. No task starts once the tracker is closed.
    senders: TaskTracker,
}

impl Health {
    pub fn new(parts: HealthParts) -> Self {
        Self { parts, storing: tokio::sync::Mutex::default(), senders: TaskTracker::new() }
    }

    pub async fn of_tenant(&self, tenant: &Arc<Tenant>) -> Result<TenantHealth, StorageError> {
        let names = tenant.all_targets().map(|target| target.name.clone()).collect();
        let reports = self.parts.delivery.reports_of(tenant, names).await?;
        let of_target = |(target, report): (&Arc<Target>, LaneReport)| TargetHealth {
            name: (&target.name).into(),
            kind: target.common.kind.to_string(),
            status: report.into_status_for_tenant(),
        };
        let targets = Vec::from_iter(tenant.all_targets().zip(reports).map(of_target));
        let rules = self.rule_problems(tenant, tenant.rules.values(), &targets).await?;
        let dead = self.parts.statistics.dead_letter_counts(Some(tenant.id)).await?;
        let dead_letters_last_hour = dead.iter().map(|(_, counts)| counts.recent).sum();
        let is_calm = targets.iter().all(|target| target.status.trouble.is_none()) && dead_letters_last_hour == 0;
        Ok(TenantHealth {
            ok: is_calm && rules.is_empty() && tenant.broken.iter().next().is_none(),
            suspended: tenant.spec.suspended,
            targets,
            rules,
            dead_letters: dead.iter().map(|(_, counts)| counts.stored).sum(),
            dead_letters_last_hour,
        })
    }

    /// The tenants that are in trouble, worst first.
    pub async fn troubles(&self) -> Result<Vec<TenantTrouble>, StorageError> {
        let reports = self.parts.delivery.reports().await?;
        let catalog = Arc::clone(&self.parts.catalog);
        let rank = move || {
            let mut troubles = BTreeMap::<Name, TenantTrouble>::new();
            for tenant in
                catalog.tenants(None, usize::MAX).iter().filter(|tenant| tenant.broken.iter().next().is_some())
            {
                troubles.insert(tenant.name.clone(), trouble_of(tenant, &[]));
            }
            for lanes in reports.chunk_by(|one, other| one.tenant.id == other.tenant.id) {
                let trouble = trouble_of(&lanes[0].tenant, lanes);
                if !trouble.targets.is_empty() || trouble.broken > 0 {
                    troubles.insert(trouble.tenant.clone(), trouble);
                }
            }
            let mut troubles = Vec::from_iter(troubles.into_values());
            // Events that are refused or shed come first, and then those that cannot be delivered.
            troubles.sort_by_key(|it| {
                Reverse((it.full, it.broken, it.targets_down, it.dead_letters_last_hour, it.backlog))
            });
            troubles
        };
        Ok(self.parts.pipeline.budgets().host_work.run(TenantId::OPERATOR, rank).await)
    }
}

fn trouble_of(tenant: &Tenant, lanes: &[LaneReport]) -> TenantTrouble {
    let statuses = || lanes.iter().map(|lane| &lane.status);
    TenantTrouble {
        tenant: tenant.name.clone(),
        targets_down: statuses().filter(|status| status.state == TargetState::Down).count() as u64,
        targets: lanes.iter().filter(|lane| lane.status.trouble.is_some()).map(|lane| (&lane.target).into()).collect(),
        backlog: statuses().map(|status| status.backlog).sum(),
        oldest_age_seconds: statuses().filter_map(|status| status.oldest_age_seconds).max(),
        dead_letters_last_hour: statuses().map(|status| status.dead_letters_last_hour).sum(),
        failing: statuses().map(|status| status.failing).sum(),
        full: lanes.iter().any(|lane| lane.is_full),
        broken: tenant.broken.iter().count() as u64,
    }
}
