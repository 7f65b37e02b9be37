//! The operator's keys.

use bucketsieve_tests::{Server, Shell, assert_mentions};
use jiff::{SignedDuration, Timestamp};
use serde_json::json;

#[tokio::test]
async fn a_read_key_scrapes_and_sees_no_secret_and_ends_with_its_listener() {
    let mut server = Server::start().await;
    let filters = json!([{"module": "builtin:jq", "params": {"program": "true", "salt": "hunter2"}}]);
    server.configure("acme", json!({"filters": filters})).await.ok();
    let made = Shell::admin(&server).json("key create --shared --role read --name prometheus --expires-at 90d").await;
    let left = made["expires_at"].as_str().unwrap().parse::<Timestamp>().unwrap().duration_since(Timestamp::now());
    assert!((SignedDuration::from_hours(90 * 24 - 1)..=SignedDuration::from_hours(90 * 24)).contains(&left), "{left}");
    assert_eq!((&made["access_key"], &made["secret_key"]), (&json!(""), &json!(null)));

    server.restart().await;
    let watcher = server.admin.with_token(made["token"].as_str().unwrap());
    assert_mentions(watcher.get("/-/metrics").await.text(), &["bucketsieve_tenants 2"]);
    let caller = watcher.get("/v1/caller").await.ok();
    assert_eq!(
        (&caller["admin"], &caller["role"], &caller["key"]["name"]),
        (&json!(true), &json!("read"), &json!("prometheus"))
    );
    for path in ["/v1/tenants", "/v1/tenants/acme", "/v1/audit"] {
        assert!(!watcher.get(path).await.ok().to_string().contains("hunter2"), "{path}");
    }

    let mut lines = watcher.under("/v1/tenants/acme").listen("").await;
    server.admin.delete(&format!("/v1/keys/{}", made["id"].as_str().unwrap())).await.ok();
    assert_eq!(lines.news().await, None);
    watcher.get("/-/metrics").await.refused(401, &[]);
}

#[tokio::test]
async fn an_operators_key_needs_a_name_and_has_no_s3_credential() {
    let server = Server::start().await;
    for (body, cause) in [
        (json!({"role": "read"}), "name"),
        (json!({"role": "test", "name": "x"}), "`read` or `write`"),
        (json!({"role": "read", "name": "x", "access_key": "access", "secret_key": "long-enough"}), "S3"),
    ] {
        server.admin.post("/v1/keys", body).await.refused(422, &[cause]);
    }
}
