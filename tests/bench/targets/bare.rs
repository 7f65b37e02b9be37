//! The least that a client library must do to get the same events confirmed. Like a target, each has two connections
//! and batches of 256. Each returns events a second.

use std::{collections::BTreeMap, time::Instant};

use bucketsieve_tests::{events, eventually};
use bytes::Bytes;
use futures_util::future::{join, join_all};
use mysql_async::prelude::Queryable;
use rskafka::client::{
    ClientBuilder,
    partition::{Compression, UnknownTopicHandling},
};
use rumqttc::{AsyncClient, Event, MqttOptions, Packet, QoS};
use tokio::net::TcpStream;
use tokio_postgres::{Config, NoTls};

use super::{EVENTS, rate_since};

const BATCH: usize = 256;

/// A key and an envelope.
type Item = (String, String);

/// The events are made and the connections opened before the clock starts.
async fn measure<C>(connect: impl AsyncFn(i32) -> C, send: impl AsyncFn(&mut C, &[Item])) -> f64 {
    let item = |number| (format!("photos/{number:09}.jpg"), events::minio(&format!("{number:09}.jpg"), number));
    let items: Vec<Item> = (0..EVENTS).map(item).collect();
    let connections = [connect(0).await, connect(1).await];
    let start = Instant::now();
    let work = async |(first, mut connection)| {
        for batch in items.chunks(BATCH).skip(first).step_by(2) {
            send(&mut connection, batch).await;
        }
    };
    join_all(connections.into_iter().enumerate().map(work)).await;
    rate_since(start)
}

/// With `jetstream` it makes a stream for the subject, and leaves it empty.
pub async fn nats(port: u16, subject: &'static str, jetstream: bool) -> f64 {
    let connect = async |_| {
        let options = async_nats::ConnectOptions::with_user_and_password("tester".to_owned(), "p@ss".to_owned());
        options.connect(format!("127.0.0.1:{port}")).await.unwrap()
    };
    if !jetstream {
        return measure(connect, async |client, batch| {
            for (_, body) in batch {
                client.publish(subject, Bytes::from(body.clone())).await.unwrap();
            }
            // The library's flush does not wait for the server. The refusal of a request does.
            client.request("nobody", Bytes::new()).await.unwrap_err();
        })
        .await;
    }
    let config = async_nats::jetstream::stream::Config { name: subject.to_owned(), ..Default::default() };
    let stream = async_nats::jetstream::new(connect(0).await).create_stream(config).await.unwrap();
    let rate = measure(
        async |at| async_nats::jetstream::new(connect(at).await),
        async |context, batch| {
            let mut acks = Vec::with_capacity(BATCH);
            for (_, body) in batch {
                acks.push(context.publish(subject, Bytes::from(body.clone())).await.unwrap());
            }
            for ack in acks {
                ack.await.unwrap();
            }
        },
    )
    .await;
    stream.purge().await.unwrap();
    rate
}

pub async fn kafka(brokers: &[String]) -> f64 {
    let client = ClientBuilder::new(brokers.to_vec()).build().await.unwrap();
    let connect =
        async |partition| client.partition_client("bare", partition, UnknownTopicHandling::Retry).await.unwrap();
    measure(connect, async |partition, batch| {
        let record = |(key, body): &Item| rskafka::record::Record {
            key: Some(key.clone().into()),
            value: Some(body.clone().into()),
            headers: BTreeMap::new(),
            timestamp: Default::default(),
        };
        partition.produce(batch.iter().map(record).collect(), Compression::NoCompression).await.unwrap();
    })
    .await
}

pub async fn postgresql(url: &str, port: u16) -> f64 {
    let config: Config = url.parse().unwrap();
    let connect = async |_| {
        let open = async || config.connect_raw(TcpStream::connect(("127.0.0.1", port)).await.ok()?, NoTls).await.ok();
        let (client, driver) = eventually("PostgreSQL", open).await;
        tokio::spawn(driver);
        client.batch_execute("CREATE TABLE IF NOT EXISTS bare (key varchar PRIMARY KEY, value jsonb)").await.unwrap();
        let sql = "INSERT INTO bare SELECT key, value::jsonb FROM unnest($1::text[], $2::text[]) AS batch (key, value)
                   ON CONFLICT (key) DO UPDATE SET value = excluded.value";
        (client.prepare(sql).await.unwrap(), client)
    };
    measure(connect, async |(statement, client), batch| {
        let (keys, values): (Vec<_>, Vec<_>) = batch.iter().map(|(key, body)| (key, body)).unzip();
        client.execute(&*statement, &[&keys, &values]).await.unwrap();
    })
    .await
}

pub async fn mysql(url: &str) -> f64 {
    let connect = async |_| {
        let options = || mysql_async::OptsBuilder::from_opts(url).prefer_socket(false);
        let mut connection = eventually("MySQL", async || mysql_async::Conn::new(options()).await.ok()).await;
        let table = "CREATE TABLE IF NOT EXISTS bare (key_name VARCHAR(3072) NOT NULL,
                     key_hash CHAR(64) AS (SHA2(key_name, 256)) STORED PRIMARY KEY, value JSON) COLLATE utf8mb4_bin";
        connection.query_drop(table).await.unwrap();
        connection
    };
    let places = ["(?,?)"; BATCH].join(",");
    let sql =
        format!("INSERT INTO bare (key_name, value) VALUES {places} ON DUPLICATE KEY UPDATE value = VALUES(value)");
    measure(connect, async |connection, batch| {
        let values: Vec<_> = batch.iter().flat_map(|(key, body)| [key, body]).collect();
        connection.exec_drop(&sql, values).await.unwrap();
    })
    .await
}

pub async fn mqtt(port: u16) -> f64 {
    let connect = async |at| {
        let mut options = MqttOptions::new(format!("bare{at}"), "127.0.0.1", port);
        options.set_credentials("tester", "p@ss").set_inflight(BATCH as u16);
        let (client, mut events) = AsyncClient::new(options, BATCH);
        events.network_options.set_tcp_nodelay(true);
        events.poll().await.unwrap();
        (client, events)
    };
    measure(connect, async |(client, events), batch| {
        let publish = async {
            for (_, body) in batch {
                client.publish("bare", QoS::AtLeastOnce, false, body.clone()).await.unwrap();
            }
        };
        let confirm = async {
            for _ in batch {
                while !matches!(events.poll().await.unwrap(), Event::Incoming(Packet::PubAck(_))) {}
            }
        };
        join(publish, confirm).await;
    })
    .await
}
