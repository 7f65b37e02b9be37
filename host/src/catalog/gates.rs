//! The locks and rate limits of one tenant, which carry over from snapshot to snapshot.

use std::{sync::Arc, time::Duration};

use parking_lot::Mutex;
use tokio::{
    sync::{Semaphore, SemaphorePermit},
    time::Instant,
};

use super::Tenant;

#[derive(Default)]
pub struct Gates {
    /// Held from reading a snapshot to publishing the next.
    pub write: Arc<tokio::sync::Mutex<()>>,
    /// A tenant compiles one module at a time, and likewise runs dry runs and replays.
    pub compile: tokio::sync::Mutex<()>,
    pub dry_run: tokio::sync::Mutex<()>,
    pub replay: tokio::sync::Mutex<()>,
    pub ingest_bytes: Allowance,
    dry_runs: Rate,
    uploads: Rate,
}

impl Tenant {
    pub fn count_dry_run(&self) -> Result<(), RateLimited> {
        self.gates.dry_runs.take("dry_runs_per_second", self.limits.dry_runs_per_second, Duration::from_secs(1))
    }

    pub fn count_upload(&self) -> Result<(), RateLimited> {
        self.gates.uploads.take("uploads_per_minute", self.limits.uploads_per_minute, Duration::from_secs(60))
    }
}

/// The bytes of a tenant's POSTs that may be in memory at once. Further ones wait, and hold up no other tenant.
pub struct Allowance(Semaphore);

impl Allowance {
    const BYTES: usize = 32 << 20;

    pub async fn take(&self, bytes: usize) -> Option<SemaphorePermit<'_>> {
        self.0.acquire_many(bytes.min(Self::BYTES) as u32).await.ok()
    }
}

impl Default for Allowance {
    fn default() -> Self {
        Self(Semaphore::new(Self::BYTES))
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
