//! Modules and revisions, and deleting those that nothing can need any more.
//!
//! An event that was matched just before a blob was retired may still be on its way to the outbox. So a retired blob
//! first sits out a whole round of grace, timed by the monotonic clock. It is then stamped with the id of the newest
//! event, and goes once no event up to that id waits.

use rusqlite::{OptionalExtension, Result, Row, params};

use super::{
    db::Db,
    flush, outbox,
    rows::{bytes, is_damage, number, text},
    transaction::Txn,
};
use crate::{
    id::TenantId,
    storage::{
        BlobKey, damage,
        format::{
            blob_key, blob_name,
            catalog::{SET_ASIDE, blob_crc},
        },
    },
};

/// One sweep deletes about this much of one tenant's blobs.
const COLLECTED_BYTES: i64 = 2 << 20;

/// Of a row that starts with `tenant, key, body, crc`.
pub fn is_sound(row: &Row<'_>) -> bool {
    blob_crc(TenantId(number(row, 0)), bytes(row, 1), bytes(row, 2)) == number(row, 3)
}

pub fn get(db: &Db, tenant: TenantId, key: BlobKey) -> Result<Option<Vec<u8>>> {
    let name = blob_name(key);
    let mut query = db.prepare_cached("SELECT tenant, key, body, crc FROM whole_blobs WHERE tenant = ? AND key = ?")?;
    let read = |row: &Row<'_>| Ok((is_sound(row).then(|| bytes(row, 2).to_vec()), number(row, 3)));
    match query.query_row(params![tenant, name], read).optional() {
        Ok(Some((Some(body), _))) => return Ok(Some(body)),
        Ok(None | Some((None, SET_ASIDE))) => return Ok(None),
        Err(error) if !is_damage(&error) => return Err(error),
        _ => db.record_damage(tenant, damage::Row::Blob(name)),
    }
    Ok(None)
}

/// It replaces the body too, so that uploading a module again repairs it.
pub fn put(db: &Db, tenant: TenantId, key: BlobKey, body: &[u8]) -> Result<()> {
    put_row(db, tenant, key, body, blob_crc(tenant, blob_name(key).as_bytes(), body), None)
}

pub fn put_row(db: &Db, tenant: TenantId, key: BlobKey, body: &[u8], crc: i64, parts: Option<i64>) -> Result<()> {
    let name = blob_name(key);
    db.prepare_cached("DELETE FROM retired WHERE tenant = ? AND key = ?")?.execute(params![tenant, name])?;
    db.prepare_cached("DELETE FROM blobs WHERE tenant = ? AND key = ?")?.execute(params![tenant, name])?;
    db.prepare_cached("INSERT INTO blobs VALUES (?, ?, ?, ?, ?)")?
        .execute(params![tenant, name, body, crc, parts])
        .map(drop)
}

pub fn retire(db: &Db, tenant: TenantId, key: BlobKey) -> Result<()> {
    db.prepare_cached("INSERT OR REPLACE INTO retired (tenant, key) VALUES (?, ?)")?
        .execute(params![tenant, blob_name(key)])
        .map(drop)
}

/// Ends a round of grace and begins the next. When the storage has just been opened no event is on its way, so the
/// `first` round ends for every retired blob.
pub fn next_round(txn: &mut Txn<'_>, first: bool) -> Result<()> {
    // The outbox must show every event up to the stamp.
    flush::all(txn)?;
    let stamp = "UPDATE retired SET needed_to = ? WHERE needed_to IS NULL AND (is_marked OR ?)";
    txn.db.execute(stamp, params![txn.recent.last_event, first])?;
    txn.db.execute("UPDATE retired SET is_marked = 1 WHERE NOT is_marked", []).map(drop)
}

/// Deletes some of the tenant's blobs that no waiting event can need. Any tenant's events may need the operator's.
pub fn collect(db: &Db, tenant: TenantId) -> Result<()> {
    if !db.prepare_cached("SELECT 1 FROM retired WHERE tenant = ? AND needed_to IS NOT NULL")?.exists([tenant])? {
        return Ok(());
    }
    let oldest = outbox::oldest_event(db, Some(tenant).filter(|id| *id != TenantId::OPERATOR))?.unwrap_or(i64::MAX);
    let mut unneeded = db.prepare_cached("SELECT key FROM retired WHERE tenant = ? AND needed_to < ? LIMIT 200")?;
    let keys: Vec<String> =
        unneeded.query_map(params![tenant, oldest], |row| Ok(text(row, 0)))?.collect::<Result<_>>()?;
    let mut delete =
        db.prepare_cached("DELETE FROM blobs WHERE tenant = ? AND key = ? RETURNING octet_length(body)")?;
    let mut bytes = 0;
    for key in keys {
        bytes += delete.query_row(params![tenant, key], |row| Ok(number(row, 0))).optional()?.unwrap_or(0);
        db.prepare_cached("DELETE FROM retired WHERE tenant = ? AND key = ?")?.execute(params![tenant, key])?;
        if bytes >= COLLECTED_BYTES {
            break;
        }
    }
    Ok(())
}

pub fn held(db: &Db, tenant: TenantId) -> Result<Vec<BlobKey>> {
    let mut query = db.prepare_cached("SELECT key FROM retired WHERE tenant = ? AND needed_to >= 0")?;
    query.query_map([tenant], |row| Ok(blob_key(&text(row, 0))))?.filter_map(Result::transpose).collect()
}

/// Stamps the blob with an id below that of any event, so that the next sweeps delete it.
pub fn release(db: &Db, tenant: TenantId, key: BlobKey) -> Result<()> {
    db.prepare_cached("UPDATE retired SET needed_to = -1 WHERE tenant = ? AND key = ? AND needed_to IS NOT NULL")?
        .execute(params![tenant, blob_name(key)])
        .map(drop)
}
