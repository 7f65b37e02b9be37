//! Keeps a node's catalog up to date with what all nodes store. On one machine it has nothing to do.
//!
//! In a cluster it alone publishes snapshots, so they follow the order of the commits.

use std::{
    sync::Arc,
    time::{Duration, Instant},
};

use parking_lot::{Mutex, RwLock};

use super::{Catalog, Claim, Keyring, LoadError, tenant::KINDS};
use crate::{
    model::TenantId,
    store::{Change, Document, Revised, Store, StoreError, Version},
};

/// A request takes a catalog that was current this long before it came, and a write is answered this long after its
/// commit. So whatever follows the answer, on any node, sees the write.
pub const STALENESS: Duration = Duration::from_millis(10);

pub struct Follower {
    catalog: Arc<Catalog>,
    store: Arc<dyn Store>,
    keyring: Arc<RwLock<Arc<Keyring>>>,
    /// Held through a look at the store.
    version: tokio::sync::Mutex<Option<Version>>,
    /// When the last look started, and how it ended.
    looked: Mutex<Option<(Instant, Result<(), StoreError>)>>,
}

impl Follower {
    pub fn new(catalog: Arc<Catalog>, store: Arc<dyn Store>, keyring: Arc<RwLock<Arc<Keyring>>>) -> Self {
        Self { version: catalog.read_at.into(), catalog, store, keyring, looked: Mutex::default() }
    }

    pub fn is_active(&self) -> bool {
        self.store.cluster().is_some()
    }

    /// Returns when all that was committed before the call is in force.
    pub async fn catch_up(&self) -> Result<(), StoreError> {
        self.catch_up_but_for(Duration::ZERO).await
    }

    /// Callers share a look.
    pub async fn catch_up_but_for(&self, staleness: Duration) -> Result<(), StoreError> {
        if !self.is_active() {
            return Ok(());
        }
        let asked = Instant::now();
        let answer = || self.looked.lock().clone().filter(|(at, _)| *at + staleness >= asked).map(|(_, it)| it);
        if let Some(answer) = answer() {
            return answer;
        }
        let mut version = self.version.lock().await;
        if let Some(answer) = answer() {
            return answer;
        }
        let (started, outcome) = (Instant::now(), Box::pin(self.look(&mut version)).await);
        *self.looked.lock() = Some((started, outcome.clone()));
        outcome
    }

    async fn look(&self, known: &mut Option<Version>) -> Result<(), StoreError> {
        let Some(cluster) = self.store.cluster() else { return Ok(()) };
        let keyring = Arc::clone(&self.keyring.read());
        let (version, applied) = match cluster.catalog_since(*known).await? {
            (version, Some(revised)) if revised.is_empty() => (Some(version), Ok(())),
            (version, Some(revised)) => (Some(version), tokio::task::block_in_place(|| self.apply(revised, &keyring))),
            (_, None) => {
                let limits = self.catalog.operator().commons.default_limits;
                match Catalog::read(&*self.store, limits, &keyring).await? {
                    Ok(whole) => (tokio::task::block_in_place(|| self.replace(whole)), Ok(())),
                    Err(error) => (None, Err(error)),
                }
            }
        };
        // It names a tenant, so it is only logged, and only once.
        applied.map(|()| *known = version).map_err(|error| {
            let refusal = StoreError("this node cannot load what another has stored; its log has the cause".to_owned());
            if self.looked.lock().as_ref().is_none_or(|(_, last)| last.as_ref().err() != Some(&refusal)) {
                tracing::error!(%error, "cannot follow the other nodes; requests are refused");
            }
            refusal
        })
    }

    /// Applying a change twice does no harm. The operator has the lowest id, so it comes before all who need it.
    fn apply(&self, revised: Vec<Revised>, keyring: &Keyring) -> Result<(), LoadError> {
        let catalog = &*self.catalog;
        let (deleted, changed): (Vec<_>, Vec<_>) = revised.into_iter().partition(|one| one.is_deleted);
        // First, since a new tenant may have the name of one of these.
        deleted.iter().filter_map(|one| catalog.by_id(one.tenant)).for_each(|tenant| catalog.remove(&tenant));
        for Revised { tenant: id, documents, .. } in changed {
            let only_claims = documents.iter().all(|(kind, ..)| kind == Claim::KIND);
            let changes = Vec::from_iter(documents.into_iter().filter_map(|(kind, name, body)| match body {
                Some(body) => Some(Change::Put(Document { kind, name, body })),
                None => Some(Change::Delete { kind: KINDS.into_iter().find(|known| *known == kind)?, name }),
            }));
            if id == TenantId::OPERATOR {
                catalog.claims.write().apply(&catalog.operator().name, &changes);
            }
            let next = match catalog.by_id(id) {
                Some(_) if only_claims => {
                    // A listener ends when its bucket is taken away.
                    catalog.listened_to().iter().for_each(|tenant| catalog.refresh(tenant.id));
                    continue;
                }
                Some(old) => old.after_stored(&changes, keyring),
                None => catalog.load(id, &changes, keyring),
            };
            next.check_keys()?;
            catalog.publish(next);
        }
        Ok(())
    }

    /// Whoever watches a tenant, or waits at its gates, goes on doing so.
    fn replace(&self, whole: Catalog) -> Option<Version> {
        let (catalog, mut tenants) = (&*self.catalog, whole.everyone());
        catalog.everyone().iter().filter(|old| whole.by_id(old.id).is_none()).for_each(|old| catalog.remove(old));
        *catalog.claims.write() = whole.claims.into_inner();
        tenants.sort_by_key(|tenant| tenant.id);
        for tenant in tenants {
            let mut tenant = Arc::unwrap_or_clone(tenant);
            if let Some(old) = catalog.by_id(tenant.id) {
                tenant.gates = Arc::clone(&old.gates);
            }
            catalog.publish(tenant);
        }
        whole.read_at
    }
}
