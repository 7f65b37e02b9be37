//! Tenants that save all they can.

use bytes::Bytes;
use futures_util::future::join_all;
use serde_json::json;

use super::{Greedy, assert_come_back, patiently, until_refused, zeros};
use crate::guests;

/// Params that would take 18 GB as trees, and every way to read them back.
pub async fn large_params(greedy: &Greedy) {
    greedy.upload("keep", guests::filter("(call $keep)")).await.ok();
    greedy.put("/targets/out", greedy.hanging.target()).await.ok();
    let save = async |number: usize, params: &str| {
        let filters = vec![format!(r#"{{"module":"keep","params":{params}}}"#); 8].join(",");
        let rule = Bytes::from(format!(r#"{{"bucket":"b{number}","target":"out","filters":[{filters}]}}"#));
        patiently(async || greedy.call("PUT", &format!("/rules/r{number}"), rule.clone()).await).await
    };
    let most = greedy.limit("params_bytes").await;
    save(0, &json!("x".repeat(most)).to_string()).await.refused(422, &["`params_bytes`"]);

    // A debug build takes long over a tree, so there only the first rule has one.
    let text = json!("x".repeat(most - 2)).to_string();
    let tree = zeros(most);
    let (saved, refusal) = until_refused(1000, async |number| {
        save(number, greedy.pick(if number == 0 { &tree } else { &text }, &tree)).await
    })
    .await;
    refusal.refused(409, &["`memory_budget`"]);
    assert_eq!(saved, 31);
    for path in ["/rules?limit=1000", "/export"] {
        let read = async |_| patiently(async || greedy.get(path).await).await.body.len();
        assert!(join_all((0..greedy.pick(1, 16)).map(read)).await.iter().all(|bytes| *bytes > saved * 8 * (most - 4)));
    }
    greedy.delete("/rules/r1").await.ok();
    save(saved, &text).await.ok();
}

/// As many rules as it may have, replaced again and again, and a body of many times more.
pub async fn many_rules(greedy: &Greedy) {
    greedy.lower(json!({"rules": 100})).await;
    let most = greedy.limit("rules").await;
    let apply = async |count: usize, round: usize| {
        greedy
            .fan_out(
                1,
                greedy.hanging.target(),
                count,
                |number| json!({"glob": format!("{round}/**/album-{number}/*.jpg")}),
            )
            .await
    };
    for round in 0..greedy.pick(2, 5) {
        assert_eq!(apply(most, round).await.ok()["unchanged"], usize::from(round > 0));
    }
    apply(most + 1, 0).await.refused(422, &["`rules`"]);
    let filters = vec![json!({"module": "builtin:sample", "params": {"fraction": 1}}); 9];
    greedy.rule("r0", json!({"target": "t0", "filters": filters})).await.refused(422, &["`filters_per_rule`"]);

    let swelling = Bytes::from(format!(r#"{{"rules":{}}}"#, zeros(greedy.pick(2 << 20, 70 << 20))));
    patiently(async || greedy.call("POST", "/apply", swelling.clone()).await).await.refused(413, &["`memory_budget`"]);
}

/// Saves one rule over and over, on many connections.
pub async fn endless_saves(greedy: &Greedy) {
    greedy.lower(json!({"writes_per_minute": 30})).await;
    let most = greedy.limit("writes_per_minute").await;
    greedy.put("/targets/out", greedy.hanging.target()).await.ok();
    let saver = async |saver: usize| {
        let save = async |number: usize| greedy.rule("r", json!({"prefix": format!("{saver}-{number}")})).await;
        // The allowance comes back as fast as a slow machine uses it, so an `apply` uses up the rest.
        let use_up = async |number: usize| match number {
            ..200 => save(number).await,
            _ => {
                let rules: Vec<_> = (0..999).map(|rule| json!({"name": format!("r{rule}"), "bucket": format!("b{saver}-{number}"), "target": "out"})).collect();
                greedy.post("/apply", json!({"rules": rules})).await
            }
        };
        let (saved, refusal) = until_refused(most, use_up).await;
        assert_come_back(&refusal, 429, "writes_per_minute");
        saved
    };
    assert!(join_all((0..8).map(saver)).await.iter().sum::<usize>() > 0);
    let key = greedy.items("/keys").await[0]["id"].as_str().unwrap().to_owned();
    greedy.delete(&format!("/keys/{key}")).await.ok();
}

/// Uploads new versions of a module of the largest size, whose old ones are retired but not yet gone.
pub async fn large_modules(greedy: &Greedy) {
    // At 30 uploads a minute, the default would take over four minutes and 10 GB of disk for five tenants.
    greedy.configure(json!({"limits": greedy.pick(json!({"module_bytes": "400KiB", "stored_bytes": "5MiB"}), json!({"stored_bytes": "200MiB"}))})).await;
    let most = greedy.limit("module_bytes").await;
    let keep = guests::filter("(call $keep)");
    let upload = async |number: usize, bytes: usize| {
        let wasm = Bytes::from(guests::variant(&keep, &format!("{}-{number}", greedy.name), bytes));
        patiently(async || greedy.upload("large", wasm.clone()).await).await
    };
    upload(0, most).await.refused(413, &["`module_bytes`"]);
    let (uploaded, refusal) = until_refused(20, async |number| upload(number, most - 1000).await).await;
    refusal.refused(409, &["`stored_bytes`"]);
    assert_eq!(uploaded, greedy.limit("stored_bytes").await / most);
    let newest = greedy.get(&format!("/modules/large/versions/{uploaded}")).await.body;
    assert!(newest == guests::variant(&keep, &format!("{}-{}", greedy.name, uploaded - 1), most - 1000));
    greedy.delete("/modules/large").await.ok();
}

/// One more of everything than it may have.
pub async fn many_resources(greedy: &Greedy) {
    greedy
        .lower(
            json!({"modules": 3, "sources": 4, "keys": 3, "targets": 3, "connections": 100, "uploads_per_minute": 6}),
        )
        .await;
    let target = |concurrency: usize| crate::events::with(greedy.hanging.target(), json!({"concurrency": concurrency}));
    let count = async |limit: &str, at_start: usize, make: &dyn Fn(usize) -> (&'static str, String, String)| {
        let call = async |number: usize| {
            let (method, path, body) = make(number);
            greedy.call(method, &path, body).await
        };
        let (made, refusal) = until_refused(100, call).await;
        refusal.refused(409, &[&format!("`{limit}`")]);
        assert_eq!(at_start + made, greedy.limit(limit).await);
    };
    count("sources", 2, &|number| ("PUT", format!("/sources/s{number}"), json!({"kind": "native"}).to_string())).await;
    count("keys", 1, &|_| ("POST", "/keys".to_owned(), json!({"role": "read"}).to_string())).await;
    count("targets", 0, &|number| ("PUT", format!("/targets/t{number}"), target(32).to_string())).await;
    count("alerts", 0, &|number| ("PUT", format!("/alerts/a{number}"), json!({"target": "t0"}).to_string())).await;
    greedy.put("/targets/t0", target(64)).await.refused(409, &["`connections`"]);

    let keep = guests::filter("(call $keep)");
    let text = base64::Engine::encode(&base64::engine::general_purpose::STANDARD, &keep);
    let modules: serde_json::Map<_, _> =
        (0..=greedy.limit("modules").await).map(|number| (format!("m{number}"), json!(text))).collect();
    greedy.post("/apply", json!({"modules": modules})).await.refused(409, &["`modules`"]);
    let (_, refusal) = until_refused(100, async |_| greedy.upload("m", keep.clone()).await).await;
    assert_come_back(&refusal, 429, "uploads_per_minute");
}
