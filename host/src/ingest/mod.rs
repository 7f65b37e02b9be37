//! From a store's POST, or a poll of its queue, to one commit: decode, suppress repeats, match. It never waits for a target or a filter.

mod batch;
#[cfg(feature = "lab")]
pub mod lab;
mod notes;
mod repeats;
mod sns;
mod sqs;
mod upkeep;

use std::{
    sync::{
        Arc,
        atomic::{AtomicI64, Ordering::Relaxed},
    },
    time::{Duration, Instant},
};

use bytes::Bytes;
use jiff::Timestamp;
use parking_lot::Mutex;
use serde::Serialize;
use tokio_util::sync::CancellationToken;

pub use self::sns::{SnsError, check_topic};
use self::{
    batch::Batch,
    notes::{Note, Notes},
    repeats::Repeats,
    sns::{Notice, Sns},
};
use crate::{
    catalog::{Catalog, Follower, Source, Tenant},
    metrics::Metrics,
    model::{Invalid, Name, printable},
    net::{Dialer, Roots},
    source::{Contents, Defaults},
    store::{Append, BacklogFull, Store, StoreError},
};

/// A larger body is decoded off the async threads, where it would hold up other tenants' requests.
pub const INLINE_BYTES: usize = 32 << 10;
const NOTE_TIMEOUT: Duration = Duration::from_secs(2);

#[derive(Debug, thiserror::Error)]
pub enum IngestError {
    #[error(transparent)]
    Body(#[from] Invalid),
    #[error("the backlog of the target `{0}` has reached the limit `backlog_bytes`; send this again later")]
    Full(Name),
    #[error(transparent)]
    Store(#[from] StoreError),
}

#[derive(Debug, thiserror::Error)]
pub enum PostError {
    #[error(transparent)]
    Ingest(#[from] IngestError),
    #[error(transparent)]
    Sns(#[from] SnsError),
}

#[derive(Debug, Default, Serialize)]
pub struct Receipt {
    pub accepted: usize,
    pub duplicate: usize,
    pub invalid: usize,
    /// Only a source that tenants share can have these.
    pub unclaimed: usize,
    #[serde(skip_serializing_if = "Vec::is_empty")]
    pub errors: Vec<RecordError>,
}

#[derive(Debug, Serialize)]
pub struct RecordError {
    /// The record's place in the body, from 0.
    pub index: usize,
    pub reason: String,
}

/// A bucket that its store says is gone.
pub struct RemovedBucket {
    pub tenant: Arc<Tenant>,
    pub bucket: String,
    pub at: Timestamp,
}

pub struct Ingest {
    store: Arc<dyn Store>,
    catalog: Arc<Catalog>,
    follower: Arc<Follower>,
    metrics: Arc<Metrics>,
    region: String,
    repeats: Mutex<Repeats>,
    last_stamp: AtomicI64,
    notes: Notes,
    sns: Sns,
    roots: Roots,
}

impl Ingest {
    pub fn start(
        store: Arc<dyn Store>,
        catalog: Arc<Catalog>,
        follower: Arc<Follower>,
        metrics: Arc<Metrics>,
        region: String,
        stopping: CancellationToken,
    ) -> Arc<Self> {
        let (repeats, last_stamp, notes, sns, roots) = Default::default();
        let ingest =
            Arc::new(Self { store, catalog, follower, metrics, region, repeats, last_stamp, notes, sns, roots });
        tokio::spawn(upkeep::run(Arc::clone(&ingest), stopping));
        ingest
    }

    /// Returns `Ok` only when all that was accepted is synced to disk. `owner` is the source's.
    pub async fn accept(
        &self,
        owner: &Arc<Tenant>,
        source: &Source,
        body: &Bytes,
    ) -> Result<(Receipt, Vec<RemovedBucket>), PostError> {
        let started = Instant::now();
        let prepared = sized(body.len(), || {
            let Contents { records, notices } = self.read(source, body)?;
            Ok((self.prepare(owner, source, records)?, notices))
        });
        let (batch, notices) = prepared.map_err(IngestError::Body)?;
        if let Some(notice) = Notice::only(&notices)? {
            // Boxed, or every POST would carry the room for it.
            Box::pin(self.verify(owner, source, &notice)).await?;
        }
        Ok(self.commit(owner, source, batch, started).await?)
    }

    /// For the source's status: it spoke just now, and perhaps got something wrong.
    pub async fn note(&self, owner: &Tenant, source: &Source, error: Option<String>) {
        let error = error.map(|error| printable(&error, 1000));
        if let Some(note) = self.notes.admit(Note { tenant: owner.id, source: source.name.clone(), error }) {
            self.write(note).await;
        }
    }

    async fn write(&self, Note { tenant, source, error }: Note) {
        let Some(owner) = self.catalog.by_id(tenant).filter(|owner| owner.sources.contains_key(&source)) else {
            return;
        };
        // When the database is what fails, the refusal must not wait for it twice.
        let written =
            tokio::time::timeout(NOTE_TIMEOUT, self.store.note_source(tenant, owner.known_as(&source), error));
        if !matches!(written.await, Ok(Ok(()))) {
            tracing::debug!("cannot note a source's status");
        }
    }

    fn dialer(&self, owner: &Tenant) -> Dialer {
        Dialer { egress: owner.egress(), roots: self.roots.clone() }
    }

    fn read(&self, source: &Source, body: &Bytes) -> Result<Contents, Invalid> {
        source.spec.read(body, &Defaults { region: &self.region, stamp: &|| self.stamp() })
    }

    async fn verify(&self, owner: &Tenant, source: &Source, notice: &Notice) -> Result<(), SnsError> {
        let dialer = self.dialer(owner);
        self.sns.verify(notice, &source.spec.topic_arn, |url| sns::fetch(&dialer, url)).await
    }

    async fn commit(
        &self,
        owner: &Tenant,
        source: &Source,
        batch: Batch,
        started: Instant,
    ) -> Result<(Receipt, Vec<RemovedBucket>), IngestError> {
        let Batch { receipt, events, fingerprints, error, tenants, removed } = batch;
        let is_stored = !events.is_empty() || receipt.unclaimed > 0;
        if is_stored {
            let (on_full, source, unclaimed) =
                (source.spec.on_full, owner.known_as(&source.name), receipt.unclaimed as u64);
            let append = Append { source, on_full, received_at: Timestamp::now(), events, unclaimed };
            self.store.append(append).await?.map_err(|BacklogFull(target)| IngestError::Full(target))?;
        }
        // Only now: a repeat of an event whose commit failed is not a duplicate.
        self.repeats.lock().extend(fingerprints);
        tenants.values().for_each(|tenant| _ = tenant.gates.arrivals.send(()));

        let Receipt { accepted, duplicate, invalid, unclaimed, .. } = receipt;
        for (result, count) in
            [("accepted", accepted), ("duplicate", duplicate), ("invalid", invalid), ("unclaimed", unclaimed)]
        {
            self.metrics.records.add(result, count as u64);
        }
        self.metrics.ingested(started.elapsed());
        if error.is_some() || !is_stored {
            self.note(owner, source, error).await;
        }
        Ok((receipt, removed))
    }

    /// The time, but always later than the last stamp, so that sequencers derived from it keep the order of arrival.
    fn stamp(&self) -> Timestamp {
        let now = Timestamp::now();
        let nanoseconds = now.as_nanosecond() as i64;
        self.last_stamp.fetch_max(nanoseconds, Relaxed);
        Timestamp::from_nanosecond(self.last_stamp.fetch_add(1, Relaxed).into()).unwrap_or(now)
    }
}

/// Runs work whose time grows with `bytes`.
fn sized<T>(bytes: usize, work: impl FnOnce() -> T) -> T {
    if bytes <= INLINE_BYTES { work() } else { tokio::task::block_in_place(work) }
}
