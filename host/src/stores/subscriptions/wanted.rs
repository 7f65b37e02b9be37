//! Which buckets should be subscribed, and for which events.

use std::collections::BTreeSet;

use super::Subscriber;
use crate::{
    api::{Name, RuleSpec, SourceKind},
    catalog::{Catalog, Tenant},
    id::TenantId,
    rule::pattern::wildcard,
    stores::client::{Buckets, check_bucket_name},
};

const ALWAYS: [&str; 2] = ["s3:ObjectCreated:*", "s3:ObjectRemoved:*"];
/// MinIO is asked for these only if a rule wants them, since reads alone would multiply the events.
const ON_DEMAND: [&str; 8] = [
    "s3:ObjectAccessed:*",
    "s3:Replication:*",
    "s3:ObjectRestore:*",
    "s3:ObjectTransition:*",
    "s3:Scanner:ManyVersions",
    "s3:Scanner:LargeVersions",
    "s3:Scanner:BigPrefix",
    "s3:LifecycleDelMarkerExpiration:Delete",
];

/// The events of a subscription. Each bit stands for one of [`ON_DEMAND`].
#[derive(Clone, Copy, Default)]
pub struct Families(u8);

impl Families {
    pub fn includes(self, other: Self) -> bool {
        self.0 & other.0 == other.0
    }

    pub fn names(self) -> Vec<&'static str> {
        let chosen = ON_DEMAND.into_iter().enumerate().filter(|(bit, _)| self.0 & (1 << bit) != 0);
        ALWAYS.into_iter().chain(chosen.map(|(_, name)| name)).collect()
    }

    fn with(self, wanted: &str) -> Self {
        let bit = ON_DEMAND.iter().position(|family| wanted.starts_with(family.trim_end_matches('*')));
        Self(self.0 | bit.map_or(0, |bit| 1 << bit))
    }
}

/// The enabled rules of `tenant` that hear of the source `name`.
fn rules<'a>(tenant: &'a Tenant, name: &'a Name) -> impl Iterator<Item = &'a RuleSpec> {
    tenant.rules.values().map(|rule| rule.spec()).filter(|spec| spec.hears(name))
}

/// `None` if nothing covers the bucket.
pub fn families(catalog: &Catalog, subscriber: &Subscriber, bucket: &str) -> Option<Families> {
    let source = &subscriber.source;
    let is_shared = subscriber.owner == TenantId::OPERATOR;
    let (tenant, name) = match is_shared {
        true => (catalog.claims.read().covering(&source.name, bucket)?.owner, source.name.shared()),
        false => (subscriber.owner, source.name.clone()),
    };
    let tenant = catalog.by_id(tenant)?;
    let mut covering = rules(&tenant, &name).filter(|spec| wildcard(&spec.bucket, bucket)).peekable();
    if !is_shared {
        covering.peek()?;
    }
    let events = covering.flat_map(|spec| spec.events.iter()).filter(|_| source.spec.kind == SourceKind::Minio);
    Some(events.fold(Families::default(), |families, wanted| families.with(wanted)))
}

/// The covered buckets among `listed`, and those that are covered by name. A credential may be unable to list them.
pub fn buckets(catalog: &Catalog, owner: &Tenant, source: &Name, listed: &Buckets) -> BTreeSet<String> {
    let patterns: BTreeSet<String> = match owner.is_operator() {
        true => catalog
            .claims
            .read()
            .of(source)
            .into_iter()
            .flat_map(|claims| claims.live.after(None))
            .map(|claim| claim.bucket.clone())
            .collect(),
        false => rules(owner, source).map(|spec| spec.bucket.clone()).collect(),
    };
    let (patterns, mut named): (BTreeSet<_>, BTreeSet<_>) =
        patterns.into_iter().partition(|pattern| pattern.contains('*'));
    named.retain(|name| check_bucket_name(name).is_ok());
    let is_covered = |name: &&String| match owner.is_operator() {
        true => catalog.claims.read().covering(source, name).is_some(),
        false => patterns.iter().any(|pattern| wildcard(pattern, name)),
    };
    named.extend(listed.keys().filter(is_covered).cloned());
    named
}
