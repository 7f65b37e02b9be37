//! The lock that a node holds on a tenant from reading its documents to changing them.
//!
//! That can take seconds, since filters are compiled and configured meanwhile. So it is an advisory lock, which holds
//! up no events. All locks that were free at once share one connection. A lock lapses with its connection, and then the
//! tenant's version keeps a change from overwriting another.

use std::{
    pin::pin,
    sync::Arc,
    time::{Duration, Instant},
};

use foldhash::HashMap;
use futures_util::FutureExt;
use parking_lot::Mutex;
use tokio::sync::{OwnedSemaphorePermit, Semaphore};

use super::{
    Node,
    connection::{Batch, Connection, values},
};
use crate::{
    id::TenantId,
    storage::{Result, StorageError},
};

const MAX_WAITING_CONNECTIONS: usize = 4;
const TIMEOUT: Duration = Duration::from_secs(60);
const RETRY_INTERVAL: Duration = Duration::from_millis(50);
const VERSION: &str = "SELECT version FROM tenants WHERE tenant = $1";

pub struct Locks {
    shared: tokio::sync::Mutex<Option<Arc<Connection>>>,
    /// Waiting for a lock is fair, unlike trying again, but needs a connection of its own. This limits those connections.
    waiting: Arc<Semaphore>,
    spare: Mutex<Vec<Arc<Connection>>>,
    /// The catalog version of each tenant that this node has locked.
    pub versions: Mutex<HashMap<TenantId, i64>>,
}

impl Default for Locks {
    fn default() -> Self {
        Self {
            shared: Default::default(),
            spare: Default::default(),
            versions: Default::default(),
            waiting: Arc::new(Semaphore::new(MAX_WAITING_CONNECTIONS)),
        }
    }
}

pub struct Locked {
    node: Arc<Node>,
    tenant: TenantId,
    db: Arc<Connection>,
    waited: Option<OwnedSemaphorePermit>,
}

impl Drop for Locked {
    fn drop(&mut self) {
        let Self { node, tenant, db, waited } = self;
        node.locks.versions.lock().remove(tenant);
        // The first poll queues it, ahead of whatever this connection is asked next.
        let unlock = format!("SELECT pg_advisory_unlock('{}'::bigint)", node.installation ^ tenant.0);
        let _ = tokio::task::unconstrained(db.client.batch_execute(&unlock)).now_or_never();
        node.locks.spare.lock().extend(waited.as_ref().map(|_| Arc::clone(db)));
    }
}

fn busy() -> StorageError {
    StorageError::Transient("another node is still changing the tenant; send this again".to_owned())
}

impl Node {
    /// This node's own writes to a tenant must take turns before they come here.
    pub(super) async fn lock(self: &Arc<Self>, tenant: TenantId) -> Result<Locked> {
        let started = Instant::now();
        // Other tenants may hold the waiting connections for long, so it keeps trying until it gets one.
        let mut slot = pin!(Arc::clone(&self.locks.waiting).acquire_owned());
        let waited = loop {
            // Made before it is asked for, so that it is given back even if the answer is never read.
            let locked = Locked { node: Arc::clone(self), tenant, db: self.shared_connection().await?, waited: None };
            if self.take(&locked, "SELECT pg_try_advisory_lock($1)").await? {
                return Ok(locked);
            }
            drop(locked);
            match tokio::time::timeout(RETRY_INTERVAL, &mut slot).await {
                Ok(waited) => break waited.map_err(|_| busy())?,
                Err(_) if started.elapsed() >= TIMEOUT => return Err(busy()),
                Err(_) => {}
            }
        };
        let spare = std::iter::from_fn(|| self.locks.spare.lock().pop()).find(|db| db.is_reusable());
        let db = match spare {
            Some(db) => db,
            None => Arc::new(self.connect().await?),
        };
        let locked = Locked { node: Arc::clone(self), tenant, db, waited: Some(waited) };
        // Each wait ends at `lock_timeout`.
        while started.elapsed() < TIMEOUT && locked.db.is_reusable() {
            if self.take(&locked, "SELECT true FROM pg_advisory_lock($1)").await.is_ok() {
                return Ok(locked);
            }
        }
        Err(busy())
    }

    async fn take(&self, locked: &Locked, sql: &'static str) -> Result<bool> {
        let tenant = locked.tenant;
        let mut batch = Batch::default();
        batch.add(sql, values![self.installation ^ tenant.0]).add(VERSION, values![tenant.0]);
        let [taken, version] = locked.db.last(&mut batch).await?;
        self.locks.versions.lock().insert(tenant, version.first().map_or(0, |row| row.get(0)));
        Ok(taken.first().is_some_and(|row| row.get(0)))
    }

    async fn shared_connection(&self) -> Result<Arc<Connection>> {
        let mut shared = self.locks.shared.lock().await;
        let db = match shared.take().filter(|db| db.is_reusable()) {
            Some(db) => db,
            None => Arc::new(self.connect().await?),
        };
        Ok(Arc::clone(shared.insert(db)))
    }
}
