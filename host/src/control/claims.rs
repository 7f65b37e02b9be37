//! Giving the buckets of a shared source to tenants, and taking them back.

use jiff::{SignedDuration, Timestamp};

use super::{Control, ControlError, Edit, Precondition, Result, Saved, find};
use crate::{
    api::{ClaimSpec, ClaimView, Invalid, Name},
    catalog::{Broken, Claim, Committed, Source},
    id::TenantId,
    printable::printable,
    storage::Change,
};

/// For this long after a claim has ended, a new owner gets no event from before its own claim.
const REMEMBERED: SignedDuration = SignedDuration::from_hours(90 * 24);

impl Control {
    pub fn claim(&self, source: &Name, pattern: &str) -> Result<Claim> {
        find::<Source>(&self.catalog.operator(), source)?;
        let found = self.catalog.claims.read().of(source).and_then(|of_source| of_source.live.get(pattern)).cloned();
        found.ok_or_else(|| match self.broken_claim(source, pattern) {
            Some(broken) => ControlError::broken(&broken),
            None => ControlError::NotFound(format!("there is no claim `{}`", printable(pattern, 255))),
        })
    }

    fn broken_claim(&self, source: &Name, pattern: &str) -> Option<Broken> {
        self.catalog.claims.read().broken.get(Claim::KIND, &format!("{source}/{pattern}")).cloned()
    }

    /// A PUT on a claim that exists changes its owner.
    pub async fn put_claim(
        &self,
        source: &Name,
        pattern: &str,
        spec: ClaimSpec,
        precondition: &Precondition,
    ) -> Result<Saved<ClaimView>> {
        Claim::check_pattern(pattern)?;

        if spec.source.is_some_and(|given| given != *source) || spec.bucket.is_some_and(|given| given != pattern) {
            return Err(Invalid::whole("`source` and `bucket` differ from the path; leave them out").into());
        }
        let edit = self.edit(&self.catalog.operator()).await?;
        find::<Source>(&edit.tenant, source)?;
        let owner = self.catalog.tenant(&spec.tenant);
        let owner = owner.ok_or_else(|| Invalid::new("tenant", format!("unknown tenant `{}`", spec.tenant)))?.id;
        let existing = self.claim(source, pattern).ok();
        precondition.check(|| existing.as_ref().map(Claim::view))?;

        let start = self.start_of_claim(source, pattern, owner)?;
        // A broken claim may have been another tenant's, so the new claim starts now.
        // A GET that is sent back with another tenant still has the `since` of the old owner, which nobody has chosen.
        let is_echo = existing.as_ref().is_some_and(|old| old.owner != owner && old.since == spec.since);
        let since =
            spec.since.filter(|_| !is_echo).or(self.broken_claim(source, pattern).map(|_| Timestamp::now())).or(start);
        let source = source.clone();
        let bucket = pattern.to_owned();
        let claim = Claim { source, bucket, tenant: spec.tenant, owner, since, released_at: None };
        if existing.as_ref() != Some(&claim) {
            let audit_record =
                self.audit_record(&format!("give to {}", claim.tenant), format!("claim/{}", claim.resource()));
            self.change_claims(&edit, vec![claim.put(), audit_record]).await?;
        }
        drop(edit);
        if existing.as_ref().is_none_or(|old| old.owner != owner) {
            self.audit_for(owner, "give", format!("claim/{}", claim.resource())).await?;
        }
        if let Some(lost) = existing.as_ref().filter(|old| old.owner != owner) {
            self.forget_claimed(lost).await?;
        }
        Ok(Saved::new(existing.is_none(), claim.view()))
    }

    /// The `since` that keeps an earlier owner's late events from `owner`. Fails if another claim overlaps.
    fn start_of_claim(&self, source: &Name, pattern: &str, owner: TenantId) -> Result<Option<Timestamp>> {
        let claims = self.catalog.claims.read();
        let Some(of_source) = claims.of(source) else { return Ok(None) };
        if let Some(Claim { bucket, tenant, .. }) =
            of_source.live.overlapping(pattern).find(|other| other.bucket != pattern)
        {
            return Err(ControlError::Conflict(format!("it overlaps the claim `{bucket}` of `{tenant}`")));
        }
        let start = |earlier: &Claim| if earlier.owner == owner { earlier.since } else { Some(Timestamp::now()) };
        Ok(of_source
            .live
            .get(pattern)
            .map_or_else(|| of_source.released.overlapping(pattern).filter_map(start).max(), start))
    }

    pub async fn delete_claim(&self, source: &Name, pattern: &str, precondition: &Precondition) -> Result<()> {
        let edit = self.edit(&self.catalog.operator()).await?;
        if let Some(broken) = self.broken_claim(source, pattern) {
            precondition.check_absent()?;
            let audit_record = self.audit_record("delete", format!("claim/{}", broken.name));
            return self.change_claims(&edit, vec![broken.delete(), audit_record]).await;
        }
        let claim = self.claim(source, pattern)?;
        precondition.check(|| Some(claim.view()))?;
        self.release(&edit, std::slice::from_ref(&claim)).await?;
        drop(edit);
        self.forget_claimed(&claim).await
    }

    pub(super) async fn release(&self, operator: &Edit<'_>, ended: &[Claim]) -> Result<()> {
        let now = Timestamp::now();
        let is_stale = |claim: &&Claim| claim.released_at.is_some_and(|at| now.duration_since(at) > REMEMBERED);
        let mut changes: Vec<_> = self.catalog.claims.read().released().filter(is_stale).map(Claim::delete).collect();
        for claim in ended {
            let audit_record =
                self.audit_record(&format!("take from {}", claim.tenant), format!("claim/{}", claim.resource()));
            changes.extend([claim.delete(), Claim { released_at: Some(now), ..claim.clone() }.put(), audit_record]);
        }
        if changes.is_empty() { Ok(()) } else { self.change_claims(operator, changes).await }
    }

    async fn change_claims(&self, operator: &Edit<'_>, changes: Vec<Change>) -> Result<()> {
        let _turn = operator.turn().await?;
        self.commit(operator.tenant.id, changes.clone(), Committed::Claims(changes)).await
    }

    /// Tells a tenant which buckets it no longer has, and ends their S3 rules and listeners.
    async fn forget_claimed(&self, lost: &Claim) -> Result<()> {
        let Some(tenant) = self.catalog.by_id(lost.owner) else { return Ok(()) };
        self.catalog.refresh(tenant.id);
        self.audit_for(tenant.id, "take", format!("claim/{}", lost.resource())).await?;
        self.delete_s3_rules(&tenant, |rule| {
            lost.covers(&rule.spec.bucket) && !self.catalog.is_claimed(&tenant, &rule.spec.bucket)
        })
        .await
    }
}
