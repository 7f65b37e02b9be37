//! Threads on which tenants take turns by the time that they have used.

mod queues;
mod turns;

use std::{
    io,
    panic::{AssertUnwindSafe, catch_unwind},
    sync::{
        Arc,
        atomic::{AtomicBool, Ordering::Relaxed},
    },
    time::{Duration, Instant},
};

use foldhash::HashMap;
use parking_lot::{Condvar, Mutex, MutexGuard};
use rustix::time::{ClockId, clock_gettime};
use tokio::sync::oneshot;
use tokio_util::sync::CancellationToken;

use self::queues::Queues;
use crate::id::TenantId;

/// A job gives up its turn after the first item that ends beyond this.
const SLICE: Duration = Duration::from_millis(1);
/// For the turns that become long before their tenants are known to be slow.
const SPARE_THREADS: usize = 16;
/// Parsing this much takes about as long as a switch to another thread and back.
const INLINE_BYTES: usize = 8 << 10;
/// A guest's calls may fill 512 KiB, and a thread with less than that left would abort the process.
const STACK_BYTES: usize = 4 << 20;

/// Works until about the given instant, and says whether anything is left.
type Job = Box<dyn FnMut(Instant) -> bool + Send>;

/// How many jobs may run at once.
#[derive(Clone, Copy)]
pub struct Slots {
    pub quick: usize,
    pub slow: usize,
    pub per_tenant: usize,
}

#[derive(Debug, thiserror::Error)]
#[error("a thread gave up its work")]
pub struct Panicked;

/// Says whether the caller of a job has gone, so that a long item can stop early.
#[derive(Clone, Default)]
pub struct Abandoned(Arc<AtomicBool>);

impl Abandoned {
    pub fn is_set(&self) -> bool {
        self.0.load(Relaxed)
    }
}

struct SetOnDrop(Abandoned);

impl Drop for SetOnDrop {
    fn drop(&mut self) {
        self.0.0.store(true, Relaxed);
    }
}

pub struct Scheduler(Arc<Shared>);

struct Shared {
    name: &'static str,
    max_threads: usize,
    state: Mutex<State>,
    work: Condvar,
    thread_ended: CancellationToken,
}

struct State {
    queues: Queues<Job>,
    threads: usize,
    busy_threads: usize,
    spent: HashMap<TenantId, Duration>,
    is_stopped: bool,
}

/// The CPU time that the calling thread has used.
pub fn thread_time() -> Duration {
    clock_gettime(ClockId::ThreadCPUTime).try_into().unwrap_or_default()
}

impl Scheduler {
    pub(super) fn start(name: &'static str, slots: Slots) -> io::Result<Self> {
        let state = State {
            queues: Queues::new(slots),
            threads: 1,
            busy_threads: 0,
            spent: HashMap::default(),
            is_stopped: false,
        };
        let shared = Arc::new(Shared {
            name,
            max_threads: slots.quick + slots.slow + SPARE_THREADS,
            state: Mutex::new(state),
            work: Condvar::new(),
            thread_ended: CancellationToken::new(),
        });
        shared.spawn()?;
        Ok(Self(shared))
    }

    pub(super) async fn failed(&self) {
        self.0.thread_ended.cancelled().await;
    }

    /// Applies `work` to each item, in the tenant's share. Dropping the future drops the items that have not begun.
    pub async fn map<T: Send + 'static, R: Send + 'static>(
        &self,
        tenant: TenantId,
        items: Vec<T>,
        mut work: impl FnMut(&Abandoned, T) -> R + Send + 'static,
    ) -> Result<Vec<R>, Panicked> {
        if items.is_empty() {
            return Ok(Vec::new());
        }
        let (done, results) = oneshot::channel();
        let abandoned = Abandoned::default();
        let _caller = SetOnDrop(abandoned.clone());
        let mut state = Some((Vec::with_capacity(items.len()), done));
        let mut items = items.into_iter();
        let job = move |until: Instant| {
            let Some((mut results, done)) = state.take().filter(|_| !abandoned.is_set()) else { return false };
            while let Some(item) = items.next() {
                results.push(work(&abandoned, item));
                if items.len() > 0 && (abandoned.is_set() || Instant::now() >= until) {
                    state = Some((results, done));
                    return true;
                }
            }
            let _ = done.send(results);
            false
        };
        let wake = WakeOnDrop(&self.0);
        self.0.state.lock().queues.push(tenant, Box::new(job));
        // The other lanes that the same commit woke get their jobs in first, so that a thread wakes once for all.
        tokio::task::yield_now().await;
        drop(wake);
        results.await.map_err(|_| Panicked)
    }

    /// Runs `work` in the tenant's share. It panics if `work` does.
    pub async fn run<R: Send + 'static>(&self, tenant: TenantId, work: impl FnOnce() -> R + Send + 'static) -> R {
        let results = self.map(tenant, vec![work], |_, work| work()).await;
        results.ok().and_then(|mut results| results.pop()).expect("the work has not panicked")
    }

    /// Like [`Self::run`], for work whose time grows with `bytes`. Small work stays on the calling thread.
    pub async fn run_sized<R: Send + 'static>(
        &self,
        tenant: TenantId,
        bytes: usize,
        work: impl FnOnce() -> R + Send + 'static,
    ) -> R {
        // Boxed, or every caller's future would be as large as the future of `run`.
        if bytes <= INLINE_BYTES { work() } else { Box::pin(self.run(tenant, work)).await }
    }

    /// The CPU time that each tenant has used since the last call.
    pub fn take_spent(&self) -> HashMap<TenantId, Duration> {
        std::mem::take(&mut self.0.state.lock().spent)
    }

    /// Puts back what [`Self::take_spent`] gave, if it could not be stored.
    pub fn restore_spent(&self, spent: impl IntoIterator<Item = (TenantId, Duration)>) {
        let mut state = self.0.state.lock();
        for (tenant, time) in spent {
            *state.spent.entry(tenant).or_default() += time;
        }
    }
}

/// Wakes a thread even if the caller goes first, since the job holds memory until a thread has dropped it.
struct WakeOnDrop<'a>(&'a Shared);

impl Drop for WakeOnDrop<'_> {
    fn drop(&mut self) {
        if self.0.state.lock().queues.has_waiting() {
            self.0.work.notify_one();
        }
    }
}

impl Drop for Scheduler {
    fn drop(&mut self) {
        self.0.state.lock().is_stopped = true;
        self.0.work.notify_all();
    }
}

impl Shared {
    fn spawn(self: &Arc<Self>) -> io::Result<()> {
        let shared = Arc::clone(self);
        let serve = move || {
            let _running = shared.thread_ended.clone().drop_guard();
            shared.serve();
        };
        std::thread::Builder::new().name(self.name.to_owned()).stack_size(STACK_BYTES).spawn(serve).map(drop)
    }

    fn serve(self: &Arc<Self>) {
        let mut used_before = thread_time();
        let mut state = self.state.lock();
        while !state.is_stopped {
            let Some((turn, mut job)) = state.queues.next(Instant::now()) else {
                if state.queues.waits_for_time() {
                    self.work.wait_for(&mut state, queues::LONG / 2);
                } else {
                    self.work.wait(&mut state);
                }
                continue;
            };
            state.busy_threads += 1;
            // One thread stays free, to notice when the running turns have become long.
            if state.busy_threads == state.threads && state.threads < self.max_threads {
                state.threads += usize::from(self.spawn().is_ok());
            } else if state.queues.has_waiting() {
                self.work.notify_one();
            }
            let (rest, spent) = MutexGuard::unlocked(&mut state, || {
                let has_more = catch_unwind(AssertUnwindSafe(|| job(turn.started + SLICE))).unwrap_or(false);
                let rest = has_more.then_some(job);
                let used = thread_time();
                (rest, used - std::mem::replace(&mut used_before, used))
            });
            state.busy_threads -= 1;
            *state.spent.entry(turn.tenant).or_default() += spent;
            state.queues.done(turn, spent, rest, Instant::now());
        }
    }
}

#[cfg(test)]
mod tests {
    use std::sync::mpsc;

    use futures_util::FutureExt;

    use super::*;

    const ONE: TenantId = TenantId(1);

    fn scheduler() -> Scheduler {
        Scheduler::start("test", Slots { quick: 2, slow: 1, per_tenant: 1 }).unwrap()
    }

    #[tokio::test]
    async fn a_panic_costs_one_job() {
        let scheduler = scheduler();
        assert!(scheduler.map(ONE, vec![0], |_, n: u8| 1 / n).await.is_err());
        assert_eq!(scheduler.map(ONE, vec![1, 2, 3], |_, n| n * 2).await.unwrap(), [2, 4, 6]);
        assert!(scheduler.failed().now_or_never().is_none());
    }

    #[tokio::test]
    async fn jobs_that_never_end_hold_up_no_other_tenant_and_stop_when_their_callers_go() {
        let scheduler = scheduler();
        let (stopped, stops) = mpsc::channel();
        let (started, mut starts) = tokio::sync::mpsc::unbounded_channel();
        let endless = |tenant: i64| {
            let stopped = stopped.clone();
            let started = started.clone();
            scheduler.map(TenantId(tenant), vec![(); 3], move |abandoned, ()| {
                started.send(()).unwrap();
                while !abandoned.is_set() {
                    std::thread::sleep(Duration::from_millis(2));
                }
                stopped.send(()).unwrap();
            })
        };
        let quiet = async {
            for _ in 0..5 {
                starts.recv().await;
            }
            scheduler.run(TenantId(9), || 7).await
        };
        tokio::select! {
            _ = futures_util::future::join_all((1..=5).map(endless)) => unreachable!(),
            answer = quiet => assert_eq!(answer, 7),
        }
        drop(stopped);
        assert_eq!(stops.iter().count(), 5, "each job ran only its first item");
    }
}
