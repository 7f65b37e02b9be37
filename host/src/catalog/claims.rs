//! Which tenant owns which bucket of a shared source.

use std::{
    collections::{BTreeMap, HashMap},
    ops::Bound,
};

use jiff::Timestamp;
use serde::{Deserialize, Serialize};
use serde_json::json;

use super::{Broken, BrokenSet};
use crate::{
    api::{ClaimView, Invalid, Name},
    id::TenantId,
    storage::{Change, Document},
};

#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct Claim {
    pub source: Name,
    /// A name, or the start of one followed by `*`.
    pub bucket: String,
    pub tenant: Name,
    pub owner: TenantId,
    /// Events from before this time are an earlier owner's.
    pub since: Option<Timestamp>,
    /// A claim that has ended is kept for a while, to tell the next one that there was an earlier owner.
    pub released_at: Option<Timestamp>,
}

impl Claim {
    pub const KIND: &str = "claim";

    pub fn check_pattern(pattern: &str) -> Result<(), Invalid> {
        let stem = pattern.strip_suffix('*').unwrap_or(pattern);
        let allowed = |c: char| c.is_ascii_alphanumeric() || "-._".contains(c);
        if !(1..=255).contains(&pattern.len()) || !stem.chars().all(allowed) {
            return Err(Invalid::new("bucket", "must be a bucket's name, or the start of one followed by `*`"));
        }
        Ok(())
    }

    /// Whether the claim covers `bucket`. If `bucket` is a pattern, the claim must cover every bucket that it matches.
    pub fn covers(&self, bucket: &str) -> bool {
        self.bucket.strip_suffix('*').map_or(self.bucket == bucket, |stem| bucket.starts_with(stem))
    }

    /// Whether an event is no older than `since`. An event without a time may be of any age, so `since` refuses it. The
    /// times are compared in milliseconds, as events have them.
    pub fn admits(&self, time: impl FnOnce() -> Option<Timestamp>) -> bool {
        self.since.is_none_or(|since| time().is_some_and(|time| time.as_millisecond() >= since.as_millisecond()))
    }

    pub fn resource(&self) -> String {
        format!("{}/{}", self.source, self.bucket)
    }

    /// Whether `name` can be the [`Self::resource`] of a claim.
    pub(super) fn is_resource(name: &str) -> bool {
        let parts = name.split_once('/');
        parts.is_some_and(|(source, bucket)| source.parse::<Name>().is_ok() && Self::check_pattern(bucket).is_ok())
    }

    /// An ended claim has a name of its own, so that a new one does not replace it.
    fn document_name(&self) -> String {
        format!("{}{}", self.resource(), if self.released_at.is_some() { "/released" } else { "" })
    }

    pub fn put(&self) -> Change {
        Change::Put(Document { kind: Self::KIND.to_owned(), name: self.document_name(), body: json!(self).to_string() })
    }

    pub fn delete(&self) -> Change {
        Change::Delete { kind: Self::KIND, name: self.document_name() }
    }

    pub fn view(&self) -> ClaimView {
        ClaimView {
            source: (&self.source).into(),
            bucket: self.bucket.clone(),
            tenant: self.tenant.clone(),
            since: self.since,
        }
    }
}

/// Claims on one source, by pattern.
#[derive(Default)]
pub struct ClaimsByPattern(BTreeMap<String, Claim>);

impl ClaimsByPattern {
    pub fn get(&self, pattern: &str) -> Option<&Claim> {
        self.0.get(pattern)
    }

    pub fn after(&self, pattern: Option<&str>) -> impl Iterator<Item = &Claim> + use<'_> {
        self.0
            .range::<str, _>((pattern.map_or(Bound::Unbounded, Bound::Excluded), Bound::Unbounded))
            .map(|(_, claim)| claim)
    }

    /// Among claims that do not overlap. `*` sorts before all that a claim can hold, so the only candidate is the
    /// last pattern that does not sort after `bucket*`.
    pub fn covering(&self, bucket: &str) -> Option<&Claim> {
        let stem = bucket.split(|c| c <= '*').next().unwrap_or_default();
        self.0.range(..=format!("{stem}*")).next_back().map(|(_, claim)| claim).filter(|claim| claim.covers(bucket))
    }

    /// The claims that have a bucket in common with `pattern`, itself included.
    pub fn overlapping<'a>(&'a self, pattern: &'a str) -> impl Iterator<Item = &'a Claim> {
        let stem = pattern.strip_suffix('*');
        let wider =
            (0..=stem.map_or(pattern.len(), str::len)).filter_map(|end| self.get(&format!("{}*", pattern.get(..end)?)));
        let from = stem.unwrap_or(pattern);
        let within = self.0.range::<str, _>((Bound::Included(from), Bound::Unbounded)).map(|(_, claim)| claim);
        wider.chain(
            within.take_while(move |claim| stem.map_or(claim.bucket == pattern, |stem| claim.bucket.starts_with(stem))),
        )
    }
}

/// The claims of one source.
#[derive(Default)]
pub struct SourceClaims {
    pub live: ClaimsByPattern,
    pub released: ClaimsByPattern,
}

/// The claims of all shared sources. They change as often as buckets do, so they are no part of a snapshot.
#[derive(Default)]
pub struct Claims {
    by_source: HashMap<Name, SourceClaims>,
    pub broken: BrokenSet,
}

impl Claims {
    pub fn of(&self, source: &str) -> Option<&SourceClaims> {
        self.by_source.get(source)
    }

    pub fn covering(&self, source: &str, bucket: &str) -> Option<&Claim> {
        self.of(source)?.live.covering(bucket)
    }

    /// The sources on which the tenant owns this bucket.
    pub fn sources_of(&self, owner: TenantId, bucket: &str) -> impl Iterator<Item = &Name> {
        let claims = self.by_source.values().filter_map(move |of_source| of_source.live.covering(bucket));
        claims.filter(move |claim| claim.owner == owner).map(|claim| &claim.source)
    }

    pub fn owned_by(&self, owner: TenantId) -> impl Iterator<Item = &Claim> {
        self.by_source
            .values()
            .flat_map(|of_source| of_source.live.after(None))
            .filter(move |claim| claim.owner == owner)
    }

    pub fn released(&self) -> impl Iterator<Item = &Claim> {
        self.by_source.values().flat_map(|of_source| of_source.released.after(None))
    }

    /// Follows the changes of claims among `changes`. A claim that cannot be loaded is marked as broken.
    pub fn apply(&mut self, operator: &Name, changes: &[Change]) {
        for change in changes {
            match change {
                Change::Put(document) if document.kind == Claim::KIND => {
                    self.remove(&document.name);
                    match serde_json::from_str(&document.body) {
                        Ok(claim) => self.insert(claim),
                        Err(cause) => {
                            let broken = Broken::new(document, &cause);
                            broken.log(operator);
                            self.broken.insert(broken);
                        }
                    }
                }
                Change::Delete { kind: Claim::KIND, name } => self.remove(name),
                _ => {}
            }
        }
    }

    fn insert(&mut self, claim: Claim) {
        let of_source = self.by_source.entry(claim.source.clone()).or_default();
        let by_pattern = if claim.released_at.is_some() { &mut of_source.released } else { &mut of_source.live };
        by_pattern.0.insert(claim.bucket.clone(), claim);
    }

    fn remove(&mut self, document_name: &str) {
        self.broken.remove(Claim::KIND, document_name);
        let mut parts = document_name.split('/');
        let of_source = parts.next().and_then(|source| self.by_source.get_mut(source));
        if let (Some(of_source), Some(bucket)) = (of_source, parts.next()) {
            let by_pattern = if parts.next().is_some() { &mut of_source.released } else { &mut of_source.live };
            by_pattern.0.remove(bucket);
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn the_index_agrees_with_looking_at_every_claim() {
        let mut random = fastrand::Rng::with_seed(6);
        let name: Name = "x".parse().unwrap();
        for _ in 0..300 {
            let mut word = |alphabet: &str| -> String {
                (0..random.usize(1..4)).map(|_| random.choice(alphabet.chars().collect::<Vec<_>>()).unwrap()).collect()
            };
            let mut by_pattern = ClaimsByPattern::default();
            for _ in 0..8 {
                let bucket = word("ab-") + if word("01").len() == 1 { "*" } else { "" };
                let source = name.clone();
                let tenant = name.clone();
                let claim = Claim { source, bucket, tenant, owner: TenantId(1), since: None, released_at: None };
                let overlaps =
                    by_pattern.after(None).any(|other| other.covers(&claim.bucket) || claim.covers(&other.bucket));
                assert_eq!(by_pattern.overlapping(&claim.bucket).next().is_some(), overlaps, "{}", claim.bucket);
                if !overlaps {
                    by_pattern.0.insert(claim.bucket.clone(), claim);
                }
            }
            for bucket in (0..30).map(|_| word("ab-*!é")) {
                assert_eq!(
                    by_pattern.covering(&bucket),
                    by_pattern.after(None).find(|claim| claim.covers(&bucket)),
                    "{bucket}"
                );
            }
        }
    }
}
