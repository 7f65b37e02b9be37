//! What becomes of entries. A recent one that is simply finished is only logged; all else changes the tables.

use rusqlite::Result;

use super::{
    db::Db,
    dead_letters, fold, journal, ledger, outbox,
    recent::{Account, Logged},
    runs::{self, Finder},
    salvage, trails,
    transaction::Txn,
};
use crate::{
    api::Usage,
    storage::{
        LaneKey, Settled, Settlement,
        format::{
            hour_of,
            letter::Letter,
            packed,
            record::event_at,
            run::Charge,
            signed,
            slice::{Applied, Slice},
        },
    },
};

pub fn settle(txn: &mut Txn<'_>, key: &LaneKey, settlements: &[Settlement]) -> Result<()> {
    let left = settle_sound(txn, key, settlements)?;
    if left.is_empty() { Ok(()) } else { salvage::rows(txn, key, left) }
}

/// Returns the settlements that it could not apply, because their rows of the outbox are damaged.
pub fn settle_sound(txn: &mut Txn<'_>, key: &LaneKey, settlements: &[Settlement]) -> Result<Vec<Settlement>> {
    let (db, hour) = (txn.db, hour_of(txn.db.now()));
    let is_recent = |one: &Settlement, account: &Account| event_at(signed(one.position)) > account.folded_to;
    let Some(account) = txn.recent.account(db, key.tenant)? else { return Ok(Vec::new()) };
    if settlements.iter().any(|one| is_recent(one, account) && !matches!(one.outcome, Settled::Finished)) {
        fold::tenant(txn, key.tenant)?;
    }
    let Some(account) = txn.recent.account(db, key.tenant)? else { return Ok(Vec::new()) };
    let (recent, folded): (Vec<_>, Vec<_>) = settlements.iter().partition(|one| is_recent(one, account));
    let left = if folded.is_empty() { Vec::new() } else { settle_folded(db, account, key, folded, hour)? };
    let has_dead_letters = account.has_dead_letters;
    for &Settlement { position, ref note, used, .. } in recent {
        let Some(entry) = account.end(&key.target, position, note, hour, used) else { continue };
        if has_dead_letters {
            dead_letters::supersede(db, key, entry.object, signed(entry.origin))?;
        }
        let (tenant, target, Usage { deliveries, bytes, fuel, .. }) = (key.tenant.0, &key.target, used);
        packed::push(&mut txn.lines, &Logged::End { tenant, target, position, note, hour, deliveries, bytes, fuel });
    }
    Ok(left)
}

fn settle_folded(
    db: &Db,
    account: &mut Account,
    key: &LaneKey,
    mut settlements: Vec<&Settlement>,
    hour: i64,
) -> Result<Vec<Settlement>> {
    let lane = account.lane(db, &key.target)?.id;
    let mut changes = Changes { has_dead_letters: account.has_dead_letters, ..Changes::default() };
    let mut left = Vec::new();
    // A stable sort, so those of one entry keep their order.
    settlements.sort_by_key(|one| one.position);
    let mut rest = &settlements[..];
    while let Some(next) = rest.first()
        && let Some(row) = outbox::around(db, lane, signed(next.position))?
    {
        let Ok(mut slice) = row else {
            left.extend(rest.iter().copied().cloned());
            break;
        };
        let (its, later) = rest.split_at(rest.partition_point(|one| signed(one.position) <= slice.last).max(1));
        its.iter().try_for_each(|one| changes.apply(db, key, &mut slice, one))?;
        outbox::save(db, lane, &slice)?;
        rest = later;
    }

    let Changes { ended, bytes, used, mut noted, has_dead_letters, .. } = changes;
    for of_run in ended.chunk_by(|a, b| a.0 == b.0) {
        let run = of_run[0].0;
        match journal::kind_of(db, key.tenant, run)? {
            Some(kind) => noted.add(kind, trails::add_endings(db, run, of_run.iter().map(|end| end.1).collect())?),
            None => runs::release(db, key.tenant, run)?,
        }
    }
    account.has_dead_letters = has_dead_letters;
    let (counters, entries) = (&mut account.lane(db, &key.target)?.depth, ended.len() as i64);
    (counters.entries, counters.bytes) = (counters.entries - entries, counters.bytes - bytes);
    db.prepare_cached("UPDATE lanes SET entries = entries - ?, bytes = bytes - ? WHERE id = ?")?
        .execute([entries, bytes, lane])?;
    journal::charge(db, key.tenant, noted)?;
    if used != Usage::default() {
        ledger::add_usage(db, key.tenant, hour, used)?;
    }
    Ok(left)
}

/// What is gathered over the folded entries, and written once.
#[derive(Default)]
struct Changes<'a> {
    has_dead_letters: bool,
    events: Finder,
    /// Run, position and note.
    ended: Vec<(i64, (i64, &'a str))>,
    bytes: i64,
    used: Usage,
    noted: Charge,
}

impl<'a> Changes<'a> {
    fn apply(&mut self, db: &Db, key: &LaneKey, slice: &mut Slice, one: &'a Settlement) -> Result<()> {
        let (run, position) = (slice.run, signed(one.position));
        let entry = match slice.settle(one) {
            None => return Ok(()),
            Some(Applied::Stays) => return self.note_attempt(db, key, run, position, &one.note),
            Some(Applied::Ended(entry)) => entry,
        };
        self.bytes += entry.bytes;
        self.used += one.used;
        self.ended.push((run, (position, &one.note)));
        let cause = if let Settled::Dead(cause) = &one.outcome { Some(cause) } else { None };
        // The event is read only if a dead letter needs it.
        if cause.is_none() && !(self.has_dead_letters && dead_letters::is_newest_of(db, key, entry.object)?) {
            return Ok(());
        }
        let record = self.events.run(db, key.tenant, run)?.and_then(|run| run.event_of(position).ok());
        let origin = record.as_ref().map_or(event_at(position), |record| record.origin());
        dead_letters::supersede(db, key, entry.object, origin)?;
        if let Some(cause) = cause {
            dead_letters::add(db, key.tenant, &Letter::of(&key.target, &entry, record.as_ref(), cause, db.now()))?;
            self.has_dead_letters = true;
        }
        Ok(())
    }

    fn note_attempt(&mut self, db: &Db, key: &LaneKey, run: i64, position: i64, note: &str) -> Result<()> {
        if let Some(kind) = journal::kind_of(db, key.tenant, run)? {
            self.noted.add(kind, trails::add_attempt(db, run, position, note)?);
        }
        Ok(())
    }
}
