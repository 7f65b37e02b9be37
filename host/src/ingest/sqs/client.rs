//! The two calls of SQS that a poller needs.

use std::{sync::Arc, time::Duration};

use bytes::Bytes;
use jiff::Timestamp;
use serde::{Deserialize, de::DeserializeOwned};
use serde_json::{Value, json};

use crate::{
    aws::sigv4::Signer,
    catalog::Queue,
    net::{Dialer, KeptConnection},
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
    connection: KeptConnection,
    at_once: usize,
}

impl Client {
    pub fn new(queue: Arc<Queue>, dialer: Dialer) -> Self {
        Self { queue, connection: KeptConnection::new(dialer, MAX_ANSWER_BYTES), at_once: MAX_MESSAGES }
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
        let request = || signed(&self.queue, action, arguments.to_string());
        let answer = self.connection.send(&self.queue.endpoint, request, TIMEOUT).await?;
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
}

fn signed(queue: &Queue, action: &str, body: String) -> hyper::http::Result<hyper::Request<Bytes>> {
    let Queue { settings, endpoint, region, .. } = queue;
    let mut request = hyper::Request::post("/")
        .header("content-type", "application/x-amz-json-1.0")
        .header("host", endpoint.authority())
        .header("x-amz-target", format!("AmazonSQS.{action}"));
    if let Some(token) = settings.session_token.expose() {
        request = request.header("x-amz-security-token", token);
    }
    let signer =
        Signer { access_key: &settings.access_key, secret_key: settings.secret_key.expose(), region, service: "sqs" };
    signer.sign(request, body.into(), Timestamp::now())
}
