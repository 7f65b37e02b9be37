//! Moves outbox entries to their targets: one lane for each tenant and target, with a task only while it has work.

mod backlog;
mod driver;
mod inbox;
mod lane;
mod note;
mod prepare;
mod replay;
#[cfg(test)]
mod simulator;
mod status;
mod tenure;
mod wiring;

use std::{
    sync::{
        Arc,
        atomic::{AtomicBool, Ordering},
    },
    time::Duration,
};

use foldhash::HashMap;
use futures_util::FutureExt;
use parking_lot::Mutex;
use tokio::sync::{Notify, OwnedMutexGuard, watch};
use tokio_util::{sync::CancellationToken, task::TaskTracker};

use self::{
    driver::{Driver, Stopped},
    inbox::Inbox,
    tenure::Tenure,
    wiring::Wiring,
};
pub use self::{
    replay::Span,
    status::{State, Status},
};
use crate::{
    catalog::{Catalog, Follower, Tenant, random},
    metrics::Metrics,
    model::{Name, ShortId},
    net::{Dialer, Egress, Roots},
    pipeline::Pipeline,
    store::{Fed, LaneKey, StoreError, Vitals, Wakeups},
    target::{Answer, Link, Target},
};

pub struct Delivery {
    catalog: Arc<Catalog>,
    follower: Arc<Follower>,
    pipeline: Pipeline,
    metrics: Arc<Metrics>,
    roots: Roots,
    wiring: Wiring,
    lanes: Mutex<HashMap<LaneKey, Arc<Handle>>>,
    /// How many messages in a row were rejected on each lane that is not running, if any were.
    rejections: Mutex<HashMap<LaneKey, u32>>,
    tasks: TaskTracker,
    stop: CancellationToken,
    /// Cancelled when lanes are no longer told of commits.
    deaf: CancellationToken,
}

/// What a running lane shares with the rest.
#[derive(Default)]
struct Handle {
    wake: Notify,
    inbox: Mutex<Inbox>,
    vitals: Arc<Mutex<Vitals>>,
    /// Held by the lane while it runs, and by whoever changes its backlog behind its back.
    turn: Arc<tokio::sync::Mutex<()>>,
    /// How many wait for the turn or have it, besides the lane.
    claims: watch::Sender<usize>,
    /// Whether the lane only waits for its target to be resumed.
    is_parked: AtomicBool,
}

struct Claim(Arc<Handle>);

impl Drop for Claim {
    fn drop(&mut self) {
        self.0.claims.send_modify(|claims| *claims -= 1);
    }
}

struct Hold {
    _tenure: Tenure,
    _claim: Claim,
    _turn: OwnedMutexGuard<()>,
}

enum Ended {
    /// It has no work, or none for this node.
    Idle,
    /// It lost its lease or gave it back, or its target was paused or resumed.
    Interrupted,
    /// Its tenant is deleted, or the server stops.
    ForGood,
}

impl Delivery {
    /// Resumes the backlog on disk, and then follows the store's commits.
    pub async fn start(
        catalog: Arc<Catalog>,
        follower: Arc<Follower>,
        pipeline: Pipeline,
        metrics: Arc<Metrics>,
        wakeups: Wakeups,
    ) -> Result<Arc<Self>, StoreError> {
        Self::start_with(Wiring::default(), catalog, follower, pipeline, metrics, wakeups).await
    }

    async fn start_with(
        wiring: Wiring,
        catalog: Arc<Catalog>,
        follower: Arc<Follower>,
        pipeline: Pipeline,
        metrics: Arc<Metrics>,
        mut wakeups: Wakeups,
    ) -> Result<Arc<Self>, StoreError> {
        let backlog = match pipeline.store.cluster() {
            // It then names the lanes that fall to this node.
            Some(cluster) => cluster.join().await.map(|()| Vec::new())?,
            None => pipeline.store.backlogs().await?,
        };
        let (tasks, stop) = (TaskTracker::new(), CancellationToken::new());
        let delivery = Arc::new(Self {
            catalog,
            follower,
            pipeline,
            metrics,
            roots: Roots::default(),
            wiring,
            lanes: Mutex::default(),
            rejections: Mutex::default(),
            tasks,
            stop,
            deaf: CancellationToken::new(),
        });
        backlog
            .into_iter()
            .filter(|(_, backlog)| backlog.entries > 0)
            .for_each(|(key, _)| drop(delivery.wake(key, None)));
        let woken = Arc::clone(&delivery);
        // Made outside the task, so that it is also dropped if the task ends before its first step.
        let deaf = delivery.deaf.clone().drop_guard();
        delivery.tasks.spawn(delivery.stop.clone().run_until_cancelled_owned(async move {
            let _deaf = deaf;
            while let Some((key, fed)) = wakeups.recv().await {
                woken.wake(key, Some(fed));
            }
        }));
        Ok(delivery)
    }

    /// Resolves if new events would no longer be delivered. That is also so after [`Self::stop`].
    pub async fn failure(&self) -> String {
        self.deaf.cancelled().await;
        "the task that wakes the lanes has ended".to_owned()
    }

    /// A lane that starts reads its backlog in any case.
    fn wake(self: &Arc<Self>, key: LaneKey, fed: Option<Fed>) -> Arc<Handle> {
        let mut lanes = self.lanes.lock();
        if let Some(handle) = lanes.get(&key) {
            fed.into_iter().for_each(|fed| handle.inbox.lock().push(fed));
            handle.wake.notify_one();
            return Arc::clone(handle);
        }
        let handle = Arc::new(Handle::default());
        fed.into_iter().for_each(|fed| handle.inbox.lock().push(fed));
        lanes.insert(key.clone(), Arc::clone(&handle));
        self.tasks.spawn(Arc::clone(self).supervise(key, Arc::clone(&handle)));
        handle
    }

    /// Stops the lane until the result is dropped. It then reads its backlog anew. What was in flight is sent again.
    async fn hold(self: &Arc<Self>, key: LaneKey) -> Result<Hold, StoreError> {
        let claim = Claim(self.wake(key.clone(), None));
        claim.0.claims.send_modify(|claims| *claims += 1);
        let turn = Arc::clone(&claim.0.turn).lock_owned().await;
        Ok(Hold { _tenure: self.tenure_to_edit(&key).await?, _turn: turn, _claim: claim })
    }

    /// Sends a test message past the queue and the filters.
    pub async fn test(&self, tenant: &Tenant, target: &Arc<Target>) -> Answer {
        let answer = Link::new(Arc::clone(target), self.dialer(tenant, &target.name)).test(ShortId(random())).await;
        as_tenant_sees(&target.name, answer)
    }

    /// A shared target's address is the operator's choice, not the tenant's.
    fn dialer(&self, tenant: &Tenant, target: &Name) -> Dialer {
        Dialer {
            egress: if target.is_shared() { Egress::Anywhere } else { tenant.egress() },
            roots: self.roots.clone(),
        }
    }

    /// All of a lane's state can be read again from the store, so a lane that panicked is simply started anew.
    async fn supervise(self: Arc<Self>, key: LaneKey, handle: Arc<Handle>) {
        let mut claims = handle.claims.subscribe();
        loop {
            let _ = claims.wait_for(|claims| *claims == 0).await;
            let _turn = handle.turn.lock().await;
            let ended = tokio::select! {
                biased;
                _ = claims.wait_for(|claims| *claims > 0).map(drop) => continue,
                ended = std::panic::AssertUnwindSafe(self.deliver(&key, &handle)).catch_unwind() => ended,
            };
            match ended {
                Ok(Ended::Idle) => {}
                Ok(Ended::Interrupted) => continue,
                Ok(Ended::ForGood) => break,
                Err(_) => {
                    tracing::error!(target_name = %key.target, "a lane panicked and starts again");
                    tokio::time::sleep(Duration::from_secs(1)).await;
                    continue;
                }
            }
            // Under the lock that `wake` takes, so that no wake-up or hold falls between the check and the removal.
            let mut lanes = self.lanes.lock();
            if handle.wake.notified().now_or_never().is_none() && Arc::strong_count(&handle) == 2 {
                lanes.remove(&key);
                return;
            }
        }
        self.lanes.lock().remove(&key);
    }

    async fn deliver(self: &Arc<Self>, key: &LaneKey, handle: &Arc<Handle>) -> Ended {
        // Another node may have queued events for a tenant that this one has yet to hear of.
        if self.catalog.by_id(key.tenant).is_none() {
            let _ = self.follower.catch_up().await;
        }
        let Some(tenant) = self.catalog.watch(key.tenant).filter(|_| !self.stop.is_cancelled()) else {
            return Ended::ForGood;
        };
        let is_paused = tenant.borrow().holds(&key.target);
        handle.is_parked.store(is_paused, Ordering::Relaxed);
        if is_paused {
            return self.park(key, handle, tenant).await;
        }
        let Some(tenure) = self.tenure_to_deliver(key, handle).await else { return Ended::Idle };
        let stop = self.stop.child_token();
        let driver = Driver::new(Arc::clone(self), key.clone(), Arc::clone(handle), tenant, stop.clone());
        match tenure.cover(&stop, driver.run()).await {
            Some(Stopped::Done) if !stop.is_cancelled() => Ended::Idle,
            _ => Ended::Interrupted,
        }
    }

    /// Waits for a paused target to be resumed, with no window, connection or lease.
    async fn park(&self, key: &LaneKey, handle: &Handle, mut tenant: watch::Receiver<Arc<Tenant>>) -> Ended {
        // Taken before the backlog is counted, so that a later commit's wake-up keeps the lane.
        let _ = handle.wake.notified().now_or_never();
        if self.pipeline.store.backlog(key.clone()).await.is_ok_and(|backlog| backlog.entries == 0) {
            return Ended::Idle;
        }
        loop {
            *handle.inbox.lock() = Inbox::default();
            tokio::select! {
                biased;
                () = self.stop.cancelled() => return Ended::ForGood,
                () = tenant.wait_for(|tenant| !tenant.holds(&key.target)).map(drop) => return Ended::Interrupted,
                () = handle.wake.notified() => {}
            }
        }
    }

    /// Starts nothing new, and waits up to `grace` for the sends in flight to settle. The rest is sent again after
    /// the next start.
    pub async fn stop(&self, grace: Duration) {
        self.stop.cancel();
        self.tasks.close();
        if tokio::time::timeout(grace, self.tasks.wait()).await.is_err() {
            tracing::warn!(lanes = self.tasks.len(), "stopping with sends in flight; they will be repeated");
        }
    }
}

/// What a shared target says of itself names the operator's servers, so a tenant hears only that it failed.
fn reason_for_tenant(target: &Name, reason: String) -> String {
    if target.is_shared() { "the shared target did not take it; the operator can see why".to_owned() } else { reason }
}

fn as_tenant_sees(target: &Name, mut answer: Answer) -> Answer {
    // A rejection is about the tenant's own message.
    if !matches!(answer, Answer::Rejected(_))
        && let Some(reason) = answer.reason_mut()
    {
        *reason = reason_for_tenant(target, std::mem::take(reason));
    }
    answer
}
