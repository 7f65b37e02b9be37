use std::{collections::BTreeMap, time::Duration};

use super::*;
use crate::{model::ShortId, rule::RevisionId};

fn entry(position: u64, object: ObjectId) -> Entry {
    let (id, revision, accepted_at) = (ShortId([0; 16]), RevisionId(0), jiff::Timestamp::UNIX_EPOCH);
    Entry {
        position,
        id,
        revision,
        object,
        attempts: 0,
        origin: 0,
        accepted_at,
        event: "{}".into(),
        outline: "".into(),
    }
}

/// An outbox in memory.
#[derive(Default)]
struct Disk(BTreeMap<u64, Entry>);

impl Disk {
    fn append(&mut self, position: u64, object: ObjectId) {
        self.0.insert(position, entry(position, object));
    }

    fn read(&self, read: &LaneRead) -> Vec<Entry> {
        let entries = self.0.range(read.positions.clone()).map(|(_, entry)| entry);
        entries.filter(|entry| read.object.is_none_or(|id| id == entry.object)).take(read.limit).cloned().collect()
    }
}

#[test]
fn whatever_happens_each_object_is_delivered_whole_and_in_order() {
    for seed in 0..40 {
        let mut rng = fastrand::Rng::with_seed(seed);
        let (mut disk, mut window, now) = (Disk::default(), Window::default(), Instant::now());
        let (objects, total) = (rng.u64(1..40), 1500);
        let (mut taken, mut reloads): (Vec<Entry>, Vec<(LaneRead, Vec<Entry>)>) = (Vec::new(), Vec::new());
        let (mut appended, mut steps) = (0, 0);
        while appended < total || !disk.0.is_empty() {
            steps += 1;
            assert!(steps < 1_000_000, "seed {seed}: the lane is stuck");
            match rng.u8(..7) {
                0 | 1 if appended < total => {
                    appended += 1;
                    disk.append(appended * 3, rng.u64(..objects));
                }
                2 => window.admit(window.next_read().map(|read| disk.read(&read)).unwrap_or_default()),
                3 => reloads.extend(window.next_reload(now).map(|read| (read.clone(), disk.read(&read)))),
                4 if !reloads.is_empty() => {
                    let (read, entries) = reloads.swap_remove(rng.usize(..reloads.len()));
                    window.reloaded(&read, entries, now);
                }
                5 => {
                    let Some(entry) = (if rng.bool() { window.take(|_| true) } else { window.take_probe(rng.bool()) })
                    else {
                        continue;
                    };
                    assert!(taken.iter().all(|other| other.object != entry.object), "seed {seed}: two in flight");
                    assert_eq!(disk.0.values().find(|other| other.object == entry.object), Some(&entry), "seed {seed}");
                    taken.push(entry);
                }
                6 if !taken.is_empty() => {
                    let entry = taken.swap_remove(rng.usize(..taken.len()));
                    match rng.u8(..4) {
                        0 => window.defer(entry.object, now),
                        1 => window.put_back(entry.object, now),
                        _ => {
                            disk.0.remove(&entry.position);
                            window.finish(entry.object, now);
                        }
                    }
                }
                _ => {}
            }
        }
        assert!(window.is_empty() && window.entries == 0 && window.bytes == 0, "seed {seed}");
    }
}

#[test]
fn failing_objects_and_their_successors_leave_room_for_others() {
    const GOOD: ObjectId = u64::MAX;
    let (mut disk, mut window) = (Disk::default(), Window::default());
    (0..100_000).for_each(|position| disk.append(position, position % 3000));
    disk.append(100_000, GOOD);

    let later = Instant::now() + Duration::from_secs(60);
    let reached = (0..10_000).any(|_| {
        window.admit(window.next_read().map(|read| disk.read(&read)).unwrap_or_default());
        assert!(window.entries <= MAX_ENTRIES);
        let Some(entry) = window.take(|_| true) else { return false };
        window.defer(entry.object, later);
        entry.object == GOOD
    });
    assert!(reached);
}

#[test]
fn only_a_commit_that_follows_without_a_gap_is_taken_in() {
    let mut window = Window::default();
    window.admit(vec![entry(5, 5)]);
    let mut follow = |after, last, positions: &[u64]| {
        let entries = positions.iter().map(|position| entry(*position, *position)).collect();
        window.follow(Fed { after, last, entries, at: std::time::Instant::now() })
    };
    assert_eq!(
        [follow(0, 5, &[5]), follow(5, 9, &[7, 9]), follow(11, 12, &[12]), follow(9, 11, &[])],
        [true, true, false, false]
    );
    assert_eq!(Vec::from_iter(std::iter::from_fn(|| window.take(|_| true)).map(|entry| entry.position)), [5, 7, 9]);
}
