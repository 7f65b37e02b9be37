//! Turns outbox entries into messages, or finds that they will never be one.

use std::{sync::Arc, time::Duration};

use foldhash::HashMap;
use parking_lot::Mutex;
use tokio::time::Instant;

use crate::{
    api::{FilterRun, Name, ReasonCode},
    budget::Permit,
    catalog::Tenant,
    event::Event,
    id::{ObjectId, RevisionId},
    pipeline::{Chain, DraftModules, Failure, Outcome, Pipeline, Work},
    rule::Revision,
    sandbox::HostFault,
    storage::{Cause, Entry},
    targets::Target,
};

/// What a lane keeps of its chains, each of which counts with its params.
const MAX_CHAINS_BYTES: usize = 256 << 10;
const CHAIN_BYTES: usize = 256;
/// A larger revision is shared with the catalog if that has it, and otherwise kept for one batch only.
const LARGE_REVISION_BYTES: usize = 16 << 10;
/// A failure to load a chain is remembered for this many times as long as the attempt took, so a backlog does not repeat
/// the attempt for each entry.
const FAULT_MEMORY_FACTOR: u32 = 10;
const SHORTEST_FAULT_MEMORY: Duration = Duration::from_millis(500);
const LONGEST_FAULT_MEMORY: Duration = Duration::from_secs(20);

/// What the trace and a dead letter would say about an entry, whatever ends it.
pub struct Ticket {
    pub object: ObjectId,
    pub revision: RevisionId,
    pub filters: Vec<FilterRun>,
    /// The size of its message's body.
    pub bytes: usize,
    /// What its message and its logs take in memory.
    pub held_bytes: usize,
}

impl Ticket {
    pub fn new(entry: &Entry) -> Self {
        Self { object: entry.object, revision: entry.revision, filters: Vec::new(), bytes: 0, held_bytes: 0 }
    }

    pub fn fuel(&self) -> u64 {
        self.filters.iter().map(|run| run.fuel).sum()
    }

    /// The storage adds the rule, which it knows even when the revision cannot be read.
    pub fn into_cause(self, failure: Failure, attempts: u32) -> Box<Cause> {
        let logs = self.filters.into_iter().flat_map(|run| run.logs).collect();
        Box::new(Cause { rule: None, reason_code: failure.code, reason: failure.reason, attempts, logs })
    }
}

pub type Prepared = (Ticket, Result<Outcome, HostFault>);

pub struct Batch {
    /// In any order.
    pub prepared: Vec<Prepared>,
    /// The objects for which there was no room, in the order given.
    pub deferred: Vec<ObjectId>,
}

#[derive(Clone)]
enum Loaded {
    Chain(Arc<Chain>),
    /// The revision is damaged or missing.
    Lost,
    Fault {
        fault: HostFault,
        until: Instant,
    },
}

/// Prepares under one snapshot of the tenant.
pub struct Preparer {
    pipeline: Pipeline,
    pub tenant: Arc<Tenant>,
    /// `None` once the target is deleted.
    pub target: Option<Arc<Target>>,
    chains: Mutex<Chains>,
}

#[derive(Default)]
struct Chains {
    by_revision: HashMap<RevisionId, Loaded>,
    bytes: usize,
}

/// The one large revision that a batch has read, with the memory for it.
struct Large {
    id: RevisionId,
    loaded: Loaded,
    _room: Permit,
}

impl Preparer {
    pub fn new(pipeline: Pipeline, tenant: Arc<Tenant>, target: &Name) -> Self {
        Self { pipeline, target: tenant.target(target).cloned(), tenant, chains: Mutex::default() }
    }

    /// It stops short once the messages take `max_bytes`, but always prepares at least one entry.
    pub async fn prepare(&self, entries: Vec<Entry>, max_bytes: usize) -> Batch {
        let count = entries.len();
        let mut batch = Batch { prepared: Vec::with_capacity(count), deferred: Vec::new() };
        let mut tickets = Vec::with_capacity(count);
        let mut work = Vec::with_capacity(count);
        let mut large = None;
        let damaged = |reason: String| Ok(Outcome::Error(Failure { code: ReasonCode::Damaged, reason }));
        for entry in entries {
            let ticket = Ticket::new(&entry);
            let Some(loaded) = self.chain(entry.revision, &mut large).await else {
                batch.deferred.push(entry.object);
                continue;
            };
            match (loaded, Event::from_stored(&entry.event, &entry.parsed_fields)) {
                (_, Err(error)) => {
                    batch.prepared.push((ticket, damaged(format!("the stored event cannot be read: {error}"))))
                }
                (Loaded::Lost, _) => {
                    batch.prepared.push((ticket, damaged("its rule's revision cannot be read".to_owned())))
                }
                (Loaded::Fault { fault, .. }, _) => batch.prepared.push((ticket, Err(fault))),
                (Loaded::Chain(chain), Ok(event)) => {
                    tickets.push(ticket);
                    work.push(Work { chain, id: entry.id, event });
                }
            }
        }
        let results = match &self.target {
            Some(target) => self.pipeline.process(self.tenant.id, target, work, max_bytes).await,
            None => work.iter().map(|_| Err(HostFault("the target was deleted".to_owned()))).collect(),
        };
        batch.deferred.splice(..0, tickets.drain(results.len()..).map(|ticket| ticket.object));
        batch.prepared.extend(tickets.into_iter().zip(results).map(|(ticket, result)| match result {
            Ok(processed) => {
                let held_bytes = processed.bytes();
                (Ticket { filters: processed.filters, held_bytes, ..ticket }, Ok(processed.outcome))
            }
            Err(fault) => {
                // Its code may have left the cache, and loading the chain anew brings that back.
                self.chains.lock().by_revision.remove(&ticket.revision);
                (ticket, Err(fault))
            }
        }));
        batch
    }

    /// `None` if the entry must wait for the next batch, because this batch has read a large revision already.
    async fn chain(&self, id: RevisionId, large: &mut Option<Large>) -> Option<Loaded> {
        let of_batch = large.as_ref().filter(|large| large.id == id).map(|large| large.loaded.clone());
        match of_batch.or_else(|| self.chains.lock().by_revision.get(&id).cloned()) {
            Some(Loaded::Fault { until, .. }) if until <= Instant::now() => {}
            Some(loaded) => return Some(loaded),
            None => {}
        }
        let started = Instant::now();
        // Boxed, or every batch would carry the room for compiling a module.
        Box::pin(self.load(id, large)).await.unwrap_or_else(|fault| {
            let memory = (started.elapsed() * FAULT_MEMORY_FACTOR).clamp(SHORTEST_FAULT_MEMORY, LONGEST_FAULT_MEMORY);
            Some(self.remember(id, Loaded::Fault { fault, until: Instant::now() + memory }, 0))
        })
    }

    fn remember(&self, id: RevisionId, loaded: Loaded, bytes: usize) -> Loaded {
        let mut chains = self.chains.lock();
        if chains.bytes >= MAX_CHAINS_BYTES {
            *chains = Chains::default();
        }
        chains.bytes += CHAIN_BYTES + bytes;
        chains.by_revision.insert(id, loaded.clone());
        loaded
    }

    async fn load(&self, id: RevisionId, large: &mut Option<Large>) -> Result<Option<Loaded>, HostFault> {
        let Self { pipeline, tenant, .. } = self;
        let current = tenant.rules.values().find(|rule| rule.revision.id == id);
        if let Some(rule) = current.filter(|rule| rule.resident_bytes() > LARGE_REVISION_BYTES) {
            return Ok(Some(self.remember(id, self.load_chain(Some(&rule.revision)).await?, 0)));
        }
        // Reading it only to find that it is large too would cost the most.
        if large.is_some() && current.is_none() {
            return Ok(None);
        }
        let mut json = pipeline.stored_revision(tenant.id, id).await?.unwrap_or_default();
        let bytes = json.len();
        let mut room = None;
        if bytes > LARGE_REVISION_BYTES && current.is_none() {
            // It is read again, so that the lanes that wait for room hold nothing.
            drop(json);
            room = Some(pipeline.budgets().memory.revisions.take(tenant.id, 2 * bytes).await);
            json = pipeline.stored_revision(tenant.id, id).await?.unwrap_or_default();
        }
        let loaded = self.load_chain(pipeline.parse_revision(tenant.id, json).await.as_ref()).await?;
        Ok(Some(match room {
            Some(room) => large.insert(Large { id, loaded, _room: room }).loaded.clone(),
            None => self.remember(id, loaded, bytes),
        }))
    }

    async fn load_chain(&self, revision: Option<&Revision>) -> Result<Loaded, HostFault> {
        let Some(revision) = revision else { return Ok(Loaded::Lost) };
        let chain = self.pipeline.chain(&self.tenant, revision, &DraftModules::new()).await?;
        Ok(Loaded::Chain(Arc::new(chain)))
    }
}
