//! Moves what is recent into the tables: for each tenant a few runs, and the entries that still wait.

use std::collections::BTreeMap;

use bytes::Bytes;
use rusqlite::{Connection, Result, params};

use super::{
    journal, ledger, outbox, packed,
    recent::Account,
    record::{Record, first_position},
    runs, trails,
    transaction::Txn,
};
use crate::{model::TenantId, store::Usage};

/// A run is expanded whole to read one event, and leaves the journal whole.
const RUN_BYTES: usize = 64 << 10;
const RUN_EVENTS: usize = 100;
/// Charged for each event beside its record, so that tiny ones are bounded too.
const EVENT_BYTES: usize = 64;

pub fn all(txn: &mut Txn<'_>) -> Result<()> {
    let mut tenants = Vec::from_iter(txn.recent.accounts.keys().copied());
    tenants.sort_unstable();
    tenants.into_iter().try_for_each(|id| tenant(txn, id))?;
    if std::mem::take(&mut txn.recent.bytes) + std::mem::take(&mut txn.lines).len() > 0 {
        txn.db.prepare_cached("DELETE FROM log")?.execute([])?;
        txn.db.prepare_cached("UPDATE progress SET last_event = ?")?.execute([txn.recent.last_event])?;
    }
    Ok(())
}

/// Afterwards the tables alone tell all about the tenant, and its rows may be changed.
pub fn tenant(txn: &mut Txn<'_>, tenant: TenantId) -> Result<()> {
    let Some(mut account) = txn.recent.accounts.remove(&tenant) else { return Ok(()) };
    let Some(&(last, _)) = account.events.last() else { return Ok(()) };
    let (db, events) = (txn.db, std::mem::take(&mut account.events));
    let (mut rest, mut tally, mut charged, mut runs) = (&events[..], Tally::default(), 0, 0);
    while !rest.is_empty() {
        let (run, later) = rest.split_at(run_length(rest));
        charged += write_run(db, tenant, &account, run, &mut tally)?;
        (rest, runs) = (later, runs + 1);
    }

    let mut update = db.prepare_cached("UPDATE lanes SET entries = ?, bytes = ?, shed = ?, last = ? WHERE id = ?")?;
    for lane in account.lanes.values() {
        update.execute([lane.entries, lane.bytes, lane.shed, lane.last, lane.id])?;
    }
    for (source, [at, accepted, invalid]) in tally.activity {
        journal::add_activity(db, tenant, source, at, [accepted, invalid, 0])?;
    }
    for (hour, events) in tally.events_in_hour {
        account.usage.entry(hour).or_default().events += events;
    }
    for (hour, used) in account.usage.into_iter().filter(|(_, used)| *used != Usage::default()) {
        ledger::add_usage(db, tenant, hour, used)?;
    }
    db.prepare_cached("UPDATE tenants SET folded_to = ?, journal_bytes = journal_bytes + ? WHERE id = ?")?
        .execute(params![last, charged, tenant])?;
    // More than was added, so that a journal over its bound shrinks, but not so much that one commit takes long.
    journal::trim(db, tenant, 2 * runs + 100)
}

fn run_length(events: &[(i64, Bytes)]) -> usize {
    let mut bytes = 0;
    let fits = |(_, record): &&(i64, Bytes)| {
        bytes += record.len();
        bytes <= RUN_BYTES
    };
    events.iter().take(RUN_EVENTS).take_while(fits).count().max(1)
}

#[derive(Default)]
struct Tally<'a> {
    /// For each source its last event's time, and how many were valid and invalid.
    activity: BTreeMap<&'a str, [i64; 3]>,
    events_in_hour: BTreeMap<i64, u64>,
}

impl<'a> Tally<'a> {
    fn count(&mut self, record: &Record<'a>) {
        let (seen, invalid) = (self.activity.entry(record.source).or_default(), i64::from(record.invalid.is_some()));
        *seen = [record.received_at, seen[1] + 1 - invalid, seen[2] + invalid];
        if invalid == 0 {
            *self.events_in_hour.entry(ledger::hour_of(record.received_at)).or_default() += 1;
        }
    }
}

/// Returns what the journal is charged.
fn write_run<'a>(
    db: &Connection,
    tenant: TenantId,
    account: &Account,
    events: &'a [(i64, Bytes)],
    tally: &mut Tally<'a>,
) -> Result<i64> {
    let (run, last, mut newest_at) = (events[0].0, events[events.len() - 1].0, 0);
    for (_, bytes) in events {
        let record: Record<'_> = packed::read(bytes)?;
        newest_at = record.received_at;
        if record.copy_of.is_none() {
            tally.count(&record);
        }
    }
    let records = Vec::from_iter(events.iter().map(|(_, bytes)| &bytes[..]));
    runs::put(db, run, last, &records)?;
    let bytes = records.iter().map(|record| record.len() + EVENT_BYTES).sum::<usize>() as i64;
    db.prepare_cached("INSERT INTO journal VALUES (?, ?, ?, ?, ?)")?
        .execute(params![tenant, run, last, newest_at, bytes])?;

    let mut endings = Vec::new();
    for lane in account.lanes.values() {
        let [from, to] = [run, last + 1]
            .map(|event| lane.recent.partition_point(|(entry, _)| entry.position < first_position(event) as u64));
        let entries = lane.recent[from..to].iter();
        endings.extend(entries.clone().filter_map(|(entry, end)| Some((entry.position as i64, end.as_deref()?))));
        outbox::add(db, lane.id, run, entries.filter(|(_, end)| end.is_none()).map(|(entry, _)| entry))?;
    }
    Ok(bytes + trails::add_endings(db, run, endings)?)
}
