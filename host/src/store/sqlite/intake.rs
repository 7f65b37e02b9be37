//! Taking in new events, within the bound on each backlog.

use foldhash::HashMap;
use rusqlite::Result;

use super::{
    journal,
    record::{Delivery, Record},
    rows::signed,
    transaction::Txn,
};
use crate::{
    model::TenantId,
    source::OnFull,
    store::{Append, BacklogFull, NewDelivery, NewEvent},
};

pub fn append(txn: &mut Txn<'_>, append: &Append) -> Result<Result<(), BacklogFull>> {
    if append.on_full == OnFull::Refuse
        && let Some(full) = first_without_room(txn, &append.events)?
    {
        return Ok(Err(full));
    }
    let received_at = append.received_at.as_millisecond();
    if append.source.is_shared() {
        // Its valid events are in the tenants' journals, so folding the operator's counts only the invalid ones.
        let accepted = append.events.iter().filter(|event| event.invalid.is_none()).count() as i64;
        let counts = [accepted, 0, signed(append.unclaimed)];
        journal::add_activity(txn.db, TenantId::OPERATOR, &append.source, received_at, counts)?;
    }
    let arrival = Arrival { source: &append.source, received_at, copy_of: None, on_full: append.on_full };
    append.events.iter().try_for_each(|event| insert(txn, event, &arrival)).map(Ok)
}

/// How an event came.
pub struct Arrival<'a> {
    pub source: &'a str,
    pub received_at: i64,
    pub copy_of: Option<i64>,
    /// If it may not shed, its caller has made sure of room.
    pub on_full: OnFull,
}

pub fn insert(txn: &mut Txn<'_>, event: &NewEvent, arrival: &Arrival<'_>) -> Result<()> {
    let (id, bytes) = (txn.next_event(), event.body.len() as i64);
    let Some(account) = txn.recent.account(txn.db, event.tenant)? else { return Ok(()) };
    let (max_bytes, mut added) = (account.max_backlog, HashMap::<i64, i64>::default());
    let mut deliveries = Vec::with_capacity(event.deliveries.len());
    for NewDelivery { revision, route } in &event.deliveries {
        let shed = arrival.on_full == OnFull::Shed && {
            let lane = account.lane(txn.db, &route.target)?;
            let added = added.entry(lane.id).or_default();
            *added += bytes;
            // Only the first gets in for the lane's being empty.
            if *added == bytes { !lane.has_room(bytes, max_bytes) } else { lane.bytes + *added > max_bytes }
        };
        let (rule, target, revision_number) = (&route.rule, &route.target, route.revision);
        deliveries.push(Delivery { rule, revision_number, revision: revision.0, target, id: route.id.0, shed });
    }
    let Arrival { source, received_at, copy_of, .. } = *arrival;
    let (invalid, object, body) = (event.invalid.as_deref(), event.object, &event.body);
    let outline = &event.outline;
    txn.add(event.tenant, &Record { id, source, received_at, invalid, copy_of, object, deliveries, outline, body })
}

pub fn first_without_room(txn: &mut Txn<'_>, events: &[NewEvent]) -> Result<Option<BacklogFull>> {
    let mut added = HashMap::<i64, i64>::default();
    for event in events {
        let Some(account) = txn.recent.account(txn.db, event.tenant)? else { continue };
        let max_bytes = account.max_backlog;
        for delivery in &event.deliveries {
            let lane = account.lane(txn.db, &delivery.route.target)?;
            let added = added.entry(lane.id).or_default();
            *added += event.body.len() as i64;
            if !lane.has_room(*added, max_bytes) {
                return Ok(Some(BacklogFull(delivery.route.target.clone())));
            }
        }
    }
    Ok(None)
}
