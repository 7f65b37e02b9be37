//! Deliveries that were given up, kept within each tenant's `dead_letter_bytes`.

use rusqlite::{OptionalExtension, Result, params};

use super::{
    db::Db,
    rows::{json, time, unsigned},
};
use crate::{
    model::{ShortId, TenantId},
    store::{
        Cause, DeadLetter, DeadLetters, LaneKey, Selection,
        format::{page, record::Record, signed},
    },
};

pub const PURGE_SLICE: usize = 1000;
const SELECTED: &str = "tenant = ?1 AND (?2 IS NULL OR id IN (SELECT value FROM json_each(?2)))
                        AND (?3 IS NULL OR rule = ?3) AND (?4 IS NULL OR target = ?4)";

fn ids(which: &Selection) -> Option<String> {
    which.ids.as_ref().map(|ids| serde_json::json!(ids).to_string())
}

pub fn add(db: &Db, lane: &LaneKey, event: &Record<'_>, position: i64, cause: &Cause) -> Result<()> {
    let cause = event.with_rule(position, cause)?;
    let (json, delivery) = (serde_json::json!(cause).to_string(), event.delivery(position)?.id);
    let (Record { source, received_at, body, .. }, now) = (event, db.now());
    let (bytes, object, origin) = ((body.len() + json.len()) as i64, event.object.cast_signed(), event.origin());
    let (LaneKey { tenant, target }, rule) = (lane, &cause.rule);
    let row = params![bytes, rule, target, source, delivery, received_at, now, object, origin, json, body, tenant];
    let id: i64 = db
        .prepare_cached(
            "INSERT INTO dead_letters
             SELECT id, dead_last_id + 1, ?, ?, ?, ?, ?, ?, ?, ?, ?, 0, ?, ? FROM tenants WHERE id = ? RETURNING id",
        )?
        .query_row(row, |row| row.get(0))?;
    let mut excess: i64 = db
        .prepare_cached(
            "UPDATE tenants SET dead_last_id = ?, dead_bytes = dead_bytes + ? WHERE id = ?
             RETURNING dead_bytes - max_dead_bytes",
        )?
        .query_row(params![id, bytes, lane.tenant], |row| row.get(0))?;

    let mut oldest = db.prepare_cached("SELECT id FROM dead_letters WHERE tenant = ? ORDER BY id LIMIT 1")?;
    while excess > 0
        && let Some(id) = oldest.query_row([lane.tenant], |row| unsigned(row, 0)).optional()?
    {
        excess -= remove(db, lane.tenant, id)?;
        db.prepare_cached("UPDATE tenants SET dead_evicted = dead_evicted + 1 WHERE id = ?")?.execute([lane.tenant])?;
    }
    Ok(())
}

/// Removes one that exists, and returns its bytes.
pub fn remove(db: &Db, tenant: TenantId, id: u64) -> Result<i64> {
    let mut delete = db.prepare_cached("DELETE FROM dead_letters WHERE tenant = ? AND id = ? RETURNING bytes")?;
    let bytes = delete.query_row(params![tenant, signed(id)], |row| row.get(0))?;
    db.prepare_cached("UPDATE tenants SET dead_bytes = dead_bytes - ? WHERE id = ?")?
        .execute(params![bytes, tenant])?;
    Ok(bytes)
}

/// Marks the dead letters that an event of this object and origin has overtaken.
pub fn supersede(db: &Db, lane: &LaneKey, object: u64, origin: i64) -> Result<()> {
    db.prepare_cached(
        "UPDATE dead_letters INDEXED BY newest_dead_letters SET superseded = 1
         WHERE tenant = ? AND object = ? AND NOT superseded AND target = ? AND origin < ?",
    )?
    .execute(params![lane.tenant, object.cast_signed(), lane.target, origin])
    .map(drop)
}

pub fn count(db: &Db, lane: &LaneKey) -> Result<u64> {
    db.prepare_cached("SELECT count(*) FROM dead_letters WHERE tenant = ? AND target = ?")?
        .query_row(params![lane.tenant, lane.target], |row| unsigned(row, 0))
}

pub fn list(db: &Db, tenant: TenantId, which: &Selection, after: u64, limit: usize) -> Result<DeadLetters> {
    let mut query = db.prepare_cached(&format!(
        "SELECT id, delivery_id, target, source, accepted_at, failed_at, cause, event, object, origin, superseded
         FROM dead_letters WHERE {SELECTED} AND id > ?5 ORDER BY id"
    ))?;
    let rows = query.query_map(params![tenant, ids(which), which.rule, which.target, signed(after)], |row| {
        Ok(DeadLetter {
            id: unsigned(row, 0)?,
            delivery_id: ShortId(row.get(1)?),
            target: row.get(2)?,
            source: row.get(3)?,
            accepted_at: time(row, 4)?,
            failed_at: time(row, 5)?,
            object: unsigned(row, 8)?,
            origin: unsigned(row, 9)?,
            superseded: row.get(10)?,
            cause: json(row, 6)?,
            event: row.get::<_, Vec<u8>>(7)?.into(),
        })
    })?;
    let page = page(rows, limit, |letter| letter.event.len())?;
    let evicted = db.query_row("SELECT dead_evicted FROM tenants WHERE id = ?", [tenant], |row| unsigned(row, 0));
    Ok(DeadLetters { page, evicted: evicted.optional()?.unwrap_or(0) })
}

/// Removes a slice of the selection, and returns how many that were.
pub fn purge_some(db: &Db, tenant: TenantId, which: &Selection) -> Result<u64> {
    let selected: Vec<u64> = db
        .prepare_cached(&format!("SELECT id FROM dead_letters WHERE {SELECTED} LIMIT {PURGE_SLICE}"))?
        .query_map(params![tenant, ids(which), which.rule, which.target], |row| unsigned(row, 0))?
        .collect::<Result<_>>()?;
    selected.iter().try_for_each(|id| remove(db, tenant, *id).map(drop))?;
    Ok(selected.len() as u64)
}
