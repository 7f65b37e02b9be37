//! Moves outbox entries to their targets: one lane for each tenant and target, with a task only while it has work.

mod backlog;
mod driver;
mod erase;
mod inbox;
mod lane;
mod lease;
mod prepare;
pub mod queue;
mod reclaim;
mod replay;
mod requests;
#[cfg(test)]
mod simulator;
mod status;
mod waker;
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
    queue::{Calls, Relay},
    wiring::Wiring,
};
pub use self::{erase::Objects, status::LaneReport};
use crate::{
    api::Name,
    catalog::{Catalog, CatalogSync, Tenant, random},
    digest::ShortId,
    id::TenantId,
    metrics::Metrics,
    net::{Dialer, Egress, Roots, Sockets},
    pipeline::Pipeline,
    storage::{
        Appended, Cluster, Erasure, History, LaneHealth, LaneKey, Lease, Outbox, Statistics, StorageError, Wakeups,
    },
    targets::{Answer, Link, Message, Target},
};

/// What [`Delivery`] works with.
pub struct DeliveryParts {
    pub catalog: Arc<Catalog>,
    pub sync: Arc<dyn CatalogSync>,
    pub outbox: Arc<dyn Outbox>,
    /// A replay reads the journal.
    pub history: Arc<dyn History>,
    pub statistics: Arc<dyn Statistics>,
    pub erasure: Arc<dyn Erasure>,
    pub cluster: Arc<dyn Cluster>,
    pub pipeline: Pipeline,
    pub metrics: Arc<Metrics>,
    pub wakeups: Wakeups,
}

pub struct Delivery {
    catalog: Arc<Catalog>,
    sync: Arc<dyn CatalogSync>,
    outbox: Arc<dyn Outbox>,
    history: Arc<dyn History>,
    statistics: Arc<dyn Statistics>,
    erasure: Arc<dyn Erasure>,
    cluster: Arc<dyn Cluster>,
    pipeline: Pipeline,
    metrics: Arc<Metrics>,
    roots: Roots,
    wiring: Wiring,
    lanes: Mutex<HashMap<LaneKey, Arc<Handle>>>,
    /// How many messages in a row were rejected on each lane that is not running, if any were.
    rejections: Mutex<HashMap<LaneKey, u32>>,
    relay: Relay,
    tasks: TaskTracker,
    stop: CancellationToken,
    /// Cancelled when lanes are no longer told of commits.
    wakeups_ended: CancellationToken,
}

/// What a running lane shares with the rest.
#[derive(Default)]
struct Handle {
    wake: Notify,
    inbox: Mutex<Inbox>,
    calls: Calls,
    health: Arc<Mutex<LaneHealth>>,
    /// Held by the lane while it runs, and by whoever changes its backlog behind its back.
    exclusive: Arc<tokio::sync::Mutex<()>>,
    /// How many wait for `exclusive` or have it, besides the lane.
    lock_requests: watch::Sender<usize>,
    /// Whether the lane only waits for its target to be resumed, or for a consumer.
    is_parked: AtomicBool,
}

struct LockRequest(Arc<Handle>);

impl Drop for LockRequest {
    fn drop(&mut self) {
        self.0.lock_requests.send_modify(|lock_requests| *lock_requests -= 1);
    }
}

struct LaneLock {
    _lease: Box<dyn Lease>,
    _request: LockRequest,
    _exclusive: OwnedMutexGuard<()>,
}

/// What a lane waits for although it has a backlog.
#[derive(Clone, Copy, PartialEq, Eq)]
enum Rest {
    None,
    UntilResumed,
    /// A queue runs only for its consumers.
    UntilCalled,
}

impl Rest {
    fn of(tenant: &Tenant, target: &Name) -> Self {
        match (tenant.has_queue(target), tenant.is_paused(target)) {
            (true, _) => Self::UntilCalled,
            (false, true) => Self::UntilResumed,
            (false, false) => Self::None,
        }
    }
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
    /// Resumes the backlog on disk, and then follows the storage's commits.
    pub async fn start(parts: DeliveryParts) -> Result<Arc<Self>, StorageError> {
        Self::start_with(Wiring::default(), parts).await
    }

    async fn start_with(wiring: Wiring, parts: DeliveryParts) -> Result<Arc<Self>, StorageError> {
        let DeliveryParts { catalog, sync, outbox, history, statistics, erasure, cluster, pipeline, metrics, wakeups } =
            parts;
        let waiting = cluster.join().await?;
        let delivery = Arc::new(Self {
            catalog,
            sync,
            outbox,
            history,
            statistics,
            erasure,
            cluster,
            pipeline,
            metrics,
            roots: Roots::default(),
            wiring,
            lanes: Mutex::default(),
            rejections: Mutex::default(),
            relay: Relay::default(),
            tasks: TaskTracker::new(),
            stop: CancellationToken::new(),
            wakeups_ended: CancellationToken::new(),
        });
        for key in waiting {
            delivery.wake(key, None);
        }
        let woken = Arc::clone(&delivery);
        // Made outside the task, so that it is also dropped if the task ends before its first step.
        let wakeups_ended = delivery.wakeups_ended.clone().drop_guard();
        delivery.tasks.spawn(delivery.stop.clone().run_until_cancelled_owned(async move {
            let _ended = wakeups_ended;
            tokio::select! {
                () = Arc::clone(&woken).keep_waking(wakeups) => {}
                () = woken.keep_relaying() => {}
            }
        }));
        Ok(delivery)
    }

    /// Resolves if new events would no longer be delivered. That is also so after [`Self::stop`].
    pub async fn failure(&self) -> String {
        self.wakeups_ended.cancelled().await;
        "the task that wakes the lanes has ended".to_owned()
    }

    /// A lane that starts reads its backlog in any case.
    fn wake(self: &Arc<Self>, key: LaneKey, appended: Option<Appended>) -> Arc<Handle> {
        let mut lanes = self.lanes.lock();
        if let Some(handle) = lanes.get(&key) {
            appended.into_iter().for_each(|appended| handle.inbox.lock().push(appended, self.wiring.tuning.bytes));
            handle.wake.notify_one();
            return Arc::clone(handle);
        }
        let handle = Arc::new(Handle::default());
        appended.into_iter().for_each(|appended| handle.inbox.lock().push(appended, self.wiring.tuning.bytes));
        lanes.insert(key.clone(), Arc::clone(&handle));
        self.tasks.spawn(Arc::clone(self).supervise(key, Arc::clone(&handle)));
        handle
    }

    /// Stops the lane until the result is dropped. It then reads its backlog anew. What was in flight is sent again.
    async fn lock_lane(self: &Arc<Self>, key: LaneKey) -> Result<LaneLock, StorageError> {
        let request = LockRequest(self.wake(key.clone(), None));
        request.0.lock_requests.send_modify(|lock_requests| *lock_requests += 1);
        let exclusive = Arc::clone(&request.0.exclusive).lock_owned().await;
        Ok(LaneLock { _lease: self.lease_to_edit(&key).await?, _exclusive: exclusive, _request: request })
    }

    /// Sends a test message past the backlog and the filters.
    pub async fn test(self: &Arc<Self>, tenant: &Tenant, target: &Arc<Target>) -> Answer {
        let id = ShortId(random());
        if target.is_queue() && !tenant.is_operator() {
            return self.offer_test(tenant.id, target, id).await;
        }
        as_tenant_sees(&target.name, self.link(tenant, target).test(id).await)
    }

    /// Sends an alert's notice past the backlog and the filters.
    pub async fn notify(self: &Arc<Self>, owner: TenantId, link: &Link, notice: Result<Message, String>) -> Answer {
        match notice {
            Ok(notice) if link.target.is_queue() && owner != TenantId::OPERATOR => {
                self.offer_until_deleted(owner, &link.target, notice).await
            }
            notice => link.send_own(notice).await,
        }
    }

    /// A way to the target that goes past its lane.
    pub fn link(&self, tenant: &Tenant, target: &Arc<Target>) -> Link {
        Link::new(Arc::clone(target), self.dialer(tenant, &target.name))
    }

    /// A shared target's address is the operator's choice, not the tenant's.
    fn dialer(&self, tenant: &Tenant, target: &Name) -> Dialer {
        Dialer {
            egress: if target.is_shared() { Egress::Anywhere } else { tenant.egress() },
            proxy: tenant.egress_proxy(),
            roots: self.roots.clone(),
            sockets: Sockets::new(&self.pipeline.budgets().connections, tenant.id),
        }
    }

    /// All of a lane's state can be read again from the storage, so a lane that panicked is simply started anew.
    async fn supervise(self: Arc<Self>, key: LaneKey, handle: Arc<Handle>) {
        let mut lock_requests = handle.lock_requests.subscribe();
        loop {
            let _ = lock_requests.wait_for(|lock_requests| *lock_requests == 0).await;
            let _exclusive = handle.exclusive.lock().await;
            let ended = tokio::select! {
                biased;
                _ = lock_requests.wait_for(|lock_requests| *lock_requests > 0).map(drop) => continue,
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
            let _ = self.sync.catch_up(Duration::ZERO).await;
        }
        let Some(tenant) = self.catalog.watch(key.tenant).filter(|_| !self.stop.is_cancelled()) else {
            return Ended::ForGood;
        };
        let rest = Rest::of(&tenant.borrow(), &key.target);
        let must_park = match rest {
            Rest::UntilCalled => handle.calls.is_empty(),
            Rest::UntilResumed => true,
            Rest::None => false,
        };
        handle.is_parked.store(must_park, Ordering::Relaxed);
        if must_park {
            return self.park(key, handle, tenant, rest).await;
        }
        let Some(lease) = self.lease_to_deliver(key, handle).await else { return Ended::Idle };
        let stop = self.stop.child_token();
        let driver = Driver::new(Arc::clone(self), key.clone(), Arc::clone(handle), tenant, stop.clone());
        match lease::while_valid(&*lease, &stop, driver.run()).await {
            Some(Stopped::Done) if !stop.is_cancelled() => Ended::Idle,
            _ => Ended::Interrupted,
        }
    }

    /// Waits with no window, connection or lease.
    async fn park(
        &self,
        key: &LaneKey,
        handle: &Handle,
        mut tenant: watch::Receiver<Arc<Tenant>>,
        rest: Rest,
    ) -> Ended {
        // Taken before the backlog is counted, so that a later commit's wake-up keeps the lane.
        let _ = handle.wake.notified().now_or_never();
        let is_elsewhere = rest == Rest::UntilCalled && !self.cluster.is_ours(key);
        let is_over = is_elsewhere || self.outbox.backlog(key.clone()).await.is_ok_and(|backlog| backlog.entries == 0);
        loop {
            if rest == Rest::UntilCalled && !handle.calls.is_empty() {
                return Ended::Interrupted;
            }
            if is_over {
                return Ended::Idle;
            }
            *handle.inbox.lock() = Inbox::default();
            // The target is no queue any more, which its callers find out when they try again.
            if rest == Rest::UntilResumed {
                handle.calls.take();
            }
            tokio::select! {
                biased;
                () = self.stop.cancelled() => return Ended::ForGood,
                () = tenant.wait_for(|tenant| Rest::of(tenant, &key.target) != rest).map(drop) => return Ended::Interrupted,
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
pub fn reason_for_tenant(target: &Name, reason: String) -> String {
    if target.is_shared() { "the shared target did not take it; the operator can see why".to_owned() } else { reason }
}

fn as_tenant_sees(target: &Name, mut answer: Answer) -> Answer {
    if answer.is_done() && target.is_shared() {
        return Answer::Done;
    }
    // A rejection is about the tenant's own message.
    if !matches!(answer, Answer::Rejected(_))
        && let Some(reason) = answer.reason_mut()
    {
        *reason = reason_for_tenant(target, std::mem::take(reason));
    }
    answer
}
