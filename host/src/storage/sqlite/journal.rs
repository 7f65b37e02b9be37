//! Each tenant's journal, which is trimmed a segment at a time.

use std::time::Instant;

use rusqlite::{OptionalExtension, Result, params};

use super::{attempt_logs, db::Db, rows::number, segments};
use crate::{
    id::TenantId,
    storage::format::{
        SegmentId,
        segment::{Charge, Kind},
    },
};

/// The only segment in the tenant's journal that could hold this event.
pub fn segment_of(db: &Db, tenant: TenantId, event: i64) -> Result<Option<i64>> {
    db.prepare_cached("SELECT max(run) FROM journal WHERE tenant = ? AND run <= ?")?
        .query_row(params![tenant, event], |row| row.get(0))
}

/// `None` if the segment has left the journal.
pub fn kind_of(db: &Db, tenant: TenantId, segment: SegmentId) -> Result<Option<Kind>> {
    let mut query = db.prepare_cached("SELECT kind FROM journal WHERE tenant = ? AND run = ?")?;
    query.query_row(params![tenant, segment], |row| Ok(kind(number(row, 0)))).optional()
}

fn kind(stored: i64) -> Kind {
    Kind::from_stored(stored).unwrap_or(Kind::Originals)
}

pub fn charge(db: &Db, tenant: TenantId, charge: Charge) -> Result<()> {
    db.prepare_cached("UPDATE tenants SET journal_bytes = journal_bytes + ?, copy_bytes = copy_bytes + ? WHERE id = ?")?
        .execute(params![charge.originals, charge.copies, tenant])
        .map(drop)
}

/// Removes up to `max_segments` of the oldest segments that are beyond the tenant's bounds on size and age, and as many of the
/// oldest copies that are beyond their own bound.
pub fn trim(db: &Db, tenant: TenantId, max_segments: usize) -> Result<()> {
    let is_kept = db.context.kept_journals.lock().get(&tenant).is_some_and(|until| Instant::now() < *until);
    let mut oldest = db.prepare_cached(
        "SELECT j.run, j.last, j.bytes, j.kind
         FROM tenants t, journal j
         WHERE t.id = ?1 AND j.tenant = ?1 AND j.run = (SELECT min(run) FROM journal WHERE tenant = ?1)
           AND iif(?3, t.journal_bytes / 2 > t.max_journal_bytes,
                   t.journal_bytes > t.max_journal_bytes OR j.newest_at + t.max_journal_ms < ?2)",
    )?;
    let now = db.now();
    for _ in 0..max_segments {
        let found = oldest.query_row(params![tenant, now, is_kept], |row| row.try_into()).optional()?;
        let Some((segment, last, bytes, stored)): Option<(i64, i64, i64, i64)> = found else { break };
        remove(db, tenant, segment, kind(stored), bytes)?;
        db.prepare_cached("UPDATE tenants SET trimmed_to = ? WHERE id = ?")?.execute(params![last, tenant])?;
    }
    let mut oldest_copy = db.prepare_cached(
        "SELECT run, bytes FROM journal INDEXED BY copies
         WHERE tenant = ?1 AND kind = 1 AND (SELECT copy_bytes > max_journal_bytes FROM tenants WHERE id = ?1)
         ORDER BY run LIMIT 1",
    )?;
    for _ in 0..max_segments {
        let Some((segment, bytes)) = oldest_copy.query_row([tenant], |row| row.try_into()).optional()? else { break };
        remove(db, tenant, segment, Kind::Copies, bytes)?;
    }
    Ok(())
}

/// Takes a segment and its attempt logs out of the journal. `bytes` are what the segment itself was charged.
fn remove(db: &Db, tenant: TenantId, segment: SegmentId, kind: Kind, bytes: i64) -> Result<()> {
    db.prepare_cached("DELETE FROM journal WHERE tenant = ? AND run = ?")?.execute(params![tenant, segment])?;
    segments::release(db, tenant, segment)?;
    let mut freed = Charge::default();
    freed.add(kind, -(bytes + attempt_logs::remove(db, segment)?));
    charge(db, tenant, freed)
}
