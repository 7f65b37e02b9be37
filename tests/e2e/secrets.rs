//! Secrets are never shown, and can be changed without an outage.

use base64::{Engine, engine::general_purpose::STANDARD};
use bucketsieve_tests::{
    ADMIN_TOKEN, Receiver, Reply, Server, assert_mentions,
    events::{put, with},
};
use serde_json::json;

#[tokio::test]
async fn no_secret_is_in_an_answer_the_log_or_the_database() {
    let mut server = Server::start().await;
    let hook = Receiver::start().await;
    let tenant = server.tenant().await;
    let store = server.shared_source("store").await;
    server.configure("acme", json!({"trusted": true})).await.ok();
    let signing = STANDARD.encode("a signing secret of 32 bytes....");
    let webhook = json!({
        "kind": "webhook", "url": format!("{}/hunter2?a=hunter2", hook.url()), "auth_token": "hunter2",
        "headers": {"x-key": "hunter2"}, "signing_secrets": format!("whsec_{signing}"),
    });
    let closed = Receiver::closed().port;
    let at = |kind: &str, scheme: &str, more| {
        let database = if kind.contains("sql") { "/db" } else { "" };
        with(json!({"kind": kind, "url": format!("{scheme}://ann:hunter2@127.0.0.1:{closed}{database}")}), more)
    };
    let targets = [
        webhook.clone(),
        at("amqp", "amqp", json!({"exchange": "x", "exchange_type": "topic"})),
        at("redis", "redis", json!({"key": "x"})),
        at("elasticsearch", "http", json!({"index": "x"})),
        at("postgresql", "postgres", json!({"table": "x"})),
        at("mysql", "mysql", json!({"table": "x"})),
        at("mqtt", "mqtt", json!({"topic": "x"})),
        at("nats", "nats", json!({"subject": "x"})),
        json!({"kind": "kafka", "brokers": format!("127.0.0.1:{closed}"), "topic": "x", "sasl": {"mechanism": "plain", "username": "ann", "password": "hunter2"}}),
    ];
    let mut said =
        vec![server.admin.put("/v1/targets/0", with(webhook, json!({"tenants": "*"}))).await.ok().to_string()];
    hook.reply(|_| Reply::Status(503));
    for (number, target) in targets.iter().enumerate() {
        let path = format!("/targets/{number}");
        said.push(tenant.put(&path, target.clone()).await.ok().to_string());
        tenant.rule(&number.to_string(), json!({"target": number.to_string()})).await.ok();
        said.push(tenant.post(&format!("{path}/test"), json!({})).await.ok().to_string());
        for wrong in [
            json!({"url": "://ann:hunter2@"}),
            json!({"url": ["hunter2"]}),
            json!({"headers": "hunter2"}),
            json!({"tls": {"cert": "hunter2", "key": "hunter2"}}),
        ] {
            said.push(tenant.put(&path, with(target.clone(), wrong)).await.refused(422, &[]).to_string());
        }
    }
    let own = json!({"role": "read", "access_key": "ann", "secret_key": "hunter2-hunter2"});
    tenant.post("/keys", own.clone()).await.ok();
    said.push(tenant.post("/keys", own).await.refused(409, &["in use"]).to_string());
    let made = tenant.post("/keys", json!({"role": "read"})).await.ok();
    tenant.send([put("a")]).await;
    server.admin.with_token("").post(&format!("/v1/ingest/{}", store.token), put("b")).await.ok();
    for number in 0..targets.len() {
        tenant.down(&number.to_string(), "").await;
    }
    said.push(tenant.dry_run(put("a")).await.to_string());

    let document = server.admin.get("/v1/openapi.json").await.ok();
    let readable = document["paths"]
        .as_object()
        .unwrap()
        .iter()
        .filter(|(path, methods)| methods["get"].is_object() && !path.ends_with("/listen"));
    for (path, _) in readable {
        for name in (0..targets.len())
            .map(|number| number.to_string())
            .chain(["store", "native", "shared:0"].map(str::to_owned))
        {
            let path = path.replace("{tenant}", "acme").replace("{bucket}", "photos").replace("{name}", &name);
            let path = path.replace("{id}", &name);
            said.push(server.admin.get(&path).await.text());
        }
    }
    server.process.kill();
    said.push(server.process.log());
    said.push(server.stored().await);
    let basic = STANDARD.encode("ann:hunter2");
    let generated = ["token", "secret_key"].map(|field| made[field].as_str().unwrap());
    for secret in ["hunter2", &basic, &signing, ADMIN_TOKEN, &tenant.token, &tenant.native.token, &store.token]
        .iter()
        .chain(&generated)
    {
        let leak = said
            .iter()
            .find_map(|text| text.split_once(secret))
            .map(|(before, _)| before.chars().rev().take(200).collect::<Vec<_>>());
        assert_eq!(leak.map(|before| before.iter().rev().collect::<String>()), None, "{secret}");
    }
}

#[tokio::test]
async fn admin_tokens_and_secret_keys_rotate_while_it_runs() {
    let [old, new] = [1, 2].map(|byte| STANDARD.encode([byte; 32]));
    let mut server = Server::start_with(tempfile::tempdir().unwrap(), &format!("secret_keys = '{old}'")).await;
    let hook = Receiver::start().await;
    let tenant = server.tenant().await;
    tenant.route(with(hook.target(), json!({"auth_token": "t0ken"})), json!([])).await;
    server.admin.put("/v1/targets/bus", hook.target()).await.ok();
    let successor = server.admin.with_token("successor");

    let last = format!("admin_token = 'successor'\nsecret_keys = '{new}'");
    assert_mentions(server.reload(&last).await, &["cannot reload", "a key that is in use is missing"]);
    successor.get("/v1/tenants").await.refused(401, &[]);
    let both = format!("admin_token = ['successor', '{ADMIN_TOKEN}']\nsecret_keys = ['{new}', '{old}']");
    assert_mentions(server.reload(&both).await, &["now encrypted", "reloaded"]);
    server.admin.get("/v1/tenants").await.ok();
    successor.get("/v1/tenants").await.ok();
    assert_mentions(server.reload(&last).await, &["reloaded"]);
    server.admin.get("/v1/tenants").await.refused(401, &[]);

    server.restart().await;
    tenant.send([put("a")]).await;
    assert_eq!(hook.wait_for(1).await[0].header("authorization"), "Bearer t0ken");
}
