//! The notes on what happened to each delivery: any number of attempts, and one ending.

use std::collections::HashSet;

use rusqlite::{OptionalExtension, Result, params};

use super::{
    db::Db,
    journal,
    rows::{bytes, number, text, unsigned},
};
use crate::{
    id::TenantId,
    storage::{
        Trail,
        damage::Row,
        format::{
            record::first_position,
            signed,
            trail::{self, Endings, MAX_ATTEMPT_BYTES},
        },
    },
};

/// Returns the bytes that were added.
pub fn add_attempt(db: &Db, run: i64, position: i64, note: &str) -> Result<i64> {
    let mut query = db.prepare_cached("SELECT octet_length(notes) FROM attempts WHERE run = ? AND position = ?")?;
    let length: i64 = query.query_row([run, position], |row| row.get(0)).optional()?.unwrap_or(0);
    let line = if length < MAX_ATTEMPT_BYTES { format!("{note}\n") } else { String::new() };
    db.prepare_cached(
        "INSERT INTO attempts VALUES (?1, ?2, 1, ?3) ON CONFLICT DO UPDATE SET count = count + 1, notes = notes || ?3",
    )?
    .execute(params![run, position, line])?;
    Ok(line.len() as i64)
}

/// Takes positions and notes, and returns the bytes that were added.
pub fn add_endings(db: &Db, run: i64, endings: Vec<(i64, &str)>) -> Result<i64> {
    let mut added = 0;
    for Endings { first, last, charge, bytes } in trail::pack(endings) {
        db.prepare_cached("INSERT INTO endings VALUES (?, ?, ?, ?, ?)")?
            .execute(params![run, first, last, charge, bytes])?;
        added += charge;
    }
    Ok(added)
}

/// The positions in a run that are known to have ended.
pub fn ended(db: &Db, run: i64) -> Result<HashSet<i64>> {
    let mut query = db.prepare("SELECT packed FROM endings WHERE run = ?")?;
    let rows = query.query_map([run], |row| Ok(trail::ended(bytes(row, 0)).unwrap_or_default()))?;
    Ok(rows.collect::<Result<Vec<_>>>()?.into_iter().flatten().collect())
}

/// Removes those of a run, and returns their bytes.
pub fn remove(db: &Db, run: i64) -> Result<i64> {
    let mut measure = db.prepare_cached(
        "SELECT (SELECT coalesce(sum(octet_length(notes)), 0) FROM attempts WHERE run = ?1),
                (SELECT coalesce(sum(bytes), 0) FROM endings WHERE run = ?1)",
    )?;
    let (attempts, endings): (i64, i64) = measure.query_row([run], |row| row.try_into())?;
    if attempts > 0 {
        db.prepare_cached("DELETE FROM attempts WHERE run = ?")?.execute([run])?;
    }
    db.prepare_cached("DELETE FROM endings WHERE run = ?")?.execute([run])?;
    Ok(attempts + endings)
}

pub fn read(db: &Db, tenant: TenantId, event: u64, routes: usize) -> Result<Vec<Trail>> {
    let _snapshot = db.unchecked_transaction()?;
    let mut trails = Vec::from_iter(std::iter::repeat_with(Trail::default).take(routes));
    let Some(run) = journal::run_of(db, tenant, signed(event))? else { return Ok(trails) };
    let first = first_position(signed(event));
    let (span, index) = ([run, first, first + routes as i64], |position: i64| (position - first) as usize);

    let mut query = db.prepare_cached(
        "SELECT position, count, notes FROM attempts WHERE run = ? AND position >= ? AND position < ?",
    )?;
    let mut rows = query.query(span)?;
    while let Some(row) = rows.next()? {
        trails[index(row.get(0)?)] = Trail { count: unsigned(row, 1)?, notes: text(row, 2) };
    }
    let mut query = db.prepare_cached("SELECT packed, first FROM endings WHERE run = ? AND last >= ? AND first < ?")?;
    let mut rows = query.query(span)?;
    while let Some(row) = rows.next()? {
        if trail::add_endings(&mut trails, first, bytes(row, 0)).is_err() {
            db.note_damage(tenant, Row::Endings(number(row, 1)));
        }
    }
    Ok(trails)
}
