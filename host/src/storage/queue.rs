//! Which of the waiting writes go into the next commit.
//!
//! A tenant that is alone gets commits as large as it can fill, which is fastest. Once others write too, its part of
//! each is small, and so are the steps in which its writes are tidied up, so that theirs never wait long.

use std::{
    collections::VecDeque,
    time::{Duration, Instant},
};

use foldhash::HashMap;

use super::{Append, Settled, Settlement};
use crate::id::TenantId;

/// About what a small row takes, and one that holds an event.
pub const ROW_BYTES: usize = 128;
pub const EVENT_BYTES: usize = 2048;
const MAX_PER_COMMIT: usize = 1024;
const SHARE_BYTES: usize = 96 << 10;
const COMPACT_BYTES: usize = 512 << 10;
/// For this long after one tenant's write followed another's, neither is alone.
const CONTENTION: Duration = Duration::from_secs(2);

/// Whose a write is, and about how much it writes.
#[derive(Clone, Copy)]
pub struct Weight {
    pub tenant: TenantId,
    pub bytes: usize,
}

impl Weight {
    /// For what is no single tenant's, such as a POST of a shared source. It never waits.
    pub const COMMON: Self = Self { tenant: TenantId::OPERATOR, bytes: 0 };

    pub fn of(tenant: TenantId, bytes: usize) -> Self {
        if tenant == TenantId::OPERATOR { Self::COMMON } else { Self { tenant, bytes } }
    }

    pub fn of_append(append: &Append) -> Self {
        let first = append.events.first().filter(|_| !append.source.is_shared());
        let bytes = append.events.iter().map(|event| event.body.len() + ROW_BYTES * event.deliveries.len()).sum();
        Self::of(first.map_or(TenantId::OPERATOR, |event| event.tenant), bytes)
    }

    pub fn of_settlements(tenant: TenantId, settlements: &[Settlement]) -> Self {
        let size = |one: &Settlement| {
            one.note.len() + if matches!(one.outcome, Settled::Dead(_)) { EVENT_BYTES } else { ROW_BYTES }
        };
        Self::of(tenant, settlements.iter().map(size).sum())
    }
}

pub struct Queue<J> {
    waiting: VecDeque<(Weight, J)>,
    last_writer: Option<TenantId>,
    contended_until: Option<Instant>,
    /// What each tenant has written under contention since the last tidying.
    uncompacted: HashMap<TenantId, usize>,
    needs_compacting: bool,
}

impl<J> Queue<J> {
    pub fn new() -> Self {
        Self {
            waiting: VecDeque::new(),
            last_writer: None,
            contended_until: None,
            uncompacted: HashMap::default(),
            needs_compacting: false,
        }
    }

    pub fn is_empty(&self) -> bool {
        self.waiting.is_empty()
    }

    pub fn push(&mut self, weight: Weight, job: J, now: Instant) {
        if weight.tenant != TenantId::OPERATOR
            && self.last_writer.replace(weight.tenant).is_some_and(|last| last != weight.tenant)
        {
            self.contended_until = Some(now + CONTENTION);
        }
        self.waiting.push_back((weight, job));
    }

    /// Each tenant's writes keep their order, and its first always goes.
    pub fn next_commit(&mut self, now: Instant) -> Vec<J> {
        if self.contended_until.is_none_or(|until| until < now) {
            return self.waiting.drain(..self.waiting.len().min(MAX_PER_COMMIT)).map(|(_, job)| job).collect();
        }
        let mut jobs = Vec::new();
        let mut taken = HashMap::<TenantId, usize>::default();
        for (weight, job) in std::mem::take(&mut self.waiting) {
            let taken = taken.entry(weight.tenant).or_default();
            if *taken >= SHARE_BYTES || jobs.len() == MAX_PER_COMMIT {
                self.waiting.push_back((weight, job));
            } else {
                *taken += weight.bytes;
                jobs.push(job);
            }
        }
        for (tenant, bytes) in taken {
            let uncompacted = self.uncompacted.entry(tenant).or_default();
            *uncompacted += bytes;
            self.needs_compacting |= *uncompacted >= COMPACT_BYTES;
        }
        jobs
    }

    /// Whether one tenant has written so much that the flush and the checkpoint should not wait for more.
    pub fn take_need_to_compact(&mut self) -> bool {
        if self.needs_compacting {
            self.uncompacted.clear();
        }
        std::mem::take(&mut self.needs_compacting)
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_flood_fills_a_commit_only_while_it_is_alone() {
        let mut queue = Queue::new();
        let now = Instant::now();
        let flood = |queue: &mut Queue<u32>, at| {
            (0..4).for_each(|job| queue.push(Weight { tenant: TenantId(1), bytes: COMPACT_BYTES / 2 }, job, at));
        };
        flood(&mut queue, now);
        assert_eq!((queue.next_commit(now), queue.take_need_to_compact()), (vec![0, 1, 2, 3], false));

        flood(&mut queue, now);
        queue.push(Weight { tenant: TenantId(2), bytes: 1 }, 10, now);
        queue.push(Weight::COMMON, 20, now);
        assert_eq!((queue.next_commit(now), queue.take_need_to_compact()), (vec![0, 10, 20], false));
        assert_eq!((queue.next_commit(now), queue.take_need_to_compact()), (vec![1], true));
        assert_eq!(queue.next_commit(now + 2 * CONTENTION), [2, 3]);
    }
}
