//! Holds a lane to its target's `rate_limit`, and to the pauses that the target's server asks for.

use std::time::Duration;

use tokio::time::Instant;

/// Unused time is good for this long, which makes up for coarse timers without allowing a real burst.
const SLACK: Duration = Duration::from_millis(50);

pub struct Throttle {
    /// The time that one message takes up.
    interval: Option<Duration>,
    next: Instant,
}

impl Throttle {
    pub fn new(per_second: Option<f64>, now: Instant) -> Self {
        Self { interval: per_second.map(|rate| Duration::from_secs_f64(1.0 / rate)), next: now }
    }

    /// When the next message may go.
    pub fn next(&self) -> Instant {
        self.next
    }

    /// How many messages may go now.
    pub fn allowance(&self, now: Instant) -> usize {
        match (now.checked_duration_since(self.next), self.interval) {
            (None, _) => 0,
            (Some(_), None) => usize::MAX,
            (Some(unused), Some(interval)) => 1 + unused.min(SLACK).div_duration_f64(interval) as usize,
        }
    }

    pub fn sent(&mut self, messages: usize, now: Instant) {
        if let Some(interval) = self.interval {
            self.next = self.next.max(now.checked_sub(SLACK).unwrap_or(now)) + interval * messages as u32;
        }
    }

    pub fn pause_until(&mut self, until: Instant) {
        self.next = self.next.max(until);
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn the_rate_is_kept_however_often_the_lane_asks() {
        for (rate, step_ms) in [(0.5, 1), (10.0, 7), (5000.0, 1), (5000.0, 20)] {
            let start = Instant::now();
            let mut throttle = Throttle::new(Some(rate), start);
            let mut sent = 0;
            for now in (0..10_000).step_by(step_ms).map(|ms| start + Duration::from_millis(ms)) {
                let count = throttle.allowance(now);
                if count > 0 {
                    throttle.sent(count, now);
                }
                sent += count;
            }
            assert!((9.9 * rate..=10.0 * rate + 1.0).contains(&(sent as f64)), "{sent} at {rate}");
        }
    }

    #[test]
    fn idling_earns_no_burst_and_a_hold_stops_all() {
        let start = Instant::now();
        let mut throttle = Throttle::new(Some(100.0), start);
        let later = start + Duration::from_secs(60);
        assert_eq!(throttle.allowance(later), 6);
        throttle.pause_until(later + Duration::from_secs(1));
        assert_eq!(throttle.allowance(later), 0);
    }
}
