//! The part of a lane's backlog that is in memory, kept in order for each object.
//!
//! Only the head of an object can be taken, and the next one only after it has settled. A head that failed, and what
//! is queued too deep behind any head, is parked: it stays on disk alone and is read again when its turn comes. So
//! neither a hot key nor a crowd of failing ones can fill the window.

mod express;
mod load;
mod shed;

use std::collections::{VecDeque, hash_map};

use bytes::Bytes;
use foldhash::{HashMap, HashSet};
use jiff::Timestamp;
use tokio::time::Instant;

use self::load::Loads;
use super::{Class, Generation, PerClass, Tuning, backoff::Pick, failures::Failures};
use crate::{
    id::{ObjectId, Position},
    storage::{Entry, LaneRead},
};

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
enum Phase {
    /// Its head is in one of the queues.
    Ready,
    /// Its head is being prepared, sent or settled.
    Taken,
    /// Its head has failed and is parked.
    Resting,
    /// Its next entries are to be read.
    Loading,
    /// It has nothing left, but a read that is under way may still bring its settled entries.
    Finished,
}

pub struct Object {
    phase: Phase,
    queue: VecDeque<Entry>,
    /// Its entries from `next` to `last` are parked.
    next: Position,
    last: Position,
    /// When its head was accepted.
    accepted_at: Timestamp,
    pub failures: Failures,
    /// Set while it has a new arrival that the lane has yet to try.
    pub urgent: Option<Generation>,
}

impl Object {
    fn is_parked(&self) -> bool {
        self.next <= self.last
    }

    pub fn head(&self) -> Option<&Entry> {
        self.queue.front()
    }

    pub fn position(&self) -> Position {
        self.queue.front().map_or(self.next, |head| head.position)
    }

    pub fn accepted_at(&self) -> Timestamp {
        self.accepted_at
    }
}

/// How a run of entries, in accepted order, came to the window.
pub struct Intake {
    /// The objects that have an earlier entry in the storage. `None` if the window has seen all earlier entries.
    pub blocked: Option<HashSet<ObjectId>>,
    /// Whether the entries were read out of turn, to be sent out of turn.
    pub is_express: bool,
    /// The time before which the entries may have failed and been forgotten.
    pub forgotten_before: Option<Instant>,
}

/// What [`Window::admit`] made of a run of entries.
#[derive(Default)]
pub struct Admitted {
    pub new_objects: usize,
    /// The new objects that the storage knows to have failed. They rest until they are woken.
    pub resting: Vec<ObjectId>,
}

pub struct Window {
    pub tuning: Tuning,
    objects: HashMap<ObjectId, Object>,
    /// The express queue is taken from its back, and the others from their front.
    ready: PerClass<VecDeque<ObjectId>>,
    /// Ready heads that were accepted no later than `cutoff`.
    expired: VecDeque<ObjectId>,
    cutoff: Option<Timestamp>,
    to_load: VecDeque<ObjectId>,
    /// Gathers the finished objects while a read is under way.
    finished: Option<Vec<ObjectId>>,
    loads: Loads,
    /// How many heads have failed.
    failing: usize,
}

impl Window {
    pub fn new(tuning: Tuning) -> Self {
        Self {
            tuning,
            objects: HashMap::default(),
            ready: PerClass::default(),
            expired: VecDeque::new(),
            cutoff: None,
            to_load: VecDeque::new(),
            finished: None,
            loads: Loads::default(),
            failing: 0,
        }
    }

    pub fn is_empty(&self) -> bool {
        self.objects.is_empty()
    }

    pub fn failing(&self) -> usize {
        self.failing
    }

    pub fn ready(&self, class: Class) -> usize {
        self.ready[class].len()
    }

    pub fn get(&self, id: ObjectId) -> Option<&Object> {
        self.objects.get(&id)
    }

    /// Objects that have failed are left out. They have bounds of their own, and may never make room.
    pub fn has_room_to_scan(&self) -> bool {
        let Tuning { entries, bytes, page, waiting_objects, .. } = self.tuning;
        let load = &self.loads.fresh;
        let untried_objects = self.objects.len() - self.failing;
        load.entries + page <= entries && load.bytes < bytes && untried_objects < 2 * (entries + waiting_objects)
    }

    /// Reloads and reads out of turn get room of their own, or a steady inflow would starve them.
    pub fn has_spare_room(&self) -> bool {
        self.loads.fresh.entries < 2 * self.tuning.entries && self.loads.fresh.bytes < 2 * self.tuning.bytes
    }

    /// Whether less than a page of retries is ready, and their events are not too large.
    pub fn has_room_to_retry(&self) -> bool {
        self.ready(Class::Again) < self.tuning.page && self.loads.again.bytes < self.tuning.bytes / 2
    }

    /// Call it when a read of many objects starts.
    pub fn keep_finished(&mut self) {
        self.finished = Some(Vec::new());
    }

    pub fn admit(&mut self, entries: Vec<Entry>, intake: &Intake) -> Admitted {
        let first = entries.first().map_or(0, |entry| entry.position);
        let mut admitted = Admitted::default();
        for entry in entries {
            let id = entry.object;
            let object = match self.objects.entry(id) {
                hash_map::Entry::Occupied(known) => known.into_mut(),
                _ if intake.blocked.as_ref().is_some_and(|blocked| blocked.contains(&id)) => continue,
                hash_map::Entry::Vacant(place) => {
                    let failures = match intake.forgotten_before {
                        Some(at) => Failures::forgotten(entry.attempts, at),
                        None => Failures::stored(entry.attempts),
                    };
                    self.failing += usize::from(!failures.is_fresh());
                    self.loads.of(&failures).add([&entry]);
                    admitted.new_objects += 1;
                    place.insert(Object {
                        phase: Phase::Ready,
                        next: entry.position + 1,
                        last: entry.position,
                        accepted_at: entry.accepted_at,
                        queue: VecDeque::from([entry]),
                        failures,
                        urgent: None,
                    });
                    if failures.is_fresh() || intake.forgotten_before.is_some() {
                        self.schedule(id, intake.is_express);
                    } else {
                        self.rest(id, failures);
                        admitted.resting.push(id);
                    }
                    continue;
                }
            };
            if entry.position <= object.last {
                continue;
            }
            let follows_directly = intake.blocked.is_none() || object.last >= first;
            let is_loaded = follows_directly && !object.is_parked() && object.failures.is_fresh();
            object.last = entry.position;
            if is_loaded && object.queue.len() < self.tuning.entries_per_object {
                object.next = entry.position + 1;
                self.loads.fresh.add([&entry]);
                object.queue.push_back(entry);
            }
            if object.phase == Phase::Finished {
                self.schedule(id, intake.is_express);
            }
        }
        for id in self.finished.take().unwrap_or_default() {
            if self.objects.get(&id).is_some_and(|object| object.phase == Phase::Finished) {
                self.objects.remove(&id);
            }
        }
        admitted
    }

    pub fn wants_reload(&self) -> bool {
        !self.to_load.is_empty()
    }

    /// The read that brings back the parked entries of the next object in line.
    pub fn next_reload(&mut self) -> Option<LaneRead> {
        let id = self.to_load.pop_front()?;
        let object = self.objects.get(&id)?;
        let limit = self.tuning.entries_per_object;
        Some(LaneRead { positions: object.next..=object.last, object: Some(id), limit })
    }

    /// The read that brings back the head of a resting object.
    pub fn wake(&mut self, id: ObjectId) -> Option<LaneRead> {
        let object = self.objects.get_mut(&id)?;
        object.phase = Phase::Loading;
        Some(LaneRead { positions: object.next..=object.last, object: Some(id), limit: 1 })
    }

    /// Takes in the result of [`Self::next_reload`] or [`Self::wake`].
    pub fn reloaded(&mut self, read: &LaneRead, entries: Vec<Entry>) {
        let Some((id, object)) = read.object.and_then(|id| Some((id, self.objects.get_mut(&id)?))) else { return };
        if entries.first().is_none_or(|head| head.position != object.next) {
            // The head that failed has been set aside as damaged, if one had failed.
            self.failing -= usize::from(!std::mem::take(&mut object.failures).is_fresh());
        }
        object.next = entries.last().map_or(*read.positions.end(), |entry| entry.position) + 1;
        self.loads.of(&object.failures).add(&entries);
        object.queue = entries.into();
        self.schedule(id, false);
    }

    pub fn take(&mut self, class: Class) -> Option<Entry> {
        let queue = &mut self.ready[class];
        let id = if class == Class::Express { queue.pop_back() } else { queue.pop_front() }?;
        self.hand_out(id)
    }

    /// Takes a head from any place of a queue.
    pub fn pick(&mut self, class: Class, pick: Pick) -> Option<Entry> {
        let queue = &mut self.ready[class];
        let newest = queue.len().checked_sub(1)?;
        let index = match pick {
            Pick::Newest => newest,
            Pick::Random => fastrand::usize(..=newest),
            Pick::Oldest => 0,
        };
        let id = queue.remove(index)?;
        self.hand_out(id)
    }

    pub fn take_expired(&mut self) -> Option<ObjectId> {
        let id = self.expired.pop_front()?;
        self.objects.get_mut(&id)?.phase = Phase::Taken;
        Some(id)
    }

    fn hand_out(&mut self, id: ObjectId) -> Option<Entry> {
        let object = self.objects.get_mut(&id)?;
        object.phase = Phase::Taken;
        object.queue.front().cloned()
    }

    /// Takes a head that rests or is ready. It fails for one that is taken already, or is being read.
    pub fn seize(&mut self, id: ObjectId) -> bool {
        let Some(object) = self.objects.get_mut(&id) else { return false };
        match object.phase {
            Phase::Resting => {}
            Phase::Ready => {
                self.ready[class_of(object, false)].retain(|other| *other != id);
                self.expired.retain(|other| *other != id);
            }
            Phase::Taken | Phase::Loading | Phase::Finished => return false,
        }
        object.phase = Phase::Taken;
        true
    }

    /// A taken head was not tried after all, so it keeps its place in line.
    pub fn put_back(&mut self, id: ObjectId) {
        let Some(object) = self.objects.get_mut(&id) else { return };
        object.phase = Phase::Ready;
        match class_of(object, false) {
            _ if self.cutoff >= Some(object.accepted_at) => self.expired.push_back(id),
            Class::Express => self.ready[Class::Express].push_back(id),
            class => self.ready[class].push_front(id),
        }
    }

    /// A taken head has failed. The whole object is parked until [`Self::wake`].
    pub fn rest(&mut self, id: ObjectId, failures: Failures) {
        let Some(object) = self.objects.get_mut(&id) else { return };
        self.failing += usize::from(object.failures.is_fresh());
        object.next = object.position();
        self.loads.of(&object.failures).remove(&std::mem::take(&mut object.queue));
        object.phase = Phase::Resting;
        object.failures = failures;
        object.urgent = None;
    }

    /// A taken head has settled for good, so its event need not take up room while that is committed.
    pub fn settling(&mut self, id: ObjectId) {
        let Some(object) = self.objects.get_mut(&id) else { return };
        let failures = std::mem::take(&mut object.failures);
        self.failing -= usize::from(!failures.is_fresh());
        if let Some(head) = object.queue.front_mut() {
            self.loads.of(&failures).remove([&*head]);
            head.event = Bytes::new();
            head.parsed_fields = Bytes::new();
            self.loads.fresh.add([&*head]);
        }
    }

    /// The settlement of a taken head is committed.
    pub fn settled(&mut self, id: ObjectId) {
        let Some(object) = self.objects.get_mut(&id) else { return };
        match object.queue.pop_front() {
            Some(head) => self.loads.fresh.remove([&head]),
            // The head was parked.
            None => object.next += 1,
        }
        self.schedule(id, false);
    }

    /// Drops an object that is neither taken nor loading, and returns the position of its head.
    pub fn forget(&mut self, id: ObjectId) -> Option<Position> {
        let object = self.objects.remove(&id)?;
        self.failing -= usize::from(!object.failures.is_fresh());
        self.loads.of(&object.failures).remove(&object.queue);
        Some(object.position())
    }

    /// Expires every head that was accepted no later than `cutoff`. Returns the resting objects among them.
    pub fn set_cutoff(&mut self, cutoff: Option<Timestamp>) -> Vec<ObjectId> {
        if std::mem::replace(&mut self.cutoff, cutoff) > cutoff {
            std::mem::take(&mut self.expired).into_iter().rev().for_each(|id| self.put_back(id));
        }
        let Some(cutoff) = cutoff else { return Vec::new() };
        for class in Class::ALL {
            self.ready[class].retain(|id| {
                let is_expired = self.objects.get(id).is_some_and(|object| object.accepted_at <= cutoff);
                self.expired.extend(is_expired.then_some(*id));
                !is_expired
            });
        }
        let is_expired = |object: &Object| object.phase == Phase::Resting && object.accepted_at <= cutoff;
        let mut resting: Vec<_> = self.objects.iter().filter(|(_, object)| is_expired(object)).collect();
        resting.sort_unstable_by_key(|(_, object)| object.next);
        resting.into_iter().map(|(id, _)| *id).collect()
    }

    /// Puts an object whose head is not taken where it now belongs.
    fn schedule(&mut self, id: ObjectId, is_express: bool) {
        let Some(object) = self.objects.get_mut(&id) else { return };
        if let Some(head) = object.queue.front() {
            object.phase = Phase::Ready;
            object.accepted_at = head.accepted_at;
            match class_of(object, is_express) {
                _ if self.cutoff >= Some(object.accepted_at) => self.expired.push_back(id),
                // What is read out of turn is older than what the express already has.
                Class::Express if object.urgent.is_none() => self.ready[Class::Express].push_front(id),
                class => self.ready[class].push_back(id),
            }
        } else if object.is_parked() {
            object.phase = Phase::Loading;
            if object.urgent.is_some() { self.to_load.push_front(id) } else { self.to_load.push_back(id) }
        } else if let Some(finished) = &mut self.finished {
            object.phase = Phase::Finished;
            object.urgent = None;
            finished.push(id);
        } else {
            self.objects.remove(&id);
        }
    }
}

fn class_of(object: &Object, is_express: bool) -> Class {
    if !object.failures.is_fresh() {
        Class::Again
    } else if is_express || object.urgent.is_some() {
        Class::Express
    } else {
        Class::Fresh
    }
}
