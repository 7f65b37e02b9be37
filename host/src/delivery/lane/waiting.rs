//! The objects whose head has failed, and what each of them waits for.
//!
//! An object waits either for a time, or in a group for a sign that their common trouble is over. A group sends one
//! member at a time as a probe, so its requests do not grow with its size.

use std::{
    collections::{BTreeMap, BTreeSet},
    time::Duration,
};

use foldhash::HashMap;
use tokio::time::Instant;

use super::backoff::{LONGEST_PROBE_WAIT, Pick, backoff};
use crate::id::{ObjectId, Position, RevisionId};

/// Filters choose destinations freely, so further ones share a group.
const MAX_GROUPS: usize = 32;
const SHORTEST_PROBE_CEILING: Duration = Duration::from_secs(1);

/// What the members of a group have in common.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub enum Trouble {
    /// Each may be a bad message, or the target may fail them all. Any confirmation tells which.
    Message,
    /// With the hash of the destination's name.
    Destination(u64),
    /// Our host cannot run the filters of this revision.
    Host(RevisionId),
}

impl Trouble {
    /// The group for those of its kind that get none of their own.
    fn shared(self) -> Self {
        match self {
            Self::Message => Self::Message,
            Self::Destination(_) => Self::Destination(0),
            Self::Host(_) => Self::Host(RevisionId(0)),
        }
    }
}

/// Orders a group's members: those that have failed least often come first, and then the oldest.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub struct Rank {
    pub failures: u32,
    pub position: Position,
}

#[derive(Clone, Copy)]
enum Place {
    Until(Instant),
    In(Trouble, Rank),
}

struct Group {
    members: BTreeMap<Rank, ObjectId>,
    probes: u32,
    next_probe: Instant,
}

impl Group {
    /// A large group is probed more often, since most of its members may be bad for good.
    fn schedule_probe(&mut self, now: Instant) {
        let share = LONGEST_PROBE_WAIT / (self.members.len() as u32 + 1);
        self.next_probe = now + backoff(self.probes, share.max(SHORTEST_PROBE_CEILING));
    }

    fn pick(&self) -> Option<ObjectId> {
        let oldest = *self.members.first_key_value()?.0;
        let newest = *self.members.range(..=Rank { position: Position::MAX, ..oldest }).next_back()?.0;
        let from = match Pick::for_probe(self.probes) {
            Pick::Newest => newest,
            Pick::Oldest => oldest,
            Pick::Random => Rank { position: fastrand::u64(oldest.position..=newest.position), ..oldest },
        };
        self.members.range(from..).next().map(|(_, id)| *id)
    }
}

#[derive(Default)]
pub struct Waiting {
    places: HashMap<ObjectId, Place>,
    timers: BTreeSet<(Instant, ObjectId)>,
    groups: BTreeMap<Trouble, Group>,
}

impl Waiting {
    pub fn len(&self) -> usize {
        self.places.len()
    }

    pub fn until(&mut self, id: ObjectId, at: Instant) {
        self.places.insert(id, Place::Until(at));
        self.timers.insert((at, id));
    }

    /// Returns the group that it joined. A group that starts with it goes on from the member's own backoff.
    pub fn join(&mut self, id: ObjectId, trouble: Trouble, rank: Rank, now: Instant) -> Trouble {
        if self.groups.len() >= MAX_GROUPS {
            self.groups.retain(|_, group| !group.members.is_empty());
        }
        let has_room = self.groups.len() < MAX_GROUPS || self.groups.contains_key(&trouble);
        let trouble = if has_room { trouble } else { trouble.shared() };
        let group =
            self.groups.entry(trouble).or_insert(Group { members: BTreeMap::new(), probes: 0, next_probe: now });
        if group.members.is_empty() {
            group.probes = rank.failures.saturating_sub(1);
            group.schedule_probe(now);
        } else if group.next_probe > now + SHORTEST_PROBE_CEILING && rank.failures <= 1 {
            // A newcomer may have met only a passing fault, and need not wait as long as the rest.
            group.next_probe = now + SHORTEST_PROBE_CEILING;
        }
        group.members.insert(rank, id);
        self.places.insert(id, Place::In(trouble, rank));
        trouble
    }

    pub fn remove(&mut self, id: ObjectId) {
        match self.places.remove(&id) {
            Some(Place::Until(at)) => _ = self.timers.remove(&(at, id)),
            Some(Place::In(trouble, rank)) => {
                self.groups.entry(trouble).and_modify(|group| _ = group.members.remove(&rank));
            }
            None => {}
        }
    }

    /// Ends a group, and returns its members.
    pub fn release(&mut self, trouble: Trouble) -> Vec<ObjectId> {
        let Some(group) = self.groups.remove(&trouble) else { return Vec::new() };
        let members: Vec<_> = group.members.into_values().collect();
        for id in &members {
            self.places.remove(id);
        }
        members
    }

    /// Ends every wait, and returns the objects.
    pub fn release_all(&mut self) -> Vec<ObjectId> {
        let Self { timers, groups, .. } = std::mem::take(self);
        let members = groups.into_values().flat_map(|group| group.members.into_values());
        timers.into_iter().map(|(_, id)| id).chain(members).collect()
    }

    /// When [`Self::take_due`] next has something.
    pub fn next_due(&self) -> Option<Instant> {
        self.timers.first().map(|(at, _)| *at)
    }

    /// The first time after `now` at which a group wants a probe.
    pub fn next_probe(&self, now: Instant) -> Option<Instant> {
        let groups = self.groups.values().filter(|group| !group.members.is_empty());
        groups.map(|group| group.next_probe).filter(|at| *at > now).min()
    }

    /// A member that is to probe for its group.
    pub fn take_probe(&mut self, now: Instant) -> Option<ObjectId> {
        let due = self.groups.values_mut().filter(|group| !group.members.is_empty() && group.next_probe <= now);
        let group = due.min_by_key(|group| group.next_probe)?;
        let id = group.pick()?;
        group.probes = group.probes.saturating_add(1);
        group.schedule_probe(now);
        self.remove(id);
        Some(id)
    }

    /// An object whose time has come.
    pub fn take_due(&mut self, now: Instant) -> Option<ObjectId> {
        let (_, id) = *self.timers.first().filter(|(at, _)| *at <= now)?;
        self.remove(id);
        Some(id)
    }

    /// Takes an object of the largest crowd, so that a small group keeps its probes beside a large one.
    pub fn take_surplus(&mut self) -> Option<ObjectId> {
        let largest = self.groups.values().max_by_key(|group| group.members.len());
        let id = match largest.filter(|group| group.members.len() > self.timers.len()) {
            Some(group) => *group.members.last_key_value()?.1,
            None => self.timers.last()?.1,
        };
        self.remove(id);
        Some(id)
    }
}
