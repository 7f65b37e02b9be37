//! Moves objects into the express, and keeps it from growing.

use std::collections::VecDeque;

use super::{Object, Window};
use crate::{
    delivery::lane::{Class, Generation},
    id::{ObjectId, Position},
};

impl Window {
    /// The lowest position among the heads that are ready and have never been tried.
    pub fn oldest_untried(&self) -> Option<Position> {
        let untried = self.ready[Class::Fresh].iter().chain(&self.ready[Class::Express]).chain(&self.to_load);
        untried.filter_map(|id| self.objects.get(id)).map(Object::position).min()
    }

    /// Marks the objects that have an entry beyond `mark` as urgent, and moves those that are ready to the express.
    pub fn promote(&mut self, mark: Position, generation: Generation) {
        for object in self.objects.values_mut().filter(|object| object.last > mark && object.failures.is_fresh()) {
            object.urgent = Some(generation);
        }
        let objects = &self.objects;
        let is_urgent = |id: &ObjectId| objects.get(id).is_some_and(|object| object.urgent.is_some());
        let (urgent, rest): (VecDeque<_>, VecDeque<_>) = self.ready[Class::Fresh].drain(..).partition(is_urgent);
        self.ready[Class::Fresh] = rest;
        self.ready[Class::Express].extend(urgent);
        self.to_load.make_contiguous().sort_by_cached_key(|id| !is_urgent(id));
    }

    /// Puts the latest arrivals first in the express.
    pub fn sort_express(&mut self) {
        let urgency = |id: &ObjectId| self.objects.get(id).map(|object| (object.urgent, object.last));
        self.ready[Class::Express].make_contiguous().sort_by_cached_key(urgency);
    }

    /// Makes room in the express for a page. What lies at or beyond `cursor` is left for the scan to find.
    pub fn trim_express(&mut self, cursor: Position) {
        let page_bytes = self.tuning.bytes / 2;
        let mut kept = 0;
        let mut bytes = 0;
        for id in self.ready[Class::Express].iter().rev().take(self.tuning.page) {
            let queue = self.objects.get(id).map(|object| &object.queue);
            bytes += queue.into_iter().flatten().map(|entry| entry.event.len()).sum::<usize>();
            kept += usize::from(bytes <= page_bytes);
        }
        let surplus = self.ready[Class::Express].len() - kept;
        for id in self.ready[Class::Express].drain(..surplus).collect::<Vec<_>>() {
            match self.objects.get_mut(&id) {
                Some(object) if object.position() < cursor => {
                    object.urgent = None;
                    self.ready[Class::Fresh].push_back(id);
                }
                _ => drop(self.forget(id)),
            }
        }
    }

    /// Drops the objects that were read out of turn and have not been tried, if the window is overfull with them.
    pub fn trim_fresh(&mut self, cursor: Position) {
        if self.has_spare_room() {
            return;
        }
        let is_ahead = |id: &ObjectId| self.objects.get(id).is_some_and(|object| object.position() >= cursor);
        let (ahead, rest): (VecDeque<_>, VecDeque<_>) = self.ready[Class::Fresh].iter().copied().partition(is_ahead);
        self.ready[Class::Fresh] = rest;
        ahead.into_iter().for_each(|id| _ = self.forget(id));
    }
}
