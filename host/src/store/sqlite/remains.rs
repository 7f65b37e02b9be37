//! Deleting a tenant. It is gone with one commit, and its bulk follows in slices, so that others' commits get in between.

use rusqlite::{Connection, OptionalExtension, Result};

use super::{journal, outbox, trails, transaction::Txn};
use crate::model::TenantId;

pub fn delete_tenant(txn: &mut Txn<'_>, tenant: TenantId) -> Result<()> {
    txn.forget(tenant, true)?;
    journal::index(txn)?;
    for sql in [
        "DELETE FROM documents WHERE tenant = ?",
        "DELETE FROM source_activity WHERE tenant = ?",
        "DELETE FROM tenants WHERE id = ?",
        "INSERT OR IGNORE INTO remains VALUES (?)",
    ] {
        txn.db.execute(sql, [tenant])?;
    }
    clear_slice(txn.db, tenant)
}

/// Goes on with whichever deleted tenant has left something.
pub fn clear_some(db: &Connection) -> Result<()> {
    let tenant = db.prepare_cached("SELECT tenant FROM remains LIMIT 1")?.query_row([], |row| row.get(0)).optional()?;
    tenant.map_or(Ok(()), |tenant| clear_slice(db, tenant))
}

fn clear_slice(db: &Connection, tenant: TenantId) -> Result<()> {
    let entries: Vec<i64> = db
        .prepare(
            "DELETE FROM outbox WHERE (lane, position) IN (
                 SELECT lane, position FROM outbox WHERE lane IN (SELECT id FROM lanes WHERE tenant = ?) LIMIT 2000)
             RETURNING position >> 16",
        )?
        .query_map([tenant], |row| row.get(0))?
        .collect::<Result<_>>()?;
    outbox::release_events(db, tenant, &entries)?;
    let runs: Vec<Vec<u8>> = db
        .prepare(
            "DELETE FROM journal WHERE tenant = ?1 AND first IN (SELECT first FROM journal WHERE tenant = ?1 LIMIT 20)
             RETURNING ids",
        )?
        .query_map([tenant], |row| row.get(0))?
        .collect::<Result<_>>()?;
    for run in runs.iter().map(|packed| journal::ids(packed)) {
        trails::remove(db, &run)?;
        outbox::release_events(db, tenant, &run)?;
    }
    let mut deleted = entries.len() + runs.len();
    for (table, slice) in [("dead_letters", 1000), ("blobs", 50)] {
        let sql =
            format!("DELETE FROM {table} WHERE rowid IN (SELECT rowid FROM {table} WHERE tenant = ? LIMIT {slice})");
        deleted += db.execute(&sql, [tenant])?;
    }
    if deleted == 0 {
        db.execute("DELETE FROM lanes WHERE tenant = ?", [tenant])?;
        db.execute("DELETE FROM remains WHERE tenant = ?", [tenant])?;
    }
    Ok(())
}
