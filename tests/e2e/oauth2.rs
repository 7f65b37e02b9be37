//! A webhook behind OAuth 2.0. A receiver plays the token's server.

use std::sync::{
    Arc,
    atomic::{AtomicUsize, Ordering::SeqCst},
};

use bucketsieve_tests::{
    Receiver, Reply, Server, Tenant,
    events::{put, with},
    eventually,
};
use serde_json::{Value, json};

use crate::{contract::contract, sinks::With};

/// It issues `access-token-1`, `access-token-2` and so on, and counts them.
async fn issuer(expires_in: Value) -> (Receiver, Arc<AtomicUsize>) {
    let issuer = Receiver::start().await;
    let issued = Arc::new(AtomicUsize::new(0));
    let count = Arc::clone(&issued);
    issuer.reply(move |got| {
        // `app:p%40ss`
        if got.header("authorization") != "Basic YXBwOnAlNDBzcw=="
            || got.body != "grant_type=client_credentials&scope=a+b"
        {
            return Reply::Status(401);
        }
        let token = format!("access-token-{}", count.fetch_add(1, SeqCst) + 1);
        Reply::Body(json!({"access_token": token, "token_type": "bearer", "expires_in": expires_in}).to_string().leak())
    });
    (issuer, issued)
}

fn settings(issuer: &Receiver) -> Value {
    json!({"oauth2": {"token_url": issuer.url(), "client_id": "app", "client_secret": "p@ss", "scopes": ["a", "b"]}})
}

async fn start(issuer: &Receiver) -> (Server, Tenant, Receiver) {
    let server = Server::start().await;
    let hook = Receiver::start().await;
    let tenant = server.tenant().await;
    tenant.route(with(hook.target(), settings(issuer)), json!([])).await;
    (server, tenant, hook)
}

#[tokio::test]
async fn it_keeps_the_contract_of_every_target() {
    let (issuer, _) = issuer(json!(3600)).await;
    contract(With(Receiver::start().await, settings(&issuer))).await;
}

#[tokio::test]
async fn all_connections_share_a_token_and_fetch_one_more_after_a_401() {
    let (issuer, issued) = issuer(json!(3600)).await;
    let (_server, tenant, hook) = start(&issuer).await;
    let many = || (0..200).map(|number| put(&number.to_string()));
    tenant.send(many()).await;
    assert!(hook.wait_for(200).await.iter().all(|got| got.header("authorization") == "Bearer access-token-1"));

    hook.reply(|got| Reply::Status(if got.header("authorization").ends_with("-1") { 401 } else { 200 }));
    tenant.send(many()).await;
    hook.wait_for(400).await;
    tenant.drained("out").await;
    assert_eq!((issued.load(SeqCst), &tenant.status("out").await["last_error"]), (2, &Value::Null));

    hook.reply(|got| Reply::Body(format!("hello {}", got.header("authorization")).leak()));
    tenant.send([put("quoted")]).await;
    tenant.drained("out").await;
    let trace = tenant.trace("quoted").await.to_string();
    assert!(trace.contains("hello Bearer [secret]"), "{trace}");

    hook.reply(|_| Reply::Status(401));
    let before = hook.requests();
    assert_eq!(tenant.act("test", json!({})).await["result"], "down");
    assert_eq!(hook.requests() - before, 2);
}

#[tokio::test]
async fn a_token_is_renewed_and_a_failing_issuer_holds_the_lane() {
    let (issuer, issued) = issuer(json!("1")).await;
    let (_server, tenant, hook) = start(&issuer).await;
    eventually("a second token", async || {
        tenant.send([put("a")]).await;
        (issued.load(SeqCst) > 1).then_some(())
    })
    .await;
    tenant.drained("out").await;

    issuer.reply(|_| Reply::Status(503));
    tenant.patch("/targets/out", json!({"max_attempts": 1, "timeout_seconds": 20})).await.ok();
    tenant.send([put("held")]).await;
    tenant.down("out", "no token from `oauth2.token_url`: the server answered 503").await;
    // This one wants the login in the form.
    issuer.reply(|got| match got.body.ends_with(b"&client_id=app&client_secret=p%40ss") {
        true => Reply::Body(r#"{"access_token":"from-the-form"}"#),
        false => Reply::Status(400),
    });
    tenant.drained("out").await;
    assert_eq!(hook.taken().last().unwrap().header("authorization"), "Bearer from-the-form");
    assert_eq!(tenant.dead_letters().await, [] as [Value; 0]);
}

#[tokio::test]
async fn the_secret_follows_to_no_other_server_and_the_issuer_passes_the_guard() {
    let (issuer, _) = issuer(json!(3600)).await;
    let (server, tenant, hook) = start(&issuer).await;
    let shown = tenant.get("/targets/out").await.ok();
    assert_eq!(
        (&shown["secrets"], &shown["oauth2"]["client_secret"]),
        (&json!(["url", "oauth2.client_secret"]), &Value::Null)
    );
    tenant.put("/targets/out", shown).await.ok();
    let elsewhere = issuer.url().replace("127.0.0.1", "127.0.0.2");
    for patch in [json!({"oauth2": {"token_url": elsewhere}}), json!({"url": elsewhere})] {
        tenant.patch("/targets/out", patch).await.refused(422, &["oauth2.client_secret", "give this secret again"]);
    }

    let mut target = with(hook.target(), settings(&issuer));
    target["oauth2"]["token_url"] = elsewhere.into();
    tenant.put("/targets/out", target.clone()).await.ok();
    server.admin.patch("/v1/tenants/acme", json!({"allow_egress": ["127.0.0.1/32"]})).await.ok();
    tenant.put("/targets/other", target).await.refused(422, &["oauth2.token_url", "loopback"]);
    tenant.send([put("a")]).await;
    tenant.down("out", "127.0.0.2 is a loopback address").await;
}
