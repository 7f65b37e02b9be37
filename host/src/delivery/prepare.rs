//! Turns outbox entries into messages, or finds that they will never be one.

use std::{sync::Arc, time::Duration};

use foldhash::HashMap;
use parking_lot::Mutex;
use tokio::time::Instant;

use crate::{
    api::{FilterRun, Name, ReasonCode},
    catalog::Tenant,
    event::Event,
    id::ObjectId,
    pipeline::{Chain, DraftModules, Failure, Outcome, Pipeline, Processed, Work},
    rule::RevisionId,
    sandbox::HostFault,
    storage::{Cause, Entry},
    targets::Target,
};

const MAX_CHAINS: usize = 2048;
/// A failure to load a chain stands for this many times as long as it took, so a backlog does not repeat it for each
/// entry.
const FAULT_MEMORY_FACTOR: u32 = 10;
const SHORTEST_FAULT_MEMORY: Duration = Duration::from_millis(500);
const LONGEST_FAULT_MEMORY: Duration = Duration::from_secs(20);

/// What the trace and a dead letter would say about an entry, whatever ends it.
pub struct Ticket {
    pub object: ObjectId,
    pub revision: RevisionId,
    pub filters: Vec<FilterRun>,
    /// Of its message.
    pub bytes: usize,
}

impl Ticket {
    pub fn new(entry: &Entry) -> Self {
        Self { object: entry.object, revision: entry.revision, filters: Vec::new(), bytes: 0 }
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
    /// `None` once it is deleted.
    pub target: Option<Arc<Target>>,
    chains: Mutex<HashMap<RevisionId, Loaded>>,
}

impl Preparer {
    pub fn new(pipeline: Pipeline, tenant: Arc<Tenant>, target: &Name) -> Self {
        Self { pipeline, target: tenant.target(target).cloned(), tenant, chains: Mutex::default() }
    }

    /// One result for each entry, in any order.
    pub async fn prepare(&self, entries: Vec<Entry>) -> Vec<Prepared> {
        let count = entries.len();
        let mut prepared = Vec::with_capacity(count);
        let mut tickets = Vec::with_capacity(count);
        let mut work = Vec::with_capacity(count);
        let damaged = |reason: String| Ok(Outcome::Error(Failure { code: ReasonCode::Damaged, reason }));
        for entry in entries {
            let ticket = Ticket::new(&entry);
            match (self.chain(entry.revision).await, Event::from_stored(&entry.event, &entry.parsed_fields)) {
                (_, Err(error)) => {
                    prepared.push((ticket, damaged(format!("the stored event cannot be read: {error}"))))
                }
                (Loaded::Lost, _) => prepared.push((ticket, damaged("its rule's revision cannot be read".to_owned()))),
                (Loaded::Fault { fault, .. }, _) => prepared.push((ticket, Err(fault))),
                (Loaded::Chain(chain), Ok(event)) => {
                    tickets.push(ticket);
                    work.push(Work { chain, id: entry.id, event });
                }
            }
        }
        let results = match &self.target {
            Some(target) => self.pipeline.process(self.tenant.id, target, work).await,
            None => work.iter().map(|_| Err(HostFault("the target was deleted".to_owned()))).collect(),
        };
        prepared.extend(tickets.into_iter().zip(results).map(|(ticket, result)| match result {
            Ok(Processed { filters, outcome }) => (Ticket { filters, ..ticket }, Ok(outcome)),
            Err(fault) => (ticket, Err(fault)),
        }));
        prepared
    }

    async fn chain(&self, id: RevisionId) -> Loaded {
        let known = self.chains.lock().get(&id).cloned();
        match known {
            Some(Loaded::Fault { until, .. }) if until <= Instant::now() => {}
            Some(loaded) => return loaded,
            None => {}
        }
        let started = Instant::now();
        // Boxed, or every batch would carry the room for compiling a module.
        let loaded = Box::pin(self.load_chain(id)).await.unwrap_or_else(|fault| {
            let memory = (started.elapsed() * FAULT_MEMORY_FACTOR).clamp(SHORTEST_FAULT_MEMORY, LONGEST_FAULT_MEMORY);
            Loaded::Fault { fault, until: Instant::now() + memory }
        });
        let mut chains = self.chains.lock();
        if chains.len() >= MAX_CHAINS {
            chains.clear();
        }
        chains.insert(id, loaded.clone());
        loaded
    }

    async fn load_chain(&self, id: RevisionId) -> Result<Loaded, HostFault> {
        let Some(revision) = self.pipeline.find_revision(self.tenant.id, id).await? else { return Ok(Loaded::Lost) };
        let chain = self.pipeline.chain(&self.tenant, &revision, &DraftModules::new()).await?;
        Ok(Loaded::Chain(Arc::new(chain)))
    }
}
