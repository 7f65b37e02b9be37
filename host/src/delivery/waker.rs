//! Tells lanes what commits have added to them.
//!
//! A lane that wakes for a single event finds its filter, its connection and its own state gone from the processor's
//! caches. So while the server is busy, the events of a crowd of tenants gather before their lanes wake.

use std::{
    sync::Arc,
    time::{Duration, Instant},
};

use foldhash::HashMap;

use super::Delivery;
use crate::{
    budget::Pacer,
    id::TenantId,
    storage::{Appended, LaneKey, Wakeups},
};

const WAKEUPS_AT_ONCE: usize = 1024;
/// The tenants whose rests end within this time wake together.
const TICK: Duration = Duration::from_millis(5);
/// The server is busy if its async threads have worked for half of the last such interval.
const LOAD_INTERVAL: Duration = Duration::from_millis(250);

type Wakeup = (LaneKey, Appended);

impl Delivery {
    /// Ends when the storage does.
    pub(super) async fn keep_waking(self: Arc<Self>, mut wakeups: Wakeups) {
        let mut load = Load::new();
        let mut gathering = Gathering::default();
        let mut arrived = Vec::new();
        loop {
            tokio::select! {
                biased;
                count = wakeups.recv_many(&mut arrived, WAKEUPS_AT_ONCE) => if count == 0 {
                    return;
                },
                () = tokio::time::sleep(TICK), if !gathering.held.is_empty() => {}
            }
            self.admit_foreign(&mut arrived).await;
            let now = Instant::now();
            if load.is_high(now) {
                gathering.pace(&mut arrived, now);
            }
            for (key, appended) in gathering.pass(arrived.drain(..), now) {
                self.wake(key, Some(appended));
            }
        }
    }

    /// No entry may meet an older snapshot than the one that accepted it. So a lane whose tenant is behind gets only the
    /// news, and waits for the tenant when it reads.
    async fn admit_foreign(&self, arrived: &mut [Wakeup]) {
        if !arrived.iter().any(|(_, appended)| appended.is_foreign) {
            return;
        }
        let has_caught_up = self.sync.catch_up(Duration::ZERO).await.is_ok();
        let is_current = |tenant| has_caught_up && self.catalog.by_id(tenant).is_some_and(|tenant| !tenant.is_behind());
        for (key, appended) in arrived {
            if appended.is_foreign && !is_current(key.tenant) {
                appended.entries.clear();
            }
        }
    }
}

#[derive(Default)]
struct Gathering {
    pacer: Pacer,
    /// What waits for the end of a tenant's rest.
    held: HashMap<TenantId, Vec<Wakeup>>,
}

impl Gathering {
    /// Lets [`Self::pass`] hold these back if their tenants rest.
    fn pace(&mut self, arrived: &mut [Wakeup], now: Instant) {
        // All lanes of a tenant share one turn, or its first would make the others wait.
        arrived.sort_by_key(|(key, _)| key.tenant);
        for of_tenant in arrived.chunk_by(|(one, _), (next, _)| one.tenant == next.tenant) {
            let entries = of_tenant.iter().flat_map(|(_, appended)| &appended.entries);
            self.pacer.add(of_tenant[0].0.tenant, entries.map(|entry| entry.event.len()).sum(), now);
        }
    }

    /// Returns all whose turn has come, and keeps the order of each tenant's.
    fn pass(&mut self, arrived: impl Iterator<Item = Wakeup>, now: Instant) -> Vec<Wakeup> {
        let mut passed = Vec::new();
        for (tenant, _) in self.pacer.take_due(now) {
            passed.extend(self.held.remove(&tenant).into_iter().flatten());
        }
        for wakeup in arrived {
            let tenant = wakeup.0.tenant;
            if self.pacer.holds(tenant) {
                self.held.entry(tenant).or_default().push(wakeup);
            } else {
                passed.extend(self.held.remove(&tenant).into_iter().flatten());
                passed.push(wakeup);
            }
        }
        passed
    }
}

struct Load {
    since: Instant,
    /// How long an async thread had worked until then, on average.
    worked: Duration,
    is_high: bool,
}

impl Load {
    fn new() -> Self {
        Self { since: Instant::now(), worked: Duration::ZERO, is_high: false }
    }

    fn is_high(&mut self, now: Instant) -> bool {
        let interval = now - self.since;
        if interval >= LOAD_INTERVAL {
            let metrics = tokio::runtime::Handle::current().metrics();
            let threads = metrics.num_workers();
            let total: Duration = (0..threads).map(|thread| metrics.worker_total_busy_duration(thread)).sum();
            let worked = total / threads as u32;
            *self = Self { since: now, worked, is_high: worked.saturating_sub(self.worked) >= interval / 2 };
        }
        self.is_high
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn every_wakeup_passes_once_and_in_order_while_the_load_comes_and_goes() {
        const STEPS: u64 = 3000;
        let mut rng = fastrand::Rng::with_seed(1);
        let start = Instant::now();
        let mut gathering = Gathering::default();
        let mut sent = HashMap::<LaneKey, Vec<u64>>::default();
        let mut passed = sent.clone();
        let mut longest_wait = 0;
        for step in 0..STEPS + 300 {
            let now = start + Duration::from_millis(step);
            let mut arrived = Vec::new();
            for _ in (0..20).filter(|_| step < STEPS) {
                let key = LaneKey {
                    tenant: TenantId(rng.i64(0..200)),
                    target: rng.choice(["x", "y"]).unwrap().parse().unwrap(),
                };
                sent.entry(key.clone()).or_default().push(step);
                arrived.push((key, Appended { after: 0, last: step, entries: Vec::new(), at: now, is_foreign: false }));
            }
            if step / 500 % 2 == 1 {
                gathering.pace(&mut arrived, now);
            }
            for (key, appended) in gathering.pass(arrived.into_iter(), now) {
                passed.entry(key).or_default().push(appended.last);
                longest_wait = longest_wait.max(step - appended.last);
            }
            assert!(step >= 500 || gathering.held.is_empty(), "nothing waits without load");
        }
        assert_eq!(passed, sent);
        assert!((100..=250).contains(&longest_wait), "{longest_wait} ms");
    }
}
