//! The flushed entries of the lanes, a few to a row.

use std::collections::BTreeSet;

use rusqlite::{OptionalExtension, Result, Row, params};

use super::{
    db::Db,
    rows::{bytes, is_damage, number},
};
use crate::{
    id::TenantId,
    storage::{
        Entry,
        format::{
            SegmentId,
            chunk::{Chunk, Columns},
            record::{event_at, first_position},
        },
    },
};

/// Keeps a row from spilling onto a page of its own.
const ROW_ENTRIES: usize = 24;

/// What a damaged row says of itself. Either number may be wrong.
pub struct Unreadable {
    pub last: i64,
    pub segment: SegmentId,
}

/// From `SELECT * FROM outbox`.
pub fn read(row: &Row<'_>) -> Result<Chunk, Unreadable> {
    let [last, segment] = [1, 2].map(|column| number(row, column));
    Chunk::unpack(last, segment, bytes(row, 4), bytes(row, 5)).map_err(|_| Unreadable { last, segment })
}

/// The only row that could hold this position.
pub fn around(db: &Db, lane: i64, position: i64) -> Result<Option<Result<Chunk, Unreadable>>> {
    db.prepare_cached("SELECT * FROM outbox WHERE lane = ? AND last >= ? ORDER BY last LIMIT 1")?
        .query_row([lane, position], |row| Ok(read(row)))
        .optional()
}

/// When the oldest event came, and the highest position that waits. Broken pages hide both, so that they cannot keep the
/// server from listing its lanes and starting.
pub fn ends(db: &Db, lane: i64) -> Result<(Option<i64>, Option<i64>)> {
    let end =
        |sql: &str, value: fn(&Row<'_>) -> i64| match db.prepare_cached(sql)?.query_row([lane], |row| Ok(value(row))) {
            Err(error) if is_damage(&error) => Ok(None),
            other => other.optional(),
        };
    let oldest_at = end("SELECT oldest_at FROM outbox WHERE lane = ? ORDER BY last LIMIT 1", |row| number(row, 0))?;
    let newest = end("SELECT * FROM outbox WHERE lane = ? ORDER BY last DESC LIMIT 1", |row| {
        read(row).map_or_else(|damaged| damaged.last, |chunk| chunk.newest())
    })?;
    Ok((oldest_at, newest))
}

/// Writes the row of `chunk`, or deletes it if no entry is left.
pub fn save(db: &Db, lane: i64, chunk: &Chunk) -> Result<()> {
    let Some(Columns { oldest_at, objects, entries }) = chunk.pack() else {
        return db
            .prepare_cached("DELETE FROM outbox WHERE lane = ? AND last = ?")?
            .execute([lane, chunk.last])
            .map(drop);
    };
    db.prepare_cached("INSERT OR REPLACE INTO outbox VALUES (?, ?, ?, ?, ?, ?)")?
        .execute(params![lane, chunk.last, chunk.segment, oldest_at, objects, entries])
        .map(drop)
}

pub fn add<'a>(db: &Db, lane: i64, segment: SegmentId, entries: impl Iterator<Item = &'a Entry>) -> Result<()> {
    Chunk::of(segment, entries, ROW_ENTRIES).iter().try_for_each(|chunk| save(db, lane, chunk))
}

/// The ids of the events that the tenant's lanes need of the segment from `first` to `last`, unless a row is damaged.
pub fn events_of(db: &Db, tenant: TenantId, first: i64, last: i64) -> Result<Option<BTreeSet<i64>>> {
    let mut query = db.prepare_cached(
        "SELECT o.* FROM lanes l CROSS JOIN outbox o ON o.lane = l.id WHERE l.tenant = ? AND o.last >= ? AND o.last < ?",
    )?;
    let mut events = BTreeSet::new();
    let mut rows = query.query(params![tenant, first_position(first), first_position(last.saturating_add(1))])?;
    while let Some(row) = rows.next()? {
        let Ok(chunk) = read(row) else { return Ok(None) };
        events.extend(chunk.entries.iter().map(|entry| event_at(entry.position)));
    }
    Ok(Some(events))
}

/// The id of an event in the oldest row of this tenant's lanes, or of anyone's.
pub fn oldest_event(db: &Db, tenant: Option<TenantId>) -> Result<Option<i64>> {
    let whose = if tenant.is_some() { "tenant = ?" } else { "? IS NULL" };
    let sql = format!("SELECT min((SELECT min(last) FROM outbox WHERE lane = lanes.id)) FROM lanes WHERE {whose}");
    Ok(db.prepare_cached(&sql)?.query_row([tenant], |row| row.get::<_, Option<i64>>(0))?.map(event_at))
}
