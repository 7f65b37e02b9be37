//! A webhook that gets several messages in one request.

use std::collections::{BTreeMap, BTreeSet};

use bucketsieve_tests::{
    Received, Receiver, Reply, Server, Tenant,
    events::{numbered, put, with},
    guests,
};
use serde_json::{Value, json, value::RawValue};

use crate::{
    contract::{assert_complete_and_ordered, contract},
    sinks::Sink,
};

struct Batches(Receiver);

fn items(request: &Received) -> Vec<Value> {
    request.json()["items"].as_array().unwrap().clone()
}

impl Sink for Batches {
    fn target(&self) -> Value {
        with(self.0.target(), json!({"batch": {}}))
    }

    async fn bodies(&mut self) -> Vec<Vec<u8>> {
        let raw = |request: &Received| {
            let batch: BTreeMap<String, Vec<BTreeMap<String, Box<RawValue>>>> =
                serde_json::from_slice(&request.body).unwrap();
            Vec::from_iter(batch["items"].iter().map(|item| item["body"].get().as_bytes().to_vec()))
        };
        self.0.taken().iter().flat_map(raw).collect()
    }
}

async fn start(settings: Value) -> (Server, Tenant, Receiver) {
    let server = Server::start().await;
    let hook = Receiver::start().await;
    let tenant = server.tenant().await;
    tenant.route(with(hook.target(), settings), json!([])).await;
    (server, tenant, hook)
}

#[tokio::test]
async fn it_keeps_the_contract_of_every_target() {
    contract(Batches(Receiver::start().await)).await;
}

#[tokio::test]
async fn a_batch_is_signed_keeps_its_limits_and_has_one_message_of_an_object() {
    let secret = format!("whsec_{}", "A".repeat(32));
    let limits = json!({"max_events": 30, "max_bytes": "20 kB"});
    let (_server, tenant, hook) = start(json!({"batch": limits, "signing_secrets": secret})).await;
    tenant.send((0..1000).map(|number| numbered(put(&format!("key-{}", number % 70)), number))).await;
    tenant.drained("out").await;

    let requests = hook.taken();
    for request in &requests {
        standardwebhooks::Webhook::new(&secret).unwrap().verify(&request.body, &request.headers).unwrap();
        let items = items(request);
        let keys = BTreeSet::from_iter(items.iter().map(|item| item["body"]["Key"].as_str()));
        assert!(items.len() <= 30 && request.body.len() <= 20_000 && keys.len() == items.len());
    }
    assert!(requests.len() < 200, "{} requests", requests.len());
    let all = Vec::from_iter(requests.iter().flat_map(items));
    assert_eq!(BTreeSet::from_iter(all.iter().map(|item| item["id"].as_str().unwrap())).len(), 1000);
    assert_complete_and_ordered(all.iter().map(|item| item["body"]["Records"][0].clone()), 1000);
}

#[tokio::test]
async fn a_short_batch_waits_until_it_is_full_or_its_time_is_over() {
    let (_server, tenant, hook) = start(json!({"batch": {"max_events": 3, "max_wait_ms": 60_000}})).await;
    for key in ["a", "b", "c"] {
        tenant.send([put(key)]).await;
    }
    assert_eq!(items(&hook.wait_for(1).await[0]).len(), 3);
    // An edit of the target would send the unsettled batch again.
    tenant.drained("out").await;
    tenant.patch("/targets/out", json!({"batch": {"max_wait_ms": 200}})).await.ok();
    tenant.send([put("d")]).await;
    assert_eq!(items(&hook.wait_for(2).await[1]).len(), 1);
}

#[tokio::test]
async fn a_rejected_batch_is_halved_until_the_bad_message_is_alone() {
    let (_server, tenant, hook) = start(json!({"batch": {"max_events": 64, "max_wait_ms": 60_000}})).await;
    let is_bad = |item: &Value| item["body"]["Key"] == "photos/17";
    hook.reply(move |got| Reply::Status(if items(got).iter().any(is_bad) { 422 } else { 200 }));
    tenant.send((0..64).map(|number| put(&number.to_string()))).await;
    tenant.drained("out").await;
    assert_eq!((hook.taken().iter().flat_map(items).count(), hook.requests()), (63, 13));
    assert_eq!(tenant.dead_letters().await.len(), 1);
}

#[tokio::test]
async fn text_becomes_a_string_and_messages_with_other_headers_go_apart() {
    let (_server, tenant, hook) = start(json!({"batch": {"max_events": 4, "max_wait_ms": 60_000}})).await;
    tenant.upload("text", guests::filter("(call $set «route» «r») (call $emit «a,b»)")).await.ok();
    tenant.rule("all", json!({"suffix": ".jpg"})).await.ok();
    tenant.rule("text", json!({"suffix": ".csv", "filters": [{"module": "text"}]})).await.ok();
    tenant.send(["a.csv", "b.jpg", "c.csv", "d.jpg"].map(put)).await;
    let requests = hook.wait_for(2).await;
    let by_route = BTreeMap::from_iter(requests.iter().map(|got| (got.header("bucketsieve-route"), items(got))));
    assert_eq!(Vec::from_iter(by_route["r"].iter().map(|item| &item["body"])), ["a,b", "a,b"]);
    assert_eq!(by_route[""].len(), 2);
}
