//! Deleting a tenant. It is gone after one commit. Its large tables follow in batches, between other tenants' commits.

use std::collections::BTreeSet;

use rusqlite::{OptionalExtension, Result};

use super::{attempt_logs, db::Db, flush, rows::number, segments, transaction::Txn};
use crate::id::TenantId;

pub fn delete_tenant(txn: &mut Txn<'_>, tenant: TenantId) -> Result<()> {
    // All tenants are flushed, because only that empties the log, which holds this tenant's events too.
    flush::all(txn)?;
    for sql in [
        "DELETE FROM documents WHERE tenant = ?",
        "DELETE FROM retired WHERE tenant = ?",
        "DELETE FROM source_activity WHERE tenant = ?",
        "UPDATE counted_rules SET rule = NULL WHERE tenant = ?",
        "DELETE FROM tenants WHERE id = ?",
        "INSERT OR IGNORE INTO remains VALUES (?)",
    ] {
        txn.db.execute(sql, [tenant])?;
    }
    clear_batch(txn.db, tenant)
}

/// Goes on with whichever deleted tenant has left something.
pub fn clear_some(db: &Db) -> Result<()> {
    let tenant = db.prepare_cached("SELECT tenant FROM remains LIMIT 1")?.query_row([], |row| row.get(0)).optional()?;
    tenant.map_or(Ok(()), |tenant| clear_batch(db, tenant))
}

fn clear_batch(db: &Db, tenant: TenantId) -> Result<()> {
    let segments_in =
        |sql: &str| db.prepare(sql)?.query_map([tenant], |row| Ok(number(row, 0)))?.collect::<Result<BTreeSet<i64>>>();
    let waiting = segments_in(
        "DELETE FROM outbox WHERE (lane, last) IN (
             SELECT lane, last FROM outbox WHERE lane IN (SELECT id FROM lanes WHERE tenant = ?) LIMIT 200)
         RETURNING run",
    )?;
    let journalled = segments_in(
        "DELETE FROM journal WHERE tenant = ?1 AND run IN (SELECT run FROM journal WHERE tenant = ?1 LIMIT 100)
         RETURNING run",
    )?;
    waiting.union(&journalled).try_for_each(|segment| segments::delete(db, tenant, *segment))?;
    journalled.iter().try_for_each(|segment| attempt_logs::remove(db, *segment).map(drop))?;
    let mut deleted = waiting.len() + journalled.len();
    for (table, limit) in [("dead_letters", 1000), ("blobs", 50)] {
        let sql =
            format!("DELETE FROM {table} WHERE rowid IN (SELECT rowid FROM {table} WHERE tenant = ? LIMIT {limit})");
        deleted += db.execute(&sql, [tenant])?;
    }
    if deleted == 0 {
        db.execute("DELETE FROM lanes WHERE tenant = ?", [tenant])?;
        db.execute("DELETE FROM remains WHERE tenant = ?", [tenant])?;
    }
    Ok(())
}
