//! Each tenant's recent events: indexed in runs after they are committed, and trimmed a run at a time.

use std::collections::HashMap;

use jiff::Timestamp;
use rusqlite::{Connection, OptionalExtension, Result, params};

use super::{
    ledger, outbox,
    rows::{time, unsigned},
    trails,
    transaction::Txn,
};
use crate::{
    model::{Name, TenantId},
    store::{SourceActivity, Usage},
};

/// Keeps a run's row within one page.
const MAX_RUN: usize = 100;
/// Charged for each event beside its body, so that tiny ones are bounded too.
const ROW_BYTES: i64 = 64;

#[derive(Default)]
struct Run {
    ids: Vec<i64>,
    bytes: i64,
    newest_at: i64,
}

/// Adds the events that came since the last call to their tenants' journals, and trims those.
pub fn index(txn: &mut Txn<'_>) -> Result<()> {
    let db = txn.db;
    let mut query = db.prepare_cached(
        "SELECT id, tenant, source, received_at, invalid IS NOT NULL, length(body) + octet_length(routes), origin IS NULL
         FROM events
         WHERE id > (SELECT indexed_to FROM progress)",
    )?;
    let mut rows = query.query([])?;
    let mut runs: HashMap<TenantId, Vec<Run>> = HashMap::new();
    let mut activity: HashMap<(TenantId, String), [i64; 3]> = HashMap::new();
    let mut events_in_hour: HashMap<(TenantId, i64), u64> = HashMap::new();
    let mut last = None;
    while let Some(row) = rows.next()? {
        let (id, tenant, at, invalid): (i64, TenantId, i64, i64) = (row.get(0)?, row.get(1)?, row.get(3)?, row.get(4)?);
        let runs = runs.entry(tenant).or_default();
        let mut run = runs.pop_if(|run| run.ids.len() < MAX_RUN).unwrap_or_default();
        run.ids.push(id);
        (run.bytes, run.newest_at) = (run.bytes + row.get::<_, i64>(5)? + ROW_BYTES, at);
        runs.push(run);
        if row.get(6)? {
            let seen = activity.entry((tenant, row.get(2)?)).or_default();
            *seen = [at, seen[1] + 1 - invalid, seen[2] + invalid];
            if invalid == 0 {
                *events_in_hour.entry((tenant, ledger::hour_of(at))).or_default() += 1;
            }
        }
        last = Some(id);
    }
    let Some(last) = last else { return Ok(()) };

    db.prepare_cached("UPDATE progress SET indexed_to = ?")?.execute([last])?;
    for ((tenant, source), [at, accepted, invalid]) in activity {
        add_activity(db, tenant, &source, at, [accepted, invalid, 0])?;
    }
    for ((tenant, hour), events) in events_in_hour {
        ledger::add_usage(db, tenant, hour, Usage { events, ..Usage::default() })?;
    }
    runs.into_iter().try_for_each(|(tenant, runs)| add_runs(db, tenant, &runs))
}

pub fn add_activity(db: &Connection, tenant: TenantId, source: &str, at: i64, counts: [i64; 3]) -> Result<()> {
    let [accepted, invalid, unclaimed] = counts;
    db.prepare_cached(
        "INSERT INTO source_activity VALUES (?1, ?2, ?3, ?4, ?5, ?6)
         ON CONFLICT DO UPDATE SET last_event_at = max(last_event_at, ?3),
             accepted = accepted + ?4, invalid = invalid + ?5, unclaimed = unclaimed + ?6",
    )?
    .execute(params![tenant, source, at, accepted, invalid, unclaimed])
    .map(drop)
}

fn add_runs(db: &Connection, tenant: TenantId, runs: &[Run]) -> Result<()> {
    let mut insert = db.prepare_cached("INSERT INTO journal VALUES (?, ?, ?, ?, ?)")?;
    for run in runs {
        let ids: Vec<u8> = run.ids.iter().flat_map(|id| id.to_le_bytes()).collect();
        insert.execute(params![tenant, run.ids.first(), run.newest_at, run.bytes, ids])?;
    }
    let bytes: i64 = runs.iter().map(|run| run.bytes).sum();
    db.prepare_cached("UPDATE tenants SET journal_bytes = journal_bytes + ? WHERE id = ?")?
        .execute(params![bytes, tenant])?;
    // More than was added, so that a journal over its bound shrinks, but not so much that one commit takes long.
    trim(db, tenant, 2 * runs.len() + 100)
}

pub fn ids(packed: &[u8]) -> Vec<i64> {
    packed.as_chunks().0.iter().copied().map(i64::from_le_bytes).collect()
}

/// Removes up to `max_runs` of the oldest runs that are beyond the tenant's bounds on size and age.
pub fn trim(db: &Connection, tenant: TenantId, max_runs: usize) -> Result<()> {
    let mut oldest = db.prepare_cached(
        "SELECT j.first, j.bytes, j.ids
         FROM tenants t, (SELECT * FROM journal WHERE tenant = ?1 ORDER BY first LIMIT 1) j
         WHERE t.id = ?1 AND (t.journal_bytes > t.max_journal_bytes OR j.newest_at + t.max_journal_ms < ?2)",
    )?;
    let now = Timestamp::now().as_millisecond();
    let mut events = Vec::new();
    for _ in 0..max_runs {
        let run =
            oldest.query_row(params![tenant, now], |row| Ok((row.get(0)?, row.get(1)?, row.get(2)?))).optional()?;
        let Some((first, bytes, packed)): Option<(i64, i64, Vec<u8>)> = run else { break };
        let run = ids(&packed);
        let bytes = bytes + trails::remove(db, &run)?;
        events.extend(run);
        db.prepare_cached("DELETE FROM journal WHERE tenant = ? AND first = ?")?.execute(params![tenant, first])?;
        db.prepare_cached("UPDATE tenants SET journal_bytes = journal_bytes - ?, trimmed_to = ? WHERE id = ?")?
            .execute(params![bytes, events.last(), tenant])?;
    }
    outbox::release_events(db, tenant, &events)
}

pub fn activity(db: &Connection, tenant: TenantId, source: &Name) -> Result<SourceActivity> {
    let mut query = db.prepare_cached(
        "SELECT last_event_at, accepted, invalid, unclaimed FROM source_activity WHERE tenant = ? AND source = ?",
    )?;
    let found = query.query_row(params![tenant, source], |row| {
        Ok(SourceActivity {
            last_event_at: Some(time(row, 0)?),
            accepted: unsigned(row, 1)?,
            invalid: unsigned(row, 2)?,
            unclaimed: unsigned(row, 3)?,
        })
    });
    Ok(found.optional()?.unwrap_or_default())
}
