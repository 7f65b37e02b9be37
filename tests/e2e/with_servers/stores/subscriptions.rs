//! Buckets that subscribe themselves, in a real MinIO and a real Ceph.

use std::collections::BTreeSet;

use bucketsieve_tests::{Api, Database, Receiver, Server, assert_mentions, events::with, eventually, minio::OpenMinio};
use serde_json::{Value, json};

use super::{Sieve, Store, upload};

async fn status_when(owner: &Api, source: &str, is_wanted: impl Fn(&Value) -> bool) -> Value {
    eventually("the status", async || Some(owner.get(&format!("{source}/status")).await.ok()).filter(&is_wanted)).await
}

fn source_of(received: &bucketsieve_tests::Received) -> (String, Value) {
    (received.key(), received.json()["Records"][0]["eventSource"].take())
}

#[tokio::test]
async fn a_claim_subscribes_its_bucket_at_once_and_leaves_other_entries_alone() {
    let (server, hook) = tokio::join!(Server::start(), Receiver::start());
    let minio = OpenMinio::feeding(&server.shared_source("pool").await, 3).await;
    minio.make_bucket("photos").await;
    minio.upload("photos/from-before", 1).await;
    minio.sh(&format!("mc event add store/photos {} --event get --prefix 'a & <b>'", OpenMinio::arn(2))).await;
    let entries = async || Vec::from_iter(minio.sh("mc event list store/photos").await.lines().map(str::to_owned));
    let [theirs] = &entries().await[..] else { panic!() };

    let mut source = minio.subscribing_source();
    source["store"]["notify"].as_array_mut().unwrap().pop();
    server.admin.put("/v1/sources/pool", source).await.ok();
    let tenant = server.tenant().await;
    tenant.route(hook.target(), json!([])).await;
    server.claim("pool", "photos", "acme").await.ok();
    minio.upload("photos/a", 1).await;
    assert_eq!(source_of(&hook.wait_for(1).await[0]), ("photos/a".to_owned(), json!("minio:s3")));
    let before = entries().await;
    assert!(before.len() == 2 && before.contains(theirs) && !before[1].contains("Accessed"), "{before:?}");

    // Reads are asked for only once a rule wants them, and the bucket stays on its queue.
    tenant.rule("reads", json!({"events": "get"})).await.ok();
    minio.s3.get("/photos/a").await;
    assert_eq!(hook.wait_for(2).await[1].json()["EventName"], "s3:ObjectAccessed:Get");
    let queues = |entries: &[String]| {
        Vec::from_iter(entries.iter().map(|line| line.split_whitespace().next().unwrap().to_owned()))
    };
    assert_eq!(queues(&entries().await), queues(&before));

    status_when(&server.admin, "/v1/sources/pool", |status| status["subscribed"] == 1).await;
    minio.sh("mc event rm store/photos --force").await;
    minio.upload("photos/in-the-gap", 1).await;
    eventually("the missed object", async || hook.keys().contains(&"photos/in-the-gap".to_owned()).then_some(())).await;
    assert_eq!(entries().await.len(), 1);
    assert!(!hook.keys().contains(&"photos/from-before".to_owned()));

    server.claim("pool", "absent", "acme").await.ok();
    let status = status_when(&server.admin, "/v1/sources/pool", |status| status["unsubscribed_total"] == 1).await;
    assert_eq!(status["unsubscribed"], json!([{"bucket": "absent", "reason": "the bucket does not exist"}]));
}

#[tokio::test]
async fn what_a_new_bucket_gets_before_its_subscription_arrives_also_across_a_restart() {
    let (mut server, hook) = tokio::join!(Server::start(), Receiver::start());
    let tenant = server.tenant().await;
    let minio = OpenMinio::feeding(&tenant.minio, 4).await;
    tenant.put("/targets/out", hook.target()).await.ok();
    tenant.rule("all", json!({"bucket": "team-*"})).await.ok();
    tenant.put("/sources/minio", minio.subscribing_source()).await.ok();

    server.stop().await;
    let buckets = Vec::from_iter((0..8).map(|number| format!("team-{number}")));
    for bucket in buckets.iter().map(String::as_str).chain(["other"]) {
        minio.make_bucket(bucket).await;
        minio.upload(&format!("{bucket}/a%20b%2B%C3%A9"), 3).await;
    }
    minio.upload_many("team-0", 0..1100).await;
    server.restart().await;
    let got = hook.wait_for(1108).await;
    let first = got.iter().find(|got| got.key() == "team-7/a b+é").unwrap().json()["Records"][0].take();
    let object = &first["s3"]["object"];
    assert_eq!(
        json!([first["eventSource"], object["size"], object["contentType"]]),
        json!(["bucketsieve:sync", 3, "application/json"])
    );

    minio.make_bucket("team-late").await;
    minio.upload("team-late/a", 1).await;
    let tenant = tenant.reconnected();
    status_when(&tenant, "/sources/minio", |status| {
        status["subscribed"] == 9 && status["accepted"].as_u64() >= Some(1109)
    })
    .await;
    tenant.drained("out").await;
    let keys = Vec::from_iter(hook.keys().into_iter().filter(|key| key != "team-late/a"));
    assert_eq!((keys.len(), BTreeSet::from_iter(&keys).len()), (1108, 1108));
    let listed =
        minio.sh(&format!("for bucket in other {}; do mc event list store/$bucket; done", buckets.join(" "))).await;
    let queues = BTreeSet::from_iter(listed.lines().map(|line| line.split_whitespace().next()));
    assert!(listed.lines().count() == 8 && queues.len() > 1, "{listed}");
}

#[tokio::test]
async fn the_status_says_why_the_store_refuses_and_the_secret_stays_put() {
    let server = Server::start().await;
    let tenant = server.tenant().await;
    let minio = OpenMinio::feeding(&tenant.minio, 1).await;
    minio.make_bucket("photos").await;
    tenant.route(Receiver::closed().target(), json!([])).await;
    let with_store = |fields: Value| {
        with(minio.subscribing_source(), json!({"store": with(minio.subscribing_source()["store"].take(), fields)}))
    };

    tenant.put("/sources/minio", with_store(json!({"secret_key": "not-the-secret"}))).await.ok();
    let status = status_when(&tenant, "/sources/minio", |status| status["store_error"].is_string()).await;
    assert_mentions(&status["store_error"], &["403 SignatureDoesNotMatch"]);
    tenant.put("/sources/minio", with_store(json!({"notify": "arn:minio:sqs::unknown:webhook"}))).await.ok();
    let status = status_when(&tenant, "/sources/minio", |status| {
        status["store_error"].is_null() && status["unsubscribed_total"] == 1
    })
    .await;
    assert_mentions(&status["unsubscribed"][0]["reason"], &["400", "ARN"]);

    let mut shown = tenant.get("/sources/minio").await.ok();
    let audit = tenant.get("/audit").await.text();
    assert!(![shown.to_string(), audit, server.stored().await, server.process.log()].concat().contains("-secret"));
    shown["store"]["notify"] = json!([OpenMinio::arn(0)]);
    tenant.put("/sources/minio", shown.clone()).await.ok();
    status_when(&tenant, "/sources/minio", |status| status["subscribed"] == 1).await;

    shown["store"]["url"] = "http://127.0.0.1:1".into();
    tenant.put("/sources/minio", shown).await.refused(422, &["store.secret_key", "again"]);
    tenant
        .put("/sources/other", with(minio.subscribing_source(), json!({"kind": "native"})))
        .await
        .refused(422, &["store.notify"]);
    server.admin.put("/v1/tenants/acme", json!({})).await.ok();
    tenant.put("/sources/other", minio.source()).await.refused(422, &["store.url", "127.0.0.1"]);
    status_when(&tenant, "/sources/minio", |status| {
        status["store_error"].as_str().is_some_and(|error| error.contains("127.0.0.1"))
    })
    .await;
}

#[tokio::test]
async fn another_node_takes_the_rounds_over() {
    let database = Database::fresh().await;
    let (mut nodes, hook) = tokio::join!(Server::nodes_of::<2>(&database), Receiver::start());
    let tenant = nodes[0].tenant().await;
    let minio = OpenMinio::feeding(&tenant.minio, 1).await;
    tenant.put("/targets/out", hook.target()).await.ok();
    tenant.rule("all", json!({"bucket": "*"})).await.ok();
    tenant.put("/sources/minio", minio.subscribing_source()).await.ok();
    let subscribed = |node: &Server| node.process.log().matches("subscribed a bucket").count();
    for (count, bucket) in [(1, "one"), (2, "two")] {
        minio.make_bucket(bucket).await;
        eventually("a subscription", async || (nodes.iter().map(subscribed).sum::<usize>() == count).then_some(()))
            .await;
        if let Some(keeper) = nodes.iter_mut().find(|node| count == 1 && subscribed(node) == 1) {
            keeper.stop().await;
        }
    }
    assert_eq!(nodes.each_ref().map(subscribed), [1, 1]);
}

#[tokio::test]
async fn ceph_is_subscribed_beside_its_other_entries_and_listed() {
    let (sieve, ceph) = tokio::join!(Sieve::start(), Store::start("ceph", &[]));
    ceph.call([upload("from-before")]).await;
    let steps = sieve.shell.json("source setup gateway --kind ceph").await["steps"].take();
    let arn = super::output(
        ceph.command("sh").args(["-ec", &format!("{}; printf %s $topic", steps[1]["commands"][0].as_str().unwrap())]),
    )
    .await;
    let arn = String::from_utf8(arn).unwrap();
    let filter = json!({"Key": {"FilterRules": [{"Name": "prefix", "Value": "theirs/"}]}});
    let theirs = json!({"TopicConfigurations": [{"Id": "theirs", "TopicArn": arn, "Events": ["s3:ObjectRemoved:*"], "Filter": filter}]});
    let read = json!(["s3", "get_bucket_notification_configuration", {"Bucket": "photos"}]);
    let write = json!(["s3", "put_bucket_notification_configuration", {"Bucket": "photos", "NotificationConfiguration": theirs}]);
    let before = ceph.call([write, read.clone()]).await[1]["TopicConfigurations"][0].take();

    let store =
        format!("store.url={} store.access_key=tester store.secret_key=tester-secret store.notify={arn}", ceph.url());
    sieve.shell.run(&format!("source put gateway kind=ceph {store}")).await;
    let after = ceph.call([upload("a b"), read]).await[1]["TopicConfigurations"].take();
    assert!(after.as_array().is_some_and(|all| all.len() == 2 && all.contains(&before)), "{after}");
    assert_eq!(source_of(&sieve.hook.wait_for(1).await[0]), ("photos/a b".to_owned(), json!("ceph:s3")));

    sieve.shell.run("rule put new bucket=new-* target=out").await;
    ceph.call([
        json!(["s3", "create_bucket", {"Bucket": "new-one"}]),
        json!(["s3", "put_object", {"Bucket": "new-one", "Key": "é+"}]),
    ])
    .await;
    eventually("the new bucket's object", async || sieve.hook.keys().contains(&"new-one/é+".to_owned()).then_some(()))
        .await;
    status_when(&sieve.server.admin, "/v1/tenants/default/sources/gateway", |status| status["subscribed"] == 2).await;
    let synced = sieve.shell.json("target sync out --source gateway --bucket photos").await;
    assert_eq!(json!([synced["state"], synced["listed"], synced["queued"]]), json!(["done", 2, 2]));
    assert_eq!(sieve.server.process.log().matches("subscribed a bucket").count(), 2);
}
