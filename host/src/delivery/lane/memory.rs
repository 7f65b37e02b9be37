//! Holds a lane to its part of the server's memory. All that it gives up is on disk, and can be read again.

use std::time::Duration;

use tokio::time::Instant;

use super::{Lane, class::Class};
use crate::budget::Appetite;

/// A lane that must wait longer than this has no use for a large window.
const LONG_PAUSE: Duration = Duration::from_secs(1);
/// What such a lane may keep, however large its allowance is.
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
        if tuning.bytes < self.tuning.bytes || tuning.message_bytes < self.tuning.message_bytes {
            self.must_shed = true;
            self.shrinks += 1;
        }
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
        self.must_shed = false;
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

#[cfg(test)]
mod tests {
    use std::{collections::VecDeque, sync::Arc};

    use bytes::Bytes;
    use jiff::Timestamp;
    use serde_json::json;

    use super::*;
    use crate::{
        api::{Limits, Name},
        clock::Clock,
        delivery::{
            lane::{Command, Found, Monitor, Settings, Tuning},
            prepare::{Batch, Ticket},
        },
        digest::ShortId,
        id::{EventId, ObjectId, RevisionId, TenantId},
        pipeline::Outcome,
        storage::Entry,
        targets::Target,
    };

    fn entry(position: u64) -> Entry {
        Entry {
            position,
            id: ShortId(u128::from(position).to_le_bytes()),
            revision: RevisionId(1),
            object: ObjectId(position),
            attempts: 0,
            receipt: None,
            origin: EventId::from_column(1),
            accepted_at: Timestamp::now(),
            event: Bytes::from(vec![0; 4 << 10]),
            parsed_fields: Bytes::new(),
        }
    }

    #[test]
    fn a_message_that_is_larger_than_the_shrunken_bounds_is_sent_although_batches_overlap() {
        let name: Name = "acme".parse().unwrap();
        let settings = json!({"kind": "webhook", "url": "http://host.invalid"});
        let target = Target::parse(&name, name.clone(), settings.as_object().unwrap().clone()).unwrap();
        let monitor = Monitor::new(TenantId(1), name.clone(), name, Arc::default(), Arc::default(), Clock::default());
        let settings = Settings::new(Some(&target), &Limits::default(), false);
        let now = Instant::now();
        let mut lane = Lane::new(Tuning::default(), settings, monitor, 0, now);
        lane.set_allowance(256 << 10, now);

        let mut commands = Vec::new();
        let mut preparing = VecDeque::new();
        for _ in 0..100 {
            lane.poll(now, &mut commands);
            for command in commands.drain(..) {
                match command {
                    Command::Read(read) => {
                        let entries = read.positions.clone().take(read.limit).map(entry).collect();
                        lane.on_read(&read, Found { entries, more: true, blocked: None }, now);
                    }
                    Command::Prepare(id, entries) => preparing.push_back((id, entries)),
                    Command::Send(..) => return,
                    Command::Reload(_) | Command::Settle(_) => panic!("nothing has been tried"),
                }
            }
            let Some((id, entries)) = preparing.pop_front() else { continue };
            lane.set_allowance(128 << 10, now);
            let ticket = Ticket { held_bytes: 256 << 10, ..Ticket::new(&entries[0]) };
            let message = Box::new(target.test_message(entries[0].id).unwrap());
            let deferred = entries[1..].iter().map(|entry| entry.object).collect();
            lane.on_prepared(id, Batch { prepared: vec![(ticket, Ok(Outcome::Deliver(message)))], deferred }, now);
        }
        panic!("every message was dropped and prepared again");
    }
}
