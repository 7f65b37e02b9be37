use bucketsieve_tests::{
    Server, assert_mentions,
    events::{self, numbered, put, with},
    eventually, guests,
    outside::Own,
    unique,
};
use lapin::{ExchangeKind, options::ExchangeDeclareOptions, types::AMQPValue};
use serde_json::{Value, json};

use crate::{
    contract::{assert_complete_and_ordered, padded, send_together},
    sinks::{Sink, outside::Queue},
};

fn headers(message: &lapin::message::Delivery) -> Value {
    let text = |value: &AMQPValue| json!(value.as_long_string().unwrap().to_string());
    message
        .properties
        .headers()
        .as_ref()
        .unwrap()
        .inner()
        .iter()
        .map(|(name, value)| (name.to_string(), text(value)))
        .collect()
}

#[tokio::test]
async fn a_message_has_the_body_properties_and_headers_of_minio() {
    let server = Server::start().await;
    let mut queue = Queue::bound().await;
    let tenant = server.tenant().await;
    tenant.route(with(queue.target(), json!({"delivery_mode": 1})), json!([])).await;
    let body = events::minio("a.jpg", 1);
    tenant.minio.ingest(&body).await.ok();
    tenant.drained("out").await;

    let [message] = queue.messages().await else { panic!("expected one message") };
    assert_eq!((&*message.data, message.routing_key.as_str()), (body.as_bytes(), "events"));
    assert_eq!(headers(message), json!({"minio-bucket": "photos", "minio-event": "s3:ObjectCreated:Put"}));
    assert_eq!(message.properties.content_type().as_ref().unwrap().as_str(), "application/json");
    assert_eq!(*message.properties.delivery_mode(), Some(1));
    assert_eq!(message.properties.message_id().as_ref().unwrap().as_str().len(), 32);
}

#[tokio::test]
async fn the_exchange_is_declared_with_its_flags() {
    let server = Server::start().await;
    let queue = Queue::bound().await;
    let tenant = server.tenant().await;
    let exchange = unique("declared");
    let flags = json!({"exchange": exchange, "exchange_type": "fanout", "auto_deleted": true, "no_wait": true, "mandatory": false});
    tenant.route(with(queue.target(), flags.clone()), json!([])).await;
    tenant.send([put("a")]).await;
    tenant.drained("out").await;

    // The broker accepts a second declaration only if it is equal.
    let same = ExchangeDeclareOptions { durable: true, auto_delete: true, ..Default::default() };
    for options in [ExchangeDeclareOptions { passive: true, ..same }, same] {
        queue
            .channel
            .exchange_declare(exchange.as_str().into(), ExchangeKind::Fanout, options, Default::default())
            .await
            .unwrap();
    }
    tenant
        .put("/targets/out", with(with(queue.target(), flags), json!({"durable": false, "no_wait": false})))
        .await
        .ok();
    tenant.send([put("b")]).await;
    tenant.down("out", "inequivalent arg 'durable'").await;
}

#[tokio::test]
async fn a_filter_chooses_route_type_and_headers() {
    let server = Server::start().await;
    let mut queue = Queue::bound().await;
    let tenant = server.tenant().await;
    let set = "(call $set «route» «images») (call $set «content-type» «text/plain») (call $set «header:X-Why» «because») (call $emit «hello»)";
    tenant.upload("set", guests::filter(set)).await.ok();
    tenant
        .route(with(queue.target(), json!({"routing_key": "{tenant}.{bucket}.{route}"})), json!([{"module": "set"}]))
        .await;
    tenant.send([put("a")]).await;
    tenant.drained("out").await;

    let message = &queue.messages().await[0];
    assert_eq!((&*message.data, message.routing_key.as_str()), (&b"hello"[..], "acme.photos.images"));
    assert_eq!(message.properties.content_type().as_ref().unwrap().as_str(), "text/plain");
    assert_eq!(headers(message)["x-why"], "because");
}

#[tokio::test]
async fn a_message_over_the_brokers_limit_is_given_up_while_its_batch_goes() {
    let limit = [("RABBITMQ_SERVER_ADDITIONAL_ERL_ARGS", "-rabbit max_message_size 10000")];
    let server = Server::start().await;
    let broker = Own::start("rabbitmq", &limit).await;
    let tenant = server.tenant().await;
    let mut queue = Queue::unbound(&broker.address).await;
    queue.bind("#").await;
    // Any other failure beside a success would make a dead letter.
    tenant.route(with(queue.target(), json!({"max_attempts": 1})), json!([])).await;
    let mut events: Vec<_> = (0..200).map(|number| numbered(put(&format!("k{number}")), number)).collect();
    [3, 100, 190].into_iter().for_each(|at| events.insert(at, padded(&format!("large-{at}"), 10_000)));
    send_together(&tenant, events).await;
    tenant.drained("out").await;

    assert_complete_and_ordered(queue.bodies().await.iter().map(|body| Queue::record(body)), 200);
    let letters = tenant.dead_letters().await;
    assert_eq!(letters.len(), 3);
    letters.iter().for_each(|letter| assert_mentions(letter, &["large-", "rejected", "`max_message_size` is 10000"]));
}

#[tokio::test]
async fn an_internal_exchange_holds_the_lane() {
    let server = Server::start().await;
    let queue = Queue::bound().await;
    let tenant = server.tenant().await;
    tenant.route(with(queue.target(), json!({"exchange": unique("inner"), "internal": true})), json!([])).await;
    send_together(&tenant, (0..200).map(|number| put(&number.to_string()))).await;
    assert_eq!(tenant.down("out", "cannot publish to internal exchange").await["backlog"], 200);
}

#[tokio::test]
async fn a_wrong_password_holds_the_lane() {
    let server = Server::start().await;
    let queue = Queue::bound().await;
    let tenant = server.tenant().await;
    tenant.route(with(queue.target(), json!({"url": queue.url.replace("p%40ss", "hunter2")})), json!([])).await;
    tenant.send([put("a")]).await;
    let status = tenant.down("out", "refused the connection").await;
    assert!(!format!("{status}{}", server.process.log()).contains("hunter2"));
}

#[tokio::test]
async fn a_broker_that_is_killed_in_mid_stream_loses_nothing() {
    const EVENTS: u64 = 3000;
    let server = Server::start().await;
    let mut broker = Own::start("rabbitmq", &[]).await;
    let tenant = server.tenant().await;
    let mut queue = Queue::unbound(&broker.address).await;
    queue.bind("#").await;
    tenant.route(queue.target(), json!([])).await;

    let post = async |numbers: std::ops::Range<u64>| {
        tenant.send(numbers.map(|number| numbered(put(&format!("k{}", number % 20)), number))).await
    };
    post(0..2000).await;
    eventually("a first part to arrive", async || {
        (tenant.status("out").await["backlog"].as_u64()? < 1900).then_some(())
    })
    .await;
    broker.process.kill();
    post(2000..EVENTS).await;
    assert!(tenant.down("out", "cannot connect").await["backlog"].as_u64().unwrap() >= 1000);
    broker.restart().await;

    tenant.drained("out").await;
    queue.reconnect().await;
    assert_complete_and_ordered(queue.bodies().await.iter().map(|body| Queue::record(body)), EVENTS);
    assert_eq!(tenant.dead_letters().await, [] as [Value; 0]);
}

#[tokio::test]
async fn a_user_who_may_only_write_publishes_without_declaring() {
    let broker = bucketsieve_tests::outside::Address::shared("rabbitmq");
    let mut queue = Queue::bound().await;
    let user = unique("writer");
    super::scopes::rabbitmqctl(&broker, &["add_user", &user, "pass"]).await;
    super::scopes::rabbitmqctl(&broker, &["set_permissions", &user, "^$", ".*", "^$"]).await;
    let server = Server::start().await;
    let tenant = server.tenant().await;
    tenant
        .route(
            with(queue.target(), json!({"url": queue.url.replace("tester:p%40ss", &format!("{user}:pass"))})),
            json!([]),
        )
        .await;
    tenant.send([put("a")]).await;
    tenant.down("out", "set `declare` to false").await;
    tenant.patch("/targets/out", json!({"declare": false, "exchange": "missing"})).await.ok();
    tenant.down("out", "NOT_FOUND").await;
    tenant.patch("/targets/out", json!({"exchange": queue.name})).await.ok();
    tenant.drained("out").await;
    assert_eq!(queue.bodies().await.len(), 1);
}
