//! Keeps the buckets that claims or rules cover subscribed at their store.
//!
//! One node looks after each source in rounds. Besides, the node that saves a claim or a rule subscribes its buckets at once.

mod entry;
mod rounds;
mod wanted;

use std::{collections::HashMap, sync::Arc, time::Duration};

use futures_util::future::join_all;
use jiff::{SignedDuration, Timestamp};
use parking_lot::Mutex;
use tokio::{sync::OwnedSemaphorePermit, task::JoinHandle, time::Instant};
use tokio_util::task::AbortOnDropHandle;

use self::{entry::Plan, rounds::Report, wanted::Families};
use super::{
    Stores, catch_up,
    client::{Buckets, Client, StoreError, check_bucket_name},
    job::Job,
};
use crate::{
    api::{Name, SubscriptionStatus},
    catalog::{Source, Store, Tenant},
    id::TenantId,
    rule::pattern::wildcard,
    storage::{JobKind, Jobs, StorageError},
};

/// How long a call that saves something waits for the store. The rounds do what is left.
const PATIENCE: Duration = Duration::from_secs(5);
/// A bucket is new for this long after the last round that left no bucket waiting.
const NEW_FOR: SignedDuration = SignedDuration::from_mins(10);

/// How many buckets of one owner may wait for their first listing. Further new ones are subscribed later.
const MAX_CATCH_UPS: usize = 500;

/// What one node knows of one source's buckets. It is replaced when the source changes.
pub struct Subscriber {
    owner: TenantId,
    source: Arc<Source>,
    store: Arc<Store>,
    known: Mutex<HashMap<String, Known>>,
    /// Held from the reading of a bucket's settings to their writing.
    turn: tokio::sync::Mutex<()>,
    rounds: Mutex<Option<AbortOnDropHandle<()>>>,
}

/// The result of the last look at one bucket.
#[derive(Clone)]
struct Known {
    /// `None` if the store has not listed the bucket.
    created: Option<Timestamp>,
    checked: Instant,
    /// When the bucket was last seen to be subscribed.
    subscribed_at: Option<Timestamp>,
    outcome: Result<Families, Trouble>,
}

#[derive(Clone, Debug, thiserror::Error)]
enum Trouble {
    #[error("the bucket does not exist")]
    Missing,
    #[error("{MAX_CATCH_UPS} other new buckets are still being listed")]
    Crowded,
    #[error(transparent)]
    Store(StoreError),
    #[error(transparent)]
    Storage(#[from] StorageError),
}

impl From<StoreError> for Trouble {
    fn from(error: StoreError) -> Self {
        if error.is_missing_bucket() { Self::Missing } else { Self::Store(error) }
    }
}

impl Stores {
    /// For a tenant that has saved rules for the buckets that fit `pattern`.
    pub async fn subscribe_for_rules(self: &Arc<Self>, tenant: TenantId, pattern: &str) {
        let catalog = &self.parts.catalog;
        let Some(tenant) = catalog.by_id(tenant) else { return };
        let own = tenant.sources.values().map(|source| (Arc::clone(&tenant), Arc::clone(source), vec!["*".to_owned()]));
        let mut sources = Vec::from_iter(own);
        for source in tenant.shared.sources.values().filter(|source| subscribes(source).is_some()) {
            let claims = catalog.claims.read();
            let claimed = claims
                .owned_by(tenant.id)
                .filter(|claim| claim.source == source.name)
                .map(|claim| claim.bucket.clone());
            let claimed = claimed.collect();
            drop(claims);
            sources.push((catalog.operator(), Arc::clone(source), claimed));
        }
        join_all(sources.iter().map(|(owner, source, within)| self.subscribe_now(owner, source, pattern, within)))
            .await;
    }

    /// For an owner that has saved a source, or a claim on the buckets that fit `pattern`.
    pub async fn subscribe_for_source(self: &Arc<Self>, owner: TenantId, source: &Name, pattern: &str) {
        if let Some(owner) = self.parts.catalog.by_id(owner)
            && let Some(source) = owner.sources.get(source)
        {
            self.subscribe_now(&owner, source, pattern, &["*".to_owned()]).await;
        }
    }

    /// Subscribes the buckets that fit `pattern` and one of `within`.
    async fn subscribe_now(
        self: &Arc<Self>,
        owner: &Arc<Tenant>,
        source: &Arc<Source>,
        pattern: &str,
        within: &[String],
    ) {
        let Some(subscriber) = self.subscriber(owner, source) else { return };
        let stores = Arc::clone(self);
        let owner = Arc::clone(owner);
        let pattern = pattern.to_owned();
        let within = within.to_vec();
        let deadline = Instant::now() + PATIENCE;
        let work = async move {
            let Ok(_turn) = tokio::time::timeout_at(deadline, turn(&owner)).await else { return };
            let mut client = stores.client(&owner, owner.id, &subscriber.store);
            let mut listed = None;
            let names = if !pattern.contains('*') {
                vec![pattern.clone()]
            } else if within.iter().any(|claim| claim.contains('*')) {
                listed.insert(client.buckets().await.unwrap_or_default()).keys().cloned().collect()
            } else {
                within.clone()
            };
            let fits = |name: &String| wildcard(&pattern, name) && within.iter().any(|claim| wildcard(claim, name));
            for name in names.into_iter().filter(|name| fits(name) && check_bucket_name(name).is_ok()) {
                tokio::task::coop::consume_budget().await;
                if Instant::now() > deadline {
                    return;
                }
                let Some(families) = wanted::families(&stores.parts.catalog, &subscriber, &name) else { continue };
                if name != pattern && subscriber.is_known(&name, families, listed.as_ref()) {
                    continue;
                }
                // What is uploaded after the call has answered must not be found by the listing too.
                if let Some(catch_up) = stores.check(&subscriber, &mut client, &name, families, &mut listed).await {
                    let _ = catch_up.await;
                }
            }
        };
        // In a task, so that the deadline cuts off no commit.
        let _ = tokio::time::timeout_at(deadline, tokio::spawn(work)).await;
    }

    pub async fn subscription_status(
        &self,
        owner: &Tenant,
        source: &Source,
    ) -> Result<SubscriptionStatus, StorageError> {
        let Some(store) = subscribes(source) else { return Ok(SubscriptionStatus::default()) };
        let report = self.report(owner.id, &source.name).await?.state;
        Ok(report
            .filter(|report| report.saved_at == store.saved.saved_at)
            .map(|report| report.status)
            .unwrap_or_default())
    }

    async fn report(&self, owner: TenantId, source: &Name) -> Result<Job<Option<Report>>, StorageError> {
        Job::read(&*self.parts.job_store, JobKind::Subscriptions, owner, source).await
    }

    /// `None` if the source's buckets are not to be subscribed.
    fn subscriber(&self, owner: &Tenant, source: &Arc<Source>) -> Option<Arc<Subscriber>> {
        let store = subscribes(source).filter(|_| !owner.spec.suspended)?;
        let mut subscribers = self.subscribers.lock();
        let key = (owner.id, source.name.clone());
        if let Some(same) = subscribers.get(&key).filter(|known| known.source.is_like(source)) {
            return Some(Arc::clone(same));
        }
        let subscriber = Arc::new(Subscriber {
            owner: owner.id,
            source: Arc::clone(source),
            store: Arc::clone(store),
            known: Mutex::default(),
            turn: tokio::sync::Mutex::default(),
            rounds: Mutex::default(),
        });
        subscribers.insert(key, Arc::clone(&subscriber));
        Some(subscriber)
    }

    /// Makes sure that one bucket is subscribed, and notes the outcome. `listed` is filled if it is needed. Returns the
    /// task that looks for objects which were missed.
    async fn check(
        self: &Arc<Self>,
        subscriber: &Subscriber,
        client: &mut Client,
        bucket: &str,
        families: Families,
        listed: &mut Option<Buckets>,
    ) -> Option<JoinHandle<()>> {
        let _turn = subscriber.turn.lock().await;
        let started = Timestamp::now();
        let before = subscriber.known.lock().get(bucket).cloned();
        let result = self.subscribe(subscriber, client, bucket, families, before.as_ref(), listed).await;
        let created = listed
            .as_ref()
            .map_or(before.as_ref().and_then(|known| known.created), |listed| listed.get(bucket).copied());
        let subscribed_at = match &result {
            Ok(_) => Some(started),
            Err(Trouble::Missing) => None,
            Err(_) => before.and_then(|known| known.subscribed_at),
        };
        let outcome = result.as_ref().map(|_| families).map_err(Trouble::clone);
        subscriber
            .known
            .lock()
            .insert(bucket.to_owned(), Known { created, checked: Instant::now(), subscribed_at, outcome });
        self.start_catch_up_task(result.ok()??)
    }

    async fn subscribe(
        &self,
        subscriber: &Subscriber,
        client: &mut Client,
        bucket: &str,
        families: Families,
        before: Option<&Known>,
        listed: &mut Option<Buckets>,
    ) -> Result<Option<Job<catch_up::State>>, Trouble> {
        let Some(owner) = self.parts.catalog.by_id(subscriber.owner) else { return Ok(None) };
        let plan = |configuration| Plan::new(&owner, subscriber, bucket, families, configuration);
        let Some(first) = plan(client.notifications(bucket).await?) else { return Ok(None) };
        let mut catch_up = None;
        if first.is_first {
            if listed.is_none() {
                *listed = Some(client.buckets().await.unwrap_or_default());
            }
            let created = listed.as_ref().and_then(|listed| listed.get(bucket)).copied();
            let since = self.missed_since(subscriber, before, created).await?;
            catch_up = since.map(|since| catch_up::job(&owner, &subscriber.source.name, bucket, since));
        }
        if catch_up.is_some()
            && self.parts.job_store.jobs(JobKind::CatchUp, Jobs::Of(owner.id)).await?.len() >= MAX_CATCH_UPS
        {
            return Err(Trouble::Crowded);
        }
        // If the bucket has a catch-up already, `start_jobs` sees to it.
        if let Some(job) = &mut catch_up
            && !job.save(&*self.parts.job_store, false).await?
        {
            catch_up = None;
        }
        // The write replaces what was read, so the read must be as recent as it can be.
        let written = async {
            match plan(client.notifications(bucket).await?) {
                Some(plan) => plan.write(client, bucket).await,
                None => Ok(()),
            }
        };
        if let Err(error) = written.await {
            if let Some(job) = catch_up.as_mut().filter(|_| !error.is_transient()) {
                job.delete(&*self.parts.job_store).await?;
            }
            return Err(error.into());
        }
        tracing::info!(tenant = %owner.name, source = %subscriber.source.name, bucket, "subscribed a bucket");
        Ok(catch_up)
    }

    /// Since when an unsubscribed bucket has missed events that were wanted. `None` if it needs no catch-up.
    async fn missed_since(
        &self,
        subscriber: &Subscriber,
        before: Option<&Known>,
        created: Option<Timestamp>,
    ) -> Result<Option<Timestamp>, StorageError> {
        match before {
            Some(Known { outcome: Err(Trouble::Missing), .. }) => return Ok(Some(Timestamp::MIN)),
            Some(Known { subscribed_at: Some(at), .. }) => return Ok(Some(*at)),
            _ => {}
        }
        let report = self.report(subscriber.owner, &subscriber.source.name).await?.state;
        let settled = report.map_or(Timestamp::MIN, |report| report.settled_at - NEW_FOR);
        let is_new = created.is_some_and(|created| created >= settled.max(subscriber.store.saved.subscribing_since));
        Ok(is_new.then_some(Timestamp::MIN))
    }
}

impl Subscriber {
    fn is_known(&self, bucket: &str, families: Families, listed: Option<&Buckets>) -> bool {
        self.known.lock().get(bucket).is_some_and(|known| {
            let is_same = listed.is_none_or(|listed| listed.get(bucket) == known.created.as_ref());
            is_same && known.outcome.as_ref().is_ok_and(|has| has.includes(families))
        })
    }
}

/// A tenant's sources take turns. The operator's must not wait for each other.
async fn turn(owner: &Tenant) -> Option<OwnedSemaphorePermit> {
    if owner.is_operator() { None } else { owner.quotas.subscribing.take(1).await }
}

/// The source's store, if the server is to subscribe its buckets.
fn subscribes(source: &Source) -> Option<&Arc<Store>> {
    source.store.as_ref().filter(|store| !store.notify().is_empty())
}
