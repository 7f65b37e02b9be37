//! What a lane starts next. An entry goes through four stages, all of which run at once for different objects: read,
//! prepare, send, settle.

use std::time::Duration;

use tokio::time::Instant;

use super::{
    Class, Command, Flight, Lane, PrepareId, SendId,
    backoff::{LONGEST_PROBE_WAIT, Pick},
};
use crate::{id::ObjectId, storage::Entry};

const PREPARE_BATCH: usize = 64;
const SHORTEST_PREPARE_BATCH: usize = 16;
const MAX_PREPARING_FRESH: usize = 2;
const MAX_PREPARED_FRESH: usize = 256;
const MAX_RELOADING: usize = 2;
/// While the storage takes no writes, the notes of failed attempts are all that a lane could pile up.
const MAX_SETTLEMENTS: usize = 8192;
/// While messages wait for a connection, settlements gather for this long, which spares most of their syncs.
const SETTLE_PAUSE: Duration = Duration::from_millis(5);

impl Lane {
    /// Adds to `commands` all that can start now. Call it after every event, and at the [`Self::alarm`].
    pub fn poll(&mut self, now: Instant, commands: &mut Vec<Command>) {
        self.shed(now);
        self.tend_receipts(now);
        let may_pile_up = self.settlements.len() < MAX_SETTLEMENTS && self.settlement_bytes < 2 * self.batch_bytes();
        if !self.settings.is_paused && may_pile_up {
            self.do_housekeeping(now);
            if self.is_queue() {
                self.answer_polls(now);
            } else {
                self.start_sends(now, commands);
            }
            self.start_prepares(now, commands);
            self.start_reloads(now, commands);
            let situation = self.situation();
            commands.extend(self.reading.next(&mut self.window, situation, now).map(Command::Read));
        }
        self.answer_waiting_calls(now);
        let retrying = self.window.failing() + self.reading.forgotten_objects() - self.resting_in_flight();
        self.monitor.set_retrying(retrying);
        if retrying == 0 {
            self.slots.forget_hangs();
            self.has_spoilt_batch = false;
        }
        // A consumer waits for its deletion to be committed.
        let may_gather =
            !self.settings.is_paused && !self.is_queue() && !self.outbound.is_empty() && now < self.next_settle;
        if self.settling.is_none() && !self.settlements.is_empty() && !may_gather {
            self.next_settle = now + SETTLE_PAUSE;
            self.settling = Some(std::mem::take(&mut self.ended));
            self.settlement_bytes = 0;
            self.note_commit(now);
            commands.push(Command::Settle(std::mem::take(&mut self.settlements)));
        }
    }

    fn do_housekeeping(&mut self, now: Instant) {
        if self.settings.max_age_seconds.is_some() && self.next_expiry <= now {
            self.expire(now);
        }
        while self.reading.is_at_end()
            && self.window.has_room_to_scan()
            && let Some(appended) = self.inbox.pop()
        {
            let is_trusted = appended.at >= self.started;
            self.reading.take_appended(appended, is_trusted, &mut self.window);
        }
        // A read that is under way counts on the window to know the objects that it knew at the read's start.
        while !self.reading.is_busy()
            && self.waiting.len() > self.tuning.waiting_objects
            && let Some(id) = self.waiting.take_surplus()
        {
            self.forget(id, now);
        }
        self.slots.notice_silence(now);
        if !self.is_queue() {
            self.check_arrivals(now);
        }
        self.give_up_expired();
    }

    fn forget(&mut self, id: ObjectId, now: Instant) {
        let Some(object) = self.window.get(id) else { return };
        let is_blameless = object.failures.is_blameless;
        self.reading.forget(object.position(), object.accepted_at());
        self.drop_receipt(object.position());
        self.window.forget(id);
        if is_blameless {
            // It waited only for its backoff. The objects that are remembered may all be bad, and never prompt a pass.
            self.reading.revisit_by(now + LONGEST_PROBE_WAIT);
        }
    }

    fn start_sends(&mut self, now: Instant, commands: &mut Vec<Command>) {
        while self.gate.closed_until(now).is_none()
            && !self.holds_batch_back(now)
            && let Some(slot) = self.slots.choose(self.settings.concurrency, &self.outbound)
        {
            let batch = if self.gate.is_down() { 1 } else { self.settings.batch };
            let (tickets, messages) = self.outbound.take(slot.class, batch.min(self.throttle.allowance(now)));
            if messages.is_empty() {
                return;
            }
            self.throttle.sent(messages.len(), now);
            self.gate.sending(now);
            self.slots.occupy(slot, now);
            self.sends += 1;
            self.bytes_in_flight[slot.class] += tickets.iter().map(|ticket| ticket.held_bytes).sum::<usize>();
            self.flights.insert(SendId(self.sends), Flight { slot, started: now, tickets });
            commands.push(Command::Send(SendId(self.sends), messages));
        }
    }

    fn holds_batch_back(&mut self, now: Instant) -> bool {
        self.batch_due = self.batch_fills_until(now);
        self.batch_due.is_some()
    }

    /// Until when a short batch waits for more messages. An event that is older than `max_wait` waits only for those that are
    /// being prepared, so a backlog is not slowed.
    fn batch_fills_until(&self, now: Instant) -> Option<Instant> {
        let max_wait = Some(self.settings.max_wait).filter(|wait| !wait.is_zero() && !self.gate.is_probing())?;
        let first = self.outbound.first_of_short_batch(self.settings.batch)?;
        let age = self.monitor.wall_clock().duration_since(self.window.get(first.ticket.object)?.accepted_at());
        let latest = first.prepared_at + max_wait;
        let until = match self.preparing[Class::Fresh] {
            0 => latest.min(now + max_wait.saturating_sub(age.try_into().unwrap_or_default())),
            _ => latest,
        };
        Some(until).filter(|until| *until > now)
    }

    /// The other classes prepare little ahead, since they are often overtaken or fail.
    pub(super) fn prepare_batch(&self, class: Class) -> usize {
        match class {
            Class::Fresh => PREPARE_BATCH,
            Class::Express | Class::Again => self.settings.batch.clamp(SHORTEST_PREPARE_BATCH, PREPARE_BATCH),
        }
    }

    fn may_prepare(&self, class: Class) -> bool {
        match class {
            Class::Fresh => {
                self.preparing[class] < MAX_PREPARING_FRESH
                    && self.outbound.has_room(class, MAX_PREPARED_FRESH.max(self.settings.batch))
            }
            Class::Express if self.arrivals.wants_turn => self.preparing[class] == 0,
            Class::Express | Class::Again => {
                self.preparing[class] == 0 && self.outbound.has_room(class, self.prepare_batch(class))
            }
        }
    }

    fn start_prepares(&mut self, now: Instant, commands: &mut Vec<Command>) {
        if !self.has_takers() {
            return;
        }
        if self.gate.is_probing() {
            return self.start_probe(now, commands);
        }
        for class in Class::ALL {
            while self.may_prepare(class) && self.has_room_for_messages(class) {
                let count = self.prepare_batch(class);
                let mut entries = Vec::new();
                let mut bytes = 0;
                while entries.len() < count
                    && bytes < self.batch_bytes()
                    && let Some(entry) = self.take(class)
                {
                    bytes += entry.event.len();
                    entries.push(entry);
                }
                self.arrivals.wants_turn &= class != Class::Express;
                if entries.is_empty() {
                    break;
                }
                self.preparing[class] += 1;
                commands.push(Command::Prepare(
                    PrepareId { class, shrinks: self.shrinks, epoch: self.epoch, is_probe: false },
                    entries,
                ));
            }
        }
    }

    /// While the oldest entries keep failing, the express works through the rest from the other end.
    fn take(&mut self, class: Class) -> Option<Entry> {
        let is_overtaking = class == Class::Express && self.tuning.overtakes && self.slots.is_troubled();
        self.window.take(class).or_else(|| {
            let may_pick = is_overtaking && self.reading.is_tail_read();
            may_pick.then(|| self.window.pick(Class::Fresh, Pick::Newest))?
        })
    }

    /// A probe is prepared only when it may go, so that it is the best choice and no filter runs in vain.
    fn start_probe(&mut self, now: Instant, commands: &mut Vec<Command>) {
        let is_time = self.gate.closed_until(now).is_none() && self.throttle.allowance(now) > 0;
        let is_on_its_way = self.preparing.iter().any(|count| *count > 0) || !self.outbound.is_empty();
        let has_slot = match self.arrivals.wants_turn {
            true => self.slots.in_flight() < self.settings.concurrency,
            false => self.slots.has_common_slot(self.settings.concurrency),
        };
        if !is_time || is_on_its_way || !has_slot || !self.has_room_for_messages_at_all() {
            return;
        }
        let pick = if std::mem::take(&mut self.arrivals.wants_turn) { Pick::Newest } else { self.gate.pick() };
        let classes = match pick {
            Pick::Newest => [Class::Express, Class::Fresh, Class::Again],
            Pick::Oldest => [Class::Again, Class::Fresh, Class::Express],
            Pick::Random if fastrand::bool() => [Class::Express, Class::Fresh, Class::Again],
            Pick::Random => [Class::Fresh, Class::Express, Class::Again],
        };
        if let Some((class, entry)) =
            classes.into_iter().find_map(|class| Some((class, self.window.pick(class, pick)?)))
        {
            self.preparing[class] += 1;
            commands.push(Command::Prepare(
                PrepareId { class, shrinks: self.shrinks, epoch: self.epoch, is_probe: true },
                vec![entry],
            ));
        }
    }

    /// A group's probe is chosen only when it can go soon, since by a later time there may be a better choice.
    fn may_probe_for_a_group(&self, now: Instant) -> bool {
        let is_line_empty = self.window.ready(Class::Again) == 0
            && self.preparing[Class::Again] == 0
            && self.outbound.first(Class::Again).is_none();
        let is_line_endless = self.waiting.next_due().is_some_and(|at| at <= now) || !self.reading.remembers_all();
        is_line_empty || (is_line_endless && self.window.has_room_to_retry())
    }

    fn start_reloads(&mut self, now: Instant, commands: &mut Vec<Command>) {
        while self.reloading < MAX_RELOADING {
            let may_reload = self.window.has_spare_room() && self.window.wants_reload();
            // One reload each, so that neither retries nor hot keys starve the other.
            let may_retry = (self.reloading == 0 || !may_reload) && self.window.has_room_to_retry();
            let probe = if self.may_probe_for_a_group(now) { self.waiting.take_probe(now) } else { None };
            let read = match probe.or_else(|| may_retry.then(|| self.waiting.take_due(now))?) {
                Some(id) => self.window.wake(id),
                None if may_reload => self.window.next_reload(),
                None => None,
            };
            let Some(read) = read else { return };
            self.reloading += 1;
            commands.push(Command::Reload(read));
        }
    }
}
