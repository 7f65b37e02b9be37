//! Removing single events.

use std::collections::BTreeSet;

use async_trait::async_trait;
use rusqlite::params;

use super::{Sqlite, db::Db, flush, rows::bytes, segments, transaction::Txn};
use crate::{
    id::{EventId, TenantId},
    storage::{
        Erasure, Result, StoredSegment,
        erasure::SEGMENTS_PER_READ,
        format::{SegmentId, attempt_log, record::first_position},
        queue::{EVENT_BYTES, Weight},
    },
};

/// The newest segment below `?2`, whose first position is `?3`, that is in the tenant's journal or behind one of its lanes.
const NEXT_SEGMENT: &str = "
    SELECT max(run) FROM (
        SELECT max(run) AS run FROM journal WHERE tenant = ?1 AND run < ?2
        UNION ALL
        SELECT (SELECT run FROM outbox WHERE lane = lanes.id AND last < ?3 ORDER BY last DESC LIMIT 1)
        FROM lanes WHERE tenant = ?1)
    WHERE run < ?2";

#[async_trait]
impl Erasure for Sqlite {
    async fn stored_segments(&self, tenant: TenantId, before: EventId) -> Result<Vec<StoredSegment>> {
        if before == EventId::MAX {
            self.catch_up(Some(tenant)).await?;
        }
        self.query_pool.read(move |db| read(db, tenant, before.to_column())).await
    }

    async fn erase_events(&self, tenant: TenantId, segment: EventId, events: BTreeSet<EventId>) -> Result<()> {
        let erase = move |txn: &mut Txn<'_>| {
            // The log has a copy of a recent event until every tenant is flushed.
            flush::all(txn)?;
            rewrite(txn.db, tenant, segment.to_column(), &events)
        };
        self.writer.write(Weight::of(tenant, 32 * EVENT_BYTES), erase).await
    }
}

fn read(db: &Db, tenant: TenantId, mut before: SegmentId) -> rusqlite::Result<Vec<StoredSegment>> {
    let _snapshot = db.unchecked_transaction()?;
    let mut next = db.prepare_cached(NEXT_SEGMENT)?;
    let mut found = Vec::new();
    while found.len() < SEGMENTS_PER_READ {
        let position = before.saturating_mul(first_position(1));
        let Some(segment) = next.query_row(params![tenant, before, position], |row| row.get(0))? else { break };
        found.push(segments::expand(db, tenant, segment)?.unwrap_or_default().stored(segment));
        before = segment;
    }
    Ok(found)
}

/// What the journal is charged stays as it is, so notes are overwritten with as many spaces.
fn rewrite(db: &Db, tenant: TenantId, segment: SegmentId, erased: &BTreeSet<EventId>) -> rusqlite::Result<()> {
    let Some((last, _)) = segments::extent(db, segment)? else { return Ok(()) };
    let Some(whole) = segments::expand(db, tenant, segment)? else { return Ok(()) };
    let (events, packed) = whole.without(tenant, erased);
    segments::put(db, tenant, segment, last, events, &packed)?;

    let mut blank = db.prepare_cached(
        "UPDATE attempts SET notes = printf('%*s', octet_length(notes), '') WHERE run = ? AND position >= ? AND position < ?",
    )?;
    for event in erased.iter().map(|event| event.to_column()) {
        blank.execute([segment, first_position(event), first_position(event + 1)])?;
    }
    let rows: Vec<(i64, Vec<u8>)> = db
        .prepare_cached("SELECT rowid, packed FROM endings WHERE run = ?")?
        .query_map([segment], |row| Ok((row.get(0)?, attempt_log::without(bytes(row, 1), erased))))?
        .collect::<rusqlite::Result<_>>()?;
    let mut replace = db.prepare_cached("UPDATE endings SET packed = ?2 WHERE rowid = ?1")?;
    rows.into_iter().try_for_each(|row| replace.execute(row).map(drop))
}
