//! The right to work on a lane. On one machine it is a given; in a cluster it is a lease.

use std::{
    pin::pin,
    sync::Arc,
    task::Poll,
    time::{Duration, Instant},
};

use tokio_util::sync::CancellationToken;

use super::{Delivery, Handle};
use crate::store::{LaneKey, Lease, Purpose, StoreError};

const RETRY: Duration = Duration::from_millis(100);
/// Longer than it takes for the lease of a dead node to expire.
const PATIENCE: Duration = Duration::from_secs(30);

pub struct Tenure(Option<Box<dyn Lease>>);

impl Delivery {
    /// Waits until the lane's last node has let go. `None` if it is another node's to deliver, or the server stops.
    pub(super) async fn tenure_to_deliver(&self, key: &LaneKey, handle: &Handle) -> Option<Tenure> {
        let Some(cluster) = self.pipeline.store.cluster() else { return Some(Tenure(None)) };
        while cluster.is_ours(key) && !self.stop.is_cancelled() && self.catalog.by_id(key.tenant).is_some() {
            if let Ok(Some(lease)) = cluster.claim(key.clone(), Purpose::Deliver(Arc::clone(&handle.vitals))).await {
                return Some(Tenure(Some(lease)));
            }
            tokio::time::sleep(RETRY.mul_f64(1.0 + fastrand::f64())).await;
        }
        None
    }

    pub(super) async fn tenure_to_edit(&self, key: &LaneKey) -> Result<Tenure, StoreError> {
        let (Some(cluster), started) = (self.pipeline.store.cluster(), Instant::now()) else { return Ok(Tenure(None)) };
        while started.elapsed() < PATIENCE {
            if let Some(lease) = cluster.claim(key.clone(), Purpose::Edit).await? {
                return Ok(Tenure(Some(lease)));
            }
            tokio::time::sleep(RETRY / 4).await;
        }
        Err(StoreError("another node is still working on this backlog; send this again".to_owned()))
    }
}

impl Tenure {
    /// Runs `work` to its end, or until the lease is lost. `wind_down` is cancelled when the lane should move on.
    pub async fn cover<T>(&self, wind_down: &CancellationToken, work: impl Future<Output = T>) -> Option<T> {
        let Some(lease) = &self.0 else { return Some(work.await) };
        let mut work = pin!(work);
        // Before each step, so that a node that was frozen sends nothing when it wakes.
        let guarded = std::future::poll_fn(|context| match lease.holds() {
            true => work.as_mut().poll(context).map(Some),
            false => Poll::Ready(None),
        });
        let recall = async {
            lease.recalled().cancelled().await;
            wind_down.cancel();
            std::future::pending::<()>().await;
        };
        tokio::select! {
            ended = guarded => ended,
            _ = lease.lost().run_until_cancelled(recall) => None,
        }
    }
}
