use bucketsieve_tests::{
    Receiver, Reply, Server, Shell, assert_mentions,
    events::{put, with},
    eventually, guests,
};
use serde_json::{Value, json};

fn rule<'a>(trace: &'a Value, name: &str) -> &'a Value {
    trace["rules"].as_array().unwrap().iter().find(|rule| rule["rule"] == name).unwrap()
}

#[tokio::test]
async fn a_trace_shows_what_every_rule_filter_and_attempt_did() {
    let mut server = Server::start().await;
    let hook = Receiver::start().await;
    let tenant = server.tenant().await;
    let mut answers = [500, 503].into_iter();
    hook.reply(move |_| Reply::Status(answers.next().unwrap_or(200)));
    tenant.put("/targets/out", hook.target()).await.ok();
    for (name, body) in [
        ("sends", "(call $log (i32.const 1) «looks good») (call $keep)"),
        ("drops", "(call $drop)"),
        ("fails", "(call $fail «no»)"),
    ] {
        tenant.upload(name, guests::filter(body)).await.ok();
        tenant.rule(name, json!({"filters": [{"module": name}]})).await.ok();
    }
    tenant.rule("twin", json!({"filters": [{"module": "sends"}]})).await.ok();
    tenant.rule("edited", json!({"suffix": ".png"})).await.ok();
    tenant.send([put("dir/a+b.jpg")]).await;
    tenant.drained("out").await;
    // What is changed later does not change the account of that event.
    tenant.rule("edited", json!({"suffix": ".jpg"})).await.ok();
    tenant.rule("later", json!({})).await.ok();
    tenant.delete("/rules/drops").await.ok();
    server.restart().await;

    let trace = tenant.trace("dir/a%2Bb.jpg").await;
    let outcomes =
        ["sends", "drops", "fails", "twin", "edited", "later"].map(|name| rule(&trace, name)["outcome"].clone());
    assert_eq!(outcomes, ["delivered", "dropped", "dead_letter", "duplicate", "no_match", "no_match"]);
    assert_mentions(rule(&trace, "edited"), &[r#""revision":1"#, "suffix", ".png"]);
    assert_eq!(rule(&trace, "later")["reason_code"], "not_saved");
    assert_eq!(rule(&trace, "fails")["filters"][0]["verdict"], "fail");
    let sent = rule(&trace, "sends");
    assert_eq!([0, 1, 2].map(|index| sent["attempts"][index]["result"].clone()), ["retry", "down", "done"]);
    assert_eq!(
        (&sent["filters"][0]["logs"][0]["message"], &sent["delivery_id"]),
        (&json!("looks good"), &json!(hook.taken()[0].header("webhook-id")))
    );

    let shell = Shell::signed_in(&server, "acme", &tenant);
    let shown = shell.run("trace photos/dir/a+b.jpg").await;
    assert_mentions(
        shown,
        &["sends: delivered", "info: looks good", "retry: the server answered 500", "edited: no match: suffix"],
    );
    shell.fails("trace photos/other.jpg", &["never came"]).await;
    tenant.native.ingest(json!({"event": "put"})).await.ok();
    assert_mentions(shell.run("trace --limit 1").await, &["invalid record: bucket: this field is required"]);
}

#[tokio::test]
async fn a_waiting_and_a_shed_delivery_are_explained() {
    let server = Server::start().await;
    let tenant = server.tenant_with("acme", json!({"backlog_bytes": 1000})).await;
    tenant.put("/sources/native", json!({"kind": "native", "on_full": "shed"})).await.ok();
    tenant.route(Receiver::closed().target(), json!([])).await;
    tenant.send([put("waits"), with(put("shed"), json!({"size": 1}))]).await;
    assert_eq!(tenant.trace("shed").await["rules"][0]["outcome"], "shed");
    let waits = eventually("an attempt", async || {
        Some(tenant.trace("waits").await["rules"][0].take()).filter(|rule| rule["reason"].is_string())
    })
    .await;
    assert_mentions(waits, &[r#""outcome":"pending""#, "cannot connect"]);
}
