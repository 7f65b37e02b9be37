//! Work that outlasts a restart: its stored state, and the task that this node runs for it.

use std::{collections::HashMap, sync::Arc};

use jiff::{SignedDuration, Timestamp};
use parking_lot::Mutex;
use serde::{Serialize, de::DeserializeOwned};
use tokio_util::sync::CancellationToken;

use super::{Stores, catch_up, sync};
use crate::{
    catalog::to_json,
    id::TenantId,
    storage::{JobKind, JobRow, JobStore, JobSwap, Jobs, StorageError},
};

/// How long the result of a sync is shown.
const RESULTS_KEPT: SignedDuration = SignedDuration::from_hours(30 * 24);

/// A job's state, with the row that it was last read or stored as.
pub struct Job<State> {
    pub state: State,
    pub owner: TenantId,
    kind: JobKind,
    key: String,
    stored: Option<String>,
}

impl<State: Serialize + DeserializeOwned> Job<State> {
    /// A job that is not stored yet.
    pub fn new(kind: JobKind, owner: TenantId, key: &str, state: State) -> Self {
        Self { state, owner, kind, key: key.to_owned(), stored: None }
    }

    /// The job's state is `None` if there is no row, or one that cannot be read.
    pub async fn read(
        store: &dyn JobStore,
        kind: JobKind,
        owner: TenantId,
        key: &str,
    ) -> Result<Job<Option<State>>, StorageError> {
        let stored = store.jobs(kind, Jobs::One(owner, key.to_owned())).await?.pop().map(|row| row.body);
        let state = stored.as_deref().and_then(|body| serde_json::from_str(body).ok());
        Ok(Job { state, owner, kind, key: key.to_owned(), stored })
    }

    fn of_row(kind: JobKind, JobRow { owner, key, body }: JobRow) -> Option<Self> {
        Some(Self { state: serde_json::from_str(&body).ok()?, owner, kind, key, stored: Some(body) })
    }

    /// Returns `false` and stores nothing if the row has changed meanwhile. The job is then someone else's.
    pub async fn save(&mut self, store: &dyn JobStore, is_finished: bool) -> Result<bool, StorageError> {
        let new = Some(to_json(&self.state));
        Ok(new == self.stored || self.swap(store, new, is_finished).await?)
    }
}

impl<State> Job<State> {
    /// The same row, with a state that is not stored yet.
    pub fn with<Other>(self, state: Other) -> Job<Other> {
        let Self { owner, kind, key, stored, .. } = self;
        Job { state, owner, kind, key, stored }
    }

    pub async fn delete(&mut self, store: &dyn JobStore) -> Result<bool, StorageError> {
        Ok(self.stored.is_none() || self.swap(store, None, true).await?)
    }

    async fn swap(
        &mut self,
        store: &dyn JobStore,
        new: Option<String>,
        is_finished: bool,
    ) -> Result<bool, StorageError> {
        let swap = JobSwap {
            owner: self.owner,
            key: self.key.clone(),
            old: self.stored.clone(),
            new: new.clone(),
            is_finished,
        };
        let is_swapped = store.swap_job(self.kind, swap).await?;
        if is_swapped {
            self.stored = new;
        }
        Ok(is_swapped)
    }
}

/// Each job's own number, which tells it from an earlier one under the same key.
pub type JobId = u64;

/// The jobs that have a task on this node. A task is asked to stop and not aborted, so that it leaves no commit open.
#[derive(Default)]
pub struct Running(Arc<Mutex<HashMap<JobId, CancellationToken>>>);

impl Running {
    pub fn stop(&self, id: JobId) {
        self.0.lock().get(&id).into_iter().for_each(CancellationToken::cancel);
    }

    /// Does nothing if the job has a task. `work` gets the token that asks it to stop.
    pub fn start<Work>(
        &self,
        id: JobId,
        stopping: &CancellationToken,
        work: impl FnOnce(CancellationToken) -> Work,
    ) -> Option<tokio::task::JoinHandle<()>>
    where
        Work: Future<Output = ()> + Send + 'static,
    {
        let stop = stopping.child_token();
        let mut tasks = self.0.lock();
        let std::collections::hash_map::Entry::Vacant(place) = tasks.entry(id) else { return None };
        place.insert(stop.clone());
        let tasks = Arc::clone(&self.0);
        let work = work(stop);
        Some(tokio::spawn(async move {
            // In a task of its own, so that a job whose task has panicked is started anew.
            let _ = tokio::spawn(work).await;
            tasks.lock().remove(&id);
        }))
    }
}

impl Stores {
    pub(super) async fn start_jobs(self: &Arc<Self>) -> Result<(), StorageError> {
        let store = &*self.parts.job_store;
        let mut unwanted = self.running.0.lock().clone();
        let syncs = store.jobs(JobKind::Sync, Jobs::Unfinished).await?;
        for job in syncs.into_iter().filter_map(|row| Job::<sync::State>::of_row(JobKind::Sync, row)) {
            if self.is_ours(job.owner, &job.state.target) {
                unwanted.remove(&job.state.id);
                self.start_sync_task(job);
            }
        }
        let catch_ups = store.jobs(JobKind::CatchUp, Jobs::Unfinished).await?;
        for job in catch_ups.into_iter().filter_map(|row| Job::<catch_up::State>::of_row(JobKind::CatchUp, row)) {
            if Timestamp::now() < job.state.not_before {
                // A new job is left to the node that has stored it, which may be this one.
                unwanted.remove(&job.state.id);
            } else if self.is_ours(job.owner, &job.state.source) {
                unwanted.remove(&job.state.id);
                self.start_catch_up_task(job);
            }
        }
        unwanted.values().for_each(CancellationToken::cancel);
        Ok(())
    }

    /// Deletes the old results of syncs, and the rows of tenants and sources that are gone.
    pub(super) async fn delete_old_jobs(&self) -> Result<(), StorageError> {
        let store = &*self.parts.job_store;
        for kind in [JobKind::Sync, JobKind::Subscriptions] {
            for JobRow { owner, key, body } in store.jobs(kind, Jobs::All).await? {
                let is_needed = self.parts.catalog.by_id(owner).is_some_and(|tenant| match kind {
                    JobKind::Sync => serde_json::from_str(&body).is_ok_and(|sync::State { status, .. }| {
                        status.ended_at.is_none_or(|ended| Timestamp::now().duration_since(ended) < RESULTS_KEPT)
                    }),
                    _ => tenant.sources.contains_key(&*key),
                });
                if !is_needed {
                    store.swap_job(kind, JobSwap { owner, key, old: Some(body), new: None, is_finished: true }).await?;
                }
            }
        }
        Ok(())
    }
}
