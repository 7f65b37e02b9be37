//! From a store's POST to one commit: decode, suppress repeats, match. It never waits for a target or a filter.

mod repeats;

use std::{
    sync::{
        Arc,
        atomic::{AtomicI64, Ordering::Relaxed},
    },
    time::Instant,
};

use bytes::Bytes;
use foldhash::{HashMap, HashSet};
use jiff::Timestamp;
use parking_lot::Mutex;
use serde::Serialize;

use self::repeats::Repeats;
use crate::{
    catalog::{Catalog, Source, Tenant},
    event::{Event, names},
    metrics::Metrics,
    model::{Digest, Invalid, Name, ShortId, TenantId},
    rule::Subject,
    source::{Decoded, Defaults},
    store::{Append, BacklogFull, NewDelivery, NewEvent, Store, StoreError},
};

/// A larger body is decoded off the async threads, where it would hold up other tenants' requests.
const INLINE_BYTES: usize = 32 << 10;
const MAX_ERRORS_SHOWN: usize = 10;
/// Bounds the memory of one POST, whose records may each match many rules.
const MAX_DELIVERIES: usize = 1_000_000;

#[derive(Debug, thiserror::Error)]
pub enum IngestError {
    #[error(transparent)]
    Body(#[from] Invalid),
    #[error("the backlog of the target `{0}` has reached the limit `backlog_bytes`; send this again later")]
    Full(Name),
    #[error(transparent)]
    Store(#[from] StoreError),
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
    metrics: Arc<Metrics>,
    region: String,
    repeats: Mutex<Repeats>,
    last_stamp: AtomicI64,
}

/// A POST that is ready to commit.
#[derive(Default)]
struct Batch {
    receipt: Receipt,
    events: Vec<NewEvent>,
    fingerprints: HashSet<ShortId>,
    /// Those that get an event.
    tenants: HashMap<TenantId, Arc<Tenant>>,
    removed: Vec<RemovedBucket>,
}

impl Ingest {
    pub fn start(
        store: Arc<dyn Store>,
        catalog: Arc<Catalog>,
        metrics: Arc<Metrics>,
        region: String,
        _stopping: tokio_util::sync::CancellationToken,
    ) -> Arc<Self> {
        Arc::new(Self { store, catalog, metrics, region, repeats: Mutex::default(), last_stamp: AtomicI64::new(0) })
    }

    /// Returns `Ok` only when all that was accepted is synced to disk. `owner` is the source's.
    pub async fn accept(
        &self,
        owner: &Arc<Tenant>,
        source: &Source,
        body: &Bytes,
    ) -> Result<(Receipt, Vec<RemovedBucket>), IngestError> {
        let started = Instant::now();
        let prepare = || self.prepare(owner, source, body);
        let Batch { receipt, events, fingerprints, tenants, removed } =
            if body.len() <= INLINE_BYTES { prepare() } else { tokio::task::block_in_place(prepare) }?;
        if !events.is_empty() || receipt.unclaimed > 0 {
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
        Ok((receipt, removed))
    }

    /// Whose event this is. The token decides, and on a shared source the claim; the body never names a tenant.
    fn recipient(&self, owner: &Arc<Tenant>, source: &Source, event: &Event) -> Option<Arc<Tenant>> {
        if !owner.is_operator() {
            return Some(Arc::clone(owner));
        }
        let claimant = self
            .catalog
            .claims
            .read()
            .covering(&source.name, event.bucket())
            .filter(|claim| claim.admits(|| event.time()))?
            .owner;
        self.catalog.by_id(claimant)
    }

    fn prepare(&self, owner: &Arc<Tenant>, source: &Source, body: &Bytes) -> Result<Batch, Invalid> {
        let decoded = source.spec.decode(body, &Defaults { region: &self.region, stamp: &|| self.stamp() })?;
        let (mut batch, mut deliveries, name) = (Batch::default(), 0, owner.known_as(&source.name));
        for (index, decoded) in decoded.into_iter().enumerate() {
            let (event, stamped) = match decoded {
                Decoded::Event { event, stamped } => (event, stamped),
                Decoded::Invalid { raw, reason } => {
                    batch.add_invalid(owner, index, raw, &reason);
                    continue;
                }
            };
            let Some(tenant) = self.recipient(owner, source, &event) else {
                batch.receipt.unclaimed += 1;
                continue;
            };
            let salt = if stamped { self.stamp().as_nanosecond() } else { 0 };
            let parts = [&tenant.id.0.to_le_bytes()[..], name.as_bytes(), &salt.to_le_bytes(), event.record()];
            let fingerprint = Digest::of_parts(&parts).short();
            if !stamped && (self.repeats.lock().contains(&fingerprint) || !batch.fingerprints.insert(fingerprint)) {
                batch.receipt.duplicate += 1;
                continue;
            }
            let routed = route(&tenant, &name, &event, fingerprint);
            deliveries += routed.deliveries.len();
            if deliveries > MAX_DELIVERIES {
                return Err(Invalid::whole(format!(
                    "the body causes more than {MAX_DELIVERIES} deliveries; send it in parts"
                )));
            }
            batch.receipt.accepted += 1;
            batch.events.push(routed);
            if event.name() == names::BUCKET_REMOVED {
                let (tenant, at) = (Arc::clone(&tenant), event.time().unwrap_or_else(Timestamp::now));
                batch.removed.push(RemovedBucket { tenant, bucket: event.bucket().to_owned(), at });
            }
            batch.tenants.entry(tenant.id).or_insert(tenant);
        }
        Ok(batch)
    }

    /// The time, but always later than the last stamp, so that sequencers derived from it keep the order of arrival.
    fn stamp(&self) -> Timestamp {
        let now = Timestamp::now();
        let nanoseconds = now.as_nanosecond() as i64;
        self.last_stamp.fetch_max(nanoseconds, Relaxed);
        Timestamp::from_nanosecond(self.last_stamp.fetch_add(1, Relaxed).into()).unwrap_or(now)
    }
}

impl Batch {
    fn add_invalid(&mut self, tenant: &Tenant, index: usize, raw: Bytes, reason: &Invalid) {
        self.receipt.invalid += 1;
        if self.receipt.errors.len() < MAX_ERRORS_SHOWN {
            self.receipt.errors.push(RecordError { index, reason: reason.to_string() });
        }
        let invalid = Some(reason.to_string());
        let (outline, deliveries) = (Vec::new(), Vec::new());
        self.events.push(NewEvent { tenant: tenant.id, body: raw, outline, invalid, object: 0, deliveries });
    }
}

fn route(tenant: &Tenant, source: &Name, event: &Event, fingerprint: ShortId) -> NewEvent {
    let rules = tenant.route(&Subject::new(event, Some(source)));
    let outline = if rules.is_empty() { Vec::new() } else { event.outline() };
    let deliveries = rules.into_iter().map(|rule| {
        // Nothing of this process is in it, so a record that is posted again causes the same id.
        let id = Digest::of_parts(&[&fingerprint.0, rule.spec().target.as_bytes(), &rule.chain.0]).short();
        NewDelivery::under(rule, id)
    });
    NewEvent {
        tenant: tenant.id,
        body: event.envelope().clone(),
        outline,
        invalid: None,
        object: event.object(),
        deliveries: deliveries.collect(),
    }
}
