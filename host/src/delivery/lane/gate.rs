//! Whether the target as a whole takes messages, and how fast.

use std::time::Duration;

use tokio::time::Instant;

use super::backoff::{LONGEST_PROBE_WAIT, Pick, backoff};

const SHORTEST_INTERVAL: Duration = Duration::from_millis(1);
/// Sends that were in flight together are refused together, so together they slow the lane to no more than this.
const INTERVAL_AFTER_ONE_BURST: Duration = Duration::from_millis(100);
/// From this interval on, messages are prepared one at a time, as probes are.
const CRAWL: Duration = Duration::from_secs(1);
/// New arrivals bring a probe forward at most this often.
const EARLY_PROBE_INTERVAL: Duration = Duration::from_secs(1);

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
enum State {
    Open,
    /// The target lacks capacity, so sends start `interval` apart.
    Slowed {
        interval: Duration,
        raised_at: Instant,
    },
    /// The target takes nothing, so single messages probe it.
    Down {
        since: Instant,
    },
}

pub struct Gate {
    state: State,
    /// When the next send may start, unless the gate is open.
    next_send: Instant,
    probes: u32,
    next_early_probe: Instant,
    /// When the target last confirmed a message.
    confirmed_at: Option<Instant>,
}

impl Gate {
    pub fn new(now: Instant) -> Self {
        Self { state: State::Open, next_send: now, probes: 0, next_early_probe: now, confirmed_at: None }
    }

    pub fn is_down(&self) -> bool {
        matches!(self.state, State::Down { .. })
    }

    /// Whether only single messages go, with long pauses between them.
    pub fn is_probing(&self) -> bool {
        match self.state {
            State::Open => false,
            State::Slowed { interval, .. } => interval >= CRAWL,
            State::Down { .. } => true,
        }
    }

    /// When the next send may start, if that is later than `now`.
    pub fn closed_until(&self, now: Instant) -> Option<Instant> {
        Some(self.next_send).filter(|at| self.state != State::Open && *at > now)
    }

    pub fn pick(&self) -> Pick {
        Pick::for_probe(self.probes)
    }

    /// The pause runs from the start of a send, so that probes go on while one of them hangs.
    pub fn sending(&mut self, now: Instant) {
        self.probes = self.probes.saturating_add(u32::from(self.is_probing()));
        match self.state {
            State::Open => {}
            State::Slowed { interval, .. } => self.next_send = now + interval,
            State::Down { .. } => self.next_send = now + backoff(self.probes, LONGEST_PROBE_WAIT),
        }
    }

    /// Lets the next probe go soon, for the sake of a new arrival.
    pub fn probe_soon(&mut self, now: Instant) {
        let at = self.next_early_probe.max(now);
        if self.is_probing() && at < self.next_send {
            self.next_send = at;
            self.next_early_probe = now + EARLY_PROBE_INTERVAL;
        }
    }

    pub fn confirmed(&mut self, now: Instant) {
        self.confirmed_at = Some(now);
        self.probes = 0;
        if self.is_down() {
            self.state = State::Open;
        }
    }

    /// The target had room for a whole send that began at `started`, whatever it made of the messages.
    pub fn admitted(&mut self, started: Instant, now: Instant) {
        match self.state {
            State::Down { since } if started >= since => self.state = State::Open,
            State::Slowed { interval, raised_at } => {
                let interval = interval.mul_f64(0.6).min(CRAWL.mul_f64(0.6));
                self.next_send = self.next_send.min(now + interval);
                let is_recovered = interval < SHORTEST_INTERVAL / 2;
                self.state = if is_recovered { State::Open } else { State::Slowed { interval, raised_at } };
            }
            State::Open | State::Down { .. } => {}
        }
    }

    /// The target had room for no message of a send that began at `started`.
    pub fn busy(&mut self, started: Instant, now: Instant) {
        let (interval, raised_at) = match self.state {
            State::Down { since } if started < since => return,
            State::Open | State::Down { .. } => (SHORTEST_INTERVAL, now),
            State::Slowed { interval, raised_at } if started < raised_at => {
                (interval.mul_f64(1.5).min(INTERVAL_AFTER_ONE_BURST).max(interval), raised_at)
            }
            State::Slowed { interval, .. } => (interval.mul_f64(1.5).min(LONGEST_PROBE_WAIT), now),
        };
        self.state = State::Slowed { interval, raised_at };
        self.next_send = now + interval.mul_f64(0.75 + fastrand::f64() / 4.0);
    }

    /// A send that began at `started` found the target down. A confirmation since then says otherwise.
    pub fn down(&mut self, started: Instant, now: Instant) {
        if !self.is_down() && self.confirmed_at.is_none_or(|at| at <= started) {
            self.state = State::Down { since: now };
            self.next_send = now + backoff(self.probes, LONGEST_PROBE_WAIT);
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    const TICK: Duration = Duration::from_millis(1);

    #[test]
    fn probes_back_off_to_a_ceiling() {
        let now = Instant::now();
        let mut gate = Gate::new(now);
        gate.down(now, now);
        assert!(gate.closed_until(now).unwrap() <= now + 100 * TICK);
        (0..100).for_each(|_| gate.sending(now));
        let wait = gate.closed_until(now).unwrap() - now;
        assert!((LONGEST_PROBE_WAIT / 2..=LONGEST_PROBE_WAIT).contains(&wait), "{wait:?}");
    }

    #[test]
    fn a_target_that_has_confirmed_since_is_not_down() {
        let now = Instant::now();
        let mut gate = Gate::new(now);
        gate.confirmed(now + TICK);
        gate.down(now, now + 2 * TICK);
        assert!(!gate.is_down());
    }

    #[test]
    fn a_burst_of_refusals_slows_the_lane_only_a_little_and_room_speeds_it_up() {
        let now = Instant::now();
        let mut gate = Gate::new(now);
        let later = now + TICK;
        (0..256).for_each(|_| gate.busy(now, later));
        assert!(gate.closed_until(later).unwrap() <= later + INTERVAL_AFTER_ONE_BURST);
        (0..12).for_each(|_| gate.admitted(later, later));
        assert_eq!(gate.closed_until(later), None);
    }
}
