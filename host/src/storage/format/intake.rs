//! From a new event to its record, within the bound on each backlog.

use std::{collections::BTreeMap, time::Instant};

use foldhash::HashMap;

use super::{
    Millis,
    record::{Delivery, Record},
    signed,
};
use crate::{
    api::{Name, OnFull},
    id::TenantId,
    storage::{Append, Appended, Backfill, BacklogFull, Demand, Entry, LaneKey, NewDelivery, NewEvent, Portion},
};

/// A lane that has more waiting reads its entries from the storage.
const HANDED_OVER_BYTES: i64 = 2 << 20;

/// The counters of a lane.
#[derive(Clone, Copy, Default)]
pub struct Depth {
    pub entries: i64,
    pub bytes: i64,
    pub shed: i64,
    /// The last position that it was given.
    pub last: i64,
}

impl Depth {
    /// An empty lane takes anything, or what is larger than the limit would be refused for ever.
    fn has_room(self, bytes: i64, max_bytes: i64) -> bool {
        self.entries == 0 || self.bytes + bytes <= max_bytes
    }

    pub fn count(&mut self, entry: &Entry) {
        self.entries += 1;
        self.bytes += entry.event.len() as i64;
        self.last = entry.position.cast_signed();
    }
}

/// A tenant's bounds on its backlogs, and what all of them hold.
#[derive(Clone, Copy, Default)]
pub struct Room {
    pub max_lane_bytes: i64,
    pub max_total_bytes: i64,
    pub total_bytes: i64,
}

impl Room {
    /// Like a lane, a tenant that has no backlog takes anything.
    fn takes(self, bytes: i64) -> bool {
        self.total_bytes == 0 || self.total_bytes + bytes <= self.max_total_bytes
    }
}

impl Appended {
    /// Starts with no entries, for a lane whose counters are `before`.
    pub(in crate::storage) fn after(before: Depth, at: Instant) -> Self {
        let last = before.last.cast_unsigned();
        Self { after: last, last, entries: Vec::new(), at, is_foreign: false }
    }

    /// Takes an entry that its lane has not counted yet.
    pub(in crate::storage) fn add(&mut self, before: Depth, entry: &Entry) {
        let is_whole = self.entries.last().map_or(self.after, |entry| entry.position) == before.last.cast_unsigned();
        if is_whole && before.bytes + entry.event.len() as i64 <= HANDED_OVER_BYTES {
            self.entries.push(entry.clone());
        } else {
            self.entries = Vec::new();
        }
        self.last = entry.position;
    }
}

#[derive(Clone, Copy)]
pub enum Origin {
    Store,
    /// A copy of the event with this id.
    Replay(i64),
    /// A sync has made it. It is stored as a copy of itself.
    Listing,
}

/// How an event came.
pub struct Arrival<'a> {
    pub source: &'a str,
    pub received_at: Millis,
    pub origin: Origin,
    /// With `Refuse`, the caller has already checked that the backlogs have room.
    pub on_full: OnFull,
}

impl<'a> Arrival<'a> {
    pub fn of(append: &'a Append) -> Self {
        let received_at = append.received_at.as_millisecond();
        Self { source: &append.source, received_at, origin: Origin::Store, on_full: append.on_full }
    }

    pub fn of_backfill(backfill: &'a Backfill, received_at: Millis) -> Self {
        let origin = if backfill.are_copies { Origin::Listing } else { Origin::Store };
        Self { source: &backfill.source, received_at, origin, on_full: backfill.on_full }
    }

    /// Makes the record of `event`, and decides which deliveries are shed. `depth` gives the counters of a target's lane.
    pub fn record<E>(
        &self,
        id: i64,
        event: &'a NewEvent,
        mut room: Room,
        mut depth: impl FnMut(&Name) -> Result<Depth, E>,
    ) -> Result<Record<'a>, E> {
        let bytes = event.body.len() as i64;
        let max_bytes = room.max_lane_bytes;
        let mut added = HashMap::<&Name, i64>::default();
        let mut deliveries = Vec::with_capacity(event.deliveries.len());
        for NewDelivery { revision, route } in &event.deliveries {
            let rule = &route.rule;
            let target = &route.target;
            let revision_number = route.revision;
            let shed = self.on_full == OnFull::Shed && {
                let lane = depth(target)?;
                let added = added.entry(target).or_default();
                *added += bytes;
                // An empty lane accepts an event's first delivery at any size, but not its further ones.
                let is_full =
                    if *added == bytes { !lane.has_room(bytes, max_bytes) } else { lane.bytes + *added > max_bytes };
                is_full || !room.takes(bytes)
            };
            room.total_bytes += if shed { 0 } else { bytes };
            deliveries.push(Delivery { rule, revision_number, revision: revision.0, target, id: route.id.0, shed });
        }
        let Self { source, received_at, .. } = *self;
        let copy_of = match self.origin {
            Origin::Store => None,
            Origin::Replay(of) => Some(of),
            Origin::Listing => Some(id),
        };
        let NewEvent { invalid, object, parsed_fields, body, .. } = event;
        let invalid = invalid.as_deref();
        let object = *object;
        Ok(Record { id, source, received_at, invalid, copy_of, object, deliveries, parsed_fields, body })
    }
}

/// What some POSTs add to their source's status.
#[derive(Clone, Copy, Default)]
pub struct SourceCounts {
    pub last_event_at: Millis,
    pub accepted: i64,
    pub invalid: i64,
    pub unclaimed: i64,
}

impl std::ops::AddAssign for SourceCounts {
    fn add_assign(&mut self, later: Self) {
        self.last_event_at = later.last_event_at;
        self.accepted += later.accepted;
        self.invalid += later.invalid;
        self.unclaimed += later.unclaimed;
    }
}

/// How many records of a shared source were accepted, and how many unclaimed. No journal of the operator has these, so
/// packing one counts only the invalid records.
pub fn shared_counts(append: &Append) -> Option<SourceCounts> {
    let accepted = || append.events.iter().filter(|event| event.invalid.is_none()).count() as i64;
    (append.source.is_shared() && !matches!(append.portion, Portion::Inquiry(_))).then(|| SourceCounts {
        last_event_at: append.received_at.as_millisecond(),
        accepted: accepted(),
        invalid: 0,
        unclaimed: signed(append.unclaimed),
    })
}

/// What these events add to each lane, in the order of their first deliveries.
pub fn demands(events: &[NewEvent]) -> Vec<Demand> {
    let mut demands = Vec::new();
    let mut places = HashMap::<(TenantId, &Name), usize>::default();
    for event in events {
        for target in event.deliveries.iter().map(|delivery| &delivery.route.target) {
            let place = *places.entry((event.tenant, target)).or_insert_with(|| {
                demands.push(Demand { lane: LaneKey { tenant: event.tenant, target: target.clone() }, bytes: 0 });
                demands.len() - 1
            });
            demands[place].bytes += event.body.len() as i64;
        }
    }
    demands
}

/// What must find room, or the append is refused.
pub fn demands_of(append: &Append) -> Vec<Demand> {
    match &append.portion {
        Portion::Whole if append.on_full == OnFull::Refuse => demands(&append.events),
        Portion::Inquiry(demands) => demands.clone(),
        Portion::Whole | Portion::Step(_) => Vec::new(),
    }
}

/// `lane` gives the depth of a lane and the room of its tenant, unless that is gone.
pub fn first_without_room<E>(
    demands: &[Demand],
    mut lane: impl FnMut(&LaneKey) -> Result<Option<(Depth, Room)>, E>,
) -> Result<Option<BacklogFull>, E> {
    let mut added = BTreeMap::<TenantId, i64>::new();
    for demand in demands {
        let Some((depth, room)) = lane(&demand.lane)? else { continue };
        if !depth.has_room(demand.bytes, room.max_lane_bytes) {
            return Ok(Some(BacklogFull::Lane(demand.lane.target.clone())));
        }
        let added = added.entry(demand.lane.tenant).or_default();
        *added += demand.bytes;
        if !room.takes(*added) {
            return Ok(Some(BacklogFull::Total));
        }
    }
    Ok(None)
}
