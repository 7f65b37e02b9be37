//! The lock for a tenant's settings and keys, and the check, just before a commit, that the caller's key still works.
//!
//! A tenant chooses how long a change of its resources takes. Suspending it, deleting it and revoking a key must not
//! wait for that, so they take only the lock that every change holds for its commit.

use std::{sync::Arc, time::Duration};

use tokio::sync::OwnedMutexGuard;

use super::{Control, ControlError, Result};
use crate::{
    catalog::{Committed, Tenant},
    id::TenantId,
    storage::{Change, ClusterLock},
};

/// The newest snapshot of a tenant, with the right to replace it.
pub struct Turn {
    pub tenant: Arc<Tenant>,
    /// The locks are released in this order.
    _locks: (ClusterLock, OwnedMutexGuard<()>),
}

impl Control {
    pub(super) async fn turn(&self, tenant: &Tenant) -> Result<Turn> {
        let lock = Arc::clone(&tenant.quotas.write).lock_owned().await;
        let locks = (self.exclude_other_nodes(tenant.id).await?, lock);
        self.check_caller()?;
        Ok(Turn { tenant: self.newest(tenant)?, _locks: locks })
    }

    /// Takes the lock across the cluster, and then loads everything that other nodes wrote before.
    pub(super) async fn exclude_other_nodes(&self, lock: TenantId) -> Result<ClusterLock> {
        let lock = self.cluster.lock(lock).await?;
        self.sync.catch_up(Duration::ZERO).await?;
        Ok(lock)
    }

    pub(super) fn newest(&self, tenant: &Tenant) -> Result<Arc<Tenant>> {
        self.catalog.by_id(tenant.id).ok_or_else(|| ControlError::no_tenant(&tenant.name))
    }

    /// A request may have been open for long, and its key may have been revoked meanwhile.
    pub(super) fn check_caller(&self) -> Result<()> {
        let Some((tenant, key)) = &self.key else { return Ok(()) };
        let works = |tenant: &Arc<Tenant>| tenant.keys.get(key).is_some_and(|key| !key.has_expired());
        let tenant = self.catalog.by_id(*tenant).filter(works).ok_or(ControlError::Revoked)?;
        if tenant.spec.suspended { Err(ControlError::Suspended) } else { Ok(()) }
    }

    /// Commits changes of the settings or keys of `tenant`, whose turn the caller has. Returns the new snapshot.
    pub(super) async fn change_access(&self, tenant: &Tenant, changes: Vec<Change>) -> Result<Arc<Tenant>> {
        // Built before the commit, so that nothing is stored that a restart could not load.
        let next = tenant.after(&changes, &self.keyring())?;
        let changes = self.audited(tenant, &next, changes);
        self.commit(tenant.id, changes, Committed::Tenant(Box::new(next))).await?;
        self.newest(tenant)
    }
}
