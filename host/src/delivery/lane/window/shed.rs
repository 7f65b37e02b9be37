//! Makes a window smaller after its bounds have shrunk.

use super::{Class, ObjectId, Phase, Position, Window};

impl Window {
    /// Drops the newest of the objects that wait for their first try, and returns the lowest position among them.
    pub fn shed_untried(&mut self) -> Option<Position> {
        if self.has_spare_room() {
            return None;
        }
        let mut lowest = None;
        for class in [Class::Fresh, Class::Express] {
            // The express is taken from its back, and its latest arrivals stay.
            while (self.loads.fresh.entries > self.tuning.entries || self.loads.fresh.bytes > self.tuning.bytes)
                && self.ready[class].len() > 1
            {
                let queue = &mut self.ready[class];
                let last_in_line = if class == Class::Express { queue.pop_front() } else { queue.pop_back() };
                lowest = lowest.into_iter().chain(last_in_line.and_then(|id| self.forget(id))).min();
            }
            self.ready[class].shrink_to_fit();
        }
        self.objects.shrink_to_fit();
        lowest
    }

    /// Parks the retries that are last in line, and returns them.
    pub fn shed_retries(&mut self) -> Vec<ObjectId> {
        let mut parked = Vec::new();
        while (self.ready(Class::Again) > 2 * self.tuning.page || self.loads.again.bytes > 2 * self.tuning.bytes)
            && self.ready(Class::Again) > 1
        {
            let Some(id) = self.ready[Class::Again].pop_back() else { break };
            if let Some(object) = self.objects.get(&id).filter(|object| object.phase == Phase::Ready) {
                self.rest(id, object.failures);
                parked.push(id);
            }
        }
        parked
    }
}
