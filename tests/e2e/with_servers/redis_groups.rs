//! Redis Cluster and Sentinel, each as Valkey and as Redis itself.

use std::ops::Range;

use bucketsieve_tests::{
    Server, Tenant,
    events::{delete, numbered, put, with},
    eventually,
    redis_nodes::{Node, cluster},
};
use serde_json::{Value, json};

use crate::{
    contract::{assert_complete_and_ordered, contract},
    sinks::{Sink, With, outside::RedisKey},
};

async fn send(tenant: &Tenant, numbers: Range<u64>) {
    tenant.send(numbers.map(|number| numbered(put(&format!("key-{}", number % 50)), number))).await;
}

fn key_on(node: &Node, name: &str) -> RedisKey {
    RedisKey { name: name.to_owned(), url: node.url() }
}

async fn assert_has_all(node: &Node, name: &str, count: u64) {
    assert_complete_and_ordered(key_on(node, name).bodies().await.iter().map(|body| RedisKey::record(body)), count);
}

/// The rest of 127.0.0.0/8 then stands for an address that the tenant may not reach.
async fn narrow_egress(server: &Server) {
    server.admin.patch("/v1/tenants/acme", json!({"allow_egress": ["127.0.0.1/32"]})).await.ok();
}

async fn through_a_resharding_and_a_failover(flavour: &str) {
    // The slot of both keys is the third node's.
    const MIRROR: &str = "a";
    const LOG: &str = "{a}log";
    let [seed, mut new_owner, old_owner, replica] = cluster(flavour).await;
    let slot: u16 = seed.ask(&format!("CLUSTER KEYSLOT {MIRROR}")).await;
    let [old_id, new_id] = [old_owner.id().await, new_owner.id().await];
    replica.run(&format!("CLUSTER REPLICATE {new_id}")).await;
    let settings = json!({"url": seed.url(), "cluster": true, "hosts": [old_owner.host()]});
    contract(With(key_on(&old_owner, "{a}contract"), settings.clone())).await;

    let server = Server::start().await;
    let tenant = server.tenant().await;
    narrow_egress(&server).await;
    let log = with(key_on(&seed, LOG).target(), settings);
    tenant.route(with(log.clone(), json!({"cluster": false, "hosts": null})), json!([])).await;
    tenant.put("/targets/mirror", with(log.clone(), json!({"key": MIRROR, "format": "mirror"}))).await.ok();
    tenant.rule("mirror", json!({"target": "mirror"})).await.ok();
    send(&tenant, 0..500).await;
    tenant.down("out", "a Redis Cluster needs `cluster`").await;

    old_owner.run("CONFIG SET cluster-announce-hostname 127.0.0.2").await;
    seed.run("CONFIG SET cluster-preferred-endpoint-type hostname").await;
    let names_it = async || seed.ask::<String>("CLUSTER NODES").await.contains("127.0.0.2").then_some(());
    eventually("the seed to hear of the name", names_it).await;
    tenant.put("/targets/out", with(log.clone(), json!({"hosts": null}))).await.ok();
    tenant.down("out", "127.0.0.2 is a loopback address").await;
    seed.run("CONFIG SET cluster-preferred-endpoint-type ip").await;
    tenant.put("/targets/out", log).await.ok();
    tenant.drained("out").await;

    new_owner.run(&format!("CLUSTER SETSLOT {slot} IMPORTING {old_id}")).await;
    old_owner.run(&format!("CLUSTER SETSLOT {slot} MIGRATING {new_id}")).await;
    send(&tenant, 500..1000).await;
    let keys: Vec<String> = old_owner.ask(&format!("CLUSTER GETKEYSINSLOT {slot} 100")).await;
    for key in keys {
        old_owner.run(&format!("MIGRATE 127.0.0.1 {} {key} 0 60000 AUTH secret", new_owner.own.address.port)).await;
    }
    // The slot is still the old owner's, so these arrive only by `ASK`.
    send(&tenant, 1000..1500).await;
    tenant.drained("out").await;
    for node in [&new_owner, &old_owner, &seed] {
        node.run(&format!("CLUSTER SETSLOT {slot} NODE {new_id}")).await;
    }
    tenant.drained("mirror").await;

    replica.catch_up_with(&new_owner).await;
    new_owner.own.process.kill();
    send(&tenant, 1500..2000).await;
    tenant.drained("out").await;
    assert_has_all(&replica, LOG, 2000).await;
    // The mirror's versions have moved with it: an old removal changes nothing.
    tenant.send([numbered(delete("key-0"), 3), numbered(delete("key-1"), 5000)]).await;
    tenant.drained("mirror").await;
    let entries = key_on(&replica, MIRROR).hash().await;
    assert!(entries.len() == 49 && entries.contains_key("photos/key-0"), "{:?}", entries.keys());
    assert_eq!(tenant.dead_letters().await, [] as [Value; 0]);
}

async fn through_sentinels(flavour: &str, sentinel_password: &str) {
    let mut primary = Node::start("replicated", flavour, &[]).await;
    let port = primary.own.address.port.to_string();
    let replica = Node::start("replicated", flavour, &[("PRIMARY_PORT", &port)]).await;
    replica.catch_up_with(&primary).await;
    let variables = [("PRIMARY_PORT", &*port), ("SENTINEL_PASSWORD", sentinel_password)];
    let sentinel = Node::start("sentinel", flavour, &variables).await;
    let settings = json!({"url": "redis://:secret@127.0.0.1:1", "hosts": sentinel.host(), "sentinel_master": "main"});
    contract(With(key_on(&primary, "contract"), settings.clone())).await;

    let server = Server::start().await;
    let tenant = server.tenant().await;
    narrow_egress(&server).await;
    let target = with(key_on(&primary, "log").target(), settings);
    tenant.route(with(target.clone(), json!({"sentinel_master": "other"})), json!([])).await;
    send(&tenant, 0..500).await;
    tenant.down("out", "the Sentinel knows no primary `other`").await;
    let login = if sentinel_password.is_empty() { String::new() } else { format!(":{sentinel_password}@") };
    let sentinel = Node { login, ..sentinel };
    sentinel.run(&format!("SENTINEL MONITOR other 127.0.0.2 {port} 2")).await;
    tenant.down("out", "127.0.0.2 is a loopback address").await;
    tenant.put("/targets/out", target).await.ok();
    tenant.drained("out").await;

    replica.catch_up_with(&primary).await;
    primary.own.process.kill();
    send(&tenant, 500..1000).await;
    tenant.drained("out").await;
    assert_has_all(&replica, "log", 1000).await;
    assert_eq!(tenant.dead_letters().await, [] as [Value; 0]);
}

#[tokio::test]
async fn a_cluster_loses_nothing() {
    tokio::join!(through_a_resharding_and_a_failover("valkey"), through_a_resharding_and_a_failover("redis"));
}

#[tokio::test]
async fn sentinels_lead_to_the_new_primary() {
    tokio::join!(through_sentinels("valkey", ""), through_sentinels("redis", "secret"));
}
