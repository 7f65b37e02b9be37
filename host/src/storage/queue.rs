//! Which of the waiting writes go into the next commit.
//!
//! A tenant that is alone gets commits as large as it can fill, which is fastest. Once others write too, its part of
//! each commit is small, and its writes are flushed and checkpointed in small steps, so that the others never wait long.

use std::{
    collections::VecDeque,
    time::{Duration, Instant},
};

use foldhash::HashMap;

use super::{Append, NewEvent, Settled, Settlement};
use crate::id::TenantId;

/// About the size of a small row.
pub const ROW_BYTES: usize = 128;
/// About the size of a row that holds an event.
pub const EVENT_BYTES: usize = 2048;
/// A delivery takes few bytes, but as much time as this many.
const DELIVERY_BYTES: usize = 512;
const MAX_PER_COMMIT: usize = 1024;
/// A commit ends at this size even if one tenant is alone, since another tenant's write may arrive meanwhile.
const MAX_COMMIT_BYTES: usize = 4 << 20;
/// What all tenants that write much get of one commit. A tenant that writes less than `SMALL_BYTES` never waits for it.
const BULK_BYTES: usize = 256 << 10;
const SMALL_BYTES: usize = 8 << 10;
/// While tenants contend, each account gets about this much of a commit.
const SHARE_BYTES: usize = 96 << 10;
/// One write of this size takes many times as long as a sync, so small ones do not share its commit if they can go first.
const HEAVY_BYTES: usize = 128 << 10;
/// While tenants contend, a flush and a checkpoint follow once one account has written this much.
const COMPACT_BYTES: usize = 512 << 10;
/// A commit that takes no more than this beside two syncs is not followed by a rest.
const BRIEF: Duration = Duration::from_millis(2);
/// For this long after one tenant's write followed another's, neither is alone.
const CONTENTION: Duration = Duration::from_secs(2);

/// Whose a write is, and about how much it writes.
#[derive(Clone, Copy)]
pub struct Weight {
    account: Account,
    pub bytes: usize,
}

/// Writes of one account keep their order, and share one part of each commit.
#[derive(Clone, Copy, PartialEq, Eq, Hash, PartialOrd, Ord)]
struct Account {
    tenant: TenantId,
    flow: Flow,
}

/// However much a tenant posts and delivers by itself, that holds up neither a shared source nor a change of its catalog.
#[derive(Clone, Copy, PartialEq, Eq, Hash, PartialOrd, Ord)]
enum Flow {
    Own,
    SharedSource,
    Catalog,
}

impl Weight {
    /// For a small write that belongs to no single tenant. Such a write never waits for its turn.
    pub const COMMON: Self = Self::new(TenantId::OPERATOR, Flow::Own, 0);

    const fn new(tenant: TenantId, flow: Flow, bytes: usize) -> Self {
        Self { account: Account { tenant, flow }, bytes }
    }

    pub fn of(tenant: TenantId, bytes: usize) -> Self {
        if tenant == TenantId::OPERATOR { Self::COMMON } else { Self::new(tenant, Flow::Own, bytes) }
    }

    pub fn of_catalog(tenant: TenantId, bytes: usize) -> Self {
        Self::new(tenant, Flow::Catalog, bytes)
    }

    pub fn of_append(append: &Append) -> Self {
        let bytes = append.events.iter().map(Self::bytes_of).sum();
        match append.events.iter().max_by_key(|event| event.deliveries.len()) {
            None => Self::COMMON,
            Some(event) if append.source.is_shared() => Self::new(event.tenant, Flow::SharedSource, bytes),
            Some(event) => Self::of(event.tenant, bytes),
        }
    }

    pub fn bytes_of(event: &NewEvent) -> usize {
        event.body.len() + DELIVERY_BYTES * event.deliveries.len()
    }

    pub fn of_settlements(tenant: TenantId, settlements: &[Settlement]) -> Self {
        Self::of(tenant, settlements.iter().map(Settlement::weight).sum())
    }
}

impl Settlement {
    /// About how much it writes.
    pub fn weight(&self) -> usize {
        let letter =
            if matches!(self.outcome, Settled::Dead(_)) { EVENT_BYTES + self.event_bytes + self.note.len() } else { 0 };
        ROW_BYTES + self.note.len() + letter
    }
}

struct Started {
    at: Instant,
    bytes: usize,
}

pub struct Queue<J> {
    waiting: VecDeque<(Weight, J)>,
    last_writer: Option<TenantId>,
    contended_until: Option<Instant>,
    /// What each tenant has written under contention since the last flush and checkpoint.
    uncompacted: HashMap<Account, usize>,
    needs_compacting: bool,
    /// When each tenant last had a part of the bulk, counted in commits.
    served: HashMap<Account, u64>,
    commits: u64,
    /// Whether the last commit had only small writes, for which a heavy one had to wait.
    has_put_off: bool,
    /// The commit that is under way, if tenants contend.
    current: Option<Started>,
    /// The shortest that a tenant's small write has taken, which is about what a sync takes.
    quickest: Option<Duration>,
    /// Until then only small writes are committed.
    rests_until: Option<Instant>,
}

impl<J> Queue<J> {
    pub fn new() -> Self {
        Self {
            waiting: VecDeque::new(),
            last_writer: None,
            contended_until: None,
            uncompacted: HashMap::default(),
            needs_compacting: false,
            served: HashMap::default(),
            commits: 0,
            has_put_off: false,
            current: None,
            quickest: None,
            rests_until: None,
        }
    }

    pub fn is_empty(&self) -> bool {
        self.waiting.is_empty()
    }

    /// Call it when a commit, and any flush or checkpoint after it, has ended. It says how long to wait for further
    /// writes before the next commit.
    ///
    /// After a long commit, large writes rest for about as long again. A delivery takes two commits, and would otherwise
    /// wait behind a long one for each.
    pub fn pause(&mut self, now: Instant) -> Duration {
        match self.current.take() {
            Some(Started { at, bytes }) if bytes < SMALL_BYTES => {
                self.quickest = Some(self.quickest.unwrap_or(Duration::MAX).min(now - at));
            }
            Some(Started { at, .. }) => {
                self.rests_until = self.quickest.map(|quickest| now + (now - at).saturating_sub(2 * quickest + BRIEF));
            }
            None => {}
        }
        let rest = self.rests_until.map_or(Duration::ZERO, |until| until.saturating_duration_since(now));
        if rest.is_zero() || self.wanted().values().any(|bytes| *bytes < SMALL_BYTES) { Duration::ZERO } else { rest }
    }

    pub fn push(&mut self, weight: Weight, job: J, now: Instant) {
        let writer = weight.account.tenant;
        if writer != TenantId::OPERATOR && self.last_writer.replace(writer).is_some_and(|last| last != writer) {
            self.contended_until = Some(now + CONTENTION);
        }
        self.waiting.push_back((weight, job));
    }

    /// Each tenant's writes keep their order.
    pub fn next_commit(&mut self, now: Instant) -> Vec<J> {
        if !self.is_contended(now) {
            self.served.clear();
            self.quickest = None;
            self.rests_until = None;
            let mut bytes = 0;
            let has_room = |(weight, _): &&(Weight, J)| {
                let before = bytes;
                bytes += weight.bytes;
                before < MAX_COMMIT_BYTES
            };
            let count = self.waiting.iter().take(MAX_PER_COMMIT).take_while(has_room).count();
            return self.waiting.drain(..count).map(|(_, job)| job).collect();
        }
        if self.rests_until.is_some_and(|until| now < until) {
            return self.small_writes(now);
        }
        if !std::mem::take(&mut self.has_put_off) && self.waiting.iter().any(|(weight, _)| weight.bytes >= HEAVY_BYTES)
        {
            let small = self.small_writes(now);
            if !small.is_empty() {
                self.has_put_off = true;
                return small;
            }
        }
        let left_out = self.left_out();
        let mut jobs = Vec::new();
        let mut taken = HashMap::<Account, usize>::default();
        for (weight, job) in std::mem::take(&mut self.waiting) {
            let taken = taken.entry(weight.account).or_default();
            if *taken >= SHARE_BYTES || jobs.len() == MAX_PER_COMMIT || left_out.contains(&weight.account) {
                self.waiting.push_back((weight, job));
            } else {
                *taken += weight.bytes;
                jobs.push(job);
            }
        }
        let bytes = taken.values().sum();
        self.current = (bytes > 0).then_some(Started { at: now, bytes });
        for (account, bytes) in taken {
            let uncompacted = self.uncompacted.entry(account).or_default();
            *uncompacted += bytes;
            self.needs_compacting |= *uncompacted >= COMPACT_BYTES;
        }
        jobs
    }

    /// The writes of those that write little, for a commit before something that takes long.
    pub fn small_writes(&mut self, now: Instant) -> Vec<J> {
        if !self.is_contended(now) {
            return Vec::new();
        }
        let wanted = self.wanted();
        let mut jobs = Vec::new();
        for (weight, job) in std::mem::take(&mut self.waiting) {
            if wanted[&weight.account] < SMALL_BYTES && jobs.len() < MAX_PER_COMMIT {
                if weight.bytes > 0 {
                    self.current.get_or_insert(Started { at: now, bytes: 0 });
                }
                jobs.push(job);
            } else {
                self.waiting.push_back((weight, job));
            }
        }
        jobs
    }

    fn is_contended(&self, now: Instant) -> bool {
        self.contended_until.is_some_and(|until| until >= now)
    }

    /// What each account would write in one commit.
    fn wanted(&self) -> HashMap<Account, usize> {
        let mut wanted = HashMap::<Account, usize>::default();
        for (weight, _) in &self.waiting {
            let wanted = wanted.entry(weight.account).or_default();
            *wanted += if *wanted < SHARE_BYTES { weight.bytes } else { 0 };
        }
        wanted
    }

    /// The tenants that write much take turns, so that a commit is short however many there are.
    fn left_out(&mut self) -> foldhash::HashSet<Account> {
        let mut bulky: Vec<_> = self.wanted().into_iter().filter(|(_, bytes)| *bytes >= SMALL_BYTES).collect();
        bulky.sort_by_key(|(account, _)| (self.served.get(account).copied(), *account));
        self.commits += 1;
        let mut bulk = 0;
        bulky.retain(|(account, bytes)| {
            let has_turn = bulk == 0 || bulk + bytes <= BULK_BYTES;
            if has_turn {
                bulk += bytes;
                self.served.insert(*account, self.commits);
            }
            !has_turn
        });
        bulky.into_iter().map(|(account, _)| account).collect()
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
            (0..4).for_each(|job| queue.push(Weight::of(TenantId(1), COMPACT_BYTES / 2), job, at));
        };
        flood(&mut queue, now);
        assert_eq!((queue.next_commit(now), queue.take_need_to_compact()), (vec![0, 1, 2, 3], false));

        flood(&mut queue, now);
        queue.push(Weight::of(TenantId(2), 1), 10, now);
        queue.push(Weight::COMMON, 20, now);
        assert_eq!((queue.next_commit(now), queue.take_need_to_compact()), (vec![10, 20], false));
        assert_eq!((queue.next_commit(now), queue.take_need_to_compact()), (vec![0], false));
        assert_eq!((queue.next_commit(now), queue.take_need_to_compact()), (vec![1], true));
        assert_eq!(queue.next_commit(now + 2 * CONTENTION), [2, 3]);
    }

    #[test]
    fn large_writes_of_many_tenants_take_turns_and_a_small_one_goes_first() {
        let now = Instant::now();
        let mut queue = Queue::new();
        for tenant in [1, 1, 2, 2, 3, 3] {
            queue.push(Weight::of(TenantId(tenant), BULK_BYTES), tenant, now);
        }
        queue.push(Weight::of(TenantId(9), EVENT_BYTES), 9, now);
        let commits: Vec<_> = (0..5).map(|_| queue.next_commit(now)).collect();
        assert_eq!(commits, [vec![9], vec![1], vec![2], vec![3], vec![1]]);
    }

    #[test]
    fn large_writes_rest_after_a_long_commit_while_small_ones_go_on() {
        let at = {
            let start = Instant::now();
            move |millis| start + Duration::from_millis(millis)
        };
        let mut queue = Queue::new();
        let [large, small] = [Weight::of(TenantId(1), SHARE_BYTES), Weight::of(TenantId(2), ROW_BYTES)];
        queue.push(Weight::of(TenantId(1), ROW_BYTES), "first", at(0));
        queue.push(small, "small", at(0));
        assert_eq!(queue.next_commit(at(0)), ["first", "small"]);
        assert_eq!(queue.pause(at(1)), Duration::ZERO);

        (0..3).for_each(|_| queue.push(large, "large", at(1)));
        assert_eq!(queue.next_commit(at(1)), ["large"]);
        assert_eq!(queue.pause(at(4)), Duration::ZERO, "a brief commit needs no rest");
        assert_eq!(queue.next_commit(at(4)), ["large"]);
        assert_eq!(queue.pause(at(24)), Duration::from_millis(16));

        queue.push(small, "small", at(30));
        assert_eq!(queue.next_commit(at(30)), ["small"]);
        assert_eq!(queue.pause(at(31)), Duration::from_millis(9));
        assert_eq!(queue.next_commit(at(40)), ["large"]);
    }
}
