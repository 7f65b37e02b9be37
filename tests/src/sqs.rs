//! A small client for the JSON protocol of SQS. `e2e/with_servers/queue_clients.rs` has the real ones.

use std::{
    sync::{
        Arc, Mutex,
        atomic::{AtomicBool, Ordering::SeqCst},
    },
    time::Duration,
};

use ring::{digest, hmac};
use serde_json::{Value, json};
use tokio::task::JoinSet;

use crate::{Answer, Api, Tenant, assert_mentions, events::with, eventually};

pub const ACTIONS: [&str; 9] = [
    "ReceiveMessage",
    "DeleteMessage",
    "DeleteMessageBatch",
    "ChangeMessageVisibility",
    "ChangeMessageVisibilityBatch",
    "GetQueueUrl",
    "GetQueueAttributes",
    "ListQueues",
    "PurgeQueue",
];

#[derive(Clone)]
pub struct Sqs {
    pub server: Api,
    pub access_key: String,
    pub secret_key: String,
    pub key_id: String,
    pub queue_url: String,
}

fn hex(bytes: impl AsRef<[u8]>) -> String {
    bytes
        .as_ref()
        .iter()
        .flat_map(|byte| [byte >> 4, byte & 15])
        .map(|digit| char::from(b"0123456789abcdef"[digit as usize]))
        .collect()
}

fn sha256(text: &str) -> String {
    hex(digest::digest(&digest::SHA256, text.as_bytes()))
}

impl Answer {
    /// Fails unless it is an error of SQS with this shape, whose message has each of `parts`.
    #[track_caller]
    pub fn sqs_error(&self, shape: &str, parts: &[&str]) {
        assert!(self.status >= 400, "{}", self.text());
        assert_eq!(self.json()["__type"], format!("com.amazonaws.sqs#{shape}"), "{}", self.text());
        assert_mentions(&self.json()["message"], parts);
    }
}

impl Sqs {
    /// For the queue `out`, with a new key that has the role `consume`.
    pub async fn of(tenant: &Tenant) -> Self {
        Self::with_key(tenant, json!({"role": "consume"})).await
    }

    pub async fn with_key(tenant: &Tenant, key: Value) -> Self {
        let key = tenant.post("/keys", key).await.ok();
        let text = |name: &str| key[name].as_str().unwrap().to_owned();
        let server = tenant.minio.with_token("");
        let queue_url = format!("{}/{}/out", server.url, tenant.url.rsplit('/').next().unwrap());
        Self { server, access_key: text("access_key"), secret_key: text("secret_key"), key_id: text("id"), queue_url }
    }

    /// The same key, for another queue of its tenant.
    pub fn on(&self, name: &str) -> Self {
        Self { queue_url: format!("{}/{name}", self.queue_url.rsplit_once('/').unwrap().0), ..self.clone() }
    }

    /// The same queue, through another node.
    pub fn through(&self, node: &Api) -> Self {
        Self { server: node.with_token(""), ..self.clone() }
    }

    /// The headers of a request besides `host`.
    pub fn sign(&self, action: &str, body: &str) -> [(&'static str, String); 4] {
        const NAMES: &str = "host;x-amz-date;x-amz-target";
        let time = jiff::Timestamp::now().strftime("%Y%m%dT%H%M%SZ").to_string();
        let scope = format!("{}/us-east-1/sqs/aws4_request", &time[..8]);
        let target = format!("AmazonSQS.{action}");
        let host = self.server.url.trim_start_matches("http://");
        let request =
            format!("POST\n/\n\nhost:{host}\nx-amz-date:{time}\nx-amz-target:{target}\n\n{NAMES}\n{}", sha256(body));
        let to_sign = format!("AWS4-HMAC-SHA256\n{time}\n{scope}\n{}", sha256(&request));
        let sign = |key: Vec<u8>, text: &str| {
            hmac::sign(&hmac::Key::new(hmac::HMAC_SHA256, &key), text.as_bytes()).as_ref().to_vec()
        };
        let signature = hex(scope.split('/').chain([&*to_sign]).fold(format!("AWS4{}", self.secret_key).into(), sign));
        let credential = format!("{}/{scope}", self.access_key);
        let authorization =
            format!("AWS4-HMAC-SHA256 Credential={credential}, SignedHeaders={NAMES}, Signature={signature}");
        [
            ("content-type", "application/x-amz-json-1.0".to_owned()),
            ("x-amz-date", time),
            ("x-amz-target", target),
            ("authorization", authorization),
        ]
    }

    /// `None` if no answer came.
    pub async fn send(&self, action: &str, body: String) -> Option<Answer> {
        let headers = self.sign(action, &body);
        self.server.try_call("POST", "/", &headers.each_ref().map(|(name, value)| (*name, &**value)), body).await
    }

    /// It adds `QueueUrl` to the arguments.
    pub async fn try_call(&self, action: &str, arguments: Value) -> Option<Answer> {
        self.send(action, with(json!({"QueueUrl": self.queue_url}), arguments).to_string()).await
    }

    pub async fn call(&self, action: &str, arguments: Value) -> Answer {
        self.try_call(action, arguments).await.unwrap_or_else(|| panic!("no answer to {action}"))
    }

    /// One poll for up to ten messages with all their attributes, unless `arguments` say otherwise.
    pub async fn poll(&self, arguments: Value) -> Vec<Value> {
        let all = json!({"MaxNumberOfMessages": 10, "AttributeNames": ["All"], "MessageAttributeNames": ["All"]});
        messages(&self.call("ReceiveMessage", with(all, arguments)).await)
    }

    /// Polls until it has exactly `count` messages, which stay hidden for longer than any test takes.
    pub async fn receive(&self, count: usize) -> Vec<Value> {
        let mut received = Vec::new();
        while received.len() < count {
            let wanted = (count - received.len()).min(10);
            let arguments = json!({"MaxNumberOfMessages": wanted, "WaitTimeSeconds": 5, "VisibilityTimeout": 3600});
            let some = async || Some(self.poll(arguments.clone()).await).filter(|some| !some.is_empty());
            received.extend(eventually("a message", some).await);
        }
        received
    }

    pub async fn receive_one(&self) -> Value {
        self.receive(1).await.remove(0)
    }

    pub async fn delete(&self, message: &Value) -> Answer {
        self.call("DeleteMessage", json!({"ReceiptHandle": message["ReceiptHandle"]})).await
    }

    pub async fn delete_all(&self, messages: &[Value]) {
        for some in messages.chunks(10) {
            assert_eq!(self.call("DeleteMessageBatch", entries(some)).await.ok()["Failed"], json!([]));
        }
    }

    pub async fn hide(&self, message: &Value, seconds: i64) -> Answer {
        let arguments = json!({"ReceiptHandle": message["ReceiptHandle"], "VisibilityTimeout": seconds});
        self.call("ChangeMessageVisibility", arguments).await
    }

    /// How many messages wait, and how many more are in flight.
    pub async fn counts(&self) -> [u64; 2] {
        let answer = self.call("GetQueueAttributes", json!({"AttributeNames": ["All"]})).await.ok();
        let count = |name: &str| answer["Attributes"][name].as_str().unwrap().parse().unwrap();
        ["ApproximateNumberOfMessages", "ApproximateNumberOfMessagesNotVisible"].map(count)
    }
}

pub fn messages(answer: &Answer) -> Vec<Value> {
    serde_json::from_value::<Option<_>>(answer.ok()["Messages"].take()).unwrap().unwrap_or_default()
}

/// The arguments of a batch about these messages.
pub fn entries(messages: &[Value]) -> Value {
    let entry =
        |(id, message): (usize, &Value)| json!({"Id": id.to_string(), "ReceiptHandle": message["ReceiptHandle"]});
    json!({"Entries": Value::from_iter(messages.iter().enumerate().map(entry))})
}

/// The first record of a message that is an event.
pub fn record(message: &Value) -> Value {
    serde_json::from_str::<Value>(message["Body"].as_str().unwrap()).unwrap()["Records"][0].take()
}

pub fn key(message: &Value) -> String {
    record(message)["s3"]["object"]["key"].as_str().unwrap().to_owned()
}

/// Consumers that compete, ask any node, survive every failure, and now and then crash with a batch.
#[derive(Default)]
pub struct Consumers {
    received: Arc<Mutex<Vec<Value>>>,
    stop: Arc<AtomicBool>,
    tasks: JoinSet<()>,
}

impl Consumers {
    /// Adds two for one queue, which `doors` reach through each node.
    pub fn add(&mut self, doors: &[Sqs], rng: &mut fastrand::Rng) {
        for _ in 0..2 {
            let doors = doors.to_vec();
            let received = Arc::clone(&self.received);
            let stop = Arc::clone(&self.stop);
            let mut rng = rng.fork();
            self.tasks.spawn(async move {
                let poll = json!({"MaxNumberOfMessages": 10, "WaitTimeSeconds": 1, "VisibilityTimeout": 1});
                while !stop.load(SeqCst) {
                    let answer = call_any(&doors, &mut rng, "ReceiveMessage", poll.clone()).await;
                    let batch = answer.as_ref().map(messages).unwrap_or_default();
                    received.lock().unwrap().extend_from_slice(&batch);
                    if !batch.is_empty() && rng.u8(..100) > 0 {
                        call_any(&doors, &mut rng, "DeleteMessageBatch", entries(&batch)).await;
                    }
                }
            });
        }
    }

    /// Every message in the order of its receipt, with repeats.
    pub async fn finish(self) -> Vec<Value> {
        self.stop.store(true, SeqCst);
        self.tasks.join_all().await;
        std::mem::take(&mut self.received.lock().unwrap())
    }
}

/// `None` if the node is away or cannot answer now.
async fn call_any(doors: &[Sqs], rng: &mut fastrand::Rng, action: &str, arguments: Value) -> Option<Answer> {
    let call = doors[rng.usize(..doors.len())].try_call(action, arguments);
    let answer = tokio::time::timeout(Duration::from_secs(5), call).await.ok().flatten();
    let answer = answer.filter(|answer| answer.status != 503);
    match &answer {
        Some(answer) => assert_eq!(answer.status, 200, "{}", answer.text()),
        None => tokio::time::sleep(Duration::from_millis(20)).await,
    }
    answer
}
