//! Reading a lane: what the outbox has, and then what is recent.

use std::ops::Range;

use foldhash::HashMap;
use rusqlite::{OptionalExtension, Result, Row, params};

use super::{
    db::Db,
    dead_letters, outbox,
    recent::{Lane, Recent, Shared},
    rows::unsigned,
    segments::SegmentCache,
};
use crate::{
    id::{ObjectId, Position},
    storage::{
        Backlog, Entry, LaneKey, LaneRead, Listed, Page,
        format::{Filling, chunk::Chunk, instant, salvage::Obstacle, signed},
    },
};

/// The rows that could hold the positions from `?3` to `?4`, and the object `?5` if one is given.
macro_rules! rows_in_order {
    ($order:literal) => {
        concat!(
            "WITH ours AS (SELECT id FROM lanes WHERE tenant = ?1 AND target = ?2)
             SELECT * FROM outbox
             WHERE lane = (SELECT id FROM ours) AND last >= ?3 AND (?5 IS NULL OR instr(objects, ?5))
               AND last <= coalesce((SELECT min(last) FROM outbox WHERE lane = (SELECT id FROM ours) AND last >= ?4), ?4)
             ORDER BY ",
            $order
        )
    };
}
const FORWARDS: &str = rows_in_order!("last");
const BACKWARDS: &str = rows_in_order!("last DESC");

/// A page, unless damage is in the way.
pub type Read<T> = Result<Result<Page<T>, Obstacle>>;

/// Shows `visit` each row until it returns false or meets damage.
fn visit_rows(
    db: &Db,
    sql: &str,
    key: &LaneKey,
    positions: &Range<Position>,
    object: Option<ObjectId>,
    mut visit: impl FnMut(Chunk) -> Result<Result<bool, Obstacle>>,
) -> Result<Result<(), Obstacle>> {
    let mut query = db.prepare_cached(sql)?;
    let span = [positions.start, positions.end.saturating_sub(1)].map(signed);
    let mut rows =
        query.query(params![key.tenant, key.target, span[0], span[1], object.map(|object| object.0.to_le_bytes())])?;
    while let Some(row) = rows.next()? {
        let Ok(chunk) = outbox::read(row) else { return Ok(Err(Obstacle::Row)) };
        match visit(chunk)? {
            Ok(true) => {}
            stop => return Ok(stop.map(drop)),
        }
    }
    Ok(Ok(()))
}

/// Fills a page from the outbox with `flushed`, and then with what `recent` picks of the recent entries.
fn read_forwards<T>(
    db: &Db,
    shared: &Shared,
    key: &LaneKey,
    flushed: impl Fn() -> Result<Result<Filling<T>, Obstacle>>,
    recent: impl Fn(&Entry) -> Option<(T, usize)>,
) -> Read<T> {
    // A lane that is far behind need not wait for the writer.
    let snapshot = db.unchecked_transaction()?;
    let limit = match flushed()? {
        Ok(filling) if !filling.page.more => filling.limit,
        enough => return Ok(enough.map(|filling| filling.page)),
    };
    drop(snapshot);
    let pick = |all: &Recent| {
        let waiting = all.lane(key).into_iter().flat_map(Lane::waiting);
        Vec::from_iter(waiting.filter_map(&recent).take(limit.saturating_add(1)))
    };
    let (recent, _snapshot) = shared.look(db, pick)?;
    Ok(flushed()?.map(|mut filling| {
        recent.into_iter().all(|(item, bytes)| filling.take(item, bytes));
        filling.page
    }))
}

pub fn read(db: &Db, shared: &Shared, key: &LaneKey, read: &LaneRead) -> Read<Entry> {
    let positions = *read.positions.start()..read.positions.end().saturating_add(1);
    let flushed = || {
        let mut filling = Filling::up_to(read.limit);
        let mut events = SegmentCache::default();
        let visited = visit_rows(db, FORWARDS, key, &positions, read.object, |chunk| {
            let wanted = chunk.entries.iter().filter(|it| read.wants(it.position.cast_unsigned(), it.object));
            Ok(filling.take_entries(&chunk, wanted, events.segment(db, key.tenant, chunk.segment)?))
        })?;
        Ok(visited.map(|()| filling))
    };
    let recent = |entry: &Entry| read.wants(entry.position, entry.object).then(|| (entry.clone(), entry.event.len()));
    read_forwards(db, shared, key, flushed, recent)
}

pub fn list(db: &Db, shared: &Shared, key: &LaneKey, positions: &Range<Position>, limit: usize) -> Read<Listed> {
    let flushed = || {
        let mut filling = Filling::up_to(limit);
        let visited = visit_rows(db, FORWARDS, key, positions, None, |chunk| {
            Ok(Ok(chunk.within(positions).all(|waiting| filling.take(waiting.listed(), 0))))
        })?;
        Ok(visited.map(|()| filling))
    };
    let recent = |&Entry { position, revision, object, .. }: &Entry| {
        positions.contains(&position).then_some((Listed { position, revision, object }, 0))
    };
    read_forwards(db, shared, key, flushed, recent)
}

pub fn read_backwards(
    db: &Db,
    shared: &Shared,
    key: &LaneKey,
    positions: &Range<Position>,
    limit: usize,
) -> Read<Entry> {
    let mut filling = Filling::up_to(limit);
    let take_recent = |recent: &Recent| {
        let waiting = recent.lane(key).into_iter().flat_map(Lane::waiting).rev();
        let mut wanted = waiting.filter(|entry| positions.contains(&entry.position));
        wanted.all(|entry| filling.take(entry.clone(), entry.event.len()))
    };
    let (has_room, _snapshot) = shared.look(db, take_recent)?;
    if !has_room {
        return Ok(Ok(filling.page));
    }
    let mut events = SegmentCache::default();
    let visited = visit_rows(db, BACKWARDS, key, positions, None, |chunk| {
        Ok(filling.take_entries(&chunk, chunk.within(positions).rev(), events.segment(db, key.tenant, chunk.segment)?))
    })?;
    Ok(visited.map(|()| filling.page))
}

/// `recent` is the same lane's, if it was written to since the last flush.
fn read_backlog(db: &Db, row: &Row<'_>, recent: Option<Backlog>) -> Result<Backlog> {
    let (oldest_at, newest) = outbox::ends(db, row.get(4)?)?;
    let oldest = oldest_at.and_then(|at| instant(at).ok());
    // If the newest row cannot be read, the last position that the lane was given stands in.
    let last = newest.map_or(if unsigned(row, 0)? > 0 { unsigned(row, 3)? } else { 0 }, i64::cast_unsigned);
    Ok(match recent {
        Some(recent) => Backlog { oldest: oldest.or(recent.oldest), last: last.max(recent.last), ..recent },
        None => Backlog {
            entries: unsigned(row, 0)?,
            bytes: unsigned(row, 1)?,
            shed: unsigned(row, 2)?,
            oldest,
            last,
            ..Backlog::default()
        },
    })
}

pub fn backlog(db: &Db, shared: &Shared, key: &LaneKey) -> Result<Backlog> {
    let (recent, _snapshot) = shared.look(db, |recent| recent.lane(key).map(Lane::backlog))?;
    let mut query =
        db.prepare_cached("SELECT entries, bytes, shed, last, id FROM lanes WHERE tenant = ? AND target = ?")?;
    let found = query.query_row(params![key.tenant, key.target], |row| read_backlog(db, row, recent)).optional()?;
    Ok(Backlog { dead_letters: dead_letters::count(db, key)?, ..found.unwrap_or_default() })
}

pub fn backlogs(db: &Db, shared: &Shared) -> Result<Vec<(LaneKey, Backlog)>> {
    let recent = |recent: &Recent| {
        let lanes = recent.tenant_states.values().flat_map(|tenant_state| tenant_state.lanes.values());
        HashMap::from_iter(lanes.map(|lane| (lane.id, lane.backlog())))
    };
    let (mut recent, _snapshot) = shared.look(db, recent)?;
    let ids = serde_json::json!(Vec::from_iter(recent.keys())).to_string();
    let mut query = db.prepare_cached(
        "SELECT entries, bytes, shed, last, id, tenant, target FROM lanes
         WHERE (entries > 0 OR shed > 0 OR id IN (SELECT value FROM json_each(?))) AND tenant NOT IN remains ORDER BY id")?;
    let read = |row: &Row<'_>| {
        let key = LaneKey { tenant: row.get(5)?, target: row.get(6)? };
        let backlog = read_backlog(db, row, recent.remove(&row.get::<_, i64>(4)?))?;
        let dead_letters = dead_letters::count(db, &key)?;
        Ok((key, Backlog { dead_letters, ..backlog }))
    };
    let mut all: Vec<_> = query.query_map([ids], read)?.collect::<Result<_>>()?;
    all.retain(|(_, backlog)| backlog.entries > 0 || backlog.shed > 0);
    Ok(all)
}
