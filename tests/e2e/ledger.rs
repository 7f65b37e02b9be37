//! Usage, the audit log and metrics.

use bucketsieve_tests::{Api, Receiver, Server, assert_mentions, events::put, guests, sum_of};
use serde_json::{Value, json};

/// The sums of `events`, `deliveries`, `bytes` and `fuel`, since a test may run across the hour.
async fn total(api: &Api, path: &str) -> [u64; 4] {
    let rows = api.items(path).await;
    ["events", "deliveries", "bytes", "fuel"].map(|field| sum_of(&rows, field))
}

#[tokio::test]
async fn usage_is_exact_and_outlasts_a_crash_and_its_tenant() {
    let mut server = Server::start().await;
    let hook = Receiver::start().await;
    let tenant = server.tenant().await;
    let other = server.tenant_with("-a1", json!({})).await;
    tenant.upload("five", guests::emitting("12345")).await.ok();
    tenant.route(hook.target(), json!([{"module": "five"}])).await;
    tenant.rule("all", json!({"prefix": "a", "filters": [{"module": "five"}]})).await.ok();
    let fuel = tenant.dry_run(put("a")).await["filters"][0]["fuel"].as_u64().unwrap();
    tenant.send(["a1", "a2", "unmatched"].map(put)).await;
    tenant.drained("out").await;
    other.send([put("a")]).await;
    server.restart().await;
    assert_eq!(total(&tenant, "/usage").await, [3, 2, 10, 2 * fuel]);
    assert_eq!(total(&other, "/usage").await, [1, 0, 0, 0]);

    server.admin.delete("/v1/tenants/acme").await.ok();
    tenant.get("/usage").await.refused(401, &[]);
    assert_eq!(total(&server.tenant().await.api, "/usage").await, [0; 4], "a namesake starts anew");
    let now = jiff::Timestamp::now() - jiff::SignedDuration::from_mins(5);
    assert_eq!(total(&server.admin, &format!("/v1/usage?from={now}&to=2999-01-01")).await, [4, 2, 10, 2 * fuel]);
    assert_eq!(total(&server.admin, "/v1/usage?to=2020-01-01").await, [0; 4]);
    server.admin.get("/v1/usage?from=today").await.refused(422, &["from"]);

    let first = server.admin.get("/v1/usage?limit=1").await.ok();
    let rest = server.admin.items(&format!("/v1/usage?after={}", first["next"].as_str().unwrap())).await;
    assert_eq!([first["items"].as_array().unwrap().clone(), rest].concat(), server.admin.items("/v1/usage").await);
    let csv = server.admin.try_call("GET", "/v1/usage", &[("accept", "text/csv")], "").await.unwrap().text();
    assert_mentions(csv, &["hour,tenant,events,deliveries,bytes,fuel\r\n", ":00:00Z,'-a1,1,0,0,0\r\n", ",acme,"]);
}

#[tokio::test]
async fn the_audit_log_says_who_changed_what() {
    let server = Server::start().await;
    let tenant = server.tenant().await;
    let key = tenant.post("/keys", json!({"role": "write"})).await.ok();
    let ann = tenant.with_token(key["token"].as_str().unwrap());
    let actor = format!("key/{}", key["id"].as_str().unwrap());
    let target = json!({"kind": "webhook", "url": "http://127.0.0.1:1"});
    ann.put("/targets/out", target.clone()).await.ok();
    ann.put("/targets/out", target).await.ok();
    ann.put("/targets/bad", json!({})).await.refused(422, &[]);
    for path in ["/targets/out/pause", "/targets/out/purge", "/sources/native/tokens"] {
        ann.post(path, json!({})).await.ok();
    }
    server.admin.delete("/v1/tenants/acme/targets/out").await.ok();
    let lines = |entries: Vec<Value>| -> Vec<String> {
        entries
            .iter()
            .map(|entry| {
                ["tenant", "actor", "action", "resource"].map(|field| entry[field].as_str().unwrap_or("-")).join(" ")
            })
            .collect()
    };
    let by_ann = ["rotate source/native", "purge target/out", "pause target/out", "put target/out"]
        .map(|deed| format!("acme {actor} {deed}"));
    assert_eq!(
        lines(ann.items("/audit?limit=5").await),
        [&["acme admin delete target/out".to_owned()][..], &by_ann].concat()
    );

    server.shared_source("store").await;
    server.claim("store", "logs", "acme").await.ok();
    server.admin.delete("/v1/tenants/acme").await.ok();
    let expected = [
        "acme admin delete tenant/acme",
        "- admin take from acme claim/store/logs",
        "acme admin give claim/store/logs",
        "- admin give to acme claim/store/logs",
        "- admin put source/store",
    ];
    assert_eq!(lines(server.admin.items("/v1/audit?limit=5").await), expected);
    assert_eq!(server.tenant().await.items("/audit").await.len(), 4, "a namesake sees only its own");
}

#[tokio::test]
async fn the_series_grow_with_tenants_only_if_asked() {
    let server = Server::start().await;
    let hook = Receiver::start().await;
    let scrape = async |query: &str| server.admin.get(&format!("/-/metrics{query}")).await.text();
    let series = scrape("").await.lines().count();
    for (name, target) in [("up", hook.target()), ("down", Receiver::closed().target())] {
        let tenant = server.tenant_with(name, json!({})).await;
        tenant.route(target, json!([])).await;
        tenant.send(["a", "b"].map(put)).await;
        if name == "up" { tenant.drained("out").await } else { drop(tenant.down("out", "").await) }
    }
    let plain = scrape("").await;
    assert_eq!(plain.lines().count(), series);
    let counted = [
        r#"records_total{result="accepted"} 4"#,
        r#"deliveries_total{outcome="delivered"} 2"#,
        "bucketsieve_backlog 2",
        "bucketsieve_lanes_down 1",
        "bucketsieve_tenants 3",
    ];
    assert_mentions(plain.replace("{}", ""), &counted);
    assert_mentions(scrape("?per_tenant=true").await, &[r#"bucketsieve_tenant_backlog{tenant="down"} 2"#]);
    assert_mentions(scrape("?limit=1").await, &["bucketsieve_tenants 3"]);
}
