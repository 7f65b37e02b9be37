//! The locks and rate limits of one tenant, which carry over from snapshot to snapshot.

use std::{
    collections::HashMap,
    sync::{
        Arc,
        atomic::{AtomicU64, Ordering::Relaxed},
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
use crate::net::DialLimits;

#[derive(Default)]
pub struct Quotas {
    /// Held from reading a snapshot to publishing the next.
    pub write: Arc<tokio::sync::Mutex<()>>,
    /// A tenant compiles one module at a time, and likewise runs dry runs and replays.
    pub compile: tokio::sync::Mutex<()>,
    pub dry_run: tokio::sync::Mutex<()>,
    pub replay: tokio::sync::Mutex<()>,
    /// Its listeners take turns to read the journal.
    pub journal_read: tokio::sync::Mutex<()>,
    /// The bytes of its POSTs that are in memory.
    pub ingest_bytes: Quota<{ 32 << 20 }>,
    /// Those of them that are being decoded or committed.
    pub commit_bytes: Quota<{ 512 << 10 }>,
    /// Its commits whose sender has hung up.
    pub abandoned_commits: TaskTracker,
    /// Its calls of the API that are being worked on.
    pub requests: Quota<16>,
    /// Told of each commit that brought it events.
    pub arrivals: watch::Sender<()>,
    /// Buckets whose removal, at that time, has yet to be applied to its rules.
    pub removed_buckets: Mutex<HashMap<String, Timestamp>>,
    pub dialling: Arc<DialLimits>,
    listeners: AtomicU64,
    dry_runs: Rate,
    uploads: Rate,
}

impl Tenant {
    pub fn count_dry_run(&self) -> Result<(), RateLimited> {
        self.quotas.dry_runs.take("dry_runs_per_second", self.limits.dry_runs_per_second, Duration::from_secs(1))
    }

    pub fn count_upload(&self) -> Result<(), RateLimited> {
        self.quotas.uploads.take("uploads_per_minute", self.limits.uploads_per_minute, Duration::from_secs(60))
    }

    pub fn admit_listener(&self) -> Result<ListenerPermit, RateLimited> {
        let count = self.limits.listeners;
        let taken = self.quotas.listeners.fetch_update(Relaxed, Relaxed, |now| (now < count).then_some(now + 1));
        let full = RateLimited { limit: "listeners", count, retry_after: Duration::from_secs(1) };
        taken.map(|_| ListenerPermit(Arc::clone(&self.quotas))).map_err(|_| full)
    }

    pub fn listeners(&self) -> u64 {
        self.quotas.listeners.load(Relaxed)
    }
}

/// One of a tenant's `listeners`.
pub struct ListenerPermit(Arc<Quotas>);

impl Drop for ListenerPermit {
    fn drop(&mut self) {
        self.0.listeners.fetch_sub(1, Relaxed);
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

/// Allows a burst of a whole period's count, and then an even flow. It holds the time at which the burst is paid off.
#[derive(Default)]
struct Rate(Mutex<Option<Instant>>);

impl Rate {
    fn take(&self, limit: &'static str, count: u64, period: Duration) -> Result<(), RateLimited> {
        let now = Instant::now();
        let mut paid_off = self.0.lock();
        let cost = period.checked_div(count as u32).unwrap_or(2 * period);
        let next = paid_off.map_or(now, |at| at.max(now)) + cost;
        if next > now + period {
            return Err(RateLimited { limit, count, retry_after: next - (now + period) });
        }
        *paid_off = Some(next);
        Ok(())
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[tokio::test(start_paused = true)]
    async fn a_burst_is_followed_by_an_even_flow() {
        let rate = Rate::default();
        let allowed = || (0..10).filter(|_| rate.take("x", 4, Duration::from_secs(1)).is_ok()).count();
        assert_eq!(allowed(), 4);
        tokio::time::advance(Duration::from_millis(500)).await;
        assert_eq!(allowed(), 2);
        assert!(Rate::default().take("x", 0, Duration::from_secs(1)).is_err());
    }
}
