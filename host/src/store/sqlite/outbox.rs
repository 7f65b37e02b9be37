//! The lanes: entries are appended with their event, read by cursor, and removed when they settle.

use std::collections::HashMap;

use bytes::Bytes;
use jiff::Timestamp;
use rusqlite::{Connection, OptionalExtension, Result, Row, params};

use super::{
    dead_letters, journal, ledger,
    rows::{page, signed, time, unsigned},
    trails,
    transaction::Txn,
};
use crate::{
    event::json,
    model::{ShortId, TenantId},
    rule::RevisionId,
    source::OnFull,
    store::{
        Append, Backlog, BacklogFull, Entry, LaneKey, LaneRead, NewDelivery, NewEvent, Page, Route, Settled,
        Settlement, Usage,
    },
};

/// A position is the event's id, shifted by this much, plus the delivery's number. The SQL here repeats it.
pub const EVENT_SHIFT: u32 = 16;

fn lane_of(event: &NewEvent, delivery: &NewDelivery) -> LaneKey {
    LaneKey { tenant: event.tenant, target: delivery.route.target.clone() }
}

pub fn append(txn: &mut Txn<'_>, append: &Append) -> Result<Result<(), BacklogFull>> {
    if append.on_full == OnFull::Refuse
        && let Some(full) = first_without_room(txn, append)?
    {
        return Ok(Err(full));
    }
    let received_at = append.received_at.as_millisecond();
    if append.source.is_shared() {
        // Its valid events are in the tenants' journals, so indexing the operator's counts only the invalid ones.
        let accepted = append.events.iter().filter(|event| event.invalid.is_none()).count() as i64;
        let counts = [accepted, 0, signed(append.unclaimed)];
        journal::add_activity(txn.db, TenantId::OPERATOR, &append.source, received_at, counts)?;
    }
    for event in &append.events {
        let Some(max_bytes) = txn.max_backlog(event.tenant)? else { continue };
        let max_bytes = if append.on_full == OnFull::Shed { max_bytes } else { i64::MAX };
        insert(txn, event, &Arrival { source: &append.source, received_at, origin: None, max_bytes })?;
    }
    Ok(Ok(()))
}

/// How an event came.
pub struct Arrival<'a> {
    pub source: &'a str,
    pub received_at: i64,
    pub origin: Option<i64>,
    /// A delivery to a lane that has no room within this is shed.
    pub max_bytes: i64,
}

pub fn insert(txn: &mut Txn<'_>, event: &NewEvent, arrival: &Arrival<'_>) -> Result<()> {
    let (db, id, bytes) = (txn.db, txn.next_event(), event.body.len() as i64);
    let (mut routes, mut copy) = (Vec::with_capacity(event.deliveries.len()), None);
    for (delivery, position) in event.deliveries.iter().zip(id << EVENT_SHIFT..) {
        let lane = txn.lane(lane_of(event, delivery))?;
        let shed = !lane.has_room(bytes, arrival.max_bytes);
        routes.push(Route { shed, ..delivery.route.clone() });
        if shed {
            lane.shed += 1;
            continue;
        }
        let entry =
            params![lane.id, position, delivery.route.id.0, delivery.revision.0, event.object.cast_signed(), bytes];
        db.prepare_cached("INSERT INTO outbox VALUES (?, ?, ?, ?, ?, ?, 0)")?.execute(entry)?;
        lane.add(position, bytes, || Entry {
            position: position.cast_unsigned(),
            id: delivery.route.id,
            revision: delivery.revision,
            object: event.object,
            attempts: 0,
            origin: arrival.origin.unwrap_or(id).cast_unsigned(),
            accepted_at: Timestamp::from_millisecond(arrival.received_at).unwrap_or_default(),
            // The body may be a slice of a far larger buffer, which it would keep alive.
            event: copy.get_or_insert_with(|| Bytes::copy_from_slice(&event.body)).clone(),
        });
    }
    let Arrival { source, received_at, origin, .. } = arrival;
    let row = params![
        id,
        event.tenant,
        source,
        received_at,
        event.invalid,
        origin,
        json::to_string(&routes),
        &event.body[..]
    ];
    db.prepare_cached("INSERT INTO events VALUES (?, ?, ?, ?, ?, ?, ?, ?)")?.execute(row).map(drop)
}

fn first_without_room(txn: &mut Txn<'_>, append: &Append) -> Result<Option<BacklogFull>> {
    let mut added: HashMap<i64, i64> = HashMap::new();
    for event in &append.events {
        let Some(max_bytes) = txn.max_backlog(event.tenant)? else { continue };
        for delivery in &event.deliveries {
            let lane = txn.lane(lane_of(event, delivery))?;
            let added = added.entry(lane.id).or_default();
            *added += event.body.len() as i64;
            if !lane.has_room(*added, max_bytes) {
                return Ok(Some(BacklogFull(delivery.route.target.clone())));
            }
        }
    }
    Ok(None)
}

pub fn read(db: &Connection, lane: &LaneKey, read: &LaneRead) -> Result<Page<Entry>> {
    let mut query = db.prepare_cached(
        "SELECT o.position, o.id, o.revision, o.object, o.attempts, e.received_at, e.body, coalesce(e.origin, e.id)
         FROM outbox o CROSS JOIN events e ON e.id = o.position >> 16
         WHERE o.lane = (SELECT id FROM lanes WHERE tenant = ?1 AND target = ?2)
           AND o.position BETWEEN ?3 AND ?4 AND (?5 IS NULL OR o.object = ?5)
         ORDER BY o.position",
    )?;
    let (from, to) = (signed(*read.positions.start()), signed(*read.positions.end()));
    let rows =
        query.query_map(params![lane.tenant, lane.target, from, to, read.object.map(u64::cast_signed)], |row| {
            Ok(Entry {
                position: unsigned(row, 0)?,
                id: ShortId(row.get(1)?),
                revision: RevisionId(row.get(2)?),
                object: unsigned(row, 3)?,
                attempts: row.get(4)?,
                origin: unsigned(row, 7)?,
                accepted_at: time(row, 5)?,
                event: row.get::<_, Vec<u8>>(6)?.into(),
            })
        })?;
    page(rows, read.limit, |entry| entry.event.len())
}

pub fn settle(txn: &mut Txn<'_>, key: &LaneKey, settlements: &[Settlement]) -> Result<()> {
    let db = txn.db;
    let mut query = db.prepare_cached("SELECT trimmed_to, dead_bytes > 0 FROM tenants WHERE id = ?")?;
    let tenant = query.query_row([key.tenant], |row| Ok((row.get::<_, i64>(0)?, row.get::<_, bool>(1)?)));
    let Some((trimmed_to, mut has_dead_letters)) = tenant.optional()? else { return Ok(()) };
    let lane = txn.lane(key.clone())?;
    let mut find = db.prepare_cached("SELECT bytes, id, object FROM outbox WHERE lane = ? AND position = ?")?;
    let mut delete = db.prepare_cached("DELETE FROM outbox WHERE lane = ? AND position = ?")?;
    let mut update = db.prepare_cached(
        "UPDATE outbox SET attempts = ?, revision = coalesce(?, revision) WHERE lane = ? AND position = ?",
    )?;
    let (mut out_of_journal, mut noted, mut total) = (Vec::new(), 0, Usage::default());
    for Settlement { position, outcome, note, used } in settlements {
        let position = signed(*position);
        let found =
            find.query_row([lane.id, position], |row| Ok((row.get::<_, i64>(0)?, ShortId(row.get(1)?), row.get(2)?)));
        let Some((bytes, id, object)) = found.optional()? else { continue };
        let event = position >> EVENT_SHIFT;
        let stays = match outcome {
            Settled::Attempts(attempts) => Some((*attempts, None)),
            Settled::Requeued(revision) => Some((0, Some(revision.0))),
            _ => None,
        };
        if event > trimmed_to {
            noted += trails::add(db, position, note, stays.is_none())?;
        }
        if let Some((attempts, revision)) = stays {
            update.execute(params![attempts, revision, lane.id, position])?;
            continue;
        }

        delete.execute([lane.id, position])?;
        total += *used;
        (lane.entries, lane.bytes) = (lane.entries - 1, lane.bytes - bytes);
        if has_dead_letters {
            dead_letters::supersede(db, key, event, object)?;
        }
        if let Settled::Dead(cause) = outcome {
            dead_letters::add(db, key, event, object, id, cause)?;
            has_dead_letters = true;
        }
        out_of_journal.extend((event <= trimmed_to).then_some(event));
    }
    db.prepare_cached("UPDATE tenants SET journal_bytes = journal_bytes + ? WHERE id = ?")?
        .execute(params![noted, key.tenant])?;
    if total != Usage::default() {
        ledger::add_usage(db, key.tenant, ledger::hour_of(Timestamp::now().as_millisecond()), total)?;
    }
    release_events(db, key.tenant, &out_of_journal)
}

/// Deletes those of the tenant's `events` that no outbox entry needs.
pub fn release_events(db: &Connection, tenant: TenantId, events: &[i64]) -> Result<()> {
    if events.is_empty() {
        return Ok(());
    }
    let oldest = oldest_events(db, tenant)?;
    let mut needs = db.prepare_cached("SELECT 1 FROM outbox WHERE lane = ?1 AND position BETWEEN ?2 AND ?2 + 65535")?;
    let mut delete = db.prepare_cached("DELETE FROM events WHERE id = ?")?;
    'events: for &event in events {
        // Lanes that keep up are far ahead of what leaves the journal, and need no look.
        for (lane, _) in oldest.iter().filter(|(_, oldest)| *oldest <= event) {
            if needs.exists([*lane, event << EVENT_SHIFT])? {
                continue 'events;
            }
        }
        delete.execute([event])?;
    }
    Ok(())
}

/// Each lane of the tenant that has entries, with the id of its oldest event.
fn oldest_events(db: &Connection, tenant: TenantId) -> Result<Vec<(i64, i64)>> {
    db.prepare_cached(
        "SELECT id, (SELECT min(position) >> 16 FROM outbox WHERE lane = lanes.id) AS oldest
         FROM lanes WHERE tenant = ? AND oldest IS NOT NULL",
    )?
    .query_map([tenant], |row| Ok((row.get(0)?, row.get(1)?)))?
    .collect()
}

/// When the oldest event came that waits in a lane of this tenant, or of any.
pub fn oldest_arrival(db: &Connection, tenant: Option<TenantId>) -> Result<Option<i64>> {
    let whose = if tenant.is_some() { "tenant = ?" } else { "? IS NULL" };
    db.prepare_cached(&format!(
        "SELECT received_at FROM events
         WHERE id = (SELECT min((SELECT min(position) >> 16 FROM outbox WHERE lane = lanes.id)) FROM lanes WHERE {whose})"
    ))?
    .query_row([tenant], |row| row.get(0))
    .optional()
}

const BACKLOGS: &str = "SELECT l.entries, l.bytes, l.shed, coalesce(e.received_at, 0), l.tenant, l.target
    FROM lanes l LEFT JOIN events e ON e.id = (SELECT min(position) >> 16 FROM outbox WHERE lane = l.id)";

fn read_backlog(row: &Row<'_>) -> Result<Backlog> {
    let entries = unsigned(row, 0)?;
    let oldest = Some(time(row, 3)?).filter(|_| entries > 0);
    Ok(Backlog { entries, bytes: unsigned(row, 1)?, shed: unsigned(row, 2)?, oldest })
}

pub fn backlog(db: &Connection, lane: &LaneKey) -> Result<Backlog> {
    let mut query = db.prepare_cached(&format!("{BACKLOGS} WHERE l.tenant = ? AND l.target = ?"))?;
    Ok(query.query_row(params![lane.tenant, lane.target], read_backlog).optional()?.unwrap_or_default())
}

pub fn backlogs(db: &Connection) -> Result<Vec<(LaneKey, Backlog)>> {
    db.prepare_cached(&format!("{BACKLOGS} WHERE (l.entries > 0 OR l.shed > 0) AND l.tenant NOT IN remains"))?
        .query_map([], |row| Ok((LaneKey { tenant: row.get(4)?, target: row.get(5)? }, read_backlog(row)?)))?
        .collect()
}
