//! The locks and rate limits of one tenant, which carry over from snapshot to snapshot.

use std::{
    collections::HashMap,
    sync::{
        Arc,
        atomic::{AtomicU64, AtomicUsize, Ordering::Relaxed},
    },
    time::Duration,
};

use jiff::Timestamp;
use parking_lot::Mutex;
use tokio::{
    sync::{OwnedSemaphorePermit, Semaphore, watch},
    time::Instant,
};
use tokio_util::task::TaskTracker;

use super::Tenant;
use crate::{api::Name, budget::Rate, net::DialLimits};

const SECOND: Duration = Duration::from_secs(1);
const MINUTE: Duration = Duration::from_secs(60);

#[derive(Default)]
pub struct Quotas {
    /// Held for a whole change of its resources, which may take as long as the tenant likes.
    pub edit: Arc<tokio::sync::Mutex<()>>,
    /// Held from the last look at a snapshot to publishing the next. A change of its settings or keys takes only this.
    pub write: Arc<tokio::sync::Mutex<()>>,
    /// A tenant runs one dry run or `apply` at a time. Likewise it runs one trace or list of revisions, one replay or
    /// erasure, and one POST that takes many commits.
    pub dry_run: tokio::sync::Mutex<()>,
    pub trace: tokio::sync::Mutex<()>,
    pub replay: tokio::sync::Mutex<()>,
    pub large_post: tokio::sync::Mutex<()>,
    /// Its reports of health, statistics and summaries take turns, since each reads much.
    pub health: tokio::sync::Mutex<()>,
    /// Its listeners, traces and dry runs take turns to read the journal.
    pub journal_read: tokio::sync::Mutex<()>,
    /// The bytes of its POSTs that are in memory.
    pub ingest_bytes: Quota<{ 32 << 20 }>,
    /// The part of `ingest_bytes` that is being decoded or committed.
    pub commit_bytes: Quota<{ 512 << 10 }>,
    /// Its commits whose sender has hung up.
    pub abandoned_commits: TaskTracker,
    /// Its calls of the API that are being worked on.
    pub requests: Quota<16>,
    /// Its calls to queues that are being worked on, other than polls.
    pub queue_calls: Quota<64>,
    /// When each queue was last purged through SQS.
    pub purged_queues: Mutex<HashMap<Name, Instant>>,
    /// Revoking a key does not wait behind the calls that were made with it.
    pub revocations: Quota<2>,
    /// Each of these holds a store's answer in memory: syncs, listings of new buckets, and checks of subscriptions.
    pub syncs: Quota<2>,
    pub catch_ups: Quota<2>,
    pub subscribing: Quota<4>,
    /// Its lanes' reads that are under way, so that hundreds of them do not queue up ahead of another tenant's.
    /// One lane can have three, and should not wait for itself.
    pub lane_reads: Quota<3>,
    /// Told of each commit that brought it events.
    pub arrivals: watch::Sender<()>,
    /// Buckets whose removal, at that time, has yet to be applied to its rules.
    pub removed_buckets: Mutex<HashMap<String, Timestamp>>,
    /// Until when even its small bodies are decoded off the async threads.
    pub slow_bodies_until: Mutex<Option<Instant>>,
    pub dialling: Arc<DialLimits>,
    listeners: Arc<AtomicU64>,
    polls: Arc<AtomicU64>,
    dry_runs: Rate,
    uploads: Rate,
    writes: Rate,
    events: Rate,
    deliveries: Rate,
    /// Its lanes take turns to wait for `deliveries`.
    next_delivery: tokio::sync::Mutex<()>,
    large_send: tokio::sync::Mutex<()>,
    large_send_bytes: AtomicUsize,
}

impl Tenant {
    /// Waits for the turn of a large send, which counts as under way until the result is dropped.
    ///
    /// The system copies a body on the async threads, so hundreds of sends that start together would hold up everyone's
    /// requests. They start one at a time, and with pauses once much is unanswered.
    pub async fn pace_bytes(&self, bytes: usize) -> Option<LargeSend> {
        const LARGE_BYTES: usize = 64 << 10;
        const UNPACED_BYTES: usize = 4 << 20;
        const PACED_BYTES_PER_SECOND: f64 = (64 << 20) as f64;
        if bytes < LARGE_BYTES {
            return None;
        }
        let _turn = self.quotas.large_send.lock().await;
        if self.quotas.large_send_bytes.load(Relaxed) < UNPACED_BYTES {
            tokio::task::yield_now().await;
        } else {
            tokio::time::sleep(Duration::from_secs_f64(bytes as f64 / PACED_BYTES_PER_SECOND)).await;
        }
        self.quotas.large_send_bytes.fetch_add(bytes, Relaxed);
        Some(LargeSend { quotas: Arc::clone(&self.quotas), bytes })
    }

    pub fn count_dry_run(&self) -> Result<(), RateLimited> {
        limited("dry_runs_per_second", Some(self.limits.dry_runs_per_second), |limit| {
            self.quotas.dry_runs.take(1, limit, SECOND)
        })
    }

    pub fn count_upload(&self) -> Result<(), RateLimited> {
        limited("uploads_per_minute", Some(self.limits.uploads_per_minute), |limit| {
            self.quotas.uploads.take(1, limit, MINUTE)
        })
    }

    /// For refusing a write before any work is spent on it. It counts nothing.
    pub fn check_writes(&self) -> Result<(), RateLimited> {
        limited("writes_per_minute", self.limits.writes_per_minute, |limit| self.quotas.writes.check(limit, MINUTE))
    }

    pub fn count_writes(&self, count: usize) -> Result<(), RateLimited> {
        limited("writes_per_minute", self.limits.writes_per_minute, |limit| {
            self.quotas.writes.take(count as u64, limit, MINUTE)
        })
    }

    /// For refusing a POST before its body is read. It counts nothing.
    pub fn check_events(&self) -> Result<(), RateLimited> {
        limited("events_per_second", self.limits.events_per_second, |limit| self.quotas.events.check(limit, SECOND))
    }

    pub fn count_events(&self, count: usize) -> Result<(), RateLimited> {
        limited("events_per_second", self.limits.events_per_second, |limit| {
            self.quotas.events.take(count as u64, limit, SECOND)
        })
    }

    /// Waits until `deliveries_per_second` allows this many more.
    pub async fn pace_deliveries(&self, count: usize) {
        let Some(limit) = self.limits.deliveries_per_second else { return };
        let _turn = self.quotas.next_delivery.lock().await;
        while let Err(wait) = self.quotas.deliveries.take(count as u64, limit, SECOND) {
            tokio::time::sleep(wait).await;
        }
    }

    pub fn admit_listener(&self) -> Result<OpenCall, RateLimited> {
        OpenCall::admit(&self.quotas.listeners, "listeners", self.limits.listeners)
    }

    pub fn admit_poll(&self) -> Result<OpenCall, RateLimited> {
        OpenCall::admit(&self.quotas.polls, "polls", self.limits.polls)
    }

    pub fn listeners(&self) -> u64 {
        self.quotas.listeners.load(Relaxed)
    }
}

pub struct LargeSend {
    quotas: Arc<Quotas>,
    bytes: usize,
}

impl Drop for LargeSend {
    fn drop(&mut self) {
        self.quotas.large_send_bytes.fetch_sub(self.bytes, Relaxed);
    }
}

/// One of a tenant's `listeners` or `polls`.
pub struct OpenCall(Arc<AtomicU64>);

impl OpenCall {
    fn admit(open: &Arc<AtomicU64>, limit: &'static str, count: u64) -> Result<Self, RateLimited> {
        let taken = open.fetch_update(Relaxed, Relaxed, |now| (now < count).then_some(now + 1));
        taken.map(|_| Self(Arc::clone(open))).map_err(|_| RateLimited { limit, count, retry_after: SECOND })
    }
}

impl Drop for OpenCall {
    fn drop(&mut self) {
        self.0.fetch_sub(1, Relaxed);
    }
}

/// How much of something a tenant may use at once. What is beyond it waits, and holds up no other tenant.
pub struct Quota<const MAX: usize>(Arc<Semaphore>);

impl<const MAX: usize> Quota<MAX> {
    /// More than the whole allowance takes all of it.
    pub async fn take(&self, amount: usize) -> Option<OwnedSemaphorePermit> {
        Arc::clone(&self.0).acquire_many_owned(amount.min(MAX) as u32).await.ok()
    }
}

impl<const MAX: usize> Default for Quota<MAX> {
    fn default() -> Self {
        Self(Arc::new(Semaphore::new(MAX)))
    }
}

#[derive(Debug, thiserror::Error)]
#[error("too many requests: the limit `{limit}` is {count}")]
pub struct RateLimited {
    limit: &'static str,
    count: u64,
    pub retry_after: Duration,
}

/// `admit` gets the limit's value if it has one, and says how long to wait if it refuses.
fn limited(
    limit: &'static str,
    count: Option<u64>,
    admit: impl FnOnce(u64) -> Result<(), Duration>,
) -> Result<(), RateLimited> {
    count.map_or(Ok(()), |count| admit(count).map_err(|retry_after| RateLimited { limit, count, retry_after }))
}
