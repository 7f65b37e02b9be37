//! The folded entries of the lanes, a few to a row.

use std::collections::BTreeSet;

use rusqlite::{OptionalExtension, Result, Row, params};

use super::db::Db;
use crate::{
    model::TenantId,
    store::{
        Entry,
        format::{
            record::{event_at, first_position},
            slice::{Columns, Slice},
        },
    },
};

/// Keeps a row from spilling onto a page of its own.
const ROW_ENTRIES: usize = 24;

/// From `SELECT * FROM outbox`.
pub fn read(row: &Row<'_>) -> Result<Slice> {
    Ok(Slice::unpack(row.get(1)?, row.get(2)?, row.get_ref(4)?.as_blob()?, row.get_ref(5)?.as_blob()?)?)
}

/// The only row that could hold this position.
pub fn around(db: &Db, lane: i64, position: i64) -> Result<Option<Slice>> {
    db.prepare_cached("SELECT * FROM outbox WHERE lane = ? AND last >= ? ORDER BY last LIMIT 1")?
        .query_row([lane, position], read)
        .optional()
}

/// The highest position that waits, or 0.
pub fn newest(db: &Db, lane: i64) -> Result<i64> {
    let mut query = db.prepare_cached("SELECT * FROM outbox WHERE lane = ? ORDER BY last DESC LIMIT 1")?;
    let newest = |row: &Row<'_>| read(row).map(|slice| slice.newest()).or_else(|_| row.get(1));
    Ok(query.query_row([lane], newest).optional()?.unwrap_or(0))
}

/// An empty one is deleted.
pub fn save(db: &Db, lane: i64, slice: &Slice) -> Result<()> {
    let Some(Columns { oldest_at, objects, entries }) = slice.pack() else {
        return db
            .prepare_cached("DELETE FROM outbox WHERE lane = ? AND last = ?")?
            .execute([lane, slice.last])
            .map(drop);
    };
    db.prepare_cached("INSERT OR REPLACE INTO outbox VALUES (?, ?, ?, ?, ?, ?)")?
        .execute(params![lane, slice.last, slice.run, oldest_at, objects, entries])
        .map(drop)
}

pub fn add<'a>(db: &Db, lane: i64, run: i64, entries: impl Iterator<Item = &'a Entry>) -> Result<()> {
    Slice::of(run, entries, ROW_ENTRIES).iter().try_for_each(|slice| save(db, lane, slice))
}

/// The ids of the events that the tenant's lanes need of the run from `first` to `last`.
pub fn events_between(db: &Db, tenant: TenantId, first: i64, last: i64) -> Result<BTreeSet<i64>> {
    let mut query = db.prepare_cached(
        "SELECT o.* FROM lanes l CROSS JOIN outbox o ON o.lane = l.id WHERE l.tenant = ? AND o.last >= ? AND o.last < ?",
    )?;
    let mut events = BTreeSet::new();
    for slice in query.query_map(params![tenant, first_position(first), first_position(last + 1)], read)? {
        events.extend(slice?.entries.iter().map(|entry| event_at(entry.position)));
    }
    Ok(events)
}

/// When the oldest event came that waits in `lanes`, a row of that table.
pub const OLDEST_AT: &str = "(SELECT oldest_at FROM outbox WHERE lane = lanes.id ORDER BY last LIMIT 1)";

/// The same, over the lanes of this tenant, or of any.
pub fn oldest_arrival(db: &Db, tenant: Option<TenantId>) -> Result<Option<i64>> {
    let whose = if tenant.is_some() { "tenant = ?" } else { "? IS NULL" };
    db.prepare_cached(&format!("SELECT min({OLDEST_AT}) FROM lanes WHERE {whose}"))?
        .query_row([tenant], |row| row.get(0))
}
