//! Stores the catalog.

use std::sync::Arc;

use async_trait::async_trait;
use bytes::Bytes;

use super::{Result, Staged};
use crate::{
    api::{AuditRecord, Limits, Name},
    digest::Digest,
    id::{RevisionId, TenantId},
};

/// The tenants' documents, and the blobs that those name.
#[async_trait]
pub trait CatalogStore: Send + Sync {
    /// All documents of the next few tenants, ordered by tenant. There are none after the last.
    async fn documents(&self, after: Option<TenantId>) -> Result<Vec<(TenantId, Document)>>;

    /// Applies all of the changes or none.
    async fn change(&self, tenant: TenantId, changes: Vec<Change>) -> Result<()>;

    /// `None` if it is missing or damaged.
    async fn blob(&self, tenant: TenantId, key: BlobKey) -> Result<Option<Vec<u8>>>;
}

/// One resource of the catalog. The storage does not look inside `body`.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Document {
    pub kind: String,
    pub name: String,
    /// Empty if it is damaged.
    pub body: String,
}

/// Something immutable that outbox entries may depend on.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum BlobKey {
    Module(Digest),
    Revision(RevisionId),
}

#[derive(Clone, Debug)]
pub enum Change {
    /// Makes the tenant, or changes the bounds on its backlog, journal and dead letters.
    PutTenant(Name, Box<Limits>),
    /// Removes the tenant. What it has goes with it, or soon after.
    DeleteTenant,
    Put(Document),
    Delete {
        kind: &'static str,
        name: String,
    },
    PutBlob(BlobKey, Bytes),
    /// The catalog no longer names this blob. It goes once no outbox entry can need it.
    RetireBlob(BlobKey),
    /// In place of a large `Put` or `PutBlob`, whose bytes [`Space::stage`](super::Space::stage) has written already.
    Staged(Arc<Staged>),
    /// Forgets the counters of a deleted target, unless it still has a backlog.
    ForgetLane(Name),
    ForgetSource(Name),
    /// Forgets the statistics of a deleted rule.
    ForgetRule(String),
    Audit(AuditRecord),
}

impl Change {
    /// The kind of the document that it puts or deletes.
    pub fn document_kind(&self) -> Option<&str> {
        match self {
            Self::Put(document) => Some(&document.kind),
            Self::Delete { kind, .. } => Some(kind),
            _ => None,
        }
    }

    /// The size of the document or blob that it writes.
    pub fn body_len(&self) -> usize {
        match self {
            Self::Put(document) => document.body.len(),
            Self::PutBlob(_, body) => body.len(),
            _ => 0,
        }
    }
}
