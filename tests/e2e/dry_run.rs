use base64::{Engine, engine::general_purpose::STANDARD};
use bucketsieve_tests::{
    Receiver, Server, assert_mentions,
    events::{self, delete, put, with},
    guests,
};
use serde_json::{Value, json};

#[tokio::test]
async fn each_rule_gets_an_outcome_and_nothing_is_stored_or_sent() {
    let server = Server::start().await;
    let hook = Receiver::start().await;
    let tenant = server.tenant().await;
    tenant.put("/targets/out", hook.target()).await.ok();
    for (name, body) in [
        ("deliver", "(call $log (i32.const 0) «hi») (call $emit «out»)"),
        ("drop", "(call $drop)"),
        ("error", "unreachable"),
    ] {
        tenant.upload(name, guests::filter(body)).await.ok();
        tenant.rule(name, json!({"filters": [{"module": name}]})).await.ok();
    }
    tenant.rule("duplicate", json!({"filters": [{"module": "deliver"}]})).await.ok();
    tenant.rule("no-match", json!({"suffix": ".png"})).await.ok();

    let report = tenant.post("/dry-run", json!({"event": put("a b.jpg")})).await.ok();
    let result = &report["results"][0];
    assert_eq!(result["event"], json!({"name": "s3:ObjectCreated:Put", "bucket": "photos", "key": "a b.jpg"}));
    let column =
        |field: &str| result["rules"].as_array().unwrap().iter().map(|rule| rule[field].clone()).collect::<Value>();
    assert_eq!(column("outcome"), json!(["deliver", "drop", "duplicate", "error", "no_match"]));
    assert_eq!(column("reason_code"), json!([null, "filter", "duplicate", "trap", "suffix"]));
    assert_mentions(&column("reason")[4], &["suffix", "a b.jpg", ".png"]);

    let delivered = &result["rules"][0];
    let filter = with(delivered["filters"][0].clone(), json!({"fuel": 0}));
    let logs = json!([{"level": "debug", "message": "hi"}]);
    assert_eq!(filter, json!({"module": "deliver@1", "verdict": "emit", "fuel": 0, "memory": 65536, "logs": logs}));
    assert_eq!(
        delivered["message"],
        json!({"target": "out", "operation": "send", "content_type": "application/json", "body": "out",
               "key": "photos/a b.jpg", "route": null, "headers": {}})
    );
    assert_eq!(tenant.post("/dry-run", json!({"event": put("a b.jpg")})).await.ok(), report);
    assert_eq!(
        (tenant.get("/events").await.ok()["items"].take(), tenant.dead_letters().await, hook.keys()),
        (json!([]), vec![], vec![])
    );
}

#[tokio::test]
async fn drafts_are_laid_over_what_is_saved() {
    let server = Server::start().await;
    let tenant = server.tenant().await;
    tenant.upload("say", guests::emitting("saved")).await.ok();
    tenant.route(Receiver::closed().target(), json!([{"module": "say"}])).await;
    let request = json!({
        "events": [put("a"), delete("a")],
        "modules": {"say": STANDARD.encode(guests::emitting("draft"))},
        "targets": {"rows": {"kind": "redis", "url": "redis://127.0.0.1:1", "key": "k"}},
        "rules": {"new": {"bucket": "photos", "target": "rows", "filters": [{"module": "say@1"}]}},
    });
    let shown = |report: &Value, event: usize| -> Vec<Value> {
        let rules = report["results"][event]["rules"].as_array().unwrap();
        rules.iter().map(|rule| json!([rule["rule"], rule["message"]["operation"], rule["message"]["body"]])).collect()
    };
    let report = tenant.post("/dry-run", request.clone()).await.ok();
    assert_eq!(shown(&report, 0), [json!(["all", "send", "draft"]), json!(["new", "set", "saved"])]);
    assert_eq!(shown(&report, 1)[1], json!(["new", "delete", ""]));
    let isolated = tenant.post("/dry-run", with(request, json!({"isolated": true}))).await.ok();
    assert_eq!(shown(&isolated, 0), [json!(["new", "set", "saved"])]);

    assert_eq!(tenant.dry_run(put("a")).await["message"]["body"], "saved");
    tenant.get("/targets/rows").await.refused(404, &[]);
}

#[tokio::test]
async fn a_body_is_taken_as_json_or_as_a_string_and_keeps_its_bytes() {
    let server = Server::start().await;
    let tenant = server.tenant().await;
    tenant.put("/targets/out", Receiver::closed().target()).await.ok();
    tenant.rule("all", json!({"source": "minio"})).await.ok();
    let body = events::minio("a.jpg", 1);
    for request in
        [format!(r#"{{"source_kind":"minio","body":{body}}}"#), json!({"source": "minio", "body": body}).to_string()]
    {
        assert_eq!(
            tenant.call("POST", "/dry-run", request).await.ok()["results"][0]["rules"][0]["message"]["body"],
            body
        );
    }
    let lines = format!("{}\n{{\"event\":\"put\"}}", put("a"));
    let results = tenant.post("/dry-run", json!({"source": "native", "body": lines})).await.ok()["results"].take();
    assert_eq!(results[0]["rules"][0]["reason_code"], "source");
    assert_eq!(results[1]["invalid"], "bucket: this field is required");
}

#[tokio::test]
async fn a_wrong_request_names_the_field() {
    let server = Server::start().await;
    let tenant = server.tenant().await;
    for (request, expected) in [
        (json!({}), "exactly one of"),
        (json!({"event": put("a"), "body": "{}"}), "exactly one of"),
        (json!({"evnet": put("a")}), "did you mean `event`?"),
        (json!({"body": "{}"}), "source_kind: is required"),
        (
            json!({"event": {"event": "putt", "bucket": "b", "key": "k"}}),
            "event.event: unknown event `putt`; did you mean `put`?",
        ),
        (json!({"events": vec![put("a"); 1001]}), "at most 1000"),
        (json!({"event": put("a"), "rules": {"r": {"bucket": "b", "target": "t"}}}), "rules.r.target: unknown target"),
        (json!({"event": put("a"), "modules": {"m": "???"}}), "modules.m: must be the module's bytes in base64"),
    ] {
        tenant.post("/dry-run", request).await.refused(422, &[expected]);
    }
    let none = server.tenant_with("none", json!({"dry_runs_per_second": 0})).await;
    none.post("/dry-run", json!({"event": put("a")})).await.refused(429, &["dry_runs_per_second"]);
}

#[tokio::test]
async fn an_endless_dry_run_holds_up_neither_its_tenants_deliveries_nor_a_neighbour() {
    let server = Server::start().await;
    let hook = Receiver::start().await;
    let hog = server.tenant_with("hog", json!({"fuel": 300_000_000})).await;
    let neighbour = server.tenant().await;
    for tenant in [&hog, &neighbour] {
        tenant.upload("keep", guests::filter("(call $keep)")).await.ok();
        tenant.route(hook.target(), json!([{"module": "keep"}])).await;
    }
    hog.upload("spin", guests::filter("(loop (br 0))")).await.ok();
    let rule =
        json!({"bucket": "photos", "target": "out", "on_error": "keep", "filters": vec![json!({"module": "spin"}); 2]});
    let endless = hog.reconnected();
    let endless = endless.post("/dry-run", json!({"events": vec![put("a"); 1000], "rules": {"spin": rule}}));
    let others = async {
        for round in 1..=3 {
            assert_eq!(neighbour.dry_run(put("a")).await["outcome"], "deliver");
            hog.send([put(&format!("live-{round}"))]).await;
            hook.wait_for(round).await;
        }
    };
    tokio::select! {
        answer = endless => panic!("it ended first: {}", answer.status),
        () = others => {}
    }
    // Its client has gone, so it makes way for the tenant's next.
    assert_eq!(hog.dry_run(put("a")).await["outcome"], "deliver");
}
