//! Moves events from the [intake](super::intake) into their tenants' tables.
//!
//! Any node may flush any tenant. The node that delivers does so by itself, and a read does so first, so that it shows
//! every event that has been acknowledged.

use std::time::{Duration, Instant};

use bytes::Bytes;
use tokio_postgres::Row;

use super::{
    Node,
    columns::key_of,
    connection::{Connection, away, values},
    notifications::Notification,
    writer::Job,
};
use crate::{
    id::{ObjectId, TenantId},
    storage::{Append, LaneKey, NewEvent, Result, damage, format::appends},
};

/// The tenants whose rests end within this time share a commit.
const TICK: Duration = Duration::from_millis(25);
/// A read of all tenants waits no longer than this for their flush, since a frozen node may have locked a tenant's row.
const BRIEF_FLUSH_TIMEOUT: Duration = Duration::from_secs(1);

/// It deletes, since a cursor over the numbers would skip a row that commits late.
pub const TAKE: &str = "DELETE FROM intake WHERE tenant = ANY ($1) RETURNING tenant, number, life, packed";

const OF_TENANT: &str = "SELECT tenant, sum(bytes)::bigint FROM intake WHERE tenant = $1 GROUP BY tenant";
const OF_TENANTS: &str = "SELECT tenant, sum(bytes)::bigint FROM intake GROUP BY tenant ORDER BY tenant";
const OF_LANES: &str =
    "SELECT tenant, target, sum(bytes)::bigint FROM intake GROUP BY tenant, target ORDER BY tenant, target";

/// A row that has left the intake.
pub struct Taken {
    pub tenant: TenantId,
    /// Whether another node added it.
    pub is_foreign: bool,
    pub appends: Vec<Append>,
}

/// The rows of [`TAKE`], in accepted order.
pub fn read(db: &Connection, mut rows: Vec<Row>) -> impl Iterator<Item = Taken> {
    rows.sort_by_cached_key(|row| row.get::<_, i64>("number"));
    rows.into_iter().map(|row| {
        let tenant = TenantId(row.get("tenant"));
        let appends = appends::unpack(tenant, row.get("packed")).unwrap_or_else(|_| {
            db.damage.note(tenant, damage::Row::Intake(row.get("number")));
            vec![appends::stand_in(vec![note_of_loss(tenant)])]
        });
        Taken { tenant, is_foreign: row.get::<_, i64>("life") != db.session.id, appends }
    })
}

/// An invalid record, which shows the loss in the tenant's journal.
fn note_of_loss(tenant: TenantId) -> NewEvent {
    NewEvent {
        tenant,
        body: Bytes::new(),
        parsed_fields: Vec::new(),
        invalid: Some("damaged in storage: events that were accepted at this point are lost".to_owned()),
        object: ObjectId(0),
        deliveries: Vec::new(),
    }
}

fn bytes_at(row: &Row, column: usize) -> usize {
    row.get::<_, i64>(column) as usize
}

impl Node {
    /// The intake has got `bytes` that the lane's node is to flush.
    pub(super) fn ask_for_flush(&self, lane: LaneKey, bytes: usize) {
        if self.is_ours(&lane) {
            self.flush_soon(lane.tenant, bytes);
        } else {
            self.tell(Notification::Intake(lane.tenant, lane.target, bytes));
        }
    }

    pub(super) fn flush_soon(&self, tenant: TenantId, bytes: usize) {
        let due = self.pacer.lock().add(tenant, bytes, Instant::now());
        match due {
            Some(bytes) => drop(self.writer.queue(Job::Flush(tenant, bytes))),
            None => self.flush_later.notify_one(),
        }
    }

    /// Flushes the tenants whose rests have ended.
    pub(super) async fn keep_flushing(&self) {
        loop {
            self.flush_later.notified().await;
            while !self.pacer.lock().is_idle() {
                tokio::time::sleep(TICK).await;
                let due = self.pacer.lock().take_due(Instant::now());
                due.into_iter().for_each(|(tenant, bytes)| drop(self.writer.queue(Job::Flush(tenant, bytes))));
            }
        }
    }

    /// Finds what a lost notification, a failed flush or a dead node has left for this node.
    pub(super) async fn look_into_intake(&self) -> Result<()> {
        let rows = self.readers.get(self).await?.query(OF_LANES, values![]).await?;
        for row in rows {
            let tenant = TenantId(row.get(0));
            // A row whose target is damaged is every node's.
            let is_ours = key_of(&row).ok().is_none_or(|lane| self.is_ours(&lane));
            if is_ours && !self.pacer.lock().holds(tenant) {
                self.flush_soon(tenant, bytes_at(&row, 2));
            }
        }
        Ok(())
    }

    /// Returns when the tenant's tables have every event that was acknowledged before the call.
    pub(super) async fn flush(&self, tenant: TenantId) -> Result<()> {
        let rows = self.query_pool.get(self).await?.query(OF_TENANT, values![tenant.0]).await?;
        self.flush_each(&rows).await
    }

    /// The same for all tenants.
    pub(super) async fn flush_all(&self) -> Result<()> {
        let rows = self.query_pool.get(self).await?.query(OF_TENANTS, values![]).await?;
        self.flush_each(&rows).await
    }

    /// The same, for a read that had better miss the newest events than wait long.
    pub(super) async fn flush_all_briefly(&self) -> Result<()> {
        let rows = self.query_pool.get(self).await?.query(OF_TENANTS, values![]).await?;
        let _ = tokio::time::timeout(BRIEF_FLUSH_TIMEOUT, self.flush_each(&rows)).await;
        Ok(())
    }

    async fn flush_each(&self, rows: &[Row]) -> Result<()> {
        let queue = |row: &Row| self.writer.queue(Job::Flush(TenantId(row.get(0)), bytes_at(row, 1)));
        for flushed in Vec::from_iter(rows.iter().map(queue)) {
            flushed.await.map_err(|_| away())??;
        }
        Ok(())
    }
}
