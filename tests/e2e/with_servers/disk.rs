//! A real file system that fills up.

use bucketsieve_tests::{
    Receiver, Server, SmallDisk,
    events::{bulky, numbered},
    eventually,
};
use serde_json::json;

use crate::contract::assert_complete_and_ordered;

#[tokio::test]
async fn near_a_full_disk_ingest_is_refused_while_delivery_goes_on_and_makes_room() {
    let disk = SmallDisk::new(128 << 20).await;
    let mut hook = Receiver::closed();
    let server = Server::start_on(&disk, 64 << 20).await;
    let tenant = server.tenant_with("acme", json!({"journal_bytes": 100_000})).await;
    tenant.route(hook.target(), json!([])).await;

    let event = |number: u64| numbered(bulky(&format!("k{}", number % 9), 200_000), number);
    let mut accepted = 0;
    let refusal = loop {
        match tenant.native.ingest(event(accepted)).await {
            answer if answer.status == 200 && accepted < 1000 => accepted += 1,
            answer => break answer,
        }
    };
    refusal.refused(503, &["min_free_bytes"]);
    server.admin.get("/-/ready").await.refused(503, &["min_free_bytes"]);
    assert!(accepted > 150, "{accepted}");

    hook.open().await;
    tenant.drained("out").await;
    eventually("readiness", async || (server.admin.get("/-/ready").await.status == 200).then_some(())).await;
    tenant.send([event(accepted)]).await;
    tenant.drained("out").await;
    assert_complete_and_ordered(hook.taken().iter().map(|got| got.json()["Records"][0].take()), accepted + 1);
}
