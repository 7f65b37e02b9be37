//! Finds out which objects have entries in a deep lane, without reading all of it each time.
//!
//! An index in the database would cost every event a row. This one is in memory, and is built only for lanes that ask.
//! Entries join a lane only at its end, so a summary of a stretch can name too many objects but never too few. Whatever
//! a summary names is confirmed by reading that stretch.

use std::{ops::Range, sync::Arc};

use foldhash::HashSet;
use hashlink::LinkedHashMap;
use parking_lot::Mutex;

use super::{LaneKey, Listed, Outbox, Result};
use crate::id::{ObjectId, Position};

const STRETCH_ENTRIES: usize = 2048;
/// Over all lanes. A full stretch takes 8 KiB, so this is 32 MiB for 8 million entries.
const MAX_STRETCHES: usize = 4096;

struct Stretch {
    positions: Range<Position>,
    /// The low halves of the objects' hashes, sorted.
    fingerprints: Vec<u32>,
}

impl Stretch {
    fn of(positions: Range<Position>, entries: &[Listed]) -> Arc<Self> {
        let mut fingerprints = Vec::from_iter(entries.iter().map(|entry| entry.object.0 as u32));
        fingerprints.sort_unstable();
        Arc::new(Self { positions, fingerprints })
    }

    fn may_contain(&self, object: ObjectId) -> bool {
        self.fingerprints.binary_search(&(object.0 as u32)).is_ok()
    }
}

/// For each lane, stretches that follow each other from its head. The lane that asked last comes last.
#[derive(Default)]
pub struct ObjectIndex(Mutex<LinkedHashMap<LaneKey, Vec<Arc<Stretch>>>>);

impl ObjectIndex {
    pub async fn waiting_before(
        &self,
        storage: &dyn Outbox,
        lane: LaneKey,
        mut objects: Vec<ObjectId>,
        position: Position,
    ) -> Result<Vec<ObjectId>> {
        let list = |positions| storage.list_lane(lane.clone(), positions, STRETCH_ENTRIES);
        let mut missing = HashSet::from_iter(objects.iter().copied());
        let mut stretches = self.0.lock().get(&lane).cloned().unwrap_or_default();
        if !stretches.is_empty() {
            let head = storage.list_lane(lane.clone(), 0..u64::MAX, 1).await?.items.pop();
            stretches.retain(|stretch| head.is_some_and(|head| head.position < stretch.positions.end));
        }
        for stretch in stretches.iter_mut().take_while(|stretch| stretch.positions.start < position) {
            if missing.iter().any(|object| stretch.may_contain(*object)) {
                let entries = list(stretch.positions.clone()).await?.items;
                for entry in entries.iter().filter(|entry| entry.position < position) {
                    missing.remove(&entry.object);
                }
                *stretch = Stretch::of(stretch.positions.clone(), &entries);
            }
        }
        let mut from = stretches.last().map_or(0, |stretch| stretch.positions.end);
        while from < position && !missing.is_empty() {
            let page = list(from..position).await?;
            for entry in &page.items {
                missing.remove(&entry.object);
            }
            let Some(last) = page.items.last().filter(|_| page.more) else { break };
            if stretches.len() < MAX_STRETCHES {
                stretches.push(Stretch::of(from..last.position + 1, &page.items));
            }
            from = last.position + 1;
        }
        self.keep(lane, stretches);
        objects.retain(|object| !missing.contains(object));
        Ok(objects)
    }

    fn keep(&self, lane: LaneKey, stretches: Vec<Arc<Stretch>>) {
        let mut lanes = self.0.lock();
        lanes.remove(&lane);
        if stretches.is_empty() {
            return;
        }
        lanes.insert(lane, stretches);
        let mut total: usize = lanes.values().map(Vec::len).sum();
        while total > MAX_STRETCHES
            && let Some((_, oldest)) = lanes.pop_front()
        {
            total -= oldest.len();
        }
    }
}
