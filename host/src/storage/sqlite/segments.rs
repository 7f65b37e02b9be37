//! The segments, which hold the flushed events.

use rusqlite::{OptionalExtension, Result, params};

use super::{
    db::Db,
    outbox,
    rows::{bytes, is_damage, number},
};
use crate::{
    id::TenantId,
    storage::{
        damage::Row,
        format::{SegmentId, salvage::NO_SEGMENT, segment::Segment},
    },
};

pub fn put(db: &Db, tenant: TenantId, segment: SegmentId, last: i64, events: i64, packed: &[u8]) -> Result<()> {
    db.prepare_cached("INSERT OR REPLACE INTO runs VALUES (?, ?, ?, ?, ?)")?
        .execute(params![segment, last, events, packed, tenant])
        .map(drop)
}

/// Runs a statement on one segment. It gives `None` if there is no such row, or if SQLite cannot follow its pages.
pub fn touch<T>(db: &Db, segment: SegmentId, statement: impl FnOnce() -> Result<T>) -> Result<Option<T>> {
    let unreadable = &db.context.unreadable_segments;
    if unreadable.lock().contains(&segment) {
        return Ok(None);
    }
    match statement() {
        Err(error) if is_damage(&error) => {
            unreadable.lock().insert(segment);
            Ok(None)
        }
        other => other.optional(),
    }
}

/// `None` if it is damaged or missing.
pub fn expand(db: &Db, tenant: TenantId, segment: SegmentId) -> Result<Option<Segment>> {
    let mut query = db.prepare_cached("SELECT packed FROM runs WHERE id = ?")?;
    let found =
        touch(db, segment, || query.query_row([segment], |row| Ok(Segment::expand(tenant, bytes(row, 0)).ok())))?
            .flatten();
    if found.is_none() && segment != NO_SEGMENT {
        db.record_damage(tenant, Row::Segment(segment));
    }
    Ok(found)
}

/// The id of its last event, and how many events it holds.
pub fn extent(db: &Db, segment: SegmentId) -> Result<Option<(i64, i64)>> {
    let mut query = db.prepare_cached("SELECT last, events FROM runs WHERE id = ?")?;
    touch(db, segment, || query.query_row([segment], |row| Ok((number(row, 0), number(row, 1)))))
}

pub fn delete(db: &Db, tenant: TenantId, segment: SegmentId) -> Result<()> {
    // The tenant is checked because `segment` may come from a damaged row.
    let mut delete = db.prepare_cached("DELETE FROM runs WHERE id = ? AND tenant = ?")?;
    touch(db, segment, || delete.execute(params![segment, tenant])).map(drop)
}

/// Keeps of a segment that has left the journal only the events that the tenant's lanes need, since no more is charged.
pub fn release(db: &Db, tenant: TenantId, segment: SegmentId) -> Result<()> {
    let Some((last, events)) = extent(db, segment)? else { return Ok(()) };
    // A damaged row of the outbox is restored from the whole segment.
    let Some(needed) = outbox::events_of(db, tenant, segment, last)? else { return Ok(()) };
    if needed.is_empty() {
        delete(db, tenant, segment)?;
    } else if (needed.len() as i64) < events
        && let Some(whole) = expand(db, tenant, segment)?
    {
        let (events, packed) = whole.cut_down(tenant, &needed);
        put(db, tenant, segment, last, events, &packed)?;
    }
    Ok(())
}

/// Keeps the last segment expanded.
#[derive(Default)]
pub struct SegmentCache {
    key: Option<(TenantId, i64)>,
    segment: Option<Segment>,
}

impl SegmentCache {
    /// `None` if it is damaged or missing.
    pub fn segment(&mut self, db: &Db, tenant: TenantId, segment: SegmentId) -> Result<Option<&Segment>> {
        if self.key != Some((tenant, segment)) {
            *self = Self { key: Some((tenant, segment)), segment: expand(db, tenant, segment)? };
        }
        Ok(self.segment.as_ref())
    }
}
