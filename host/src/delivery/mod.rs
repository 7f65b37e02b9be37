//! Moves outbox entries to their targets: one lane for each tenant and target, with a task only while it has work.

mod backlog;
mod health;
mod inbox;
mod lane;
mod note;
mod outbound;
mod prepare;
mod replay;
mod status;
mod tenure;
mod throttle;
mod window;

use std::{sync::Arc, time::Duration};

use foldhash::HashMap;
use futures_util::FutureExt;
use parking_lot::Mutex;
use tokio::sync::{Notify, OwnedMutexGuard};
use tokio_util::{sync::CancellationToken, task::TaskTracker};

use self::{inbox::Inbox, lane::Lane, tenure::Tenure};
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
    lanes: Mutex<HashMap<LaneKey, Arc<Handle>>>,
    tasks: TaskTracker,
    stop: CancellationToken,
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
    claims: tokio::sync::watch::Sender<usize>,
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
    /// It lost its lease, or gave it back.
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
            lanes: Mutex::default(),
            tasks,
            stop,
        });
        backlog
            .into_iter()
            .filter(|(_, backlog)| backlog.entries > 0)
            .for_each(|(key, _)| drop(delivery.wake(key, None)));
        let woken = Arc::clone(&delivery);
        delivery.tasks.spawn(delivery.stop.clone().run_until_cancelled_owned(async move {
            while let Some((key, fed)) = wakeups.recv().await {
                woken.wake(key, Some(fed));
            }
        }));
        Ok(delivery)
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
                ended = std::panic::AssertUnwindSafe(self.deliver(&key, &handle)).catch_unwind() => ended,
                _ = claims.wait_for(|claims| *claims > 0).map(drop) => continue,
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
        let Some(tenure) = self.tenure_to_deliver(key, handle).await else { return Ended::Idle };
        let stop = self.stop.child_token();
        let lane = Lane::new(Arc::clone(self), key.clone(), Arc::clone(handle), tenant, stop.clone());
        match tenure.cover(&stop, lane.run()).await {
            Some(()) if !stop.is_cancelled() => Ended::Idle,
            _ => Ended::Interrupted,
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
