//! WASI commands at their limits. `with_servers::examples` has real ones.

use bucketsieve_tests::{Server, assert_mentions, guests};
use serde_json::json;

use super::{draft, result_of, tenant_of, upload};

/// `$print` takes a descriptor and a text.
fn command(body: &str) -> Vec<u8> {
    let imports = r#"
        (import "wasi_snapshot_preview1" "fd_write" (func $write (param i32 i32 i32 i32) (result i32)))
        (import "wasi_snapshot_preview1" "fd_read" (func $read (param i32 i32 i32 i32) (result i32)))
        (import "wasi_snapshot_preview1" "proc_exit" (func $exit (param i32)))"#;
    let fields = format!(
        r#"(func $vector (param i32 i32) (i32.store (i32.const 60000) (local.get 0)) (i32.store (i32.const 60004) (local.get 1)))
           (func $print (param i32 i32 i32)
             (call $vector (local.get 1) (local.get 2))
             (drop (call $write (local.get 0) (i32.const 60000) (i32.const 1) (i32.const 60008))))
           (func (export "_start") {body})"#
    );
    guests::module_importing(imports, &guests::with_texts(&fields))
}

#[tokio::test]
async fn its_output_is_read_as_jqs_result_and_its_status_decides_failure() {
    let server = Server::start().await;
    let tenant = tenant_of(&server).await;
    let echo_in_pieces = "(loop $more
        (call $vector (i32.const 50000) (i32.const 7))
        (drop (call $read (i32.const 0) (i32.const 60000) (i32.const 1) (i32.const 60012)))
        (call $print (i32.const 1) (i32.const 50000) (i32.load (i32.const 60012)))
        (br_if $more (i32.load (i32.const 60012))))";
    tenant.upload("echo", command(echo_in_pieces)).await.ok();
    let echoed = draft(&tenant, json!({"module": "echo", "params": {"mode": "rewrite"}}), upload()).await;
    assert_eq!(echoed["filters"][0]["verdict"], "rewrite");
    assert_mentions(&echoed["message"]["body"], &["photos/2026/café a.pdf"]);

    for (body, expected) in [
        ("(call $print (i32.const 1) « [1] ») (call $exit (i32.const 0)) unreachable", "[1]"),
        ("", "dropped it"),
        (
            "(call $print (i32.const 1) «true») (call $print (i32.const 2) «no good») (call $exit (i32.const 3))",
            "status 3: no good",
        ),
        ("(call $print (i32.const 1) «hello»)", "not JSON"),
        ("(call $print (i32.const 1) «1 2»)", "more than one"),
        ("(loop (call $print (i32.const 1) (i32.const 0) (i32.const 50000)) (br 0))", "`output_bytes`"),
    ] {
        tenant.upload("one", command(body)).await.ok();
        assert_mentions(result_of(&tenant, json!({"module": "one"})).await, &[expected]);
    }
}
