//! The attempt log of each delivery: any number of attempts, and one outcome.

use std::collections::HashSet;

use rusqlite::{OptionalExtension, Result, params};

use super::{
    db::Db,
    journal,
    rows::{bytes, number, text, unsigned},
};
use crate::{
    id::{EventId, TenantId},
    storage::{
        AttemptLog, PackedOutcomes,
        damage::Row,
        format::{
            SegmentId,
            attempt_log::{self, MAX_ATTEMPT_BYTES, Outcomes},
            record::first_position,
        },
    },
};

/// Returns the bytes that were added.
pub fn add_attempt(db: &Db, segment: SegmentId, position: i64, note: &str) -> Result<i64> {
    let mut query = db.prepare_cached("SELECT octet_length(notes) FROM attempts WHERE run = ? AND position = ?")?;
    let length: i64 = query.query_row([segment, position], |row| row.get(0)).optional()?.unwrap_or(0);
    let line = if length < MAX_ATTEMPT_BYTES { format!("{note}\n") } else { String::new() };
    db.prepare_cached(
        "INSERT INTO attempts VALUES (?1, ?2, 1, ?3) ON CONFLICT DO UPDATE SET count = count + 1, notes = notes || ?3",
    )?
    .execute(params![segment, position, line])?;
    Ok(line.len() as i64)
}

/// Takes positions and notes, and returns the bytes that were added.
pub fn add_outcomes(db: &Db, segment: SegmentId, outcomes: Vec<(i64, &str)>) -> Result<i64> {
    let mut added = 0;
    for Outcomes { first, last, charge, bytes } in attempt_log::pack(outcomes) {
        db.prepare_cached("INSERT INTO endings VALUES (?, ?, ?, ?, ?)")?
            .execute(params![segment, first, last, charge, bytes])?;
        added += charge;
    }
    Ok(added)
}

/// The positions in a segment that are known to have ended.
pub fn ended(db: &Db, segment: SegmentId) -> Result<HashSet<i64>> {
    let mut query = db.prepare("SELECT packed FROM endings WHERE run = ?")?;
    let rows = query.query_map([segment], |row| Ok(attempt_log::ended(bytes(row, 0)).unwrap_or_default()))?;
    Ok(rows.collect::<Result<Vec<_>>>()?.into_iter().flatten().collect())
}

/// Removes the attempt logs of a segment, and returns their bytes.
pub fn remove(db: &Db, segment: SegmentId) -> Result<i64> {
    let mut measure = db.prepare_cached(
        "SELECT (SELECT coalesce(sum(octet_length(notes)), 0) FROM attempts WHERE run = ?1),
                (SELECT coalesce(sum(bytes), 0) FROM endings WHERE run = ?1)",
    )?;
    let (attempts, outcomes): (i64, i64) = measure.query_row([segment], |row| row.try_into())?;
    if attempts > 0 {
        db.prepare_cached("DELETE FROM attempts WHERE run = ?")?.execute([segment])?;
    }
    db.prepare_cached("DELETE FROM endings WHERE run = ?")?.execute([segment])?;
    Ok(attempts + outcomes)
}

pub fn read(db: &Db, tenant: TenantId, event: EventId, routes: usize) -> Result<Vec<AttemptLog>> {
    let _snapshot = db.unchecked_transaction()?;
    let mut attempt_logs = Vec::from_iter(std::iter::repeat_with(AttemptLog::default).take(routes));
    let Some(segment) = journal::segment_of(db, tenant, event.to_column())? else { return Ok(attempt_logs) };
    let first = first_position(event.to_column());
    let span = [segment, first, first + routes as i64];
    let index = |position: i64| (position - first) as usize;

    let mut query = db.prepare_cached(
        "SELECT position, count, notes FROM attempts WHERE run = ? AND position >= ? AND position < ?",
    )?;
    let mut rows = query.query(span)?;
    while let Some(row) = rows.next()? {
        attempt_logs[index(row.get(0)?)] = AttemptLog { count: unsigned(row, 1)?, notes: text(row, 2) };
    }
    let mut query = db.prepare_cached("SELECT packed, first FROM endings WHERE run = ? AND last >= ? AND first < ?")?;
    let mut rows = query.query(span)?;
    while let Some(row) = rows.next()? {
        if attempt_log::add_outcomes(&mut attempt_logs, first, bytes(row, 0)).is_err() {
            db.record_damage(tenant, Row::Outcomes(number(row, 1)));
        }
    }
    Ok(attempt_logs)
}

/// The rows of outcomes of the journal's segments that hold the events from `first` to `last`.
pub fn outcomes(db: &Db, tenant: TenantId, first: EventId, last: EventId) -> Result<Vec<PackedOutcomes>> {
    let _snapshot = db.unchecked_transaction()?;
    let oldest = journal::segment_of(db, tenant, first.to_column())?.unwrap_or(0);
    let mut query = db.prepare_cached(
        "SELECT packed FROM journal j CROSS JOIN endings e ON e.run = j.run WHERE tenant = ? AND j.run BETWEEN ? AND ?",
    )?;
    query
        .query_map(params![tenant, oldest, last.to_column()], |row| Ok(PackedOutcomes(bytes(row, 0).to_vec())))?
        .collect()
}
