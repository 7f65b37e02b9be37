//! Syncs. Each lists a bucket through one target's rules, and may then remove the entries whose objects are gone.

mod keys;
mod prune;
mod run;

use std::sync::Arc;

use jiff::Timestamp;
use serde::{Deserialize, Serialize};

pub use self::prune::Memory;
use super::{
    Stores,
    client::check_bucket_name,
    feed::Access,
    job::{Job, JobId},
};
use crate::{
    api::{Condition, Invalid, Name, Reference, SourceKind, SyncRequest, SyncState, SyncStatus},
    catalog::{Tenant, random},
    control::ControlError,
    rule::{Rule, pattern::wildcard},
    storage::{JobKind, StorageError},
    targets::Target,
};

const MAX_PREFIX_BYTES: usize = 1024;

#[derive(Serialize, Deserialize)]
pub struct State {
    pub id: JobId,
    pub target: Reference,
    pub status: SyncStatus,
    /// The listing goes on after this key.
    after: Option<String>,
    /// Whether the listing is complete. Pruning starts only then.
    is_listed: bool,
}

impl State {
    fn end(&mut self, error: Option<String>) {
        self.status.state = if error.is_some() { SyncState::Failed } else { SyncState::Done };
        self.status.error = error;
        self.status.waiting = None;
        self.status.ended_at = Some(Timestamp::now());
    }
}

impl Stores {
    /// Checks a request, and gives the state that [`Self::start_sync`] takes.
    pub async fn plan_sync(
        &self,
        tenant: &Arc<Tenant>,
        target: &Arc<Target>,
        request: SyncRequest,
    ) -> Result<State, ControlError> {
        let SyncRequest { source, bucket, prefix, prune, check } = request;
        check_bucket_name(&bucket)?;
        if prefix.len() > MAX_PREFIX_BYTES {
            return Err(Invalid::new("prefix", format!("has at most {MAX_PREFIX_BYTES} bytes")).into());
        }
        let name = source.0.clone();
        let access = self.access(tenant, &name, &bucket).map_err(|reason| Invalid::new("source", reason))?;
        check_rules(&access, target, prune).map_err(Invalid::whole)?;
        if prune && let Some(reason) = self.chosen_key(&access, target, &[keys::example(&prefix)]).await? {
            return Err(Invalid::new("prune", reason).into());
        }
        let status = SyncStatus {
            state: SyncState::Running,
            source,
            bucket,
            prefix,
            prune,
            check,
            listed: 0,
            queued: 0,
            removed: 0,
            unidentified: 0,
            waiting: None,
            error: None,
            started_at: Timestamp::now(),
            ended_at: None,
        };
        Ok(State {
            id: JobId::from_le_bytes(random()),
            target: (&target.name).into(),
            status,
            after: None,
            is_listed: false,
        })
    }

    pub async fn start_sync(self: &Arc<Self>, tenant: &Tenant, state: State) -> Result<SyncStatus, ControlError> {
        let last = self.last_sync(tenant, &state.target).await?;
        let busy =
            ControlError::Conflict(format!("a sync into `{}` is running; wait for it or cancel it", state.target));
        if last.state.as_ref().is_some_and(|last| last.status.state == SyncState::Running) {
            return Err(busy);
        }
        let mut job = last.with(state);
        if !job.save(&*self.parts.job_store, false).await? {
            return Err(busy);
        }
        let status = job.state.status.clone();
        if self.is_ours(tenant.id, &job.state.target) {
            self.start_sync_task(job);
        }
        Ok(status)
    }

    pub async fn sync_status(&self, tenant: &Tenant, target: &Name) -> Result<SyncStatus, ControlError> {
        self.last_sync(tenant, target).await?.state.map(|state| state.status).ok_or_else(|| no_sync(target))
    }

    /// A sync that has ended stays as it is. Events that are already queued stay in the backlog.
    pub async fn cancel_sync(&self, tenant: &Tenant, target: &Name) -> Result<(), ControlError> {
        loop {
            let mut last = self.last_sync(tenant, target).await?;
            let mut state = last.state.take().ok_or_else(|| no_sync(target))?;
            if state.status.state != SyncState::Running {
                return Ok(());
            }
            state.end(Some("it was cancelled".to_owned()));
            let mut job = last.with(state);
            if job.save(&*self.parts.job_store, true).await? {
                self.running.stop(job.state.id);
                return Ok(());
            }
        }
    }

    async fn last_sync(&self, tenant: &Tenant, target: &Name) -> Result<Job<Option<State>>, StorageError> {
        Job::read(&*self.parts.job_store, JobKind::Sync, tenant.id, target).await
    }
}

fn no_sync(target: &Name) -> ControlError {
    ControlError::NotFound(format!("there has been no sync into `{target}` lately"))
}

/// The enabled rules that lead from the bucket to the target.
fn rules<'a>(access: &'a Access, target: &'a Target) -> impl Iterator<Item = &'a Arc<Rule>> {
    access.tenant.rules.values().filter(move |rule| {
        let spec = rule.spec();
        spec.target == target.name && spec.hears(&access.name) && wildcard(&spec.bucket, &access.bucket)
    })
}

/// Fails if the sync could only ever do nothing.
fn check_rules(access: &Access, target: &Target, prune: bool) -> Result<(), String> {
    let Access { bucket, name, .. } = access;
    if !target.common.enabled {
        return Err(format!("the target `{}` is disabled", target.name));
    }
    if prune && !target.keeps_rows() {
        return Err("`prune` needs a target with the format `mirror` or `namespace`".to_owned());
    }
    let unlisted: &[Condition] = match access.source.spec.kind {
        SourceKind::Minio => &[Condition::Tags],
        _ => &[Condition::Tags, Condition::ContentType, Condition::Metadata],
    };
    let needs_more = |rule: &Arc<Rule>| unlisted.iter().any(|condition| rule.spec().has(*condition));
    if rules(access, target).next().is_none() {
        Err(format!("no enabled rule leads from the bucket `{bucket}` of `{name}` to `{}`", target.name))
    } else if !prune && rules(access, target).all(needs_more) {
        Err("each of the target's rules tests tags, metadata or a content type that this store does not list"
            .to_owned())
    } else {
        Ok(())
    }
}
