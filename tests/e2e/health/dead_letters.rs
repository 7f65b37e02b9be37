//! An action on many dead letters acts on exactly those that were counted.

use bucketsieve_tests::{Receiver, Reply, Server, Shell, assert_mentions, events::put, guests};
use serde_json::json;

#[tokio::test]
async fn a_summary_counts_them_and_its_last_id_spares_those_that_come_later() {
    let server = Server::start().await;
    let tenant = server.tenant().await;
    let hook = Receiver::start().await;
    hook.reply(|_| Reply::Status(400));
    tenant.upload("fail", guests::filter(r#"(call $fail «"reason_code":"rejected"»)"#)).await.ok();
    tenant.route(hook.target(), json!([{"module": "fail"}])).await;
    tenant.rule("plain", json!({"suffix": ".jpg"})).await.ok();
    tenant.send(["a.jpg", "b", "c"].map(put)).await;
    tenant.drained("out").await;

    let summary = tenant.get("/dead-letters/summary").await.ok();
    let items = json!([
        {"rule": "all", "target": "out", "reason_code": "fail", "count": 3},
        {"rule": "plain", "target": "out", "reason_code": "rejected", "count": 1},
    ]);
    assert_eq!(summary, json!({"total": 4, "last_id": 4, "items": items}));
    assert_eq!(tenant.items("/dead-letters?reason_code=rejected").await.len(), 1);
    assert_eq!(
        tenant.get("/dead-letters/summary?rule=none").await.ok(),
        json!({"total": 0, "last_id": null, "items": []})
    );
    assert!(tenant.trace("b").await["rules"][0]["dead_letter_id"].is_u64());

    tenant.send([put("later")]).await;
    tenant.drained("out").await;
    let shell = Shell::signed_in(&server, "acme", &tenant);
    assert_mentions(shell.run("dead-letters summary").await, &["rejected", "5 in all, up to the id 5"]);
    assert_eq!(shell.json("dead-letters purge --reason fail --until-id 4").await["purged"], 3);
    let left = tenant.dead_letters().await;
    assert_eq!(Vec::from_iter(left.iter().map(|letter| letter["event"]["key"].as_str().unwrap())), ["a.jpg", "later"]);
    assert!(tenant.trace("b").await["rules"][0]["dead_letter_id"].is_null());
    assert_eq!(tenant.items("/audit?action=purge").await[0]["detail"], "reason_code fail; until_id 4");
}

#[tokio::test]
async fn a_replay_follows_the_conditions_of_the_mended_rule() {
    let server = Server::start().await;
    let tenant = server.tenant().await;
    let hook = Receiver::start().await;
    tenant.upload("fail", guests::filter("(call $fail «no»)")).await.ok();
    tenant.route(hook.target(), json!([{"module": "fail"}])).await;
    tenant.rule("off", json!({"suffix": ".jpg", "filters": [{"module": "fail", "params": 1}]})).await.ok();
    tenant.send(["a.jpg", "b.tmp"].map(put)).await;
    tenant.drained("out").await;

    tenant.rule("all", json!({"exclude": "**/*.tmp"})).await.ok();
    tenant.rule("off", json!({"enabled": false})).await.ok();
    let replayed = tenant.post("/dead-letters/replay", json!({})).await.ok();
    assert_eq!(
        (&replayed["replayed"], &replayed["skipped_because"]),
        (&json!(1), &json!({"rule_disabled": 1, "no_match": 1}))
    );
    tenant.drained("out").await;
    assert_eq!((hook.keys(), tenant.dead_letters().await.len()), (vec!["photos/a.jpg".to_owned()], 2));

    assert_eq!(tenant.act("replay", json!({"check": true})).await["replayed"], 1);
    assert_eq!((tenant.status("out").await["backlog"].as_u64(), hook.requests()), (Some(0), 1));
    let backwards = json!({"since": "2030-01-02T00:00:00Z", "until": "2030-01-01T00:00:00Z"});
    tenant.post("/targets/out/replay", backwards).await.refused(422, &["later than"]);
}
