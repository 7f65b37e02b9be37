//! The main job: uploads to a real MinIO go through a tenant's module to four kinds of target.

use bucketsieve_tests::{Api, Receiver, Server, events::with, eventually, guests};
use serde_json::{Value, json};

use super::real_minio::{Minio, Notify};
use crate::sinks::{
    Sink,
    outside::{Index, Queue, RedisKey},
};

async fn accepted(tenant: &Api, count: u64) {
    eventually("MinIO's events", async || {
        (tenant.get("/sources/minio/status").await.ok()["accepted"] == count).then_some(())
    })
    .await;
}

#[tokio::test]
async fn an_upload_arrives_reshaped_everywhere_and_a_dropped_one_nowhere() {
    let server = Server::start().await;
    let tenant = server.tenant().await;
    let mut queue = Queue::bound().await;
    let mut list = RedisKey::new();
    let mut index = Index::new().await;
    let mut hook = Receiver::start().await;
    let targets =
        [("amqp", queue.target()), ("redis", list.target()), ("search", index.target()), ("hook", hook.target())];
    tenant.upload("pick", guests::example("pick")).await.ok();
    for (name, target) in &targets {
        tenant.put(&format!("/targets/{name}"), target.clone()).await.ok();
        let filters = json!([{"module": "pick", "params": {"min_size": 1000}}]);
        tenant.rule(name, json!({"events": "put", "filters": filters, "target": name})).await.ok();
    }

    let minio = Minio::start(&[Notify::ingest(&tenant.minio)], true).await;
    minio.upload("too small.jpg", 999).await;
    minio.upload("2026/red flower+é.jpg", 4096).await;
    accepted(&tenant, 2).await;
    for (name, _) in &targets {
        tenant.drained(name).await;
    }

    let reshaped = [r#"{"bucket":"photos","key":"2026/red flower+é.jpg","size":4096}"#.as_bytes()];
    assert_eq!(queue.bodies().await, reshaped);
    assert_eq!(list.bodies().await, reshaped);
    assert_eq!(index.bodies().await, reshaped);
    assert_eq!(hook.bodies().await, reshaped);
    assert_eq!(tenant.dead_letters().await, [] as [Value; 0]);
}

#[tokio::test]
async fn without_a_filter_a_webhook_gets_what_minio_itself_sends() {
    let server = Server::start().await;
    let tenant = server.tenant().await;
    let direct = Receiver::start().await;
    let through = Receiver::start().await;
    tenant.route(with(through.target(), json!({"auth_token": "t0ken"})), json!([])).await;

    let minio =
        Minio::start(&[Notify::ingest(&tenant.minio), Notify::webhook("direct", &direct.url(), "t0ken")], true).await;
    minio.upload("a b+c&<d>/日本%2F.txt", 3).await;
    minio.upload("empty", 0).await;
    minio.mc(&["rm", "store/photos/empty"]).await;

    let seen = async |receiver: &Receiver| {
        let taken = receiver.wait_for(3).await;
        let mut seen: Vec<_> = taken
            .iter()
            .map(|got| (got.body.clone(), ["content-type", "authorization"].map(|name| got.header(name).to_owned())))
            .collect();
        seen.sort();
        seen
    };
    assert_eq!(seen(&through).await, seen(&direct).await);
}
