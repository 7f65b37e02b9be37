//! The one entry that a source has in a bucket's notification settings.

use hyper::StatusCode;

use super::{Subscriber, wanted::Families};
use crate::{
    api::SourceKind,
    catalog::Tenant,
    digest::Digest,
    stores::client::{Client, Configuration, Entry, StoreError},
};

/// Ceph does not report an expiry as a removal, so it is asked for this event too. Older releases refuse the name.
const CEPH_EXPIRY: &str = "s3:ObjectLifecycle:Expiration:Current";

/// What a bucket lacks.
pub struct Plan {
    /// Whether none of the bucket's events reach the source yet.
    pub is_first: bool,
    id: String,
    arn: String,
    events: Vec<&'static str>,
    kind: SourceKind,
    configuration: Configuration,
}

impl Plan {
    /// `None` if the bucket sends all that is wanted.
    pub fn new(
        owner: &Tenant,
        subscriber: &Subscriber,
        bucket: &str,
        families: Families,
        configuration: Configuration,
    ) -> Option<Self> {
        let arns = subscriber.store.notify();
        let ours = |entry: &Entry| arns.iter().find(|arn| without_region(arn) == without_region(&entry.arn));
        let whole =
            Vec::from_iter(configuration.entries.iter().filter(|entry| ours(entry).is_some() && !entry.is_filtered));
        let events = families.names();
        if events.iter().all(|wanted| whole.iter().any(|entry| entry.events.iter().any(|name| name == wanted))) {
            return None;
        }
        // A bucket stays on its queue, or its events could pass each other.
        let in_use = configuration.entries.iter().find_map(ours);
        let chosen = || &arns[(Digest::of(bucket.as_bytes()).to_u64() % arns.len() as u64) as usize];
        let whose = if owner.is_operator() { "" } else { &owner.name };
        Some(Self {
            is_first: in_use.is_none(),
            id: format!("bucketsieve.{whose}.{}", subscriber.source.name),
            arn: in_use.unwrap_or_else(chosen).clone(),
            events,
            kind: subscriber.source.spec.kind,
            configuration,
        })
    }

    pub async fn write(self, client: &mut Client, bucket: &str) -> Result<(), StoreError> {
        let Self { id, arn, events, kind, mut configuration, .. } = self;
        if kind != SourceKind::Ceph {
            configuration.entries.retain(|entry| entry.id != id);
            configuration.entries.push(Entry::new(&id, &arn, &events));
            return client.put_notifications(bucket, &configuration).await;
        }
        // Ceph adds what it is sent to the entries that the bucket has.
        let only = |events: &[&str]| Configuration { entries: vec![Entry::new(&id, &arn, events)] };
        match client.put_notifications(bucket, &only(&[&events[..], &[CEPH_EXPIRY]].concat())).await {
            Err(error) if error.has_status(StatusCode::BAD_REQUEST) => {
                client.put_notifications(bucket, &only(&events)).await
            }
            other => other,
        }
    }
}

/// A store answers with its own region, whichever it was given.
fn without_region(arn: &str) -> Option<&str> {
    arn.splitn(5, ':').nth(4)
}
