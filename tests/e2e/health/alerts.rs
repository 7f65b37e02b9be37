//! Alerts fire and resolve, once each.

use bucketsieve_tests::{
    Api, Receiver, Reply, Server, Shell, Tenant, assert_mentions,
    events::{put, with},
    eventually, guests,
};
use serde_json::{Value, json};

/// Each notice as `ALERT STATE TENANT TARGET`.
pub fn notices(ops: &Receiver) -> Vec<String> {
    let line = |notice: Value| {
        ["alert", "state", "tenant", "target"].map(|field| notice[field].as_str().unwrap().to_owned()).join(" ")
    };
    ops.taken().iter().map(|got| line(got.json())).collect()
}

/// The alert `watch`, which tells `ops` at once.
pub async fn watch(owner: &Api, ops: &Receiver, when: Value) {
    owner.put("/targets/ops", ops.target()).await.ok();
    owner.put("/alerts/watch", json!({"target": "ops", "when": when, "after_seconds": 0})).await.ok();
}

/// Returns once whole rounds have passed since the call: an alert of its own has fired and resolved in them.
pub async fn rounds_pass(server: &Server) {
    let tenant = server.tenant_with(&bucketsieve_tests::unique("clock"), json!({})).await;
    let ops = Receiver::start().await;
    watch(&tenant, &ops, json!("target_down")).await;
    tenant.route(Receiver::closed().target(), json!([])).await;
    tenant.send([put("a")]).await;
    ops.wait_for(1).await;
    tenant.act("purge", json!({})).await;
    ops.wait_for(2).await;
}

async fn dead_letter(tenant: &Tenant) {
    tenant.upload("fail", guests::filter("(call $fail «no»)")).await.ok();
    tenant.route(Receiver::closed().target(), json!([{"module": "fail"}])).await;
    tenant.send([put("a")]).await;
}

#[tokio::test]
async fn an_outage_gives_one_notice_of_each_kind_also_across_a_restart() {
    let mut server = Server::start().await;
    let tenant = server.tenant().await;
    let [ops, hook] = [Receiver::start().await, Receiver::start().await];
    hook.reply(|_| Reply::Status(404));
    watch(&tenant, &ops, json!(["target_down", "dead_letters", "backlog_full"])).await;
    tenant.put("/alerts/patient", json!({"target": "ops"})).await.ok();
    tenant.route(with(hook.target(), json!({"timeout_seconds": 600})), json!([])).await;
    tenant.send([put("a")]).await;
    let fired = ops.wait_for(1).await[0].json();
    assert_mentions(&fired["text"], &["out", "acme", "is down", "404"]);
    assert_mentions(
        Shell::signed_in(&server, "acme", &tenant).run("alert status watch").await,
        &["target_down", "out"],
    );
    assert_eq!(tenant.get("/alerts/patient/status").await.ok()["firing"], json!([]));

    // After the restart the lane does not know yet that its target is down, which is no recovery.
    assert!(server.stop().await.success());
    hook.reply(|_| Reply::Never);
    server.restart().await;
    rounds_pass(&server).await;
    assert_eq!(notices(&ops), ["target_down firing acme out"]);

    let working = Receiver::start().await;
    tenant.patch("/targets/out", json!({"url": working.url()})).await.ok();
    assert_eq!(ops.wait_for(2).await[1].json()["since"], fired["since"]);
    rounds_pass(&server).await;
    assert_eq!(notices(&ops), ["target_down firing acme out", "target_down resolved acme out"]);
    assert_eq!(tenant.get("/alerts/watch/status").await.ok(), json!({"firing": [], "last_error": null}));
}

#[tokio::test]
async fn an_alert_about_its_own_target_waits_for_it_and_causes_no_loop() {
    let server = Server::start().await;
    let tenant = server.tenant().await;
    let mut ops = Receiver::closed();
    watch(&tenant, &ops, json!(["target_down", "dead_letters"])).await;
    tenant.rule("all", json!({"target": "ops"})).await.ok();
    tenant.send([put("a")]).await;
    let error = eventually("a failed notice", async || {
        tenant.get("/alerts/watch/status").await.ok()["last_error"].as_str().map(str::to_owned)
    });
    assert_mentions(error.await, &["cannot connect"]);
    assert_eq!(tenant.status("ops").await["backlog"], 1);

    ops.open().await;
    ops.wait_for(3).await;
    rounds_pass(&server).await;
    let states = Vec::from_iter(ops.taken().iter().filter_map(|got| got.json()["state"].as_str().map(str::to_owned)));
    assert_eq!((states, ops.requests()), (vec!["firing".to_owned(), "resolved".to_owned()], 3));
}

#[tokio::test]
async fn the_operators_alert_watches_every_tenant_and_a_tenants_only_itself() {
    let server = Server::start().await;
    let [of_operator, of_quiet] = [Receiver::start().await, Receiver::start().await];
    watch(&server.admin.under("/v1"), &of_operator, json!(["dead_letters", "backlog_full"])).await;
    watch(&*server.tenant_with("quiet", json!({})).await, &of_quiet, json!(["dead_letters", "backlog_full"])).await;
    let failing = server.tenant_with("failing", json!({})).await;
    dead_letter(&failing).await;
    of_operator.wait_for(1).await;

    let full = server.tenant_with("full", json!({"backlog_bytes": 20_000})).await;
    full.route(Receiver::closed().target(), json!([])).await;
    let mut number = 0;
    while full.native.ingest(put(&number.to_string())).await.status == 200 {
        number += 1;
    }
    of_operator.wait_for(2).await;
    failing.post("/dead-letters/purge", json!({})).await.ok();
    of_operator.wait_for(3).await;
    server.admin.delete("/v1/tenants/full").await.ok();
    of_operator.wait_for(4).await;
    let expected = [
        "dead_letters firing failing out",
        "backlog_full firing full out",
        "dead_letters resolved failing out",
        "backlog_full resolved full out",
    ];
    assert_eq!(notices(&of_operator), expected);
    assert_eq!(of_quiet.requests(), 0);
}

#[tokio::test]
async fn an_alert_is_checked_and_keeps_its_target() {
    let server = Server::start().await;
    let tenant = server.tenant().await;
    tenant.put("/targets/ops", Receiver::closed().target()).await.ok();
    for (fields, cause) in [
        (json!({"target": "opps"}), "did you mean `ops`"),
        (json!({"when": []}), "at least one"),
        (json!({"when": ["target-down"]}), "target_down"),
        (json!({"after_seconds": u64::MAX}), "at most"),
    ] {
        tenant.put("/alerts/watch", with(json!({"target": "ops"}), fields)).await.refused(422, &[cause]);
    }
    let shell = Shell::signed_in(&server, "acme", &tenant);
    assert_eq!(shell.json("alert put watch target=ops when=dead_letters").await["after_seconds"], 300);
    tenant.delete("/targets/ops").await.refused(409, &["the alert `watch`"]);
    tenant.post("/apply", json!({"prune": true})).await.refused(409, &["the alert `watch`"]);
    shell.run("alert delete watch").await;
    tenant.delete("/targets/ops").await.ok();
}
