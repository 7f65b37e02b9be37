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
mod supervisor;
mod waker;
mod wiring;

use std::{
    sync::{Arc, atomic::AtomicBool},
    time::Duration,
};

use foldhash::HashMap;
use parking_lot::Mutex;
use tokio::sync::{Notify, OwnedMutexGuard, watch};
use tokio_util::{sync::CancellationToken, task::TaskTracker};

pub use self::{erase::Objects, status::LaneReport};
use self::{
    inbox::Inbox,
    queue::{Calls, Relay},
    wiring::Wiring,
};
use crate::{
    api::Name,
    catalog::{Catalog, CatalogSync, Tenant, random},
    digest::ShortId,
    id::TenantId,
    metrics::Metrics,
    net::{Dialer, Egress, Roots},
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
    /// How many callers wait for `exclusive` or hold it, besides the lane.
    lock_requests: watch::Sender<usize>,
    /// Whether the lane only waits for its target to be resumed, or for a consumer.
    is_parked: AtomicBool,
}

/// Counts as one of [`Handle::lock_requests`] until it is dropped.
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

    /// Starts the lane unless it runs. `appended` is only a short cut, since a lane that starts reads its backlog anyway.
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

    /// Stops the lane until the result is dropped. The lane then reads its backlog anew, and repeats what was in flight.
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
        let dialer = tenant.dialer(&self.roots, self.pipeline.budgets());
        if target.is_shared() { Dialer { egress: Egress::Anywhere, ..dialer } } else { dialer }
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
