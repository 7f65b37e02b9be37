//! Turns listed objects into deliveries. An object is left out if it has had a live event since the listing began.

use std::{collections::VecDeque, sync::Arc, time::Duration};

use tokio::time::Instant;

use super::{
    Stores,
    client::{Client, StoreError},
};
use crate::{
    api::{Name, OnFull},
    catalog::{STALENESS, Source, Store, Tenant},
    digest::Digest,
    event::Event,
    id::TenantId,
    ingest::new_event,
    rule::Subject,
    sandbox::HostFault,
    source::Snapshot,
    storage::{Backfill, Backfilled, NewEvent, Overtaken, StorageError},
};

/// One commit queues about this many bytes. Each delivery counts as `DELIVERY_BYTES` beside its event.
const BATCH_BYTES: usize = 256 << 10;
const DELIVERY_BYTES: usize = 128;
/// The most matching for one commit, in the steps of [`crate::rule::Rule::steps_to_check`].
const BATCH_STEPS: usize = 1_000_000;
/// A listing begins anew, from its last key, after this long or this many live changes.
const FRESH_FOR: Duration = Duration::from_secs(60);
const MAX_OVERTAKEN: usize = 50_000;
const JOURNAL_PAGE: usize = 1000;

/// Why work cannot go on now.
pub enum Halt {
    /// The work waits for what the text names.
    Waiting(&'static str),
    /// The next try may succeed.
    Transient(String),
    Failed(String),
    /// The job was cancelled, or is another node's now.
    Lost,
}

pub const NO_ROOM: &str = "room in the backlog";

impl From<StorageError> for Halt {
    fn from(error: StorageError) -> Self {
        tracing::debug!(%error, "a listing waits");
        Self::Waiting("the database")
    }
}

impl From<HostFault> for Halt {
    fn from(fault: HostFault) -> Self {
        Self::Transient(fault.to_string())
    }
}

/// A tenant's right to list one bucket, as it is at one moment.
#[derive(Clone)]
pub struct Access {
    pub tenant: Arc<Tenant>,
    /// The source's owner.
    pub owner: Arc<Tenant>,
    pub source: Arc<Source>,
    pub store: Arc<Store>,
    /// What the tenant calls the source.
    pub name: Name,
    pub bucket: String,
}

impl Access {
    /// Whether a connection that was opened under `earlier` may still be used.
    pub fn is_like(&self, earlier: &Self) -> bool {
        self.source.is_like(&earlier.source) && self.owner.egress() == earlier.owner.egress()
    }

    pub fn halt(&self, error: StoreError) -> Halt {
        tracing::info!(tenant = %self.tenant.name, source = %self.name, bucket = self.bucket, %error, "cannot list a bucket");
        let reason = error.for_user_of(&self.name);
        if error.is_transient() { Halt::Transient(reason) } else { Halt::Failed(reason) }
    }

    pub fn snapshot(&self, at: jiff::Timestamp) -> Snapshot {
        Snapshot { kind: self.source.spec.kind, region: self.store.region.clone(), bucket: self.bucket.clone(), at }
    }
}

/// Where a listing's events go.
#[derive(Clone)]
pub struct Destination {
    /// A sync has a target. A catch-up has none: its events go to all rules, like the live events that they replace.
    pub target: Option<Name>,
    /// Makes a delivery id the same at each try of one job.
    pub salt: u64,
    pub only_counts: bool,
}

/// The events of one listing on their way into the backlog.
pub struct Feed<'a> {
    stores: &'a Stores,
    destination: Destination,
    overtaken: Overtaken,
    began: Instant,
}

impl Stores {
    /// The error may be shown to the tenant.
    pub(super) fn access(&self, tenant: &Arc<Tenant>, name: &Name, bucket: &str) -> Result<Access, String> {
        let catalog = &self.parts.catalog;
        let source = tenant.sources.get(name).or_else(|| tenant.shared.sources.get(name));
        let source = Arc::clone(source.ok_or_else(|| format!("there is no source `{name}`"))?);
        let is_claimed =
            || catalog.claims.read().covering(&source.name, bucket).is_some_and(|claim| claim.owner == tenant.id);
        if name.is_shared() && !is_claimed() {
            return Err(format!("the tenant has no claim on the bucket `{bucket}` of `{name}`"));
        }
        let store = source.store.clone().ok_or_else(|| format!("the source `{name}` has no `store` to list"))?;
        let owner = if name.is_shared() { catalog.operator() } else { Arc::clone(tenant) };
        Ok(Access { tenant: Arc::clone(tenant), owner, source, store, name: name.clone(), bucket: bucket.to_owned() })
    }

    /// Like [`Self::access`], but under the newest settings.
    pub(super) async fn current_access(&self, tenant: TenantId, name: &Name, bucket: &str) -> Result<Access, Halt> {
        self.parts.sync.catch_up(STALENESS).await?;
        let gone = || Halt::Failed("the tenant was deleted".to_owned());
        let tenant =
            self.parts.catalog.caught_up(self.parts.catalog.by_id(tenant).ok_or_else(gone)?).await?.ok_or_else(gone)?;
        if tenant.spec.suspended {
            return Err(Halt::Waiting("the end of the tenant's suspension"));
        }
        self.access(&tenant, name, bucket).map_err(Halt::Failed)
    }

    pub(super) fn client_for(&self, access: &Access) -> Client {
        self.client(&access.owner, access.tenant.id, &access.store)
    }
}

impl<'a> Feed<'a> {
    /// Call this before asking the store, so that every live event that the listing may miss is seen.
    pub async fn begin(stores: &'a Stores, tenant: TenantId, destination: Destination) -> Result<Self, Halt> {
        let seen = stores.parts.history.tail_journal(tenant, None, 1).await?.cursor;
        Ok(Self { stores, destination, overtaken: Overtaken::after(seen), began: Instant::now() })
    }

    pub fn is_stale(&self) -> bool {
        self.began.elapsed() > FRESH_FOR || self.overtaken.count() > MAX_OVERTAKEN
    }

    /// Queues as many of the first `items` as one commit takes, and removes them. Returns those, and how many of their
    /// events are queued. If it fails, some items are lost, and the caller must list them again.
    pub async fn queue<Item: Send + 'static>(
        &mut self,
        access: &Access,
        items: &mut VecDeque<Item>,
        to_event: impl Fn(&Item) -> Option<Event> + Send + 'static,
    ) -> Result<(Vec<Item>, u64), Halt> {
        let owned = access.clone();
        let destination = self.destination.clone();
        let mut rest = std::mem::take(items);
        let route = move || {
            let (events, count) = route(&owned, &destination, rest.iter().map(to_event));
            (events, Vec::from_iter(rest.drain(..count)), rest)
        };
        let (events, taken, rest) = self.stores.parts.pipeline.budgets().host_work.run(access.tenant.id, route).await;
        *items = rest;
        let queued =
            if self.destination.only_counts { events.len() as u64 } else { self.commit(access, events).await? };
        Ok((taken, queued))
    }

    async fn commit(
        &mut self,
        Access { tenant, source, name, .. }: &Access,
        events: Vec<NewEvent>,
    ) -> Result<u64, Halt> {
        if events.is_empty() {
            return Ok(0);
        }
        let parts = &self.stores.parts;
        let target = self.destination.target.as_ref();
        let backfill = |seen, events| Backfill {
            tenant: tenant.id,
            source: name.clone(),
            on_full: if target.is_some() { OnFull::Refuse } else { source.spec.on_full },
            are_copies: target.is_some(),
            // A mirror orders an object's events itself.
            needs_certainty: target
                .and_then(|target| tenant.target(target))
                .is_some_and(|target| target.is_namespace()),
            seen,
            events,
        };
        let whole = backfill(self.overtaken.seen, events);
        loop {
            let tail = parts.history.tail_journal(tenant.id, Some(self.overtaken.seen), JOURNAL_PAGE).await?;
            let has_more = self.overtaken.note(tail);
            if has_more {
                continue;
            }
            let (backfilled, matched) = match self.overtaken.sift(&whole) {
                Ok(events) => {
                    let revisions = events
                        .iter()
                        .flat_map(|event| &event.deliveries)
                        .map(|delivery| ((tenant.id, delivery.revision), 1));
                    let matched = Vec::from_iter(revisions);
                    (parts.backfills.backfill(backfill(self.overtaken.seen, events)).await?, matched)
                }
                Err(refusal) => (refusal, Vec::new()),
            };
            match backfilled {
                Backfilled::Queued(count, later) => {
                    self.overtaken.extend(later);
                    parts.metrics.rules.matched(matched);
                    let _ = tenant.quotas.arrivals.send(());
                    return Ok(count);
                }
                Backfilled::Behind => {}
                Backfilled::NoRoom => return Err(Halt::Waiting(NO_ROOM)),
                Backfilled::Uncertain => {
                    let reason = "live events leave the journal before they can be compared with the listing; raise `journal_bytes`, or use a `mirror`";
                    return Err(Halt::Transient(reason.to_owned()));
                }
            }
        }
    }
}

/// Matches as many of `events` as fit into one commit. Returns those that match a rule, and how many were looked at.
fn route(
    access: &Access,
    destination: &Destination,
    events: impl Iterator<Item = Option<Event>>,
) -> (Vec<NewEvent>, usize) {
    let Access { tenant, name, .. } = access;
    let max_bytes = BATCH_BYTES.min(tenant.limits.backlog_bytes as usize / 4);
    let mut routed = Vec::new();
    let mut count = 0;
    let mut bytes = 0;
    let mut steps = usize::MAX;
    for event in events {
        count += 1;
        let Some(event) = event else { continue };
        let mut rules = tenant.route_within(&Subject::new(&event, Some(name)), &mut steps).unwrap_or_default();
        rules.retain(|rule| destination.target.as_ref().is_none_or(|target| rule.spec().target == *target));
        if !rules.is_empty() {
            let parts = [
                &destination.salt.to_le_bytes()[..],
                event.name().as_bytes(),
                event.path().as_bytes(),
                event.time_text().as_bytes(),
            ];
            routed.push(new_event(tenant, &event, Digest::of_parts(&parts).short(), &rules));
            bytes += event.envelope().len() + DELIVERY_BYTES * rules.len();
        }
        if bytes > max_bytes || usize::MAX - steps > BATCH_STEPS {
            break;
        }
    }
    (routed, count)
}
