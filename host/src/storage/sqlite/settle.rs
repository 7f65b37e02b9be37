//! What becomes of entries. A recent one that is simply finished is only logged; all else changes the tables.

use rusqlite::Result;

use super::{
    attempt_logs,
    db::Db,
    dead_letters, flush, journal, ledger, outbox,
    recent::{Logged, TenantState},
    salvage,
    segments::{self, SegmentCache},
    transaction::Txn,
};
use crate::{
    api::Usage,
    storage::{
        LaneKey, Settled, Settlement,
        format::{
            Millis, SegmentId,
            chunk::{Applied, Chunk},
            hour_of,
            letter::Letter,
            packed,
            record::event_at,
            segment::Charge,
            signed,
        },
    },
};

pub fn settle(txn: &mut Txn<'_>, key: &LaneKey, settlements: &[Settlement]) -> Result<()> {
    let left = settle_sound(txn, key, settlements)?;
    if left.is_empty() { Ok(()) } else { salvage::rows(txn, key, left) }
}

/// Returns the settlements that it could not apply, because their rows of the outbox are damaged.
pub fn settle_sound(txn: &mut Txn<'_>, key: &LaneKey, settlements: &[Settlement]) -> Result<Vec<Settlement>> {
    let db = txn.db;
    let hour = hour_of(txn.db.now());
    let is_recent =
        |one: &Settlement, tenant_state: &TenantState| event_at(signed(one.position)) > tenant_state.flushed_to;
    let Some(tenant_state) = txn.recent.tenant_state(db, key.tenant)? else { return Ok(Vec::new()) };
    if settlements.iter().any(|one| is_recent(one, tenant_state) && !matches!(one.outcome, Settled::Finished)) {
        flush::tenant(txn, key.tenant)?;
    }
    let Some(tenant_state) = txn.recent.tenant_state(db, key.tenant)? else { return Ok(Vec::new()) };
    let (recent, flushed): (Vec<_>, Vec<_>) = settlements.iter().partition(|one| is_recent(one, tenant_state));
    let left = if flushed.is_empty() { Vec::new() } else { settle_flushed(db, tenant_state, key, flushed, hour)? };
    let has_dead_letters = tenant_state.has_dead_letters;
    for &Settlement { position, ref note, used, .. } in recent {
        let Some(entry) = tenant_state.end(&key.target, position, note, hour, used) else { continue };
        if has_dead_letters {
            dead_letters::supersede(db, key, entry.object, entry.origin.to_column())?;
        }
        let tenant = key.tenant.0;
        let target = &key.target;
        let Usage { deliveries, bytes, fuel, .. } = used;
        packed::push(&mut txn.lines, &Logged::End { tenant, target, position, note, hour, deliveries, bytes, fuel });
    }
    Ok(left)
}

fn settle_flushed(
    db: &Db,
    tenant_state: &mut TenantState,
    key: &LaneKey,
    mut settlements: Vec<&Settlement>,
    hour: Millis,
) -> Result<Vec<Settlement>> {
    let lane = tenant_state.lane(db, &key.target)?.id;
    let mut changes = Changes { has_dead_letters: tenant_state.has_dead_letters, ..Changes::default() };
    let mut left = Vec::new();
    // A stable sort, so those of one entry keep their order.
    settlements.sort_by_key(|one| one.position);
    let mut rest = &settlements[..];
    while let Some(next) = rest.first()
        && let Some(row) = outbox::around(db, lane, signed(next.position))?
    {
        let Ok(mut chunk) = row else {
            left.extend(rest.iter().copied().cloned());
            break;
        };
        let (its, later) = rest.split_at(rest.partition_point(|one| signed(one.position) <= chunk.last).max(1));
        its.iter().try_for_each(|one| changes.apply(db, key, &mut chunk, one))?;
        outbox::save(db, lane, &chunk)?;
        rest = later;
    }

    let Changes { ended, bytes, used, mut noted, has_dead_letters, .. } = changes;
    for of_segment in ended.chunk_by(|a, b| a.0 == b.0) {
        let segment = of_segment[0].0;
        match journal::kind_of(db, key.tenant, segment)? {
            Some(kind) => {
                noted.add(kind, attempt_logs::add_outcomes(db, segment, of_segment.iter().map(|end| end.1).collect())?)
            }
            None => segments::release(db, key.tenant, segment)?,
        }
    }
    tenant_state.has_dead_letters = has_dead_letters;
    let counters = &mut tenant_state.lane(db, &key.target)?.depth;
    let entries = ended.len() as i64;
    counters.entries -= entries;
    counters.bytes -= bytes;
    db.prepare_cached("UPDATE lanes SET entries = entries - ?, bytes = bytes - ? WHERE id = ?")?
        .execute([entries, bytes, lane])?;
    journal::charge(db, key.tenant, noted)?;
    if used != Usage::default() {
        ledger::add_usage(db, key.tenant, hour, used)?;
    }
    Ok(left)
}

/// What is gathered over the flushed entries, and written once.
#[derive(Default)]
struct Changes<'a> {
    has_dead_letters: bool,
    events: SegmentCache,
    /// The segment, the position and the line of the attempt log.
    ended: Vec<(i64, (i64, &'a str))>,
    bytes: i64,
    used: Usage,
    noted: Charge,
}

impl<'a> Changes<'a> {
    fn apply(&mut self, db: &Db, key: &LaneKey, chunk: &mut Chunk, one: &'a Settlement) -> Result<()> {
        let segment = chunk.segment;
        let position = signed(one.position);
        let entry = match chunk.settle(one) {
            None => return Ok(()),
            Some(Applied::Stays) if one.note.is_empty() => return Ok(()),
            Some(Applied::Stays) => return self.record_attempt(db, key, segment, position, &one.note),
            Some(Applied::Ended(entry)) => entry,
        };
        self.bytes += entry.bytes;
        self.used += one.used;
        self.ended.push((segment, (position, &one.note)));
        let cause = if let Settled::Dead(cause) = &one.outcome { Some(cause) } else { None };
        // The event is read only if a dead letter needs it.
        if cause.is_none() && !(self.has_dead_letters && dead_letters::is_newest_of(db, key, entry.object)?) {
            return Ok(());
        }
        let record = self.events.segment(db, key.tenant, segment)?.and_then(|segment| segment.event_of(position).ok());
        let origin = record.as_ref().map_or(event_at(position), |record| record.origin());
        dead_letters::supersede(db, key, entry.object, origin)?;
        if let Some(cause) = cause {
            dead_letters::add(db, key.tenant, &Letter::of(&key.target, &entry, record.as_ref(), cause, db.now()))?;
            self.has_dead_letters = true;
        }
        Ok(())
    }

    fn record_attempt(&mut self, db: &Db, key: &LaneKey, segment: SegmentId, position: i64, note: &str) -> Result<()> {
        if let Some(kind) = journal::kind_of(db, key.tenant, segment)? {
            self.noted.add(kind, attempt_logs::add_attempt(db, segment, position, note)?);
        }
        Ok(())
    }
}
