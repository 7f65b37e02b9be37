//! What nodes tell each other, by NOTIFY. Any of it may be lost: it only spares them the wait for their next look.
//!
//! It is sent after the commit that it is about, since commits that notify cannot share a sync.

use std::time::{Duration, Instant};

use foldhash::HashSet;
use parking_lot::Mutex;
use serde::{Deserialize, Serialize};
use tokio::sync::Notify;

use super::{
    Node,
    connection::{Batch, Connection, values},
};
use crate::{
    api::Name,
    id::TenantId,
    storage::{Appended, LaneKey, Result},
};

/// Keeps a payload below PostgreSQL's 8,000 bytes.
const PER_PAYLOAD: usize = 50;
const MAX_WAITING: usize = 65_536;
const PAUSE: Duration = Duration::from_millis(2);

#[derive(Clone, PartialEq, Eq, Hash, Serialize, Deserialize)]
pub enum Notification {
    /// A node has joined or left.
    Members,
    Events(TenantId),
    /// The intake has got this many bytes, which the node of this lane is to flush.
    Intake(TenantId, #[serde(deserialize_with = "Name::read_reference")] Name, usize),
    /// A lane has entries up to this position.
    Entries(TenantId, #[serde(deserialize_with = "Name::read_reference")] Name, u64),
    /// This node has mail.
    Mail(i64),
    /// Whoever delivers this lane should let go of it.
    Wanted(TenantId, #[serde(deserialize_with = "Name::read_reference")] Name),
}

#[derive(Default)]
pub struct PendingNotifications {
    notifications: Mutex<HashSet<Notification>>,
    some: Notify,
}

impl Node {
    pub(super) fn channel(&self) -> String {
        format!("bucketsieve_{:x}", self.installation)
    }

    pub(super) fn tell(&self, notification: Notification) {
        let mut notifications = self.pending.notifications.lock();
        if notifications.len() < MAX_WAITING && notifications.insert(notification) {
            self.pending.some.notify_one();
        }
    }

    pub(super) async fn keep_notifying(&self) {
        loop {
            self.pending.some.notified().await;
            let notifications = Vec::from_iter(std::mem::take(&mut *self.pending.notifications.lock()));
            if let Ok(db) = self.readers.get(self).await {
                let _ = self.send(&db, &notifications).await;
            }
            tokio::time::sleep(PAUSE).await;
        }
    }

    pub(super) async fn send(&self, db: &Connection, notifications: &[Notification]) -> Result<()> {
        let payloads = notifications.chunks(PER_PAYLOAD).map(|some| serde_json::json!((self.id, some)).to_string());
        let sql = "SELECT pg_notify($1, payload) FROM unnest($2::text[]) AS payload";
        db.run(Batch::default().add(sql, values![self.channel(), Vec::from_iter(payloads)])).await
    }

    pub(super) fn hear(&self, payload: &str) {
        let heard =
            serde_json::from_str::<(i64, Vec<Notification>)>(payload).ok().filter(|(sender, _)| *sender != self.id);
        for notification in heard.into_iter().flat_map(|(_, notifications)| notifications) {
            match notification {
                Notification::Members => self.beat_now.notify_one(),
                Notification::Events(tenant) => drop(self.arrivals.send(tenant)),
                Notification::Intake(tenant, target, bytes) => {
                    if self.is_ours(&LaneKey { tenant, target }) {
                        self.flush_soon(tenant, bytes);
                    }
                }
                Notification::Entries(tenant, target, last) => self.wake_if_ours(LaneKey { tenant, target }, last),
                Notification::Mail(node) if node == self.id => self.mailbox.has_incoming.notify_one(),
                Notification::Mail(_) => {}
                Notification::Wanted(tenant, target) => self.leases.give_way(&LaneKey { tenant, target }),
            }
        }
    }

    /// Has the lane read up to the position `last`.
    pub(super) fn wake_if_ours(&self, lane: LaneKey, last: u64) {
        if self.is_ours(&lane) {
            let appended = Appended { after: 0, last, entries: Vec::new(), at: Instant::now(), is_foreign: false };
            let _ = self.wake.send((lane, appended));
        }
    }
}
