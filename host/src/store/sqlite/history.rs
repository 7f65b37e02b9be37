//! Reading a tenant's journal: backwards for a search, and forwards for a listener.

use std::ops::Range;

use bytes::Bytes;
use rusqlite::{OptionalExtension, Result, params};

use super::{
    db::Db,
    journal,
    recent::{Recent, Shared},
    runs,
};
use crate::{
    model::TenantId,
    store::{
        Followed, Journalled, Page,
        format::{packed, page, record::Record, signed},
    },
};

/// The events of these runs that are `wanted`. `arrange` may reorder those of each run.
fn events_of(
    db: &Db,
    ids: impl Iterator<Item = Result<i64>>,
    wanted: Range<i64>,
    arrange: fn(&mut [Result<Journalled>]),
) -> impl Iterator<Item = Result<Journalled>> {
    ids.flat_map(move |run| {
        let mut events = match run.and_then(|run| runs::expand(db, run)) {
            Ok(run) => run.journalled(wanted.clone()).map(|event| Ok(event?)).collect(),
            Err(error) => vec![Err(error)],
        };
        arrange(&mut events);
        events
    })
}

/// It leaves out what is recent.
pub fn before(db: &Db, tenant: TenantId, before: u64, limit: usize) -> Result<Page<Journalled>> {
    let (_snapshot, before) = (db.unchecked_transaction()?, signed(before));
    let mut query = db.prepare_cached("SELECT run FROM journal WHERE tenant = ? AND run < ? ORDER BY run DESC")?;
    let ids = query.query_map(params![tenant, before], |row| row.get(0))?;
    page(events_of(db, ids, 0..before, <[_]>::reverse), limit, Journalled::size)
}

/// It also reads what is recent, so that a listener causes no write.
pub fn after(db: &Db, shared: &Shared, tenant: TenantId, cursor: Option<u64>, limit: usize) -> Result<Followed> {
    let recent = |recent: &Recent| {
        let cursor = cursor.map_or(recent.last_event, signed);
        let events = recent.accounts.get(&tenant).map_or(&[][..], |account| &account.events);
        let unseen = events[events.partition_point(|(id, _)| *id <= cursor)..].iter().take(limit.saturating_add(1));
        (recent.last_event, cursor, unseen.map(|(_, record)| record.clone()).collect::<Vec<Bytes>>())
    };
    let ((newest, cursor, recent), _snapshot) = shared.look(db, recent)?;
    let mut trimmed = db.prepare_cached("SELECT trimmed_to FROM tenants WHERE id = ?")?;
    let trimmed_to = trimmed.query_row([tenant], |row| row.get(0)).optional()?.unwrap_or(0);

    let first = journal::run_of(db, tenant, cursor)?.unwrap_or(0);
    let mut query =
        db.prepare_cached("SELECT run FROM journal WHERE tenant = ? AND run >= ? AND last > ? ORDER BY run")?;
    let folded = events_of(
        db,
        query.query_map(params![tenant, first, cursor], |row| row.get(0))?,
        cursor.saturating_add(1)..i64::MAX,
        |_| {},
    );
    let recent = recent.iter().map(|bytes| Ok(packed::read::<Record<'_>>(bytes)?.journalled()?));
    let page = page(folded.chain(recent), limit, Journalled::size)?;
    let next = page.items.last().filter(|_| page.more).map_or(newest.cast_unsigned(), |last| last.id);
    Ok(Followed { page, cursor: next, gap: !(trimmed_to..=newest).contains(&cursor) })
}
