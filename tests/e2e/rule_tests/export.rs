//! `export`: applying one changes nothing, and it carries a tenant elsewhere.

use bucketsieve_tests::{Receiver, Server, Tenant, assert_mentions, events::put, guests};
use serde_json::{Value, json};

use super::{set, signed_in};

/// One of each kind. Nothing is sent to them.
fn targets() -> Value {
    json!({
        "out": {"kind": "webhook", "url": "http://127.0.0.1:1/hunter2", "auth_token": "hunter2", "max_attempts": 20,
                "headers": {"X-Key": "hunter2", "X-Other": "hunter2"}, "rate_limit": 0.5,
                "signing_secrets": ["whsec_aHVudGVyMmh1bnRlcjJodW50ZXIyaHVudGVyMg=="]},
        "amqp": {"kind": "amqp", "url": "amqp://u:hunter2@127.0.0.1:1", "exchange": "e", "routing_key": "{tenant}.{bucket}"},
        "redis": {"kind": "redis", "url": "redis://:hunter2@127.0.0.1:1", "key": "k${x}", "format": "stream"},
        "es": {"kind": "elasticsearch", "url": "http://u:hunter2@127.0.0.1:1", "index": "i", "format": "mirror"},
        "pg": {"kind": "postgresql", "url": "postgres://u:hunter2@127.0.0.1:1/d", "table": "t"},
        "mysql": {"kind": "mysql", "url": "mysql://u:hunter2@127.0.0.1:1/d", "table": "t", "format": "access"},
        "nats": {"kind": "nats", "url": "nats://u:hunter2@127.0.0.1:1", "subject": "s.{event}", "envelope": "cloudevents"},
        "mqtt": {"kind": "mqtt", "url": "mqtt://u:hunter2@127.0.0.1:1", "topic": "t"},
        "kafka": {"kind": "kafka", "brokers": ["127.0.0.1:1"], "topic": "t",
                  "sasl": {"mechanism": "plain", "username": "u", "password": "hunter2"}},
    })
}

async fn messages(tenant: &Tenant) -> Vec<Value> {
    shown(&tenant.post("/dry-run", json!({"event": put("a")})).await.ok())
}

fn shown(report: &Value) -> Vec<Value> {
    let rules = report["results"][0]["rules"].as_array().unwrap();
    rules.iter().map(|rule| json!([rule["rule"], rule["outcome"], rule["message"]])).collect()
}

#[tokio::test]
async fn applying_an_export_changes_nothing_in_any_format() {
    let server = Server::start().await;
    let (tenant, shell) = signed_in(&server, "acme").await;
    server.configure("acme", json!({"trusted": true})).await.ok();
    for (name, target) in targets().as_object().unwrap() {
        tenant.put(&format!("/targets/{name}"), target.clone()).await.ok();
        tenant.rule(name, json!({"target": name})).await.ok();
    }
    let params = json!({"z": null, "whole": "${HOME}", "script": "`${a}`\r\n\t\"'\n", "a": [{"no": "007"}, 1.5, []]});
    tenant.upload("say", guests::emitting("one")).await.ok();
    tenant.rule("pinned", json!({"filters": [{"module": "say", "params": params}]})).await.ok();
    tenant.upload("say", guests::emitting("two")).await.ok();
    tenant.rule("newest", json!({"filters": [{"module": "say"}], "source": "native"})).await.ok();
    let odd = json!({"prefix": ["${HOME}/", "é x"], "size": {"min": 1}, "metadata": {"a b": "no"}, "enabled": false});
    tenant.rule("odd", odd).await.ok();
    let xml = "<NotificationConfiguration><QueueConfiguration><Queue>arn:minio:sqs::out:webhook</Queue>\
               <Event>s3:ObjectCreated:*</Event></QueueConfiguration></NotificationConfiguration>";
    tenant.call("PUT", "/notifications/other", xml).await.ok();

    let audit = tenant.items("/audit").await;
    for format in ["toml", "yaml", "json"] {
        shell.run(&format!("export saved/rules.{format}")).await;
        shell.write("printed", shell.run(&format!("export --format {format}")).await);
        for (file, flags) in
            [(format!("saved/rules.{format}"), String::new()), ("printed".into(), format!(" --format {format}"))]
        {
            assert!(!shell.read(&file).contains("hunter2") && !shell.read(&file).contains("whsec"));
            assert_eq!(shell.run(&format!("apply {file} --prune{flags}")).await, "nothing to change, 23 unchanged\n");
        }
    }
    assert_eq!(tenant.post("/apply", tenant.get("/export").await.ok()).await.ok()["changes"], json!([]));
    assert_eq!(tenant.items("/audit").await, audit);

    let offline =
        shell.json("dry-run --offline saved/rules.toml event=put bucket=photos key=a size:=5 content_type=image/jpeg");
    assert_eq!(shown(&offline.await), messages(&tenant).await);
}

#[tokio::test]
async fn an_export_fills_another_tenant_with_its_pinned_versions() {
    let server = Server::start().await;
    let hook = Receiver::start().await;
    let (tenant, shell) = signed_in(&server, "acme").await;
    let (other, mut elsewhere) = signed_in(&server, "other").await;
    let target = json!({"kind": "webhook", "url": hook.url(), "headers": {"X-Key": "a", "X-Other": "b"}});
    tenant.put("/targets/out", target).await.ok();
    for word in ["one", "two", "three"] {
        tenant.upload("say", guests::emitting(word)).await.ok();
        tenant.rule(word, json!({"filters": [{"module": "say"}]})).await.ok();
    }
    other.upload("say", guests::emitting("unrelated")).await.ok();
    shell.run("export rules.toml").await;
    assert_mentions(shell.read("rules.toml"), &["\"say@1\" = \"modules/say@1.wasm\"", "${?TARGET_OUT_URL}"]);

    elsewhere.cwd = shell.cwd.clone();
    elsewhere.fails("apply rules.toml", &["targets.out.url: this field is required"]).await;
    set(&mut elsewhere, "TARGET_OUT_URL", &hook.url());
    set(&mut elsewhere, "TARGET_OUT_HEADER_X_KEY", "c");
    elsewhere.fails("apply rules.toml", &["TARGET_OUT_HEADER_X_OTHER"]).await;
    set(&mut elsewhere, "TARGET_OUT_HEADER_X_OTHER", "d");
    elsewhere.run("apply rules.toml").await;
    assert_eq!(messages(&other).await, messages(&tenant).await);
    assert_mentions(elsewhere.run("apply rules.toml").await, &["nothing to change"]);
    other.send([put("a")]).await;
    assert_eq!(hook.wait_for(3).await[0].headers["x-key"], "c");
    tenant.get("/modules/say/versions/9").await.refused(404, &["unknown version"]);
}

#[tokio::test]
async fn a_rule_that_could_not_be_saved_now_may_stay() {
    let server = Server::start().await;
    let (tenant, shell) = signed_in(&server, "acme").await;
    let share = async |tenants: Value| {
        let target = json!({"kind": "webhook", "url": Receiver::closed().url(), "tenants": tenants});
        server.admin.put("/v1/targets/audit", target).await.ok()
    };
    share(json!(["acme"])).await;
    tenant.rule("all", json!({"target": "shared:audit"})).await.ok();
    share(json!([])).await;
    shell.run("export rules.yaml").await;
    assert_eq!(shell.run("apply rules.yaml --prune").await, "nothing to change, 1 unchanged\n");
}

#[tokio::test]
async fn the_key_that_redact_hashes_with_stays_out_of_the_export_and_the_plan() {
    let server = Server::start().await;
    let (tenant, mut shell) = signed_in(&server, "acme").await;
    let params = json!({"hash": "s3.object.key", "secret": "hunter2-hunter2-hunter2"});
    tenant.route(Receiver::closed().target(), json!([{"module": "builtin:redact", "params": params}])).await;
    assert!(!shell.run("export rules.toml").await.contains("warning") && !shell.read("rules.toml").contains("hunter"));
    assert_mentions(shell.run("apply rules.toml").await, &["nothing to change"]);
    shell.write("rules.toml", shell.read("rules.toml").replace("photos", "pictures"));
    shell.run("apply rules.toml").await;
    assert_eq!(tenant.get("/rules/all").await.ok()["filters"][0]["params"], params);

    shell
        .fails("dry-run --offline rules.toml event=put bucket=b key=k", &["not set", "RULE_ALL_FILTER_0_SECRET"])
        .await;
    set(&mut shell, "RULE_ALL_FILTER_0_SECRET", "hunter3-hunter3-hunter3");
    let plan = shell.run("apply rules.toml").await;
    assert!(plan.contains("+filters[0].params.secret: (new secret)") && !plan.contains("hunter"), "{plan}");
}
