//! Deleting a tenant. It is gone with one commit, and its bulk follows in slices, so that others' commits get in between.

use std::collections::BTreeSet;

use rusqlite::{OptionalExtension, Result};

use super::{db::Db, fold, rows::number, runs, trails, transaction::Txn};
use crate::id::TenantId;

pub fn delete_tenant(txn: &mut Txn<'_>, tenant: TenantId) -> Result<()> {
    // All, so that the log keeps nothing of it.
    fold::all(txn)?;
    for sql in [
        "DELETE FROM documents WHERE tenant = ?",
        "DELETE FROM retired WHERE tenant = ?",
        "DELETE FROM source_activity WHERE tenant = ?",
        "DELETE FROM tenants WHERE id = ?",
        "INSERT OR IGNORE INTO remains VALUES (?)",
    ] {
        txn.db.execute(sql, [tenant])?;
    }
    clear_slice(txn.db, tenant)
}

/// Goes on with whichever deleted tenant has left something.
pub fn clear_some(db: &Db) -> Result<()> {
    let tenant = db.prepare_cached("SELECT tenant FROM remains LIMIT 1")?.query_row([], |row| row.get(0)).optional()?;
    tenant.map_or(Ok(()), |tenant| clear_slice(db, tenant))
}

fn clear_slice(db: &Db, tenant: TenantId) -> Result<()> {
    let runs_in =
        |sql: &str| db.prepare(sql)?.query_map([tenant], |row| Ok(number(row, 0)))?.collect::<Result<BTreeSet<i64>>>();
    let waiting = runs_in(
        "DELETE FROM outbox WHERE (lane, last) IN (
             SELECT lane, last FROM outbox WHERE lane IN (SELECT id FROM lanes WHERE tenant = ?) LIMIT 200)
         RETURNING run",
    )?;
    let journalled = runs_in(
        "DELETE FROM journal WHERE tenant = ?1 AND run IN (SELECT run FROM journal WHERE tenant = ?1 LIMIT 100)
         RETURNING run",
    )?;
    waiting.union(&journalled).try_for_each(|run| runs::delete(db, tenant, *run))?;
    journalled.iter().try_for_each(|run| trails::remove(db, *run).map(drop))?;
    let mut deleted = waiting.len() + journalled.len();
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
