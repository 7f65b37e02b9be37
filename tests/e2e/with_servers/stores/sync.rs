//! Syncs from a real MinIO into real databases.

use std::collections::BTreeMap;

use bucketsieve_tests::{
    Receiver, Server, Shell, Tenant, assert_mentions,
    events::{put, with},
    eventually,
    minio::OpenMinio,
    outside::trusted_tenant,
    sum_of,
};
use futures_util::future::join_all;
use serde_json::{Value, json};

use super::{
    Sieve, Store,
    gate::{Fault, Gate},
    upload,
};
use crate::with_servers::mirror::Rows;

const SYNC: &str = "/targets/out/sync";
const LATER_PAGES: &[&str] = &["continuation-token=", "start-after="];

struct Scene {
    server: Server,
    tenant: Tenant,
    minio: OpenMinio,
    gate: Gate,
}

impl Scene {
    /// The bucket `photos` is not subscribed, and the source `minio` lists it through the gate.
    async fn start() -> Self {
        let server = Server::start().await;
        let tenant = trusted_tenant(&server).await;
        let minio = OpenMinio::feeding(&tenant.minio, 1).await;
        minio.make_bucket("photos").await;
        let gate = Gate::before(minio.server.address.port, Fault::None).await;
        tenant.put("/sources/minio", behind(&gate, &minio)).await.ok();
        Self { server, tenant, minio, gate }
    }

    async fn subscribe(&self) {
        self.minio.sh(&format!("mc event add store/photos {} --event put,delete", OpenMinio::arn(0))).await;
    }
}

fn behind(gate: &Gate, minio: &OpenMinio) -> Value {
    let mut source = minio.source();
    source["store"]["url"] = gate.url.as_str().into();
    source
}

async fn start(tenant: &Tenant, fields: Value) {
    let answer = tenant.post(SYNC, with(json!({"source": "minio", "bucket": "photos"}), fields)).await;
    assert_eq!((answer.status, &answer.json()["state"]), (202, &json!("running")), "{}", answer.text());
}

async fn status_when(tenant: &Tenant, is_wanted: impl Fn(&Value) -> bool) -> Value {
    eventually("the sync's status", async || Some(tenant.get(SYNC).await.ok()).filter(&is_wanted)).await
}

/// Its state, the three counts, and its error.
async fn ended(tenant: &Tenant) -> Value {
    let status = status_when(tenant, |status| status["state"] != "running").await;
    ["state", "listed", "queued", "removed", "error"].map(|field| status[field].clone()).into()
}

async fn sync(tenant: &Tenant, fields: Value) -> Value {
    start(tenant, fields).await;
    ended(tenant).await
}

/// Each entry's key as its record has it, and its size.
async fn sizes(rows: &Rows, tenant: &Tenant) -> BTreeMap<String, u64> {
    let records = rows.records(tenant).await;
    let size = |object: &Value| (object["key"].as_str().unwrap().to_owned(), object["size"].as_u64().unwrap_or(0));
    records.iter().map(|record| size(&record["s3"]["object"])).collect()
}

#[tokio::test]
async fn it_fills_and_prunes_one_target_of_every_kind_and_is_billed_as_deliveries() {
    let Scene { server: _server, tenant, minio, gate: _gate } = Scene::start().await;
    minio.upload_many("photos", 0..450).await;
    minio.upload("photos/a%20b%2B%C3%A9%25", 2).await;
    let other = Receiver::start().await;
    tenant.put("/targets/other", other.target()).await.ok();
    tenant.rule("other", json!({"target": "other", "source": "minio"})).await.ok();
    let stale = |key: &str| with(put(key), json!({"time": "2020-01-01T00:00:00Z"}));
    let mut deliveries = 0;
    for (format, rows) in ["mirror", "namespace"].into_iter().zip([Rows::all().await, Rows::all().await]) {
        for rows in rows {
            tenant.route(rows.target(format), json!([])).await;
            tenant.rule("all", json!({"bucket": "*"})).await.ok();
            tenant
                .send([
                    stale("00001"),
                    stale("0000"),
                    stale("gone é+"),
                    with(stale("elsewhere"), json!({"bucket": "photos2"})),
                ])
                .await;
            tenant.drained("out").await;
            assert_eq!(sync(&tenant, json!({"prune": true, "check": true})).await, json!(["done", 451, 451, 2, null]));
            assert_eq!(sizes(&rows, &tenant).await.len(), 4);
            assert_eq!(sync(&tenant, json!({"prune": true, "prefix": "0000"})).await, json!(["done", 10, 10, 1, null]));
            tenant.drained("out").await;
            assert_eq!(sync(&tenant, json!({"prune": true})).await, json!(["done", 451, 451, 1, null]));
            let sizes = sizes(&rows, &tenant).await;
            let found = ["00001", "a+b%2B%C3%A9%25", "elsewhere"].map(|key| sizes.get(key).copied());
            assert_eq!((sizes.len(), found), (452, [Some(1), Some(2), Some(5)]), "{}", rows.target(format));
            deliveries += 4 + 11 + 452;
        }
    }
    let usage = tenant.items("/usage").await;
    assert_eq!((sum_of(&usage, "events"), sum_of(&usage, "deliveries"), other.requests()), (32, deliveries, 0));
    let trace = tenant.trace("00007").await;
    assert_eq!((&trace["synced"], &trace["replay_of"]), (&json!(true), &Value::Null));
}

#[tokio::test]
async fn a_change_that_is_delivered_while_the_listing_is_on_its_way_wins() {
    for format in ["mirror", "namespace"] {
        join_all(Rows::all().await.map(|rows| change_during_a_listing(rows, format))).await;
    }
}

async fn change_during_a_listing(rows: Rows, format: &str) {
    let scene = Scene::start().await;
    let Scene { tenant, minio, server, .. } = &scene;
    scene.subscribe().await;
    tenant.route(rows.target(format), json!([])).await;
    let expected = async |sizes_by_key: Value| {
        eventually("the entries", async || (json!(sizes(&rows, tenant).await) == sizes_by_key).then_some(())).await;
    };
    for key in ["deleted", "overwritten", "same"] {
        minio.upload(&format!("photos/{key}"), 1).await;
    }
    tenant.send([with(put("made"), json!({"time": "2020-01-01T00:00:00Z"}))]).await;
    expected(json!({"deleted": 1, "overwritten": 1, "same": 1, "made": 5})).await;

    let through = async |fault| {
        let gate = Gate::before(minio.server.address.port, fault).await;
        tenant.put("/sources/minio", behind(&gate, minio)).await.ok();
        gate
    };
    let gate = through(Fault::Hold(&["list-type"])).await;
    start(tenant, json!({})).await;
    gate.met().await;
    minio.remove("photos/deleted").await;
    minio.upload("photos/overwritten", 2).await;
    expected(json!({"overwritten": 2, "same": 1, "made": 5})).await;
    gate.set(Fault::None);
    assert_eq!(ended(tenant).await, json!(["done", 3, 1, 0, null]));

    // The store has said that the object is gone, and then it is made.
    let gate = through(Fault::Hold(&["prefix=made"])).await;
    start(tenant, json!({"prune": true})).await;
    gate.met().await;
    minio.upload("photos/made", 3).await;
    expected(json!({"overwritten": 2, "same": 1, "made": 3})).await;
    gate.set(Fault::None);
    assert_eq!(ended(tenant).await, json!(["done", 2, 2, 0, null]), "{}", server.process.log());
    assert_eq!(json!(sizes(&rows, tenant).await), json!({"overwritten": 2, "same": 1, "made": 3}));
}

#[tokio::test]
async fn under_uploads_and_deletes_the_entries_end_as_the_bucket_does() {
    const KEYS: usize = 200;
    let scene = Scene::start().await;
    let Scene { tenant, minio, .. } = &scene;
    minio.upload_many("photos", 0..KEYS).await;
    scene.subscribe().await;
    let mut bucket = BTreeMap::from_iter((0..KEYS).map(|number| (format!("{number:05}"), 1)));
    let mut random = fastrand::Rng::with_seed(20);
    for (format, rows) in ["mirror", "namespace"].into_iter().zip([Rows::all().await, Rows::all().await]) {
        for rows in rows {
            tenant.route(rows.target(format), json!([])).await;
            let churn = async {
                for size in 2..150 {
                    let key = format!("{:05}", random.usize(..KEYS));
                    if bucket.contains_key(&key) && random.bool() {
                        minio.remove(&format!("photos/{key}")).await;
                        bucket.remove(&key);
                    } else {
                        minio.upload(&format!("photos/{key}"), size).await;
                        bucket.insert(key, size as u64);
                    }
                }
            };
            let syncs = async {
                for _ in 0..4 {
                    assert_eq!(sync(tenant, json!({"prune": true})).await[0], "done");
                }
            };
            tokio::join!(churn, syncs);
            eventually("the bucket's objects", async || (sizes(&rows, tenant).await == bucket).then_some(())).await;
        }
    }
}

#[tokio::test]
async fn it_waits_for_room_outlasts_a_crash_spares_the_journal_and_can_be_cancelled() {
    let Scene { mut server, tenant, minio, gate: _gate } = Scene::start().await;
    let limits = json!({"backlog_bytes": "200 KiB", "journal_bytes": "100 KiB"});
    server.configure("acme", json!({"limits": limits})).await.ok();
    minio.upload_many("photos", 0..1200).await;
    let hook = Receiver::start().await;
    tenant.route(hook.target(), json!([])).await;
    tenant.act("pause", json!({})).await;
    tenant.get(SYNC).await.refused(404, &["no sync"]);
    tenant.send([put("first")]).await;

    start(&tenant, json!({})).await;
    let waiting = status_when(&tenant, |status| status["waiting"] == "room in the backlog").await;
    assert!((1..300).contains(&waiting["queued"].as_u64().unwrap()), "{waiting}");
    tenant.post(SYNC, json!({"source": "minio", "bucket": "photos"})).await.refused(409, &["running"]);
    tenant.send([put("live")]).await;
    server.restart().await;
    let tenant = tenant.reconnected();
    tenant.act("resume", json!({})).await;
    assert_eq!(ended(&tenant).await, json!(["done", 1200, 1200, 0, null]));
    tenant.drained("out").await;
    assert_eq!(hook.taken().len(), 1202);
    assert_eq!(tenant.trace("first").await["synced"], false);

    tenant.act("pause", json!({})).await;
    let shell = Shell::signed_in(&server, "acme", &tenant);
    shell.run("target sync out --source minio --bucket photos --detach").await;
    status_when(&tenant, |status| status["waiting"].is_string()).await;
    let saved = server.admin.get("/v1/tenants/acme").await.ok()["limits"].take();
    server.admin.patch("/v1/tenants/acme", json!({"limits": {"writes_per_minute": 0}})).await.ok();
    tenant.delete("/targets/out/sync").await.refused(429, &["writes_per_minute"]);
    assert_eq!(tenant.get("/targets/out/sync").await.ok()["state"], "running");
    server
        .admin
        .patch("/v1/tenants/acme", json!({"limits": {"writes_per_minute": saved["writes_per_minute"]}}))
        .await
        .ok();
    let cancelled = shell.json("target sync out --cancel").await;
    assert_eq!(json!([cancelled["state"], cancelled["error"]]), json!(["failed", "it was cancelled"]));
    tenant.act("resume", json!({})).await;
    assert_mentions(shell.run("target sync out --source minio --bucket photos --prefix 0000").await, &["done"]);
    tenant.drained("out").await;
    assert_eq!(hook.taken().len() as u64, 1212 + cancelled["queued"].as_u64().unwrap());
}

#[tokio::test]
async fn a_listing_that_fails_says_why_and_prunes_nothing() {
    let Scene { server, tenant, minio, gate } = Scene::start().await;
    minio.upload_many("photos", 0..1010).await;
    let [rows, ..] = Rows::all().await;
    tenant.route(rows.target("namespace"), json!([])).await;
    tenant.rule("all", json!({"bucket": "*"})).await.ok();
    tenant.send([put("gone"), with(put("gone"), json!({"bucket": "absent"}))]).await;
    let fails = async |fields: Value, cause: &str| {
        let ended = sync(&tenant, with(json!({"prune": true}), fields)).await;
        assert_eq!((&ended[0], &ended[3]), (&json!("failed"), &json!(0)), "{ended}");
        assert_mentions(&ended[4], &[cause]);
    };
    fails(json!({"bucket": "absent"}), "404 NoSuchBucket").await;
    let mut wrong = minio.source();
    wrong["store"]["secret_key"] = "not-the-secret".into();
    tenant.put("/sources/wrong", wrong).await.ok();
    fails(json!({"source": "wrong"}), "403 SignatureDoesNotMatch").await;
    let shell = Shell::signed_in(&server, "acme", &tenant);
    shell.fails("target sync out --source wrong --bucket photos", &["has failed", "403"]).await;
    gate.set(Fault::Cut(LATER_PAGES));
    fails(json!({}), "broke off").await;
    assert_eq!(rows.records(&tenant).await.len(), 1002);

    // A fault that passes only delays it.
    start(&tenant, json!({"prune": true})).await;
    status_when(&tenant, |status| status["waiting"].as_str().is_some_and(|what| what.contains("another try"))).await;
    gate.set(Fault::None);
    assert_eq!(ended(&tenant).await, json!(["done", 1010, 1010, 1, null]));
}

#[tokio::test]
async fn a_tenant_lists_only_what_it_has_a_claim_on_and_prunes_only_plain_keys() {
    let Scene { server, tenant, minio, gate } = Scene::start().await;
    minio.sh("mc version enable store/photos").await;
    for (key, size) in [("a.raw", 1), ("a.raw", 2), ("marked", 1)] {
        minio.upload(&format!("photos/{key}"), size).await;
    }
    minio.remove("photos/marked").await;
    server.admin.put("/v1/sources/pool", behind(&gate, &minio)).await.ok();
    let [rows, ..] = Rows::all().await;
    tenant.route(rows.target("mirror"), json!([])).await;
    let refused = async |fields: Value, cause: &str| {
        tenant
            .post(SYNC, with(json!({"source": "shared:pool", "bucket": "photos"}), fields))
            .await
            .refused(422, &[cause]);
    };
    refused(json!({}), "no claim").await;
    server.claim("pool", "photos*", "acme").await.ok();
    refused(json!({"bucket": ".."}), "a bucket's name").await;
    refused(json!({"bucket": "photos2"}), "no enabled rule").await;
    refused(json!({"source": "native"}), "no `store`").await;
    assert_eq!(sync(&tenant, json!({"source": "shared:pool"})).await, json!(["done", 1, 1, 0, null]));
    let object = rows.records(&tenant).await[0]["s3"]["object"].take();
    assert!(object["size"] == 2 && object["versionId"].is_string(), "{object}");

    let keyed = |when: &str| {
        let program = format!(r#"{{body: .}} + if .Key | {when} then {{key: "mine"}} else {{}} end"#);
        json!({"filters": [{"module": "builtin:jq", "params": {"program": program, "mode": "message"}}]})
    };
    tenant.rule("all", keyed("true")).await.ok();
    refused(json!({"prune": true}), "a filter chooses the keys").await;
    tenant.rule("all", keyed(r#"endswith(".raw")"#)).await.ok();
    assert_mentions(&sync(&tenant, json!({"prune": true})).await[4], &["a filter chooses the keys"]);

    gate.set(Fault::Hold(&["versions="]));
    start(&tenant, json!({"source": "shared:pool"})).await;
    gate.met().await;
    server.admin.delete("/v1/sources/pool/buckets/photos*").await.ok();
    gate.set(Fault::None);
    let ended = ended(&tenant).await;
    assert_eq!(json!([ended[0], ended[1]]), json!(["failed", 0]));
    assert_mentions(&ended[4], &["no claim"]);
}

#[tokio::test]
async fn other_stores_are_listed_too() {
    let sieve = Sieve::start().await;
    let more = bucketsieve_tests::free_ports().to_string();
    let variables = [("MORE_PORTS", &*more)];
    let (moto, weed) = tokio::join!(Store::start("moto", &[]), Store::start("seaweedfs", &variables));
    for (round, (store, kind)) in [(&moto, "aws"), (&weed, "seaweedfs")].into_iter().enumerate() {
        store.call(["a b+c%2F", "d/é"].map(upload)).await;
        let settings = format!("store.url={} store.access_key=tester store.secret_key=tester-secret", store.url());
        sieve.shell.run(&format!("source put {kind} kind={kind} {settings}")).await;
        sieve.shell.run(&format!("target sync out --source {kind} --bucket photos")).await;
        let mut keys =
            Vec::from_iter(sieve.hook.wait_for(2 * round + 2).await[2 * round..].iter().map(|got| got.key()));
        keys.sort();
        assert_eq!(keys, ["photos/a b+c%2F", "photos/d/é"], "{kind}");
    }
}
