//! Deletes the messages that consumers are done with, and moves the timeouts of others.

use std::time::Duration;

use tokio::time::Instant;

use super::{
    Caller,
    receipts::{Held, Stage, millis_after},
};
use crate::{
    api::{AttemptResult, Usage},
    delivery::{
        lane::Lane,
        queue::{Change, ReceiptHandle, Refusal, Reply},
    },
    id::ObjectId,
    metrics::DeliveryOutcome,
    storage::{AttemptRecord, Settled},
    targets::{Answer, MAX_VISIBILITY_SECONDS},
};

type Outcome = Result<(), Refusal>;

/// One call, with the outcome of each change that has been made.
pub struct Changes {
    changes: Vec<(ReceiptHandle, Change)>,
    outcomes: Vec<Option<Outcome>>,
    caller: Caller,
}

impl Changes {
    pub fn new(changes: Vec<(ReceiptHandle, Change)>, caller: Caller) -> Self {
        Self { outcomes: vec![None; changes.len()], changes, caller }
    }
}

/// A call whose changes are all made.
pub struct Changed {
    outcomes: Vec<Outcome>,
    caller: Caller,
}

impl Changed {
    fn confirm(self) {
        let _ = self.caller.send(Reply::Changed(self.outcomes));
    }
}

impl Lane {
    pub(super) fn make_changes(&mut self, now: Instant) {
        let Some(consumers) = &mut self.consumers else { return };
        for mut call in std::mem::take(&mut consumers.changes) {
            for (&(handle, change), outcome) in call.changes.iter().zip(&mut call.outcomes) {
                *outcome = outcome.or_else(|| self.make_change(handle, change, now));
            }
            let Some(consumers) = &mut self.consumers else { return };
            let Some(outcomes) = call.outcomes.iter().copied().collect() else {
                consumers.changes.extend((!call.caller.is_closed()).then_some(call));
                continue;
            };
            // A call that has changed nothing waits too, since it may repeat one whose commit is still to come.
            let changed = Changed { outcomes, caller: call.caller };
            if !self.settlements.is_empty() {
                consumers.uncommitted.push(changed);
            } else if self.settling.is_some() {
                consumers.committing.push(changed);
            } else {
                changed.confirm();
            }
        }
        if let Some(consumers) = &mut self.consumers {
            // While the storage fails, callers give up and call again.
            consumers.uncommitted.retain(|changed| !changed.caller.is_closed());
            consumers.committing.retain(|changed| !changed.caller.is_closed());
        }
    }

    /// Call it when a commit has ended.
    pub(in crate::delivery::lane) fn confirm_changes(&mut self) {
        if let Some(consumers) = &mut self.consumers {
            consumers.committing.drain(..).for_each(Changed::confirm);
        }
    }

    /// `None` if the lane must first finish reading or filtering the message.
    fn make_change(&mut self, handle: ReceiptHandle, change: Change, now: Instant) -> Option<Outcome> {
        let consumers = self.consumers.as_mut()?;
        if let Some(outcome) = consumers.offers.change(handle, change, now) {
            return Some(outcome);
        }
        let held = consumers.receipts.get(handle.position);
        if held.is_none() && !self.reading.has_read_receipt(handle.position) {
            self.reading.want_lookup(handle.position);
            return None;
        }
        let Some(held) = held.filter(|held| held.receipt.token == handle.token) else {
            return Some(if matches!(change, Change::Delete) { Ok(()) } else { Err(Refusal::NotInFlight) });
        };
        match (change, &held.stage) {
            (Change::Hide(_), Stage::Lapsed) => Some(Err(Refusal::NotInFlight)),
            (Change::Hide(time), _) => self.hide(handle, time, now),
            (Change::Delete, stage) => {
                let object = held.object;
                let is_taken = matches!(stage, Stage::Fresh(_)) || self.seize(object);
                let held = self.consumers.as_mut().filter(|_| is_taken)?.receipts.remove(handle.position)?;
                self.delete(&held, now);
                Some(Ok(()))
            }
        }
    }

    /// Takes the head of an object from wherever it waits.
    fn seize(&mut self, id: ObjectId) -> bool {
        if !self.window.seize(id) && self.outbound.recall(|other| other == id).is_empty() {
            return false;
        }
        self.waiting.remove(id);
        true
    }

    fn delete(&mut self, held: &Held, now: Instant) {
        self.monitor.answered(Answer::Done, false, now);
        self.monitor.ended(&held.ticket(), DeliveryOutcome::Delivered, None);
        let filters = if let Stage::Fresh(filters) = &held.stage { &filters[..] } else { &[] };
        let note = AttemptRecord::line(AttemptResult::Done, None, filters);
        let used = Usage { events: 0, deliveries: 1, bytes: held.receipt.bytes, fuel: held.receipt.fuel };
        self.settle(held.object, Settled::Finished, note, used);
    }

    fn hide(&mut self, handle: ReceiptHandle, time: Duration, now: Instant) -> Option<Outcome> {
        let receipts = &mut self.consumers.as_mut()?.receipts;
        let hidden_until = millis_after(self.monitor.wall_clock(), time);
        // Whole seconds, so that a consumer can ask for the longest time just after it has received the message.
        let seconds_in_all = (hidden_until - receipts.get(handle.position)?.receipt.received_at) / 1000;
        if seconds_in_all > MAX_VISIBILITY_SECONDS.cast_signed() {
            return Some(Err(Refusal::TooLong));
        }
        let mut held = receipts.remove(handle.position)?;
        held.receipt.hidden_until = hidden_until;
        held.hidden_until = now + time;
        self.store_receipt(held, now);
        Some(Ok(()))
    }
}
