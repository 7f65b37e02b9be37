//! Chains of filters, `on_error`, and the built-in filters.

use bucketsieve_tests::{
    Receiver, Server, Tenant, assert_mentions,
    events::{put, with},
    guests,
};
use serde_json::{Value, json};

/// Does `misdeed` with a long event, and keeps the others.
fn bad_on_long_events(misdeed: &str) -> Vec<u8> {
    guests::filter(&format!(
        "(if (i32.gt_u (call $event (i32.const 0) (i32.const 0)) (i32.const 2000))
           (then (call $log (i32.const 2) «about to misbehave») {misdeed}))
         (call $keep)"
    ))
}

#[tokio::test]
async fn a_filter_that_loops_traps_or_runs_out_of_memory_costs_one_dead_letter() {
    let server = Server::start().await;
    let hook = Receiver::start().await;
    let tenant = server.tenant().await;
    let long = "long".repeat(250);
    for (misdeed, code, reason) in [
        ("(loop $again (br $again))", "fuel", "out of fuel"),
        ("unreachable", "trap", "unreachable"),
        (
            "(loop $again (br_if $again (i32.ge_s (memory.grow (i32.const 1)) (i32.const 0)))) unreachable",
            "memory",
            "out of memory",
        ),
    ] {
        tenant.upload(code, bad_on_long_events(misdeed)).await.ok();
        tenant.route(hook.target(), json!([{"module": code}])).await;
        tenant.send([put("before"), put(&long), put("after")]).await;
        tenant.drained("out").await;

        let [letter] = &tenant.dead_letters().await[..] else { panic!("expected one dead letter") };
        assert_eq!((&letter["reason_code"], &letter["event"]["key"]), (&json!(code), &json!(long)));
        assert_eq!(letter["logs"], json!([{"level": "warn", "message": "about to misbehave"}]));
        assert_mentions(&letter["reason"], &[&format!("filter `{code}@1`"), reason]);
        tenant.post("/dead-letters/purge", json!({})).await.ok();
    }
    assert_eq!(hook.taken().len(), 6);
}

#[tokio::test]
async fn on_error_drops_the_event_or_skips_only_the_failing_filter() {
    let server = Server::start().await;
    let hook = Receiver::start().await;
    let tenant = server.tenant().await;
    tenant.upload("broken", guests::filter("(call $set «header:x-from» «broken») (call $fail «no»)")).await.ok();
    tenant.upload("last", guests::emitting("from the last")).await.ok();
    tenant.put("/targets/out", hook.target()).await.ok();
    for on_error in ["drop", "keep"] {
        tenant
            .rule("all", json!({"on_error": on_error, "filters": [{"module": "broken"}, {"module": "last"}]}))
            .await
            .ok();
        tenant.send([put("a")]).await;
    }
    tenant.drained("out").await;
    let [got] = &hook.taken()[..] else { panic!("expected one delivery") };
    assert_eq!((&*got.body, got.header("x-from")), (&b"from the last"[..], ""));
    assert_eq!(tenant.dead_letters().await, [] as [Value; 0]);
}

async fn chain(tenant: &Tenant, filters: Value, event: Value) -> Value {
    tenant.route(Receiver::closed().target(), filters).await;
    tenant.dry_run(event).await
}

fn body(result: &Value) -> Value {
    serde_json::from_str(result["message"]["body"].as_str().unwrap_or_else(|| panic!("{result}"))).unwrap()
}

#[tokio::test]
async fn a_later_filter_sees_the_rewrite_and_only_the_last_may_emit() {
    let server = Server::start().await;
    let tenant = server.tenant().await;
    let record = r#"{"eventName":"s3:ObjectCreated:Copy","s3":{"bucket":{"name":"b"},"object":{"key":"x+y"}}}"#;
    tenant
        .upload("rewrite", guests::filter(&format!(r#"(call $rewrite «{{"Key":"stale","Records":[{record}]}}»)"#)))
        .await
        .ok();
    tenant
        .upload("echo", guests::filter("(call $emit (i32.const 0) (call $event (i32.const 0) (i32.const 60000)))"))
        .await
        .ok();
    tenant.upload("drop", guests::filter("(call $drop)")).await.ok();
    let run = async |modules: &[&str]| {
        chain(&tenant, modules.iter().map(|name| json!({"module": name})).collect(), put("a")).await
    };

    let result = run(&["rewrite", "echo"]).await;
    assert_eq!(
        result["message"]["body"],
        format!(r#"{{"EventName":"s3:ObjectCreated:Copy","Key":"b/x y","Records":[{record}]}}"#)
    );
    assert_eq!(result["message"]["key"], "photos/a");
    assert_mentions(&run(&["echo", "rewrite"]).await["reason"], &["only a rule's last filter may `emit`"]);
    let dropped = run(&["drop", "echo"]).await;
    assert_eq!((&dropped["outcome"], dropped["filters"].as_array().unwrap().len()), (&json!("drop"), 1));
}

#[tokio::test]
async fn redact_removes_masks_and_hashes() {
    let server = Server::start().await;
    let tenant = server.tenant().await;
    let params = json!({"remove": ["s3.object.userMetadata.*", "requestParameters"], "mask": "source.host", "hash": "s3.object.key", "secret": "key"});
    let event = with(
        put("The quick brown fox jumps over the lazy dog"),
        json!({"host": "192.0.2.7", "metadata": {"owner": "ann"}}),
    );
    let redacted = body(&chain(&tenant, json!([{"module": "builtin:redact", "params": params}]), event).await);

    // The well-known HMAC-SHA256 of that sentence under the key `key`.
    assert_eq!(redacted["Key"], "photos/f7bc83f430538424b13298e6aa6fb143ef4d59a14946175997479dbc2d1a3cd8");
    assert_eq!(redacted["Records"][0]["s3"]["object"]["size"], 5);
    assert!(["192.0.2.7", "ann", "fox"].iter().all(|secret| !redacted.to_string().contains(secret)), "{redacted}");
    let wrong = json!({"filters": [{"module": "builtin:redact", "params": {"hash": "source.host"}}]});
    assert_eq!(tenant.rule("all", wrong).await.refused(422, &["secret"])["field"], "filters[0].params");
}

#[tokio::test]
async fn sample_keeps_a_stable_fraction() {
    let server = Server::start().await;
    let tenant = server.tenant().await;
    tenant
        .route(Receiver::closed().target(), json!([{"module": "builtin:sample", "params": {"fraction": 0.25}}]))
        .await;
    let kept = async |event: fn(&str) -> Value| {
        let report = tenant
            .post("/dry-run", json!({"events": (0..400).map(|n| event(&n.to_string())).collect::<Value>()}))
            .await
            .ok();
        (0..400).filter(|n| report["results"][n]["rules"][0]["outcome"] == "deliver").collect::<Vec<_>>()
    };
    let uploads = kept(put).await;
    assert!((70..130).contains(&uploads.len()), "{}", uploads.len());
    assert_eq!(kept(bucketsieve_tests::events::delete).await, uploads);
}

/// `programs` drop, keep, emit the size, rewrite the size to 6, and have a syntax error in line 2.
async fn scripted(module: &str, field: &str, programs: [&str; 5]) {
    let server = Server::start().await;
    let tenant = server.tenant().await;
    let filter =
        |program: &str, more: Value| json!([{"module": module, "params": with(json!({field: program}), more)}]);
    let [drop, keep, emit, rewrite, broken] = programs;
    assert_eq!(chain(&tenant, filter(drop, json!({})), put("a")).await["outcome"], "drop");
    assert_eq!(chain(&tenant, filter(keep, json!({})), put("a")).await["filters"][0]["verdict"], "keep");
    assert_eq!(body(&chain(&tenant, filter(emit, json!({})), put("a")).await), json!({"size": 5}));
    let rewritten = body(&chain(&tenant, filter(rewrite, json!({"mode": "rewrite"})), put("a")).await);
    assert_eq!(rewritten["Records"][0]["s3"]["object"]["size"], 6);
    tenant.rule("all", json!({"filters": filter(broken, json!({}))})).await.refused(422, &["line 2, column"]);
}

#[tokio::test]
async fn jq_drops_keeps_emits_and_rewrites() {
    let size = ".Records[0].s3.object.size";
    scripted(
        "builtin:jq",
        "program",
        ["empty", "true", &format!("{{size: {size}}}"), &format!("{size} += 1"), ".a |\n .b )"],
    )
    .await;
}

#[tokio::test]
async fn js_drops_keeps_emits_and_rewrites() {
    let size = "event.Records[0].s3.object.size";
    let bodies = [
        "return null",
        "return true",
        &format!("return {{size: {size}}}"),
        &format!("{size}++; return event"),
        "\n return )",
    ];
    scripted(
        "builtin:js",
        "script",
        bodies.map(|body| format!("function filter(event) {{ {body} }}")).each_ref().map(String::as_str),
    )
    .await;
}
