//! The rounds in which one node finds new buckets, and entries that someone has removed.

use std::{
    cmp::Reverse,
    collections::{BTreeSet, HashSet},
    sync::{Arc, Weak},
    time::Duration,
};

use jiff::{SignedDuration, Timestamp};
use serde::{Deserialize, Serialize};
use tokio::time::Instant;
use tokio_util::task::AbortOnDropHandle;

use super::{Known, Subscriber, Trouble, wanted};
use crate::{
    api::{SubscriptionStatus, Unsubscribed},
    catalog::{STALENESS, Tenant},
    storage::StorageError,
    stores::{Stores, client::Buckets},
};

const ROUND: Duration = Duration::from_secs(4);
/// The least time from one bucket to the next, which bounds the load on the store.
const PACE: Duration = Duration::from_millis(20);
/// How long a bucket that the store has refused is left alone.
const RETRY_AFTER: Duration = Duration::from_secs(20);
/// [`Report::settled_at`] alone is stored no more often than this.
const REPORT_EVERY: SignedDuration = SignedDuration::from_mins(5);
/// How many unsubscribed buckets a status names.
const MAX_NAMED: usize = 100;
/// The most buckets that all sources of an untrusted tenant keep subscribed together.
const MAX_BUCKETS: usize = 20_000;

/// What is stored of a source's rounds.
#[derive(Serialize, Deserialize)]
pub struct Report {
    /// When the store's settings were saved. The status is only about those settings.
    pub saved_at: Timestamp,
    pub status: SubscriptionStatus,
    /// Every covered bucket that existed at this time has been subscribed.
    pub settled_at: Timestamp,
}

impl Stores {
    pub(in crate::stores) fn start_subscribers(self: &Arc<Self>) {
        let mut current = HashSet::new();
        for owner in self.parts.catalog.with_background_work() {
            for source in owner.sources.values() {
                let Some(subscriber) = self.subscriber(&owner, source) else { continue };
                current.insert((owner.id, source.name.clone()));
                let mut rounds = subscriber.rounds.lock();
                if !self.is_ours(owner.id, &source.name) {
                    *rounds = None;
                } else if rounds.as_ref().is_none_or(AbortOnDropHandle::is_finished) {
                    let task = tokio::spawn(Arc::clone(self).keep_subscribed(Arc::downgrade(&subscriber)));
                    *rounds = Some(AbortOnDropHandle::new(task));
                }
            }
        }
        self.subscribers.lock().retain(|key, _| current.contains(key));
    }

    /// The task ends with the round in which the subscriber is replaced.
    async fn keep_subscribed(self: Arc<Self>, subscriber: Weak<Subscriber>) {
        while let Some(subscriber) = subscriber.upgrade().filter(|_| !self.parts.stopping.is_cancelled()) {
            let ends = Instant::now() + ROUND;
            if let Err(error) = self.round(&subscriber).await {
                tracing::debug!(%error, "cannot look after a source's subscriptions");
            }
            drop(subscriber);
            tokio::time::sleep_until(ends).await;
        }
    }

    async fn round(self: &Arc<Self>, subscriber: &Arc<Subscriber>) -> Result<(), StorageError> {
        self.parts.sync.catch_up(STALENESS).await?;
        let Some(owner) = self.parts.catalog.by_id(subscriber.owner) else { return Ok(()) };
        let _turn = super::turn(&owner).await;
        let most = max_buckets(&owner);
        let started = Timestamp::now();
        let mut client = self.client(&owner, owner.id, &subscriber.store);
        let (listed, store_error) = match client.buckets().await {
            Ok(listed) => (listed, None),
            Err(error) => (Buckets::new(), Some(error)),
        };
        // A credential that may not list buckets can still serve those that are named.
        let is_reachable = store_error.as_ref().is_none_or(|error| !error.is_transient());
        let is_listed = store_error.is_none();
        let catalog = Arc::clone(&self.parts.catalog);
        let planner = Arc::clone(subscriber);
        let plan = move || {
            let mut covered = wanted::buckets(&catalog, &owner, &planner.source.name, &listed);
            let first_surplus = covered.iter().nth(most).cloned();
            let surplus = first_surplus.map_or(0, |first| covered.split_off(&first).len());
            (planner.due(&covered, &listed, is_listed), covered, listed, surplus)
        };
        let (due, covered, listed, surplus) = self.parts.pipeline.budgets().host_work.run(subscriber.owner, plan).await;

        let ends = Instant::now() + ROUND * 3 / 4;
        let mut listed = Some(listed);
        for bucket in due.iter().take_while(|_| is_reachable && Instant::now() < ends) {
            let next = Instant::now() + PACE;
            if let Some(families) = wanted::families(&self.parts.catalog, subscriber, bucket) {
                self.check(subscriber, &mut client, bucket, families, &mut listed).await;
            }
            tokio::time::sleep_until(next).await;
        }
        let too_many = (surplus > 0)
            .then(|| format!("the source looks after at most {most} buckets, and {surplus} more are covered"));
        let (status, is_settled) = subscriber.status(&covered, store_error.map(|error| error.to_string()).or(too_many));
        self.store_report(subscriber, status, is_settled.then_some(started)).await
    }

    async fn store_report(
        &self,
        subscriber: &Subscriber,
        status: SubscriptionStatus,
        settled_at: Option<Timestamp>,
    ) -> Result<(), StorageError> {
        let job = self.report(subscriber.owner, &subscriber.source.name).await?;
        let saved = &subscriber.store.saved;
        let before = job.state.as_ref().map_or(saved.subscribing_since, |report| report.settled_at);
        let settled_at = settled_at.filter(|at| at.duration_since(before) > REPORT_EVERY).unwrap_or(before);
        let had_error = job.state.as_ref().is_some_and(|old| old.status.store_error.is_some());
        if !had_error && let Some(error) = &status.store_error {
            tracing::warn!(source = %subscriber.source.name, error, "cannot list the buckets of a store");
        }
        job.with(Report { saved_at: saved.saved_at, status, settled_at })
            .save(&*self.parts.job_store, true)
            .await
            .map(drop)
    }
}

fn max_buckets(owner: &Tenant) -> usize {
    let sources = owner.sources.values().filter_map(|source| super::subscribes(source)).count();
    if owner.spec.trusted { usize::MAX } else { MAX_BUCKETS / sources.max(1) }
}

impl Subscriber {
    /// The buckets to look at, most urgent first: the newest of those that are unknown, and then the longest unchecked.
    fn due(&self, covered: &BTreeSet<String>, listed: &Buckets, is_listed: bool) -> Vec<String> {
        let mut known = self.known.lock();
        if is_listed {
            known.retain(|name, _| covered.contains(name));
        }
        let urgency = |name: &String| match (known.get(name), listed.get(name)) {
            (None, created) => Some((None, Reverse(created.copied()))),
            (Some(known), Some(created))
                if known.created != Some(*created)
                    && !known.outcome.as_ref().is_ok_and(|_| known.created.is_none()) =>
            {
                Some((None, Reverse(Some(*created))))
            }
            (Some(Known { outcome: Err(Trouble::Store(error)), checked, .. }), _)
                if !error.is_transient() && checked.elapsed() < RETRY_AFTER =>
            {
                None
            }
            (Some(known), _) => Some((Some(known.checked), Reverse(None))),
        };
        let mut due = Vec::from_iter(covered.iter().filter_map(|name| Some((urgency(name)?, name))));
        due.sort_unstable();
        due.into_iter().take((ROUND.as_millis() / PACE.as_millis()) as usize).map(|(_, name)| name.clone()).collect()
    }

    /// Returns the status, and whether every covered bucket that exists is subscribed.
    fn status(&self, covered: &BTreeSet<String>, store_error: Option<String>) -> (SubscriptionStatus, bool) {
        let known = self.known.lock();
        let mut status = SubscriptionStatus { store_error, ..SubscriptionStatus::default() };
        let mut is_settled = status.store_error.is_none();
        for bucket in covered {
            let outcome = known.get(bucket).map(|known| &known.outcome);
            is_settled &= matches!(outcome, Some(Ok(_) | Err(Trouble::Missing)));
            match outcome {
                None => status.unchecked += 1,
                Some(Ok(_)) => status.subscribed += 1,
                Some(Err(trouble)) => {
                    status.unsubscribed_total += 1;
                    if status.unsubscribed.len() < MAX_NAMED {
                        status.unsubscribed.push(Unsubscribed { bucket: bucket.clone(), reason: trouble.to_string() });
                    }
                }
            }
        }
        (status, is_settled)
    }
}
