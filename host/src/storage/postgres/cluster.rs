//! [`Cluster`] and [`ChangeFeed`] on PostgreSQL.

use std::sync::atomic::Ordering::Relaxed;

use async_trait::async_trait;
use tokio::sync::broadcast;

use super::{Postgres, catalog, connection::values, notifications::Notification};
use crate::{
    api::Limits,
    id::{EventId, TenantId},
    storage::{
        ChangeFeed, Cluster, ClusterLock, DocumentKey, LaneHealth, LaneKey, Lease, LeasePurpose, Mail, NodeId, Result,
        Revised, RevisedDocument, Version,
    },
};

#[async_trait]
impl Cluster for Postgres {
    async fn lock(&self, tenant: TenantId) -> Result<ClusterLock> {
        Ok(Box::new(self.node.lock(tenant).await?))
    }

    async fn bounded_otherwise(&self, tenants: &[(TenantId, Limits)]) -> Result<Vec<TenantId>> {
        catalog::bounded_otherwise(&*self.query_connection().await?, tenants).await
    }

    async fn join(&self) -> Result<Vec<LaneKey>> {
        self.node.serving.store(true, Relaxed);
        self.node.beat(&*self.reader().await?).await?;
        // A heartbeat that was under way may still store that this node does not serve, so another must follow.
        self.node.beat_now.notify_one();
        self.node.tell(Notification::Members);
        Ok(Vec::new())
    }

    fn size(&self) -> usize {
        self.node.members.read().len()
    }

    fn is_ours(&self, lane: &LaneKey) -> bool {
        self.node.is_ours(lane)
    }

    fn other_owner(&self, lane: &LaneKey) -> Option<NodeId> {
        self.node.owner(lane).filter(|owner| *owner != self.node.id).map(NodeId)
    }

    fn send_mail(&self, to: NodeId, body: Vec<u8>) {
        self.node.send_mail(to, body);
    }

    async fn next_mail(&self) -> Vec<Mail> {
        self.node.next_mail().await
    }

    async fn acquire_lease(&self, lane: LaneKey, purpose: LeasePurpose) -> Result<Option<Box<dyn Lease>>> {
        self.node.acquire_lease(lane, purpose).await
    }

    /// Each settlement stores the health, wherever the lane runs.
    fn lane_health(&self, stored: LaneHealth, _: Option<LaneHealth>) -> LaneHealth {
        stored
    }
}

#[async_trait]
impl ChangeFeed for Postgres {
    async fn catalog_since(&self, known: Option<Version>) -> Result<(Version, Option<Vec<Revised>>)> {
        catalog::since(&*self.node.feed_pool.get(&self.node).await?, known).await
    }

    async fn documents_since(
        &self,
        tenant: TenantId,
        known: Version,
        wanted: Vec<DocumentKey>,
    ) -> Result<Vec<RevisedDocument>> {
        catalog::documents_since(&*self.query_connection().await?, tenant, known, wanted).await
    }

    fn arrivals(&self) -> broadcast::Receiver<TenantId> {
        self.node.arrivals.subscribe()
    }

    async fn newest_events(&self, tenants: Vec<TenantId>) -> Result<Vec<(TenantId, EventId)>> {
        let sql = "SELECT tenant, last_event FROM tenants WHERE tenant = ANY ($1)";
        let ids = Vec::from_iter(tenants.iter().map(|tenant| tenant.0));
        let rows = self.query_connection().await?.query(sql, values![ids]).await?;
        Ok(rows.iter().map(|row| (TenantId(row.get(0)), EventId::from_column(row.get(1)))).collect())
    }
}
