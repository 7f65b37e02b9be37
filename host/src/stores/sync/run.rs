//! The task of one sync, and its listing.

use std::{collections::VecDeque, sync::Arc, time::Duration};

use tokio::{sync::OwnedSemaphorePermit, time::Instant};
use tokio_util::{sync::CancellationToken, task::AbortOnDropHandle};

use super::{State, check_rules, prune::Present};
use crate::{
    api::SourceKind,
    source::ListedObject,
    storage::LaneKey,
    stores::{
        Stores,
        client::Listing,
        feed::{Access, Destination, Feed, Halt, NO_ROOM},
        job::Job,
    },
    targets::Target,
};

/// A sync fills no more of a backlog than this, or half of it. So live events are neither refused nor held up for long.
const MAX_BACKLOG_BYTES: u64 = 8 << 20;
const ROOM_INTERVAL: Duration = Duration::from_millis(50);
/// After this long without room, a sync lets go of the page that it holds.
const ROOM_PATIENCE: Duration = Duration::from_secs(3);
const WAIT_INTERVAL: Duration = Duration::from_secs(1);
/// How many tries in a row may fail. The pause after each is twice as long as the one before.
const MAX_FAILURES: u32 = 6;
const FIRST_PAUSE: Duration = Duration::from_millis(500);
/// How many listed objects are run through the filters, to find out whether a filter chooses their keys.
const PROBED_OBJECTS: usize = 10;

pub struct Run {
    pub stores: Arc<Stores>,
    pub job: Job<State>,
    pub stop: CancellationToken,
    /// `None` if this task has not seen the listing from its start.
    pub present: Option<Present>,
    pub failures: u32,
}

impl Stores {
    pub(in crate::stores) fn start_sync_task(self: &Arc<Self>, job: Job<State>) {
        let is_fresh = job.state.after.is_none() && !job.state.is_listed;
        let present = (job.state.status.prune && is_fresh).then(|| Present::new(&self.sync_memory));
        self.running.start(job.state.id, &self.parts.stopping, |stop| {
            Run { stores: Arc::clone(self), job, stop, present, failures: 0 }.run()
        });
    }
}

impl Run {
    async fn run(mut self) {
        let error = loop {
            let result = match &self.job.state {
                State { is_listed: false, .. } => self.list().await,
                State { status, .. } if status.prune => match self.prune().await {
                    Ok(()) => break None,
                    halted => halted,
                },
                _ => break None,
            };
            let (waiting, pause) = match result {
                Ok(()) => continue,
                Err(Halt::Lost) => return,
                Err(Halt::Failed(reason)) => break Some(reason),
                Err(Halt::Transient(reason)) if self.failures + 1 >= MAX_FAILURES => break Some(reason),
                Err(Halt::Transient(reason)) => {
                    self.failures += 1;
                    (format!("another try, since {reason}"), FIRST_PAUSE * (1 << (self.failures - 1)))
                }
                Err(Halt::Waiting(what)) => (what.to_owned(), WAIT_INTERVAL),
            };
            if let Err(Halt::Lost) = self.wait(waiting, pause).await {
                return;
            }
        };
        self.job.state.end(error);
        // If this fails, the job is started again from what is stored.
        let _ = self.job.save(&*self.stores.parts.job_store, true).await;
    }

    pub async fn wait(&mut self, what: String, pause: Duration) -> Result<(), Halt> {
        self.job.state.status.waiting = Some(what);
        let saved = self.save().await;
        self.unless_stopped(tokio::time::sleep(pause)).await.and(saved)
    }

    pub async fn save(&mut self) -> Result<(), Halt> {
        if self.job.save(&*self.stores.parts.job_store, false).await? { Ok(()) } else { Err(Halt::Lost) }
    }

    pub async fn unless_stopped<T>(&self, work: impl Future<Output = T>) -> Result<T, Halt> {
        self.stop.run_until_cancelled(work).await.ok_or(Halt::Lost)
    }

    /// The access and the target under the newest settings, which may no longer allow the sync.
    pub async fn access(&self) -> Result<(Access, Arc<Target>), Halt> {
        if self.stop.is_cancelled() {
            return Err(Halt::Lost);
        }
        let State { target, status, .. } = &self.job.state;
        let access = self.stores.current_access(self.job.owner, &status.source, &status.bucket).await?;
        let target = access
            .tenant
            .target(target)
            .cloned()
            .ok_or_else(|| Halt::Failed(format!("the target `{target}` is gone")))?;
        check_rules(&access, &target, status.prune).map_err(Halt::Failed)?;
        Ok((access, target))
    }

    /// Only a few of a tenant's syncs go on at once.
    pub async fn turn(&mut self, access: &Access) -> Result<Option<OwnedSemaphorePermit>, Halt> {
        let mut turn = std::pin::pin!(access.tenant.quotas.syncs.take(1));
        if let Ok(turn) = tokio::time::timeout(WAIT_INTERVAL, &mut turn).await {
            return Ok(turn);
        }
        self.wait("the tenant's other syncs".to_owned(), Duration::ZERO).await?;
        self.unless_stopped(turn).await
    }

    pub fn destination(&self) -> Destination {
        let State { id, target, status, .. } = &self.job.state;
        Destination { target: Some(target.0.clone()), salt: *id, only_counts: status.check }
    }

    pub async fn wait_for_room(&self, access: &Access) -> Result<(), Halt> {
        let State { target, status, .. } = &self.job.state;
        let limits = &access.tenant.limits;
        let allowed =
            MAX_BACKLOG_BYTES.min(limits.backlog_bytes / 2).min(limits.total_backlog_bytes.unwrap_or(u64::MAX) / 4);
        let lane = LaneKey { tenant: access.tenant.id, target: target.0.clone() };
        let gives_up = Instant::now() + if status.waiting.is_some() { Duration::ZERO } else { ROOM_PATIENCE };
        while !status.check && self.stores.parts.outbox.backlog(lane.clone()).await?.bytes > allowed {
            if Instant::now() >= gives_up {
                return Err(Halt::Waiting(NO_ROOM));
            }
            self.unless_stopped(tokio::time::sleep(ROOM_INTERVAL)).await?;
        }
        Ok(())
    }

    /// Lists on from the last key, until the listing is complete or should begin anew.
    async fn list(&mut self) -> Result<(), Halt> {
        let (before, _) = self.access().await?;
        self.wait_for_room(&before).await?;
        let _turn = self.turn(&before).await?;
        let (first, target) = self.access().await?;
        let stores = Arc::clone(&self.stores);
        let mut feed = Feed::begin(&stores, first.tenant.id, self.destination()).await?;
        let mut client = stores.client_for(&first);
        let State { status, after, .. } = &self.job.state;
        let mut listing =
            Listing::new(&first.bucket, &status.prefix, after.clone(), first.source.spec.kind == SourceKind::Minio);
        let mut page = self.unless_stopped(listing.next(&mut client)).await?.map_err(|error| first.halt(error))?;
        let probed = &page[..page.len().min(PROBED_OBJECTS)];
        if status.prune
            && let Some(reason) = stores.chosen_key(&first, &target, probed).await?
        {
            return Err(Halt::Failed(reason));
        }
        loop {
            let is_complete = listing.is_complete;
            let at = listing.at.unwrap_or_default();
            // A stale listing begins anew after its last object. An empty page has none, so the listing goes on.
            let goes_on = !is_complete && (page.is_empty() || !feed.is_stale());
            let fetch = async move {
                let page = listing.next(&mut client).await;
                (listing, client, page)
            };
            // The next page is fetched while this one is queued.
            let next = goes_on.then(|| AbortOnDropHandle::new(tokio::spawn(fetch)));
            self.queue_page(&mut feed, &first, page, at).await?;
            self.job.state.is_listed = is_complete;
            self.save().await?;
            let Some(next) = next else { return Ok(()) };
            let fetched;
            (listing, client, fetched) =
                self.unless_stopped(next).await?.map_err(|error| Halt::Transient(error.to_string()))?;
            page = fetched.map_err(|error| first.halt(error))?;
        }
    }

    async fn queue_page(
        &mut self,
        feed: &mut Feed<'_>,
        first: &Access,
        page: Vec<ListedObject>,
        at: jiff::Timestamp,
    ) -> Result<(), Halt> {
        let mut objects = VecDeque::from(page);
        loop {
            let (access, _) = self.access().await?;
            if !access.is_like(first) {
                return Err(Halt::Waiting("a new connection to the store"));
            }
            if objects.is_empty() {
                return Ok(());
            }
            self.wait_for_room(&access).await?;
            let snapshot = access.snapshot(at);
            let (taken, queued) =
                feed.queue(&access, &mut objects, move |object| snapshot.creation(object).ok()).await?;
            if let Some(present) = &mut self.present {
                present.extend(&taken);
            }
            let state = &mut self.job.state;
            state.after = taken.last().map(|last| last.key.clone());
            state.status.listed += taken.len() as u64;
            state.status.queued += queued;
            state.status.waiting = None;
            self.failures = 0;
        }
    }
}
