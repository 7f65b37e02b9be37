//! Keeps the catalog in memory equal to the stored one. One node does that by itself, and the nodes of a cluster read
//! what all of them have stored.

mod cluster;

use std::{sync::Arc, time::Duration};

use async_trait::async_trait;

use super::{Catalog, Tenant};
use crate::storage::{Change, StorageError};

pub use self::cluster::ClusterSync;

/// A request takes a catalog that was current this long before it came, and a write is answered this long after its
/// commit. So whatever follows the answer, on any node, sees the write.
pub const STALENESS: Duration = Duration::from_millis(10);

/// What a commit of this node has changed.
pub enum Committed {
    /// The snapshot that follows from the commit.
    Tenant(Box<Tenant>),
    /// These changes of the operator's claims.
    Claims(Vec<Change>),
    Deleted(Arc<Tenant>),
}

#[async_trait]
pub trait CatalogSync: Send + Sync {
    /// Returns when everything is in force that any node had committed `staleness` before the call.
    async fn catch_up(&self, staleness: Duration) -> Result<(), StorageError>;

    /// Puts a commit of this node in force.
    async fn publish(&self, committed: Committed) -> Result<(), StorageError>;

    /// Returns when a request to any node would see what was published before the call.
    async fn wait_until_visible(&self);
}

/// For the only node, which knows of every commit because it made them all.
pub struct LocalSync(pub Arc<Catalog>);

#[async_trait]
impl CatalogSync for LocalSync {
    async fn catch_up(&self, _: Duration) -> Result<(), StorageError> {
        Ok(())
    }

    async fn publish(&self, committed: Committed) -> Result<(), StorageError> {
        let Self(catalog) = self;
        match committed {
            // The operator's snapshot goes to every tenant, which takes a while.
            Committed::Tenant(next) if next.is_operator() => {
                drop(tokio::task::block_in_place(|| catalog.publish(*next)))
            }
            Committed::Tenant(next) => drop(catalog.publish(*next)),
            Committed::Claims(changes) => {
                let operator = catalog.operator();
                catalog.claims.write().apply(&operator.name, &changes);
            }
            Committed::Deleted(tenant) => catalog.remove(&tenant),
        }
        Ok(())
    }

    async fn wait_until_visible(&self) {}
}
