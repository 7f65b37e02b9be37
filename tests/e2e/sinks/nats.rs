//! A plain subscription and a JetStream stream, read with async-nats.

use async_nats::{Client, ConnectOptions, Message, Subscriber};
use base64::{Engine, engine::general_purpose::STANDARD};
use bucketsieve_tests::{eventually, outside::Address, unique};
use futures_util::StreamExt;
use serde_json::{Value, json};
use tokio::task::JoinSet;

use super::Sink;

async fn connect(port: u16) -> Client {
    let options = ConnectOptions::with_user_and_password("tester".to_owned(), "p@ss".to_owned());
    options.connection_timeout(std::time::Duration::from_secs(60)).connect(format!("127.0.0.1:{port}")).await.unwrap()
}

fn target(port: u16, name: &str, jetstream: bool) -> Value {
    let url = format!("nats://tester:p%40ss@127.0.0.1:{port}");
    json!({"kind": "nats", "url": url, "subject": format!("{name}.events"), "jetstream": jetstream})
}

/// To every subject under `name`.
pub struct Subscription {
    pub name: String,
    pub port: u16,
    client: Client,
    subscriber: Subscriber,
    seen: Vec<Message>,
}

impl Subscription {
    pub async fn new() -> Self {
        let name = unique("subject");
        let port = Address::shared("nats").port;
        let client = connect(port).await;
        let subscriber = client.subscribe(format!("{name}.>")).await.unwrap();
        let mut subscription = Self { name, port, client, subscriber, seen: Vec::new() };
        subscription.messages().await;
        subscription
    }

    /// A message of our own comes back behind all that the server had taken.
    pub async fn messages(&mut self) -> &[Message] {
        let end = format!("{}.end", self.name);
        self.client.publish(end.clone(), "".into()).await.unwrap();
        while let Some(message) = self.subscriber.next().await.filter(|message| *message.subject != *end) {
            self.seen.push(message);
        }
        &self.seen
    }
}

impl Sink for Subscription {
    fn target(&self) -> Value {
        target(self.port, &self.name, false)
    }

    async fn bodies(&mut self) -> Vec<Vec<u8>> {
        self.messages().await.iter().map(|message| message.payload.to_vec()).collect()
    }
}

/// For every subject under `name`.
pub struct JetStream {
    pub name: String,
    port: u16,
}

impl JetStream {
    pub async fn new() -> Self {
        let stream = Self::absent(&Address::shared("nats"));
        stream.create(json!({})).await;
        stream
    }

    pub fn absent(server: &Address) -> Self {
        Self { name: unique("stream"), port: server.port }
    }

    pub async fn create(&self, settings: Value) {
        self.define("CREATE", settings).await;
    }

    pub async fn update(&self, settings: Value) {
        self.define("UPDATE", settings).await;
    }

    /// Answers each message with `ack` and stores nothing, until the result is dropped.
    pub async fn impersonate(&self, ack: Value) -> JoinSet<()> {
        let client = connect(self.port).await;
        let mut subscriber = client.subscribe(format!("{}.>", self.name)).await.unwrap();
        let mut responder = JoinSet::new();
        responder.spawn(async move {
            while let Some(message) = subscriber.next().await {
                client.publish(message.reply.unwrap(), ack.to_string().into()).await.unwrap();
            }
        });
        responder
    }

    /// The id and the body of each message that it has stored.
    pub async fn messages(&self) -> Vec<(String, Vec<u8>)> {
        let client = connect(self.port).await;
        let mut messages = Vec::new();
        for seq in 1..=self.ask(&client, "INFO", json!({})).await["state"]["last_seq"].as_u64().unwrap() {
            let stored = self.ask(&client, "MSG.GET", json!({"seq": seq})).await;
            let part = |name: &str| STANDARD.decode(stored["message"][name].as_str().unwrap_or_default()).unwrap();
            let headers = String::from_utf8(part("hdrs")).unwrap();
            let id = headers.lines().find_map(|line| line.strip_prefix("Nats-Msg-Id:")).unwrap_or_default();
            messages.push((id.trim().to_owned(), part("data")));
        }
        messages
    }

    async fn define(&self, action: &str, settings: Value) {
        let own =
            json!({"name": self.name, "subjects": [format!("{}.>", self.name)], "duplicate_window": 600e9 as u64});
        self.ask(&connect(self.port).await, action, bucketsieve_tests::events::with(own, settings)).await;
    }

    async fn ask(&self, client: &Client, action: &str, request: Value) -> Value {
        let subject = format!("$JS.API.STREAM.{action}.{}", self.name);
        let reply =
            eventually("JetStream", async || client.request(subject.clone(), request.to_string().into()).await.ok());
        let reply: Value = serde_json::from_slice(&reply.await.payload).unwrap();
        assert_eq!(reply["error"], Value::Null);
        reply
    }
}

impl Sink for JetStream {
    fn target(&self) -> Value {
        target(self.port, &self.name, true)
    }

    async fn bodies(&mut self) -> Vec<Vec<u8>> {
        Vec::from_iter(self.messages().await.into_iter().map(|(_, body)| body))
    }
}
