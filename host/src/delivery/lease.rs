//! Gets the lease on a lane, and works only while it is valid.

use std::{pin::pin, sync::Arc, task::Poll, time::Duration};

use futures_util::{StreamExt, stream::FuturesUnordered};
use tokio::time::Instant;
use tokio_util::sync::CancellationToken;

use super::{Delivery, Handle};
use crate::storage::{LaneKey, Lease, LeasePurpose, StorageError};

const RETRY: Duration = Duration::from_millis(100);
/// This is longer than it takes for the lease of a dead node to expire.
const LONGEST_WAIT: Duration = Duration::from_secs(30);

impl Delivery {
    /// Waits until the lane's last node has let go. `None` if it is another node's to deliver, or the server stops.
    pub(super) async fn lease_to_deliver(&self, key: &LaneKey, handle: &Handle) -> Option<Box<dyn Lease>> {
        while self.cluster.is_ours(key) && !self.stop.is_cancelled() && self.catalog.by_id(key.tenant).is_some() {
            if let Ok(Some(lease)) =
                self.cluster.acquire_lease(key.clone(), LeasePurpose::Deliver(Arc::clone(&handle.health))).await
            {
                return Some(lease);
            }
            tokio::time::sleep(RETRY.mul_f64(1.0 + fastrand::f64())).await;
        }
        None
    }

    pub(super) async fn lease_to_edit(&self, key: &LaneKey) -> Result<Box<dyn Lease>, StorageError> {
        let started = Instant::now();
        while started.elapsed() < LONGEST_WAIT {
            if let Some(lease) = self.cluster.acquire_lease(key.clone(), LeasePurpose::Edit).await? {
                return Ok(lease);
            }
            tokio::time::sleep(RETRY / 4).await;
        }
        Err(StorageError::Transient("another node is still working on this backlog; send this again".to_owned()))
    }
}

/// Runs `work` to its end, or until the lease is lost. `wind_down` is cancelled when the lane should move on.
pub async fn while_valid<T>(
    lease: &dyn Lease,
    wind_down: &CancellationToken,
    work: impl Future<Output = T>,
) -> Option<T> {
    let mut work = pin!(work);
    // The check comes before each step, so that a node that was frozen sends nothing when it wakes.
    let guarded = std::future::poll_fn(|context| match lease.is_valid() {
        true => work.as_mut().poll(context).map(Some),
        false => Poll::Ready(None),
    });
    let recall = async {
        lease.recalled().cancelled().await;
        wind_down.cancel();
        std::future::pending::<()>().await;
    };
    // In a set of its own, this is polled only when it is woken, and not at each step of the lane.
    let mut lost = FuturesUnordered::from_iter([lease.lost().run_until_cancelled(recall)]);
    tokio::select! {
        biased;
        _ = lost.next() => None,
        ended = guarded => ended,
    }
}
