//! What a lane needs to know of its target, and what it does when that changes.

use std::time::Duration;

use jiff::{SignedDuration, Timestamp};
use tokio::time::Instant;

use super::{Lane, gate::Gate, slots::Slots, throttle::Throttle};
use crate::{api::Limits, targets::Target};

#[derive(Clone, Copy, Debug)]
pub struct Settings {
    /// How many messages one send may have.
    pub batch: usize,
    pub concurrency: usize,
    /// How long a message may wait for others to fill its batch.
    pub max_wait: Duration,
    /// Messages a second.
    pub rate: Option<f64>,
    pub max_attempts: u32,
    pub max_age_seconds: Option<u64>,
    pub is_deleted: bool,
    /// Whether the lane is to start nothing new.
    pub is_paused: bool,
    /// Set if the target is a queue.
    pub visibility_timeout: Option<Duration>,
    /// Whether a queue is to give out no message. Unlike a paused lane, it still takes deletions.
    pub is_withheld: bool,
}

/// How much of a lane's work a change of its tenant makes useless.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Edit {
    /// No work is lost, and the target is unchanged.
    Nothing,
    /// No work is lost, but the target was saved, perhaps with another pace.
    Pace,
    /// The prepared messages, since the operator's filters have changed.
    Filters,
    /// Also the sends in flight and all that the lane has learnt, since the target may be another server now.
    Address,
}

impl Settings {
    /// `target` is `None` once it is deleted. `is_held` says whether deliveries to it are paused.
    pub fn new(target: Option<&Target>, limits: &Limits, is_held: bool) -> Self {
        let visibility_timeout = target.and_then(Target::visibility_timeout);
        // All of the tenant's lanes share this limit. Holding each lane to it as well keeps their waits short.
        let most = limits.deliveries_per_second.map(|most| most.max(1));
        let pace = target.map(Target::pace);
        Self {
            batch: pace.as_ref().map_or(0, |pace| pace.batch).min(most.map_or(usize::MAX, |most| most as usize)),
            concurrency: pace.as_ref().map_or(0, |pace| pace.concurrency),
            max_wait: pace.as_ref().map_or(Duration::ZERO, |pace| pace.max_wait),
            rate: target
                .and_then(|target| target.common.rate())
                .into_iter()
                .chain(most.map(|most| most as f64))
                .reduce(f64::min),
            max_attempts: target.map_or(u32::MAX, |target| target.common.max_attempts),
            max_age_seconds: target.and_then(|target| target.common.max_age_seconds),
            is_deleted: target.is_none(),
            is_paused: is_held && visibility_timeout.is_none(),
            visibility_timeout,
            is_withheld: is_held,
        }
    }

    /// Entries that were accepted no later than this are given up without a try.
    pub(super) fn cutoff(&self, now: Timestamp) -> Option<Timestamp> {
        if self.is_deleted {
            return Some(Timestamp::MAX);
        }
        now.checked_sub(SignedDuration::from_secs(i64::try_from(self.max_age_seconds?).ok()?)).ok()
    }
}

impl Lane {
    /// After [`Edit::Address`] the driver must drop the sends in flight, which the lane makes again.
    pub fn configure(&mut self, settings: Settings, edit: Edit, now: Instant) {
        let before = std::mem::replace(&mut self.settings, settings);
        if edit == Edit::Address || before.rate != settings.rate {
            self.throttle = Throttle::new(settings.rate, now);
        }
        if matches!(edit, Edit::Filters | Edit::Address) {
            self.epoch += 1;
            self.recall_outbound(|_| true);
        }
        if edit == Edit::Address {
            self.abandon_flights();
        }
        if edit != Edit::Nothing {
            // Whoever saves a target that fails expects it to be tried at once.
            self.gate = Gate::new(now);
            self.waiting.release_all().into_iter().for_each(|id| self.waiting.until(id, now));
            self.reading.revisit_by(now);
        }
        self.expire(now);
    }

    fn abandon_flights(&mut self) {
        self.slots = Slots::default();
        self.bytes_in_flight = Default::default();
        self.proven_at = None;
        let mut flights: Vec<_> = self.flights.drain().collect();
        flights.sort_unstable_by_key(|(id, _)| *id);
        for ticket in flights.into_iter().flat_map(|(_, flight)| flight.tickets).rev() {
            self.window.put_back(ticket.object);
        }
    }
}
