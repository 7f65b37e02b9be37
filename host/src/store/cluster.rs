//! What a store offers when several nodes share it.

use std::sync::Arc;

use async_trait::async_trait;
use parking_lot::Mutex;
use tokio::sync::broadcast;
use tokio_util::sync::CancellationToken;

use super::{LaneKey, Result, Vitals};
use crate::model::{Limits, TenantId};

#[async_trait]
pub trait Cluster: Send + Sync {
    /// The catalog's version now, with what has changed since `known`. That is `None` if it cannot be told any more.
    async fn catalog_since(&self, known: Option<Version>) -> Result<(Version, Option<Vec<Revised>>)>;

    /// Keeps other nodes from changing the tenant's documents. If it lapses and one does, ours is refused.
    async fn lock(&self, tenant: TenantId) -> Result<Box<dyn Send + Sync>>;

    /// Those of `tenants` for whom the store enforces other limits.
    async fn bounded_otherwise(&self, tenants: &[(TenantId, Limits)]) -> Result<Vec<TenantId>>;

    /// From now on this node gets its share of the lanes. Closing the store gives them back.
    async fn join(&self) -> Result<()>;

    /// How many nodes have joined.
    fn size(&self) -> usize;

    /// Whether this node is the one that should deliver the lane.
    fn is_ours(&self, lane: &LaneKey) -> bool;

    /// The sole right to settle a lane, unless another node has it.
    async fn claim(&self, lane: LaneKey, purpose: Purpose) -> Result<Option<Box<dyn Lease>>>;

    /// Tenants who got events on other nodes. Some may be left out.
    fn arrivals(&self) -> broadcast::Receiver<TenantId>;

    /// The id of each one's newest event.
    async fn newest_events(&self, tenants: Vec<TenantId>) -> Result<Vec<(TenantId, u64)>>;
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Version {
    /// It changes at a failover, after which a number may mean something else.
    pub(super) timeline: u32,
    pub(super) number: i64,
}

/// What has changed of one tenant.
#[derive(Debug, PartialEq, Eq)]
pub struct Revised {
    pub tenant: TenantId,
    pub is_deleted: bool,
    /// Kind, name, and the body unless it was deleted.
    pub documents: Vec<(String, String, Option<String>)>,
}

pub enum Purpose {
    /// Each settlement also stores these, for the other nodes to show.
    Deliver(Arc<Mutex<Vitals>>),
    /// To change its backlog. A node that delivers it is asked to let go.
    Edit,
}

/// Dropping it gives the lane back.
pub trait Lease: Send + Sync {
    /// It turns false, by this node's own clock, before another node can have the lane.
    fn holds(&self) -> bool;

    /// Cancelled when nothing more may be sent or settled.
    fn lost(&self) -> &CancellationToken;

    /// Cancelled when the lane should move on, once what is in flight has settled.
    fn recalled(&self) -> &CancellationToken;
}
