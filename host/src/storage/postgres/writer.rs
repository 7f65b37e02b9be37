//! The node's one writer of the tenants' tables. A commit costs the same few statements however much it holds.

use super::{
    Node,
    connection::Connection,
    notifications::Notification,
    orders::{Orders, Write},
    pool::Pool,
    write_batch::WriteBatch,
};
use crate::{
    id::TenantId,
    storage::{
        Append, BacklogFull, LaneHealth, LaneKey, Result, Settlement,
        queue::{ROW_BYTES, Weight},
    },
};

/// A lease takes few bytes, but as much time as this many.
const LEASE_BYTES: usize = 1024;

pub enum Job {
    /// It first flushes its tenants, so that it comes after all that was acknowledged before.
    Append(Append),
    /// Moves all that the intake has for a tenant, which is about this many bytes, into the tenant's tables.
    Flush(TenantId, usize),
    Settle {
        lane: LaneKey,
        epoch: i64,
        settlements: Vec<Settlement>,
        health: Option<LaneHealth>,
    },
    /// Settles damaged entries, whoever has the lane.
    SetAside(LaneKey, Vec<Settlement>),
    /// The number in this job and the next is the lease's epoch.
    Acquire(LaneKey, i64),
    Release(LaneKey, i64),
    Trim(TenantId),
}

pub enum Done {
    Applied,
    Full(BacklogFull),
    /// Another node has the lane's lease, or the tenant is gone.
    Denied,
    /// None of these was applied, since a row of the outbox is damaged.
    Damaged(Vec<Settlement>),
}

impl Write for Job {
    type Done = Done;

    fn weight(&self) -> Weight {
        match self {
            Self::Append(append) => Weight::of_append(append),
            Self::Settle { lane, settlements, .. } | Self::SetAside(lane, settlements) => {
                Weight::of_settlements(lane.tenant, settlements)
            }
            Self::Acquire(lane, _) | Self::Release(lane, _) => Weight::of(lane.tenant, LEASE_BYTES),
            Self::Trim(tenant) => Weight::of(*tenant, ROW_BYTES),
            Self::Flush(tenant, bytes) => Weight::of(*tenant, *bytes),
        }
    }
}

impl Node {
    pub(super) async fn keep_writing(&self, mut orders: Orders<Job>) {
        let pool = Pool::of(1);
        loop {
            let jobs = orders.next_commit().await;
            orders.answer(async { self.commit(&*pool.get(self).await?, jobs).await }.await);
        }
    }

    pub(super) async fn commit(&self, db: &Connection, jobs: Vec<Job>) -> Result<Vec<Done>> {
        let mut write_batch = WriteBatch::open(db, &jobs).await?;
        let mut done = Vec::with_capacity(jobs.len());
        for job in jobs {
            done.push(write_batch.apply(job)?);
        }
        self.finish_batch(db, write_batch).await?;
        Ok(done)
    }

    /// Commits, and wakes whoever waits for the new events.
    pub(super) async fn finish_batch(&self, db: &Connection, write_batch: WriteBatch) -> Result<()> {
        let news = write_batch.write(db).await?;
        db.commit().await?;
        for (lane, appended) in news.lanes {
            if self.is_ours(&lane) {
                let _ = self.wake.send((lane, appended));
            } else {
                self.tell(Notification::Entries(lane.tenant, lane.target, appended.last));
            }
        }
        if self.members.read().len() > 1 {
            news.tenants.into_iter().for_each(|tenant| self.tell(Notification::Events(tenant)));
        }
        Ok(())
    }
}
