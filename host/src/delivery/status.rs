//! How a lane is doing.

use jiff::Timestamp;
use serde::Serialize;

use super::{Delivery, Trouble, reason_for_tenant};
use crate::{
    catalog::Tenant,
    model::Name,
    store::{Backlog, LaneKey, StoreError},
};

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize)]
#[serde(rename_all = "lowercase")]
pub enum State {
    Idle,
    Sending,
    Down,
    Paused,
}

#[derive(Debug, Serialize)]
pub struct Status {
    pub state: State,
    pub backlog: u64,
    pub backlog_bytes: u64,
    pub oldest_age_seconds: Option<u64>,
    pub shed: u64,
    pub last_error: Option<String>,
    pub last_error_at: Option<Timestamp>,
}

impl Status {
    fn new(backlog: &Backlog, trouble: Trouble, held: bool) -> Self {
        let state = match backlog.entries {
            _ if held => State::Paused,
            0 => State::Idle,
            _ if trouble.failing => State::Down,
            _ => State::Sending,
        };
        // An error is news until the backlog that met it has got through.
        let (last_error_at, last_error) = trouble.last_error.filter(|_| trouble.failing || backlog.entries > 0).unzip();
        let age = |oldest: Timestamp| Timestamp::now().duration_since(oldest).as_secs().max(0) as u64;
        Self {
            state,
            backlog: backlog.entries,
            backlog_bytes: backlog.bytes,
            oldest_age_seconds: backlog.oldest.map(age),
            shed: backlog.shed,
            last_error,
            last_error_at,
        }
    }
}

impl Delivery {
    fn trouble(&self, key: &LaneKey) -> Trouble {
        self.lanes.lock().get(key).map(|handle| handle.trouble.lock().clone()).unwrap_or_default()
    }

    pub async fn status(&self, tenant: &Tenant, target: &Name) -> Result<Status, StoreError> {
        if tenant.is_operator() {
            return self.shared_status(&target.shared(), tenant.holds(target)).await;
        }
        let key = LaneKey { tenant: tenant.id, target: target.clone() };
        let status =
            Status::new(&self.pipeline.store.backlog(key.clone()).await?, self.trouble(&key), tenant.holds(target));
        Ok(Status { last_error: status.last_error.map(|reason| reason_for_tenant(target, reason)), ..status })
    }

    /// The sum of every tenant's lane to a shared target.
    async fn shared_status(&self, target: &Name, held: bool) -> Result<Status, StoreError> {
        let (mut total, mut worst) = (Backlog::default(), Trouble::default());
        for (key, backlog) in self.pipeline.store.backlogs().await?.iter().filter(|(key, _)| key.target == *target) {
            (total.entries, total.bytes) = (total.entries + backlog.entries, total.bytes + backlog.bytes);
            (total.shed, total.oldest) =
                (total.shed + backlog.shed, total.oldest.into_iter().chain(backlog.oldest).min());
            worst =
                std::cmp::max_by_key(worst, self.trouble(key), |trouble| (trouble.failing, trouble.last_error.clone()));
        }
        Ok(Status::new(&total, worst, held))
    }

    /// Each lane that has a backlog or has shed, with its tenant's name.
    pub async fn statuses(&self) -> Result<Vec<(Name, Status)>, StoreError> {
        let status = |(key, backlog): (LaneKey, Backlog)| {
            let tenant = self.catalog.by_id(key.tenant)?;
            Some((tenant.name.clone(), Status::new(&backlog, self.trouble(&key), tenant.holds(&key.target))))
        };
        Ok(self.pipeline.store.backlogs().await?.into_iter().filter_map(status).collect())
    }
}
