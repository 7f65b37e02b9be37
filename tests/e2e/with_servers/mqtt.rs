use bucketsieve_tests::{
    Proxy, Server, assert_mentions,
    events::{numbered, put, with},
    eventually, guests,
    outside::trusted_tenant,
};
use serde_json::{Value, json};
use tokio::{
    io::{AsyncReadExt, AsyncWriteExt},
    net::{TcpListener, TcpStream},
};

use crate::{
    contract::assert_complete_and_ordered,
    sinks::{Sink, mqtt::Subscriber},
};

/// What a relay does with a request for version 5.
#[derive(Clone, Copy)]
enum Version5 {
    Refused,
    AlwaysCut,
    CutOnce,
}

/// Returns the relay's port. It ends with the test's runtime.
async fn relay(upstream: u16, version5: Version5) -> u16 {
    let listener = TcpListener::bind("127.0.0.1:0").await.unwrap();
    let port = listener.local_addr().unwrap().port();
    let relay = async move |mut client: TcpStream, is_first: bool| {
        let mut connect = Vec::with_capacity(256);
        client.read_buf(&mut connect).await?;
        match version5 {
            _ if connect[4..9] == *b"MQTT\x04" => {}
            Version5::Refused => return client.write_all(&[0x20, 2, 0, 1]).await,
            Version5::CutOnce if !is_first => {}
            Version5::AlwaysCut | Version5::CutOnce => return Ok(()),
        }
        let mut broker = TcpStream::connect(("127.0.0.1", upstream)).await?;
        client.set_nodelay(true).and(broker.set_nodelay(true)).and(broker.write_all(&connect).await)?;
        tokio::io::copy_bidirectional(&mut client, &mut broker).await.map(drop)
    };
    tokio::spawn(async move {
        let mut is_first = true;
        while let Ok((client, _)) = listener.accept().await {
            let is_first = std::mem::take(&mut is_first);
            tokio::spawn(async move { relay(client, is_first).await });
        }
    });
    port
}

#[tokio::test]
async fn full_batches_arrive_whole_at_each_qos_in_both_versions() {
    let server = Server::start().await;
    let tenant = trusted_tenant(&server).await;
    for (qos, old) in [(1, false), (2, false), (1, true), (2, true)] {
        let mut subscriber = Subscriber::new().await;
        let port = if old { relay(subscriber.port, Version5::Refused).await } else { subscriber.port };
        tenant.route(with(subscriber.target_at(port), json!({"qos": qos})), json!([])).await;
        tenant.send((0..600).map(|number| numbered(put(&format!("{qos}-{old}-{number}")), number))).await;
        tenant.drained("out").await;

        let messages = subscriber.messages().await;
        assert_eq!((messages.len(), messages[0].properties.is_none()), (600, old));
        assert_complete_and_ordered(messages.iter().map(|message| Subscriber::record(&message.payload)), 600);
    }
}

#[tokio::test]
async fn one_cut_connection_does_not_bring_the_older_version() {
    let server = Server::start().await;
    let tenant = trusted_tenant(&server).await;
    for (version5, has_id) in [(Version5::CutOnce, true), (Version5::AlwaysCut, false)] {
        let mut subscriber = Subscriber::new().await;
        tenant.route(subscriber.target_at(relay(subscriber.port, version5).await), json!([])).await;
        tenant.send([put(&has_id.to_string())]).await;
        tenant.drained("out").await;
        assert_eq!(subscriber.messages().await[0].properties.is_some(), has_id);
    }
}

#[tokio::test]
async fn a_filter_chooses_topic_type_and_headers() {
    let server = Server::start().await;
    let mut subscriber = Subscriber::new().await;
    let tenant = trusted_tenant(&server).await;
    let set = "(call $set «route» «a/b») (call $set «content-type» «text/plain») (call $set «header:X-Why» «because») (call $emit «hello»)";
    tenant.upload("set", guests::filter(set)).await.ok();
    let topic = format!("{}/{{tenant}}/{{route}}", subscriber.name);
    tenant.route(with(subscriber.target(), json!({"topic": topic})), json!([{"module": "set"}])).await;
    tenant.send([put("a")]).await;
    tenant.drained("out").await;

    let topic = format!("{}/acme/a/b", subscriber.name);
    let message = &subscriber.messages().await[0];
    assert_eq!((&*message.topic, &*message.payload, message.retain), (topic.as_bytes(), &b"hello"[..], false));
    let properties = message.properties.as_ref().unwrap();
    let id = &tenant.trace("a").await["rules"][0]["delivery_id"];
    assert_eq!(properties.content_type.as_deref(), Some("text/plain"));
    assert_eq!(json!(properties.user_properties), json!([["bucketsieve-id", id], ["x-why", "because"]]));
}

#[tokio::test]
async fn a_forbidden_topic_waits_and_an_oversized_message_is_given_up_while_others_go() {
    for qos in [1, 2] {
        let server = Server::start().await;
        let mut subscriber = Subscriber::new().await;
        let tenant = trusted_tenant(&server).await;
        tenant
            .put("/targets/out", with(subscriber.target(), json!({"topic": "{bucket}/events", "qos": qos})))
            .await
            .ok();
        tenant.rule("all", json!({"bucket": "*"})).await.ok();
        let name = &*subscriber.name;
        let events = [(name, "a", 0), ("forbidden", "b", 0), (name, "c", 100_000), (name, "d", 0)];
        let event = |(bucket, key, bytes)| with(put(key), json!({"bucket": bucket, "user_agent": "x".repeat(bytes)}));
        tenant.send(events.map(event)).await;

        eventually("the others", async || (tenant.status("out").await["backlog"] == 1).then_some(())).await;
        tenant.down("out", "refused the message: not authorized").await;
        assert_eq!(subscriber.bodies().await.len(), 2);
        assert_mentions(json!(tenant.dead_letters().await), &["takes at most 100000"]);
    }
}

#[tokio::test]
async fn connections_that_are_cut_in_mid_stream_lose_nothing() {
    let server = Server::start().await;
    let mut subscriber = Subscriber::new().await;
    let tenant = trusted_tenant(&server).await;
    let proxy = Proxy::to(subscriber.port).await;
    tenant.route(with(subscriber.target_at(proxy.port), json!({"qos": 2})), json!([])).await;
    tenant.send((0..2000).map(|number| numbered(put(&format!("k{}", number % 50)), number))).await;
    for left in [1900, 1500, 1000, 500] {
        eventually("progress", async || (tenant.status("out").await["backlog"].as_u64()? < left).then_some(())).await;
        proxy.cut();
    }
    tenant.drained("out").await;
    assert_complete_and_ordered(subscriber.bodies().await.iter().map(|body| Subscriber::record(body)), 2000);
    assert_eq!(tenant.dead_letters().await, [] as [Value; 0]);
}

#[tokio::test]
async fn the_broker_sees_the_client_id() {
    let broker = bucketsieve_tests::outside::Own::start("mosquitto", &[]).await;
    let subscriber = Subscriber::on(&broker.address).await;
    let server = Server::start().await;
    let tenant = trusted_tenant(&server).await;
    tenant.route(with(subscriber.target(), json!({"client_id": "sieve-{tenant}"})), json!([])).await;
    tenant.send((0..1000).map(|number| put(&number.to_string()))).await;
    tenant.drained("out").await;
    let log = broker.process.log();
    assert_eq!(log.matches(" as sieve-acme ").count(), 1, "{log}");
}
