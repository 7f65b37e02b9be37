//! Purging and requeueing a lane's backlog. The lane is held meanwhile, and ingest goes on.

use std::{
    collections::{HashMap, hash_map},
    ops::Range,
    sync::Arc,
};

use super::Delivery;
use crate::{
    api::{AttemptResult, Name, Usage},
    catalog::Tenant,
    id::{Position, RevisionId},
    storage::{AttemptRecord, LaneKey, Listed, Outbox, Settled, Settlement, StorageError},
};

const PAGE_ENTRIES: usize = 1000;

/// Lists the entries that waited when it started, a page at a time. So it ends although ingest goes on.
pub(super) struct Walk<'a> {
    storage: &'a dyn Outbox,
    key: &'a LaneKey,
    rest: Range<Position>,
}

impl<'a> Walk<'a> {
    pub async fn start(storage: &'a dyn Outbox, key: &'a LaneKey) -> Result<Self, StorageError> {
        let last = storage.backlog(key.clone()).await?.last;
        Ok(Self { storage, key, rest: 0..last.saturating_add(1) })
    }

    pub async fn next(&mut self) -> Result<Option<Vec<Listed>>, StorageError> {
        let entries = self.storage.list_lane(self.key.clone(), self.rest.clone(), PAGE_ENTRIES).await?.items;
        let Some(last) = entries.last() else { return Ok(None) };
        self.rest.start = last.position + 1;
        Ok(Some(entries))
    }
}

/// The settlements that drop these entries.
pub(super) fn purged(entries: &[Listed]) -> Vec<Settlement> {
    let note = AttemptRecord::line(AttemptResult::Purged, None, &[]);
    let drop = |entry: &Listed| Settlement {
        position: entry.position,
        outcome: Settled::Finished,
        note: Arc::clone(&note),
        used: Usage::default(),
        event_bytes: 0,
    };
    entries.iter().map(drop).collect()
}

impl Delivery {
    /// Drops what waits for the target, and returns how many deliveries were dropped.
    pub async fn purge(self: &Arc<Self>, tenant: &Tenant, target: &Name) -> Result<u64, StorageError> {
        let key = LaneKey { tenant: tenant.id, target: target.clone() };
        let storage = &*self.outbox;
        let _lock = self.lock_lane(key.clone()).await?;
        let mut walk = Walk::start(storage, &key).await?;
        let mut count = 0;
        while let Some(entries) = walk.next().await? {
            count += entries.len() as u64;
            storage.settle(key.clone(), purged(&entries)).await?;
        }
        Ok(count)
    }

    /// Moves what waits to the current revisions of its rules, and returns how many deliveries moved. A delivery
    /// whose rule is gone, or now has another target, keeps its revision.
    pub async fn requeue(self: &Arc<Self>, tenant: &Tenant, target: &Name) -> Result<u64, StorageError> {
        let key = LaneKey { tenant: tenant.id, target: target.clone() };
        let storage = &*self.outbox;
        let _lock = self.lock_lane(key.clone()).await?;
        let mut walk = Walk::start(storage, &key).await?;
        let mut successors = HashMap::new();
        let mut moved = 0;
        while let Some(entries) = walk.next().await? {
            let mut settlements = Vec::new();
            for Listed { position, revision, .. } in entries {
                let successor = match successors.entry(revision) {
                    hash_map::Entry::Occupied(known) => known.into_mut(),
                    hash_map::Entry::Vacant(place) => place.insert(self.successor(tenant, target, revision).await?),
                };
                let requeued = |(id, note)| Settlement {
                    position,
                    outcome: Settled::Requeued(id),
                    note,
                    used: Usage::default(),
                    event_bytes: 0,
                };
                settlements.extend(successor.clone().map(requeued));
            }
            moved += settlements.len() as u64;
            storage.settle(key.clone(), settlements).await?;
        }
        Ok(moved)
    }

    /// The revision that replaces `old`, with the note that says so.
    async fn successor(
        &self,
        tenant: &Tenant,
        target: &Name,
        old: RevisionId,
    ) -> Result<Option<(RevisionId, Arc<str>)>, StorageError> {
        let rule = match self.pipeline.find_revision(tenant.id, old).await? {
            Some(revision) => tenant.rules.get(&revision.rule),
            // A requeue is the way out for entries whose revision is damaged.
            None => tenant.rules.values().find(|rule| rule.revision.earlier.contains(&old)),
        };
        let newer =
            rule.map(|rule| &rule.revision).filter(|current| current.id != old && current.spec.target == *target);
        let Some(newer) = newer else { return Ok(None) };
        let note = AttemptRecord::line(AttemptResult::Requeued, Some(&format!("to revision {}", newer.number)), &[]);
        Ok(Some((newer.id, note)))
    }
}

#[cfg(test)]
mod tests {
    use jiff::{SignedDuration, Timestamp};

    use super::*;
    use crate::{
        api::OnFull,
        clock::Clock,
        digest::ShortId,
        id::{ObjectId, TenantId},
        storage::{Append, CatalogStore, Change, MatchedRule, NewDelivery, NewEvent, sqlite::Sqlite},
    };

    #[tokio::test]
    async fn a_walk_takes_what_waited_at_its_start_whatever_the_clock_said() {
        let dir = tempfile::tempdir().unwrap();
        let (storage, _) = Sqlite::open_for_simulation(&dir.path().join("db"), Clock::default()).unwrap();
        let name: Name = "x".parse().unwrap();
        let key = LaneKey { tenant: TenantId(1), target: name.clone() };
        storage.change(key.tenant, vec![Change::PutTenant(name.clone(), Box::default())]).await.unwrap();
        let accept = async |object: u64, hours_ahead: i64| {
            let route = MatchedRule {
                rule: name.clone(),
                revision: 1,
                target: name.clone(),
                id: ShortId([0; 16]),
                shed: false,
            };
            let deliveries = vec![NewDelivery { revision: RevisionId(1), route }];
            let event = NewEvent {
                tenant: key.tenant,
                body: "{}".into(),
                parsed_fields: Vec::new(),
                invalid: None,
                object: ObjectId(object),
                deliveries,
            };
            let received_at = Timestamp::now() + SignedDuration::from_hours(hours_ahead);
            let append = Append {
                source: name.clone(),
                on_full: OnFull::Refuse,
                received_at,
                events: vec![event],
                unclaimed: 0,
                portion: Default::default(),
            };
            storage.append(append).await.unwrap().unwrap();
        };
        accept(1, 1).await;
        accept(2, 0).await;
        let mut walk = Walk::start(&storage, &key).await.unwrap();
        accept(3, -1).await;
        assert_eq!(Vec::from_iter(walk.next().await.unwrap().unwrap().iter().map(|entry| entry.object.0)), [1, 2]);
        assert_eq!(walk.next().await.unwrap(), None);
    }
}
