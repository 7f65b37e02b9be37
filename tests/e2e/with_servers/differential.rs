//! One real MinIO sends each event both straight to a target of every kind and through bucketsieve to its twin.

use std::{collections::BTreeSet, convert::Infallible, time::Duration};

use bucketsieve_tests::{
    Api, Receiver, Server, Tenant,
    events::with,
    eventually,
    outside::{Address, trusted_tenant},
};
use bytes::Bytes;
use http_body_util::{BodyExt, Full};
use hyper::{Request, Response, body::Incoming, server::conn::http1, service::service_fn};
use hyper_util::rt::TokioIo;
use serde_json::{Value, json};
use tokio::net::TcpListener;

use super::real_minio::{Minio, Notify};
use crate::sinks::{
    Sink,
    kafka::Topic,
    mqtt::Subscriber,
    nats::{JetStream, Subscription},
    outside::{Index, Queue, RedisKey},
    table::Table,
};

enum End {
    Webhook(Receiver),
    Amqp(Queue),
    Nats(Subscription),
    JetStream(JetStream),
    Kafka(Topic),
    Mqtt(Box<Subscriber>),
    /// Each with its format.
    Redis(RedisKey, &'static str),
    Search(Index, &'static str),
    Sql(Table, &'static str),
}

impl End {
    async fn all() -> Vec<Self> {
        let mut all = vec![
            Self::Webhook(Receiver::start().await),
            Self::Amqp(Queue::bound().await),
            Self::Nats(Subscription::new().await),
            Self::JetStream(JetStream::new().await),
            Self::Kafka(Topic::new(3).await),
            Self::Mqtt(Box::new(Subscriber::new().await)),
        ];
        for format in ["namespace", "access"] {
            // MinIO knows only the first database.
            let key = RedisKey::new();
            all.push(Self::Redis(RedisKey { url: key.url.replace("/3", "/0"), ..key }, format));
            all.push(Self::Search(Index::new().await, format));
            all.extend(Table::both().map(|table| Self::Sql(table, format)));
        }
        all
    }

    fn target(&self) -> Value {
        match self {
            Self::Webhook(hook) => with(hook.target(), json!({"auth_token": "t0ken"})),
            Self::Amqp(queue) => queue.target(),
            Self::Nats(subscription) => subscription.target(),
            Self::JetStream(stream) => stream.target(),
            Self::Kafka(topic) => topic.target(),
            Self::Mqtt(subscriber) => subscriber.target(),
            Self::Redis(key, format) => with(key.target(), json!({"format": format})),
            Self::Search(index, format) => with(index.target(), json!({"format": format})),
            Self::Sql(table, format) => with(table.target(), json!({"format": format})),
        }
    }

    /// The same target in MinIO's words.
    async fn notify(&self, id: &str) -> Notify {
        let target = self.target();
        let text = |field: &str| target[field].as_str().unwrap();
        let local = |kind: &str| format!("127.0.0.1:{}", Address::shared(kind).port);
        let login = [("USERNAME", "tester"), ("PASSWORD", "p@ss")];
        match self {
            Self::Webhook(hook) => Notify::webhook(id, &hook.url(), "t0ken"),
            Self::Amqp(queue) => {
                let exchange = [("URL", &*queue.url), ("EXCHANGE", &queue.name), ("EXCHANGE_TYPE", "topic")];
                let rest = [("DURABLE", "on"), ("ROUTING_KEY", "events"), ("DELIVERY_MODE", "2")];
                Notify::new("amqp", id, &[exchange, rest].concat())
            }
            Self::Nats(_) | Self::JetStream(_) => {
                let jetstream = if target["jetstream"] == true { "on" } else { "off" };
                let own = [("ADDRESS", &*local("nats")), ("SUBJECT", text("subject")), ("JETSTREAM", jetstream)];
                Notify::new("nats", id, &[&own[..], &login].concat())
            }
            Self::Kafka(topic) => {
                Notify::new("kafka", id, &[("BROKERS", &topic.cluster.brokers.join(",")), ("TOPIC", Topic::NAME)])
            }
            Self::Mqtt(_) => {
                let own =
                    [("BROKER", &*format!("tcp://{}", local("mosquitto"))), ("TOPIC", text("topic")), ("QOS", "1")];
                Notify::new("mqtt", id, &[&own[..], &login].concat())
            }
            Self::Redis(key, format) => {
                let own =
                    [("ADDRESS", &*local("valkey")), ("PASSWORD", "secret"), ("KEY", &key.name), ("FORMAT", format)];
                Notify::new("redis", id, &own)
            }
            Self::Search(index, format) => {
                let url = posing_as_elasticsearch(index.port).await;
                Notify::new("elasticsearch", id, &[("URL", &url), ("INDEX", &index.name), ("FORMAT", format)])
            }
            Self::Sql(table, format) => {
                let dsn = format!("tester:p@ss@tcp({})/events", local("mysql"));
                let (key, address) = table.pick(("CONNECTION_STRING", table.url()), ("DSN_STRING", dsn));
                Notify::new(table.kind, id, &[(key, &address), ("TABLE", &table.name), ("FORMAT", format)])
            }
        }
    }

    /// All that a consumer can see, sorted, since different objects have no order. Left out are the delivery id,
    /// which MinIO lacks, and the ids that Elasticsearch makes up for it.
    async fn contents(&mut self) -> Vec<String> {
        let text = |bytes: &[u8]| str::from_utf8(bytes).unwrap().to_owned();
        let texts = |bodies: Vec<Vec<u8>>| bodies.iter().map(|body| text(body)).collect();
        let mut contents: Vec<String> = match self {
            Self::Webhook(hook) => {
                let heads = |got: &bucketsieve_tests::Received| {
                    ["content-type", "authorization"].map(|name| got.header(name)).join(" ")
                };
                hook.taken().iter().map(|got| format!("{} {} {}", got.path, heads(got), text(&got.body))).collect()
            }
            Self::Amqp(queue) => {
                let show = |got: &lapin::message::Delivery| {
                    let properties = got.properties.clone().with_message_id("".into());
                    format!("{} {properties:?} {}", got.routing_key, text(&got.data))
                };
                queue.messages().await.iter().map(show).collect()
            }
            Self::Nats(subscription) => texts(subscription.bodies().await),
            Self::JetStream(stream) => texts(stream.bodies().await),
            Self::Kafka(topic) => {
                let records = topic.read(Topic::NAME).await;
                records.iter().map(|got| format!("{} {} {}", got.partition, got.key, text(&got.value))).collect()
            }
            Self::Mqtt(subscriber) => texts(subscriber.bodies().await),
            Self::Redis(list, "access") => texts(list.bodies().await),
            Self::Redis(hash, _) => hash.hash().await.iter().map(|entry| format!("{entry:?}")).collect(),
            Self::Search(index, format) => {
                let keeps_ids = *format == "namespace";
                let show =
                    |(id, source): (String, String)| format!("{:?} {}", keeps_ids.then_some(id), source.trim_end());
                index.documents().await.into_iter().map(show).collect()
            }
            Self::Sql(table, _) => table.query("SELECT * FROM $T").await.iter().map(|row| row.join(" ")).collect(),
        };
        contents.sort();
        contents
    }
}

/// MinIO talks only to a server that says it is Elasticsearch 7 or later. This says so, and relays the rest.
async fn posing_as_elasticsearch(opensearch: u16) -> String {
    let listener = TcpListener::bind("127.0.0.1:0").await.unwrap();
    let url = format!("http://{}", listener.local_addr().unwrap());
    let answer = move |request: Request<Incoming>| async move {
        let (head, body) = request.into_parts();
        let (status, body) = if head.uri == "/" {
            (200, Bytes::from(json!({"version": {"number": "7.17.0"}}).to_string()))
        } else {
            let api = Api::new(&format!("http://127.0.0.1:{opensearch}"), "");
            let body = body.collect().await.unwrap();
            let answer = api.call(head.method.as_str(), &head.uri.to_string(), body.to_bytes()).await;
            (answer.status, answer.body)
        };
        let response = Response::builder().status(status).header("content-type", "application/json");
        Ok::<_, Infallible>(response.header("x-elastic-product", "Elasticsearch").body(Full::new(body)).unwrap())
    };
    tokio::spawn(async move {
        while let Ok((stream, _)) = listener.accept().await {
            tokio::spawn(http1::Builder::new().serve_connection(TokioIo::new(stream), service_fn(answer)));
        }
    });
    url
}

struct Twins {
    tenant: Tenant,
    /// MinIO's own, and ours.
    pairs: Vec<(End, End)>,
    events: usize,
}

impl Twins {
    /// After `more` events, which leave `rows` entries in a `namespace`. MinIO keeps no order, so no two of them may
    /// be for one object.
    async fn compare(&mut self, more: usize, rows: usize) {
        self.events += more;
        let accepted = async || self.tenant.get("/sources/minio/status").await.ok()["accepted"].as_u64().unwrap();
        eventually("MinIO's events", async || (accepted().await >= self.events as u64).then_some(())).await;
        for (at, (direct, through)) in self.pairs.iter_mut().enumerate() {
            self.tenant.drained(&format!("t{at}")).await;
            let target = through.target();
            let ours = through.contents().await;
            assert_eq!(ours.len(), if target["format"] == "namespace" { rows } else { self.events }, "{target}");
            // Nothing tells when MinIO has finished. The assertion shows what is left of the difference.
            for _ in 0..300 {
                if direct.contents().await == ours {
                    break;
                }
                tokio::time::sleep(Duration::from_millis(100)).await;
            }
            assert_eq!(direct.contents().await, ours, "{target}");
        }
    }
}

#[tokio::test]
async fn every_consumer_sees_what_minio_itself_gives_it() {
    const KEYS: [&str; 6] =
        ["plain.txt", "a b+c&<d>=e", "dir/日本語😀/é", "%2F 100%", "quote\"'\\;\u{2028}", "Plain.txt"];
    let server = Server::start().await;
    let tenant = trusted_tenant(&server).await;
    let pairs: Vec<_> = End::all().await.into_iter().zip(End::all().await).collect();
    let mut targets = vec![Notify::ingest(&tenant.minio)];
    for (at, (direct, through)) in pairs.iter().enumerate() {
        let name = format!("t{at}");
        targets.push(direct.notify(&name).await);
        tenant.put(&format!("/targets/{name}"), through.target()).await.ok();
        tenant.rule(&name, json!({"target": name})).await.ok();
    }
    let minio = Minio::start(&targets, false).await;
    let mut twins = Twins { tenant, pairs, events: 0 };
    let path = |key: &str| format!("store/photos/{key}");

    for (size, key) in KEYS.into_iter().enumerate() {
        minio.upload(key, size).await;
    }
    minio.mc(&["put", "--part-size", "5MiB", &minio.file(6 << 20), &path("in parts")]).await;
    minio.mc(&["cp", &path(KEYS[1]), &path("copy of é")]).await;
    twins.compare(8, 8).await;

    minio.mc(&["tag", "set", &path(KEYS[1]), "color=red"]).await;
    minio.mc(&["tag", "remove", &path("in parts")]).await;
    minio.upload(KEYS[0], 9).await;
    minio.mc(&["rm", &path(KEYS[2]), &path(KEYS[4])]).await;
    twins.compare(5, 6).await;

    minio.mc(&["version", "enable", "store/photos"]).await;
    minio.upload(KEYS[2], 1).await;
    minio.mc(&["rm", &path(KEYS[3])]).await;
    twins.compare(2, 7).await;

    let End::Webhook(hook) = &twins.pairs[0].0 else { unreachable!() };
    let names: BTreeSet<_> =
        hook.taken().iter().map(|got| got.json()["EventName"].as_str().unwrap().to_owned()).collect();
    let names: Vec<_> = names.iter().map(|name| name.rsplit_once(':').unwrap().1).collect();
    assert_eq!(
        names,
        ["CompleteMultipartUpload", "Copy", "DeleteTagging", "Put", "PutTagging", "Delete", "DeleteMarkerCreated"]
    );
    assert_eq!(twins.tenant.dead_letters().await, [] as [Value; 0]);
    // With equal layouts and equal rows, a table that MinIO filled carries on as ours does.
    for pair in &twins.pairs {
        if let (End::Sql(direct, _), End::Sql(through, _)) = pair {
            assert_eq!(direct.layout().await, through.layout().await);
        }
    }
}
