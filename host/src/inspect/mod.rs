//! Looking at what happens to events without changing it.

mod criteria;
pub mod dead_letter;
pub mod diff;
pub mod dry_run;
mod input;
mod lines;
pub mod listen;
pub mod search;
mod seen;
mod trace;

use std::sync::Arc;

use self::seen::{Seen, see};
pub use self::{
    criteria::Criteria,
    input::{FIXED_TIME, Input},
};
use crate::{
    api::Invalid,
    budget::Scheduler,
    catalog::{Catalog, CatalogSync, STALENESS, Tenant},
    event::Event,
    id::EventId,
    pipeline::Pipeline,
    sandbox::{HostFault, Sandbox},
    storage::{History, Journalled, Page, StorageError},
};

/// What dry runs, traces and listeners work with.
#[derive(Clone)]
pub struct Inspector {
    pipeline: Pipeline,
    sandbox: Arc<Sandbox>,
    history: Arc<dyn History>,
    catalog: Arc<Catalog>,
    sync: Arc<dyn CatalogSync>,
}

impl Inspector {
    pub fn new(
        pipeline: Pipeline,
        sandbox: Arc<Sandbox>,
        history: Arc<dyn History>,
        catalog: Arc<Catalog>,
        sync: Arc<dyn CatalogSync>,
    ) -> Self {
        Self { pipeline, sandbox, history, catalog, sync }
    }

    fn host_work(&self) -> &Scheduler {
        &self.sandbox.budgets.host_work
    }

    /// Call it after reading stored events: the operator may have set a filter before the newest of them came.
    async fn newest(&self, tenant: &Tenant) -> Result<Arc<Tenant>, HostFault> {
        self.sync.catch_up(STALENESS).await?;
        self.catalog.by_id(tenant.id).ok_or_else(|| HostFault("the tenant was deleted".to_owned()))
    }

    async fn journal_page(
        &self,
        tenant: &Tenant,
        before: EventId,
        limit: usize,
    ) -> Result<Page<Journalled>, StorageError> {
        let _turn = tenant.quotas.journal_read.lock().await;
        self.history.journal(tenant.id, before, limit).await
    }

    /// A page of the journal from new to old, with the event of each record that has one.
    async fn journal(
        &self,
        tenant: &Tenant,
        before: EventId,
        limit: usize,
    ) -> Result<(Page<Journalled>, Vec<Option<Event>>), StorageError> {
        let page = self.journal_page(tenant, before, limit).await?;
        let bytes = page.items.iter().map(|record| record.body.len()).sum();
        let parse = move || {
            let events = page.items.iter().map(Journalled::event).collect();
            (page, events)
        };
        Ok(self.host_work().run_sized(tenant.id, bytes, parse).await)
    }
}

#[derive(Debug, thiserror::Error)]
pub enum InspectError {
    #[error(transparent)]
    Invalid(#[from] Invalid),
    #[error(
        "the answer needs more than is free of the tenant's share of `memory_budget`; ask again later, or for less"
    )]
    NoMemory,
    #[error(transparent)]
    Host(#[from] HostFault),
    #[error(transparent)]
    Storage(#[from] StorageError),
}
