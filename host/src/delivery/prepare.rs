//! Turns outbox entries into messages, or finds that they will never be one.

use std::sync::Arc;

use foldhash::HashMap;
use jiff::Timestamp;
use parking_lot::Mutex;

use super::window::ObjectId;
use crate::{
    catalog::Tenant,
    event::Event,
    model::Name,
    pipeline::{Chain, DraftModules, Failure, FilterRun, Outcome, Pipeline, Processed, Work},
    rule::RevisionId,
    sandbox::HostFault,
    store::{Cause, Entry},
    target::Target,
};

pub const TOO_OLD: &str = "max_age";
const MAX_CHAINS: usize = 2048;

/// What the trace and a dead letter would say about an entry, whatever ends it.
pub struct Ticket {
    pub object: ObjectId,
    pub rule: Option<Name>,
    pub filters: Vec<FilterRun>,
    /// Of its message.
    pub bytes: usize,
}

impl Ticket {
    pub fn fuel(&self) -> u64 {
        self.filters.iter().map(|run| run.fuel).sum()
    }

    pub fn into_cause(self, failure: Failure, attempts: u32) -> Box<Cause> {
        let (rule, logs) = (self.rule, self.filters.into_iter().flat_map(|run| run.logs).collect());
        Box::new(Cause { rule, reason_code: failure.code.to_owned(), reason: failure.reason, attempts, logs })
    }
}

pub type Prepared = (Ticket, Result<Outcome, HostFault>);

/// Prepares under one snapshot of the tenant.
pub struct Preparer {
    pipeline: Pipeline,
    pub tenant: Arc<Tenant>,
    /// `None` once it is deleted.
    pub target: Option<Arc<Target>>,
    chains: Mutex<HashMap<RevisionId, Arc<Chain>>>,
}

impl Preparer {
    pub fn new(pipeline: Pipeline, tenant: Arc<Tenant>, target: &Name) -> Self {
        Self { pipeline, target: tenant.target(target).cloned(), tenant, chains: Mutex::default() }
    }

    /// Why the entry must be given up without a try, if it must.
    pub fn doom(&self, entry: &Entry) -> Option<Failure> {
        let Some(target) = &self.target else {
            return Some(Failure { code: "target_deleted", reason: "the target was deleted".to_owned() });
        };
        let max = target.common.max_age_seconds?;
        let expired = Timestamp::now().duration_since(entry.accepted_at).as_secs() >= max as i64;
        expired.then(|| Failure { code: TOO_OLD, reason: format!("not delivered within `max_age_seconds` ({max})") })
    }

    pub async fn prepare(&self, entries: Vec<Entry>) -> Vec<Prepared> {
        let count = entries.len();
        let (mut prepared, mut tickets, mut work) =
            (Vec::with_capacity(count), Vec::with_capacity(count), Vec::with_capacity(count));
        for entry in entries {
            let chain = self.chain(entry.revision).await;
            let rule = chain.as_ref().ok().map(|chain| chain.rule.clone());
            let ticket = Ticket { object: entry.object, rule, filters: Vec::new(), bytes: 0 };
            let event = Event::from_stored(&entry.event, &entry.outline);
            let event = event.map_err(|error| HostFault(format!("the stored event cannot be read: {error}")));
            match (self.doom(&entry), chain, event) {
                (Some(doom), ..) => prepared.push((ticket, Ok(Outcome::Error(doom)))),
                (_, Err(fault), _) | (.., Err(fault)) => prepared.push((ticket, Err(fault))),
                (None, Ok(chain), Ok(event)) => {
                    tickets.push(ticket);
                    work.push(Work { chain, id: entry.id, event });
                }
            }
        }
        if let Some(target) = &self.target {
            let results = self.pipeline.process(self.tenant.id, target, work).await;
            prepared.extend(tickets.into_iter().zip(results).map(|(ticket, result)| match result {
                Ok(Processed { filters, outcome }) => (Ticket { filters, ..ticket }, Ok(outcome)),
                Err(fault) => (ticket, Err(fault)),
            }));
        }
        prepared
    }

    async fn chain(&self, id: RevisionId) -> Result<Arc<Chain>, HostFault> {
        if let Some(chain) = self.chains.lock().get(&id) {
            return Ok(Arc::clone(chain));
        }
        // Boxed, or every batch would carry the room for compiling a module.
        Box::pin(self.load_chain(id)).await
    }

    async fn load_chain(&self, id: RevisionId) -> Result<Arc<Chain>, HostFault> {
        let revision = self.pipeline.revision(self.tenant.id, id).await?;
        let chain = Arc::new(self.pipeline.chain(&self.tenant, &revision, &DraftModules::new()).await?);
        let mut chains = self.chains.lock();
        if chains.len() >= MAX_CHAINS {
            chains.clear();
        }
        chains.insert(id, Arc::clone(&chain));
        Ok(chain)
    }
}
