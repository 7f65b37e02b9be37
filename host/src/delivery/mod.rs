//! Moves outbox entries to their targets: one lane for each tenant and target, with a task only while it has work.

mod backlog;
mod health;
mod lane;
mod note;
mod outbound;
mod prepare;
mod replay;
mod throttle;
mod window;

use std::{collections::HashMap, sync::Arc, time::Duration};

use futures_util::FutureExt;
use jiff::Timestamp;
use parking_lot::Mutex;
use serde::Serialize;
use tokio::sync::{Notify, OwnedMutexGuard};
use tokio_util::{sync::CancellationToken, task::TaskTracker};

use self::lane::Lane;
pub use self::replay::Span;
use crate::{
    catalog::{Catalog, Tenant, random},
    model::{Name, ShortId},
    net::{Dialer, Roots},
    pipeline::Pipeline,
    store::{LaneKey, StoreError, Wakeups},
    target::{Answer, Link, Target},
};

pub struct Delivery {
    catalog: Arc<Catalog>,
    pipeline: Pipeline,
    roots: Roots,
    lanes: Mutex<HashMap<LaneKey, Arc<Handle>>>,
    tasks: TaskTracker,
    stop: CancellationToken,
}

/// What a running lane shares with the rest.
#[derive(Default)]
struct Handle {
    wake: Notify,
    trouble: Mutex<Trouble>,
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
    _claim: Claim,
    _turn: OwnedMutexGuard<()>,
}

#[derive(Clone, Default)]
struct Trouble {
    /// Whether nothing has been confirmed since the last error.
    failing: bool,
    last_error: Option<(Timestamp, String)>,
}

#[derive(Debug, Serialize)]
#[serde(rename_all = "lowercase")]
pub enum State {
    Idle,
    Sending,
    Down,
    Paused,
}

#[derive(Debug, Serialize)]
pub struct Status {
    pub state: State,
    pub backlog: u64,
    pub backlog_bytes: u64,
    pub oldest_age_seconds: Option<u64>,
    pub shed: u64,
    pub last_error: Option<String>,
    pub last_error_at: Option<Timestamp>,
}

impl Delivery {
    /// Resumes the backlog on disk, and then follows the store's commits.
    pub async fn start(
        catalog: Arc<Catalog>,
        pipeline: Pipeline,
        mut wakeups: Wakeups,
    ) -> Result<Arc<Self>, StoreError> {
        let backlog = pipeline.store.busy_lanes().await?;
        let (tasks, stop) = (TaskTracker::new(), CancellationToken::new());
        let delivery =
            Arc::new(Self { catalog, pipeline, roots: Roots::default(), lanes: Mutex::default(), tasks, stop });
        backlog.into_iter().for_each(|key| drop(delivery.wake(key)));
        let follower = Arc::clone(&delivery);
        delivery.tasks.spawn(delivery.stop.clone().run_until_cancelled_owned(async move {
            while let Some(key) = wakeups.recv().await {
                follower.wake(key);
            }
        }));
        Ok(delivery)
    }

    fn wake(self: &Arc<Self>, key: LaneKey) -> Arc<Handle> {
        let mut lanes = self.lanes.lock();
        if let Some(handle) = lanes.get(&key) {
            handle.wake.notify_one();
            return Arc::clone(handle);
        }
        let handle = Arc::new(Handle::default());
        lanes.insert(key.clone(), Arc::clone(&handle));
        self.tasks.spawn(Arc::clone(self).supervise(key, Arc::clone(&handle)));
        handle
    }

    /// Stops the lane until the result is dropped. It then reads its backlog anew. What was in flight is sent again.
    async fn hold(self: &Arc<Self>, key: LaneKey) -> Hold {
        let claim = Claim(self.wake(key));
        claim.0.claims.send_modify(|claims| *claims += 1);
        Hold { _turn: Arc::clone(&claim.0.turn).lock_owned().await, _claim: claim }
    }

    /// Sends a test message past the queue and the filters.
    pub async fn test(&self, tenant: &Tenant, target: &Arc<Target>) -> Answer {
        Link::new(Arc::clone(target), self.dialer(tenant)).test(ShortId(random())).await
    }

    fn dialer(&self, tenant: &Tenant) -> Dialer {
        Dialer { egress: tenant.egress(), roots: self.roots.clone() }
    }

    /// All of a lane's state can be read again from the store, so a lane that panicked is simply started anew.
    async fn supervise(self: Arc<Self>, key: LaneKey, handle: Arc<Handle>) {
        let mut claims = handle.claims.subscribe();
        loop {
            let _ = claims.wait_for(|claims| *claims == 0).await;
            let _turn = handle.turn.lock().await;
            let Some(tenant) = self.catalog.watch(key.tenant).filter(|_| !self.stop.is_cancelled()) else { break };
            let lane = Lane::new(Arc::clone(&self), key.clone(), Arc::clone(&handle), tenant);
            let panicked = tokio::select! {
                ended = std::panic::AssertUnwindSafe(lane.run()).catch_unwind() => ended.is_err(),
                _ = claims.wait_for(|claims| *claims > 0).map(drop) => continue,
            };
            if panicked {
                tracing::error!(target_name = %key.target, "a lane panicked and starts again");
                tokio::time::sleep(Duration::from_secs(1)).await;
                continue;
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

    pub async fn status(&self, tenant: &Tenant, target: &Target) -> Result<Status, StoreError> {
        let key = LaneKey { tenant: tenant.id, target: target.name.clone() };
        let backlog = self.pipeline.store.backlog(key.clone()).await?;
        let trouble = self.lanes.lock().get(&key).map(|handle| handle.trouble.lock().clone()).unwrap_or_default();
        let state = match backlog.entries {
            _ if is_held(tenant, &target.name) => State::Paused,
            0 => State::Idle,
            _ if trouble.failing => State::Down,
            _ => State::Sending,
        };
        // An error is news until the backlog that met it has got through.
        let (last_error_at, last_error) = trouble.last_error.filter(|_| trouble.failing || backlog.entries > 0).unzip();
        let age = |oldest: Timestamp| Timestamp::now().duration_since(oldest).as_secs().max(0) as u64;
        Ok(Status {
            state,
            backlog: backlog.entries,
            backlog_bytes: backlog.bytes,
            oldest_age_seconds: backlog.oldest.map(age),
            shed: backlog.shed,
            last_error,
            last_error_at,
        })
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

fn is_held(tenant: &Tenant, target: &Name) -> bool {
    tenant.spec.suspended
        || tenant.targets.get(target).is_some_and(|saved| saved.paused || !saved.target.common.enabled)
}
