//! Deliveries that were given up, kept within each tenant's `dead_letter_bytes`.

use rusqlite::{OptionalExtension, Params, Result, Row, params};

use super::{
    db::Db,
    rows::{bytes, number, text, unsigned},
};
use crate::{
    api::Selection,
    id::{DeadLetterId, EventId, ObjectId, TenantId},
    storage::{
        DeadLetter, DeadLetters, LaneKey, LetterOfEvent, damage,
        format::{letter::Letter, page},
        statistics::{LetterGroup, mark_of},
    },
};

/// What [`letter`] and [`read`] expect a row to start with.
pub const COLUMNS: &str =
    "target, source, delivery_id, accepted_at, failed_at, object, origin, cause, event, crc, id, superseded";
const PURGE_BATCH: usize = 1000;
const PURGE_BYTES: usize = 1 << 20;
/// The bounds on the id keep a few ids from costing a walk over all.
const SELECTED: &str = "tenant = ?1 AND (?2 IS NULL OR id IN (SELECT value FROM json_each(?2)))
    AND (?3 IS NULL OR rule = ?3) AND (?4 IS NULL OR target = ?4)
    AND id > max(?5, coalesce((SELECT min(value) - 1 FROM json_each(?2)), 0))
    AND id <= min(?6, coalesce((SELECT max(value) FROM json_each(?2)), ?6))
    AND (?7 IS NULL OR instr(cause, ?7) > 0)";

/// The parameters of [`SELECTED`].
fn selection(tenant: TenantId, which: &Selection, after: DeadLetterId) -> impl Params {
    let ids = which.ids.as_ref().map(|ids| serde_json::json!(ids).to_string());
    let until = which.until_id.unwrap_or(DeadLetterId::MAX).to_column();
    let reason = which.reason_code.as_ref().map(mark_of);
    (tenant, ids, which.rule.as_ref(), which.target.as_deref(), after.to_column(), until, reason)
}

/// As it is stored, damaged or not.
pub fn letter(row: &Row<'_>) -> Letter {
    Letter {
        target: text(row, 0),
        source: text(row, 1),
        delivery_id: bytes(row, 2).to_vec(),
        accepted_at: number(row, 3),
        failed_at: number(row, 4),
        object: number(row, 5),
        origin: number(row, 6),
        cause: text(row, 7),
        event: bytes(row, 8).to_vec(),
    }
}

pub struct LetterRow {
    pub id: i64,
    pub letter: Letter,
    pub superseded: bool,
}

/// Of a damaged letter only its target and its time are kept.
pub fn read(db: &Db, tenant: TenantId, row: &Row<'_>) -> LetterRow {
    let mut letter = letter(row);
    let id = number(row, 10);
    if !letter.is_sound(tenant, number(row, 9)) {
        db.record_damage(tenant, damage::Row::DeadLetter(id));
        letter = Letter::without_event(&letter.target, letter.failed_at);
    }
    LetterRow { id, letter, superseded: number(row, 11) != 0 }
}

pub fn get(db: &Db, tenant: TenantId, id: i64) -> Result<Option<LetterRow>> {
    db.prepare_cached(&format!("SELECT {COLUMNS} FROM dead_letters WHERE tenant = ? AND id = ?"))?
        .query_row(params![tenant, id], |row| Ok(read(db, tenant, row)))
        .optional()
}

pub fn add(db: &Db, tenant: TenantId, letter: &Letter) -> Result<()> {
    let Letter { target, source, delivery_id, accepted_at, failed_at, object, origin, cause, event } = letter;
    let bytes = letter.bytes();
    let id: i64 = db
        .prepare_cached(
            "INSERT INTO dead_letters
             SELECT id, dead_last_id + 1, ?, ?, ?, ?, ?, ?, ?, ?, ?, 0, ?, ?, ? FROM tenants WHERE id = ? RETURNING id",
        )?
        .query_row(
            params![
                bytes,
                letter.rule(),
                target,
                source,
                delivery_id,
                accepted_at,
                failed_at,
                object,
                origin,
                cause,
                event,
                letter.crc(tenant),
                tenant
            ],
            |row| row.get(0),
        )?;
    let mut excess: i64 = db
        .prepare_cached(
            "UPDATE tenants SET dead_last_id = ?, dead_bytes = dead_bytes + ? WHERE id = ?
             RETURNING dead_bytes - max_dead_bytes",
        )?
        .query_row(params![id, bytes, tenant], |row| row.get(0))?;

    let mut oldest = db.prepare_cached("SELECT id FROM dead_letters WHERE tenant = ? ORDER BY id LIMIT 1")?;
    while excess > 0
        && let Some(id) = oldest.query_row([tenant], |row| unsigned(row, 0).map(DeadLetterId)).optional()?
    {
        excess -= remove(db, tenant, id)?;
        db.prepare_cached("UPDATE tenants SET dead_evicted = dead_evicted + 1 WHERE id = ?")?.execute([tenant])?;
    }
    Ok(())
}

/// Removes a dead letter that exists, and returns its bytes.
pub fn remove(db: &Db, tenant: TenantId, id: DeadLetterId) -> Result<i64> {
    let mut delete = db.prepare_cached("DELETE FROM dead_letters WHERE tenant = ? AND id = ? RETURNING bytes")?;
    let bytes = delete.query_row(params![tenant, id.to_column()], |row| row.get(0))?;
    db.prepare_cached("UPDATE tenants SET dead_bytes = dead_bytes - ? WHERE id = ?")?
        .execute(params![bytes, tenant])?;
    Ok(bytes)
}

/// Whether the object has a dead letter in this lane that nothing has overtaken.
pub fn is_newest_of(db: &Db, lane: &LaneKey, object: ObjectId) -> Result<bool> {
    db.prepare_cached(
        "SELECT 1 FROM dead_letters INDEXED BY newest_dead_letters
         WHERE tenant = ? AND object = ? AND NOT superseded AND target = ?",
    )?
    .exists(params![lane.tenant, object.to_column(), lane.target])
}

/// Marks the dead letters that an event of this object and origin has overtaken.
pub fn supersede(db: &Db, lane: &LaneKey, object: ObjectId, origin: i64) -> Result<()> {
    db.prepare_cached(
        "UPDATE dead_letters INDEXED BY newest_dead_letters SET superseded = 1
         WHERE tenant = ? AND object = ? AND NOT superseded AND target = ? AND origin < ?",
    )?
    .execute(params![lane.tenant, object.to_column(), lane.target, origin])
    .map(drop)
}

pub fn count(db: &Db, lane: &LaneKey) -> Result<u64> {
    let mut query = db.prepare_cached("SELECT letters FROM dead_counts WHERE tenant = ? AND target = ?")?;
    Ok(query.query_row(params![lane.tenant, lane.target], |row| unsigned(row, 0)).optional()?.unwrap_or(0))
}

pub fn list(db: &Db, tenant: TenantId, which: &Selection, after: DeadLetterId, limit: usize) -> Result<DeadLetters> {
    let mut query = db.prepare_cached(&format!("SELECT {COLUMNS} FROM dead_letters WHERE {SELECTED} ORDER BY id"))?;
    let rows = query.query_map(selection(tenant, which, after), |row| {
        let LetterRow { id, letter, superseded } = read(db, tenant, row);
        Ok(letter.shown(id, superseded)?)
    })?;
    let page = page(rows, limit, DeadLetter::bytes)?;
    let mut counters = db.prepare_cached("SELECT dead_evicted, dead_last_id FROM tenants WHERE id = ?")?;
    let counters = counters.query_row([tenant], |row| Ok((unsigned(row, 0)?, unsigned(row, 1)?))).optional()?;
    let (evicted, last_id) = counters.unwrap_or_default();
    Ok(DeadLetters { page, evicted, last_id: DeadLetterId(last_id) })
}

/// The next batch of selected ids after `after`, ascending, and the size of their dead letters.
pub fn to_purge(
    db: &Db,
    tenant: TenantId,
    which: &Selection,
    after: DeadLetterId,
) -> Result<(Vec<DeadLetterId>, usize)> {
    let sql = format!("SELECT id, bytes FROM dead_letters WHERE {SELECTED} ORDER BY id LIMIT {PURGE_BATCH}");
    let mut query = db.prepare_cached(&sql)?;
    let mut rows = query.query(selection(tenant, which, after))?;
    let mut selected = Vec::new();
    let mut bytes = 0;
    while bytes < PURGE_BYTES
        && let Some(row) = rows.next()?
    {
        selected.push(DeadLetterId(unsigned(row, 0)?));
        bytes += (number(row, 1) as usize).min(PURGE_BYTES);
    }
    Ok((selected, bytes))
}

/// Returns how many of them were still there.
pub fn purge(db: &Db, tenant: TenantId, ids: &[DeadLetterId]) -> Result<u64> {
    ids.iter().map(|id| Ok(u64::from(remove(db, tenant, *id).optional()?.is_some()))).sum()
}

pub fn groups(db: &Db, tenant: TenantId, which: &Selection) -> Result<Vec<LetterGroup>> {
    let mut query = db.prepare_cached(&format!(
        "SELECT rule, target, iif(json_valid(cause), cause ->> 'reason_code', NULL), count(*), max(id)
         FROM dead_letters WHERE {SELECTED} GROUP BY 1, 2, 3"
    ))?;
    let read = |row: &Row<'_>| {
        Ok(LetterGroup {
            rule: row.get(0).ok(),
            target: text(row, 1),
            reason_code: row.get(2).ok(),
            count: unsigned(row, 3)?,
            last_id: DeadLetterId::from_column(number(row, 4)),
        })
    };
    query.query_map(selection(tenant, which, DeadLetterId::default()), read)?.collect()
}

pub fn of_event(db: &Db, tenant: TenantId, origin: EventId) -> Result<Vec<LetterOfEvent>> {
    let mut query = db.prepare_cached(
        "SELECT id, delivery_id, accepted_at FROM dead_letters INDEXED BY dead_letters_of_event
         WHERE origin = ? AND tenant = ?",
    )?;
    let read = |row: &Row<'_>| {
        let id = DeadLetterId::from_column(number(row, 0));
        Ok(LetterOfEvent { id, delivery_id: bytes(row, 1).to_vec(), accepted_at: number(row, 2) })
    };
    query.query_map(params![origin.to_column(), tenant], read)?.collect()
}
