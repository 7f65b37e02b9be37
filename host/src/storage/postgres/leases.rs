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
    books::key_of,
    connection::values,
    life::Life,
    notices::Notice,
    writer::{Done, Job},
};
use crate::{
    digest::Digest,
    storage::{LaneKey, Lease, Purpose, Result, Settlement, StoreError},
};

/// For a lost notice.
const LOOK_INTERVAL: Duration = Duration::from_secs(1);
/// A lane that another node wants is left alone for this long.
const COURTESY: Duration = Duration::from_millis(500);

struct Claim {
    epoch: i64,
    purpose: Purpose,
    lost: CancellationToken,
    recalled: CancellationToken,
}

#[derive(Default)]
pub struct Leases {
    /// From before a claim is made until its lease is dropped.
    claims: Mutex<HashMap<LaneKey, Arc<Claim>>>,
    wanted: Mutex<HashMap<LaneKey, Instant>>,
    last_epoch: AtomicI64,
}

impl Leases {
    fn of(&self, lane: &LaneKey) -> Option<Arc<Claim>> {
        self.claims.lock().get(lane).cloned()
    }

    pub fn give_way(&self, lane: &LaneKey) {
        self.wanted.lock().insert(lane.clone(), Instant::now());
        if let Some(claim) = self.of(lane).filter(|claim| matches!(claim.purpose, Purpose::Deliver(_))) {
            claim.lost.cancel();
        }
    }

    pub fn lose_all(&self) {
        self.claims.lock().values().for_each(|claim| claim.lost.cancel());
    }
}

struct Held {
    node: Arc<Node>,
    life: Arc<Life>,
    lane: LaneKey,
    claim: Arc<Claim>,
}

impl Lease for Held {
    fn holds(&self) -> bool {
        self.life.goes_on() && !self.claim.lost.is_cancelled()
    }

    fn lost(&self) -> &CancellationToken {
        &self.claim.lost
    }

    fn recalled(&self) -> &CancellationToken {
        &self.claim.recalled
    }
}

impl Drop for Held {
    fn drop(&mut self) {
        let mut claims = self.node.leases.claims.lock();
        if claims.get(&self.lane).is_some_and(|claim| claim.epoch == self.claim.epoch) {
            claims.remove(&self.lane);
        }
        self.node.writer.queue(Job::Release(self.lane.clone(), self.claim.epoch));
    }
}

impl Node {
    pub(super) fn is_ours(&self, lane: &LaneKey) -> bool {
        let members = self.members.read();
        if let [only] = members[..] {
            return only == self.id;
        }
        let rank = |node: &&i64| {
            Digest::of_parts(&[&node.to_le_bytes(), &lane.tenant.0.to_le_bytes(), lane.target.as_bytes()]).to_u64()
        };
        members.iter().max_by_key(rank) == Some(&self.id)
    }

    pub(super) fn set_members(&self, mut members: Vec<i64>) {
        members.sort_unstable();
        if std::mem::replace(&mut *self.members.write(), members.clone()) != members {
            tracing::info!(nodes = members.len(), "the cluster has changed");
            let claims = self.leases.claims.lock();
            claims.iter().filter(|(lane, _)| !self.is_ours(lane)).for_each(|(_, claim)| claim.recalled.cancel());
            self.look_for_work.notify_one();
        }
    }

    pub(super) async fn claim(self: &Arc<Self>, lane: LaneKey, purpose: Purpose) -> Result<Option<Box<dyn Lease>>> {
        let is_edit = matches!(purpose, Purpose::Edit);
        if !is_edit && self.leases.wanted.lock().get(&lane).is_some_and(|at| at.elapsed() < COURTESY) {
            return Ok(None);
        }
        let (life, epoch) = (self.life(), self.leases.last_epoch.fetch_add(1, Relaxed));
        let claim =
            Arc::new(Claim { epoch, purpose, lost: life.ended.child_token(), recalled: CancellationToken::new() });
        self.leases.claims.lock().insert(lane.clone(), Arc::clone(&claim));
        if !self.is_ours(&lane) {
            claim.recalled.cancel();
        }
        // Made first, so that a claim whose outcome is never learnt is released too.
        let held = Held { node: Arc::clone(self), life, lane: lane.clone(), claim };
        if matches!(self.writer.write(Job::Claim(lane.clone(), epoch)).await?, Done::Applied) {
            return Ok(Some(Box::new(held)));
        }
        if is_edit {
            self.tell(Notice::Wanted(lane.tenant, lane.target));
        }
        Ok(None)
    }

    pub(super) async fn settle(&self, lane: LaneKey, settlements: Vec<Settlement>) -> Result<()> {
        let lost = || StoreError("the lane has moved to another node".to_owned());
        let claim = self.leases.of(&lane).ok_or_else(lost)?;
        let vitals = if let Purpose::Deliver(vitals) = &claim.purpose { Some(vitals.lock().clone()) } else { None };
        let job =
            |settlements| Job::Settle { lane: lane.clone(), epoch: claim.epoch, settlements, vitals: vitals.clone() };
        let done = match self.writer.write(job(settlements)).await? {
            Done::Damaged(settlements) => self.replace_damaged_rows(&lane, Some(job(settlements))).await?,
            done => done,
        };
        if !matches!(done, Done::Applied) {
            claim.lost.cancel();
            return Err(lost());
        }
        Ok(())
    }

    pub(super) async fn keep_looking_for_work(&self) {
        let mut seen = HashMap::default();
        loop {
            let _ = tokio::time::timeout(LOOK_INTERVAL, self.look_for_work.notified()).await;
            self.leases.wanted.lock().retain(|_, at| at.elapsed() < COURTESY);
            seen = self.look(&seen).await.unwrap_or_default();
        }
    }

    /// Wakes our lanes that have work, and repeats releases that failed. `seen` has their last positions.
    async fn look(&self, seen: &HashMap<LaneKey, i64>) -> Result<HashMap<LaneKey, i64>> {
        let sql = "SELECT tenant, target, CASE WHEN entries > 0 THEN last END, CASE WHEN owner = $1 THEN epoch END
                   FROM lanes WHERE entries > 0 OR owner = $1";
        let (rows, mut busy) =
            (self.readers.get(self).await?.query(sql, values![self.life().id]).await?, HashMap::default());
        for row in rows {
            let lane = key_of(&row)?;
            let claimed = self.leases.of(&lane).map(|claim| claim.epoch);
            if let Some(epoch) = row.get::<_, Option<i64>>(3).filter(|epoch| claimed != Some(*epoch)) {
                self.writer.queue(Job::Release(lane.clone(), epoch));
            }
            let Some(last) = row.get::<_, Option<i64>>(2) else { continue };
            if claimed.is_none() || seen.get(&lane) != Some(&last) {
                self.wake_if_ours(lane.clone(), last.cast_unsigned());
            }
            busy.insert(lane, last);
        }
        Ok(busy)
    }
}
