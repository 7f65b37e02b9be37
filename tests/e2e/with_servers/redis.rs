use bucketsieve_tests::{
    Server,
    events::{self, delete, numbered, put, with},
    eventually, guests,
    outside::Own,
};
use serde_json::json;

use crate::{
    contract::assert_complete_and_ordered,
    sinks::{Sink, outside::RedisKey},
};

fn namespace(key: &RedisKey) -> serde_json::Value {
    json!({"kind": "redis", "url": key.url, "key": key.name})
}

#[tokio::test]
async fn both_formats_are_those_of_minio() {
    let server = Server::start().await;
    let hash = RedisKey::new();
    let mut list = RedisKey::new();
    let tenant = server.tenant().await;
    tenant.route(namespace(&hash), json!([])).await;
    tenant.put("/targets/list", list.target()).await.ok();
    tenant.rule("list", json!({"target": "list"})).await.ok();
    let body = events::minio("a.jpg", 1);
    tenant.minio.ingest(&body).await.ok();
    tenant.drained("out").await;
    tenant.drained("list").await;

    let record = events::record_of(&body);
    assert_eq!(hash.hash().await, [("photos/a.jpg".to_owned(), format!(r#"{{"Records":[{record}]}}"#))].into());
    assert_eq!(
        list.bodies().await,
        [format!(r#"[{{"Event":[{record}],"EventTime":"2026-05-06T07:08:09.010Z"}}]"#).into_bytes()]
    );
}

#[tokio::test]
async fn the_original_event_decides_between_set_and_delete() {
    let server = Server::start().await;
    let hash = RedisKey::new();
    let tenant = server.tenant().await;
    tenant.upload("value", guests::emitting("not JSON")).await.ok();
    tenant.put("/targets/out", namespace(&hash)).await.ok();
    tenant.rule("all", json!({"size": {"min": 1}, "filters": [{"module": "value"}]})).await.ok();
    let marker = with(delete("versioned"), json!({"event": "ObjectRemoved:DeleteMarkerCreated"}));
    tenant.send([put("dir/a b+é"), put("gone"), delete("gone"), marker]).await;
    tenant.drained("out").await;
    let expected = ["photos/dir/a b+é", "photos/versioned"].map(|field| (field.to_owned(), "not JSON".to_owned()));
    assert_eq!(hash.hash().await, expected.into());
}

#[tokio::test]
async fn a_wrong_password_or_type_holds_the_lane_until_it_is_mended() {
    let server = Server::start().await;
    let hash = RedisKey::new();
    let tenant = server.tenant().await;
    let login = |user: &str| with(namespace(&hash), json!({"url": hash.url.replace(":secret", user)}));
    hash.ask::<()>("SET", &["a string"]).await;
    tenant.route(login("limited:wrong"), json!([])).await;
    tenant.send([put("a"), put("b")]).await;
    tenant.down("out", "Redis refused the connection").await;

    tenant.put("/targets/out", login("limited:p%40ss")).await.ok();
    assert_eq!(tenant.down("out", "WRONGTYPE").await["backlog"], 2);
    hash.ask::<()>("DEL", &[]).await;
    tenant.drained("out").await;
    assert_eq!(hash.hash().await.len(), 2);
}

#[tokio::test]
async fn a_server_that_is_killed_in_mid_stream_loses_nothing() {
    let server = Server::start().await;
    let mut valkey = Own::start("valkey", &[]).await;
    let tenant = server.tenant().await;
    let mut list = RedisKey::on(&valkey.address);
    tenant.route(list.target(), json!([])).await;
    tenant.send((0..3000).map(|number| numbered(put(&format!("k{}", number % 5)), number))).await;
    eventually("a first part to arrive", async || (list.ask::<u64>("LLEN", &[]).await > 0).then_some(())).await;
    valkey.restart().await;
    tenant.drained("out").await;
    assert_complete_and_ordered(list.bodies().await.iter().map(|body| RedisKey::record(body)), 3000);
}

#[tokio::test]
async fn a_stream_gets_the_envelope_with_its_id_and_can_be_capped() {
    let server = Server::start().await;
    let key = RedisKey::new();
    let tenant = server.tenant().await;
    tenant.route(with(key.target(), json!({"format": "stream", "max_len": 100})), json!([])).await;
    let body = events::minio("a.jpg", 1);
    tenant.minio.ingest(&body).await.ok();
    tenant.drained("out").await;
    let id = tenant.trace("a.jpg").await["rules"][0]["delivery_id"].take();
    assert_eq!(json!(key.stream().await), json!([{"id": id, "key": "photos/a.jpg", "body": body}]));

    tenant.send((0..500).map(|number| put(&number.to_string()))).await;
    tenant.drained("out").await;
    assert!((100..300).contains(&key.stream().await.len()));
}
