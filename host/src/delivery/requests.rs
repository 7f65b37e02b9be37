//! What a lane's driver asks of the storage.

use std::time::Duration;

use bytes::Bytes;

use super::{
    Delivery,
    lane::{Found, PrepareId, Read},
    prepare::Batch,
};
use crate::{
    catalog::Quotas,
    storage::{Entry, LaneKey, LaneRead, Page, Settlement, StorageError},
};

/// Settlements that take more bytes than this go in several commits.
const SETTLED_BYTES: usize = 256 << 10;

/// Work for the storage, which is repeated until it succeeds.
pub enum Request {
    /// Each read keeps about this many bytes of events.
    Read(Read, usize),
    Reload(LaneRead, usize),
    Settle(Vec<Settlement>),
}

/// The end of something that the lane started, other than a send.
pub enum Step {
    Read(Read, Found),
    Reloaded(LaneRead, Vec<Entry>),
    Prepared(PrepareId, Batch),
    Settled,
    Failed(Request, StorageError),
}

impl Delivery {
    pub(super) async fn serve(&self, key: LaneKey, quotas: &Quotas, request: &Request) -> Result<Step, StorageError> {
        let storage = &self.outbox;
        let tenant = key.tenant;
        let step = match request {
            Request::Settle(settlements) => return self.settle(&key, settlements).await.map(|()| Step::Settled),
            Request::Reload(read, max_bytes) => {
                let _turn = quotas.lane_reads.take(1).await;
                Step::Reloaded(read.clone(), keep(storage.read_lane(key, read.clone()).await?, *max_bytes).items)
            }
            Request::Read(read, max_bytes) => {
                let _turn = quotas.lane_reads.take(1).await;
                Step::Read(read.clone(), self.read(key, read, *max_bytes).await?)
            }
        };
        // Another node may have accepted these entries under a newer snapshot.
        if !matches!(&step, Step::Read(_, found) if found.entries.is_empty()) {
            self.sync.catch_up(Duration::ZERO).await?;
            if let Some(tenant) = self.catalog.by_id(tenant) {
                self.catalog.caught_up(tenant).await?;
            }
        }
        Ok(step)
    }

    async fn settle(&self, key: &LaneKey, mut rest: &[Settlement]) -> Result<(), StorageError> {
        while !rest.is_empty() {
            let mut bytes = 0;
            let is_full = |one: &Settlement| {
                bytes += one.weight();
                bytes >= SETTLED_BYTES
            };
            let some;
            (some, rest) = rest.split_at(rest.iter().position(is_full).map_or(rest.len(), |last| last + 1));
            self.outbox.settle(key.clone(), some.to_vec()).await?;
        }
        Ok(())
    }

    async fn read(&self, key: LaneKey, read: &Read, max_bytes: usize) -> Result<Found, StorageError> {
        let storage = &self.outbox;
        let page = if read.is_backwards() {
            storage.read_lane_backwards(key.clone(), read.positions.clone(), read.limit).await?
        } else {
            let positions = read.positions.start..=read.positions.end - 1;
            storage.read_lane(key.clone(), LaneRead { positions, object: None, limit: read.limit }).await?
        };
        let mut page = keep(page, max_bytes);
        if read.is_backwards() {
            page.items.reverse();
        }
        let blocked = match page.items.first() {
            Some(first) if read.is_checked => {
                let objects = page.items.iter().map(|entry| entry.object).collect();
                Some(storage.waiting_before(key, objects, first.position).await?.into_iter().collect())
            }
            _ => None,
        };
        Ok(Found { entries: page.items, more: page.more, blocked })
    }
}

/// Keeps the first entries, up to the one that goes beyond `max_bytes`.
///
/// It copies their events, since each would keep its whole segment in memory.
fn keep(mut page: Page<Entry>, max_bytes: usize) -> Page<Entry> {
    let mut bytes = 0;
    let has_room = |entry: &&Entry| {
        let before = bytes;
        bytes += entry.event.len();
        before < max_bytes
    };
    let count = page.items.iter().take_while(has_room).count();
    page.more |= count < page.items.len();
    page.items.truncate(count);
    for entry in &mut page.items {
        entry.event = Bytes::copy_from_slice(&entry.event);
        entry.parsed_fields = Bytes::copy_from_slice(&entry.parsed_fields);
    }
    page
}
