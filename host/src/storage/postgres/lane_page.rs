//! Fills a page of a lane's entries from rows of the outbox, each with its segment.

use std::{ops::Range, sync::Arc};

use tokio_postgres::Row;

use super::{columns::chunk_at, connection::Connection, history::FetchSize};
use crate::{
    id::{Position, TenantId},
    storage::{
        Entry, LaneRead, Result,
        damage::{self, DamageLog},
        format::{Filling, chunk::Chunk, salvage::Obstacle, segment::Segment},
    },
};

/// More is unpacked off the async threads. An event with many deliveries takes long, and each of its lanes reads it.
const INLINE_BYTES: usize = 4 << 10;

pub enum Wanted {
    Forwards(LaneRead),
    Backwards(Range<Position>),
}

pub struct LanePage {
    tenant: TenantId,
    damage: Arc<DamageLog>,
    wanted: Wanted,
    pub filling: Filling<Entry>,
    pub fetch_size: FetchSize,
    /// The `last` of the row that was taken most recently.
    pub reached: Option<i64>,
}

impl LanePage {
    pub fn new(db: &Connection, tenant: TenantId, wanted: Wanted, limit: usize) -> Self {
        Self {
            tenant,
            damage: Arc::clone(&db.damage),
            wanted,
            filling: Filling::up_to(limit),
            fetch_size: FetchSize::up_to(limit),
            reached: None,
        }
    }

    /// Takes rows with the columns `last, run, objects, entries, packed`, and says whether to fetch more.
    pub async fn fill(mut self, rows: Vec<Row>) -> Result<(Self, Result<bool, Obstacle>)> {
        let bytes: usize = rows.iter().filter_map(packed_of).map(<[u8]>::len).sum();
        let take = move || {
            let goes_on = self.take(&rows);
            (self, goes_on)
        };
        if bytes <= INLINE_BYTES {
            return Ok(take());
        }
        Ok(tokio::task::spawn_blocking(take).await?)
    }

    fn take(&mut self, rows: &[Row]) -> Result<bool, Obstacle> {
        for (index, row) in rows.iter().enumerate() {
            let chunk = chunk_at(row, 0).map_err(|_| Obstacle::Row)?;
            // A later row has no segment if it is beyond the page, or if that is missing. The next answer starts with it.
            if index > 0 && packed_of(row).is_none() {
                break;
            }
            let segment = packed_of(row).and_then(|packed| Segment::expand(self.tenant, packed).ok());
            if segment.is_none() {
                self.damage.note(self.tenant, damage::Row::Segment(chunk.segment));
            }
            self.reached = Some(chunk.last);
            if !self.take_entries(&chunk, segment.as_ref())? {
                return Ok(false);
            }
        }
        let may_have_more = self.fetch_size.after(rows, self.filling.page.items.len());
        Ok(may_have_more || rows.iter().any(|row| packed_of(row).is_none()))
    }

    /// Says whether all had room.
    fn take_entries(&mut self, chunk: &Chunk, segment: Option<&Segment>) -> Result<bool, Obstacle> {
        match &self.wanted {
            Wanted::Forwards(read) => {
                let wanted = chunk.entries.iter().filter(|it| read.wants(it.position.cast_unsigned(), it.object));
                self.filling.take_entries(chunk, wanted, segment)
            }
            Wanted::Backwards(positions) => self.filling.take_entries(chunk, chunk.within(positions).rev(), segment),
        }
    }
}

fn packed_of(row: &Row) -> Option<&[u8]> {
    row.get(4)
}
