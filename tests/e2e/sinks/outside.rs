//! RabbitMQ, Valkey and OpenSearch.

use std::collections::BTreeMap;

use bucketsieve_tests::{Api, eventually, outside::Address, unique};
use lapin::{
    Channel, Connection, ConnectionProperties, ExchangeKind,
    message::Delivery,
    options::{BasicGetOptions, ExchangeDeclareOptions, QueueDeclareOptions},
    types::{AMQPValue, FieldTable},
};
use serde_json::{Value, json, value::RawValue};

use super::Sink;

/// A durable queue and a topic exchange, both called `name`.
pub struct Queue {
    pub name: String,
    pub url: String,
    pub channel: Channel,
    seen: Vec<Delivery>,
}

impl Queue {
    pub async fn bound() -> Self {
        let queue = Self::unbound(&Address::shared("rabbitmq")).await;
        queue.bind("#").await;
        queue
    }

    pub async fn unbound(broker: &Address) -> Self {
        Self::declare(broker, FieldTable::default()).await
    }

    /// It has a copy on each node of the broker's cluster, and its leader on that broker.
    pub async fn quorum(broker: &Address) -> Self {
        let mut arguments = FieldTable::default();
        arguments.insert("x-queue-type".into(), AMQPValue::LongString("quorum".into()));
        Self::declare(broker, arguments).await
    }

    async fn declare(broker: &Address, arguments: FieldTable) -> Self {
        let name = unique("queue");
        let url = format!("amqp://tester:p%40ss@127.0.0.1:{}", broker.port);
        let channel = Self::connect(&url).await;
        let durable = ExchangeDeclareOptions { durable: true, ..Default::default() };
        channel.exchange_declare(name.as_str().into(), ExchangeKind::Topic, durable, Default::default()).await.unwrap();
        channel.queue_declare(name.as_str().into(), QueueDeclareOptions::durable(), arguments).await.unwrap();
        Self { name, url, channel, seen: Vec::new() }
    }

    async fn connect(url: &str) -> Channel {
        let connection =
            eventually("RabbitMQ", async || Connection::connect(url, ConnectionProperties::default()).await.ok()).await;
        connection.create_channel().await.unwrap()
    }

    pub async fn reconnect(&mut self) {
        self.channel = Self::connect(&self.url).await;
    }

    pub async fn bind(&self, key: &str) {
        let name = || self.name.as_str().into();
        self.channel.queue_bind(name(), name(), key.into(), Default::default(), Default::default()).await.unwrap();
    }

    pub async fn messages(&mut self) -> &[Delivery] {
        while let Some(got) =
            self.channel.basic_get(self.name.as_str().into(), BasicGetOptions { no_ack: true }).await.unwrap()
        {
            self.seen.push(got.delivery);
        }
        &self.seen
    }
}

impl Sink for Queue {
    fn target(&self) -> Value {
        json!({"kind": "amqp", "url": self.url, "exchange": self.name, "exchange_type": "topic", "durable": true, "routing_key": "events"})
    }

    async fn bodies(&mut self) -> Vec<Vec<u8>> {
        self.messages().await.iter().map(|message| message.data.clone()).collect()
    }
}

pub struct RedisKey {
    pub name: String,
    pub url: String,
}

impl RedisKey {
    pub fn new() -> Self {
        Self::on(&Address::shared("valkey"))
    }

    pub fn on(server: &Address) -> Self {
        Self { name: unique("key"), url: format!("redis://:secret@127.0.0.1:{}/3", server.port) }
    }

    /// Runs `command` on this key.
    pub async fn ask<T: redis::FromRedisValue>(&self, command: &str, arguments: &[&str]) -> T {
        self.run(redis::cmd(command).arg(&self.name).arg(arguments)).await
    }

    /// Changes a setting of the whole server.
    pub async fn configure(&self, setting: &str, value: &str) {
        self.run(redis::cmd("CONFIG").arg(&["SET", setting, value])).await
    }

    async fn run<T: redis::FromRedisValue>(&self, command: &redis::Cmd) -> T {
        let config = redis::AsyncConnectionConfig::new().set_response_timeout(None).set_connection_timeout(None);
        let client = redis::Client::open(&*self.url).unwrap();
        let mut connection = client.get_multiplexed_async_connection_with_config(&config).await.unwrap();
        command.query_async(&mut connection).await.unwrap()
    }

    /// The fields of each entry of a stream.
    pub async fn stream(&self) -> Vec<BTreeMap<String, String>> {
        let entries: Vec<redis::Value> = self.ask("XRANGE", &["-", "+"]).await;
        entries.into_iter().map(|entry| redis::from_redis_value::<(String, _)>(entry).unwrap().1).collect()
    }

    pub async fn hash(&self) -> BTreeMap<String, String> {
        self.ask("HGETALL", &[]).await
    }
}

impl Sink for RedisKey {
    fn target(&self) -> Value {
        json!({"kind": "redis", "url": self.url, "key": self.name, "format": "access"})
    }

    async fn bodies(&mut self) -> Vec<Vec<u8>> {
        self.ask("LRANGE", &["0", "-1"]).await
    }

    fn record(body: &[u8]) -> Value {
        serde_json::from_slice::<Value>(body).unwrap()[0]["Event"][0].take()
    }
}

pub struct Index {
    pub name: String,
    pub port: u16,
    /// Under the index's path.
    pub api: Api,
}

impl Index {
    pub async fn new() -> Self {
        let name = unique("index");
        let port = Address::shared("opensearch").port;
        let server = Api::new(&format!("http://127.0.0.1:{port}"), "");
        eventually("OpenSearch", async || (server.get("/_cluster/health").await.status == 200).then_some(())).await;
        Self { api: server.under(&format!("/{name}")), name, port }
    }

    /// The id and the exact bytes of each document, in the order of writing.
    pub async fn documents(&self) -> Vec<(String, String)> {
        type Fields<'a> = BTreeMap<&'a str, &'a RawValue>;
        fn fields(json: &str) -> Fields<'_> {
            serde_json::from_str(json).unwrap()
        }
        self.api.call("POST", "/_refresh", "").await.ok();
        let found = self.api.post("/_search", json!({"size": 10_000, "sort": "_seq_no"})).await;
        found.ok();
        let hits: Vec<Fields> =
            serde_json::from_str(fields(fields(str::from_utf8(&found.body).unwrap())["hits"].get())["hits"].get())
                .unwrap();
        hits.iter()
            .map(|hit| (hit["_id"].get().trim_matches('"').to_owned(), hit["_source"].get().to_owned()))
            .collect()
    }
}

impl Sink for Index {
    fn target(&self) -> Value {
        json!({"kind": "elasticsearch", "url": format!("http://127.0.0.1:{}", self.port), "index": self.name, "format": "access"})
    }

    async fn bodies(&mut self) -> Vec<Vec<u8>> {
        self.documents().await.into_iter().map(|(_, source)| source.into_bytes()).collect()
    }
}
