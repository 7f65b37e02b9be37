//! Tells an outage from a bad message, and says when to try again. It does no I/O.
//!
//! A failure counts against a message only if another message got through since its last one. So an outage cannot
//! empty the backlog into the dead letters, and a bad message cannot pose as an outage for long.

use std::time::Duration;

use tokio::time::Instant;

/// This many new messages failing in a row are an outage, whatever the server calls it.
const STREAK: u32 = 5;
const FIRST_WAIT: Duration = Duration::from_millis(100);
const LONGEST_PROBE_WAIT: Duration = Duration::from_secs(30);
const LONGEST_MESSAGE_WAIT: Duration = Duration::from_secs(300);

/// What a lane remembers of the message at the head of an object.
#[derive(Clone, Copy, Debug, Default)]
pub struct Failures {
    /// The failures that count towards `max_attempts`.
    pub attempts: u32,
    pub host_faults: u32,
    all: u32,
    last_at: Option<Instant>,
}

impl Failures {
    pub fn resumed(attempts: u32) -> Self {
        Self { attempts, ..Self::default() }
    }

    /// The server was busy, which is no message's fault. Call it before [`Health::failed`].
    pub fn excuse(&mut self, now: Instant) {
        self.last_at = self.last_at.map(|_| now);
    }

    pub fn is_fresh(&self) -> bool {
        self.all == 0
    }
}

#[derive(Default)]
pub struct Health {
    /// When the latest send that was confirmed had started. One that was already under way proves nothing.
    proven_at: Option<Instant>,
    streak: u32,
    outage: Option<Outage>,
}

struct Outage {
    probes: u32,
    hurried: u32,
    next_probe: Instant,
}

impl Health {
    /// During an outage, when the next single message may be tried.
    pub fn next_probe(&self) -> Option<Instant> {
        self.outage.as_ref().map(|outage| outage.next_probe)
    }

    /// Probes take the oldest and the newest message in turn, in case the old ones are all bad.
    pub fn probes_newest(&self) -> bool {
        self.outage.as_ref().is_some_and(|outage| outage.probes % 2 == 1)
    }

    /// Call it for each send, so that probes are spaced out even while one of them hangs.
    pub fn sending(&mut self, now: Instant) {
        if let Some(outage) = &mut self.outage {
            outage.probes += 1;
            outage.next_probe = now + backoff(outage.probes, LONGEST_PROBE_WAIT);
        }
    }

    /// Lets a message that has never failed go without waiting, as long as few have failed: the outage may be no
    /// more than those.
    pub fn hurry(&mut self, now: Instant) {
        if let Some(outage) =
            self.outage.as_mut().filter(|outage| outage.next_probe > now && self.streak.max(outage.hurried) < STREAK)
        {
            (outage.next_probe, outage.hurried) = (now, outage.hurried + 1);
        }
    }

    pub fn confirmed(&mut self, started: Instant) {
        self.proven_at = self.proven_at.max(Some(started));
        self.recover();
    }

    /// Ends an outage without counting as a success.
    pub fn recover(&mut self) {
        (self.streak, self.outage) = (0, None);
    }

    /// Records a failure, and returns when that message may be tried again. `down` is the target's own opinion.
    pub fn failed(&mut self, message: &mut Failures, down: bool, now: Instant) -> Instant {
        if message.is_fresh() {
            self.streak += 1;
        } else if self.proven_at >= message.last_at {
            // The first failure is counted with the second, once it is known not to have been an outage.
            message.attempts = message.attempts.max(1) + 1;
        }
        (message.all, message.last_at) = (message.all + 1, Some(now));
        if down || self.streak >= STREAK {
            self.outage.get_or_insert(Outage {
                probes: 0,
                hurried: 0,
                next_probe: now + backoff(0, LONGEST_PROBE_WAIT),
            });
        }
        let own = backoff(message.attempts, LONGEST_MESSAGE_WAIT);
        // In an outage the probes set the pace.
        now + if self.outage.is_some() { own } else { own.max(backoff(message.all - 1, LONGEST_PROBE_WAIT)) }
    }
}

/// Grows by half with each step, so recovery is noticed soon. The jitter keeps lanes from returning in step.
pub fn backoff(step: u32, longest: Duration) -> Duration {
    FIRST_WAIT.mul_f64(1.5_f64.powi(step.min(40) as i32)).min(longest).mul_f64(0.75 + fastrand::f64() / 4.0)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn an_outage_counts_against_no_message() {
        for down in [true, false] {
            let (mut health, mut message) = (Health::default(), Failures::default());
            (0..1000).for_each(|_| _ = health.failed(&mut message, down, Instant::now()));
            assert_eq!(message.attempts, 0);
        }
    }

    #[test]
    fn failures_count_while_others_succeed() {
        let (mut health, mut message) = (Health::default(), Failures::default());
        for _ in 0..3 {
            health.failed(&mut message, true, Instant::now());
            health.confirmed(Instant::now());
        }
        assert_eq!((message.attempts, health.next_probe()), (3, None));
    }

    #[test]
    fn a_send_from_before_the_outage_counts_against_nothing() {
        let (mut health, mut message, before) = (Health::default(), Failures::default(), Instant::now());
        health.failed(&mut message, true, before + FIRST_WAIT);
        health.confirmed(before);
        health.failed(&mut message, true, before + 2 * FIRST_WAIT);
        assert_eq!(message.attempts, 0);
    }

    #[test]
    fn new_messages_do_not_wait_for_one_bad_one_but_do_in_a_real_outage() {
        let (mut health, now) = (Health::default(), Instant::now());
        health.failed(&mut Failures::default(), true, now);
        let hurried = (0..100).filter(|_| {
            health.hurry(now);
            let goes = health.next_probe() == Some(now);
            health.sending(now);
            health.failed(&mut Failures::default(), true, now);
            goes
        });
        assert_eq!(hurried.count() as u32, STREAK - 1);
    }

    #[test]
    fn only_a_streak_of_different_messages_is_an_outage() {
        let (mut health, mut bad) = (Health::default(), Failures::default());
        (0..20).for_each(|_| _ = health.failed(&mut bad, false, Instant::now()));
        assert_eq!(health.next_probe(), None);
        (1..STREAK).for_each(|_| _ = health.failed(&mut Failures::default(), false, Instant::now()));
        assert!(health.next_probe().is_some());
    }

    #[test]
    fn probes_back_off_to_a_ceiling() {
        let (mut health, now) = (Health::default(), Instant::now());
        health.failed(&mut Failures::default(), true, now);
        assert!(health.next_probe().unwrap() <= now + FIRST_WAIT);
        (0..100).for_each(|_| health.sending(now));
        assert!((now + LONGEST_PROBE_WAIT / 2..=now + LONGEST_PROBE_WAIT).contains(&health.next_probe().unwrap()));
    }
}
