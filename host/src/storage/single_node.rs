//! The cluster of a server that has its database to itself.

use std::sync::Arc;

use async_trait::async_trait;
use tokio_util::sync::CancellationToken;

use super::{Cluster, ClusterLock, LaneHealth, LaneKey, Lease, LeasePurpose, Mail, NodeId, Outbox, Result};
use crate::{api::Limits, id::TenantId};

pub struct SingleNode(pub Arc<dyn Outbox>);

#[async_trait]
impl Cluster for SingleNode {
    async fn lock(&self, _: TenantId) -> Result<ClusterLock> {
        Ok(Box::new(()))
    }

    /// Writing every tenant's limits again costs little here, so none is ruled out.
    async fn bounded_otherwise(&self, tenants: &[(TenantId, Limits)]) -> Result<Vec<TenantId>> {
        Ok(tenants.iter().map(|(id, _)| *id).collect())
    }

    async fn join(&self) -> Result<Vec<LaneKey>> {
        let backlogs = self.0.backlogs().await?.into_iter();
        Ok(backlogs.filter(|(_, backlog)| backlog.entries > 0).map(|(lane, _)| lane).collect())
    }

    fn size(&self) -> usize {
        1
    }

    fn is_ours(&self, _: &LaneKey) -> bool {
        true
    }

    fn other_owner(&self, _: &LaneKey) -> Option<NodeId> {
        None
    }

    fn send_mail(&self, _: NodeId, _: Vec<u8>) {}

    async fn next_mail(&self) -> Vec<Mail> {
        std::future::pending().await
    }

    async fn acquire_lease(&self, _: LaneKey, _: LeasePurpose) -> Result<Option<Box<dyn Lease>>> {
        Ok(Some(Box::new(EndlessLease::default())))
    }

    fn lane_health(&self, stored: LaneHealth, local: Option<LaneHealth>) -> LaneHealth {
        local.unwrap_or(stored)
    }
}

/// No other node could take the lane.
#[derive(Default)]
struct EndlessLease {
    never_cancelled: CancellationToken,
}

impl Lease for EndlessLease {
    fn is_valid(&self) -> bool {
        true
    }

    fn lost(&self) -> &CancellationToken {
        &self.never_cancelled
    }

    fn recalled(&self) -> &CancellationToken {
        &self.never_cancelled
    }
}
