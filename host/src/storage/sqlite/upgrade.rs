//! The part of the migration to format 2 that SQL cannot do: it gives every row its checksum.
//!
//! A row that was damaged before gets one too. It is still found out if it cannot be decoded.

use std::collections::HashSet;

use rusqlite::{Connection, OptionalExtension, Result, Row, params};

use super::{
    dead_letters::{self, COLUMNS},
    rows::{bytes, is_damage},
};
use crate::{
    id::TenantId,
    storage::format::{
        catalog::{blob_crc, document_crc},
        chunk::Chunk,
        packed::{self, ANYONE},
        segment::Segment,
    },
};

/// The segments whose pages SQLite cannot follow. Meeting one in a transaction would fail all of its writes.
pub fn unreadable_segments(db: &Connection) -> Result<HashSet<i64>> {
    let mut query = db.prepare("SELECT packed FROM runs WHERE id = ?")?;
    let mut ids = ids_of(db, "runs")?;
    ids.retain(|id| query.query_row([id], |_| Ok(())).is_err_and(|error| is_damage(&error)));
    Ok(ids.into_iter().collect())
}

pub fn add_checksums(db: &Connection, unreadable_segments: &HashSet<i64>) -> Result<()> {
    for table in ["log", "endings"] {
        for id in ids_of(db, table)? {
            seal(db, table, id, ANYONE)?;
        }
    }
    let owned = "SELECT run, tenant FROM journal UNION SELECT run, tenant FROM outbox JOIN lanes ON lanes.id = lane";
    let owned: Vec<(i64, TenantId)> = db.prepare(owned)?.query_map([], |row| row.try_into())?.collect::<Result<_>>()?;
    for (segment, tenant) in owned.into_iter().filter(|(segment, _)| !unreadable_segments.contains(segment)) {
        seal(db, "runs", segment, tenant)?;
        db.prepare_cached("UPDATE runs SET tenant = ? WHERE id = ?")?.execute(params![tenant, segment])?;
    }
    seal_outbox(db)?;
    set_crc(db, "documents", "tenant, kind, name, body", |row| {
        Ok(document_crc(row.get(0)?, bytes(row, 1), bytes(row, 2), bytes(row, 3)))
    })?;
    set_crc(db, "blobs", "tenant, key, body", |row| Ok(blob_crc(row.get(0)?, bytes(row, 1), bytes(row, 2))))?;
    fill_in_rules(db, unreadable_segments)?;
    set_crc(db, "dead_letters", &format!("{COLUMNS}, tenant"), |row| {
        Ok(dead_letters::letter(row).crc(row.get("tenant")?))
    })
}

fn ids_of(db: &Connection, rows: &str) -> Result<Vec<i64>> {
    db.prepare(&format!("SELECT rowid FROM {rows}"))?.query_map([], |row| row.get(0))?.collect()
}

fn seal(db: &Connection, table: &str, id: i64, owner: TenantId) -> Result<()> {
    let mut select = db.prepare_cached(&format!("SELECT packed FROM {table} WHERE rowid = ?"))?;
    let Some(mut block) = select.query_row([id], |row| Ok(bytes(row, 0).to_vec())).optional()? else { return Ok(()) };
    block.extend(packed::trailer(owner, &block));
    db.prepare_cached(&format!("UPDATE {table} SET packed = ? WHERE rowid = ?"))?.execute(params![block, id]).map(drop)
}

fn seal_outbox(db: &Connection) -> Result<()> {
    let mut keys = db.prepare("SELECT lane, last FROM outbox")?;
    let keys: Vec<(i64, i64)> = keys.query_map([], |row| row.try_into())?.collect::<Result<_>>()?;
    let mut select = db.prepare("SELECT run, objects, entries FROM outbox WHERE lane = ? AND last = ?")?;
    let mut update = db.prepare("UPDATE outbox SET entries = ? WHERE lane = ? AND last = ?")?;
    for (lane, last) in keys {
        let sealed = |row: &Row<'_>| {
            let trailer = Chunk::trailer(last, row.get(0).unwrap_or(0), bytes(row, 1), bytes(row, 2));
            Ok([bytes(row, 2), &trailer].concat())
        };
        if let Some(entries) = select.query_row([lane, last], sealed).optional()? {
            update.execute(params![entries, lane, last])?;
        }
    }
    Ok(())
}

fn set_crc(db: &Connection, table: &str, columns: &str, crc: impl Fn(&Row<'_>) -> Result<i64>) -> Result<()> {
    let mut select = db.prepare(&format!("SELECT {columns} FROM {table} WHERE rowid = ?"))?;
    let mut update = db.prepare(&format!("UPDATE {table} SET crc = ? WHERE rowid = ?"))?;
    for id in ids_of(db, table)? {
        update.execute([select.query_row([id], &crc)?, id])?;
    }
    Ok(())
}

fn fill_in_rules(db: &Connection, unreadable_segments: &HashSet<i64>) -> Result<()> {
    let mut select = db.prepare(&format!(
        "SELECT {COLUMNS}, tenant, (SELECT max(run) FROM journal WHERE tenant = d.tenant AND run <= d.origin) AS run
         FROM dead_letters d WHERE rowid = ?"
    ))?;
    let mut read_segment = db.prepare("SELECT packed FROM runs WHERE id = ?")?;
    let mut update = db.prepare("UPDATE dead_letters SET rule = ?, cause = ? WHERE rowid = ?")?;
    for id in ids_of(db, "dead_letters WHERE rule IS NULL")? {
        let (mut letter, tenant, segment): (_, TenantId, Option<i64>) =
            select.query_row([id], |row| Ok((dead_letters::letter(row), row.get("tenant")?, row.get("run")?)))?;
        let Some(segment) = segment.filter(|segment| !unreadable_segments.contains(segment)) else { continue };
        let segment = read_segment
            .query_row([segment], |row| Ok(Segment::expand(tenant, bytes(row, 0)).ok()))
            .optional()?
            .flatten();
        if segment.and_then(|segment| letter.fill_in_rule(&segment)).is_some() {
            update.execute(params![letter.rule(), letter.cause, id])?;
        }
    }
    Ok(())
}
