//! Shares a target's `concurrency` among the classes.
//!
//! A free slot goes to the class with the fewest sends in flight, so sends that hang cannot take them all. Among
//! equals it goes to the class that has used least, where a failure counts as many sends. A few slots are kept for new
//! arrivals, which thus need not wait for a timeout.

use std::time::Duration;

use tokio::time::Instant;

use super::{Class, Generation, PerClass, outbound::Outbound};

/// A send that fails after this long has kept others from its slot.
const SLOW: Duration = Duration::from_secs(1);
const COST_OF_A_FAILURE: u64 = 7;
const COST_OF_A_SLOW_FAILURE: u64 = 255;
/// This many sends in accepted order that fail in a row, or one slow one, are trouble.
const TROUBLE: u32 = 4;

#[derive(Clone, Copy)]
pub struct Slot {
    pub class: Class,
    /// Set if it is one of those that are kept for new arrivals.
    reserved_for: Option<Generation>,
}

#[derive(Default)]
pub struct Slots {
    in_flight: PerClass<usize>,
    /// The arrivals of one generation get one kept slot, since they may all hang.
    reserved: Vec<Generation>,
    used: PerClass<u64>,
    /// What the class that went last had used. A class that was idle starts from here, not from its old credit.
    floor: u64,
    /// Confirmed sends since the target was last known to hang.
    confirmed: usize,
    /// Whether a send has failed slowly, and failed messages have been waiting ever since.
    may_hang: bool,
    failures_in_a_row: u32,
    /// Since when sends in accepted order have been in flight with none of them ending.
    silent_since: Option<Instant>,
}

impl Slots {
    pub fn in_flight(&self) -> usize {
        self.in_flight.iter().sum()
    }

    pub fn is_troubled(&self) -> bool {
        self.failures_in_a_row >= TROUBLE
    }

    /// When the sends in flight will count as trouble, if none has ended by then. Their timeout may be far off.
    pub fn troubled_at(&self) -> Option<Instant> {
        self.silent_since.filter(|_| !self.is_troubled()).map(|since| since + SLOW)
    }

    pub fn notice_silence(&mut self, now: Instant) {
        if self.troubled_at().is_some_and(|at| at <= now) {
            self.failures_in_a_row = TROUBLE;
        }
    }

    /// A lane keeps more slots until its target has shown that it answers.
    fn reserve(&self, concurrency: usize) -> usize {
        match concurrency {
            0 | 1 => 0,
            _ if self.confirmed < concurrency => (concurrency / 8).max(1),
            _ => concurrency / 32,
        }
    }

    pub fn has_common_slot(&self, concurrency: usize) -> bool {
        let in_flight = self.in_flight();
        in_flight < concurrency && in_flight - self.reserved.len() < concurrency - self.reserve(concurrency)
    }

    /// Retries that may hang leave one common slot. Otherwise they would take it between any two events of an object.
    fn has_slot_for_retry(&self, concurrency: usize) -> bool {
        let common = concurrency - self.reserve(concurrency);
        !self.may_hang || common == 1 || self.in_flight[Class::Again] + 1 < common
    }

    /// The slot for the next send, if one is free and a message may have it.
    pub fn choose(&self, concurrency: usize, outbound: &Outbound) -> Option<Slot> {
        if self.has_common_slot(concurrency) {
            let may_go = |class: &Class| *class != Class::Again || self.has_slot_for_retry(concurrency);
            let waiting = Class::ALL.into_iter().filter(|class| outbound.first(*class).is_some()).filter(may_go);
            let class = waiting.min_by_key(|class| (self.in_flight[*class], self.used[*class].max(self.floor)))?;
            return Some(Slot { class, reserved_for: None });
        }
        // The end of the backlog counts as one generation, which never gets the last slot.
        let urgent = outbound.first(Class::Express)?.urgent;
        let generation = urgent.unwrap_or_default();
        let is_free =
            self.in_flight() + usize::from(urgent.is_none()) < concurrency && !self.reserved.contains(&generation);
        is_free.then_some(Slot { class: Class::Express, reserved_for: Some(generation) })
    }

    /// Call it when no failed message is left, so that none that is known to hang will be sent again.
    pub fn forget_hangs(&mut self) {
        self.may_hang = false;
    }

    pub fn occupy(&mut self, slot: Slot, now: Instant) {
        if slot.class != Class::Express {
            self.silent_since.get_or_insert(now);
        }
        self.in_flight[slot.class] += 1;
        self.reserved.extend(slot.reserved_for);
        self.floor = self.floor.max(self.used[slot.class]);
        self.used[slot.class] = self.floor + 1;
    }

    /// Frees a slot and draws no conclusion from that.
    pub fn vacate(&mut self, slot: Slot) {
        self.in_flight[slot.class] -= 1;
        self.reserved.retain(|generation| Some(*generation) != slot.reserved_for);
        if self.in_flight() == self.in_flight[Class::Express] {
            self.silent_since = None;
        }
    }

    pub fn free(&mut self, slot: Slot, is_confirmed: bool, started: Instant, now: Instant) {
        self.vacate(slot);
        let (cost, failures) = match (is_confirmed, now - started >= SLOW) {
            (true, _) => (0, 0),
            (false, false) => (COST_OF_A_FAILURE, 1),
            (false, true) => (COST_OF_A_SLOW_FAILURE, TROUBLE),
        };
        // A debt is capped, or many failures at once would silence a class long after they are over.
        self.used[slot.class] = (self.used[slot.class] + cost).min(self.floor + 1 + COST_OF_A_SLOW_FAILURE);
        self.may_hang |= failures == TROUBLE;
        self.confirmed = if self.may_hang { 0 } else { self.confirmed + usize::from(is_confirmed) };
        if slot.class != Class::Express {
            self.silent_since = (self.in_flight() > self.in_flight[Class::Express]).then_some(now);
            self.failures_in_a_row = if is_confirmed { 0 } else { self.failures_in_a_row.saturating_add(failures) };
        }
    }
}
