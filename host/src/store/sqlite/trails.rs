//! The notes on what happened to each delivery.

use rusqlite::{Connection, OptionalExtension, Result, params};

use super::{
    outbox::EVENT_SHIFT,
    rows::{signed, unsigned},
};
use crate::store::Trail;

/// Beyond this, only the note on how the delivery ended is kept.
const MAX_BYTES: i64 = 64 << 10;

/// Returns the bytes that were added.
pub fn add(db: &Connection, position: i64, note: &str, is_last: bool) -> Result<i64> {
    let line = format!("{note}\n");
    if db.prepare_cached("INSERT OR IGNORE INTO trails VALUES (?, 1, ?)")?.execute(params![position, line])? == 1 {
        return Ok(line.len() as i64);
    }
    let length: i64 = db
        .prepare_cached("SELECT octet_length(notes) FROM trails WHERE position = ?")?
        .query_row([position], |row| row.get(0))?;
    let line = if is_last || length < MAX_BYTES { &line } else { "" };
    db.prepare_cached("UPDATE trails SET count = count + 1, notes = notes || ? WHERE position = ?")?
        .execute(params![line, position])?;
    Ok(line.len() as i64)
}

/// Removes the trails of these events, which are in ascending order, and returns their bytes.
pub fn remove(db: &Connection, events: &[i64]) -> Result<i64> {
    let mut measure =
        db.prepare_cached("SELECT coalesce(sum(octet_length(notes)), 0) FROM trails WHERE position BETWEEN ? AND ?")?;
    let mut delete = db.prepare_cached("DELETE FROM trails WHERE position BETWEEN ? AND ?")?;
    let mut bytes = 0;
    // Other tenants' events lie in the gaps.
    for stretch in events.chunk_by(|a, b| a + 1 == *b) {
        let (first, beyond) = (stretch[0], stretch[0] + stretch.len() as i64);
        let positions = [first << EVENT_SHIFT, (beyond << EVENT_SHIFT) - 1];
        bytes += measure.query_row(positions, |row| row.get::<_, i64>(0))?;
        delete.execute(positions)?;
    }
    Ok(bytes)
}

pub fn read(db: &Connection, event: u64, routes: usize) -> Result<Vec<Trail>> {
    let mut query = db.prepare_cached("SELECT count, notes FROM trails WHERE position = ?")?;
    let read = |position| {
        query.query_row([position], |row| Ok(Trail { count: unsigned(row, 0)?, notes: row.get(1)? })).optional()
    };
    (signed(event) << EVENT_SHIFT..).take(routes).map(read).map(|trail| trail.map(Option::unwrap_or_default)).collect()
}
