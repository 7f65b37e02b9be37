//! The node's one writer of events. A commit takes whatever has gathered while the last one ran, and costs the same
//! few statements however much that is.

use std::time::{Duration, Instant};

use tokio::sync::{mpsc, oneshot};

use super::{
    Node,
    connection::{Connection, away},
    notifications::Notification,
    pool::Pool,
    write_batch::WriteBatch,
};
use crate::{
    id::TenantId,
    storage::{
        Append, BacklogFull, LaneHealth, LaneKey, Result, Settlement,
        queue::{Queue, ROW_BYTES, Weight},
    },
};

/// A lease takes few bytes, but as much time as this many.
const LEASE_BYTES: usize = 1024;

pub enum Job {
    Append(Append),
    Settle {
        lane: LaneKey,
        epoch: i64,
        settlements: Vec<Settlement>,
        health: Option<LaneHealth>,
    },
    /// Settles damaged entries, whoever has the lane.
    SetAside(LaneKey, Vec<Settlement>),
    /// Each with the lease's epoch.
    Acquire(LaneKey, i64),
    Release(LaneKey, i64),
    Trim(TenantId),
}

pub enum Done {
    Applied,
    Full(BacklogFull),
    /// The lane is another's.
    Denied,
    /// None of these was applied, since a row of the outbox is damaged.
    Damaged(Vec<Settlement>),
}

impl Job {
    fn weight(&self) -> Weight {
        match self {
            Self::Append(append) => Weight::of_append(append),
            Self::Settle { lane, settlements, .. } | Self::SetAside(lane, settlements) => {
                Weight::of_settlements(lane.tenant, settlements)
            }
            Self::Acquire(lane, _) | Self::Release(lane, _) => Weight::of(lane.tenant, LEASE_BYTES),
            Self::Trim(tenant) => Weight::of(*tenant, ROW_BYTES),
        }
    }
}

pub type Order = (Job, oneshot::Sender<Result<Done>>);

/// Its queue is bounded by those who wait on it: ingest by its allowances, and each lane by one job of a kind.
pub struct Writer(pub mpsc::UnboundedSender<Order>);

impl Writer {
    /// The job is done whether or not anybody waits for it.
    pub fn queue(&self, job: Job) -> oneshot::Receiver<Result<Done>> {
        let (reply, result) = oneshot::channel();
        let _ = self.0.send((job, reply));
        result
    }

    /// Returns once the commit is synced. An error rolls back all that share its commit.
    pub async fn write(&self, job: Job) -> Result<Done> {
        self.queue(job).await.map_err(|_| away())?
    }
}

impl Node {
    pub(super) async fn keep_writing(&self, mut orders: mpsc::UnboundedReceiver<Order>) {
        let mut queue = Queue::new();
        let pool = Pool::of(1);
        let mut is_failing = false;
        loop {
            let first = match queue.pause(Instant::now()) {
                _ if queue.is_empty() => orders.recv().await,
                Duration::ZERO => None,
                pause => tokio::time::timeout(pause, orders.recv()).await.ok().flatten(),
            };
            let now = Instant::now();
            for order in first.into_iter().chain(std::iter::from_fn(|| orders.try_recv().ok())) {
                queue.push(order.0.weight(), order, now);
            }
            let (jobs, replies): (Vec<_>, Vec<_>) = queue.next_commit(now).into_iter().unzip();
            queue.take_need_to_compact();
            if jobs.is_empty() {
                continue;
            }
            let committed = async { self.commit(&*pool.get(self).await?, jobs).await }.await;
            match &committed {
                Err(error) if !is_failing => tracing::error!(%error, "the database cannot be written"),
                _ => {}
            }
            is_failing = committed.is_err();
            match committed {
                Ok(all) => replies.into_iter().zip(all).for_each(|(reply, done)| drop(reply.send(Ok(done)))),
                Err(error) => replies.into_iter().for_each(|reply| drop(reply.send(Err(error.clone())))),
            }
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
