//! The messages that consumers have received, and when each comes back.

use std::{
    collections::{BTreeSet, VecDeque},
    sync::Arc,
    time::Duration,
};

use foldhash::HashMap;
use jiff::Timestamp;
use tokio::time::Instant;

use crate::{
    api::{AttemptResult, FilterRun, ReasonCode, Usage},
    delivery::{
        lane::{Lane, failures::Failures, outbound::Parcel},
        prepare::Ticket,
        queue::{ReceiptHandle, Received},
    },
    id::{ObjectId, Position, RevisionId},
    pipeline::Failure,
    storage::{AttemptRecord, Entry, Receipt, Settled, Settlement},
};

/// A receipt is stored only once it has been open for this long, so a quick consumer causes one commit and not two.
const STORE_DELAY: Duration = Duration::from_millis(100);

/// What the receipts of one poll have in common.
#[derive(Clone, Copy)]
pub struct Terms {
    pub token: u64,
    pub hide: Duration,
    pub wall_clock: Timestamp,
    pub now: Instant,
}

pub enum Stage {
    /// With what the filters did, for the trace.
    Fresh(Vec<FilterRun>),
    Hidden,
    Lapsed,
}

/// The latest receipt of a message.
pub struct Held {
    pub position: Position,
    pub object: ObjectId,
    revision: RevisionId,
    pub receipt: Receipt,
    /// How often the message has been received.
    pub count: u32,
    pub hidden_until: Instant,
    pub stage: Stage,
}

impl Held {
    /// It has no filters, since those are counted at the first receipt.
    pub fn ticket(&self) -> Ticket {
        Ticket { object: self.object, revision: self.revision, filters: Vec::new(), bytes: 0, held_bytes: 0 }
    }
}

#[derive(Default)]
pub struct Receipts {
    by_position: HashMap<Position, Held>,
    /// When each fresh receipt is to be stored, earliest first. Some have ended since.
    to_store: VecDeque<(Instant, ReceiptHandle)>,
    fresh: usize,
    /// When each hidden receipt lapses.
    timers: BTreeSet<(Instant, Position)>,
}

impl Receipts {
    pub fn in_flight(&self) -> usize {
        self.fresh + self.timers.len()
    }

    pub fn get(&self, position: Position) -> Option<&Held> {
        self.by_position.get(&position)
    }

    pub fn alarms(&self) -> impl Iterator<Item = Instant> {
        self.to_store.front().map(|(at, _)| *at).into_iter().chain(self.timers.first().map(|(at, _)| *at))
    }

    pub fn insert(&mut self, held: Held) {
        match held.stage {
            Stage::Fresh(_) => self.fresh += 1,
            Stage::Hidden => _ = self.timers.insert((held.hidden_until, held.position)),
            Stage::Lapsed => {}
        }
        self.by_position.insert(held.position, held);
    }

    pub fn remove(&mut self, position: Position) -> Option<Held> {
        let held = self.by_position.remove(&position)?;
        match held.stage {
            Stage::Fresh(_) => self.fresh -= 1,
            Stage::Hidden => _ = self.timers.remove(&(held.hidden_until, position)),
            Stage::Lapsed => {}
        }
        Some(held)
    }

    /// The next fresh receipt whose time to be stored is no later than `until`.
    fn take_to_store(&mut self, until: Instant) -> Option<Held> {
        loop {
            let (at, handle) = *self.to_store.front()?;
            let is_open = |held: &Held| held.receipt.token == handle.token && matches!(held.stage, Stage::Fresh(_));
            let is_open = self.get(handle.position).is_some_and(is_open);
            if is_open && at > until {
                return None;
            }
            self.to_store.pop_front();
            if is_open {
                return self.remove(handle.position);
            }
        }
    }

    fn take_lapsed(&mut self, now: Instant) -> Option<Held> {
        let (_, position) = *self.timers.first().filter(|(at, _)| *at <= now)?;
        self.remove(position)
    }
}

pub fn millis_after(start: Timestamp, time: Duration) -> i64 {
    start.as_millisecond() + time.as_millis() as i64
}

impl Lane {
    /// Each receipt takes memory until its message has ended, so their number is bounded like that of failed objects.
    pub(super) fn has_room_in_flight(&self) -> bool {
        self.consumers.as_ref().is_some_and(|it| it.receipts.by_position.len() < self.tuning.waiting_objects)
    }

    /// How many of the heads that the window counts as failed are in fact with a consumer.
    pub(in crate::delivery::lane) fn resting_in_flight(&self) -> usize {
        self.consumers.as_ref().map_or(0, |consumers| consumers.receipts.timers.len())
    }

    pub(in crate::delivery::lane) fn is_hidden(&self, id: ObjectId) -> bool {
        let held = || self.consumers.as_ref()?.receipts.get(self.window.get(id)?.position());
        held().is_some_and(|held| matches!(held.stage, Stage::Hidden))
    }

    pub(in crate::delivery::lane) fn drop_receipt(&mut self, position: Position) {
        if let Some(consumers) = &mut self.consumers {
            consumers.receipts.remove(position);
        }
    }

    /// The receipts that an earlier run of the lane has left with these entries.
    pub(in crate::delivery::lane) fn stored_receipts(
        &self,
        entries: &[Entry],
        now: Instant,
    ) -> HashMap<ObjectId, Held> {
        if !self.is_queue() {
            return HashMap::default();
        }
        let restore = |entry: &Entry| {
            let receipt = **entry.receipt.as_ref()?;
            // A wall clock that has been set back must not hide the message for longer than its consumer asked for.
            let left = receipt.hidden_until - self.monitor.wall_clock().as_millisecond().max(receipt.received_at);
            let hidden_until = now + Duration::from_millis(left.max(0).cast_unsigned());
            let Entry { position, object, revision, attempts: count, .. } = *entry;
            Some((object, Held { position, object, revision, receipt, count, hidden_until, stage: Stage::Hidden }))
        };
        entries.iter().filter_map(restore).collect()
    }

    /// Says whether the receipt is that of its object's head, which then rests until the receipt lapses.
    pub(in crate::delivery::lane) fn restore_receipt(&mut self, held: Held) -> bool {
        let is_head = self.window.get(held.object).is_some_and(|object| object.position() == held.position);
        self.consumers.as_mut().filter(|_| is_head).map(|consumers| consumers.receipts.insert(held)).is_some()
    }

    pub(super) fn open_receipt(
        &mut self,
        Parcel { ticket, message, position, .. }: Parcel,
        Terms { token, hide, wall_clock, now }: Terms,
    ) -> Option<Received> {
        let receipts = &mut self.consumers.as_mut()?.receipts;
        let object = self.window.get(ticket.object)?;
        let lapsed = receipts.remove(position).map(|held| held.receipt);
        let count = object.failures.attempts.saturating_add(1);
        let received_at = wall_clock.as_millisecond();
        // The entry may have been read before its last receipt was committed.
        let earlier = lapsed.or(object.head()?.receipt.as_deref().copied());
        let receipt = Receipt {
            token,
            first_received_at: earlier.map_or(received_at, |earlier| earlier.first_received_at),
            received_at,
            hidden_until: millis_after(wall_clock, hide),
            bytes: ticket.bytes as u64,
            fuel: ticket.fuel(),
        };
        let handle = ReceiptHandle { position, token };
        if count == 1 {
            self.monitor.filtered(&ticket);
        }
        let Ticket { object: id, revision, filters, .. } = ticket;
        let stage = Stage::Fresh(filters);
        receipts.insert(Held { position, object: id, revision, receipt, count, hidden_until: now + hide, stage });
        if hide < STORE_DELAY {
            receipts.to_store.push_front((now, handle));
        } else {
            receipts.to_store.push_back((now + STORE_DELAY, handle));
        }
        Some(Received {
            content: (*message).into(),
            handle,
            receipts: count,
            sent_at: object.accepted_at().as_millisecond(),
            first_received_at: receipt.first_received_at,
        })
    }

    /// A lane that is about to end stores them all, so that its successor honours them.
    pub(super) fn store_receipts(&mut self, now: Instant) {
        let until = if self.settings.is_paused { now + STORE_DELAY } else { now };
        while let Some(held) = self.consumers.as_mut().and_then(|consumers| consumers.receipts.take_to_store(until)) {
            self.store_receipt(held, now);
        }
    }

    /// Takes a fresh or a hidden receipt.
    pub(super) fn store_receipt(&mut self, mut held: Held, now: Instant) {
        let Held { position, object, receipt, count, .. } = held;
        let note = match std::mem::replace(&mut held.stage, Stage::Hidden) {
            Stage::Fresh(filters) => {
                self.window.rest(object, Failures { last_at: Some(now), ..Failures::stored(count) });
                // The filters say the same every time, so only the first receipt shows them.
                AttemptRecord::line(AttemptResult::Received, None, if count == 1 { &filters } else { &[] })
            }
            Stage::Hidden | Stage::Lapsed => Arc::default(),
        };
        let outcome = Settled::Received(count, Box::new(receipt));
        self.add_settlement(Settlement { position, outcome, note, used: Usage::default(), event_bytes: 0 });
        if let Some(consumers) = &mut self.consumers {
            consumers.receipts.insert(held);
        }
    }

    pub(super) fn lapse_receipts(&mut self, now: Instant) {
        while let Some(consumers) = &mut self.consumers
            && let Some(held) = consumers.receipts.take_lapsed(now)
        {
            self.monitor.lapsed();
            if held.count < self.settings.max_attempts {
                self.waiting.until(held.object, now);
                consumers.receipts.insert(Held { stage: Stage::Lapsed, ..held });
            } else if self.window.seize(held.object) {
                let times = if held.count == 1 { "once".to_owned() } else { format!("{} times", held.count) };
                let reason = format!("received {times}, and not deleted within the visibility timeout");
                self.give_up(held.ticket(), Failure { code: ReasonCode::MaxAttempts, reason }, held.count);
            }
        }
    }

    /// Call it when a commit starts, which stores the lane's health too.
    pub(in crate::delivery::lane) fn note_commit(&mut self, now: Instant) {
        let Some(consumers) = &mut self.consumers else { return };
        consumers.committing = std::mem::take(&mut consumers.uncommitted);
        let last_timer = consumers.receipts.timers.last().map_or(now, |(at, _)| *at);
        self.monitor.set_consumed_for(last_timer.saturating_duration_since(now));
    }
}
