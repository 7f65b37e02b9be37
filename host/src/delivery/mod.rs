//! Moves outbox entries to their targets: one lane for each tenant and target, with a task only while it has work.

mod health;
mod lane;
mod outbound;
mod prepare;
mod window;

use std::{collections::HashMap, sync::Arc, time::Duration};

use futures_util::FutureExt;
use jiff::Timestamp;
use parking_lot::Mutex;
use serde::Serialize;
use tokio::sync::Notify;
use tokio_util::{sync::CancellationToken, task::TaskTracker};

use self::lane::Lane;
use crate::{
    catalog::{Catalog, Tenant},
    net::Roots,
    pipeline::Pipeline,
    store::{LaneKey, StoreError, Wakeups},
    target::Target,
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
        backlog.into_iter().for_each(|key| delivery.wake(key));
        let follower = Arc::clone(&delivery);
        delivery.tasks.spawn(delivery.stop.clone().run_until_cancelled_owned(async move {
            while let Some(key) = wakeups.recv().await {
                follower.wake(key);
            }
        }));
        Ok(delivery)
    }

    fn wake(self: &Arc<Self>, key: LaneKey) {
        let mut lanes = self.lanes.lock();
        if let Some(handle) = lanes.get(&key) {
            return handle.wake.notify_one();
        }
        let handle = Arc::new(Handle::default());
        lanes.insert(key.clone(), Arc::clone(&handle));
        self.tasks.spawn(Arc::clone(self).supervise(key, handle));
    }

    /// All of a lane's state can be read again from the store, so a lane that panicked is simply started anew.
    async fn supervise(self: Arc<Self>, key: LaneKey, handle: Arc<Handle>) {
        loop {
            let Some(tenant) = self.catalog.watch(key.tenant).filter(|_| !self.stop.is_cancelled()) else { break };
            let lane = Lane::new(Arc::clone(&self), key.clone(), Arc::clone(&handle), tenant);
            if std::panic::AssertUnwindSafe(lane.run()).catch_unwind().await.is_err() {
                tracing::error!(target_name = %key.target, "a lane panicked and starts again");
                tokio::time::sleep(Duration::from_secs(1)).await;
                continue;
            }
            // Under the lock that `wake` takes, so that no wake-up falls between the check and the removal.
            let mut lanes = self.lanes.lock();
            if handle.wake.notified().now_or_never().is_none() {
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
            _ if is_held(tenant, Some(target)) => State::Paused,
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

fn is_held(tenant: &Tenant, target: Option<&Target>) -> bool {
    tenant.spec.suspended || target.is_some_and(|target| !target.common.enabled)
}
