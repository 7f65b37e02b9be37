//! The filter threads, and the fair share of their time.
//!
//! The tenant who has used the least time goes next. A job yields after a short slice, and no tenant gets every
//! core, so a quiet tenant waits neither for a flood nor for one long call.

use std::{
    collections::{BTreeSet, VecDeque},
    num::NonZeroUsize,
    panic::{AssertUnwindSafe, catch_unwind},
    sync::Arc,
    time::{Duration, Instant},
};

use foldhash::HashMap;
use parking_lot::{Condvar, Mutex, MutexGuard};
use tokio::sync::oneshot;
use tokio_util::sync::CancellationToken;

use super::{HostFault, engine};
use crate::id::TenantId;

const SLICE: Duration = Duration::from_millis(1);

/// Works until about the given instant, and says whether anything is left.
type Job = Box<dyn FnMut(Instant) -> bool + Send>;

pub struct Scheduler(Arc<Shared>);

struct Shared {
    turns: Mutex<Turns<Job>>,
    work: Condvar,
}

impl Scheduler {
    /// A thread that ends cancels `thread_ended`.
    pub fn start(thread_ended: &CancellationToken) -> Result<Self, HostFault> {
        let cores = std::thread::available_parallelism().map_or(1, NonZeroUsize::get);
        let scheduler =
            Self(Arc::new(Shared { turns: Mutex::new(Turns::new((cores - 1).max(1))), work: Condvar::new() }));
        for _ in 0..=cores {
            let shared = Arc::clone(&scheduler.0);
            let thread = std::thread::Builder::new().name("filter".to_owned()).stack_size(8 * engine::STACK_BYTES);
            let running = thread_ended.clone().drop_guard();
            let serve = move || {
                let _running = running;
                shared.serve();
            };
            thread.spawn(serve).map_err(|error| HostFault::from_cause("start a thread", error))?;
        }
        Ok(scheduler)
    }

    pub async fn map<T: Send + 'static, R: Send + 'static>(
        &self,
        tenant: TenantId,
        items: Vec<T>,
        work: impl Fn(T) -> R + Send + 'static,
    ) -> Result<Vec<R>, HostFault> {
        let (done, results) = oneshot::channel();
        let mut state = Some((Vec::with_capacity(items.len()), done));
        let mut items = items.into_iter();
        let job = move |until: Instant| {
            // If the caller has gone, the rest is not worth running.
            let Some((mut results, done)) = state.take().filter(|(_, done)| !done.is_closed()) else { return false };
            while let Some(item) = items.next() {
                results.push(work(item));
                if items.len() > 0 && Instant::now() >= until {
                    state = Some((results, done));
                    return true;
                }
            }
            let _ = done.send(results);
            false
        };
        self.0.turns.lock().push(tenant, Box::new(job));
        // The other lanes that the same commit woke get their jobs in first, so that a thread wakes once for all.
        tokio::task::yield_now().await;
        if !self.0.turns.lock().waiting.is_empty() {
            self.0.work.notify_one();
        }
        results.await.map_err(|_| HostFault("a filter thread gave up its work".to_owned()))
    }
}

impl Drop for Scheduler {
    fn drop(&mut self) {
        self.0.turns.lock().stopped = true;
        self.0.work.notify_all();
    }
}

impl Shared {
    fn serve(&self) {
        let mut turns = self.turns.lock();
        while !turns.stopped {
            let Some((tenant, mut job)) = turns.next() else {
                self.work.wait(&mut turns);
                continue;
            };
            if !turns.waiting.is_empty() {
                self.work.notify_one();
            }
            let (rest, spent) = MutexGuard::unlocked(&mut turns, || {
                let start = Instant::now();
                let more = catch_unwind(AssertUnwindSafe(|| job(start + SLICE))).unwrap_or(false);
                (more.then_some(job), start.elapsed())
            });
            turns.done(tenant, spent, rest);
        }
    }
}

struct Account<J> {
    used: Duration,
    running: usize,
    jobs: VecDeque<J>,
}

/// Whose turn it is.
struct Turns<J> {
    accounts: HashMap<TenantId, Account<J>>,
    /// The tenants that have a job and may start it, by time used.
    waiting: BTreeSet<(Duration, TenantId)>,
    /// The time used by the last tenant served. A newcomer starts here, so that idling earns no credit.
    clock: Duration,
    max_running: usize,
    stopped: bool,
}

impl<J> Turns<J> {
    fn new(max_running: usize) -> Self {
        Self {
            accounts: HashMap::default(),
            waiting: BTreeSet::new(),
            clock: Duration::ZERO,
            max_running,
            stopped: false,
        }
    }

    fn push(&mut self, tenant: TenantId, job: J) {
        self.update(tenant, |account| account.jobs.push_back(job));
    }

    fn next(&mut self) -> Option<(TenantId, J)> {
        let (used, tenant) = *self.waiting.first()?;
        self.clock = self.clock.max(used);
        let job = self.update(tenant, |account| {
            account.running += 1;
            account.jobs.pop_front()
        });
        Some((tenant, job?))
    }

    fn done(&mut self, tenant: TenantId, spent: Duration, rest: Option<J>) {
        self.update(tenant, |account| {
            account.running -= 1;
            account.used += spent;
            account.jobs.extend(rest);
        });
        // An idle account is kept for its debt, but only while the map has room without growing.
        if self.accounts.len() > 1024 && self.accounts.len() == self.accounts.capacity() {
            self.accounts.retain(|_, account| account.running > 0 || !account.jobs.is_empty());
        }
    }

    fn update<R>(&mut self, tenant: TenantId, change: impl FnOnce(&mut Account<J>) -> R) -> R {
        let new = || Account { used: Duration::ZERO, running: 0, jobs: VecDeque::new() };
        let account = self.accounts.entry(tenant).or_insert_with(new);
        self.waiting.remove(&(account.used, tenant));
        if account.running == 0 && account.jobs.is_empty() {
            account.used = account.used.max(self.clock);
        }
        let result = change(account);
        if !account.jobs.is_empty() && account.running < self.max_running {
            self.waiting.insert((account.used, tenant));
        }
        result
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    const HEAVY: TenantId = TenantId(1);
    const LIGHT: TenantId = TenantId(2);

    #[test]
    fn tenants_get_equal_time_not_equal_turns() {
        let mut turns = Turns::new(1);
        turns.push(HEAVY, Duration::from_millis(10));
        turns.push(LIGHT, Duration::from_millis(1));
        let mut light_turns = 0;
        for _ in 0..110 {
            let (tenant, cost) = turns.next().unwrap();
            light_turns += usize::from(tenant == LIGHT);
            turns.done(tenant, cost, Some(cost));
        }
        assert_eq!(light_turns, 100);
    }

    #[test]
    fn one_tenant_leaves_a_thread_free() {
        let mut turns = Turns::new(2);
        (0..5).for_each(|job| turns.push(HEAVY, job));
        assert_eq!([turns.next(), turns.next(), turns.next()], [Some((HEAVY, 0)), Some((HEAVY, 1)), None]);
        turns.push(LIGHT, 9);
        assert_eq!(turns.next(), Some((LIGHT, 9)));
    }

    #[tokio::test]
    async fn a_panic_costs_one_job() {
        let thread_ended = CancellationToken::new();
        let scheduler = Scheduler::start(&thread_ended).unwrap();
        assert!(scheduler.map(HEAVY, vec![0], |n: u8| 1 / n).await.is_err());
        assert_eq!(scheduler.map(HEAVY, vec![1, 2, 3], |n| n * 2).await.unwrap(), [2, 4, 6]);
        assert!(!thread_ended.is_cancelled());
        drop(scheduler);
        thread_ended.cancelled().await;
    }
}
