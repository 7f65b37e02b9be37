//! Moves what is recent into the tables: for each tenant a few segments, and the entries that still wait.

use rusqlite::{Result, params};

use super::{activity, attempt_logs, db::Db, journal, ledger, outbox, recent::TenantState, segments, transaction::Txn};
use crate::{
    api::Usage,
    id::TenantId,
    storage::format::{
        record::first_position,
        segment::{self, Charge, Packed, SegmentCounts},
    },
};

pub fn all(txn: &mut Txn<'_>) -> Result<()> {
    let mut tenants = Vec::from_iter(txn.recent.tenant_states.keys().copied());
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
    let Some(mut tenant_state) = txn.recent.tenant_states.remove(&tenant) else { return Ok(()) };
    let Some(last) = tenant_state.events.last().map(|event| event.id) else { return Ok(()) };
    let db = txn.db;
    let events = std::mem::take(&mut tenant_state.events);
    let mut counts = SegmentCounts::default();
    let mut charged = Charge::default();
    let mut segments = 0;
    for segment in segment::split(&events) {
        let packed = counts.pack(tenant, segment)?;
        charged.add(packed.kind, write_segment(db, tenant, &tenant_state, &packed)?);
        segments += 1;
    }

    let mut update = db.prepare_cached("UPDATE lanes SET entries = ?, bytes = ?, shed = ?, last = ? WHERE id = ?")?;
    for lane in tenant_state.lanes.values() {
        update.execute([lane.depth.entries, lane.depth.bytes, lane.depth.shed, lane.depth.last, lane.id])?;
    }
    for (source, counts) in counts.activity {
        activity::add(db, tenant, source, counts)?;
    }
    for (hour, events) in counts.events_in_hour {
        tenant_state.usage.entry(hour).or_default().events += events;
    }
    for (hour, used) in tenant_state.usage.into_iter().filter(|(_, used)| *used != Usage::default()) {
        ledger::add_usage(db, tenant, hour, used)?;
    }
    db.prepare_cached("UPDATE tenants SET folded_to = ? WHERE id = ?")?.execute(params![last, tenant])?;
    journal::charge(db, tenant, charged)?;
    // More than was added, so that a journal over its bound shrinks, but not so much that one commit takes long.
    journal::trim(db, tenant, 2 * segments + 100)
}

/// Returns what the journal is charged.
fn write_segment(db: &Db, tenant: TenantId, tenant_state: &TenantState, packed: &Packed) -> Result<i64> {
    let Packed { first: segment, last, events, newest_at, kind, charge: bytes, .. } = *packed;
    segments::put(db, tenant, segment, last, events, &packed.bytes)?;
    db.prepare_cached("INSERT INTO journal VALUES (?, ?, ?, ?, ?, ?)")?.execute(params![
        tenant,
        segment,
        last,
        newest_at,
        bytes,
        kind as i64
    ])?;

    let mut outcomes = Vec::new();
    for lane in tenant_state.lanes.values() {
        let [from, to] = [segment, last + 1]
            .map(|event| lane.recent.partition_point(|(entry, _)| entry.position < first_position(event) as u64));
        let entries = lane.recent[from..to].iter();
        outcomes.extend(entries.clone().filter_map(|(entry, end)| Some((entry.position as i64, end.as_deref()?))));
        outbox::add(db, lane.id, segment, entries.filter(|(_, end)| end.is_none()).map(|(entry, _)| entry))?;
    }
    Ok(bytes + attempt_logs::add_outcomes(db, segment, outcomes)?)
}
