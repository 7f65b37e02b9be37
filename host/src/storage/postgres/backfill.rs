//! Queues events that were made from a listing.

use async_trait::async_trait;

use super::{Postgres, connection::Connection, history, write_batch::WriteBatch, writer::Job};
use crate::{
    id::EventId,
    storage::{Backfill, Backfilled, Backfills, Result, backfill::READ_IN_COMMIT, format::intake::Arrival},
};

#[async_trait]
impl Backfills for Postgres {
    async fn backfill(&self, backfill: Backfill) -> Result<Backfilled> {
        let db = self.bulk_connection().await?;
        // The job only says which tenant the batch must lock.
        let mut write_batch = WriteBatch::open(&db, &[Job::Trim(backfill.tenant)]).await?;
        let backfilled = queue(&db, &mut write_batch, &backfill).await?;
        self.node.finish_batch(&db, write_batch).await.map(|()| backfilled)
    }
}

async fn queue(db: &Connection, write_batch: &mut WriteBatch, backfill: &Backfill) -> Result<Backfilled> {
    let tail = history::after(db, backfill.tenant, Some(backfill.seen), READ_IN_COMMIT).await?;
    let (events, mut overtaken) = match backfill.remaining(tail) {
        Ok(remaining) => remaining,
        Err(refusal) => return Ok(refusal),
    };
    if write_batch.first_without_room(&backfill.demands(&events))?.is_some() {
        return Ok(Backfilled::NoRoom);
    }
    let arrival = Arrival::of_backfill(backfill, write_batch.now);
    events.iter().try_for_each(|event| write_batch.insert(event, &arrival))?;
    if let Some(tenant_state) = write_batch.tenant_states.get(&backfill.tenant) {
        overtaken.seen = EventId::from_column(tenant_state.last_event);
    }
    Ok(Backfilled::Queued(events.len() as u64, overtaken))
}
