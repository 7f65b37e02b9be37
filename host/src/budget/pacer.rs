//! Lets the events of many busy tenants gather before a step that costs about as much for one event as for twenty.
//!
//! Each tenant rests after its turn. The rest grows with the number of tenants that rest, which holds the server to a
//! steady number of turns a second. A tenant whose events are further apart than that never waits.

use std::{
    cmp::Reverse,
    collections::{BinaryHeap, hash_map::Entry},
    time::{Duration, Instant},
};

use foldhash::HashMap;

use crate::id::TenantId;

/// In a crowd, this is also the average time between two turns.
const REST_PER_TENANT: Duration = Duration::from_millis(1);
const LONGEST_REST: Duration = Duration::from_millis(250);
/// While fewer tenants rest, no events wait.
const CROWD: usize = 32;
/// Once this much has gathered, a tenant does not wait for the end of its rest.
const ENOUGH_BYTES: usize = 64 << 10;

#[derive(Default)]
pub struct Pacer {
    /// The resting tenants, each with the bytes that wait for the end of its rest.
    resting: HashMap<TenantId, usize>,
    ends: BinaryHeap<Reverse<(Instant, TenantId)>>,
    /// The tenants whose rest has ended while events waited, with their bytes.
    due: Vec<(TenantId, usize)>,
}

impl Pacer {
    /// Whether new events of the tenant should gather.
    pub fn must_wait(&mut self, tenant: TenantId, now: Instant) -> bool {
        self.end_rests(now);
        self.resting.len() >= CROWD && self.resting.contains_key(&tenant)
    }

    /// Starts the tenant's rest, unless it rests already.
    pub fn note_turn(&mut self, tenant: TenantId, now: Instant) {
        if let Entry::Vacant(place) = self.resting.entry(tenant) {
            place.insert(0);
            let rest = LONGEST_REST.min(REST_PER_TENANT.saturating_mul(self.resting.len() as u32));
            self.ends.push(Reverse((now + rest, tenant)));
        }
    }

    /// The tenant has `bytes` more. If its turn is now, this returns all the bytes that have gathered.
    pub fn add(&mut self, tenant: TenantId, bytes: usize, now: Instant) -> Option<usize> {
        let must_wait = self.must_wait(tenant, now);
        self.note_turn(tenant, now);
        let waiting = self.resting.entry(tenant).or_default();
        *waiting += bytes.max(1);
        (!must_wait || *waiting >= ENOUGH_BYTES).then(|| std::mem::take(waiting))
    }

    /// Whether [`Self::take_due`] is going to give this tenant.
    pub fn holds(&self, tenant: TenantId) -> bool {
        self.resting.get(&tenant).is_some_and(|waiting| *waiting > 0)
    }

    /// Whether [`Self::take_due`] has nothing to give until the next [`Self::add`].
    pub fn is_idle(&self) -> bool {
        self.due.is_empty() && self.resting.values().all(|waiting| *waiting == 0)
    }

    /// The tenants whose turn has come, each with its bytes.
    pub fn take_due(&mut self, now: Instant) -> Vec<(TenantId, usize)> {
        self.end_rests(now);
        std::mem::take(&mut self.due)
    }

    fn end_rests(&mut self, now: Instant) {
        while let Some(&Reverse((end, tenant))) = self.ends.peek()
            && end <= now
        {
            self.ends.pop();
            if let Some(bytes @ 1..) = self.resting.remove(&tenant) {
                self.due.push((tenant, bytes));
                self.note_turn(tenant, now);
            }
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    const EVENT_BYTES: usize = 1500;
    const QUIET: TenantId = TenantId(-1);

    struct Outcome {
        turns: usize,
        longest_wait: Duration,
        quiet_waits: usize,
    }

    /// Ten seconds of events for `tenants` in turn, and of three a second for [`QUIET`].
    fn run(tenants: u32, per_second: u32) -> Outcome {
        let start = Instant::now();
        let mut pacer = Pacer::default();
        let mut waiting_since = HashMap::<TenantId, Instant>::default();
        let mut outcome = Outcome { turns: 0, longest_wait: Duration::ZERO, quiet_waits: 0 };
        for number in 0..11 * per_second {
            let now = start + Duration::from_secs(1) * number / per_second;
            let mut served = pacer.take_due(now);
            if number < 10 * per_second {
                let tenant = TenantId((number % tenants).into());
                waiting_since.entry(tenant).or_insert(now);
                served.extend(pacer.add(tenant, EVENT_BYTES, now).map(|bytes| (tenant, bytes)));
                outcome.quiet_waits +=
                    usize::from(number % (per_second / 3) == 0 && pacer.add(QUIET, 1, now).is_none());
            }
            outcome.turns += served.len();
            for since in served.iter().filter_map(|(tenant, _)| waiting_since.remove(tenant)) {
                outcome.longest_wait = outcome.longest_wait.max(now - since);
            }
        }
        assert!(pacer.is_idle() && waiting_since.is_empty());
        outcome
    }

    #[test]
    fn no_event_waits_while_few_tenants_are_busy_or_events_are_few() {
        for (tenants, per_second) in [(1, 20_000), (25, 20_000), (200, 900), (10_000, 900)] {
            assert_eq!(run(tenants, per_second).longest_wait, Duration::ZERO, "{tenants} tenants");
        }
    }

    #[test]
    fn many_busy_tenants_share_a_steady_number_of_turns_and_a_quiet_one_never_waits() {
        for (tenants, per_second) in [(50, 5000), (200, 2000), (200, 15_000)] {
            let Outcome { turns, longest_wait, quiet_waits } = run(tenants, per_second);
            assert!((9000..11_000).contains(&turns), "{tenants} tenants: {turns}");
            assert!(longest_wait <= REST_PER_TENANT * (tenants + 2), "{tenants} tenants: {longest_wait:?}");
            assert_eq!(quiet_waits, 0);
        }
    }

    #[test]
    fn the_wait_is_bounded_however_many_tenants_are_busy() {
        let Outcome { longest_wait, quiet_waits, .. } = run(2000, 20_000);
        assert!((LONGEST_REST / 2..=LONGEST_REST).contains(&longest_wait), "{longest_wait:?}");
        assert_eq!(quiet_waits, 0);
    }

    #[test]
    fn a_tenant_with_enough_events_does_not_wait_for_its_rest() {
        let now = Instant::now();
        let mut pacer = Pacer::default();
        (0..100).for_each(|tenant| pacer.note_turn(TenantId(tenant), now));
        assert_eq!(pacer.add(TenantId(99), ENOUGH_BYTES - 1, now), None);
        assert!(pacer.holds(TenantId(99)) && !pacer.is_idle());
        assert_eq!(pacer.add(TenantId(99), 1, now), Some(ENOUGH_BYTES));
        assert!(pacer.is_idle());
    }
}
