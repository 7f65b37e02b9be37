//! A limit on how often something happens.

use std::time::Duration;

use parking_lot::Mutex;
use tokio::time::Instant;

/// A token bucket. It allows a burst of one period's count, and then an even flow.
#[derive(Default)]
pub struct Rate(Mutex<Option<Level>>);

/// How much was used and not yet paid off at an instant.
#[derive(Clone, Copy)]
struct Level {
    used: f64,
    at: Instant,
}

impl Rate {
    /// Counts `amount` against `limit` for each `period`, or says how long to wait.
    ///
    /// More than a whole period's count is allowed after a pause, and must be paid off afterwards. Otherwise it would
    /// be refused for ever.
    pub fn take(&self, amount: u64, limit: u64, period: Duration) -> Result<(), Duration> {
        self.admit(amount, limit, period, true)
    }

    /// What [`Self::take`] would answer for an amount of 1. It counts nothing.
    pub fn check(&self, limit: u64, period: Duration) -> Result<(), Duration> {
        self.admit(1, limit, period, false)
    }

    fn admit(&self, amount: u64, limit: u64, period: Duration, counts: bool) -> Result<(), Duration> {
        if limit == 0 {
            return Err(period);
        }
        let now = Instant::now();
        let per_second = limit as f64 / period.as_secs_f64();
        let mut level = self.0.lock();
        let used = level.map_or(0.0, |level| (level.used - (now - level.at).as_secs_f64() * per_second).max(0.0));
        let excess = used + amount.min(limit) as f64 - limit as f64;
        if excess > 0.0 {
            return Err(Duration::from_secs_f64(excess / per_second));
        }
        if counts {
            *level = Some(Level { used: used + amount as f64, at: now });
        }
        Ok(())
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    const SECOND: Duration = Duration::from_secs(1);

    #[tokio::test(start_paused = true)]
    async fn a_burst_is_followed_by_an_even_flow() {
        let rate = Rate::default();
        let allowed = || (0..10).filter(|_| rate.take(1, 4, SECOND).is_ok()).count();
        assert_eq!(allowed(), 4);
        tokio::time::advance(SECOND / 2).await;
        assert_eq!(allowed(), 2);
        assert!(Rate::default().take(1, 0, SECOND).is_err());
    }

    #[tokio::test(start_paused = true)]
    async fn more_than_a_burst_is_paid_off_afterwards_at_the_limit_then_in_force() {
        let rate = Rate::default();
        assert_eq!(rate.take(40, 4, SECOND), Ok(()));
        assert_eq!(rate.take(4, 4, SECOND), Err(10 * SECOND));
        assert_eq!(rate.take(1, 1000, SECOND), Ok(()));
    }
}
