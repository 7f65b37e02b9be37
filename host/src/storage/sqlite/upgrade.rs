//! The part of the migration to format 2 that SQL cannot do: it gives every row its checksum.
//!
//! A row that was damaged before gets one too. It is still found out if it cannot be decoded.

use std::collections::HashSet;

use rusqlite::{Connection, OptionalExtension, Result, Row, params, params_from_iter};

use super::{
    dead_letters::{self, COLUMNS},
    rows::{bytes, is_damage, number},
};
use crate::{
    id::TenantId,
    storage::{
        format::{
            catalog::{blob_crc, document_crc},
            chunk::Chunk,
            packed::{self, ANYONE},
            segment::Segment,
        },
        migration_log::MigrationLog,
    },
};

/// The segments whose pages SQLite cannot follow. Meeting one in a transaction would fail all of its writes.
pub fn unreadable_segments(db: &Connection) -> Result<HashSet<i64>> {
    let mut query = db.prepare("SELECT packed FROM runs WHERE id = ?")?;
    let mut unreadable = HashSet::new();
    for_each_row(db, "runs", |id| {
        unreadable.extend(query.query_row([id], |_| Ok(())).is_err_and(|error| is_damage(&error)).then_some(id));
        Ok(())
    })?;
    Ok(unreadable)
}

pub fn add_checksums(db: &Connection, unreadable_segments: &HashSet<i64>) -> Result<()> {
    for table in ["log", "endings"] {
        for_each_row(db, table, |id| seal(db, table, id, ANYONE))?;
    }
    let seal_segment = |segment: i64, tenant: TenantId| {
        if unreadable_segments.contains(&segment) {
            return Ok(());
        }
        // Many rows can name a segment, and the first gives it its owner.
        let mut claim = db.prepare_cached("UPDATE runs SET tenant = ? WHERE id = ? AND tenant = 0")?;
        if claim.execute(params![tenant, segment])? > 0 { seal(db, "runs", segment, tenant) } else { Ok(()) }
    };
    for_each_key(db, "journal", ["tenant", "run"], |[tenant, segment]| seal_segment(segment, TenantId(tenant)))?;
    seal_outbox(db, seal_segment)?;
    set_crc(db, "documents", "tenant, kind, name, body", |row| {
        Ok(document_crc(row.get(0)?, bytes(row, 1), bytes(row, 2), bytes(row, 3)))
    })?;
    set_crc(db, "blobs", "tenant, key, body", |row| Ok(blob_crc(row.get(0)?, bytes(row, 1), bytes(row, 2))))?;
    fill_in_rules(db, unreadable_segments)?;
    set_crc(db, "dead_letters", &format!("{COLUMNS}, tenant"), |row| {
        Ok(dead_letters::letter(row).crc(row.get("tenant")?))
    })
}

fn log_of<'a>(db: &Connection, table: &'a str) -> Result<MigrationLog<'a>> {
    Ok(MigrationLog::of(table, db.query_row(&format!("SELECT count(*) FROM {table}"), [], |row| row.get(0))?))
}

/// Gives `visit` each row's key. It reads the keys a page at a time, so that `visit` may change the table.
fn for_each_key<const N: usize>(
    db: &Connection,
    table: &str,
    key: [&str; N],
    mut visit: impl FnMut([i64; N]) -> Result<()>,
) -> Result<()> {
    let mut log = log_of(db, table)?;
    let [key, marks] = [key, ["?"; N]].map(|words| words.join(", "));
    let mut select =
        db.prepare(&format!("SELECT {key} FROM {table} WHERE ({key}) > ({marks}) ORDER BY {key} LIMIT 1000"))?;
    let read = |row: &Row<'_>| Ok(std::array::from_fn(|column| number(row, column)));
    let mut after = [i64::MIN; N];
    loop {
        let keys: Vec<[i64; N]> = select.query_map(params_from_iter(after), read)?.collect::<Result<_>>()?;
        // A damaged key that does not grow would never let it end.
        let Some(&last) = keys.last().filter(|last| **last > after) else { return Ok(()) };
        after = last;
        for key in keys {
            visit(key)?;
            log.advance(1);
        }
    }
}

fn for_each_row(db: &Connection, table: &str, mut visit: impl FnMut(i64) -> Result<()>) -> Result<()> {
    for_each_key(db, table, ["rowid"], |[id]| visit(id))
}

fn seal(db: &Connection, table: &str, id: i64, owner: TenantId) -> Result<()> {
    let mut select = db.prepare_cached(&format!("SELECT packed FROM {table} WHERE rowid = ?"))?;
    let Some(mut block) = select.query_row([id], |row| Ok(bytes(row, 0).to_vec())).optional()? else { return Ok(()) };
    block.extend(packed::trailer(owner, &block));
    db.prepare_cached(&format!("UPDATE {table} SET packed = ? WHERE rowid = ?"))?.execute(params![block, id]).map(drop)
}

fn seal_outbox(db: &Connection, seal_segment: impl Fn(i64, TenantId) -> Result<()>) -> Result<()> {
    let mut select = db.prepare(
        "SELECT run, objects, entries, (SELECT tenant FROM lanes WHERE id = lane) FROM outbox WHERE lane = ? AND last = ?",
    )?;
    let mut update = db.prepare("UPDATE outbox SET entries = ? WHERE lane = ? AND last = ?")?;
    for_each_key(db, "outbox", ["lane", "last"], |[lane, last]| {
        let read = |row: &Row<'_>| {
            let segment = row.get(0).unwrap_or(0);
            let trailer = Chunk::trailer(last, segment, bytes(row, 1), bytes(row, 2));
            Ok(([bytes(row, 2), &trailer].concat(), segment, row.get::<_, Option<TenantId>>(3)?))
        };
        let Some((entries, segment, tenant)) = select.query_row([lane, last], read).optional()? else { return Ok(()) };
        update.execute(params![entries, lane, last])?;
        tenant.map_or(Ok(()), |tenant| seal_segment(segment, tenant))
    })
}

fn set_crc(db: &Connection, table: &str, columns: &str, crc: impl Fn(&Row<'_>) -> Result<i64>) -> Result<()> {
    let mut select = db.prepare(&format!("SELECT {columns} FROM {table} WHERE rowid = ?"))?;
    let mut update = db.prepare(&format!("UPDATE {table} SET crc = ? WHERE rowid = ?"))?;
    for_each_row(db, table, |id| update.execute([select.query_row([id], &crc)?, id]).map(drop))
}

fn fill_in_rules(db: &Connection, unreadable_segments: &HashSet<i64>) -> Result<()> {
    let mut select = db.prepare(&format!(
        "SELECT {COLUMNS}, tenant, (SELECT max(run) FROM journal WHERE tenant = d.tenant AND run <= d.origin) AS run
         FROM dead_letters d WHERE rowid = ? AND rule IS NULL"
    ))?;
    let mut read_segment = db.prepare("SELECT packed FROM runs WHERE id = ?")?;
    let mut update = db.prepare("UPDATE dead_letters SET rule = ?, cause = ? WHERE rowid = ?")?;
    for_each_row(db, "dead_letters", |id| {
        let read = |row: &Row<'_>| {
            Ok((dead_letters::letter(row), row.get::<_, TenantId>("tenant")?, row.get::<_, Option<i64>>("run")?))
        };
        let Some((mut letter, tenant, segment)) = select.query_row([id], read).optional()? else { return Ok(()) };
        let Some(segment) = segment.filter(|segment| !unreadable_segments.contains(segment)) else { return Ok(()) };
        let segment = read_segment
            .query_row([segment], |row| Ok(Segment::expand(tenant, bytes(row, 0)).ok()))
            .optional()?
            .flatten();
        if segment.and_then(|segment| letter.fill_in_rule(&segment)).is_some() {
            update.execute(params![letter.rule(), letter.cause, id])?;
        }
        Ok(())
    })
}
