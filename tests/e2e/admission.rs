//! Files that are no filter are refused, with what to change.

use bucketsieve_tests::{Receiver, Server, events::put, eventually, guests};
#[cfg(target_os = "linux")]
use rustix::process::getpriority_process;
use serde_json::json;

const MEMORY: &str = r#"(memory (export "memory") 1)"#;
const FILTER: &str = r#"(func (export "filter"))"#;

async fn check(cases: impl IntoIterator<Item = (Vec<u8>, &'static str)>) {
    let server = Server::start().await;
    let tenant = server.tenant().await;
    for (wasm, advice) in cases {
        tenant.upload("bad", wasm).await.refused(422, &[advice]);
    }
    assert_eq!(tenant.get("/modules").await.ok()["items"], json!([]));
}

fn wat(fields: &str) -> Vec<u8> {
    wat::parse_str(format!("(module {fields})")).unwrap()
}

#[tokio::test]
async fn a_file_that_is_no_module() {
    let good = guests::filter("(call $keep)");
    check([
        (Vec::new(), "empty"),
        (b"fn main() {}".to_vec(), "compiled .wasm"),
        (b"(module)".to_vec(), "wat2wasm"),
        (b"\x7fELF....".to_vec(), "wasm32-unknown-unknown"),
        (b"\0asm\x0d\0\x01\0".to_vec(), "component"),
        (good[..good.len() / 2].to_vec(), "damaged"),
    ])
    .await;
}

#[tokio::test]
async fn wrong_imports() {
    let importing = |import: &str| wat(&format!("(import {import}) {MEMORY} {FILTER}"));
    check([
        (importing(r#""env" "system" (func)"#), "`env.system`, but filters import only from `bucketsieve_v1`"),
        (importing(r#""env" "keep" (func)"#), "name that import's module `bucketsieve_v1`"),
        (importing(r#""bucketsieve_v1" "emitt" (func)"#), "did you mean `emit`?"),
        (importing(r#""bucketsieve_v1" "emit" (func (param i64))"#), "it must be (i32, i32) -> ()"),
        (importing(r#""bucketsieve_v1" "keep" (global i32)"#), "must be a function"),
        (importing(r#""wasi_snapshot_preview1" "sock_open" (func)"#), "does not exist"),
        (wat(&format!(r#"(import "env" "memory" (memory 1)) {FILTER}"#)), "export it as `memory`"),
    ])
    .await;
}

#[tokio::test]
async fn an_import_that_comes_twice_is_checked_twice() {
    let wrong = r#"(import "bucketsieve_v1" "keep" (func (param i32)))"#;
    let right = r#"(import "bucketsieve_v1" "keep" (func))"#;
    check(
        [[wrong, right], [right, wrong]]
            .map(|[a, b]| (wat(&format!("{a} {b} {MEMORY} {FILTER}")), "it must be () -> ()")),
    )
    .await;
}

#[tokio::test]
async fn wrong_exports() {
    check([
        (wat(MEMORY), "must export a function `filter`"),
        (wat(&format!(r#"{MEMORY} (func (export "_start") (param i32))"#)), "`_start` has the type (i32) -> ()"),
        (wat(&format!("(memory 1) {FILTER}")), "export its linear memory"),
        (wat(&format!(r#"{MEMORY} (func (export "filter") (param i32))"#)), "`filter` has the type (i32) -> ()"),
        (
            wat(&format!(r#"{MEMORY} {FILTER} (global (export "configure") i32 (i32.const 0))"#)),
            "`configure` must be a function",
        ),
        (wat(&format!(r#"{MEMORY} {FILTER} (func (export "__wizer_global_0"))"#)), "reserved"),
    ])
    .await;
}

#[tokio::test]
async fn a_refusal_that_is_longer_than_a_pipe_arrives() {
    let export = format!(r#"(func (export "{}"))"#, "x".repeat(90_000));
    check([(wat(&format!("{MEMORY} {FILTER} {export} {export}")), "duplicate export name")]).await;
}

#[tokio::test]
async fn forbidden_proposals_and_state_that_a_reset_would_miss() {
    let with = |fields: &str| wat(&format!("{MEMORY} {FILTER} {fields}"));
    check([
        (wat(&format!(r#"(memory (export "memory") 1 1 shared) {FILTER}"#)), "threads"),
        (wat(&format!(r#"(memory (export "memory") i64 1) {FILTER}"#)), "memory64"),
        (with("(memory 1)"), "multiple memories"),
        (with("(tag)"), "exceptions"),
        (with("(type (struct))"), "gc"),
        (with("(func $f (return_call $f))"), "tail calls"),
        (with("(func (param v128) (result v128) (i32x4.relaxed_trunc_f32x4_s (local.get 0)))"), "relaxed"),
        (with("(table 1 funcref) (func (table.set (i32.const 0) (ref.null func)))"), "table.set"),
        (with(r#"(data $d "x") (func (data.drop $d))"#), "data.drop"),
        (with("(global (mut funcref) (ref.null func))"), "cannot be reset"),
        (with("(table 1000000 funcref)"), "table elements"),
        (wat(&format!(r#"(memory (export "memory") 600) {FILTER}"#)), "memory_bytes"),
    ])
    .await;
}

#[tokio::test]
async fn uploads_are_limited_in_size_and_rate() {
    let server = Server::start().await;
    let tenant = server.tenant_with("acme", json!({"module_bytes": 1000, "uploads_per_minute": 2})).await;
    tenant.with_token("wrong").call("PUT", "/modules/big", vec![0; 12 << 20]).await.refused(401, &["token"]);
    tenant.upload("big", vec![0; 1001]).await.refused(413, &["module_bytes", "1000"]);
    tenant.upload("keep", guests::filter("(call $keep)")).await.ok();
    tenant.upload("keep", guests::filter("(call $drop)")).await.refused(429, &["uploads_per_minute"]);
}

#[tokio::test]
async fn a_module_that_is_slow_to_compile_is_stopped_and_the_host_serves_on() {
    let server = Server::start().await;
    let tenant = server.tenant_with("acme", json!({"compile_seconds": 1})).await;
    tenant.upload("slow", guests::slow_to_compile(12)).await.refused(422, &["the limit `compile_seconds`, which is 1"]);
    tenant.upload("keep", guests::filter("(call $keep)")).await.ok();
}

/// The niceness of each child of the server.
#[cfg(target_os = "linux")]
fn compilers(server: &Server) -> Vec<i32> {
    let threads = std::fs::read_dir(format!("/proc/{}/task", server.process.pid())).unwrap().flatten();
    let children: String =
        threads.map(|thread| std::fs::read_to_string(thread.path().join("children")).unwrap_or_default()).collect();
    let pids = children.split_whitespace().map(|pid| rustix::process::Pid::from_raw(pid.parse().unwrap()));
    pids.filter_map(|pid| getpriority_process(pid).ok()).collect()
}

#[cfg(target_os = "linux")]
#[tokio::test]
async fn a_built_in_filter_compiles_at_the_priority_of_the_server() {
    let server = Server::start().await;
    let hook = Receiver::start().await;
    let tenant = server.tenant().await;
    let mut seen = std::collections::BTreeSet::new();
    let watch = async {
        loop {
            seen.extend(compilers(&server));
            tokio::time::sleep(std::time::Duration::from_millis(10)).await;
        }
    };
    tokio::select! {
        _ = tenant.route(hook.target(), json!([{"module": "builtin:jq", "params": {"program": "."}}])) => {}
        () = watch => {}
    }
    assert_eq!(Vec::from_iter(seen), [getpriority_process(None).unwrap()]);
}

#[cfg(target_os = "linux")]
#[tokio::test]
async fn slow_uploads_delay_no_other_tenants_delivery_even_if_it_must_compile() {
    let mut server = Server::start().await;
    let hook = Receiver::start().await;
    let quiet = server.tenant().await;
    quiet.upload("say", guests::emitting("hello")).await.ok();
    quiet.route(hook.target(), json!([{"module": "say"}])).await;
    std::fs::remove_dir_all(server.data_dir().join("compiled")).unwrap();
    server.restart().await;

    // A custom section makes each a different module.
    let slow = guests::slow_to_compile(12);
    let mut uploads = tokio::task::JoinSet::new();
    for name in ["a", "b", "c"] {
        let tenant = server.tenant_with(name, json!({})).await;
        let wasm = [&slow, &b"\0\x02\x01"[..], name.as_bytes()].concat();
        uploads.spawn(async move { tenant.try_call("PUT", "/modules/slow", &[], wasm).await });
    }
    let low = (getpriority_process(None).unwrap() + 10).min(19);
    let are_all_low =
        |priorities: Vec<i32>| priorities.len() == 3 && priorities.iter().all(|priority| *priority >= low);
    eventually("three compilers at a low priority", async || are_all_low(compilers(&server)).then_some(())).await;

    quiet.send([put("a")]).await;
    assert_eq!(hook.wait_for(1).await[0].body, "hello");
    assert!(uploads.try_join_next().is_none(), "the delivery came before any upload ended");
}
