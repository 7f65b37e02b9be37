//! Keeps the catalog of a cluster's node up to date.
//!
//! Snapshots are published only from the feed of changes, even those of this node. So they follow the order of the
//! commits.
//!
//! Every request waits for the feed, so reading it must be quick. A large change only marks its tenant as behind, and is
//! then loaded in that tenant's share. Only what needs that tenant's rules waits for it.

mod deferred;

use std::{
    collections::HashMap,
    sync::{Arc, Weak},
    time::{Duration, Instant},
};

use async_trait::async_trait;
use parking_lot::Mutex;

use self::deferred::Deferred;
use super::{super::SharedKeyring, CatalogSync, Committed, STALENESS};
use crate::{
    budget::Budgets,
    catalog::{Catalog, Claim, Keyring, LoadError, tenant::KINDS},
    id::TenantId,
    storage::{CatalogStore, Change, ChangeFeed, Document, Revised, RevisedDocument, StorageError, Version},
};

pub struct ClusterSync {
    catalog: Arc<Catalog>,
    storage: Arc<dyn CatalogStore>,
    feed: Arc<dyn ChangeFeed>,
    keyring: SharedKeyring,
    budgets: Arc<Budgets>,
    this: Weak<Self>,
    /// It stays locked while the feed is read.
    progress: tokio::sync::Mutex<Progress>,
    last_read: Mutex<Option<FeedRead>>,
}

struct Progress {
    /// The catalog has this version, but for what is deferred.
    version: Version,
    deferred: HashMap<TenantId, Deferred>,
}

#[derive(Clone)]
struct FeedRead {
    started: Instant,
    outcome: Result<(), StorageError>,
}

#[async_trait]
impl CatalogSync for ClusterSync {
    /// Callers share one read of the feed.
    async fn catch_up(&self, staleness: Duration) -> Result<(), StorageError> {
        let asked = Instant::now();
        let recent = || self.last_read.lock().clone().filter(|read| read.started + staleness >= asked);
        if let Some(read) = recent() {
            return read.outcome;
        }
        let mut progress = self.progress.lock().await;
        if let Some(read) = recent() {
            return read.outcome;
        }
        let started = Instant::now();
        let outcome = Box::pin(self.read_feed(&mut progress)).await;
        *self.last_read.lock() = Some(FeedRead { started, outcome: outcome.clone() });
        outcome
    }

    async fn publish(&self, _: Committed) -> Result<(), StorageError> {
        self.catch_up(Duration::ZERO).await
    }

    async fn wait_until_visible(&self) {
        tokio::time::sleep(STALENESS).await;
    }
}

impl ClusterSync {
    /// `version` must be from before `catalog` was read.
    pub fn new(
        catalog: Arc<Catalog>,
        version: Version,
        storage: Arc<dyn CatalogStore>,
        feed: Arc<dyn ChangeFeed>,
        keyring: SharedKeyring,
        budgets: Arc<Budgets>,
    ) -> Arc<Self> {
        let progress = Progress { version, deferred: HashMap::new() }.into();
        Arc::new_cyclic(|this| Self {
            catalog,
            storage,
            feed,
            keyring,
            budgets,
            this: Weak::clone(this),
            progress,
            last_read: Mutex::default(),
        })
    }

    async fn read_feed(&self, progress: &mut Progress) -> Result<(), StorageError> {
        let keyring = Arc::clone(&self.keyring.read());
        let (version, revised) = self.feed.catalog_since(Some(progress.version)).await?;
        let applied = match revised {
            Some(revised) if revised.is_empty() => Ok(()),
            Some(revised) => tokio::task::block_in_place(|| self.apply(revised, &keyring, progress)),
            None => {
                let policy = Arc::clone(&self.catalog.operator().shared.policy);
                let whole = Catalog::read(&*self.storage, policy, &keyring).await?;
                whole.map(|whole| {
                    progress.deferred.clear();
                    tokio::task::block_in_place(|| self.replace(whole));
                })
            }
        };
        // The error names a tenant, so callers get a general one. The cause is logged, and only once.
        applied.map(|()| progress.version = version).map_err(|error| {
            let refusal = StorageError::Permanent(
                "this node cannot load what another has stored; its log has the cause".to_owned(),
            );
            if self.last_read.lock().as_ref().is_none_or(|last| last.outcome.as_ref().err() != Some(&refusal)) {
                tracing::error!(%error, "cannot follow the other nodes; requests are refused");
            }
            refusal
        })
    }

    /// Applying a change twice does no harm. The operator has the lowest id, so it comes before all who need it.
    fn apply(&self, revised: Vec<Revised>, keyring: &Keyring, progress: &mut Progress) -> Result<(), LoadError> {
        let catalog = &*self.catalog;
        let (deleted, changed): (Vec<_>, Vec<_>) = revised.into_iter().partition(|one| one.is_deleted);
        // First, since a new tenant may have the name of one of these.
        deleted.iter().filter_map(|one| catalog.by_id(one.tenant)).for_each(|tenant| catalog.remove(&tenant));
        for Revised { tenant: id, mut documents, mut unread, .. } in changed {
            let only_claims = unread.is_empty() && documents.iter().all(|document| document.kind == Claim::KIND);
            let known = catalog.by_id(id);
            if !unread.is_empty() || known.as_ref().is_some_and(|known| deferred::is_slow_to_change(known)) {
                let later = documents.extract_if(.., |document| deferred::may_wait(&document.kind));
                unread.extend(later.map(|document| (document.kind, document.name)));
            }
            let changes = as_changes(documents);
            if id == TenantId::OPERATOR {
                catalog.claims.write().apply(&catalog.operator().name, &changes);
            }
            let mut next = match known {
                Some(_) if only_claims => {
                    // A listener ends when its bucket is taken away.
                    catalog.listened_to().iter().for_each(|tenant| catalog.refresh(tenant.id));
                    continue;
                }
                Some(old) => old.after_stored(&changes, keyring),
                None => catalog.load(id, &changes, keyring),
            };
            next.check_keys()?;
            if !unread.is_empty() {
                self.defer(&mut next, unread, progress);
            }
            catalog.publish(next);
        }
        Ok(())
    }

    /// Puts a catalog that was read anew in force. Each tenant keeps its watchers and its quotas.
    fn replace(&self, whole: Catalog) {
        let catalog = &*self.catalog;
        let mut tenants = whole.everyone();
        catalog.everyone().iter().filter(|old| whole.by_id(old.id).is_none()).for_each(|old| catalog.remove(old));
        *catalog.claims.write() = whole.claims.into_inner();
        tenants.sort_by_key(|tenant| tenant.id);
        for tenant in tenants {
            let mut tenant = Arc::unwrap_or_clone(tenant);
            if let Some(old) = catalog.by_id(tenant.id) {
                tenant.quotas = Arc::clone(&old.quotas);
            }
            catalog.publish(tenant);
        }
    }
}

fn as_changes(documents: Vec<RevisedDocument>) -> Vec<Change> {
    let change = |RevisedDocument { kind, name, body }| match body {
        Some(body) => Some(Change::Put(Document { kind, name, body })),
        None => Some(Change::Delete { kind: KINDS.into_iter().find(|known| *known == kind)?, name }),
    };
    documents.into_iter().filter_map(change).collect()
}
