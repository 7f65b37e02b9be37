//! The open connections of one lane to its target, and the deadline on every send.

use std::{panic::AssertUnwindSafe, sync::Arc};

use futures_util::FutureExt;
use parking_lot::Mutex;

use super::{Answer, Connection, Message, Outgoing, Target};
use crate::{
    event::{Attributes, Event, names},
    model::ShortId,
    net::Dialer,
};

/// Each send has a connection to itself. Dropping the link closes them all.
pub struct Link {
    pub target: Arc<Target>,
    pub dialer: Dialer,
    idle: Mutex<Vec<Box<dyn Connection>>>,
}

impl Link {
    pub fn new(target: Arc<Target>, dialer: Dialer) -> Self {
        Self { target, dialer, idle: Mutex::default() }
    }

    /// One answer for each message.
    pub async fn send(&self, messages: &[Message]) -> Vec<Answer> {
        let timeout = self.target.common.timeout();
        // The connection that a panic would leave in doubt is dropped with it.
        let exchange = AssertUnwindSafe(self.exchange(messages)).catch_unwind().map(|outcome| {
            outcome.unwrap_or_else(|_| Err("the client library failed on the server's answer".to_owned()))
        });
        let answer = match tokio::time::timeout(timeout, exchange).await {
            Ok(Ok(answers)) if answers.len() == messages.len() => {
                return answers.into_iter().map(Answer::bounded).collect();
            }
            Ok(Ok(answers)) => Answer::Down(format!("{} answers came for {} messages", answers.len(), messages.len())),
            Ok(Err(reason)) => Answer::Down(reason).bounded(),
            // One slow message looks the same as a hung server. The lane tells them apart by trying others.
            Err(_) => Answer::Retry(format!("no answer within {} s (timeout_seconds)", timeout.as_secs())),
        };
        vec![answer; messages.len()]
    }

    /// Sends one harmless message: a test event, or where objects have entries, the removal of one that has none.
    pub async fn test(&self, id: ShortId) -> Answer {
        let name = if self.target.keeps_rows() { names::DELETE } else { "s3:TestEvent" };
        let s3 = serde_json::json!({"bucket": {"name": "bucketsieve-test"}, "object": {"key": "test"}});
        let record =
            serde_json::json!({"eventTime": format!("{:.3}", jiff::Timestamp::now()), "eventName": name, "s3": s3});
        let message = Event::from_record(&record.to_string()).map_err(|error| error.to_string()).and_then(|event| {
            self.target.encode(&Outgoing {
                id,
                original: &event,
                current: &event,
                emitted: None,
                attributes: &Attributes::default(),
            })
        });
        match message {
            Ok(message) => self.send(&[message]).await.remove(0),
            Err(reason) => Answer::Rejected(reason),
        }
    }

    async fn exchange(&self, messages: &[Message]) -> Result<Vec<Answer>, String> {
        // A server may close an idle connection at any moment, which says nothing of its health.
        if let Some(reused) = self.take_idle()
            && let Ok(answers) = self.send_on(reused, messages).await
        {
            return Ok(answers);
        }
        self.target.check_trust(&self.dialer.egress).map_err(|refusal| refusal.message)?;
        self.send_on(self.target.kind.connect(&self.dialer).await?, messages).await
    }

    fn take_idle(&self) -> Option<Box<dyn Connection>> {
        let mut idle = self.idle.lock();
        std::iter::from_fn(|| idle.pop()).find(|connection| !connection.is_closed())
    }

    async fn send_on(&self, mut connection: Box<dyn Connection>, messages: &[Message]) -> Result<Vec<Answer>, String> {
        let answers = connection.send(messages).await?;
        // Connecting anew follows a name to a new primary, and makes a lost index or exchange again.
        if !connection.is_closed() && !answers.iter().all(|answer| matches!(answer, Answer::Down(_))) {
            self.idle.lock().push(connection);
        }
        Ok(answers)
    }
}
