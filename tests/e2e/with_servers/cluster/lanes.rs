//! Lanes spread over the nodes, move, and can be looked after from any of them.

use std::time::Duration;

use bucketsieve_tests::{Database, Receiver, Reply, Senders, Server, events::put, eventually, sum_of};
use serde_json::json;

use super::{agree, owner_first, without_notifications};
use crate::checker::{Arrival, Findings, check};

#[tokio::test(flavor = "multi_thread")]
async fn lanes_spread_and_move_without_a_repeat_when_nodes_come_and_go() {
    const LANES: usize = 40;
    let database = Database::fresh().await;
    let hook = Receiver::start().await;
    let mut first = Server::node_of(&database).await;
    let tenant = first.tenant().await;
    for number in 0..LANES {
        let name = format!("t{number}");
        let url = format!("{}/{number}", hook.url());
        tenant.put(&format!("/targets/{name}"), json!({"kind": "webhook", "url": url, "concurrency": 2})).await.ok();
        tenant.rule(&name, json!({"target": name})).await.ok();
    }
    let owners = async |count: usize| {
        let sql =
            format!("SELECT count(DISTINCT owner) FROM lanes JOIN nodes ON life = owner HAVING count(*) = {LANES}");
        eventually("the lanes to move", async || (database.number(&sql).await == count as f64).then_some(())).await;
    };
    let senders = Senders::start(&tenant.minio, Duration::from_millis(200));
    owners(1).await;
    let [mut second, third] = Server::nodes_of(&database).await;
    owners(3).await;
    senders.progress(16).await;
    assert!(second.stop().await.success());
    owners(2).await;
    senders.progress(16).await;
    let acknowledged = senders.finish().await;
    assert!(first.stop().await.success());

    for number in 0..LANES {
        third.door_to(&tenant).drained(&format!("t{number}")).await;
        let its = hook.taken().into_iter().filter(|got| got.path.ends_with(&format!("/{number}")));
        let arrivals = Vec::from_iter(its.map(|got| Arrival::new(&got.body, got.header("webhook-id"))));
        assert_eq!(check(&acknowledged, &arrivals), (Findings::default(), 0));
    }
    // Nobody had to wait for a lease to expire.
    assert!([&first, &third].iter().all(|node| !node.process.log().contains("fallen silent")));
}

#[tokio::test]
async fn a_lane_hears_of_events_although_the_notification_is_lost() {
    let nodes = Server::nodes_of::<2>(&without_notifications().await).await;
    let hook = Receiver::start().await;
    agree(&nodes.each_ref()).await;
    let tenant = nodes[0].tenant().await;
    tenant.route(hook.target(), json!([])).await;
    for number in 0..4 {
        nodes[number % 2].door_to(&tenant).send([put("a")]).await;
        hook.wait_for(number + 1).await;
    }
}

#[tokio::test]
async fn a_frozen_node_loses_its_lane_and_sends_nothing_when_it_wakes() {
    let mut nodes = Server::nodes_of::<2>(&Database::fresh().await).await;
    let hook = Receiver::start().await;
    agree(&nodes.each_ref()).await;
    let tenant = nodes[0].tenant().await;
    // One hangs in flight, and the others are ready behind it.
    hook.reply(|_| Reply::Never);
    tenant
        .route(json!({"kind": "webhook", "url": hook.url(), "concurrency": 1, "timeout_seconds": 8}), json!([]))
        .await;
    tenant.send((0..20).map(|number| put(&number.to_string()))).await;
    hook.wait_for_requests(1).await;
    owner_first(&mut nodes).await;
    let [frozen, other] = &nodes;
    frozen.process.freeze(true);
    hook.reply(|_| Reply::Status(200));
    other.door_to(&tenant).drained("out").await;
    assert_eq!(hook.taken().len(), 20);

    frozen.process.freeze(false);
    agree(&[other, frozen]).await;
    frozen.door_to(&tenant).send([put("last")]).await;
    other.door_to(&tenant).drained("out").await;
    assert_eq!(hook.keys()[20..], ["photos/last"]);
    let attempts = other.door_to(&tenant).trace("0").await["rules"][0]["attempts"].take();
    assert_eq!(attempts.as_array().unwrap().last().unwrap()["result"], "done", "{attempts}");
}

#[tokio::test]
async fn a_lane_is_looked_after_from_a_node_that_does_not_deliver_it() {
    let mut nodes = Server::nodes_of::<2>(&Database::fresh().await).await;
    let mut hook = Receiver::closed();
    agree(&nodes.each_ref()).await;
    let tenant = nodes[0].tenant_with("acme", json!({"backlog_bytes": 3000})).await;
    tenant.route(hook.target(), json!([])).await;
    tenant.send([put("a"), put("b")]).await;
    tenant.down("out", "cannot connect").await;
    owner_first(&mut nodes).await;
    let [owner, other] = nodes.each_ref().map(|node| node.door_to(&tenant));

    assert_eq!(other.down("out", "cannot connect").await["backlog"], 2);
    for door in [&owner, &other] {
        door.native.ingest(json!([put("c"), put("d"), put("e"), put("f")])).await.refused(503, &["backlog_bytes"]);
    }
    assert_eq!(other.act("purge", json!({})).await["purged"], 2);

    other.act("pause", json!({})).await;
    assert_eq!(owner.status("out").await["state"], "paused");
    owner.send([put("g")]).await;
    other.rule("all", json!({"filters": [{"module": "builtin:jq", "params": {"program": "error"}}]})).await.ok();
    assert_eq!(other.act("requeue", json!({})).await["requeued"], 1);
    other.act("resume", json!({})).await;
    other.drained("out").await;
    assert_eq!(other.dead_letters().await.len(), 1);

    hook.open().await;
    other.rule("all", json!({})).await.ok();
    assert_eq!(other.post("/dead-letters/replay", json!({})).await.ok()["replayed"], 1);
    other.drained("out").await;
    assert_eq!(hook.keys(), ["photos/g"]);
    assert_eq!(other.trace("g").await["rules"][0]["attempts"][0]["result"], "done");
    assert_eq!(other.status("out").await["delivered"], 1);
    let usage = other.items("/usage").await;
    assert_eq!((sum_of(&usage, "events"), sum_of(&usage, "deliveries")), (3, 1));
}
