//! The examples in `filters/`, built by their own toolchains and run under the default limits.

use bucketsieve_tests::{
    Receiver, Server, Tenant, assert_mentions,
    events::{delete, put, with},
    guests,
};
use serde_json::{Value, json};

async fn with_example(server: &Server, name: &str, params: Value) -> Tenant {
    let tenant = server.tenant().await;
    tenant.upload(name, guests::example(name)).await.ok();
    tenant.route(Receiver::closed().target(), json!([{"module": name, "params": params}])).await;
    tenant
}

fn emitted(result: &Value) -> Value {
    serde_json::from_str(result["message"]["body"].as_str().unwrap_or_else(|| panic!("{result}"))).unwrap()
}

async fn picks_three_fields(name: &str) {
    let server = Server::start().await;
    let tenant = with_example(&server, name, json!({"min_size": 5})).await;
    for key in ["plain.jpg", "dir/a b+c%2F\"\\<&>.txt", "日本語😀\n"] {
        let event = with(put(key), json!({"metadata": {"size": "\"size\":0,\"key\":\"decoy\""}}));
        let result = tenant.dry_run(event.clone()).await;
        assert_eq!(emitted(&result), json!({"bucket": "photos", "key": key, "size": 5}));
        assert_eq!(tenant.dry_run(event).await, result, "the same bytes and fuel every time");
    }
    for small in [with(put("a"), json!({"size": 4})), delete("a")] {
        assert_eq!(tenant.dry_run(small).await["outcome"], "drop");
    }
    let wrong = json!({"filters": [{"module": name, "params": {"min_size": "many"}}]});
    assert_eq!(tenant.rule("all", wrong).await.refused(422, &[])["field"], "filters[0].params");
}

#[tokio::test]
async fn rust() {
    picks_three_fields("pick").await;
}

#[tokio::test]
async fn assemblyscript() {
    picks_three_fields("assemblyscript").await;
}

#[tokio::test]
async fn go() {
    picks_three_fields("go").await;
}

#[tokio::test]
async fn c() {
    picks_three_fields("c").await;
}

#[tokio::test]
async fn zig() {
    picks_three_fields("zig").await;
}

#[tokio::test]
async fn slack() {
    let server = Server::start().await;
    let tenant = with_example(&server, "slack", json!({})).await;
    assert_mentions(&emitted(&tenant.dry_run(put("<!here> a.jpg")).await)["text"], &["&lt;!here&gt; a.jpg"]);
}

#[tokio::test]
async fn route_by_type() {
    let server = Server::start().await;
    let tenant = with_example(&server, "route-by-type", json!({})).await;
    assert_eq!(tenant.dry_run(put("a.jpg")).await["message"]["route"], "image");
}

/// An ordinary program for WASI, which knows nothing of the ABI.
async fn runs_as_a_command(name: &str) {
    let server = Server::start().await;
    let tenant = with_example(&server, name, json!({"min_size": 5})).await;
    let key = "dir/a b+c%2F\"\\<&>日本語.txt";
    let result = tenant.dry_run(put(key)).await;
    assert_eq!(emitted(&result), json!({"bucket": "photos", "key": key, "size": 5}));
    assert_eq!(tenant.dry_run(put(key)).await, result, "the same bytes and fuel every time");
    let small = tenant.dry_run(delete("a")).await;
    assert_eq!((&small["outcome"], &small["filters"][0]["logs"][0]["message"]), (&json!("drop"), &json!("too small")));
    tenant.rule("all", json!({"filters": [{"module": name, "params": {"min_size": "many"}}]})).await.ok();
    assert_mentions(&tenant.dry_run(put("a")).await["reason"], &["exited with the status 1", "params: "]);
}

#[tokio::test]
async fn go_command() {
    runs_as_a_command("go-command").await;
}

#[tokio::test]
async fn zig_command() {
    runs_as_a_command("zig-command").await;
}
