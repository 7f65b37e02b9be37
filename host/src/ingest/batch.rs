//! From decoded records to what one commit stores: whose each is, whether it is a repeat, and which rules it matches.

use std::sync::Arc;

use bytes::Bytes;
use foldhash::{HashMap, HashSet};
use jiff::Timestamp;

use super::{Ingest, RemovedBucket};
use crate::{
    api::{Invalid, Name, Receipt, RecordError},
    catalog::{Resource, Source, Tenant},
    digest::{Digest, ShortId},
    event::{Event, names},
    id::{ObjectId, TenantId},
    rule::{Rule, Subject},
    source::Decoded,
    storage::{NewDelivery, NewEvent},
};

const MAX_ERRORS_SHOWN: usize = 10;
/// Bounds the memory of one POST, whose records may each match many rules.
const MAX_DELIVERIES: usize = 1_000_000;

/// A POST or a poll that is ready to commit.
#[derive(Default)]
pub struct Batch {
    pub receipt: Receipt,
    pub events: Vec<NewEvent>,
    pub fingerprints: HashSet<ShortId>,
    /// Why the last invalid record is so.
    pub error: Option<String>,
    /// Those that get an event.
    pub tenants: HashMap<TenantId, Arc<Tenant>>,
    pub removed: Vec<RemovedBucket>,
    /// How many events a broken rule might have matched.
    pub past_broken_rules: u64,
}

impl Ingest {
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

    pub(super) fn prepare(
        &self,
        owner: &Arc<Tenant>,
        source: &Source,
        decoded: Vec<Decoded>,
    ) -> Result<Batch, Invalid> {
        let mut batch = Batch::default();
        let mut deliveries = 0;
        let name = owner.known_as(&source.name);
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
            batch.past_broken_rules += u64::from(tenant.broken.of_kind(Rule::KIND).next().is_some());
            batch.events.push(routed);
            if event.name() == names::BUCKET_REMOVED {
                batch.removed.push(RemovedBucket {
                    tenant: Arc::clone(&tenant),
                    source: name.clone(),
                    bucket: event.bucket().to_owned(),
                    at: event.time().unwrap_or_else(Timestamp::now),
                });
            }
            batch.tenants.entry(tenant.id).or_insert(tenant);
        }
        Ok(batch)
    }
}

impl Batch {
    fn add_invalid(&mut self, tenant: &Tenant, index: usize, raw: Bytes, reason: &Invalid) {
        self.receipt.invalid += 1;
        if self.receipt.errors.len() < MAX_ERRORS_SHOWN {
            self.receipt.errors.push(RecordError { index, reason: reason.to_string() });
        }
        let invalid = Some(reason.to_string());
        self.error.clone_from(&invalid);
        let parsed_fields = Vec::new();
        let deliveries = Vec::new();
        self.events.push(NewEvent {
            tenant: tenant.id,
            body: raw,
            parsed_fields,
            invalid,
            object: ObjectId::default(),
            deliveries,
        });
    }
}

fn route(tenant: &Tenant, source: &Name, event: &Event, fingerprint: ShortId) -> NewEvent {
    let rules = tenant.route(&Subject::new(event, Some(source)));
    let parsed_fields = if rules.is_empty() { Vec::new() } else { event.parsed_fields() };
    let deliveries = rules.into_iter().map(|rule| {
        // Nothing of this process is in it, so a record that is posted again causes the same id.
        let id = Digest::of_parts(&[&fingerprint.0, rule.spec().target.as_bytes(), &rule.chain.0]).short();
        NewDelivery::under(rule, id)
    });
    NewEvent {
        tenant: tenant.id,
        body: event.envelope().clone(),
        parsed_fields,
        invalid: None,
        object: event.object(),
        deliveries: deliveries.collect(),
    }
}
