//! The folded entries of the lanes, a few to a row.

use std::collections::BTreeSet;

use rusqlite::{Connection, OptionalExtension, Result, Row, params};
use serde::{Deserialize, Serialize};

use super::{
    packed,
    record::{event_at, first_position},
};
use crate::{model::TenantId, store::Entry};

/// Keeps a row from spilling onto a page of its own.
const ROW_ENTRIES: usize = 24;

/// What of an entry can change, or is needed without its event.
#[derive(Clone, Copy, Serialize, Deserialize)]
pub struct Waiting {
    pub position: i64,
    pub revision: i64,
    pub attempts: u32,
    pub bytes: i64,
    received_at: i64,
    #[serde(skip)]
    pub object: u64,
}

/// One row.
pub struct Slice {
    lane: i64,
    pub last: i64,
    pub run: i64,
    /// Ascending.
    pub entries: Vec<Waiting>,
}

impl Slice {
    /// From `SELECT * FROM outbox`.
    pub fn read(row: &Row<'_>) -> Result<Self> {
        let objects = row.get_ref(4)?.as_blob()?.as_chunks().0.iter().copied().map(u64::from_le_bytes);
        let mut entries: Vec<Waiting> = packed::read(row.get_ref(5)?.as_blob()?)?;
        entries.iter_mut().zip(objects).for_each(|(entry, object)| entry.object = object);
        Ok(Self { lane: row.get(0)?, last: row.get(1)?, run: row.get(2)?, entries })
    }

    /// The only one that could hold this position.
    pub fn around(db: &Connection, lane: i64, position: i64) -> Result<Option<Self>> {
        db.prepare_cached("SELECT * FROM outbox WHERE lane = ? AND last >= ? ORDER BY last LIMIT 1")?
            .query_row([lane, position], Self::read)
            .optional()
    }

    /// An empty one is deleted.
    pub fn save(&self, db: &Connection) -> Result<()> {
        let Self { lane, last, run, entries } = self;
        let Some(oldest) = entries.first() else {
            return db
                .prepare_cached("DELETE FROM outbox WHERE lane = ? AND last = ?")?
                .execute([lane, last])
                .map(drop);
        };
        let objects = Vec::from_iter(entries.iter().flat_map(|entry| entry.object.to_le_bytes()));
        let mut bytes = Vec::with_capacity(32 * entries.len());
        packed::push(&mut bytes, entries);
        db.prepare_cached("INSERT OR REPLACE INTO outbox VALUES (?, ?, ?, ?, ?, ?)")?
            .execute(params![lane, last, run, oldest.received_at, objects, bytes])
            .map(drop)
    }
}

pub fn add<'a>(db: &Connection, lane: i64, run: i64, entries: impl Iterator<Item = &'a Entry>) -> Result<()> {
    let waiting = Vec::from_iter(entries.map(|entry| Waiting {
        position: entry.position.cast_signed(),
        revision: entry.revision.0,
        attempts: entry.attempts,
        bytes: entry.event.len() as i64,
        received_at: entry.accepted_at.as_millisecond(),
        object: entry.object,
    }));
    waiting
        .chunks(ROW_ENTRIES)
        .try_for_each(|some| Slice { lane, last: some[some.len() - 1].position, run, entries: some.to_vec() }.save(db))
}

/// The ids of the events that the tenant's lanes need of the run from `first` to `last`.
pub fn events_between(db: &Connection, tenant: TenantId, first: i64, last: i64) -> Result<BTreeSet<i64>> {
    let mut query = db.prepare_cached(
        "SELECT o.* FROM lanes l CROSS JOIN outbox o ON o.lane = l.id WHERE l.tenant = ? AND o.last >= ? AND o.last < ?",
    )?;
    let mut events = BTreeSet::new();
    for slice in query.query_map(params![tenant, first_position(first), first_position(last + 1)], Slice::read)? {
        events.extend(slice?.entries.iter().map(|entry| event_at(entry.position)));
    }
    Ok(events)
}

/// When the oldest event came that waits in `lanes`, a row of that table.
pub const OLDEST_AT: &str = "(SELECT oldest_at FROM outbox WHERE lane = lanes.id ORDER BY last LIMIT 1)";

/// The same, over the lanes of this tenant, or of any.
pub fn oldest_arrival(db: &Connection, tenant: Option<TenantId>) -> Result<Option<i64>> {
    let whose = if tenant.is_some() { "tenant = ?" } else { "? IS NULL" };
    db.prepare_cached(&format!("SELECT min({OLDEST_AT}) FROM lanes WHERE {whose}"))?
        .query_row([tenant], |row| row.get(0))
}
