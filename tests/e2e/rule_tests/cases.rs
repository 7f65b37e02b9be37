//! Files of cases, offline and against a server.

use bucketsieve_tests::{Receiver, Server, Shell, assert_mentions, events, guests};
use serde_json::{Value, json};

use super::{exit_code, set, signed_in};

const RULES: &str = r#"
targets:
  out: { kind: webhook, url: "${HOOK_URL}", auth_token: "${HOOK_TOKEN}" }
modules: { say: say.wasm, fail: fail.wasm }
rules:
  plain: { bucket: photos, suffix: .jpg, target: out }
  says: { bucket: photos, suffix: .txt, source: native, target: out, filters: [{ module: say }] }
  fails: { bucket: photos, suffix: .bad, target: out, filters: [{ module: fail }] }
  idle: { bucket: other, target: out }
"#;

fn write_rules(shell: &Shell) {
    shell.write("rules.yaml", RULES);
    shell.write("say.wasm", guests::filter("(call $set «route» «r») (call $emit «hello <&>»)"));
    shell.write("fail.wasm", guests::filter("(call $log (i32.const 3) «oops») (call $fail «not today»)"));
}

fn case(key: &str, expect: Value) -> Value {
    json!({"name": key, "event": events::put(key), "expect": expect})
}

fn passing() -> Value {
    let record = json!({"Records": [{"s3": {"object": {"size": 5}}}]});
    json!([
        case("a.jpg", json!({"plain": {"key": "photos/a.jpg", "json_includes": record}, "says": "no_match"})),
        case("a.txt", json!({"says": {"body": "hello <&>", "route": "r", "target": "out", "operation": "send"}})),
        case("a.bad", json!({"fails": {"outcome": "error", "reason_code": "fail", "reason": "not today"}})),
        {"event": events::put("a.txt"), "source": "minio", "expect": {"says": {"outcome": "no_match", "reason_code": "source"}}},
        {"file": "events/a.json", "source_kind": "minio", "expect": {"plain": {"body": events::minio("a.jpg", 1)}}},
    ])
}

#[tokio::test]
async fn the_same_cases_pass_offline_and_on_a_server_with_a_test_key() {
    let server = Server::start().await;
    let (tenant, mut shell) = signed_in(&server, "acme").await;
    shell.export("TOKEN", &tenant.post("/keys", json!({"role": "test"})).await.token());
    server.configure("acme", json!({"limits": {"dry_runs_per_second": 3}})).await.ok();
    write_rules(&shell);
    shell.write("tests/cases.json", passing().to_string());
    shell.write("tests/events/a.json", events::minio("a.jpg", 1) + "\r\n");
    let on_server = shell.run("dry-run --draft rules.yaml --cases tests/cases.json").await;
    assert_mentions(
        &on_server,
        &["ok    a.bad\nok    case 4", "5 passed, 0 failed\nrules that no case matches: idle\n"],
    );

    drop(server);
    let hook = std::net::TcpListener::bind("127.0.0.1:0").unwrap();
    hook.set_nonblocking(true).unwrap();
    assert_eq!(shell.run("dry-run --offline rules.yaml --cases tests/cases.json").await, on_server);
    set(&mut shell, "HOOK_URL", &format!("http://{}", hook.local_addr().unwrap()));
    set(&mut shell, "HOOK_TOKEN", "hunter2");
    assert_eq!(shell.run("dry-run --offline rules.yaml --cases tests/cases.json").await, on_server);
    assert_eq!(hook.accept().unwrap_err().kind(), std::io::ErrorKind::WouldBlock);
}

#[tokio::test]
async fn each_mismatch_is_told_and_goes_into_the_junit_report() {
    let shell = Shell::default();
    write_rules(&shell);
    let wrong = [
        (case("b.jpg", json!({})), "plain: not in `expect`, but got deliver to out"),
        (case("b.bad", json!({"fails": "drop"})), "expected drop, but got error: filter `fail@1`: not today"),
        (case("c.bad", json!({})), "error: oops"),
        (case("b.png", json!({"plian": "no_match"})), "did you mean `plain`?"),
        (case("<b>\"\u{1b}.txt", json!({"says": {"body": "hello"}})), "-hello\n+hello <&>"),
        (case("c.txt", json!({"says": {"route": "x"}})), "expected route \"x\", but got \"r\""),
        (case("d.txt", json!({"says": {"json": {}}})), "+(not JSON) hello"),
        (case("c.jpg", json!({"plain": {"json_includes": {"Key": "x"}}})), "+  \"Key\": \"photos/c.jpg\"\n }"),
        (json!({"body": "{\"event\": \"put\"}", "expect": {}}), "invalid record: bucket"),
        (json!({"body": [], "expect": {}}), "it holds no event"),
    ];
    let cases: Vec<_> = wrong.iter().map(|(case, _)| case.clone()).chain([case("fine", json!({}))]).collect();
    shell.write("cases.json", json!({"cases": cases}).to_string());
    let line = "dry-run --offline rules.yaml --cases cases.json";
    assert_eq!(exit_code(&shell, &format!("{line} --junit out/report.xml")).await, 1);
    let (_, printed) = shell.try_run(line).await;
    assert_mentions(printed.replace("\n      ", "\n"), &wrong.each_ref().map(|(_, expected)| *expected));
    assert!(printed.contains("1 passed, 10 failed") && !printed.contains('\u{1b}'), "{printed}");

    let xml = shell.read("out/report.xml");
    let parts = [
        "<testsuite name=\"cases.json\" tests=\"11\" failures=\"10\" errors=\"0\"",
        "<testcase name=\"&lt;b&gt;&quot;\\u{1b}.txt\" classname=\"cases.json\"",
        "<failure message=\"plain: not in `expect`, but got deliver to out\">s3:ObjectCreated:Put photos/b.jpg\n",
        "-hello\n+hello &lt;&amp;&gt;</failure>",
    ];
    assert_mentions(&xml, &parts);
    assert_eq!(["<testcase ", "</testcase>", "</failure>"].map(|tag| xml.matches(tag).count()), [11, 10, 10]);
}

#[tokio::test]
async fn the_file_of_cases_stands_in_for_the_operator() {
    let shell = Shell::default();
    let rule = json!({"bucket": "photos", "source": "shared:store", "target": "shared:bus", "filters": [{"module": "shared:spin@7"}]});
    shell.write(
        "rules.json",
        json!({"rules": {"all": rule, "bare": {"bucket": "photos", "target": "shared:bus"}}}).to_string(),
    );
    let expect =
        json!({"all": {"outcome": "error", "reason": "`fuel` is 12345"}, "bare": {"routing_key": "beta.photos"}});
    shell.write("cases.json", json!([case("a", expect.clone())]).to_string());
    shell.fails("dry-run --offline rules.json --cases cases.json", &["shared:bus", "needs a stand-in"]).await;

    shell.write("spin.wasm", guests::filter("(loop (br 0))"));
    shell.write("drop.wasm", guests::filter("(call $drop)"));
    let mut file = json!({
        "tenant": "beta",
        "limits": {"fuel": 12345},
        "targets": {"shared:bus": {"kind": "nats", "subject": "{tenant}.{bucket}"}},
        "modules": {"shared:spin": "spin.wasm", "shared:drop": "drop.wasm"},
        "cases": [case("a", expect)],
    });
    shell.write("cases.json", file.to_string());
    shell.run("dry-run --offline rules.json --cases cases.json").await;
    file["filters"] = json!([{"module": "shared:drop"}]);
    shell.write("cases.json", file.to_string());
    shell.fails("dry-run --offline rules.json --cases cases.json", &["a filter of the operator dropped it"]).await;
}

#[tokio::test]
async fn a_wrong_file_names_the_case_and_the_field() {
    let shell = Shell::default();
    let rules =
        json!({"targets": {"out": Receiver::closed().target()}, "rules": {"all": {"bucket": "b", "target": "out"}}});
    shell.write("rules.json", rules.to_string());
    for (cases, expected) in [
        (json!([]), "it has no `cases`"),
        (json!({"case": []}), "did you mean `cases`?"),
        (json!([{"name": "x", "event": {}}]), "case 1 (x): expect: this field is required"),
        (json!([{"expect": {}}]), "exactly one of"),
        (json!([{"file": "none.json", "expect": {}}]), "none.json"),
        (
            json!([case("a", json!({"all": "delivered"}))]),
            "expect.all.outcome: unknown value `delivered`; did you mean",
        ),
        (json!([case("a", json!({"all": {"outcome": "drop", "body": "x"}}))]), "`body` does not go with"),
        (json!([{"name": "x", "event": {"event": "put"}, "expect": {}}]), "x: event.bucket: this field is required"),
    ] {
        shell.write("cases.json", cases.to_string());
        shell.fails("dry-run --offline rules.json --cases cases.json", &["cases.json", expected]).await;
    }
    shell.fails("dry-run --offline rules.json cases.json", &["takes --cases"]).await;
}
