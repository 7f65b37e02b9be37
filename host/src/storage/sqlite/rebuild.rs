//! Writing the file anew, without the pages of `runs` and `outbox` that SQLite cannot follow.
//!
//! A row on such a page can be neither read nor deleted, and a backup stops at it. So the sound rows move to a new
//! table, the old table is struck from the schema, and `VACUUM` leaves its pages behind. What is missing afterwards
//! looks like any damaged row, and is set aside in the same way.

use std::{
    collections::{BTreeMap, BTreeSet},
    path::Path,
};

use rusqlite::{Connection, Params, Result, Row, params};

use super::{
    db::Db,
    outbox,
    rows::{bytes, is_damage, number},
    schema::{self, OpenError},
    segments,
};
use crate::{
    id::TenantId,
    storage::format::{SegmentId, chunk::Chunk, record::first_position, salvage::NO_SEGMENT, segment::Segment},
};

/// The id of each segment, with that of its last event.
type Segments = BTreeMap<TenantId, BTreeMap<i64, i64>>;

/// Says whether the damage allowed it. Nothing else may write meanwhile.
pub fn rebuild(path: &Path) -> Result<bool, OpenError> {
    // Meeting a broken page would fail the writer's whole transaction, so another connection reads.
    let old = schema::open_for_reading(path)?;
    let new = Db::new(schema::open_for_writing(path)?, Default::default());
    // The copy that it makes is as large as the file, so it must not be kept in memory.
    let vacuum = || new.execute_batch("PRAGMA temp_store = FILE; VACUUM");
    match replace_tables(&old, &new).and_then(|()| vacuum()) {
        Err(error) if is_damage(&error) => Ok(false),
        other => Ok(other.map(|()| true)?),
    }
}

fn replace_tables(old: &Connection, new: &Db) -> Result<()> {
    let txn = new.unchecked_transaction()?;
    for table in ["runs", "outbox"] {
        let definition: String =
            new.query_row("SELECT sql FROM sqlite_schema WHERE name = ?", [table], |row| row.get(0))?;
        new.execute_batch(&format!("ALTER TABLE {table} RENAME TO broken_{table}; {definition}"))?;
    }
    let mut segments = known_segments(old)?;
    let mut lanes = old.prepare("SELECT id, tenant, entries FROM lanes")?;
    for lane in lanes.query_map([], |row| row.try_into())? {
        let (lane, tenant, counted): (i64, TenantId, i64) = lane?;
        copy_lane(old, new, lane, counted, segments.entry(tenant).or_default())?;
    }
    for (&tenant, its_segments) in &segments {
        its_segments.keys().try_for_each(|segment| copy_segment(old, new, tenant, *segment))?;
    }
    let version: i64 = new.pragma_query_value(None, "schema_version", |row| row.get(0))?;
    new.execute_batch(
        "PRAGMA writable_schema = ON; DELETE FROM sqlite_schema WHERE name IN ('broken_runs', 'broken_outbox')",
    )?;
    new.pragma_update(None, "schema_version", version + 1)?;
    new.execute_batch("PRAGMA writable_schema = RESET")?;
    txn.commit()
}

/// Shows `visit` the rows up to the first broken page, and says whether there was none.
fn read_until_broken(db: &Connection, sql: &str, values: impl Params, mut visit: impl FnMut(&Row<'_>)) -> Result<bool> {
    let mut query = db.prepare_cached(sql)?;
    let mut rows = query.query(values)?;
    loop {
        match rows.next() {
            Ok(Some(row)) => visit(row),
            Ok(None) => return Ok(true),
            Err(error) if is_damage(&error) => return Ok(false),
            Err(error) => return Err(error),
        }
    }
}

fn known_segments(old: &Connection) -> Result<Segments> {
    let mut segments = Segments::new();
    for sql in [
        "SELECT tenant, id, last FROM runs ORDER BY id",
        "SELECT tenant, id, last FROM runs ORDER BY id DESC",
        "SELECT tenant, run, last FROM journal",
    ] {
        read_until_broken(old, sql, [], |row| {
            segments.entry(TenantId(number(row, 0))).or_default().insert(number(row, 1), number(row, 2));
        })?;
    }
    Ok(segments)
}

/// Copies the sound rows of a lane that has `counted` entries, and adds their segments to the tenant's `segments`.
fn copy_lane(old: &Connection, new: &Db, lane: i64, counted: i64, segments: &mut BTreeMap<i64, i64>) -> Result<()> {
    let mut sound = BTreeMap::<i64, Chunk>::new();
    let lacks_entries =
        |sound: &BTreeMap<i64, Chunk>| sound.values().map(|it| it.entries.len() as i64).sum::<i64>() < counted;
    let mut keep = |row: &Row<'_>| sound.extend(outbox::read(row).ok().map(|chunk| (chunk.last, chunk)));
    read_until_broken(old, "SELECT * FROM outbox WHERE lane = ? ORDER BY last", [lane], &mut keep)?;
    read_until_broken(old, "SELECT * FROM outbox WHERE lane = ? ORDER BY last DESC", [lane], &mut keep)?;

    // Rows between two broken pages are found by looking for those of each segment.
    let mut suspects = BTreeSet::new();
    if lacks_entries(&sound) {
        for (&segment, &last) in segments.iter() {
            let span = [lane, first_position(segment), first_position(last.saturating_add(1))];
            let mut is_whole = true;
            let sql = "SELECT * FROM outbox WHERE lane = ? AND last >= ? AND last < ?";
            let has_ended = read_until_broken(old, sql, span, |row| match outbox::read(row) {
                Ok(chunk) => drop(sound.insert(chunk.last, chunk)),
                Err(_) => is_whole = false,
            })?;
            if !(has_ended && is_whole) {
                suspects.insert((segment, span[2] - 1));
            }
        }
    }
    for chunk in sound.values() {
        outbox::save(new, lane, chunk)?;
        segments.entry(chunk.segment).or_insert(chunk.segment);
    }
    if lacks_entries(&sound) {
        // An empty row has no checksum, so its entries are then restored from its segment, or at least counted.
        let mut stand_in = new.prepare("INSERT OR IGNORE INTO outbox VALUES (?, ?, ?, 0, x'', x'')")?;
        if suspects.is_empty() {
            suspects.insert((NO_SEGMENT, 0));
        }
        suspects
            .into_iter()
            .try_for_each(|(segment, last)| stand_in.execute(params![lane, last, segment]).map(drop))?;
    }
    Ok(())
}

fn copy_segment(old: &Connection, new: &Db, tenant: TenantId, segment: SegmentId) -> Result<()> {
    let mut found = None;
    read_until_broken(old, "SELECT last, events, packed FROM runs WHERE id = ?", [segment], |row| {
        found = Some((number(row, 0), number(row, 1), bytes(row, 2).to_vec()));
    })?;
    match found.filter(|(.., packed)| Segment::expand(tenant, packed).is_ok()) {
        Some((last, events, packed)) => segments::put(new, tenant, segment, last, events, &packed),
        None => Ok(()),
    }
}
