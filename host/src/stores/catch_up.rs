//! Finds the objects that were uploaded while a bucket was not subscribed, and takes them in as its events.

use std::{collections::VecDeque, sync::Arc, time::Duration};

use jiff::{SignedDuration, Timestamp};
use serde::{Deserialize, Serialize};
use tokio::task::JoinHandle;
use tokio_util::sync::CancellationToken;

use super::{
    Stores,
    client::Listing,
    feed::{Access, Destination, Feed, Halt},
    job::{Job, JobId},
};
use crate::{
    api::{Name, SourceKind},
    catalog::{Claim, Tenant, random},
    id::TenantId,
    source::ListedObject,
    storage::JobKind,
};

/// How long the node that has stored the job has to subscribe the bucket and start it.
const HEAD_START: SignedDuration = SignedDuration::from_secs(15);
const RETRY_AFTER: Duration = Duration::from_secs(5);

#[derive(Serialize, Deserialize)]
pub struct State {
    pub id: JobId,
    /// The name that the source's owner uses.
    pub source: Name,
    bucket: String,
    /// The objects that were written from `since` to `until` are wanted. The first page of the listing sets `until`.
    since: Timestamp,
    until: Option<Timestamp>,
    after: Option<String>,
    pub not_before: Timestamp,
}

/// The job must be stored before the bucket is subscribed, so that no crash comes between the two.
pub fn job(owner: &Tenant, source: &Name, bucket: &str, since: Timestamp) -> Job<State> {
    let id = JobId::from_le_bytes(random());
    let not_before = Timestamp::now() + HEAD_START;
    let state =
        State { id, source: source.clone(), bucket: bucket.to_owned(), since, until: None, after: None, not_before };
    Job::new(JobKind::CatchUp, owner.id, &format!("{source}/{bucket}"), state)
}

impl Stores {
    pub(super) fn start_catch_up_task(self: &Arc<Self>, job: Job<State>) -> Option<JoinHandle<()>> {
        self.running.start(job.state.id, &self.parts.stopping, |stop| Arc::clone(self).catch_up(job, stop))
    }

    async fn catch_up(self: Arc<Self>, mut job: Job<State>, stop: CancellationToken) {
        loop {
            match self.list_missed(&mut job, &stop).await {
                Ok(false) => continue,
                Ok(true) => break,
                Err(Halt::Lost) => return,
                Err(Halt::Failed(reason)) => {
                    let State { source, bucket, .. } = &job.state;
                    tracing::warn!(%source, bucket, reason, "cannot look for objects from before a subscription");
                    if let Some(owner) = self.parts.catalog.by_id(job.owner) {
                        let error =
                            format!("objects that `{bucket}` got before its subscription may be missed: {reason}");
                        let _ = self
                            .parts
                            .history
                            .record_source_contact(owner.id, owner.known_as(source), Some(error))
                            .await;
                    }
                    break;
                }
                Err(Halt::Waiting(_) | Halt::Transient(_)) => {}
            }
            if stop.run_until_cancelled(tokio::time::sleep(RETRY_AFTER)).await.is_none() {
                return;
            }
        }
        // If this fails, the job runs once more from its last page.
        let _ = job.delete(&*self.parts.job_store).await;
    }

    /// Says whether the listing is complete.
    async fn list_missed(&self, job: &mut Job<State>, stop: &CancellationToken) -> Result<bool, Halt> {
        let tenant = self.access_of(job).await?.0.tenant;
        let _turn = stop.run_until_cancelled(tenant.quotas.catch_ups.take(1)).await.ok_or(Halt::Lost)?;
        let (first, _) = self.access_of(job).await?;
        let mut client = self.client_for(&first);
        let destination = Destination { target: None, salt: job.state.id, only_counts: false };
        let mut feed = Feed::begin(self, first.tenant.id, destination).await?;
        let mut listing =
            Listing::new(&first.bucket, "", job.state.after.clone(), first.source.spec.kind == SourceKind::Minio);
        loop {
            let objects = stop.run_until_cancelled(listing.next(&mut client)).await.ok_or(Halt::Lost)?;
            let mut objects = VecDeque::from(objects.map_err(|error| first.halt(error))?);
            let (access, claim) = self.access_of(job).await?;
            if !access.is_like(&first) || access.tenant.id != first.tenant.id {
                return Ok(false);
            }
            let at = listing.at.unwrap_or_default();
            // The store's time is cut to seconds.
            let wanted = job.state.since
                ..*job.state.until.get_or_insert(at.saturating_add(Duration::from_secs(1)).unwrap_or(at));
            objects.retain(|object| {
                wanted.contains(&object.modified)
                    && claim.as_ref().is_none_or(|claim| claim.admits(|| Some(object.modified)))
            });
            access.owner.count_events(objects.len()).map_err(|_| Halt::Waiting("the limit `events_per_second`"))?;
            while !objects.is_empty() {
                let snapshot = access.snapshot(at);
                let (taken, _) = feed
                    .queue(&access, &mut objects, move |object: &ListedObject| snapshot.creation(object).ok())
                    .await?;
                job.state.after = taken.last().map(|last| last.key.clone());
            }
            job.state.after.clone_from(&listing.after);
            if listing.is_complete {
                return Ok(true);
            }
            if !job.save(&*self.parts.job_store, false).await? {
                return Err(Halt::Lost);
            }
            if feed.is_stale() {
                return Ok(false);
            }
        }
    }

    /// The access of the tenant that gets the bucket's events now, with that tenant's claim if the source is shared.
    async fn access_of(&self, job: &Job<State>) -> Result<(Access, Option<Claim>), Halt> {
        let State { source, bucket, .. } = &job.state;
        if job.owner != TenantId::OPERATOR {
            return Ok((self.current_access(job.owner, source, bucket).await?, None));
        }
        let claim = self.parts.catalog.claims.read().covering(source, bucket).cloned();
        let claim = claim.ok_or_else(|| Halt::Failed("its claim has ended".to_owned()))?;
        Ok((self.current_access(claim.owner, &source.shared(), bucket).await?, Some(claim)))
    }
}
