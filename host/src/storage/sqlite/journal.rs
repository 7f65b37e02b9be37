//! Each tenant's journal, which is trimmed a run at a time.

use std::time::Instant;

use rusqlite::{OptionalExtension, Result, params};

use super::{db::Db, rows::number, runs, trails};
use crate::{
    id::TenantId,
    storage::format::run::{Charge, Kind},
};

/// The only run in the tenant's journal that could hold this event.
pub fn run_of(db: &Db, tenant: TenantId, event: i64) -> Result<Option<i64>> {
    db.prepare_cached("SELECT max(run) FROM journal WHERE tenant = ? AND run <= ?")?
        .query_row(params![tenant, event], |row| row.get(0))
}

/// `None` if the run has left the journal.
pub fn kind_of(db: &Db, tenant: TenantId, run: i64) -> Result<Option<Kind>> {
    let mut query = db.prepare_cached("SELECT kind FROM journal WHERE tenant = ? AND run = ?")?;
    query.query_row(params![tenant, run], |row| Ok(kind(number(row, 0)))).optional()
}

fn kind(stored: i64) -> Kind {
    Kind::from_stored(stored).unwrap_or(Kind::Originals)
}

pub fn charge(db: &Db, tenant: TenantId, charge: Charge) -> Result<()> {
    db.prepare_cached("UPDATE tenants SET journal_bytes = journal_bytes + ?, copy_bytes = copy_bytes + ? WHERE id = ?")?
        .execute(params![charge.originals, charge.copies, tenant])
        .map(drop)
}

/// Removes up to `max_runs` of the oldest runs that are beyond the tenant's bounds on size and age, and as many of the
/// oldest copies that are beyond their own bound.
pub fn trim(db: &Db, tenant: TenantId, max_runs: usize) -> Result<()> {
    let is_kept = db.context.kept_journals.lock().get(&tenant).is_some_and(|until| Instant::now() < *until);
    let mut oldest = db.prepare_cached(
        "SELECT j.run, j.last, j.bytes, j.kind
         FROM tenants t, journal j
         WHERE t.id = ?1 AND j.tenant = ?1 AND j.run = (SELECT min(run) FROM journal WHERE tenant = ?1)
           AND iif(?3, t.journal_bytes / 2 > t.max_journal_bytes,
                   t.journal_bytes > t.max_journal_bytes OR j.newest_at + t.max_journal_ms < ?2)",
    )?;
    let now = db.now();
    for _ in 0..max_runs {
        let found = oldest.query_row(params![tenant, now, is_kept], |row| row.try_into()).optional()?;
        let Some((run, last, bytes, stored)): Option<(i64, i64, i64, i64)> = found else { break };
        remove(db, tenant, run, kind(stored), bytes)?;
        db.prepare_cached("UPDATE tenants SET trimmed_to = ? WHERE id = ?")?.execute(params![last, tenant])?;
    }
    let mut oldest_copy = db.prepare_cached(
        "SELECT run, bytes FROM journal INDEXED BY copies
         WHERE tenant = ?1 AND kind = 1 AND (SELECT copy_bytes > max_journal_bytes FROM tenants WHERE id = ?1)
         ORDER BY run LIMIT 1",
    )?;
    for _ in 0..max_runs {
        let Some((run, bytes)) = oldest_copy.query_row([tenant], |row| row.try_into()).optional()? else { break };
        remove(db, tenant, run, Kind::Copies, bytes)?;
    }
    Ok(())
}

/// Takes a run and its trails out of the journal. `bytes` are what the run itself was charged.
fn remove(db: &Db, tenant: TenantId, run: i64, kind: Kind, bytes: i64) -> Result<()> {
    db.prepare_cached("DELETE FROM journal WHERE tenant = ? AND run = ?")?.execute(params![tenant, run])?;
    runs::release(db, tenant, run)?;
    let mut freed = Charge::default();
    freed.add(kind, -(bytes + trails::remove(db, run)?));
    charge(db, tenant, freed)
}
