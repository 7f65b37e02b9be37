//! Finding events in the journal.

use bucketsieve_tests::{
    Api, Receiver, Reply, Server, Shell, assert_mentions,
    events::{in_bucket, put},
};
use serde_json::json;

const KEY: &str = "reports/2026/Q4 résumé+final.pdf";

/// The keys that a search finds on all of its pages, oldest first.
async fn found(api: &Api, query: &[(&str, &str)]) -> Vec<String> {
    let query = url::form_urlencoded::Serializer::new(String::new()).extend_pairs(query).finish();
    let mut keys = Vec::new();
    let mut after = Some(String::new());
    while let Some(cursor) = after {
        let page = api.get(&format!("/events?{query}&limit=2&after={cursor}")).await.ok();
        keys.splice(
            ..0,
            page["items"]
                .as_array()
                .unwrap()
                .iter()
                .rev()
                .map(|item| item["event"]["key"].as_str().unwrap().to_owned()),
        );
        after = page["next"].as_str().map(str::to_owned);
    }
    keys
}

#[tokio::test]
async fn a_key_is_found_by_any_part_and_however_it_was_pasted() {
    let server = Server::start().await;
    let tenant = server.tenant().await;
    let decomposed = "cv/re\u{301}sume\u{301}.txt";
    tenant.send([in_bucket("docs", put(KEY)), put(decomposed)]).await;
    tenant.send((0..2500).map(|number| put(&format!("other/{number}.pdf")))).await;
    for query in [
        &[("key", "reports/2026/Q4 re\u{301}sume\u{301}+final.pdf ")][..],
        &[("key", "s3://docs/reports/2026/Q4 résumé+final.pdf")],
        &[("key", "/reports%2F2026%2FQ4+r%C3%A9sum%C3%A9%2Bfinal.pdf")],
        &[("bucket", "docs"), ("key", "docs/reports/2026/Q4 résumé+final.pdf")],
        &[("prefix", "s3://docs/reports/")],
        &[("prefix", "reports/2026/")],
        &[("contains", "q4*FINAL.pdf")],
        &[("contains", "é+final")],
    ] {
        assert_eq!(found(&tenant, query).await, [KEY], "{query:?}");
    }
    assert_eq!(found(&tenant, &[("contains", "RÉSUMÉ")]).await, [KEY, decomposed]);
    for query in [("key", "reports/2026/"), ("prefix", "2026/"), ("prefix", "doc"), ("contains", "final*Q4")] {
        assert_eq!(found(&tenant, &[query]).await, [""; 0], "{query:?}");
    }
}

#[tokio::test]
async fn events_are_found_by_time_rule_and_outcome() {
    let server = Server::start().await;
    let tenant = server.tenant().await;
    let hook = Receiver::start().await;
    hook.reply(|got| Reply::Status(if got.key().ends_with("bad") { 400 } else { 202 }));
    tenant.route(hook.target(), json!([])).await;
    tenant.rule("twin", json!({"suffix": "twice"})).await.ok();
    tenant.put("/targets/closed", Receiver::closed().target()).await.ok();
    tenant.rule("late", json!({"prefix": "late", "target": "closed"})).await.ok();
    tenant.send([put("good"), put("bad"), in_bucket("other", put("stray"))]).await;
    tenant.drained("out").await;
    let first = tenant.trace("good").await;
    assert_mentions(&first["rules"][0]["attempts"][0]["reason"], &["202"]);
    let until = first["received_at"].as_str().unwrap();
    tenant.send(["late", "twice", "late-bad"].map(put)).await;
    tenant.drained("out").await;
    let second = tenant.trace("late").await;

    for (query, keys) in [
        (&[("until", until)][..], &["good", "bad", "stray"][..]),
        (&[("since", second["received_at"].as_str().unwrap())], &["late", "twice", "late-bad"]),
        (&[("rule", "late")], &["late", "late-bad"]),
        (&[("outcome", "delivered")], &["good", "late", "twice"]),
        (&[("outcome", "dead_letter")], &["bad", "late-bad"]),
        (&[("outcome", "pending")], &["late", "late-bad"]),
        (&[("outcome", "no_match")], &["stray"]),
        (&[("outcome", "duplicate")], &["twice"]),
        (&[("outcome", "delivered"), ("rule", "late")], &[]),
    ] {
        assert_eq!(found(&tenant, query).await, keys, "{query:?}");
    }
    tenant.get("/events?since=yesterday").await.refused(422, &["since", "must be a date"]);
    tenant.get("/events?since=2030-01-02&until=2030-01-01").await.refused(422, &["later than"]);
    let shown = Shell::signed_in(&server, "acme", &tenant)
        .json("trace s3://photos --contains late --outcome dead_letter")
        .await;
    assert_eq!((shown["items"].as_array().unwrap().len(), &shown["items"][0]["event"]["key"]), (1, &json!("late-bad")));
}

#[tokio::test]
async fn a_listener_can_ask_for_every_kind_of_event() {
    let server = Server::start().await;
    let tenant = server.tenant().await;
    let mut lines = tenant.listen("events=any").await;
    tenant.send([json!({"event": "s3:LifecycleTransition", "bucket": "photos", "key": "cold"})]).await;
    assert_eq!(lines.key().await, "cold");
}
