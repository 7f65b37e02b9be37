//! `kill -9` under load.

use std::{
    collections::HashMap,
    sync::{
        Arc,
        atomic::{AtomicU64, Ordering::SeqCst},
    },
    time::Duration,
};

use bucketsieve_tests::{
    Receiver, Server,
    events::{self, number_of},
    eventually, guests,
};
use serde_json::json;

use crate::contract::assert_complete_and_ordered;

const SENDERS: u64 = 8;
const EVENTS: u64 = 4000;
const KILLS: u64 = 6;

#[tokio::test(flavor = "multi_thread")]
async fn every_acknowledged_event_is_delivered_afterwards() {
    let (mut server, hook) = (Server::start().await, Receiver::start().await);
    let tenant = server.tenant().await;
    tenant.upload("keep", guests::filter("(call $keep)")).await.ok();
    tenant.route(hook.target(), json!([{"module": "keep"}])).await;

    // Like MinIO's queue, a sender repeats an event only until it is acknowledged. Each has objects of its own.
    let acknowledged = Arc::new(AtomicU64::new(0));
    let senders = (0..SENDERS).map(|sender| {
        let (source, acknowledged) = (tenant.minio.clone(), Arc::clone(&acknowledged));
        tokio::spawn(async move {
            for number in (sender..EVENTS).step_by(SENDERS as usize) {
                let body = events::minio(&format!("k{}", number % (3 * SENDERS)), number);
                let mut tries = 0;
                while source
                    .try_call("POST", "/v1/ingest", &[], body.clone())
                    .await
                    .is_none_or(|answer| answer.status != 200)
                {
                    tries += 1;
                    assert!(tries < 10_000, "the server stays away");
                    tokio::time::sleep(Duration::from_millis(10)).await;
                }
                acknowledged.fetch_add(1, SeqCst);
            }
        })
    });
    let senders: Vec<_> = senders.collect();
    for kill in 1..=KILLS {
        eventually("progress", async || (acknowledged.load(SeqCst) >= kill * EVENTS / (KILLS + 2)).then_some(())).await;
        server.restart().await;
    }
    futures_util::future::try_join_all(senders).await.unwrap();
    server.restart().await;
    tenant.drained("out").await;

    let taken = hook.taken();
    let records: Vec<_> = taken.iter().map(|got| got.json()["Records"][0].take()).collect();
    let mut ids = HashMap::new();
    for (got, record) in taken.iter().zip(&records) {
        let id = got.header("webhook-id");
        assert_eq!(*ids.entry(number_of(record)).or_insert(id), id, "a repeat has the id of the first delivery");
    }
    assert_complete_and_ordered(records, EVENTS);
}
