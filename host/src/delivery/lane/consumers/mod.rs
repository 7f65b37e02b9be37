//! The lane of a queue, whose consumers come for the messages.
//!
//! A message that a consumer has received is in one of three states ([`receipts`]):
//!
//! - **fresh**: its head is still taken, and only the lane knows of the receipt. Most messages are deleted in this state.
//! - **hidden**: the receipt is stored, and the head rests on disk until its visibility timeout.
//! - **lapsed**: it can be received again. Until it is, the receipt still deletes it.
//!
//! [`polls`] gives messages out, and [`changes`] deletes or hides them. [`offers`] are not in the backlog.

mod changes;
mod offers;
mod polls;
mod receipts;

use std::time::Duration;

use tokio::{sync::oneshot, time::Instant};

use self::{
    changes::{Changed, Changes},
    offers::Offers,
    polls::Poll,
    receipts::Receipts,
};
use super::Lane;
use crate::delivery::queue::{Call, Reply, WaitingCall};

/// How long a call that does not want to wait gives the lane to read and filter what it has.
const GRACE: Duration = Duration::from_secs(2);

type Caller = oneshot::Sender<Reply>;

#[derive(Default)]
pub struct Consumers {
    /// Whether any consumer has asked for messages since the lane started. Until then, no filter runs and nothing expires.
    have_polled: bool,
    /// Oldest first.
    polls: Vec<Poll>,
    /// Who waits for the count of messages in flight, and until when.
    counts: Vec<(Caller, Instant)>,
    /// The calls whose messages the lane has yet to get hold of.
    changes: Vec<Changes>,
    /// The calls that wait for the next commit, and for the one that is under way.
    uncommitted: Vec<Changed>,
    committing: Vec<Changed>,
    receipts: Receipts,
    offers: Offers,
}

impl Consumers {
    pub fn are_gone(&self) -> bool {
        let has_calls = !self.polls.is_empty() || !self.counts.is_empty() || !self.changes.is_empty();
        !has_calls && self.receipts.in_flight() == 0 && self.offers.is_empty()
    }

    pub fn alarm(&self, now: Instant) -> Option<Instant> {
        let of_polls = self.polls.iter().flat_map(Poll::alarms);
        let of_counts = self.counts.iter().map(|(_, deadline)| *deadline);
        let of_messages = self.receipts.alarms().chain(self.offers.alarms());
        of_polls.chain(of_counts).chain(of_messages).filter(|at| *at > now).min()
    }
}

impl Lane {
    /// The lane drops the call if its target is not a queue.
    pub fn on_call(&mut self, WaitingCall { call, caller }: WaitingCall, now: Instant) {
        let Some(consumers) = &mut self.consumers else { return };
        match call {
            Call::Receive(receive) => {
                consumers.polls.push(Poll::new(receive, caller, now));
                if !std::mem::replace(&mut consumers.have_polled, true) {
                    self.expire(now);
                }
            }
            Call::Change(changes) => consumers.changes.push(Changes::new(changes, caller)),
            Call::CountInFlight => consumers.counts.push((caller, now + GRACE)),
            Call::Offer(content) => {
                let is_deleted = consumers.offers.add(content, self.monitor.wall_clock(), now);
                let _ = caller.send(Reply::IsDeleted(is_deleted));
            }
        }
    }

    /// Whether anybody would take a message.
    pub(super) fn has_takers(&self) -> bool {
        self.consumers.as_ref().is_none_or(|consumers| consumers.have_polled && !self.settings.is_withheld)
    }

    /// Comes first in [`Lane::poll`], so that a message is deleted before it can lapse or be given out again.
    pub(super) fn tend_receipts(&mut self, now: Instant) {
        let Some(consumers) = &mut self.consumers else { return };
        consumers.offers.expire(now);
        self.make_changes(now);
        self.store_receipts(now);
        self.lapse_receipts(now);
    }

    /// Comes last in [`Lane::poll`], when the lane has started all that could bring a message.
    pub(super) fn answer_waiting_calls(&mut self, now: Instant) {
        self.end_polls(now);
        let has_read_enough = self.reading.is_at_end() || !(self.reading.is_busy() || self.window.has_room_to_scan());
        let Some(consumers) = &mut self.consumers else { return };
        for (caller, _) in consumers.counts.extract_if(.., |(_, deadline)| has_read_enough || *deadline <= now) {
            let _ = caller.send(Reply::InFlight(consumers.receipts.in_flight() as u64));
        }
    }
}
