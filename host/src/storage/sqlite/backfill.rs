//! Queues events that were made from a listing.

use async_trait::async_trait;

use super::{
    Sqlite,
    history::{self, Unflushed},
    intake,
    transaction::Txn,
};
use crate::{
    id::EventId,
    storage::{
        Backfill, Backfilled, Backfills, Result, backfill::READ_IN_COMMIT, format::intake::Arrival, queue::Weight,
    },
};

#[async_trait]
impl Backfills for Sqlite {
    async fn backfill(&self, backfill: Backfill) -> Result<Backfilled> {
        self.writer.check_room()?;
        let weight = Weight::of(backfill.tenant, backfill.events.iter().map(Weight::bytes_of).sum());
        self.writer.write(weight, move |txn| queue(txn, &backfill)).await
    }
}

fn queue(txn: &mut Txn<'_>, backfill: &Backfill) -> rusqlite::Result<Backfilled> {
    let unflushed = Unflushed::after(txn.recent, backfill.tenant, Some(backfill.seen), READ_IN_COMMIT);
    let tail = history::tail(txn.db, backfill.tenant, unflushed, READ_IN_COMMIT)?;
    let (events, mut overtaken) = match backfill.remaining(tail) {
        Ok(remaining) => remaining,
        Err(refusal) => return Ok(refusal),
    };
    if intake::first_without_room(txn, &backfill.demands(&events))?.is_some() {
        return Ok(Backfilled::NoRoom);
    }
    let arrival = Arrival::of_backfill(backfill, txn.db.now());
    events.iter().try_for_each(|event| intake::insert(txn, event, &arrival))?;
    overtaken.seen = EventId::from_column(txn.recent.last_event);
    Ok(Backfilled::Queued(events.len() as u64, overtaken))
}
