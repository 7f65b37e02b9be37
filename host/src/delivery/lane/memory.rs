//! Holds a lane to its part of the server's memory. All that it gives up is on disk, and can be read again.

use std::time::Duration;

use tokio::time::Instant;

use super::{Lane, class::Class};
use crate::budget::Appetite;

/// A lane that must wait longer than this has no use for a large window.
const LONG_PAUSE: Duration = Duration::from_secs(1);
/// What such a lane may keep, however much there is.
const WAITING_ALLOWANCE: usize = 256 << 10;
const MAX_BATCH_BYTES: usize = 2 << 20;

impl Lane {
    pub fn appetite(&self, now: Instant) -> Appetite {
        if self.is_idle() {
            Appetite::Idle
        } else if self.is_troubled() || self.is_waiting(now) {
            Appetite::Probing
        } else {
            Appetite::Sending
        }
    }

    fn is_waiting(&self, now: Instant) -> bool {
        self.gate.is_probing() || self.throttle.next() > now + LONG_PAUSE
    }

    pub fn set_allowance(&mut self, allowance: usize, now: Instant) {
        // Rounded down, so that the bounds do not move with every lane that starts or ends.
        let allowance = 1 << allowance.max(1).ilog2();
        let for_window = if self.is_waiting(now) { allowance.min(WAITING_ALLOWANCE) } else { allowance };
        let tuning = self.widest.within(allowance, for_window);
        self.must_shed |= tuning.bytes < self.tuning.bytes || tuning.message_bytes < self.tuning.message_bytes;
        self.tuning = tuning;
        self.window.tuning = tuning;
        self.reading.tuning = tuning;
    }

    /// About how many bytes of events one read may bring.
    pub fn read_bytes(&self) -> usize {
        self.tuning.bytes.max(1)
    }

    /// About how many bytes one batch of messages may have.
    pub fn batch_bytes(&self) -> usize {
        self.tuning.message_bytes.min(MAX_BATCH_BYTES)
    }

    fn message_bytes(&self, class: Class) -> usize {
        self.outbound.bytes(class) + self.bytes_in_flight[class]
    }

    /// The express may use whatever the others leave, since new arrivals must not wait for sends that hang.
    pub(super) fn has_room_for_messages(&self, class: Class) -> bool {
        (class == Class::Express || self.message_bytes(class) < self.tuning.message_bytes)
            && self.has_room_for_messages_at_all()
    }

    pub(super) fn has_room_for_messages_at_all(&self) -> bool {
        let total: usize = Class::ALL.into_iter().map(|class| self.message_bytes(class)).sum();
        total < self.tuning.message_bytes.saturating_mul(Class::ALL.len() + 1)
    }

    /// Gives up what is beyond bounds that have shrunk. A read that is under way counts on the window as it is.
    pub(super) fn shed(&mut self, now: Instant) {
        if !self.must_shed || self.reading.is_busy() {
            return;
        }
        // What is being prepared comes back later, and may have to go then.
        self.must_shed = self.preparing.iter().any(|count| *count > 0);
        self.inbox.limit_to(self.tuning.bytes);
        if Class::ALL.into_iter().any(|class| self.outbound.bytes(class) / 4 > self.tuning.message_bytes) {
            self.recall_outbound(|_| true);
        }
        if let Some(position) = self.window.shed_untried() {
            self.reading.rewind(position);
        }
        for id in self.window.shed_retries() {
            self.waiting.until(id, now);
        }
    }
}
