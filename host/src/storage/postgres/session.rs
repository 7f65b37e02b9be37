//! A stretch of time in which a node is in touch with the database. Its connections and its leases end with it.

use std::time::{Duration, Instant, SystemTime};

use parking_lot::Mutex;
use tokio_util::sync::CancellationToken;

use crate::storage::objects::ObjectIndex;

/// After this long without a renewal, by the database's clock, the other nodes take over.
pub const LEASE: Duration = Duration::from_secs(10);
/// The node itself gives up this much sooner.
const MARGIN: Duration = Duration::from_secs(1);

pub struct Session {
    pub id: i64,
    pub ended: CancellationToken,
    /// It ends with the session, since after a failover a position may mean another entry.
    pub objects: ObjectIndex,
    /// On two clocks, since the monotonic one stands still while the machine is suspended.
    renewed: Mutex<Moment>,
}

#[derive(Clone, Copy)]
pub struct Moment(Instant, SystemTime);

impl Moment {
    pub fn now() -> Self {
        Self(Instant::now(), SystemTime::now())
    }
}

pub fn random_id() -> i64 {
    fastrand::i64(1..)
}

impl Session {
    pub fn new() -> Self {
        Self {
            id: random_id(),
            ended: CancellationToken::new(),
            objects: ObjectIndex::default(),
            renewed: Moment::now().into(),
        }
    }

    /// The `application_name` of the connections of the session `id`.
    pub fn application_name(id: i64) -> String {
        format!("bucketsieve {id:x}")
    }

    /// `asked` is the moment before the renewal was sent to the database.
    pub fn renew(&self, asked: Moment) {
        *self.renewed.lock() = asked;
    }

    /// Once false it stays so, even if a renewal was on its way.
    pub fn is_alive(&self) -> bool {
        let Moment(steady, wall) = *self.renewed.lock();
        if steady.elapsed().max(wall.elapsed().unwrap_or_default()) > LEASE - MARGIN {
            self.ended.cancel();
        }
        !self.ended.is_cancelled()
    }
}
