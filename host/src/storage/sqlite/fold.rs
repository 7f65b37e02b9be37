//! Moves what is recent into the tables: for each tenant a few runs, and the entries that still wait.

use rusqlite::{Result, params};

use super::{activity, db::Db, journal, ledger, outbox, recent::Account, runs, trails, transaction::Txn};
use crate::{
    api::Usage,
    id::TenantId,
    storage::format::{
        record::first_position,
        run::{self, Charge, Packed, Tally},
    },
};

pub fn all(txn: &mut Txn<'_>) -> Result<()> {
    let mut tenants = Vec::from_iter(txn.recent.accounts.keys().copied());
    tenants.sort_unstable();
    tenants.into_iter().try_for_each(|id| tenant(txn, id))?;
    for after_event in std::mem::take(&mut txn.recent.damaged) {
        txn.db.execute("INSERT OR IGNORE INTO damaged_log VALUES (?)", [after_event])?;
    }
    if std::mem::take(&mut txn.recent.bytes) + std::mem::take(&mut txn.lines).len() > 0 {
        txn.db.prepare_cached("DELETE FROM log")?.execute([])?;
        txn.db.prepare_cached("UPDATE progress SET last_event = ?")?.execute([txn.recent.last_event])?;
    }
    Ok(())
}

/// Afterwards the tables alone tell all about the tenant, and its rows may be changed.
pub fn tenant(txn: &mut Txn<'_>, tenant: TenantId) -> Result<()> {
    let Some(mut account) = txn.recent.accounts.remove(&tenant) else { return Ok(()) };
    let Some(last) = account.events.last().map(|event| event.id) else { return Ok(()) };
    let (db, events) = (txn.db, std::mem::take(&mut account.events));
    let (mut tally, mut charged, mut runs) = (Tally::default(), Charge::default(), 0);
    for run in run::split(&events) {
        let packed = tally.pack(tenant, run)?;
        charged.add(packed.kind, write_run(db, tenant, &account, &packed)?);
        runs += 1;
    }

    let mut update = db.prepare_cached("UPDATE lanes SET entries = ?, bytes = ?, shed = ?, last = ? WHERE id = ?")?;
    for lane in account.lanes.values() {
        update.execute([lane.depth.entries, lane.depth.bytes, lane.depth.shed, lane.depth.last, lane.id])?;
    }
    for (source, [at, accepted, invalid]) in tally.activity {
        activity::add(db, tenant, source, at, [accepted, invalid, 0])?;
    }
    for (hour, events) in tally.events_in_hour {
        account.usage.entry(hour).or_default().events += events;
    }
    for (hour, used) in account.usage.into_iter().filter(|(_, used)| *used != Usage::default()) {
        ledger::add_usage(db, tenant, hour, used)?;
    }
    db.prepare_cached("UPDATE tenants SET folded_to = ? WHERE id = ?")?.execute(params![last, tenant])?;
    journal::charge(db, tenant, charged)?;
    // More than was added, so that a journal over its bound shrinks, but not so much that one commit takes long.
    journal::trim(db, tenant, 2 * runs + 100)
}

/// Returns what the journal is charged.
fn write_run(db: &Db, tenant: TenantId, account: &Account, packed: &Packed) -> Result<i64> {
    let Packed { first: run, last, events, newest_at, kind, charge: bytes, .. } = *packed;
    runs::put(db, tenant, run, last, events, &packed.bytes)?;
    db.prepare_cached("INSERT INTO journal VALUES (?, ?, ?, ?, ?, ?)")?.execute(params![
        tenant,
        run,
        last,
        newest_at,
        bytes,
        kind as i64
    ])?;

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
