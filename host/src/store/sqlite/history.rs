//! Reading a tenant's journal: backwards for a search, and forwards for a listener.

use rusqlite::{Connection, OptionalExtension, Result, Row, params};

use super::{
    journal,
    rows::{json, page, signed, time, unsigned},
    transaction::Txn,
};
use crate::{
    model::TenantId,
    store::{Followed, Journalled, Page},
};

/// The events whose ids are in `runs`, as far as `wanted` picks and orders them within each run.
fn events_of(
    runs: impl Iterator<Item = Result<Vec<u8>>>,
    wanted: impl Fn(Vec<i64>) -> Vec<i64>,
) -> impl Iterator<Item = Result<i64>> {
    runs.flat_map(move |run| match run {
        Ok(packed) => wanted(journal::ids(&packed)).into_iter().map(Ok).collect(),
        Err(error) => vec![Err(error)],
    })
}

fn load(db: &Connection, ids: impl Iterator<Item = Result<i64>>, limit: usize) -> Result<Page<Journalled>> {
    let mut event =
        db.prepare_cached("SELECT id, source, received_at, invalid, body, origin, routes FROM events WHERE id = ?")?;
    let read = |row: &Row<'_>| {
        Ok(Journalled {
            id: unsigned(row, 0)?,
            source: row.get(1)?,
            received_at: time(row, 2)?,
            invalid: row.get(3)?,
            body: row.get::<_, Vec<u8>>(4)?.into(),
            replay_of: row.get::<_, Option<i64>>(5)?.map(i64::cast_unsigned),
            routes: json(row, 6)?,
        })
    };
    page(ids.map(|id| event.query_row([id?], read)), limit, |event| event.body.len() + 100 * event.routes.len())
}

pub fn before(db: &Connection, tenant: TenantId, before: u64, limit: usize) -> Result<Page<Journalled>> {
    let before = signed(before);
    let mut runs = db.prepare_cached("SELECT ids FROM journal WHERE tenant = ? AND first < ? ORDER BY first DESC")?;
    let runs = runs.query_map(params![tenant, before], |row| row.get(0))?;
    load(db, events_of(runs, |ids| ids.into_iter().rev().filter(|id| *id < before).collect()), limit)
}

/// It also reads the events that are not indexed yet, so that a listener causes no write.
pub fn after(db: &Connection, tenant: TenantId, cursor: Option<u64>, limit: usize) -> Result<Followed> {
    let _one_snapshot = db.unchecked_transaction()?;
    let newest = Txn::last_event(db)?;
    let mut trimmed = db.prepare_cached("SELECT trimmed_to FROM tenants WHERE id = ?")?;
    let trimmed_to = trimmed.query_row([tenant], |row| row.get(0)).optional()?.unwrap_or(0);
    let cursor = cursor.map_or(newest, signed);

    let mut runs = db.prepare_cached(
        "SELECT ids FROM journal
         WHERE tenant = ?1 AND first >= coalesce((SELECT max(first) FROM journal WHERE tenant = ?1 AND first <= ?2), 0)
         ORDER BY first",
    )?;
    let runs = runs.query_map(params![tenant, cursor], |row| row.get(0))?;
    let indexed = events_of(runs, |ids| ids.into_iter().filter(|id| *id > cursor).collect());
    let mut rest = db.prepare_cached(
        "SELECT id FROM events WHERE id > max(?2, (SELECT indexed_to FROM progress)) AND tenant = ?1 ORDER BY id",
    )?;
    let page = load(db, indexed.chain(rest.query_map(params![tenant, cursor], |row| row.get(0))?), limit)?;
    let next = page.items.last().filter(|_| page.more).map_or(newest.cast_unsigned(), |last| last.id);
    Ok(Followed { page, cursor: next, gap: !(trimmed_to..=newest).contains(&cursor) })
}
