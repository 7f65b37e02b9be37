//! Tenants whose code takes all it can.

use std::sync::LazyLock;

use futures_util::future::join_all;
use serde_json::{Value, json};

use super::{Greedy, assert_come_back, patiently};
use crate::{
    events::{put, with},
    eventually, guests,
};

pub async fn slow_compiles(greedy: &Greedy) {
    static SLOW: LazyLock<Vec<u8>> = LazyLock::new(|| guests::slow_to_compile(12));
    // The default would make five tenants take five minutes, in which they would only do the same for longer.
    greedy.configure(json!({"limits": {"compile_seconds": greedy.pick(1, 4)}})).await;
    greedy.upload("slow", guests::variant(&SLOW, &greedy.name, 0)).await.refused(422, &["`compile_seconds`"]);
}

/// Loops without end, in a set-up, in an event, and through host calls over all of its memory.
pub async fn endless_filters(greedy: &Greedy) {
    greedy.lower(json!({"configure_fuel": 20_000_000})).await;
    let write = r#"(import "wasi_snapshot_preview1" "fd_write" (func $write (param i32 i32 i32 i32) (result i32)))"#;
    let writer = r#"(func (export "filter") (local $at i32)
        (drop (memory.grow (i32.const 511)))
        (loop $vectors
          (i32.store offset=4 (local.get $at) (i32.const 33554432))
          (br_if $vectors (i32.lt_u (local.tee $at (i32.add (local.get $at) (i32.const 8))) (i32.const 8192))))
        (loop (drop (call $write (i32.const 1) (i32.const 0) (i32.const 1024) (i32.const 9000))) (br 0)))"#;
    greedy.upload("writer", guests::module_importing(write, writer)).await.ok();
    greedy.upload("burner", guests::filter("(loop (br 0))")).await.ok();
    greedy
        .upload("talker", guests::filter("(loop (call $log (i32.const 1) «all work and no play») (br 0))"))
        .await
        .ok();
    greedy
        .upload("unready", guests::module(r#"(func (export "configure") (loop (br 0))) (func (export "filter"))"#))
        .await
        .ok();

    let modules = ["writer", "burner", "talker"];
    let fields = |number: usize| json!({"filters": [{"module": modules[number]}]});
    greedy.fan_out(3, greedy.hanging.target(), 3, fields).await.ok();
    let events = greedy.pick(1, 40);
    greedy.send((0..events).map(|number| put(&number.to_string()))).await;
    let save = async |_| greedy.rule("r", json!({"target": "t0", "filters": [{"module": "unready"}]})).await;
    for refusal in join_all((0..greedy.pick(2, 8)).map(save)).await {
        refusal.refused(422, &["`configure_fuel`"]);
    }

    let all = async || Some(greedy.dead_letters().await).filter(|letters| letters.len() == 3 * events);
    let most = greedy.limit("log_bytes").await;
    for letter in eventually("the dead letters", all).await {
        let logged: usize =
            letter["logs"].as_array().unwrap().iter().map(|line| line["message"].as_str().unwrap().len()).sum();
        assert!(letter["reason_code"] == "fuel" && logged < most + 100, "{letter}");
    }
}

/// Dry runs that leave many instances behind, with large tables and memories.
pub async fn large_instances(greedy: &Greedy) {
    greedy.lower(json!({"dry_runs_per_second": 2})).await;
    let fields = r#"(table 250000 funcref)
        (func (export "configure") (drop (memory.grow (i32.const 63))) (memory.fill (i32.const 0) (i32.const 1) (i32.const 4194304)))
        (func (export "filter") (call $keep))"#;
    greedy.upload("large", guests::module(fields)).await.ok();
    greedy.upload("larger", guests::filter("(drop (memory.grow (i32.const 512))) unreachable")).await.ok();
    greedy.put("/targets/out", greedy.hanging.target()).await.ok();
    let dry_run = async |module: &str, count: usize| {
        let rule = |number: usize| json!({"name": format!("r{number}"), "bucket": "photos", "target": "out", "filters": [{"module": module, "params": number}]});
        let request = json!({"event": put("a"), "rules": Vec::from_iter((0..count).map(rule))});
        patiently(async || greedy.post("/dry-run", request.clone()).await).await.ok()["results"][0]["rules"].take()
    };
    let count = greedy.pick(30, 200);
    let results = dry_run("large", count).await;
    assert_eq!(results.as_array().unwrap().iter().filter(|result| result["outcome"] == "deliver").count(), count);
    crate::assert_mentions(&dry_run("larger", 1).await[0]["reason"], &["`memory_bytes`"]);

    let burst = 5 * greedy.limit("dry_runs_per_second").await;
    let answers = join_all((0..burst).map(|_| greedy.post("/dry-run", json!({"event": put("a")})))).await;
    assert_come_back(answers.iter().find(|answer| answer.status != 200).unwrap(), 429, "dry_runs_per_second");
}

/// The largest outputs, for targets that hang or take next to nothing, and for listeners that do not read.
pub async fn large_outputs(greedy: &Greedy) {
    greedy.lower(json!({"listeners": 3})).await;
    let emitter = |bytes: usize| {
        guests::filter(&format!("(drop (memory.grow (i32.const 8))) (call $emit (i32.const 0) (i32.const {bytes}))"))
    };
    let most = greedy.limit("output_bytes").await;
    greedy.upload("most", emitter(most)).await.ok();
    greedy.upload("more", emitter(most + 1)).await.ok();

    let mut listeners = Vec::new();
    for _ in 0..greedy.limit("listeners").await {
        listeners.push(greedy.listen("filter=most").await);
    }
    assert_come_back(&greedy.get("/listen").await, 429, "listeners");

    let lanes = greedy.pick(12, 100);
    let is_slow = greedy.name.ends_with(['0', '1']);
    let target = with(greedy.hanging.target(), if is_slow { json!({"rate_limit": 0.001}) } else { json!({}) });
    greedy.fan_out(lanes, target, lanes, |_| json!({"filters": [{"module": "most"}]})).await.ok();
    greedy.send((0..200).map(|number| put(&number.to_string()))).await;
    greedy.hanging.wait_for_requests(lanes).await;

    let too_large = json!({"r": {"bucket": "photos", "target": "t0", "filters": [{"module": "more"}]}});
    let request = json!({"event": put("a"), "rules": too_large, "isolated": true});
    let report: Value = patiently(async || greedy.post("/dry-run", request.clone()).await).await.ok();
    crate::assert_mentions(&report["results"][0]["rules"][0]["reason"], &["`output_bytes`"]);
    assert_eq!(greedy.status("t0").await["backlog"], 200);
}
