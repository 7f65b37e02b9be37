//! The two calls of SQS that a poller needs.

use std::{sync::Arc, time::Duration};

use bytes::Bytes;
use jiff::Timestamp;
use serde::{Deserialize, de::DeserializeOwned};
use serde_json::{Value, json};

use super::sign;
use crate::{
    budget::Permit,
    catalog::Queue,
    net::{Dialer, HttpConnection},
    printable::printable,
    redactor::Redactor,
};

/// The longest that SQS allows.
const WAIT_SECONDS: u64 = 20;
const TIMEOUT: Duration = Duration::from_secs(WAIT_SECONDS + 15);
const MAX_MESSAGES: usize = 10;
/// Room for one message at SQS's limit of 1 MiB, with its escapes.
const MAX_ANSWER_BYTES: usize = 4 << 20;

#[derive(Deserialize)]
#[serde(rename_all = "PascalCase")]
pub struct Message {
    pub receipt_handle: String,
    pub body: String,
}

#[derive(Deserialize)]
#[serde(rename_all = "PascalCase")]
struct Received {
    messages: Option<Vec<Message>>,
}

#[derive(Deserialize)]
#[serde(rename_all = "PascalCase")]
struct Deleted {
    failed: Option<Vec<Refusal>>,
}

#[derive(Default, Deserialize)]
#[serde(default)]
struct Refusal {
    #[serde(rename = "__type", alias = "Code")]
    code: String,
    #[serde(alias = "Message")]
    message: String,
}

impl Refusal {
    fn describe(&self) -> String {
        printable(&format!("{}: {}", self.code.rsplit('#').next().unwrap_or_default(), self.message), 300)
    }
}

pub struct Client {
    queue: Arc<Queue>,
    dialer: Dialer,
    connection: Option<(HttpConnection, Option<Permit>)>,
    at_once: usize,
}

impl Client {
    pub fn new(queue: Arc<Queue>, dialer: Dialer) -> Self {
        Self { queue, dialer, connection: None, at_once: MAX_MESSAGES }
    }

    /// Waits for messages, but not for ever.
    pub async fn receive(&mut self) -> Result<Vec<Message>, String> {
        let arguments = json!({"MaxNumberOfMessages": self.at_once, "WaitTimeSeconds": WAIT_SECONDS});
        let mut messages = self.call::<Received>("ReceiveMessage", arguments).await?.messages.unwrap_or_default();
        messages.truncate(MAX_MESSAGES);
        Ok(messages)
    }

    pub async fn delete(&mut self, handles: &[String]) -> Result<(), String> {
        let entry = |(id, handle): (usize, &String)| json!({"Id": id.to_string(), "ReceiptHandle": handle});
        let arguments = json!({"Entries": handles.iter().enumerate().map(entry).collect::<Value>()});
        let failed = self.call::<Deleted>("DeleteMessageBatch", arguments).await?.failed.unwrap_or_default();
        failed
            .first()
            .map_or(Ok(()), |refusal| Err(format!("SQS did not delete a message: {}", self.blank(&refusal.describe()))))
    }

    async fn call<T: DeserializeOwned>(&mut self, action: &str, mut arguments: Value) -> Result<T, String> {
        arguments["QueueUrl"] = self.queue.settings.queue_url.as_str().into();
        let (kept, permit) = match self.connection.take() {
            Some((connection, permit)) => (Some(connection), permit),
            None => (None, self.dialer.sockets.take().await),
        };
        let answer = tokio::time::timeout(TIMEOUT, self.send(kept, action, &arguments)).await;
        let (connection, answer) = answer.map_err(|_| format!("SQS did not answer {action} in time"))??;
        self.connection = (!self.dialer.sockets.are_wanted_back()).then_some((connection, permit));
        let status = answer.status();
        let body = answer.body();
        if !status.is_success() {
            let refusal = serde_json::from_slice::<Refusal>(body).map(|refusal| refusal.describe());
            let cause = refusal.unwrap_or_else(|_| printable(&String::from_utf8_lossy(body), 300));
            return Err(format!("SQS answered {action} with {status}: {}", self.blank(&cause)));
        }
        if body.len() >= MAX_ANSWER_BYTES {
            self.at_once = 1;
            return Err(format!("SQS answered with over {MAX_ANSWER_BYTES} bytes; messages are now taken one by one"));
        }
        serde_json::from_slice(body).map_err(|_| format!("the answer to {action} is not in SQS's JSON protocol"))
    }

    /// SQS quotes the request that it could not verify, with the session token in it.
    fn blank(&self, said: &str) -> String {
        let settings = &self.queue.settings;
        Redactor::new(settings.session_token.expose().iter().chain([settings.secret_key.expose()]).cloned()).blank(said)
    }

    /// A connection that was kept may have been closed meanwhile, so its failure does not count.
    async fn send(
        &mut self,
        mut kept: Option<HttpConnection>,
        action: &str,
        arguments: &Value,
    ) -> Result<(HttpConnection, hyper::Response<Bytes>), String> {
        loop {
            let kept = kept.take().filter(|connection| !connection.is_closed());
            let is_new = kept.is_none();
            let mut connection = match kept {
                Some(connection) => connection,
                None => HttpConnection::open(&self.dialer, &self.queue.endpoint, MAX_ANSWER_BYTES).await?,
            };
            let request = sign::request(&self.queue, action, arguments.to_string(), Timestamp::now());
            let answer = connection.send(request.map_err(|error| error.to_string())?).await;
            if answer.is_ok() || is_new {
                return Ok((connection, answer?));
            }
        }
    }
}
