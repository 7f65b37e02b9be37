//! How the nodes that share a database work together.

use std::sync::Arc;

use async_trait::async_trait;
use parking_lot::Mutex;
use tokio::sync::broadcast;
use tokio_util::sync::CancellationToken;

use super::{LaneHealth, LaneKey, Result};
use crate::{
    api::Limits,
    id::{EventId, TenantId},
};

/// Dropping it lets other nodes change the tenant again.
pub type ClusterLock = Box<dyn Send + Sync>;

/// The nodes that share a database. There may be [only one](super::SingleNode).
#[async_trait]
pub trait Cluster: Send + Sync {
    /// Keeps other nodes from changing the tenant's documents. If the lock lapses and another node changes them, this
    /// node's change is refused.
    async fn lock(&self, tenant: TenantId) -> Result<ClusterLock>;

    /// Those of `tenants` for whom the storage may be enforcing other limits.
    async fn bounded_otherwise(&self, tenants: &[(TenantId, Limits)]) -> Result<Vec<TenantId>>;

    /// From now on this node gets its share of the lanes. Closing the storage gives them back. Returns the lanes to
    /// start at once. Any other comes as a wake-up.
    async fn join(&self) -> Result<Vec<LaneKey>>;

    /// How many nodes have joined.
    fn size(&self) -> usize;

    /// Whether this node is the one that should deliver the lane.
    fn is_ours(&self, lane: &LaneKey) -> bool;

    /// The node that should deliver the lane, if that is another.
    fn other_owner(&self, lane: &LaneKey) -> Option<NodeId>;

    /// Sends bytes to another node. They come in order, but may be lost.
    fn send_mail(&self, to: NodeId, body: Vec<u8>);

    /// Waits for what other nodes have sent. Only one task may call it.
    async fn next_mail(&self) -> Vec<Mail>;

    /// The sole right to settle a lane, unless another node has it.
    async fn acquire_lease(&self, lane: LaneKey, purpose: LeasePurpose) -> Result<Option<Box<dyn Lease>>>;

    /// How a lane is doing, from what is `stored` of it and what this node knows if it has run the lane.
    fn lane_health(&self, stored: LaneHealth, local: Option<LaneHealth>) -> LaneHealth;
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub struct NodeId(pub(super) i64);

pub struct Mail {
    pub from: NodeId,
    pub body: Vec<u8>,
}

/// What other nodes have changed. Only a database that several nodes share has it.
#[async_trait]
pub trait ChangeFeed: Send + Sync {
    /// The catalog's version now, with what has changed since `known`. That is `None` if it cannot be told any more.
    async fn catalog_since(&self, known: Option<Version>) -> Result<(Version, Option<Vec<Revised>>)>;

    /// These documents of a tenant, and all others of it that have changed since `known`, as they are at one moment.
    async fn documents_since(
        &self,
        tenant: TenantId,
        known: Version,
        wanted: Vec<DocumentKey>,
    ) -> Result<Vec<RevisedDocument>>;

    /// Tenants who got events on other nodes. Some may be left out.
    fn arrivals(&self) -> broadcast::Receiver<TenantId>;

    /// The id of each tenant's newest event.
    async fn newest_events(&self, tenants: Vec<TenantId>) -> Result<Vec<(TenantId, EventId)>>;
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Version {
    /// It changes at a failover, after which a number may mean something else.
    pub(super) timeline: Timeline,
    pub(super) number: i64,
}

/// A stretch of a database's history. A promotion raises the number, and `pg_upgrade` starts another system at 1.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(super) struct Timeline {
    pub system: i64,
    pub number: u32,
}

/// What has changed of one tenant.
#[derive(Debug, PartialEq, Eq)]
pub struct Revised {
    pub tenant: TenantId,
    pub is_deleted: bool,
    pub documents: Vec<RevisedDocument>,
    /// If much has changed of a tenant, only the [`PROMPT_KINDS`] come with the feed. These are the others.
    pub unread: Vec<DocumentKey>,
}

/// A document's kind and name.
pub type DocumentKey = (String, String);

/// The kinds of document that say whose a token is and whether it holds, which every request must know at once.
pub const PROMPT_KINDS: [&str; 3] = ["tenant", "key", "source"];

#[derive(Debug, PartialEq, Eq)]
pub struct RevisedDocument {
    pub kind: String,
    pub name: String,
    /// `None` if the document was deleted.
    pub body: Option<String>,
}

pub enum LeasePurpose {
    /// Each settlement also stores the health, for the other nodes to show.
    Deliver(Arc<Mutex<LaneHealth>>),
    /// To change the lane's backlog. A node that delivers the lane is asked to give up its lease.
    Edit,
}

/// Dropping it gives the lane back.
pub trait Lease: Send + Sync {
    /// It turns false, by this node's own clock, before another node can have the lane.
    fn is_valid(&self) -> bool;

    /// Cancelled when nothing more may be sent or settled.
    fn lost(&self) -> &CancellationToken;

    /// Cancelled when the lane should move on, once what is in flight has settled.
    fn recalled(&self) -> &CancellationToken;
}
