//! Queues copies of journalled events and dead letters.

use std::collections::{BTreeMap, HashSet};

use super::{
    columns::chunk_at,
    connection::{Batch, Connection, values},
    dead_letters::{self, letter_columns},
    history,
    parameters::SegmentKey,
    write_batch::WriteBatch,
};
use crate::{
    api::{Replayed, Selection, Skip},
    id::{DeadLetterId, EventId, ObjectId, Position, TenantId},
    storage::{
        LaneKey, Replay, Result, Stored,
        format::{
            intake::demands,
            replay::{self, Original},
            signed,
        },
    },
};

const UNSEEN: &str = "SELECT last, run, objects, entries FROM outbox WHERE tenant = $1 AND target = $2 AND last > $3";

const LETTERS: &str = concat!(
    "SELECT d.* FROM unnest($2::bigint[]) AS g (id), LATERAL (SELECT ",
    letter_columns!(),
    " FROM dead_letters WHERE tenant = $1 AND id = g.id LIMIT 1) d"
);

const SEGMENTS: &str = "
    SELECT g.id, r.run FROM unnest($2::bigint[]) AS g (id),
    LATERAL (SELECT run FROM runs WHERE tenant = $1 AND run <= g.id AND run > $3 ORDER BY run DESC LIMIT 1) r";

pub async fn queue(
    db: &Connection,
    write_batch: &mut WriteBatch,
    key: &LaneKey,
    replays: &[Replay],
    newest_seen: Option<Position>,
) -> Result<Replayed> {
    let tenant = key.tenant;
    let mut replayed_letters = Vec::new();
    let Some(tenant_state) = write_batch.tenant_states.get(&tenant) else { return Ok(Replayed::default()) };
    let unseen = match newest_seen {
        Some(seen) => Some(objects_beyond(db, key, signed(seen)).await?),
        None => None,
    };
    let originals = find(db, tenant, tenant_state.trimmed_to, replays).await?;
    let original = |of: Stored| Result::<_>::Ok(originals.get(&of).cloned().unwrap_or(Err(Skip::Gone)));
    let counts = replay::queue(tenant, write_batch.now, replays, unseen, original, |of, event, arrival| {
        if write_batch.first_without_room(&demands(std::slice::from_ref(event)))?.is_some() {
            return Ok(false);
        }
        write_batch.insert(event, arrival)?;
        if let Stored::DeadLetter(id) = of {
            replayed_letters.push(id);
        }
        Ok(true)
    })?;
    let which = Selection { ids: Some(replayed_letters), ..Selection::default() };
    let mut after = 0;
    while which.ids != Some(Vec::new())
        && let Some((_, last)) = dead_letters::remove_some(db, tenant, &which, after).await?
    {
        after = last;
    }
    Ok(counts)
}

async fn objects_beyond(db: &Connection, key: &LaneKey, seen: i64) -> Result<HashSet<ObjectId>> {
    let mut objects = HashSet::new();
    for row in db.query(UNSEEN, values![key.tenant.0, key.target.to_string(), seen]).await? {
        // The entries of a damaged row are never delivered, so they overtake nothing.
        objects.extend(chunk_at(&row, 0).iter().flat_map(|chunk| chunk.objects_beyond(seen)));
    }
    Ok(objects)
}

async fn find(
    db: &Connection,
    tenant: TenantId,
    trimmed_to: i64,
    replays: &[Replay],
) -> Result<BTreeMap<Stored, Result<Original, Skip>>> {
    let mut letters = Vec::new();
    let mut events = Vec::new();
    for replay in replays {
        match replay.of {
            Stored::DeadLetter(id) => letters.push(id.to_column()),
            Stored::Journalled(id) => events.push(id.to_column()),
        }
    }
    let mut batch = Batch::default();
    batch.add(LETTERS, values![tenant.0, letters]).add(SEGMENTS, values![tenant.0, events, trimmed_to]);
    let [letters, events] = db.last(&mut batch).await?;
    let mut found = BTreeMap::new();
    for row in letters {
        let original = dead_letters::read(db, tenant, &row).original(row.get("superseded"));
        found.insert(Stored::DeadLetter(DeadLetterId::from_column(row.get("id"))), original);
    }
    let mut by_segment = BTreeMap::<SegmentKey, Vec<i64>>::new();
    events.iter().for_each(|row| {
        by_segment.entry(SegmentKey { tenant: tenant.0, segment: row.get(1) }).or_default().push(row.get(0))
    });
    for some in Vec::from_iter(by_segment.keys().copied()).chunks(history::SEGMENTS_AT_ONCE) {
        let segments = history::load(db, some).await?;
        for key in some {
            for id in &by_segment[key] {
                found.insert(
                    Stored::Journalled(EventId::from_column(*id)),
                    Original::in_segment(segments.get(key), *id),
                );
            }
        }
    }
    Ok(found)
}
