//! Queues copies of journalled events and dead letters.

use std::collections::HashSet;

use rusqlite::{Connection, OptionalExtension, Result, params};

use super::{dead_letters, intake, journal, outbox, recent::Lane, runs::Finder, transaction::Txn};
use crate::{
    model::TenantId,
    store::{
        LaneKey, Replay, Replayed, Stored,
        format::{intake::Original, signed},
    },
};

pub fn queue(txn: &mut Txn<'_>, key: &LaneKey, replays: &[Replay], newest_seen: Option<u64>) -> Result<Replayed> {
    let (db, tenant, mut tally, mut events) = (txn.db, key.tenant, Replayed::default(), Finder::default());
    let Some(account) = txn.recent.account(db, tenant)? else { return Ok(tally) };
    let unseen = objects_beyond(db, account.lane(db, &key.target)?, newest_seen.unwrap_or(u64::MAX))?;

    for replay in replays {
        let is_wanted = |original: &Original| !original.is_overtaken(newest_seen) && !unseen.contains(&replay.object);
        let Some(original) = find(db, &mut events, tenant, replay.of)?.filter(is_wanted) else {
            tally.skipped += 1;
            continue;
        };
        let (event, arrival) = original.again(tenant, replay);
        // Once one has no room, none after it may pass it.
        if tally.no_room > 0 || intake::first_without_room(txn, std::slice::from_ref(&event))?.is_some() {
            tally.no_room += 1;
            continue;
        }
        intake::insert(txn, &event, &arrival)?;
        if let Stored::DeadLetter(id) = replay.of {
            dead_letters::remove(db, tenant, id)?;
        }
        tally.replayed += 1;
    }
    Ok(tally)
}

fn objects_beyond(db: &Connection, lane: &Lane, seen: u64) -> Result<HashSet<u64>> {
    let mut objects =
        HashSet::from_iter(lane.waiting().filter(|entry| entry.position > seen).map(|entry| entry.object));
    let mut query = db.prepare_cached("SELECT * FROM outbox WHERE lane = ? AND last > ?")?;
    for slice in query.query_map([lane.id, signed(seen)], outbox::read)? {
        objects.extend(slice?.entries.iter().filter(|entry| entry.position > signed(seen)).map(|entry| entry.object));
    }
    Ok(objects)
}

fn find(db: &Connection, events: &mut Finder, tenant: TenantId, stored: Stored) -> Result<Option<Original>> {
    match stored {
        Stored::Journalled(id) => {
            let Some(run) = journal::run_of(db, tenant, signed(id))? else { return Ok(None) };
            Ok(events.run(db, run)?.find(signed(id))?.as_ref().map(Original::of))
        }
        Stored::DeadLetter(id) => db
            .prepare_cached("SELECT source, origin, superseded, event FROM dead_letters WHERE tenant = ? AND id = ?")?
            .query_row(params![tenant, signed(id)], |row| {
                Ok(Original {
                    source: row.get(0)?,
                    origin: row.get(1)?,
                    superseded: row.get(2)?,
                    body: row.get::<_, Vec<u8>>(3)?.into(),
                })
            })
            .optional(),
    }
}
