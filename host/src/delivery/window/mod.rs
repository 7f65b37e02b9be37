//! The part of a lane's backlog that is in memory, kept in order for each object. It does no I/O.
//!
//! Only the head of an object can be taken, and the next one only after it has settled. A head that failed, and what
//! is queued too deep behind any head, is parked: it stays on disk alone and is read again when its turn comes. So
//! neither a hot key nor a crowd of failing ones can fill the window.
//!
//! Each object is in exactly one of these states: ready, taken, due for a reload, or being reloaded.

use std::{
    cmp::Reverse,
    collections::{BinaryHeap, VecDeque},
    ops::RangeInclusive,
};

use foldhash::HashMap;
use tokio::time::Instant;

use super::health::Failures;
use crate::store::{Entry, Fed, LaneRead};

const MAX_ENTRIES: usize = 4096;
const MAX_BYTES: usize = 2 << 20;
const MAX_OBJECTS: usize = 65_536;
const MAX_PER_OBJECT: usize = 16;
const READ_LIMIT: usize = 256;

/// The hash of a `bucket/key`.
pub type ObjectId = u64;

struct Object {
    queue: VecDeque<Entry>,
    /// The positions between which its further entries lie on disk.
    parked: Option<RangeInclusive<u64>>,
    failures: Failures,
}

#[derive(Default)]
pub struct Window {
    objects: HashMap<ObjectId, Object>,
    /// Ready heads that have never failed, and those that have.
    fresh: VecDeque<ObjectId>,
    again: VecDeque<ObjectId>,
    due: BinaryHeap<Reverse<(Instant, ObjectId)>>,
    /// The first position that has not been seen.
    cursor: u64,
    entries: usize,
    bytes: usize,
}

impl Window {
    pub fn is_empty(&self) -> bool {
        self.objects.is_empty()
    }

    pub fn has_fresh(&self) -> bool {
        !self.fresh.is_empty()
    }

    /// The next stretch of the lane, if there is room for it.
    pub fn next_read(&self) -> Option<LaneRead> {
        let room =
            self.entries + READ_LIMIT <= MAX_ENTRIES && self.bytes < MAX_BYTES && self.objects.len() < MAX_OBJECTS;
        room.then_some(LaneRead { positions: self.cursor..=u64::MAX, object: None, limit: READ_LIMIT })
    }

    /// Takes in the result of [`Self::next_read`].
    pub fn admit(&mut self, entries: Vec<Entry>) {
        for entry in entries {
            self.cursor = entry.position + 1;
            let object = self.objects.entry(entry.object).or_insert_with(|| {
                self.fresh.push_back(entry.object);
                Object { queue: VecDeque::with_capacity(1), parked: None, failures: Failures::resumed(entry.attempts) }
            });
            if object.parked.is_some() || object.queue.len() >= MAX_PER_OBJECT {
                let first = object.parked.as_ref().map_or(entry.position, |parked| *parked.start());
                object.parked = Some(first..=entry.position);
            } else {
                (self.entries, self.bytes) = (self.entries + 1, self.bytes + entry.event.len());
                object.queue.push_back(entry);
            }
        }
    }

    /// Takes in a commit's entries if they come right after the last that it has seen. If not, they must be read.
    #[must_use]
    pub fn follow(&mut self, fed: Fed) -> bool {
        if fed.after + 1 == self.cursor {
            self.admit(fed.entries);
        }
        fed.last < self.cursor
    }

    /// When the next parked object wants to be read, unless there is no room for it.
    pub fn next_due(&self) -> Option<Instant> {
        // Reloads get room of their own, or a steady inflow would starve them.
        let room = self.entries < 2 * MAX_ENTRIES && self.bytes < 2 * MAX_BYTES;
        self.due.peek().map(|Reverse((at, _))| *at).filter(|_| room)
    }

    pub fn next_reload(&mut self, now: Instant) -> Option<LaneRead> {
        self.next_due().filter(|at| *at <= now)?;
        let Reverse((_, id)) = self.due.pop()?;
        let object = self.objects.get(&id)?;
        let limit = if object.failures.is_fresh() { MAX_PER_OBJECT } else { 1 };
        Some(LaneRead { positions: object.parked.clone()?, object: Some(id), limit })
    }

    /// Takes in the result of [`Self::next_reload`].
    pub fn reloaded(&mut self, read: &LaneRead, entries: Vec<Entry>, now: Instant) {
        let Some((id, object)) = read.object.and_then(|id| Some((id, self.objects.get_mut(&id)?))) else { return };
        // More may have been parked while the read was under way.
        let next = entries.last().map_or(*read.positions.end(), |entry| entry.position) + 1;
        object.parked = object.parked.take().map(|parked| next..=*parked.end()).filter(|rest| !rest.is_empty());
        self.entries += entries.len();
        self.bytes += entries.iter().map(|entry| entry.event.len()).sum::<usize>();
        object.queue = entries.into();
        self.schedule(id, now);
    }

    /// Makes every waiting object due, after a change that may have mended its trouble.
    pub fn hasten(&mut self, now: Instant) {
        self.due = self.due.drain().map(|Reverse((_, id))| Reverse((now, id))).collect();
    }

    /// A ready head that `wanted` accepts. Retries go first, since they have waited longest.
    pub fn take(&mut self, wanted: impl Fn(&Entry) -> bool) -> Option<Entry> {
        let objects = &self.objects;
        let accept = |id: &mut ObjectId| objects.get(id).and_then(|object| object.queue.front()).is_some_and(&wanted);
        let id = self.again.pop_front_if(accept).or_else(|| self.fresh.pop_front_if(accept))?;
        self.head(id).map(|(entry, _)| entry.clone())
    }

    /// A ready head to probe with: one that has not failed yet, if there is any.
    pub fn take_probe(&mut self, newest: bool) -> Option<Entry> {
        let fresh = if newest { self.fresh.pop_back() } else { self.fresh.pop_front() };
        let id = fresh.or_else(|| self.again.pop_front())?;
        self.head(id).map(|(entry, _)| entry.clone())
    }

    pub fn head(&mut self, id: ObjectId) -> Option<(&Entry, &mut Failures)> {
        let object = self.objects.get_mut(&id)?;
        Some((object.queue.front()?, &mut object.failures))
    }

    /// A taken head was not tried after all.
    pub fn put_back(&mut self, id: ObjectId, now: Instant) {
        self.schedule(id, now);
    }

    /// A taken head has settled for good, so its event need not take up room while that is committed.
    pub fn lighten(&mut self, id: ObjectId) {
        if let Some(entry) = self.objects.get_mut(&id).and_then(|object| object.queue.front_mut()) {
            self.bytes -= std::mem::take(&mut entry.event).len();
            entry.outline = bytes::Bytes::new();
        }
    }

    /// A taken head has settled for good, and the settlement is committed.
    pub fn finish(&mut self, id: ObjectId, now: Instant) {
        let Some(object) = self.objects.get_mut(&id) else { return };
        if let Some(entry) = object.queue.pop_front() {
            (self.entries, self.bytes) = (self.entries - 1, self.bytes - entry.event.len());
        }
        object.failures = Failures::default();
        self.schedule(id, now);
    }

    /// A taken head failed. The whole object is parked until `until`.
    pub fn defer(&mut self, id: ObjectId, until: Instant) {
        let Some(object) = self.objects.get_mut(&id) else { return };
        let queue = std::mem::take(&mut object.queue);
        if let (Some(first), Some(last)) = (queue.front(), queue.back()) {
            object.parked = Some(first.position..=object.parked.as_ref().map_or(last.position, |parked| *parked.end()));
        }
        self.entries -= queue.len();
        self.bytes -= queue.iter().map(|entry| entry.event.len()).sum::<usize>();
        self.schedule(id, until);
    }

    fn schedule(&mut self, id: ObjectId, reload_at: Instant) {
        match self.objects.get(&id) {
            Some(object) if !object.queue.is_empty() && object.failures.is_fresh() => self.fresh.push_back(id),
            Some(object) if !object.queue.is_empty() => self.again.push_back(id),
            Some(object) if object.parked.is_some() => self.due.push(Reverse((reload_at, id))),
            _ => drop(self.objects.remove(&id)),
        }
    }
}

#[cfg(test)]
mod tests;
