//! What a dry run says beyond each rule's outcome.

use bucketsieve_tests::{
    Receiver, Server, assert_mentions,
    events::{put, with},
};
use serde_json::{Value, json};

fn jq(program: &str) -> Value {
    json!([{"module": "builtin:jq", "params": {"program": program}}])
}

fn rule(fields: Value) -> Value {
    with(json!({"bucket": "photos", "target": "out"}), fields)
}

/// Each change as `KIND RULE KEY`.
fn changes(report: &Value) -> Vec<String> {
    let line = |change: &Value| {
        [&change["change"], &change["rule"], &change["event"]["key"]].map(|field| field.as_str().unwrap()).join(" ")
    };
    report["comparison"]["changes"].as_array().unwrap().iter().map(line).collect()
}

#[tokio::test]
async fn a_draft_is_compared_with_the_saved_rules_on_recent_events() {
    let server = Server::start().await;
    let hook = Receiver::start().await;
    let tenant = server.tenant().await;
    tenant.put("/targets/out", hook.target()).await.ok();
    let saved = json!({"suffix": [".jpg", ".gif"], "filters": jq("{key: .Key, big: false}")});
    tenant.rule("images", saved.clone()).await.ok();
    tenant.rule("texts", json!({"suffix": ".txt"})).await.ok();
    tenant.send(["same.jpg", "big.jpg", "old.gif", "new.png", "bad.png", "a.txt"].map(put)).await;

    let program = r#"if .Key | contains("bad") then error("no") else {key: .Key, big: (.Key | contains("big"))} end"#;
    let draft = rule(json!({"suffix": [".jpg", ".png"], "filters": jq(program)}));
    let request = json!({"recent": 100, "rules": {"images": draft}});
    let ask = async |more: Value| tenant.post("/dry-run", with(request.clone(), more)).await.ok();
    let report = ask(json!({})).await;
    let expected = [
        "newly_failing images bad.png",
        "newly_delivered images new.png",
        "no_longer_delivered images old.gif",
        "different_bytes images big.jpg",
    ];
    assert_eq!(changes(&report), expected);
    assert_eq!(
        with(report["comparison"].clone(), json!({"changes": []})),
        json!({"events": 6, "changed_events": 4, "newly_delivered": 1, "no_longer_delivered": 1, "different_bytes": 1,
               "newly_failing": 1, "changes": []})
    );
    let [.., lost, different] = &report["comparison"]["changes"].as_array().unwrap()[..] else { panic!() };
    assert_eq!(lost["after"]["reason_code"], "suffix");
    assert_mentions(different["diff"].as_str().unwrap(), &["-  \"big\": false\n+  \"big\": true\n"]);
    assert_eq!(different["after"], report["results"][different["index"].as_u64().unwrap() as usize]["rules"][0]);
    // The saved side is what the target really got.
    let got = hook.wait_for(4).await;
    let before: Value = serde_json::from_str(different["before"]["message"]["body"].as_str().unwrap()).unwrap();
    assert!(got.iter().any(|got| got.json() == before));

    let brief = ask(json!({"only": []})).await;
    assert_eq!((&brief["comparison"], &brief["results"][0]["rules"]), (&report["comparison"], &json!([])));
    assert_eq!(changes(&ask(json!({"isolated": true})).await), expected);
    assert_eq!(ask(json!({"compare": false})).await.get("comparison"), None);
    assert_eq!(ask(json!({"rules": {}})).await.get("comparison"), None);

    let renamed = ask(json!({"rules": {"images": null, "pictures": rule(saved)}})).await;
    assert_eq!(changes(&renamed), [""; 0]);
    assert_eq!(changes(&ask(json!({"rules": {"texts": null}})).await), ["no_longer_delivered texts a.txt"]);
    let restyled = json!({"rules": {}, "targets": {"out": {"kind": "webhook", "envelope": "cloudevents"}}});
    assert_eq!(changes(&ask(restyled).await)[0], "different_bytes texts a.txt");
    for (wrong, expected) in
        [(json!({"only": "image"}), "only: unknown rule"), (json!({"rules": {"text": null}}), "did you mean `texts`")]
    {
        tenant.post("/dry-run", with(request.clone(), wrong)).await.refused(422, &[expected]);
    }
}

#[tokio::test]
async fn each_condition_is_explained_beside_the_input() {
    let server = Server::start().await;
    let tenant = server.tenant().await;
    tenant.route(Receiver::closed().target(), json!([])).await;
    let draft = rule(json!({"prefix": "IMG/", "suffix": ".png", "ignore_case": true, "size": {"min": 1000000}}));
    let request = json!({"event": put("img/a.jpg"), "rules": {"draft": draft}, "explain": true});
    let result = tenant.post("/dry-run", request).await.ok()["results"][0].take();
    assert_eq!(result["input"], result["rules"][0]["message"]["body"]);
    let conditions = result["rules"][1]["conditions"].as_array().unwrap();
    let met: Value = conditions.iter().map(|condition| json!([condition["field"], condition["met"]])).collect();
    assert_eq!(met, json!([["bucket", true], ["events", true], ["prefix", true], ["suffix", false], ["size", false]]));
    assert_eq!(conditions[3]["reason"], result["rules"][1]["reason"]);
}

#[tokio::test]
async fn neither_shows_what_the_operator_hides() {
    let server = Server::start().await;
    let tenant = server.tenant().await;
    tenant.route(Receiver::closed().target(), json!([])).await;
    let operator_filters = json!({"filters": [
        {"module": "builtin:jq", "params": {"program": r#".Key | contains("drop") | not"#}},
        {"module": "builtin:redact", "params": {"hash": "s3.object.key", "secret": "a-long-key-of-the-operator"}},
    ]});
    server.configure("acme", operator_filters).await.ok();
    tenant.send(["hidden", "drop-hidden"].map(put)).await;

    let drafts = json!({"all": rule(json!({"filters": jq("{key: .Key}")})), "never": rule(json!({"prefix": "x"}))});
    let request = json!({"recent": 10, "rules": drafts, "explain": true});
    let report = tenant.post("/dry-run", request.clone()).await.ok();
    assert_eq!((&report["comparison"]["events"], &report["comparison"]["different_bytes"]), (&json!(1), &json!(1)));
    assert!(report["results"][0]["input"].is_string() && !report.to_string().contains("hidden"), "{report:#}");

    let tester = tenant.with_role("test").await;
    tester.post("/dry-run", request).await.refused(403, &["read"]);
    let given = tester.post("/dry-run", json!({"event": put("drop"), "explain": true, "compare": true})).await.ok();
    assert_eq!(given["results"][0].get("input"), Some(&Value::Null));
}
