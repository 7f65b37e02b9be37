//! Reading a tenant's journal: backwards for a search, and forwards for a listener.

use std::ops::Range;

use bytes::Bytes;
use rusqlite::{OptionalExtension, Result, params};

use super::{
    db::Db,
    journal,
    recent::{Recent, Shared},
    segments,
};
use crate::{
    id::{EventId, TenantId},
    storage::{
        JournalTail, Journalled, Page,
        format::{packed, page, record::Record, segment::damaged_in_journal},
    },
};

/// The events that are `wanted` of these segments, each given with its `newest_at`. `arrange` may reorder those of a segment.
fn events_of(
    db: &Db,
    tenant: TenantId,
    segments: impl Iterator<Item = Result<(i64, i64)>>,
    wanted: Range<i64>,
    arrange: fn(&mut [Journalled]),
) -> impl Iterator<Item = Result<Journalled>> {
    let read = move |(segment, newest_at): (i64, i64)| {
        let sound = segments::expand(db, tenant, segment)?;
        let events = sound.and_then(|segment| segment.journalled(wanted.clone()).collect::<Result<Vec<_>, _>>().ok());
        let mut events = match events {
            Some(events) => events,
            None if !wanted.contains(&segment) => Vec::new(),
            None => vec![damaged_in_journal(
                segment,
                segments::extent(db, segment)?.map_or(1, |(_, events)| events),
                newest_at,
            )],
        };
        arrange(&mut events);
        Ok(events)
    };
    segments.flat_map(move |segment| match segment.and_then(&read) {
        Ok(events) => events.into_iter().map(Ok).collect(),
        Err(error) => vec![Err(error)],
    })
}

/// Reads only the tables, so the caller flushes the tenant first.
pub fn before(db: &Db, tenant: TenantId, before: EventId, limit: usize) -> Result<Page<Journalled>> {
    let _snapshot = db.unchecked_transaction()?;
    let before = before.to_column();
    let mut query =
        db.prepare_cached("SELECT run, newest_at FROM journal WHERE tenant = ? AND run < ? ORDER BY run DESC")?;
    let ids = query.query_map(params![tenant, before], |row| row.try_into())?;
    page(events_of(db, tenant, ids, 0..before, <[_]>::reverse), limit, Journalled::size)
}

/// It also reads what is recent, so that a listener causes no write.
pub fn after(db: &Db, shared: &Shared, tenant: TenantId, cursor: Option<EventId>, limit: usize) -> Result<JournalTail> {
    let (unflushed, _snapshot) = shared.look(db, |recent: &Recent| Unflushed::after(recent, tenant, cursor, limit))?;
    tail(db, tenant, unflushed, limit)
}

/// The first of a tenant's events after a cursor that are still only in the log.
pub struct Unflushed {
    newest: i64,
    cursor: i64,
    records: Vec<Bytes>,
}

impl Unflushed {
    pub fn after(recent: &Recent, tenant: TenantId, cursor: Option<EventId>, limit: usize) -> Self {
        let cursor = cursor.map_or(recent.last_event, EventId::to_column);
        let events = recent.tenant_states.get(&tenant).map_or(&[][..], |tenant_state| &tenant_state.events);
        let unseen = events[events.partition_point(|event| event.id <= cursor)..].iter().take(limit.saturating_add(1));
        Self { newest: recent.last_event, cursor, records: unseen.map(|event| event.bytes.clone()).collect() }
    }
}

/// `db` must be in a transaction that is of the same moment as `unflushed`.
pub fn tail(db: &Db, tenant: TenantId, unflushed: Unflushed, limit: usize) -> Result<JournalTail> {
    let Unflushed { newest, cursor, records: recent } = unflushed;
    let mut trimmed = db.prepare_cached("SELECT trimmed_to FROM tenants WHERE id = ?")?;
    let trimmed_to = trimmed.query_row([tenant], |row| row.get(0)).optional()?.unwrap_or(0);

    let first = journal::segment_of(db, tenant, cursor)?.unwrap_or(0);
    let mut query = db
        .prepare_cached("SELECT run, newest_at FROM journal WHERE tenant = ? AND run >= ? AND last > ? ORDER BY run")?;
    let flushed = events_of(
        db,
        tenant,
        query.query_map(params![tenant, first, cursor], |row| row.try_into())?,
        cursor.saturating_add(1)..i64::MAX,
        |_| {},
    );
    let recent = recent.iter().map(|bytes| Ok(packed::read::<Record<'_>>(bytes)?.journalled()?));
    let page = page(flushed.chain(recent), limit, Journalled::size)?;
    let next = page.items.last().filter(|_| page.more).map_or(EventId::from_column(newest), |last| last.id);
    let gap = !(trimmed_to..=newest).contains(&cursor) || page.items.iter().any(|event| event.damaged > 0);
    Ok(JournalTail { page, cursor: next, gap })
}
