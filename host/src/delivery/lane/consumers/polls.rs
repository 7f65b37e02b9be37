//! Gives prepared messages to the consumers that wait for some.

use std::time::Duration;

use tokio::time::Instant;

use super::{Caller, GRACE, receipts::Terms};
use crate::{
    catalog::random,
    delivery::{
        lane::{Class, Lane},
        queue::{Receive, Received, Reply},
    },
};

/// A new poll waits this long for messages that are on their way, rather than take a short batch.
const FILL_WAIT: Duration = Duration::from_millis(10);
/// One answer stops at the message that goes beyond this.
const ANSWER_BYTES: usize = 1 << 20;

pub struct Poll {
    receive: Receive,
    caller: Caller,
    since: Instant,
}

impl Poll {
    pub fn new(receive: Receive, caller: Caller, now: Instant) -> Self {
        Self { receive, caller, since: now }
    }

    fn is_short(&self) -> bool {
        self.receive.wait.is_zero()
    }

    fn deadline(&self) -> Instant {
        self.since + if self.is_short() { GRACE } else { self.receive.wait }
    }

    pub fn alarms(&self) -> [Instant; 2] {
        [self.since + FILL_WAIT, self.deadline()]
    }
}

impl Lane {
    pub(in crate::delivery::lane) fn answer_polls(&mut self, now: Instant) {
        let Some(consumers) = &mut self.consumers else { return };
        let mut polls = std::mem::take(&mut consumers.polls).into_iter();
        let mut unanswered = Vec::new();
        while let available @ 1.. = self.available(now)
            && let Some(poll) = polls.next()
        {
            if poll.caller.is_closed() {
                continue;
            }
            let is_full = available >= poll.receive.max_messages || available >= self.throttle.allowance(now);
            if !is_full && self.is_fetching(now) && now < poll.since + FILL_WAIT {
                unanswered.push(poll);
                break;
            }
            let messages = self.give_out(poll.receive, now);
            let _ = poll.caller.send(Reply::Messages(messages));
        }
        if let Some(consumers) = &mut self.consumers {
            consumers.polls = unanswered.into_iter().chain(polls).collect();
        }
    }

    /// Ends the polls that have waited for long enough.
    pub(super) fn end_polls(&mut self, now: Instant) {
        if self.consumers.as_ref().is_none_or(|consumers| consumers.polls.is_empty()) {
            return;
        }
        let is_full = !self.has_room_in_flight() && self.outbound.len(Class::Fresh) > 0;
        let is_blocked = !self.has_takers() || self.throttle.allowance(now) == 0;
        let is_retry_coming = self.is_fetching_retries(now);
        // The end of a delivery lets the next one of its object go.
        let is_more_coming = is_retry_coming || (!is_full && (self.is_fetching(now) || !self.is_quiet()));
        let has_none = is_blocked || (!is_more_coming && self.available(now) == 0);
        let Some(consumers) = &mut self.consumers else { return };
        let is_over =
            |poll: &mut Poll| poll.caller.is_closed() || poll.deadline() <= now || (poll.is_short() && has_none);
        for poll in consumers.polls.extract_if(.., is_over) {
            let is_refused = poll.is_short() && is_full && !is_blocked;
            let _ = poll.caller.send(if is_refused { Reply::TooManyInFlight } else { Reply::Messages(Vec::new()) });
        }
    }

    /// How many messages could be given out now.
    fn available(&self, now: Instant) -> usize {
        let Some(consumers) = self.consumers.as_ref().filter(|_| self.has_takers()) else { return 0 };
        let fresh = if self.has_room_in_flight() { self.outbound.len(Class::Fresh) } else { 0 };
        let stored = self.outbound.len(Class::Again) + fresh;
        consumers.offers.visible(now) + stored.min(self.throttle.allowance(now))
    }

    /// Whether the lane is reading or filtering messages, or is about to.
    fn is_fetching(&self, now: Instant) -> bool {
        let is_reading = !self.reading.is_at_end() || !self.inbox.is_empty() || self.window.wants_reload();
        let is_preparing = self.preparing[Class::Fresh] > 0 || self.window.ready(Class::Fresh) > 0;
        is_reading || is_preparing || self.is_fetching_retries(now)
    }

    fn is_fetching_retries(&self, now: Instant) -> bool {
        let is_reading = self.reloading > 0 || self.waiting.next_due().is_some_and(|at| at <= now);
        is_reading || self.preparing[Class::Again] > 0 || self.window.ready(Class::Again) > 0
    }

    fn give_out(&mut self, receive: Receive, now: Instant) -> Vec<Received> {
        let Some(consumers) = &mut self.consumers else { return Vec::new() };
        let hide = receive.visibility_timeout.or(self.settings.visibility_timeout).unwrap_or_default();
        let terms = Terms { token: u64::from_le_bytes(random()), hide, wall_clock: self.monitor.wall_clock(), now };
        let mut messages = consumers.offers.give_out(receive.max_messages, terms);
        let offers = messages.len();
        let count = receive.max_messages.min(offers.saturating_add(self.throttle.allowance(now)));
        let mut bytes = 0;
        while messages.len() < count
            && bytes < ANSWER_BYTES.min(self.batch_bytes())
            && let Some(parcel) = self
                .outbound
                .pop(Class::Again)
                .or_else(|| self.has_room_in_flight().then(|| self.outbound.pop(Class::Fresh))?)
        {
            bytes += parcel.ticket.bytes;
            messages.extend(self.open_receipt(parcel, terms));
        }
        self.throttle.sent(messages.len() - offers, now);
        // A receipt without a timeout lapses at once.
        self.store_receipts(now);
        self.lapse_receipts(now);
        messages
    }
}
