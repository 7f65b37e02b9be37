//! Queues copies of journalled events and dead letters.

use std::collections::HashSet;

use jiff::Timestamp;
use rusqlite::{Connection, OptionalExtension, Result, params};

use super::{
    dead_letters,
    intake::{self, Arrival},
    journal,
    outbox::Slice,
    recent::Lane,
    rows::signed,
    runs::Finder,
    transaction::Txn,
};
use crate::{
    model::TenantId,
    source::OnFull,
    store::{LaneKey, NewEvent, Replay, Replayed, Stored},
};

struct Original {
    source: String,
    origin: i64,
    superseded: bool,
    body: Vec<u8>,
}

pub fn queue(txn: &mut Txn<'_>, key: &LaneKey, replays: &[Replay], newest_seen: Option<u64>) -> Result<Replayed> {
    let (db, tenant, mut tally, mut events) = (txn.db, key.tenant, Replayed::default(), Finder::default());
    let Some(account) = txn.recent.account(db, tenant)? else { return Ok(tally) };
    let unseen = objects_beyond(db, account.lane(db, &key.target)?, newest_seen.unwrap_or(u64::MAX))?;

    for Replay { of, object, delivery } in replays {
        let is_overtaken =
            |original: &Original| newest_seen.is_some() && original.superseded || unseen.contains(object);
        let Some(Original { source, origin, body, .. }) =
            find(db, &mut events, tenant, *of)?.filter(|original| !is_overtaken(original))
        else {
            tally.skipped += 1;
            continue;
        };
        let event = NewEvent {
            tenant,
            body: body.into(),
            outline: Vec::new(),
            invalid: None,
            object: *object,
            deliveries: vec![delivery.clone()],
        };
        // Once one has no room, none after it may pass it.
        if tally.no_room > 0 || intake::first_without_room(txn, std::slice::from_ref(&event))?.is_some() {
            tally.no_room += 1;
            continue;
        }
        let (received_at, copy_of) = (Timestamp::now().as_millisecond(), Some(origin));
        intake::insert(txn, &event, &Arrival { source: &source, received_at, copy_of, on_full: OnFull::Refuse })?;
        if let Stored::DeadLetter(id) = of {
            dead_letters::remove(db, tenant, *id)?;
        }
        tally.replayed += 1;
    }
    Ok(tally)
}

fn objects_beyond(db: &Connection, lane: &Lane, seen: u64) -> Result<HashSet<u64>> {
    let mut objects =
        HashSet::from_iter(lane.waiting().filter(|entry| entry.position > seen).map(|entry| entry.object));
    let mut query = db.prepare_cached("SELECT * FROM outbox WHERE lane = ? AND last > ?")?;
    for slice in query.query_map([lane.id, signed(seen)], Slice::read)? {
        objects.extend(slice?.entries.iter().filter(|entry| entry.position > signed(seen)).map(|entry| entry.object));
    }
    Ok(objects)
}

fn find(db: &Connection, events: &mut Finder, tenant: TenantId, stored: Stored) -> Result<Option<Original>> {
    match stored {
        Stored::Journalled(id) => {
            let Some(run) = journal::run_of(db, tenant, signed(id))? else { return Ok(None) };
            Ok(events.find(db, run, signed(id))?.map(|record| {
                let (source, body) = (record.source.to_owned(), record.body.to_vec());
                Original { source, origin: record.id, superseded: false, body }
            }))
        }
        Stored::DeadLetter(id) => db
            .prepare_cached("SELECT source, origin, superseded, event FROM dead_letters WHERE tenant = ? AND id = ?")?
            .query_row(params![tenant, signed(id)], |row| {
                Ok(Original { source: row.get(0)?, origin: row.get(1)?, superseded: row.get(2)?, body: row.get(3)? })
            })
            .optional(),
    }
}
