//! Removes single events from the segments that hold them.

use std::collections::BTreeSet;

use async_trait::async_trait;

use super::{Journalled, Result};
use crate::id::{EventId, TenantId};

/// How many segments one call reads.
pub(super) const SEGMENTS_PER_READ: usize = 16;

#[async_trait]
pub trait Erasure: Send + Sync {
    /// The next few of a tenant's segments below the id `before`, newest first, whether they are in the journal or are
    /// kept for a backlog. There are none after the last.
    async fn stored_segments(&self, tenant: TenantId, before: EventId) -> Result<Vec<StoredSegment>>;

    /// Removes events and their attempt logs from a segment. No entry may wait for any of them.
    async fn erase_events(&self, tenant: TenantId, segment: EventId, events: BTreeSet<EventId>) -> Result<()>;
}

pub struct StoredSegment {
    pub id: EventId,
    /// There are none if it is damaged.
    pub events: Vec<Journalled>,
}
