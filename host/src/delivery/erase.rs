//! Removing the stored events of some objects from a tenant's journal, backlogs and dead letters.
//!
//! The deliveries that wait for an event end before the event goes, so no lane ever misses an event. The dead letters
//! come last, since a delivery may become one until then.

use std::{
    collections::{BTreeMap, BTreeSet},
    sync::Arc,
};

use bytes::Bytes;

use super::{Delivery, backlog::purged};
use crate::{
    api::{EraseRequest, Erased, Invalid, Name, Selection},
    catalog::Tenant,
    event::{Event, key},
    id::{DeadLetterId, EventId, Position},
    storage::{LaneKey, Listed, StorageError, StoredSegment},
};

/// A lane is held once for this many events and deliveries.
const BATCH: usize = 20_000;
const PAGE: usize = 1000;

/// The objects whose events are to go.
pub struct Objects {
    bucket: String,
    /// A whole key, or the start of keys.
    key: String,
    is_prefix: bool,
    only_counts: bool,
    /// A tenant names objects as the operator's filters show them, or its counts would spell out what those hide.
    is_by_operator: bool,
}

impl Objects {
    pub fn new(request: EraseRequest, is_by_operator: bool) -> Result<Self, Invalid> {
        let EraseRequest { bucket, key, prefix, check } = request;
        if bucket.is_empty() || bucket.contains(['/', '*']) {
            return Err(Invalid::new("bucket", "must be the name of one bucket"));
        }
        let (key, is_prefix) = match (key, prefix) {
            (Some(key), None) => (key, false),
            (None, Some(prefix)) => (prefix, true),
            _ => return Err(Invalid::whole("give either `key` or `prefix`")),
        };
        Ok(Self { bucket, key, is_prefix, only_counts: check, is_by_operator })
    }

    fn has(&self, event: &Event) -> bool {
        event.bucket() == self.bucket
            && if self.is_prefix { event.key().starts_with(&self.key) } else { event.key() == self.key }
    }

    /// An invalid record has no fields to compare, so it goes if it holds the two names anywhere.
    fn is_named_in(&self, record: &[u8]) -> bool {
        let text = String::from_utf8_lossy(record);
        text.contains(&self.bucket) && (text.contains(&self.key) || text.contains(&key::encode(&self.key)))
    }
}

/// The events and deliveries that have been found, and are not erased yet.
#[derive(Default)]
struct Batch {
    /// The events of each segment.
    events: BTreeMap<EventId, BTreeSet<EventId>>,
    /// Where their deliveries may wait, for each target.
    positions: BTreeMap<Name, BTreeSet<Position>>,
    size: usize,
}

impl Delivery {
    /// Erases the events of `objects`, or only counts them. Events that arrive meanwhile may stay.
    pub async fn erase(self: &Arc<Self>, tenant: &Tenant, objects: Objects) -> Result<Erased, StorageError> {
        let objects = Arc::new(objects);
        let mut erased = Erased::default();
        let mut batch = Batch::default();
        let mut before = EventId::MAX;
        loop {
            let segments = self.erasure.stored_segments(tenant.id, before).await?;
            let oldest = segments.last().map(|segment| segment.id);
            self.gather_erased(tenant, &objects, segments, &mut batch).await?;
            if oldest.is_none() || batch.size >= BATCH {
                self.erase_batch(tenant, &objects, std::mem::take(&mut batch), &mut erased).await?;
            }
            let Some(oldest) = oldest else { break };
            before = oldest;
        }
        erased.dead_letters = self.erase_dead_letters(tenant, &objects).await?;
        Ok(erased)
    }

    async fn gather_erased(
        &self,
        tenant: &Tenant,
        objects: &Arc<Objects>,
        segments: Vec<StoredSegment>,
        batch: &mut Batch,
    ) -> Result<(), StorageError> {
        let records = || segments.iter().flat_map(|segment| segment.events.iter().map(|record| (segment.id, record)));
        let chosen = self.choose(tenant, objects, records().map(|(_, record)| record.body.clone()).collect()).await?;
        for ((segment, record), _) in records().zip(chosen).filter(|(_, is_chosen)| *is_chosen) {
            batch.events.entry(segment).or_default().insert(record.id);
            for (index, route) in record.routes.iter().enumerate() {
                batch.positions.entry(route.target.clone()).or_default().insert(record.position(index));
            }
            batch.size += 1 + record.routes.len();
        }
        Ok(())
    }

    /// Says for each stored body whether it is about one of the objects.
    async fn choose(
        &self,
        tenant: &Tenant,
        objects: &Arc<Objects>,
        bodies: Vec<Bytes>,
    ) -> Result<Vec<bool>, StorageError> {
        let has_filters = !tenant.operator_filters.is_empty();
        let sees_stored = objects.is_by_operator || !has_filters;
        let wanted = Arc::clone(objects);
        let compare = move || {
            let events = Vec::from_iter(bodies.iter().map(|body| Event::from_envelope(body).ok()));
            let is_meant = |(event, body): (&Option<Event>, &Bytes)| {
                sees_stored && event.as_ref().map_or_else(|| wanted.is_named_in(body), |event| wanted.has(event))
            };
            (Vec::from_iter(events.iter().zip(&bodies).map(is_meant)), events)
        };
        let (mut chosen, events) = self.pipeline.budgets().host_work.run(tenant.id, compare).await;
        if has_filters {
            let (indexes, valid): (Vec<_>, Vec<_>) =
                events.into_iter().enumerate().filter_map(|(index, event)| Some((index, event?))).unzip();
            let shown = self.pipeline.apply_operator_filters(tenant, valid).await;
            for (index, shown) in indexes.into_iter().zip(shown.map_err(|fault| StorageError::Transient(fault.0))?) {
                chosen[index] |= shown.is_ok_and(|event| objects.has(&event));
            }
        }
        Ok(chosen)
    }

    async fn erase_batch(
        self: &Arc<Self>,
        tenant: &Tenant,
        objects: &Objects,
        batch: Batch,
        erased: &mut Erased,
    ) -> Result<(), StorageError> {
        for (target, positions) in batch.positions {
            let key = LaneKey { tenant: tenant.id, target };
            let mut waiting = self.waiting_among(&key, &positions).await?;
            if !waiting.is_empty() && !objects.only_counts {
                let _lock = self.lock_lane(key.clone()).await?;
                waiting = self.waiting_among(&key, &positions).await?;
                for some in waiting.chunks(PAGE) {
                    self.outbox.settle(key.clone(), purged(some)).await?;
                }
            }
            erased.deliveries += waiting.len() as u64;
        }
        for (segment, events) in batch.events {
            erased.events += events.len() as u64;
            if !objects.only_counts {
                self.erasure.erase_events(tenant.id, segment, events).await?;
            }
        }
        Ok(())
    }

    async fn waiting_among(&self, key: &LaneKey, positions: &BTreeSet<Position>) -> Result<Vec<Listed>, StorageError> {
        let end = positions.last().map_or(0, |last| last + 1);
        let mut waiting = Vec::new();
        let mut next = positions.first();
        while let Some(&start) = next {
            let page = self.outbox.list_lane(key.clone(), start..end, PAGE).await?;
            next = page.items.last().and_then(|last| positions.range(last.position + 1..).next());
            waiting.extend(page.items.into_iter().filter(|entry| positions.contains(&entry.position)));
        }
        Ok(waiting)
    }

    async fn erase_dead_letters(&self, tenant: &Tenant, objects: &Arc<Objects>) -> Result<u64, StorageError> {
        let mut count = 0;
        let mut after = DeadLetterId::default();
        let mut which = Selection::default();
        loop {
            let found = self.outbox.dead_letters(tenant.id, which.clone(), after, PAGE).await?;
            // Later dead letters are left out, or this loop might never end.
            which.until_id.get_or_insert(found.last_id);
            let letters = found.page.items;
            let Some(last) = letters.last() else { return Ok(count) };
            after = last.id;
            let chosen =
                self.choose(tenant, objects, letters.iter().map(|letter| letter.event.clone()).collect()).await?;
            let ids = Vec::from_iter(
                letters.iter().zip(chosen).filter(|(_, is_chosen)| *is_chosen).map(|(letter, _)| letter.id),
            );
            count += match objects.only_counts || ids.is_empty() {
                true => ids.len() as u64,
                false => {
                    self.outbox
                        .purge_dead_letters(tenant.id, Selection { ids: Some(ids), ..Selection::default() })
                        .await?
                }
            };
        }
    }
}
