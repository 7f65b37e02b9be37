//! From decoded records to a batch: whose each is, whether it is a repeat, and which rules it matches.
//!
//! Tenants choose what that costs. So only a little of it is done on the async threads, and the rest in slices, in the
//! share of the tenant whose rules they are.

use std::sync::Arc;

use super::{CommitPermit, Ingest, IngestError, batch::Batch};
use crate::{
    api::{Invalid, Name},
    catalog::{Source, Tenant},
    digest::Digest,
    event::Event,
    id::TenantId,
    rule::Subject,
    source::{Decoded, Defaults, Records},
    storage::Post,
};

/// Bounds the memory of one POST, whose records may each match many rules.
const MAX_DELIVERIES: usize = 1_000_000;
/// These are in the steps of [`crate::rule::Rule::steps_to_check`].
const INLINE_STEPS: usize = 100_000;
const SLICE_STEPS: usize = 1_000_000;
const STEPS_PER_RECORD: usize = 1000;

struct Matching {
    owner: Arc<Tenant>,
    source: Arc<Source>,
    /// What tenants call the source.
    name: Name,
    records: Records,
    /// How many records have been taken.
    taken: usize,
    batch: Batch,
    /// The snapshots that matching has waited for. `None` stands for a tenant that was deleted meanwhile.
    awaited: Vec<(TenantId, Option<Arc<Tenant>>)>,
}

/// Why matching has stopped.
enum Halt {
    Done,
    /// The next record is this tenant's.
    OutOfSteps(TenantId),
    /// This node is still loading that tenant's rules.
    Behind(Arc<Tenant>),
}

impl Ingest {
    pub(super) async fn match_all(
        self: &Arc<Self>,
        owner: &Arc<Tenant>,
        source: &Arc<Source>,
        records: Records,
        permit: &mut CommitPermit,
    ) -> Result<Batch, IngestError> {
        let name = owner.known_as(&source.name);
        let mut matching = Matching {
            batch: Batch::new(Post::new(name.clone(), source.spec.on_full)),
            name,
            owner: Arc::clone(owner),
            source: Arc::clone(source),
            records,
            taken: 0,
            awaited: Vec::new(),
        };
        let batch = match matching.advance(self, INLINE_STEPS, false)? {
            Halt::Done => matching.batch,
            // Boxed, or every POST would carry the room for it.
            halt => Box::pin(self.match_the_rest(matching, halt, permit)).await?,
        };
        permit.shrink_to(&batch);
        Ok(batch)
    }

    async fn match_the_rest(
        self: &Arc<Self>,
        mut matching: Matching,
        mut halt: Halt,
        permit: &mut CommitPermit,
    ) -> Result<Batch, IngestError> {
        loop {
            permit.make_room(&self.budgets, &matching.owner, matching.batch.bytes()).await;
            if !self.is_active(matching.owner.id) {
                return Err(IngestError::Suspended);
            }
            halt = match halt {
                Halt::Done => return Ok(matching.batch),
                Halt::Behind(tenant) => {
                    matching.awaited.push((tenant.id, self.catalog.caught_up(tenant).await?));
                    matching.advance(self, INLINE_STEPS, false)?
                }
                Halt::OutOfSteps(tenant) => {
                    let ingest = Arc::clone(self);
                    let slice = move || matching.advance(&ingest, SLICE_STEPS, true).map(|halt| (matching, halt));
                    (matching, halt) = self.budgets.host_work.run(tenant, slice).await?;
                    halt
                }
            };
        }
    }
}

impl Matching {
    /// Takes as many records as fit into `steps`. With `takes_one`, the first is taken whatever it costs.
    fn advance(&mut self, ingest: &Ingest, mut steps: usize, mut takes_one: bool) -> Result<Halt, Invalid> {
        let defaults = Defaults { region: &ingest.region, stamp: &|| ingest.stamp() };
        while let Some(decoded) = self.records.peek(&defaults) {
            let allowed = if std::mem::take(&mut takes_one) { usize::MAX } else { steps };
            let Some(mut left) = allowed.checked_sub(STEPS_PER_RECORD) else {
                return Ok(Halt::OutOfSteps(self.owner.id));
            };
            match decoded {
                Decoded::Invalid { raw, reason } => {
                    self.batch.add_invalid(&self.owner, self.taken, raw.clone(), reason)
                }
                Decoded::Event { event, stamped } => {
                    let route = Route {
                        ingest,
                        owner: &self.owner,
                        source: &self.source,
                        name: &self.name,
                        awaited: &self.awaited,
                    };
                    if let Err(halt) = route.add(&mut self.batch, event, *stamped, &mut left) {
                        return Ok(halt);
                    }
                }
            }
            if self.batch.deliveries > MAX_DELIVERIES {
                return Err(Invalid::whole(format!(
                    "the body causes more than {MAX_DELIVERIES} deliveries; send it in parts"
                )));
            }
            steps = steps.saturating_sub(allowed - left);
            self.records.pop(&defaults);
            self.taken += 1;
        }
        Ok(Halt::Done)
    }
}

/// The way from one source to its tenants.
struct Route<'a> {
    ingest: &'a Ingest,
    owner: &'a Arc<Tenant>,
    source: &'a Source,
    name: &'a Name,
    awaited: &'a [(TenantId, Option<Arc<Tenant>>)],
}

impl Route<'_> {
    /// Changes nothing if it halts.
    fn add(&self, batch: &mut Batch, event: &Event, stamped: bool, steps: &mut usize) -> Result<(), Halt> {
        let Some(tenant) = self.recipient(event)? else {
            batch.add_unclaimed();
            return Ok(());
        };
        let salt = if stamped { self.ingest.stamp().as_nanosecond() } else { 0 };
        let parts = [&tenant.id.0.to_le_bytes()[..], self.name.as_bytes(), &salt.to_le_bytes(), event.record()];
        let fingerprint = Digest::of_parts(&parts).short();
        if !stamped && (batch.fingerprints.contains(&fingerprint) || self.ingest.repeats.lock().contains(&fingerprint))
        {
            batch.receipt.duplicate += 1;
        } else {
            let rules = tenant.route_within(&Subject::new(event, Some(self.name)), steps);
            batch.add(&tenant, self.name, event, fingerprint, &rules.ok_or(Halt::OutOfSteps(tenant.id))?);
            batch.fingerprints.extend((!stamped).then_some(fingerprint));
        }
        *steps = steps.saturating_sub(event.record().len());
        Ok(())
    }

    /// Whose event this is. The token decides, and on a shared source the claim; the body never names a tenant.
    fn recipient(&self, event: &Event) -> Result<Option<Arc<Tenant>>, Halt> {
        let known = if self.owner.is_operator() { self.claimant(event) } else { Some(Arc::clone(self.owner)) };
        match known {
            Some(tenant) if tenant.is_behind() => {
                let awaited = self.awaited.iter().find(|(id, _)| *id == tenant.id);
                awaited.map(|(_, loaded)| loaded.clone()).ok_or(Halt::Behind(tenant))
            }
            known => Ok(known),
        }
    }

    fn claimant(&self, event: &Event) -> Option<Arc<Tenant>> {
        let catalog = &self.ingest.catalog;
        let claimant = catalog
            .claims
            .read()
            .covering(&self.source.name, event.bucket())
            .filter(|claim| claim.admits(|| event.time()))?
            .owner;
        catalog.by_id(claimant)
    }
}
