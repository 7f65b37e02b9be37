//! What each source has sent, and what it last got wrong.

use rusqlite::{OptionalExtension, Result, params};

use super::{
    db::Db,
    rows::{time, unsigned},
};
use crate::{
    api::{Name, SourceActivity},
    id::TenantId,
    storage::format::{Millis, intake::SourceCounts},
};

pub fn add(db: &Db, tenant: TenantId, source: &str, counts: SourceCounts) -> Result<()> {
    let SourceCounts { last_event_at, accepted, invalid, unclaimed } = counts;
    db.prepare_cached(
        "INSERT INTO source_activity (tenant, source, last_event_at, accepted, invalid, unclaimed)
         VALUES (?1, ?2, ?3, ?4, ?5, ?6)
         ON CONFLICT DO UPDATE SET last_event_at = max(coalesce(last_event_at, 0), ?3),
             accepted = accepted + ?4, invalid = invalid + ?5, unclaimed = unclaimed + ?6",
    )?
    .execute(params![tenant, source, last_event_at, accepted, invalid, unclaimed])
    .map(drop)
}

pub fn note(db: &Db, tenant: TenantId, source: &Name, at: Millis, error: Option<&str>) -> Result<()> {
    db.prepare_cached(
        "INSERT INTO source_activity (tenant, source, noted_at, last_error, last_error_at)
         SELECT ?1, ?2, ?3, ?4, ?5 FROM tenants WHERE id = ?1
         ON CONFLICT DO UPDATE SET noted_at = ?3,
             last_error = coalesce(?4, last_error), last_error_at = coalesce(?5, last_error_at)",
    )?
    .execute(params![tenant, source, at, error, error.map(|_| at)])
    .map(drop)
}

pub fn read(db: &Db, tenant: TenantId, source: &Name) -> Result<SourceActivity> {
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
