//! Queues copies of journalled events and dead letters.

use std::collections::HashSet;

use rusqlite::Result;

use super::{
    db::Db,
    dead_letters::{self, LetterRow},
    intake, journal, outbox,
    recent::Lane,
    segments::SegmentCache,
    transaction::Txn,
};
use crate::{
    api::{Replayed, Skip},
    id::{ObjectId, Position, TenantId},
    storage::{
        LaneKey, Replay, Stored,
        format::{
            intake::demands,
            replay::{self, Original},
            signed,
        },
    },
};

pub fn queue(txn: &mut Txn<'_>, key: &LaneKey, replays: &[Replay], newest_seen: Option<Position>) -> Result<Replayed> {
    let db = txn.db;
    let tenant = key.tenant;
    let mut events = SegmentCache::default();
    let Some(tenant_state) = txn.recent.tenant_state(db, tenant)? else { return Ok(Replayed::default()) };
    let unseen = newest_seen.map(|seen| objects_beyond(db, tenant_state.lane(db, &key.target)?, seen)).transpose()?;
    let original = |of| find(db, &mut events, tenant, of);
    replay::queue(tenant, db.now(), replays, unseen, original, |of, event, arrival| {
        if intake::first_without_room(txn, &demands(std::slice::from_ref(event)))?.is_some() {
            return Ok(false);
        }
        intake::insert(txn, event, arrival)?;
        if let Stored::DeadLetter(id) = of {
            dead_letters::remove(db, tenant, id)?;
        }
        Ok(true)
    })
}

fn objects_beyond(db: &Db, lane: &Lane, seen: Position) -> Result<HashSet<ObjectId>> {
    let mut objects =
        HashSet::from_iter(lane.waiting().filter(|entry| entry.position > seen).map(|entry| entry.object));
    let mut query = db.prepare_cached("SELECT * FROM outbox WHERE lane = ? AND last > ?")?;
    // The entries of a damaged row are never delivered, so they overtake nothing.
    for chunk in query.query_map([lane.id, signed(seen)], |row| Ok(outbox::read(row).ok()))? {
        objects.extend(chunk?.iter().flat_map(|chunk| chunk.objects_beyond(signed(seen))));
    }
    Ok(objects)
}

fn find(db: &Db, events: &mut SegmentCache, tenant: TenantId, stored: Stored) -> Result<Result<Original, Skip>> {
    Ok(match stored {
        Stored::Journalled(id) => match journal::segment_of(db, tenant, id.to_column())? {
            Some(segment) => Original::in_segment(events.segment(db, tenant, segment)?, id.to_column()),
            None => Err(Skip::Gone),
        },
        Stored::DeadLetter(id) => match dead_letters::get(db, tenant, id.to_column())? {
            Some(LetterRow { letter, superseded, .. }) => letter.original(superseded),
            None => Err(Skip::Gone),
        },
    })
}
