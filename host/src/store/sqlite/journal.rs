//! Each tenant's journal, which is trimmed a run at a time, and what its sources have sent.

use jiff::Timestamp;
use rusqlite::{Connection, OptionalExtension, Result, params};

use super::{
    rows::{time, unsigned},
    runs, trails,
};
use crate::{
    model::{Name, TenantId},
    store::SourceActivity,
};

/// The only run in the tenant's journal that could hold this event.
pub fn run_of(db: &Connection, tenant: TenantId, event: i64) -> Result<Option<i64>> {
    db.prepare_cached("SELECT max(run) FROM journal WHERE tenant = ? AND run <= ?")?
        .query_row(params![tenant, event], |row| row.get(0))
}

/// Removes up to `max_runs` of the oldest runs that are beyond the tenant's bounds on size and age.
pub fn trim(db: &Connection, tenant: TenantId, max_runs: usize) -> Result<()> {
    let mut oldest = db.prepare_cached(
        "SELECT j.run, j.last, j.bytes
         FROM tenants t, journal j
         WHERE t.id = ?1 AND j.tenant = ?1 AND j.run = (SELECT min(run) FROM journal WHERE tenant = ?1)
           AND (t.journal_bytes > t.max_journal_bytes OR j.newest_at + t.max_journal_ms < ?2)",
    )?;
    let now = Timestamp::now().as_millisecond();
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
pub fn remove(db: &Connection, tenant: TenantId, run: i64) -> Result<i64> {
    db.prepare_cached("DELETE FROM journal WHERE tenant = ? AND run = ?")?.execute(params![tenant, run])?;
    runs::release(db, tenant, run)?;
    trails::remove(db, run)
}

pub fn add_activity(db: &Connection, tenant: TenantId, source: &str, at: i64, counts: [i64; 3]) -> Result<()> {
    let [accepted, invalid, unclaimed] = counts;
    db.prepare_cached(
        "INSERT INTO source_activity (tenant, source, last_event_at, accepted, invalid, unclaimed)
         VALUES (?1, ?2, ?3, ?4, ?5, ?6)
         ON CONFLICT DO UPDATE SET last_event_at = max(coalesce(last_event_at, 0), ?3),
             accepted = accepted + ?4, invalid = invalid + ?5, unclaimed = unclaimed + ?6",
    )?
    .execute(params![tenant, source, at, accepted, invalid, unclaimed])
    .map(drop)
}

pub fn note(db: &Connection, tenant: TenantId, source: &Name, at: i64, error: Option<&str>) -> Result<()> {
    db.prepare_cached(
        "INSERT INTO source_activity (tenant, source, noted_at, last_error, last_error_at)
         SELECT ?1, ?2, ?3, ?4, ?5 FROM tenants WHERE id = ?1
         ON CONFLICT DO UPDATE SET noted_at = ?3,
             last_error = coalesce(?4, last_error), last_error_at = coalesce(?5, last_error_at)",
    )?
    .execute(params![tenant, source, at, error, error.map(|_| at)])
    .map(drop)
}

pub fn activity(db: &Connection, tenant: TenantId, source: &Name) -> Result<SourceActivity> {
    let mut query = db.prepare_cached(
        "SELECT last_event_at, accepted, invalid, unclaimed, noted_at, last_error, last_error_at
         FROM source_activity WHERE tenant = ? AND source = ?",
    )?;
    let found = query.query_row(params![tenant, source], |row| {
        let time_if_any = |column: usize| row.get::<_, Option<i64>>(column)?.map(|_| time(row, column)).transpose();
        Ok(SourceActivity {
            last_event_at: time_if_any(0)?,
            last_seen_at: time_if_any(0)?.max(time_if_any(4)?),
            last_error: row.get(5)?,
            last_error_at: time_if_any(6)?,
            accepted: unsigned(row, 1)?,
            invalid: unsigned(row, 2)?,
            unclaimed: unsigned(row, 3)?,
        })
    });
    Ok(found.optional()?.unwrap_or_default())
}
