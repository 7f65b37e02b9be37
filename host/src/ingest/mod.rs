//! From a store's POST, or a poll of its queue, to one commit: decode, suppress repeats, match. Ingest never waits for a
//! target or a filter.

mod batch;
mod contacts;
mod matching;
mod repeats;
mod sns;
mod sqs;
mod submit;
#[cfg(feature = "test-support")]
pub mod test_support;
mod uncancellable;
mod upkeep;

use std::{
    sync::{
        Arc,
        atomic::{AtomicI64, Ordering::Relaxed},
    },
    time::Duration,
};

use bytes::Bytes;
use jiff::Timestamp;
use parking_lot::Mutex;
use tokio::time::Instant;

pub use self::{
    batch::new_event,
    sns::{SnsError, check_topic},
    submit::CommitPermit,
};
use self::{
    contacts::{Contact, ContactThrottle},
    repeats::Repeats,
    sns::{Notice, Sns},
    submit::{Submission, Transport},
};
use crate::{
    api::{Invalid, Name, Receipt},
    budget::{Budgets, thread_time},
    catalog::{Catalog, CatalogSync, RateLimited, Source, Tenant},
    id::TenantId,
    metrics::Metrics,
    net::{Dialer, Roots},
    printable::printable,
    source::{Body, Defaults},
    storage::{History, Staging, StorageError},
};

/// A larger body is decoded off the async threads, where it would hold up other tenants' requests.
const INLINE_BYTES: usize = 8 << 10;
const CONTACT_TIMEOUT: Duration = Duration::from_secs(2);

#[derive(Debug, thiserror::Error)]
pub enum IngestError {
    #[error(transparent)]
    Body(#[from] Invalid),
    #[error("the backlog of the target `{0}` has reached the limit `backlog_bytes`; send this again later")]
    Full(Name),
    #[error("the tenant's backlogs have reached the limit `total_backlog_bytes`; send this again later")]
    AllFull,
    #[error(transparent)]
    RateLimited(#[from] RateLimited),
    #[error("the tenant is suspended")]
    Suspended,
    #[error(transparent)]
    Storage(#[from] StorageError),
}

#[derive(Debug, thiserror::Error)]
pub enum PostError {
    #[error(transparent)]
    Ingest(#[from] IngestError),
    #[error(transparent)]
    Sns(#[from] SnsError),
}

/// A bucket that its store says is gone.
pub struct RemovedBucket {
    pub tenant: Arc<Tenant>,
    /// The name that the tenant uses for the source.
    pub source: Name,
    pub bucket: String,
    pub at: Timestamp,
}

/// What [`Ingest`] works with.
pub struct IngestParts {
    pub outbox: Arc<dyn Staging>,
    pub history: Arc<dyn History>,
    pub catalog: Arc<Catalog>,
    pub sync: Arc<dyn CatalogSync>,
    pub budgets: Arc<Budgets>,
    pub metrics: Arc<Metrics>,
    pub region: String,
}

pub struct Ingest {
    outbox: Arc<dyn Staging>,
    budgets: Arc<Budgets>,
    history: Arc<dyn History>,
    catalog: Arc<Catalog>,
    sync: Arc<dyn CatalogSync>,
    metrics: Arc<Metrics>,
    region: String,
    on_bucket_removed: Box<dyn Fn(RemovedBucket) + Send + Sync>,
    repeats: Mutex<Repeats>,
    last_stamp: AtomicI64,
    contacts: ContactThrottle,
    sns: Sns,
    roots: Roots,
}

impl Ingest {
    /// Queues are polled only while [`Self::keep_up`] runs.
    pub fn new(parts: IngestParts, on_bucket_removed: impl Fn(RemovedBucket) + Send + Sync + 'static) -> Self {
        let IngestParts { outbox, history, catalog, sync, budgets, metrics, region } = parts;
        Self {
            outbox,
            budgets,
            history,
            catalog,
            sync,
            metrics,
            region,
            on_bucket_removed: Box::new(on_bucket_removed),
            repeats: Mutex::default(),
            last_stamp: AtomicI64::default(),
            contacts: ContactThrottle::default(),
            sns: Sns::default(),
            roots: Roots::default(),
        }
    }

    /// Takes the body of a POST. Returns `Ok` only when all that was accepted is synced to disk. `owner` is the source's.
    pub async fn accept(
        self: &Arc<Self>,
        owner: &Arc<Tenant>,
        source: &Arc<Source>,
        body: &Bytes,
        mut permit: CommitPermit,
    ) -> Result<Receipt, PostError> {
        let Body { records, notices } = self.decode(owner, source, body).await.map_err(IngestError::Body)?;
        owner.count_events(records.remaining()).map_err(IngestError::from)?;
        if let Some(notice) = Notice::only(&notices)? {
            // Boxed, or every POST would carry the room for it.
            Box::pin(self.verify(owner, source, &notice)).await?;
        }
        let batch = self.match_all(owner, source, records, &mut permit).await?;
        Ok(self.submit(Submission { owner, source, transport: Transport::Post, batch, permit }).await?)
    }

    /// For the source's status: it spoke just now, and perhaps got something wrong.
    pub async fn record_contact(&self, owner: &Tenant, source: &Source, error: Option<String>) {
        let error = error.map(|error| printable(&error, 1000));
        if let Some(contact) = self.contacts.admit(Contact { tenant: owner.id, source: source.name.clone(), error }) {
            self.write_contact(contact).await;
        }
    }

    async fn write_contact(&self, Contact { tenant, source, error }: Contact) {
        let Some(owner) = self.catalog.by_id(tenant).filter(|owner| owner.sources.contains_key(&source)) else {
            return;
        };
        // When the database is what fails, the refusal must not wait for it twice.
        let written = tokio::time::timeout(
            CONTACT_TIMEOUT,
            self.history.record_source_contact(tenant, owner.known_as(&source), error),
        );
        if !matches!(written.await, Ok(Ok(()))) {
            tracing::debug!("cannot note a source's status");
        }
    }

    fn dialer(&self, owner: &Tenant) -> Dialer {
        owner.dialer(&self.roots, &self.budgets)
    }

    /// A body of tiny, broken records costs many times what its size suggests. So a tenant whose small bodies were slow
    /// to decode gets no more of the async threads for a while.
    async fn decode(self: &Arc<Self>, owner: &Tenant, source: &Arc<Source>, body: &Bytes) -> Result<Body, Invalid> {
        const SLOW: Duration = Duration::from_micros(500);
        const BAN: Duration = Duration::from_secs(1);
        let started = Instant::now();
        if body.len() > INLINE_BYTES || owner.quotas.slow_bodies_until.lock().is_some_and(|until| started < until) {
            let ingest = Arc::clone(self);
            let source = Arc::clone(source);
            let body = body.clone();
            // Boxed, or every POST would carry the room for it.
            return Box::pin(self.budgets.host_work.run(owner.id, move || ingest.read(&source, &body))).await;
        }
        // By the clock, any body would be slow whenever the thread has to wait for a busy core.
        let used_before = thread_time();
        let decoded = self.read(source, body);
        if thread_time() - used_before > SLOW && !owner.is_operator() {
            *owner.quotas.slow_bodies_until.lock() = Some(started + BAN);
        }
        decoded
    }

    /// Whether the owner of a source may still post. A broken tenant's events are queued although it is suspended.
    fn is_active(&self, owner: TenantId) -> bool {
        self.catalog.by_id(owner).is_some_and(|owner| !owner.spec.suspended || owner.broken_settings().is_some())
    }

    fn read(&self, source: &Source, body: &Bytes) -> Result<Body, Invalid> {
        self.with_defaults(|defaults| source.spec.read(body, defaults))
    }

    fn with_defaults<T>(&self, decode: impl FnOnce(&Defaults<'_>) -> T) -> T {
        decode(&Defaults { region: &self.region, stamp: &|| self.stamp() })
    }

    async fn verify(&self, owner: &Tenant, source: &Source, notice: &Notice) -> Result<(), SnsError> {
        let dialer = self.dialer(owner);
        self.sns.verify(notice, &source.spec.topic_arn, |url| sns::fetch(&dialer, url)).await
    }

    /// The time, but always later than the last stamp, so that sequencers derived from it keep the order of arrival.
    fn stamp(&self) -> Timestamp {
        let now = Timestamp::now();
        let nanoseconds = now.as_nanosecond() as i64;
        self.last_stamp.fetch_max(nanoseconds, Relaxed);
        Timestamp::from_nanosecond(self.last_stamp.fetch_add(1, Relaxed).into()).unwrap_or(now)
    }
}
