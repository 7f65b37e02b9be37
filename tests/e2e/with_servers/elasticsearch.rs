use bucketsieve_tests::{
    Api, Receiver, Reply, Server, assert_mentions,
    events::{self, delete, put, with},
    guests,
};
use serde_json::{Value, json};

use crate::{
    contract::contract,
    sinks::{Sink, With, outside::Index},
};

#[tokio::test]
async fn a_namespace_has_the_documents_and_ids_of_minio() {
    let server = Server::start().await;
    let index = Index::new().await;
    let tenant = server.tenant().await;
    tenant.route(with(index.target(), json!({"format": "namespace"})), json!([])).await;
    tenant.send([put("gone"), delete("gone"), delete("was never there")]).await;
    let body = events::minio("never", 1);
    tenant.minio.ingest(&body).await.ok();
    tenant.drained("out").await;

    let id_that_minio_gives = "3Dd9NABkZG3g8b_PKa5liFPTryX9FASJ4zV0QoPG6DQ=".to_owned();
    assert_eq!(
        index.documents().await,
        [(id_that_minio_gives, format!(r#"{{"Records":[{}]}}"#, events::record_of(&body)))]
    );
    let query = json!({"query": {"bool": {"must": [
        {"term": {"Records.s3.object.key.keyword": "never"}},
        {"range": {"Records.s3.object.size": {"gt": 9999}}},
        {"range": {"Records.eventTime": {"gte": "2026-05-06"}}},
    ]}}});
    assert_eq!(index.api.post("/_count", query).await.ok()["count"], 1);
    assert_eq!(tenant.dead_letters().await, [] as [Value; 0]);
}

#[tokio::test]
async fn free_form_metadata_adds_no_field() {
    let server = Server::start().await;
    let index = Index::new().await;
    let tenant = server.tenant().await;
    tenant.route(index.target(), json!([])).await;
    tenant.send([put("first")]).await;
    tenant.drained("out").await;
    let mapping = index.api.get("/_mapping").await.ok();

    let wild = |n: u32| json!({format!("name-{n}"): "x", "a": "1", "a.b": "2", "..": "3"});
    tenant
        .send(
            (0..1200).map(|n| with(put(&format!("k{n}")), json!({"metadata": wild(n), "request_parameters": wild(n)}))),
        )
        .await;
    tenant.drained("out").await;
    assert_eq!(tenant.dead_letters().await, [] as [Value; 0]);
    assert_eq!(index.documents().await.len(), 1201);
    assert_eq!(index.api.get("/_mapping").await.ok(), mapping);
}

#[tokio::test]
async fn an_item_that_fails_inside_a_bulk_request_is_the_only_dead_letter() {
    let server = Server::start().await;
    let mut index = Index::new().await;
    let tenant = server.tenant().await;
    index.api.put("", json!({"mappings": {"properties": {"n": {"type": "long"}}}})).await.ok();
    tenant.put("/targets/out", index.target()).await.ok();
    for (name, document) in [("good", r#"{"n":1}"#), ("misfit", r#"{"n":"one"}"#), ("text", "no JSON")] {
        tenant.upload(name, guests::emitting(document)).await.ok();
        tenant.rule(name, json!({"prefix": name, "filters": [{"module": name}]})).await.ok();
    }
    tenant.send(["good-1", "text", "misfit", "good-2"].map(put)).await;
    tenant.drained("out").await;

    assert_eq!(index.bodies().await, [br#"{"n":1}"#; 2]);
    let [text, misfit] = &tenant.dead_letters().await[..] else { panic!("expected two dead letters") };
    assert_mentions(&text["reason"], &["stores JSON objects"]);
    assert_mentions(&misfit["reason"], &["mapper_parsing_exception", "[n]"]);
}

#[tokio::test]
async fn a_fault_of_the_index_holds_the_lane_until_it_is_mended() {
    let server = Server::start().await;
    let index = Index::new().await;
    let tenant = server.tenant().await;
    let alias = format!("{}-alias", index.name);
    index.api.put("", json!({"aliases": {&alias: {"is_write_index": false}}})).await.ok();
    tenant.route(with(index.target(), json!({"index": alias})), json!([])).await;
    tenant.send((0..10).map(|number| put(&number.to_string()))).await;
    assert_eq!(tenant.down("out", "no write index").await["backlog"], 10);

    index.api.put("/_settings", json!({"index.default_pipeline": "absent"})).await.ok();
    index.api.put(&format!("/_alias/{alias}"), json!({"is_write_index": true})).await.ok();
    assert_eq!(tenant.down("out", "[absent] does not exist").await["backlog"], 10);

    index.api.put("/_settings", json!({"index.default_pipeline": null})).await.ok();
    tenant.drained("out").await;
    assert_eq!(index.documents().await.len(), 10);
}

#[tokio::test]
async fn a_data_stream_needs_its_template_and_gets_the_time_of_each_event() {
    let server = Server::start().await;
    let tenant = server.tenant().await;
    let index = Index::new().await;
    let opensearch = Api::new(&format!("http://127.0.0.1:{}", index.port), "");
    let as_stream = json!({"data_stream": true});
    tenant.route(with(index.target(), as_stream.clone()), json!([])).await;
    tenant.send([put("a")]).await;
    tenant.down("out", "no matching index template").await;

    let template = json!({"index_patterns": [format!("{}*", index.name)], "data_stream": {}});
    opensearch.put(&format!("/_index_template/{}", index.name), template).await.ok();
    tenant.drained("out").await;
    let [(id, document)] = &index.documents().await[..] else { panic!("expected one document") };
    let document: Value = serde_json::from_str(document).unwrap();
    assert_eq!(document["@timestamp"], document["Records"][0]["eventTime"]);
    assert_eq!(id.len(), 32);

    let name = format!("{}-contract", index.name);
    contract(With(Index { api: opensearch.under(&format!("/{name}")), name, port: index.port }, as_stream)).await;
}

/// No server that refuses the setting can be installed, so a receiver plays one.
#[tokio::test]
async fn a_mirror_is_made_without_gc_deletes_where_that_is_refused() {
    let server = Server::start().await;
    let tenant = server.tenant().await;
    let fake = Receiver::start().await;
    fake.reply(|got| match &*got.method {
        "HEAD" => Reply::Status(404),
        "PUT" if got.json()["settings"] != json!({}) => Reply::Status(400),
        "PUT" => Reply::Status(200),
        _ => Reply::Body(r#"{"items":[{"index":{"status":201}}]}"#),
    });
    tenant
        .route(json!({"kind": "elasticsearch", "url": fake.url(), "index": "i", "format": "mirror"}), json!([]))
        .await;
    tenant.send([put("a")]).await;
    tenant.drained("out").await;
    assert!(fake.taken()[0].json()["mappings"].is_object());
    assert_eq!(tenant.dead_letters().await, [] as [Value; 0]);
}
