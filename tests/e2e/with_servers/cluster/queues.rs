//! Any node serves any call to a queue.

use bucketsieve_tests::{
    Database, Server, Tenant,
    events::{bulky, delete, put},
    eventually,
    sqs::{Sqs, key, record},
};
use serde_json::{Value, json};

use super::{agree, owner_first, without_notifications};

/// The node that runs the queue comes first, and each client goes through the node of its place.
async fn queue_on<const N: usize>(nodes: &mut [Server; N]) -> (Tenant, [Sqs; N]) {
    agree(&nodes.each_ref()).await;
    let tenant = nodes[0].tenant().await;
    tenant.route(json!({"kind": "queue"}), json!([])).await;
    let sqs = Sqs::of(&tenant).await;
    sqs.poll(json!({})).await;
    owner_first(nodes).await;
    (nodes[N - 1].door_to(&tenant), nodes.each_ref().map(|node| sqs.through(&node.admin)))
}

#[tokio::test]
async fn receipts_hold_on_every_node_and_outlast_the_node_that_gave_them() {
    let mut nodes = Server::nodes_of::<3>(&Database::fresh().await).await;
    let (tenant, [owner, second, third]) = queue_on(&mut nodes).await;
    let events = [bulky("a", 200_000), put("b"), put("c"), delete("a")];
    let (a, ()) = tokio::join!(second.receive_one(), tenant.send(events));
    let b = owner.receive_one().await;
    let c = third.receive_one().await;
    assert_eq!([&a, &b, &c].map(key), ["a", "b", "c"]);
    for (door, message) in [(&third, &a), (&second, &b), (&owner, &c)] {
        door.hide(message, 3600).await.ok();
        assert_eq!(door.counts().await, [1, 3]);
    }
    second.delete(&c).await.ok();

    nodes[0].process.kill();
    // The call waits for the lane to move, and a client would send it again after that.
    eventually("the deletion", async || (second.delete(&a).await.status == 200).then_some(())).await;
    let removal = third.receive_one().await;
    assert_eq!(record(&removal)["eventName"], "ObjectRemoved:Delete");
    assert_eq!(second.poll(json!({})).await, [] as [Value; 0]);
    third.hide(&b, 0).await.ok();
    let again = second.receive_one().await;
    assert_eq!([&again["MessageId"], &again["Attributes"]["ApproximateReceiveCount"]], [&b["MessageId"], &json!("2")]);

    // The lane moves back, with receipts that may not have been stored yet.
    nodes[0].restart().await;
    agree(&nodes.each_ref()).await;
    owner.delete_all(&[removal, again]).await;
    assert_eq!(third.counts().await, [0, 0]);
    tenant.send([put("d")]).await;
    third.receive_one().await;
    second.call("PurgeQueue", json!({})).await.ok();
    assert_eq!(owner.counts().await, [0, 0]);
}

#[tokio::test]
async fn calls_get_through_without_notifications_and_end_with_a_key_that_another_node_revokes() {
    let mut nodes = Server::nodes_of::<2>(&without_notifications().await).await;
    let (tenant, [_, other]) = queue_on(&mut nodes).await;
    tenant.send([put("a")]).await;
    other.delete(&other.receive_one().await).await.ok();
    assert_eq!(tenant.status("out").await["backlog"], 0);

    let revoke = async {
        tokio::time::sleep(std::time::Duration::from_secs(2)).await;
        nodes[0].door_to(&tenant).delete(&format!("/keys/{}", other.key_id)).await.ok();
    };
    let (poll, ()) = tokio::join!(other.call("ReceiveMessage", json!({"WaitTimeSeconds": 20})), revoke);
    assert_eq!(poll.status, 403, "{}", poll.text());
}
