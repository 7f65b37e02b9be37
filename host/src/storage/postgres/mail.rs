//! Carries bytes from one node to another, since nodes know only the database and not each other's addresses.
//!
//! A notification is too small for them, so they go through a table, and the notification only says to look there.

use std::{collections::BTreeSet, time::Duration};

use parking_lot::Mutex;
use tokio::sync::Notify;

use super::{
    Node,
    connection::{row_parameters, values},
    notifications::Notification,
};
use crate::storage::{Mail, NodeId, Result};

/// How often a node looks for mail by itself, in case a notification was lost.
const LOOK_INTERVAL: Duration = Duration::from_secs(1);
/// One statement moves no more rows than this, each of which may have a megabyte.
const ROWS_AT_ONCE: usize = 32;

const SEND: &str =
    "INSERT INTO mail (recipient, sender, body) SELECT * FROM unnest($1::bigint[], $2::bigint[], $3::bytea[])";

const TAKE: &str = "
    DELETE FROM mail WHERE recipient = $1 AND number = ANY (ARRAY (
        SELECT number FROM mail WHERE recipient = $1 ORDER BY number LIMIT $2))
    RETURNING number, sender, body";

/// Deletes the mail that was sent to a node that has died.
pub const CLEAR: &str = "DELETE FROM mail WHERE sent_at < now() - interval '1 minute'";

row_parameters! {
    struct MailRow {
        recipient: i64,
        sender: i64,
        body: Vec<u8>,
    }
}

#[derive(Default)]
pub struct Mailbox {
    /// It is bounded by the calls that are under way, each of which sends a few rows.
    outgoing: Mutex<Vec<MailRow>>,
    has_outgoing: Notify,
    pub has_incoming: Notify,
}

impl Node {
    pub(super) fn send_mail(&self, NodeId(recipient): NodeId, body: Vec<u8>) {
        self.mailbox.outgoing.lock().push(MailRow { recipient, sender: self.id, body });
        self.mailbox.has_outgoing.notify_one();
    }

    pub(super) async fn keep_mailing(&self) {
        loop {
            self.mailbox.has_outgoing.notified().await;
            let mut rest = std::mem::take(&mut *self.mailbox.outgoing.lock());
            while !rest.is_empty() {
                let rows = rest.drain(..rest.len().min(ROWS_AT_ONCE)).collect();
                // Whoever waits for an answer asks again, or tells its client to.
                if let Err(error) = self.store_mail(rows).await {
                    tracing::warn!(%error, "cannot pass the calls of a queue's consumers to another node");
                }
            }
        }
    }

    async fn store_mail(&self, rows: Vec<MailRow>) -> Result<()> {
        let recipients = BTreeSet::from_iter(rows.iter().map(|row| row.recipient));
        let db = self.readers.get(self).await?;
        db.query_each(SEND, rows).await?;
        self.send(&db, &Vec::from_iter(recipients.into_iter().map(Notification::Mail))).await
    }

    pub(super) async fn next_mail(&self) -> Vec<Mail> {
        loop {
            let is_notified = tokio::time::timeout(LOOK_INTERVAL, self.mailbox.has_incoming.notified()).await.is_ok();
            if !is_notified && self.members.read().len() < 2 {
                continue;
            }
            let mail = self.take_mail().await.unwrap_or_else(|error| {
                // Without a notification there is probably no mail, and an outage is logged elsewhere.
                if is_notified {
                    tracing::warn!(%error, "cannot read the calls of a queue's consumers from another node");
                }
                Vec::new()
            });
            if mail.len() == ROWS_AT_ONCE {
                self.mailbox.has_incoming.notify_one();
            }
            if !mail.is_empty() {
                return mail;
            }
        }
    }

    async fn take_mail(&self) -> Result<Vec<Mail>> {
        let mut rows = self.readers.get(self).await?.query(TAKE, values![self.id, ROWS_AT_ONCE as i64]).await?;
        rows.sort_by_key(|row| row.get::<_, i64>("number"));
        Ok(rows.iter().map(|row| Mail { from: NodeId(row.get("sender")), body: row.get("body") }).collect())
    }
}
