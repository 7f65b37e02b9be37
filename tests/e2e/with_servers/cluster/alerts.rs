//! Alerts and statistics with several nodes.

use bucketsieve_tests::{Database, Receiver, Server, events::put, eventually, sum_of};
use serde_json::json;

use super::agree;
use crate::health::alerts::{notices, rounds_pass, watch};

#[tokio::test]
async fn an_alert_fires_and_resolves_once_although_every_node_that_saw_it_fire_is_gone() {
    let database = Database::fresh().await;
    let mut nodes = Server::nodes_of::<2>(&database).await;
    agree(&[&nodes[0], &nodes[1]]).await;
    let tenant = nodes[0].tenant().await;
    let ops = Receiver::start().await;
    let mut hook = Receiver::closed();
    watch(&tenant, &ops, json!("target_down")).await;
    tenant.route(hook.target(), json!([])).await;
    tenant.send([put("a")]).await;
    nodes[1].door_to(&tenant).send([put("b")]).await;
    ops.wait_for(1).await;
    rounds_pass(&nodes[1]).await;

    let last = Server::node_of(&database).await;
    let tenant = last.door_to(&tenant);
    for node in &mut nodes {
        assert!(node.stop().await.success());
    }
    hook.open().await;
    ops.wait_for(2).await;
    rounds_pass(&last).await;
    assert_eq!(notices(&ops), ["target_down firing acme out", "target_down resolved acme out"]);

    eventually("the counts of all three nodes", async || {
        let hours = tenant.items("/rules/all/stats").await;
        (sum_of(&hours, "matched") == 2 && sum_of(&hours, "delivered") == 2).then_some(())
    })
    .await;
}
