//! Listeners, through our own route. `with_servers/s3/` has MinIO's clients.

use bucketsieve_tests::{
    Process, Receiver, Server, bucketsieve,
    events::{self, bucket_removed, delete, in_bucket, put, with},
    eventually,
};
use serde_json::json;

#[tokio::test]
async fn a_listener_gets_what_it_asked_for_with_plain_keys() {
    let server = Server::start().await;
    let tenant = server.tenant().await;
    let other = server.tenant_with("other", json!({})).await;
    tenant.send([put("img/before.jpg")]).await;
    let mut some = tenant.listen("bucket=photos&events=put&prefix=img/&suffix=.jp?").await;
    let mut all = tenant.listen("ping=1").await;
    assert_eq!(some.chunk().await.unwrap(), b" ");
    assert_eq!(all.chunk().await.unwrap(), b"{\"Records\":null}\n");

    other.send([put("img/theirs.jpg")]).await;
    let awkward = "img/a b+%2F\"é\n.jpg";
    tenant.send([delete("img/1.jpg"), put("2.jpg"), in_bucket("logs", put("img/3.jpg")), put(awkward)]).await;
    assert_eq!(some.key().await, awkward);
    for key in ["img/1.jpg", "2.jpg", "img/3.jpg", awkward] {
        assert_eq!(all.key().await, key);
    }
    let spread_over_lines = events::minio("4.jpg", 4).replace(",\"", ",\r\n\"");
    tenant.minio.ingest(spread_over_lines).await.ok();
    assert_eq!(all.key().await, "4.jpg");
}

#[tokio::test]
async fn a_cursor_resumes_without_a_gap_or_tells_of_it() {
    let mut server = Server::start().await;
    let tenant = server.tenant_with("acme", json!({"journal_bytes": 300_000})).await;
    let mut first = tenant.listen("cursor=now").await;
    tenant.send(["a", "b"].map(put)).await;
    let cursor = first.news().await.unwrap()["Cursor"].as_str().unwrap().to_owned();
    drop(first);
    server.restart().await;
    tenant.send([put("c")]).await;
    let mut second = tenant.listen(&format!("cursor={cursor}")).await;
    assert_eq!([second.key().await, second.key().await], ["b", "c"]);

    tenant.send((0..1000).map(|number| put(&number.to_string()))).await;
    tenant.trace("999").await;
    let mut late = tenant.listen(&format!("cursor={cursor}")).await;
    assert_eq!(late.news().await.unwrap()["Gap"], true);
    let oldest: u32 = late.key().await.parse().unwrap();
    for number in oldest + 1..1000 {
        assert_eq!(late.key().await, number.to_string());
    }
    tenant.get("/listen?cursor=x").await.refused(422, &["cursor"]);
}

#[tokio::test]
async fn a_listener_may_name_a_filter() {
    let server = Server::start().await;
    let tenant = server.tenant().await;
    let query = |program: &str| {
        let params: String =
            json!({"program": program}).to_string().bytes().map(|byte| format!("%{byte:02X}")).collect();
        format!("filter=builtin:jq&params={params}")
    };
    let program = r#".Key as $k | {"photos/drop": false, "photos/keep": true, "photos/emit": [1]}[$k] | if . == null then error("no") end"#;
    let mut lines = tenant.listen(&query(program)).await;
    tenant.send(["drop", "keep", "emit", "fail"].map(put)).await;
    assert_eq!(lines.key().await, "keep");
    assert_eq!(lines.news().await.unwrap(), json!({"Records": null, "Output": "[1]"}));
    assert_eq!(lines.news().await.unwrap()["Error"]["key"], "photos/fail");

    tenant.get(&format!("/listen?{}", query("]"))).await.refused(422, &["builtin:jq"]);
    tenant.get("/listen?filter=none").await.refused(422, &["unknown module `none`"]);
}

#[tokio::test]
async fn one_that_does_not_read_holds_up_nobody() {
    let server = Server::start().await;
    let tenant = server.tenant_with("acme", json!({"listeners": 2})).await;
    let hook = Receiver::start().await;
    tenant.route(hook.target(), json!([])).await;
    let mut stuck = tenant.listen("").await;
    let mut brisk = tenant.listen("").await;
    tenant.get("/listen").await.refused(429, &["`listeners` is 2"]);

    // Far more than the sockets buffer.
    let padding = json!({"metadata": {"padding": "x".repeat(200_000)}});
    for number in 0..150 {
        tenant.send([with(put(&number.to_string()), padding.clone())]).await;
        assert_eq!(brisk.key().await, number.to_string());
    }
    hook.wait_for(150).await;
    for number in 0..150 {
        assert_eq!(stuck.key().await, number.to_string());
    }
    drop(stuck);
    eventually("a free seat", async || (tenant.open("GET", "/listen", &[], "").await?.status() == 200).then_some(()))
        .await;
}

#[tokio::test]
async fn it_ends_with_its_bucket_its_claim_its_key_its_tenant_and_the_server() {
    let mut server = Server::start().await;
    let tenant = server.tenant().await;
    server.shared_source("store").await;
    server.claim("store", "logs-*", "acme").await.ok();
    let key = tenant.post("/keys", json!({"role": "read"})).await.ok();
    let mut of_bucket = tenant.listen("bucket=photos&events=bucket-removal").await;
    let mut of_claim = tenant.listen("bucket=logs-1").await;
    let mut of_key = tenant.with_token(key["token"].as_str().unwrap()).listen("").await;
    let mut of_tenant = tenant.listen("").await;
    let mut of_server = server.admin.under("/v1/tenants/default").listen("").await;

    tenant.send([bucket_removed("photos")]).await;
    assert_eq!((&*of_bucket.key().await, of_bucket.news().await), ("", None));
    server.admin.delete("/v1/sources/store/buckets/logs-*").await.ok();
    assert_eq!(of_claim.news().await, None);
    tenant.delete(&format!("/keys/{}", key["id"].as_str().unwrap())).await.ok();
    assert_eq!(of_key.news().await, None);
    tenant.send([put("still")]).await;
    assert_eq!(of_tenant.key().await, "still");
    server.configure("acme", json!({"suspended": true})).await.ok();
    assert_eq!(of_tenant.news().await, None);
    assert!(server.stop().await.success());
    assert_eq!(of_server.news().await, None);
}

#[tokio::test]
async fn watch_misses_nothing_over_a_restart() {
    let mut server = Server::start().await;
    let tenant = server.tenant().await;
    let mut command = bucketsieve();
    command.args(["watch", "photos/img", "--tenant", "acme", "--url", &server.admin.url, "--token", &tenant.token]);
    let mut watch = Process::spawn(&mut command, &server.file("watch.log"));
    watch.wait_until("it watches", async |watch| watch.log().contains("watching")).await;
    tenant.send(["img/one", "other"].map(put)).await;
    watch.wait_until("the first", async |watch| watch.log().contains("s3:ObjectCreated:Put photos/img/one")).await;
    watch.freeze(true);
    server.restart().await;
    tenant.send([put("img/\x1b[2Jtwo")]).await;
    watch.freeze(false);
    watch.wait_until("the second", async |watch| watch.log().contains("photos/img/\\u{1b}[2Jtwo")).await;
    assert_eq!(watch.log().matches("photos/").count(), 2);
}
