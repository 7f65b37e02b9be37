//! What a lane remembers of the failures of one message.

use std::time::Duration;

use tokio::time::Instant;

use super::{
    backoff::{LONGEST_PROBE_WAIT, backoff},
    waiting::Trouble,
};

#[derive(Clone, Copy, Debug, Default)]
pub struct Failures {
    /// The failures that count towards `max_attempts`.
    pub attempts: u32,
    /// Failures of any kind.
    pub all: u32,
    /// How often it has found the target down.
    pub downs: u32,
    /// Whether it has failed by itself in a way that may be its own fault.
    pub is_suspect: bool,
    /// Whether it was in a batch that may have failed for the fault of one message.
    pub has_shared_a_failure: bool,
    /// Whether it was rejected amid so many others that the lane did not believe it.
    pub is_doubted: bool,
    /// Whether the lane has dropped it from memory, and with it the rest of this record.
    pub was_forgotten: bool,
    /// Whether its last failure was that of the whole target, which was busy or down.
    pub is_blameless: bool,
    pub last_at: Option<Instant>,
    /// The group in which it last waited.
    pub trouble: Option<Trouble>,
}

impl Failures {
    /// What the storage knows of a message.
    pub fn stored(attempts: u32) -> Self {
        Self { attempts, all: attempts, is_suspect: attempts > 0, ..Self::default() }
    }

    /// What is known of a message that may have failed, and been forgotten, before `at`.
    pub fn forgotten(attempts: u32, at: Instant) -> Self {
        Self {
            all: attempts.max(1),
            last_at: Some(at),
            is_doubted: attempts > 0,
            was_forgotten: true,
            ..Self::stored(attempts)
        }
    }

    pub fn is_fresh(&self) -> bool {
        self.all == 0
    }

    /// A message that may spoil a batch goes by itself, so that its failure is its own.
    pub fn goes_alone(&self) -> bool {
        self.is_suspect || self.has_shared_a_failure || self.downs >= 2
    }

    /// Whether another message has got through since this one last failed. `proven_at` is when that send began.
    pub fn is_outdone(&self, proven_at: Option<Instant>) -> bool {
        self.last_at.is_some() && proven_at >= self.last_at
    }

    /// Counts a failure that was its own. An earlier one that could have been an outage is counted with it.
    pub fn count(&mut self) {
        self.attempts = self.attempts.max(u32::from(self.is_suspect)) + 1;
    }

    /// The wait after a failure that does not count against it.
    pub fn short_backoff(&self) -> Duration {
        backoff(self.all.saturating_sub(1), LONGEST_PROBE_WAIT)
    }

    pub fn failed(&mut self, now: Instant) {
        self.all = self.all.saturating_add(1);
        self.last_at = Some(now);
    }
}
