//! Alerts. One node looks at the lanes in rounds, and sends the notices that are due.
//!
//! A notice goes straight to its target, past the lane. So it is never an event or a dead letter, and cannot cause
//! another alert. Each step of an episode is stored only if the episode is still as it was read, so two nodes that both
//! take a round never send the same notice.

mod episode;
mod plan;

use std::{collections::HashMap, sync::Arc, time::Duration};

use futures_util::{StreamExt, TryStreamExt, stream};
use jiff::Timestamp;
use tokio::{task::JoinHandle, time::Instant};

use self::{
    episode::{Episode, Phase},
    plan::{AlertId, Plan},
};
use super::Health;
use crate::{
    api::AlertStatus,
    catalog::{Alert, Tenant, to_json},
    delivery::reason_for_tenant,
    id::TenantId,
    storage::{JobKind, JobRow, JobSwap, Jobs, LaneKey, StorageError},
    targets::{Link, Target},
};

const SHORTEST_PAUSE: Duration = Duration::from_secs(1);
/// The pause after a round is this many times as long as the round took to read and plan.
const PAUSE_FACTOR: u32 = 4;
const SWAPS_AT_ONCE: usize = 32;
/// How long a node may take, beside the target's timeout, to store that it has sent a notice.
const CLAIM_MARGIN: Duration = Duration::from_secs(10);

/// What one node remembers between its rounds.
#[derive(Default)]
struct Rounds {
    /// Whether no episode was stored when the last round ended.
    is_clear: bool,
    sending: HashMap<AlertId, JoinHandle<()>>,
    pause: Duration,
}

impl Health {
    pub async fn keep_alerting(self: Arc<Self>) {
        // The node that would deliver this lane takes the rounds.
        let duty = LaneKey { tenant: TenantId::OPERATOR, target: "alerts".parse().expect("it is a valid name") };
        let mut rounds = Rounds::default();
        loop {
            tokio::time::sleep(std::mem::take(&mut rounds.pause).max(SHORTEST_PAUSE)).await;
            if !self.parts.cluster.is_ours(&duty) {
                rounds.is_clear = false;
            } else if let Err(error) = self.round(&mut rounds).await {
                tracing::debug!(%error, "cannot look at the alerts");
            }
        }
    }

    async fn round(self: &Arc<Self>, rounds: &mut Rounds) -> Result<(), StorageError> {
        if rounds.is_clear && !self.parts.catalog.has_alerts() {
            return Ok(());
        }
        let started = Instant::now();
        rounds.sending.retain(|_, task| !task.is_finished());
        let rows = self.parts.job_store.jobs(JobKind::Alert, Jobs::All).await?;
        let has_rows = !rows.is_empty();
        // An episode may be of an alert, or about a tenant, that another node has only just saved.
        self.parts.sync.catch_up(Duration::ZERO).await?;
        let mut owners = self.parts.catalog.everyone();
        // The episodes of a tenant whose alerts this node is still loading must not pass for left-overs.
        let behind = Vec::from_iter(owners.iter().filter(|owner| owner.is_behind()).map(|owner| owner.id));
        owners.retain(|owner| !owner.alerts.is_empty());
        let reports = self.parts.delivery.reports().await?;
        let make_plan = move || Plan::new(&owners, &reports, rows, Timestamp::now());
        let Plan { mut swaps, due, .. } =
            self.parts.pipeline.budgets().host_work.run(TenantId::OPERATOR, make_plan).await;
        swaps.retain(|swap| !behind.contains(&swap.owner));
        rounds.is_clear = !has_rows && swaps.is_empty();
        rounds.pause = started.elapsed() * PAUSE_FACTOR;

        for (id, episodes) in due {
            if !rounds.sending.contains_key(&id) && !self.senders.is_closed() {
                rounds.sending.insert(id.clone(), self.senders.spawn(Arc::clone(self).send_all(id, episodes)));
            }
        }
        let swaps = stream::iter(swaps).map(|swap| self.parts.job_store.swap_job(JobKind::Alert, swap));
        swaps.buffer_unordered(SWAPS_AT_ONCE).try_for_each(|_| std::future::ready(Ok(()))).await
    }

    /// Sends one alert's notices in order. After the first failure, the rest are left to a later round.
    async fn send_all(self: Arc<Self>, (owner, name): AlertId, episodes: Vec<(JobRow, Episode)>) {
        let mut link = None;
        for (row, episode) in episodes {
            let Some(owner) = self.parts.catalog.by_id(owner).filter(|_| !self.senders.is_closed()) else { return };
            let Some(Ok(target)) = owner.alerts.get(&name).map(|alert| target_of(&owner, alert)) else { return };
            let fresh = self.parts.delivery.link(&owner, target);
            // The connection is kept for as long as the settings stay.
            link.take_if(|link: &mut Link| {
                !Arc::ptr_eq(&link.target, target) || link.dialer.egress != fresh.dialer.egress
            });
            let link = link.get_or_insert(fresh);
            if self.send(link, row, episode).await != Ok(true) {
                return;
            }
        }
    }

    /// Says whether the target has confirmed the notice.
    async fn send(&self, link: &Link, row: JobRow, episode: Episode) -> Result<bool, StorageError> {
        let Some((id, notice)) = episode.notice() else { return Ok(true) };
        let JobRow { owner, key, body } = row;
        let swap = |old, new| {
            self.parts
                .job_store
                .swap_job(JobKind::Alert, JobSwap { is_finished: false, owner, key: key.clone(), old: Some(old), new })
        };
        let timeout = link.target.common.timeout();
        let claimed =
            to_json(&Episode { not_before: Some(Timestamp::now() + timeout + CLAIM_MARGIN), ..episode.clone() });
        if !swap(body, Some(claimed.clone())).await? {
            return Ok(false);
        }
        let entry = format!("{}/{}/{}", notice.about.tenant, notice.about.target, notice.about.alert);
        // The link's own timeout leaves out the wait for a free connection, which the claim must cover too.
        let sending = self.parts.delivery.notify(owner, link, link.target.notice(id, &entry, &to_json(&notice).into()));
        let answer = tokio::time::timeout(timeout + CLAIM_MARGIN / 2, sending).await;
        let error = match &answer {
            Ok(answer) => answer.describe().1,
            Err(_) => Some("the tenant has no connection to spare"),
        };
        let next = match error {
            None => episode.sent(),
            Some(error) => {
                if episode.failures == 0 {
                    tracing::warn!(alert = %episode.name, target_name = %link.target.name, error, "cannot send a notice");
                }
                Some(episode.failed(reason_for_tenant(&link.target.name, error.to_owned()), Timestamp::now()))
            }
        };
        Ok(swap(claimed, next.as_ref().map(to_json)).await? && error.is_none())
    }

    pub async fn alert_status(&self, owner: &Tenant, alert: &Alert) -> Result<AlertStatus, StorageError> {
        let rows = self.parts.job_store.jobs(JobKind::Alert, Jobs::Of(owner.id)).await?;
        let name = alert.name.clone();
        let read = move || {
            let all = rows.iter().filter_map(|row| serde_json::from_str::<Episode>(&row.body).ok());
            let mut episodes = Vec::from_iter(all.filter(|episode| episode.name == name));
            episodes.sort_by_key(|episode| episode.about.since);
            episodes
        };
        let episodes = self.parts.pipeline.budgets().host_work.run(owner.id, read).await;
        let last_error =
            target_of(owner, alert).err().or_else(|| episodes.iter().find_map(|episode| episode.last_error.clone()));
        let firing = episodes.into_iter().filter(|episode| matches!(episode.phase, Phase::Fired | Phase::Firing));
        Ok(AlertStatus { firing: firing.map(|episode| episode.about).collect(), last_error })
    }

    /// Sends no further notice, and waits up to `grace` for those on their way, so that they are not sent again.
    pub async fn stop_alerting(&self, grace: Duration) {
        self.senders.close();
        let _ = tokio::time::timeout(grace, self.senders.wait()).await;
    }
}

/// Where the alert's notices go, or why they must wait.
fn target_of<'a>(owner: &'a Tenant, alert: &Alert) -> Result<&'a Arc<Target>, String> {
    let name = &alert.spec.target;
    if owner.is_paused(name) {
        return Err(format!("the target `{name}` is paused, disabled or broken, so notices wait"));
    }
    owner
        .target(name)
        .ok_or_else(|| format!("the target `{name}` is no longer shared with the tenant, so notices wait"))
}
