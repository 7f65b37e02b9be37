//! Purging and requeueing a lane's backlog. The lane is held meanwhile, and ingest goes on.

use std::{
    collections::{HashMap, hash_map},
    sync::Arc,
};

use jiff::Timestamp;

use super::{Delivery, note::Note};
use crate::{
    catalog::Tenant,
    model::Name,
    rule::RevisionId,
    store::{Entry, LaneKey, LaneRead, Settled, Settlement, Store, StoreError, Usage},
};

/// Reads a lane from its start, a page at a time.
pub(super) struct Walk<'a> {
    store: &'a dyn Store,
    key: &'a LaneKey,
    /// The last position that was read, or 0.
    pub seen: u64,
}

impl<'a> Walk<'a> {
    pub fn new(store: &'a dyn Store, key: &'a LaneKey) -> Self {
        Self { store, key, seen: 0 }
    }

    /// The next entries that were accepted by `until`. The bound lets a walk end while ingest goes on.
    pub async fn next(&mut self, until: Timestamp) -> Result<Option<Vec<Entry>>, StoreError> {
        let read = LaneRead { positions: self.seen + 1..=u64::MAX, object: None, limit: 1000 };
        let page = self.store.read_lane(self.key.clone(), read).await?;
        let entries: Vec<_> = page.items.into_iter().take_while(|entry| entry.accepted_at <= until).collect();
        let Some(last) = entries.last() else { return Ok(None) };
        self.seen = last.position;
        Ok(Some(entries))
    }
}

impl Delivery {
    /// Drops what waits for the target, and returns how many deliveries that were.
    pub async fn purge(self: &Arc<Self>, tenant: &Tenant, target: &Name) -> Result<u64, StoreError> {
        let (key, store) = (LaneKey { tenant: tenant.id, target: target.clone() }, &*self.pipeline.store);
        let _hold = self.hold(key.clone()).await?;
        let (mut walk, now, note, mut purged) =
            (Walk::new(store, &key), Timestamp::now(), Note::line("purged", None, &[]), 0);
        while let Some(entries) = walk.next(now).await? {
            purged += entries.len() as u64;
            let drop = |entry: &Entry| Settlement {
                position: entry.position,
                outcome: Settled::Finished,
                note: Arc::clone(&note),
                used: Usage::default(),
            };
            store.settle(key.clone(), entries.iter().map(drop).collect()).await?;
        }
        Ok(purged)
    }

    /// Moves what waits to the current revisions of its rules, and returns how many deliveries moved. One whose rule
    /// is gone, or now has another target, keeps its revision.
    pub async fn requeue(self: &Arc<Self>, tenant: &Tenant, target: &Name) -> Result<u64, StoreError> {
        let (key, store) = (LaneKey { tenant: tenant.id, target: target.clone() }, &*self.pipeline.store);
        let _hold = self.hold(key.clone()).await?;
        let (mut walk, now, mut successors, mut moved) = (Walk::new(store, &key), Timestamp::now(), HashMap::new(), 0);
        while let Some(entries) = walk.next(now).await? {
            let mut settlements = Vec::new();
            for Entry { position, revision, .. } in entries {
                let successor = match successors.entry(revision) {
                    hash_map::Entry::Occupied(known) => known.into_mut(),
                    hash_map::Entry::Vacant(place) => place.insert(self.successor(tenant, target, revision).await?),
                };
                let requeued =
                    |(id, note)| Settlement { position, outcome: Settled::Requeued(id), note, used: Usage::default() };
                settlements.extend(successor.clone().map(requeued));
            }
            moved += settlements.len() as u64;
            store.settle(key.clone(), settlements).await?;
        }
        Ok(moved)
    }

    /// The revision that replaces `old`, with the note that says so.
    async fn successor(
        &self,
        tenant: &Tenant,
        target: &Name,
        old: RevisionId,
    ) -> Result<Option<(RevisionId, Arc<str>)>, StoreError> {
        let old = self.pipeline.revision(tenant.id, old).await.map_err(|fault| StoreError(fault.0))?;
        let current = tenant.rules.get(&old.rule).map(|rule| &rule.revision);
        let newer = current.filter(|current| current.id != old.id && current.spec.target == *target);
        Ok(newer.map(|newer| (newer.id, Note::line("requeued", Some(&format!("to revision {}", newer.number)), &[]))))
    }
}
