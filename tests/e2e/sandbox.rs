//! The guest ABI and its limits, with tiny modules named for the property held.

use base64::{Engine, engine::general_purpose::STANDARD};
use bucketsieve_tests::{
    Answer, Receiver, Server, Tenant, assert_mentions,
    events::{numbered, put, with},
    guests::{filter, module, module_importing, with_texts},
};
use serde_json::{Value, json};

struct Bench {
    tenant: Tenant,
    _server: Server,
}

impl Bench {
    async fn new() -> Self {
        let server = Server::start().await;
        let tenant = server.tenant_with("acme", json!({"uploads_per_minute": 1000, "dry_runs_per_second": 1000})).await;
        tenant.put("/targets/out", Receiver::closed().target()).await.ok();
        Self { tenant, _server: server }
    }

    async fn try_run(&self, wasm: &[u8], params: Value, events: &[Value]) -> Answer {
        let rule = json!({"bucket": "photos", "target": "out", "filters": [{"module": "m", "params": params}]});
        self.tenant
            .post("/dry-run", json!({"events": events, "modules": {"m": STANDARD.encode(wasm)}, "rules": {"r": rule}}))
            .await
    }

    /// The rule's result for each event, all of which meet the same instance.
    async fn run_all(&self, wasm: &[u8], events: &[Value]) -> Vec<Value> {
        let report = self.try_run(wasm, Value::Null, events).await.ok();
        report["results"].as_array().unwrap().iter().map(|result| result["rules"][0].clone()).collect()
    }

    async fn run(&self, wasm: &[u8]) -> Value {
        self.run_all(wasm, &[put("a")]).await.remove(0)
    }

    async fn stops(&self, wasm: &[u8], code: &str, reason: &str) {
        let result = self.run(wasm).await;
        assert_eq!((&result["outcome"], &result["reason_code"]), (&json!("error"), &json!(code)), "{result}");
        assert_mentions(&result["reason"], &[reason]);
    }
}

/// The emitted bytes, as little-endian numbers of `size` bytes.
fn numbers(result: &Value, size: usize) -> Vec<u64> {
    let message = &result["message"];
    let bytes = message["body"]
        .as_str()
        .map_or_else(|| STANDARD.decode(message["body_base64"].as_str().unwrap()).unwrap(), Vec::from);
    bytes.chunks(size).map(|chunk| chunk.iter().rev().fold(0, |number, byte| number << 8 | u64::from(*byte))).collect()
}

#[tokio::test]
async fn event_and_params_are_copied_only_if_they_fit() {
    let bench = Bench::new().await;
    let kept = bench.run(&filter("(call $keep)")).await["message"]["body"].take();
    let echo =
        |input: &str| filter(&format!("(call $emit (i32.const 0) (call ${input} (i32.const 0) (i32.const 60000)))"));
    assert_eq!(bench.run(&echo("event")).await["message"]["body"], kept);
    assert_eq!(bench.run(&echo("params")).await["message"]["body"], "{}");
    let report = bench.try_run(&echo("params"), json!({"b": [1], "a": "é"}), &[put("a")]).await.ok();
    assert_eq!(report["results"][0]["rules"][0]["message"]["body"], r#"{"b":[1],"a":"é"}"#);

    let too_small = filter(
        "(i32.store (i32.const 4) (call $event (i32.const 0) (i32.const 4))) (call $emit (i32.const 0) (i32.const 8))",
    );
    assert_eq!(numbers(&bench.run(&too_small).await, 4), [0, kept.as_str().unwrap().len() as u64]);
}

#[tokio::test]
async fn a_call_gives_exactly_one_verdict() {
    let bench = Bench::new().await;
    bench.stops(&filter(""), "abi", "without a verdict").await;
    bench.stops(&filter("(call $keep) (call $drop)"), "abi", "two verdicts, `keep` and then `drop`").await;
    bench.stops(&filter("(call $keep) unreachable"), "trap", "unreachable").await;
    bench.stops(&filter("(call $fail «no\x1b[2J good»)"), "fail", r"no\\u{1b}[2J good").await;
    bench.stops(&filter("(call $rewrite «{\"Records\":[]}»)"), "abi", "must hold one record").await;
    let copied = filter(
        "(i32.store8 (i32.const 0) (i32.const 97)) (call $emit (i32.const 0) (i32.const 1)) (i32.store8 (i32.const 0) (i32.const 98))",
    );
    assert_eq!(bench.run(&copied).await["message"]["body"], "a");
}

#[tokio::test]
async fn every_limit_is_named() {
    let bench = Bench::new().await;
    bench.stops(&filter("(loop $again (br $again))"), "fuel", "`fuel` is 20000000").await;
    bench.stops(&module(r#"(func $f (export "filter") (call $f))"#), "stack", "512 KiB").await;
    bench
        .stops(&filter("(loop $again (drop (memory.grow (i32.const 16))) (br $again))"), "memory", "`memory_bytes`")
        .await;
    bench
        .stops(
            &filter("(drop (memory.grow (i32.const 5))) (call $emit (i32.const 0) (i32.const 262145))"),
            "output",
            "`output_bytes`",
        )
        .await;
    bench
        .stops(&filter("(loop $again (drop (call $event (i32.const 0) (i32.const 0))) (br $again))"), "fuel", "`fuel`")
        .await;

    let flood = bench.run(&filter("(loop $again (call $log (i32.const 1) «chatter») (br $again))")).await;
    let logs = flood["filters"][0]["logs"].as_array().unwrap();
    assert_eq!((&flood["reason_code"], &logs[0]), (&json!("fuel"), &json!({"level": "info", "message": "chatter"})));
    assert!(logs.len() < 200 && logs.last().unwrap().to_string().contains("`log_bytes`"));
}

#[tokio::test]
async fn host_calls_and_growth_are_charged() {
    let bench = Bench::new().await;
    let fuel = async |body: &str| bench.run(&filter(body)).await["filters"][0]["fuel"].as_u64().unwrap();
    let base = fuel("(call $emit (i32.const 0) (i32.const 0))").await;
    assert!(base >= 100);
    assert_eq!(fuel("(call $emit (i32.const 0) (i32.const 5000))").await, base + 5000);
    assert!(
        fuel("(drop (memory.grow (i32.const 100))) (call $emit (i32.const 0) (i32.const 0))").await >= base + 25_500
    );
}

#[tokio::test]
async fn a_pointer_outside_memory_always_traps() {
    let bench = Bench::new().await;
    for call in [
        "(drop (call $event (i32.const 65536) (i32.const 1)))",
        "(drop (call $params (i32.const 0) (i32.const -1)))",
        "(call $emit (i32.const -1) (i32.const 2))",
        "(call $rewrite (i32.const 65000) (i32.const 1000))",
        "(call $fail (i32.const 65537) (i32.const 0))",
        "(call $set «route» (i32.const 65535) (i32.const 2))",
        "(call $log (i32.const 0) (i32.const 1) (i32.const -1))",
    ] {
        bench.stops(&filter(call), "abi", "outside its memory").await;
    }
    bench.stops(&filter("(drop (i32.load (i32.const 65536)))"), "trap", "out of bounds").await;
}

#[tokio::test]
async fn attributes_cannot_break_out_of_their_place() {
    let bench = Bench::new().await;
    bench
        .stops(&filter("(call $set «header:x-a» «1\r\nHost: elsewhere») (call $keep)"), "abi", "printable ASCII")
        .await;
    bench.stops(&filter("(call $set «route» «a\nb») (call $keep)"), "abi", "`route` takes").await;
    bench.stops(&filter("(call $set «header:Authorization» «x») (call $keep)"), "abi", "reserved").await;
}

#[tokio::test]
async fn set_up_is_limited_and_has_no_event() {
    let bench = Bench::new().await;
    let with_set_up = |fields: &str| module(&with_texts(&format!(r#"(func (export "filter") (call $keep)) {fields}"#)));
    for (fields, reason) in [
        (r#"(func (export "configure") (loop $again (br $again)))"#, "`configure_fuel`"),
        (r#"(func (export "_initialize") (loop $again (br $again)))"#, "`configure_fuel`"),
        ("(func $start (loop $again (br $again))) (start $start)", "`configure_fuel`"),
        (r#"(func (export "configure") (call $keep))"#, "`keep` may be called only from `filter`"),
        ("(func $start (drop (call $event (i32.const 0) (i32.const 0)))) (start $start)", "`event` may be called only"),
        (
            r#"(func (export "configure") (call $fail «bad params»))"#,
            "filters[0].params: filter `m@draft`: in set-up: bad params",
        ),
        (r#"(data (i32.const 65536) "x")"#, "out of bounds"),
    ] {
        bench.try_run(&with_set_up(fields), Value::Null, &[put("a")]).await.refused(422, &[reason]);
    }
}

/// Each set-up step appends its digit to a global. `filter` emits that and three counters, raises them all, and
/// traps if the event is a long one.
fn counting(grow: u32) -> Vec<u8> {
    let step = |digit| {
        format!("(global.set $steps (i32.add (i32.mul (global.get $steps) (i32.const 10)) (i32.const {digit})))")
    };
    module(&format!(
        r#"(global $steps (mut i32) (i32.const 0)) (global $count (mut i32) (i32.const 0))
           (func $start {}) (start $start)
           (func (export "_initialize") {})
           (func (export "configure") {} (drop (memory.grow (i32.const 1))))
           (func (export "filter") (local $last i32)
             (drop (memory.grow (i32.const {grow})))
             (local.set $last (i32.sub (i32.mul (memory.size) (i32.const 65536)) (i32.const 4)))
             (i32.store (i32.const 0) (global.get $steps))
             (i32.store (i32.const 4) (global.get $count))
             (i32.store (i32.const 8) (i32.load (i32.const 100)))
             (i32.store (i32.const 12) (i32.load (local.get $last)))
             (global.set $count (i32.const 1))
             (i32.store (i32.const 100) (i32.const 1))
             (i32.store (local.get $last) (i32.const 1))
             (if (i32.gt_u (call $event (i32.const 0) (i32.const 0)) (i32.const 2000))
               (then (call $log (i32.const 3) (i32.const 0) (i32.const 1)) unreachable))
             (call $emit (i32.const 0) (i32.const 16)))"#,
        step(1),
        step(2),
        step(3)
    ))
}

#[tokio::test]
async fn every_event_meets_a_pristine_filter_even_after_a_trap_or_growth() {
    let bench = Bench::new().await;
    for grow in [0, 3] {
        let results = bench.run_all(&counting(grow), &[put("a"), put("a"), put(&"long".repeat(250)), put("a")]).await;
        assert_eq!(numbers(&results[0], 4), [123, 0, 0, 0]);
        assert_eq!(results[0]["filters"][0]["memory"], (2 + grow) << 16);
        assert_eq!(results[2]["reason_code"], "trap");
        assert_eq!([&results[1], &results[3]], [&results[0]; 2], "the same bytes, fuel, memory and logs");
    }
}

#[tokio::test]
async fn wasi_depends_on_nothing_but_the_event() {
    let bench = Bench::new().await;
    let imports = r#"(import "wasi_snapshot_preview1" "clock_time_get" (func $clock (param i32 i64 i32) (result i32)))
        (import "wasi_snapshot_preview1" "random_get" (func $random (param i32 i32) (result i32)))
        (import "wasi_snapshot_preview1" "poll_oneoff" (func $poll (param i32 i32 i32 i32) (result i32)))
        (import "wasi_snapshot_preview1" "fd_write" (func $write (param i32 i32 i32 i32) (result i32)))
        (import "wasi_snapshot_preview1" "path_open" (func $open (param i32 i32 i32 i32 i32 i64 i64 i32 i32) (result i32)))"#;
    let fields = r#"(data (i32.const 200) "\d0\00\00\00\06\00\00\00hello\n")
        (func (export "filter")
          (drop (call $clock (i32.const 0) (i64.const 0) (i32.const 0)))
          (drop (call $clock (i32.const 1) (i64.const 0) (i32.const 8)))
          (i64.store (i32.const 324) (i64.const 3600000000000))
          (drop (call $poll (i32.const 300) (i32.const 400) (i32.const 1) (i32.const 500)))
          (drop (call $clock (i32.const 1) (i64.const 0) (i32.const 16)))
          (drop (call $random (i32.const 24) (i32.const 8)))
          (i32.store (i32.const 32) (call $open (i32.const 3) (i32.const 0) (i32.const 208) (i32.const 5) (i32.const 0)
                                                (i64.const 0) (i64.const 0) (i32.const 0) (i32.const 500)))
          (drop (call $write (i32.const 1) (i32.const 200) (i32.const 1) (i32.const 500)))
          (call $emit (i32.const 0) (i32.const 40)))"#;
    let event = with(numbered(put("a"), 1), json!({"time": "2001-09-09T01:46:40Z"}));
    let results =
        bench.run_all(&module_importing(imports, fields), &[event.clone(), numbered(put("b"), 2), event]).await;

    let [realtime, before, after, random, errno] = numbers(&results[0], 8)[..] else { panic!("expected five numbers") };
    assert_eq!((realtime, errno), (1_000_000_000_000_000_000, 8));
    assert!(before > 0 && after - before >= 3_600_000_000_000, "an hour's sleep returns at once");
    assert_ne!(random, numbers(&results[1], 8)[3]);
    assert_eq!(results[0]["filters"][0]["logs"], json!([{"level": "info", "message": "hello"}]));
    assert_eq!(results[0], results[2]);
}

#[tokio::test]
async fn nans_are_canonical() {
    let nan = filter(
        "(i32.store (i32.const 0) (i32.const 0xffa00001)) (f32.store (i32.const 0) (f32.add (f32.load (i32.const 0)) (f32.const 1))) (call $emit (i32.const 0) (i32.const 4))",
    );
    assert_eq!(numbers(&Bench::new().await.run(&nan).await, 4), [0x7fc0_0000]);
}
