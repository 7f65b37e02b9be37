//! The task of one lane. It runs the lane's [`Driver`] under a lease, starts it again after an interruption, and parks a
//! lane that must wait.

use std::{
    sync::{Arc, atomic::Ordering},
    time::Duration,
};

use futures_util::FutureExt;
use tokio::sync::watch;

use super::{
    Delivery, Handle,
    driver::{Driver, Stopped},
    inbox::Inbox,
    lease,
};
use crate::{api::Name, catalog::Tenant, storage::LaneKey};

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

/// Why one run of a lane has ended.
enum Ended {
    /// It has no work, or none for this node.
    Idle,
    /// It lost its lease or gave it back, or its target was paused or resumed.
    Interrupted,
    /// Its tenant is deleted, or the server stops.
    ForGood,
}

impl Delivery {
    /// All of a lane's state can be read again from the storage, so a lane that panicked is simply started anew.
    pub(super) async fn supervise(self: Arc<Self>, key: LaneKey, handle: Arc<Handle>) {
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
}
