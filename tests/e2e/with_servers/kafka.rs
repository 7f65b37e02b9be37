use bucketsieve_tests::{
    Server, assert_mentions,
    events::{self, numbered, put, with},
    free_ports, guests,
    outside::trusted_tenant,
};
use serde_json::{Value, json};

use crate::{
    contract::{assert_complete_and_ordered, padded, send_together},
    sinks::{
        Sink,
        kafka::Topic,
        kafka_front::{Act, Front},
    },
};

#[tokio::test]
async fn a_record_has_its_key_and_id_under_every_compression() {
    let server = Server::start().await;
    let topic = Topic::new(3).await;
    let tenant = trusted_tenant(&server).await;
    let brokers = [format!("127.0.0.1:{}", free_ports()), topic.cluster.brokers[1].clone()];
    for (number, codec) in (0..).zip(["none", "gzip", "snappy", "lz4", "zstd"]) {
        tenant
            .route(json!({"kind": "kafka", "brokers": brokers, "topic": codec, "compression": codec}), json!([]))
            .await;
        let body = events::minio("a.jpg", number);
        tenant.minio.ingest(&body).await.ok();
        tenant.drained("out").await;

        let [record] = &topic.read(codec).await[..] else { panic!("expected one record in {codec}") };
        let id = tenant.trace("a.jpg").await["rules"][0]["delivery_id"].take();
        assert_eq!((&*record.key, &*record.value), ("photos/a.jpg", body.as_bytes()));
        assert_eq!(record.headers, format!("bucketsieve-id={}", id.as_str().unwrap()));
    }
}

#[tokio::test]
async fn a_filter_chooses_topic_key_and_headers() {
    let server = Server::start().await;
    let topic = Topic::new(1).await;
    let tenant = trusted_tenant(&server).await;
    let set = "(call $set «route» «a/b») (call $set «key» «mine») (call $set «header:X-Why» «because»)
        (call $set «content-type» «text/plain») (call $emit «hello»)";
    tenant.upload("set", guests::filter(set)).await.ok();
    tenant.route(with(topic.target(), json!({"topic": "{tenant}.{route}.{event}"})), json!([{"module": "set"}])).await;
    tenant.send([put("a")]).await;
    tenant.drained("out").await;

    let record = &topic.read("acme.a_b.s3_ObjectCreated_Put").await[0];
    assert_eq!((&*record.key, &*record.value), ("mine", &b"hello"[..]));
    assert_mentions(&record.headers, &["content-type=text/plain", "x-why=because"]);
}

#[tokio::test]
async fn each_sasl_mechanism_logs_in_and_a_wrong_password_holds_the_lane() {
    let server = Server::start().await;
    let mut topic = Topic::new(1).await;
    let tenant = trusted_tenant(&server).await;
    for (count, mechanism) in (1..).zip(["PLAIN", "SCRAM-SHA-256", "SCRAM-SHA-512"]) {
        let front = Front::with_login(&topic.cluster.address, mechanism).await;
        let login = |password: &str| {
            let sasl = json!({"mechanism": mechanism.to_lowercase(), "username": "tester", "password": password});
            with(topic.target_at(front.port), json!({"sasl": sasl}))
        };
        tenant.route(login("hunter2"), json!([])).await;
        tenant.send([put("a")]).await;
        let status = tenant.down("out", "refused the login").await;
        assert!(!format!("{status}{}", server.process.log()).contains("hunter2"));

        tenant.put("/targets/out", login("p@ss")).await.ok();
        // What GET shows can be saved again, and the password stays.
        tenant.put("/targets/out", with(tenant.get("/targets/out").await.ok(), json!({"max_attempts": 9}))).await.ok();
        tenant.drained("out").await;
        assert_eq!(tenant.act("test", json!({})).await["ok"], true);
        assert!(topic.bodies().await.len() >= 2 * count);
    }
}

#[tokio::test]
async fn a_batch_that_is_too_large_is_halved_and_a_throttled_one_is_not_repeated() {
    const MESSAGE_TOO_LARGE: i16 = 10;
    let server = Server::start().await;
    let mut topic = Topic::new(1).await;
    let tenant = trusted_tenant(&server).await;
    let judge = |size| if size > 10_000 { Act::Refuse(MESSAGE_TOO_LARGE) } else { Act::Throttle };
    let front = Front::judging(&topic.cluster.address, judge).await;
    tenant.upload("key", guests::filter("(call $set «key» «one partition») (call $keep)")).await.ok();
    tenant.route(topic.target_at(front.port), json!([{"module": "key"}])).await;
    let mut events: Vec<_> = (0..100).map(|number| numbered(put(&format!("k{number}")), number)).collect();
    events.insert(30, padded("large", 10_000));
    send_together(&tenant, events).await;
    tenant.drained("out").await;

    let bodies = topic.bodies().await;
    assert_eq!(bodies.len(), 100);
    assert_complete_and_ordered(bodies.iter().map(|body| Topic::record(body)), 100);
    let [letter] = &tenant.dead_letters().await[..] else { panic!("expected one dead letter") };
    assert_mentions(letter, &["MessageTooLarge", "large"]);
}

#[tokio::test]
async fn moving_leaders_missing_replicas_and_broken_connections_lose_nothing() {
    let server = Server::start().await;
    let mut topic = Topic::new(1).await;
    let tenant = trusted_tenant(&server).await;
    let mut requests = 0;
    let judge = move |_| {
        requests += 1;
        match requests {
            3 | 20 => Act::Refuse(6),
            6 | 30 => Act::Refuse(19),
            10 | 40 => Act::HangUp,
            _ => Act::Throttle,
        }
    };
    let front = Front::judging(&topic.cluster.address, judge).await;
    tenant.route(topic.target_at(front.port), json!([])).await;
    tenant.send((0..500).map(|number| numbered(put(&format!("k{}", number % 10)), number))).await;
    tenant.drained("out").await;

    let bodies = topic.bodies().await;
    assert!(bodies.len() > 500, "what was stored but not confirmed must have been sent again");
    assert_complete_and_ordered(bodies.iter().map(|body| Topic::record(body)), 500);
    assert_eq!(tenant.dead_letters().await, [] as [Value; 0]);
}

#[tokio::test]
async fn no_request_has_more_than_a_million_bytes() {
    let server = Server::start().await;
    let mut topic = Topic::new(1).await;
    let tenant = trusted_tenant(&server).await;
    let (sizes, seen) = std::sync::mpsc::channel();
    let judge = move |size| {
        sizes.send(size).unwrap();
        Act::Throttle
    };
    let front = Front::judging(&topic.cluster.address, judge).await;
    tenant.route(with(topic.target_at(front.port), json!({"concurrency": 1})), json!([])).await;
    send_together(&tenant, (0..60).map(|number| padded(&number.to_string(), 100_000))).await;
    tenant.drained("out").await;
    let largest = seen.try_iter().max().unwrap();
    assert!((500_000..=1_000_000).contains(&largest), "{largest}");
    assert_eq!(topic.bodies().await.len(), 60);
}
