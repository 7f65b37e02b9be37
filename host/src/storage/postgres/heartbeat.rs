//! The heartbeat, which renews all of a node's leases at once and tells it of the other nodes.

use std::{
    sync::{Arc, atomic::Ordering::Relaxed},
    time::Duration,
};

use tokio::sync::mpsc;

use super::{
    Node,
    connection::{Batch, Connection, away, values},
    notifications::Notification,
    schema,
    session::{LEASE, Moment, Session},
};
use crate::storage::{Result, StorageError, cluster::Timeline};

const INTERVAL: Duration = Duration::from_secs(1);
/// A beat is a synced write, so one that takes longer means that events cannot be committed either.
const TIMEOUT: Duration = Duration::from_secs(6);
/// With the time that requests and sends get to finish, this keeps a stop within ten seconds.
pub const LEAVE_TIMEOUT: Duration = Duration::from_millis(1900);
const RETRY: Duration = Duration::from_millis(200);
const MAX_UNREAD_NOTIFICATIONS: usize = 1024;

const ENTER: &str = "
    INSERT INTO nodes VALUES ($1, $2, $3, clock_timestamp() + make_interval(secs => $4))
    ON CONFLICT (node) DO UPDATE SET life = $2, serving = $3, expires_at = excluded.expires_at";

/// Deleting an expired row and renewing it exclude each other, so a node that is told it lives has lost no lane.
const BEAT: &str = "
    WITH renewed AS (
        UPDATE nodes SET serving = $3, expires_at = clock_timestamp() + make_interval(secs => $4)
        WHERE node = $1 AND life = $2 RETURNING node),
    expired AS (
        DELETE FROM nodes WHERE node IN (
            SELECT node FROM nodes WHERE node <> $1 AND expires_at < clock_timestamp() FOR UPDATE SKIP LOCKED)
        RETURNING node, life)
    SELECT EXISTS (SELECT FROM renewed) AS is_renewed, ARRAY (SELECT life FROM expired) AS expired,
           (SELECT format FROM bucketsieve) AS format,
           ARRAY (SELECT node FROM nodes WHERE serving AND node <> $1 AND node NOT IN (SELECT node FROM expired)) AS members";

/// The connections of a session that has ended may still hold locks.
const HANG_UP: &str = "
    SELECT pg_terminate_backend(pid) FROM pg_stat_activity WHERE application_name = ANY ($1) AND usename = session_user";

/// The connection of the heartbeat, which also hears the other nodes.
pub struct Heartbeat {
    db: Connection,
    heard: mpsc::Receiver<String>,
}

impl Node {
    /// Starts a new session. `warned` is the timeline whose settings were last looked at.
    pub(super) async fn enter(&self, warned: Option<Timeline>) -> Result<Heartbeat> {
        let session = Arc::new(Session::new());
        let (hear, heard) = mpsc::channel(MAX_UNREAD_NOTIFICATIONS);
        let db = self.primary.find(&session, Some(hear)).await?;
        let entering = async {
            db.client.batch_execute(&format!("LISTEN {}", self.channel())).await?;
            if warned != Some(db.timeline) {
                schema::warn_of_settings(&db, self.primary.address.hosts.len() > 1).await?;
            }
            let before = vec![Session::application_name(self.session().id)];
            let asked = Moment::now();
            let own = values![self.id, session.id, self.serving.load(Relaxed), LEASE.as_secs_f64()];
            db.run(Batch::default().add(ENTER, own).add(HANG_UP, values![before])).await?;
            session.renew(asked);
            self.beat(&db).await
        };
        tokio::time::timeout(TIMEOUT, entering).await.map_err(|_| stalled())??;
        *self.session.write() = session;
        self.look_for_work.notify_one();
        Ok(Heartbeat { db, heard })
    }

    pub(super) async fn beat(&self, db: &Connection) -> Result<()> {
        let asked = Moment::now();
        let serving = self.serving.load(Relaxed);
        let rows = db.query(BEAT, values![self.id, db.session.id, serving, LEASE.as_secs_f64()]).await?;
        let row = rows.first().ok_or_else(away)?;
        schema::check_format(row.get("format"))?;
        if !row.get::<_, bool>("is_renewed") || !db.session.is_alive() {
            return Err(StorageError::Transient(
                "this node was silent for so long that its leases have expired".to_owned(),
            ));
        }
        db.session.renew(asked);
        let expired: Vec<i64> = row.get("expired");
        let mut members: Vec<i64> = row.get("members");
        members.extend(serving.then_some(self.id));
        self.set_members(members);
        if !expired.is_empty() {
            tracing::warn!(nodes = expired.len(), "nodes have fallen silent, and lose their lanes");
            self.tell(Notification::Members);
            db.query(HANG_UP, values![Vec::from_iter(expired.into_iter().map(Session::application_name))]).await?;
        }
        Ok(())
    }

    /// Sends heartbeats, and starts a new session after each failure.
    pub(super) async fn keep_beating(&self, mut heartbeat: Heartbeat) {
        loop {
            let mut said = self.beat_until_failure(&mut heartbeat).await.cause().to_owned();
            let Heartbeat { db, .. } = heartbeat;
            db.session.ended.cancel();
            tracing::error!(error = said, "lost touch with the database; events are refused");
            let timeline = db.timeline;
            drop(db);
            heartbeat = loop {
                match self.enter(Some(timeline)).await {
                    Ok(heartbeat) => break heartbeat,
                    Err(error) if error.cause() != said => {
                        let error = error.cause().to_owned();
                        tracing::warn!(error, "the database is still away");
                        said = error;
                    }
                    Err(_) => {}
                }
                tokio::time::sleep(RETRY).await;
            };
            tracing::info!("the database takes writes again");
        }
    }

    async fn beat_until_failure(&self, Heartbeat { db, heard }: &mut Heartbeat) -> StorageError {
        let beating = async {
            loop {
                let _ = tokio::time::timeout(INTERVAL, self.beat_now.notified()).await;
                if let Err(error) = tokio::time::timeout(TIMEOUT, self.beat(db)).await.unwrap_or(Err(stalled())) {
                    return error;
                }
            }
        };
        let hearing = async {
            while let Some(payload) = heard.recv().await {
                self.hear(&payload);
            }
        };
        tokio::select! {
            error = beating => error,
            () = hearing => StorageError::Transient("it closed the connection".to_owned()),
        }
    }

    /// Gives up every lease at once.
    pub(super) async fn leave(&self) -> Result<()> {
        let db = self.readers.get(self).await?;
        self.leases.lose_all();
        db.query("DELETE FROM nodes WHERE node = $1", values![self.id]).await?;
        self.send(&db, &[Notification::Members]).await
    }
}

fn stalled() -> StorageError {
    StorageError::Transient("a commit does not finish; a synchronous standby may be missing".to_owned())
}
