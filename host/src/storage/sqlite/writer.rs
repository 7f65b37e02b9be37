//! The one thread that writes. A commit takes whatever has gathered while the last one ran, so there is no timer
//! between an event and its sync, and under load many events share one.

use std::{
    path::PathBuf,
    sync::{
        Arc,
        atomic::{AtomicBool, Ordering::Relaxed},
        mpsc::{self, RecvTimeoutError},
    },
    time::{Duration, Instant},
};

use tokio::sync::{OwnedSemaphorePermit, Semaphore, mpsc::UnboundedSender, oneshot};
use tokio_util::sync::CancellationToken;

use super::{
    check,
    db::Db,
    flush, parts,
    recent::Shared,
    schema::OpenError,
    sweep::{Sweeper, checkpoint},
    transaction::Txn,
};
use crate::storage::{
    Appended, LaneKey, Result, StorageError, Wakeups,
    queue::{Queue, Weight},
};

const MAX_QUEUED: usize = 4096;
const SWEEP_INTERVAL: Duration = Duration::from_millis(250);

trait Job: Send {
    fn apply(&mut self, txn: &mut Txn<'_>) -> rusqlite::Result<()>;
    fn finish(self: Box<Self>, committed: Result<()>);
}

struct Write<F, T> {
    work: F,
    result: Option<T>,
    reply: oneshot::Sender<Result<T>>,
    _slot: OwnedSemaphorePermit,
}

impl<F: FnMut(&mut Txn<'_>) -> rusqlite::Result<T> + Send, T: Send> Job for Write<F, T> {
    fn apply(&mut self, txn: &mut Txn<'_>) -> rusqlite::Result<()> {
        self.result = Some((self.work)(txn)?);
        Ok(())
    }

    fn finish(self: Box<Self>, committed: Result<()>) {
        let Self { result, reply, .. } = *self;
        let _ = reply.send(committed.and_then(|()| result.ok_or_else(closed)));
    }
}

enum Order {
    Write(Weight, Box<dyn Job>),
    Close(oneshot::Sender<()>),
}

fn closed() -> StorageError {
    StorageError::Transient("it is closed".to_owned())
}

/// The space that is kept free on the file's disk.
pub struct Headroom {
    pub file: PathBuf,
    pub min_free_bytes: u64,
}

impl Headroom {
    /// Whether the disk has too little free space. If it had before, a margin must be free too.
    /// The log and the WAL grow and shrink by about that margin, which would otherwise switch the server between ready
    /// and not ready.
    fn is_used(&self, was_used: bool) -> bool {
        const MARGIN_BYTES: u64 = 16 << 20;
        let margin = if was_used { MARGIN_BYTES.min(self.min_free_bytes) } else { 0 };
        let wanted = self.min_free_bytes.saturating_add(margin);
        rustix::fs::statvfs(&self.file).is_ok_and(|disk| disk.f_bavail.saturating_mul(disk.f_frsize) < wanted)
    }
}

struct State {
    /// Whether the last write succeeded.
    healthy: AtomicBool,
    /// Whether the disk is into its headroom.
    low: AtomicBool,
}

pub struct Writer {
    orders: mpsc::Sender<Order>,
    slots: Arc<Semaphore>,
    state: Arc<State>,
    /// Cancelled if the thread ends without being told to.
    failed: CancellationToken,
    /// In place of a running thread, until it is closed.
    #[cfg(test)]
    inline: parking_lot::Mutex<Option<Thread>>,
}

impl Writer {
    pub fn start(db: Db, recent: Shared, headroom: Headroom) -> Result<(Self, Wakeups), OpenError> {
        let (thread, wakeups) = Thread::new(db, recent, headroom)?;
        let (orders, queue) = mpsc::channel();
        let writer = Self::of(&thread, orders);
        let on_panic = writer.failed.clone().drop_guard();
        std::thread::Builder::new().name("db-writer".to_owned()).spawn(move || {
            thread.run(&queue);
            on_panic.disarm();
        })?;
        Ok((writer, wakeups))
    }

    fn of(thread: &Thread, orders: mpsc::Sender<Order>) -> Self {
        Self {
            orders,
            slots: Arc::new(Semaphore::new(MAX_QUEUED)),
            state: Arc::clone(&thread.state),
            failed: CancellationToken::new(),
            #[cfg(test)]
            inline: Default::default(),
        }
    }

    /// A writer that commits on its caller's thread, and sweeps only when it is told to.
    #[cfg(test)]
    pub fn inline(db: Db, recent: Shared, headroom: Headroom) -> Result<(Self, Wakeups), OpenError> {
        let (thread, wakeups) = Thread::new(db, recent, headroom)?;
        let writer = Self::of(&thread, mpsc::channel().0);
        *writer.inline.lock() = Some(thread);
        Ok((writer, wakeups))
    }

    pub async fn failed(&self) {
        self.failed.cancelled().await;
    }

    /// Returns once the commit is synced. An error from any write rolls back all that share its commit.
    pub async fn write<T: Send + 'static>(
        &self,
        weight: Weight,
        work: impl FnMut(&mut Txn<'_>) -> rusqlite::Result<T> + Send + 'static,
    ) -> Result<T> {
        let slot = Arc::clone(&self.slots).acquire_owned().await.map_err(|_| closed())?;
        let (reply, result) = oneshot::channel();
        let job = Box::new(Write { work, result: None, reply, _slot: slot });
        #[cfg(test)]
        if self.inline.lock().is_some() {
            let mut job: Box<dyn Job> = job;
            let committed = self.inline.lock().as_mut().map(|thread| thread.commit(|txn| job.apply(txn)));
            job.finish(committed.unwrap_or_else(|| Err(closed())));
            tokio::task::yield_now().await;
            return result.await.map_err(|_| closed())?;
        }
        if self.orders.send(Order::Write(weight, job)).is_err() {
            self.state.healthy.store(false, Relaxed);
        }
        result.await.map_err(|_| closed())?
    }

    pub fn check_writable(&self) -> Result<()> {
        self.state
            .healthy
            .load(Relaxed)
            .then_some(())
            .ok_or_else(|| StorageError::Transient("it cannot be written".to_owned()))
    }

    pub fn check_room(&self) -> Result<()> {
        let low = || StorageError::Transient("its disk has less free space than `min_free_bytes`".to_owned());
        (!self.state.low.load(Relaxed)).then_some(()).ok_or_else(low)
    }

    pub async fn close(&self) {
        #[cfg(test)]
        self.inline.lock().take();
        let (done, closed) = oneshot::channel();
        let _ = self.orders.send(Order::Close(done));
        let _ = closed.await;
    }
}

/// A write that changes nothing in the end, but has to reach the disk.
fn probe(txn: &mut Txn<'_>) -> rusqlite::Result<()> {
    txn.db.execute_batch(
        "UPDATE progress SET last_event = last_event + 1; UPDATE progress SET last_event = last_event - 1",
    )
}

struct Thread {
    db: Db,
    recent: Shared,
    wake: UnboundedSender<(LaneKey, Appended)>,
    headroom: Headroom,
    state: Arc<State>,
}

impl Thread {
    fn new(db: Db, recent: Shared, headroom: Headroom) -> Result<(Self, Wakeups), OpenError> {
        let (wake, wakeups) = tokio::sync::mpsc::unbounded_channel();
        let state = Arc::new(State { healthy: true.into(), low: headroom.is_used(false).into() });
        recent.look(&db, |_| ())?;
        db.context.last_parts_id.store(parts::last_id(&db)?, Relaxed);
        check::lost_commits(&db)?.into_iter().for_each(|lost| db.record_damage(lost.tenant, lost.row));
        Ok((Self { db, recent, wake, headroom, state }, wakeups))
    }

    fn commit_jobs(&mut self, mut jobs: Vec<Box<dyn Job>>) {
        if !jobs.is_empty() {
            let committed = self.commit(|txn| jobs.iter_mut().try_for_each(|job| job.apply(txn)));
            jobs.into_iter().for_each(|job| job.finish(committed.clone()));
        }
    }

    fn run(mut self, orders: &mpsc::Receiver<Order>) {
        let mut sweeper = Sweeper::default();
        let mut next_sweep = Instant::now();
        let mut queue = Queue::new();
        let mut close = None;
        let mut checkpoint_is_due = false;
        loop {
            let pause = queue.pause(Instant::now());
            let timeout = if queue.is_empty() { next_sweep.saturating_duration_since(Instant::now()) } else { pause };
            let first = match orders.recv_timeout(timeout) {
                Err(RecvTimeoutError::Disconnected) => return,
                received => received.ok(),
            };
            let mut take_orders = |queue: &mut Queue<_>, first: Option<Order>| {
                let now = Instant::now();
                for order in first.into_iter().chain(orders.try_iter()) {
                    match order {
                        Order::Write(weight, job) if close.is_none() => queue.push(weight, job, now),
                        Order::Write(_, job) => job.finish(Err(closed())),
                        Order::Close(done) => close = Some(done),
                    }
                }
                now
            };
            let now = take_orders(&mut queue, first);
            self.commit_jobs(queue.next_commit(now));
            let needs_compacting = !checkpoint_is_due && queue.take_need_to_compact();
            // Small writes that arrived during a long commit must not wait for the flush or the sweep too.
            if checkpoint_is_due || needs_compacting || now >= next_sweep {
                let now = take_orders(&mut queue, None);
                self.commit_jobs(queue.small_writes(now));
            }
            if let Some(done) = close.take_if(|_| queue.is_empty()) {
                drop(self);
                let _ = done.send(());
                return;
            }
            // The flush and the checkpoint run in separate rounds, so that waiting writes get in between.
            if std::mem::take(&mut checkpoint_is_due) {
                let _ = checkpoint(&self.db);
            } else if needs_compacting {
                checkpoint_is_due = self.commit(flush::all).is_ok();
            }
            if now >= next_sweep {
                // A failure is logged, and the next sweep finds the same work.
                let low = self.state.low.load(Relaxed);
                let _ = self.commit(|txn| sweeper.flush_and_trim(txn, low));
                let _ = self.commit(|txn| sweeper.collect(txn));
                let _ = sweeper.return_space(&self.db);
                // A load balancer sends nothing to a server that is not ready, so no other write would come.
                if !self.state.healthy.load(Relaxed) {
                    let _ = self.commit(probe);
                }
                next_sweep = Instant::now() + SWEEP_INTERVAL;
            }
            self.check_headroom();
        }
    }

    fn check_headroom(&self) {
        let was_low = self.state.low.load(Relaxed);
        let is_low = self.headroom.is_used(was_low);
        self.state.low.store(is_low, Relaxed);
        if is_low && !was_low {
            tracing::error!("the disk is nearly full; events are refused");
        } else if was_low && !is_low {
            tracing::info!("the disk has room again");
        }
    }

    fn commit(&mut self, mut work: impl FnMut(&mut Txn<'_>) -> rusqlite::Result<()>) -> Result<()> {
        let changes_before = self.db.total_changes();
        let unreadable_segments = || self.db.context.unreadable_segments.lock().len();
        let outcome = loop {
            let known = unreadable_segments();
            match Txn::run(&self.db, &self.recent, &mut work) {
                // A segment with broken pages fails the transaction that finds it. The next one leaves it alone.
                Err(_) if unreadable_segments() > known => {}
                outcome => break outcome,
            }
        };
        match outcome {
            Ok(appended) => {
                // A commit that wrote nothing says nothing about the disk.
                if self.db.total_changes() > changes_before && !self.state.healthy.swap(true, Relaxed) {
                    tracing::info!("the database takes writes again");
                }
                appended.into_iter().for_each(|lane| drop(self.wake.send(lane)));
                Ok(())
            }
            Err(error) => {
                if self.state.healthy.swap(false, Relaxed) {
                    tracing::error!(%error, "the database cannot be written");
                }
                Err(error.into())
            }
        }
    }
}

#[cfg(test)]
mod tests {
    use futures_util::FutureExt;

    use super::*;
    use crate::storage::{Storage, sqlite::Sqlite};

    #[tokio::test]
    async fn a_writer_that_panics_is_a_failure_and_one_that_is_closed_is_not() {
        let dir = tempfile::tempdir().unwrap();
        let (closed, _) = Sqlite::open(&dir.path().join("closed"), 0).unwrap();
        closed.close().await;
        let (storage, _) = Sqlite::open(&dir.path().join("db"), 0).unwrap();
        assert!(storage.failure().now_or_never().is_none());
        assert!(storage.writer.write::<()>(Weight::COMMON, |_| panic!("a bug")).await.is_err());
        assert_eq!(storage.failure().await, "the database's writer has ended");
        assert!(closed.failure().now_or_never().is_none());
    }
}
