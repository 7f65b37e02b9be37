//! Clearing damage out of a lane. [`format::salvage`](crate::storage::format::salvage) has the plan.

use rusqlite::{OptionalExtension, Result, params};

use super::{
    attempt_logs,
    db::Db,
    flush, journal,
    outbox::{self, Unreadable},
    segments, settle,
    transaction::Txn,
};
use crate::storage::{
    LaneKey, Settlement,
    damage::Row,
    format::salvage::{self, Obstacle, Survey},
};

pub fn clear(txn: &mut Txn<'_>, key: &LaneKey, obstacle: &Obstacle) -> Result<()> {
    match obstacle {
        Obstacle::Row => rows(txn, key, Vec::new()),
        Obstacle::Events(positions) => {
            settle::settle(txn, key, &salvage::settlements(positions.iter().copied(), txn.db.now()))
        }
    }
}

/// Replaces every damaged row of the lane by dead letters. `settlements` are applied first, so that an entry that is
/// known to have been delivered does not become one.
pub fn rows(txn: &mut Txn<'_>, key: &LaneKey, mut settlements: Vec<Settlement>) -> Result<()> {
    flush::tenant(txn, key.tenant)?;
    let db = txn.db;
    let mut find = db.prepare("SELECT id, entries FROM lanes WHERE tenant = ? AND target = ?")?;
    let found = find.query_row(params![key.tenant, key.target], |row| row.try_into()).optional()?;
    let Some((lane, counted)): Option<(i64, i64)> = found else { return Ok(()) };

    let mut survey = survey(db, lane)?;
    for &(last, _) in &survey.damaged {
        db.record_damage(key.tenant, Row::Outbox { target: key.target.to_string(), last });
        // The plus makes it a scan, since a search could miss a row whose key is out of order.
        db.execute("DELETE FROM outbox WHERE lane = ? AND +last = ?", [lane, last])?;
    }
    let damaged_segments = survey.damaged_segments();
    for &id in &damaged_segments {
        if let Some(segment) = segments::expand(db, key.tenant, id)? {
            survey.restore(id, &segment, &key.target, &attempt_logs::ended(db, id)?);
        }
    }
    survey.make_up_for(counted, db.now());
    survey.restored.iter().try_for_each(|chunk| outbox::save(db, lane, chunk))?;
    db.execute("UPDATE lanes SET entries = ?, bytes = ? WHERE id = ?", [survey.entries, survey.bytes, lane])?;

    settlements.extend(survey.settlements(db.now()));
    settle::settle_sound(txn, key, &settlements)?;
    for segment in damaged_segments {
        if journal::kind_of(db, key.tenant, segment)?.is_none() {
            segments::release(db, key.tenant, segment)?;
        }
    }
    Ok(())
}

fn survey(db: &Db, lane: i64) -> Result<Survey> {
    let mut survey = Survey::default();
    let mut query = db.prepare("SELECT * FROM outbox WHERE lane = ? ORDER BY last")?;
    let mut rows = query.query([lane])?;
    while let Some(row) = rows.next()? {
        match outbox::read(row) {
            Ok(chunk) => survey.count(&chunk),
            Err(Unreadable { last, segment }) => survey.damaged.push((last, segment)),
        }
    }
    Ok(survey)
}
