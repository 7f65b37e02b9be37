//! The room that a tenant's documents and blobs take, and writing large ones without holding up others.

use async_trait::async_trait;
use tokio_util::sync::DropGuard;

use super::{BlobKey, Change, Result};
use crate::id::TenantId;

/// Changes that write more than this are staged.
pub(super) const STAGED_FROM_BYTES: usize = 256 << 10;

#[async_trait]
pub trait Space: Send + Sync {
    /// Writes the bodies of large changes in separate commits, and returns equivalent changes that are quick to commit.
    /// No read sees the bodies before those changes are committed. If they never are, the bodies are deleted.
    async fn stage(&self, tenant: TenantId, changes: Vec<Change>) -> Result<Vec<Change>>;

    /// The size of the tenant's documents and blobs, including the retired blobs.
    async fn stored_bytes(&self, tenant: TenantId) -> Result<u64>;

    /// The retired blobs that no new entry can name any more, and that stay because older entries wait.
    async fn held_blobs(&self, tenant: TenantId) -> Result<Vec<BlobKey>>;

    /// Lets these held blobs go, since no entry names them. One that was put again meanwhile stays.
    async fn release_blobs(&self, tenant: TenantId, keys: Vec<BlobKey>) -> Result<()>;
}

/// A document or a blob whose bytes are written.
#[derive(Debug)]
pub struct Staged {
    pub(super) row: StagedRow,
    /// PostgreSQL stages a blob in its own row, and so has none.
    pub(super) parts: Option<Parts>,
}

#[derive(Debug)]
pub(super) enum StagedRow {
    Document { kind: String, name: String },
    Blob(BlobKey),
}

/// The rows that hold a body.
#[derive(Debug)]
pub(super) struct Parts {
    pub id: i64,
    pub crc: i64,
    /// Until this is dropped, the sweeper keeps the rows although no document or blob names them.
    pub _wanted: DropGuard,
}
