//! What becomes of entries. A recent one that is simply finished is only logged; all else changes the tables.

use rusqlite::{Result, params};

use super::{
    db::Db,
    dead_letters, fold, ledger, outbox,
    recent::{Account, Logged},
    runs::{self, Finder},
    trails,
    transaction::Txn,
};
use crate::store::{
    LaneKey, Settled, Settlement, Usage,
    format::{
        hour_of, packed,
        record::event_at,
        signed,
        slice::{Applied, Slice},
    },
};

pub fn settle(txn: &mut Txn<'_>, key: &LaneKey, settlements: &[Settlement]) -> Result<()> {
    let (db, hour) = (txn.db, hour_of(txn.db.now()));
    let is_recent = |one: &Settlement, account: &Account| event_at(signed(one.position)) > account.folded_to;
    let Some(account) = txn.recent.account(db, key.tenant)? else { return Ok(()) };
    if settlements.iter().any(|one| is_recent(one, account) && !matches!(one.outcome, Settled::Finished)) {
        fold::tenant(txn, key.tenant)?;
    }
    let Some(account) = txn.recent.account(db, key.tenant)? else { return Ok(()) };
    let (recent, folded): (Vec<_>, Vec<_>) = settlements.iter().partition(|one| is_recent(one, account));
    if !folded.is_empty() {
        settle_folded(db, account, key, folded, hour)?;
    }
    let has_dead_letters = account.has_dead_letters;
    for &Settlement { position, ref note, used, .. } in recent {
        let Some(entry) = account.end(&key.target, position, note, hour, used) else { continue };
        if has_dead_letters {
            dead_letters::supersede(db, key, entry.object, signed(entry.origin))?;
        }
        let (tenant, target, Usage { deliveries, bytes, fuel, .. }) = (key.tenant.0, &key.target, used);
        packed::push(&mut txn.lines, &Logged::End { tenant, target, position, note, hour, deliveries, bytes, fuel });
    }
    Ok(())
}

fn settle_folded(
    db: &Db,
    account: &mut Account,
    key: &LaneKey,
    mut settlements: Vec<&Settlement>,
    hour: i64,
) -> Result<()> {
    let lane = account.lane(db, &key.target)?.id;
    let mut query = db.prepare_cached("SELECT trimmed_to FROM tenants WHERE id = ?")?;
    let trimmed_to = query.query_row([key.tenant], |row| row.get(0))?;
    let mut changes = Changes { trimmed_to, has_dead_letters: account.has_dead_letters, ..Changes::default() };
    // A stable sort, so those of one entry keep their order.
    settlements.sort_by_key(|one| one.position);
    let mut rest = &settlements[..];
    while let Some(next) = rest.first()
        && let Some(mut slice) = outbox::around(db, lane, signed(next.position))?
    {
        let (its, later) = rest.split_at(rest.partition_point(|one| signed(one.position) <= slice.last));
        its.iter().try_for_each(|one| changes.apply(db, key, &mut slice, one))?;
        outbox::save(db, lane, &slice)?;
        rest = later;
    }

    let Changes { ended, bytes, used, mut noted, has_dead_letters, .. } = changes;
    for of_run in ended.chunk_by(|a, b| a.0 == b.0) {
        match of_run[0].0 {
            run if run > trimmed_to => noted += trails::add_endings(db, run, of_run.iter().map(|end| end.1).collect())?,
            run => runs::release(db, key.tenant, run)?,
        }
    }
    account.has_dead_letters = has_dead_letters;
    let (counters, entries) = (&mut account.lane(db, &key.target)?.depth, ended.len() as i64);
    (counters.entries, counters.bytes) = (counters.entries - entries, counters.bytes - bytes);
    db.prepare_cached("UPDATE lanes SET entries = entries - ?, bytes = bytes - ? WHERE id = ?")?
        .execute([entries, bytes, lane])?;
    db.prepare_cached("UPDATE tenants SET journal_bytes = journal_bytes + ? WHERE id = ?")?
        .execute(params![noted, key.tenant])?;
    if used != Usage::default() {
        ledger::add_usage(db, key.tenant, hour, used)?;
    }
    Ok(())
}

/// What is gathered over the folded entries, and written once.
#[derive(Default)]
struct Changes<'a> {
    trimmed_to: i64,
    has_dead_letters: bool,
    events: Finder,
    /// Run, position and note.
    ended: Vec<(i64, (i64, &'a str))>,
    bytes: i64,
    used: Usage,
    noted: i64,
}

impl<'a> Changes<'a> {
    fn apply(&mut self, db: &Db, key: &LaneKey, slice: &mut Slice, one: &'a Settlement) -> Result<()> {
        let (run, position) = (slice.run, signed(one.position));
        match slice.settle(one) {
            None => return Ok(()),
            Some(Applied::Stays) => return self.note_attempt(db, run, position, &one.note),
            Some(Applied::Ended(bytes)) => self.bytes += bytes,
        }
        let cause = if let Settled::Dead(cause) = &one.outcome { Some(cause) } else { None };
        self.used += one.used;
        self.ended.push((run, (position, &one.note)));
        if self.has_dead_letters || cause.is_some() {
            let record = self.events.run(db, run)?.event_of(position)?;
            dead_letters::supersede(db, key, record.object, record.origin())?;
            cause.map_or(Ok(()), |cause| dead_letters::add(db, key, &record, position, cause))?;
            self.has_dead_letters = true;
        }
        Ok(())
    }

    fn note_attempt(&mut self, db: &Db, run: i64, position: i64, note: &str) -> Result<()> {
        if run > self.trimmed_to {
            self.noted += trails::add_attempt(db, run, position, note)?;
        }
        Ok(())
    }
}
