//! Which node delivers which lane.
//!
//! Each node works out the same answer from the list of nodes, by rendezvous hashing, so a node that joins or leaves
//! moves only its own share. While they disagree, the lane's row decides.

use std::{
    sync::{
        Arc,
        atomic::{AtomicI64, Ordering::Relaxed},
    },
    time::{Duration, Instant},
};

use foldhash::HashMap;
use parking_lot::Mutex;
use tokio_util::sync::CancellationToken;

use super::{
    Node,
    columns::key_of,
    connection::values,
    notifications::Notification,
    session::Session,
    writer::{Done, Job},
};
use crate::{
    digest::Digest,
    storage::{LaneKey, Lease, LeasePurpose, Result, Settlement, StorageError},
};

/// How often a node looks for work by itself, in case a notification was lost.
const LOOK_INTERVAL: Duration = Duration::from_secs(1);
/// A lane that another node wants is left alone for this long.
const YIELD_DELAY: Duration = Duration::from_millis(500);

struct LeaseState {
    epoch: i64,
    purpose: LeasePurpose,
    lost: CancellationToken,
    recalled: CancellationToken,
}

#[derive(Default)]
pub struct Leases {
    /// A lease is here from before the database grants it until it is dropped.
    by_lane: Mutex<HashMap<LaneKey, Arc<LeaseState>>>,
    /// When another node last asked for each of these lanes.
    wanted: Mutex<HashMap<LaneKey, Instant>>,
    last_epoch: AtomicI64,
}

impl Leases {
    fn of(&self, lane: &LaneKey) -> Option<Arc<LeaseState>> {
        self.by_lane.lock().get(lane).cloned()
    }

    pub fn give_way(&self, lane: &LaneKey) {
        self.wanted.lock().insert(lane.clone(), Instant::now());
        if let Some(lease) = self.of(lane).filter(|lease| matches!(lease.purpose, LeasePurpose::Deliver(_))) {
            lease.lost.cancel();
        }
    }

    pub fn lose_all(&self) {
        self.by_lane.lock().values().for_each(|lease| lease.lost.cancel());
    }
}

struct HeldLease {
    node: Arc<Node>,
    session: Arc<Session>,
    lane: LaneKey,
    lease: Arc<LeaseState>,
}

impl Lease for HeldLease {
    fn is_valid(&self) -> bool {
        self.session.is_alive() && !self.lease.lost.is_cancelled()
    }

    fn lost(&self) -> &CancellationToken {
        &self.lease.lost
    }

    fn recalled(&self) -> &CancellationToken {
        &self.lease.recalled
    }
}

impl Drop for HeldLease {
    fn drop(&mut self) {
        let mut by_lane = self.node.leases.by_lane.lock();
        if by_lane.get(&self.lane).is_some_and(|lease| lease.epoch == self.lease.epoch) {
            by_lane.remove(&self.lane);
        }
        self.node.writer.queue(Job::Release(self.lane.clone(), self.lease.epoch));
    }
}

impl Node {
    pub(super) fn is_ours(&self, lane: &LaneKey) -> bool {
        self.owner(lane) == Some(self.id)
    }

    pub(super) fn owner(&self, lane: &LaneKey) -> Option<i64> {
        let members = self.members.read();
        if let [only] = members[..] {
            return Some(only);
        }
        let rank = |node: &&i64| {
            Digest::of_parts(&[&node.to_le_bytes(), &lane.tenant.0.to_le_bytes(), lane.target.as_bytes()]).to_u64()
        };
        members.iter().max_by_key(rank).copied()
    }

    pub(super) fn set_members(&self, mut members: Vec<i64>) {
        members.sort_unstable();
        if std::mem::replace(&mut *self.members.write(), members.clone()) != members {
            tracing::info!(nodes = members.len(), "the cluster has changed");
            let by_lane = self.leases.by_lane.lock();
            by_lane.iter().filter(|(lane, _)| !self.is_ours(lane)).for_each(|(_, lease)| lease.recalled.cancel());
            self.look_for_work.notify_one();
        }
    }

    pub(super) async fn acquire_lease(
        self: &Arc<Self>,
        lane: LaneKey,
        purpose: LeasePurpose,
    ) -> Result<Option<Box<dyn Lease>>> {
        let is_edit = matches!(purpose, LeasePurpose::Edit);
        if !is_edit && self.leases.wanted.lock().get(&lane).is_some_and(|at| at.elapsed() < YIELD_DELAY) {
            return Ok(None);
        }
        let session = self.session();
        let epoch = self.leases.last_epoch.fetch_add(1, Relaxed);
        let lease = Arc::new(LeaseState {
            epoch,
            purpose,
            lost: session.ended.child_token(),
            recalled: CancellationToken::new(),
        });
        self.leases.by_lane.lock().insert(lane.clone(), Arc::clone(&lease));
        if !self.is_ours(&lane) {
            lease.recalled.cancel();
        }
        // Made first, so that a lease whose outcome is never learnt is released too.
        let held = HeldLease { node: Arc::clone(self), session, lane: lane.clone(), lease };
        if matches!(self.writer.write(Job::Acquire(lane.clone(), epoch)).await?, Done::Applied) {
            return Ok(Some(Box::new(held)));
        }
        if is_edit {
            self.tell(Notification::Wanted(lane.tenant, lane.target));
        }
        Ok(None)
    }

    pub(super) async fn settle(&self, lane: LaneKey, settlements: Vec<Settlement>) -> Result<()> {
        let lost = || StorageError::Transient("the lane has moved to another node".to_owned());
        let lease = self.leases.of(&lane).ok_or_else(lost)?;
        let health =
            if let LeasePurpose::Deliver(health) = &lease.purpose { Some(health.lock().clone()) } else { None };
        let job =
            |settlements| Job::Settle { lane: lane.clone(), epoch: lease.epoch, settlements, health: health.clone() };
        let done = match self.writer.write(job(settlements)).await? {
            Done::Damaged(settlements) => self.replace_damaged_rows(&lane, Some(job(settlements))).await?,
            done => done,
        };
        if !matches!(done, Done::Applied) {
            lease.lost.cancel();
            return Err(lost());
        }
        Ok(())
    }

    pub(super) async fn keep_looking_for_work(&self) {
        let mut seen = HashMap::default();
        loop {
            let _ = tokio::time::timeout(LOOK_INTERVAL, self.look_for_work.notified()).await;
            self.leases.wanted.lock().retain(|_, at| at.elapsed() < YIELD_DELAY);
            let _ = self.look_into_intake().await;
            seen = self.look(&seen).await.unwrap_or_default();
        }
    }

    /// Wakes our lanes that have work, and repeats releases that failed. `seen` has their last positions.
    async fn look(&self, seen: &HashMap<LaneKey, i64>) -> Result<HashMap<LaneKey, i64>> {
        let sql = "SELECT tenant, target, CASE WHEN entries > 0 THEN last END, CASE WHEN owner = $1 THEN epoch END
                   FROM lanes WHERE entries > 0 OR owner = $1";
        let rows = self.readers.get(self).await?.query(sql, values![self.session().id]).await?;
        let mut busy = HashMap::default();
        for row in rows {
            let lane = key_of(&row)?;
            let held_epoch = self.leases.of(&lane).map(|lease| lease.epoch);
            if let Some(epoch) = row.get::<_, Option<i64>>(3).filter(|epoch| held_epoch != Some(*epoch)) {
                self.writer.queue(Job::Release(lane.clone(), epoch));
            }
            let Some(last) = row.get::<_, Option<i64>>(2) else { continue };
            if held_epoch.is_none() || seen.get(&lane) != Some(&last) {
                self.wake_if_ours(lane.clone(), last.cast_unsigned());
            }
            busy.insert(lane, last);
        }
        Ok(busy)
    }
}
