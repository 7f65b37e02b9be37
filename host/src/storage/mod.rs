//! Everything that outlives the process, behind one trait for each of its audiences.
//!
//! A write that has returned `Ok` is synced to disk.
//!
//! Some tables and columns have other names than the code gives to what they store:
//!
//! | in SQL | in the code |
//! |---|---|
//! | `runs`, `run` | segments |
//! | `endings` | outcomes |
//! | `remains` | tombstones |
//! | `life` | a node's session |
//! | `vitals` | a lane's health |
//! | `folded_to` | `flushed_to` |

mod attempts;
mod backfill;
mod catalog;
mod cluster;
mod damage;
mod dead_letter;
mod erasure;
mod format;
mod history;
mod jobs;
mod ledger;
mod migration_log;
mod objects;
mod outbox;
mod page;
mod post;
pub mod postgres;
mod queue;
mod single_node;
mod space;
pub mod sqlite;
mod statistics;
pub mod steps;

use async_trait::async_trait;

pub use self::{
    attempts::*,
    backfill::*,
    catalog::*,
    cluster::*,
    damage::Damage,
    dead_letter::*,
    erasure::*,
    history::*,
    jobs::*,
    ledger::*,
    outbox::*,
    page::*,
    post::Post,
    single_node::SingleNode,
    space::*,
    statistics::*,
    steps::{Staging, StepId},
};

#[derive(Clone, Debug, PartialEq, Eq, thiserror::Error)]
pub enum StorageError {
    /// The same call may succeed later, as after a lost connection, a lost lease or a full disk.
    #[error("the database cannot take this: {0}")]
    Transient(String),
    /// The call will fail until the operator acts, as with damaged data or a database of the wrong version.
    #[error("the database cannot take this: {0}")]
    Permanent(String),
}

impl StorageError {
    pub fn cause(&self) -> &str {
        let (Self::Transient(cause) | Self::Permanent(cause)) = self;
        cause
    }
}

/// A task on a blocking thread has panicked or was cancelled.
impl From<tokio::task::JoinError> for StorageError {
    fn from(error: tokio::task::JoinError) -> Self {
        Self::Transient(error.to_string())
    }
}

pub type Result<T, E = StorageError> = std::result::Result<T, E>;

/// A whole database. Each part of the server gets only the traits that it needs.
#[async_trait]
pub trait Storage:
    CatalogStore + Space + Staging + History + Ledger + Statistics + JobStore + Backfills + Erasure
{
    /// Fails, with the reason, if no event would be accepted now.
    fn check_ready(&self) -> Result<()>;

    /// Reads every row that has a checksum, and lists the damaged ones. With `repair` it also sets them aside.
    async fn check(&self, repair: bool) -> Result<Vec<Damage>>;

    /// How many damaged rows this process has met since it opened the storage.
    fn damaged(&self) -> u64;

    /// Resolves, with the reason, if a task that the storage cannot work without ends before [`Self::close`].
    async fn failure(&self) -> String;

    /// Finishes the writes that are queued. Later ones fail.
    async fn close(&self);
}

#[cfg(test)]
mod tests;
