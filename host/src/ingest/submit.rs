//! The commit of a POST or a poll, and all that must follow it.
//!
//! hyper drops a handler whose client hangs up, but the storage commits what it was given all the same. So a submission
//! always runs to its end, and holds its share of the tenant's memory until then.

use std::{pin::Pin, sync::Arc, time::Instant};

use tokio::sync::OwnedSemaphorePermit;

use super::{INLINE_BYTES, Ingest, IngestError, batch::Batch, uncancellable::Uncancellable};
use crate::{
    api::Receipt,
    budget::{Budgets, Permit},
    catalog::{Source, Tenant},
    metrics::{RecordResult, StatusClass},
    storage::{BacklogFull, Post, StorageError},
};

/// The right to decode and commit some bytes for one owner of sources.
pub struct CommitPermit {
    _commit_bytes: Option<OwnedSemaphorePermit>,
    _ingest_bytes: Option<OwnedSemaphorePermit>,
    /// What the decoded records may take without a part of the server's budget.
    free_bytes: usize,
    records: Option<Permit>,
    started: Instant,
}

/// The most that a body grows when it is decoded, and the most that any body takes then.
const EXPANSION: usize = 40;
const MAX_RECORDS_BYTES: usize = 160 << 20;
/// Even an empty POST takes a task, a connection and a place in the writer's queue.
const SMALLEST_POST_BYTES: usize = 2 << 10;

impl CommitPermit {
    /// `ingest_bytes` is the permit under which the body was read, if there is one.
    pub async fn wait(
        budgets: &Budgets,
        owner: &Tenant,
        bytes: usize,
        ingest_bytes: Option<OwnedSemaphorePermit>,
    ) -> Self {
        let bytes = bytes.max(SMALLEST_POST_BYTES);
        let commit_bytes = owner.quotas.commit_bytes.take(bytes).await;
        // A sender that gave up on a slow commit sends the same records again. They are known as repeats only once
        // that commit has ended.
        let abandoned = &owner.quotas.abandoned_commits;
        if !abandoned.is_empty() {
            abandoned.close();
            Box::pin(abandoned.wait()).await;
        }
        let free_bytes = (EXPANSION * bytes).min(MAX_RECORDS_BYTES);
        let mut records = None;
        // `commit_bytes` bounds the small bodies. A shared source must not wait for memory that tenants hold.
        if bytes > INLINE_BYTES && !owner.is_operator() {
            records = Some(Box::pin(budgets.memory.records.take(owner.id, free_bytes)).await);
        }
        Self { _commit_bytes: commit_bytes, _ingest_bytes: ingest_bytes, free_bytes, records, started: Instant::now() }
    }

    /// Waits for all that the tenant can have, if its rules make more of the records than their size suggested.
    pub(super) async fn make_room(&mut self, budgets: &Budgets, owner: &Tenant, bytes: usize) {
        if bytes > self.free_bytes && !owner.is_operator() {
            // Waiting for the whole share while holding a part of it could last for ever.
            self.records = None;
            self.records = Some(budgets.memory.records.take(owner.id, usize::MAX).await);
            self.free_bytes = usize::MAX;
        }
    }

    /// Gives back what the records turned out not to need.
    pub(super) fn shrink_to(&mut self, batch: &Batch) {
        self.records.iter_mut().for_each(|permit| permit.resize(batch.bytes()));
    }
}

#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Transport {
    Post,
    Poll,
}

pub struct Submission<'a> {
    /// The source's owner, which is the operator for a shared source.
    pub owner: &'a Arc<Tenant>,
    pub source: &'a Arc<Source>,
    pub transport: Transport,
    pub batch: Batch,
    pub permit: CommitPermit,
}

impl Ingest {
    /// Returns `Ok` only when all that was accepted is synced to disk. Once polled, it ends even if it is dropped.
    pub(super) async fn submit(self: &Arc<Self>, submission: Submission<'_>) -> Result<Receipt, IngestError> {
        let Submission { owner, source, transport, batch, permit } = submission;
        let commit = Arc::clone(self).commit(Arc::clone(owner), Arc::clone(source), batch, permit);
        Uncancellable::new(commit, |rest| self.adopt(rest, owner, source, transport)).await
    }

    /// Finishes a commit in a task, and reports its result as the caller would have.
    fn adopt(
        self: &Arc<Self>,
        rest: Pin<Box<impl Future<Output = Result<Receipt, IngestError>> + Send + 'static>>,
        owner: &Arc<Tenant>,
        source: &Arc<Source>,
        transport: Transport,
    ) {
        tracing::debug!(tenant = %owner.name, source = %source.name, "a sender has gone, and its commit goes on");
        let rest = owner.quotas.abandoned_commits.track_future(rest);
        let ingest = Arc::clone(self);
        let owner = Arc::clone(owner);
        let source = Arc::clone(source);
        tokio::spawn(async move {
            let result = rest.await;
            if transport == Transport::Post {
                ingest
                    .metrics
                    .posts
                    .add(if result.is_ok() { StatusClass::Success } else { StatusClass::ServerError }, 1);
            }
            if let Err(error) = result {
                ingest.record_contact(&owner, &source, Some(error.to_string())).await;
            }
        });
    }

    /// An owner's large POSTs are stored one at a time, since each counts on the room that it found at its start.
    async fn store_in_steps(&self, owner: &Tenant, post: Post) -> Result<Result<(), BacklogFull>, StorageError> {
        let _turn = owner.quotas.large_post.lock().await;
        post.store_in_steps(&*self.outbox, owner.id, || self.is_active(owner.id)).await
    }

    async fn commit(
        self: Arc<Self>,
        owner: Arc<Tenant>,
        source: Arc<Source>,
        batch: Batch,
        permit: CommitPermit,
    ) -> Result<Receipt, IngestError> {
        let Batch { receipt, post, fingerprints, error, tenants, removed, past_broken_rules, matched, .. } = batch;
        let is_stored = !post.is_empty();
        if is_stored {
            let stored = match post.has_steps() {
                true => Box::pin(self.store_in_steps(&owner, post)).await?,
                false => post.store_whole(&*self.outbox).await?,
            };
            stored.map_err(|full| match full {
                BacklogFull::Lane(target) => IngestError::Full(target),
                BacklogFull::Total => IngestError::AllFull,
            })?;
        }
        // This comes after the commit, since a repeat of an event whose commit failed is not a duplicate.
        self.repeats.lock().extend(fingerprints);
        tenants.values().for_each(|tenant| _ = tenant.quotas.arrivals.send(()));
        removed.into_iter().for_each(&self.on_bucket_removed);

        let Receipt { accepted, duplicate, invalid, unclaimed, .. } = receipt;
        for (result, count) in [
            (RecordResult::Accepted, accepted),
            (RecordResult::Duplicate, duplicate),
            (RecordResult::Invalid, invalid),
            (RecordResult::Unclaimed, unclaimed),
        ] {
            self.metrics.records.add(result, count as u64);
        }
        self.metrics.rules.matched(matched);
        if past_broken_rules > 0 {
            self.metrics.past_broken_rules.inc_by(past_broken_rules);
        }
        self.metrics.ingested(permit.started.elapsed());
        if error.is_some() || !is_stored {
            // Boxed, or every commit would carry the room for it.
            Box::pin(self.record_contact(&owner, &source, error)).await;
        }
        Ok(receipt)
    }
}
