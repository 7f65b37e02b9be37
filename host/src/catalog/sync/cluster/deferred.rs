//! Loads a tenant's large changes apart from the feed.

use std::{collections::BTreeSet, sync::Arc, time::Duration};

use tokio_util::task::AbortOnDropHandle;

use super::{ClusterSync, Progress, as_changes};
use crate::{
    catalog::{Resource, Tenant, tenant::Lag},
    id::TenantId,
    rule::Rule,
    storage::{DocumentKey, PROMPT_KINDS},
};

/// Up to this, a tenant's index of rules is built in well under a millisecond.
const QUICK_RULE_BYTES: usize = 128 << 10;
const RETRY_PAUSE: Duration = Duration::from_secs(1);

/// What has changed of one tenant and is not loaded yet.
pub struct Deferred {
    documents: BTreeSet<DocumentKey>,
    _loader: AbortOnDropHandle<()>,
}

pub fn may_wait(kind: &str) -> bool {
    !PROMPT_KINDS.contains(&kind)
}

/// Whether even a small change must be deferred: it would overtake another, or rebuild a large index.
pub fn is_slow_to_change(tenant: &Tenant) -> bool {
    tenant.is_behind() || tenant.footprints.of_kind(Rule::KIND).resident_bytes > QUICK_RULE_BYTES
}

impl ClusterSync {
    pub(super) fn defer(&self, tenant: &mut Tenant, documents: Vec<DocumentKey>, progress: &mut Progress) {
        let Some(sync) = self.this.upgrade() else { return };
        let id = tenant.id;
        let start = || Deferred {
            documents: BTreeSet::new(),
            _loader: AbortOnDropHandle::new(tokio::spawn(sync.keep_loading(id))),
        };
        progress.deferred.entry(id).or_insert_with(start).documents.extend(documents);
        tenant.lag.noticed += 1;
    }

    /// Runs until the tenant has caught up, which drops its [`Deferred`].
    async fn keep_loading(self: Arc<Self>, id: TenantId) {
        let mut is_failing = false;
        while let Some(outcome) = self.load_deferred(id).await {
            if let Err(error) = &outcome {
                if !is_failing {
                    tracing::error!(error, "cannot load a tenant's changes; its requests are refused");
                }
                tokio::time::sleep(RETRY_PAUSE).await;
            }
            is_failing = outcome.is_err();
        }
    }

    /// `None` if there is nothing left to load.
    async fn load_deferred(&self, id: TenantId) -> Option<Result<(), String>> {
        let mut progress = self.progress.lock().await;
        let Some(base) = self.catalog.by_id(id).filter(|tenant| tenant.is_behind()) else {
            progress.deferred.remove(&id);
            return None;
        };
        let wanted = std::mem::take(&mut progress.deferred.get_mut(&id)?.documents);
        let version = progress.version;
        drop(progress);

        let loaded = base.lag.noticed;
        let build = async {
            let read = self.feed.documents_since(id, version, wanted.iter().cloned().collect()).await;
            let mut documents = read.map_err(|error| error.to_string())?;
            documents.retain(|document| may_wait(&document.kind));
            let keyring = Arc::clone(&self.keyring.read());
            let next =
                self.budgets.host_work.run(id, move || base.after_stored(&as_changes(documents), &keyring)).await;
            next.check_keys().map(|()| next).map_err(|error| error.to_string())
        };
        let built = build.await;

        let mut progress = self.progress.lock().await;
        let deferred = progress.deferred.get_mut(&id)?;
        Some(built.inspect_err(|_| deferred.documents.extend(wanted)).map(|mut next| {
            if let Some(newest) = self.catalog.by_id(id) {
                next.adopt_access(&newest);
                next.adopt_sources(&newest);
                next.lag = Lag { loaded, ..newest.lag };
                self.catalog.publish(next);
            }
        }))
    }
}
