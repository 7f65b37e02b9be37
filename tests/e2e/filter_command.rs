//! `filter test`, and what `filter new` and `filter build` do without a guest toolchain.

use bucketsieve_tests::{
    Shell, assert_mentions,
    events::{self, put},
    guests,
};
use serde_json::json;

#[tokio::test]
async fn results_are_compared_with_the_expected_files() {
    let shell = Shell::default();
    shell.write(
        "filter.wasm",
        guests::filter(r#"(call $log (i32.const 1) «hello») (call $set «route» «r») (call $emit «{"a":[1,2],"b":3}»)"#),
    );
    shell.write("events/native.jsonl", format!("{}\n{}", put("one"), put("two")));
    shell.write("events/minio.json", events::minio("three", 3));
    let shown = shell.run("filter test").await;
    assert_mentions(
        shown,
        &[
            "photos/two",
            "log (info): hello",
            "of 20000000",
            "memory 65536 of 33554432",
            "output 17 of 262144",
            "3 unchecked",
        ],
    );

    shell.run("filter test --update").await;
    let recorded: serde_json::Value = serde_json::from_str(&shell.read("events/minio.expected.json")).unwrap();
    assert_eq!(recorded, json!({"verdict": "emit", "json": {"a": [1, 2], "b": 3}, "route": "r"}));
    assert_mentions(shell.run("filter test").await, &["3 passed, 0 failed"]);

    shell.write("events/minio.expected.json", r#"{"verdict": "emit", "json": {"a": [1, 5]}}"#);
    shell
        .fails(
            "filter test",
            &["json.a[1]: expected 5, got 2", "json.b: expected nothing, got 3", "2 passed, 1 failed"],
        )
        .await;
    shell.write("events/minio.expected.json", r#"{"verdict": "emit", "bdoy": {}}"#);
    shell.fails("filter test", &["minio.expected.json", "did you mean `body`?"]).await;
    shell.write("events/native.expected.json", r#"{"verdict": "emit"}"#);
    shell.fails("filter test events/native.jsonl", &["1 results for 2 events"]).await;
}

#[tokio::test]
async fn it_is_the_production_sandbox_with_its_limits() {
    let shell = Shell::default();
    shell.write("e.json", put("a").to_string());
    shell.write("loop.wasm", guests::filter("(loop $again (br $again))"));
    shell.write("text.wasm", "(module)");
    shell.fails("filter test loop.wasm e.json --limit fuel=5000", &["the limit `fuel` is 5000", "1 failed"]).await;
    shell.fails("filter test loop.wasm e.json --limit fule=1", &["did you mean `fuel`?"]).await;
    shell.fails("filter test text.wasm e.json", &["wat2wasm"]).await;
    shell.fails("filter test e.json", &["filter build"]).await;
    shell.fails("filter test builtin:sampel e.json", &["did you mean `builtin:sample`?"]).await;
    shell.fails("filter test builtin:sample e.json --param fraction:=2", &["in set-up", "fraction"]).await;
    assert_eq!(
        shell.json(r#"filter test builtin:sample e.json --params {"fraction":0}"#).await["results"][0]["result"]["verdict"],
        "drop"
    );

    shell.write("e.expected.json", r#"{"verdict": "error", "error": "out of fuel"}"#);
    shell.run("filter test loop.wasm e.json").await;
}

#[tokio::test]
async fn new_overwrites_nothing_and_build_says_how_to_add_the_target() {
    let mut shell = Shell::default();
    shell.run("filter new My_Filter").await;
    assert_mentions(shell.read("My_Filter/Cargo.toml"), &[r#"name = "my-filter""#]);
    shell.fails("filter new My_Filter", &["not an empty directory"]).await;
    shell.fails("filter build", &["filter new"]).await;

    // It stands in for a rustc without the target, which names a directory that does not exist.
    shell.variables.push(("RUSTC".to_owned(), "echo".to_owned()));
    shell.fails("filter build My_Filter", &["rustup target add wasm32-unknown-unknown"]).await;
}

#[tokio::test]
async fn another_stores_events_need_their_kind() {
    let shell = Shell::default();
    shell.write("events/ceph.json", bucketsieve_tests::events::stores::ceph("a+b", "").to_string());
    let line = "filter test builtin:sample --param fraction:=1 --limit memory_bytes=16MiB";
    shell.fails(line, &["--source-kind"]).await;
    assert_mentions(shell.run(&format!("{line} --source-kind ceph")).await, &["photos/a+b"]);
}
