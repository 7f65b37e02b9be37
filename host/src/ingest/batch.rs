//! What one POST or poll stores.

use std::sync::Arc;

use bytes::Bytes;
use foldhash::{HashMap, HashSet};
use jiff::Timestamp;

use super::RemovedBucket;
use crate::{
    api::{Invalid, Name, Receipt, RecordError},
    catalog::{Resource, Tenant},
    digest::{Digest, ShortId},
    event::{Event, names},
    id::{ObjectId, RevisionId, TenantId},
    rule::Rule,
    storage::{NewDelivery, NewEvent, Post},
};

const MAX_ERRORS_SHOWN: usize = 10;

/// A POST or a poll that is ready to commit.
pub struct Batch {
    pub receipt: Receipt,
    pub post: Post,
    pub fingerprints: HashSet<ShortId>,
    /// What is wrong with the last invalid record.
    pub error: Option<String>,
    /// The tenants that get an event.
    pub tenants: HashMap<TenantId, Arc<Tenant>>,
    pub removed: Vec<RemovedBucket>,
    /// How many events a broken rule might have matched.
    pub past_broken_rules: u64,
    pub deliveries: usize,
    /// How many events each revision has matched.
    pub matched: HashMap<(TenantId, RevisionId), u64>,
}

impl Batch {
    pub fn new(post: Post) -> Self {
        Self {
            receipt: Receipt::default(),
            post,
            fingerprints: HashSet::default(),
            error: None,
            tenants: HashMap::default(),
            removed: Vec::new(),
            past_broken_rules: 0,
            deliveries: 0,
            matched: HashMap::default(),
        }
    }

    /// About what the batch takes in memory.
    pub fn bytes(&self) -> usize {
        self.post.bytes() + size_of::<ShortId>() * self.fingerprints.capacity()
    }

    /// `source` is the name that the tenant uses for the source.
    pub fn add(
        &mut self,
        tenant: &Arc<Tenant>,
        source: &Name,
        event: &Event,
        fingerprint: ShortId,
        rules: &[&Arc<Rule>],
    ) {
        self.receipt.accepted += 1;
        self.past_broken_rules += u64::from(tenant.broken.of_kind(Rule::KIND).next().is_some());
        self.deliveries += rules.len();
        for rule in rules {
            *self.matched.entry((tenant.id, rule.revision.id)).or_default() += 1;
        }
        self.post.push(new_event(tenant, event, fingerprint, rules));
        if event.name() == names::BUCKET_REMOVED {
            self.removed.push(RemovedBucket {
                tenant: Arc::clone(tenant),
                source: source.clone(),
                bucket: event.bucket().to_owned(),
                at: event.time().unwrap_or_else(Timestamp::now),
            });
        }
        self.tenants.entry(tenant.id).or_insert_with(|| Arc::clone(tenant));
    }

    pub fn add_unclaimed(&mut self) {
        self.receipt.unclaimed += 1;
        self.post.push_unclaimed();
    }

    pub fn add_invalid(&mut self, tenant: &Tenant, index: usize, raw: Bytes, reason: &Invalid) {
        self.receipt.invalid += 1;
        if self.receipt.errors.len() < MAX_ERRORS_SHOWN {
            self.receipt.errors.push(RecordError { index, reason: reason.to_string() });
        }
        let invalid = Some(reason.to_string());
        self.error.clone_from(&invalid);
        self.post.push(NewEvent {
            tenant: tenant.id,
            body: raw,
            parsed_fields: Vec::new(),
            invalid,
            object: ObjectId::default(),
            deliveries: Vec::new(),
        });
    }
}

pub fn new_event(tenant: &Tenant, event: &Event, fingerprint: ShortId, rules: &[&Arc<Rule>]) -> NewEvent {
    let key = tenant.shared.id_key.as_ref().map_or(&[][..], |key| &key.0);
    let parsed_fields = if rules.is_empty() { Vec::new() } else { event.parsed_fields() };
    let deliveries = rules.iter().map(|rule| {
        // Nothing of this process is in it, so a record that is posted again causes the same id.
        let id = Digest::of_parts(&[key, &fingerprint.0, rule.spec().target.as_bytes(), &rule.chain.0]).short();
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
