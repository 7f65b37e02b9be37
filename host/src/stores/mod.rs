//! Connected stores. With a source's credential, the server keeps buckets subscribed and turns listings into events.

mod catch_up;
mod client;
mod feed;
mod job;
mod subscriptions;
mod sync;

use std::{collections::HashMap, sync::Arc, time::Duration};

use parking_lot::Mutex;
use tokio_util::sync::CancellationToken;

pub use self::client::check_bucket_name;
use self::{client::Client, job::Running, subscriptions::Subscriber};
use crate::{
    api::Name,
    catalog::{Catalog, CatalogSync, Store, Tenant},
    delivery::Delivery,
    id::TenantId,
    metrics::Metrics,
    net::{Dialer, Roots, Sockets},
    pipeline::Pipeline,
    storage::{Backfills, Cluster, History, JobStore, LaneKey, Outbox},
};

const INTERVAL: Duration = Duration::from_secs(1);
/// Every so many intervals, the rows that are no longer needed are deleted.
const TIDY_EVERY: u64 = 3600;

/// What [`Stores`] works with.
pub struct StoresParts {
    pub catalog: Arc<Catalog>,
    pub sync: Arc<dyn CatalogSync>,
    pub cluster: Arc<dyn Cluster>,
    pub delivery: Arc<Delivery>,
    pub pipeline: Pipeline,
    pub job_store: Arc<dyn JobStore>,
    pub backfills: Arc<dyn Backfills>,
    pub outbox: Arc<dyn Outbox>,
    pub history: Arc<dyn History>,
    pub metrics: Arc<Metrics>,
    pub stopping: CancellationToken,
}

pub struct Stores {
    parts: StoresParts,
    roots: Roots,
    /// By the owner and the name of the source.
    subscribers: Mutex<HashMap<(TenantId, Name), Arc<Subscriber>>>,
    running: Running,
    sync_memory: sync::Memory,
}

impl Stores {
    pub fn new(parts: StoresParts) -> Self {
        Self {
            parts,
            roots: Roots::default(),
            subscribers: Mutex::default(),
            running: Running::default(),
            sync_memory: sync::Memory::default(),
        }
    }

    /// Keeps a task running for each source and job that is this node's. It never ends.
    pub async fn keep_up(self: Arc<Self>) {
        for count in 1_u64.. {
            tokio::time::sleep(INTERVAL).await;
            if self.parts.stopping.is_cancelled() {
                continue;
            }
            self.start_subscribers();
            let mut result = self.start_jobs().await;
            if count % TIDY_EVERY == 0 {
                result = result.and(self.delete_old_jobs().await);
            }
            if let Err(error) = result {
                tracing::debug!(%error, "cannot look for syncs");
            }
        }
    }

    /// The node that would deliver a lane of this name does the work.
    fn is_ours(&self, tenant: TenantId, name: &Name) -> bool {
        self.parts.cluster.is_ours(&LaneKey { tenant, target: name.clone() })
    }

    /// `owner` has chosen the address, and the connection counts as one of `user`'s.
    fn client(&self, owner: &Tenant, user: TenantId, store: &Arc<Store>) -> Client {
        let budgets = self.parts.pipeline.budgets();
        let sockets = Sockets::new(&budgets.connections, user);
        let dialer = Dialer { sockets, ..owner.dialer(&self.roots, budgets) };
        Client::new(Arc::clone(store), dialer, Arc::clone(budgets), user)
    }
}
