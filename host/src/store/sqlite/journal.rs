//! Each tenant's journal, which is trimmed a run at a time.

use rusqlite::{OptionalExtension, Result, params};

use super::{db::Db, runs, trails};
use crate::model::TenantId;

/// The only run in the tenant's journal that could hold this event.
pub fn run_of(db: &Db, tenant: TenantId, event: i64) -> Result<Option<i64>> {
    db.prepare_cached("SELECT max(run) FROM journal WHERE tenant = ? AND run <= ?")?
        .query_row(params![tenant, event], |row| row.get(0))
}

/// Removes up to `max_runs` of the oldest runs that are beyond the tenant's bounds on size and age.
pub fn trim(db: &Db, tenant: TenantId, max_runs: usize) -> Result<()> {
    let mut oldest = db.prepare_cached(
        "SELECT j.run, j.last, j.bytes
         FROM tenants t, journal j
         WHERE t.id = ?1 AND j.tenant = ?1 AND j.run = (SELECT min(run) FROM journal WHERE tenant = ?1)
           AND (t.journal_bytes > t.max_journal_bytes OR j.newest_at + t.max_journal_ms < ?2)",
    )?;
    let now = db.now();
    for _ in 0..max_runs {
        let found = oldest.query_row(params![tenant, now], |row| row.try_into()).optional()?;
        let Some((run, last, bytes)): Option<(i64, i64, i64)> = found else { break };
        let bytes = bytes + remove(db, tenant, run)?;
        db.prepare_cached("UPDATE tenants SET journal_bytes = journal_bytes - ?, trimmed_to = ? WHERE id = ?")?
            .execute(params![bytes, last, tenant])?;
    }
    Ok(())
}

/// Takes a run out of the journal, and returns the bytes of its trails.
pub fn remove(db: &Db, tenant: TenantId, run: i64) -> Result<i64> {
    db.prepare_cached("DELETE FROM journal WHERE tenant = ? AND run = ?")?.execute(params![tenant, run])?;
    runs::release(db, tenant, run)?;
    trails::remove(db, run)
}
