//! Frees the retired revisions and modules that no waiting entry names.
//!
//! The storage keeps a retired blob while any older entry of its tenant waits. One event on a paused target would thus keep
//! every later revision, and use up the tenant's `stored_bytes`.

use std::{
    collections::{BTreeMap, HashMap, HashSet},
    sync::Arc,
    time::Duration,
};

use super::{Delivery, backlog::Walk};
use crate::{
    id::TenantId,
    rule::Code,
    storage::{BlobKey, LaneKey, Space, StorageError},
};

const FIRST_PAUSE: Duration = Duration::from_secs(2);
const INTERVAL: Duration = Duration::from_secs(60);
const RELEASED_AT_ONCE: usize = 500;

/// For each tenant, the held blobs that its entries were found to name. While no others are held, its lanes need no
/// second look.
type Named = HashMap<TenantId, HashSet<BlobKey>>;

impl Delivery {
    /// Frees blobs every [`INTERVAL`], and never returns.
    pub async fn keep_reclaiming(self: Arc<Self>, space: Arc<dyn Space>) {
        let mut named = Named::new();
        tokio::time::sleep(FIRST_PAUSE).await;
        loop {
            if let Err(error) = self.reclaim(&*space, &mut named).await {
                tracing::debug!(%error, "cannot free retired revisions and modules");
            }
            tokio::time::sleep(INTERVAL).await;
        }
    }

    async fn reclaim(&self, space: &dyn Space, named: &mut Named) -> Result<(), StorageError> {
        let mut by_tenant = self.lanes_by_tenant().await?;
        // In a cluster, only one node does this for each tenant.
        by_tenant.retain(|_, lanes| {
            lanes.iter().min_by_key(|lane| &lane.target).is_some_and(|lane| self.cluster.is_ours(lane))
        });
        named.retain(|tenant, _| by_tenant.contains_key(tenant));
        for tenant in by_tenant.into_keys() {
            let held = space.held_blobs(tenant).await?;
            if held.iter().all(|key| named.get(&tenant).is_some_and(|named| named.contains(key))) {
                continue;
            }
            // Listed anew, since these blobs may have been retired after the first list was made.
            let lanes = self.lanes_by_tenant().await?.remove(&tenant).unwrap_or_default();
            let needed = self.needed_blobs(tenant, &lanes).await?;
            let (kept, unneeded): (Vec<_>, Vec<_>) = held.into_iter().partition(|key| needed.contains(key));
            for keys in unneeded.chunks(RELEASED_AT_ONCE) {
                space.release_blobs(tenant, keys.to_vec()).await?;
            }
            named.insert(tenant, kept.into_iter().collect());
        }
        Ok(())
    }

    async fn lanes_by_tenant(&self) -> Result<BTreeMap<TenantId, Vec<LaneKey>>, StorageError> {
        let mut by_tenant = BTreeMap::<_, Vec<_>>::new();
        for (lane, _) in self.outbox.backlogs().await? {
            by_tenant.entry(lane.tenant).or_default().push(lane);
        }
        Ok(by_tenant)
    }

    async fn needed_blobs(&self, tenant: TenantId, lanes: &[LaneKey]) -> Result<HashSet<BlobKey>, StorageError> {
        let mut revisions = HashSet::new();
        for lane in lanes {
            let mut walk = Walk::start(&*self.outbox, lane).await?;
            while let Some(entries) = walk.next().await? {
                revisions.extend(entries.iter().map(|entry| entry.revision));
            }
        }
        let mut needed = HashSet::new();
        for id in revisions {
            needed.insert(BlobKey::Revision(id));
            for code in self.pipeline.find_revision(tenant, id).await?.into_iter().flat_map(|revision| revision.code) {
                if let Code::Module(digest) = code {
                    needed.insert(BlobKey::Module(digest));
                }
            }
        }
        Ok(needed)
    }
}
